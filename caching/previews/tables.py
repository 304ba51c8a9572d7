"""Previews of JSON Lines, and of CSV as people and spreadsheets save it."""

import csv
import json
import re
from itertools import islice
from typing import Any, NamedTuple

from caching.io.delimited import MAX_TITLE_LINES, Row, csv_reader, guess_delimiter, parse_rows
from caching.previews.base import DELIMITERS, ROWS, NoPreview, Options, Preview, cell
from caching.previews.text import Decoded, plain
from caching.units import count

_JUDGED_ROWS = ROWS + MAX_TITLE_LINES + 2
_NUMBER = re.compile(r"\s*[-+]?(\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?\s*")


class Layout(NamedTuple):
    """How a CSV file is laid out, judged by its first rows."""

    text: str  # Without a `sep=` line.
    delimiter: str
    rows: list[Row]
    whole: bool
    above: list[Row]
    header: Row | None
    body: list[Row]


def layout_of(decoded: Decoded, options: Options) -> Layout:
    if options.delimiter and options.delimiter not in DELIMITERS:
        raise NoPreview(f"The delimiter is one of: {', '.join(DELIMITERS)}.")
    declared = re.match(r'"?sep=([^\r\n"])"?[ \t;,]*(?=[\r\n])', decoded.text, re.IGNORECASE)
    text = decoded.text[declared.end() :] if declared else decoded.text
    delimiter = DELIMITERS.get(options.delimiter) or (declared[1] if declared else guess_delimiter(text))
    rows, whole = parse_rows(text, delimiter, decoded.whole, options.offset + _JUDGED_ROWS + (options.header_line or 0))
    return Layout(
        text, delimiter, rows, whole, *(_split_at_header(rows, options.header_line) if rows else ([], None, []))
    )


def column_names(header: Row, body: list[Row]) -> list[str]:
    """Return the header's cells, after an empty one if the rows start with a name, as R writes them."""
    names = list(header.cells)
    has_row_names = body and all(len(row.cells) == len(names) + 1 for row in body) and any(r.cells[-1] for r in body)
    return ["", *names] if has_row_names else names


def delimited(decoded: Decoded, options: Options) -> Preview:
    text, delimiter, rows, whole, above, header, body = layout_of(decoded, options)
    if not rows:
        return _as_text(decoded, "It has no row" + ("." if decoded.whole else " that ends within its first MiB."))
    name = next((name for name, known in DELIMITERS.items() if known == delimiter), "")
    found = Preview("table", list(decoded.notes), encoding=decoded.encoding, delimiter=name)
    found.preamble = [cell((delimiter or ",").join(row.cells).rstrip(delimiter + " ")) for row in above]
    _set_extent(found, len(body), whole, options)
    _set_columns_and_rows(found, header, body[options.offset :][:ROWS])
    if not header and options.header_line is None:
        found.notes.append("The first row holds numbers, so it is taken for data, not for a header.")
    if delimiter and (line := _unclosed_quote(text, delimiter, decoded.whole, rows)):
        found.notes.append(f"A quote on line {line} is never closed, so what follows it is one cell.")
    return found.truncated()


def json_lines(decoded: Decoded, options: Options) -> Preview:
    lines = re.split(r"\r\n?|\n", decoded.text)[: None if decoded.whole else -1]
    numbered = [(number, line) for number, line in enumerate(lines, 1) if line.strip()]
    records: list[dict[str, Any]] = []
    bad = []
    for number, line in numbered[options.offset :][:ROWS]:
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
    _set_extent(found, len(numbered), decoded.whole, options)
    if bad:
        found.notes.append(f"Left out, since not JSON: {_lines(bad)}.")
    return found.truncated()


def _set_extent(found: Preview, rows: int, are_all: bool, options: Options) -> None:
    found.whole, found.total_rows = are_all and rows <= ROWS and not options.offset, rows if are_all else None
    found.has_more = rows > options.offset + ROWS or not are_all


class _Verbatim(float):
    """A float that prints as it was written, so that `1.10` does not become `1.1`."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __str__(self) -> str:
        return self._text


def _whole_number(text: str) -> int | str:
    return int(text) if len(text) < 100 else text


def _split_at_header(rows: list[Row], header_line: int | None) -> tuple[list[Row], Row | None, list[Row]]:
    """Return the rows above the header, the header if there is one, and the data rows."""
    if header_line == 0:
        return [], None, rows
    if header_line:
        at = next((n for n, row in enumerate(rows) if row.line >= header_line), len(rows) - 1)
        return rows[:at], rows[at], rows[at + 1 :]
    # A spreadsheet pads its title with empty cells, so what counts is how many are filled.
    judged = rows[:_JUDGED_ROWS]  # The same on every page.
    widest = sorted(row.filled for row in judged)[-1 - len(judged) // 4]

    def is_title(row: Row, below: Row) -> bool:
        if row.cells[0].startswith("#") and row.filled < widest:
            return True
        index_column = not row.cells[0].strip() and row.filled == widest - 1  # As pandas writes it.
        apart = below.line > row.line + 1 and row.filled < widest and below.filled >= widest and not _has_number(below)
        return not index_column and (2 * row.filled <= widest or apart)

    only_titles = len(rows) - 1 if len(rows) <= MAX_TITLE_LINES else 0
    at = next(
        (n for n in range(min(MAX_TITLE_LINES, len(rows) - 1)) if not is_title(rows[n], rows[n + 1])), only_titles
    )
    if _is_data(rows[at]):
        return rows[:at], None, rows[at:]
    return rows[:at], rows[at], rows[at + 1 :]


def _has_number(row: Row) -> bool:
    return any(_NUMBER.fullmatch(value) for value in row.cells)


def _is_data(row: Row) -> bool:
    """Return whether a row has too many numbers to be a header. Years, and 0, 1, 2 and so on, can be column names."""
    numbers = [value.strip() for value in row.cells if _NUMBER.fullmatch(value)]
    counting = len(numbers) > 1 and numbers == [str(n) for n in range(len(numbers))]
    years = len(numbers) > 1 and all(re.fullmatch(r"(19|20)\d\d", value) for value in numbers)
    return 2 * len(numbers) >= row.filled and not counting and not years


def _set_columns_and_rows(found: Preview, header: Row | None, body: list[Row]) -> None:
    names = column_names(header, body) if header else []
    if header and len(names) > len(header.cells):
        found.notes.append("The header is one cell short, so the first column is taken for row names.")
    lines = [names, *(row.cells for row in body)]
    width = max((n for cells in lines for n, value in enumerate(cells, 1) if value.strip()), default=0)
    found.columns = (names + [""] * width)[:width] if header else [str(n) for n in range(1, width + 1)]
    found.rows = [(row.cells + [""] * width)[: min(width, 1000)] for row in body]
    named = max((n for n, name in enumerate(names, 1) if name.strip()), default=0)
    ragged = [row.line for row in body if len(row.cells) < named or any(row.cells[len(names) :])] if header else []
    if ragged:
        found.notes.append(f"The header has {count(named, 'cell')}, unlike {_lines(ragged)}.")


def _unclosed_quote(text: str, delimiter: str, whole: bool, rows: list[Row]) -> int | None:
    try:
        for _ in islice(csv_reader(text, delimiter, strict=True), rows[-1].line):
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
