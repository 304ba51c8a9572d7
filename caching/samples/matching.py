"""Finding the files that a table's rows name."""

import posixpath
import re
import sqlite3
from collections.abc import Iterator, Sequence
from enum import IntEnum
from itertools import islice
from typing import Literal, NamedTuple
from unicodedata import normalize

from caching.errors import quoted
from caching.samples.table import Table, TableRow
from caching.samples.text_tables import CsvTable

Way = Literal["path", "stem", "folder"]  # A value is a file's path or name, that without its ending, or a folder.
_WAYS: tuple[Way, ...] = ("path", "stem", "folder")
_HUGGING_FACE = re.compile(r"(.*_)?file_names?")
_SAMPLED_ROWS, _SAMPLED_COLUMNS = 200, 200
_MOST_NAMESAKES = 20


class Role(IntEnum):
    """What a file is to a draw."""

    LEFT_OUT = 0
    SAMPLE = 1
    SHARED = 2
    TABLE = 3


class Named(NamedTuple):
    sample: str
    role: int
    path: str


class Ambiguous(Exception):
    """The name fits several files. The message gives two of them."""

    def __init__(self, files: Sequence[Named]) -> None:
        super().__init__(" and ".join(quoted(file.path) for file in files[:2]))


def backwards(path: str) -> str:
    """Return the path with its segments reversed, so that an index finds a file by the end of its path."""
    return "/".join(reversed(path.split("/"))) + "/"


class Matcher:
    """Looks names up in the `files` table of a `Samples` database."""

    def __init__(self, db: sqlite3.Connection, table: Table) -> None:
        self._db, self._table = db, table
        self._beside = posixpath.dirname(table.path)
        self._words = side_words(posixpath.basename(table.path))
        db.execute("CREATE INDEX by_ending ON files (backwards)")

    def find(self, name: str, way: Way) -> list[Named]:
        if way == "path" and (found := self._where("path = ?", posixpath.join(self._beside, name))):
            return found
        search = {"path": self._by_path, "stem": self._by_stem, "folder": self._by_folder}[way]
        return next(filter(None, map(search, _spellings(name))), [])

    def file_columns(self, asked: Sequence[str]) -> dict[str, Way]:
        """Return the columns that name files, and how. With none `asked`, they are told by the first rows."""
        table = self._table
        chosen = list(map(table.require_column, asked))
        chosen = chosen or [name for name in table.columns if _HUGGING_FACE.fullmatch(name.strip())]
        unique = table.unique_columns(_SAMPLED_COLUMNS)
        rows = list(islice(table.rows(chosen or unique), _SAMPLED_ROWS))
        if chosen:
            return {name: self._best_way(rows, name) for name in chosen}
        found = self._detect(rows, unique)
        if isinstance(table, CsvTable) and any(self._is_a_file(name, way) for name, way in found.items()):
            numbers = {str(table.columns.index(name) + 1): way for name, way in found.items()}
            if table.take_header_as_row():
                return numbers
        return found

    def _best_way(self, rows: list[TableRow], column: str) -> Way:
        return max(_WAYS, key=lambda way: len(self._hits(rows, column, way)))

    def _detect(self, rows: list[TableRow], columns: list[str]) -> dict[str, Way]:
        for way in _WAYS:
            hits = {name: self._hits(rows, name, way) for name in columns}
            # A column of labels can name folders too, but its few values repeat.
            counts = {name: len(set(found) if way == "folder" else found) for name, found in hits.items()}
            fitting = [name for name in columns if 2 * counts[name] > len(rows)]
            if way != "path" and len(fitting) > 1:
                most = max(len(set(hits[name])) for name in fitting)
                fitting = [name for name in fitting if len(set(hits[name])) == most]
                if len(fitting) > 1:
                    names = " and ".join(map(quoted, fitting[:2]))
                    raise self._table.error(f"Both {names} could name its files. Choose with --file-column.")
            if fitting:
                return dict.fromkeys(fitting, way)
        return {}

    def _hits(self, rows: list[TableRow], column: str, way: Way) -> list[str]:
        return [name for row in rows for name in row.cells[column][:1] if self._is_a_file(name, way)]

    def _is_a_file(self, name: str, way: Way) -> bool:
        try:
            return bool(self.find(name, way))
        except Ambiguous:
            return True

    def _by_path(self, name: str) -> list[Named]:
        for path in self._places(name):
            if found := self._where("path = ?", path):
                return found
        if len(found := self._likeliest(backwards(name.lstrip("/")))) > 1:
            raise Ambiguous(found)
        if found or not re.match(r"/|\w:/|\w+:/|\.\./", name):
            return found
        return self._by_end(name)

    def _by_end(self, name: str) -> list[Named]:
        """Find a path on the machine that wrote the table, by the longest end of it that the version has."""
        segments = name.split("/")
        ends = ("/".join(segments[start:]) for start in range(1, len(segments)))
        return next(
            (found for end in ends for path in self._places(end) if (found := self._where("path = ?", path))), []
        )

    def _by_stem(self, name: str) -> list[Named]:
        folder, _, stem = name.rpartition("/")
        for path in self._places(name):
            if found := self._starting("path", f"{path}.", _MOST_NAMESAKES):
                return found
        return [] if folder else self._likeliest(f"{stem}.")

    def _likeliest(self, ending: str) -> list[Named]:
        """Return the files that end so. Prefer those that are selected, and for train.csv, those under `train`."""
        if len(found := self._starting("backwards", ending, _MOST_NAMESAKES + 1)) > _MOST_NAMESAKES:
            raise Ambiguous(found)
        if len(found) > 1:
            found = [file for file in found if file.role != Role.LEFT_OUT] or found[:1]
            found = [file for file in found if self._words & side_words(posixpath.dirname(file.path))] or found
        return found

    def _by_folder(self, name: str) -> list[Named]:
        return next(filter(None, (self._starting("path", f"{path}/", -1) for path in self._places(name))), [])

    def _places(self, name: str) -> Iterator[str]:
        """Yield the name as a path from the table's folder, and from the version's top."""
        yield posixpath.normpath(posixpath.join(self._beside, name))
        if self._beside:
            yield name

    def _starting(self, column: str, start: str, limit: int) -> list[Named]:
        end = start[:-1] + chr(ord(start[-1]) + 1)
        return self._where(f"{column} >= ? AND {column} < ? LIMIT ?", start, end, limit)

    def _where(self, condition: str, *values: object) -> list[Named]:
        return list(
            map(Named._make, self._db.execute(f"SELECT sample, role, path FROM files WHERE {condition}", values))
        )


def side_words(path: str) -> set[str]:
    """Return the words of a path that name a side of a split."""
    return set(re.findall("[a-z]+", path.lower())) & {"train", "val", "valid", "validation", "test"}


def _spellings(name: str) -> Iterator[str]:
    """Yield the paths that a value may mean. Windows writes backslashes, and a Mac decomposes accents."""
    if (bare := name.strip().replace("\\", "/")) and len(bare) <= 2048:
        bare = posixpath.normpath(bare)
        yield from dict.fromkeys([name, bare, normalize("NFC", bare), normalize("NFD", bare)])
