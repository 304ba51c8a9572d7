"""The rows of background work: jobs, their slices, and the times at which periodic tasks last ran."""

import time
from datetime import datetime
from typing import Never, Self

from django.db import connection, models
from django.utils import timezone

from hub.errors import NotFound
from hub.models.caches import Cache
from hub.models.job_memos import FillMemo, RemoveMemo, Seed, VerifyMemo
from hub.models.people import Team, User
from hub.models.prepared import only, prepared

HUB_QUEUE = "hub"  # For work that needs no cache's disk.
# The kinds of job that lists hide, and whose rows are kept for only an hour. `registry.STEPS` explains the names.
ROUTINE = [
    "access",
    "check",
    "collect",
    "discard",
    "gate",
    "ping",
    "preview",
    "probe",
    "split_preview",
    "tend",
    "webhook",
]
CANCELLED = "cancelled"  # The error code of a job that someone stopped. Its state is `failed`, which clients wait for.
_SAMPLE_SECONDS = 30
_MIN_RATE_SECONDS = 2


class JobQuerySet(models.QuerySet["Job"]):
    def visible_to(self, user: User) -> Self:
        if user.is_admin:
            return self.all()
        on_visible_cache = models.Q(cache=None) | models.Q(cache__in=Cache.objects.visible_to(user))
        return self.filter(models.Q(team__in=Team.objects.visible_to(user)) | models.Q(user=user), on_visible_cache)

    def numbered_for(self, viewer: User, job_id: int) -> "Job":
        """Return the job with this id if the viewer may see it, or raise NotFound. Clients that wait poll this."""
        if found := _visible_job(viewer, job_id):
            return found[0]
        raise NotFound(f"There is no job {job_id}.")

    def matching(self, *, kind: str = "", state: str = "") -> Self:
        """Filter by kind and state. Routine jobs are left out, unless `kind` names one."""
        found = self.filter(kind=kind) if kind else self.exclude(kind__in=ROUTINE)
        return found.filter(state=state) if state else found

    def shown_as(self, state: str) -> Self:
        """Filter by `shown_state`, unless `state` is empty."""
        if state == CANCELLED:
            return self.filter(state=Job.State.FAILED, error__code=CANCELLED)
        found = self.filter(state=state) if state else self
        return found.exclude(error__code=CANCELLED) if state == Job.State.FAILED else found

    def unfinished(self) -> Self:
        return self.filter(finished_at=None)

    def lock(self, job_id: int) -> "Job":
        """Lock the job's row and return it. A transaction must do this before it changes any of the job's slices."""
        return only(Job, _locked_job(job_id))


@prepared
def _visible_job(viewer: User, job_id: int) -> models.QuerySet["Job"]:
    return Job.objects.visible_to(viewer).filter(id=job_id)


@prepared
def _locked_job(job_id: int) -> models.QuerySet["Job"]:
    return Job.objects.select_for_update(no_key=True).filter(id=job_id).order_by()


class Job(models.Model):
    """A piece of background work, with its state, progress and result. Workers run it as a series of slices."""

    class State(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        DONE = "done"
        FAILED = "failed"

    kind = models.CharField(max_length=32)
    subject = models.CharField(max_length=250, blank=True)  # What it works on, for lists.
    state = models.CharField(max_length=16, choices=State, default=State.QUEUED)
    queue = models.CharField(max_length=80)
    priority = models.SmallIntegerField(default=0)
    user = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    team = models.ForeignKey(Team, models.PROTECT, null=True, related_name="+")
    cache = models.ForeignKey(Cache, models.SET_NULL, null=True, related_name="jobs")
    # The teams whose store files it may rely on. Garbage collection skips them meanwhile.
    writes_for = models.ManyToManyField(Team, related_name="writers")
    args = models.JSONField(default=dict)
    # What one step leaves for later steps. Use it through `fill_memo`, `verify_memo` or `remove_memo`. It is typed
    # as an empty dict, so that mypy refuses direct access to its keys.
    memo: "models.JSONField[dict[Never, Never], object]" = models.JSONField(default=dict)
    cleanup = models.CharField(max_length=32, blank=True)  # The step to run after a failure.
    result = models.JSONField(null=True)
    # `code` and `detail`. It is set before the clean-up step runs, whereas `state` changes after it.
    error = models.JSONField(null=True)
    note = models.TextField(blank=True)  # What it is waiting for.
    failing_since = models.DateTimeField(null=True)  # When it began to retry after a failure. Progress clears it.
    total_files = models.BigIntegerField(null=True)
    total_bytes = models.BigIntegerField(null=True)
    done_files = models.BigIntegerField(default=0)
    done_bytes = models.BigIntegerField(default=0)
    fetched_bytes = models.BigIntegerField(default=0)
    # Up to two recent pairs of a Unix time and `done_bytes`, from which the rate is worked out.
    progress_samples = models.JSONField(default=list, db_default=[])
    created_at = models.DateTimeField(auto_now_add=True)
    started_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True, db_index=True)

    objects = JobQuerySet.as_manager()

    class Meta:
        ordering = ["-id"]

    def get_absolute_url(self) -> str:
        return f"/jobs/{self.id}/"

    @property
    def fill_memo(self) -> FillMemo:
        return FillMemo(self.memo)

    @property
    def seed(self) -> Seed | None:
        """Return the seed of a fill or of its dry run."""
        seed: Seed | None = self.args.get("seed") if self.kind in ("fill", "preview") else None
        return seed

    @property
    def moves_seed(self) -> bool:
        return bool(self.seed and self.seed["move"])

    @property
    def verify_memo(self) -> VerifyMemo:
        return VerifyMemo(self.memo)

    @property
    def remove_memo(self) -> RemoveMemo:
        return RemoveMemo(self.memo)

    @property
    def is_cancelled(self) -> bool:
        return bool(self.error) and self.error["code"] == CANCELLED

    @property
    def shown_state(self) -> str:
        return CANCELLED if self.is_cancelled and self.state == self.State.FAILED else self.state

    def sample_progress(self) -> None:
        """Update `progress_samples` after a change of `done_bytes`. The caller saves it."""
        samples = [sample for sample in self.progress_samples if sample[1] <= self.done_bytes]
        if self.done_bytes and (not samples or time.time() - samples[-1][0] >= _SAMPLE_SECONDS):
            samples.append([time.time(), self.done_bytes])
        self.progress_samples = samples[-2:]

    @property
    def bytes_per_second(self) -> float | None:
        """Return a running job's rate over the last minute or so, and otherwise the average.

        The average would include the files that a fill linked in its first moment, and any outage since.
        """
        if not self.started_at or not self.done_bytes:
            return None
        if self.progress_samples and not self.finished_at:
            at, done = self.progress_samples[0]
            if (seconds := time.time() - at) >= _MIN_RATE_SECONDS and self.done_bytes > done:
                return float((self.done_bytes - done) / seconds)
        return self.done_bytes / max(((self.finished_at or timezone.now()) - self.started_at).total_seconds(), 0.001)

    @property
    def seconds_left(self) -> float | None:
        if self.finished_at or not self.total_bytes or not self.bytes_per_second:
            return None
        return max(0, self.total_bytes - self.done_bytes) / self.bytes_per_second

    @property
    def worker_cache(self) -> Cache | None:
        """Return the cache whose workers run this job, or None if the hub's workers do."""
        return Cache.objects.active().filter(name=self.queue.partition(".")[2]).first()

    @property
    def waiting_for(self) -> str:
        """Tell the user what the job is waiting for. The text is empty if there is nothing to tell."""
        if self.state == self.State.QUEUED and (timezone.now() - self.created_at).total_seconds() > 10:
            flag = "" if self.queue == HUB_QUEUE else f" --cache {self.queue.removeprefix('cache.')}"
            return f"Waiting for a free worker. If none is running, start one: warmset-server worker{flag}"
        return self.note


class SliceQuerySet(models.QuerySet["Slice"]):
    def due(self, now: datetime | None = None) -> Self:
        return self.filter(state=Slice.State.PENDING, not_before__lte=now or timezone.now())

    def any_due(self, above: int = -(2**15)) -> bool:
        """Return whether a slice with a priority higher than `above` is due.

        This is raw SQL because workers poll it constantly, and building an ORM query costs more than running it.
        """
        with connection.cursor() as cursor:
            query = "SELECT 1 FROM hub_slice WHERE state = 'pending' AND priority > %s AND not_before <= %s LIMIT 1"
            cursor.execute(query, [above, connection.ops.adapt_datetimefield_value(timezone.now())])
            return cursor.fetchone() is not None


class Slice(models.Model):
    """One run of a step of a job, held by one worker at a time. The row is deleted when it is done."""

    class State(models.TextChoices):
        BLOCKED = "blocked"  # Until the job's earlier waves are done.
        PENDING = "pending"
        RUNNING = "running"

    job = models.ForeignKey(Job, models.CASCADE, related_name="slices")
    step = models.CharField(max_length=32)
    args = models.JSONField(default=dict)
    wave = models.SmallIntegerField(default=0)  # The slices of a wave run in parallel, and lower waves run first.
    queue = models.CharField(max_length=80)
    priority = models.SmallIntegerField(default=0)
    state = models.CharField(max_length=16, choices=State, default=State.BLOCKED)
    not_before = models.DateTimeField(default=timezone.now)
    # How often it has been claimed. Only the worker with the latest number holds it.
    attempt = models.PositiveIntegerField(default=0)
    # These three fields describe the attempts since the slice last made progress.
    failures = models.PositiveIntegerField(default=0)
    last_error = models.CharField(max_length=32, blank=True, db_default="")  # An error code.
    deaths = models.PositiveIntegerField(default=0, db_default=0)  # How many workers died while running it.
    heartbeat_at = models.DateTimeField(null=True)
    # Its contribution to the job's progress, kept so that a new attempt can replace the old one's figures.
    done_files = models.BigIntegerField(default=0)
    done_bytes = models.BigIntegerField(default=0)
    # By this attempt alone. The job still counts what earlier attempts fetched.
    fetched_bytes = models.BigIntegerField(default=0)

    objects = SliceQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["state", "-priority", "id"], name="slices_to_claim"),
            models.Index(fields=["job", "state", "wave"], name="slices_of_job"),
        ]


class Schedule(models.Model):
    """When a periodic task last ran. With several schedulers, the one that updates the time runs the task."""

    name = models.CharField(max_length=64, primary_key=True)
    ran_at = models.DateTimeField()
