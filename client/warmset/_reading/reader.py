"""The reader behind `stream`, the FUSE mount, fsspec and PyTorch. It reads any file of a version, cached or not."""

import io
import logging
import os
from collections import deque
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from time import perf_counter
from typing import Any

from warmset._errors import WarmsetError, client_error
from warmset._http import Hub
from warmset._processes import PerProcess
from warmset._reading.cached import CacheReader
from warmset._reading.index import Index
from warmset._reading.open_files import MAX_READ_BYTES, CachedFile, CountedFile, OpenFile, PackedFile, UncachedFile
from warmset._reading.remote import RemoteReader
from warmset._running import mlflow_inputs, nfs_mounts
from warmset._running.lease import Lease
from warmset._running.read_counters import CACHE, LAKE, PACKS, ReadCounters

_ALIAS = "data"

log = logging.getLogger("warmset")


class Reader:
    """Reads each file from the cache if it can, and otherwise from the source.

    Threads and forked processes may share it. A pickled copy holds neither the token nor the lease.
    """

    def __init__(
        self,
        hub: Hub,
        version: dict[str, Any],
        cache: CacheReader | None,
        no_cache_reason: str = "",
        counters: ReadCounters | None = None,
    ) -> None:
        self.version = version
        self.index = index = Index(hub, version)
        self._cache, self._no_cache_reason = cache, no_cache_reason
        self._remote = PerProcess(lambda: RemoteReader(hub, version["ref"], index))
        self._counters = counters
        self._warned = False
        self._last_row = self._sequential_opens = self._prefetched_to = -1

    def __reduce__(self) -> tuple[Any, ...]:
        cache = self._cache and (self._cache.run_id, self._cache.alias, self._cache.placement)
        return _unpickle, (self.version, cache, self._no_cache_reason, self._counters)

    @property
    def ref(self) -> str:
        return str(self.version["ref"])

    @property
    def has_failed(self) -> bool:
        return bool(self._cache and self._cache.placement["state"] == "failed" and not self._cache.bypass_reason)

    def read(self, row: int, path: str, size: int) -> bytes:
        began = perf_counter()
        origin, data = self._read(row, path, size)
        if self._counters:
            self._counters.add(origin, 1, size, began)
        return data

    def open(self, row: int) -> OpenFile:
        began = perf_counter()
        origin, file = self._open(row)
        if not self._counters:
            return file
        self._counters.add(origin, 1, 0, began)
        return CountedFile(file, self._counters, origin)

    def prefetch(self, rows: Sequence[int]) -> None:
        """Start fetching the files that will be read next."""
        cache = self._cache
        if cache and (packs := cache.packs):
            for row in rows:
                packs.read_ahead(row, self.index[row][1])
        if not rows or self._is_ready():
            return
        if cache:
            cache.refresh()
            cache.wait_for_row_limit()
            cache.prefetch([row for row in rows if row < cache.row_limit])
        if uncached := rows if not cache or cache.bypass_reason else [row for row in rows if row >= cache.row_limit]:
            self._remote.get().prefetch(uncached)

    def with_prefetch(self, rows: Iterator[int]) -> Iterator[int]:
        """Yield the same rows, and prefetch each one well before it is yielded.

        The depth is limited, because on a slow lake one rank's distant files would delay another rank's next file.
        """
        queued: deque[int] = deque()
        # Without the cache, every prefetched file delays the first one, so start with one.
        depth = 1 if self._bypass_reason() else min(400, self._prefetch_depth())
        while not self._is_ready() or (self._cache and (self._cache.packs or self._cache.awaits_packs)):
            if len(queued) <= depth * 3 // 4:
                self.prefetch(more := list(islice(rows, depth - len(queued))))
                queued += more
            if not queued:
                return
            yield queued.popleft()
            depth = min(depth + 8, self._prefetch_depth())
        yield from queued
        yield from rows

    def stop_prefetching(self) -> None:
        """Stop the background threads. Files can still be read afterwards."""
        for backend in (self._cache, self._remote.drop()):
            if backend:
                backend.stop_prefetching()

    def _read(self, row: int, path: str, size: int) -> tuple[int, bytes]:
        """Return where the file came from, and its content."""
        if (packed := self._read_packed(row, size)) is not None:
            return PACKS, packed
        if (fd := self._open_cached(row, path)) is None:
            try:
                return LAKE, self._remote.get().read(row)
            except WarmsetError as error:
                self._turn_to_cache(row, error)
            return self._read(row, path, size)
        try:
            data = os.read(fd, size + 1) if size < MAX_READ_BYTES else b""
            if len(data) != size:
                data += io.FileIO(fd, closefd=False).readall()
        finally:
            os.close(fd)
        if len(data) != size:
            raise self._damaged(path)
        return CACHE, data

    def _open(self, row: int) -> tuple[int, OpenFile]:
        path, size = self.index[row]
        self._prefetch_if_sequential(row)
        if (packed := self._read_packed(row, size)) is not None:
            return PACKS, PackedFile(packed)
        if (fd := self._open_cached(row, path)) is None:
            return LAKE, UncachedFile(self._remote.get(), row, size, partial(self._open_after, row))
        file = CachedFile(fd)
        if os.fstat(fd).st_size != size:
            file.close()
            raise self._damaged(path)
        return CACHE, file

    def _read_packed(self, row: int, size: int) -> bytes | None:
        if not (cache := self._cache):
            return None
        if cache.awaits_packs:
            cache.look_for_packs()
        return cache.packs.read(row, size) if cache.packs else None

    def _open_cached(self, row: int, path: str) -> int | None:
        """Return a descriptor of the cached file. Return None, and warn once, if it must be read from the source."""
        cache = self._cache
        if cache and row >= cache.row_limit:
            return None
        if cache and cache.ready and cache.folder_fd is not None:
            try:
                return os.open(path, os.O_RDONLY, dir_fd=cache.folder_fd)
            except OSError:
                pass
        fd = cache.open(row, path) if cache else None
        if fd is None and not self._warned and self._bypass_reason():
            self._warned = True
            log.warning("warmset: streaming %s from its source, since %s.", self.ref, self._bypass_reason())
        return fd

    def _turn_to_cache(self, row: int, error: WarmsetError) -> None:
        """Raise the error, unless it says that the file needs a fill and one is coming. Reads then wait for that."""
        if error.code != "warm_first" or not self._cache or row >= self._cache.row_limit:
            raise error
        self._cache.is_required = True
        if self._cache.bypass_reason:
            raise error

    def _open_after(self, row: int, error: WarmsetError) -> OpenFile:
        self._turn_to_cache(row, error)
        return self._open(row)[1]

    def _is_ready(self) -> bool:
        """Return whether every file is on the cache."""
        return bool(self._cache and self._cache.ready and not self._cache.is_part and not self._cache.bypass_reason)

    def _bypass_reason(self) -> str:
        return self._cache.bypass_reason if self._cache else self._no_cache_reason

    def _prefetch_depth(self) -> int:
        """Return how many files to prefetch at most, from a limit on files and one on their expected bytes."""
        into_memory = not (cache := self._cache) or cache.bypass_reason or cache.is_part or cache.ready
        files, size = (256, 2**25) if into_memory else (800, 2**30)
        return int(max(min(files, size * self.version["files"] // (self.version["bytes"] + 1)), 2))

    def _prefetch_if_sequential(self, row: int) -> None:
        """Prefetch the next rows if the program is opening files in path order, since it will probably continue."""
        if row != self._last_row:
            in_order = 0 < row - self._last_row <= 8
            self._sequential_opens, self._prefetched_to = (
                (self._sequential_opens + 1, self._prefetched_to) if in_order else (0, row)
            )
            self._last_row, depth = row, min(16 * self._sequential_opens, self._prefetch_depth())
            if self._sequential_opens > 1 and self._prefetched_to - row < depth // 2:
                start, self._prefetched_to = max(self._prefetched_to, row) + 1, row + depth
                self.prefetch(range(start, min(self._prefetched_to + 1, len(self.index))))

    def _damaged(self, path: str) -> WarmsetError:
        return client_error(
            f"{path} has the wrong size in the cache. Run: warmset verify {self.ref} --repair", "damaged"
        )


def version_info(hub: Hub, ref: str) -> dict[str, Any]:
    """Return the hub's description of a version, with its mounts and the page size of its index."""
    return dict(hub.get("versions/reading/", ref=ref))


def open_version(
    hub: Hub, ref: str, *, cluster: str | None = None, cache_up_to: str | int | None = None, **run: Any
) -> tuple[Reader, Lease | None]:
    """Start a run that caches and leases a version, and return a reader and the lease.

    A machine that has mounted no cache of the cluster starts no run or fill, and reads from the source with no lease.
    """
    version = version_info(hub, ref)
    named = cluster or (None if run.get("experiment") else hub.settings.cluster)
    mounts = [mount for mount in version["mounts"] if not named or mount["cluster"].lower() == named.lower()]
    mounted_clusters = {mount["cluster"] for mount in mounts if nfs_mounts.is_mounted(mount, version["ref"])}
    if not mounted_clusters and (mounts or not cluster):
        mlflow_inputs.record({_ALIAS: version})
        return Reader(hub, version, None, "this machine has mounted no cache" + f" of {named}" * bool(named)), None
    if len(mounted_clusters) == 1 and not run.get("experiment"):
        cluster = mounted_clusters.pop()
    limit = None if cache_up_to is None else str(cache_up_to)
    lease = Lease(hub, data={_ALIAS: ref}, cluster=cluster, cache_up_to=limit, **run)
    return for_run_input(hub, lease, _ALIAS, version), lease


def for_run_input(hub: Hub, lease: Lease, alias: str, version: dict[str, Any] | None = None) -> Reader:
    """Return a reader for one input of a run that has started."""
    placement = lease.inputs[alias]
    if not version or version["ref"] != placement["ref"]:  # Other nodes may have started the run before a tag moved.
        version = version_info(hub, placement["ref"])
    cache = CacheReader(hub, lease.run_id, lease.aliases[alias], placement)
    return Reader(hub, version, cache, counters=lease.reads.counters())


def _unpickle(
    version: dict[str, Any],
    cache: tuple[int, str, dict[str, Any]] | None,
    no_cache_reason: str,
    counters: ReadCounters | None = None,
) -> Reader:
    hub = Hub()
    return Reader(hub, version, cache and CacheReader(hub, *cache, fresh=False), no_cache_reason, counters)
