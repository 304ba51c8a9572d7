"""The evictions that will follow a plan if nothing is used meanwhile, found by running the planner at later times."""

from bisect import bisect_left
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from caching.eviction import planner
from caching.eviction.planner import CachedItem, Decision, Plan, Policy, SpaceRequest
from caching.volume.ledger import Ledger

MAINTENANCE_EVERY = timedelta(minutes=1)  # At most. So an eviction can come this much later than it is due.
_MAX_STEPS = 50  # Each is a whole plan. With more times than this, neighbouring ones are joined.


@dataclass(frozen=True)
class Forecast:
    soon: list[Decision] = field(default_factory=list)  # What the watermarks evict as soon as a fill has started.
    later: list[tuple[datetime, Decision]] = field(default_factory=list)  # Each with the earliest time for it.
    over_bytes: int = 0  # By how much protected items still exceed the limits after that. A drain allows nothing.


def after(
    first: Plan, ledger: list[Ledger], items: list[CachedItem], policy: Policy, now: datetime, need: SpaceRequest | None
) -> Forecast:
    """Return what follows `first`, which is the result of `planner.plan` for the other arguments."""
    if not need:
        return _as_graces_end(ledger, _without(items, first.evict), policy, now)
    if first.verdict == "never":
        return Forecast()
    start, room = now, first
    if first.verdict == "wait":
        times = _grace_ends(items, policy, now)
        step = bisect_left(times, True, key=lambda at: planner.plan(ledger, items, policy, at, need).verdict == "fits")
        if step == len(times):
            return Forecast()
        start, room = times[step], planner.plan(ledger, items, policy, times[step], need)
    ledger, items = planner.with_fill(ledger, need), _without(items, room.evict)
    items = [item for item in items if item.id != need.id]  # A placement that asks for packs is among them already.
    items.append(CachedItem(need.id, need.team, start, start, filling=True, reserved=need.unknown))
    following = _plan(ledger, items, policy, start)
    rest = _as_graces_end(ledger, _without(items, following), policy, start)
    soon = [decision for decision in following if _is_for_space(decision)]
    if first.verdict == "fits":
        return replace(rest, soon=soon)
    return replace(rest, later=[*((start, decision) for decision in (*room.evict, *soon)), *rest.later])


def with_stale(
    found: Forecast, first: Plan, ledger: list[Ledger], items: list[CachedItem], policy: Policy, now: datetime
) -> Forecast:
    """Add everything else that will go stale. A shorter stale-after brings all of that forward."""
    left = _without(items, [*first.evict, *(decision for _, decision in found.later)])
    lifetime = {False: policy.stale_after, True: policy.kept_files_ttl}
    due = {item.id: item.quiet_since + lifetime[item.kept_files] for item in left}
    stale = [(due[victim.id], victim) for victim in _plan(ledger, left, policy, now + policy.stale_after)]
    return replace(found, later=sorted([*found.later, *stale], key=lambda pair: pair[0]))


def _as_graces_end(ledger: list[Ledger], items: list[CachedItem], policy: Policy, now: datetime) -> Forecast:
    """Apply the policy each time that a grace ends, until the cache is within its limits."""
    later: list[tuple[datetime, Decision]] = []
    times = _grace_ends(items, policy, now)
    width = -(-len(times) // _MAX_STEPS) or 1
    for joined in (times[start : start + width] for start in range(0, len(times), width)):
        if not _excess(ledger, items, policy, policy.high):
            break
        victims = _plan(ledger, items, policy, joined[-1])
        if not _excess(ledger, _without(items, victims), policy, policy.high):
            # By the time that maintenance runs, more graces may have ended, and it goes on to the low watermark.
            victims = _plan(ledger, items, policy, joined[-1] + MAINTENANCE_EVERY)
        idle = {item.id: item.quiet_since for item in items}
        for victim in victims:
            if _is_for_space(victim):
                later.append((max(joined[0], idle[victim.id] + policy.grace), victim))
            else:
                later.append((min(joined[-1], idle[victim.id] + policy.stale_after), victim))
        items = _without(items, victims)
    allowed = policy.high if len(items) > 1 else 1  # The last item is never evicted for a watermark.
    over_bytes = _excess(ledger, items, policy, 0 if policy.draining else allowed)
    return Forecast(later=sorted(later, key=lambda pair: pair[0]), over_bytes=over_bytes)


def _plan(ledger: list[Ledger], items: list[CachedItem], policy: Policy, at: datetime) -> list[Decision]:
    """Return the policy's victims, when the ledger may still list holders that are no longer among the items."""
    present = {item.id for item in items}
    left = [group.without(set(group.holders) - present) for group in ledger]
    return planner.plan([group for group in left if group.shares], items, policy, at).evict


def _grace_ends(items: list[CachedItem], policy: Policy, now: datetime) -> list[datetime]:
    return sorted({end for item in items if (end := item.quiet_since + policy.grace) > now})


def _excess(ledger: list[Ledger], items: list[CachedItem], policy: Policy, share: float) -> int:
    """Return the bytes that must go to meet every quota, and this share of the capacity."""

    def usage(team: int | None) -> int:
        reserved = {item.id: item.reserved for item in items if team in (None, item.team)}
        return sum(reserved.values()) + sum(group.held_by_any(reserved) for group in ledger)

    over_quotas = sum(max(0, usage(team) - quota) for team, quota in policy.quotas.items())
    return max(over_quotas, usage(None) - int(share * policy.capacity))


def _without(items: list[CachedItem], victims: list[Decision]) -> list[CachedItem]:
    gone = {victim.id for victim in victims}
    return [item for item in items if item.id not in gone]


def _is_for_space(decision: Decision) -> bool:
    return decision.cause in ("pressure", "quota")
