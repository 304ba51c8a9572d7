"""Which of a cluster's caches a version should be read from, or go to."""

import random
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

from django.db.models import Count

from caching import sketch
from hub.errors import Conflict
from hub.models import Cache, Cluster, Mount, Placement, RunInput, Version
from hub.models.placements import PlacementQuerySet

_MOST_COMPARED = 500


def mounts_for(cluster: Cluster, version: Version, *, new: bool = True) -> list[Mount]:
    """Best first. `new` says that the caller may start a fill, and so need not settle for a copy that is down."""
    mounts = list(cluster.mounts.filter(cache__removed_at=None).select_related("cache"))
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
    leases = RunInput.objects.leasing().filter(version=version).values_list("placement__cache").annotate(Count("id"))
    busy, is_hit = dict(leases.order_by()), Placement.State.READY in states.values()
    prospect = _prospects(version, live.exclude(state=Placement.State.FAILED) if new and not is_hit else live.none())

    def merit(mount: Mount) -> tuple[Any, ...]:
        cache, state = mount.cache, states.get(mount.cache_id)
        coming, healthy = state not in (None, Placement.State.FAILED), not cache.is_down
        if not new:
            return state == Placement.State.READY, coming, state is not None, healthy, -busy.get(cache.id, 0)
        usable = not cache.draining and not version.dataset.refusal_on(cache)
        standing = (-busy.get(cache.id, 0),) if coming else prospect(cache)
        return usable, healthy, state == Placement.State.READY, coming, standing

    random.shuffle(mounts)  # Runs that start together do not yet see each other's leases.
    return sorted(mounts, key=merit, reverse=True)


def _prospects(version: Version, live: PlacementQuerySet) -> Callable[[Cache], tuple[Any, ...]]:
    """Ranks caches that lack the version: where most of it already is, else where most room would be left."""
    sketches: dict[int, list[bytes]] = defaultdict(list)
    queued: Counter[int] = Counter()
    related = live.filter(version__dataset__team=version.dataset.team_id)[:_MOST_COMPARED]
    for cache_id, sample in related.values_list("cache", "version__sketch"):
        sketches[cache_id].append(bytes(sample))
    for cache_id, size in live.filter(state=Placement.State.QUEUED).values_list("cache", "version__bytes"):
        queued[cache_id] += size

    def prospect(cache: Cache) -> tuple[Any, ...]:
        there = sketch.overlap(bytes(version.sketch), sketches[cache.id])
        left = cache.free_bytes - queued[cache.id] - version.bytes * (1 - there)
        return cache.capacity_bytes >= version.bytes, round(there, 1) if there >= 0.5 else 0, left

    return prospect
