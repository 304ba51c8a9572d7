"""One attempt at one slice: link what the cache holds, and download and hash the rest."""

import asyncio
import hashlib
import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import compress, takewhile
from typing import NamedTuple, TypeVar

from caching.errors import WarmsetError
from caching.fill import buffers
from caching.fill.checkpoints import Checkpoints, ScatteredCheckpoints
from caching.fill.commit import Committer, Download
from caching.fill.faults import Faults, checked_hash
from caching.fill.partial_file import PartialFile
from caching.fill.plan import HASHING, SliceWork, is_unpacked
from caching.fill.workdir import WorkDir
from caching.io import disk
from caching.manifests.manifest import Entry
from caching.progress import Progress
from caching.sources import FileFault, Reader
from caching.sources.congestion import RANGE_BYTES, byte_limit
from caching.sources.event_loop import for_each
from caching.store.reader import announce
from caching.volume.blobs import MODE

_INLINE_BYTES = 2**20  # Up to here, writing a file to a local disk is quicker than handing it to a thread.
_CLAIM_POLL_SECONDS = 0.05
T = TypeVar("T")


class _Piece(NamedTuple):
    row: int
    start: int
    stop: int


class Transfer:
    def __init__(
        self,
        workdir: WorkDir,
        work: SliceWork,
        entries: Sequence[Entry],
        readers: dict[int, Reader],
        scratch: str,
        progress: Progress,
        paused: Callable[[], bool] = lambda: False,
        positions: Sequence[tuple[int, int]] | None = None,
    ) -> None:
        """Prepare the transfer. It starts no new reads while `paused` returns true.

        If the entries belong to other slices, `positions` gives the group and row of each. Those slices then count them
        as progress, and this transfer does not. Otherwise it leaves out the members that `Unpacking` places.
        """
        self.faults = Faults()
        self._workdir = workdir
        self._work = work
        self._entries = entries
        self._rows = [row for row, entry in enumerate(entries) if positions is not None or not is_unpacked(entry)]
        self._readers = readers
        self._progress = progress
        self._paused = paused
        self._counts_progress = positions is None
        self._checkpoints = (
            Checkpoints(workdir, work.group, work.start).load()
            if positions is None
            else ScatteredCheckpoints(workdir, positions)
        )
        self._committer = Committer(workdir, self._checkpoints, scratch, progress)
        self._failure: WarmsetError | None = None
        self.faulty: set[int] = set()
        self._claimed_by_others: list[_Piece] = []
        self._parts: dict[int, PartialFile] = {}
        self._ranges_left: Counter[int] = Counter()
        self._mismatched_rows: set[int] = set()  # Large files whose assembled ranges have the wrong hash.

    async def fetch(self) -> None:
        buffers.keep_freed_memory()
        with self._committer:
            if self._work.start is not None and self._work.stop is not None:
                self._open_part(0)
                await self._download(self._ranges(0, self._work.start, self._work.stop))
                return
            missing = await self._link_and_fetch_unhashed()
            # Equal files are fetched once: the others link to the first one's blob.
            firsts = set({self._entries[row].sha256 or row: row for row in reversed(missing)}.values())
            announce(self._readers, (self._entries[row] for row in sorted(firsts)))
            await self._download(self._pieces(sorted(firsts)))
            if duplicates := await self._link_cached([row for row in missing if row not in firsts]):
                await self._download(self._pieces(duplicates))
            await asyncio.to_thread(self._committer.sync_tree)

    async def find_other_faults(self) -> None:
        """In a fill that has already failed, find the other faulty files without fetching the good ones."""

        async def check(row: int) -> None:
            entry = self._entries[row]
            if entry.size and not (entry.sha256 and self._workdir.blobs.holds(entry.sha256, entry.size)):
                try:
                    await self._readers[entry.source].check(entry)
                except FileFault as fault:
                    self._fault(row, fault)

        if self._work.start is None:
            await for_each(self._rows, check)

    async def _link_and_fetch_unhashed(self) -> list[int]:
        """Link what the cache holds, and return the rows that are still missing.

        A file with no known hash cannot be linked, so such files are fetched while the others are being linked.
        """
        hashed: list[int] = []
        unhashed: list[int] = []
        for row in self._rows:
            (hashed if self._hash_of(row) else unhashed).append(row)
        if not hashed:
            return unhashed
        linking = asyncio.ensure_future(self._link_cached(hashed))
        try:
            if unhashed:
                await self._download(self._pieces(unhashed))
        finally:
            await asyncio.gather(linking, return_exceptions=True)  # If both fail, the download's error is raised.
        return linking.result()

    async def _link_cached(self, rows: Sequence[int]) -> list[int]:
        """Link the rows whose blobs the cache holds, and return the other rows."""
        linked = await asyncio.to_thread(lambda: list(self._workdir.blobs.calls.map(self._link, rows))) if rows else []
        self._count(sum(self._entries[row].size for row in compress(rows, linked)), files=sum(linked))
        return [row for row, done in zip(rows, linked, strict=True) if not done]

    def _link(self, row: int) -> bool:
        sha256 = self._hash_of(row)
        return bool(sha256) and self._committer.link_if_cached(self._entries[row], sha256)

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

    def _open_part(self, row: int) -> PartialFile:
        path = self._workdir.part_file(self._work.group, row)
        self._parts[row] = PartialFile(path, self._entries[row].size, self._checkpoints.ranges[row])
        return self._parts[row]

    def _ranges(self, row: int, start: int, stop: int) -> Iterator[_Piece]:
        for offset in range(start, stop, RANGE_BYTES):
            piece = _Piece(row, offset, min(offset + RANGE_BYTES, stop))
            if offset in self._parts[row].present:
                self._count(piece.stop - piece.start)
            else:
                yield piece

    async def _download(self, pieces: Iterator[_Piece]) -> None:
        await self._download_unclaimed(pieces)
        # A transfer must see each of its files arrive, and fetches those that the other attempt gives up.
        while self._claimed_by_others and self._counts_progress:
            waiting, self._claimed_by_others = self._claimed_by_others, []
            await asyncio.sleep(_CLAIM_POLL_SECONDS)
            await self._download_unclaimed(iter(waiting))
        mismatched, self._mismatched_rows = self._mismatched_rows, set()
        for row in mismatched:
            os.unlink(self._parts[row].path)
        # Ranges kept from an earlier fill may be the cause, so fetch the whole file again before blaming the source.
        if again := sorted(mismatched & self._checkpoints.inherited):
            self._checkpoints.inherited -= mismatched
            self._count(-sum(self._entries[row].size for row in again))
            await self._download(self._pieces(again))

    async def _download_unclaimed(self, pieces: Iterator[_Piece]) -> None:
        await self._committer.commit_during(
            for_each(takewhile(lambda _: not self._committer.draining, pieces), self._fetch_piece)
        )
        if self._failure:
            raise self._failure

    async def _fetch_piece(self, piece: _Piece) -> None:
        entry = self._entries[piece.row]
        try:
            if entry.size <= _INLINE_BYTES:
                await self._fetch_whole(piece, entry, bool)
            elif piece.start == piece.stop:
                await self._finish_part(piece.row)
            elif piece.row not in self.faulty:
                async with byte_limit(entry.source).slot(piece.stop - piece.start) as arrived:
                    await (self._fetch_range if entry.size > RANGE_BYTES else self._fetch_whole)(piece, entry, arrived)
        except FileFault as fault:
            self._committer.claims.release(entry)
            self._fault(piece.row, fault)
        except WarmsetError as error:
            self._failure, self._committer.draining = self._failure or error, True

    async def _fetch_whole(self, piece: _Piece, entry: Entry, arrived: Callable[[], object]) -> None:
        if not await self._may_read():
            return
        inline = entry.size <= _INLINE_BYTES and not self._workdir.blobs.calls.is_parallel
        claimed, present = await _call(inline, self._claim, piece.row)
        if not (claimed or present):
            self._claimed_by_others.append(piece)
            return
        if not present:
            data = await self._read(piece, entry)
            arrived()
            self._committer.add_file(await _call(inline, self._write_whole, piece.row, data))
        self._count(entry.size, files=1)

    async def _fetch_range(self, piece: _Piece, entry: Entry, arrived: Callable[[], object]) -> None:
        part, whole = self._parts[piece.row], self._work.start is None
        # Only ranges that are hashed from memory may bypass the page cache.
        direct = whole and not self._workdir.blobs.calls.is_parallel
        async with part.ordered_hasher(piece.start) as add_to_hash:
            if not await self._may_read() or piece.row in self.faulty:
                return
            with buffers.borrow_buffer() as buffer:
                data = await self._read(piece, entry, into := buffer[: piece.stop - piece.start])
                arrived()
                await asyncio.to_thread(part.write, piece.start, data, aligned=direct and data is into)
                self._committer.add_range(piece.row, piece.start, part.path)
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
            self._mismatched_rows.add(row)
            if row in self._checkpoints.inherited:
                return
        self._committer.add_file(self._checked(row, part.path, sha256))
        self._count(0, files=1)

    async def _may_read(self) -> bool:
        while self._paused() and not self._committer.draining:
            await asyncio.sleep(0.1)
        return not self._committer.draining

    def _claim(self, row: int) -> tuple[bool, bool]:
        """Return whether this attempt may fetch the file, and whether it is in the tree already, or was linked now."""
        entry, claims = self._entries[row], self._committer.claims
        claimed = claims.take(entry)  # First, since a file is in the tree before its claim ends.
        present = self._link(row) if self._hash_of(row) else os.access(f"{self._workdir.tree}/{entry.path}", 0)
        if claimed and present:
            claims.release(entry)
        return claimed, present

    async def _read(self, piece: _Piece, entry: Entry, into: memoryview | None = None) -> disk.Data:
        data = await self._readers[entry.source].read(entry, piece.start, piece.stop, into) if entry.size else b""
        self._progress.fetched += len(data)
        return data

    def _write_whole(self, row: int, data: disk.Data) -> Download:
        sha256 = hashlib.sha256(data).hexdigest()
        download = self._checked(row, self._committer.new_file(row, sha256), sha256)
        disk.write_new(download.file, data, MODE)
        return download

    def _checked(self, row: int, file: str, sha256: str) -> Download:
        return Download(row, self._entries[row], file, checked_hash(self._entries[row], sha256))

    def _count(self, size: int, files: int = 0) -> None:
        self._progress.files += files if self._counts_progress else 0
        if self._counts_progress and self._work.wave != HASHING:  # The fetching wave has counted those bytes.
            self._progress.bytes += size

    def _fault(self, row: int, fault: FileFault) -> None:
        # If a file is split into slices, only the final one reports the fault, so that it is counted once.
        if row not in self.faulty and self._work.start is None:
            self.faults.add(fault, self._entries[row])
        self.faulty.add(row)


async def _call(inline: bool, function: Callable[..., T], *arguments: object) -> T:
    return function(*arguments) if inline else await asyncio.to_thread(function, *arguments)
