"""A list of paths in a file, as a script, an editor or a spreadsheet saves it."""

import codecs
import csv
import re
import sys
from pathlib import Path

from warmset._errors import WarmsetError

_HEADINGS = {"path", "paths", "file", "files", "filename", "filepath", "relativepath", "name", "key"}
_MARKS = [(codecs.BOM_UTF32_LE, "utf-32"), (codecs.BOM_UTF16_LE, "utf-16"), (codecs.BOM_UTF16_BE, "utf-16")]
_LINES_ABOVE_A_HEADING = 10


def read_path_list(file: str) -> list[str]:
    """One path a line, or the column of a table that is headed `path`, `file` or the like. `-` is standard input.

    The hub refuses a line that names nothing in the version, so a wrong guess here cannot pass unseen.
    """
    text = read_text(file)
    # With NULs, it is what `find -print0` writes.
    lines = text.split("\0") if "\0" in text else re.split(r"\r\n|\n|\r", text)
    paths = _column(lines, file) if "\0" not in text else None
    return [path for path in (lines if paths is None else paths) if path.strip()]


def read_text(file: str) -> str:
    raw = sys.stdin.buffer.read() if file == "-" else Path(file).read_bytes()
    if raw.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1", b"\x1f\x8b")):
        raise WarmsetError(f"{file} is not a text file. Save it as CSV, or with one path a line.", "invalid_list")
    encoding = next((name for mark, name in _MARKS if raw.startswith(mark)), "utf-8-sig")
    if encoding == "utf-8-sig" and raw.count(0) * 3 > len(raw):
        encoding = "utf-16-be" if raw[0] == 0 else "utf-16-le"
    for candidate in (encoding, "cp1252"):
        try:
            return raw.decode(candidate)
        except UnicodeDecodeError:
            continue
    raise WarmsetError(f"{file} is not text in an encoding that warmset knows. Save it as UTF-8.", "invalid_list")


def _column(lines: list[str], file: str) -> list[str] | None:
    try:
        for number, line in enumerate(lines[:_LINES_ABOVE_A_HEADING]):
            for delimiter in sorted(",;\t|", key=line.count, reverse=True):
                cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
                names = [re.sub(r"[\s_-]", "", cell).lower() for cell in cells]
                # A lone word further down is a file of that name, and taking it for a heading would drop those above.
                is_heading = len(cells) > 1 or not any(above.strip() for above in lines[:number])
                if is_heading and (heading := min(_HEADINGS.intersection(names), key=_rank, default=None)):
                    below = lines[number + 1 :]
                    if len(cells) == 1:
                        return below
                    column = names.index(heading)
                    rows = csv.reader((f"{row}\n" for row in below), delimiter=delimiter, skipinitialspace=True)
                    return [row[column] for row in rows if len(row) > column]
    except csv.Error as error:
        raise WarmsetError(
            f"{file} is not a readable table ({error}). Write one path a line.", "invalid_list"
        ) from None
    return None


def _rank(heading: str) -> tuple[bool, bool, str]:
    return "path" not in heading, "file" not in heading, heading
