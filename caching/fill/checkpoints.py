"""What a fill has finished, kept beside it on the cache so that another attempt can go on from there."""

import json
import os
import uuid
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from caching import disk
from caching.fill.site import FillSite


class Checkpoints:
    """The records of one row group of the plan. Each is a new file, so attempts never write over each other.

    A hash says only what a row's content is: whether it is on disk is for the blob's name to say.
    A range is recorded only after its bytes were synced.
    """

    def __init__(self, site: FillSite, group: int, start: int | None = None) -> None:
        """`start` limits this to one slice of a large file's bytes."""
        self._site = site
        self._group_folder = f"{site.work}/checkpoints/{group}"
        self._folder = self._group_folder if start is None else f"{self._group_folder}/{start}"
        self.hashes: dict[int, str] = {}
        self.ranges: dict[int, set[int]] = defaultdict(set)  # Offsets, by row.
        self.inherited: set[int] = set()  # The rows with ranges that an earlier fill fetched.

    def load(self) -> "Checkpoints":
        paths = (f"{parent}/{name}" for parent, _, names in os.walk(self._folder) for name in names)
        for text in self._site.blobs.calls.map(_read, paths):
            with suppress(ValueError):  # A power cut can leave a record empty or zeroed. That only costs its work.
                record = json.loads(text)
                self.hashes.update((int(row), sha256) for row, sha256 in record["hashes"].items())
                for row, offset in record["ranges"]:
                    self.ranges[row].add(offset)
                self.inherited.update(record.get("inherited", ()))
        return self

    def record_hashes(self, hashes: Mapping[int, str]) -> list[str]:
        """Returns the files to sync."""
        return [self._record(hashes, ())] if hashes else []

    def record_ranges(self, ranges: Iterable[tuple[int, int]]) -> None:
        self._record({}, ranges)

    def record_inherited(self, row: int, offsets: Iterable[int]) -> None:
        self._record({}, ((row, offset) for offset in offsets), inherited=[row])

    def _record(self, hashes: Mapping[int, str], ranges: Iterable[tuple[int, int]], **more: object) -> str:
        disk.make_dir(self._group_folder, 0o700)
        disk.make_dir(self._folder, 0o700)
        path = f"{self._folder}/{uuid.uuid4().hex}.json"
        disk.write_new(path, json.dumps({"hashes": hashes, "ranges": list(ranges), **more}).encode(), 0o600)
        return path


class Scattered(Checkpoints):
    """For small files from all over the plan. Each hash goes to the file's own group, at its own row."""

    def __init__(self, site: FillSite, spots: Sequence[tuple[int, int]]) -> None:
        super().__init__(site, 0)
        self._spots = spots

    def record_hashes(self, hashes: Mapping[int, str]) -> list[str]:
        groups: dict[int, dict[int, str]] = defaultdict(dict)
        for number, sha256 in hashes.items():
            group, row = self._spots[number]
            groups[group][row] = sha256
        return list(self._site.blobs.calls.map(lambda n: Checkpoints(self._site, n)._record(groups[n], ()), groups))


def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()
