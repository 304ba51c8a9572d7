"""Trying out a policy or a quota in a dry run, and applying it only if the dry run still holds.

Both are `prune` jobs. One that applies starts as a dry run with `approved` in its arguments. If its plan has an
eviction that the administrator has not seen, it stays a dry run, and so becomes the next preview.
"""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from django.utils import timezone

from caching.units import format_duration, format_size
from hub.actions import audit
from hub.actions.caches import accounting, caches
from hub.actions.caches.accounting import Outdated
from hub.actions.eviction import evictions
from hub.errors import Conflict
from hub.jobs import queue
from hub.jobs.attempt import Attempt
from hub.models import Cache, Job, Placement, Team, User
from hub.reads.evictions import EvictionPlan, policy_of, quotas_of

PREVIEW_LASTS = timedelta(minutes=10)


def start(
    actor: User, cache: Cache, policy: Mapping[str, Any], quota: Mapping[str, str] | None = None, **args: Any
) -> Job:
    """Queue a dry run of changes to the `policy`, and of a `quota`, which has a `team` and a `size`."""
    args |= {"dry_run": True, "policy": dict(policy), "quota": quota and dict(quota), "settings": _settings(cache)}
    _quotas(cache, quota)  # This and `with_policy` refuse bad input now, rather than in the job.
    args["shown"] = _as_understood(caches.with_policy(cache, policy), policy, quota)
    return queue.enqueue("prune", queue=cache.queue, cache=cache, user=actor, priority=queue.URGENT, args=args)


def start_apply(actor: User, job_id: int) -> Job:
    """Queue a job that applies what a dry run tried. If that dry run is old, the job only makes a new plan."""
    actor.require_admin("apply a policy")
    seen = Job.objects.numbered_for(actor, job_id)
    if seen.kind != "prune" or not seen.args["dry_run"] or not seen.cache:
        raise Conflict("not_a_preview", f"Job {job_id} is not the preview of a policy. Start from the cache's page.")
    if seen.cache.removed_at:
        raise Conflict("not_a_preview", f"Nothing was applied, because cache {seen.cache.name} has been removed.")
    approved = None
    is_recent = seen.finished_at and timezone.now() - seen.finished_at < PREVIEW_LASTS
    if seen.result and is_recent and seen.args.get("settings") == _settings(seen.cache):
        approved = {_name(row): row.get("at") for row in seen.result["evict"] + seen.result["later"]}
    return start(actor, seen.cache, seen.args["policy"], seen.args.get("quota"), replaces=seen.id, approved=approved)


def run(attempt: Attempt, cache: Cache) -> None:
    args = attempt.job.args
    # A person asked for this, so check these last copies' sources again.
    held = cache.placements.exclude(hold="")

    def decide() -> None:
        settings = _settings(Cache.objects.get(id=cache.id))
        changes: dict[str, Any] = {"policy": args["policy"], "quotas": _quotas(cache, args.get("quota"))}
        unheld = held.values_list("id", flat=True)
        plan = described(evictions.checked_plan(attempt, cache.id, None, dry_run=True, unheld=unheld, **changes)[0])
        if _is_approved(plan, attempt.job) and settings == args["settings"]:
            held.update(held_until=None)
            checked, safe = evictions.checked_plan(attempt, cache.id, None, look_ahead=True, **changes)
            if _is_approved(plan := described(checked), attempt.job):
                _apply(attempt, checked, safe)
                return
        with attempt.finishing() as job:
            job.args, job.result = args | {"settings": settings}, plan
            job.save(update_fields=["args", "result"])

    accounting.retry_if_outdated(decide)


def described(eviction: EvictionPlan) -> dict[str, Any]:
    """Return the plan as a job's result. It leaves out what fills would evict for themselves, and says so."""
    plan = eviction.described()
    queued = Job.objects.filter(placements__cache=eviction.cache, placements__state=Placement.State.QUEUED)
    if any(job.fill_memo.crowded for job in queued):
        for row in plan["keep"]:
            if row["cause"] == "not_needed":
                row["reason"] = "the policy keeps it, but a fill that waits for room may evict it"
    return plan | {"warning": eviction.cache.capacity_warning}


def _apply(attempt: Attempt, checked: EvictionPlan, safe: evictions.SafeVictims) -> None:
    """Save the changes and begin their evictions in one transaction, so that maintenance cannot come in between."""
    actor, args = attempt.job.user, attempt.job.args
    assert actor
    with accounting.finishing_on_cache(attempt, checked.cache.id) as (job, cache):
        actor.require_admin("apply a policy")
        if _settings(cache) != args["settings"]:
            raise Outdated
        if args["policy"]:
            cache = caches.change_cache(actor, cache.name, **args["policy"])
        if args["quota"]:
            caches.set_quota(actor, cache.name, **args["quota"])
        eviction = evictions.confirm_plan(cache, checked, safe)
        plan = described(replace(eviction, following=checked.following))
        if not _is_approved(plan, job):
            raise Outdated
        evictions.begin_planned(eviction, safe)
        audit.record(actor, "cache.prune", cache.name)
        job.args, job.result = args | {"dry_run": False}, plan
        job.save(update_fields=["args", "result"])


def _is_approved(plan: dict[str, Any], job: Job) -> bool:
    """Return whether the administrator has seen each of the plan's evictions, and none now that was listed as later."""
    if (approved := job.args.get("approved")) is None:
        return False
    due = {name for name, at in approved.items() if not at or datetime.fromisoformat(at) <= timezone.now()}
    return all(_name(row) in due for row in plan["evict"]) and all(_name(row) in approved for row in plan["later"])


def _as_understood(changed: Cache, policy: Mapping[str, Any], quota: Mapping[str, str] | None) -> list[tuple[str, str]]:
    """Return each change's label and value, with its unit in full. What was typed, such as `5m`, may be ambiguous."""
    values = {
        "capacity": format_size(changed.capacity_bytes),
        "stale_after": format_duration(changed.stale_after_seconds),
        "grace": format_duration(changed.effective_grace_seconds),
        "draining": "yes" if changed.draining else "no",
    }
    shown = [(name.replace("_", " ").capitalize(), values.get(name, str(typed))) for name, typed in policy.items()]
    if quota:
        size = caches.parse_quota(quota["size"])
        shown.append((f"Quota of {quota['team']}", "none" if size is None else format_size(size)))
    return shown


def _name(row: dict[str, Any]) -> str:
    return f"{row['ref']} (kept files)" if row["kept_files"] else str(row["ref"])


def _settings(cache: Cache) -> str:
    """Return a text that changes whenever the cache's policy or quotas do."""
    policy = policy_of(cache)
    return repr((replace(policy, quotas={}), sorted(policy.quotas.items()), str(cache.last_copy)))


def _quotas(cache: Cache, change: Mapping[str, str] | None) -> dict[int, int]:
    quotas = quotas_of(cache)
    if change:
        team, size = Team.objects.named(change["team"]), caches.parse_quota(change["size"])
        quotas.pop(team.id, None)
        quotas |= {} if size is None else {team.id: size}
    return quotas
