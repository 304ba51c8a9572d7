"""Parsing CSV-like text whose delimiter is not known in advance."""

import csv
import io
from collections import Counter
from contextlib import suppress
from typing import Any, NamedTuple

MAX_TITLE_LINES = 30  # Lines that may stand above a table's header.
_DELIMITERS = "\t;|,"  # Of two that fit equally well, the first wins.
_SAMPLE_ROWS = 100

csv.field_size_limit(max(csv.field_size_limit(), 2**21))


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        """The number of cells that are not blank."""
        return sum(bool(value.strip()) for value in self.cells)


def csv_reader(text: str, delimiter: str, *, strict: bool = False) -> Any:
    """Return a `csv.reader` of `text`. With an empty `delimiter`, each row has one cell."""
    spaced = has_spaced_quotes(text, delimiter)
    return csv.reader(
        io.StringIO(text, newline=""), delimiter=delimiter or "\0", skipinitialspace=spaced, strict=strict
    )


def has_spaced_quotes(text: str, delimiter: str) -> bool:
    """Return whether cells are written as in `a, "b, c"`, where the space would hide the quote."""
    return bool(delimiter) and f'{delimiter} "' in text[:4096]


def parse_rows(text: str, delimiter: str, whole: bool, limit: int) -> tuple[list[Row], bool]:
    """Return up to `limit` rows that are not blank, and whether the file has no others.

    If `text` is not the `whole` file, its last row may be cut short, and is dropped.
    """
    reader, rows, line = csv_reader(text, delimiter), [], 1
    with suppress(csv.Error):
        for cells in reader:
            row, line = Row(line, cells), reader.line_num + 1
            rows += [row] if row.filled else []
            if len(rows) > limit:
                return rows[:limit], False
    return (rows, True) if whole else (rows[:-1], False)


def guess_delimiter(text: str, *, header_only: bool = False) -> str:
    """Return the delimiter that gives the most rows the same width and leaves the fewest unmatched quotes.

    The result is empty for a table of one column. A comma may be a decimal mark, so it loses ties, unless the text is
    a header alone: there it wins them.
    """
    best, best_score = "", 0.0
    for delimiter in _DELIMITERS:
        rows, _ = parse_rows(text, delimiter, True, _SAMPLE_ROWS)
        split = [row for row in rows if len(row.cells) > 1]
        if not split or 2 * len(split) < len(rows) - _count_titles(rows) or len(split) == 1 < len(rows):
            continue
        widths = Counter(len(row.cells) for row in split)
        width, agreeing = max(widths.items(), key=lambda item: (item[1], item[0]))
        # `price` above `1,5` and `2,25` is one column: a real delimiter would split the header too.
        only_digits = all(value.lstrip("-").isdigit() for value in split[0].cells)
        if delimiter == "," and width == 2 and split[0] is not rows[0] and only_digits:
            continue
        unmatched = sum(any(value.count('"') % 2 for value in row.cells) for row in rows)
        tie_break = min(width, 50) if delimiter != "," else width + 0.5 if header_only else 0
        if (score := (agreeing + len(split)) / 2 - unmatched / 2 + tie_break / 1000) > best_score:
            best, best_score = delimiter, score
    return best


def _count_titles(rows: list[Row]) -> int:
    """Count the leading rows of one cell, provided that every later row has more."""
    first = next((n for n, row in enumerate(rows) if len(row.cells) > 1), 0)
    return first if first <= MAX_TITLE_LINES and all(len(row.cells) > 1 for row in rows[first:]) else 0
