from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from django.db import models
from django.utils import timezone

from caching.layout import hidden_name
from hub.models.caches import Cache, Cluster, Mount
from hub.models.datasets import Dataset, Version
from hub.models.jobs import Job
from hub.models.people import Team, User

if TYPE_CHECKING:
    from hub.models.pins import Pin


class PlacementQuerySet(models.QuerySet["Placement"]):
    def visible_to(self, user: User) -> Self:
        live = self.filter(version__deleted_at=None)
        if user.is_admin:
            return live
        return live.filter(
            version__dataset__in=Dataset.objects.visible_to(user), cache__in=Cache.objects.visible_to(user)
        )

    def present(self) -> Self:
        return self.exclude(state=Placement.State.EVICTED)

    def on(self, user: User, cluster: str, cache: str) -> Self:
        """Either name may be empty."""
        found = self.filter(cache=Cache.objects.visible_to(user).named(cache)) if cache else self
        return (
            found.filter(cache__mounts__cluster=Cluster.objects.visible_to(user).named(cluster)) if cluster else found
        )

    def lock(self, **filters: Any) -> list[int]:
        """In the order of their ids, or two runs with the same inputs could deadlock."""
        return list(self.filter(**filters).select_for_update(no_key=True).order_by("id").values_list("id", flat=True))

    def holding(self) -> Self:
        """Those that have a part in the cache's shares."""
        return self.filter(state__in=[Placement.State.FILLING, Placement.State.READY])

    def detailed(self) -> Self:
        return self.select_related("version__dataset__team", "cache", "job").prefetch_related(
            "cache__mounts__cluster", "pins__user"
        )


class Placement(models.Model):
    """One version on one cache. It changes state only under the cache's lock."""

    class State(models.TextChoices):
        QUEUED = "queued"
        FILLING = "filling"
        READY = "ready"
        EVICTING = "evicting"
        EVICTED = "evicted"
        FAILED = "failed"

    version = models.ForeignKey(Version, models.PROTECT, related_name="placements")
    cache = models.ForeignKey(Cache, models.PROTECT, related_name="placements")
    state = models.CharField(max_length=16, choices=State, default=State.QUEUED)
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="placements")  # Its latest fill.
    reserved_bytes = models.BigIntegerField(default=0)  # For files whose hashes, and so whose shares, are unknown.
    kept_bytes = models.BigIntegerField(default=0, db_default=0)  # How much of it its failed fills have kept.
    ready_at = models.DateTimeField(null=True)
    last_used_at = models.DateTimeField()
    quiet_since = models.DateTimeField(null=True)  # Since when a direct read would have been noticed.
    wanted_again = models.BooleanField(default=False)  # It was asked for while it was being evicted.
    hold = models.TextField(blank=True)  # Why it is held as the last copy.
    held_until = models.DateTimeField(null=True)  # When its source gets another look.
    rebuildable_at = models.DateTimeField(null=True)  # When its sources were last found to have every file.
    damaged = models.BooleanField(default=False)
    verified_at = models.DateTimeField(null=True)
    warned_at = models.DateTimeField(null=True)

    leases: int  # From `reads.placements.shown`.

    objects = PlacementQuerySet.as_manager()

    class Meta:
        ordering = ["-last_used_at", "-id"]
        constraints = [models.UniqueConstraint(fields=["version", "cache"], name="one_placement_per_pair")]
        indexes = [models.Index(fields=["state", "cache", "last_used_at"], name="placements_by_use")]

    def get_absolute_url(self) -> str:
        return f"/placements/?q={self.version.dataset.full_name}"

    @property
    def is_ready(self) -> bool:
        return self.state == self.State.READY

    @property
    def is_moving(self) -> bool:
        return self.state in (self.State.QUEUED, self.State.FILLING, self.State.EVICTING)

    @property
    def idle_since(self) -> datetime:
        return max(self.last_used_at, self.quiet_since or self.last_used_at)

    @property
    def stale_at(self) -> datetime | None:
        return self.idle_since + timedelta(seconds=self.cache.stale_after_seconds) if self.is_ready else None

    @property
    def pins_in_force(self) -> list["Pin"]:
        now = timezone.now()
        return [pin for pin in self.pins.all() if not pin.until or pin.until > now]

    @property
    def tree(self) -> Path:
        """Its folder, as the cache's workers see it."""
        return self.cache.on_disk().export / self.version.folder

    def mount_for(self, cluster_id: int | None = None) -> Mount:
        mounts = self.cache.mounts.all()
        return next((mount for mount in mounts if mount.cluster_id == cluster_id), mounts[0])

    def path_on(self, mount: Mount) -> str | None:
        return f"{mount.folder.rstrip('/')}/{self.version.folder}" if self.is_ready else None

    def partial_path_on(self, mount: Mount) -> str | None:
        """Where the files that have arrived are."""
        if self.state != self.State.FILLING:
            return self.path_on(mount)
        hidden = hidden_name(self.version.number, self.job_id or 0)
        return f"{mount.folder.rstrip('/')}/{self.version.dataset.full_name}/{hidden}"

    def nfs_url_on(self, mount: Mount) -> str | None:
        return mount.address.url(self.version.folder) if self.is_ready and mount.address else None


class Share(models.Model):
    """The space that exactly one set of placements holds together. It is freed only when all of them go."""

    cache = models.ForeignKey(Cache, models.CASCADE, related_name="shares")
    team = models.ForeignKey(Team, models.PROTECT, related_name="+")
    holders = models.JSONField()  # Sorted: placement ids, and the `holder` of kept files.
    bytes = models.BigIntegerField()
    inodes = models.BigIntegerField()
