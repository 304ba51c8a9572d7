"""Verifying and repairing a placement's packs, and matching them to the cache's disk."""

import os
from contextlib import suppress

from django.db import transaction

from caching.errors import WarmsetError
from caching.io import disk
from caching.progress import Progress
from caching.volume import row_packs
from caching.volume.space import Space
from caching.volume.trash import pack_folders
from hub import storage
from hub.actions.caches import accounting, pack_sets
from hub.jobs import queue
from hub.jobs.attempt import Attempt
from hub.models import Cache, Job, PackSet, Placement

_INTERRUPTED = {"code": "internal_error", "detail": "The job that built them ended early. Ask for them again."}


def queue_checks(job: Job, placement: Placement) -> None:
    """Add a `check_pack` step for each pack to a `verify` or `scrub` job. A scrub checks one at a time."""
    packs = placement.packs
    if packs and packs.is_readable:
        numbers, args = range(len(packs.bounds) - 1), {"packs": packs.number}
        steps = [queue.Step("check_pack", args | {"pack": n}, wave=n * (job.kind == "scrub")) for n in numbers]
        queue.add_steps(job, [*steps, queue.Step("end_pack_checks", args, wave=len(numbers))])


def check_pack(attempt: Attempt) -> None:
    """Check one pack. If it is damaged and the job repairs, write it again from the plain files."""
    if not (packs := _checked_set(attempt)):
        return
    placement, rows = packs.placement, row_packs.row_ranges(packs.bounds)[attempt.slice.args["pack"]]
    (root := placement.cache.on_disk()).check()
    with storage.open_manifest(placement.version.current_manifest) as manifest:
        pack = row_packs.RowPack(manifest, placement.version.digest, rows)
        if pack.is_intact(packs.folder / pack.name, attempt.tick):
            return
    outcome = "damaged_packs"
    if attempt.job.args["repair"]:
        with root.translating_errors():
            outcome = "repaired_packs" if _rewrite(attempt, packs, rows) else outcome
    if _checked_set(attempt):
        with attempt.finishing() as job:
            job.result = {**job.result, outcome: job.result[outcome] + 1}
            job.save(update_fields=["result"])


def end_checks(attempt: Attempt) -> None:
    assert attempt.job.cache
    with suppress(OSError):
        disk.remove_tree(attempt.job.cache.on_disk().work / str(attempt.job.id))
    with accounting.finishing_on_cache(attempt, attempt.job.cache.id) as (job, _):
        if packs := _checked_set(attempt):
            PackSet.objects.filter(pk=packs.pk).update(damaged=bool(job.result["damaged_packs"]))


def _checked_set(attempt: Attempt) -> PackSet | None:
    """Return the packs under check, or None if they were evicted meanwhile."""
    rows = PackSet.objects.filter(placement=attempt.job.args["placement"], number=attempt.slice.args["packs"])
    return rows.filter(state=PackSet.State.READY, placement__state=Placement.State.READY).first()


def _rewrite(attempt: Attempt, packs: PackSet, rows: range) -> bool:
    """Replace one pack. Return False if a plain file that it needs is damaged too."""
    disk.make_dir(packs.placement.cache.on_disk().work / str(attempt.job.id), 0o700)
    disk.make_dir(packs.folder, 0o755)
    os.chmod(packs.folder, 0o755)
    try:
        pack_sets.write_pack(attempt, packs.placement, rows, packs.folder, Progress())
    except WarmsetError as error:
        if error.code != "damaged":
            raise
        return False
    return True


def reconcile(cache: Cache) -> None:
    """Settle the packs whose jobs died, rebuild those that were deleted, and delete those that no row names."""
    found = list(pack_folders(cache.on_disk()))  # Before the rows are read, since a row precedes its folder.
    rows = PackSet.objects.filter(placement__cache=cache)
    for seen in rows.select_related("job", "placement__version__dataset__team", "placement__cache"):
        if _is_unsettled(seen):
            cache.on_disk().check()
            with transaction.atomic():
                locked = Cache.objects.lock(cache.id)
                if packs := rows.filter(pk=seen.pk, number=seen.number, state=seen.state).first():
                    _settle(locked, packs)
    named = set(rows.exclude(state=PackSet.State.FAILED).values_list("number", flat=True))
    newest = Job.objects.values_list("id", flat=True).first() or 0
    for number, folder in found:
        if number not in named and number <= newest:
            with suppress(OSError):
                disk.remove_tree(folder)


def _is_unsettled(packs: PackSet) -> bool:
    if packs.state == PackSet.State.BUILDING:
        return not packs.job or bool(packs.job.finished_at)
    if packs.state == PackSet.State.REMOVING:
        return not Job.objects.unfinished().filter(kind="evict", args__packs=packs.number).exists()
    if not (packs.is_readable and packs.placement.is_ready):
        return False
    return not all((packs.folder / row_packs.file_name(rows)).exists() for rows in row_packs.row_ranges(packs.bounds))


def _settle(cache: Cache, packs: PackSet) -> None:
    if packs.state == PackSet.State.BUILDING:
        pack_sets.mark_failed(cache, packs, (packs.job and packs.job.error) or _INTERRUPTED)
    elif packs.state == PackSet.State.REMOVING:
        pack_sets.start_removal(None, packs)
    elif (placement := packs.placement).is_ready:
        pack_sets.set_space(cache, packs, Space())
        packs.delete()
        pack_sets.request(None, placement, asked=False)
