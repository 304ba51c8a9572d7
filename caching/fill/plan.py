"""Cutting a fill into slices. The plan is a manifest whose row groups are the units of work."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow.compute as pc

from caching import disk, manifest
from caching.batches import weighed
from caching.fill.names import require_distinct
from caching.fill.site import FillSite, folders_of
from caching.flow import RANGE_BYTES
from caching.manifest import Entry, Manifest
from caching.space import USUAL_BLOCK, Space, on_disk

SLICE_FILES = 2000
SLICE_BYTES = 128 * 2**20
LAST_SLICE_BYTES = 16 * 2**20
SPLIT_ABOVE = 512 * 2**20  # Up to here, one worker takes a whole file, and hashes it as it arrives.

# A wave starts when the one before it is done. A file that was fetched in several slices is hashed and placed
# in the second, and other paths with its content are linked in the third.
FETCHING, HASHING, LINKING = range(3)


@dataclass(frozen=True)
class Work:
    """One slice: the rows of a group, or the bytes from `start` to `stop` of a group's only file."""

    group: int
    start: int | None = None
    stop: int | None = None
    wave: int = FETCHING


@dataclass(frozen=True)
class Cut:
    """How a version of this size is to be cut."""

    files: int
    bytes: int
    processes: int | None  # Of the one machine that fills. None if several machines may share the work.

    def lengths(self, sizes: Iterable[int]) -> Iterator[int]:
        return map(len, weighed(sizes, int, count=self._most_files(), limit=self._most_bytes))

    def _most_files(self) -> int:
        """One machine gets an even number of slices for each process, and few, since each has a cost."""
        if not self.processes:
            return SLICE_FILES
        slices = self.processes * -(-self.files // (self.processes * 4 * SLICE_FILES))
        return max(SLICE_FILES, -(-self.files // slices))

    def _most_bytes(self, done: int) -> int:
        """Shared slices shrink towards the end, or one machine could take the last few while the others idle."""
        return SLICE_BYTES if self.processes else min(SLICE_BYTES, max(LAST_SLICE_BYTES, (self.bytes - done) // 32))


def write_plan(site: FillSite, file: Path, tables: Iterable[Any], cut: Cut, *, hashed_are_held: bool) -> None:
    def weights(table: Any) -> list[int]:
        """A small file that only needs a link weighs nothing."""
        light = pc.and_(table["sha256"].is_valid(), pc.less_equal(table["size"], RANGE_BYTES))
        return list((pc.if_else(light, 0, table["size"]) if hashed_are_held else table["size"]).to_pylist())

    measured: deque[Any] = deque()  # Not `tee`, which keeps dozens of items.

    def sizes() -> Iterator[int]:
        for table in tables:
            measured.append(table)
            yield from weights(table)

    manifest.write_tables(file, manifest.regrouped(iter(measured.popleft, None), cut.lengths(sizes())))
    disk.fsync(file)
    disk.fsync(file.parent)
    plan = Manifest(file)
    require_distinct(site.root, chain(paths_of(plan), folders_of(paths_of(plan))), site.work)


def slices(site: FillSite, plan: Manifest, *, shared: bool) -> Iterator[Work]:
    """A huge file is cut by bytes only if it may be `shared` among machines. It must then be read back to be hashed."""
    large: set[str | None] = set()
    for number, table in enumerate(plan.tables(["size", "sha256"])):
        size, sha256 = next(manifest.rows_of(table[:1]))
        if size <= SPLIT_ABOVE or (sha256 and site.blobs.holds(sha256, size)):
            yield Work(number)
        elif sha256 and sha256 in large:
            yield Work(number, wave=LINKING)
        else:
            large.add(sha256)
            if shared:
                yield from (Work(number, at, min(at + SLICE_BYTES, size)) for at in range(0, size, SLICE_BYTES))
            yield Work(number, wave=HASHING if shared else FETCHING)


def unhashed_space(plan: Manifest, block: int) -> Space:
    """The most that the files with no known hash can take."""
    size = files = 0
    for table in plan.tables(["sha256", "size"]):
        sizes = table["size"].filter(table["sha256"].is_null()).to_pylist()
        size, files = size + sum(on_disk(length, block) for length in sizes), files + len(sizes)
    return Space(size, files)


def files_to_fetch(site: FillSite, plan: Manifest) -> Iterator[Entry]:
    """At most: equal files are fetched once."""

    def lacking(entry: Entry) -> Entry | None:
        return None if entry.sha256 and site.blobs.holds(entry.sha256, entry.size) else entry

    return filter(None, site.blobs.calls.map(lacking, plan))


def least_space(files: Manifest) -> int:
    """Bytes that a version takes at the least, in blocks of `USUAL_BLOCK`, with files that may be equal counted once.

    Contents are told apart by one bit each in a table of fixed size. Two that share a bit only lower the result.
    """
    seen, total = bytearray(min(8 * len(files) + 2**16, 2**25)), folder_space(files, USUAL_BLOCK).bytes
    for sha256, identity, size in files.columns("sha256", "identity", "size"):
        byte, bit = divmod(hash((sha256 or identity, size)) % (8 * len(seen)), 8)
        if not seen[byte] >> bit & 1:
            seen[byte] |= 1 << bit
            total += on_disk(size, USUAL_BLOCK)
    return total


def folder_space(plan: Manifest, block: int) -> Space:
    folders = 1 + sum(1 for _ in folders_of(paths_of(plan)))
    return Space(folders * block, folders)


def paths_of(plan: Manifest) -> Iterator[str]:
    return chain.from_iterable(table["path"].to_pylist() for table in plan.tables(["path"]))
