"""Pages of the API's lists.

`next` is an integer. In a list by id it is the last row's id. Any other place does not fit in an integer, so it is
kept for a day, beside the replies to idempotent requests, and `next` is its number.
"""

import secrets
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from django.db import IntegrityError, transaction

from caching.errors import WarmsetError
from hub import crypto
from hub.models import Reply, User
from hub.reads.paging import Ordered, Rows


@dataclass(frozen=True)
class Cursors:
    """One user's places in one list."""

    user: User
    path: str

    def save(self, name: str, place: Any) -> int:
        tries = 5
        while True:
            number = 2**30 + secrets.randbelow(2**30)  # Far from what a caller who counts rows would send.
            try:
                with transaction.atomic():
                    Reply.objects.create(**self._row(name, number), sealed=crypto.seal(place))
                return number
            except IntegrityError:
                if not (tries := tries - 1):
                    raise

    def load(self, name: str, number: int) -> Any:
        if row := Reply.objects.filter(**self._row(name, number)).first():
            return crypto.unseal(row.sealed, "The place in this list")
        raise WarmsetError(
            "invalid_cursor",
            "`after` must be the `next` of a page of this list that you read within the last day. "
            "Start again without `after`.",
        )

    def _row(self, name: str, number: int) -> dict[str, Any]:
        return {"user": self.user, "key": f"cursor {number}", "request": crypto.fingerprint(f"{self.path} {name}")}


@dataclass(frozen=True)
class Page:
    """A handler returns one, and `operation` reads it."""

    read: Callable[[Cursors], dict[str, Any]]


def page(rows: Rows, *, limit: int, after: int) -> Page:
    def read(cursors: Cursors) -> dict[str, Any]:
        ordered, key = Ordered.of(rows), [after] if after else None
        if after and not ordered.is_by_id:
            began, key = cursors.load(ordered.name, after)
            ordered = Ordered.of(rows, began)
        found = ordered.after(key, limit + 1)
        if len(found) <= limit:
            return {"results": found, "next": None}
        last = ordered.key_of(found[limit - 1])
        following = last[0] if ordered.is_by_id else cursors.save(ordered.name, [ordered.began, last])
        return {"results": found[:limit], "next": following}

    return Page(read)


def moving_page(keys: Iterable[Any], rows_of: Callable[[list[Any]], dict[Any, Any]], *, limit: int, after: int) -> Page:
    """For an order that changes and leaves no history, such as by last use. The first page fixes it for the rest.

    `keys` names all the rows, in order. `rows_of` gives, by key, those of some keys that are still in the list.
    """

    def read(cursors: Cursors) -> dict[str, Any]:
        snapshot, start = cursors.load("place", after) if after else (None, 0)
        order = cursors.load("order", snapshot) if snapshot else list(keys)
        results: list[Any] = []
        while not results and start < len(order):
            rows = rows_of(wanted := order[start : start + limit])
            results, start = [rows[key] for key in wanted if key in rows], start + limit
        if start >= len(order):
            return {"results": results, "next": None}
        return {"results": results, "next": cursors.save("place", [snapshot or cursors.save("order", order), start])}

    return Page(read)
