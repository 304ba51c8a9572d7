"""What a stream counts and yields: every file of a version, some of them, or samples of several files."""

import sqlite3
from array import array
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain, groupby, islice, tee
from operator import itemgetter

from warmset._errors import client_error
from warmset._reading.reader import Reader


class Selection:
    """The `include`, `exclude` and `pair_by` of a stream. The constructor validates them."""

    def __init__(
        self, include: str | Iterable[str] | None, exclude: str | Iterable[str] | None, pair_by: str | None
    ) -> None:
        self.include, self.exclude = ([g] if isinstance(g, str) else list(g or ()) for g in (include, exclude))
        self.pair_by = pair_by
        self.takes_all = not (self.include or self.exclude or pair_by)
        if self.takes_all:
            return
        from warmset._reading.pairs import PAIRINGS
        from warmset._upload.folder import matcher

        if pair_by and pair_by not in PAIRINGS:
            raise client_error(f"pair_by is {pair_by!r}, and must be 'stem', 'name' or None.", "invalid_usage")
        self.key_of = PAIRINGS.get(pair_by or "", str)
        self.includes, self.excludes = matcher(self.include) if self.include else bool, matcher(self.exclude)


class Items:
    """The rows of each item. A selection reads the whole list of files first, and keeps 8 bytes for each."""

    def __init__(self, reader: Reader, selection: Selection) -> None:
        self._reader = reader
        self.pair_by = selection.pair_by
        self.chosen_by = [selection.include, selection.exclude, selection.pair_by] * (not selection.takes_all)
        self._rows = None if selection.takes_all else array("I")
        self._starts = array("I", [0])
        if self._rows is None:
            return
        for rows in _selected(reader, selection):
            self._rows.extend(rows)
            self._starts.append(len(self._rows))
        if not self._rows:
            advice = f"See them with `warmset files {reader.ref}`."
            raise client_error(f"The globs select no file of {reader.ref}. {advice}", "no_files")

    def __len__(self) -> int:
        return len(self._reader.index) if self._rows is None else len(self._starts) - 1

    def rows_of(self, item: int) -> Sequence[int]:
        return (item,) if self._rows is None else self._rows[self._starts[item] : self._starts[item + 1]]

    def with_prefetch(self, items: Iterator[int]) -> Iterator[Sequence[int]]:
        """Yield the rows of each item, and prefetch them well before."""
        if self._rows is None:
            return zip(self._reader.with_prefetch(items))
        ahead, behind = tee(map(self.rows_of, items))
        prefetched = self._reader.with_prefetch(chain.from_iterable(ahead))
        return (list(islice(prefetched, len(rows))) for rows in behind)


def _selected(reader: Reader, selection: Selection) -> Iterator[list[int]]:
    """Yield the rows of each sample that has an included file, without the excluded files, in the order of the keys."""
    paths = ((row, reader.index[row][0]) for row in range(len(reader.index)))
    files = ((selection.key_of(path), row, selection.includes(path), selection.excludes(path)) for row, path in paths)
    with closing(sqlite3.connect("")) as db:
        db.execute("CREATE TABLE files (key, row, included, excluded)")
        db.executemany("INSERT INTO files VALUES (?, ?, ?, ?)", files)
        for _, group in groupby(db.execute("SELECT * FROM files ORDER BY key, row"), itemgetter(0)):
            sample = list(group)
            if any(file[2] for file in sample) and (rows := [file[1] for file in sample if not file[3]]):
                yield rows
