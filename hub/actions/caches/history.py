"""Recording what `hub.reads.cache_history` replays. Runs and evictions have rows of their own, and need nothing."""

from datetime import datetime, timedelta

from django.utils import timezone

from hub.models import Cache, Job, Placement, PlacementEvent, PolicyRecord
from hub.reads.cache_history import stored_policy

Kind = PlacementEvent.Kind
_ONE_USE = timedelta(minutes=5)


def record_use(placement: Placement) -> None:
    """Record a warm, or a request for the placement's path."""
    now = timezone.now()
    PlacementEvent.objects.create(placement=placement, kind=Kind.USE, start=now, end=now)


def record_reads(placement: Placement, until: datetime) -> None:
    """Record direct reads. Maintenance finds those of a long job every minute, and they make one event."""
    recent = placement.events.filter(kind=Kind.USE, end__range=(until - _ONE_USE, until))
    if not (latest := recent.order_by("end").last()):
        placement.events.create(kind=Kind.USE, start=min(placement.last_used_at, until), end=until)
    else:
        placement.events.filter(id=latest.id).update(end=until)


def record_hold(placement: Placement, until: datetime, *, renewed: bool) -> None:
    if renewed and (latest := placement.events.filter(kind=Kind.HOLD).order_by("id").last()):
        placement.events.filter(id=latest.id).update(end=until)
    else:
        placement.events.create(kind=Kind.HOLD, start=timezone.now(), end=until)


def record_fill(placement: Placement, job: Job, fetched_bytes: int) -> None:
    """Record a fill that has just been published, or has failed."""
    end, memo = placement.ready_at or timezone.now(), job.fill_memo
    got_room_at = job.started_at if memo.crowded else None
    if job.error and (job.error["code"] == "cache_full" or (memo.crowded and not fetched_bytes)):
        got_room_at = end  # It never got room, so it may have succeeded on a larger cache.
    placement.events.create(
        kind=Kind.FAILED_FILL if job.error else Kind.FILL,
        start=job.created_at,
        end=end,
        got_room_at=got_room_at,
        fetched_bytes=fetched_bytes,
        unhashed=bool(memo.plan) and not memo.hashed,
    )


def record_policy(cache_id: int) -> None:
    """Record the cache's policy if it has changed."""
    cache = Cache.objects.get(id=cache_id)
    if cache.policy_records.values_list("policy", flat=True).last() != (policy := stored_policy(cache)):
        cache.policy_records.create(at=timezone.now(), policy=policy)


def forget_before(moment: datetime) -> None:
    PlacementEvent.objects.filter(end__lt=moment).delete()
    for cache_id in Cache.objects.values_list("id", flat=True):
        earlier = PolicyRecord.objects.filter(cache=cache_id, at__lt=moment)
        if in_force := earlier.last():
            earlier.exclude(id=in_force.id).delete()
