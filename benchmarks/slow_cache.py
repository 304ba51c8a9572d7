"""A folder behind a FUSE file system that delays the calls for which an NFS 4 client would wait on its server.

Those are opening a file, each read that the kernel sends, and closing it. Lookups and attributes are not delayed, and
the kernel remembers them, as NFS gets them with the open. Requests overlap, as they do on a network.
"""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tests.harness import system

DELAY_SECONDS = 0.001


@contextmanager
def mounted(source: Path, folder: Path, log: Path) -> Iterator[None]:
    """Show `source` at `folder`, with none of its data in the page cache of that mount."""
    command = [sys.executable, "-m", __name__, source, folder]
    with system.serving(command, log, cwd=system.PROJECT, env=system.clean_environment(FUSE_LIBRARY_NAME="fuse3")):
        system.eventually(folder.is_mount, "the delaying file system")
        try:
            yield
        finally:
            subprocess.run(["fusermount3", "-uz", folder], check=True)


class _Operations:
    use_ns = True

    def __init__(self, source: str) -> None:
        self._source = source

    def getattr(self, path: str, handle: int | None = None) -> dict[str, int]:
        info = os.lstat(self._source + path)
        return {"st_mode": info.st_mode, "st_size": info.st_size, "st_nlink": 1}

    def readdir(self, path: str, handle: int) -> list[str]:
        return os.listdir(self._source + path)

    def open(self, path: str, flags: int) -> int:
        time.sleep(DELAY_SECONDS)
        return os.open(self._source + path, os.O_RDONLY)

    def read(self, path: str, size: int, offset: int, handle: int) -> bytes:
        time.sleep(DELAY_SECONDS)
        return os.pread(handle, size, offset)

    def flush(self, path: str, handle: int) -> int:
        time.sleep(DELAY_SECONDS)
        return 0

    def release(self, path: str, handle: int) -> None:
        os.close(handle)


if __name__ == "__main__":
    import mfusepy

    options = {"foreground": True, "ro": True, "kernel_cache": True, "max_threads": 32, "max_idle_threads": 32}
    mfusepy.FUSE(_Operations(sys.argv[1]), sys.argv[2], attr_timeout=3600, entry_timeout=3600, **options)
