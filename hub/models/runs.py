from typing import Self

from django.db import models

from hub.errors import NotFound
from hub.models.caches import Cluster
from hub.models.datasets import Dataset, Version
from hub.models.experiments import Experiment
from hub.models.people import User
from hub.models.placements import Placement


class RunQuerySet(models.QuerySet["Run"]):
    def visible_to(self, user: User) -> Self:
        """One's own runs and those of one's teams' experiments, unless they read what one may not see."""
        if user.is_admin:
            return self.all()
        hidden = RunInput.objects.filter(run=models.OuterRef("pk")).exclude(
            dataset__in=Dataset.objects.readable_by(user)
        )
        teams = models.Q(
            experiment__in=Experiment.objects.visible_to(user), cluster__in=Cluster.objects.visible_to(user)
        )
        return self.filter(models.Q(user=user) | teams, ~models.Exists(hidden))

    def numbered(self, run_id: int) -> "Run":
        if run := self.filter(id=run_id).first():
            return run
        raise NotFound(f"There is no run {run_id}. See yours with `warmset runs`.")

    def matching(
        self, viewer: User, *, experiment: str = "", dataset: str = "", user: str = "", state: str = ""
    ) -> Self:
        found = self.filter(state=state) if state else self
        if user:
            found = found.filter(user__in=User.objects.filter(username__iexact=user))
        if experiment:
            found = found.filter(experiment=Experiment.objects.visible_to(viewer).named(experiment))
        if dataset:
            found = found.filter(id__in=Dataset.objects.visible_to(viewer).named(dataset).run_inputs.values("run"))
        return found

    def listed(self) -> Self:
        """With what a table of runs shows."""
        inputs = models.Prefetch("inputs", RunInput.objects.select_related("version__dataset__team"))
        return self.prefetch_related("experiment__team", "cluster", "user", inputs)

    def detailed(self) -> Self:
        inputs = RunInput.objects.select_related(
            "placement__version__dataset__team", "placement__cache", "placement__job"
        )
        return self.select_related("experiment__team", "cluster", "user").prefetch_related(
            models.Prefetch("inputs", inputs),
            "inputs__placement__cache__mounts__cluster",
            "inputs__placement__pins__user",
            "nodes",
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
    params = models.JSONField(default=dict)
    lease_seconds = models.PositiveIntegerField()
    expires_at = models.DateTimeField()
    started_at = models.DateTimeField(auto_now_add=True)
    finished_at = models.DateTimeField(null=True)

    objects = RunQuerySet.as_manager()

    class Meta:
        ordering = ["-id"]
        constraints = [
            models.UniqueConstraint(fields=["user", "key"], condition=models.Q(joinable=True), name="one_run_per_key")
        ]
        indexes = [models.Index(fields=["experiment", "-id"], name="runs_of_experiment")]

    @property
    def waited_seconds(self) -> float | None:
        """For its data. None if it has not got it."""
        moments = [item.ready_at for item in self.inputs.all()]
        if not all(moments):
            return None
        return (max(filter(None, moments), default=self.started_at) - self.started_at).total_seconds()


class RunInputQuerySet(models.QuerySet["RunInput"]):
    def leasing(self) -> Self:
        return self.filter(run__in=Run.objects.filter(state=Run.State.RUNNING))


class RunInput(models.Model):
    """While its run is running, this row is the lease on the placement."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="inputs")
    alias = models.CharField(max_length=64)
    asked_for = models.CharField(max_length=210)  # The reference as typed.
    dataset = models.ForeignKey(Dataset, models.PROTECT, related_name="run_inputs", db_index=False)
    version = models.ForeignKey(Version, models.PROTECT, related_name="run_inputs")
    placement = models.ForeignKey(Placement, models.PROTECT, related_name="run_inputs")
    hit = models.BooleanField()  # Whether it was ready when the run started.
    ready_at = models.DateTimeField(null=True)  # When the run got it, together with its other inputs.

    objects = RunInputQuerySet.as_manager()

    class Meta:
        ordering = ["alias"]
        constraints = [models.UniqueConstraint(fields=["run", "alias"], name="one_input_per_alias")]
        indexes = [models.Index(fields=["dataset", "-id"], name="uses_of_dataset")]


class Node(models.Model):
    """One caller in a run. The run ends when each has finished, or when none of the others sends heartbeats."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="nodes")
    host = models.CharField(max_length=255, blank=True)
    exit_code = models.IntegerField(null=True)
    finished_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["id"]
