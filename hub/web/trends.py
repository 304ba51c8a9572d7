"""The charts over time that several pages share, and the time range that a page's address chooses."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Any

from django.db.models import QuerySet, Sum
from django.utils import timezone

from hub.models import Cache, Holding, Share, Team, Traffic, Usage, User
from hub.reads import periods, reports, space, usage
from hub.reads.periods import DAY, HOUR, Period
from hub.web import plots
from hub.web.base import Request
from hub.web.plots import Plot, Series

_DAYS = {"7d": 7, "30d": 30, "90d": 90, "1y": 365}
_TEAM_COLOURS = 6


@dataclass(frozen=True)
class Range:
    name: str
    period: Period
    words: str
    choices: Sequence[str] = ("1h", "24h", *_DAYS)


def range_of(request: Request, default: str = "7d") -> Range:
    name, now = request.GET.get("range", ""), timezone.now()
    if name == "1h":  # Traffic is counted by the hour, so its figures reach further back.
        return Range(name, Period(now - HOUR, now), f"since {now - HOUR:%H}:00 UTC")
    if name == "24h":
        return Range(name, Period(periods.hour_of(now) - 23 * HOUR, now), "in the last 24 hours")
    name = name if name in _DAYS else default
    return Range(name, periods.last_days(_DAYS[name]), f"in the last {_DAYS[name]} days")


def traffic(hours: QuerySet[Traffic] | QuerySet[Usage], period: Period) -> dict[str, Any]:
    """Return the context for `charts/trends.html`, and the period's figures as `total`."""
    edges = Period(periods.hour_of(period.start), period.end).edges(periods.TRAFFIC_STEPS)
    (columns, total), (titles, ticks) = usage.by_column(hours, edges), _labels(edges)
    sizes = [
        Series("fetched", "Fetched", [each.fetched_bytes for each in columns], "bars"),
        Series("avoided", "Avoided", [each.saved_bytes for each in columns], "bars"),
    ]
    rates = [Series("hit_rate", "Hit rate", [each.hit_rate for each in columns])]
    return {
        "total": total,
        "traffic": plots.plot("traffic", "Lake traffic", titles, sizes, ticks=ticks),
        "hit_rate": plots.plot("hit-rate", "Hit rate", titles, rates, plots.SHARE, ticks),
    }


def levels(cache: Cache, period: Period) -> Plot:
    """Chart a cache's used space. Each column shows the most within its time, so that no peak is lost."""
    edges = period.edges(periods.SPACE_STEPS, 90)
    points = space.levels(cache, edges[0])
    moments = [at for at, _, _ in points]
    cuts = [max(bisect_right(moments, edge), 1) for edge in edges[:-1]] + [len(points)]
    columns = [points[left - 1 : right] for left, right in pairwise(cuts)]
    series = [
        Series("used", "Most used", [max(used for _, used, _ in rows) for rows in columns], "stack"),
        Series("capacity", "Capacity", [rows[-1][2] for rows in columns], "limit"),
    ]
    titles, ticks = _labels(edges)
    return plots.plot("levels", "Space over time", titles, series, ticks=ticks)


def space_by_team(colours: Mapping[Team, str], holdings: QuerySet[Holding], period: Period) -> Plot | None:
    """Chart each team's average space. Teams without a colour, as those that the user may not see, are added up."""
    edges = period.edges(periods.SPACE_STEPS, 90)
    sizes = reports.space_by_team(holdings, edges)
    series = [
        Series(colour, team.name, sizes.pop(team.id), "stack") for team, colour in colours.items() if team.id in sizes
    ]
    if sizes:
        series.append(Series("other", "Other teams", list(map(sum, zip(*sizes.values(), strict=True))), "stack"))
    titles, ticks = _labels(edges)
    return plots.plot("teams", "Space by team", titles, series, ticks=ticks) if series else None


def team_colours(user: User) -> dict[Team, str]:
    """Give a colour to those of the user's teams that hold the most now. No page's choices affect it."""
    rows = Share.objects.filter(cache__in=Cache.objects.visible_to(user)).values_list("team")
    held = dict(rows.annotate(Sum("bytes")))
    largest = sorted(Team.objects.visible_to(user), key=lambda team: (-held.get(team.id, 0), team.id))[:_TEAM_COLOURS]
    return {team: f"team{n}" for n, team in enumerate(sorted(largest, key=lambda team: team.id))}


def _labels(edges: Sequence[datetime]) -> tuple[list[str], list[str]]:
    """Return each column's title, and its label on the axis."""
    step, span = max(right - left for left, right in pairwise(edges)), edges[-1] - edges[0]
    clock = "%H:%M:%S" if step < timedelta(minutes=1) else "%H:%M"

    def title(left: datetime, right: datetime) -> str:
        last = right - timedelta.resolution
        if step < DAY:
            return f"{left:%d %b}, {left:{clock}} to {right:{clock}} UTC"
        return f"{left:%a %d %b %Y}" if left.date() == last.date() else f"{left:%d %b} to {last:%d %b %Y}"

    tick = clock if span <= DAY else "%a %H:%M" if span < 5 * DAY else "%d %b" if span <= 366 * DAY else "%b %Y"
    return [title(*pair) for pair in pairwise(edges)], [f"{edge:{tick}}" for edge in edges[:-1]]
