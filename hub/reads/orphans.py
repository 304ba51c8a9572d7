"""The orphans that the dashboard lists under "Needs attention"."""

from collections.abc import Iterator
from typing import NamedTuple

from hub.models import Orphan, User
from hub.models.orphans import OrphanQuerySet

_MOST_ON_OVERVIEW = 5


class OrphanConcern(NamedTuple):
    title: str
    detail: str
    about: Orphan | None
    actions: list[tuple[str, str]]  # The label and address of each dialog that deals with it.


def seen_by(user: User) -> OrphanQuerySet:
    return Orphan.objects.visible_to(user).unresolved().select_related("user", "team", "dataset__team")


def concern(orphan: Orphan) -> OrphanConcern:
    actions = [("Take over", f"/orphans/{orphan.id}/take-over/")] if orphan.can_take_over else []
    if orphan.token_id:
        actions.append(("Revoke", f"/account/tokens/{orphan.token_id}/revoke/"))
    return OrphanConcern(orphan.title, orphan.detail, orphan, [*actions, ("Dismiss", f"/orphans/{orphan.id}/dismiss/")])


def concerns(user: User) -> Iterator[OrphanConcern]:
    found = list(seen_by(user)[: _MOST_ON_OVERVIEW + 1])
    yield from map(concern, found[:_MOST_ON_OVERVIEW])
    if found[_MOST_ON_OVERVIEW:]:
        detail = "More was left behind by people who lost their rights."
        yield OrphanConcern("There are more orphans", detail, None, [("See all orphans", "/orphans/")])
