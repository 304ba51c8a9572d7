"""Runs, with their inputs, outputs and nodes."""

import re
import shlex
from itertools import takewhile
from typing import Self, TypedDict

from django.db import models

from hub.errors import NotFound
from hub.models.caches import Cluster, Mount
from hub.models.datasets import Dataset, Version
from hub.models.experiments import Experiment
from hub.models.jobs import Job
from hub.models.people import Team, User
from hub.models.placements import Placement
from hub.models.read_figures import ReadFigures

WAITING = "waiting for data"  # Only shown. The run's `state` is `running`.


class Failure(TypedDict):
    """Why a run failed, if warmset knows more than its exit code."""

    code: str
    detail: str
    job: int | None  # The id of the fill that failed. Its row may be gone by now.


def no_such_run(run_id: int) -> NotFound:
    return NotFound(f"There is no run {run_id}. See yours with `warmset runs`.")


class RunQuerySet(models.QuerySet["Run"]):
    def visible_to(self, user: User) -> Self:
        """Return the user's own runs, and the runs of their teams' experiments and outputs.

        A run is left out if it names something that the user may not see.
        """
        if user.is_admin:
            return self.all()
        hidden = RunInput.objects.filter(run=models.OuterRef("pk")).exclude(
            dataset__in=Dataset.objects.readable_by(user)
        )
        outputs, mine = RunOutput.objects.values("run"), Team.objects.visible_to(user)
        publishing = models.Q(experiment=None, id__in=outputs.filter(team__in=mine))
        teams = models.Q(experiment__in=Experiment.objects.visible_to(user)) | publishing
        found = self.filter(models.Q(user=user) | (teams & models.Q(cluster__in=Cluster.objects.visible_to(user))))
        foreign = outputs.filter(run=models.OuterRef("pk")).exclude(team__in=mine)
        return found.filter(~models.Exists(hidden), ~models.Exists(foreign))

    def numbered(self, run_id: int) -> "Run":
        if run := self.filter(id=run_id).first():
            return run
        raise no_such_run(run_id)

    def matching(
        self,
        viewer: User,
        *,
        experiment: str = "",
        dataset: str = "",
        user: str = "",
        state: str = "",
        leasing: str = "",
        cache: str = "",
    ) -> Self:
        """Apply the filters that are not empty. `leasing` is a reference, and `cache` narrows it to one copy."""
        found = self.waiting() if state == WAITING else self.filter(state=state) if state else self
        if leasing or cache:
            leases = RunInput.objects.leasing().filter(
                placement__in=Placement.objects.visible_to(viewer).on(viewer, "", cache)
            )
            leases = leases.filter(version=Dataset.objects.visible_to(viewer).resolve(leasing)) if leasing else leases
            found = found.filter(id__in=leases.values("run"))
        if user:
            found = found.filter(user__in=User.objects.filter(username__iexact=user))
        if experiment:
            found = found.filter(experiment=Experiment.objects.visible_to(viewer).named(experiment))
        if dataset:
            found = found.filter(id__in=Dataset.objects.visible_to(viewer).named(dataset).run_inputs.values("run"))
        return found

    def waiting(self) -> Self:
        return self.filter(streams=False, id__in=RunInput.objects.leasing().filter(ready_at=None).values("run"))

    def listed(self) -> Self:
        """Prefetch what a table of runs shows."""
        related = ("version__dataset__team", "placement__version", "placement__job", "placement__cache")
        inputs = models.Prefetch("inputs", RunInput.objects.select_related(*related))
        return self.prefetch_related("experiment__team", "cluster", "user", inputs)

    def detailed(self) -> Self:
        inputs = RunInput.objects.select_related(
            "placement__version__dataset__team", "placement__cache", "placement__job", "placement__pack_set__job"
        )
        return self.select_related("experiment__team", "cluster", "user").prefetch_related(
            models.Prefetch("inputs", inputs),
            models.Prefetch("inputs__placement__cache__mounts", Mount.objects.select_related("cluster")),
            "inputs__placement__pins__user",
            models.Prefetch("outputs", RunOutput.objects.select_related("team", "job", "version__dataset__team")),
        )


class Run(models.Model):
    class State(models.TextChoices):
        RUNNING = "running"
        SUCCEEDED = "succeeded"
        FAILED = "failed"
        LOST = "lost"

    user = models.ForeignKey(User, models.PROTECT, related_name="runs")
    experiment = models.ForeignKey(Experiment, models.PROTECT, null=True, related_name="runs")
    cluster = models.ForeignKey(Cluster, models.PROTECT, related_name="+")
    key = models.CharField(max_length=200, blank=True)
    joinable = models.BooleanField(default=False)  # False once a later run has taken its key.
    state = models.CharField(max_length=16, choices=State, default=State.RUNNING, db_index=True)
    exit_code = models.IntegerField(null=True)
    error = models.JSONField(null=True)  # A `Failure`. Read it through `failure`.
    streams = models.BooleanField(default=False, db_default=False)  # It reads during fills, so it waits for none.
    params = models.JSONField(default=dict)
    command = models.JSONField(default=list, db_default=[])
    git_commit = models.CharField(max_length=64, blank=True, db_default="")
    git_dirty = models.BooleanField(default=False, db_default=False)
    expected_nodes = models.PositiveIntegerField(null=True)
    # For a retry: the fewest nodes that it needs in order to publish, going by the previous attempt.
    least_nodes = models.PositiveIntegerField(default=0, db_default=0)
    ranked = models.BooleanField(default=False, db_default=False)  # Its first node had a rank.
    retried_at = models.DateTimeField(null=True)  # When a node last replaced one with the same rank.
    takeover_at = models.DateTimeField(null=True)  # When a retry's nodes will replace its silent ones.
    restarts = models.PositiveIntegerField(default=0, db_default=0)  # The restart count of its Slurm job.
    unnamed_beats = models.BigIntegerField(default=0, db_default=0)  # Heartbeats that named no node.
    # These four summarise its nodes, so that a heartbeat need not read their rows.
    node_count = models.PositiveIntegerField(default=0, db_default=0)
    unfinished_nodes = models.PositiveIntegerField(default=0, db_default=0)
    hosts = models.JSONField(default=list, db_default=[])
    signals = models.JSONField(default=list, db_default=[])  # The names of those that its current nodes were sent.
    sealed = models.BooleanField(default=False, db_default=False)  # Publishing has begun, so no node can join.
    reads = models.JSONField(null=True)  # The sum of its nodes' reports. Read it through `read_figures`.
    lease_seconds = models.PositiveIntegerField()
    expires_at = models.DateTimeField()
    started_at = models.DateTimeField(auto_now_add=True)
    finished_at = models.DateTimeField(null=True)

    job_url: str  # From `reads.runs.with_job_links`.

    objects = RunQuerySet.as_manager()

    class Meta:
        ordering = ["-id"]
        constraints = [
            models.UniqueConstraint(fields=["user", "key"], condition=models.Q(joinable=True), name="one_run_per_key")
        ]
        indexes = [
            models.Index(fields=["experiment", "-id"], name="runs_of_experiment"),
            models.Index(fields=["takeover_at"], name="takeovers_due"),
        ]

    def get_absolute_url(self) -> str:
        return f"/runs/{self.id}/"

    @property
    def is_open(self) -> bool:
        """Return whether it holds leases, or would again with a heartbeat."""
        return self.state in (self.State.RUNNING, self.State.LOST)

    @property
    def is_waiting(self) -> bool:
        return self.state == self.State.RUNNING and not self.streams and self.waited_seconds is None

    @property
    def was_stopped(self) -> bool:
        """Return whether a person ended it. No node can then revive it."""
        return bool(self.error and self.error["code"] == "run_ended")

    @property
    def failure(self) -> Failure | None:
        """Return the recorded cause, or else that of a failed fill that the run has waited for."""
        if self.error or self.state == self.State.SUCCEEDED:
            recorded: Failure | None = self.error
            return recorded
        for item in self.inputs.all():
            job = item.placement.job if item.placement.state == Placement.State.FAILED and not item.ready_at else None
            if job and job.error and not (self.finished_at and job.finished_at and job.finished_at > self.finished_at):
                return Failure(code=job.error["code"], detail=job.error["detail"], job=job.id)
        return None

    @property
    def short_cause(self) -> str:
        """Return its failure on one line, up to a list of files, or to advice that names a command or a flag."""
        sentences = re.split(r"(?<=\.) |\n", failure["detail"]) if (failure := self.failure) else []
        return " ".join(takewhile(lambda text: not re.search(r"^ |warmset[ -]|[ `]--", text), sentences)).rstrip(":")

    @property
    def outcome(self) -> str:
        """Return the state to show to people. A run with no exit code, such as a sidecar's, has merely "ended"."""
        if self.is_waiting:
            return WAITING
        return "ended" if self.state == self.State.SUCCEEDED and self.exit_code is None else self.state

    @property
    def read_figures(self) -> ReadFigures | None:
        return ReadFigures(self.reads) if self.reads else None

    @property
    def command_line(self) -> str:
        return shlex.join(self.command)

    @property
    def waited_seconds(self) -> float | None:
        """Return how long the run waited for its inputs, or None if it has not got them all."""
        moments = [item.ready_at for item in self.inputs.all()]
        if not all(moments):
            return None
        return (max(filter(None, moments), default=self.started_at) - self.started_at).total_seconds()

    @property
    def gave_up_after_seconds(self) -> float | None:
        """Return how long the run waited if it ended without its inputs, or else None.

        A run that streams does not wait, and one that succeeded without them read its files during the fill.
        """
        if not self.finished_at or self.streams or self.state == self.State.SUCCEEDED:
            return None
        return max((self.finished_at - self.started_at).total_seconds(), 0) if self.waited_seconds is None else None

    @property
    def shown_wait_seconds(self) -> float | None:
        """Return the length of its wait, however that ended."""
        return self.gave_up_after_seconds if self.waited_seconds is None else self.waited_seconds


class RunInputQuerySet(models.QuerySet["RunInput"]):
    def leasing(self) -> Self:
        return self.filter(run__in=Run.objects.filter(state=Run.State.RUNNING))


class RunInput(models.Model):
    """One input of a run. While the run is running, this row is its lease on the placement."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="inputs")
    alias = models.CharField(max_length=64)
    asked_for = models.CharField(max_length=210)  # The reference as typed.
    dataset = models.ForeignKey(Dataset, models.PROTECT, related_name="run_inputs", db_index=False)
    version = models.ForeignKey(Version, models.PROTECT, related_name="run_inputs")
    placement = models.ForeignKey(Placement, models.PROTECT, related_name="run_inputs")
    hit = models.BooleanField()  # Whether it was ready when the run started, on a cache that could serve it.
    ready_at = models.DateTimeField(null=True)  # When the run got it, together with its other inputs.

    objects = RunInputQuerySet.as_manager()

    class Meta:
        ordering = ["alias"]
        constraints = [models.UniqueConstraint(fields=["run", "alias"], name="one_input_per_alias")]
        indexes = [models.Index(fields=["dataset", "-id"], name="uses_of_dataset")]


class RunOutput(models.Model):
    """A folder that a run publishes as a new version. Its dataset may not exist yet."""

    class State(models.TextChoices):
        WAITING = "waiting"  # Some nodes have not submitted their files.
        PUBLISHING = "publishing"
        PUBLISHED = "published"
        FAILED = "failed"
        DROPPED = "dropped"  # A node has failed.

    run = models.ForeignKey(Run, models.CASCADE, related_name="outputs")
    alias = models.CharField(max_length=64)
    team = models.ForeignKey(Team, models.PROTECT, related_name="+")
    dataset_name = models.CharField(max_length=64)
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")
    version = models.ForeignKey(Version, models.PROTECT, null=True, related_name="+")
    placement = models.ForeignKey(Placement, models.SET_NULL, null=True, related_name="+")

    class Meta:
        ordering = ["alias"]
        constraints = [models.UniqueConstraint(fields=["run", "alias"], name="one_output_per_alias")]

    @property
    def dataset(self) -> str:
        return f"{self.team.name}/{self.dataset_name}"

    @property
    def state(self) -> str:
        if self.job and not self.job.finished_at:
            return self.State.PUBLISHING
        if self.version_id or self.job_id:
            return self.State.PUBLISHED if self.version_id else self.State.FAILED
        return self.State.DROPPED if self.run.state == Run.State.FAILED else self.State.WAITING


class NodeQuerySet(models.QuerySet["Node"]):
    def current(self) -> Self:
        return self.filter(replaced=False)

    def failed(self) -> Self:
        return self.current().filter(exit_code__isnull=False).exclude(exit_code=0)


class Node(models.Model):
    """One caller in a run. The run ends when every node has finished, or when the rest stop sending heartbeats."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="nodes")
    host = models.CharField(max_length=255, blank=True)
    rank = models.CharField(max_length=64, blank=True, db_default="")
    launch = models.CharField(max_length=64, blank=True, db_default="")  # Shared by nodes that are retried together.
    exit_code = models.IntegerField(null=True)
    signals = models.JSONField(default=list, db_default=[])
    joined_at = models.DateTimeField(null=True)
    seen_at = models.DateTimeField(null=True)  # The time of the last heartbeat that named it.
    finished_at = models.DateTimeField(null=True)
    unnamed_beats_before = models.BigIntegerField(default=0, db_default=0)  # The run's count when it joined.
    # Whether it has submitted its output files. Null if it is from a release that did not record this.
    handed_in = models.BooleanField(null=True)
    # Of its command, parameters and dependencies, if it succeeded. See `hub.actions.runs.reuse`.
    fingerprint = models.CharField(max_length=64, blank=True, db_default="", db_index=True)
    reads = models.JSONField(null=True)  # Its latest report, by kind: `readers` and `mounts`.
    replaced = models.BooleanField(default=False, db_default=False)  # A retry has replaced it, which also finishes it.

    objects = NodeQuerySet.as_manager()

    aliases: dict[str, str]  # From `start_run`. It maps each of the caller's aliases to the run's.

    class Meta:
        ordering = ["id"]
        indexes = [models.Index(fields=["run", "finished_at"], name="unfinished_nodes")]
