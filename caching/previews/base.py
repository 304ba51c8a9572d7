"""The types and limits that all previews share."""

import json
from dataclasses import dataclass, field
from typing import Any, Literal

from caching.previews.isolation import CPU_SECONDS, MEMORY_BYTES
from caching.units import format_size

ROWS, COLUMNS, CELL_CHARACTERS = 100, 100, 300
DELIMITERS = {"tab": "\t", "semicolon": ";", "bar": "|", "comma": ","}
OVER_LIMIT = f"more than the {format_size(MEMORY_BYTES)} of memory or {CPU_SECONDS} seconds that a preview may use"


class NoPreview(Exception):
    """The file cannot be previewed. The message tells the user why."""


@dataclass(frozen=True)
class Options:
    """Settings with which the user can correct a wrong guess."""

    encoding: str = ""
    delimiter: str = ""  # One of `DELIMITERS`.
    header_line: int | None = None  # Counted from 1, or 0 for a table with no header.
    as_text: bool = False
    offset: int = 0  # How many rows of a table to skip.


@dataclass
class Preview:
    kind: Literal["table", "text", "image", "archive", "none"]
    notes: list[str] = field(default_factory=list)
    text: str = ""
    preamble: list[str] = field(default_factory=list)  # The lines above a table's header.
    columns: list[str] = field(default_factory=list)
    types: list[str] = field(default_factory=list)
    rows: list[list[str]] = field(default_factory=list)
    total_rows: int | None = None
    whole: bool = False  # No row or line of the file is left out.
    encoding: str = ""
    delimiter: str = ""
    has_more: bool = False  # Rows follow these, and a larger offset may reach them.
    pictures: dict[tuple[int, int], str] = field(
        default_factory=dict
    )  # Embedded images as data URLs, by row and column.

    def truncated(self) -> "Preview":
        if len(self.columns) > COLUMNS:
            self.notes.append(f"These are the first {COLUMNS} of {len(self.columns):,} columns.")
        self.columns, self.types = [cell(name) for name in self.columns[:COLUMNS]], self.types[:COLUMNS]
        self.rows = [[cell(value) for value in row[:COLUMNS]] for row in self.rows]
        return self


def cell(value: Any) -> str:
    """Return a value as the text of a cell, shortened if need be. Strings such as `007` and `1,5` stay as written."""
    if isinstance(value, dict | list | bool):
        value = json.dumps(value, ensure_ascii=False, default=cell)
    text = "" if value is None else f"<{format_size(len(value))}>" if isinstance(value, bytes) else str(value)
    text = text if len(text) <= CELL_CHARACTERS else text[:CELL_CHARACTERS] + "…"
    return text.encode(errors="replace").decode()
