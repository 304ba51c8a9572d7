"""The folder that holds what a failed fill had fetched, for a later fill to use. See docs/formats.md."""

import errno
import json
import os
import sys
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from caching import disk, manifest
from caching.fill.checkpoints import Checkpoints
from caching.fill.plan import SLICE_BYTES, SPLIT_ABOVE
from caching.fill.publish import hashed_tables
from caching.fill.site import FillSite
from caching.flow import RANGE_BYTES
from caching.layout import CacheRoot
from caching.manifest import Entry, Manifest

FORMAT = 1
_SPARE_BYTES_PER_FILE = 256  # For its link, and its row in the listing.
_MOST_FOLDERS = 256


class KeptPart(NamedTuple):
    """Some ranges of a large file."""

    file: Path
    entry: Entry
    offsets: list[int]

    @property
    def bytes(self) -> int:
        return sum(min(RANGE_BYTES, self.entry.size - offset) for offset in self.offsets)


class KeptFolder:
    """Whole files stay where they are, as blobs. A link to each from here stops it from being collected."""

    def __init__(self, root: CacheRoot, job: int) -> None:
        self._root = root
        self.path = root.kept / str(job)
        self._listing = self.path / "files.parquet"  # Written last.

    def gather(self, site: FillSite, plan: Manifest) -> None:
        """While the fill's work folder is still there. It can be repeated after a crash."""
        if self._listing.exists():
            return
        for folder in (self._root.kept, self.path, self.path / "files", self.path / "parts"):
            disk.make_dir(folder, 0o700)
        self._move_parts(site, plan)
        unfinished = self.path / f"{uuid.uuid4().hex}.tmp"
        manifest.write_tables(unfinished, filter(len, self._linked(site, plan)))
        disk.replace_durably(unfinished, self._listing)

    def is_complete(self) -> bool:
        return self._listing.exists()

    def tables(self) -> Iterator[Any]:
        """Its whole files, as rows of a manifest. There are none if the folder has gone."""
        with suppress(FileNotFoundError):
            yield from Manifest(self._listing).tables()

    def columns(self, *names: str) -> Iterator[tuple[Any, ...]]:
        return (row for table in self.tables() for row in manifest.rows_of(table.select(names)))

    def hashes(self) -> Iterator[str]:
        return (sha256 for (sha256,) in self.columns("sha256"))

    def parts(self) -> Iterator[KeptPart]:
        for record in (self.path / "parts").glob("*.json"):
            with suppress(FileNotFoundError, ValueError):
                facts, file = json.loads(record.read_bytes()), record.with_suffix("")
                if facts["format"] == FORMAT and file.stat().st_size > max(facts["offsets"]):
                    yield KeptPart(file, Entry(**facts["entry"]), facts["offsets"])

    def unlink_files(self) -> None:
        """The listing stays, to find the blobs that are now unused."""
        disk.remove_tree(self.path / "files")
        disk.remove_tree(self.path / "parts")

    def _linked(self, site: FillSite, plan: Manifest) -> Iterator[Any]:
        made: set[str] = set()

        def link(file: tuple[str | None, int]) -> bool:
            sha256, size = file
            if not (sha256 and size and site.blobs.holds(sha256, size)):
                return False
            if (folder := f"{self.path}/files/{sha256[:2]}") not in made:
                disk.make_dir(folder, 0o700)
                made.add(folder)
            try:
                os.link(site.blobs.path(sha256), f"{folder}/{sha256}")
            except OSError as error:
                if error.errno not in (errno.EEXIST, errno.ENOENT, errno.EMLINK):
                    raise
                return error.errno == errno.EEXIST
            return True

        for table in hashed_tables(site, plan):
            yield table.filter(list(site.blobs.calls.map(link, manifest.rows_of(table.select(["sha256", "size"])))))

    def _move_parts(self, site: FillSite, plan: Manifest) -> None:
        for name in sorted(os.listdir(site.work / "parts")):
            group, row = map(int, name.split("."))
            file, offsets = site.part_file(group, row), Checkpoints(site, group).load().ranges[row]
            if offsets and os.stat(file).st_nlink == 1:  # With a second name it is a blob already.
                facts = {"format": FORMAT, "entry": plan.group(group)[row]._asdict(), "offsets": sorted(offsets)}
                disk.write_atomically(self.path / "parts" / f"{name}.json", json.dumps(facts).encode(), 0o600)
                disk.rename(file, self.path / "parts" / name)


def set_room_aside(site: FillSite, files: int) -> None:
    """Keeping files takes a little space, and a fill may fail because there is none. Deleting this file frees it."""
    if sys.platform == "linux" and not site.spare_file.exists():
        blocks = min(files, _MOST_FOLDERS) + 8
        with suppress(FileExistsError), open(site.spare_file, "xb") as spare:
            os.posix_fallocate(spare.fileno(), 0, files * _SPARE_BYTES_PER_FILE + blocks * 4096)


def useful_parts(site: FillSite, plan: Manifest, folders: Iterable[KeptFolder]) -> Iterator[tuple[int, int, KeptPart]]:
    """The group and row of each large file that the cache lacks, with the most that was kept of it."""
    every = sorted((part for folder in folders for part in folder.parts()), key=lambda part: part.bytes)
    offered = {_content(part.entry): part for part in every}
    for group, entries in enumerate(plan.groups() if offered else ()):
        for row, entry in enumerate(entries):
            if entry.size > RANGE_BYTES and not (entry.sha256 and site.blobs.holds(entry.sha256, entry.size)):
                part = offered.pop(_content(entry), None) or offered.pop(_content(entry._replace(sha256=None)), None)
                if part:
                    yield group, row, part


def take_parts(site: FillSite, plan: Manifest, folders: Iterable[KeptFolder], scratch: str) -> None:
    """Move them into a fill, before its transfers begin."""
    for group, row, part in useful_parts(site, plan, folders):
        if _move(part.file, site.part_file(group, row), scratch):
            _record(site, group, row, part)


def _content(entry: Entry) -> object:
    """Ranges of a file with a known hash may have come from anywhere, so they go only where that hash is checked."""
    return entry.sha256 or (entry.source, entry.key, entry.size, entry.etag)


def _move(file: Path, target: str, scratch: str) -> bool:
    """Only one fill gets it, and it replaces nothing."""
    if os.path.exists(target):
        return False
    try:
        os.rename(file, mine := f"{scratch}/{uuid.uuid4().hex}")
        os.chmod(mine, 0o600)
        os.link(mine, target)
        os.unlink(mine)
    except (FileNotFoundError, FileExistsError):
        return False
    return True


def _record(site: FillSite, group: int, row: int, part: KeptPart) -> None:
    """A file that may be cut by bytes has its records where each of those slices looks for them."""
    by_slice: dict[int | None, list[int]] = defaultdict(list)
    for offset in part.offsets:
        by_slice[offset - offset % SLICE_BYTES if part.entry.size > SPLIT_ABOVE else None].append(offset)
    for start, offsets in by_slice.items():
        Checkpoints(site, group, start).record_inherited(row, offsets)
