"""How much is asked of a source at once. A process keeps what it has learned from one slice to the next."""

import asyncio
import threading
import time
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import lru_cache

from caching import activity

RANGE_BYTES = 8 * 2**20
MOST_REQUESTS = 256


class _Line(threading.local):
    """Each thread has its own event loop, and so its own line."""

    def __init__(self) -> None:
        self.taken = 0
        self.waiting: deque[tuple[int, asyncio.Future[None]]] = deque()


class Window:
    """A semaphore whose `width` may change. It admits strictly in turn, and always at least one."""

    def __init__(self, width: float) -> None:
        self.width = width
        self._line = _Line()

    async def enter(self, weight: int = 1) -> None:
        line = self._line
        if not line.waiting and self._fits(weight):
            line.taken += weight
            return
        line.waiting.append((weight, turn := asyncio.get_running_loop().create_future()))
        try:
            await turn
        except asyncio.CancelledError:
            self.leave(0 if turn.cancelled() else weight)
            raise

    def leave(self, weight: int = 1) -> None:
        line = self._line
        line.taken -= weight
        while line.waiting and (line.waiting[0][1].cancelled() or self._fits(line.waiting[0][0])):
            weight, turn = line.waiting.popleft()
            if not turn.cancelled():
                line.taken += weight
                turn.set_result(None)

    def _fits(self, weight: int) -> bool:
        return not self._line.taken or self._line.taken + weight <= self.width


class RequestWindow(Window):
    """Widens while answers come about as quickly as the source's best, and narrows when they queue or are refused."""

    _USUAL = 48
    _CAUTIOUS_SECONDS = 60

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        super().__init__(self._USUAL)
        self.clock = clock
        self._best = float("inf")
        self._cut_at = -float("inf")

    def answered(self, asked_at: float) -> None:
        now = self.clock()
        # The best creeps up in case the source has become slower, but not while the width may be the cause.
        self._best = min(now - asked_at, self._best * (1.001 if self.width <= self._USUAL else 1))
        if now - asked_at > 2 * self._best and self.width >= self._USUAL:
            self.width = max(self.width - 0.25, self._USUAL)
        elif self._line.waiting:
            # S3 refuses while it scales, so after a refusal this grows by one for each round of answers.
            step = 1 / self.width if now - self._cut_at < self._CAUTIOUS_SECONDS else 1
            self.width = min(self.width + step, MOST_REQUESTS)

    def throttled(self, asked_at: float) -> None:
        if asked_at > self._cut_at:  # Those that were on their way already tell of the same excess.
            self.width, self._cut_at = max(min(self.width, self._line.taken) / 2, 2), self.clock()


class ByteWindow(Window):
    """Limits the bytes of large reads between the request and the disk. They are in memory, and a crash loses them."""

    _LEAST, _USUAL, _MOST = 2 * RANGE_BYTES, 4 * RANGE_BYTES, 40 * RANGE_BYTES

    def __init__(self) -> None:
        super().__init__(8 * RANGE_BYTES)
        self._quickest = float("inf")  # Seconds for one range to arrive.

    @asynccontextmanager
    async def slot(self, size: int) -> AsyncIterator[Callable[[], None]]:
        """Call what it gives once the bytes have arrived."""
        await self.enter(size)
        moments = [time.monotonic()]
        try:
            yield lambda: moments.append(time.monotonic())
            self.adapt(size, moments[-1] - moments[0], time.monotonic() - moments[0])
        finally:
            self.leave(size)

    def adapt(self, size: int, arriving: float, in_all: float) -> None:
        """It widens while a read takes little more than the source's delay. Beyond that, reads only queue."""
        self._quickest = min(arriving * RANGE_BYTES / size, self._quickest * 1.002)
        slowdown = in_all * RANGE_BYTES / size / max(self._quickest, 1e-6)
        if in_all > 4:
            self.width = max(self.width - size / 2, self._LEAST)
        elif slowdown > 3 and self.width > self._USUAL:
            self.width = max(self.width - size / 2, self._USUAL)
        elif in_all < 2 and (slowdown < 1.8 or self.width < self._USUAL) and self._line.waiting:
            self.width = min(self.width + size, self._MOST)


@lru_cache(maxsize=64)
def byte_window(source: int) -> ByteWindow:
    return ByteWindow()


class Allowance:
    """One reader's part of a bandwidth limit.

    `reserve` is given the least bytes that are needed, and how many more would be of use. It returns what it
    grants, and the seconds until that is due.
    """

    def __init__(self, reserve: Callable[[int, int], Awaitable[tuple[int, float]]], granted: int = 0) -> None:
        self._reserve = reserve
        self._left = granted
        self._spent = 0  # A reader that has read much will probably go on, and one that reads once wastes nothing.
        self._asking = Window(1)

    async def spend(self, size: int) -> None:
        if self._left < size:
            await self._asking.enter()
            try:
                while self._left < size:
                    granted, seconds = await self._reserve(size - self._left, self._spent)
                    await activity.sleep(seconds)
                    self._left += granted
            finally:
                self._asking.leave()
        self._left, self._spent = self._left - size, self._spent + size
