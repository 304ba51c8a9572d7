"""Listing placements for the dashboard and the API."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from functools import reduce
from operator import attrgetter, or_
from typing import Any, NamedTuple

from django.db.models import Count, Exists, F, IntegerField, OuterRef, Q, QuerySet, Window
from django.db.models.functions import Coalesce, RowNumber

from caching.errors import WarmsetError
from hub.errors import NotFound
from hub.models import Cache, Cluster, Dataset, Grant, Mount, Pin, Placement, Quota, RunInput, User, Version
from hub.models.placements import PlacementQuerySet
from hub.models.prepared import prepared, set_prefetched
from hub.reads import references


def seen_by(user: User) -> PlacementQuerySet:
    return Placement.objects.visible_to(user).present().detailed()


def detailed_placement(viewer: User, placement_id: int) -> Placement:
    """Return a placement with all that `PlacementQuerySet.detailed` loads. Clients that wait for a fill poll this."""
    if not (found := _visible_placement(viewer, placement_id)):
        raise NotFound(f"There is no placement {placement_id}. See them with `warmset status`.")
    load_mounts_and_pins(found)
    return found[0]


def load_mounts_and_pins(placements: list[Placement]) -> None:
    mounts, pins = mounts_of([p.cache_id for p in placements]), _pins([p.id for p in placements])
    for placement in placements:
        set_prefetched(placement.cache, "mounts", [mount for mount in mounts if mount.cache_id == placement.cache_id])
        set_prefetched(placement, "pins", [pin for pin in pins if pin.placement_id == placement.id])


@prepared
def _visible_placement(viewer: User, placement_id: int) -> QuerySet[Placement]:
    return Placement.objects.visible_to(viewer).detailed().prefetch_related(None).filter(id=placement_id)


@prepared
def mounts_of(caches: list[int]) -> QuerySet[Mount]:
    return Mount.objects.filter(cache__in=caches).select_related("cluster")


@prepared
def _pins(placements: list[int]) -> QuerySet[Pin]:
    return Pin.objects.filter(placement__in=placements).select_related("user")


def with_lease_counts(placements: QuerySet[Placement] | list[Placement]) -> list[Placement]:
    """Return the placements as a list, with `leases` set on each to the number of runs that lease it."""
    rows = RunInput.objects.leasing().values_list("placement").annotate(Count("run", distinct=True)).order_by()
    leases, found = dict(rows), list(placements)
    for placement in found:
        placement.leases = leases.get(placement.id, 0)
    return found


def by_version(user: User, versions: Sequence[Version]) -> dict[int, list[Placement]]:
    """Return the placements of each version, and of its parts."""
    found = defaultdict(list)
    for placement in with_lease_counts(
        seen_by(user).of_versions([v.id for v in versions]).order_by("cache__name", "id")
    ):
        found[placement.version.whole.id].append(placement)
    return found


def on_cluster(placements: Sequence[Placement], cluster: Cluster | None) -> list[Placement]:
    return [p for p in placements if cluster and any(m.cluster_id == cluster.id for m in p.cache.mounts.all())]


def best_clusters(user: User, ref: str = "", *, to_fill: bool = False) -> list[Cluster]:
    """Return the user's clusters, in the order in which a form offers them. Each has `has_cache`.

    A cluster ranks higher if the version is ready there, if a team of its readers is granted it and it has a large
    enough cache, and if it has a cache that can take a fill. With `to_fill`, one that lacks the version is preferred.
    """
    caches = Cache.objects.active().filter(mounts__cluster=OuterRef("pk"))
    fillable = caches.up().filter(draining=False)
    preferences: list[Any] = []
    with suppress(WarmsetError):
        version = references.resolve(user, ref)
        has_it = Exists(caches.up().filter(placements__version=version, placements__state=Placement.State.READY))
        large_enough = fillable.filter(capacity_bytes__gte=version.least_space or version.bytes)
        granted = Grant.objects.filter(team__in=version.dataset.audience()).values("cluster")
        suits = Exists(large_enough.filter(mounts__cluster__in=granted))
        preferences = [suits, ~has_it] if to_fill else [has_it, suits]
        preferences.append(Exists(large_enough))
    preferences.append(Exists(fillable))
    clusters = Cluster.objects.visible_to(user).annotate(has_cache=Exists(caches))
    return list(clusters.order_by(*(each.desc() for each in preferences), "-has_cache", "name"))


def versions(user: User, *, q: str = "", team: str = "", cluster: str = "", state: str = "") -> QuerySet[Version]:
    """Return the versions that have a placement shown as `state`, or in any state if that is empty.

    The state `all` also includes versions with no placement.
    """
    found = Version.objects.visible_to(user)
    found = found.filter(dataset__in=Dataset.objects.matching(q)) if q else found
    found = found.filter(dataset__team__name__iexact=team) if team else found
    if state != "all":
        there = Placement.objects.visible_to(user).present().on(user, cluster, "")
        there = there.shown_as(state) if state else there
        found = found.filter(
            id__in=there.values_list(Coalesce("version__part_of", "version", output_field=IntegerField()))
        )
    return found.select_related("dataset__team").order_by("dataset__team__name", "dataset__name", "-number")


class UpcomingEviction(NamedTuple):
    placement: Placement
    at: datetime
    limit: str  # The limit for which it may go as soon as its grace ends. If this is empty, it goes when it is stale.


def next_to_evict(user: User, exceeded: Sequence[Quota], *, each: int) -> list[UpcomingEviction]:
    """Return the `each` oldest unprotected placements of every cache and `exceeded` quota, soonest first."""
    free = Placement.objects.visible_to(user).filter(state=Placement.State.READY, hold="")
    free = free.exclude(id__in=Pin.objects.in_force().values("placement"))
    free = free.exclude(id__in=RunInput.objects.leasing().values("placement"))
    pairs = {(quota.cache_id, quota.team_id) for quota in exceeded}
    over_quota = reduce(or_, (Q(cache=cache, version__dataset__team=team) for cache, team in pairs), Q(pk__in=[]))

    def oldest(rows: QuerySet[Placement], *groups: str) -> Q:
        rank = Window(RowNumber(), partition_by=[F(group) for group in groups], order_by="last_used_at")
        return Q(id__in=rows.alias(rank=rank).filter(rank__lte=each).order_by().values("id"))

    def upcoming(placement: Placement) -> UpcomingEviction:
        cache = placement.cache
        is_over_quota = (cache.id, placement.version.dataset.team_id) in pairs
        limit = "its team's quota" if is_over_quota else "the watermark" if cache.nearly_full else ""
        seconds = min(cache.effective_grace_seconds, cache.stale_after_seconds) if limit else cache.stale_after_seconds
        return UpcomingEviction(placement, placement.idle_since + timedelta(seconds=seconds), limit)

    chosen = oldest(free, "cache") | oldest(free.filter(over_quota), "cache", "version__dataset__team")
    found = Placement.objects.filter(chosen).select_related("version__dataset__team", "cache")
    return sorted(map(upcoming, found), key=attrgetter("at"))
