"""The life cycle of a job. Its slices are added, they are released wave by wave, and the job ends with the last."""

from collections.abc import Iterable
from datetime import timedelta
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from caching.errors import WarmsetError
from caching.io.batches import batched
from hub import logs
from hub.jobs.broker import notify_workers
from hub.models import Job, Slice
from hub.models.jobs import ROUTINE
from hub.models.prepared import prepared, save

# The priorities of jobs. A higher one goes first.
BACKGROUND, NORMAL, HOUSEKEEPING, AWAITED, URGENT = -10, 0, 5, 10, 20


class Step(NamedTuple):
    """A slice to be queued. `name` is a key of `hub.actions.registry.STEPS`, and `delay` is in seconds."""

    name: str
    args: dict[str, Any] | None = None
    wave: int = 0
    delay: float = 0
    boost: int = 0  # Raises its priority above that of the job's other slices. At most 2.


@transaction.atomic
def enqueue(kind: str, *, first_step: str | None = None, **fields: Any) -> Job:
    """Create a job with these model fields, and queue its first step, which by default is named like its kind."""
    job = Job.objects.create(kind=kind, **fields)
    add_steps(job, [Step(first_step or kind)])
    advance(job)
    _log_queued(job)
    return job


@transaction.atomic
def enqueue_many(kind: str, subjects: Iterable[str], *, queue: str, **fields: Any) -> list[Job]:
    """Like `enqueue` for each subject, but in two queries."""
    jobs = Job.objects.bulk_create(Job(kind=kind, subject=subject, queue=queue, **fields) for subject in subjects)
    Slice.objects.bulk_create(_new_slice(job, Step(kind), state=Slice.State.PENDING) for job in jobs)
    notify_workers(queue, len(jobs))
    for job in jobs:
        _log_queued(job)
    return jobs


def _log_queued(job: Job) -> None:
    """Write the log line that links the request's id to the job's."""
    if job.kind not in ROUTINE:
        facts = {"job_id": job.id, "kind": job.kind}
        transaction.on_commit(lambda: logs.events.info("job queued", extra={"facts": facts}))


def add_steps(job: Job, steps: Iterable[Step]) -> None:
    """Add slices to the job. They start, lowest wave first, once its pending and running slices are done."""
    for batch in batched((_new_slice(job, step) for step in steps), 1000):
        Slice.objects.bulk_create(batch)


def add_to_current_wave(job: Job, step: Step) -> None:
    """Add a slice that can start at once, beside those under way. The caller holds the job's lock."""
    _new_slice(job, step, state=Slice.State.PENDING).save()
    notify_workers(job.queue)


def _new_slice(job: Job, step: Step, **fields: Any) -> Slice:
    fields |= {
        "step": step.name,
        "args": step.args or {},
        "wave": step.wave,
        "priority": slice_priority(job) + step.boost,
    }
    return Slice(job=job, queue=job.queue, not_before=timezone.now() + timedelta(seconds=step.delay), **fields)


def slice_priority(job: Job) -> int:
    """Return the priority of the job's slices. Among jobs of equal priority, a much smaller one goes first."""
    work = (job.total_bytes or 0) + (job.total_files or 0) * 2**17
    return 10 * job.priority - 3 * min(((work >> 30).bit_length() + 2) // 3, 9)


def advance(job: Job) -> None:
    """If the current wave is done, release the next one, or else end the job. The caller holds the job's lock."""
    if _a_slice_under_way(job.id):
        return
    if waves := _lowest_wave(job.id):
        notify_workers(job.queue, job.slices.filter(wave=waves[0]).update(state=Slice.State.PENDING))
        return
    job.state = Job.State.FAILED if job.error else Job.State.DONE
    job.finished_at, job.note = timezone.now(), ""
    save(job, "state", "finished_at", "note")


@prepared
def _a_slice_under_way(job_id: int) -> QuerySet[Slice, int]:
    under_way = Slice.objects.filter(job=job_id, state__in=[Slice.State.PENDING, Slice.State.RUNNING])
    return under_way.values_list("id", flat=True)[:1]


@prepared
def _lowest_wave(job_id: int) -> QuerySet[Slice, int]:
    return Slice.objects.filter(job=job_id).order_by("wave").values_list("wave", flat=True)[:1]


def fail(job: Job, error: WarmsetError) -> None:
    """Record the job's error, and drop the slices that are not running. The caller holds the job's lock.

    Running slices stop at their next heartbeat, and then the job's clean-up step runs.
    """
    if not job.error and not job.finished_at:
        job.error, job.note = {"code": error.code, "detail": error.detail, **error.facts}, ""
        job.save(update_fields=["error", "note"])
        job.slices.exclude(state=Slice.State.RUNNING).delete()
        if job.cleanup:
            add_steps(job, [Step(job.cleanup)])
    advance(job)


@transaction.atomic
def reopen(job_id: int, step: str, *, keep_error: bool) -> None:
    """Restart a finished job at this step. A job that has not finished is left alone."""
    job = Job.objects.lock(job_id)
    if job.finished_at:
        job.state, job.finished_at, job.error = Job.State.RUNNING, None, job.error if keep_error else None
        job.save(update_fields=["state", "finished_at", "error"])
        add_steps(job, [Step(step)])
        advance(job)


def raise_priority(job_id: int, priority: int) -> None:
    if Job.objects.filter(id=job_id, priority__lt=priority).update(priority=priority):
        Slice.objects.filter(job_id=job_id).update(priority=slice_priority(Job.objects.get(id=job_id)))


def wake(queue: str, steps: Iterable[str]) -> None:
    """Make the postponed slices of these steps due now, since what they wait for may have changed."""
    _wake(queue, Slice.objects.filter(step__in=steps, last_error=""))


def wake_failing() -> None:
    """Make the jobs that wait to retry due now, since the cause of their failure may have been fixed."""
    failing = Job.objects.unfinished().exclude(failing_since=None)
    for name in set(failing.values_list("queue", flat=True)):
        _wake(name, Slice.objects.filter(job__in=failing))


def _wake(queue: str, slices: QuerySet[Slice]) -> None:
    now = timezone.now()
    waiting = slices.filter(queue=queue, state=Slice.State.PENDING, not_before__gt=now)
    # A locked slice is being changed anyway, and waiting for it here could deadlock.
    with transaction.atomic():
        ids = list(waiting.select_for_update(skip_locked=True).values_list("id", flat=True))
        if ids:
            notify_workers(queue, Slice.objects.filter(id__in=ids).update(not_before=now))
