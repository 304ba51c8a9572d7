"""Clusters, caches, and the grants, mounts and quotas that connect them with teams."""

import uuid
from collections.abc import Iterable
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Self

from django.db import models
from django.db.models.functions import Coalesce, Lower
from django.utils import timezone

from caching.errors import quoted
from caching.nfs.address import NfsAddress
from caching.units import format_duration, format_size
from caching.volume.layout import CacheRoot
from caching.volume.space import DEFAULT_BLOCK_SIZE
from hub.errors import NotFound
from hub.models.people import Team, User
from hub.models.prepared import only, prepared

CHECK_EVERY = timedelta(minutes=1)
# A cache that has gone unchecked for this long is down. Only its own workers check it, so a dead site reports nothing.
HEALTH_LASTS = 2.5 * CHECK_EVERY


class ClusterQuerySet(models.QuerySet["Cluster"]):
    def visible_to(self, user: User) -> Self:
        granted = Grant.objects.filter(team__in=Team.objects.visible_to(user)).values("cluster")
        return self.all() if user.is_admin else self.filter(id__in=granted)

    def named(self, name: str) -> "Cluster":
        if cluster := self.filter(name__iexact=name).first():
            return cluster
        raise NotFound(
            f"There is no cluster {quoted(name)} among yours. See them with `warmset cluster ls`; "
            "an administrator grants one to a team with `warmset grant TEAM --cluster NAME`."
        )


class Cluster(models.Model):
    name = models.CharField(max_length=64)
    created_at = models.DateTimeField(auto_now_add=True)

    objects = ClusterQuerySet.as_manager()

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(Lower("name"), name="one_cluster_per_name")]


class Grant(models.Model):
    """A team's permission to use a cluster. The listed `nodes` may read the team's data from managed caches."""

    team = models.ForeignKey(Team, models.CASCADE, related_name="grants")
    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="grants")
    nodes = models.JSONField(default=list)  # Networks, as in 10.0.0.0/24.

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["team", "cluster"], name="one_grant_per_pair")]


class CacheQuerySet(models.QuerySet["Cache"]):
    def visible_to(self, user: User) -> Self:
        mounted = Mount.objects.filter(cluster__in=Cluster.objects.visible_to(user)).values("cache")
        return self.all() if user.is_admin else self.filter(id__in=mounted)

    def active(self) -> Self:
        return self.filter(removed_at=None)

    def up(self) -> Self:
        """Return the caches whose `current_health` is not down."""
        recent = self.alias(heard=Coalesce("checked_at", "created_at")).filter(heard__gt=timezone.now() - HEALTH_LASTS)
        return recent.exclude(health=Cache.Health.DOWN)

    def named(self, name: str) -> "Cache":
        if cache := self.active().filter(name__iexact=name).first():
            return cache
        raise NotFound(f"There is no cache {quoted(name)}. See them with `warmset cache ls`.")

    def lock(self, cache_id: int) -> "Cache":
        """Lock the cache's row and return it. This serialises the changes to its placements.

        Take this lock before any job's. SQLite ignores it and needs none, because it runs one transaction at a time.
        """
        return only(Cache, _locked_cache(cache_id))

    def lock_all(self, ids: Iterable[int]) -> dict[int, "Cache"]:
        """Lock these caches and return them by id. They are locked in id order, so that two callers cannot deadlock."""
        return {cache_id: self.lock(cache_id) for cache_id in sorted(set(ids))}

    def lock_for_clusters(self, clusters: Iterable[Cluster]) -> None:
        """Lock every cache of these clusters. Call this before placing versions on several clusters in turn."""
        self.lock_all(Mount.objects.filter(cluster__in=clusters).values_list("cache", flat=True))


@prepared
def _locked_cache(cache_id: int) -> models.QuerySet["Cache"]:
    return Cache.objects.select_for_update(no_key=True).filter(id=cache_id).order_by()


class Cache(models.Model):
    class Health(models.TextChoices):
        UNKNOWN = "unknown"
        OK = "ok"
        DOWN = "down"

    class LastCopy(models.TextChoices):
        HOLD = "hold"
        KEEP = "keep"

    name = models.CharField(max_length=64)
    uid = models.UUIDField(default=uuid.uuid4)  # Also stored in its marker, to identify its volume.
    root = models.TextField()
    managed = models.BooleanField(default=False)
    networked = models.BooleanField(default=False)  # Its root is not on a worker's own disk.
    trusted = models.BooleanField(default=False)  # Anybody on its nodes may read the datasets that have no POSIX group.
    access_revision = models.BigIntegerField(default=0)  # Goes up whenever its access rules change.
    gated_revision = models.BigIntegerField(default=0)  # The access revision that its folders' permissions reflect.
    gate_problem = models.TextField(blank=True)  # Why a folder's permissions could not be set.
    has_moves = models.BooleanField(default=False, db_default=False)  # A renamed dataset's folder is yet to move.
    capacity_bytes = models.BigIntegerField()
    # Totals over its `Share` rows and placements. They are updated under its lock, so that readers need not add them
    # up.
    used_bytes = models.BigIntegerField(default=0)
    reserved_bytes = models.BigIntegerField(default=0)
    releasing_bytes = models.BigIntegerField(default=0)  # The part of `used_bytes` that evictions are deleting.
    kept_bytes = models.BigIntegerField(default=0, db_default=0)  # The part that only kept files take up.
    ledger_revision = models.BigIntegerField(default=0, db_default=0)  # Goes up whenever its `Share` rows change.
    block_bytes = models.IntegerField(default=DEFAULT_BLOCK_SIZE, db_default=DEFAULT_BLOCK_SIZE)
    # What a worker last measured of the file system that holds its root. Null is unknown.
    disk_bytes = models.BigIntegerField(null=True)
    disk_free_bytes = models.BigIntegerField(null=True)
    disk_inodes = models.BigIntegerField(null=True)
    disk_free_inodes = models.BigIntegerField(null=True)
    disk_measured_at = models.DateTimeField(null=True)
    # `used_bytes` and `reserved_bytes` at that moment.
    measured_used_bytes = models.BigIntegerField(default=0, db_default=0)
    measured_reserved_bytes = models.BigIntegerField(default=0, db_default=0)
    stale_after_seconds = models.BigIntegerField(default=14 * 86400)
    grace_seconds = models.BigIntegerField(null=True)
    high_watermark = models.PositiveSmallIntegerField(default=90)  # In per cent of the capacity.
    low_watermark = models.PositiveSmallIntegerField(default=80)
    last_copy = models.CharField(max_length=8, choices=LastCopy, default=LastCopy.HOLD)
    draining = models.BooleanField(default=False)
    sees_reads = models.BooleanField(default=False)  # Whether direct reads update access times.
    nearly_full = models.BooleanField(default=False)
    served_by = models.CharField(max_length=8, blank=True)  # The command that last ran Ganesha for it.
    tended_at = models.DateTimeField(null=True)  # When its maintenance last ran.
    swept_at = models.DateTimeField(null=True)  # When its unused blobs were last deleted.
    # For each team id, the blob folder at which an unfinished garbage collection will resume.
    unswept = models.JSONField(default=dict, db_default={})
    removed_at = models.DateTimeField(null=True)  # Runs refer to its placements, so the row stays.
    prepared = models.BooleanField(default=False)
    # The last check's result. Use `current_health`, which also notices that the check is overdue.
    health = models.CharField(max_length=16, choices=Health, default=Health.UNKNOWN)
    health_detail = models.TextField(blank=True)
    checked_at = models.DateTimeField(null=True)
    created_at = models.DateTimeField(auto_now_add=True)

    exceeded_quotas: list["Quota"]  # From `PlacementQuerySet.detailed`.

    objects = CacheQuerySet.as_manager()

    class Meta:
        ordering = ["name"]
        constraints = [
            models.UniqueConstraint(Lower("name"), condition=models.Q(removed_at=None), name="one_cache_per_name")
        ]

    def get_absolute_url(self) -> str:
        return f"/caches/{self.name}/"

    @property
    def queue(self) -> str:
        return f"cache.{self.name}"

    @property
    def current_health(self) -> str:
        return self.Health.DOWN if self._unchecked_for > HEALTH_LASTS else self.health

    @property
    def current_health_detail(self) -> str:
        if self._unchecked_for <= HEALTH_LASTS:
            return self.health_detail
        return (
            f"No worker has checked cache {self.name} for {format_duration(self._unchecked_for.total_seconds())}. "
            f"See that its site is up, and that the scheduler and `warmset-server worker --cache {self.name}` run."
        )

    @property
    def is_down(self) -> bool:
        return self.current_health == self.Health.DOWN

    @property
    def why_down(self) -> str:
        return self.current_health_detail if self.is_down else ""

    @property
    def _unchecked_for(self) -> timedelta:
        return timezone.now() - (self.checked_at or self.created_at)

    @property
    def free_bytes(self) -> int:
        """Return what both the capacity and the disk leave for new fills."""
        free, on_disk = self.capacity_bytes - self.used_bytes - self.reserved_bytes, self.unreserved_disk_bytes
        return max(0, free if on_disk is None else min(free, on_disk))

    @property
    def staying_bytes(self) -> int:
        """Return what is used or reserved, less what evictions are deleting already."""
        return self.used_bytes + self.reserved_bytes - self.releasing_bytes

    @property
    def is_above_high_watermark(self) -> bool:
        return self.staying_bytes * 100 > self.capacity_bytes * self.high_watermark

    @property
    def is_over_capacity(self) -> bool:
        return self.staying_bytes > self.capacity_bytes

    @property
    def unreserved_disk_bytes(self) -> int | None:
        """Return the disk's free space, less what fills have added since it was measured, and may still add."""
        if self.disk_free_bytes is None:
            return None
        return self.disk_free_bytes - max(0, self.used_bytes - self.measured_used_bytes) - self.reserved_bytes

    @property
    def overcommitted_bytes(self) -> int:
        """Return the part of the capacity for which the disk has no room.

        Running fills may have written all that they reserved, so that counts as the cache's own space.
        """
        if self.disk_free_bytes is None:
            return 0
        room = self.disk_free_bytes + self.measured_used_bytes + self.measured_reserved_bytes
        return max(0, self.capacity_bytes - room)

    @property
    def capacity_warning(self) -> str:
        if not (excess := self.overcommitted_bytes):
            return ""
        return (
            f"Cache {self.name} has a capacity of {format_size(self.capacity_bytes)}, but its disk has room for only "
            f"{format_size(self.capacity_bytes - excess)}. Eviction goes by the capacity, so fills can fail on a full "
            f"disk. Free some space there, or lower the capacity: warmset cache set {self.name} --capacity SIZE"
        )

    @property
    def effective_grace_seconds(self) -> int:
        """Return the policy's grace, or its default.

        The default is much longer if direct reads cannot be detected, because a placement may then be in use long after
        its last known use.
        """
        return self.grace_seconds if self.grace_seconds is not None else 1800 if self.sees_reads else 3 * 86400

    @property
    def is_external(self) -> bool:
        """Return whether other machines reach the cache through an export that warmset does not control."""
        own = str(self.on_disk().export)
        return not self.managed and (self.networked or any(m.nfs or m.folder != own for m in self.mounts.all()))

    def on_disk(self) -> CacheRoot:
        return CacheRoot(self.name, Path(self.root), str(self.uid))


class Mount(models.Model):
    """How one cluster reaches one cache's `export` folder."""

    cluster = models.ForeignKey(Cluster, models.PROTECT, related_name="mounts")
    cache = models.ForeignKey(Cache, models.CASCADE, related_name="mounts")
    nfs = models.TextField(blank=True)
    nfs_version = models.CharField(max_length=8, blank=True, db_default="")
    nfs_options = models.TextField(blank=True, db_default="")
    worker_host = models.TextField(blank=True, db_default="")  # The workers' name for the server, if they have another.
    folder = models.TextField()

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["cluster", "cache"], name="one_mount_per_pair")]

    @property
    def address(self) -> NfsAddress | None:
        if not self.nfs:
            return None
        return replace(NfsAddress.parse(self.nfs), version=self.nfs_version, extra_options=self.nfs_options)

    @property
    def worker_address(self) -> NfsAddress | None:
        return self.address and replace(self.address, host=self.worker_host or self.address.host)

    @property
    def command(self) -> str | None:
        return self.address.mount_command(self.folder) if self.address else None

    @property
    def fstab(self) -> str | None:
        return self.address.fstab_line(self.folder) if self.address else None


class Quota(models.Model):
    cache = models.ForeignKey(Cache, models.CASCADE, related_name="quotas")
    team = models.ForeignKey(Team, models.CASCADE, related_name="+")
    bytes = models.BigIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cache", "team"], name="one_quota_per_team")]
