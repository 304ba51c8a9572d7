"""Traffic figures for whole caches. They name no dataset, so everyone who may use a cache may see them."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from django.db.models import F, QuerySet, Sum

from hub.models import Balance, Cache, Traffic, Usage
from hub.reads.periods import Period

_FIELDS = ("hits", "misses", "fetched_bytes", "saved_bytes")


@dataclass
class Figures:
    hits: int = 0
    misses: int = 0
    fetched_bytes: int = 0
    saved_bytes: int = 0

    @property
    def uses(self) -> int:
        return self.hits + self.misses

    @property
    def hit_rate(self) -> float | None:
        return self.hits / self.uses if self.uses else None

    def add(self, hits: int, misses: int, fetched_bytes: int, saved_bytes: int) -> None:
        self.hits, self.misses = self.hits + hits, self.misses + misses
        self.fetched_bytes, self.saved_bytes = self.fetched_bytes + fetched_bytes, self.saved_bytes + saved_bytes


def by_cache(caches: Sequence[Cache], period: Period) -> dict[int, Figures]:
    rows = Traffic.objects.filter(cache__in=caches, hour__gte=period.start, hour__lt=period.end)
    sums = rows.values_list("cache").annotate(*(Sum(name) for name in _FIELDS))
    return defaultdict(Figures, {cache_id: Figures(*amounts) for cache_id, *amounts in sums})


def by_column(hours: QuerySet[Traffic] | QuerySet[Usage], edges: Sequence[datetime]) -> tuple[list[Figures], Figures]:
    """Return the figures between each two edges, and their total."""
    columns, total = [Figures() for _ in edges[1:]], Figures()
    rows = hours.filter(hour__gte=edges[0], hour__lt=edges[-1]).order_by()
    for hour, *amounts in rows.values_list("hour").annotate(*(Sum(name) for name in _FIELDS)):
        for figures in (columns[bisect_right(edges, hour) - 1], total):
            figures.add(*amounts)
    return columns, total


def saved_so_far(caches: Sequence[Cache]) -> dict[Cache, int]:
    """Return each cache's avoided traffic as a counter, which stands still instead of falling."""
    rows = Balance.objects.filter(cache__in=caches).values_list("cache")
    sums = dict(rows.annotate(saved=Sum(F("peak_bytes") + F("overstated_bytes"))))
    return {cache: sums.get(cache.id, 0) for cache in caches}
