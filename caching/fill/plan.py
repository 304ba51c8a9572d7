"""Cutting a fill into slices. The plan is a manifest whose row groups are the units of work."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from caching import disk, manifest
from caching.batches import weighed
from caching.fill.names import require_distinct
from caching.fill.site import FillSite, folders_of
from caching.manifest import Entry, Manifest
from caching.space import Space, on_disk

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


def groups(entries: Iterable[Entry], shared_bytes: int | None = None) -> Iterator[list[Entry]]:
    """`shared_bytes` is the size of a fill that several machines may share. Its slices shrink towards the end,
    or one machine could take the last few large ones while the links of the others stand idle."""

    def limit(done: int) -> int:
        if shared_bytes is None:
            return SLICE_BYTES
        return min(SLICE_BYTES, max(LAST_SLICE_BYTES, (shared_bytes - done) // 32))

    return weighed(entries, lambda entry: entry.size, count=SLICE_FILES, limit=limit)


def write_plan(site: FillSite, file: Path, entries: Iterable[Entry], shared_bytes: int | None) -> None:
    manifest.write_groups(file, groups(entries, shared_bytes))
    disk.fsync(file)
    disk.fsync(file.parent)
    plan = Manifest(file)
    require_distinct(site.root, chain(paths_of(plan), folders_of(paths_of(plan))), site.work)


def slices(site: FillSite, plan: Manifest) -> Iterator[Work]:
    large: set[str | None] = set()
    for number, (first, *_) in enumerate(plan.groups()):
        if first.size <= SPLIT_ABOVE or (first.sha256 and site.blobs.holds(first.sha256, first.size)):
            yield Work(number)
        elif first.sha256 and first.sha256 in large:
            yield Work(number, wave=LINKING)
        else:
            large.add(first.sha256)
            for start in range(0, first.size, SLICE_BYTES):
                yield Work(number, start, min(start + SLICE_BYTES, first.size))
            yield Work(number, wave=HASHING)


def unhashed_space(plan: Manifest, block: int) -> Space:
    """The most that the files with no known hash can take."""
    size = files = 0
    for sha256, length in plan.columns("sha256", "size"):
        if sha256 is None:
            size += on_disk(length, block)
            files += 1
    return Space(size, files)


def bytes_to_fetch(site: FillSite, plan: Manifest) -> int:
    """At most: equal files are fetched once."""
    return sum(
        size for sha256, size in plan.columns("sha256", "size") if not (sha256 and site.blobs.holds(sha256, size))
    )


def folder_space(plan: Manifest, block: int) -> Space:
    folders = 1 + sum(1 for _ in folders_of(paths_of(plan)))
    return Space(folders * block, folders)


def paths_of(plan: Manifest) -> Iterator[str]:
    return (path for (path,) in plan.columns("path"))
