"""CSV as people and spreadsheets save it, and JSON Lines."""

import csv
import io
import json
import re
from collections import Counter
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from caching.previews.base import DELIMITERS, ROWS, NoPreview, Options, Preview, cell
from caching.previews.text import Decoded, plain
from caching.units import count

_ABOVE = 30  # Lines that may stand above a header.
_NUMBER = re.compile(r"\s*[-+]?(\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?\s*")

csv.field_size_limit(max(csv.field_size_limit(), 2**21))


class _Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(bool(value.strip()) for value in self.cells)


def delimited(decoded: Decoded, options: Options) -> Preview:
    if options.delimiter and options.delimiter not in DELIMITERS:
        raise NoPreview(f"The delimiter is one of: {', '.join(DELIMITERS)}.")
    declared = re.match(r'"?sep=([^\r\n"])"?[ \t;,]*(?=[\r\n])', decoded.text, re.IGNORECASE)
    text = decoded.text[declared.end() :] if declared else decoded.text
    mark = DELIMITERS.get(options.delimiter) or (declared[1] if declared else _likeliest_delimiter(text))
    rows, whole = _parse(text, mark, decoded.whole, ROWS + _ABOVE + (options.header_line or 0))
    if not rows:
        return _as_text(decoded, "It has no row" + ("." if decoded.whole else " that ends within its first MiB."))
    above, header, body = _divide(rows, options.header_line)
    name = next((name for name, known in DELIMITERS.items() if known == mark), "")
    found = Preview("table", list(decoded.notes), encoding=decoded.encoding, delimiter=name)
    found.preamble = [cell((mark or ",").join(row.cells).rstrip(mark + " ")) for row in above]
    found.whole, found.total_rows = whole and len(body) <= ROWS, len(body) if whole else None
    _fill(found, header, body[:ROWS])
    if not header and options.header_line is None:
        found.notes.append("The first row holds numbers, so it is taken for data, not for a header.")
    if mark and (line := _unclosed_quote(text, mark, decoded.whole, rows)):
        found.notes.append(f"A quote on line {line} is never closed, so what follows it is one cell.")
    return found.narrowed()


def json_lines(decoded: Decoded, options: Options) -> Preview:
    lines = re.split(r"\r\n?|\n", decoded.text)[: None if decoded.whole else -1]
    numbered = [(number, line) for number, line in enumerate(lines, 1) if line.strip()]
    records: list[dict[str, Any]] = []
    bad = []
    for number, line in numbered[:ROWS]:
        try:
            value = json.loads(line, parse_float=_Verbatim, parse_int=_whole_number)
            records.append(
                {key: cell(item) for key, item in (value if isinstance(value, dict) else {"value": value}).items()}
            )
        except (ValueError, RecursionError):
            bad.append(number)
    if not numbered:
        return _as_text(decoded, "It has no line" + ("." if decoded.whole else " that ends within its first MiB."))
    if len(bad) > len(records):
        return _as_text(decoded, f"Line {bad[0]} is not JSON. JSON Lines has one whole value on each line.")
    found = Preview("table", list(decoded.notes), encoding=decoded.encoding)
    found.columns = list(dict.fromkeys(key for record in records for key in record))
    found.rows = [[record.get(key, "") for key in found.columns[:1000]] for record in records]
    found.whole, found.total_rows = decoded.whole and len(numbered) <= ROWS, len(numbered) if decoded.whole else None
    if bad:
        found.notes.append(f"Left out, since not JSON: {_lines(bad)}.")
    return found.narrowed()


class _Verbatim(float):
    """Shows as it was written, where `1.10` would become `1.1`."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __str__(self) -> str:
        return self._text


def _whole_number(text: str) -> int | str:
    return int(text) if len(text) < 100 else text


def _parse(text: str, mark: str, whole: bool, most: int) -> tuple[list[_Row], bool]:
    """The first rows that are not blank, and whether they are all. With no `mark`, each has one cell."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=mark or "\0", skipinitialspace=_is_spaced(text, mark))
    rows, line = [], 1
    with suppress(csv.Error):
        for cells in reader:
            row, line = _Row(line, cells), reader.line_num + 1
            rows += [row] if row.filled else []
            if len(rows) > most:
                return rows[:most], False
    return (rows, True) if whole else (rows[:-1], False)


def _is_spaced(text: str, mark: str) -> bool:
    """As in `a, "b, c"`, where the space would otherwise hide the quote."""
    return bool(mark) and f'{mark} "' in text[:4096]


def _likeliest_delimiter(text: str) -> str:
    """The one that gives the most rows one width, and leaves the fewest quotes astray. Empty for one column."""
    best, most = "", 0.0
    for mark in DELIMITERS.values():
        rows, _ = _parse(text, mark, True, ROWS)
        widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
        width, agreeing = max(widths.items(), key=lambda item: (item[1], item[0]), default=(0, 0))
        split = sum(widths.values())
        # `price` above `1,5` and `2,25` is one column: a header would be split too.
        first = next((row for row in rows if len(row.cells) > 1), None)
        decimal = (
            mark == ","
            and width == 2
            and first
            and first is not rows[0]
            and all(c.lstrip("-").isdigit() for c in first.cells)
        )
        if decimal or 2 * split < len(rows) - _count_above(rows) or (split == 1 and len(rows) > 1):
            continue
        astray = sum(any(value.count('"') % 2 for value in row.cells) for row in rows)
        score = (agreeing + split) / 2 - astray / 2 + min(width, 50) / 1000 * (mark != ",")
        best, most = (mark, score) if split and score > most else (best, most)
    return best


def _count_above(rows: list[_Row]) -> int:
    """Leading lines of one cell, where all that follow have more."""
    first = next((n for n, row in enumerate(rows) if len(row.cells) > 1), 0)
    return first if first <= _ABOVE and all(len(row.cells) > 1 for row in rows[first:]) else 0


def _divide(rows: list[_Row], header_line: int | None) -> tuple[list[_Row], _Row | None, list[_Row]]:
    """Into what stands above the header, the header, and the data."""
    if header_line == 0:
        return [], None, rows
    if header_line:
        at = next((n for n, row in enumerate(rows) if row.line >= header_line), len(rows) - 1)
        return rows[:at], rows[at], rows[at + 1 :]
    # A spreadsheet pads its title with empty cells, so what counts is how many are filled.
    widest = sorted(row.filled for row in rows)[-1 - len(rows) // 4]

    def is_title(row: _Row, below: _Row) -> bool:
        if row.cells[0].startswith("#") and row.filled < widest:
            return True
        index_column = not row.cells[0].strip() and row.filled == widest - 1  # As pandas writes it.
        apart = below.line > row.line + 1 and row.filled < widest and below.filled >= widest and not _has_number(below)
        return not index_column and (2 * row.filled <= widest or apart)

    only_titles = len(rows) - 1 if len(rows) <= _ABOVE else 0
    at = next((n for n in range(min(_ABOVE, len(rows) - 1)) if not is_title(rows[n], rows[n + 1])), only_titles)
    if _is_data(rows[at]):
        return rows[:at], None, rows[at:]
    return rows[:at], rows[at], rows[at + 1 :]


def _has_number(row: _Row) -> bool:
    return any(_NUMBER.fullmatch(value) for value in row.cells)


def _is_data(row: _Row) -> bool:
    """Years, and the 0, 1, 2 of unnamed columns, are numbers that head columns."""
    numbers = [value.strip() for value in row.cells if _NUMBER.fullmatch(value)]
    counting = len(numbers) > 1 and numbers == [str(n) for n in range(len(numbers))]
    years = len(numbers) > 1 and all(re.fullmatch(r"(19|20)\d\d", value) for value in numbers)
    return 2 * len(numbers) >= row.filled and not counting and not years


def _fill(found: Preview, header: _Row | None, body: list[_Row]) -> None:
    names = list(header.cells) if header else []
    if names and body and all(len(row.cells) == len(names) + 1 for row in body) and any(r.cells[-1] for r in body):
        names.insert(0, "")
        found.notes.append("The header is one cell short, so the first column is taken for row names.")
    lines = [names, *(row.cells for row in body)]
    width = max((n for cells in lines for n, value in enumerate(cells, 1) if value.strip()), default=0)
    found.columns = (names + [""] * width)[:width] if header else [str(n) for n in range(1, width + 1)]
    found.rows = [(row.cells + [""] * width)[: min(width, 1000)] for row in body]
    named = max((n for n, name in enumerate(names, 1) if name.strip()), default=0)
    odd = [row.line for row in body if len(row.cells) < named or any(row.cells[len(names) :])] if header else []
    if odd:
        found.notes.append(f"The header has {count(named, 'cell')}, unlike {_lines(odd)}.")


def _unclosed_quote(text: str, mark: str, whole: bool, rows: list[_Row]) -> int | None:
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=mark, strict=True, skipinitialspace=_is_spaced(text, mark)
    )
    try:
        for _ in islice(reader, rows[-1].line):
            pass
    except csv.Error as error:
        return rows[-1].line if whole and "end of data" in str(error) else None
    return None


def _lines(numbers: list[int]) -> str:
    more = f" and {len(numbers) - 5} more" if len(numbers) > 5 else ""
    return f"line{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers[:5]))}{more}"


def _as_text(decoded: Decoded, why: str) -> Preview:
    found = plain(decoded)
    found.notes.append(f"It is not shown as a table. {why}")
    return found
