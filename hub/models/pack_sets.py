"""The packs that a placement keeps beside its plain folder."""

from pathlib import Path

from django.db import models

from caching.volume.layout import packs_name
from caching.volume.space import Space
from hub.models.caches import Mount
from hub.models.jobs import Job
from hub.models.placements import Placement


class PackSet(models.Model):
    """One placement's packs. The row changes only under the cache's lock, and ends with that copy of the version."""

    class State(models.TextChoices):
        BUILDING = "building"
        READY = "ready"
        FAILED = "failed"
        REMOVING = "removing"

    placement = models.OneToOneField(Placement, models.CASCADE, primary_key=True, related_name="pack_set")
    state = models.CharField(max_length=16, choices=State, default=State.BUILDING)
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")  # The `pack` job that builds them.
    number = models.BigIntegerField()  # That job's id, which is in their folder's name.
    bounds = models.JSONField(default=list)  # From `PackPlan`.
    files = models.BigIntegerField(default=0)
    # Their space, which the ledger counts as the placement's own. It is 0 until they are admitted.
    bytes = models.BigIntegerField(default=0)
    inodes = models.PositiveIntegerField(default=0)
    damaged = models.BooleanField(default=False)
    error = models.JSONField(null=True)  # `code` and `detail`.
    failed_at = models.DateTimeField(null=True)

    @property
    def space(self) -> Space:
        return Space(self.bytes, self.inodes)

    @property
    def relative_folder(self) -> str:
        version = self.placement.version
        return f"{version.dataset.full_name}/{packs_name(version.number, self.number)}"

    @property
    def folder(self) -> Path:
        """Return their folder, as the cache's workers see it."""
        return self.placement.cache.on_disk().export / self.relative_folder

    @property
    def is_readable(self) -> bool:
        return self.state == self.State.READY and bool(self.bounds)

    def path_on(self, mount: Mount) -> str | None:
        return f"{mount.folder.rstrip('/')}/{self.relative_folder}" if self.is_readable else None
