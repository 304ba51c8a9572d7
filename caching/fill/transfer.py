"""One attempt at one slice: download, hash, sync, and only then name the blobs and link the tree."""

import asyncio
import hashlib
import os
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from caching import disk
from caching.blobs import MODE
from caching.concurrency import RANGE_BYTES, RangeWindow, for_each
from caching.fill.checkpoints import Checkpoints
from caching.fill.faults import Faults
from caching.fill.parts import PartFile
from caching.fill.plan import HASHING, Work
from caching.fill.site import FillSite
from caching.manifest import Entry
from caching.progress import Progress
from caching.sources import FileFault, Reader

CHECKPOINT_SECONDS = 0.25  # Short, so that syncing and linking overlap the downloads instead of following them.
_INLINE_BYTES = 2**20  # Up to here, writing a file to a local disk is quicker than handing it to a thread.


class _Piece(NamedTuple):
    row: int
    start: int
    stop: int


class _Download(NamedTuple):
    row: int
    file: str
    sha256: str


class Transfer:
    def __init__(
        self,
        site: FillSite,
        work: Work,
        entries: Sequence[Entry],
        readers: dict[int, Reader],
        scratch: str,
        progress: Progress,
    ) -> None:
        self.faults = Faults()
        self._site = site
        self._work = work
        self._entries = entries
        self._readers = readers
        self._scratch = scratch
        self._progress = progress
        self._checkpoints = Checkpoints(site, work.group, work.start)
        self._large_reads = RangeWindow()
        self._checkpointing = threading.Lock()
        self._faulty: set[int] = set()
        self._parts: dict[int, PartFile] = {}
        self._ranges_left: Counter[int] = Counter()
        self._unsynced_files: list[_Download] = []
        self._unsynced_ranges: list[tuple[int, int]] = []

    async def fetch(self) -> None:
        with disk.Syncer(self._scratch) as self._syncer:
            if self._work.start is not None and self._work.stop is not None:
                await self._download(self._ranges(0, self._work.start, self._work.stop))
                return
            wanted = await asyncio.to_thread(self._link_held, range(len(self._entries)))
            # Equal files are fetched once: the others link to the first one's blob.
            firsts = set({self._entries[row].sha256 or row: row for row in reversed(wanted)}.values())
            await self._download(self._pieces(sorted(firsts)))
            if twins := await asyncio.to_thread(self._link_held, [row for row in wanted if row not in firsts]):
                await self._download(self._pieces(twins))
            await asyncio.to_thread(self._syncer.sync, self._site.touched_folders())

    async def survey(self) -> None:
        """In a fill that has already failed, find the other faulty files without fetching the good ones."""

        async def check(row: int) -> None:
            entry = self._entries[row]
            if entry.size and not (entry.sha256 and self._site.blobs.holds(entry.sha256, entry.size)):
                try:
                    await self._readers[entry.source].check(entry)
                except FileFault as fault:
                    self._fault(row, fault.kind)

        if self._work.start is None:
            await for_each(range(len(self._entries)), check)

    def _link_held(self, rows: Sequence[int]) -> list[int]:
        """Link the rows whose blobs are there, and return the others."""
        wanted = []
        for row in rows:
            entry = self._entries[row]
            sha256 = entry.sha256 or self._checkpoints.hashes.get(row)
            if sha256 and self._site.blobs.holds(sha256, entry.size):
                self._site.blobs.link(sha256, self._site.target(entry.path), self._scratch)
                self._count(entry.size, files=1)
            else:
                wanted.append(row)
        return wanted

    def _pieces(self, rows: Sequence[int]) -> Iterator[_Piece]:
        for row in rows:
            size = self._entries[row].size
            if size <= RANGE_BYTES:
                yield _Piece(row, 0, size)
            else:
                # With every range on disk already, an empty piece stands for the hashing that is left.
                pieces = list(self._ranges(row, 0, size)) or [_Piece(row, size, size)]
                self._ranges_left[row] = len(pieces)
                yield from pieces

    def _ranges(self, row: int, start: int, stop: int) -> Iterator[_Piece]:
        present = {offset for of_row, offset in self._checkpoints.ranges if of_row == row}
        path, whole = self._site.part_file(self._work.group, row), self._work.start is None
        part = self._parts[row] = PartFile(path, self._entries[row].size, present, hashing=whole)
        for offset in range(start, stop, RANGE_BYTES):
            piece = _Piece(row, offset, min(offset + RANGE_BYTES, stop))
            if offset in part.present:
                self._count(piece.stop - piece.start)
            else:
                yield piece

    async def _download(self, pieces: Iterator[_Piece]) -> None:
        downloading = asyncio.ensure_future(for_each(pieces, self._take))
        try:
            while not downloading.done():
                await asyncio.wait([downloading], timeout=CHECKPOINT_SECONDS)
                await asyncio.to_thread(self._next_checkpoint())
        finally:
            downloading.cancel()
            await asyncio.wait([downloading])
            # Also on the way out with an error: the next attempt should not fetch these again.
            await asyncio.to_thread(self._next_checkpoint())
        downloading.result()

    async def _take(self, piece: _Piece) -> None:
        if piece.row in self._faulty:
            return
        entry = self._entries[piece.row]
        try:
            if entry.size > RANGE_BYTES:
                await self._take_range(piece, entry)
            elif entry.size > _INLINE_BYTES:
                async with self._large_reads.slot():
                    await self._take_whole(piece, entry)
            else:
                await self._take_whole(piece, entry)
        except FileFault as fault:
            self._fault(piece.row, fault.kind)

    async def _take_whole(self, piece: _Piece, entry: Entry) -> None:
        data = await self._read(piece, entry)
        if self._syncer.local and entry.size <= _INLINE_BYTES:
            download = self._write_whole(piece.row, data)
        else:
            download = await asyncio.to_thread(self._write_whole, piece.row, data)
        self._unsynced_files.append(download)
        self._count(entry.size, files=1)

    async def _take_range(self, piece: _Piece, entry: Entry) -> None:
        part = self._parts[piece.row]
        if piece.stop > piece.start:
            async with self._large_reads.slot():
                if piece.row in self._faulty:
                    return
                await asyncio.to_thread(part.write, piece.start, await self._read(piece, entry))
            self._unsynced_ranges.append((piece.row, piece.start))
            self._count(piece.stop - piece.start)
            await asyncio.to_thread(part.hash_ahead)
        self._ranges_left[piece.row] -= 1
        if self._ranges_left[piece.row] == 0:
            sha256 = await asyncio.to_thread(part.sha256)
            self._unsynced_files.append(self._checked(piece.row, part.path, sha256))
            self._count(0, files=1)

    async def _read(self, piece: _Piece, entry: Entry) -> disk.Data:
        data = await self._readers[entry.source].read(entry, piece.start, piece.stop) if entry.size else b""
        self._progress.fetched += len(data)
        return data

    def _write_whole(self, row: int, data: disk.Data) -> _Download:
        download = self._checked(row, f"{self._scratch}/{row}", hashlib.sha256(data).hexdigest())
        disk.write_new(download.file, data, MODE)
        return download

    def _checked(self, row: int, file: str, sha256: str) -> _Download:
        if self._entries[row].sha256 not in (None, sha256):
            raise FileFault("changed")
        return _Download(row, file, sha256)

    def _next_checkpoint(self) -> Callable[[], None]:
        """Take what has arrived, on the loop's thread, and return the slow part for another thread to do."""
        files, ranges = self._unsynced_files, self._unsynced_ranges
        self._unsynced_files, self._unsynced_ranges = [], []

        def checkpoint() -> None:
            with self._checkpointing:  # A cancelled wait leaves its thread running, and the last one must outlast it.
                self._checkpoint(files, ranges)

        return checkpoint

    def _checkpoint(self, files: list[_Download], ranges: list[tuple[int, int]]) -> None:
        if not files and not ranges:
            return
        written = {self._parts[row].path for row, _ in ranges} | {f.file for f in files}
        # The hashes go first, so that every blob that this fill names can be found again, to reuse or to collect.
        if files:
            written.add(self._checkpoints.record({f.row: f.sha256 for f in files}, ()))
        self._syncer.sync(written)
        if ranges:
            self._checkpoints.record({}, ranges)
        for download in files:
            self._place(download)

    def _place(self, download: _Download) -> None:
        entry = self._entries[download.row]
        target = self._site.target(entry.path)
        if entry.size > RANGE_BYTES:
            os.chmod(download.file, MODE)
        if self._site.blobs.adopt(download.file, download.sha256, entry.size):
            disk.rename(download.file, target)
        else:
            self._site.blobs.link(download.sha256, target, self._scratch)
            with suppress(FileNotFoundError):
                os.unlink(download.file)

    def _count(self, size: int, files: int = 0) -> None:
        self._progress.files += files
        if self._work.wave != HASHING:  # There, the slices that fetched the bytes have counted them.
            self._progress.bytes += size

    def _fault(self, row: int, kind: str) -> None:
        # Of a file split into slices, the one that ends it does the naming, so that it is counted once.
        if row not in self._faulty and self._work.start is None:
            self.faults.add(kind, self._entries[row].path)
        self._faulty.add(row)
