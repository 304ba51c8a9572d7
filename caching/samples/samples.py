"""A version's samples, in a temporary database, so that memory does not grow with their number.

A sample is a file, or the files that are paired. A unit is what goes to one side as a whole: a sample with its rows,
or a group of samples. `sides.py` gives the units their sides.
"""

import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from hashlib import blake2b
from pathlib import Path
from unicodedata import normalize

from caching.errors import FileProblems, WarmsetError, quoted
from caching.io.batches import batched
from caching.manifests.folder_index import type_of
from caching.manifests.globs import Globs
from caching.manifests.manifest import Entry
from caching.samples.coco import CATEGORY, CocoTable
from caching.samples.conditions import Condition, Incomparable, parse_conditions
from caching.samples.matching import Ambiguous, Matcher, Named, Role, Way, backwards
from caching.samples.pairs import PAIRINGS
from caching.samples.parquet_table import ParquetTable
from caching.samples.rules import FOLDER, SampleRules
from caching.samples.table import Cells, Table, TableRow
from caching.samples.text_tables import CsvTable, JsonLinesTable
from caching.units import count

LABEL_COLUMNS = ("label", "labels", "class", CATEGORY, "target")
_ENTRY = ", ".join(Entry._fields)
_MOST_NAMED = 10
_WHOLE_FLOAT = re.compile(r"^(-?\d+)\.0+$")  # pandas writes whole numbers so once a column has a gap.


def open_table(file: Path, path: str, db: sqlite3.Connection) -> Table:
    """Open the local copy of the version's file `path`."""
    return CocoTable(file, path, db) if type_of(path.rpartition("/")[2]) == "json" else open_flat_table(file, path)


def open_flat_table(file: Path, path: str) -> Table:
    kinds: dict[str, type[Table]] = {"parquet": ParquetTable, "jsonl": JsonLinesTable, "ndjson": JsonLinesTable}
    return kinds.get(type_of(path.rpartition("/")[2]), CsvTable)(file, path)


class Samples:
    """Call `add_files`, then `select` if only some are wanted, then `form_units`."""

    def __init__(self, db: sqlite3.Connection, rules: SampleRules, tick: Callable[[], None]) -> None:
        self.db, self.rules, self._tick = db, rules, tick
        self.table: Table | None = None
        self.file_columns: dict[str, Way] = {}
        self.class_column = rules.stratify_by  # Without one, a likely column is used to report the balance.
        self.row_count = 0
        self.warnings: list[str] = []
        self._unmatched = FileProblems()
        self._partly_selected = FileProblems()
        self._ungrouped = 0
        self._unseen: dict[Condition, set[str]] = {}  # The values of each condition that no row has had yet.
        db.executescript(f"""
            CREATE TABLE files ({_ENTRY}, sample, role, backwards, PRIMARY KEY (path)) WITHOUT ROWID;
            CREATE TABLE named (sample PRIMARY KEY) WITHOUT ROWID;
            CREATE TABLE links (sample, unit, PRIMARY KEY (sample, unit)) WITHOUT ROWID;
            CREATE TABLE joins (unit, other);
            CREATE TABLE rows (number INTEGER PRIMARY KEY, unit);
            CREATE TABLE classes (unit, value);
        """)

    def add_files(self, entries: Iterable[Entry]) -> None:
        rules, shared, key_of = self.rules, Globs(self.rules.shared), PAIRINGS.get(self.rules.pair_by, str)
        unused = set(range(len(rules.shared)))

        def role_of(path: str) -> Role:
            if path == rules.table:
                return Role.TABLE
            if rules.shared and shared.match(path):
                unused.difference_update(shared.matching(path))
                return Role.SHARED
            return Role.SAMPLE

        rows = ((*e, key_of(e.path), role_of(e.path), backwards(e.path) if rules.table else "") for e in entries)
        self.db.executemany(f"INSERT INTO files VALUES ({', '.join('?' * (len(Entry._fields) + 3))})", rows)
        if globs := [quoted(rules.shared[n]) for n in sorted(unused) if not rules.shared[n].startswith("!")]:
            self.warnings.append(f"No file is shared by {', '.join(globs)}, which matches none.")

    def select(self, wanted: Iterable[str] | None, unwanted: Iterable[str], excluded: Iterable[str]) -> None:
        """Keep the samples that have a `wanted` file and no `unwanted` one, without their `excluded` files."""
        leave_out = f"UPDATE files SET role = {Role.LEFT_OUT} WHERE role = {Role.SAMPLE} AND"
        for paths, test in ((wanted, "NOT IN"), (unwanted, "IN")):
            if paths is not None:
                self.db.execute("CREATE TABLE listed (sample PRIMARY KEY) WITHOUT ROWID")
                self.db.executemany("INSERT OR IGNORE INTO listed SELECT sample FROM files WHERE path = ?", zip(paths))
                self.db.execute(f"{leave_out} sample {test} listed")
                self.db.execute("DROP TABLE listed")
        self.db.executemany(f"{leave_out} path = ?", zip(excluded))

    def form_units(self, table: Table | None) -> None:
        self.table, rules = table, self.rules
        by_folder = FOLDER in (rules.group_by, rules.stratify_by) and not (table and table.column(FOLDER))
        if by_folder and rules.pair_by == "name":
            raise WarmsetError(
                "invalid_split",
                "Files that are paired by name lie in several folders, so a sample has no folder to be grouped or "
                "stratified by. Use a table's column, or --pair-by stem.",
            )
        if table:
            self._read_rows(table)
        if not table or not (self.rules.where or (self.rules.group_by and table.column(self.rules.group_by))):
            self._add_samples_without_rows()
        if table and self.file_columns:
            self._report(table)

    def _read_rows(self, table: Table) -> None:
        matcher = Matcher(self.db, table)
        self.file_columns = matcher.file_columns(self.rules.file_columns)
        if not self.file_columns and (other := self._first_sample_file()):
            raise table.error(
                f"None of its columns names the version's files, such as {quoted(other)}. Choose one with "
                f"--file-column: {table.listed_columns()}. If its rows are the data, list the others in --shared."
            )
        conditions = {each: table.require_column(each.column) for each in parse_conditions(self.rules.where)}
        self._unseen = {each: {value.text for value in each.values} for each in conditions}
        group, classes = (self._column_or_folder(table, name) for name in (self.rules.group_by, self.class_column))
        if not self.class_column:
            classes = next(filter(None, map(table.column, LABEL_COLUMNS)), None)
            self.class_column = classes or FOLDER
        needed = [*self.file_columns, *conditions.values(), *filter(None, (group, classes))]
        if not self.file_columns and not group:  # Such a row is known only by its values.
            needed += table.unique_columns()
        for batch in batched(enumerate(table.rows(list(dict.fromkeys(needed)))), 2000):
            self._tick()
            self._add_rows(table, matcher, batch, conditions, group, classes)
            self.row_count += len(batch)
        if not self.row_count:
            raise table.error("It has no rows.")
        for condition, values in self._unseen.items():
            self.warnings += [
                f"No row has {quoted(each)} in {quoted(condition.column)}." for each in sorted(values)[:5]
            ]

    def _add_rows(
        self,
        table: Table,
        matcher: Matcher,
        batch: Sequence[tuple[int, TableRow]],
        conditions: dict[Condition, str],
        group: str | None,
        classes: str | None,
    ) -> None:
        rows, links, joins, values, named = [], [], [], [], []
        for number, row in batch:
            if (files := self._files_of(table, matcher, row)) is None:
                continue
            named += [(file.sample,) for file in files]
            if not self._passes(table, row, conditions):
                continue
            samples = [file.sample for file in files if file.role == Role.SAMPLE]
            if left_out := next((file.path for file in files if file.role == Role.LEFT_OUT), None):
                if samples:
                    self._partly_selected.add(f"{table.place_name} {row.place}: {quoted(left_out)}")
                continue
            if group:
                unit, *others = list(map(_group_key, row.cells[group])) or [""]
                joins += [(unit, other) for other in others]
                self._ungrouped += not unit
            else:
                unit = self._unit_of(samples[0]) if samples else _digest(row)
            rows.append((number, unit))
            links += [(sample, unit) for sample in samples]
            labels = row.cells[classes] if classes else [_folder_of(sample) for sample in samples[:1]]
            values += [(unit, _WHOLE_FLOAT.sub(r"\1", label.strip()[:250])) for label in labels or [""]]
        self.db.executemany("INSERT OR IGNORE INTO named VALUES (?)", named)
        self.db.executemany("INSERT OR IGNORE INTO links VALUES (?, ?)", links)
        self.db.executemany("INSERT INTO joins VALUES (?, ?)", joins)
        self.db.executemany("INSERT INTO rows VALUES (?, ?)", rows)
        self.db.executemany("INSERT INTO classes VALUES (?, ?)", values)

    def _passes(self, table: Table, row: TableRow, conditions: dict[Condition, str]) -> bool:
        passes = True
        for condition, column in conditions.items():
            try:
                if self._unseen[condition]:
                    self._unseen[condition] -= condition.values_in(row.cells[column])
                passes = passes and condition.holds_for(row.cells[column])
            except Incomparable as reason:
                advice = "Correct that, or put quotes around the condition's value to compare it as text."
                raise table.error(
                    f"On {table.place_name} {row.place}, in {quoted(column)}, {reason}. {advice}"
                ) from None
        return passes

    def _files_of(self, table: Table, matcher: Matcher, row: TableRow) -> list[Named] | None:
        """Return the files that a row names, or None if one is missing, which is then reported."""
        files: list[Named] = []
        place = f"{table.place_name} {row.place}"
        for column, way in self.file_columns.items():
            for name in filter(str.strip, row.cells[column]):
                try:
                    found = matcher.find(name, way)
                except Ambiguous as several:
                    raise table.error(
                        f"On {place}, {quoted(name)} could be several files, such as {several}. Make a subset "
                        "without the others first, or write each file's path from the table's folder."
                    ) from None
                if not found:
                    self._unmatched.add(f"{place}: {quoted(name[:200])}")
                    return None
                files += found
        if self.file_columns and not files:
            self._unmatched.add(f"{place}: no name")
            return None
        return files

    def _add_samples_without_rows(self) -> None:
        self.class_column = self.class_column or FOLDER
        by_folder = self.class_column == FOLDER and not (self.table and self.table.column(FOLDER))
        self.db.create_function("unit_of", 1, self._unit_of, deterministic=True)
        self.db.create_function("class_of", 1, _folder_of if by_folder else lambda _: "", deterministic=True)
        samples = f"SELECT DISTINCT sample FROM files WHERE role = {Role.SAMPLE}"
        samples += " AND sample NOT IN named" if self.table else ""
        self.db.execute(f"INSERT INTO links SELECT sample, unit_of(sample) FROM ({samples}) ORDER BY sample")
        self.db.execute(f"INSERT INTO classes SELECT unit_of(sample), class_of(sample) FROM ({samples})")

    def _report(self, table: Table) -> None:
        columns, path = " and ".join(map(quoted, self.file_columns)), quoted(table.path)
        del self._unmatched.named[_MOST_NAMED:], self._partly_selected.named[_MOST_NAMED:]
        if self._unmatched.count == self.row_count:
            raise table.error(f"No row names a file of the version in {columns}:\n{self._unmatched.lines()}")
        if self._unmatched.count:
            rows = count(self._unmatched.count, "row")
            self.warnings.append(
                f"Left out {rows} of {path}, for naming no file in {columns}:\n{self._unmatched.lines()}"
            )
        if self._partly_selected.count:
            self.warnings.append(
                f"Left out {count(self._partly_selected.count, 'row')} of {path}, with all their files, for also "
                "naming a file that is not selected. To keep such rows, name only the columns that you need with "
                f"--file-column:\n{self._partly_selected.lines()}"
            )
        rowless = f"FROM files WHERE role = {Role.SAMPLE} AND sample NOT IN named"
        if total := self.db.execute(f"SELECT count(*) {rowless}").fetchone()[0]:
            first = self.db.execute(
                f"SELECT path, sample IN (SELECT sample FROM links) {rowless} LIMIT {_MOST_NAMED}"
            ).fetchall()
            fate = "Each is drawn by its own name" if first[0][1] else "They are left out"
            listed = FileProblems(total, [quoted(name) for name, _ in first])
            advice = "To give such files to every side, use --shared"
            advice += "" if self.rules.pair_by else ", and to keep them with their samples, --pair-by stem"
            self.warnings.append(f"{path} has no row for {count(total, 'file')}. {fate}. {advice}:\n{listed.lines()}")
        if self._ungrouped:
            column = quoted(self.rules.group_by)
            self.warnings.append(f"{column} is empty in {count(self._ungrouped, 'row')}. They count as one group.")

    def entries(self, side: int) -> Iterator[Entry]:
        """Yield a side's files in path order, with the whole table among them."""
        on_side = "EXISTS (SELECT 1 FROM links JOIN units USING (unit) WHERE sample = files.sample AND side = ?)"
        query = f"SELECT {_ENTRY} FROM files WHERE role > {Role.SAMPLE} OR role = {Role.SAMPLE} AND {on_side}"
        return map(Entry._make, self.db.execute(f"{query} ORDER BY path", (side,)))

    def drawn_paths(self) -> Iterator[str]:
        """Yield the paths of the files that take part in the draw."""
        query = f"SELECT path FROM files WHERE role = {Role.SAMPLE} AND sample IN (SELECT sample FROM links)"
        return (path for (path,) in self.db.execute(query))

    def row_numbers(self, side: int) -> Iterator[int]:
        query = "SELECT number FROM rows CROSS JOIN units USING (unit) WHERE side = ? ORDER BY number"
        return (number for (number,) in self.db.execute(query, (side,)))

    def _unit_of(self, sample: str) -> str:
        return _folder_of(sample) if self.rules.group_by else sample

    def _column_or_folder(self, table: Table, name: str) -> str | None:
        is_folder = name == FOLDER and self.file_columns and not table.column(name)
        return None if not name or is_folder else table.require_column(name)

    def _first_sample_file(self) -> str | None:
        row = self.db.execute(f"SELECT path FROM files WHERE role = {Role.SAMPLE} LIMIT 1").fetchone()
        return row[0] if row else None


def _group_key(cell: str) -> str:
    """Return one text for the spellings of a group, such as 6, 06 and 6.0. Joining two groups cannot leak."""
    text = _WHOLE_FLOAT.sub(r"\1", normalize("NFC", cell.strip()).casefold())
    return text.lstrip("0") or "0" if text.isdigit() else text


def _digest(row: TableRow) -> str:
    values: list[Cells] = [row.cells[name] for name in sorted(row.cells)]
    return blake2b("\0".join("\1".join(cells) for cells in values).encode(), digest_size=16).hexdigest()


def _folder_of(sample: str) -> str:
    return sample.rpartition("/")[0]
