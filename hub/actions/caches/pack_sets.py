"""Asking for a placement's packs, counting their space, and removing them. `fills.packing` builds them."""

import os
from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from django.db import transaction
from django.utils import timezone

from caching.io import disk
from caching.progress import Progress
from caching.volume.row_packs import RowPack
from caching.volume.space import Space
from hub import storage
from hub.actions import audit
from hub.actions.caches import accounting, ledger
from hub.errors import Conflict
from hub.jobs import queue
from hub.jobs.attempt import Attempt, Postponed
from hub.models import Cache, Dataset, Job, PackSet, Placement, Role, User

_RETRY_AFTER = timedelta(hours=1)  # A dataset's setting does not try again at every run.


@transaction.atomic
def set_packing(actor: User, name: str, packed: bool) -> Dataset:
    """Choose whether every warm and run of the dataset also asks for packs."""
    dataset = Dataset.objects.visible_to(actor).named(name)
    actor.require_role(dataset.team, Role.MEMBER, "change a dataset's packing")
    dataset.packed = packed
    dataset.save(update_fields=["packed"])
    audit.record(actor, "dataset.packing", dataset, packed="on" if packed else "off")
    return dataset


def request(actor: User | None, placement: Placement, *, asked: bool) -> None:
    """Start packing a ready placement, unless that is done or under way. The caller holds the cache's lock.

    If someone `asked`, and it is not only the dataset's setting, a refusal is raised and a failure is retried at once.
    """
    found, ref, cache = PackSet.objects.filter(placement=placement).first(), placement.version.ref, placement.cache
    if found and found.state in (PackSet.State.BUILDING, PackSet.State.READY):
        return
    if found and found.state == PackSet.State.REMOVING:
        refusal = Conflict("in_use", f"The packs of {ref} are being removed. Try again in a moment.")
    elif cache.draining:
        refusal = Conflict("cache_draining", f"Cache {cache.name} is being drained, and takes no new packs.")
    else:
        if asked or not (found and found.failed_at and timezone.now() - found.failed_at < _RETRY_AFTER):
            _start(actor, placement)
        return
    if asked:
        raise refusal


def _start(actor: User | None, placement: Placement) -> None:
    version = placement.version
    job = queue.enqueue(
        "pack",
        subject=version.ref,
        first_step="admit_packs",
        cleanup="abandon_packs",
        args={"placement": placement.id},
        queue=placement.cache.queue,
        user=actor,
        team=version.dataset.team,
        cache=placement.cache,
        total_files=version.files,
        total_bytes=version.bytes,
    )
    PackSet(placement=placement, job=job, number=job.id).save()


def set_space(cache: Cache, packs: PackSet, space: Space) -> None:
    """Make the packs count for this much. The caller holds the cache's lock, and loaded them under it."""
    placement, change = packs.placement, space - packs.space
    packs.bytes, packs.inodes = space.bytes, space.inodes
    packs.save()
    if placement.is_ready and change.inodes:  # An eviction takes all of a placement's space out of the ledger.
        with ledger.editing(cache, placement.version.dataset.team_id, [placement.id]) as group:
            group.ledger = group.ledger.plus([placement.id], change)
        ledger.update_totals(cache)
        ledger.record_peaks(cache, placement)


def mark_failed(cache: Cache, packs: PackSet, error: dict[str, str]) -> None:
    """Record that the packs could not be built, and free their space. The caller holds the cache's lock."""
    packs.state, packs.failed_at = PackSet.State.FAILED, timezone.now()
    packs.error, packs.bounds, packs.files = {"code": error["code"], "detail": error["detail"]}, [], 0
    set_space(cache, packs, Space())


def write_pack(attempt: Attempt, placement: Placement, rows: range, folder: Path, progress: Progress) -> None:
    """Write one pack from the placement's tree, and rename it into `folder`. The job's work folder must exist."""
    work, version = placement.cache.on_disk().work / str(attempt.job.id), placement.version
    for earlier in work.glob(f"{rows.start}.*.part"):
        if int(earlier.name.split(".")[1]) < attempt.number:
            earlier.unlink(missing_ok=True)
    file = work / f"{rows.start}.{attempt.number}.part"
    try:
        with storage.open_manifest(version.current_manifest) as manifest:
            (pack := RowPack(manifest, version.digest, rows)).write(placement.tree, file, progress, attempt.tick)
        os.utime(file, (version.created_at.timestamp(),) * 2)
        disk.replace_durably(file, folder / pack.name)
    finally:
        file.unlink(missing_ok=True)


def start_removal(actor: User | None, packs: PackSet) -> Job:
    """Queue a job that deletes the packs and leaves the plain folder. The caller holds the cache's lock."""
    placement = packs.placement
    PackSet.objects.filter(pk=packs.pk).update(state=PackSet.State.REMOVING)
    return queue.enqueue(
        "evict",
        first_step="remove_packs",
        subject=placement.version.ref,
        args={"placement": placement.id, "packs": packs.number},
        queue=placement.cache.queue,
        priority=queue.URGENT,
        user=actor,
        team=placement.version.dataset.team,
        cache=placement.cache,
    )


@transaction.atomic
def give_way(cache: Cache, in_the_way: Iterable[PackSet]) -> None:
    """Remove packs whose space a run needs. They only add speed, so they go even if their version is in use."""
    Cache.objects.lock(cache.id)
    for packs in in_the_way:
        if PackSet.objects.filter(pk=packs.pk, number=packs.number).exclude(state=PackSet.State.REMOVING).exists():
            audit.record(None, "placement.evict", packs.placement, only="packs", reason="a run needs their space")
            start_removal(None, packs)


def run_removal(attempt: Attempt) -> None:
    placement = Placement.objects.get(id=attempt.job.args["placement"])
    rows = PackSet.objects.filter(placement=placement, number=attempt.job.args["packs"])
    (root := placement.cache.on_disk()).check()
    if packs := rows.first():
        with root.translating_errors():
            delete_files(packs)
    with accounting.finishing_on_cache(attempt, placement.cache_id) as (job, cache):
        if packs := rows.first():
            set_space(cache, packs, Space())
            packs.delete()
        job.result = {"ref": placement.version.ref, "cache": cache.name, "state": placement.state, "packs": True}
        job.save(update_fields=["result"])


def delete_files(packs: PackSet) -> None:
    """Delete the packs' folder. If they are being built, cancel that, and raise Postponed until it has stopped."""
    if Job.objects.unfinished().filter(id=packs.job_id or 0).exists():
        with transaction.atomic():
            queue.fail(job := Job.objects.lock(packs.job_id or 0), evicted_error(job))
        raise Postponed("", 0.2)
    for file in packs.folder.glob("*.pack"):
        with suppress(OSError):  # Readers keep packs open, so deleting alone would free no space until they end.
            file.chmod(0o644)
            os.truncate(file, 0)
    disk.remove_tree(packs.folder)


def evicted_error(job: Job) -> Conflict:
    return Conflict("cancelled", f"The packs of {job.subject} were evicted before they were done.")
