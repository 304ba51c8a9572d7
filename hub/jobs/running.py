"""Claiming slices and running them. The embedded worker and the Celery task both use this module."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import datetime, timedelta

from django.conf import settings
from django.db import DatabaseError, InterfaceError, InternalError, OperationalError, connection, transaction
from django.db.models import Count, F, QuerySet, Subquery
from django.utils import timezone

from caching import progress
from caching.errors import WarmsetError
from caching.sources import fallbacks
from hub import logs
from hub.jobs import broker, hangs, queue
from hub.jobs.attempt import Attempt, Postponed, Stopped, shutting_down
from hub.models import Job, Slice, Source
from hub.models.jobs import ROUTINE
from hub.models.prepared import prepared, save

Steps = Mapping[str, Callable[[Attempt], None]]
_MAX_DEATHS = 8  # A job fails after this many workers in a row have died on one slice, with no progress in between.
_URGENT_POLL_SECONDS = 0.15
_KINDS_THAT_DOWNLOAD = {"fill", "follow", "import", "keep"}

log = logging.getLogger(__name__)


def serve_next(steps: Steps, queues: Sequence[str] | None, served: Sequence[str] | None) -> bool:
    """Run the most urgent slice that is due in `queues`. Returns False if there is none.

    `served` names all the queues of this worker, which it polls for more urgent slices meanwhile. For both arguments,
    None means every queue.
    """
    attempt = claim(queues)
    if attempt:
        _run_with_urgent(steps, attempt, served)
    return attempt is not None


def seconds_until_due() -> float:
    """Return how long it is until the first pending slice of any queue is due. That may be negative, or infinite."""
    return next(((due - timezone.now()).total_seconds() for due in _first_due()), math.inf)


@prepared
def _first_due() -> QuerySet[Slice, datetime]:
    return (
        Slice.objects.filter(state=Slice.State.PENDING).order_by("not_before").values_list("not_before", flat=True)[:1]
    )


def _run_with_urgent(
    steps: Steps, attempt: Attempt, queues: Sequence[str] | None, outer: Sequence[Attempt] = ()
) -> None:
    """Run the attempt. Beside it, in a thread, run any more urgent slice in `queues` that no free worker claims.

    So urgent work never waits for a long slice to end, and the long slice loses no work. Its reads pause only if the
    urgent slice downloads too. `outer` lists the attempts that this one is itself running beside.
    """
    done, outer = threading.Event(), [*outer, attempt]

    def run_urgent_slices() -> None:
        with suppress(DatabaseError, InterfaceError), closing(connection):
            while not done.wait(_URGENT_POLL_SECONDS):
                while not (done.is_set() or shutting_down.is_set()) and (urgent := claim(queues, outer)):
                    with _paused(outer if urgent.job.kind in _KINDS_THAT_DOWNLOAD else ()):
                        _run_with_urgent(steps, urgent, queues, outer)

    (poller := threading.Thread(target=run_urgent_slices, daemon=True)).start()
    try:
        run(steps, attempt)
    finally:
        done.set()
        poller.join()


@contextmanager
def _paused(attempts: Sequence[Attempt]) -> Iterator[None]:
    """Pause these attempts' reads while the block runs."""
    reading = [attempt for attempt in attempts if not attempt.reads_paused.is_set()]
    for attempt in reading:
        attempt.reads_paused.set()
    try:
        yield
    finally:
        for attempt in reading:
            attempt.reads_paused.clear()


def claim(queues: Sequence[str] | None = None, beside: Sequence[Attempt] = ()) -> Attempt | None:
    """Claim the most urgent slice that is due in `queues`, or return None.

    With `beside`, the slice must be more urgent than each of those attempts that is still running.
    """
    if not (Slice.objects.any_due(beside[-1].slice.priority) if beside else Slice.objects.any_due()):
        return None
    queues = None if queues is None else list(queues)
    running = [other.slice.id for other in beside] if beside else None
    while candidates := _candidates(timezone.now(), queues, running):
        for slice_id, job_id, attempt in candidates:
            with transaction.atomic():
                job, now = Job.objects.lock(job_id), timezone.now()
                if found := _unclaimed(slice_id, attempt, now):
                    claimed = found[0]
                    claimed.state, claimed.attempt = Slice.State.RUNNING, attempt + 1
                    claimed.heartbeat_at, claimed.fetched_bytes = now, 0
                    save(claimed, "state", "attempt", "heartbeat_at", "fetched_bytes")
                    claimed.job.state, claimed.job.started_at = Job.State.RUNNING, job.started_at or now
                    save(claimed.job, "state", "started_at")
                    return Attempt(claimed)
    return None


@prepared
def _candidates(
    now: datetime, queues: list[str] | None, beside: list[int] | None
) -> QuerySet[Slice, tuple[int, int, int]]:
    due = Slice.objects.due(now) if queues is None else Slice.objects.due(now).filter(queue__in=queues)
    if beside is not None:
        # Read the priorities from the rows, since they may have changed after the slices were claimed.
        running = Slice.objects.filter(id__in=beside).order_by("-priority")
        # A slice that may have killed a worker does not run beside others, whose work would be lost too.
        due = due.filter(priority__gt=Subquery(running.values("priority")[:1]), deaths=0)
    return due.order_by("-priority", "id").values_list("id", "job_id", "attempt")[:8]


@prepared
def _unclaimed(slice_id: int, attempt: int, now: datetime) -> QuerySet[Slice]:
    return Slice.objects.due(now).filter(id=slice_id, attempt=attempt).select_related("job__cache")


def run(steps: Steps, attempt: Attempt) -> None:
    """Run the attempt's step, and then finish, postpone, retry or fail its slice according to the outcome."""
    with logs.about(job_id=attempt.job.id, step=attempt.slice.step, attempt=attempt.number):
        started = time.monotonic()
        progress.current_wait.set(attempt.wait)
        with hangs.watched(f"Step {attempt.slice.step} of job {attempt.job.id}"):
            _run(steps, attempt)
        for source, reads in fallbacks.take_counts().items():
            Source.objects.filter(id=source).update(fallback_reads=F("fallback_reads") + reads)
        if attempt.finished and attempt.job.kind not in ROUTINE:
            facts = {"kind": attempt.job.kind, "seconds": round(time.monotonic() - started, 3)}
            logs.events.info("step done", extra={"facts": facts | {"fetched_bytes": attempt.progress.fetched}})


def _run(steps: Steps, attempt: Attempt) -> None:
    # If Stopped gets this far, another worker has taken over the slice, so there is nothing to record.
    with suppress(Stopped), attempt.sending_heartbeats():
        try:
            steps[attempt.slice.step](attempt)
            if not attempt.finished:
                attempt.finish()
        except Stopped:
            attempt.release()
        except Postponed as wait:
            attempt.release(seconds=wait.seconds, note=str(wait))
        except WarmsetError as error:
            attempt.retry_or_fail(error)
        except (OperationalError, InterfaceError, InternalError):
            raise  # The database is unreachable. The scheduler requeues the slice once it is back.
        except Exception as error:
            log.exception("Job %s: step %s crashed", attempt.job.id, attempt.slice.step)
            detail = f"Job {attempt.job.id} met a fault in warmset ({type(error).__name__}). The worker's log has more."
            attempt.fail(WarmsetError("internal_error", detail))


def requeue_stalled() -> None:
    """Requeue the slices whose workers have stopped sending heartbeats. If that keeps happening, fail the job."""
    cutoff = timezone.now() - timedelta(seconds=settings.WARMSET.stall_seconds)
    for found in _read_stalled(cutoff):
        with transaction.atomic():
            job, still_stalled = Job.objects.lock(found.job_id), _stalled(cutoff).filter(id=found.id)
            if not still_stalled.exists():
                continue
            log.warning("Job %s: the worker on step %s went silent", job.id, found.step)
            if found.deaths + 1 < _MAX_DEATHS and (not job.error or found.step == job.cleanup):
                # From the second death on, wait until the worker is replaced, or the slice could freeze them all.
                pause = timedelta(seconds=settings.WARMSET.frozen_seconds if found.deaths else 0)
                due = max(timezone.now(), (found.heartbeat_at or cutoff) + pause)
                still_stalled.update(state=Slice.State.PENDING, deaths=F("deaths") + 1, not_before=due)
                broker.notify_workers(job.queue)
            else:
                still_stalled.delete()
                detail = (
                    f"{_MAX_DEATHS} workers in a row died or hung on step {found.step} of job {job.id}. "
                    "Look in their logs, and at their memory and mounts."
                )
                queue.fail(job, WarmsetError("workers_died", detail))


def _stalled(cutoff: datetime) -> QuerySet[Slice]:
    return Slice.objects.filter(state=Slice.State.RUNNING, heartbeat_at__lt=cutoff)


_read_stalled = prepared(_stalled)


def notify_for_waiting_slices() -> None:
    """Notify the workers of each queue that has due slices, in case a message was lost."""
    if not Slice.objects.any_due():
        return
    for name, count in Slice.objects.due().values_list("queue").annotate(Count("id")).order_by():
        broker.notify_workers_again(name, count)
