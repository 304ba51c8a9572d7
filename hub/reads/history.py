"""Reading long histories."""

from collections.abc import Iterator
from typing import TypeVar

from django.db.models import Model, QuerySet

Row = TypeVar("Row", bound=Model)


def in_batches(rows: QuerySet[Row]) -> Iterator[Row]:
    """Newest first. No cursor stays open while a slow client reads: on SQLite that would hold up every writer."""
    rest = rows = rows.order_by("-pk")
    while batch := list(rest[:500]):
        yield from batch
        rest = rows.filter(pk__lt=batch[-1].pk)


def newest(rows: QuerySet[Row], start: int, stop: int, *, below: int | None = None) -> list[Row]:
    """`rows[start:stop]`, for a long history in falling order of ids. `below` is a known bound on those ids.

    A database finds all the rows that match before it sorts them. If those are many, the recent ones fill the page.
    """
    last = below or rows.model._default_manager.order_by("-pk").values_list("pk", flat=True).first() or 0
    recent = list(rows.filter(pk__gt=last - 100 * stop)[start:stop])
    return recent if len(recent) == stop - start or last <= 100 * stop else list(rows[start:stop])
