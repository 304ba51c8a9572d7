"""Applying access rules to caches: the modes and groups of folders, and the exports of managed NFS servers.

A change increments each cache's `access_revision` under its lock. Workers and NFS servers report the revision that they
enforce. The disk is changed outside that lock, because new runs need it, so the rules are read again after each change
to the disk.
"""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import timedelta

from django.db import transaction
from django.db.models import F, Max, Q, QuerySet
from django.utils import timezone

from caching.errors import WarmsetError
from caching.io import disk
from caching.units import count
from caching.volume import folder_names
from caching.volume.permissions import CLOSED, NEW, FolderPermissions, has_permissions, is_new, set_permissions
from hub.actions.caches import accounting
from hub.errors import Conflict
from hub.jobs import queue
from hub.jobs.attempt import Attempt, Postponed
from hub.models import Cache, Dataset, Export, Job, NfsServer, Placement, User
from hub.models.jobs import HUB_QUEUE
from hub.models.prepared import only, prepared

_MAX_EXPORT_ID = 65535  # Ganesha's export ids have 16 bits, and 1 is the top folder's.
_TIMEOUT = timedelta(seconds=30)


def lock_all() -> list[Cache]:
    """Lock every active cache, and return them."""
    return list(Cache.objects.lock_all(Cache.objects.active().values_list("id", flat=True)).values())


def start_update(actor: User | None, caches: Iterable[Cache]) -> Job | None:
    """Have these caches apply the current access rules. The caller holds their locks.

    Returns a job that ends when the change is in force, or None if none of the caches exports anything.
    """
    revisions = {}
    for cache in caches:
        if cache.exports.filter(active=True).exists():
            revisions[cache.id] = _increment_revision(cache)
            queue.enqueue("gate", queue=cache.queue, cache=cache, priority=queue.URGENT)
    args = {"revisions": list(revisions.items())}
    return queue.enqueue("access", queue=HUB_QUEUE, user=actor, priority=queue.URGENT, args=args) if revisions else None


def start_move(actor: User | None, dataset: Dataset, former: str, caches: Mapping[int, Cache]) -> Job | None:
    """Have each cache give a renamed dataset's folder its new name. The caller holds their locks.

    Ganesha cannot change an export's folder without a restart, so the old export is closed, and a new one follows.
    """
    moving = list(dataset.exports.filter(cache__in=caches))
    for export in moving:
        cache = caches[export.cache_id]
        export.moved_from, export.active, export.number = former, False, _free_number(cache)
        export.save()
        Cache.objects.filter(id=cache.id).update(has_moves=True)
    if job := start_update(actor, [caches[export.cache_id] for export in moving]):
        job.args["dataset"] = dataset.id
        job.save(update_fields=["args"])
    return job


def move_renamed(cache: Cache) -> None:
    """Move the folders of renamed datasets, and export them again. Every step on the cache does this first."""
    root = cache.on_disk()
    root.check()
    for export in cache.exports.exclude(moved_from="").select_related("team", "dataset__team"):
        assert export.dataset
        with root.translating_errors(), suppress(FileNotFoundError):  # Another worker may have moved it.
            disk.rename(root.export / export.team.name / export.moved_from, root.export / export.dataset.full_name)
            disk.fsync(root.export / export.team.name)
        _record_name(cache, export.dataset)
        with transaction.atomic():
            locked = Cache.objects.lock(cache.id)
            is_held = locked.placements.present().filter(version__dataset=export.dataset).exists()
            unmoved = Export.objects.filter(id=export.id, moved_from=export.moved_from)
            unmoved.update(moved_from="", active=is_held, revision=_increment_revision(locked))
    with transaction.atomic():
        if not Cache.objects.lock(cache.id).exports.exclude(moved_from="").exists():
            Cache.objects.filter(id=cache.id).update(has_moves=False)


def run_update(attempt: Attempt) -> None:
    cache = attempt.job.cache
    assert cache
    cache.on_disk().check()
    with cache.on_disk().translating_errors():
        apply_all(cache.id)


def await_access(attempt: Attempt) -> None:
    """Wait until each cache's worker and NFS server enforce the job's revisions. Fails after a timeout."""
    behind = [
        cache_id
        for cache_id, revision in attempt.job.args["revisions"]
        if Cache.objects.active().filter(id=cache_id, gated_revision__lt=revision).exists()
        or _nfs_server_lags(cache_id, revision)
        or _move_lags(cache_id, attempt.job.args.get("dataset"))
    ]
    if behind and timezone.now() - attempt.job.created_at < _TIMEOUT:
        raise Postponed("", 0.1)
    if behind:
        raise WarmsetError(
            "not_in_force",
            f"The change is saved, but not yet in force on {count(len(behind), 'cache')} whose worker or NFS server "
            "does not answer. It takes effect there as soon as they do.",
        )


def apply_all(cache_id: int) -> None:
    """Set the permissions of every exported folder, and withdraw the exports of data that has left the cache.

    This also repairs permissions that someone has changed by hand.
    """

    def apply() -> None:
        cache, problem = Cache.objects.prefetch_related("mounts").get(id=cache_id), ""
        active = cache.exports.filter(active=True).select_related("team", "dataset__team")
        for export in active.order_by(F("dataset").asc(nulls_first=True)):
            try:
                _apply(cache, export)
            except WarmsetError as error:
                problem = error.detail
        not_newer = Cache.objects.filter(id=cache_id, gated_revision__lte=cache.access_revision)
        not_newer.update(gated_revision=cache.access_revision, gate_problem=problem)

    _withdraw_idle(cache_id)
    accounting.retry_if_outdated(apply)


def prepare_dataset_folder(placement: Placement) -> None:
    """Create the team's and the dataset's folders with their permissions, and activate their exports.

    A fill calls this before it writes there. The folders come first, since the NFS server must find them when it loads
    the exports.
    """

    def exports() -> tuple[Cache, list[Export]]:
        cache, dataset = only(Cache, _cache(placement.cache_id)), only(Dataset, _dataset(placement.version.dataset_id))
        require_private(dataset, cache)
        stored = {export.dataset_id: export for export in _exports_down_to(dataset.id, dataset.team_id, cache.id)}
        found = [stored.get(dataset_id) or Export(active=False) for dataset_id in (None, dataset.id)]
        for export, its_dataset in zip(found, (None, dataset), strict=True):
            export.cache, export.team, export.dataset = cache, dataset.team, its_dataset
        return cache, found

    def open_folders() -> None:
        cache, found = exports()
        applied = [_apply(cache, export) for export in found]
        with transaction.atomic():
            Cache.objects.lock(cache.id)
            cache, found = exports()
            if [_permissions_of(cache, export) for export in found] != applied:
                raise accounting.Outdated
            for export in found:
                if not export.active:
                    export.number = export.number or _free_number(cache)
                    export.active, export.revision = True, _increment_revision(cache)
                    export.save()

    accounting.retry_if_outdated(open_folders)
    if (dataset := placement.version.dataset).former_names.exists():
        _record_name(placement.cache, dataset)


@prepared
def _cache(cache_id: int) -> QuerySet[Cache]:
    return Cache.objects.filter(id=cache_id)


@prepared
def _dataset(dataset_id: int) -> QuerySet[Dataset]:
    return Dataset.objects.select_related("team").filter(id=dataset_id)


@prepared
def _exports_down_to(dataset_id: int, team_id: int, cache_id: int) -> QuerySet[Export]:
    """Return the exports of the team's folder and of the dataset's."""
    return Export.objects.filter(Q(dataset=None) | Q(dataset=dataset_id), cache=cache_id, team=team_id)


def _record_name(cache: Cache, dataset: Dataset) -> None:
    with suppress(OSError):  # Only a restore needs it, so a full disk must not hold up every step.
        folder_names.record(cache.on_disk(), dataset.id, dataset.name)


def await_export(placement: Placement) -> None:
    """Raise Postponed until the NFS server has loaded the dataset's export, since ready must mean readable."""
    export = Export.objects.filter(cache=placement.cache_id, dataset=placement.version.dataset_id).first()
    if export and _nfs_server_lags(placement.cache_id, export.revision):
        raise Postponed("", 0.05)


def report(cache_id: int, revision: int) -> None:
    """Record the revision that a managed cache's NFS server enforces. The server reports every few seconds."""
    NfsServer.objects.update_or_create(cache_id=cache_id, defaults={"revision": revision, "seen_at": timezone.now()})


def require_private(dataset: Dataset, cache: Cache) -> None:
    """Raise Conflict if this cache cannot restrict the dataset to those who may read it."""
    if refusal := dataset.privacy_problem_on(cache):
        raise Conflict("cache_not_private", refusal)


@transaction.atomic
def _withdraw_idle(cache_id: int) -> None:
    """Deactivate the exports of the teams and datasets that have no placement on the cache."""
    cache = Cache.objects.lock(cache_id)
    present, active = cache.placements.present(), cache.exports.filter(active=True)
    idle = active.exclude(team__in=present.values("version__dataset__team")) | active.exclude(dataset=None).exclude(
        dataset__in=present.values("version__dataset")
    )
    if ids := list(idle.values_list("id", flat=True)):
        Export.objects.filter(id__in=ids).update(active=False, revision=_increment_revision(cache))


def _apply(cache: Cache, export: Export) -> FolderPermissions:
    """Set the permissions of the export's folder, and return them."""
    folder = cache.on_disk().export / (export.dataset.full_name if export.dataset else export.team.name)
    if export.pk and export.dataset and is_new(folder):
        set_permissions(folder, NEW)
        with transaction.atomic():  # The folder was created anew, but the NFS server still exports the deleted one.
            revision = _increment_revision(Cache.objects.lock(cache.id))
            Export.objects.filter(id=export.id).update(generation=F("generation") + 1, revision=revision)
    if not has_permissions(folder, permissions := _permissions_of(cache, export)):
        set_permissions(folder, permissions := _current_permissions(export))
        if (
            _current_permissions(export) != permissions
        ):  # Another worker may have just set newer permissions, which these replaced.
            raise accounting.Outdated
    return permissions


def _current_permissions(export: Export) -> FolderPermissions:
    """Return the permissions for the export's folder, from freshly loaded rows."""
    fresh = Export(cache_id=export.cache_id, team_id=export.team_id, dataset_id=export.dataset_id)
    return _permissions_of(fresh.cache, fresh)


def _permissions_of(cache: Cache, export: Export) -> FolderPermissions:
    team, dataset = export.team, export.dataset
    if not dataset:
        # Other teams can reach a dataset that is shared with them, but cannot list the names of the rest.
        hidden = team.gid or (cache.is_external and not cache.trusted)
        return FolderPermissions(0o751 if team.gid else 0o711 if hidden else 0o755, team.gid)
    return (
        CLOSED
        if dataset.privacy_problem_on(cache)
        else FolderPermissions(0o750 if dataset.group else 0o755, dataset.group)
    )


def _increment_revision(cache: Cache) -> int:
    cache.access_revision += 1
    cache.save(update_fields=["access_revision"])
    return cache.access_revision


def _nfs_server_lags(cache_id: int, revision: int) -> bool:
    """Return whether a running NFS server is behind this revision. A stopped one reads the rules when it starts."""
    return NfsServer.objects.running().filter(cache=cache_id, revision__lt=revision).exists()


def _move_lags(cache_id: int, renamed: int | None) -> bool:
    export = Export.objects.filter(cache=cache_id, dataset=renamed).first() if renamed else None
    return bool(export and (export.moved_from or _nfs_server_lags(cache_id, export.revision)))


def _free_number(cache: Cache) -> int:
    """Return an unused export id. When they run out, the id of the oldest inactive export is reused."""
    last: int = cache.exports.aggregate(last=Max("number"))["last"] or 1
    if last < _MAX_EXPORT_ID:
        return last + 1
    oldest = cache.exports.filter(active=False).order_by("revision").first()
    if not oldest:
        raise WarmsetError("cache_full", f"Cache {cache.name} holds the most datasets that it can. Evict some.")
    oldest.delete()
    return oldest.number
