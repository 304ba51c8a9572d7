"""Choosing which of a cluster's caches to read a version from, or to fill."""

import random
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

from django.db.models import Count, QuerySet

from caching.manifests import minhash
from hub.errors import Conflict
from hub.models import Cache, Cluster, Mount, Placement, RunInput, Version
from hub.models.placements import PARTIAL, PlacementQuerySet
from hub.models.prepared import prepared

_MAX_COMPARED = 500


def mounts_for(cluster: Cluster, version: Version, *, new: bool = True, parts: bool = False) -> list[Mount]:
    """Return the cluster's mounts, with the best for this version first.

    `new` means that the caller may start a fill, and so need not settle for a copy on a cache that is down. `parts`
    means that it can use a part of the version.
    """
    mounts = _live_mounts(cluster.id)
    for mount in mounts:
        mount.cluster = cluster
    if not mounts:
        raise Conflict(
            "no_cache",
            f"Cluster {cluster.name} has no cache. An administrator adds one: "
            f"warmset cache add NAME --cluster {cluster.name} --root DIR --capacity SIZE",
        )
    if len(mounts) == 1:
        return mounts
    live = Placement.objects.filter(cache__in=[m.cache_id for m in mounts]).present()
    states = dict(live.filter(version=version).values_list("cache", "state"))
    if parts or not new:
        with_part = live.filter(version__part_of=version).exclude(state=Placement.State.FAILED)
        lacking = (c for c in with_part.values_list("cache", flat=True) if states.get(c) in (None, "failed"))
        states |= dict.fromkeys(lacking, PARTIAL)
    leases = RunInput.objects.leasing().filter(version=version).values_list("placement__cache").annotate(Count("id"))
    lease_counts, is_hit = dict(leases.order_by()), Placement.State.READY in states.values()
    fill_rank = _fill_ranker(version, live.exclude(state=Placement.State.FAILED) if new and not is_hit else live.none())

    def sort_key(mount: Mount) -> tuple[Any, ...]:
        cache, state = mount.cache, states.get(mount.cache_id)
        present, healthy = state not in (None, Placement.State.FAILED), not cache.is_down
        if not new:
            return state == Placement.State.READY, present, state is not None, healthy, -lease_counts.get(cache.id, 0)
        usable = not cache.draining and not version.dataset.privacy_problem_on(cache)
        tie_break = (-lease_counts.get(cache.id, 0),) if present else fill_rank(cache)
        return usable, healthy, state == Placement.State.READY, present, tie_break

    random.shuffle(mounts)  # Runs that start together do not yet see each other's leases.
    return sorted(mounts, key=sort_key, reverse=True)


@prepared
def _live_mounts(cluster_id: int) -> QuerySet[Mount]:
    return Mount.objects.filter(cluster=cluster_id, cache__removed_at=None).select_related("cache")


def _fill_ranker(version: Version, live: PlacementQuerySet) -> Callable[[Cache], tuple[Any, ...]]:
    """Return a sort key for caches that lack the version.

    Among those that are large enough, it prefers one that already has most of the version's files, and then the one
    that would have the most room left.
    """
    sketches: dict[int, list[bytes]] = defaultdict(list)
    queued: Counter[int] = Counter()
    related = live.filter(version__dataset__team=version.dataset.team_id)[:_MAX_COMPARED]
    for cache_id, sample in related.values_list("cache", "version__sketch"):
        sketches[cache_id].append(bytes(sample))
    for cache_id, size in live.filter(state=Placement.State.QUEUED).values_list("cache", "version__bytes"):
        queued[cache_id] += size

    def fill_rank(cache: Cache) -> tuple[Any, ...]:
        cached_share = minhash.overlap(bytes(version.sketch), sketches[cache.id])
        left = cache.free_bytes - queued[cache.id] - version.bytes * (1 - cached_share)
        return cache.capacity_bytes >= version.bytes, round(cached_share, 1) if cached_share >= 0.5 else 0, left

    return fill_rank
