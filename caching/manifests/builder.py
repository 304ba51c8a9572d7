"""Building a new version's list of files. They are added in any order, and come out sorted and validated."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from caching.errors import FileProblems, WarmsetError, quoted
from caching.io.batches import batched
from caching.io.spill import scratch_db
from caching.manifests.manifest import MAX_FILES, Entry
from caching.manifests.paths import path_problem
from caching.manifests.remarks import Remark, Remarks
from caching.units import count

SKIP_ADVICE = "Fix them. A push or an import can leave them out with --skip-invalid."
_COLUMNS = ", ".join(Entry._fields)
# "0" is the character after "/", so this range is everything under a folder.
_UNDER = "path > {0} || '/' AND path < {0} || '0'"
_MARKS = "SELECT path AS top FROM marked WHERE keep = :keep"
_MARKED_FILES = (
    f"SELECT path FROM files WHERE path IN ({_MARKS}) "
    f"UNION SELECT path FROM ({_MARKS}) CROSS JOIN files WHERE {_UNDER.format('top')}"
)


class RejectedFile(NamedTuple):
    """Something that was listed but cannot be a file in a version."""

    path: str
    reason: str


Listed = Entry | RejectedFile | Remark


class ManifestBuilder:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._added = 0
        self.rejected = FileProblems()
        db.execute(f"CREATE TABLE files ({_COLUMNS}, PRIMARY KEY (path)) WITHOUT ROWID")
        self.remarks = Remarks()
        db.execute("CREATE TABLE folders (path PRIMARY KEY)")
        db.execute("CREATE TABLE marked (keep, path, PRIMARY KEY (keep, path))")

    def add(self, items: Iterable[Listed]) -> None:
        """Add files. A later one replaces an earlier one with the same path."""
        marks = ", ".join("?" * len(Entry._fields))
        for batch in batched(self._valid(items), 4096):
            self._added += len(batch)
            if self._added > MAX_FILES:
                raise WarmsetError(
                    "too_many_files",
                    f"A version holds at most {MAX_FILES:,} files. Split the data, or pack small files into shards.",
                )
            self._db.executemany(f"INSERT OR REPLACE INTO files VALUES ({marks})", batch)

    @property
    def is_empty(self) -> bool:
        return not self._db.execute("SELECT 1 FROM files LIMIT 1").fetchone()

    def get(self, path: str) -> Entry | None:
        row = self._db.execute(f"SELECT {_COLUMNS} FROM files WHERE path = ?", (path,)).fetchone()
        return Entry._make(row) if row else None

    def matches(self, path: str) -> bool:
        """Return whether `path` is one of the files, or a folder that holds some."""
        query = f"SELECT 1 FROM files WHERE path = :p UNION ALL SELECT 1 FROM files WHERE {_UNDER.format(':p')}"
        return self._db.execute(query + " LIMIT 1", {"p": path}).fetchone() is not None

    def mark(self, path: str, *, keep: bool) -> None:
        """Mark a file or a whole folder to be kept or removed. It still `matches`, so a list may name it twice."""
        self._db.execute("INSERT OR IGNORE INTO marked VALUES (?, ?)", (keep, path))

    def keep_only_marked(self) -> None:
        self._db.execute(f"DELETE FROM files WHERE path NOT IN ({_MARKED_FILES})", {"keep": True})

    def marked(self, *, keep: bool) -> Iterator[str]:
        """Yield the path of each file that is marked, by itself or through its folder."""
        return (path for (path,) in self._db.execute(_MARKED_FILES, {"keep": keep}))

    def remove_marked(self) -> None:
        for (path,) in self._db.execute("SELECT path FROM marked WHERE NOT keep"):
            self._db.execute("DELETE FROM files WHERE path = ?", (path,))
            self._db.execute(f"DELETE FROM files WHERE {_UNDER.format(':p')}", {"p": path})

    def finish(self, *, skip_invalid: bool, advice: str = SKIP_ADVICE) -> Iterator[Entry]:
        """Return the files in manifest order. Raise if any was rejected, unless `skip_invalid` is set."""
        self._drop_files_that_are_also_folders()
        self._remark_on_empty_folders()
        if self.rejected.count and not skip_invalid:
            raise invalid_paths(self.rejected, advice)
        return self.entries()

    def entries(self) -> Iterator[Entry]:
        """Return the files again, after `finish`."""
        return map(Entry._make, self._db.execute(f"SELECT {_COLUMNS} FROM files ORDER BY path"))

    def _valid(self, items: Iterable[Listed]) -> Iterator[Entry]:
        for item in items:
            if isinstance(item, Remark):
                self._remark(item)
            elif isinstance(item, RejectedFile):
                self.rejected.add(f"{quoted(item.path)}: {item.reason}")
            elif problem := path_problem(item.path):
                self.rejected.add(f"{quoted(item.path)}: {problem}")
            else:
                yield item

    def _remark(self, remark: Remark) -> None:
        if remark.kind != "folder":
            self.remarks.add(remark)
        elif not path_problem(remark.path):
            self._db.execute("INSERT OR IGNORE INTO folders VALUES (?)", (remark.path,))

    def _remark_on_empty_folders(self) -> None:
        empty = (
            f"NOT EXISTS (SELECT 1 FROM {table} WHERE {_UNDER.format('f.path')})" for table in ("files", "folders")
        )
        for (path,) in self._db.execute(f"SELECT path FROM folders f WHERE {' AND '.join(empty)} ORDER BY path"):
            self.remarks.add(Remark(f"{path}/", "folder"))

    def _drop_files_that_are_also_folders(self) -> None:
        self._db.execute(
            "CREATE TABLE clashes AS SELECT * FROM "
            f"(SELECT a.path, (SELECT path FROM files WHERE {_UNDER.format('a.path')} LIMIT 1) AS child FROM files a) "
            "WHERE child IS NOT NULL"
        )
        for path, child in self._db.execute("SELECT path, child FROM clashes"):
            self.rejected.add(f"{quoted(path)}: it is a file, but {quoted(child)} needs it to be a folder")
        self._db.execute("DELETE FROM files WHERE path IN (SELECT path FROM clashes)")


@contextmanager
def new_builder() -> Iterator[ManifestBuilder]:
    with scratch_db() as db:
        yield ManifestBuilder(db)


def invalid_paths(rejected: FileProblems, advice: str = SKIP_ADVICE) -> WarmsetError:
    return WarmsetError(
        "invalid_paths",
        f"{count(rejected.count, 'path')} cannot be part of a version, so none was made:\n{rejected.lines()}\n{advice}",
        count=rejected.count,
    )
