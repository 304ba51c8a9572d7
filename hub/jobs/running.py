"""Claiming slices and running them. The embedded worker and the Celery task both come through here."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import timedelta

from django.conf import settings
from django.db import DatabaseError, InterfaceError, InternalError, OperationalError, connection, transaction
from django.db.models import Count, F, Subquery
from django.utils import timezone

from caching.errors import WarmsetError
from hub import logs
from hub.jobs import hangs, nudges, queue
from hub.jobs.attempt import Attempt, Postponed, Stopped, shutting_down
from hub.models import Job, Slice
from hub.models.jobs import ROUTINE

Steps = Mapping[str, Callable[[Attempt], None]]
_MOST_DEATHS = 8  # In a row, with no progress in between.
_GUEST_SECONDS = 0.15
_DOWNLOADING = {"fill", "follow", "import", "keep"}

log = logging.getLogger(__name__)


def serve_next(steps: Steps, queues: Sequence[str] | None, served: Sequence[str] | None) -> bool:
    """Run the most urgent slice that is due in `queues`. False if there is none. None stands for every queue.

    `served` names all the queues of this worker.
    """
    attempt = claim(queues)
    if attempt:
        _run_as_host(steps, attempt, served)
    return attempt is not None


def _run_as_host(steps: Steps, attempt: Attempt, queues: Sequence[str] | None, hosts: Sequence[Attempt] = ()) -> None:
    """Run it, and beside it any more urgent slice in `queues` that no free worker takes.

    So nothing waits for a long slice to end, and that slice loses no work. It holds back its reads only for a guest
    that downloads too, never for housekeeping. `hosts` are the attempts that this one is itself a guest of.
    """
    done, hosts = threading.Event(), [*hosts, attempt]

    def take_guests() -> None:
        with suppress(DatabaseError, InterfaceError), closing(connection):
            while not done.wait(_GUEST_SECONDS):
                while not (done.is_set() or shutting_down.is_set()) and (guest := claim(queues, hosts)):
                    with _paused(hosts if guest.job.kind in _DOWNLOADING else ()):
                        _run_as_host(steps, guest, queues, hosts)

    (host := threading.Thread(target=take_guests, daemon=True)).start()
    try:
        run(steps, attempt)
    finally:
        done.set()
        host.join()


@contextmanager
def _paused(attempts: Sequence[Attempt]) -> Iterator[None]:
    reading = [attempt for attempt in attempts if not attempt.hosting.is_set()]
    for attempt in reading:
        attempt.hosting.set()
    try:
        yield
    finally:
        for attempt in reading:
            attempt.hosting.clear()


def claim(queues: Sequence[str] | None = None, beside: Sequence[Attempt] = ()) -> Attempt | None:
    """With `beside`, only a slice that is more urgent than each of those attempts that is still running."""
    if not (Slice.objects.any_due(beside[-1].slice.priority) if beside else Slice.objects.any_due()):
        return None
    due = Slice.objects.due() if queues is None else Slice.objects.due().filter(queue__in=queues)
    if beside:
        # Their rows have the priorities, which may have changed since they were claimed.
        running = Slice.objects.filter(id__in=[host.slice.id for host in beside]).order_by("-priority")
        # A slice that may have killed a worker must not take another's work down with it.
        due = due.filter(priority__gt=Subquery(running.values("priority")[:1]), deaths=0)
    while candidates := list(due.order_by("-priority", "id").values_list("id", "job_id", "attempt")[:8]):
        for slice_id, job_id, attempt in candidates:
            with transaction.atomic():
                job, now = Job.objects.lock(job_id), timezone.now()
                unclaimed = Slice.objects.due().filter(id=slice_id, attempt=attempt)
                if unclaimed.update(state=Slice.State.RUNNING, attempt=attempt + 1, heartbeat_at=now, fetched_bytes=0):
                    Job.objects.filter(id=job_id).update(state=Job.State.RUNNING, started_at=job.started_at or now)
                    return Attempt(Slice.objects.select_related("job").get(id=slice_id))
    return None


def run(steps: Steps, attempt: Attempt) -> None:
    with logs.about(job_id=attempt.job.id, step=attempt.slice.step, attempt=attempt.number):
        started = time.monotonic()
        with hangs.watched(f"Step {attempt.slice.step} of job {attempt.job.id}"):
            _run(steps, attempt)
        if attempt.finished and attempt.job.kind not in ROUTINE:
            facts = {"kind": attempt.job.kind, "seconds": round(time.monotonic() - started, 3)}
            logs.events.info("step done", extra={"facts": facts | {"fetched_bytes": attempt.progress.fetched}})


def _run(steps: Steps, attempt: Attempt) -> None:
    # Stopped here means displaced: the slice is another worker's business now.
    with suppress(Stopped), attempt.beating():
        try:
            steps[attempt.slice.step](attempt)
            if not attempt.finished:
                with attempt.finishing():
                    pass
        except Stopped:
            attempt.release()
        except Postponed as wait:
            attempt.release(seconds=wait.seconds, note=str(wait))
        except WarmsetError as error:
            attempt.retry_or_fail(error)
        except (OperationalError, InterfaceError, InternalError):
            raise  # The database is away. The scheduler requeues the slice once it is back.
        except Exception as error:
            log.exception("Job %s: step %s crashed", attempt.job.id, attempt.slice.step)
            detail = f"Job {attempt.job.id} met a fault in warmset ({type(error).__name__}). The worker's log has more."
            attempt.fail(WarmsetError("internal_error", detail))


def requeue_stalled() -> None:
    """Take back the slices of workers that have died or hung."""
    cutoff = timezone.now() - timedelta(seconds=settings.WARMSET.stall_seconds)
    stalled = Slice.objects.filter(state=Slice.State.RUNNING, heartbeat_at__lt=cutoff)
    for found in list(stalled):
        with transaction.atomic():
            job, still = Job.objects.lock(found.job_id), stalled.filter(id=found.id)
            if not still.exists():
                continue
            log.warning("Job %s: the worker on step %s went silent", job.id, found.step)
            if found.deaths + 1 < _MOST_DEATHS and (not job.error or found.step == job.cleanup):
                # One that keeps freezing workers must wait for the last to be replaced, or it would take them all.
                pause = timedelta(seconds=settings.WARMSET.frozen_seconds if found.deaths else 0)
                due = max(timezone.now(), (found.heartbeat_at or cutoff) + pause)
                still.update(state=Slice.State.PENDING, deaths=F("deaths") + 1, not_before=due)
                nudges.nudge(job.queue)
            else:
                still.delete()
                detail = (
                    f"{_MOST_DEATHS} workers in a row died or hung on step {found.step} of job {job.id}. "
                    "Look in their logs, and at their memory and mounts."
                )
                queue.fail(job, WarmsetError("workers_died", detail))


def nudge_waiting() -> None:
    for name, count in Slice.objects.due().values_list("queue").annotate(Count("id")).order_by():
        nudges.nudge_again(name, count)
