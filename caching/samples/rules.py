"""What a split or a subset is told about its samples."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from fractions import Fraction
from typing import Any

from caching.errors import WarmsetError, quoted
from caching.manifests.folder_index import type_of
from caching.manifests.globs import Globs
from caching.samples.conditions import parse_conditions
from caching.samples.pairs import PAIRINGS

FOLDER = "folder"  # As a column's name, it means a sample's folder, unless the table has such a column.
TABLE_TYPES = ("csv", "tsv", "txt", "jsonl", "ndjson", "parquet", "json")
MAX_TABLE_BYTES = 16 * 2**30
MAX_SIDES = 20


@dataclass(frozen=True)
class SampleRules:
    """The constructor validates them, as far as it can without the version."""

    pair_by: str = ""
    table: str = ""
    file_columns: Sequence[str] = ()
    group_by: str = ""
    stratify_by: str = ""
    where: Sequence[str] = ()
    shared: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.pair_by and self.pair_by not in PAIRINGS:
            raise _invalid(f"Files are paired by {' or '.join(PAIRINGS)}, not by {quoted(self.pair_by)}.")
        if self.table and type_of(self.table.rpartition("/")[2]) not in TABLE_TYPES:
            endings = ", ".join(f".{each}" for each in TABLE_TYPES)
            raise _invalid(f"{quoted(self.table)} cannot be the table. Its name must end in one of: {endings}.")
        columns = {self.group_by, self.stratify_by} - {"", FOLDER}
        if not self.table and (columns or self.where or self.file_columns):
            advice = f", or group or stratify by {FOLDER}" * bool(columns)
            raise _invalid(f"A column belongs to a table. Name it with --table{advice}.")
        parse_conditions(self.where)
        Globs(self.shared)

    @classmethod
    def among(cls, options: Mapping[str, Any]) -> "SampleRules":
        return cls(**{name: options[name] for name in SAMPLE_OPTIONS if options.get(name)})


SAMPLE_OPTIONS = [field.name for field in fields(SampleRules)]


def parse_shares(texts: Sequence[str]) -> list[Fraction]:
    """Return each side's share. They are written as 80% or 80, or all as fractions such as 0.8."""
    if not 2 <= len(texts) <= MAX_SIDES:
        raise _invalid(f"A split has 2 to {MAX_SIDES} sides, each with a share, such as 80 and 20.")
    numbers = []
    for text in texts:
        match = re.fullmatch(r"\s*(\d{1,9}(?:\.\d{0,9})?|\.\d{1,9})\s*%?\s*", text, re.ASCII)
        if not match or not Fraction(match[1]):
            raise _invalid(f"{quoted(text)} is not a side's share. Write it like 80%, 80 or 0.8.")
        numbers.append(Fraction(match[1]))
    if (total := sum(numbers)) != 100 and (total != 1 or "%" in "".join(texts)):
        raise _invalid(
            f"The shares add up to {float(total):g}. Make them add up to 100, so that every sample has a side."
        )
    return [number / total for number in numbers]


def _invalid(detail: str) -> WarmsetError:
    return WarmsetError("invalid_split", detail)
