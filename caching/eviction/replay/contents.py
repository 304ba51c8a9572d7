"""What a replayed cache holds, and asking the real planner what to evict from it.

The planner's cost grows with the number of items. So it gets only the least recently used ones that it may need, and
one protected item for each team that stands for all the others. Its decisions are the same.
"""

import math
from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from heapq import merge
from itertools import takewhile
from typing import NamedTuple

from caching.eviction import planner
from caching.eviction.planner import CachedItem, Policy, SpaceRequest
from caching.eviction.replay.history import Version
from caching.volume.ledger import Ledger
from caching.volume.space import Space

ABSENT, QUEUED, FILLING, READY = range(4)
_NO_RUN = 2**62
_NEVER = datetime.fromtimestamp(0, UTC)


class Item:
    """One version's state in a replay."""

    def __init__(self, number: int, version: Version) -> None:
        self.id, self.version = number, version
        self.team, self.bit, self.parts = version.team, version.shape.bit, version.shape.parts
        self.space = sum(part.space for part in self.parts)
        self.state = ABSENT
        self.unhashed, self.cached_before = version.unhashed, version.cached_before
        self.asked = self.ready_at = self.last_used = 0.0
        self.runs = self.pins = 0
        self.waiting: set[int] = set()  # The runs that want it, and do not have all their inputs yet.
        self.oldest_run = _NO_RUN  # The first of those.
        self.surplus = 0  # The space that its fill has reserved beyond what it will turn out to take.
        self.idle_key: tuple[float, int] | None = None
        self.idle_at = 0.0

    def add_waiting(self, run: int) -> None:
        self.waiting.add(run)
        self.oldest_run = min(self.oldest_run, run)

    def remove_waiting(self, run: int) -> None:
        self.waiting.discard(run)
        if run == self.oldest_run:
            self.oldest_run = min(self.waiting, default=_NO_RUN)


class Need(NamedTuple):
    """What a fill would take, given what is cached now."""

    split: dict[
        int, int
    ]  # The space of its files with known hashes, by the mask of the cached versions that have them.
    unknown: int
    fetched_bytes: int

    @property
    def space(self) -> int:
        return self.split[0] + self.unknown


class Contents:
    def __init__(self, versions: Mapping[int, Version], policy: Policy) -> None:
        self.items = {number: Item(number, version) for number, version in versions.items()}
        self.used = 0
        self.idle: list[tuple[float, int]] = []  # The last use and id of each item that nothing protects, in order.
        self.awaited: set[Item] = set()  # The ready items that only waiting runs protect.
        self._cached: set[Item] = set()
        self._masks: dict[int, int] = defaultdict(int)  # For each team, its versions that hold space.
        self._used_by: dict[int, int] = defaultdict(int)
        self.set_policy(policy)

    def set_policy(self, policy: Policy) -> None:
        self.policy = policy
        self.grace, self.stale_after = policy.grace.total_seconds(), policy.stale_after.total_seconds()

    def is_over(self) -> bool:
        """Return whether the cache is above its high watermark, or a team above its quota."""
        policy = self.policy
        return self.used > policy.high * policy.capacity or any(self._used_by[t] > q for t, q in policy.quotas.items())

    def reindex(self, item: Item, now: float) -> bool:
        """Take note of a change to the item's state, last use or protection. Return whether nothing protects it."""
        if item.idle_key:
            del self.idle[bisect_left(self.idle, item.idle_key)]
            item.idle_key = None
        elif self.awaited:
            self.awaited.discard(item)
        if item.state != READY or item.runs or item.pins:
            return False
        if item.waiting:
            self.awaited.add(item)
            return False
        item.idle_key, item.idle_at = (item.last_used, item.id), now
        insort(self.idle, item.idle_key)
        return True

    def next_end_of_grace(self, after: float) -> float:
        at = bisect_right(self.idle, after, key=lambda key: key[0] + self.grace)
        ends = [item.last_used + self.grace for item in self.awaited]
        return min(
            [self.idle[at][0] + self.grace if at < len(self.idle) else math.inf, *(e for e in ends if e > after)]
        )

    def need_of(self, item: Item) -> Need:
        cached, unknown, fetched = self._masks[item.team], 0, 0
        split: dict[int, int] = defaultdict(int)
        if item.unhashed:
            split[0] = item.version.shape.folder_space
            for part in item.version.shape.unhashed_parts:
                if part.provers & cached:
                    split[part.holders & cached] += part.space
                else:
                    unknown, fetched = unknown + part.fetched_space, fetched + part.fetched_bytes
        else:
            for holders, space, size in item.parts:
                split[holders & cached] += space
                if not holders & cached:
                    fetched += size
        return Need(split, unknown, fetched)

    def add(self, item: Item) -> None:
        self._grow(item.team, _held_only_by(item, self._masks[item.team]))
        self._masks[item.team] |= item.bit
        self._cached.add(item)

    def remove(self, item: Item) -> None:
        self.set_surplus(item, 0)
        self._masks[item.team] &= ~item.bit
        self._grow(item.team, -_held_only_by(item, self._masks[item.team]))
        self._cached.discard(item)

    def set_surplus(self, item: Item, space: int) -> None:
        self._grow(item.team, space - item.surplus)
        item.surplus = space

    def plan_fill(self, item: Item, need: Need, run_inputs: Iterable[Item], now: float) -> planner.Plan:
        """Plan the evictions for a fill. `run_inputs` are those of the oldest run that waits for it."""
        policy, run = self.policy, item.oldest_run
        quota = policy.quotas.get(item.team, math.inf)
        over, over_quota = self.used + need.space - policy.capacity, self._used_by[item.team] + need.space - quota
        if over <= 0 and over_quota <= 0:
            return planner.Plan([], [])
        # The fill of an older run may take what only newer runs wait for.
        takeable = sorted(
            (other.last_used, other.id)
            for other in self.awaited
            if other.oldest_run > run and (other.last_used == other.ready_at or now >= other.last_used + self.grace)
        )
        for_quota, short_of_quota = self._oldest(over_quota, now, item.team, item, takeable)
        for_room, short = self._oldest(over, now, None, item, takeable)
        together = [other for other in run_inputs if other in self._cached]
        # A crowded cache refuses the same fills again and again, so spare the planner the hopeless ones.
        most = need.unknown + sum(need.split.values()) + sum(other.space for other in together)
        if item.unhashed:  # It fetches some files again that its victims hold, so they free more than was counted.
            again = sum(space for holders, space, _ in item.parts if holders & self._masks[item.team])
            again -= sum(need.split.values()) - need.split[0]
            short, short_of_quota = short - again, short_of_quota - again
        if max(short, short_of_quota) > 0 and most <= min(quota, policy.capacity):
            return planner.Plan([], [], "wait")
        views = self._views({*for_quota, *for_room, *together}, item.team)
        split = views[item.team].ledger(need.split.items())
        return self._plan(
            views, now, SpaceRequest(item.id, item.team, split, need.unknown, run if item.waiting else None)
        )

    def plan_policy(self, now: float) -> planner.Plan:
        policy = self.policy
        stale = takewhile(lambda key: now - key[0] >= self.stale_after, self.idle)
        shown = {self.items[number] for _, number in stale}
        for team, quota in policy.quotas.items():
            shown.update(self._oldest(self._used_by[team] - quota, now, team)[0])
        if self.used > policy.high * policy.capacity:
            shown.update(self._oldest(self.used - int(policy.low * policy.capacity), now, None)[0])
        if not shown:
            return planner.Plan([], [])
        # The planner spares the most recently used item, so it must see that one, or at least a later one than these.
        if (latest := self.items[self.idle[-1][1]]) in shown:
            latest = max(self._cached, key=lambda item: (_last_use(item, now), item.id))
        return self._plan(self._views(shown | {latest}), now, None)

    def _oldest(
        self,
        over: float,
        now: float,
        team: int | None,
        fill: Item | None = None,
        more: Sequence[tuple[float, int]] = (),
    ) -> tuple[list[Item], float]:
        """Return the least recently used items that free `over` bytes, and by how much they fall short of that.

        They are chosen from the idle items that are past their grace, and from `more`.
        """
        chosen: list[Item] = []
        if over > 0:
            staying = self._masks | ({fill.team: self._masks[fill.team] | fill.bit} if fill else {})
            idle = takewhile(lambda key: now >= key[0] + self.grace, self.idle)
            for _, number in merge(idle, more) if more else idle:
                item = self.items[number]
                if team in (None, item.team):
                    staying[item.team] &= ~item.bit
                    over -= _held_only_by(item, staying[item.team])
                    chosen.append(item)
                    if over <= 0:
                        break
        return chosen, over

    def _views(self, shown: set[Item], *more_teams: int) -> dict[int, "_TeamView"]:
        by_team: dict[int, list[Item]] = {team: [] for team in more_teams}
        for item in shown:
            by_team.setdefault(item.team, []).append(item)
        return {team: _TeamView(team, items, self._masks[team]) for team, items in by_team.items()}

    def _plan(self, views: dict[int, "_TeamView"], now: float, request: SpaceRequest | None) -> planner.Plan:
        ledgers = [view.ledger(view.shares(self._used_by[team])) for team, view in views.items()]
        items = [
            _cached_item(item, now, request.run if request else None) for view in views.values() for item in view.items
        ]
        items += [CachedItem(-team, team, _NEVER, _NEVER, filling=True) for team in views]
        elsewhere = self.used - sum(self._used_by[team] for team in views)
        items.append(CachedItem(0, 0, _NEVER, _NEVER, filling=True, reserved=elsewhere))
        # The margin keeps rounding to microseconds from moving `now` to before the end of a grace period.
        return planner.plan(ledgers, items, self.policy, datetime.fromtimestamp(now + 1e-5, UTC), request)

    def _grow(self, team: int, space: int) -> None:
        self.used += space
        self._used_by[team] += space


class _TeamView:
    """A team's space as the planner sees it: that of a few items, and of the holder `-team` for all the others."""

    def __init__(self, team: int, items: list[Item], cached: int) -> None:
        self.items = sorted(items, key=lambda item: item.id)
        self._holders = (-team, *(item.id for item in self.items))
        self._cached, self._shown = cached, sum(item.bit for item in items)
        self._bits = {item.bit: 2 << place for place, item in enumerate(self.items)}

    def shares(self, used: int) -> Iterator[tuple[int, int]]:
        """Yield the team's space, with the mask of the cached versions that hold each piece."""
        earlier = 0
        for item in self.items:
            for holders, space, _ in item.parts:
                if not holders & earlier:
                    used -= space
                    yield holders & self._cached, space
            earlier |= item.bit
        yield ~self._shown, used

    def ledger(self, shares: Iterable[tuple[int, int]]) -> Ledger:
        sums: dict[int, int] = defaultdict(int)
        for holders, space in shares:
            shown = holders & self._shown
            mask = int(shown != holders)
            while shown:
                mask |= self._bits[lowest := shown & -shown]
                shown ^= lowest
            sums[mask] += space
        # A ledger drops a share that has no inodes left, so each byte counts as one.
        return Ledger(self._holders, {mask: Space(space, space) for mask, space in sums.items()})


def _held_only_by(item: Item, others: int) -> int:
    return sum([space for holders, space, _ in item.parts if not holders & others])


def _last_use(item: Item, now: float) -> float:
    return now if item.runs else item.last_used  # Each heartbeat is a use.


def _cached_item(item: Item, now: float, run: int | None) -> CachedItem:
    used = datetime.fromtimestamp(_last_use(item, now), UTC)
    return CachedItem(
        item.id,
        item.team,
        used,
        used,
        filling=item.state != READY,
        runs=item.runs,
        waiting_runs=frozenset(item.waiting & {item.oldest_run, run}),
        unused=item.last_used == item.ready_at,
        pin="pinned" if item.pins else "",
    )
