"""A dataset's Versions tab, the comparison of two versions, and a version's dialogs."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import render

from hub import traffic
from hub.actions import deletion
from hub.actions.catalog import datasets
from hub.actions.eviction import last_copies
from hub.models import Dataset, Role, User, Version
from hub.reads import datasets as reads
from hub.reads import dependents, placements
from hub.web import fields
from hub.web.base import Request, action, number, page, paged
from hub.web.datasets import find, tab
from hub.web.dialogs import Done, ask

_MOST_CHOICES, _CHANGES = 100, 100


def find_version(user: User, team: str, name: str, number: int) -> Version:
    return Dataset.objects.visible_to(user).resolve(f"{team}/{name}@v{number}")


def choices(dataset: Dataset) -> list[int]:
    """Return the version numbers for a menu, or none if there are too many."""
    numbers = list(dataset.versions.filter(deleted_at=None).values_list("number", flat=True)[: _MOST_CHOICES + 1])
    return numbers if len(numbers) <= _MOST_CHOICES else []


@page
def history(request: Request, team: str, name: str) -> HttpResponse:
    dataset = find(request.user, team, name)
    rows = paged(
        request, dataset.versions.filter(deleted_at=None).select_related("created_by").prefetch_related("tags")
    )
    placed = placements.by_version(request.user, rows.rows)
    in_progress = any(placement.is_changing for there in placed.values() for placement in there)
    versions = [(version, placed[version.id], version.origin_for(request.user)) for version in rows]
    return tab(request, dataset, "versions", page=rows, versions=versions, in_progress=in_progress)


@traffic.bulk_fragment
@page
def compare(request: Request, team: str, name: str) -> HttpResponse:
    """Compare two versions.

    A diff reads both manifests in full, so the page loads first and htmx then fetches the changes.
    """
    user, dataset = request.user, find(request.user, team, name)
    live = dataset.versions.filter(deleted_at=None)
    new = find_version(user, team, name, number(request, "new")) if number(request, "new") else live.first()
    if not new:
        return tab(request, dataset, "compare")
    earlier = live.filter(number__lt=new.number).first() or new
    old = find_version(user, team, name, number(request, "old", earlier.number))
    if not request.htmx:
        return tab(request, dataset, "compare", old=old, new=new, choices=choices(dataset))
    kind = request.GET.get("kind", "")
    diff = reads.diff_page(old, new, after=request.GET.get("after", ""), limit=_CHANGES, kind=kind)
    return render(request, "datasets/changes.html", {"diff": diff, "old": old, "new": new, "kind": kind})


@action
def tag(request: Request, team: str, name: str, number: int) -> HttpResponse:
    version = find_version(request.user, team, name, number)
    request.user.require_role(version.dataset.team, Role.MEMBER, "tag a version")

    def do(tag: str) -> Done:
        datasets.tag_version(request.user, version.ref, tag)
        return Done(f"{tag} now names {version.ref}.")

    hint = "If another version has this tag, it moves here. Runs that have started keep their version."
    form = {"tag": fields.text("Tag", hint, suggest=fields.names(version.dataset.tags.all()[:100]))}
    return ask(request, f"Tag {version.ref}", do, form, button="Set tag", back=_back(version))


@action
def keep(request: Request, team: str, name: str, number: int) -> HttpResponse:
    version = find_version(request.user, team, name, number)
    request.user.require_role(version.dataset.team, Role.MEMBER, "keep a version")
    return ask(
        request,
        f"Save {version.ref} to the store",
        lambda: last_copies.start_keep(request.user, version.ref),
        button="Save",
        back=_back(version),
        lead="Its files are copied into the hub's store, so that it no longer needs its source.",
    )


@action
def delete(request: Request, team: str, name: str, number: int) -> HttpResponse:
    version = find_version(request.user, team, name, number)
    request.user.require_role(version.dataset.team, Role.OWNER, "delete a version")
    is_last = not version.dataset.versions.filter(deleted_at=None).exclude(id=version.id).exists()

    def do() -> Done:
        deletion.delete_version(request.user, version.ref)
        return Done(f"Deleted {version.ref}.", "/datasets/" if is_last else _back(version))

    lead = "It goes for good, with its tags and cached copies. Its source is not touched."
    lead += " It is the only version, so the dataset and its card go too." * is_last
    options: dict[str, Any] = {"template": "dialogs/dependents.html", "lead": lead, "danger": True}
    options["dependents"] = found = dependents.of_deletion(request.user, version.dataset, version)
    options["blocked"] = any(each.blocks for each in found)
    return ask(request, f"Delete {version.ref}", do, button="Delete version", back=_back(version), **options)


def _back(version: Version) -> str:
    return f"{version.dataset.get_absolute_url()}versions/"
