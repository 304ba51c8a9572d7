"""Recording how caches are used: hourly statistics, and reads without a client, which show in access times."""

from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import groupby
from typing import Any

from django.db.models.functions import Greatest
from django.utils import timezone

from caching.eviction import atime
from caching.eviction.atime import FileRead, ReadsFound
from caching.io.batches import batched
from hub import storage
from hub.actions.caches import history
from hub.models import Cache, Level, Placement, RunInput, Traffic, Usage, prepared


def count(placement: Placement, **amounts: int) -> None:
    """Add these amounts to this hour's statistics for the dataset and the cache. The caller holds the cache's lock."""
    key: dict[str, Any] = {"hour": _hour(), "cache_id": placement.cache_id}
    totals = {name: amount for name, amount in amounts.items() if hasattr(Traffic, name)}
    for model, more, added in ((Usage, {"dataset_id": placement.version.dataset_id}, amounts), (Traffic, {}, totals)):
        if added and not prepared.increase(model, key | more, **added):
            model.objects.create(**key, **more, **added)


def record_level(cache: Cache) -> None:
    """Record the cache's used bytes and capacity if they have changed. The caller holds the cache's lock."""
    now = {"used_bytes": cache.used_bytes, "capacity_bytes": cache.capacity_bytes}
    if cache.levels.values(*now).last() != now:
        cache.levels.create(**now)


def thin_levels() -> None:
    """Reduce the levels that are over a day old to each hour's highest and last.

    It covers a whole week, in case the scheduler has been down.
    """
    end = _hour() - timedelta(days=1)
    rows = Level.objects.filter(at__lt=end, at__gte=end - timedelta(days=7)).order_by("cache", "at", "id")
    for _, group in groupby(list(rows), lambda level: (level.cache_id, level.at.date(), level.at.hour)):
        levels = list(group)
        redundant = {level.id for level in levels} - {levels[-1].id, max(levels, key=lambda level: level.used_bytes).id}
        for batch in batched(redundant, 500):
            Level.objects.filter(id__in=batch).delete()


def sample_atimes(placement: Placement) -> None:
    """Update the placement's last use from the access times of a sample of its files, which is cheap."""
    with storage.open_manifest(placement.version.current_manifest) as manifest:
        sample = atime.sample_of(manifest)
    reads = atime.reads_since(placement.tree, lambda: sample, placement.idle_since.timestamp())
    _record_reads(placement, reads.own, max_files=16, max_bytes=2**26)


def was_read(placement: Placement) -> bool:
    """Return whether the placement was read since it became idle, checking every file. This precedes an eviction.

    Hard links share one access time, so a read of a shared file is credited to its most recently used holder.
    """
    reads = _all_reads(placement)
    own_reads = reads.own
    if reads.shared and not own_reads:
        unexplained = {read.sha256: read for read in reads.shared}
        for other in _sharers(placement):
            leased = RunInput.objects.leasing().filter(placement=other).exists()
            if not leased:
                _record_reads(other, _all_reads(other).own, max_files=16, max_bytes=2**26)
            if leased or (other.last_used_at, other.id) > (placement.last_used_at, placement.id):
                for (sha256,) in other.version.columns("sha256"):
                    unexplained.pop(sha256, None)
        own_reads = list(unexplained.values())
    _record_reads(placement, own_reads, max_files=1000, max_bytes=float("inf"))
    return bool(own_reads)


def _all_reads(placement: Placement) -> ReadsFound:
    files = partial(placement.version.columns, "path", "sha256")
    return atime.reads_since(placement.tree, files, placement.idle_since.timestamp())


def _sharers(placement: Placement) -> list[Placement]:
    """Return the other ready placements that may share blobs with this one."""
    ids = {holder for row in placement.cache.shares.holding([placement.id]) for holder in row.holders}
    others = Placement.objects.filter(id__in=ids - {placement.id}, state=Placement.State.READY)
    return list(others.select_related("version__dataset__team", "cache"))


def _record_reads(placement: Placement, reads: list[FileRead], *, max_files: int, max_bytes: float) -> None:
    """Record these reads as the placement's last use, and make some of the files show their next read again.

    Under `relatime`, the reads that followed these left no trace. So the placement counts as idle only from now, or
    from a day after the latest read if that is earlier.
    """
    if not reads:
        return
    now, latest = timezone.now().timestamp(), max(read.at for read in reads)
    used, quiet = (
        datetime.fromtimestamp(min(moment, now), UTC) for moment in (latest, latest + atime.RELATIME_SECONDS)
    )
    Placement.objects.filter(id=placement.id).update(last_used_at=Greatest("last_used_at", used), quiet_since=quiet)
    placement.refresh_from_db(fields=["last_used_at", "quiet_since"])
    history.record_reads(placement, quiet)
    atime.reset_atimes(reads, max_files=max_files, max_bytes=max_bytes)


def _hour() -> datetime:
    return timezone.now().replace(minute=0, second=0, microsecond=0)
