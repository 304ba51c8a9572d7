"""Placements, and the accounting of the space that they take."""

from collections.abc import Collection
from datetime import datetime, timedelta
from functools import reduce
from operator import or_
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from django.db import models
from django.db.models import Q
from django.db.models.functions import Cast
from django.db.models.lookups import Contains
from django.utils import timezone

from caching.io.batches import batched
from caching.volume.layout import hidden_name
from caching.volume.ledger import Ledger
from caching.volume.space import Space
from hub.models.caches import Cache, Cluster, Mount, Quota
from hub.models.datasets import Dataset, Version
from hub.models.jobs import CANCELLED, Job
from hub.models.people import Team, User

if TYPE_CHECKING:
    from hub.models.pack_sets import PackSet
    from hub.models.pins import Pin

UNAVAILABLE = "unavailable"  # Only shown. It is never stored, and is not a `state` of the API.
PARTIAL = "partial"  # What the API and the pages call a part that is `ready`.
_NEED_THEIR_CACHE = ("queued", "filling", "ready")
_MAY_BE_CANCELLED = ("queued", "filling", "failed")  # Its workers take some seconds to stop.
_MAX_MATCHED = 16


def exceeded_quotas() -> models.QuerySet[Quota]:
    """Return the quotas that are smaller than what their teams hold."""
    shares = Share.objects.filter(cache=models.OuterRef("cache"), team=models.OuterRef("team"))
    held = shares.order_by().values("team").annotate(held=models.Sum("bytes")).values("held")
    return Quota.objects.filter(bytes__lt=models.Subquery(held))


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

    def whole(self) -> Self:
        return self.filter(version__part_of=None)

    def of_versions(self, versions: Any) -> Self:
        """Return the placements of these versions and of their parts."""
        return self.filter(Q(version__in=versions) | Q(version__part_of__in=versions))

    def shown_as(self, state: str) -> Self:
        """Filter by `shown_state`."""
        unavailable = Q(state__in=_NEED_THEIR_CACHE) & ~Q(cache__in=Cache.objects.up())
        cancelled = Q(state__in=_MAY_BE_CANCELLED, job__in=Job.objects.filter(error__code=CANCELLED))
        only_shown = {UNAVAILABLE: unavailable & ~cancelled, CANCELLED: cancelled}
        stored = Q(state=state)
        if state in (Placement.State.READY, PARTIAL):
            stored = Q(state=Placement.State.READY, version__part_of__isnull=state != PARTIAL)
        return self.filter(only_shown.get(state) or ~unavailable & ~cancelled & stored)

    def on(self, user: User, cluster: str, cache: str) -> Self:
        """Filter by the names of a cluster and a cache that the user may see. An empty name matches all."""
        found = self.filter(cache=Cache.objects.visible_to(user).named(cache)) if cache else self
        return (
            found.filter(cache__mounts__cluster=Cluster.objects.visible_to(user).named(cluster)) if cluster else found
        )

    def lock(self, **filters: Any) -> list[int]:
        """Lock the matching rows and return their ids.

        They are locked in id order, because two runs with the same inputs could otherwise deadlock.
        """
        return list(self.filter(**filters).select_for_update(no_key=True).order_by("id").values_list("id", flat=True))

    def holding(self) -> Self:
        """Return the placements that are holders in the cache's `Share` rows."""
        return self.filter(state__in=[Placement.State.FILLING, Placement.State.READY])

    def detailed(self) -> Self:
        exceeded = models.Prefetch("cache__quotas", exceeded_quotas(), to_attr="exceeded_quotas")
        return self.select_related(
            "version__dataset__team", "version__part_of", "cache", "job", "pack_set__job"
        ).prefetch_related("cache__mounts__cluster", "pins__user", exceeded)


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
    # Space for the files whose hashes are unknown, and which therefore have no `Share` row yet.
    reserved_bytes = models.BigIntegerField(default=0)
    kept_bytes = models.BigIntegerField(default=0, db_default=0)  # How much of it its failed fills have kept.
    ready_at = models.DateTimeField(null=True)
    last_used_at = models.DateTimeField()
    quiet_since = models.DateTimeField(null=True)  # Any direct read after this time would have been detected.
    wanted_again = models.BooleanField(default=False)  # It was asked for while it was being evicted.
    packs_wanted = models.BooleanField(default=False, db_default=False)  # Packs were asked for before it was ready.
    hold = models.TextField(blank=True)  # Why it is held as the last copy.
    held_until = models.DateTimeField(null=True)  # When its source will be checked again.
    rebuildable_at = models.DateTimeField(null=True)  # When its sources were last found to have every file.
    damaged = models.BooleanField(default=False)
    verified_at = models.DateTimeField(null=True)
    warned_at = models.DateTimeField(null=True)  # When the last `expiring` event was sent for it.

    leases: int  # From `reads.placements.with_lease_counts`.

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
    def is_partial(self) -> bool:
        return self.is_ready and self.version.is_part

    @property
    def is_available(self) -> bool:
        """Return whether the whole version can be read from it now."""
        return self.is_ready and not self.is_partial and not self.cache.is_down

    @property
    def public_state(self) -> str:
        return PARTIAL if self.is_partial else self.state

    @property
    def shown_state(self) -> str:
        """Return the state to show to people. A cache that is down can neither serve a version nor fill one."""
        if self.state in _MAY_BE_CANCELLED and self.job and self.job.is_cancelled:
            return CANCELLED
        return UNAVAILABLE if self.state in _NEED_THEIR_CACHE and self.cache.is_down else self.public_state

    @property
    def in_progress(self) -> bool:
        return self.state in (self.State.QUEUED, self.State.FILLING, self.State.EVICTING)

    @property
    def packs(self) -> "PackSet | None":
        return getattr(self, "pack_set", None) if self.is_ready else None

    @property
    def awaits_packs(self) -> bool:
        """Return whether packs will be built once it is ready."""
        is_coming = self.in_progress and (self.state != self.State.EVICTING or self.wanted_again)
        return is_coming and not self.version.is_part and (self.packs_wanted or self.version.dataset.packed)

    @property
    def is_changing(self) -> bool:
        """Return whether a page that shows it should keep polling."""
        return self.in_progress or bool(self.packs and self.packs.state in ("building", "removing"))

    @property
    def suggests_keep(self) -> bool:
        result = self.job.result if self.is_ready and not self.is_partial and self.job else None
        return bool(result and result.get("suggest_keep")) and self.version.needs_source

    @property
    def idle_since(self) -> datetime:
        return max(self.last_used_at, self.quiet_since or self.last_used_at)

    @property
    def stale_at(self) -> datetime | None:
        return self.idle_since + timedelta(seconds=self.cache.stale_after_seconds) if self.is_ready else None

    @property
    def may_go_early(self) -> str:
        """Return why it may be evicted before it is stale, or "". It must come from `PlacementQuerySet.detailed`.

        Only the planner knows which placements go, and that is too costly for a list.
        """
        cache = self.cache
        if not self.is_ready or self.hold or self.pins_in_force:
            return ""
        if cache.draining:
            return "the cache is being drained"
        if any(quota.team_id == self.version.dataset.team_id for quota in cache.exceeded_quotas):
            return "its team is over its quota"
        if cache.is_over_capacity:
            return "the cache is over its capacity"
        return "the cache is above its high watermark" if cache.is_above_high_watermark else ""

    @property
    def pins_in_force(self) -> list["Pin"]:
        now = timezone.now()
        return [pin for pin in self.pins.all() if not pin.until or pin.until > now]

    @property
    def tree(self) -> Path:
        """Return its folder, as the cache's workers see it."""
        return self.cache.on_disk().export / self.version.folder

    def mount_for(self, cluster_id: int | None = None) -> Mount:
        mounts = self.cache.mounts.all()
        return next((mount for mount in mounts if mount.cluster_id == cluster_id), mounts[0])

    def path_on(self, mount: Mount) -> str | None:
        return None if self.is_partial else self._published_on(mount)

    def partial_path_on(self, mount: Mount) -> str | None:
        """Return the folder that holds the files fetched so far. During a fill, this is the hidden tree."""
        if self.state != self.State.FILLING:
            return self._published_on(mount)
        if self.job and self.job.moves_seed:
            return None  # Its files keep the seed's permissions until they are published.
        hidden = hidden_name(self.version.number, self.job_id or 0)
        return f"{mount.folder.rstrip('/')}/{self.version.dataset.full_name}/{hidden}"

    def nfs_url_on(self, mount: Mount) -> str | None:
        return mount.address.url(self.version.folder) if self.path_on(mount) and mount.address else None

    def _published_on(self, mount: Mount) -> str | None:
        return f"{mount.folder.rstrip('/')}/{self.version.folder}" if self.is_ready else None


class ShareQuerySet(models.QuerySet["Share"]):
    def holding(self, holders: Collection[int]) -> list["Share"]:
        """Return the rows that have any of these holders. The ledgers of the other rows are not loaded."""
        wanted, rows = set(holders), self.order_by("id")
        if len(wanted) <= _MAX_MATCHED:  # JSON has no portable "contains", but this spares decoding most rows.
            text = Cast("holders", models.TextField())
            digits = reduce(or_, (Q(Contains(text, str(holder))) for holder in wanted), Q(pk__in=[]))
            rows = rows.filter(digits)
        ids = [number for number, names in rows.values_list("id", "holders") if not wanted.isdisjoint(names)]
        return [row for batch in batched(ids, 500) for row in Share.objects.filter(id__in=batch).order_by("id")]


class Share(models.Model):
    """The space of a group of holders that have blobs in common, or had.

    A holder is normally in one row. Earlier releases wrote a row for each set of holders, and the next change that
    concerns such rows merges them.
    """

    cache = models.ForeignKey(Cache, models.CASCADE, related_name="shares")
    team = models.ForeignKey(Team, models.PROTECT, related_name="+")
    holders = models.JSONField()  # Sorted: placement ids, and the `holder` of kept files.
    bytes = models.BigIntegerField()
    inodes = models.BigIntegerField()
    filling_bytes = models.BigIntegerField(default=0, db_default=0)  # The part that only unfinished fills hold.
    kept_bytes = models.BigIntegerField(default=0, db_default=0)  # The part that only kept files hold.
    # How the space divides among the holders, from `Ledger.packed`. If it is null, they all hold all of it.
    packed = models.BinaryField(null=True)

    objects = ShareQuerySet.as_manager()

    @property
    def ledger(self) -> Ledger:
        if self.packed is None:
            return Ledger(tuple(self.holders), {(1 << len(self.holders)) - 1: Space(self.bytes, self.inodes)})
        return Ledger.unpacked(self.holders, bytes(self.packed))

    def store(self, ledger: Ledger, filling: Collection[int]) -> None:
        """Save the row with this ledger. `filling` has the ids of the cache's placements that are being filled."""
        total = ledger.total
        self.holders, self.bytes, self.inodes = list(ledger.holders), total.bytes, total.inodes
        self.filling_bytes = ledger.held_only_by(filling)
        self.kept_bytes = ledger.held_only_by({holder for holder in ledger.holders if holder < 0})
        self.packed = None if len(ledger.holders) == 1 else ledger.packed()
        self.save()
