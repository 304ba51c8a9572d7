"""What splits and subsets share: reading a version's table, and writing each side's manifest and rows."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from caching.io import disk
from caching.io.spill import scratch_folder
from caching.manifests.manifest import STORE, Entry, Summary
from caching.samples.rules import MAX_TABLE_BYTES, SampleRules
from caching.samples.samples import Samples, open_table
from caching.samples.separation import Separation
from caching.samples.sides import Sides
from caching.store import packs
from caching.store.backends import chunks_of
from caching.store.contents import Contents
from caching.units import format_size
from hub import storage
from hub.actions.catalog import datasets
from hub.errors import TooLarge
from hub.jobs.attempt import Attempt
from hub.models import Descent, Job, Source, Team, Version
from hub.models.jobs import HUB_QUEUE
from hub.reads.files import File


def queue_for(version: Version, options: dict[str, Any]) -> str:
    """Check the sample rules against the version, and return the queue of the workers that can read its table.

    The table's path in `options` is corrected to the version's spelling.
    """
    if not (path := SampleRules.among(options).table):
        return HUB_QUEUE
    entry = File(version, path.removeprefix("./")).entry
    options["table"] = entry.path
    if entry.size > MAX_TABLE_BYTES:
        raise TooLarge(f"A table may be at most {format_size(MAX_TABLE_BYTES)}. Split its files by --pair-by instead.")
    source = None if entry.source == STORE else Source.objects.numbered(entry.source)
    return source.queue if source and source.via_id else HUB_QUEUE


@dataclass
class Draw:
    """A version's samples, once they have their sides."""

    attempt: Attempt
    samples: Samples
    sides: Sides
    folder: Path

    def __post_init__(self) -> None:
        self._separation = Separation(self.samples.db, self.samples.rules.pair_by)
        self._separation.note(self.attempt.ticking(self.samples.drawn_paths()))

    @contextmanager
    def manifest(self, side: int, team: Team | None) -> Iterator[tuple[Path, Summary]]:
        """Write a side's manifest. Its table is saved in the store of `team`, if one is given."""
        path, rows = self.samples.rules.table, self.sides.counts(side)[0]
        table = self._table(side, team) if path and rows < self.samples.row_count else None
        entries = self._separation.going_to(side, self.attempt.ticking(self.samples.entries(side)))
        with storage.temporary_manifest(table if table and e.path == path else e for e in entries) as written:
            yield written

    def report(self, side: int, summary: Summary) -> dict[str, Any]:
        rows, samples = self.sides.counts(side)
        facts = {"files": summary.files, "bytes": summary.bytes, "samples": samples}
        facts_of_table = {"rows": rows if self.samples.table else None, "file_columns": list(self.samples.file_columns)}
        return facts | facts_of_table | {"classes_by": self.samples.class_column, "classes": self.sides.classes(side)}

    def warnings(self, *, is_split: bool = False) -> list[str]:
        table = self.samples.table
        separated = self._separation.warnings(has_table=bool(table), is_split=is_split)
        return [*(table.notes if table else ()), *self.samples.warnings, *separated]

    def _table(self, side: int, team: Team | None) -> Entry:
        assert self.samples.table
        self.samples.table.write(file := self.folder / "side", self.attempt.ticking(self.samples.row_numbers(side)))
        with file.open("rb") as stream:
            sha256, size = disk.sha256_of(stream), file.stat().st_size
        key = _stored(Contents(storage.store(), team.id), file, sha256, size) if team else ""
        return Entry(self.samples.table.path, size, f"sha256:{sha256}", STORE, key, None, None, sha256)


@contextmanager
def drawing(attempt: Attempt, version: Version, samples: Samples, seed: int) -> Iterator[Draw]:
    with scratch_folder() as folder:
        table = None
        if path := samples.rules.table:
            File(version, path, attempt.job.worker_cache).save(folder / "table", attempt.ticking)
            table = open_table(folder / "table", path, samples.db)
        samples.form_units(table)
        yield Draw(attempt, samples, Sides(samples, seed), folder)


def _stored(contents: Contents, file: Path, sha256: str, size: int) -> str:
    """Put a file in the team's store unless it is there, and return its key."""
    if key := contents.locate([(sha256, size)]).get((sha256, size)):
        return key
    if size <= packs.MAX_FILE_BYTES:
        return contents.add_whole([(sha256, file.read_bytes())])[sha256, size]
    with file.open("rb") as stream:
        contents.add_large(sha256, chunks_of(stream))
    return contents.key(sha256)


def recording(parent: Version, recipe: dict[str, Any]) -> Callable[[Job, Version], None]:
    """Return the `then` of a subset, which records its parent and its recipe."""
    return lambda _, version: datasets.record_lineage(version, [parent.id], Descent.How.SUBSET, recipe=recipe)
