"""How long a replayed fill takes: as long as it really did, or else as long as the cache's other fills suggest."""

from bisect import bisect_right
from collections.abc import Iterable

from caching.eviction.replay.history import SAME_MOMENT, Version

ASSUMED_BYTES_PER_SECOND = 100 * 10**6


class FillTimes:
    def __init__(self, versions: Iterable[Version]) -> None:
        fills = [fill for version in versions for fill in version.fills if not fill.failed]
        self._overhead = min((fill.ended - fill.began for fill in fills), default=0) / 2
        seconds = sum(fill.ended - fill.began - self._overhead for fill in fills if fill.fetched_bytes)
        self.is_measured = seconds > 0
        fetched = sum(fill.fetched_bytes for fill in fills)
        self._bytes_per_second = fetched / seconds if self.is_measured else ASSUMED_BYTES_PER_SECOND

    def end_of(self, version: Version, asked: float, now: float, size: int) -> float | None:
        """Return when a fill ends that gets room now, and fetches `size` bytes. It is None if the real one failed."""
        at = bisect_right(version.fills, now, key=lambda fill: fill.ended)
        if at < len(version.fills) and (real := version.fills[at]).asked <= now + SAME_MOMENT:
            if real.failed and not real.lacked_room:
                return None
            # Its real time includes the waits for a worker and for its turn, so it does not count from `now`.
            if not real.failed and abs(size - real.fetched_bytes) <= size / 10 and asked <= real.asked + SAME_MOMENT:
                return real.ended if real.began == real.asked else now + real.ended - real.began
        # A version of small files fills much more slowly than one of large files, so prefer one of its own fills.
        for own in version.fills[max(at - 2, 0) : at + 2]:
            if not own.failed and own.fetched_bytes >= size / 2 > 0:
                return now + self._overhead + (own.ended - own.began - self._overhead) * size / own.fetched_bytes
        return now + self._overhead + size / self._bytes_per_second
