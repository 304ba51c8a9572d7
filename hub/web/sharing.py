"""A dataset's Access tab, and the dialogs that share it."""

from typing import Any

from django.contrib import messages
from django.http import HttpResponse

from hub import names
from hub.actions.access import sharing
from hub.models import Dataset, Role, Team
from hub.reads.sharing import access_warnings, who_can_still_read
from hub.web import fields
from hub.web.base import Request, action, filters, page
from hub.web.datasets import find, tab
from hub.web.dialogs import Done, Outcome, ask


@page
def access(request: Request, team: str, name: str) -> HttpResponse:
    dataset = find(request.user, team, name)
    request.user.require_role(dataset.team, Role.VIEWER, "see who may read a dataset")
    return tab(
        request, dataset, "access", teams=dataset.shared_with.all(), cautions=access_warnings(dataset, request.user)
    )


@action
def share(request: Request, team: str, name: str) -> HttpResponse:
    dataset = _owned(request, team, name)

    def do(audience: str, group: str) -> Outcome:
        _, job = sharing.share(request.user, dataset.full_name, audience, group or None)
        return job or Done(f"{dataset.full_name} is shared with {audience}.")

    known = [names.EVERYONE, *fields.names(Team.objects.visible_to(request.user).exclude(id=dataset.team_id))]
    form = {
        "audience": fields.text("Share with", "A team's name, or everyone.", suggest=known),
        "group": fields.optional(
            "POSIX group", "The number of a group that all its readers are in, if teams share nodes."
        ),
    }
    lead = "They can then browse, cache and run on every version. They cannot change it."
    return ask(request, f"Share {dataset.full_name}", do, form, button="Share", back=_back(dataset), lead=lead)


@action
def unshare(request: Request, team: str, name: str) -> HttpResponse:
    dataset, audience = _owned(request, team, name), filters(request, "with")["with"]

    def do() -> Outcome:
        changed, job = sharing.unshare(request.user, dataset.full_name, audience)
        readers = who_can_still_read(changed, audience)
        if job:  # Its own message only says that the caches have caught up.
            messages.success(request, readers)
        return job or Done(f"Stopped sharing with {audience or 'anyone'}. {readers}")

    lead = who_can_still_read(dataset, audience)
    if not dataset.public or audience.lower() in ("", names.EVERYONE):
        lead += " Everyone else loses it at once, also on the caches: their running jobs may fail, and their pins go."
    options: dict[str, Any] = {"template": "dialogs/dependents.html", "lead": lead, "danger": True}
    options["dependents"] = sharing.preview_unshare(request.user, dataset.full_name, audience)
    title = f"Stop sharing with {audience or 'anyone'}"
    return ask(request, title, do, button="Stop sharing", back=_back(dataset), **options)


def _owned(request: Request, team: str, name: str) -> Dataset:
    dataset = find(request.user, team, name)
    request.user.require_role(dataset.team, Role.OWNER, "change who may read a dataset")
    return dataset


def _back(dataset: Dataset) -> str:
    return f"{dataset.get_absolute_url()}access/"
