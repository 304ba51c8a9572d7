"""What a replay takes and gives. Times are Unix times, and a version is known by the id of its placement."""

from dataclasses import dataclass, field
from typing import NamedTuple

from caching.eviction.planner import Policy
from caching.eviction.replay.sharing import Shape

SAME_MOMENT = 1  # A run and the fill that it starts can be recorded up to this many seconds apart.


class Fill(NamedTuple):
    """A fill that really took place."""

    asked: float
    began: float  # When it got room. That is `asked` if it never had to wait for any.
    ended: float
    fetched_bytes: int
    failed: bool = False

    @property
    def lacked_room(self) -> bool:
        """Return whether it failed without ever getting room, so that it may succeed on a larger cache."""
        return self.failed and self.began == self.ended


@dataclass
class Version:
    team: int
    dataset: int
    shape: Shape
    fills: list[Fill] = field(default_factory=list)  # Oldest first.
    unhashed: bool = False  # Its hashes are unknown until its first fill has ended.
    cached_before: bool = False  # It was cached when the history began, so its first fill is free.


class Run(NamedTuple):
    started: float
    versions: tuple[int, ...]
    got_data: float | None  # None if it ended while it was still waiting.
    ended: float
    silent: float = 0  # For how long before its end it had sent no heartbeat.
    streams: bool = False  # It reads at once, and waits for no fill.


class Moment(NamedTuple):
    at: float
    version: int


class Span(NamedTuple):
    start: float
    end: float
    version: int


@dataclass
class History:
    """What was asked of a cache. Only what happens from `since` on is counted: earlier events just fill the cache."""

    since: float
    until: float
    versions: dict[int, Version]
    runs: list[Run] = field(default_factory=list)  # Oldest first.
    uses: list[Span] = field(default_factory=list)  # Warms and direct reads.
    pins: list[Span] = field(default_factory=list)  # Pins, and holds on last copies.
    removals: list[Moment] = field(default_factory=list)  # Evictions that no capacity would have prevented.
    maintenance: list[float] = field(default_factory=list)  # When the policy is known to have been applied.
    policies: list[tuple[float, Policy]] = field(default_factory=list)  # Oldest first. The first also holds earlier.


@dataclass
class Outcome:
    hits: int = 0
    misses: int = 0
    fetched_bytes: int = 0
    waited_seconds: float = 0
    unserved_runs: int = 0  # Runs that never got their data.
    peak_bytes: int = 0
    peak_ever_bytes: int = 0  # This includes the time before the history's `since`.

    @property
    def hit_rate(self) -> float:
        return self.hits / (self.hits + self.misses or 1)
