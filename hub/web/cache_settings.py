"""Dialogs that add, change and remove caches."""

from typing import Any

from django import forms
from django.http import HttpResponse, HttpResponseRedirect
from django.shortcuts import render

from caching.units import format_duration, format_size
from hub.actions.caches import caches
from hub.actions.maintenance import cycle, policy_previews
from hub.models import Cache, Cluster, Job, Team
from hub.reads import cache_dependents
from hub.web import fields
from hub.web.base import Request, admin_action, signed_in
from hub.web.caches import find
from hub.web.dialogs import Done, ask


@admin_action
def add(request: Request) -> HttpResponse:
    form = {
        "name": fields.text("Name"),
        "cluster": fields.choice("Cluster", fields.names(Cluster.objects.all())),
        "root": fields.text("Root folder", "As the cache's workers see it. It needs hard links.", limit=1024),
        "capacity": fields.size("Capacity", "Such as 500GB or 1.5TiB."),
        **_export_fields(),
    }
    return ask(
        request,
        "Add a cache",
        lambda **typed: caches.add_cache(request.user, **typed)[1],
        form,
        button="Add cache",
        back="/caches/",
    )


@admin_action
def policy(request: Request, name: str) -> HttpResponse:
    """Start a dry run of a new policy. Nothing changes until the user chooses `apply` on the result."""
    cache = find(request.user, name)
    form = _policy_fields(cache)

    def do(**typed: Any) -> Job:
        return cycle.start_prune(request.user, cache.name, dry_run=True, policy=_changed(form, typed))

    lead = "You see what the new policy would evict before anything changes."
    return ask(
        request,
        f"Policy of {cache.name}",
        do,
        form,
        button="Preview",
        back=cache.get_absolute_url(),
        lead=lead,
        columns=True,
    )


@signed_in("POST", admin=True)
def apply(request: Request, id: int) -> HttpResponse:
    """Apply what a dry run tried, or show a new plan if that one no longer holds."""
    job = policy_previews.start_apply(request.user, id)
    if not request.htmx:
        return HttpResponseRedirect(f"{job.get_absolute_url()}?follow")
    assert job.cache
    title = f"Set a quota on {job.cache.name}" if job.args["quota"] else f"Policy of {job.cache.name}"
    context = {"title": title, "job": job, "back": job.cache.get_absolute_url(), "frame": "dialogs/bare.html"}
    return render(request, "dialogs/job.html", context)


@admin_action
def export(request: Request, name: str) -> HttpResponse:
    cache = find(request.user, name)
    form, mount = _export_fields(), cache.mounts.all()[0]
    form["nfs"].initial, form["mount"].initial, form["trusted"].initial = mount.nfs, mount.folder, cache.trusted
    form["nfs_version"].initial, form["nfs_options"].initial = mount.nfs_version, mount.nfs_options

    def do(**typed: Any) -> Done:
        typed["mount"] = typed["mount"] or str(cache.on_disk().export)
        caches.change_cache(request.user, cache.name, **_changed(form, typed))
        return Done(f"Changed cache {cache.name}.")

    return ask(request, f"How nodes reach {cache.name}", do, form, button="Save", back=cache.get_absolute_url())


@admin_action
def quota(request: Request, name: str) -> HttpResponse:
    cache = find(request.user, name)

    def do(**typed: str) -> Job:
        return cycle.start_prune(request.user, cache.name, dry_run=True, quota=typed)

    form = {
        "team": fields.choice("Team", fields.names(Team.objects.all())),
        "size": fields.size("Quota", "Such as 2TB, or none."),
    }
    lead = "If the team holds more, its least recently used versions are evicted. You see which first."
    return ask(
        request, f"Set a quota on {cache.name}", do, form, button="Preview", back=cache.get_absolute_url(), lead=lead
    )


@admin_action
def check(request: Request, name: str) -> HttpResponse:
    cache = find(request.user, name)
    return ask(
        request,
        f"Check {cache.name}",
        lambda: caches.start_check(request.user, cache.name),
        button="Check now",
        back=cache.get_absolute_url(),
        lead="A worker reads a file from the cache's disk, and then over NFS.",
    )


@admin_action
def remove(request: Request, name: str) -> HttpResponse:
    cache = find(request.user, name)

    def do(force: bool) -> Done:
        caches.remove_cache(request.user, cache.name, force=force)
        return Done(f"Removed cache {cache.name}.", "/caches/")

    form = {"force": fields.flag("Forget what it holds", "Only for a volume that is lost for good.")}
    lead = "It must be empty: drain it first, in its policy. Its folder is left as it is."
    return ask(
        request,
        f"Remove {cache.name}",
        do,
        form,
        button="Remove cache",
        back=cache.get_absolute_url(),
        template="dialogs/dependents.html",
        dependents=cache_dependents.of_removal(cache),
        lead=lead,
        danger=True,
    )


def _export_fields() -> dict[str, forms.Field]:
    return {
        "nfs": fields.optional(
            "NFS address", "Where ROOT/export is served: HOST:/PATH or HOST:PORT:/PATH.", limit=1024
        ),
        "nfs_version": fields.optional("NFS version", "Such as 3 or 4.1. By default, the newest NFS 4.", limit=8),
        "nfs_options": fields.optional("More mount options", "Such as nconnect=8,rsize=1048576.", limit=500),
        "mount": fields.optional(
            "Folder on the nodes", "Where they mount that. The default is ROOT/export.", limit=1024
        ),
        "trusted": fields.flag(
            "Trust its nodes",
            "On an external cache, anybody there may then read private datasets that have no POSIX group.",
        ),
    }


def _policy_fields(cache: Cache) -> dict[str, forms.Field]:
    grace = "auto" if cache.grace_seconds is None else format_duration(cache.grace_seconds)
    last_copy = {"hold": "Hold it", "keep": "Save it to the store, then evict"}
    return {
        "capacity": fields.size("Capacity", "Such as 500GB or 1.5TiB.", initial=format_size(cache.capacity_bytes)),
        "stale_after": fields.duration(
            "Stale after", "Evict what is unused this long.", initial=format_duration(cache.stale_after_seconds)
        ),
        "high_watermark": fields.text("High watermark", "Above this, evict ...", initial=f"{cache.high_watermark}%"),
        "low_watermark": fields.text("Low watermark", "... down to this.", initial=f"{cache.low_watermark}%"),
        "grace": fields.duration("Grace", "Spare what was used this recently.", initial=grace),
        "last_copy": fields.choice(
            "Last copy", last_copy, "One that its source cannot rebuild.", initial=cache.last_copy
        ),
        "draining": fields.flag("Drain", "Take no new versions, and evict all that can go.", initial=cache.draining),
    }


def _changed(form: dict[str, forms.Field], typed: dict[str, Any]) -> dict[str, Any]:
    """Return only the fields that the user edited.

    Sizes and times are shown rounded, so saving the others would alter them.
    """
    return {name: value for name, value in typed.items() if value != form[name].initial}
