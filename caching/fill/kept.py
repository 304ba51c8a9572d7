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

from caching.fill.checkpoints import Checkpoints
from caching.fill.plan import SLICE_BYTES, SPLIT_ABOVE
from caching.fill.publish import hashed_tables
from caching.fill.workdir import WorkDir
from caching.io import disk
from caching.manifests import manifest
from caching.manifests.manifest import Entry, Manifest
from caching.sources.congestion import RANGE_BYTES
from caching.volume.layout import CacheRoot

FORMAT = 1
_RESERVE_BYTES_PER_FILE = 256  # For its link, and its row in the listing.
_MAX_FOLDERS = 256


class KeptPart(NamedTuple):
    """The ranges of a large file that a failed fill had fetched."""

    file: Path
    entry: Entry
    offsets: list[int]

    @property
    def bytes(self) -> int:
        return sum(min(RANGE_BYTES, self.entry.size - offset) for offset in self.offsets)


class KeptFolder:
    """The kept files of one failed fill.

    Complete files stay where they are, as blobs. A hard link in this folder protects each from garbage collection.
    """

    def __init__(self, root: CacheRoot, job: int) -> None:
        self._root = root
        self.path = root.kept / str(job)
        self._listing = self.path / "files.parquet"  # Written last.

    def gather(self, workdir: WorkDir, plan: Manifest) -> None:
        """Collect what the fill fetched. Its work directory must still exist. This can be repeated after a crash."""
        if self._listing.exists():
            return
        self._root.ensure_folder(self._root.kept)
        for folder in (self.path, self.path / "files", self.path / "parts"):
            disk.make_dir(folder, 0o700)
        self._move_parts(workdir, plan)
        unfinished = self.path / f"{uuid.uuid4().hex}.tmp"
        manifest.write_tables(unfinished, filter(len, self._link_blobs(workdir, plan)))
        disk.replace_durably(unfinished, self._listing)

    def is_complete(self) -> bool:
        return self._listing.exists()

    def tables(self) -> Iterator[Any]:
        """Yield the complete files as manifest tables, or nothing if the folder is gone."""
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
        """Delete the links and the parts. The listing stays, so that the caller can find the now unused blobs."""
        disk.remove_tree(self.path / "files")
        disk.remove_tree(self.path / "parts")

    def _link_blobs(self, workdir: WorkDir, plan: Manifest) -> Iterator[Any]:
        """Link each of the plan's cached blobs into this folder, and yield the rows of those that were linked."""
        made: set[str] = set()

        def link(file: tuple[str | None, int]) -> bool:
            sha256, size = file
            if not (sha256 and size and workdir.blobs.holds(sha256, size)):
                return False
            if (folder := f"{self.path}/files/{sha256[:2]}") not in made:
                disk.make_dir(folder, 0o700)
                made.add(folder)
            try:
                os.link(workdir.blobs.path(sha256), f"{folder}/{sha256}")
            except OSError as error:
                if error.errno not in (errno.EEXIST, errno.ENOENT, errno.EMLINK):
                    raise
                return error.errno == errno.EEXIST
            return True

        for table in hashed_tables(workdir, plan):
            yield table.filter(list(workdir.blobs.calls.map(link, manifest.rows_of(table.select(["sha256", "size"])))))

    def _move_parts(self, workdir: WorkDir, plan: Manifest) -> None:
        for name in sorted(os.listdir(workdir.work / "parts")):
            group, row = map(int, name.split("."))
            file, offsets = workdir.part_file(group, row), Checkpoints(workdir, group).load().ranges[row]
            if offsets and os.stat(file).st_nlink == 1:  # A file with a second link is already a blob.
                facts = {"format": FORMAT, "entry": plan.group(group)[row]._asdict(), "offsets": sorted(offsets)}
                disk.write_atomically(self.path / "parts" / f"{name}.json", json.dumps(facts).encode(), 0o600)
                disk.rename(file, self.path / "parts" / name)


def create_reserve_file(workdir: WorkDir, files: int) -> None:
    """Set aside the little space that keeping files needs, since a fill may fail because the disk is full.

    Deleting the reserve file frees that space.
    """
    if sys.platform == "linux" and not workdir.reserve_file.exists():
        blocks = min(files, _MAX_FOLDERS) + 8
        with suppress(FileExistsError), open(workdir.reserve_file, "xb") as reserve:
            os.posix_fallocate(reserve.fileno(), 0, files * _RESERVE_BYTES_PER_FILE + blocks * 4096)


def reusable_parts(
    workdir: WorkDir, plan: Manifest, folders: Iterable[KeptFolder]
) -> Iterator[tuple[int, int, KeptPart]]:
    """Yield the group, the row and the largest kept part of each large file that the cache lacks."""
    by_size = sorted((part for folder in folders for part in folder.parts()), key=lambda part: part.bytes)
    offered = {_content_key(part.entry): part for part in by_size}
    for group, entries in enumerate(plan.groups() if offered else ()):
        for row, entry in enumerate(entries):
            if entry.size > RANGE_BYTES and not (entry.sha256 and workdir.blobs.holds(entry.sha256, entry.size)):
                part = offered.pop(_content_key(entry), None) or offered.pop(
                    _content_key(entry._replace(sha256=None)), None
                )
                if part:
                    yield group, row, part


def take_parts(workdir: WorkDir, plan: Manifest, folders: Iterable[KeptFolder], scratch: str) -> None:
    """Move the reusable parts into a fill's work directory. Call this before its transfers begin."""
    for group, row, part in reusable_parts(workdir, plan, folders):
        if _move(part.file, workdir.part_file(group, row), scratch):
            _record(workdir, group, row, part)


def _content_key(entry: Entry) -> object:
    """Return the key that matches a kept part to a file of the plan.

    If a file's hash was known, its ranges may have come from anywhere, so only a fill that checks that hash may reuse
    them.
    """
    return entry.sha256 or (entry.source, entry.key, entry.size, entry.etag)


def _move(file: Path, target: str, scratch: str) -> bool:
    """Move `file` to `target`, and return whether that worked. Only one fill can win it, and nothing is replaced."""
    if os.path.exists(target):
        return False
    try:
        os.rename(file, claimed := f"{scratch}/{uuid.uuid4().hex}")
        os.chmod(claimed, 0o600)
        os.link(claimed, target)
        os.unlink(claimed)
    except (FileNotFoundError, FileExistsError):
        return False
    return True


def _record(workdir: WorkDir, group: int, row: int, part: KeptPart) -> None:
    """Write checkpoints for the part's ranges. If the file may be split into slices, each slice gets its own."""
    by_slice: dict[int | None, list[int]] = defaultdict(list)
    for offset in part.offsets:
        by_slice[offset - offset % SLICE_BYTES if part.entry.size > SPLIT_ABOVE else None].append(offset)
    for start, offsets in by_slice.items():
        Checkpoints(workdir, group, start).record_inherited(row, offsets)
