import os
from datetime import timedelta

from django.db import IntegrityError, transaction
from django.utils import timezone

from caching.errors import Transient, WarmsetError, show
from caching.nfs.address import NfsAddress
from caching.nfs.health import check_export
from caching.units import parse_size
from hub import names
from hub.errors import Conflict
from hub.jobs import queue
from hub.jobs.attempt import Attempt
from hub.models import Cache, Cluster, Job, Mount, User

CHECK_EVERY = timedelta(minutes=1)


def add_cluster(actor: User, name: str) -> Cluster:
    actor.require_admin("add a cluster")
    try:
        with transaction.atomic():
            return Cluster.objects.create(name=names.check_name(name, "cluster"))
    except IntegrityError:
        raise Conflict("name_taken", f"Cluster {name} exists already. Pick another name.") from None


@transaction.atomic
def add_cache(
    actor: User, name: str, *, cluster: str, root: str, capacity: str, nfs: str = "", mount: str = ""
) -> tuple[Cache, Job]:
    """The job prepares the root on one of the cache's workers. If that fails, the cache is removed again."""
    actor.require_admin("add a cache")
    cache = Cache(name=names.check_name(name, "cache"), root=_folder(root), capacity_bytes=_capacity(capacity))
    site = Mount(cluster=Cluster.objects.named(cluster), cache=cache, nfs=_address(nfs))
    site.folder = _folder(mount) if mount else str(cache.on_disk().export)
    try:
        with transaction.atomic():
            cache.save()
    except IntegrityError:
        raise Conflict(
            "name_taken", f"Cache {name} exists already. Pick another name, or change it with `warmset cache set`."
        ) from None
    site.save()
    return cache, _enqueue_check(cache, actor)


@transaction.atomic
def change_cache(
    actor: User, name: str, *, capacity: str | None = None, nfs: str | None = None, mount: str | None = None
) -> Cache:
    actor.require_admin("change a cache")
    cache = Cache.objects.lock(Cache.objects.named(name).id)
    if capacity is not None:
        cache.capacity_bytes = _capacity(capacity)
        cache.save(update_fields=["capacity_bytes"])
    if mount is not None:
        cache.mounts.update(folder=_folder(mount))
    if nfs is not None:
        cache.mounts.update(nfs=_address(nfs))
        _enqueue_check(cache, actor)
    return cache


def start_check(actor: User, name: str) -> Job:
    actor.require_admin("check a cache")
    return _enqueue_check(Cache.objects.named(name), actor)


def start_due_checks() -> None:
    busy = Job.objects.unfinished().filter(kind="check", cache__isnull=False).values("cache")
    for cache in Cache.objects.exclude(checked_at__gt=timezone.now() - CHECK_EVERY).exclude(id__in=busy):
        _enqueue_check(cache, None)


def run_check(attempt: Attempt) -> None:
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


def prepare(cache: Cache) -> None:
    """On a machine that sees the cache's root."""
    if not cache.prepared:
        cache.on_disk().prepare()
        Cache.objects.filter(id=cache.id).update(prepared=True)


def check(cache: Cache) -> WarmsetError | None:
    """Read the marker from the disk, and through each NFS address. Returns what went wrong."""
    failure = None
    try:
        cache.on_disk().check()
        for address in filter(None, {mount.address for mount in cache.mounts.all()}):
            check_export(cache.on_disk(), address)
    except WarmsetError as error:
        failure = error
    health = (
        Cache.Health.DOWN if isinstance(failure, Transient) else Cache.Health.UNKNOWN if failure else Cache.Health.OK
    )
    detail = failure.detail if failure else ""
    Cache.objects.filter(id=cache.id).update(health=health, health_detail=detail, checked_at=timezone.now())
    return failure


def _enqueue_check(cache: Cache, user: User | None) -> Job:
    return queue.enqueue("check", queue=cache.queue, cache=cache, user=user, priority=queue.URGENT)


def _capacity(text: str) -> int:
    size = parse_size(text)
    if size < 4096:
        raise WarmsetError("invalid_size", f"A capacity of {size} bytes holds nothing. Give a unit, as in 500GB.")
    return size


def _address(text: str) -> str:
    return str(NfsAddress.parse(text)) if text else ""


def _folder(text: str) -> str:
    if not text.startswith("/") or not text.isprintable():
        raise WarmsetError("invalid_folder", f"{show(text)} is not usable as a folder. Give an absolute path.")
    return "/" + os.path.normpath(text).lstrip("/")
