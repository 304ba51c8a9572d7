"""How much of some versions each cluster has cached, from rows alone."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from caching import sketch
from hub.models import Cache, Cluster, Dataset, Mount, Placement, User, Version

_MOST_COMPARED = 2000


@dataclass(frozen=True)
class Holding:
    version: Version
    cache: Cache | None
    state: str | None
    cached_bytes: int
    estimated: bool = False


@dataclass(frozen=True)
class Standing:
    cluster: Cluster
    holdings: list[Holding]
    capacity_bytes: int
    free_bytes: int

    @property
    def bytes(self) -> int:
        return sum(holding.version.bytes for holding in self.holdings)

    @property
    def cached_bytes(self) -> int:
        return sum(holding.cached_bytes for holding in self.holdings)

    @property
    def missing_bytes(self) -> int:
        return self.bytes - self.cached_bytes

    @property
    def ready(self) -> bool:
        return all(holding.state == Placement.State.READY for holding in self.holdings)

    @property
    def usable(self) -> bool:
        return self.ready or (all(h.cache for h in self.holdings) and self.missing_bytes <= self.capacity_bytes)


def ranking(user: User, refs: Sequence[str]) -> list[Standing]:
    """Best first. A cache that is down counts as holding nothing."""
    versions = list(dict.fromkeys(map(Dataset.objects.visible_to(user).resolve, refs)))
    clusters, caches = list(Cluster.objects.visible_to(user)), defaultdict(list)
    mounts = Mount.objects.filter(cluster__in=clusters, cache__in=Cache.objects.active().up())
    for mount in mounts.select_related("cache"):
        caches[mount.cluster_id].append(mount.cache)
    seen = Placement.objects.visible_to(user).filter(damaged=False)
    live = seen.filter(version__in=versions, state__in=["queued", "filling", "ready"]).select_related("job")
    placed = {(placement.cache_id, placement.version_id): placement for placement in live}
    related = seen.filter(state=Placement.State.READY, version__dataset__team__in={v.dataset.team_id for v in versions})
    sketches = defaultdict(list)  # Only one team's versions share files.
    for cache, team, sample in related.values_list("cache", "version__dataset__team", "version__sketch")[
        :_MOST_COMPARED
    ]:
        sketches[cache, team].append(bytes(sample))

    def holding(version: Version, cache: Cache) -> Holding:
        placement = placed.get((cache.id, version.id))
        if placement and placement.is_ready:
            return Holding(version, cache, placement.state, version.bytes)
        if not placement and (cache.draining or version.dataset.refusal_on(cache)):
            return Holding(version, None, None, 0)
        shared = round(
            version.bytes * sketch.overlap(bytes(version.sketch), sketches[cache.id, version.dataset.team_id])
        )
        done = min(placement.job.done_bytes, version.bytes) if placement and placement.job else 0
        return Holding(version, cache, placement.state if placement else None, max(shared, done), shared > done)

    def best(version: Version, own: list[Cache]) -> Holding:
        return max(
            (holding(version, cache) for cache in own),
            key=lambda h: (h.state == Placement.State.READY, bool(h.state), h.cached_bytes, bool(h.cache)),
            default=Holding(version, None, None, 0),
        )

    standings = [
        Standing(
            cluster,
            [best(version, caches[cluster.id]) for version in versions],
            sum(cache.capacity_bytes for cache in caches[cluster.id]),
            sum(cache.free_bytes for cache in caches[cluster.id]),
        )
        for cluster in clusters
    ]
    return sorted(standings, key=lambda s: (s.ready, s.usable, s.cached_bytes, s.free_bytes), reverse=True)
