"""The conditions of `subset --where`: comparisons of a column with a value, joined by `and`."""

import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal

from caching.errors import WarmsetError, quoted

_QUOTED = r"""'[^']*'|"[^"]*"|`[^`]*`"""
_CONDITION = re.compile(
    rf"""\s*+(?P<column>{_QUOTED}|[^=!<>'"`]+?)
    (?:\s*+(?P<sign>==?|!=|<>|<=|>=|<|>)\s*+(?P<value>{_QUOTED}|(?![=<>!'"`])(?:(?!\s(?:and|or)(?:\s|$))[^=<>&|])*)
    |\s++(?P<among>in|not\s+in)\s*+[(\[](?P<values>(?:{_QUOTED}|[^'"`()\[\]])*)[)\]])
    \s*+(?:and\s(?=\s*+\S)|&&?(?=\s*+\S)|$)""",
    re.VERBOSE | re.IGNORECASE,
)
_ITEM = re.compile(rf"\s*({_QUOTED}|[^,\s][^,]*)")
_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,4})?", re.ASCII)
_PADDED = re.compile(r"0\d")  # As in the id 007.
_WITH_COMMA = re.compile(r"[-+]?\d[\d.]*,\d[\d,.]*")
_ISO_DATE = re.compile(r"\d{4}-\d\d")
_NO_VALUE = {"", "na", "n/a", "#n/a", "nan", "null", "none"}
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class Incomparable(Exception):
    """A cell cannot be compared as the condition asks. The message says why."""


@dataclass(frozen=True)
class _Value:
    text: str
    is_quoted: bool

    @property
    def number(self) -> Decimal | None:
        return Decimal(self.text) if not self.is_quoted and _NUMBER.fullmatch(self.text) else None


@dataclass(frozen=True)
class Condition:
    column: str
    sign: str  # "=", "!=", or one of `_ORDERS`.
    values: tuple[_Value, ...]

    def holds_for(self, cells: Sequence[str]) -> bool:
        """Return whether a row passes. It has several `cells` if its value is a list, and then one must match."""
        if self.sign in _ORDERS:
            return any(self._is_in_order(cell.strip(), self.values[0]) for cell in cells)
        found = any(_is_equal(cell.strip(), value) for cell in cells or [""] for value in self.values)
        return found == (self.sign == "=")

    def values_in(self, cells: Sequence[str]) -> set[str]:
        """Return those of the condition's values that the row has. A value to order by counts as had."""
        had = (
            v for v in self.values if self.sign in _ORDERS or any(_is_equal(cell.strip(), v) for cell in cells or [""])
        )
        return {value.text for value in had}

    def _is_in_order(self, cell: str, value: _Value) -> bool:
        if cell.lower() in _NO_VALUE:
            return False
        if moment := _moment(value.text):
            if not (own := _moment(cell)):
                raise Incomparable(f"{quoted(cell)} is not a date like 2024-01-31")
            return bool(_ORDERS[self.sign](own, moment))
        if (number := value.number) is None:
            if _NUMBER.fullmatch(cell) and not value.is_quoted:
                raise Incomparable(f"{cell} is a number, and the condition's {quoted(value.text)} is not")
            return bool(_ORDERS[self.sign](cell, value.text))
        if not _NUMBER.fullmatch(cell):
            raise Incomparable(f"{quoted(cell)} is not a number like 1234.5")
        return bool(_ORDERS[self.sign](Decimal(cell), number))


def parse_conditions(texts: Sequence[str]) -> list[Condition]:
    conditions = []
    for text in texts:
        position = 0
        while position < len(text) or not position:
            match = _CONDITION.match(text, position)
            if not match or not (condition := _condition(match)):
                raise WarmsetError(
                    "invalid_condition",
                    f"{quoted(text)} is not a condition. Write it like label = cat, age >= 18 and site != 'St Mary', "
                    "or label in (cat, dog). There is no `or`, and a decimal mark is a point.",
                )
            conditions.append(condition)
            position = match.end()
    return conditions


def _condition(match: re.Match[str]) -> Condition | None:
    column = _value(match["column"]).text
    if match["among"]:
        values = tuple(map(_value, _ITEM.findall(match["values"])))
        return Condition(column, "=" if match["among"].lower() == "in" else "!=", values) if values else None
    value, sign = _value(match["value"]), {"==": "=", "<>": "!="}.get(match["sign"], match["sign"])
    if not value.is_quoted and (not value.text or _WITH_COMMA.fullmatch(value.text)):
        return None
    return Condition(column, sign, (value,)) if column else None


def _value(written: str) -> _Value:
    written = written.strip()
    return _Value(written[1:-1], True) if re.fullmatch(_QUOTED, written) else _Value(written, False)


def _moment(text: str) -> datetime | None:
    """Return an ISO date or time. One with no time zone counts as UTC."""
    try:
        moment = datetime.fromisoformat(text) if _ISO_DATE.match(text) else None
    except ValueError:
        return None
    return moment and moment.replace(tzinfo=moment.tzinfo or UTC)


def _is_equal(cell: str, value: _Value) -> bool:
    if cell != value.text and (moment := _moment(value.text)):
        return _moment(cell) == moment
    if cell == value.text or value.is_quoted:
        return cell == value.text
    if value.text.lower() in ("true", "false"):
        return cell.lower() == value.text.lower()
    if (number := value.number) is None or _PADDED.match(cell) or _PADDED.match(value.text):
        return False
    if _WITH_COMMA.fullmatch(cell):
        raise Incomparable(f"{quoted(cell)} is not a number like 1234.5")
    return bool(_NUMBER.fullmatch(cell)) and Decimal(cell) == number
