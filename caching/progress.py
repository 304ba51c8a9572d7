"""The progress counters of one attempt, and its reasons for waiting."""

import time
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass
class Progress:
    """Counters that the working thread updates and the reporting thread reads."""

    files: int = 0
    bytes: int = 0
    fetched: int = 0  # The part of `bytes` that a source had to send.
    saved: int = 0  # The number of fetched files and ranges that a later attempt will find on disk.


class Arrivals:
    """The replies that an attempt is receiving. Each is a function that returns how many of its bytes have come.

    Only the reporting thread calls them, so receiving a reply costs nothing for each chunk.
    """

    def __init__(self) -> None:
        self.replies: set[Callable[[], int]] = set()
        self._done = self._shown = 0

    def added_to(self, done: int) -> int:
        """Return `done` plus the bytes in flight. That falls only if `done` does, and not when a read starts again."""
        in_flight = sum(received() for received in self.replies.copy())
        self._shown = max(done + in_flight, self._shown if done >= self._done else 0)
        self._done = done
        return self._shown


current_arrivals: ContextVar[Arrivals | None] = ContextVar("current_arrivals", default=None)


class Arriving:
    """A context in which a reply counts towards the progress of the job that is running, if any."""

    __slots__ = ("_arrivals", "_received")

    def __init__(self, received: Callable[[], int]) -> None:
        self._arrivals, self._received = current_arrivals.get(), received

    def __enter__(self) -> None:
        if self._arrivals:
            self._arrivals.replies.add(self._received)

    def __exit__(self, *_: object) -> None:
        if self._arrivals:
            self._arrivals.replies.discard(self._received)


@dataclass
class Wait:
    """The wait that a source has imposed on an attempt."""

    reason: str = ""
    until: float = 0

    @property
    def note(self) -> str:
        return self.reason if time.monotonic() < self.until else ""


current_wait: ContextVar[Wait] = ContextVar("current_wait")


def report_wait(reason: str, seconds: float) -> None:
    """Show `reason` in the progress of the job that is running, if any. Waits that overlap keep the first one's."""
    wait = current_wait.get(Wait())
    wait.reason, wait.until = wait.note or reason, max(wait.until, time.monotonic() + seconds)
