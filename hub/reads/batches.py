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
