from typing import Self

from django.db import models

from hub.models.datasets import Version
from hub.models.jobs import Job
from hub.models.people import User
from hub.models.placements import Placement


class EvictionQuerySet(models.QuerySet["Eviction"]):
    def visible_to(self, user: User) -> Self:
        return self.all() if user.is_admin else self.filter(placement__version__in=Version.objects.visible_to(user))


class Eviction(models.Model):
    placement = models.ForeignKey(Placement, models.CASCADE, related_name="evictions")
    job = models.OneToOneField(Job, models.SET_NULL, null=True, related_name="eviction")
    cause = models.CharField(max_length=16)
    reason = models.TextField()
    freed_bytes = models.BigIntegerField()
    pending_bytes = models.BigIntegerField()  # Of those, what is still on the disk.
    created_at = models.DateTimeField(auto_now_add=True, db_index=True)

    objects = EvictionQuerySet.as_manager()

    class Meta:
        ordering = ["-id"]
