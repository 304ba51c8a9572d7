"""The first phase of the store's garbage collection: marking what is still needed."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from datetime import datetime

from django.db.models import Q

from caching.io.batches import batched
from caching.manifests.manifest import STORE, Manifest
from caching.store import packs
from caching.store.contents import Contents
from caching.store.damage import stored_files
from caching.store.pack_index import index_of
from hub import storage
from hub.jobs.attempt import Attempt
from hub.models import Placement, Push, Version


class Marks:
    """The objects to keep, and the files in packs that versions use. It is held in a temporary database."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        db.executescript("""
            CREATE TABLE kept (key PRIMARY KEY) WITHOUT ROWID;
            CREATE TABLE used (pack, offset, size, PRIMARY KEY (pack, offset, size)) WITHOUT ROWID;
            CREATE TABLE users (pack, version, PRIMARY KEY (pack, version)) WITHOUT ROWID;
        """)

    def keep(self, keys: Iterable[str]) -> None:
        self._db.executemany("INSERT OR IGNORE INTO kept VALUES (?)", zip(keys))

    def is_kept(self, key: str) -> bool:
        return bool(self._db.execute("SELECT 1 FROM kept WHERE key = ?", (key,)).fetchone())

    def use(self, version: int, files: Iterable[tuple[str, int]]) -> None:
        """Record that a version uses these files of the store, which are given by key and size."""
        for batch in batched(files, 8192):
            self.keep({packs.object_of(key) for key, _ in batch})
            packed = [(*location, size) for key, size in batch if (location := packs.location_of(key))]
            self._db.executemany("INSERT OR IGNORE INTO used VALUES (?, ?, ?)", packed)
            self._db.executemany("INSERT OR IGNORE INTO users VALUES (?, ?)", {(row[0], version) for row in packed})

    def used_packs(self) -> Iterator[tuple[str, int, int]]:
        """Return each pack that a version uses, by team and oldest first, with the number and size of those files."""
        return self._db.execute("SELECT pack, count(*), sum(size) FROM used GROUP BY pack ORDER BY pack")

    def used_files(self, pack: str) -> set[tuple[int, int]]:
        """Return the offset and size of each file in the pack that a version uses."""
        return set(self._db.execute("SELECT offset, size FROM used WHERE pack = ?", (pack,)))

    def versions_using(self, pack: str) -> set[int]:
        return {version for (version,) in self._db.execute("SELECT version FROM users WHERE pack = ?", (pack,))}


def mark(attempt: Attempt, db: sqlite3.Connection, cutoff: datetime, job_cutoff: datetime) -> Marks:
    """Mark what pushes and versions need.

    A deleted version or a finished push counts until `cutoff` passes it, and a replaced metadata file until
    `job_cutoff` does.
    """
    marks, pushes = Marks(db), Push.objects.exclude(job__finished_at__lt=cutoff)
    # Read pushes before versions, so that a push that commits in between is seen as a version.
    teams = set()
    for push in attempt.ticking(pushes):
        for keys in batched(_pushed_keys(push), 8192):
            marks.keep(keys)
            teams.add(push.team_id)
    for team in teams:
        _mark_pushed_packs(attempt, marks, team)
    # An eviction reads the manifest to find its blobs.
    on_disk = Placement.objects.filter(~Q(state=Placement.State.EVICTED) | Q(evictions__job__slices__isnull=False))
    needed = Q(part_of=None) & (Q(deleted_at=None) | Q(deleted_at__gt=cutoff)) | Q(id__in=on_disk.values("version"))
    bases = Q(id__in=pushes.exclude(base=None).values("base"))
    for version in attempt.ticking(Version.with_parts.filter(needed | bases)):
        _mark_version(attempt, marks, version, job_cutoff)
    return marks


def _pushed_keys(push: Push) -> Iterator[str]:
    """Yield the key that each of the push's files has, or would have, as an object of its own."""
    contents = Contents(storage.store(), push.team_id)
    for item in storage.store().scan(push.folder):
        with suppress(FileNotFoundError), closing(storage.store().open(item.key)) as page:
            for _, size, sha256 in json.loads(page.read())["files"]:
                yield contents.key(sha256)
                if push.output_id:  # It may wait long for other nodes, and its parts are joined only then.
                    yield from contents.part_keys(sha256, size)


def _mark_pushed_packs(attempt: Attempt, marks: Marks, team: int) -> None:
    """Mark every pack that holds a file of an unfinished push. This trusts the packs' headers, and not the index."""
    index, contents = index_of(storage.store(), team), Contents(storage.store(), team)
    for pack in attempt.ticking(index.pack_keys()):
        hashes = (packs.parse_record(team, record).sha256 for record in index.records_in(pack))
        if any(marks.is_kept(contents.key(sha256)) for sha256 in hashes):
            marks.keep([pack])


def _mark_version(attempt: Attempt, marks: Marks, version: Version, job_cutoff: datetime) -> None:
    replaced = [key or version.manifest for key, at in version.old_side_files if at > job_cutoff.timestamp()]
    marks.keep([version.manifest, version.outline, version.side_file, *replaced])
    if STORE not in version.sources:
        return
    if (version.deleted_at or version.is_part) and not storage.store().sizes([version.current_manifest])[0]:
        return  # It was collected when the grace was shorter, or before this part was asked for again.
    with storage.open_manifest(version.current_manifest) as files:
        marks.use(version.id, attempt.ticking(stored_files(files)))
    # A fill or a backup that began before the version's files were repacked still reads the old packs.
    for manifest in replaced:
        # The file is gone if the grace was shorter when it was replaced.
        with suppress(FileNotFoundError), closing(storage.store().open(manifest)) as file:
            marks.keep(packs.object_of(key) for key, _ in attempt.ticking(stored_files(Manifest(file))))
