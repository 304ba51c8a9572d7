"""Reading without a cache: straight from the bucket by signed links, or else through the hub."""

import hashlib
import logging
import re
import threading
import time
from collections import OrderedDict
from collections.abc import Collection, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, NamedTuple

import urllib3

from warmset._connections import connection_pool
from warmset._errors import WarmsetError, client_error
from warmset._http import Hub
from warmset._reading.index import Index

BLOCK_BYTES = 8 * 2**20
_MAX_PREFETCH_BYTES = 64 * 2**20
_BATCH_FILES = 16
_RETRY_SECONDS = 30.0
_PREFETCH_EXPIRY_SECONDS = 30
# A time-out includes a refused connection.
_LASTING_ERRORS = (urllib3.exceptions.ConnectTimeoutError, urllib3.exceptions.ProxyError, urllib3.exceptions.SSLError)
_THROUGH_HUB = "warmset: reading %s through the hub, which is slower, since %s cannot be reached from here (%s)."

log = logging.getLogger("warmset")


class _Prefetched(NamedTuple):
    batch: Future[dict[int, bytes]]
    size: int
    requested_at: float


class RemoteReader:
    """Reads files from their source. It owns threads and connections, so each process needs its own."""

    def __init__(self, hub: Hub, ref: str, index: Index, *, range_threads: int = 4) -> None:
        self._hub, self._ref, self._index = hub, ref, index
        self._batches, self._requests = ThreadPoolExecutor(range_threads), ThreadPoolExecutor(32)
        self._pools: dict[str | None, urllib3.PoolManager] = {}
        self._links_work = True
        self._lock = threading.Lock()
        self._prefetched: OrderedDict[int, _Prefetched] = OrderedDict()
        self._prefetched_bytes = 0

    def prefetch(self, rows: Sequence[int]) -> None:
        """Start downloading the small files among these rows, up to `_MAX_PREFETCH_BYTES` in memory."""
        sizes = {row: size for row in rows if 0 < (size := self._index[row][1]) <= BLOCK_BYTES}
        wanted_bytes = sum(sizes.values())
        with self._lock:
            # A slow reader may still come for an old file, so drop those only when their memory is needed.
            while (
                self._prefetched
                and self._prefetched_bytes + wanted_bytes > _MAX_PREFETCH_BYTES
                and time.monotonic() - next(iter(self._prefetched.values())).requested_at > _PREFETCH_EXPIRY_SECONDS
            ):
                self._prefetched_bytes -= self._prefetched.popitem(last=False)[1].size
            batch: dict[int, int] = {}
            for row, size in sizes.items():
                if len(batch) == _BATCH_FILES or sum(batch.values()) > BLOCK_BYTES:
                    self._submit_batch(batch)
                    batch = {}
                if row not in self._prefetched and self._prefetched_bytes + size <= _MAX_PREFETCH_BYTES:
                    batch[row] = size
                    self._prefetched_bytes += size
            self._submit_batch(batch)

    def read(self, row: int) -> bytes:
        with self._lock:
            if prefetched := self._prefetched.pop(row, None):
                self._prefetched_bytes -= prefetched.size
        if prefetched:
            with suppress(WarmsetError):  # Another file may have failed the batch, so try this one alone.
                return prefetched.batch.result().pop(row)
        path, size = self._index[row]
        if size <= BLOCK_BYTES:
            return self.read_many([row])[row] if size else b""
        data = b"".join(self._batches.map(lambda start: self._read_range(row, start), range(0, size, BLOCK_BYTES)))
        if _hash_matches(link := self._links([row])[0], data):
            return data
        raise hash_mismatch(path, stored=bool(link.get("stored")))

    def read_many(self, rows: Sequence[int], *, through_hub: Collection[int] = ()) -> dict[int, bytes]:
        """Return small, non-empty files by row. For the rows in `through_hub`, no signed link is tried."""
        sizes, found = {row: self._index[row][1] for row in rows}, {}
        if self._links_work and (direct := {row: size for row, size in sizes.items() if row not in through_hub}):
            links = self._links(list(direct))
            replies = self._requests.map(self._download, links, [0] * len(links), direct.values(), direct.values())
            found = {row: data for row, data in zip(direct, replies, strict=True) if data is not None}
        if missing := [row for row in rows if row not in found]:
            data, at = self._through_hub(sum(sizes[row] for row in missing), rows=missing), 0
            for row in missing:
                found[row], at = data[at : at + sizes[row]], at + sizes[row]
        return found

    def submit_range(self, row: int, start: int, stop: int) -> Future[bytes]:
        return self._batches.submit(self._read_range, row, start, stop)

    def stop_prefetching(self) -> None:
        for pool in (self._batches, self._requests):
            pool.shutdown(wait=False, cancel_futures=True)

    def _submit_batch(self, sizes: dict[int, int]) -> None:
        if sizes:
            batch = self._batches.submit(self.read_many, list(sizes))
            self._prefetched.update((row, _Prefetched(batch, size, time.monotonic())) for row, size in sizes.items())

    def _read_range(self, row: int, start: int, stop: int | None = None) -> bytes:
        size = self._index[row][1]
        stop = min(stop or start + BLOCK_BYTES, size)
        data = self._download(self._links([row])[0], start, stop, size) if self._links_work else None
        return self._through_hub(stop - start, rows=[row], start=start, stop=stop) if data is None else data

    def _links(self, rows: list[int]) -> list[dict[str, Any]]:
        links = list(self._post("links", rows=rows)["links"])
        if len(links) > 1 and not any(link["url"] or link.get("packed") for link in links):
            self._links_work = False
        return links

    def _download(self, link: dict[str, Any], start: int, stop: int, size: int) -> bytes | None:
        """Return a byte range from a signed link, or None if anything is wrong with the reply.

        The caller then goes through the hub, which returns the bytes or explains the problem.
        """
        if packed := link.get("packed"):  # The link is valid only for the range of the whole file.
            data = self._get(packed["url"], size, packed["range"])
            return data[start:stop] if data is not None and _hash_matches(link, data) else None
        if not link["url"]:
            return None
        span = f"bytes={start}-{stop - 1}" if stop - start < size else None
        data = self._get(link["url"], stop - start, span, f'"{link["etag"]}"' if link["etag"] else None)
        return data if data is None or span or _hash_matches(link, data) else None

    def _get(self, url: str, length: int, span: str | None, etag: str | None = None) -> bytes | None:
        headers = {name: value for name, value in (("If-Match", etag), ("Range", span)) if value}
        host = urllib3.util.parse_url(url).netloc
        pool = self._pools.get(host) or self._pools.setdefault(host, connection_pool(url, connections=32))
        try:
            reply = pool.request("GET", url, headers=headers, redirect=False, preload_content=False)
            as_expected = reply.status == (206 if span else 200) and reply.headers.get("Content-Length") == str(length)
            if not as_expected or (etag and reply.headers.get("ETag", etag) != etag):
                reply.close()
                return None
            return reply.read(decode_content=False)
        except urllib3.exceptions.HTTPError as error:
            if isinstance(error, _LASTING_ERRORS) and self._links_work:
                self._links_work = False
                log.warning(_THROUGH_HUB, self._ref, host, re.sub(r"\?\S+", "", str(error)))
            return None

    def _through_hub(self, length: int, **request: Any) -> bytes:
        data: bytes = self._post("contents", **request)
        if len(data) != length:
            raise client_error(f"The hub sent {len(data):,} bytes of {length:,}. Check its proxy.", "unreachable")
        return data

    def _post(self, what: str, **request: Any) -> Any:
        body = {"ref": self._ref, **request}
        return self._hub.send(
            "POST", f"versions/files/{what}/", body, retry_seconds=_RETRY_SECONDS, check_cancelled=self._check_cancelled
        )

    def _check_cancelled(self) -> None:
        """Raise if the reader is closed or Python is exiting, so that a wait for a busy hub cannot block the exit.

        In both cases the thread pool refuses new work.
        """
        try:
            self._requests.submit(int)
        except RuntimeError:
            raise client_error("The reader was closed.") from None


class RemoteFile:
    """An open file that is read from its source in ranges. Read-ahead grows while it is read sequentially."""

    def __init__(self, remote: RemoteReader, row: int, size: int) -> None:
        self._remote, self._row, self._size = remote, row, size
        self._lock = threading.Lock()
        self._whole: bytes | None = None
        self._ranges: list[tuple[int, int, Future[bytes]]] = []
        self._range_bytes = 0

    def pread(self, length: int, start: int) -> bytes:
        stop, parts = min(start + length, self._size), []
        with self._lock:
            if self._size <= 2**20:
                self._whole = self._remote.read(self._row) if self._whole is None else self._whole
                return self._whole[start:stop]
            while start < stop:
                begin, end, pending = self._range_at(start, stop)
                try:
                    parts.append(pending.result()[start - begin : stop - begin])
                except WarmsetError:
                    self._ranges = []
                    raise
                start = end
        return b"".join(parts)

    def close(self) -> None:
        for *_, pending in self._ranges:
            pending.cancel()
        self._ranges, self._whole = [], None

    def _range_at(self, start: int, stop: int) -> tuple[int, int, Future[bytes]]:
        """Return the start, end and download of the range that holds `start`, and begin any read-ahead."""
        if not self._ranges or not self._ranges[0][0] <= start <= self._ranges[-1][1]:
            self.close()
            self._range_bytes = max(stop - start, 2**17) // 2
        # Keep the previous range too, because the kernel's read-ahead requests can arrive out of order.
        self._ranges = self._ranges[max(sum(end <= start for _, end, _ in self._ranges) - 1, 0) :]
        end = self._ranges[-1][1] if self._ranges else start
        while end < min(start + (4 * BLOCK_BYTES if self._range_bytes == BLOCK_BYTES else 1), self._size):
            self._range_bytes = min(2 * self._range_bytes, BLOCK_BYTES)
            begin, end = end, min(end + self._range_bytes, self._size)
            self._ranges.append((begin, end, self._remote.submit_range(self._row, begin, end)))
        return next(pending for pending in self._ranges if pending[0] <= start < pending[1])


def hash_mismatch(path: str, *, stored: bool) -> WarmsetError:
    """Return the error for a file whose bytes do not have the hash that its version records."""
    if stored:
        advice = 'An administrator can repair it: see "A damaged store" in docs/operations.md.'
        return client_error(f"The hub's copy of {path} does not match its hash. {advice}", "store_damaged")
    return client_error(f"Source changed: {path} is no longer as imported. Import again.", "source_changed")


def _hash_matches(link: dict[str, Any], data: bytes) -> bool:
    return not link["sha256"] or hashlib.sha256(data).hexdigest() == link["sha256"]
