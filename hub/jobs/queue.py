"""A job's life: its slices are added, released wave by wave, and end it when none is left."""

from collections.abc import Iterable
from datetime import timedelta
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import Min, QuerySet
from django.utils import timezone

from caching.batches import batched
from caching.errors import WarmsetError
from hub import logs
from hub.jobs.nudges import nudge
from hub.models import Job, Slice
from hub.models.jobs import ROUTINE

# Higher goes first.
BACKGROUND, NORMAL, HOUSEKEEPING, AWAITED, URGENT = -10, 0, 5, 10, 20


class Step(NamedTuple):
    name: str
    args: dict[str, Any] | None = None
    wave: int = 0
    delay: float = 0
    lift: int = 0  # Above the job's other slices: 1 or 2.


@transaction.atomic
def enqueue(kind: str, *, first_step: str | None = None, **fields: Any) -> Job:
    job = Job.objects.create(kind=kind, **fields)
    add_steps(job, [Step(first_step or kind)])
    advance(job)
    if kind not in ROUTINE:  # Its line ties the request to the job.
        transaction.on_commit(lambda: logs.events.info("job queued", extra={"facts": {"job_id": job.id, "kind": kind}}))
    return job


def add_steps(job: Job, steps: Iterable[Step]) -> None:
    """They start, lowest wave first, once the job's present slices are done."""
    for batch in batched((_row(job, step) for step in steps), 1000):
        Slice.objects.bulk_create(batch)


def add_beside(job: Job, step: Step) -> None:
    """Under the job's lock: it joins the wave that is under way."""
    _row(job, step, state=Slice.State.PENDING).save()
    nudge(job.queue)


def _row(job: Job, step: Step, **fields: Any) -> Slice:
    fields |= {"step": step.name, "args": step.args or {}, "wave": step.wave, "priority": rank(job) + step.lift}
    return Slice(job=job, queue=job.queue, not_before=timezone.now() + timedelta(seconds=step.delay), **fields)


def rank(job: Job) -> int:
    """Its slices' priority. Among jobs of one priority, one that is many times smaller goes first."""
    work = (job.total_bytes or 0) + (job.total_files or 0) * 2**17
    return 10 * job.priority - 3 * min(((work >> 30).bit_length() + 2) // 3, 9)


def advance(job: Job) -> None:
    """Under the job's lock: release the next wave if the last is done, and end the job if there is none."""
    if job.slices.filter(state__in=[Slice.State.PENDING, Slice.State.RUNNING]).exists():
        return
    wave = job.slices.aggregate(lowest=Min("wave"))["lowest"]
    if wave is not None:
        nudge(job.queue, job.slices.filter(wave=wave).update(state=Slice.State.PENDING))
        return
    job.state = Job.State.FAILED if job.error else Job.State.DONE
    job.finished_at, job.note = timezone.now(), ""
    job.save(update_fields=["state", "finished_at", "note"])


def fail(job: Job, error: WarmsetError) -> None:
    """Under the job's lock. Running slices stop at their next heartbeat, and then the clean-up step runs."""
    if not job.error and not job.finished_at:
        job.error, job.note = {"code": error.code, "detail": error.detail, **error.facts}, ""
        job.save(update_fields=["error", "note"])
        job.slices.exclude(state=Slice.State.RUNNING).delete()
        if job.cleanup:
            add_steps(job, [Step(job.cleanup)])
    advance(job)


@transaction.atomic
def reopen(job_id: int, step: str, *, keep_error: bool) -> None:
    job = Job.objects.lock(job_id)
    if job.finished_at:
        job.state, job.finished_at, job.error = Job.State.RUNNING, None, job.error if keep_error else None
        job.save(update_fields=["state", "finished_at", "error"])
        add_steps(job, [Step(step)])
        advance(job)


def raise_priority(job_id: int, priority: int) -> None:
    if Job.objects.filter(id=job_id, priority__lt=priority).update(priority=priority):
        Slice.objects.filter(job_id=job_id).update(priority=rank(Job.objects.get(id=job_id)))


def wake(queue: str, steps: Iterable[str]) -> None:
    """Let postponed slices look again now, since what they wait for may have changed."""
    _wake(queue, Slice.objects.filter(step__in=steps, last_error=""))


def wake_failing() -> None:
    """Let the jobs that wait out a failure try again now, since its cause may have been put right."""
    failing = Job.objects.unfinished().exclude(failing_since=None)
    for name in set(failing.values_list("queue", flat=True)):
        _wake(name, Slice.objects.filter(job__in=failing))


def _wake(queue: str, slices: QuerySet[Slice]) -> None:
    now = timezone.now()
    waiting = slices.filter(queue=queue, state=Slice.State.PENDING, not_before__gt=now)
    # One that is locked is being changed anyway, and waiting for it here could deadlock.
    with transaction.atomic():
        ids = list(waiting.select_for_update(skip_locked=True).values_list("id", flat=True))
        if ids:
            nudge(queue, Slice.objects.filter(id__in=ids).update(not_before=now))
