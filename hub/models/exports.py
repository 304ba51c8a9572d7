"""The folders that a cache exports, and the state of its NFS server."""

from datetime import timedelta

from django.db import models
from django.utils import timezone

from hub.models.caches import Cache
from hub.models.datasets import Dataset
from hub.models.people import Team


class Export(models.Model):
    """A team's or a dataset's folder on a cache. Its number is in every NFS file handle, so it never changes."""

    cache = models.ForeignKey(Cache, models.CASCADE, related_name="exports")
    team = models.ForeignKey(Team, models.PROTECT, related_name="+")
    dataset = models.ForeignKey(Dataset, models.PROTECT, null=True, related_name="exports")
    number = models.PositiveIntegerField()
    active = models.BooleanField(default=True)  # Whether the folder has placements.
    generation = models.PositiveIntegerField(default=0)  # How many times its folder was lost and recreated.
    revision = models.BigIntegerField()  # The cache's `access_revision` when `active` or `generation` last changed.
    moved_from = models.CharField(max_length=64, blank=True, db_default="")  # After a rename: the folder's name so far.

    class Meta:
        ordering = ["number"]
        constraints = [models.UniqueConstraint(fields=["cache", "number"], name="one_export_per_number")]


class NfsServerQuerySet(models.QuerySet["NfsServer"]):
    def running(self) -> "NfsServerQuerySet":
        return self.filter(seen_at__gt=timezone.now() - timedelta(seconds=15))


class NfsServer(models.Model):
    """The latest report from a managed cache's NFS server."""

    cache = models.OneToOneField(Cache, models.CASCADE, primary_key=True, related_name="+")
    revision = models.BigIntegerField()  # The `access_revision` that it enforces.
    seen_at = models.DateTimeField()

    objects = NfsServerQuerySet.as_manager()
