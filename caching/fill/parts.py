import hashlib
import os
import threading

from caching import disk
from caching.concurrency import RANGE_BYTES


class PartFile:
    """A large file whose ranges arrive in any order, from several threads.

    The hash follows the ranges that are in place, reading them back while they are still in memory.
    """

    def __init__(self, path: str, size: int, present: set[int], *, hashing: bool) -> None:
        """`present` holds the offsets of the ranges that an earlier attempt wrote."""
        self.path = path
        self.present = present if os.path.exists(path) else set()
        self._size = size
        self._hashing = hashing
        self._digest = hashlib.sha256()
        self._hashed = 0
        self._lock = threading.Lock()

    def write(self, start: int, data: disk.Data) -> None:
        fd = os.open(self.path, os.O_WRONLY | os.O_CREAT, 0o600)
        try:
            disk.write_at(fd, data, start)
            disk.start_writing_out(fd, start, len(data))
        finally:
            os.close(fd)
        self.present.add(start)

    def hash_ahead(self) -> None:
        if self._hashing and self._lock.acquire(blocking=False):
            try:
                self._catch_up()
            finally:
                self._lock.release()

    def sha256(self) -> str:
        """Once every range is present."""
        with self._lock:
            self._catch_up()
        if self._hashed != self._size:
            raise AssertionError(f"{self.path} has a gap at {self._hashed}")
        return self._digest.hexdigest()

    def _catch_up(self) -> None:
        buffer = memoryview(bytearray(2**20))
        with open(self.path, "rb", buffering=0) as file:
            file.seek(self._hashed)
            while self._hashed in self.present:
                stop = min(self._hashed + RANGE_BYTES, self._size)
                while self._hashed < stop:
                    length = file.readinto(buffer[: stop - self._hashed])
                    if not length:
                        raise OSError(0, "a download was cut short on the disk", self.path)
                    self._digest.update(buffer[:length])
                    self._hashed += length
