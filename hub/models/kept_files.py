from typing import Self

from django.db import models

from caching.fill.kept import KeptFolder
from hub.models.caches import Cache
from hub.models.jobs import Job
from hub.models.people import Team
from hub.models.placements import Placement


class KeptFilesQuerySet(models.QuerySet["KeptFiles"]):
    def holding(self) -> Self:
        """Those that have a part in the cache's shares."""
        return self.filter(discarded=False)


class KeptFiles(models.Model):
    """What a failed fill had fetched. It changes only under the cache's lock, and the row goes with the files."""

    cache = models.ForeignKey(Cache, models.CASCADE, related_name="kept_files")
    team = models.ForeignKey(Team, models.PROTECT, related_name="+")
    placement = models.ForeignKey(Placement, models.CASCADE, related_name="kept_files")
    fill_id = models.BigIntegerField(unique=True)  # The job that fetched them, whose id names their folder.
    file_bytes = models.BigIntegerField()  # Of whole files, shared or not.
    part_bytes = models.BigIntegerField()  # Of the ranges of large files.
    created_at = models.DateTimeField(auto_now_add=True)
    discarded = models.BooleanField(default=False)
    releasing_bytes = models.BigIntegerField(default=0)  # Once discarded: what deleting them will free.
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")  # The one that deletes them.

    objects = KeptFilesQuerySet.as_manager()

    class Meta:
        ordering = ["id"]

    @property
    def holder(self) -> int:
        """Its name in a `Share`, where placements have the positive numbers."""
        return -self.id

    @property
    def bytes(self) -> int:
        return self.file_bytes + self.part_bytes

    @property
    def folder(self) -> KeptFolder:
        return KeptFolder(self.cache.on_disk(), self.fill_id)
