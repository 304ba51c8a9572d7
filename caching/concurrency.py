"""Running many reads at once, in bounded memory."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import Any, TypeVar

import uvloop

IN_FLIGHT = 64
RANGE_BYTES = 8 * 2**20
RANGES_IN_FLIGHT = 12
T = TypeVar("T")


def run(work: Coroutine[Any, Any, T], tick: Callable[[], None]) -> T:
    """Run `work` on a loop of its own. `tick` is called often, and stops the work by raising."""

    async def main() -> T:
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(32))
        task = asyncio.ensure_future(work)
        try:
            while not task.done():
                tick()
                await asyncio.wait([task], timeout=0.2)
        finally:
            task.cancel()
            await asyncio.wait([task])
        return task.result()

    return uvloop.run(main())


async def for_each(items: Iterable[T], handle: Callable[[T], Awaitable[None]], at_once: int = IN_FLIGHT) -> None:
    """The first failure cancels the rest, and is raised."""
    shared = iter(items)

    async def take_turns() -> None:
        for item in shared:
            await handle(item)

    try:
        async with asyncio.TaskGroup() as group:
            for _ in range(at_once):
                group.create_task(take_turns())
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None


class RangeWindow:
    """Limits the large reads in flight, which are what a crash loses. It widens only while they end quickly."""

    def __init__(self) -> None:
        self._width = 4
        self._slots = asyncio.Semaphore(self._width)

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        async with self._slots:
            started = time.monotonic()
            yield
            if self._width < RANGES_IN_FLIGHT and time.monotonic() - started < 2:
                self._width += 1
                self._slots.release()
