"""Replaying a history at several capacities and stale-after values, and making one recommendation from the results."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cache
from typing import Any

from caching.eviction.planner import Policy
from caching.eviction.replay.history import History, Outcome
from caching.eviction.replay.simulation import Replayer
from caching.units import count, format_duration, format_size

LEAST_RUNS, LEAST_SECONDS = 20, 7 * 86400
_UNLIMITED = 2**62
_TIDY = (1, 1.5, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 25, 30, 40, 50, 60, 80, 100, 150, 200, 300, 400, 500, 600, 800)


@dataclass(frozen=True)
class Point:
    capacity: int
    stale_after: int  # In seconds.
    outcome: Outcome

    def described(self) -> dict[str, Any]:
        return {"capacity_bytes": self.capacity, "stale_after_seconds": self.stale_after, **described(self.outcome)}


def default_stale_afters(seconds: int) -> list[int]:
    return [max(seconds // 2, 1), seconds, 2 * seconds]


def advise(
    history: History,
    actual: Outcome,
    policy: Policy,
    capacities: Sequence[int],
    stale_afters: Sequence[int],
    tick: Callable[[], None] = lambda: None,
) -> dict[str, Any]:
    """Return the advice as JSON. `policy` is today's. Without `capacities`, some are chosen around the working set."""
    replayer, stale_now = Replayer(history, tick), int(policy.stale_after.total_seconds())
    unlimited = replayer.replay(replace(policy, capacity=_UNLIMITED))
    working_set = unlimited.peak_bytes

    @cache
    def point(capacity: int, stale_after: int) -> Point:
        if stale_after == stale_now and unlimited.peak_ever_bytes <= policy.high * capacity:
            return Point(capacity, stale_after, unlimited)
        changed = replace(policy, capacity=capacity, stale_after=timedelta(seconds=stale_after))
        return Point(capacity, stale_after, replayer.replay(changed))

    current = point(policy.capacity, stale_now)
    curve = [point(size, stale_now) for size in sorted(set(capacities or _default_capacities(policy, working_set)))]
    stale_curve = [point(policy.capacity, seconds) for seconds in sorted(set(stale_afters))]
    is_unchanged = all(earlier == policy for _, earlier in history.policies)
    replayed = current.outcome if is_unchanged and not actual.unserved_runs else replayer.replay_as_it_was()
    starts = [run.started for run in history.runs if run.started >= history.since]
    span = history.until - starts[0] if starts else 0
    is_enough = len(starts) >= LEAST_RUNS and span >= 0.9 * LEAST_SECONDS
    choice = _choose(current, curve, stale_curve) if is_enough else current
    action, text = _recommend(current, choice, [*curve, *stale_curve]) if is_enough else _too_little(len(starts), span)
    if is_enough and (unserved := choice.outcome.unserved_runs):
        text += f" {count(unserved, 'run')} would still have had no data: look at quotas, pins and failed fills."
    notes = []
    if not replayer.fill_times.is_measured and history.versions:
        notes.append("No fill's duration is known, so waiting is estimated at 100 MB/s.")
    if _differs(actual, replayed):
        notes.append(
            "The replay differs from what really happened, so take its figures as rough. Seeds, compressed archives, "
            "repairs and outages are not replayed, and a run on a cached part counts as a hit."
        )
    return {
        "runs": len(starts),
        "enough_history": is_enough,
        "working_set_bytes": working_set,
        "recommendation": text,
        "recommended": {"action": action, "capacity_bytes": choice.capacity, "stale_after_seconds": choice.stale_after},
        "curve": [each.described() for each in curve],
        "stale_after_curve": [each.described() for each in stale_curve],
        "current": current.described(),
        "actual": described(actual),
        "replayed": described(replayed),
        "notes": notes,
    }


def described(outcome: Outcome) -> dict[str, Any]:
    return {
        "hit_rate": outcome.hit_rate,
        "hits": outcome.hits,
        "misses": outcome.misses,
        "fetched_bytes": outcome.fetched_bytes,
        "waited_seconds": round(outcome.waited_seconds, 3),
        "unserved_runs": outcome.unserved_runs,
    }


def _default_capacities(policy: Policy, working_set: int) -> list[int]:
    """Return the present capacity, the least at which space never forces an eviction, and some around those."""
    ample = working_set / policy.high
    wanted = [_tidy(ample * share) for share in (0.25, 0.5, 0.75, 1)] if working_set else []
    wanted += [_tidy(1.5 * max(ample, policy.capacity))] if policy.capacity < 2 * ample else []
    return [policy.capacity, *(size for size in wanted if not 0.9 * size < policy.capacity <= size or size >= ample)]


def _tidy(size: float) -> int:
    """Round a size up to one that is easy to read and to type."""
    unit = 1024 ** int(math.log(max(size, 4096), 1024))
    return next(int(n * unit) for n in (*_TIDY, 1024, 2048) if n * unit >= max(size, 4096))


def _choose(current: Point, curve: list[Point], stale_curve: list[Point]) -> Point:
    """Return the cheapest point that does nearly as well as any. A change of stale-after is cheaper than a disk."""
    points = [current, *curve, *stale_curve]
    fewest = min(each.outcome.unserved_runs for each in points)
    serving = [each for each in points if each.outcome.unserved_runs == fewest]
    good = [each for each in serving if not any(_is_clearly_better(other, each) for other in serving)]
    if current in good:
        smaller = [each for each in good if each.capacity <= 0.75 * current.capacity]
        return min(smaller, key=lambda each: each.capacity, default=current)
    best = good or [max(serving, key=lambda each: each.outcome.hit_rate)]
    return min(best, key=lambda each: (each.capacity, each.stale_after))


def _is_clearly_better(point: Point, other: Point) -> bool:
    mine, theirs = point.outcome, other.outcome
    return (
        mine.hit_rate > theirs.hit_rate + 0.02
        or mine.fetched_bytes * 1.1 < theirs.fetched_bytes
        or mine.waited_seconds * 1.25 + 10 * (mine.hits + mine.misses) < theirs.waited_seconds
    )


def _recommend(current: Point, choice: Point, tried: list[Point]) -> tuple[str, str]:
    now, then, size = current.outcome, choice.outcome, format_size(choice.capacity)
    if choice == current:
        is_largest = all(each.capacity <= current.capacity for each in tried)
        others = "No larger capacity was tried." if is_largest else "More space would have made little difference."
        return "keep", f"Keep the capacity at {size}. {others}"
    effect = _effect(now, then)
    if (served := now.unserved_runs - then.unserved_runs) > 0:
        effect += f" {count(served, 'run')} that found no room would have got their data."
    if choice.capacity > current.capacity:
        return "grow", f"Raise the capacity to {size}. {effect}"
    if choice.capacity < current.capacity:
        return "shrink", f"A capacity of {size} would be enough. {effect}"
    return "stale_after", f"Keep the capacity, and set stale-after to {format_duration(choice.stale_after)}. {effect}"


def _effect(now: Outcome, then: Outcome) -> str:
    """Return a sentence with the figures that would have differed, once they are rounded for reading."""
    figures = [
        ("the hit rate", f"{int(then.hit_rate * 100)}%", f"{int(now.hit_rate * 100)}%"),
        ("lake traffic", format_size(then.fetched_bytes), format_size(now.fetched_bytes)),
        ("waiting", format_duration(then.waited_seconds), format_duration(now.waited_seconds)),
    ]
    changes = [(name, f"{new} instead of {old}") for name, new, old in figures if new != old]
    if not changes:
        return "The hit rate, lake traffic and waiting would have been the same."
    (name, change), *others = changes
    clauses = [f"{name.capitalize()} would have been {change}", *map(" ".join, others)]
    if others:
        clauses[-1] = f"and {clauses[-1]}"
    return ", ".join(clauses) + "."


def _too_little(runs: int, seconds: float) -> tuple[str, str]:
    found = f"{count(runs, 'run')} over {format_duration(seconds)}" if runs else "no run in this period"
    needed = f"at least {LEAST_RUNS} runs over {LEAST_SECONDS // 86400} days"
    return "wait", f"There is too little history to recommend a capacity: {found}. Advice needs {needed}."


def _differs(actual: Outcome, replayed: Outcome) -> bool:
    traffic = abs(actual.fetched_bytes - replayed.fetched_bytes)
    return abs(actual.hit_rate - replayed.hit_rate) > 0.05 or traffic > 0.1 * actual.fetched_bytes
