"""Taking access from a whole team, which ends the pins, rules, follows and runs that needed it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from django.db import transaction
from django.db.models import Q

from hub.actions.access.dependents import Dependent, FollowedSource, KeepWarmRule, RunningRun, pins_among
from hub.errors import Conflict
from hub.models import Follow, Orphan, Pin, Rule, Run, User
from hub.reads import dependents

Effects = list[dependents.Dependent]  # What a change ends or breaks, each described for the person who makes it.
_NONE = Q(pk__in=[])


@contextmanager
def taking_access(
    actor: User, effects: Effects | None, *, pins: Q = _NONE, rules: Q = _NONE, follows: Q = _NONE, runs: Q = _NONE
) -> Iterator[None]:
    """Wrap the change, in its transaction. Whatever it breaks among these rows becomes an orphan at once.

    A description of each is added to `effects`.
    """

    def broken() -> dict[tuple[str, str, int], Dependent]:
        things = (
            *map(FollowedSource, Follow.objects.filter(follows).select_related("dataset__team", "user")),
            *map(KeepWarmRule, Rule.objects.filter(rules).select_related("dataset__team", "cluster", "user")),
            *pins_among(Pin.objects.filter(pins)),
            *map(RunningRun, Run.objects.filter(runs, state=Run.State.RUNNING).select_related("user", "cluster")),
        )
        return {
            (each.orphan.kind, each.orphan.name, each.orphan.user_id): each
            for each in things
            if each.lacks(each.orphan.user) and each.becomes_orphan(each.orphan.user)
        }

    before = broken()
    yield
    for key, each in broken().items():
        if key not in before:
            if effects is not None:
                effects.append(_described(each, actor))
            each.leave(actor, each.orphan.user)
    Pin.objects.filter(pins).delete_invisible()


def preview(change: Callable[[Effects], object]) -> Effects:
    """Return what the change would affect. It is made, and rolled back. One that is refused affects nothing."""
    with suppress(Conflict), transaction.atomic():
        change(effects := Effects())
        transaction.set_rollback(True)
        return effects
    return []


def _described(thing: Dependent, viewer: User) -> dependents.Dependent:
    orphan = thing.orphan
    kind, effect = Orphan.Kind(orphan.kind).label.lower(), thing.effect(orphan.user)
    if not thing.is_visible_to(viewer):
        return dependents.Dependent(f"A {kind} that you may not see", effect)
    what = orphan.name if orphan.run_id else f"a {kind} of {orphan.name}"
    return dependents.Dependent(f"{orphan.user.username} has {what}", effect, orphan.get_absolute_url())
