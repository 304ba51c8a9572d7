"""Decides what to evict from a cache, and why. Planning is a pure function, so a dry run matches the real one."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Literal

from caching.units import count, format_duration
from caching.volume.ledger import Ledger


@dataclass(frozen=True)
class Policy:
    capacity: int
    stale_after: timedelta
    grace: timedelta
    high: float = 0.9
    low: float = 0.8
    quotas: dict[int, int] = field(default_factory=dict)  # By team.
    draining: bool = False
    kept_files_ttl: timedelta = timedelta(days=1)


@dataclass(frozen=True)
class CachedItem:
    """Something that takes space on a cache: a placement, or the kept files of a failed fill."""

    id: int
    team: int
    last_used: datetime
    quiet_since: datetime  # It is known to be unread since this time, which is never before `last_used`.
    filling: bool = False
    reserved: int = 0
    runs: int = 0
    waiting_runs: frozenset[int] = frozenset()  # Runs that want it, but still wait for another input.
    unused: bool = False  # No one has used it since it was filled.
    pin: str = ""
    last_copy: bool = False
    kept_files: bool = False  # Kept files are evicted before any placement, and have no grace.


@dataclass(frozen=True)
class SpaceRequest:
    """A fill that asks for room, or a ready placement that asks for room for its packs."""

    id: int
    team: int
    split: Ledger  # Its space, split by who else holds it.
    unknown: int  # The bytes of the files whose hashes are not known.
    run: int | None = None  # The oldest run that waits for it.


@dataclass(frozen=True)
class Decision:
    id: int
    cause: str
    reason: str
    frees: int = 0


@dataclass(frozen=True)
class Plan:
    evict: list[Decision]
    keep: list[Decision]
    verdict: Literal["fits", "wait", "never"] = "fits"
    limit: Literal["capacity", "quota"] | None = None  # The limit that blocks the fill.
    needed_bytes: int = 0  # For "never": the bytes that the fill needs, together with its run's other inputs.
    missing_bytes: int = 0  # For "wait": how many bytes cannot be freed now.


def plan(
    ledger: list[Ledger], items: list[CachedItem], policy: Policy, now: datetime, need: SpaceRequest | None = None
) -> Plan:
    """Plan the evictions that the fill in `need` requires or, without one, those that the policy asks for."""
    planner = _Planner(ledger, items, policy, now, need)
    return planner.for_fill(need) if need else planner.for_policy()


def with_fill(ledger: list[Ledger], need: SpaceRequest) -> list[Ledger]:
    """Return the ledger as it is once the fill has been admitted."""
    sharers = set(need.split.holders)
    joined = Ledger.merged([group for group in ledger if not sharers.isdisjoint(group.holders)])
    return [*(group for group in ledger if sharers.isdisjoint(group.holders)), joined.with_holder(need.id, need.split)]


class _Planner:
    def __init__(
        self, ledger: list[Ledger], items: list[CachedItem], policy: Policy, now: datetime, need: SpaceRequest | None
    ):
        self._policy, self._now = policy, now
        self._run = need.run if need else None
        self._asking = need.id if need else None
        self._oldest_first = sorted(items, key=lambda item: (not item.kept_files, item.last_used, item.id))
        self._teams = {item.id: item.team for item in items}
        self._reserved = {item.id: item.reserved for item in items}
        self._victims: dict[int, tuple[str, str]] = {}
        if need:
            # Add the fill to the ledger first, so that the blobs it reuses never count as freed by an eviction.
            ledger = with_fill(ledger, need)
            self._teams[need.id], self._reserved[need.id] = need.team, need.unknown
        self._groups_of: dict[int, list[Ledger]] = {}
        self._ledger = ledger
        for group in ledger:
            for holder in group.holders:
                self._groups_of.setdefault(holder, []).append(group)

    def for_fill(self, need: SpaceRequest) -> Plan:
        limits: list[tuple[Literal["capacity", "quota"], int | None, int]] = [("capacity", None, self._policy.capacity)]
        if need.team in self._policy.quotas:
            limits.insert(0, ("quota", need.team, self._policy.quotas[need.team]))
        together = {need.id, *(item.id for item in self._oldest_first if need.run in item.waiting_runs)}
        for name, team, limit in limits:
            if (least := self._usage(team, without=set(self._teams) - together)) > limit:
                return Plan([], self._kept(), "never", name, needed_bytes=least)
        for name, team, limit in limits:
            short = self._shrink(team, limit, "room", "to make room for a fill" if name == "capacity" else _OVER_QUOTA)
            if short > 0:
                self._victims.clear()  # The fill could not start anyway, so evict nothing.
                return Plan([], self._kept(), "wait", name, missing_bytes=short)
        return Plan(self._evicted(), self._kept())

    def for_policy(self) -> Plan:
        policy = self._policy
        for item in self._oldest_first:
            if self._protection(item):
                continue
            if policy.draining:
                self._victims[item.id] = ("drain", "its cache is being drained")
            elif self._now - item.quiet_since >= (policy.kept_files_ttl if item.kept_files else policy.stale_after):
                self._victims[item.id] = ("stale", f"stale: unused for {_ago(self._now, item.last_used)}")
        for team, quota in policy.quotas.items():
            self._shrink(team, quota, "quota", _OVER_QUOTA)
        if self._usage(None) > policy.high * policy.capacity:
            reason = "to bring the cache down to its low watermark"
            # The most recently used item is evicted only to meet the capacity, never for a watermark.
            self._shrink(None, int(policy.low * policy.capacity), "pressure", reason, exempt=self._oldest_first[-1:])
            self._shrink(None, policy.capacity, "pressure", "to bring the cache within its capacity")
        return Plan(self._evicted(), self._kept())

    def _shrink(
        self, team: int | None, limit: int, cause: str, reason: str, exempt: list[CachedItem] | None = None
    ) -> int:
        """Add victims, least recently used first, until usage is within `limit`. Return the bytes still over it."""
        over = self._usage(team) - limit
        chosen = []
        for item in self._oldest_first:
            if over <= 0:
                break
            eligible = item.id not in self._victims and team in (None, item.team) and item not in (exempt or ())
            if eligible and not self._protection_or_grace(item):
                self._victims[item.id] = (
                    cause,
                    reason if item.kept_files else f"least recently used, {reason}",
                )
                over -= self._frees(item.id)
                chosen.append(item.id)
        # Evicting an item whose blobs are mostly shared frees little, so do it only if that is what meets the limit.
        for victim in reversed(chosen):
            frees = self._frees(victim)
            if (over > 0 or over + frees <= 0) and 2 * frees < self._size(victim):
                del self._victims[victim]
                over += frees
        return over

    def _frees(self, victim: int) -> int:
        """Return the bytes that evicting `victim` frees, given that the other victims are evicted too."""
        return sum(group.held_only_by(self._victims, including=victim) for group in self._groups_of.get(victim, ()))

    def _size(self, holder: int) -> int:
        return sum(group.held_by_any({holder}) for group in self._groups_of.get(holder, ()))

    def _usage(self, team: int | None, without: set[int] | None = None) -> int:
        """Return the bytes that a team or the whole cache uses, not counting `without` (by default, the victims)."""
        gone = self._victims.keys() if without is None else without
        counted = {placement for placement, owner in self._teams.items() if team in (None, owner)} - gone
        held = sum(group.held_by_any(counted) for group in self._ledger)
        return held + sum(self._reserved[placement] for placement in counted)

    def _protection(self, item: CachedItem) -> tuple[str, str] | None:
        """Return the cause and the reason that forbid evicting the item, or None. Grace is not considered."""
        if item.filling:
            return "filling", "being filled"
        if item.id == self._asking:
            return "filling", "being packed"
        if item.runs:
            return "leased", count(item.runs, "run")
        # If two runs each have part of their data, the older may evict the newer's. Otherwise both would wait for ever.
        if item.waiting_runs and (self._run is None or min(item.waiting_runs) <= self._run):
            return "leased", f"{count(len(item.waiting_runs), 'run')} waiting for more data"
        if item.pin:
            return "pinned", item.pin
        if item.last_copy:
            return "last_copy", "the last copy"
        return None

    def _protection_or_grace(self, item: CachedItem) -> tuple[str, str] | None:
        just_used = not item.kept_files and self._now - item.quiet_since < self._policy.grace
        if just_used and not (item.waiting_runs and item.unused):
            return self._protection(item) or ("grace", f"used {_ago(self._now, item.last_used)} ago")
        return self._protection(item)

    def _evicted(self) -> list[Decision]:
        """Return the victims in order, each with the bytes that it frees once the earlier ones are gone."""
        places = {victim: place for place, victim in enumerate(self._victims)}
        freed: Counter[int] = Counter()
        for group in self._ledger:
            freed.update(group.freed_by(places))
        return [Decision(victim, cause, reason, freed[victim]) for victim, (cause, reason) in self._victims.items()]

    def _kept(self) -> list[Decision]:
        others = (item for item in self._oldest_first if item.id not in self._victims)
        not_needed = ("not_needed", "its space is not needed")
        return [Decision(item.id, *(self._protection_or_grace(item) or not_needed)) for item in others]


_OVER_QUOTA = "to keep its team within its quota"


def _ago(now: datetime, then: datetime) -> str:
    return format_duration(max((now - then).total_seconds(), 0))
