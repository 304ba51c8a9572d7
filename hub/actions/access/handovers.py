"""Lowering someone's rights, and handing what depends on those rights to a successor."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from hub.actions import orphaning
from hub.actions.access import dependents
from hub.actions.access.dependents import Dependent, LastOwnership
from hub.errors import Conflict
from hub.models import Follow, Orphan, Pin, Rule, SignInLink, Team, User

_MOST_REASONS = 5


@dataclass(frozen=True)
class Affected:
    """One thing that a change affects, as the person who makes the change may see it."""

    kind: str
    name: str
    effect: str  # If it is not handed over.
    movable: bool
    handed_over: bool
    orphaned: bool


@dataclass
class Handover:
    """The terms of a change to someone's rights. The action that makes the change fills in the last three fields."""

    to: str = ""  # The successor's name.
    dry_run: bool = False
    affected: list[Affected] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    needs_successor: bool = False  # Without one, the change is refused.


@contextmanager
def transaction_for(handover: Handover) -> Iterator[None]:
    """Open a transaction, which a dry run rolls back. A preview thus comes from the change itself."""
    with transaction.atomic():
        yield
        if handover.dry_run:
            transaction.set_rollback(True)


def lock_people(username: str, handover: Handover, *, admins: bool = False) -> list[User]:
    """Lock the person and the successor, so that neither loses rights meanwhile. Call this before locking a team."""
    wanted = Q(username__iexact=username) | Q(username__iexact=handover.to)
    rows = User.objects.filter(wanted | Q(is_admin=True) if admins else wanted)
    return list(rows.select_for_update(no_key=True).order_by("id"))


def lock_teams_of(user: User) -> list[Team]:
    """Lock the user's teams, so that of two last owners who leave at once, the second is seen to be the last."""
    return [Team.objects.lock(team_id) for team_id in sorted(user.memberships.values_list("team", flat=True))]


@contextmanager
def changing_rights(actor: User | None, user: User, handover: Handover, *, closing: bool = False) -> Iterator[None]:
    """Wrap a change to the user's rights. Whatever it breaks is then handed over, or left as an orphan.

    With `closing`, that includes what was broken before. The caller is in a transaction, and has locked the people.
    """
    successor = _successor(actor, user, handover.to) if actor and handover.to else None
    before = _fresh(user)
    earlier = {each: _damage(each, before) for each in dependents.of(before)}
    # The actor may be giving up their own rights, so ask now. They cannot pass on what they could not do themselves.
    visible = {each for each in earlier if actor and each.is_visible_to(actor)}
    movable = {each for each in visible if actor and each.movable and not each.unfit(actor)}
    yield
    after = _fresh(user)
    broken = [each for each, was in earlier.items() if _damage(each, after) not in ("", "" if closing else was)]
    if actor and not actor.is_admin and (last := next((e for e in broken if isinstance(e, LastOwnership)), None)):
        handover.needs_successor = True
        refusal = f"Team {last.team.name} would have no owner. Hand it over, or make someone else an owner first."
        if not successor and not handover.dry_run:
            raise Conflict("last_owner", refusal)
        handover.warnings += [] if successor else [refusal]
    if successor:
        _give(actor, [each for each in broken if each in movable], successor)
    for each in broken:
        handed, seen = bool(successor) and each in movable, each in visible
        name = each.orphan.name if seen else "one that you cannot see"
        effect, orphaned = each.effect(after), not handed and each.becomes_orphan(after)
        handover.affected.append(Affected(each.orphan.kind, name, effect, each in movable, handed, orphaned))
        if not handed and not handover.dry_run:
            each.leave(actor, after)
    Pin.objects.filter(user=user).delete_invisible()
    if closing or (before.is_admin and not after.is_admin):
        _cancel_links(actor, user, handover)


def _cancel_links(actor: User | None, maker: User, handover: Handover) -> None:
    """Delete the sign-in links that a person has made for others, since the person could use them too."""
    links = SignInLink.objects.live().filter(created_by=maker).exclude(user=maker)
    if names := sorted(set(links.values_list("user__username", flat=True))):
        whom = ", ".join(names) if actor and actor.is_admin else "others"
        handover.warnings.append(
            f"The sign-in links that {maker.username} made for {whom} stop working. Make new ones."
        )
        links.delete()


def retry_stopped(user: User) -> None:
    """Have the scheduler try the user's stopped rules and follows now, since the user has gained rights."""
    orphans = Orphan.objects.filter(user=user)
    Follow.objects.filter(id__in=orphans.values("follow")).update(due_at=timezone.now())
    Rule.objects.filter(id__in=orphans.values("rule")).update(due_at=timezone.now())


def _successor(actor: User, user: User, name: str) -> User:
    successor = User.objects.named(name, seen_by=actor)
    if successor == user:
        raise Conflict("handover_refused", f"{user.username} cannot be their own successor. Choose someone else.")
    return successor


def _give(actor: User | None, things: list[Dependent], successor: User) -> None:
    """Give the successor all of these, or raise. The caller's transaction then undoes the whole change."""
    reasons = []
    for each in things:
        if reason := each.unfit(successor):
            reasons.append(reason)
        else:
            each.give(successor)
            orphaning.log(actor, "handover.give", each.orphan, to=successor.username)
    if reasons:
        listed = " ".join(list(dict.fromkeys(reasons))[:_MOST_REASONS])
        raise Conflict(
            "handover_refused",
            f"Nothing was changed, because {successor.username} cannot take over everything. {listed} "
            "Give them those rights, or choose someone else.",
        )


def _damage(thing: Dependent, user: User) -> str:
    return thing.effect(user) if thing.lacks(user) else ""


def _fresh(user: User) -> User:
    """Return the user without cached roles."""
    return User.objects.get(id=user.id)
