"""Claiming slices and running them. The embedded worker and the Celery task both come through here."""

import logging
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from datetime import timedelta

from django.conf import settings
from django.db import DatabaseError, InterfaceError, InternalError, OperationalError, connection, transaction
from django.db.models import Count, F, Subquery
from django.utils import timezone

from caching.errors import Transient, WarmsetError
from hub import logs
from hub.jobs import nudges, queue
from hub.jobs.attempt import Attempt, Postponed, Stopped, shutting_down
from hub.models import Job, Slice
from hub.models.jobs import ROUTINE

Steps = Mapping[str, Callable[[Attempt], None]]
_MOST_DEATHS = 20
_GUEST_SECONDS = 0.15

log = logging.getLogger(__name__)


def serve_next(steps: Steps, queues: Sequence[str] | None, served: Sequence[str] | None) -> bool:
    """Run the most urgent slice that is due in `queues`. False if there is none. None stands for every queue.

    `served` names all the queues of this worker.
    """
    attempt = claim(queues)
    if attempt:
        _run_as_host(steps, attempt, served)
    return attempt is not None


def _run_as_host(steps: Steps, attempt: Attempt, queues: Sequence[str] | None) -> None:
    """Run it, and beside it any more urgent slice in `queues` that no free worker takes.

    So nothing waits for a long slice to end, and that slice loses no work: it only holds back its reads meanwhile.
    """
    done = threading.Event()

    def take_guests() -> None:
        with suppress(DatabaseError, InterfaceError), closing(connection):
            while not done.wait(_GUEST_SECONDS):
                while not (done.is_set() or shutting_down.is_set()) and (guest := claim(queues, attempt)):
                    attempt.hosting.set()
                    _run_as_host(steps, guest, queues)
                attempt.hosting.clear()
        attempt.hosting.clear()

    (host := threading.Thread(target=take_guests, daemon=True)).start()
    try:
        run(steps, attempt)
    finally:
        done.set()
        host.join()


def claim(queues: Sequence[str] | None = None, beside: Attempt | None = None) -> Attempt | None:
    if not (Slice.objects.any_due(beside.slice.priority) if beside else Slice.objects.any_due()):
        return None
    due = Slice.objects.due() if queues is None else Slice.objects.due().filter(queue__in=queues)
    if beside:
        # Its row has the priority, which may have been raised since it was claimed.
        due = due.filter(priority__gt=Subquery(Slice.objects.filter(id=beside.slice.id).values("priority")))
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
            attempt.release(seconds=wait.seconds, note=str(wait), failures=0)
        except WarmsetError as error:
            _retry_or_fail(attempt, error)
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
            if found.failures < _MOST_DEATHS and (not job.error or found.step == job.cleanup):
                still.update(state=Slice.State.PENDING, failures=F("failures") + 1)
                nudges.nudge(job.queue)
            else:
                still.delete()
                detail = f"{_MOST_DEATHS} workers died on job {job.id}. Look in their logs, and at their memory."
                queue.fail(job, WarmsetError("workers_died", detail))


def nudge_waiting() -> None:
    for name, count in Slice.objects.due().values_list("queue").annotate(Count("id")).order_by():
        nudges.nudge_again(name, count)


def _retry_or_fail(attempt: Attempt, error: WarmsetError) -> None:
    # The more a job has fetched, the longer an outage it sits out: seconds at first, half an hour past a GiB.
    patience = 12 if attempt.job.fetched_bytes > 2**30 else 2 if attempt.job.cleanup else 0
    failures = 0 if attempt.progress.fetched else attempt.slice.failures
    if isinstance(error, Transient) and failures < patience:
        log.warning("Job %s: will try again: %s", attempt.job.id, error.detail)
        attempt.release(seconds=min(2 * 2**failures, 300), note=f"Trying again. {error.detail}", failures=failures + 1)
    else:
        if attempt.job.kind != "tend":  # That fails each minute while a cache is down, which its health shows.
            log.info("Job %s failed: %s", attempt.job.id, error.code)
        attempt.fail(error)
