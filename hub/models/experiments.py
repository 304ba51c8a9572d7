"""Experiments, with their bindings and former names."""

from collections.abc import Iterable
from datetime import datetime
from typing import Self

from django.db import models
from django.db.models.functions import Cast, Concat, Lower

from caching.io.batches import batched
from hub import names
from hub.errors import NotFound
from hub.models.caches import Cluster
from hub.models.datasets import Dataset, Tag
from hub.models.people import Team, User


class ExperimentQuerySet(models.QuerySet["Experiment"]):
    def visible_to(self, user: User) -> Self:
        return self.filter(team__in=Team.objects.visible_to(user))

    def named(self, full_name: str) -> "Experiment":
        """Return the experiment that has this name, or had it before it was renamed."""
        team, name = names.split_name(full_name, "experiment")
        former = FormerName.objects.filter(team__name__iexact=team, name__iexact=name).values("experiment")
        if experiment := (
            self.filter(team__name__iexact=team, name__iexact=name).first() or self.filter(id__in=former).first()
        ):
            return experiment
        raise NotFound(f"There is no experiment {full_name}. Make it with `warmset bind`.")

    def detailed_for(self, user: User) -> Self:
        """Prefetch `bindings`, each with `readable` and `open_to_team`, and `visible_cluster`.

        Someone who is in two teams can bind one team's dataset or cluster to the other team's experiment.
        """
        readable = models.Exists(Dataset.objects.readable_by(user).filter(id=models.OuterRef("dataset")))
        team = models.OuterRef("experiment__team")
        open_to_team = Dataset.objects.filter(models.Q(team=team) | models.Q(public=True) | models.Q(shared_with=team))
        annotations = {
            "readable": readable,
            "open_to_team": models.Exists(open_to_team.filter(id=models.OuterRef("dataset"))),
        }
        bindings = Binding.objects.select_related("dataset__team").annotate(**annotations)
        cluster = models.Prefetch("cluster", Cluster.objects.visible_to(user), to_attr="visible_cluster")
        return self.select_related("team").prefetch_related(models.Prefetch("bindings", bindings), cluster)


class Experiment(models.Model):
    team = models.ForeignKey(Team, models.PROTECT, related_name="experiments")
    name = models.CharField(max_length=64)
    cluster = models.ForeignKey(Cluster, models.PROTECT, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)
    archived_at = models.DateTimeField(null=True)

    visible_cluster: Cluster | None  # From `detailed_for`.

    objects = ExperimentQuerySet.as_manager()

    class Meta:
        ordering = ["team__name", "name"]
        constraints = [models.UniqueConstraint("team", Lower("name"), name="one_experiment_per_name")]

    def get_absolute_url(self) -> str:
        return f"/experiments/{self.full_name}/"

    @property
    def full_name(self) -> str:
        return f"{self.team.name}/{self.name}"


class FormerName(models.Model):
    """A name from before a rename. Runs still find the experiment by it, since a queued job's script may have it."""

    team = models.ForeignKey(Team, models.CASCADE, related_name="+")
    name = models.CharField(max_length=64)
    experiment = models.ForeignKey(Experiment, models.CASCADE, related_name="former_names")

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint("team", Lower("name"), name="one_experiment_per_former_name")]


class BindingQuerySet(models.QuerySet["Binding"]):
    def broken(self) -> "BindingQuerySet":
        """Return those that are marked as missing, or that name a tag that does not exist."""
        tags = Tag.objects.filter(dataset=models.OuterRef("dataset"))
        tags = tags.alias(bound=Cast(models.OuterRef("ref"), models.TextField()))
        is_set = models.Exists(tags.filter(bound__endswith=Concat(models.Value("@"), "name")))
        by_tag = models.Q(ref__iregex=r"@(?!v[0-9]+$|latest$|sha256:)")
        return self.filter(~models.Q(missing="") | (by_tag & ~is_set))

    def mark_missing(self, ids: Iterable[int], cause: "Binding.Missing", at: datetime) -> None:
        """The caller holds the locks that a new binding takes, so that one is either among these or refused."""
        for batch in batched(ids, 500):
            self.filter(id__in=batch).update(missing=cause, missing_since=at)


class Binding(models.Model):
    class Missing(models.TextChoices):
        DELETED = "deleted"
        UNSHARED = "unshared"

    experiment = models.ForeignKey(Experiment, models.CASCADE, related_name="bindings")
    alias = models.CharField(max_length=64)
    dataset = models.ForeignKey(Dataset, models.PROTECT, related_name="+")
    ref = models.CharField(max_length=210)  # As typed: a tag is resolved when each run starts.
    # Why it must be bound again. This outlasts its cause, because `ref` could come to name other data.
    missing = models.CharField(max_length=8, choices=Missing, blank=True, db_default="")
    missing_since = models.DateTimeField(null=True)  # After a deletion, this is its versions' `deleted_at`.

    readable: bool  # From `detailed_for`. If it is false, the viewer must see neither `ref` nor `dataset`.
    open_to_team: bool  # From `detailed_for`: whether the experiment's team may read the dataset.

    objects = BindingQuerySet.as_manager()

    class Meta:
        ordering = ["alias"]
        constraints = [models.UniqueConstraint(fields=["experiment", "alias"], name="one_binding_per_alias")]

    @property
    def problem(self) -> str:
        """Return why the viewer's runs cannot use it, or an empty text. This needs `readable`."""
        what = self.ref if self.readable else "a dataset"
        if self.missing == self.Missing.DELETED:
            return f"It was bound to {what}, which was then deleted."
        if self.missing == self.Missing.UNSHARED:
            return f"It was bound to {what}, whose owners then stopped sharing it with this team."
        return "" if self.readable else "It is bound to no dataset of yours."
