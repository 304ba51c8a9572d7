import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager


@contextmanager
def scratch_db() -> Iterator[sqlite3.Connection]:
    """A database for sorts and joins of any size in fixed memory.

    It spills to a file under $TMPDIR that is unlinked from the start, so even a killed process leaves nothing.
    """
    with closing(sqlite3.connect("")) as db:
        db.executescript("PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF; PRAGMA cache_size=-32768;")
        yield db
