"""The pages that show caches."""

from datetime import datetime

from django.db.models import QuerySet
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import render

from hub import downloads, traffic
from hub.models import Cache, Eviction, Holding, KeptFiles, Placement, Team, Traffic, User
from hub.reads import health, periods, placements, space, usage
from hub.reads.evictions import kept_files_lifetime
from hub.reads.history import in_batches
from hub.web import charts, trends
from hub.web.base import Request, filters, page, paged
from hub.web.overview import DAYS

_CAUSES = ["stale", "pressure", "room", "quota", "drain", "asked", "deleted", "replaced"]
_NAMED = 12


def find(user: User, name: str) -> Cache:
    return Cache.objects.visible_to(user).prefetch_related("mounts__cluster").named(name)


@page
def cache_list(request: Request) -> HttpResponse:
    caches = paged(request, Cache.objects.visible_to(request.user).active().prefetch_related("mounts__cluster"))
    splits, figures = space.by_state(caches.rows), usage.by_cache(caches.rows, periods.last_days(DAYS))
    rows = [(cache, splits[cache.id], figures[cache.id]) for cache in caches]
    return render(request, "caches/list.html", {"page": caches, "caches": rows, "days": DAYS})


@page
def cache(request: Request, name: str) -> HttpResponse:
    user, found = request.user, find(request.user, name)
    span = trends.range_of(request)
    lifetime = span.period.from_no_earlier_than(found.created_at)
    colours = trends.team_colours(user)
    datasets = space.by_dataset(found, user)
    teams = space.by_team(datasets)
    under_way = found.jobs.unfinished().filter(kind__in=["fill", "prune", "evict", "remove", "discard"])
    exceeded = health.exceeded_quotas(user, [found])
    context = {
        "cache": found,
        "split": space.by_state([found])[found.id],
        "range": span,
        **trends.traffic(Traffic.objects.filter(cache=found), span.period),
        "levels": trends.levels(found, lifetime),
        "team_levels": trends.space_by_team(colours, Holding.objects.filter(cache=found), lifetime),
        "icicle": charts.icicle(teams, datasets, {team.name: colour for team, colour in colours.items()}),
        "teams": teams[:_NAMED],
        "datasets": datasets[:_NAMED],
        "more_datasets": len(datasets[_NAMED:]),
        "placements": placements.with_lease_counts(placements.seen_by(user).filter(cache=found)[:6]),
        "kept": _kept_files(user, found),
        "routes": found.routes.select_related("peer") if user.is_admin else None,
        "workers": health.workers_of(found),
        "concerns": list(health.concerns_on(user, [found], exceeded, health.unserved_queues())),
        "quotas": found.quotas.filter(team__in=Team.objects.visible_to(user)).select_related("team"),
        "evictions": _evictions(user, found)[:5],
        "in_progress": under_way.exists(),
    }
    return render(request, "caches/cache.html", context)


@traffic.csv_export
@page
def evictions(request: Request, name: str) -> HttpResponseBase:
    found, cause = find(request.user, name), filters(request, "cause")["cause"]
    rows = _evictions(request.user, found).filter(**{"cause": cause} if cause else {})
    if "csv" in request.GET:
        lines = ([e.created_at, e.placement.version.ref, e.cause, e.reason, e.freed_bytes] for e in in_batches(rows))
        return downloads.table(f"evictions-{found.name}.csv", ["at", "ref", "cause", "reason", "freed_bytes"], lines)
    context = {"cache": found, "page": paged(request, rows), "causes": _CAUSES, "cause": cause}
    return render(request, "caches/evictions.html", context)


def _kept_files(user: User, cache: Cache) -> list[tuple[KeptFiles, datetime]]:
    """Return the newest sets of files kept from failed fills, each with the time at which it expires."""
    seen = KeptFiles.objects.holding().filter(cache=cache, placement__in=Placement.objects.visible_to(user))
    newest = seen.select_related("placement__version__dataset__team").order_by("-id")[:_NAMED]
    return [(kept, kept.created_at + kept_files_lifetime(cache)) for kept in newest]


def _evictions(user: User, cache: Cache) -> QuerySet[Eviction]:
    return (
        Eviction.objects.visible_to(user)
        .filter(placement__cache=cache)
        .select_related("placement__version__dataset__team")
    )
