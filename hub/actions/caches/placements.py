"""Requesting a version on a cache: choosing the cache, creating the placement, and starting or cancelling its fill."""

from collections.abc import Mapping

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from caching.errors import WarmsetError
from caching.units import count
from hub.actions import audit
from hub.actions.caches import exports, history, pack_sets, parts, seeds
from hub.errors import Conflict, Forbidden, NotFound
from hub.jobs import queue
from hub.models import Cache, Cluster, Dataset, Grant, Job, Mount, PackSet, Placement, Role, Team, User, Version
from hub.models.job_memos import Seed
from hub.models.jobs import CANCELLED
from hub.models.prepared import prepared
from hub.reads import references
from hub.reads.choice import mounts_for
from hub.reads.evictions import why_it_never_fits


@transaction.atomic
def warm(
    actor: User,
    ref: str,
    *,
    cluster: str | None = None,
    cache: str | None = None,
    seed: str = "",
    move: bool = False,
    packed: bool = False,
) -> tuple[Placement, Mount]:
    """Start caching the version unless it is cached already, and count this as a use.

    `seed` is a folder that already holds some of its files. With `move`, they are moved from there. `packed` asks for
    packs beside the plain folder.
    """
    version = version_to_cache(actor, ref, "warm a version")
    mount = choose_mount(actor, version, cluster=cluster, cache=cache)
    asked = seeds.requested(actor, version.dataset, seed, move=move)
    placement = place(actor, version, Cache.objects.lock(mount.cache_id), queue.NORMAL, asked, packed=packed)
    if placement.state == Placement.State.QUEUED and (obstacle := why_it_never_fits(version, placement.cache)):
        raise Conflict("cache_full", obstacle)
    placement.last_used_at = timezone.now()
    placement.save(update_fields=["last_used_at"])
    history.record_use(placement)
    audit.record(
        actor, "placement.warm", placement, seed=asked and asked["folder"], move=move or None, packed=packed or None
    )
    return placement, mount


@transaction.atomic
def replicate(
    actor: User, ref: str, copies: int, *, cluster: str | None = None, packed: bool = False
) -> list[tuple[Placement, Mount]]:
    """Warm the version on this many of a cluster's caches.

    No copy is removed here. A copy that no run uses goes stale like any other.
    """
    version, target_cluster = version_to_cache(actor, ref, "warm a version"), choose_cluster(actor, cluster)
    mounts = mounts_for(target_cluster, version)[:copies]
    if len(mounts) < copies:
        detail = (
            f"Cluster {target_cluster.name} has {count(len(mounts), 'cache')}, and each holds one copy. Ask for fewer."
        )
        raise Conflict("too_few_caches", detail)
    Cache.objects.lock_all(mount.cache_id for mount in mounts)
    return [
        warm(actor, version.ref, cluster=target_cluster.name, cache=mount.cache.name, packed=packed) for mount in mounts
    ]


def version_to_cache(actor: User, ref: str, doing: str) -> Version:
    """Resolve `ref`, and check that the actor may cache it. `doing` names the action for the error."""
    version = references.resolve(actor, ref)
    if not version.dataset.allows_caching_by(actor):
        raise Forbidden(f"To {doing}, you need the role member in a team that may read it. Ask one of its owners.")
    return version


@transaction.atomic
def touch(actor: User, ref: str, *, cluster: str | None = None, cache: str | None = None) -> tuple[Placement, Mount]:
    """Count a use of a ready version. This never starts a fill."""
    version = references.resolve(actor, ref)
    mount = choose_mount(actor, version, cluster=cluster, cache=cache, new=False)
    exports.require_private(version.dataset, mount.cache)
    placements = version.placements.filter(cache=Cache.objects.lock(mount.cache_id))
    if placements.filter(state=Placement.State.READY).update(last_used_at=timezone.now()):
        history.record_use(placement := placements.get())
        return placement, mount
    has_part = mount.cache.placements.filter(version__part_of=version, state=Placement.State.READY).exists()
    state = placements.present().values_list("state", flat=True).first()
    if has_part and state in (None, Placement.State.FAILED):
        raise Conflict(
            "not_ready",
            f"{version.ref} is only partly cached on cache {mount.cache.name}, so it has no path. Stream it with "
            f"`cache_up_to`, or if all of it fits, run: warmset warm {version.ref} --cache {mount.cache.name} --wait",
        )
    state = state or "not cached"
    raise Conflict(
        "not_ready",
        f"{version.ref} is {state} on cache {mount.cache.name}. "
        f"Run: warmset warm {version.ref} --cache {mount.cache.name} --wait",
    )


def find(actor: User, ref: str, doing: str, **where: str) -> Placement:
    """Return the version's placement for a member of the team that owns it. Evicted placements do not count."""
    actor.require_role(references.resolve(actor, ref).dataset.team, Role.MEMBER, doing)
    return find_shared(actor, ref, doing, **where)


def find_shared(actor: User, ref: str, doing: str, *, cluster: str = "", cache: str = "") -> Placement:
    """Like `find`, but for a member of any team that may read the version.

    If the cache has only parts of it, this returns the largest.
    """
    version = version_to_cache(actor, ref, doing)
    mount = choose_mount(actor, version, cluster=cluster, cache=cache, new=False)
    copies = Placement.objects.of_versions([version]).present().filter(cache__mounts__cluster=mount.cluster_id)
    if not cache and len(names := sorted(set(copies.values_list("cache__name", flat=True)))) > 1:
        raise Conflict("cache_needed", f"{version.ref} is on {' and '.join(names)}. Name one with --cache.")
    if found := list(copies.filter(cache=mount.cache).select_related("version")):
        return max(
            found,
            key=lambda each: (each.state != Placement.State.FAILED, not each.version.is_part, each.version.part_limit),
        )
    raise Conflict(
        "not_cached", f"{version.ref} is not on cache {mount.cache.name}. See what is with `warmset status`."
    )


@transaction.atomic
def cancel(actor: User, ref: str, **where: str) -> Placement:
    placement = find_shared(actor, ref, "cancel a fill", **where)
    Cache.objects.lock(placement.cache_id)
    placement.refresh_from_db()
    if not placement.job_id or placement.state not in (Placement.State.QUEUED, Placement.State.FILLING):
        state = "cancelled already" if placement.shown_state == CANCELLED else placement.state
        raise Conflict("not_filling", f"{placement.version.ref} is {state}, so there is no fill to cancel.")
    job = Job.objects.lock(placement.job_id)
    if job.user != actor or placement.run_inputs.leasing().exclude(run__user=actor).exists():
        actor.require_role(placement.version.dataset.team, Role.MEMBER, "cancel a fill that others asked for")
    detail = f"{actor.username} stopped caching {placement.version.ref}. Cache it again to resume."
    queue.fail(job, WarmsetError("cancelled", detail))
    audit.record(actor, "placement.cancel", placement)
    return placement


def place_all(
    actor: User, versions: Mapping[str, Version], cluster: Cluster, priority: int, cache_up_to: int | None = None
) -> dict[str, Placement]:
    """Place each version on one of the cluster's caches, and return the placements by alias.

    With `cache_up_to`, a version that is larger gets only a part. Call this in a transaction, which then holds the
    locks of those caches.
    """
    chosen = {alias: mounts_for(cluster, v, parts=bool(cache_up_to))[0].cache_id for alias, v in versions.items()}
    caches = Cache.objects.lock_all(chosen.values())
    Placement.objects.lock(cache__in=caches, version__in=versions.values())
    placed = {}
    for alias, version in versions.items():
        cache = caches[chosen[alias]]
        wanted = parts.whole_or_part(version, cache, cache_up_to) if cache_up_to else version
        placed[alias] = place(actor, wanted, cache, priority)
    return placed


def place(
    actor: User, version: Version, cache: Cache, priority: int, seed: Seed | None = None, *, packed: bool = False
) -> Placement:
    """Return the version's placement on the cache, starting a fill or raising its priority if needed.

    The caller holds the cache's lock, so any number of concurrent requests result in one fill.
    """
    require_live(version)
    _require_grant(actor, version.dataset, cache)
    exports.require_private(version.dataset, cache)
    placement = next(iter(_placement_on(version.id, cache.id)), None) or Placement()
    placement.version, placement.cache = version, cache
    if placement.is_ready:
        if packed or (version.dataset.packed and not version.is_part):
            pack_sets.request(actor, placement, asked=packed)
        return placement
    if cache.draining:
        raise Conflict(
            "cache_draining", f"Cache {cache.name} is being drained, and takes no new versions. Use another."
        )
    if seed and placement.pk:
        seeds.require_usable(placement, seed)
    if not placement.pk or placement.state in (Placement.State.FAILED, Placement.State.EVICTED):
        placement.packs_wanted = packed
        start_fill(actor, placement, priority, seed=seed)
        return placement
    if packed:
        placement.packs_wanted = True
        placement.save(update_fields=["packs_wanted"])
    if placement.state == Placement.State.EVICTING:
        placement.wanted_again = True
        placement.save(update_fields=["wanted_again"])
    elif placement.job_id:
        queue.raise_priority(placement.job_id, priority)
    return placement


def require_live(version: Version) -> None:
    """Raise NotFound if the version has been deleted. The caller holds a lock that a deletion takes too."""
    if _deleted_version(version.part_of_id or version.id):
        raise NotFound(f"{version.ref} has been deleted.")


@prepared
def _placement_on(version_id: int, cache_id: int) -> QuerySet[Placement]:
    return Placement.objects.filter(version=version_id, cache=cache_id).order_by()


@prepared
def _deleted_version(version_id: int) -> QuerySet[Version, int]:
    return Version.objects.filter(id=version_id).exclude(deleted_at=None).order_by().values_list("id", flat=True)


def start_fill(
    actor: User | None, placement: Placement, priority: int, *, from_source: bool = False, seed: Seed | None = None
) -> None:
    """Queue a fill of the placement. The caller holds the cache's lock. `from_source` rules out peers.

    `hub.actions.fills.steps` lists what happens next.
    """
    version, cache = placement.version, placement.cache
    placement.state, placement.ready_at, placement.last_used_at = Placement.State.QUEUED, None, timezone.now()
    placement.wanted_again, placement.damaged, placement.hold, placement.held_until = False, False, "", None
    placement.rebuildable_at = None
    if placement.pk and PackSet.objects.filter(placement=placement).delete()[0]:  # Its tree was lost.
        placement.packs_wanted = True
    placement.job = queue.enqueue(
        "fill",
        subject=version.ref,
        first_step="cut_part" if version.is_part else "plan",
        cleanup="abandon",
        args={"from_source": from_source} | ({"seed": seed} if seed else {}),
        queue=cache.queue,
        priority=priority,
        user=actor,
        team=version.dataset.team,
        cache=cache,
        total_files=None if version.is_part else version.files,
        total_bytes=version.part_limit or version.bytes,
    )
    placement.save()


def choose_cluster(actor: User, name: str | None) -> Cluster:
    """Return the named cluster, or the only one that the actor can see."""
    if name:
        return Cluster.objects.visible_to(actor).named(name)
    clusters = list(Cluster.objects.visible_to(actor)[:10])
    if len(clusters) != 1:
        choices = ", ".join(cluster.name for cluster in clusters) or "none that your teams are granted"
        raise WarmsetError("cluster_needed", f"Name a cluster with --cluster or WARMSET_CLUSTER. There are: {choices}.")
    return clusters[0]


def choose_mount(
    actor: User, version: Version, *, cluster: str | None = None, cache: str | None = None, new: bool = True
) -> Mount:
    """Return the mount of the named cache, or else of the cluster's best cache for this version.

    `new` says that the caller may start a fill, and so should avoid a cache that is being drained.
    """
    if not cache:
        return mounts_for(choose_cluster(actor, cluster), version, new=new)[0]
    mounts = Cache.objects.visible_to(actor).named(cache).mounts.select_related("cache", "cluster")
    mount = (mounts.filter(cluster=choose_cluster(actor, cluster)) if cluster else mounts).first()
    if not mount:
        raise NotFound(f"Cluster {cluster} does not mount cache {cache}. Name only one of the two.")
    return mount


def _require_grant(actor: User, dataset: Dataset, cache: Cache) -> None:
    """Raise Forbidden unless one of the actor's teams may both read the dataset and use the cache's cluster.

    Otherwise someone in two teams could take one team's data to the other's cluster.
    """
    if actor.is_admin:
        return
    readers = Team.objects.visible_to(actor).filter(id__in=dataset.audience())
    if not Grant.objects.filter(team__in=readers, cluster__mounts__cache=cache).exists():
        raise Forbidden(
            f"None of your teams that may read {dataset.full_name} is granted the cluster of cache {cache.name}. "
            "An administrator grants it with `warmset grant TEAM --cluster NAME`."
        )
