"""What every kind of table has: rows to read, and a way to write some of them unchanged."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from caching.errors import WarmsetError, quoted

MAX_RECORD_CHARACTERS = 2**24
Cells = list[str]  # One value as text, or each item of a list, or none for a null.
T = TypeVar("T")


class TableRow(NamedTuple):
    place: int  # Its line, or its number from 1. See `Table.place_name`.
    cells: Mapping[str, Cells]


class Table(ABC):
    """A table in a local file. It is read from the start each time, and never held in memory."""

    place_name = "row"
    columns: Sequence[str]

    def __init__(self, file: Path, path: str) -> None:
        self.file = file
        self.path = path  # In the version.
        self.notes: list[str] = []

    @abstractmethod
    def rows(self, columns: Sequence[str]) -> Iterator[TableRow]:
        """Yield each row's values in these columns."""

    @abstractmethod
    def write(self, target: Path, kept: Iterable[int]) -> None:
        """Write the table with only these rows. They are counted from 0, in the order of `rows`, and sorted."""

    def column(self, name: str) -> str | None:
        """Return the column that a person means by `name`, whatever its letter case and outer spaces."""
        if name in self.columns:
            return name
        alike = [each for each in self.columns if each.strip().casefold() == name.strip().casefold()]
        return alike[0] if len(alike) == 1 else None

    def require_column(self, name: str) -> str:
        if (column := self.column(name)) is None:
            raise self.no_column(name)
        return column

    def unique_columns(self, among_first: int | None = None) -> list[str]:
        """Return the columns whose name no other column has. Only those can be read."""
        return [name for name in self.columns[:among_first] if self.columns.count(name) == 1]

    def no_column(self, name: str) -> WarmsetError:
        return self.error(f"It has no column {quoted(name)}. Choose one of: {self.listed_columns()}.")

    def listed_columns(self) -> str:
        return ", ".join(quoted(name[:60]) for name in self.columns[:40]) + ", ..." * (len(self.columns) > 40)

    def error(self, detail: str) -> WarmsetError:
        return WarmsetError("invalid_table", f"{quoted(self.path)} cannot be used as the table. {detail}")


def cells_of(value: Any) -> Cells:
    """Return a JSON or Parquet value as text."""
    if value is None:
        return []
    if isinstance(value, list):
        return [_text_of(item) for item in value if item is not None]
    return [_text_of(value)]


def _text_of(value: Any) -> str:
    if isinstance(value, bytes):
        # Pictures from one encoder begin alike, and the text must still tell them apart.
        return ascii(value)[2:-1] if len(value) <= 250 else f"sha256:{sha256(value).hexdigest()}"
    text = json.dumps(value, default=str) if isinstance(value, dict | list | bool) else str(value)
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def picked(items: Iterable[T], numbers: Iterable[int]) -> Iterator[T]:
    """Yield the items with these numbers, which are sorted."""
    numbered = enumerate(items)
    for wanted in numbers:
        yield next(item for number, item in numbered if number == wanted)
