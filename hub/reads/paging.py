"""Paging by key: a page begins after a row's place in the order, so rows that come or go shift no others."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db.models import F, Q, QuerySet
from django.utils import timezone

from hub.reads.history import newest

# Its order must be by values that never change and are never null. Where they do change, give a function that orders
# the rows as they stood at a moment.
Rows = QuerySet | Callable[[datetime], QuerySet]
Key = list[Any]  # A row's values in the order's fields, as JSON can hold them.


@dataclass(frozen=True)
class Ordered:
    rows: QuerySet
    order: list[str]
    began: str  # When the first page was read. Later pages pass it on.

    @classmethod
    def of(cls, rows: Rows, began: str = "") -> "Ordered":
        moment = datetime.fromisoformat(began) if began else timezone.now()
        rows = rows(moment) if callable(rows) else rows
        order = list(map(str, rows.query.order_by or rows.model._meta.ordering))
        return cls(rows, order if {"id", "-id"} & set(order) else [*order, "id"], moment.isoformat())

    @property
    def is_by_id(self) -> bool:
        return self.order in (["id"], ["-id"])

    @property
    def name(self) -> str:
        """A key means something only in lists of the same name."""
        return " ".join([self.rows.model._meta.label, *self.order])

    def after(self, key: Key | None, count: int, *, history: bool = False) -> list[Any]:
        """`history` is for a long list in falling order of ids."""
        rows = self._beyond(key, self.order)
        return newest(rows, 0, count, below=key[0] if key else None) if history else list(rows[:count])

    def before(self, key: Key, count: int) -> list[Any]:
        """Nearest first."""
        return list(self._beyond(key, [name[1:] if name[0] == "-" else f"-{name}" for name in self.order])[:count])

    def key_of(self, row: Any) -> Key:
        values = (getattr(row, f"page_key_{n}") for n in range(len(self.order)))
        return [value.isoformat() if isinstance(value, datetime) else value for value in values]

    def _beyond(self, key: Key | None, order: list[str]) -> QuerySet:
        rows = self.rows.annotate(**{f"page_key_{n}": F(name.lstrip("-")) for n, name in enumerate(order)})
        if key:
            same, beyond = Q(), Q()
            for n, (name, value) in enumerate(zip(order, key, strict=True)):
                beyond |= same & Q(**{f"page_key_{n}__{'lt' if name[0] == '-' else 'gt'}": value})
                same &= Q(**{f"page_key_{n}": value})
            rows = rows.filter(beyond)
        return rows.order_by(*order)
