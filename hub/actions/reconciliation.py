"""Mending differences between a cache's disk and the database. It deletes only what warmset's own names mark."""

import logging
from contextlib import suppress
from datetime import timedelta

from django.db import transaction
from django.db.models import Max
from django.utils import timezone

from caching import disk
from caching.blobs import Blobs
from caching.fill import publish as publishing
from caching.trash import job_folders
from hub.actions import placements, shares
from hub.jobs import queue
from hub.jobs.attempt import Attempt
from hub.models import Cache, Job, Placement, Team

_ORPHANS_EVERY = timedelta(days=1)

log = logging.getLogger(__name__)


def reconcile(attempt: Attempt, cache: Cache, *, thorough: bool) -> None:
    """The caller has checked that the cache's own volume is there."""
    _finish_for_dead_jobs(cache)
    refill_lost_trees(cache)
    found_leftovers = _remove_leftovers(cache)
    # Finding orphans means looking at every blob, so it is done when there is a reason to expect some.
    due = not cache.swept_at or timezone.now() - cache.swept_at > _ORPHANS_EVERY
    if thorough or found_leftovers or due:
        complete = all([_collect_orphans(attempt, cache, team) for team in Team.objects.all()])  # noqa: C419
        Cache.objects.filter(id=cache.id).update(swept_at=timezone.now() if complete else None)


def _finish_for_dead_jobs(cache: Cache) -> None:
    """A clean-up or a removal that crashed, or whose workers kept dying, would hold its space for ever."""
    unsettled = [Placement.State.QUEUED, Placement.State.FILLING]
    fills = Job.objects.filter(placements__cache=cache, placements__state__in=unsettled)
    for jobs in (fills, cache.jobs.filter(kind="remove")):
        for job in jobs.filter(state=Job.State.FAILED):
            log.warning("Job %s left work undone on cache %s, and is taken up again", job.id, cache.name)
            step = job.cleanup or ("sweep" if job.memo.get("tree_taken") else "remove")
            queue.reopen(job.id, step, keep_error=bool(job.cleanup))


def refill_lost_trees(cache: Cache) -> None:
    """The blobs are usually still there, so the new fill fetches nothing, and a last copy survives."""
    for placement in cache.placements.filter(state=Placement.State.READY).select_related(
        "version__dataset__team", "cache"
    ):
        if not placement.tree.exists():
            with transaction.atomic():
                locked = Cache.objects.lock(cache.id)
                placement.refresh_from_db()
                cache.on_disk().check()
                if placement.is_ready and not placement.tree.exists():
                    log.warning("%s was deleted from cache %s, and is filled again", placement.version.ref, cache.name)
                    placements.start_fill(None, placement, queue.AWAITED)
                    shares.record(locked, placement, None)


def _remove_leftovers(cache: Cache) -> bool:
    # The folders first: a job's row is committed before it makes any.
    folders = list(job_folders(cache.on_disk()))
    last = Job.objects.aggregate(last=Max("id"))["last"] or 0
    jobs = Job.objects.in_bulk({job_id for job_id, _ in folders})
    dead = [(n, path) for n, path in folders if n <= last and (n not in jobs or jobs[n].finished_at)]
    for job_id, path in dead:
        with suppress(OSError):
            with transaction.atomic():
                Cache.objects.lock(cache.id)
                if failed := cache.placements.filter(job=job_id, state=Placement.State.FAILED).first():
                    publishing.withdraw(shares.site_of(failed))
            disk.remove_tree(path)
    return any(job_id not in jobs or jobs[job_id].error for job_id, _ in dead)


def _collect_orphans(attempt: Attempt, cache: Cache, team: Team) -> bool:
    """False if it gave way to a fill, which may count on blobs that no tree links to yet."""
    blobs = Blobs(cache.on_disk(), team.name)
    filling = cache.jobs.unfinished().filter(team=team, kind="fill")
    for hashes in attempt.ticking(blobs.by_folder()):
        if filling.exists():
            return False
        for sha256 in hashes:
            blobs.collect(sha256)
    return True
