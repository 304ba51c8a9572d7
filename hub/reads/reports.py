"""Totals of space, traffic, waiting and cost for a period, by team, dataset or cache."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db.models import Min, Q, QuerySet, Sum
from django.db.models.functions import Coalesce

from caching.io.batches import batched
from hub.models import Cache, Dataset, Holding, Price, Team, Usage, User
from hub.reads.periods import HOUR, Period
from hub.reads.usage import Figures

GROUPS = {"team": "dataset__team", "dataset": "dataset", "cache": "cache"}
_GB, _MONTH_HOURS = 10**9, 730
_SUMMED = (
    "hits",
    "misses",
    "fetched_bytes",
    "saved_bytes",
    "egress_bytes",
    "saved_egress_bytes",
    "waited_milliseconds",
)


@dataclass
class Line(Figures):
    """The figures of one team, dataset or cache, or of all. The costs are None while there are no prices."""

    name: str = ""
    removed: bool = False
    byte_hours: float = 0
    average_bytes: int = 0
    egress_bytes: int = 0
    waited_seconds: float = 0
    storage_cost: float | None = None
    egress_cost: float | None = None
    saved_cost: float | None = None

    @property
    def cost(self) -> float | None:
        return None if self.storage_cost is None else self.storage_cost + (self.egress_cost or 0)

    def add_space(self, byte_hours: float, price: Price | None) -> None:
        self.byte_hours += byte_hours
        if price and self.storage_cost is not None:
            self.storage_cost += byte_hours * float(price.storage_per_gb_month) / _GB / _MONTH_HOURS

    def add_usage(self, amounts: Sequence[int], price: Price | None) -> None:
        """Add sums of the fields in `_SUMMED`."""
        *traffic, egress, saved_egress, waited = amounts
        self.add(*traffic)
        self.egress_bytes += egress
        self.waited_seconds = round(self.waited_seconds + waited / 1000, 3)
        if price and self.egress_cost is not None and self.saved_cost is not None:
            self.egress_cost += egress * float(price.egress_per_gb) / _GB
            self.saved_cost += saved_egress * float(price.egress_per_gb) / _GB


@dataclass(frozen=True)
class Report:
    by: str
    period: Period
    prices: list[Price]  # Those that apply in the period.
    rows: list[Line]
    total: Line

    @property
    def currency(self) -> str | None:
        return self.prices[0].currency if self.prices else None

    @property
    def has_losses(self) -> bool:
        return any(line.saved_bytes < 0 for line in self.rows)


def report(user: User, by: str, period: Period, dataset: Dataset | None = None) -> Report:
    """Add up the period, for the datasets of the user's teams on the caches that they may use."""
    only = {"dataset": dataset} if dataset else {}
    usage, holdings = Usage.objects.visible_to(user).filter(**only), Holding.objects.visible_to(user).filter(**only)
    parts = list(_priced(period))
    prices = [price for _, price in parts if price]
    costs: dict[str, Any] = dict.fromkeys(("storage_cost", "egress_cost", "saved_cost"), 0.0 if prices else None)
    total, lines = Line(**costs), defaultdict[int, Line](lambda: Line(**costs))
    for part, price in parts:
        hours = usage.filter(hour__gte=part.start, hour__lt=part.end).order_by()
        for key, *amounts in hours.values_list(GROUPS[by]).annotate(*(Sum(name) for name in _SUMMED)):
            if any(amounts):
                lines[key].add_usage(amounts, price)
                total.add_usage(amounts, price)
        for key, start, end, size in _held(holdings, GROUPS[by], part):
            for line in (lines[key], total):
                line.add_space(size * ((end - start) / HOUR), price)
    length = (period.end - while_caching(period).start) / HOUR
    for line in (total, *lines.values()):
        line.average_bytes = round(line.byte_hours / length)
    for key, name, removed_at in _names(by, list(lines)):
        lines[key].name, lines[key].removed = name, removed_at is not None
    rows = sorted(lines.values(), key=lambda line: (-(line.cost or 0), -line.byte_hours, line.name))
    return Report(by, period, prices, rows, total)


def while_caching(period: Period) -> Period:
    """Leave out the time before the hub had any cache."""
    return period.from_no_earlier_than(Cache.objects.aggregate(first=Min("created_at"))["first"] or period.start)


def space_by_team(holdings: QuerySet[Holding], edges: Sequence[datetime]) -> dict[int, list[float]]:
    """Return each team's average space between each two edges."""
    found = defaultdict[int, list[float]](lambda: [0] * (len(edges) - 1))
    for team, start, end, size in _held(holdings, GROUPS["team"], Period(edges[0], edges[-1])):
        column = bisect_right(edges, start) - 1
        while edges[column] < end:
            left, right = edges[column : column + 2]
            found[team][column] += size * ((min(end, right) - max(start, left)) / (right - left))
            column += 1
    return found


def _held(holdings: QuerySet[Holding], key: str, period: Period) -> Iterator[tuple[int, datetime, datetime, int]]:
    """Yield the key, start, end and bytes of each holding, cut to the period."""
    rows = holdings.filter(Q(end=None) | Q(end__gt=period.start), start__lt=period.end)
    for number, start, end, size in rows.values_list(
        key, "start", Coalesce("end", "cache__removed_at"), "bytes"
    ).iterator():
        if (start := max(start, period.start)) < (end := min(end or period.end, period.end)):
            yield number, start, end, size


def _priced(period: Period) -> Iterator[tuple[Period, Price | None]]:
    """Divide the period wherever the prices changed."""
    prices = list(Price.objects.all())
    if not prices:
        yield period, None
    changes = [price.since for price in prices[1:]]
    for price, start, end in zip(prices, [period.start, *changes], [*changes, period.end], strict=False):
        if (part := Period(max(start, period.start), min(end, period.end))).start < part.end:
            yield part, price


def _names(by: str, keys: list[int]) -> Iterator[tuple[int, str, datetime | None]]:
    for batch in batched(keys, 500):
        if by == "team":
            yield from ((team.id, team.name, None) for team in Team.objects.filter(id__in=batch))
        elif by == "cache":
            yield from Cache.objects.filter(id__in=batch).values_list("id", "name", "removed_at")
        else:
            rows = Dataset.objects.filter(id__in=batch).values_list("id", "team__name", "name", "deleted_at")
            yield from ((number, f"{team}/{name}", deleted_at) for number, team, name, deleted_at in rows)
