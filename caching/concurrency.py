"""Running many reads at once, in bounded memory."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice
from typing import Any, TypeVar

import uvloop

from caching.flow import MOST_REQUESTS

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


async def for_each(items: Iterable[T], handle: Callable[[T], Awaitable[None]], at_once: int = MOST_REQUESTS) -> None:
    """Items are begun in their order. The first failure cancels the rest, and is raised."""
    shared = iter(items)
    first = list(islice(shared, at_once))
    shared = chain(first, shared)

    async def take_turns() -> None:
        for item in shared:
            await handle(item)

    try:
        async with asyncio.TaskGroup() as group:
            for _ in first:
                group.create_task(take_turns())
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
