"""Asking for a version on a cache."""

from collections.abc import Mapping

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from caching.errors import WarmsetError
from hub.errors import Conflict, NotFound
from hub.jobs import queue
from hub.models import Cache, Cluster, Dataset, Mount, Placement, Role, User, Version


def warm(actor: User, ref: str, *, cluster: str | None = None, cache: str | None = None) -> tuple[Placement, Mount]:
    version = Dataset.objects.visible_to(actor).resolve(ref)
    actor.require_role(version.dataset.team, Role.MEMBER, "warm a version")
    mount = choose_mount(version, cluster=cluster, cache=cache)
    with transaction.atomic():
        return place(actor, version, Cache.objects.lock(mount.cache_id), queue.NORMAL), mount


def touch(actor: User, ref: str, *, cluster: str | None = None, cache: str | None = None) -> tuple[Placement, Mount]:
    """Count a use of a ready version. It starts no fill."""
    version = Dataset.objects.visible_to(actor).resolve(ref)
    mount = choose_mount(version, cluster=cluster, cache=cache)
    placements = version.placements.filter(cache=mount.cache)
    if placements.filter(state=Placement.State.READY).update(last_used_at=timezone.now()):
        return placements.get(), mount
    state = placements.present().values_list("state", flat=True).first() or "not cached"
    raise Conflict(
        "not_ready",
        f"{version.ref} is {state} on cache {mount.cache.name}. "
        f"Run: warmset warm {version.ref} --cache {mount.cache.name} --wait",
    )


def place_all(actor: User, versions: Mapping[str, Version], cluster: Cluster, priority: int) -> dict[str, Placement]:
    """In a transaction. Locks are taken in the order of their ids, so that two callers cannot deadlock."""
    chosen = {alias: mount_in(cluster, version).cache_id for alias, version in versions.items()}
    caches = {cache_id: Cache.objects.lock(cache_id) for cache_id in sorted(set(chosen.values()))}
    lock_placements(Placement.objects.filter(cache__in=caches, version__in=versions.values()))
    return {alias: place(actor, version, caches[chosen[alias]], priority) for alias, version in versions.items()}


def lock_placements(placements: QuerySet[Placement]) -> list[int]:
    return list(placements.select_for_update(no_key=True).order_by("id").values_list("id", flat=True))


def place(actor: User, version: Version, cache: Cache, priority: int) -> Placement:
    """Under the cache's lock, which is what makes any number of requests one fill."""
    placement = version.placements.filter(cache=cache).first() or Placement(version=version, cache=cache)
    placement.last_used_at = timezone.now()
    if not placement.pk or placement.state in (Placement.State.FAILED, Placement.State.EVICTED):
        placement.state, placement.ready_at = Placement.State.QUEUED, None
        placement.job = queue.enqueue(
            "fill",
            first_step="plan",
            cleanup="abandon",
            queue=cache.queue,
            priority=priority,
            user=actor,
            team=version.dataset.team,
            cache=cache,
            total_files=version.files,
            total_bytes=version.bytes,
        )
    elif placement.job_id and not placement.is_ready:
        queue.raise_priority(placement.job_id, priority)
    placement.save()
    return placement


def choose_cluster(name: str | None) -> Cluster:
    if name:
        return Cluster.objects.named(name)
    clusters = list(Cluster.objects.all()[:10])
    if len(clusters) != 1:
        choices = ", ".join(cluster.name for cluster in clusters) or "none yet"
        raise WarmsetError("cluster_needed", f"Name a cluster with --cluster or WARMSET_CLUSTER. There are: {choices}.")
    return clusters[0]


def choose_mount(version: Version, *, cluster: str | None = None, cache: str | None = None) -> Mount:
    if not cache:
        return mount_in(choose_cluster(cluster), version)
    mounts = Cache.objects.named(cache).mounts.select_related("cache", "cluster")
    mount = (mounts.filter(cluster=Cluster.objects.named(cluster)) if cluster else mounts).first()
    if not mount:
        raise NotFound(f"Cluster {cluster} does not mount cache {cache}. Name only one of the two.")
    return mount


def mount_in(cluster: Cluster, version: Version) -> Mount:
    """The cache that has the version, else one that has others of its dataset, else the one with most room."""
    mounts = list(cluster.mounts.select_related("cache"))
    if not mounts:
        raise Conflict(
            "no_cache",
            f"Cluster {cluster.name} has no cache. An administrator adds one: "
            f"warmset cache add NAME --cluster {cluster.name} --root DIR --capacity SIZE",
        )
    if len(mounts) == 1:
        return mounts[0]
    live = Placement.objects.filter(version__dataset=version.dataset_id).present().exclude(state=Placement.State.FAILED)
    held = set(live.values_list("cache_id", "version_id"))
    related = {cache_id for cache_id, _ in held}
    return max(
        mounts,
        key=lambda m: (
            (m.cache_id, version.id) in held,
            m.cache.capacity_bytes >= version.bytes,
            m.cache_id in related,
            m.cache.free_bytes,
        ),
    )
