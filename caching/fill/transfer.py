"""One attempt at one slice: link what the cache holds, and download and hash the rest."""

import asyncio
import hashlib
import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple, TypeVar

from caching import buffers, disk
from caching.blobs import MODE
from caching.concurrency import for_each
from caching.errors import WarmsetError
from caching.fill.checkpoints import Checkpoints, Scattered
from caching.fill.faults import Faults
from caching.fill.landing import Download, Landing
from caching.fill.parts import PartFile
from caching.fill.plan import HASHING, Work
from caching.fill.site import FillSite
from caching.flow import RANGE_BYTES, byte_window
from caching.manifest import Entry
from caching.progress import Progress
from caching.sources import FileFault, Reader

_INLINE_BYTES = 2**20  # Up to here, writing a file to a local disk is quicker than handing it to a thread.
T = TypeVar("T")


class _Piece(NamedTuple):
    row: int
    start: int
    stop: int


class Transfer:
    def __init__(
        self,
        site: FillSite,
        work: Work,
        entries: Sequence[Entry],
        readers: dict[int, Reader],
        scratch: str,
        progress: Progress,
        paused: Callable[[], bool] = bool,
        spots: Sequence[tuple[int, int]] | None = None,
    ) -> None:
        """While `paused` says so, it starts no more reads.

        `spots` gives the group and row of each entry, if they are other slices' files. Those slices count them.
        """
        self.faults = Faults()
        self._site = site
        self._work = work
        self._entries = entries
        self._readers = readers
        self._progress = progress
        self._paused = paused
        self._counts = spots is None
        self._checkpoints = (
            Checkpoints(site, work.group, work.start).load() if spots is None else Scattered(site, spots)
        )
        self._landing = Landing(site, self._checkpoints, scratch, progress)
        self._failure: WarmsetError | None = None
        self.faulty: set[int] = set()
        self._parts: dict[int, PartFile] = {}
        self._ranges_left: Counter[int] = Counter()
        self._wrong_parts: set[int] = set()  # By row: large files whose ranges add up to another hash.

    async def fetch(self) -> None:
        with self._landing:
            if self._work.start is not None and self._work.stop is not None:
                self._open_part(0)
                await self._download(self._ranges(0, self._work.start, self._work.stop))
                return
            wanted = await asyncio.to_thread(self._link_held, range(len(self._entries)))
            # Equal files are fetched once: the others link to the first one's blob.
            firsts = set({self._entries[row].sha256 or row: row for row in reversed(wanted)}.values())
            await self._download(self._pieces(sorted(firsts)))
            if twins := await asyncio.to_thread(self._link_held, [row for row in wanted if row not in firsts]):
                await self._download(self._pieces(twins))
            await asyncio.to_thread(self._landing.sync_tree)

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
        for row, linked in zip(rows, self._site.blobs.calls.map(self._link, rows), strict=True):
            if linked:
                self._count(self._entries[row].size, files=1)
            else:
                wanted.append(row)
        return wanted

    def _link(self, row: int) -> bool:
        sha256 = self._hash_of(row)
        return bool(sha256) and self._landing.link_held(self._entries[row], sha256)

    def _hash_of(self, row: int) -> str:
        return self._entries[row].sha256 or self._checkpoints.hashes.get(row, "")

    def _pieces(self, rows: Sequence[int]) -> Iterator[_Piece]:
        for row in rows:
            size = self._entries[row].size
            if size <= RANGE_BYTES:
                yield _Piece(row, 0, size)
            elif left := -(-size // RANGE_BYTES) - len(self._open_part(row).present):
                self._ranges_left[row] = left
                yield from self._ranges(row, 0, size)
            else:  # With every range on disk already, an empty piece stands for the hashing that is left.
                self._count(size)
                yield _Piece(row, size, size)

    def _open_part(self, row: int) -> PartFile:
        path = self._site.part_file(self._work.group, row)
        self._parts[row] = PartFile(path, self._entries[row].size, self._checkpoints.ranges[row])
        return self._parts[row]

    def _ranges(self, row: int, start: int, stop: int) -> Iterator[_Piece]:
        for offset in range(start, stop, RANGE_BYTES):
            piece = _Piece(row, offset, min(offset + RANGE_BYTES, stop))
            if offset in self._parts[row].present:
                self._count(piece.stop - piece.start)
            else:
                yield piece

    async def _download(self, pieces: Iterator[_Piece]) -> None:
        await self._landing.alongside(for_each(takewhile(lambda _: not self._landing.draining, pieces), self._take))
        if self._failure:
            raise self._failure
        wrong, self._wrong_parts = self._wrong_parts, set()
        for row in wrong:
            os.unlink(self._parts[row].path)
        # What an earlier fill left may be the cause, so the source is blamed only after it has sent every range.
        if again := sorted(wrong & self._checkpoints.inherited):
            self._checkpoints.inherited -= wrong
            self._count(-sum(self._entries[row].size for row in again))
            await self._download(self._pieces(again))

    async def _take(self, piece: _Piece) -> None:
        entry = self._entries[piece.row]
        try:
            if entry.size <= _INLINE_BYTES:
                await self._take_whole(piece, entry, bool)
            elif piece.start == piece.stop:
                await self._finish_part(piece.row)
            elif piece.row not in self.faulty:
                async with byte_window(entry.source).slot(piece.stop - piece.start) as arrived:
                    await (self._take_range if entry.size > RANGE_BYTES else self._take_whole)(piece, entry, arrived)
        except FileFault as fault:
            self._fault(piece.row, fault.kind)
        except WarmsetError as error:
            self._failure, self._landing.draining = self._failure or error, True

    async def _take_whole(self, piece: _Piece, entry: Entry, arrived: Callable[[], object]) -> None:
        if not await self._may_read():
            return
        inline = entry.size <= _INLINE_BYTES and not self._site.blobs.calls.overlap
        if not await _call(inline, self._came_meanwhile, piece.row):
            data = await self._read(piece, entry)
            arrived()
            self._landing.add_file(await _call(inline, self._write_whole, piece.row, data))
        self._count(entry.size, files=1)

    async def _take_range(self, piece: _Piece, entry: Entry, arrived: Callable[[], object]) -> None:
        part, whole = self._parts[piece.row], self._work.start is None
        # Only ranges that are hashed from memory may bypass the page cache.
        direct = whole and not self._site.blobs.calls.overlap
        async with part.turn(piece.start) as add_to_hash:
            if not await self._may_read() or piece.row in self.faulty:
                return
            with buffers.borrowed() as buffer:
                data = await self._read(piece, entry, into := buffer[: piece.stop - piece.start])
                arrived()
                await asyncio.to_thread(part.write, piece.start, data, aligned=direct and data is into)
                self._landing.add_range(piece.row, piece.start, part.path)
                self._count(len(data))
                if not whole:
                    return
                await add_to_hash(data)
        self._ranges_left[piece.row] -= 1
        if not self._ranges_left[piece.row]:
            await self._finish_part(piece.row)

    async def _finish_part(self, row: int) -> None:
        part = self._parts[row]
        sha256 = await asyncio.to_thread(part.sha256)
        if self._entries[row].sha256 not in (None, sha256):
            self._wrong_parts.add(row)
            if row in self._checkpoints.inherited:
                return
        self._landing.add_file(self._checked(row, part.path, sha256))
        self._count(0, files=1)

    async def _may_read(self) -> bool:
        while self._paused() and not self._landing.draining:
            await asyncio.sleep(0.1)
        return not self._landing.draining

    def _came_meanwhile(self, row: int) -> bool:
        """Another slice may have fetched it, as one does for a reader that wants it first."""
        return self._link(row) if self._hash_of(row) else os.access(f"{self._site.tree}/{self._entries[row].path}", 0)

    async def _read(self, piece: _Piece, entry: Entry, into: memoryview | None = None) -> disk.Data:
        data = await self._readers[entry.source].read(entry, piece.start, piece.stop, into) if entry.size else b""
        self._progress.fetched += len(data)
        return data

    def _write_whole(self, row: int, data: disk.Data) -> Download:
        download = self._checked(row, self._landing.new_file(row), hashlib.sha256(data).hexdigest())
        disk.write_new(download.file, data, MODE)
        return download

    def _checked(self, row: int, file: str, sha256: str) -> Download:
        if self._entries[row].sha256 not in (None, sha256):
            raise FileFault("changed")
        return Download(row, self._entries[row], file, sha256)

    def _count(self, size: int, files: int = 0) -> None:
        self._progress.files += files if self._counts else 0
        if self._counts and self._work.wave != HASHING:  # There, the slices that fetched the bytes have counted them.
            self._progress.bytes += size

    def _fault(self, row: int, kind: str) -> None:
        # Of a file split into slices, the one that ends it does the naming, so that it is counted once.
        if row not in self.faulty and self._work.start is None:
            self.faults.add(kind, self._entries[row].path)
        self.faulty.add(row)


async def _call(inline: bool, function: Callable[..., T], *arguments: object) -> T:
    return function(*arguments) if inline else await asyncio.to_thread(function, *arguments)
