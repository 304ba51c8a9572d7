"""Committing downloads to the cache: record their hashes, sync, and only then name the blobs and link the tree."""

import asyncio
import os
import threading
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, NamedTuple

from caching.fill.checkpoints import Checkpoints
from caching.fill.claims import Claims
from caching.fill.workdir import WorkDir
from caching.io import disk
from caching.io.parallel_fs import THREADS
from caching.manifests.manifest import Entry
from caching.progress import Progress
from caching.sources.congestion import RANGE_BYTES
from caching.volume.blobs import MODE

CHECKPOINT_SECONDS = 0.25  # Short, so that syncing and linking overlap the downloads instead of following them.
DRAIN_SECONDS = 6  # How long reads in flight may take to finish once a transfer has to stop.


class Download(NamedTuple):
    row: int
    entry: Entry
    file: str
    sha256: str


class Committer:
    def __init__(self, workdir: WorkDir, checkpoints: Checkpoints, scratch: str, progress: Progress) -> None:
        self.draining = False  # Once it is set, no more reads may start.
        self.claims = Claims(workdir, scratch)  # A file's claim ends when it is in the tree.
        self._progress = progress
        self._workdir = workdir
        self._checkpoints = checkpoints
        self._scratch = scratch
        self._calls = workdir.blobs.calls
        self._lock = threading.Lock()
        self._files: list[Download] = []
        self._ranges: dict[tuple[int, int], str] = {}

    def __enter__(self) -> None:
        if self._calls.is_parallel:
            self._calls.each(lambda number: disk.make_dir(f"{self._scratch}/{number}.d", 0o700), range(THREADS))
        self._syncer = disk.Syncer(self._scratch)

    def __exit__(self, *_: object) -> None:
        self.claims.release_all()
        self._syncer.__exit__()

    def new_file(self, row: int, sha256: str) -> str:
        """Return a path for a row's download.

        On a network mount the files are spread over folders, since Linux lets only one call at a time change a folder.
        """
        folder = f"{self._scratch}/{row % THREADS}.d" if self._calls.is_parallel else self._scratch
        # ext4 searches a block of a folder name by name, so long names, of which fewer fit in it, are found sooner.
        return f"{folder}/{row}.{sha256}"

    def add_file(self, download: Download) -> None:
        self._files.append(download)

    def add_range(self, row: int, start: int, file: str) -> None:
        self._ranges[row, start] = file

    def link_if_cached(self, entry: Entry, sha256: str) -> bool:
        """Link the file into the tree if the cache holds its content, and return whether it does."""
        if cached := self._workdir.blobs.holds(sha256, entry.size):
            self._workdir.blobs.link(sha256, self._workdir.target(entry.path), self._scratch)
        return cached

    def sync_tree(self) -> None:
        self._syncer.sync(self._workdir.touched_folders())

    async def commit_during(self, work: Coroutine[Any, Any, None]) -> None:
        """Run `work`, which adds downloads, and commit them as they arrive.

        On cancellation, or once `draining` is set, reads in flight are still committed, so they need not be repeated.
        """
        downloading = asyncio.ensure_future(work)
        try:
            while not (downloading.done() or self.draining):
                await asyncio.wait([downloading], timeout=CHECKPOINT_SECONDS)
                await asyncio.to_thread(self._next_checkpoint())
        except OSError:  # The disk refuses writes, so there is no point in waiting for more downloads.
            downloading.cancel()
            raise
        finally:
            self.draining = self.draining or not downloading.done()
            try:
                await asyncio.wait([downloading], timeout=DRAIN_SECONDS)
            finally:
                downloading.cancel()
                await asyncio.wait([downloading])
                await asyncio.to_thread(self._next_checkpoint())
        if not downloading.cancelled():
            downloading.result()

    def _next_checkpoint(self) -> Callable[[], None]:
        """Take the finished downloads, on the loop's thread, and return a function that commits them on another."""
        files, ranges = self._files, self._ranges
        self._files, self._ranges = [], {}

        def checkpoint() -> None:
            # The thread of a cancelled checkpoint keeps running, and the last checkpoint must wait for it.
            with self._lock:
                self.claims.renew()
                if files or ranges:
                    self._checkpoint(files, ranges)

        return checkpoint

    def _checkpoint(self, files: list[Download], ranges: dict[tuple[int, int], str]) -> None:
        # Record the hashes first, so that every blob of this fill can be found later, to be reused or deleted.
        records = self._checkpoints.record_hashes({download.row: download.sha256 for download in files})
        # One time for all, or the order of the downloads would make an index look older than its data.
        times = (self._workdir.file_time,) * 2
        self._calls.each(lambda download: os.utime(download.file, times), files)
        self._syncer.sync({*ranges.values(), *(download.file for download in files), *records})
        if ranges:
            self._checkpoints.record_ranges(ranges)
        self._calls.each(self._place, files)
        for download in files:
            self.claims.release(download.entry)
        self._progress.saved += len(files) + len(ranges)

    def _place(self, download: Download) -> None:
        """Give a synced download its blob name and its path in the tree."""
        blobs, size, target = self._workdir.blobs, download.entry.size, self._workdir.target(download.entry.path)
        if size > RANGE_BYTES:
            os.chmod(download.file, MODE)
        if blobs.adopt(download.file, download.sha256, size):
            # Linux serialises a mount's renames between folders. On a network mount each is a round trip, so link and
            # unlink instead.
            if not self._calls.is_parallel or not _try_link(download.file, target):
                disk.rename(download.file, target)
                return
        else:
            blobs.link(download.sha256, target, self._scratch)
        with suppress(FileNotFoundError):
            os.unlink(download.file)


def _try_link(file: str, target: str) -> bool:
    try:
        os.link(file, target)
    except FileExistsError:
        return False
    return True
