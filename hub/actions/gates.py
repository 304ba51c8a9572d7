"""Carrying access rules onto caches: folders' modes and groups, and the exports of managed NFS servers.

A change raises each cache's `access_revision` under its lock. Workers and NFS servers report the one that they enforce.
"""

from collections.abc import Iterable
from datetime import timedelta

from django.db import transaction
from django.db.models import F, Max
from django.utils import timezone

from caching.errors import WarmsetError
from caching.gates import SHUT, Gate, set_gate
from caching.units import count
from hub.errors import Conflict
from hub.jobs import queue
from hub.jobs.attempt import Attempt, Postponed
from hub.models import Cache, Dataset, Export, Job, NfsServer, Placement, User
from hub.models.jobs import HUB_QUEUE

_LAST_NUMBER = 65535  # Ganesha's export ids have 16 bits, and 1 is the top folder's.
_PATIENCE = timedelta(seconds=30)


def lock_all() -> list[Cache]:
    return list(Cache.objects.lock_all(Cache.objects.active().values_list("id", flat=True)).values())


def renew(actor: User, caches: Iterable[Cache]) -> Job | None:
    """Under their locks. The job ends when the change is in force; there is none if they hold nothing."""
    wanted = {}
    for cache in caches:
        if cache.exports.filter(active=True).exists():
            wanted[cache.id] = _raise_revision(cache)
            queue.enqueue("gate", queue=cache.queue, cache=cache, priority=queue.URGENT)
    args = {"revisions": list(wanted.items())}
    return queue.enqueue("access", queue=HUB_QUEUE, user=actor, priority=queue.URGENT, args=args) if wanted else None


def run_gate(attempt: Attempt) -> None:
    cache = attempt.job.cache
    assert cache
    cache.on_disk().check()
    with cache.on_disk().translating_errors():
        apply_all(cache.id)


def await_access(attempt: Attempt) -> None:
    behind = [
        cache_id
        for cache_id, revision in attempt.job.args["revisions"]
        if Cache.objects.active().filter(id=cache_id, gated_revision__lt=revision).exists() or _lags(cache_id, revision)
    ]
    if behind and timezone.now() - attempt.job.created_at < _PATIENCE:
        raise Postponed("", 0.1)
    if behind:
        raise WarmsetError(
            "not_in_force",
            f"The change is saved, but not yet in force on {count(len(behind), 'cache')} whose worker or NFS server "
            "does not answer. It takes effect there as soon as they do.",
        )


@transaction.atomic
def apply_all(cache_id: int) -> None:
    """Also mends a folder that someone has changed, and withdraws the exports of what is no longer there."""
    cache = Cache.objects.prefetch_related("mounts").lock(cache_id)
    present, active = cache.placements.present(), cache.exports.filter(active=True)
    idle = active.exclude(team__in=present.values("version__dataset__team")) | active.exclude(dataset=None).exclude(
        dataset__in=present.values("version__dataset")
    )
    if ids := list(idle.values_list("id", flat=True)):
        Export.objects.filter(id__in=ids).update(active=False, revision=_raise_revision(cache))
    problem = ""
    for export in active.select_related("team", "dataset__team").order_by(F("dataset").asc(nulls_first=True)):
        try:
            _apply(cache, export)
        except WarmsetError as error:
            problem = error.detail
    Cache.objects.filter(id=cache.id).update(gated_revision=cache.access_revision, gate_problem=problem)


@transaction.atomic
def open_for(placement: Placement) -> None:
    """Before a fill writes anything into its dataset's folder."""
    cache = Cache.objects.lock(placement.cache_id)
    dataset = Dataset.objects.select_related("team").get(id=placement.version.dataset_id)
    require_private(dataset, cache)
    for folder_of in (None, dataset):
        export = cache.exports.filter(team=dataset.team, dataset=folder_of).first()
        export = export or Export(cache=cache, team=dataset.team, dataset=folder_of, active=False)
        _apply(cache, export)
        if not export.active:
            export.number = export.number or _free_number(cache)
            export.active, export.revision = True, _raise_revision(cache)
            export.save()


def await_export(placement: Placement) -> None:
    """Ready means readable, so a dataset that is new to a cache waits for its NFS server to hear of it."""
    export = Export.objects.filter(cache=placement.cache_id, dataset=placement.version.dataset_id).first()
    if export and _lags(placement.cache_id, export.revision):
        raise Postponed("", 0.05)


def report(cache_id: int, revision: int) -> None:
    """From a managed cache's NFS server, every few seconds."""
    NfsServer.objects.update_or_create(cache_id=cache_id, defaults={"revision": revision, "seen_at": timezone.now()})


def require_private(dataset: Dataset, cache: Cache) -> None:
    if refusal := dataset.refusal_on(cache):
        raise Conflict("cache_not_private", refusal)


def _apply(cache: Cache, export: Export) -> None:
    top, team, dataset = cache.on_disk().export, export.team, export.dataset
    if export.pk and dataset and not (top / dataset.full_name).exists():
        set_gate(top / dataset.full_name, SHUT)
        export.generation, export.revision = export.generation + 1, _raise_revision(cache)
        export.save()
    if not dataset:
        # Others pass through to what is shared with them, but cannot list the names of the rest.
        hidden = team.gid or (cache.is_external and not cache.trusted)
        set_gate(top / team.name, Gate(0o751 if team.gid else 0o711 if hidden else 0o755, team.gid))
    elif dataset.refusal_on(cache):
        set_gate(top / dataset.full_name, SHUT)
    else:
        set_gate(top / dataset.full_name, Gate(0o750 if dataset.group else 0o755, dataset.group))


def _raise_revision(cache: Cache) -> int:
    cache.access_revision += 1
    cache.save(update_fields=["access_revision"])
    return cache.access_revision


def _lags(cache_id: int, revision: int) -> bool:
    """A server that is not running reads the rules when it starts."""
    return NfsServer.objects.running().filter(cache=cache_id, revision__lt=revision).exists()


def _free_number(cache: Cache) -> int:
    last: int = cache.exports.aggregate(last=Max("number"))["last"] or 1
    if last < _LAST_NUMBER:
        return last + 1
    oldest = cache.exports.filter(active=False).order_by("revision").first()
    if not oldest:
        raise WarmsetError("cache_full", f"Cache {cache.name} holds the most datasets that it can. Evict some.")
    oldest.delete()
    return oldest.number
