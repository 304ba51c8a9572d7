"""Downloading and checking files, into the state's folder. A download that was cut short continues."""

import hashlib
import os
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import BinaryIO, NamedTuple

from warmset._errors import WarmsetError, client_error
from warmset._hashes import chunks
from warmset._progress import ProgressDisplay
from warmset._reading.remote import BLOCK_BYTES, RemoteReader, hash_mismatch
from warmset._working_copy.plan import Fetch

_PACKED_BYTES = 2**20  # The hub's store keeps files up to this size in packs.
_BLOCKS_AHEAD = 6
_BACKDATE_NS = 2 * 10**9  # The coarsest file times, FAT's, count in steps of two seconds.
_FILE_FAULTS = ("source_changed", "store_damaged", "restore_needed", "source_denied")
_MAX_UNREADABLE = 50  # Finding each takes requests of its own, and a whole source may be gone.


class Downloaded(NamedTuple):
    fetch: Fetch
    sha256: str
    modified_ns: int | None  # None if its time could not be set back.


class Downloader:
    """Threads may share one. A file that cannot be read is put into `unreadable`, so that the others still arrive."""

    def __init__(self, reader: RemoteReader, folder: str, display: ProgressDisplay, label: str, total: int) -> None:
        self.fetched_bytes = 0
        self.unreadable: dict[str, WarmsetError] = {}
        self._reader, self._folder = reader, folder
        self._display, self._label, self._total = display, label, total
        self._done = self._files = 0
        self._lock = threading.Lock()
        self._stopping = False

    def stop(self) -> None:
        self._stopping = True
        self._reader.stop_prefetching()

    @property
    def gave_up(self) -> bool:
        return len(self.unreadable) >= _MAX_UNREADABLE

    def small_files(self, fetches: Sequence[Fetch]) -> list[Downloaded]:
        try:
            return [] if self.gave_up else self._small_files(fetches)
        except WarmsetError as error:
            if error.code not in _FILE_FAULTS or len(fetches) == 1:
                return self._skip(fetches[0], error)
        half = len(fetches) // 2
        return self.small_files(fetches[:half]) + self.small_files(fetches[half:])

    def large_file(self, fetch: Fetch) -> list[Downloaded]:
        try:
            return [] if self.gave_up else self._large_file(fetch)
        except WarmsetError as error:
            return self._skip(fetch, error)

    def _skip(self, fetch: Fetch, error: WarmsetError) -> list[Downloaded]:
        if error.code not in _FILE_FAULTS:
            raise error
        self.unreadable[fetch.path] = error
        return []

    def _small_files(self, fetches: Sequence[Fetch]) -> list[Downloaded]:
        # The hub reads many files of a pack with one request, where signed links would take one for each.
        packed = {each.row for each in fetches if not each.fingerprint and each.size <= _PACKED_BYTES}
        found, done = self._reader.read_many([each.row for each in fetches if each.size], through_hub=packed), []
        for fetch in fetches:
            sha256 = hashlib.sha256(data := found.pop(fetch.row, b"")).hexdigest()
            if fetch.sha256 not in (None, sha256):
                raise hash_mismatch(fetch.path, stored=not fetch.fingerprint)
            with open(f"{self._folder}/{fetch.download}", "wb") as file:
                file.write(data)
                done.append(Downloaded(fetch, sha256, _backdate(file)))
        self._advance(sum(each.size for each in fetches), fetched=True, files=len(fetches))
        return done

    def _large_file(self, fetch: Fetch) -> list[Downloaded]:
        """Download a file in ranges, after what an earlier attempt or a local copy has left of it."""
        location = f"{self._folder}/{fetch.download}"
        with open(location, "ab") as file:
            start = _usable_length(fetch, file.tell())
            while fetch.sha256 not in (None, sha256 := self._complete(fetch, file, start)):
                file.truncate(0)
                self._advance(-fetch.size)
                if not start:
                    raise hash_mismatch(fetch.path, stored=not fetch.fingerprint)
                start = 0
            self._advance(0, files=1)
            return [Downloaded(fetch, sha256, _backdate(file))]

    def _complete(self, fetch: Fetch, file: BinaryIO, start: int) -> str:
        """Keep the file's first `start` bytes, append the rest, and return the hash of the whole."""
        file.truncate(start)
        digest = hashlib.sha256()
        for chunk in chunks(file.name, self._check_cancelled):
            digest.update(chunk)
            self._advance(len(chunk))
        for block in self._blocks(fetch, start):
            digest.update(block)
            file.write(block)
            file.flush()
            if not fetch.sha256:
                os.fsync(file.fileno())
            self._advance(len(block), fetched=True)
        return digest.hexdigest()

    def _blocks(self, fetch: Fetch, start: int) -> Iterator[bytes]:
        ahead: deque[Future[bytes]] = deque()
        for at in range(start, fetch.size, BLOCK_BYTES):
            ahead.append(self._reader.submit_range(fetch.row, at, at + BLOCK_BYTES))
            if len(ahead) == _BLOCKS_AHEAD:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()

    def _advance(self, size: int, *, fetched: bool = False, files: int = 0) -> None:
        with self._lock:
            self._done += size
            self._files += files
            self.fetched_bytes += size * fetched
            self._display.update(self._label, self._done, self._total, self._files)

    def _check_cancelled(self) -> None:
        if self._stopping:
            raise client_error("The download was stopped.")


def _usable_length(fetch: Fetch, length: int) -> int:
    """Return how much of an earlier download to keep.

    With no hash to check it by, only the blocks that were certainly synced count. Those are all but the last.
    """
    if length > fetch.size:
        return 0
    return length if fetch.sha256 else max(length - 1, 0) // BLOCK_BYTES * BLOCK_BYTES


def _backdate(file: BinaryIO) -> int | None:
    """Set the file's time back, so that an edit changes it however soon it comes."""
    file.flush()
    earlier = os.fstat(file.fileno()).st_mtime_ns - _BACKDATE_NS
    with suppress(OSError):
        os.utime(file.fileno(), ns=(earlier, earlier))
        return earlier
    return None
