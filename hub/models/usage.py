from typing import Self

from django.db import models

from hub.models.caches import Cache
from hub.models.datasets import Dataset
from hub.models.people import Team, User


class UsageQuerySet(models.QuerySet["Usage"]):
    def visible_to(self, user: User) -> Self:
        return self.filter(dataset__team__in=Team.objects.visible_to(user))


class Usage(models.Model):
    """One hour of one dataset on one cache. These rows outlive the runs and evictions that they count."""

    hour = models.DateTimeField()
    cache = models.ForeignKey(Cache, models.PROTECT, related_name="+")
    dataset = models.ForeignKey(Dataset, models.PROTECT, related_name="+")
    space_bytes = models.BigIntegerField(default=0)  # The most that it held. What datasets share is split evenly.
    hits = models.BigIntegerField(default=0)
    misses = models.BigIntegerField(default=0)
    fetched_bytes = models.BigIntegerField(default=0)
    saved_bytes = models.BigIntegerField(default=0)

    objects = UsageQuerySet.as_manager()

    class Meta:
        ordering = ["-hour", "id"]
        constraints = [models.UniqueConstraint(fields=["hour", "cache", "dataset"], name="one_row_per_hour")]
