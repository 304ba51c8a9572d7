"""CSV and JSON Lines tables. A row is written back as the text that it was read from, so no value changes."""

import csv
import json
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import IO, Any, NamedTuple

from caching.io.delimited import has_spaced_quotes
from caching.previews import NoPreview, Options, tables, text
from caching.samples.table import MAX_RECORD_CHARACTERS, Table, TableRow, cells_of, picked

BOM = "\ufeff"
_HEAD_BYTES = 2**20
_SAMPLED_ROWS = 1000


class Record(NamedTuple):
    line: int
    written: str
    value: Any  # A list of cells, or a JSON object.


class TextTable(Table):
    place_name = "line"

    def __init__(self, file: Path, path: str) -> None:
        super().__init__(file, path)
        with file.open("rb") as stream:
            head = stream.read(_HEAD_BYTES)
        try:
            self._head = text.decode(head, len(head) < _HEAD_BYTES)
        except NoPreview:
            raise self.error("It is not text. Save it as CSV, JSON Lines or Parquet, uncompressed.") from None
        self.notes += [f"{path}: {note}" for note in self._head.notes]
        self._bom = BOM if head[:4].decode(self._head.encoding, "ignore").startswith(BOM) else ""

    def _open(self, file: Path, mode: str = "r") -> IO[str]:
        """Open a file in the table's encoding, past its byte order mark. Invalid bytes are copied as they are."""
        stream = file.open(mode, encoding=self._head.encoding, errors="surrogateescape", newline="")
        if mode == "r":
            stream.read(len(self._bom))
        else:
            stream.write(self._bom)
        return stream

    def _lines(self) -> Iterator[str]:
        try:
            with self._open(self.file) as stream:
                while line := stream.readline(MAX_RECORD_CHARACTERS):
                    if len(line) == MAX_RECORD_CHARACTERS:
                        raise self.error(f"It has a line of more than {MAX_RECORD_CHARACTERS:,} characters.")
                    yield line
        except UnicodeError:
            raise self.error(f"It is not valid {self._head.encoding} to its end. Save it as UTF-8.") from None


class _LineTable(TextTable):
    _top = ""  # The text above the first row.

    @abstractmethod
    def _records(self) -> Iterator[Record]: ...

    def write(self, target: Path, kept: Iterable[int]) -> None:
        with self._open(target, "w") as out:
            out.write(self._top)
            out.writelines(record.written for record in picked(self._records(), kept))


class CsvTable(_LineTable):
    def __init__(self, file: Path, path: str) -> None:
        super().__init__(file, path)
        self._layout = tables.layout_of(self._head, Options())
        if not self._layout.rows:
            raise self.error("It has no rows.")
        self._set_columns()

    def take_header_as_row(self) -> bool:
        """Correct the guess that the first row is a header, if it was made. The columns are then named by number."""
        if header := self._layout.header:
            self._layout = self._layout._replace(header=None, body=[header, *self._layout.body])
            self._set_columns()
        return bool(header)

    def rows(self, columns: Sequence[str]) -> Iterator[TableRow]:
        if repeated := next((name for name in columns if name and self.columns.count(name) > 1), None):
            raise self.error(f"It has several columns named {repeated}. Rename all but one.")
        positions = {name: self.columns.index(name) for name in columns}
        for line, _, cells in self._records():
            if self._layout.header and "".join(cells[len(self.columns) :]).strip():
                advice = "Put quotes around a value that holds the delimiter."
                raise self.error(f"Line {line} has {len(cells)} cells, and the header {len(self.columns)}. {advice}")
            yield TableRow(line, {name: cells_of(cells[at : at + 1]) for name, at in positions.items()})

    def _set_columns(self) -> None:
        header, body = self._layout.header, self._layout.body
        self._first_line = body[0].line if body else 2**62
        self._top = "".join(islice(self._lines(), self._first_line - 1))
        width = max((len(row.cells) for row in body), default=0)
        self.columns = tables.column_names(header, body) if header else [str(n + 1) for n in range(width)]

    def _records(self) -> Iterator[Record]:
        taken: list[str] = []

        def lines() -> Iterator[str]:
            for each in islice(self._lines(), self._first_line - 1, None):
                taken.append(each)
                yield each
            taken.append("")  # The reader asks for more within a record only if a quote is open.

        delimiter, line = self._layout.delimiter, self._first_line
        spaced = has_spaced_quotes(self._head.text, delimiter)
        try:
            for cells in csv.reader(lines(), delimiter=delimiter or "\0", skipinitialspace=spaced):
                if not taken[-1]:
                    raise csv.Error
                if "".join(cells).strip(" \t\x1a"):
                    yield Record(line, "".join(taken), cells)
                line += len(taken)
                taken.clear()
        except csv.Error:
            raise self.error(f"A quote on line {line} is never closed, or a cell there is over 2 MiB.") from None


class JsonLinesTable(_LineTable):
    def __init__(self, file: Path, path: str) -> None:
        super().__init__(file, path)
        self.find_columns(_SAMPLED_ROWS)
        if not self.columns:
            raise self.error("It has no rows.")

    def find_columns(self, rows: int | None) -> None:
        """Take the keys of so many rows, or of all, as the columns."""
        self.columns = list({key: None for record in islice(self._records(), rows) for key in record.value})

    def rows(self, columns: Sequence[str]) -> Iterator[TableRow]:
        for line, _, value in self._records():
            yield TableRow(line, {name: cells_of(value.get(name)) for name in columns})

    def _records(self) -> Iterator[Record]:
        decoder = verbatim_decoder()
        for number, line in enumerate(self._lines(), 1):
            if not line.strip(" \t\r\n\x1a"):
                continue
            try:
                value = decoder.decode(line)
            except (ValueError, RecursionError):
                value = None
            if not isinstance(value, dict):
                raise self.error(f"Line {number} is not a JSON object. JSON Lines has a whole one on each line.")
            yield Record(number, line, value)


def verbatim_decoder() -> json.JSONDecoder:
    """Return a decoder that leaves numbers as the text that they were written as."""
    return json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)
