"""A dataset's Versions tab, the comparison of two versions, and a version's dialogs."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import render

from hub import traffic
from hub.actions import deletion, undeletion
from hub.actions.eviction import last_copies
from hub.models import Dataset, Role, Version
from hub.reads import datasets as reads
from hub.reads import dependents, lineage, placements
from hub.reads.rows import changed_rows
from hub.web.base import Request, action, number, page, paged
from hub.web.datasets import find, find_version, tab
from hub.web.dialogs import Done, ask

_MOST_CHOICES, _CHANGES = 100, 100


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
    recipes = lineage.recipes_of(request.user, rows.rows)
    versions = [(each, placed[each.id], each.origin_for(request.user), recipes.get(each.id)) for each in rows]
    deleted = [
        each
        for each in dataset.versions.exclude(deleted_at=None).order_by("-deleted_at")[:10]
        if undeletion.recoverable_until(each)
    ]
    return tab(request, dataset, "versions", page=rows, versions=versions, in_progress=in_progress, deleted=deleted)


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
        return tab(request, dataset, "compare", old=old, new=new, version=new, choices=choices(dataset))
    kind = request.GET.get("kind", "")
    diff = reads.diff_page(old, new, after=request.GET.get("after", ""), limit=_CHANGES, kind=kind)
    return render(request, "datasets/changes.html", {"diff": diff, "old": old, "new": new, "kind": kind})


@traffic.bulk
@page
def compare_rows(request: Request, team: str, name: str) -> HttpResponse:
    old, new = (find_version(request.user, team, name, number(request, side)) for side in ("old", "new"))
    table = changed_rows(old, new, request.GET.get("path", ""))
    changes = [(row.kind, zip(row.old or row.new or (), row.new or row.old or (), strict=True)) for row in table.rows]
    return render(request, "datasets/rows.html", {"table": table, "changes": changes})


@action
def keep(request: Request, team: str, name: str, number: int) -> HttpResponse:
    version = find_version(request.user, team, name, number)
    request.user.require_role(version.dataset.team, Role.MEMBER, "keep a version")
    return ask(
        request,
        f"Save {version.ref} to the store",
        lambda: last_copies.start_keep(request.user, version.ref),
        button="Save",
        back=history_url(version),
        lead="Its files are copied into the hub's store, so that it no longer needs its source.",
    )


@action
def delete(request: Request, team: str, name: str, number: int) -> HttpResponse:
    version = find_version(request.user, team, name, number)
    request.user.require_role(version.dataset.team, Role.OWNER, "delete a version")
    is_last = not version.dataset.versions.filter(deleted_at=None).exclude(id=version.id).exists()

    def do() -> Done:
        deletion.delete_version(request.user, version.ref)
        return Done(f"Deleted {version.ref}.", "/datasets/" if is_last else history_url(version))

    lead = f"It goes with its tags and cached copies. Its source is not touched. {undeletion.promise()}"
    lead += " It is the only version, so the dataset and its card go too." * is_last
    options: dict[str, Any] = {"template": "dialogs/dependents.html", "lead": lead, "danger": True}
    options["dependents"] = found = dependents.of_deletion(request.user, version.dataset, version)
    options["blocked"] = any(each.blocks for each in found)
    return ask(request, f"Delete {version.ref}", do, button="Delete version", back=history_url(version), **options)


def history_url(version: Version) -> str:
    return f"{version.dataset.get_absolute_url()}versions/"
