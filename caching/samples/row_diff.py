"""The rows that differ between two versions of a table. It runs in a child process, within the limits of a preview."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from caching.errors import WarmsetError
from caching.previews.base import COLUMNS, ROWS, cell
from caching.samples.samples import open_flat_table
from caching.samples.table import Table
from caching.samples.text_tables import CsvTable, JsonLinesTable

_ROW_NUMBERS = re.compile(r"(unnamed: \d+|index|__index_level_\d__)?", re.IGNORECASE)  # As pandas writes them.
_FILE_NAME = re.compile(r"\.[a-z]\w{1,4}$", re.IGNORECASE)
_SAMPLED_ROWS = 200
_KEY_NAME = re.compile(r"(.*[_ ])?(id|key|path|file|file_?name|name|uid|url|image)", re.IGNORECASE)
Values = tuple[str, ...]


@dataclass
class RowChange:
    kind: str  # added, removed or changed
    old: list[str] | None
    new: list[str] | None


@dataclass
class RowDiff:
    """The counts cover every row, and `rows` holds the first changes."""

    path: str
    key: str | None = None  # The column that identifies a row. Without one, a changed row is removed and added.
    columns: list[str] = field(default_factory=list)  # Those that both versions have.
    added_columns: list[str] = field(default_factory=list)
    removed_columns: list[str] = field(default_factory=list)
    added: int = 0
    removed: int = 0
    changed: int = 0
    rows: list[RowChange] = field(default_factory=list)
    problem: str = ""  # Why the rows were not compared.

    def note(self, old: Values | None, new: Values | None) -> None:
        kind = "added" if old is None else "removed" if new is None else "changed"
        setattr(self, kind, getattr(self, kind) + 1)
        if len(self.rows) < ROWS:
            shown = [None if row is None else list(map(cell, row[:COLUMNS])) for row in (old, new)]
            self.rows.append(RowChange(kind, *shown))


def compare(old_file: Path, new_file: Path, path: str, key: str) -> RowDiff:
    try:
        return _compare(open_flat_table(old_file, path), open_flat_table(new_file, path), key)
    except WarmsetError as error:
        return RowDiff(path, problem=error.detail.partition("as the table. ")[2] or error.detail)


def _compare(old: Table, new: Table, asked_key: str) -> RowDiff:
    _correct_columns(old, new)
    columns = [name for name in new.columns if name in old.columns]
    columns = _without_row_numbers(old, new, columns, asked_key) or columns
    found = RowDiff(new.path, columns=list(map(cell, columns[:COLUMNS])))
    found.added_columns = [cell(name) for name in new.columns if name not in old.columns][:COLUMNS]
    found.removed_columns = [cell(name) for name in old.columns if name not in new.columns][:COLUMNS]
    before, after = _values(old, columns), _values(new, columns)
    if (at := _key_position(new, columns, asked_key, before, after)) is None:
        counts = Counter(before), Counter(after)
        for row in (counts[0] - counts[1]).elements():
            found.note(row, None)
        for row in (counts[1] - counts[0]).elements():
            found.note(None, row)
        return found
    found.key, by_key = cell(columns[at]), {row[at]: row for row in before}
    for row in after:
        if (earlier := by_key.pop(row[at], None)) != row:
            found.note(earlier, row)
    for row in by_key.values():
        found.note(row, None)
    return found


def _correct_columns(*tables: Table) -> None:
    """Correct what the tables have guessed about their columns from their first rows."""
    changed = set(tables[0].columns).symmetric_difference(tables[1].columns)
    has_no_header = any(isinstance(table, CsvTable) and _header_is_data(table, changed) for table in tables)
    for table in tables:
        if isinstance(table, JsonLinesTable):
            table.find_columns(None)
        elif isinstance(table, CsvTable) and has_no_header:
            table.take_header_as_row()


def _header_is_data(table: CsvTable, changed: set[str]) -> bool:
    """Return whether a heading is a file's name like those below it, or is a changed one that they repeat."""

    def is_like(heading: str, value: str) -> bool:
        ending = _FILE_NAME.search(heading)
        return value.endswith(ending[0]) if ending else bool(heading) and heading in changed and value == heading

    rows = islice(table.rows(table.unique_columns()), _SAMPLED_ROWS)
    return any(is_like(name, "".join(cells)) for row in rows for name, cells in row.cells.items())


def _without_row_numbers(old: Table, new: Table, columns: list[str], asked_key: str) -> list[str]:
    """Row numbers shift when a row is removed, which would make every later row look changed."""
    numbers = [name for name in columns if _ROW_NUMBERS.fullmatch(name) and not (name and name == asked_key)]
    others = [name for name in columns if name not in numbers]
    if (
        not numbers
        or asked_key
        or _key_position(new, others, "", _values(old, others), _values(new, others)) is not None
    ):
        return others
    # Nothing else identifies a row. The numbers do, unless they were counted again after rows came or went.
    before, after = ([row[0] for row in _values(table, numbers)] for table in (old, new))
    return others if before != after and all(map(str.__eq__, before, after)) else columns


def _values(table: Table, columns: Sequence[str]) -> list[Values]:
    return [tuple(map(", ".join, row.cells.values())) for row in table.rows(columns)]


def _key_position(table: Table, columns: list[str], asked: str, *versions: list[Values]) -> int | None:
    def is_unique(at: int) -> bool:
        return all(len({row[at] for row in rows}) == len(rows) for rows in versions)

    if not asked:
        named = [at for at, name in enumerate(columns) if _KEY_NAME.fullmatch(name.strip())]
        return next(filter(is_unique, [*named[:5], 0] if columns else []), None)
    if (name := table.column(asked)) not in columns:
        raise table.no_column(asked)
    if not is_unique(at := columns.index(name)):
        raise table.error(f"Several rows have the same {name}, so it cannot identify a row. Choose another column.")
    return at
