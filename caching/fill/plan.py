"""Splitting a fill into slices. The plan is a manifest whose row groups are the units of work."""

import zlib
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow.compute as pc

from caching.archives.archive_file import MAX_BYTES_AHEAD
from caching.fill.names import require_distinct
from caching.fill.workdir import WorkDir
from caching.io import disk
from caching.io.batches import batched_by_weight
from caching.manifests import manifest
from caching.manifests.manifest import Entry, Manifest, Picked
from caching.manifests.members import Member, is_member, member_of
from caching.manifests.paths import folders_of, parents
from caching.sources.congestion import RANGE_BYTES
from caching.sources.web import NO_RANGES
from caching.volume.space import DEFAULT_BLOCK_SIZE, Space, on_disk

SLICE_FILES = 2000
SLICE_BYTES = 128 * 2**20
LAST_SLICE_BYTES = 16 * 2**20
_TINY_BYTES = 2**16  # Up to here, the cost of a file depends little on its size.
SPLIT_ABOVE = 512 * 2**20  # Up to here, one worker takes a whole file, and hashes it as it arrives.
_MAX_ARCHIVE_SLICES = 16  # Each of them reads all of the archive's rows in the plan.

# A wave starts when the one before it is done. A file that was fetched in several slices is hashed and placed
# in the second, and other paths with its content are linked in the third.
FETCHING, HASHING, LINKING = range(3)


@dataclass(frozen=True)
class SliceWork:
    """One slice: the rows of a group, or the bytes from `start` to `stop` of a group's only file."""

    group: int
    start: int | None = None
    stop: int | None = None
    wave: int = FETCHING


@dataclass(frozen=True)
class ArchiveWork(SliceWork):
    """One slice that unpacks members. They lie in the groups from `group` to `last_group`, and the first is at `row`.

    The others are those in the same part of the same archive.
    """

    row: int = 0
    last_group: int = 0

    def members(self, plan: Manifest) -> Iterator[Entry]:
        part = self._part(plan)
        for number in range(self.group, self.last_group + 1):
            yield from (entry for entry in plan.group(number) if is_unpacked(entry) and _part_of(entry) == part)

    def places_any(self, plan: Manifest, files: Iterable[Picked]) -> bool:
        near = [entry for group, _, entry in files if self.group <= group <= self.last_group and is_unpacked(entry)]
        return bool(near) and self._part(plan) in map(_part_of, near)

    def _part(self, plan: Manifest) -> tuple[Entry, int]:
        return _part_of(plan.group(self.group)[self.row])


def is_unpacked(entry: Entry) -> bool:
    """Return whether an `ArchiveWork` slice places the file.

    A huge member that is stored as it is can be fetched in ranges like any other file, so that a crash loses little.
    """
    if not is_member(entry) or entry.size <= SPLIT_ABOVE:
        return is_member(entry)
    return not (member_of(entry).span.is_plain and is_seekable(member_of(entry)))


def _part_of(entry: Entry) -> tuple[Entry, int]:
    """Return a member's archive, and which part of that it starts in. Workers can unpack the parts side by side."""
    member = member_of(entry)
    length = max(SLICE_BYTES, -(-member.archive.size // _MAX_ARCHIVE_SLICES))
    return member.archive, member.span.start // length if is_seekable(member) else 0


def is_seekable(member: Member) -> bool:
    """Return whether the member can be read without reading its archive from the start."""
    return not member.span.is_solid and member.archive.object_version != NO_RANGES


@dataclass(frozen=True)
class SliceSizes:
    """Chooses the size of each slice, for a version with this many files and bytes."""

    files: int
    bytes: int
    processes: int | None  # The processes of the one machine that fills, or None if several may share the work.

    def lengths(self, sizes: Iterable[int]) -> Iterator[int]:
        """Return the number of files in each slice, given the size of each file."""
        return map(len, batched_by_weight(sizes, int, count=self._max_files(), limit=self._max_bytes))

    def _max_files(self) -> int:
        """Return the most files in a slice.

        On one machine, each process gets the same number of slices, and only a few, since each slice has an overhead.
        """
        if not self.processes:
            return SLICE_FILES
        slices = self.processes * -(-self.files // (self.processes * 4 * SLICE_FILES))
        return max(SLICE_FILES, -(-self.files // slices))

    def _max_bytes(self, done: int) -> int:
        """Return the most bytes in the next slice, given the bytes in the earlier ones.

        Shared slices shrink towards the end. Otherwise one machine could take the last few while the others idle.
        """
        return SLICE_BYTES if self.processes else min(SLICE_BYTES, max(LAST_SLICE_BYTES, (self.bytes - done) // 32))


def write_plan(
    workdir: WorkDir, file: Path, tables: Iterable[Any], slice_sizes: SliceSizes, *, hashed_are_cached: bool
) -> None:
    """Write the plan, with one row group for each slice, and check that its paths do not clash on this cache."""

    def weights(table: Any) -> list[int]:
        """Return each file's weight: its size, or 0 if only the number of such files should limit a slice."""
        size = table["size"]
        if slice_sizes.processes:
            size = pc.if_else(pc.less_equal(size, _TINY_BYTES), 0, size)
        if hashed_are_cached:  # These small files only need a link.
            size = pc.if_else(pc.and_(table["sha256"].is_valid(), pc.less_equal(size, RANGE_BYTES)), 0, size)
        return list(size.to_pylist())

    measured: deque[Any] = deque()  # Not `tee`, which keeps dozens of items.

    def sizes() -> Iterator[int]:
        for table in tables:
            measured.append(table)
            yield from weights(table)

    manifest.write_tables(file, manifest.regrouped(iter(measured.popleft, None), slice_sizes.lengths(sizes())))
    disk.fsync(file)
    disk.fsync(file.parent)
    plan = Manifest(file)
    require_distinct(workdir.root, chain(paths_of(plan), folders_of(paths_of(plan))), workdir.work)


def slices(workdir: WorkDir, plan: Manifest, *, shared: bool) -> Iterator[SliceWork]:
    """Yield the plan's slices.

    A huge file is split into byte ranges only if the work is `shared` among machines, because it must then be read back
    to be hashed.
    """
    large: set[str | None] = set()
    parts: dict[tuple[Entry, int], list[int]] = {}  # The first group, the first row and the last group of each.
    for number, table in enumerate(plan.tables(["size", "sha256"])):
        if plan.has_members:
            unpacked = [(row, entry) for row, entry in enumerate(plan.group(number)) if is_unpacked(entry)]
            for row, entry in unpacked:
                parts.setdefault(_part_of(entry), [number, row, number])[2] = number
            if len(unpacked) == len(table):
                continue
        size, sha256 = next(manifest.rows_of(table[:1]))
        if size <= SPLIT_ABOVE or (sha256 and workdir.blobs.holds(sha256, size)):
            yield SliceWork(number)
        elif sha256 and sha256 in large:
            yield SliceWork(number, wave=LINKING)
        else:
            large.add(sha256)
            if shared:
                yield from (SliceWork(number, at, min(at + SLICE_BYTES, size)) for at in range(0, size, SLICE_BYTES))
            yield SliceWork(number, wave=HASHING if shared else FETCHING)
    yield from (ArchiveWork(group, row=row, last_group=last) for group, row, last in parts.values())


def unhashed_space(plan: Manifest, block: int) -> Space:
    """Return the most space that the files with no known hash can take."""
    size = files = 0
    for table in plan.tables(["sha256", "size"]):
        sizes = table["size"].filter(table["sha256"].is_null()).to_pylist()
        size, files = size + sum(on_disk(length, block) for length in sizes), files + len(sizes)
    return Space(size, files)


def files_to_fetch(workdir: WorkDir, plan: Manifest) -> Iterator[Entry]:
    """Return the files that the cache is not known to hold. Equal files all appear, though a fill fetches one."""

    def if_missing(entry: Entry) -> Entry | None:
        return None if entry.sha256 and workdir.blobs.holds(entry.sha256, entry.size) else entry

    return filter(None, workdir.blobs.calls.map(if_missing, plan))


def bytes_to_read(files: Iterable[Entry]) -> int:
    """Return about how many bytes a fill reads from the sources for these files.

    No compressed position is recorded in a compressed tar file, so for that this is an upper estimate: its last
    member's unpacked position, and what is read ahead.
    """
    total = 0
    from_start: dict[Entry, int] = {}
    for entry in files:
        if not is_member(entry):
            total += entry.size
        elif is_seekable(member := member_of(entry)):
            total += member.span.stop - member.span.start
        elif entry.size:
            from_start[member.archive] = max(from_start.get(member.archive, 0), member.span.stop)
    return total + sum(min(archive.size, stop + MAX_BYTES_AHEAD) for archive, stop in from_start.items())


def minimum_space(files: Manifest) -> int:
    """Return the fewest bytes that a version can take, counting files that may be equal only once.

    Contents are told apart by one bit each in a table of fixed size. Two that share a bit only lower the result.
    """
    seen, total = bytearray(min(8 * len(files) + 2**16, 2**25)), folder_space(files, DEFAULT_BLOCK_SIZE).bytes
    for sha256, identity, size in files.columns("sha256", "identity", "size"):
        byte, bit = divmod(zlib.crc32(f"{sha256 or identity} {size}".encode()) % (8 * len(seen)), 8)
        if not seen[byte] >> bit & 1:
            seen[byte] |= 1 << bit
            total += on_disk(size, DEFAULT_BLOCK_SIZE)
    return total


def rows_that_fit(files: Iterable[tuple[Any, ...]], most_bytes: int, most_space: int, block: int) -> int:
    """Return how many of the first files, given by path and size, stay within both limits.

    `most_space` is for their whole blocks and their folders.
    """
    rows, total, space, previous = 0, 0, block, ""
    for path, size in files:
        if (folder := path[: path.rfind("/") + 1]) != previous:
            space += block * sum(not previous.startswith(parent + "/") for parent in parents(path))
        total, space, previous = total + size, space + on_disk(size, block), folder
        if total > most_bytes or space > most_space:
            break
        rows += 1
    return rows


def folder_space(plan: Manifest, block: int) -> Space:
    folders = 1 + sum(1 for _ in folders_of(paths_of(plan)))
    return Space(folders * block, folders)


def paths_of(plan: Manifest) -> Iterator[str]:
    return chain.from_iterable(table["path"].to_pylist() for table in plan.tables(["path"]))
