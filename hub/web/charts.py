"""Bars that divide a whole. They use SVG attributes only, because the content security policy forbids inline styles."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from caching.units import format_size
from hub.reads.space import DatasetSpace

_NARROWEST = 0.4


@dataclass(frozen=True)
class Segment:
    """One block of a stacked bar. `x` and `width` are percentages of the chart's width."""

    kind: str
    label: str
    size: int
    x: float
    width: float

    @property
    def tip(self) -> str:
        """Return its tooltip, as charts.js reads it."""
        return json.dumps(["", [[self.kind, self.label, format_size(self.size)]]])


def stacked(amounts: Iterable[tuple[str, str, int]], whole: int = 0, start: int = 0) -> list[Segment]:
    """Lay out `(kind, label, size)` amounts side by side."""
    rows, segments = list(amounts), []
    whole = max(whole, sum(size for _, _, size in rows), 1)
    for kind, label, size in rows:
        segments.append(Segment(kind, label, size, round(100 * start / whole, 2), round(100 * size / whole, 2)))
        start += size
    return segments


def icicle(
    teams: Sequence[DatasetSpace], datasets: Sequence[DatasetSpace], colours: Mapping[str, str]
) -> dict[str, Any]:
    """Lay out three rows: teams, their datasets, and each dataset's own and shared bytes.

    Very narrow blocks are left out.
    """
    whole, start = sum(team.total for team in teams), 0
    middle: list[Segment] = []
    bottom: list[Segment] = []
    for team in teams:
        colour = colours.get(team.team, "other")
        own = [item for item in datasets if item.team == team.team and 100 * item.total > _NARROWEST * whole]
        middle += stacked(((colour, item.dataset.partition("/")[2], item.total) for item in own), whole, start)
        kinds = (((colour, "Own", item.own), (f"{colour} shared", "Shared", item.shared)) for item in own)
        bottom += stacked((amount for pair in kinds for amount in pair), whole, start)
        start += team.total
    top = stacked((colours.get(team.team, "other"), team.team or "Other teams", team.total) for team in teams)
    return {"top": top, "middle": middle, "bottom": bottom}
