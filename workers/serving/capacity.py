"""Bounded capacity, shared fairly among callers. Only the event loop's thread uses these."""

import asyncio
import math
import time
from collections import Counter, deque
from collections.abc import AsyncIterator, Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from django.db import close_old_connections, connections

from hub.traffic import Refusal

T = TypeVar("T")
Holder = TypeVar("Holder", bound=Hashable)

LONGEST_WAIT = 100.0  # Seconds. warmset's client gives up on a request after 120.
_MOST_WAITING = 2048  # For one caller: a heartbeat from each node of a large job.
_IDLE_SECONDS = 30


class Busy(Exception):
    def __init__(self, reason: Refusal) -> None:
        self.reason = reason


@dataclass
class _Queue:
    turns: deque[asyncio.Future[None]] = field(default_factory=deque)
    moved_at: float = 0


class Slots:
    """A semaphore that gives a caller a slot only while they hold fewer than are free.

    So one caller gets at most half, the next half of the rest, and the last slot goes to someone who has none.
    """

    def __init__(self, size: int, refusal: Refusal) -> None:
        self._free, self._refusal = size, refusal
        self._held: Counter[str] = Counter()
        self._queues: dict[str, _Queue] = {}

    @asynccontextmanager
    async def held(self, caller: str, patience: float) -> AsyncIterator[None]:
        """Raises Busy when the caller's queue has not moved for `patience` seconds. With infinity, it never does."""
        if caller not in self._queues and self._held[caller] < self._free:
            self._take(caller)
        else:
            await self._wait(caller, patience)
        try:
            yield
        finally:
            self._give_back(caller)

    async def _wait(self, caller: str, patience: float) -> None:
        queue, arrived = self._queues.setdefault(caller, _Queue()), time.monotonic()
        queue.turns.append(turn := asyncio.get_running_loop().create_future())
        try:
            while not turn.done():
                left = min(max(arrived, queue.moved_at) + patience, arrived + LONGEST_WAIT) - time.monotonic()
                if patience < math.inf and (left <= 0 or len(queue.turns) > _MOST_WAITING):
                    raise Busy(self._refusal)
                await asyncio.wait([turn], timeout=left if patience < math.inf else None)
        except BaseException:
            if turn.done():
                self._give_back(caller)
            else:
                queue.turns.remove(turn)
                if not queue.turns:
                    del self._queues[caller]
            raise

    def _take(self, caller: str) -> None:
        self._held[caller] += 1
        self._free -= 1

    def _give_back(self, caller: str) -> None:
        self._held -= Counter([caller])
        self._free += 1
        while self._queues:
            first = min(self._queues, key=self._held.__getitem__)
            if self._held[first] >= self._free:
                return
            queue = self._queues.pop(first)
            queue.turns.popleft().set_result(None)
            queue.moved_at = time.monotonic()
            self._take(first)
            if queue.turns:
                self._queues[first] = queue  # At the back, so that callers who hold as many take turns.


class Threads:
    """A pool whose threads each have a database connection, which they close when they are idle."""

    def __init__(self, name: str, size: int, patience: float, refusal: Refusal = Refusal.OVERLOADED) -> None:
        self._slots, self._patience = Slots(size, refusal), patience
        # A stack, so that light traffic keeps to few threads, and so to few connections.
        self._idle = [ThreadPoolExecutor(1, name) for _ in range(size)]
        self._closings: dict[ThreadPoolExecutor, asyncio.TimerHandle] = {}

    async def run(self, caller: str, work: Callable[[], T], patience: float | None = None) -> T:
        loop = asyncio.get_running_loop()
        async with self._slots.held(caller, patience or self._patience):
            thread = self._idle.pop()
            if closing := self._closings.pop(thread, None):
                closing.cancel()
            result = loop.run_in_executor(thread, work)
            try:
                return await asyncio.shield(result)
            except asyncio.CancelledError:
                # A thread cannot be stopped, so it counts against its caller also after they hang up.
                await asyncio.gather(result, return_exceptions=True)
                raise
            finally:
                self._idle.append(thread)
                self._closings[thread] = loop.call_later(_IDLE_SECONDS, thread.submit, connections.close_all)

    async def query(self, caller: str, work: Callable[[], T]) -> T:
        """For work outside a request, where Django does not itself replace a broken connection."""

        def checked() -> T:
            close_old_connections()
            return work()

        return await self.run(caller, checked)


class Budget(Generic[Holder]):
    """Past its limit, it takes the caller who holds the most, and drops the oldest of their larger holders."""

    def __init__(self, limit: int, drop: Callable[[Holder], None]) -> None:
        self._left, self._drop = limit, drop
        self._callers: dict[Holder, str] = {}
        self._amounts: dict[str, dict[Holder, int]] = {}
        self._totals: Counter[str] = Counter()

    def add(self, holder: Holder, caller: str, amount: int) -> None:
        """One holder alone may pass the limit, or a reply of that size could never be sent."""
        caller = self._callers.setdefault(holder, caller)
        amounts = self._amounts.setdefault(caller, {})
        amounts[holder] = amounts.get(holder, 0) + amount
        self._totals[caller] += amount
        self._left -= amount
        while self._left < 0 and len(self._callers) > 1:
            heaviest, total = self._totals.most_common(1)[0]
            theirs = self._amounts[heaviest]
            oldest = next(each for each, held in theirs.items() if held * len(theirs) >= total)
            self.release(oldest)
            self._drop(oldest)

    def release(self, holder: Holder) -> None:
        if (caller := self._callers.pop(holder, None)) is not None:
            amount = self._amounts[caller].pop(holder)
            self._totals[caller] -= amount
            self._left += amount
            if not self._amounts[caller]:
                del self._amounts[caller], self._totals[caller]
