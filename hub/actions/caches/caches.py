"""Adding, changing and removing clusters and caches, and checking the health of caches."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from django.db import transaction
from django.utils import timezone

from caching.errors import TransientError, WarmsetError, quoted
from caching.eviction import atime
from caching.io.parallel_fs import is_networked
from caching.nfs.address import NfsAddress, checked_options, checked_version
from caching.nfs.health import check_export
from caching.units import count, parse_duration, parse_size
from caching.volume.blobs import Blobs
from caching.volume.layout import MARKER
from hub import names
from hub.actions import audit
from hub.actions.caches import accounting, disks, exports, history, kept_files, peers, usage
from hub.actions.naming import save_new
from hub.errors import Conflict
from hub.jobs import queue
from hub.jobs.attempt import Attempt
from hub.models import Cache, Cluster, Job, Mount, NfsServer, Pin, Placement, Route, Rule, Source, Team, User
from hub.models.caches import CHECK_EVERY


def add_cluster(actor: User, name: str) -> Cluster:
    actor.require_admin("add a cluster")
    return save_new(actor, Cluster(name=name))


@transaction.atomic
def add_cache(
    actor: User,
    name: str,
    *,
    cluster: str,
    root: str,
    capacity: str,
    nfs: str = "",
    mount: str = "",
    trusted: bool = False,
    nfs_version: str = "",
    nfs_options: str = "",
) -> tuple[Cache, Job]:
    """Add a cache, and queue the job that prepares its root. If that job fails, the cache is removed again."""
    actor.require_admin("add a cache")
    cache = Cache(name=name, root=names.parse_folder(root), capacity_bytes=_capacity(capacity), trusted=trusted)
    new_mount = Mount(cluster=Cluster.objects.named(cluster), cache=cache, nfs=_address(nfs))
    new_mount.nfs_version, new_mount.nfs_options = checked_version(nfs_version), checked_options(nfs_options)
    new_mount.folder = names.parse_folder(mount) if mount else str(cache.on_disk().export)
    save_new(actor, cache, root=cache.root, capacity=capacity, nfs=nfs, trusted=trusted)
    new_mount.save()
    return cache, _enqueue_check(cache, actor)


@transaction.atomic
def change_cache(actor: User, name: str, **changes: Any) -> Cache:
    """Change a cache's settings, and have its policy applied at once. A drain alone waits for the next maintenance.

    Sizes, durations and watermarks are given as text, as the user typed them.
    """
    cache = with_policy(_locked(actor, name, "change a cache"), changes)
    cache.tended_at, cache.trusted = None, changes.get("trusted", cache.trusted)
    if changes == {"draining": True}:
        # `cache drain` sends a prune next, which could not report what maintenance had evicted before it.
        cache.tended_at = timezone.now()
    if "mount" in changes:
        cache.mounts.update(folder=names.parse_folder(changes["mount"]))
    if "nfs" in changes:
        cache.mounts.update(nfs=_address(changes["nfs"]), worker_host="")
        ours = not changes["nfs"] or NfsServer.objects.running().filter(cache=cache).exists()
        cache.served_by, cache.managed = "", cache.managed and ours
    if "nfs_options" in changes:
        cache.mounts.update(nfs_options=checked_options(changes["nfs_options"]))
    if "nfs_version" in changes:
        if changes["nfs_version"] == "3" and cache.managed:
            raise WarmsetError("invalid_nfs_address", "warmset's own NFS server speaks only NFS 4. Use 4, 4.1 or 4.2.")
        cache.mounts.update(nfs_version=checked_version(changes["nfs_version"]))
    if changes.keys() & {"nfs", "nfs_version", "nfs_options"}:
        _enqueue_check(cache, actor)
    cache.save()
    if changes.keys() & {"mount", "nfs", "trusted"}:
        exports.start_update(actor, [cache])
    audit.record(actor, "cache.change", cache.name, **changes)
    usage.record_level(cache)
    history.record_policy(cache.id)
    accounting.wake_waiting(cache)
    return cache


def with_policy(cache: Cache, changes: Mapping[str, Any]) -> Cache:
    """Set the policy changes on the cache object and return it. Nothing is saved, so a dry run can use this too."""
    for key, value in changes.items():
        if key in POLICY:
            field, parse = POLICY[key]
            setattr(cache, field, parse(value))
    if "high_watermark" in changes and "low_watermark" not in changes:
        cache.low_watermark = min(cache.low_watermark, cache.high_watermark)
    if cache.low_watermark > cache.high_watermark:
        raise WarmsetError(
            "invalid_watermark", f"The low watermark must not be above the high one, {cache.high_watermark}%."
        )
    return cache


@transaction.atomic
def set_quota(actor: User, name: str, team: str, size: str) -> Cache:
    """Set the team's quota on the cache. The size `none` removes it."""
    cache, owner = _locked(actor, name, "set a quota"), Team.objects.named(team)
    cache.quotas.filter(team=owner).delete()
    if (limit := parse_quota(size)) is not None:
        cache.quotas.create(team=owner, bytes=limit)
    Cache.objects.filter(id=cache.id).update(tended_at=None)
    cluster = cache.mounts.all()[0].cluster  # Only an owner who may see the cache sees the entry.
    audit.record(actor, "cache.quota", cache.name, team=owner, cluster=cluster, of=owner.name, size=size)
    history.record_policy(cache.id)
    accounting.wake_waiting(cache)
    return cache


def parse_quota(size: str) -> int | None:
    return None if size.lower() == "none" else parse_size(size)


@transaction.atomic
def remove_cache(actor: User, name: str, *, force: bool = False) -> None:
    """Remove an empty cache from the hub, and leave its root folder as it is.

    `force` is for a volume that is lost for good: the hub forgets the placements that it held.
    """
    actor.require_admin("remove a cache")
    others, cache = exports.lock_all(), Cache.objects.named(name)
    peers = set(cache.routes.values_list("peer", flat=True))
    forgotten = cache.placements.all() if force else cache.placements.filter(state=Placement.State.FAILED)
    lost: dict[str, Any] = {
        "versions": forgotten.filter(state=Placement.State.READY).count() or None,
        "pins": Pin.objects.in_force().filter(placement__in=forgotten.present()).count() or None,
    }
    forgotten.update(state=Placement.State.EVICTED, reserved_bytes=0)
    deleting = 0 if force else cache.jobs.unfinished().filter(kind="remove").count()
    if left := cache.placements.present().count() or deleting:
        raise Conflict(
            "cache_in_use",
            f"Cache {cache.name} still holds {count(left, 'version')}. First: warmset cache drain {cache.name}",
        )
    if source := Source.objects.filter(via=cache).first():
        raise Conflict("cache_in_use", f"Source {source.name} is listed by the workers of cache {cache.name}.")
    Cache.objects.filter(id=cache.id).update(removed_at=timezone.now(), draining=True)
    kept_files.forget(cache)
    cache.shares.all().delete()
    for rows in (cache.exports, cache.routes, cache.accesses, Route.objects.filter(peer=cache)):
        rows.all().delete()
    exports.start_update(actor, [other for other in others if other.id in peers])
    audit.record(actor, "cache.remove", cache.name, force=force, **lost)
    cache.jobs.unfinished().update(cleanup="")  # No worker will serve its queue again.
    for job in cache.jobs.unfinished():
        locked = Job.objects.lock(job.id)
        locked.slices.filter(step="abandon").delete()
        queue.fail(locked, WarmsetError("cache_removed", f"Cache {cache.name} was removed."))


def start_check(actor: User, name: str) -> Job:
    actor.require_admin("check a cache")
    return _enqueue_check(Cache.objects.named(name), actor)


def start_due_checks() -> None:
    busy = Job.objects.unfinished().filter(kind="check", cache__isnull=False).values("cache")
    for cache in Cache.objects.active().exclude(checked_at__gt=timezone.now() - CHECK_EVERY).exclude(id__in=busy):
        _enqueue_check(cache, None)


def run_check(attempt: Attempt) -> None:
    """Check the cache's health, first preparing its root if the cache is new.

    A `thorough` check also tests hard links, write access and the mounts of its peers.
    """
    cache = attempt.job.cache
    if not cache:
        return
    if not cache.prepared:
        try:
            prepare(cache)
        except WarmsetError as error:
            with transaction.atomic():
                if not Cache.objects.lock(cache.id).placements.exists():
                    Cache.objects.filter(id=cache.id, prepared=False).delete()
            raise WarmsetError(error.code, f"Cache {cache.name} was not added. {error.detail}") from None
    check(cache)
    if attempt.job.args.get("thorough"):
        cache.on_disk().check()
        with cache.on_disk().translating_errors():
            cache.on_disk().require_hard_links()
            for team in Team.objects.filter(id__in=cache.placements.values("version__dataset__team")):
                Blobs(cache.on_disk(), team.name).require_writable()
        if lost := [route for route in cache.routes.select_related("peer") if not peers.is_mounted(route)]:
            detail = f"Its workers do not see cache {lost[0].peer.name} at {quoted(lost[0].folder)}. Mount it there."
            raise WarmsetError("route_unmounted", detail)


def prepare(cache: Cache) -> None:
    """Create the cache's folders and marker if it is new. This must run on a machine that sees the cache's root."""
    if not cache.prepared:
        cache.on_disk().prepare(map(str, Cache.objects.exclude(removed_at=None).values_list("uid", flat=True)))
        Cache.objects.filter(id=cache.id).update(prepared=True, networked=is_networked(cache.root))
        # They may have failed for lack of a cache.
        Rule.objects.filter(cluster__mounts__cache=cache).exclude(problem="").update(due_at=timezone.now())


def check(cache: Cache) -> None:
    """Record the cache's health, by reading its marker from the disk and through each NFS address.

    It also records whether such a read updates the access time, and measures the disk.
    """
    root, addresses = cache.on_disk(), set(filter(None, (mount.worker_address for mount in cache.mounts.all())))
    found: dict[str, Any] = {"health": Cache.Health.OK, "health_detail": ""}
    began = timezone.now()

    def read_as_a_node() -> None:
        for address in addresses:
            check_export(root, address, external=not cache.managed)
        if not addresses:
            root.check()

    try:
        root.check()
        with root.translating_errors():
            found["block_bytes"] = root.block_size()
            disks.measure(cache)
            found["sees_reads"] = atime.atime_tracks_reads(root.export / MARKER, read_as_a_node)
    except WarmsetError as error:
        is_down = isinstance(error, TransientError) or error.code == "cache_unwritable"
        health = Cache.Health.DOWN if is_down else Cache.Health.UNKNOWN
        # On a network mount, the worker has just read the marker from the filer with the kernel's own client.
        if error.code != "nfs_unchecked" or not is_networked(cache.root):
            found |= {"health": health, "health_detail": error.detail}
    # A check that began later has the newer facts, even if it ended first.
    Cache.objects.filter(id=cache.id).exclude(checked_at__gt=began).update(checked_at=began, **found)


def _locked(actor: User, name: str, doing: str) -> Cache:
    actor.require_admin(doing)
    return Cache.objects.lock(Cache.objects.named(name).id)


def _enqueue_check(cache: Cache, user: User | None) -> Job:
    return queue.enqueue("check", queue=cache.queue, cache=cache, user=user, priority=queue.URGENT)


def _capacity(text: str) -> int:
    size = parse_size(text)
    if size < 4096:
        raise WarmsetError("invalid_size", f"A capacity of {size} bytes holds nothing. Give a unit, as in 500GB.")
    return size


def _address(text: str) -> str:
    return str(NfsAddress.parse(text)) if text else ""


def _stale_after(text: str) -> int:
    if not (seconds := parse_duration(text)):
        raise WarmsetError("invalid_duration", "With a stale-after of 0, a version would go as soon as it is cached.")
    return seconds


def _percentage(text: str) -> int:
    if not re.fullmatch(r"([1-9][0-9]?|100) ?%?", text):
        raise WarmsetError("invalid_watermark", f"{quoted(text)} is not a watermark. Write it like 90%.")
    return int(text.rstrip("% "))


# For each policy setting: the field that stores it, and the function that parses it.
POLICY: dict[str, tuple[str, Callable[[Any], Any]]] = {
    "capacity": ("capacity_bytes", _capacity),
    "stale_after": ("stale_after_seconds", _stale_after),
    "grace": ("grace_seconds", lambda text: None if text == "auto" else parse_duration(text)),
    "high_watermark": ("high_watermark", _percentage),
    "low_watermark": ("low_watermark", _percentage),
    "last_copy": ("last_copy", str),
    "draining": ("draining", bool),
}
