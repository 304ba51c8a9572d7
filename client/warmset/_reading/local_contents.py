"""Which of a node's local copies holds which content, so that a new copy can link to the files of earlier ones."""

import sqlite3
from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path

_NAME = "contents-1.sqlite3"
_SCHEMA = """
    CREATE TABLE IF NOT EXISTS files (sha256 BLOB, copy TEXT, path TEXT, PRIMARY KEY (sha256, copy)) WITHOUT ROWID;
    PRAGMA synchronous = OFF;
"""


class LocalContents:
    """Only a hint: a file that it names may be gone or changed, and losing it costs only time."""

    def __init__(self, user_folder: Path) -> None:
        self._user_folder = user_folder

    def find(self, hashes: Iterable[str]) -> dict[str, list[Path]]:
        """Return the files that had each of these contents when they were copied."""
        found: dict[str, list[Path]] = {}

        def look_up(db: sqlite3.Connection) -> None:
            for sha256 in hashes:
                for copy, path in db.execute("SELECT copy, path FROM files WHERE sha256 = ?", [bytes.fromhex(sha256)]):
                    found.setdefault(sha256, []).append(self._user_folder / copy / path)

        self._try(look_up)
        return found

    def add(self, copy: str, files: Iterable[tuple[str, str]]) -> None:
        """Record a copy's files, given by hash and path."""
        rows = ((bytes.fromhex(sha256), copy, path) for sha256, path in files)
        self._try(lambda db: db.executemany("INSERT OR IGNORE INTO files VALUES (?, ?, ?)", rows))

    def forget(self, copy: str) -> None:
        self._try(lambda db: db.execute("DELETE FROM files WHERE copy = ?", [copy]))

    def _try(self, work: Callable[[sqlite3.Connection], object]) -> None:
        """Do the work in a transaction, if that is possible. A damaged database is deleted."""
        try:
            with closing(sqlite3.connect(self._user_folder / _NAME, timeout=30)) as db, db:
                work(db.executescript(_SCHEMA).connection)
        except sqlite3.OperationalError:
            pass  # It is locked, or the disk is full.
        except sqlite3.DatabaseError:
            (self._user_folder / _NAME).unlink(missing_ok=True)
