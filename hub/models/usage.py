"""Usage figures over time."""

from typing import Self, TypeVar

from django.db import models
from django.utils import timezone

from hub.models.caches import Cache
from hub.models.datasets import Dataset
from hub.models.people import Team, User
from hub.models.runs import RunInput

Row = TypeVar("Row", bound=models.Model)


class UsageQuerySet(models.QuerySet[Row]):
    def visible_to(self, user: User) -> Self:
        return self.filter(dataset__team__in=Team.objects.visible_to(user), cache__in=Cache.objects.visible_to(user))


class _Hour(models.Model):
    hour = models.DateTimeField()
    cache = models.ForeignKey(Cache, models.PROTECT, related_name="+")
    hits = models.BigIntegerField(default=0)
    misses = models.BigIntegerField(default=0)
    fetched_bytes = models.BigIntegerField(default=0)
    # Negative in an hour whose fills took back what earlier hours had saved. See `Balance`.
    saved_bytes = models.BigIntegerField(default=0)

    class Meta:
        abstract = True


class Usage(_Hour):
    """One hour of one dataset on one cache. These rows outlive the runs and evictions that they count."""

    dataset = models.ForeignKey(Dataset, models.PROTECT, related_name="+")
    # The most space that it took in the hour. Space that datasets share is split evenly among them.
    space_bytes = models.BigIntegerField(default=0)
    # The parts of `fetched_bytes` and `saved_bytes` that have the price of egress.
    egress_bytes = models.BigIntegerField(default=0, db_default=0)
    saved_egress_bytes = models.BigIntegerField(default=0, db_default=0)
    waited_milliseconds = models.BigIntegerField(default=0, db_default=0)  # Of the waits that ended in the hour.

    objects = UsageQuerySet.as_manager()

    class Meta:
        ordering = ["-hour", "id"]
        constraints = [models.UniqueConstraint(fields=["hour", "cache", "dataset"], name="one_row_per_hour")]


class Traffic(_Hour):
    """One hour of a whole cache, so that no page has to add up its datasets."""

    class Meta:
        constraints = [models.UniqueConstraint(fields=["hour", "cache"], name="one_total_per_hour")]


class Level(models.Model):
    """How full a cache was from this moment on. After a day, only each hour's highest and last are kept."""

    cache = models.ForeignKey(Cache, models.CASCADE, related_name="levels")
    at = models.DateTimeField(default=timezone.now)
    used_bytes = models.BigIntegerField()
    capacity_bytes = models.BigIntegerField()

    class Meta:
        ordering = ["at", "id"]
        indexes = [models.Index(fields=["cache", "at"], name="levels_by_time")]


class Balance(models.Model):
    """What one cache has saved on one dataset so far. It changes only under the cache's lock."""

    cache = models.ForeignKey(Cache, models.PROTECT, related_name="+", db_index=False)
    dataset = models.ForeignKey(Dataset, models.PROTECT, related_name="+")
    # The sizes of the versions that runs got, less what fills fetched. The hours' `saved_bytes` add up to this, or to 0
    # while it is negative.
    net_bytes = models.BigIntegerField(default=0)
    # A metric's counter must never fall, so it is the sum of these two: the highest `net_bytes`, and what an earlier
    # release had counted beyond that.
    peak_bytes = models.BigIntegerField(default=0)
    overstated_bytes = models.BigIntegerField(default=0)
    remote_share = models.FloatField(default=0)  # The part of its last filled version that would be egress.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cache", "dataset"], name="one_balance_per_pair")]


class Wait(models.Model):
    """An input of a run whose data was not all cached at its start. It is deleted when the use has been counted."""

    input = models.OneToOneField(RunInput, models.CASCADE, primary_key=True, related_name="+")
    parts = models.PositiveIntegerField()  # How many versions the run waits for. They share its waiting time evenly.
    timed = models.BooleanField(default=False)  # It has no time left to count: it was cached, or the run has ended.


class Holding(models.Model):
    """A dataset's space on a cache, for as long as it stayed the same. Datasets split their shared space evenly."""

    cache = models.ForeignKey(Cache, models.PROTECT, related_name="+", db_index=False)
    dataset = models.ForeignKey(Dataset, models.PROTECT, related_name="+")
    start = models.DateTimeField()
    end = models.DateTimeField(null=True)  # If this is null, it lasts until now, or until the cache was removed.
    bytes = models.BigIntegerField()

    objects = UsageQuerySet.as_manager()

    class Meta:
        indexes = [models.Index(fields=["cache", "end"], name="holdings_by_end")]
