"""The replay itself: runs, warms and pins arrive when they really did, and meet a cache with another policy."""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Sequence
from heapq import heappop, heappush, merge
from itertools import count
from operator import itemgetter
from typing import Any

from caching.eviction.planner import Plan, Policy
from caching.eviction.replay.contents import ABSENT, FILLING, QUEUED, READY, Contents, Item, Need
from caching.eviction.replay.fill_times import FillTimes
from caching.eviction.replay.history import SAME_MOMENT, History, Outcome, Run, Span

PATIENCE = 7 * 86400  # A fill that has found no room this long after the grace period is given up, with its runs.
_MAX_REFUSALS = 8  # After this many, the other waiting fills get their turn at the next change.
_OVERLOADED = 20_000  # After this many refusals in all, each change gets one, which bounds the time of a replay.
_NOTICE = 0.05  # A waiting fill polls for room, so it sees runs that end together as one change.


class Replayer:
    """Replays one history any number of times. `tick` is called now and then, and may raise to stop a replay."""

    def __init__(self, history: History, tick: Callable[[], None] = lambda: None) -> None:
        self.history, self.tick, self.fill_times = history, tick, FillTimes(history.versions.values())
        fills = [(number, fill) for number, version in history.versions.items() for fill in version.fills]
        events: list[tuple[float, Callable[..., object], Any]] = [
            *((run.started, _Replay.start_run, number) for number, run in enumerate(history.runs)),
            *((span.start, _Replay.start_use, span) for span in history.uses),
            *((span.start, _Replay.start_pin, span) for span in history.pins),
            # This brings in the fills of experiments, rules and outputs, which no other event asks for.
            *((fill.asked, _Replay.ask, number) for number, fill in fills),
            *((fill.ended, _Replay.cancel, number) for number, fill in fills if fill.failed and not fill.lacked_room),
            *((fill.ended, _Replay.cancel_if_queued, number) for number, fill in fills if fill.lacked_room),
            *((at, _Replay.remove, number) for at, number in history.removals),
            *((at, _Replay.apply_policy, None) for at in history.maintenance),
        ]
        self.events = sorted(events, key=itemgetter(0))

    def replay(self, policy: Policy) -> Outcome:
        """Return what would have happened under this policy. What is under way at the end is allowed to finish."""
        return _Replay(self, policy).play([], math.inf)

    def replay_as_it_was(self) -> Outcome:
        """Return what the replay makes of the policies that were really in force."""
        (_, first), *changes = self.history.policies
        return _Replay(self, first).play(changes, self.history.until)


class _Replay:
    def __init__(self, replayer: Replayer, policy: Policy) -> None:
        self._replayer, self._history = replayer, replayer.history
        self._contents = Contents(self._history.versions, policy)
        self._items, self._outcome, self._now = self._contents.items, Outcome(), 0.0
        self._timers: list[tuple[float, int, Callable[..., object], Any]] = []
        self._order = count()
        self._queue: dict[Item, None] = {}  # The fills that wait for their turn or for room, in order.
        self._filling: dict[int, dict[Item, object]] = defaultdict(dict)  # By team, each with a token for its fill.
        self._waiting: set[int] = set()
        self._retry_at = self._maintain_at = math.inf
        self._maintained_at = -math.inf
        self._over_since: float | None = None  # Since when it has been over a limit, and changed since maintenance.
        self._is_over, self._refusals = False, 0

    def play(self, policies: Sequence[tuple[float, Policy]], stop: float) -> Outcome:
        changes = [(at, _Replay.change_policy, policy) for at, policy in policies]
        events = merge(changes, self._replayer.events, key=itemgetter(0)) if changes else self._replayer.events
        self._set_timer(self._history.since, _Replay._note_space, None)
        for number, (at, handle, argument) in enumerate(events):
            if not number % 256:
                self._replayer.tick()
            self._advance(at)
            handle(self, argument)
        self._advance(self._history.until)
        while self._now < stop and self._timers and (self._waiting or self._queue or any(self._filling.values())):
            self._replayer.tick()
            self._advance(self._timers[0][0])
        for run in list(self._waiting):
            self._give_up(run)
        return self._outcome

    def _advance(self, to: float) -> None:
        timers = self._timers
        while True:
            timer_at = timers[0][0] if timers else math.inf
            if timer_at > to and self._retry_at > to and self._maintain_at > to:
                self._now = to
                return
            self._now = min(timer_at, self._retry_at, self._maintain_at)
            if timer_at == self._now:
                _, _, handle, argument = heappop(timers)
                handle(self, argument)
            elif self._retry_at == self._now:
                self._retry_fills()
            else:
                self._maintain_if_due()

    def _set_timer(self, at: float, handle: Callable[..., object], argument: Any) -> None:
        heappush(self._timers, (max(at, self._now), next(self._order), handle, argument))

    # Runs

    def start_run(self, number: int) -> None:
        run = self._history.runs[number]
        items = [self._items[version] for version in run.versions]
        hits = sum([item.state == READY for item in items])
        if run.streams:
            self._grant(run._replace(got_data=None), items)
            hits += sum([self._request(item) for item in dict.fromkeys(items)])
        elif hits < len(items):
            self._waiting.add(number)
            for item in items:
                item.add_waiting(number)
                self._changed(item)
            hits += sum([self._request(item) for item in dict.fromkeys(items) if number in self._waiting])
            if run.got_data is None:
                self._set_timer(run.ended, _Replay._end_unserved_run, number)
        else:
            self._grant(run, items)
        if run.started >= self._history.since:
            self._outcome.hits += hits
            self._outcome.misses += len(items) - hits

    def _grant(self, run: Run, items: list[Item]) -> None:
        now = self._now
        for item in items:
            item.runs += 1
            item.last_used = now
            self._contents.reindex(item, now)
        if run.started >= self._history.since:
            self._outcome.waited_seconds += now - run.started
        delay = 0 if run.got_data is None else now - run.got_data
        self._set_timer(run.ended + (delay if abs(delay) > SAME_MOMENT else 0), _Replay._end_run, run)

    def _end_run(self, run: Run) -> None:
        for version in run.versions:
            item = self._items[version]
            item.runs -= 1
            item.last_used = max(item.last_used, self._now - run.silent)
            if not item.runs:
                self._changed(item)

    def _stop_waiting(self, number: int) -> tuple[Run, list[Item]]:
        self._waiting.remove(number)
        run = self._history.runs[number]
        items = [self._items[version] for version in run.versions]
        for item in items:
            item.remove_waiting(number)
        return run, items

    def _end_unserved_run(self, number: int) -> None:
        """End a run that really ended without its data, unless that was for lack of room, and here it has room."""
        run = self._history.runs[number]
        items = [self._items[version] for version in run.versions]
        lacked_room = any(
            fill.asked <= run.ended and fill.began >= (run.started if fill.lacked_room else run.ended)
            for item in items
            for fill in item.version.fills
        )
        if not lacked_room or any(item.state == QUEUED for item in items):
            self._give_up(number)

    def _give_up(self, number: int) -> None:
        if number in self._waiting:
            run, items = self._stop_waiting(number)
            for item in items:
                self._changed(item)
            if run.started >= self._history.since:
                self._outcome.unserved_runs += 1
                self._outcome.waited_seconds += self._now - run.started

    # Warms, direct reads and pins

    def start_use(self, span: Span) -> None:
        self.start_pin(span._replace(end=math.inf))
        self._set_timer(span.end, _Replay._end_use, self._items[span.version])

    def _end_use(self, item: Item) -> None:
        item.last_used = self._now
        self._end_pin(item)

    def start_pin(self, span: Span) -> None:
        item = self._items[span.version]
        item.pins += 1
        self._changed(item)
        self._request(item)
        if span.end < math.inf:
            self._set_timer(span.end, _Replay._end_pin, item)

    def _end_pin(self, item: Item) -> None:
        item.pins -= 1
        self._changed(item)

    # Fills

    def ask(self, number: int) -> None:
        if self._now - (item := self._items[number]).asked > SAME_MOMENT:  # Otherwise this is the same request.
            self._request(item)

    def _request(self, item: Item) -> bool:
        """Queue a fill unless the version is there or coming. Return whether it turns out to have been cached."""
        if item.state != ABSENT:
            return False
        item.state, item.asked = QUEUED, self._now
        was_cached = item.cached_before
        if not self._admit(item):
            self._queue[item] = None
            self._set_timer(self._now + self._contents.grace + PATIENCE, _Replay._lose_patience, (item, self._now))
            self._retry_at = min(self._retry_at, self._contents.next_end_of_grace(self._now))
        return was_cached and item.state == FILLING

    def _retry_fills(self) -> None:
        refusals, self._retry_at = 0, math.inf
        most = _MAX_REFUSALS if self._refusals < _OVERLOADED else 1
        for item in list(self._queue):
            if refusals == most:
                break
            if item in self._queue and not self._has_to_wait_for_turn(item):
                del self._queue[item]
                if not self._admit(item):
                    self._queue[item], refusals = None, refusals + 1
        self._refusals += refusals
        if self._queue:
            self._retry_at = min(self._retry_at, self._contents.next_end_of_grace(self._now))

    def _has_to_wait_for_turn(self, item: Item) -> bool:
        return any(other.version.dataset == item.version.dataset for other in self._filling[item.team])

    def _admit(self, item: Item) -> bool:
        """Start the fill, or fail it if it can never fit. Return False if it has to wait."""
        if self._has_to_wait_for_turn(item):
            return False
        contents = self._contents
        need = contents.need_of(item)
        if filling := sum(other.bit for other in self._filling[item.team]):
            coming = sum(space for holders, space in need.split.items() if holders and not holders & ~filling)
            if 100 * coming > need.space:
                return False
        inputs = self._history.runs[item.oldest_run].versions if item.waiting else ()
        plan = contents.plan_fill(item, need, (self._items[version] for version in inputs), self._now)
        if plan.verdict == "never":
            self.cancel(item.id)
        elif plan.verdict == "fits":
            self._start_fill(item, need, plan)
        return plan.verdict != "wait"

    def _start_fill(self, item: Item, need: Need, plan: Plan) -> None:
        contents = self._contents
        used = contents.used + need.space - sum(victim.frees for victim in plan.evict)
        item.state = FILLING
        contents.add(item)
        self._evict([self._items[victim.id] for victim in plan.evict])
        contents.set_surplus(item, max(used - contents.used, 0))
        self._note_space()
        fetched = 0
        ends: float | None = self._now
        if not item.cached_before:
            fetched = need.fetched_bytes
            ends = self._replayer.fill_times.end_of(item.version, item.asked, self._now, fetched)
        item.cached_before, self._filling[item.team][item] = False, (token := object())
        if ends is not None:
            self._set_timer(ends, _Replay._publish, (item, token, fetched))

    def _publish(self, fill: tuple[Item, object, int]) -> None:
        item, token, fetched = fill
        if self._filling[item.team].get(item) is not token:
            return
        del self._filling[item.team][item]
        item.state, item.unhashed = READY, False
        item.ready_at = item.last_used = self._now
        self._contents.set_surplus(item, 0)
        if self._now >= self._history.since:
            self._outcome.fetched_bytes += fetched
        for number in sorted(item.waiting):
            if all(self._items[version].state == READY for version in self._history.runs[number].versions):
                self._grant(*self._stop_waiting(number))
        self._changed(item)
        self._note_space()

    def _lose_patience(self, request: tuple[Item, float]) -> None:
        item, asked = request
        if item.state == QUEUED and item.asked == asked:
            self.cancel(item.id)

    def cancel_if_queued(self, number: int) -> None:
        if self._items[number].state == QUEUED:
            self.cancel(number)

    def cancel(self, number: int) -> None:
        """End the version's fill, if it has one. The runs that wait for it fail."""
        item = self._items[number]
        if item.state == FILLING:
            del self._filling[item.team][item]
            self._contents.remove(item)
            self._note_space()
        if item.state in (QUEUED, FILLING):
            item.state = ABSENT
            self._queue.pop(item, None)
            for run in list(item.waiting):
                self._give_up(run)

    # Evictions

    def remove(self, number: int) -> None:
        if self._items[number].state == READY:
            self._evict([self._items[number]])
            self._note_space()

    def _evict(self, victims: list[Item]) -> None:
        for victim in victims:
            victim.state = ABSENT
            self._contents.remove(victim)
            self._contents.reindex(victim, self._now)
            if victim.waiting:
                self._set_timer(self._now, _Replay._request, victim)

    def change_policy(self, policy: Policy) -> None:
        self._contents.set_policy(policy)
        self._note_space()
        self._maintain_at = self._now

    def apply_policy(self, _: None = None) -> None:
        if victims := self._contents.plan_policy(self._now).evict:
            self._evict([self._items[victim.id] for victim in victims])
            self._note_space()
        self._maintained_at, self._over_since = self._now, None

    def _maintain_if_due(self) -> None:
        """Apply the policy if real maintenance would certainly have run since there was something to evict.

        It is not applied any sooner, so that the moments at which maintenance really evicted something come first.
        """
        contents, known = self._contents, self._history.maintenance
        due = math.inf
        if contents.idle:
            last_used, number = contents.idle[0]
            due = max(last_used + contents.stale_after, self._items[number].idle_at, self._maintained_at)
            if self._is_over and self._over_since is not None:
                due = min(due, max(self._over_since, last_used + contents.grace))
            elif self._is_over:
                due = min(due, contents.next_end_of_grace(self._maintained_at))
        period = _maintenance_period(contents)
        self._maintain_at = due + period
        if self._maintain_at <= self._now:
            self._maintain_at = self._now + period
            if bisect_left(known, self._now) == bisect_right(known, self._maintain_at):
                self.apply_policy()

    def _changed(self, item: Item) -> None:
        """Take note of a change to the item, and bring forward whatever may now be able to evict it."""
        contents, now = self._contents, self._now
        if contents.reindex(item, now):
            free_at = item.last_used + contents.grace
            if self._is_over and free_at <= now and self._over_since is None:
                self._over_since = now
            due = min(item.last_used + contents.stale_after, free_at if self._is_over else math.inf)
            self._maintain_at = min(self._maintain_at, max(due, now))
        if self._queue and item.state == READY and not (item.runs or item.pins):
            self._retry_at = min(self._retry_at, max(item.last_used + contents.grace, now + _NOTICE))

    def _note_space(self, _: None = None) -> None:
        """Take note of a change to the space that is used."""
        now, self._is_over = self._now, self._contents.is_over()
        if not self._is_over:
            self._over_since = None
        elif self._over_since is None:
            self._over_since = self._maintain_at = now
        if self._queue:
            self._retry_at = now
        self._outcome.peak_ever_bytes = max(self._outcome.peak_ever_bytes, self._contents.used)
        if now >= self._history.since:
            self._outcome.peak_bytes = max(self._outcome.peak_bytes, self._contents.used)


def _maintenance_period(contents: Contents) -> float:
    """Return the longest time between two rounds of maintenance: the scheduler's interval, and a margin."""
    shortest = min(contents.stale_after, contents.grace or contents.stale_after)
    return 1.5 * min(max(shortest / 4, 1), 60) + 1
