"""The last phase of the store's garbage collection: rewriting the packs without their unused files.

The used files go into new packs, and then each version that has them gets a metadata file with the new locations.
Nothing is deleted here. A later collection deletes an old pack, once no recent metadata file names it.
"""

import io
import logging
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing
from itertools import groupby

from caching.errors import TransientError, WarmsetError
from caching.io.batches import batched_by_weight
from caching.manifests.manifest import STORE, Entry
from caching.store import packs
from caching.store.contents import Contents
from hub import storage
from hub.actions.catalog import datasets
from hub.actions.catalog.store_marks import Marks
from hub.jobs.attempt import Attempt
from hub.models import Version

# An older pack is rewritten if any of it is unused, so that a deleted file never stays in the store for ever.
_OLD_SECONDS = 30 * 86400

log = logging.getLogger(__name__)


def repack(attempt: Attempt, db: sqlite3.Connection, marks: Marks) -> None:
    db.execute("CREATE TABLE moved (old_key, sha256, new_key, PRIMARY KEY (old_key, sha256)) WITHOUT ROWID")
    due = [(pack, size) for pack, files, size in marks.used_packs() if _is_due(pack, files, size)]
    versions: set[int] = set()
    for team, of_team in groupby(due, lambda item: packs.team_of(item[0])):
        for batch in batched_by_weight(of_team, lambda item: item[1], count=1000, limit=packs.MAX_PACK_BYTES):
            files = [file for pack, _ in attempt.ticking(batch) for file in _used_files(marks, pack)]
            new = Contents(storage.store(), team).add_whole({sha256: data for _, sha256, data in files}.items())
            moves = ((old.key, sha256, new[sha256, len(data)]) for old, sha256, data in files)
            db.executemany("INSERT INTO moved VALUES (?, ?, ?)", moves)
            versions.update(*map(marks.versions_using, {old.pack for old, _, _ in files}))

    def relocated(entries: Iterator[Entry]) -> Iterator[Entry]:
        query = "SELECT new_key FROM moved WHERE old_key = ? AND sha256 = ?"
        for entry in attempt.ticking(entries):
            found = entry.source == STORE and db.execute(query, (entry.key, entry.sha256)).fetchone()
            yield entry._replace(key=found[0]) if found else entry
        attempt.confirm()  # If this worker has lost its slice, a later collection may have deleted the new packs.

    for version_id in sorted(versions):
        datasets.update_file_details(Version.with_parts.get(id=version_id), relocated)


def _is_due(pack: str, used_files: int, used_bytes: int) -> bool:
    is_old = packs.written_at(pack) < time.time() - _OLD_SECONDS
    return packs.unused_bytes(pack, used_files, used_bytes) > (0 if is_old else packs.size_of(pack) / 2)


def _used_files(marks: Marks, pack: str) -> list[tuple[packs.Location, str, bytes]]:
    """Return the location, hash and bytes of the pack's used files. A missing or damaged pack is left as it is."""
    try:
        with closing(storage.store().open(pack)) as file:
            files = packs.checked_files(pack, io.BytesIO(file.read()))
    except TransientError:
        raise
    except (FileNotFoundError, WarmsetError):
        log.warning("The store file %s is missing or damaged, so it was not repacked. Copy it from a backup.", pack)
        return []
    used = marks.used_files(pack)
    return [(packs.Location(pack, at), sha256, data) for sha256, at, data in files if (at, len(data)) in used]
