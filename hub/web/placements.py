"""The matrix of versions by clusters, and the dialogs that its cells open. `?ref=` and `?cache=` select a cell."""

from collections.abc import Callable
from typing import Any

from django import forms
from django.db.models import Count, Q
from django.http import HttpResponse
from django.shortcuts import render

from hub.actions.caches import pins, placements
from hub.actions.eviction import evictions
from hub.actions.fills import dry_runs
from hub.actions.maintenance import verification
from hub.errors import Conflict
from hub.models import Cluster, Dataset, Placement, Team
from hub.reads import placements as reads
from hub.web import defaults, fields
from hub.web.base import Request, action, filters, page, paged, signed_in
from hub.web.dialogs import Done, Outcome, ask

_STATES = {"": "Cached somewhere", "ready": "Ready", "filling": "Filling", "queued": "Queued", "failed": "Failed"}
_STATES |= {"partial": "Partial", "cancelled": "Cancelled", "unavailable": "Unavailable"}


@page
def matrix(request: Request) -> HttpResponse:
    user, chosen = request.user, filters(request, "q", "team", "cluster", "state")
    caches = Count("mounts", filter=Q(mounts__cache__removed_at=None))
    clusters = Cluster.objects.visible_to(user).annotate(caches=caches).order_by("name")
    columns = [clusters.named(chosen["cluster"])] if chosen["cluster"] else clusters
    versions = paged(request, reads.versions(user, **chosen))
    placed = reads.by_version(user, versions.rows)
    context = {
        "page": versions,
        "rows": [(version, [(c, reads.on_cluster(placed[version.id], c)) for c in columns]) for version in versions],
        "in_progress": any(placement.is_changing for there in placed.values() for placement in there),
        "columns": columns,
        "clusters": clusters,
        "teams": Team.objects.filter(id__in=Dataset.objects.visible_to(user).values("team")),
        "states": _STATES | {"all": "All versions"},
        "chosen": chosen,
    }
    return render(request, "placements/matrix.html", context)


@action
def warm(request: Request) -> HttpResponse:
    version = placements.version_to_cache(request.user, request.GET.get("ref", ""), "warm a version")
    usable = Cluster.objects.visible_to(request.user).filter(mounts__isnull=False, mounts__cache__removed_at=None)
    if not (clusters := [cluster.name for cluster in defaults.clusters_with_a_cache(request.user, version.ref)]):
        raise Conflict("no_cache", "Your teams have no cluster with a cache. Ask an administrator to grant one.")

    def do(cluster: str, copies: int | None = None, packed: bool = False) -> Done:
        found = placements.replicate(request.user, version.ref, copies or 1, cluster=cluster, packed=packed)
        placed = [placement for placement, _ in found]
        if down := next((p.cache for p in placed if p.cache.is_down), None):
            return Done(f"{version.ref} is requested on {cluster}, but unavailable while cache {down.name} is down.")
        ready = all(p.is_ready for p in placed)
        packs = " Its small files are kept as packs too." * packed
        return Done(f"{version.ref} {'was already' if ready else 'is being'} cached on {cluster}.{packs}")

    form, back = {"cluster": fields.choice("Cluster", clusters)}, version.dataset.get_absolute_url()
    if usable.count() > len(clusters):  # One of them has several caches.
        hint = "Runs are spread over the copies. The plan below is for the first."
        form["copies"] = forms.IntegerField(label="Copies", help_text=hint, min_value=1, initial=1, required=False)
    if not version.dataset.packed:
        hint = "Streams, PyTorch datasets and local copies then read them much faster. They take their space twice."
        form["packed"] = fields.flag("Also keep small files as packs", hint)
    options: dict[str, Any] = {"template": "placements/warm.html", "version": version}
    return ask(request, f"Cache {version.ref}", do, form, button="Cache it", back=back, **options)


@signed_in("POST")
def preview(request: Request) -> HttpResponse:
    chosen: dict[str, Any] = {"cluster": request.POST.get("cluster"), "packed": "packed" in request.POST}
    job = dry_runs.start_preview(request.user, request.GET.get("ref", ""), **chosen)
    return render(request, "jobs/progress.html", {"job": job})


@action
def pin(request: Request) -> HttpResponse:
    def do(ref: str, **options: str) -> Done:
        pins.pin(request.user, ref, **options)
        return Done(f"{ref} is pinned.")

    form = {
        "reason": fields.optional("Reason", "For whoever wonders why it is still there.", limit=1000),
        "until": fields.duration(
            "Until", "A date such as 2031-03-03, or a time such as 7d. Empty: until you unpin it.", required=False
        ),
    }
    return _ask(
        request, placements.find_shared, "Pin", do, form, lead="A pinned version is never evicted automatically."
    )


@action
def unpin(request: Request) -> HttpResponse:
    def do(ref: str, cache: str) -> Done:
        pins.unpin(request.user, ref, cache=cache)
        return Done(f"{ref} is unpinned.")

    lead = "This removes your pin. If you have none and own the dataset, it removes the others'."
    return _ask(request, placements.find_shared, "Unpin", do, lead=lead)


@action
def cancel(request: Request) -> HttpResponse:
    def do(ref: str, cache: str) -> Done:
        placements.cancel(request.user, ref, cache=cache)
        return Done(f"Stopped caching {ref}.")

    lead = "Runs that wait for it will fail. The files that it has already checked are kept for the next fill."
    return _ask(request, placements.find_shared, "Stop caching", do, lead=lead, danger=True)


@action
def evict(request: Request) -> HttpResponse:
    def do(ref: str, **options: Any) -> Outcome:
        return evictions.start_evict(request.user, ref, **options)

    if _find(request, placements.find, "Evict").state == Placement.State.FAILED:
        lead = "The fill that did not finish is no longer listed, and the files that it kept are deleted."
        form = {"force": fields.flag("Force", "Even if it is pinned.")}
        return _ask(request, placements.find, "Dismiss", do, form, lead=lead, danger=True)
    form = {
        "force": fields.flag("Force", "Even if it is pinned, or the last copy; for administrators, even if in use.")
    }
    lead = "The copy is removed from this cache. The version stays in the catalog, and the next run caches it again."
    return _ask(request, placements.find, "Evict", do, form, lead=lead, danger=True)


@action
def evict_packs(request: Request) -> HttpResponse:
    def do(ref: str, cache: str) -> Outcome:
        return evictions.start_evict_packs(request.user, ref, cache=cache)

    found, verb = _find(request, placements.find, "Evict"), "Evict packs"
    lead = "The plain files stay, and running jobs turn to them."
    lead += " The dataset's packing is on, so its next run packs it again." * found.version.dataset.packed
    ref, cache, back = found.version.ref, found.cache.name, found.get_absolute_url()
    title = f"Evict the packs of {ref} on {cache}"
    return ask(request, title, lambda: do(ref, cache), button=verb, back=back, lead=lead, danger=True)


@action
def verify(request: Request) -> HttpResponse:
    def do(ref: str, **options: Any) -> Outcome:
        return verification.start_verify(request.user, ref, **options)

    form = {"repair": fields.flag("Repair", "Fetch damaged files again.", initial=True)}
    return _ask(
        request, placements.find, "Verify", do, form, lead="Every cached file is read, and checked by its hash."
    )


def _find(request: Request, find: Callable[..., Placement], verb: str) -> Placement:
    asked = filters(request, "ref", "cache")
    return find(request.user, asked["ref"], f"{verb.lower()} a version", cache=asked["cache"])


def _ask(
    request: Request,
    find: Callable[..., Placement],
    verb: str,
    do: Callable[..., Outcome],
    form: Any = None,
    **options: Any,
) -> HttpResponse:
    found = _find(request, find, verb)
    ref, cache = found.version.ref, found.cache.name
    title, back = f"{verb} {ref} on {cache}", found.get_absolute_url()
    return ask(request, title, lambda **typed: do(ref, cache=cache, **typed), form, button=verb, back=back, **options)
