"""Repairing differences between a cache's disk and the database. It deletes only what warmset itself has named."""

import logging
from contextlib import suppress
from datetime import timedelta

from django.db import transaction
from django.db.models import Max
from django.utils import timezone

from caching.fill import publish as publishing
from caching.io import disk
from caching.volume.blobs import FOLDERS, Blobs
from caching.volume.trash import job_folders, kept_folders, part_trees
from hub.actions.caches import accounting, placements
from hub.actions.maintenance import pack_checks
from hub.jobs import queue
from hub.jobs.attempt import Attempt
from hub.models import Cache, Job, Placement, Team

_ORPHANS_EVERY = timedelta(days=1)

log = logging.getLogger(__name__)


def reconcile(attempt: Attempt, cache: Cache, *, thorough: bool) -> None:
    """Restart failed clean-ups, refill lost trees, and delete leftover folders and unused blobs.

    The caller has checked that the cache's own volume is mounted. `thorough` forces the search for unused blobs.
    """
    _restart_failed_cleanups(cache)
    refill_lost_trees(cache)
    pack_checks.reconcile(cache)
    found_leftovers = _remove_leftovers(cache) | remove_unknown_parts(cache)
    # Finding orphans means examining every blob, so do it once a day, or when there is a reason to expect some.
    due = not cache.swept_at or timezone.now() - cache.swept_at > _ORPHANS_EVERY
    row, resume_at = Cache.objects.filter(id=cache.id), cache.unswept
    if thorough or found_leftovers or due:
        resume_at = {str(team_id): 0 for team_id in Team.objects.values_list("id", flat=True)}
        row.update(swept_at=timezone.now(), unswept=resume_at)
    if resume_at:
        teams = Team.objects.filter(id__in=resume_at)
        reached = {str(team.id): _collect_orphans(attempt, cache, team, resume_at[str(team.id)]) for team in teams}
        row.update(unswept={team_id: folder for team_id, folder in reached.items() if folder < FOLDERS})


def _restart_failed_cleanups(cache: Cache) -> None:
    """Restart the clean-ups and removals that crashed or whose workers kept dying.

    They would otherwise hold their space for ever.
    """
    unsettled = [Placement.State.QUEUED, Placement.State.FILLING]
    fills = Job.objects.filter(placements__cache=cache, placements__state__in=unsettled)
    discards = Job.objects.filter(id__in=cache.kept_files.values("job"))
    for jobs in (fills, cache.jobs.filter(kind="remove"), discards):
        for job in jobs.filter(state=Job.State.FAILED):
            log.warning("Job %s left work undone on cache %s, and is taken up again", job.id, cache.name)
            step = job.cleanup or ("sweep" if job.remove_memo.tree_taken else job.kind)
            queue.reopen(job.id, step, keep_error=bool(job.cleanup))


def refill_lost_trees(cache: Cache) -> None:
    """Start a new fill for each ready placement whose tree has been deleted.

    The blobs are usually still there, so the fill fetches nothing, and a last copy survives.
    """
    for placement in cache.placements.filter(state=Placement.State.READY).select_related(
        "version__dataset__team", "cache"
    ):
        # A renamed dataset's tree has its old name until the folder is moved, so look again after asking.
        if not placement.tree.exists() and not _has_moves(cache) and not placement.tree.exists():
            cache.on_disk().check()
            with transaction.atomic():
                locked = Cache.objects.lock(cache.id)
                if (lost := still_ready(placement)) and lost.tree == placement.tree:
                    log.warning("%s was deleted from cache %s, and is filled again", placement.version.ref, cache.name)
                    placements.start_fill(None, lost, queue.AWAITED)
                    accounting.record(locked, lost, None)


def _has_moves(cache: Cache) -> bool:
    return Cache.objects.filter(id=cache.id, has_moves=True).exists()


def still_ready(placement: Placement) -> Placement | None:
    """Return the placement's current row if it has stayed ready since it was loaded, or else None.

    If it has, whatever the caller saw of its tree in the meantime is still valid.
    """
    return Placement.objects.filter(id=placement.id, state=Placement.State.READY, ready_at=placement.ready_at).first()


def _remove_leftovers(cache: Cache) -> bool:
    """Delete the folders that finished jobs left behind. Returns True if that may have left unused blobs."""
    # List the folders before reading the jobs, since a job's row is committed before it makes a folder. A fill ends in
    # the transaction that creates its `KeptFiles`.
    work, kept = list(job_folders(cache.on_disk())), list(kept_folders(cache.on_disk()))
    last = Job.objects.aggregate(last=Max("id"))["last"] or 0
    jobs = Job.objects.in_bulk({job_id for job_id, _ in work + kept})
    known, found = set(cache.kept_files.values_list("fill_id", flat=True)), False
    for job_id, path in [*work, *(folder for folder in kept if folder[0] not in known)]:
        if job_id > last or (job_id in jobs and not jobs[job_id].finished_at):
            continue
        failed = cache.placements.filter(job=job_id, state=Placement.State.FAILED)
        try:
            if placement := failed.first():
                publishing.withdraw(accounting.workdir_of(placement), failed.exists)
            disk.remove_tree(path)
        except OSError:
            continue
        found = found or job_id not in jobs or bool(jobs[job_id].error)
    return found


def remove_unknown_parts(cache: Cache) -> bool:
    """Delete the trees of parts that the database does not know, as after a restore. Returns whether there were any."""
    trees = set(part_trees(cache.on_disk()))  # Before the rows are read, since a row precedes its tree.
    parts = cache.placements.present().exclude(version__part_of=None).select_related("version__dataset__team", "cache")
    unknown = trees and trees - {placement.tree for placement in parts}
    if unknown and _has_moves(cache):  # A renamed dataset's folder still has its old name.
        return False
    for tree in unknown:
        with suppress(OSError):
            disk.remove_tree(tree)
    return bool(unknown)


def _collect_orphans(attempt: Attempt, cache: Cache, team: Team, start: int) -> int:
    """Delete the team's unused blobs, from blob folder `start` on. Returns the folder to resume at.

    It stops when the team has a fill, which may rely on blobs that nothing links to yet.
    """
    blobs = Blobs(cache.on_disk(), team.name)
    filling = cache.jobs.unfinished().filter(team=team, kind="fill")
    if filling.exists():
        return start
    for number in attempt.ticking(range(start, FOLDERS)):
        if hashes := blobs.in_folder(number):
            if filling.exists():
                return number
            blobs.calls.each(blobs.collect, hashes)
    return FOLDERS
