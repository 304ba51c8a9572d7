"""The `tend` (periodic maintenance) and `prune` jobs of a cache.

Both reconcile the disk with the database, sample access times, and apply the eviction policy. Maintenance also applies
folder permissions, sends warnings, starts scrubs and writes indexes.
"""

from collections.abc import Mapping
from dataclasses import replace
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from caching.errors import WarmsetError
from caching.eviction.forecast import MAINTENANCE_EVERY
from caching.units import format_duration, format_size
from hub.actions import audit, webhooks
from hub.actions.caches import accounting, caches, disks, exports, history, ledger, neighbours, usage
from hub.actions.eviction import evictions
from hub.actions.maintenance import policy_previews, reconciliation, verification
from hub.jobs import queue
from hub.jobs.attempt import Attempt
from hub.models import Cache, Event, Eviction, Job, Pin, Placement, User
from hub.models.prepared import prepared
from hub.reads.evictions import leases_on


@transaction.atomic
def start_prune(
    actor: User,
    name: str,
    *,
    dry_run: bool = False,
    policy: Mapping[str, Any] | None = None,
    quota: Mapping[str, str] | None = None,
) -> Job:
    """Queue a job that applies the cache's eviction policy now.

    A dry run may pass changes to the `policy`, in the form that `change_cache` takes, or a `quota`, in the form that
    `set_quota` takes, to see what they would do.
    """
    actor.require_admin("prune a cache")
    cache = Cache.objects.named(name)
    if dry_run:
        return policy_previews.start(actor, cache, policy or {}, quota)
    if policy or quota:
        detail = "Only a dry run takes a policy or a quota. To apply one, change the cache."
        raise WarmsetError("invalid_request", detail)
    audit.record(actor, "cache.prune", cache.name)
    args = {"dry_run": False, "policy": {}}
    return queue.enqueue("prune", queue=cache.queue, cache=cache, user=actor, priority=queue.URGENT, args=args)


def start_due_maintenance() -> None:
    now = timezone.now()
    for cache in _without_maintenance_job():
        # Run several times within the policy's shortest period, since a direct read shows only at the next
        # sample of access times.
        shortest = min(cache.stale_after_seconds, cache.effective_grace_seconds or cache.stale_after_seconds)
        every = min(timedelta(seconds=max(shortest / 4, 1)), MAINTENANCE_EVERY)
        due = not cache.tended_at or now - cache.tended_at > every
        if due and Cache.objects.filter(id=cache.id, tended_at=cache.tended_at).update(tended_at=now):
            queue.enqueue("tend", queue=cache.queue, cache=cache, priority=queue.AWAITED)


@prepared
def _without_maintenance_job() -> QuerySet[Cache]:
    busy = Job.objects.unfinished().filter(kind="tend", cache__isnull=False).values("cache")
    return Cache.objects.active().filter(prepared=True).exclude(id__in=busy)


def run_maintenance(attempt: Attempt) -> None:
    attempt.lower_priority(queue.HOUSEKEEPING)
    cache = _mounted_cache(attempt)
    with cache.on_disk().translating_errors():
        disks.measure(cache)
        exports.apply_all(cache.id)
        reconciliation.reconcile(attempt, cache, thorough=False)
        _sample_atimes(attempt, cache)
        ledger.record_peaks(cache)
        _apply_policy(attempt, cache)
    _warn(cache.id)
    history.record_policy(cache.id)
    verification.start_due_scrub(cache)
    with cache.on_disk().translating_errors():
        neighbours.maintain_indexes(attempt, cache)


def run_prune(attempt: Attempt) -> None:
    cache = _mounted_cache(attempt)
    with cache.on_disk().translating_errors():
        disks.measure(cache)
        _sample_atimes(attempt, cache)
        if attempt.job.args["dry_run"]:
            policy_previews.run(attempt, cache)
            return
        # A person asked for this prune, so check the last copies' sources again.
        cache.placements.exclude(hold="").update(held_until=None)
        reconciliation.reconcile(attempt, cache, thorough=True)
        _apply_policy(attempt, cache)


def _mounted_cache(attempt: Attempt) -> Cache:
    """Return the job's cache. If its volume is missing, update its health and raise, so that nothing else changes."""
    cache = Cache.objects.get(id=attempt.job.cache_id or 0)
    try:
        cache.on_disk().check()
    except WarmsetError:
        caches.check(cache)
        raise
    if cache.is_down and attempt.job.kind == "prune":
        caches.check(cache)
    return cache


def _sample_atimes(attempt: Attempt, cache: Cache) -> None:
    """Sample the access times of each ready placement that no run has leased."""
    unleased = cache.placements.filter(state=Placement.State.READY).exclude(id__in=leases_on(cache).values("placement"))
    for placement in attempt.ticking(unleased.select_related("version__dataset__team", "cache")):
        usage.sample_atimes(placement)


def _apply_policy(attempt: Attempt, cache: Cache) -> None:
    def apply() -> None:
        checked, safe = evictions.checked_plan(attempt, cache.id, None, look_ahead=attempt.job.kind == "prune")
        with accounting.finishing_on_cache(attempt, cache.id) as (job, locked):
            eviction = replace(evictions.confirm_plan(locked, checked, safe), following=checked.following)
            plan = _with_recent_evictions(policy_previews.described(eviction), job) if job.kind == "prune" else {}
            evictions.begin_planned(eviction, safe)
            if job.kind == "prune":
                evicting = locked.placements.filter(state=Placement.State.EVICTING).values_list("id", flat=True)
                discarding = locked.kept_files.filter(discarded=True).values_list("placement", flat=True)
                evictions.finish_after(job, [*evicting, *discarding], plan)

    accounting.retry_if_outdated(apply)


def _with_recent_evictions(plan: dict[str, Any], job: Job) -> dict[str, Any]:
    """Add to the plan the evictions that other jobs have begun since this one was queued.

    A change of policy also starts maintenance, which may reach the victims before the prune does.
    """
    begun = Eviction.objects.filter(placement__cache=job.cache, created_at__gte=job.created_at).order_by("id")
    rows: list[dict[str, Any]] = [
        {"ref": each.placement.version.ref, "cause": each.cause, "reason": each.reason}
        | {"frees_bytes": each.freed_bytes, "kept_files": False}
        for each in begun.select_related("placement__version__dataset__team")
    ]
    freed = plan["frees_bytes"] + sum(row["frees_bytes"] for row in rows)
    return plan | {"evict": rows + plan["evict"], "frees_bytes": freed}


@transaction.atomic
def _warn(cache_id: int) -> None:
    """Send the webhook events for a nearly full cache and for placements that will soon be stale.

    Each warning is sent once, and again only after its cause has passed and returned.
    """
    cache, now = Cache.objects.lock(cache_id), timezone.now()
    staying, nearly_full = cache.staying_bytes, cache.is_above_high_watermark
    if nearly_full != cache.nearly_full:
        Cache.objects.filter(id=cache.id).update(nearly_full=nearly_full)
        if nearly_full:
            figures = f"{format_size(staying)} of {format_size(cache.capacity_bytes)}"
            news = "over its capacity" if cache.is_over_capacity else "nearly full"
            text = f"Cache {cache.name} is {news}: {figures} is in use, and cannot be evicted now."
            webhooks.emit(Event.NEARLY_FULL, cache, text, used_bytes=staying, capacity_bytes=cache.capacity_bytes)
    stale_after = timedelta(seconds=cache.stale_after_seconds)
    warn_from = now - stale_after + min(stale_after / 2, timedelta(days=1))
    idle = cache.placements.filter(state=Placement.State.READY, hold="", last_used_at__lt=warn_from)
    idle = idle.exclude(warned_at__gt=F("last_used_at")).exclude(id__in=Pin.objects.in_force().values("placement"))
    for placement in idle.exclude(id__in=leases_on(cache).values("placement")):
        if placement.idle_since < warn_from:
            Placement.objects.filter(id=placement.id).update(warned_at=now)
            due = placement.idle_since + stale_after
            left = format_duration(max((due - now).total_seconds(), 0))
            message = f"will be evicted in {left}, unless it is used or pinned."
            webhooks.emit_for_placement(Event.EXPIRING, placement, message, stale_at=due.isoformat())
