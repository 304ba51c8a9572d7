"""Claims on the small files that a fill is fetching, so that a prefetch and a transfer never both fetch one.

A claim is an empty file in the work directory. It lasts from before the request until the file is in the tree. Claims
only save traffic, so one that cannot be made is done without. A fill with no streaming reader makes none.
"""

import hashlib
import os
import threading
import time
from contextlib import suppress

from caching.fill.workdir import WorkDir
from caching.io import disk
from caching.manifests.manifest import Entry

STALE_SECONDS = 10  # The holder of a claim that is older has died.
_RENEW_SECONDS = 3


def enable(workdir: WorkDir) -> None:
    """Make all of the fill's slices claim their files from now on."""
    disk.make_dir(workdir.claims, 0o700)


class Claims:
    """One attempt's claims. Threads may share it."""

    def __init__(self, workdir: WorkDir, scratch: str) -> None:
        self._folder = workdir.claims
        self._clock_offset = os.stat(scratch).st_ctime - time.time()  # A file server has a clock of its own.
        self._enabled = self._folder.is_dir()
        self._held: dict[str, bool] = {}  # By content or path: whether its file was written.
        self._renewed_at = time.monotonic()
        self._lock = threading.Lock()

    def take(self, entry: Entry) -> bool:
        """Claim a file. Return False if another attempt is fetching it."""
        key = entry.sha256 or entry.path
        with self._lock:
            if key not in self._held:
                if self._enabled and not self._write(key):
                    return False
                self._held[key] = self._enabled
        return True

    def release(self, entry: Entry) -> None:
        with self._lock:
            self._release(entry.sha256 or entry.path)

    def release_all(self) -> None:
        with self._lock:
            for key in list(self._held):
                self._release(key)

    def renew(self) -> None:
        """Call this several times a second. Once claims are enabled, it also writes those of the reads in flight."""
        with self._lock:
            if not self._enabled and self._folder.is_dir():
                self._enabled, self._held = True, {key: self._write(key) for key in self._held}
            elif time.monotonic() - self._renewed_at > _RENEW_SECONDS:
                self._renewed_at = time.monotonic()
                for key in (key for key, written in self._held.items() if written):
                    with suppress(OSError):
                        os.utime(self._path(key))

    def _write(self, key: str) -> bool:
        try:
            os.close(os.open(path := self._path(key), os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))
        except FileExistsError:
            try:
                is_stale = time.time() + self._clock_offset - os.stat(path).st_ctime > STALE_SECONDS
            except FileNotFoundError:
                return self._write(key)
            return is_stale
        except OSError:
            pass
        return True

    def _release(self, key: str) -> None:
        if self._held.pop(key, False):
            with suppress(OSError):
                os.unlink(self._path(key))

    def _path(self, key: str) -> str:
        return f"{self._folder}/{hashlib.sha256(key.encode()).hexdigest()}"
