"""The dialog for any change that takes rights away. It lists what depends on them, and offers a handover."""

from collections.abc import Callable, Mapping
from typing import Any

from django import forms
from django.db.models import Q
from django.http import HttpResponse

from hub.actions.access.handovers import Handover
from hub.models import Membership, Orphan, Team, User
from hub.web import dialogs, fields
from hub.web.base import Request

_MOST_ROWS = 50
_MOST_SUCCESSORS = 1000


def ask(
    request: Request,
    title: str,
    user: User,
    change: Callable[..., str],
    form: Mapping[str, forms.Field] | None = None,
    *,
    team: Team | None = None,
    after: str = "",
    heading: str = "What depends on this",
    **options: Any,
) -> HttpResponse:
    """Like `dialogs.ask`, for a change to the rights of `user`, in `team` or on the whole hub.

    `change` takes a `Handover` and the form's fields, and returns the message for its success. For the preview, it is
    called without the fields. `after` is the next page.
    """
    change(preview := Handover(dry_run=True))
    form = dict(form or {})
    # A successor who was chosen is checked even if the list has become empty since.
    if any(each.movable for each in preview.affected) or request.POST.get("hand_to"):
        nobody = {} if preview.needs_successor else {"": "Nobody"}
        hint = "It then acts with their rights. What breaks and is not handed over shows under Needs attention."
        owns = any(each.kind == Orphan.Kind.OWNERSHIP for each in preview.affected)
        successors = _successors(request.user, user, team, people_only=owns)
        form["hand_to"] = fields.choice("Hand over to", nobody | successors, hint)

    def do(hand_to: str = "", **typed: Any) -> dialogs.Done:
        handover = Handover(hand_to)
        return dialogs.Done(summary(change(handover, **typed), handover), after)

    options |= {
        "heading": heading,
        "rows": [
            (Orphan.Kind(each.kind).label, each.name.removeprefix(f"{each.kind} "), each)
            for each in preview.affected[:_MOST_ROWS]
        ],
        "more_rows": len(preview.affected[_MOST_ROWS:]),
        "warnings": preview.warnings,
    }
    return dialogs.ask(request, title, do, form, template="dialogs/handover.html", **options)


def summary(message: str, handover: Handover) -> str:
    """Return the message, followed by what became of the things that depended on the person."""
    sentences = [message]
    if handed := sum(each.handed_over for each in handover.affected):
        sentences.append(f"Handed over to {handover.to}: {handed:,}.")
    if orphaned := sum(each.orphaned for each in handover.affected):
        sentences.append(f"Left under Needs attention: {orphaned:,}.")
    return " ".join(sentences + handover.warnings)


def _successors(actor: User, user: User, team: Team | None, *, people_only: bool) -> dict[str, str]:
    """Return the user's teammates and the administrators, each with a label that gives their roles."""
    teams = [team.id] if team else list(user.roles)
    teammates = Membership.objects.filter(team__in=teams).values("user")
    people = User.objects.with_roles_for(actor).filter(Q(id__in=teammates) | Q(is_admin=True)).exclude(id=user.id)
    labels = {}
    for person in (people.filter(is_service=False) if people_only else people)[:_MOST_SUCCESSORS]:
        roles = [f"{held.role} of {held.team.name}" for held in person.memberships.all() if held.team_id in teams]
        kind = ["administrator"] * person.is_admin + ["service account"] * person.is_service
        labels[person.username] = f"{person.username} ({', '.join(kind + roles)})"
    return labels
