"""Estimating how much of some versions each cluster has cached, from the database alone."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from caching.manifests import minhash
from hub.models import Cache, Cluster, Dataset, Mount, Placement, User, Version

_MAX_COMPARED = 2000


@dataclass(frozen=True)
class CachedVersion:
    version: Version
    cache: Cache | None
    state: str | None
    cached_bytes: int
    estimated: bool = False


@dataclass(frozen=True)
class ClusterLocality:
    cluster: Cluster
    cached_versions: list[CachedVersion]
    capacity_bytes: int
    free_bytes: int
    caches_down: list[str]

    @property
    def bytes(self) -> int:
        return sum(cached.version.bytes for cached in self.cached_versions)

    @property
    def cached_bytes(self) -> int:
        return sum(cached.cached_bytes for cached in self.cached_versions)

    @property
    def missing_bytes(self) -> int:
        return self.bytes - self.cached_bytes

    @property
    def ready(self) -> bool:
        return all(cached.state == Placement.State.READY for cached in self.cached_versions)

    @property
    def usable(self) -> bool:
        fit = all(h.cache and (h.version.least_space or 0) <= self.capacity_bytes for h in self.cached_versions)
        return self.ready or (fit and self.missing_bytes <= self.capacity_bytes)


def ranking(user: User, refs: Sequence[str]) -> list[ClusterLocality]:
    """Rank the user's clusters for these versions, best first. A cache that is down counts as holding nothing."""
    versions = list(dict.fromkeys(map(Dataset.objects.visible_to(user).resolve, refs)))
    clusters = list(Cluster.objects.visible_to(user))
    caches: dict[int, list[Cache]] = defaultdict(list)
    mounts = Mount.objects.filter(cluster__in=clusters, cache__removed_at=None)
    down: dict[int, list[Cache]] = defaultdict(list)
    for mount in mounts.select_related("cache"):
        (down if mount.cache.is_down else caches)[mount.cluster_id].append(mount.cache)
    seen = Placement.objects.visible_to(user).filter(damaged=False)
    live = seen.filter(version__in=versions, state__in=["queued", "filling", "ready"]).select_related("job")
    placed = {(placement.cache_id, placement.version_id): placement for placement in live}
    related = seen.filter(state=Placement.State.READY, version__dataset__team__in={v.dataset.team_id for v in versions})
    parts = related.filter(version__part_of__in=versions).order_by("version__bytes")
    part_bytes = {row[:2]: row[2] for row in parts.values_list("cache", "version__part_of", "version__bytes")}
    related = related.exclude(version__part_of__in=versions)  # What those hold is known exactly.
    sketches = defaultdict(list)  # By cache and team, because files are shared only within a team.
    for cache, team, sample in related.values_list("cache", "version__dataset__team", "version__sketch")[
        :_MAX_COMPARED
    ]:
        sketches[cache, team].append(bytes(sample))

    def cached(version: Version, cache: Cache) -> CachedVersion:
        placement = placed.get((cache.id, version.id))
        if placement and placement.is_ready:
            return CachedVersion(version, cache, placement.state, version.bytes)
        if not placement and (cache.draining or version.dataset.privacy_problem_on(cache)):
            return CachedVersion(version, None, None, 0)
        shared = round(
            version.bytes * minhash.overlap(bytes(version.sketch), sketches[cache.id, version.dataset.team_id])
        )
        done = min(placement.job.done_bytes, version.bytes) if placement and placement.job else 0
        done = max(done, part_bytes.get((cache.id, version.id), 0))
        return CachedVersion(version, cache, placement.state if placement else None, max(shared, done), shared > done)

    def best(version: Version, own: list[Cache]) -> CachedVersion:
        return max(
            (cached(version, cache) for cache in own),
            key=lambda h: (h.state == Placement.State.READY, bool(h.state), h.cached_bytes, bool(h.cache)),
            default=CachedVersion(version, None, None, 0),
        )

    localities = [
        ClusterLocality(
            cluster,
            [best(version, caches[cluster.id]) for version in versions],
            sum(cache.capacity_bytes for cache in caches[cluster.id]),
            sum(cache.free_bytes for cache in caches[cluster.id]),
            [cache.name for cache in down[cluster.id]],
        )
        for cluster in clusters
    ]
    return sorted(localities, key=lambda s: (s.ready, s.usable, s.cached_bytes, s.free_bytes), reverse=True)
