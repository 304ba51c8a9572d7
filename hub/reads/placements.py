"""Listing placements for the dashboard and the API."""

from collections import defaultdict
from collections.abc import Sequence

from django.db.models import Count, Exists, F, OuterRef, QuerySet, Window
from django.db.models.functions import RowNumber

from caching.errors import WarmsetError
from hub.models import Cache, Cluster, Dataset, Pin, Placement, RunInput, User, Version
from hub.models.placements import PlacementQuerySet


def seen_by(user: User) -> PlacementQuerySet:
    return Placement.objects.visible_to(user).present().detailed()


def with_lease_counts(placements: QuerySet[Placement] | list[Placement]) -> list[Placement]:
    """Return the placements as a list, with `leases` set on each to the number of runs that lease it."""
    rows = RunInput.objects.leasing().values_list("placement").annotate(Count("run", distinct=True)).order_by()
    leases, found = dict(rows), list(placements)
    for placement in found:
        placement.leases = leases.get(placement.id, 0)
    return found


def by_version(user: User, versions: Sequence[Version]) -> dict[int, list[Placement]]:
    found = defaultdict(list)
    for placement in with_lease_counts(
        seen_by(user).filter(version__in=[v.id for v in versions]).order_by("cache__name")
    ):
        found[placement.version_id].append(placement)
    return found


def on_cluster(placements: Sequence[Placement], cluster: Cluster | None) -> list[Placement]:
    return [p for p in placements if cluster and any(m.cluster_id == cluster.id for m in p.cache.mounts.all())]


def best_clusters(user: User, ref: str = "") -> list[Cluster]:
    """Return the user's clusters, in the order in which a form offers them. Each has `has_cache`.

    First come those where the version is ready, then those with a cache that can take a fill, then those with any.
    """
    caches = Cache.objects.active().filter(mounts__cluster=OuterRef("pk"))
    fillable = caches.up().filter(draining=False)
    try:
        version = Dataset.objects.visible_to(user).resolve(ref)
        holding = caches.up().filter(placements__version=version, placements__state=Placement.State.READY)
    except WarmsetError:
        holding = fillable
    clusters = Cluster.objects.visible_to(user).annotate(has_cache=Exists(caches))
    return list(clusters.order_by(Exists(holding).desc(), Exists(fillable).desc(), "-has_cache", "name"))


def versions(user: User, *, q: str = "", team: str = "", cluster: str = "", state: str = "") -> QuerySet[Version]:
    """Return the versions that have a placement shown as `state`, or in any state if that is empty.

    The state `all` also includes versions with no placement.
    """
    found = Version.objects.visible_to(user)
    found = found.filter(dataset__in=Dataset.objects.matching(q)) if q else found
    found = found.filter(dataset__team__name__iexact=team) if team else found
    if state != "all":
        there = Placement.objects.visible_to(user).present().on(user, cluster, "")
        found = found.filter(id__in=(there.shown_as(state) if state else there).values("version"))
    return found.select_related("dataset__team").order_by("dataset__team__name", "dataset__name", "-number")


def next_to_evict(user: User, *, each: int) -> list[Placement]:
    """Return the `each` least recently used unprotected placements of every cache, in the order that they go stale."""
    free = Placement.objects.visible_to(user).filter(state=Placement.State.READY, hold="")
    free = free.exclude(id__in=Pin.objects.in_force().values("placement"))
    free = free.exclude(id__in=RunInput.objects.leasing().values("placement"))
    ranked = free.alias(rank=Window(RowNumber(), partition_by=F("cache"), order_by="last_used_at")).filter(
        rank__lte=each
    )
    chosen = Placement.objects.filter(id__in=ranked.order_by().values("id"))
    return sorted(chosen.select_related("version__dataset__team", "cache"), key=lambda p: p.stale_at or p.idle_since)
