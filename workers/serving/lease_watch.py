"""Leases expire from the web server, not from the scheduler, so that none can while heartbeats cannot be taken."""

import asyncio
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

from django.utils import timezone

from hub.actions import leases
from workers.loop import outlasting_the_database

_TURN_SECONDS = 1.0
_SLOW_SECONDS = 0.5  # Half of the shortest lease.


@dataclass(eq=False)
class Heartbeat:
    run: int | None
    arrived: float
    user: int | None = None  # Until its token has been looked up.
    answered: bool = False

    def sent_by(self, user: int | None) -> None:
        """A stranger's heartbeat renews nothing, however late it is."""
        self.run, self.user = self.run if user else None, user

    @property
    def is_slow(self) -> bool:
        return time.monotonic() - self.arrived > _SLOW_SECONDS


class Heartbeats:
    """Those that this process has received, and has not taken in good time."""

    def __init__(self) -> None:
        self._waiting: set[Heartbeat] = set()
        self._late: set[tuple[int, int | None]] = set()

    @contextmanager
    def taking(self, run: int | None) -> Iterator[Heartbeat]:
        """Around each request. `run` is None unless it is a heartbeat."""
        self._waiting.add(heartbeat := Heartbeat(run, time.monotonic()))
        try:
            yield heartbeat
        finally:
            self._waiting.remove(heartbeat)
            if heartbeat.run and (heartbeat.is_slow or (heartbeat.user and not heartbeat.answered)):
                self._late.add((heartbeat.run, heartbeat.user))

    def pop_delayed(self) -> set[tuple[int, int | None]]:
        """The run and sender of each that still waits, or that has failed or been slow since the last call."""
        late, self._late = self._late, set()
        return late | {(each.run, each.user) for each in self._waiting if each.run and each.is_slow}


async def watch(heartbeats: Heartbeats) -> None:
    """It runs on the event loop, so that it stops whenever this process stops reading requests."""
    thread, loop = ThreadPoolExecutor(1, "leases"), asyncio.get_running_loop()
    last_turn, sound = timezone.now(), False
    while True:
        # What had arrived by the last turn has been read since, also if this process was frozen in between.
        now, progress = timezone.now(), leases.Progress(read_until=last_turn, delayed=heartbeats.pop_delayed())
        paused = not sound or now - last_turn > leases.OUTAGE
        sound, last_turn = await loop.run_in_executor(thread, _turn, progress, paused), now
        await asyncio.sleep(_TURN_SECONDS)


def _turn(progress: leases.Progress, paused: bool) -> bool:
    with outlasting_the_database():
        leases.watch(progress, paused=paused)
        return True
    return False
