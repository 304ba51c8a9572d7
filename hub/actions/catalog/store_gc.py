"""Garbage collection of the store: marking the files that something refers to, and deleting the rest.

A writer (a job or a push) sends only what the team lacks, so it may rely on a file that is about to be deleted. A batch
of a team's files is therefore deleted only if none of its writers has been active since the marking began, and a writer
that arrives meanwhile waits for that batch. The store is never touched under a lock.
"""

import time
from collections.abc import Iterator
from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from caching import activity
from caching.errors import TransientError
from caching.io.batches import batched
from caching.io.spill import scratch_db
from caching.store import packs
from caching.store.pack_index import index_of
from hub import storage
from hub.actions.caches import footprints
from hub.actions.catalog import repacking, store_marks
from hub.jobs import queue
from hub.jobs.attempt import Attempt
from hub.models import Job, Placement, Push, Team
from hub.models.jobs import HUB_QUEUE

_LEFTOVER_AGE = timedelta(days=7)
_BATCH_LASTS = timedelta(minutes=2)  # An upper limit. Writers wait this long if the collector dies or the store fails.
_REQUEST_PATIENCE = timedelta(seconds=5)


def begin_writing(job: Job, team_id: int) -> None:
    """Register the job as one of the team's writers until it ends, and wait for any batch of deletions.

    A job calls this before it asks what the store holds, or saves a manifest.
    """
    with transaction.atomic():
        Team.objects.lock(team_id).writers.add(job)
    _await_batch(team_id, 2 * _BATCH_LASTS)


def touch_push(push: Push) -> None:
    """Mark the push as an active writer, and wait briefly for any batch of deletions.

    Call this after saving a page, and before asking which of its files the store holds.
    """
    with transaction.atomic():
        Team.objects.lock(push.team_id)
        Push.objects.filter(id=push.id).update(touched_at=timezone.now())
    _await_batch(push.team_id, _REQUEST_PATIENCE)


def start_collection() -> None:
    if not Job.objects.unfinished().filter(kind="collect").exists():
        queue.enqueue("collect", queue=HUB_QUEUE, priority=queue.BACKGROUND)


def run_collection(attempt: Attempt) -> None:
    """Delete the unreferenced manifests, files and packs, and old leftovers of uploads. Then repack."""
    began = timezone.now()
    cutoff = began - timedelta(seconds=settings.WARMSET.store_grace_seconds)
    # An unfinished job may have saved a manifest that no row names yet, or be reading from a pack that was replaced.
    oldest_job = Job.objects.unfinished().exclude(kind__in=["collect", "webhook", "remove"]).order_by("id").first()
    job_cutoff = min(cutoff, oldest_job.created_at) if oldest_job else cutoff
    # Advice needs to know what a deleted version shared with others, and its manifest may be about to go.
    footprints.record_missing(attempt, Placement.objects.all())
    with scratch_db() as db:
        marks = store_marks.mark(attempt, db, cutoff, job_cutoff)
        storage.store().delete(_garbage(marks, "manifests", job_cutoff))
        for team in attempt.ticking(Team.objects.all()):
            garbage = (key for top in ("files", packs.FOLDER) for key in _garbage(marks, f"{top}/{team.id}", cutoff))
            for batch in batched(garbage, 200):
                if not _begin_batch(team.id, began):
                    break
                storage.store().delete(batch)
                Team.objects.filter(id=team.id).update(collecting_until=None)
        for folder in ("parts", "incoming"):
            storage.store().delete(_garbage(marks, folder, began - _LEFTOVER_AGE))
        repacking.repack(attempt, db, marks)
    for team in attempt.ticking(Team.objects.all()):
        index_of(storage.store(), team.id).rebuild()


@transaction.atomic
def _begin_batch(team_id: int, marking_began: datetime) -> bool:
    """Make the team's writers wait for a batch of deletions. Returns False if one was active since the marking."""
    if _has_written(Team.objects.lock(team_id), marking_began):
        return False
    Team.objects.filter(id=team_id).update(collecting_until=timezone.now() + _BATCH_LASTS)
    return True


def _await_batch(team_id: int, timeout: timedelta) -> None:
    """Wait until no batch of the team's files is being deleted. Raises TransientError after `timeout`."""
    deadline = timezone.now() + timeout
    while Team.objects.filter(id=team_id, collecting_until__gt=timezone.now()).exists():
        if timezone.now() > deadline:
            detail = "Unused files are being deleted from the hub's store. Try again in a minute."
            raise TransientError("store_busy", detail, retry_after=5)
        activity.report()
        time.sleep(0.1)


def _garbage(marks: store_marks.Marks, folder: str, cutoff: datetime) -> Iterator[str]:
    """Yield the keys in this folder that were written before `cutoff` and are not marked as kept."""
    for item in storage.store().scan(folder):
        if item.written_at < cutoff.timestamp() and not marks.is_kept(item.key):
            yield item.key


def _has_written(team: Team, since: datetime) -> bool:
    jobs = team.writers.filter(Q(finished_at=None) | Q(finished_at__gte=since))
    return jobs.exists() or Push.objects.filter(team=team, touched_at__gte=since).exists()
