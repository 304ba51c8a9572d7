"""The open files that a reader returns. Each is read by offset, wherever its bytes are."""

import io
import os
import threading
from collections.abc import Callable
from time import perf_counter
from typing import Protocol

from warmset._errors import WarmsetError
from warmset._reading.remote import RemoteFile, RemoteReader
from warmset._running.read_counters import ReadCounters

MAX_READ_BYTES = 2**30  # One read() call returns at most 2 GiB.


class OpenFile(Protocol):
    def pread(self, length: int, start: int) -> bytes: ...

    def close(self) -> None: ...


class CachedFile:
    def __init__(self, fd: int) -> None:
        self._file = io.FileIO(fd)

    def pread(self, length: int, start: int) -> bytes:
        data = os.pread(self._file.fileno(), min(length, MAX_READ_BYTES), start)
        return data + self.pread(length - len(data), start + len(data)) if 0 < len(data) < length else data

    def close(self) -> None:
        self._file.close()


class PackedFile:
    def __init__(self, data: bytes) -> None:
        self._data = data

    def pread(self, length: int, start: int) -> bytes:
        return self._data[start : start + length]

    def close(self) -> None:
        self._data = b""


class UncachedFile(RemoteFile):
    """A file that is read from its source, until `reopen` answers an error with another file."""

    def __init__(self, remote: RemoteReader, row: int, size: int, reopen: Callable[[WarmsetError], OpenFile]) -> None:
        super().__init__(remote, row, size)
        self._reopen, self._reopening = reopen, threading.Lock()
        self._reopened: OpenFile | None = None

    def pread(self, length: int, start: int) -> bytes:
        with self._reopening:
            if not self._reopened:
                try:
                    return super().pread(length, start)
                except WarmsetError as error:
                    self._reopened = self._reopen(error)
        return self._reopened.pread(length, start)

    def close(self) -> None:
        super().close()
        if self._reopened:
            self._reopened.close()


class CountedFile:
    """Adds another file's reads to a run's figures."""

    def __init__(self, file: OpenFile, counters: ReadCounters, origin: int) -> None:
        self._file, self._counters, self._origin = file, counters, origin

    def pread(self, length: int, start: int) -> bytes:
        began = perf_counter()
        data = self._file.pread(length, start)
        self._counters.add(self._origin, 0, len(data), began)
        return data

    def close(self) -> None:
        self._file.close()
