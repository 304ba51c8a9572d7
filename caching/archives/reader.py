"""A source's reader that also reads members of its archives, for previews, downloads and streaming."""

import asyncio
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial

from caching.archives.unpacker import Piece, Unpacker
from caching.errors import WarmsetError, quoted
from caching.io.disk import Data
from caching.io.idle_pool import IdlePool
from caching.manifests.manifest import Entry
from caching.manifests.members import is_member, member_of
from caching.sources import Reader, event_loop
from caching.sources.congestion import ConcurrencyLimit
from caching.sources.loop_handle import LoopHandle, in_thread
from caching.units import format_size

SOLID_LIMIT = 256 * 2**20  # Without a fill, a compressed tar file is unpacked only this far.
_SOLID_ARCHIVES = 4  # The members that are announced together may cost that limit so many times.
_BLOCK_BYTES = 2**20
_MAX_IDLE = 8

_unpacking = ConcurrencyLimit(16)
# Decompression cannot start in the middle. So a read leaves its unpacker here, for the read of the next range.
_idle: IdlePool[Unpacker] = IdlePool(seconds=30)
_idle_lock = threading.Lock()


class MemberReader:
    """Reads members from their archives, and passes any other file on to the source's own reader."""

    def __init__(self, objects: Reader) -> None:
        self._objects = objects
        self._expected: dict[Entry, set[Piece]] = {}
        self._batches: dict[Entry, asyncio.Task[dict[Piece, bytes] | Exception]] = {}
        self._solid_bytes = 0

    def expect(self, reads: Iterable[tuple[Entry, int, int]]) -> None:
        """Say that these ranges will be read. The first read from an archive then unpacks all of them in it.

        They stay in memory until the next call, so announce only as much as fits there.
        """
        self._expected, self._batches, self._solid_bytes = defaultdict(set), {}, 0
        for entry, start, stop in reads:
            if is_member(entry) and start < stop and _is_within_reach(entry):
                archive, _, span = member_of(entry)
                self._expected[archive].add(Piece(span, entry.size, start, stop))

    async def read(self, entry: Entry, start: int, stop: int, into: memoryview | None = None) -> Data:
        if not is_member(entry):
            return await self._objects.read(entry, start, stop, into)
        if start == stop:
            return b""
        archive, _, span = member_of(entry)
        piece = Piece(span, entry.size, start, stop)
        require_within_reach(entry)
        if piece in self._expected.get(archive, ()):
            return await self._read_expected(entry, archive, piece)
        if span.is_plain:
            return await self._objects.read(archive, span.start + start, span.start + stop, into)
        return (await self._unpack(archive, [piece]))[piece]

    async def check(self, entry: Entry) -> None:
        """Check the file or, once for all its members, the archive."""
        if not is_member(entry):
            await self._objects.check(entry)
            return
        archive = member_of(entry).archive
        checking = event_loop.loop_resource((self, archive), lambda _: asyncio.create_task(self._check(archive)))
        if error := await asyncio.shield(checking):
            raise error.with_traceback(None)

    async def _check(self, archive: Entry) -> Exception | None:
        """Return the error instead of raising it, since nobody may be waiting."""
        try:
            await self._objects.check(archive)
        except Exception as error:
            return error
        return None

    async def _read_expected(self, entry: Entry, archive: Entry, piece: Piece) -> bytes:
        async def unpack_batch(pieces: list[Piece]) -> dict[Piece, bytes] | Exception:
            try:
                return await self._unpack(archive, pieces)
            except Exception as error:
                return error

        if archive not in self._batches:
            pieces = sorted(self._expected[archive], key=lambda each: (each.span.start, each.start))
            self._solid_bytes += pieces[-1].span.stop if piece.span.is_solid else 0
            if self._solid_bytes > _SOLID_ARCHIVES * SOLID_LIMIT:
                most = format_size(_SOLID_ARCHIVES * SOLID_LIMIT)
                raise _warm_first(
                    f"One request unpacks at most {most}, and that is not enough to reach {quoted(entry.path)} in"
                )
            self._batches[archive] = asyncio.create_task(unpack_batch(pieces))
        found = await self._batches[archive]
        if isinstance(found, Exception):
            raise found.with_traceback(None)
        return found[piece]

    async def _unpack(self, archive: Entry, pieces: list[Piece]) -> dict[Piece, bytes]:
        await _unpacking.acquire()
        try:
            return await in_thread(partial(self._unpack_blocking, archive, pieces))
        finally:
            _unpacking.release()

    def _unpack_blocking(self, archive: Entry, pieces: list[Piece], loop: LoopHandle) -> dict[Piece, bytes]:
        unpacker = _take_idle(archive, pieces[0]) or Unpacker(archive, _BLOCK_BYTES)
        with unpacker.file.connected(self._objects, loop):
            unpacker.expect(pieces)
            found = {piece: b"".join(unpacker.chunks(piece)) for piece in pieces}
        if pieces[-1].span.is_solid or pieces[-1].stop < pieces[-1].size:
            with _idle_lock:
                _put_back([unpacker, *iter(_idle.take, None)])
        return found


def _is_within_reach(entry: Entry) -> bool:
    """Return whether the member can be read from its archive without a fill."""
    span = member_of(entry).span
    return not span.is_solid or span.stop <= SOLID_LIMIT


def require_within_reach(entry: Entry) -> None:
    if is_member(entry) and not _is_within_reach(entry):
        raise _warm_first(f"{quoted(entry.path)} does not lie in the first {format_size(SOLID_LIMIT)} of")


def affordable(members: Iterable[Entry]) -> Iterator[Entry]:
    """Yield as many of the members as can be announced together without passing the limit on unpacking."""
    solid: set[Entry] = set()
    for entry in members:
        archive, _, span = member_of(entry)
        if span.is_solid and len(solid) < _SOLID_ARCHIVES:
            solid.add(archive)
        if not span.is_solid or archive in solid:
            yield entry


def announce_members(readers: Mapping[int, Reader], reads: Sequence[tuple[Entry, int, int]]) -> None:
    """Tell the sources' readers which ranges are about to be read, so that each archive is read once for them."""
    for number, reader in readers.items():
        if isinstance(reader, MemberReader):
            reader.expect(read for read in reads if read[0].source == number)


def _take_idle(archive: Entry, piece: Piece) -> Unpacker | None:
    """Take the idle unpacker that has come nearest to the piece, if any has begun."""
    with _idle_lock:
        idle = list(iter(_idle.take, None))
        useful = [each for each in idle if each.file.archive == archive and each.head_start(piece)]
        best = max(useful, key=lambda each: each.head_start(piece), default=None)
        _put_back([each for each in idle if each is not best])
    return best


def _put_back(newest_first: list[Unpacker]) -> None:
    for unpacker in reversed(newest_first[:_MAX_IDLE]):
        _idle.put(unpacker)


def _warm_first(cause: str) -> WarmsetError:
    return WarmsetError(
        "warm_first",
        f"{cause} a compressed tar archive, which can only be unpacked from its start. Cache the version first, and "
        "read it from the cache. To read it through the hub from anywhere, save it with `warmset keep`.",
    )
