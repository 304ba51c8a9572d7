"""Charts with axes and tooltips, for `charts/plot.html`. They are laid out in a box of 100 by 100 units."""

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

from caching.units import format_duration, format_size

_MAX_TICKS = 5
_SIZE_STEPS = (1, 2, 3, 4, 6, 10, 16, 20, 30, 40, 60, 100, 160, 200, 300, 400, 600, 1024, 2048)
_TIME_STEPS = (2, 10, 30, 120, 600, 1800, 7200, 21600, 43200)


@dataclass(frozen=True)
class Series:
    """One value for each column, or None where there is none. `kind` is the class in charts.css that gives its colour.

    Bars stand side by side, and stacks on top of each other. A limit is a dashed line.
    """

    kind: str
    label: str
    values: Sequence[float | None]
    shape: Literal["line", "bars", "stack", "limit"] = "line"


@dataclass(frozen=True)
class Scale:
    words: Callable[[float], str]
    round_up: Callable[[float], float]  # To a value that makes a tidy label, and whose half does too.


def _round_up_size(size: float) -> float:
    unit = 1024 ** int(math.log(max(size, 1024), 1024))
    return float(unit * next(n for n in _SIZE_STEPS if n * unit >= size))


def _round_up_time(seconds: float) -> float:
    return next((n for n in _TIME_STEPS if n >= seconds), 172800 * math.ceil(seconds / 172800))


BYTES = Scale(lambda size: format_size(round(size)), _round_up_size)
SHARE = Scale(lambda share: f"{int(share * 100)}%", lambda _: 1)
SECONDS = Scale(format_duration, _round_up_time)


@dataclass(frozen=True)
class Spot:
    """The column that a pointer or the keyboard can choose. `tip` is for charts.js, and `words` for screen readers."""

    x: str
    width: str
    tip: str
    words: str


@dataclass(frozen=True)
class Plot:
    id: str
    name: str
    series: Sequence[Series]
    paths: list[tuple[str, str]]  # Classes and outline.
    spots: list[Spot]
    marks: list[str]  # The labels of the vertical axis, from the top.
    ticks: list[tuple[str, str]]  # The labels of the horizontal axis, each after its position.


def plot(
    plot_id: str,
    name: str,
    titles: Sequence[str],
    series: Sequence[Series],
    scale: Scale = BYTES,
    ticks: Sequence[str] = (),
) -> Plot:
    """Lay out columns of equal width. `titles` head their tooltips, and `ticks` are shorter ones for the axis."""
    width, floors = 100 / len(titles), [0.0] * len(titles)
    stacks, bars = ([each for each in series if each.shape == shape] for shape in ("stack", "bars"))
    totals = [sum(each.values[n] or 0 for each in stacks) for n in range(len(titles))]
    most = max([*totals, *(value or 0 for each in series if each.shape != "limit" for value in each.values)])
    # A limit far above the rest would flatten it, so it is left off the scale.
    limits = [value or 0 for each in series if each.shape == "limit" for value in each.values]
    top = scale.round_up(max([most, *(limit for limit in limits if limit <= 4 * most)]))

    def y(value: float) -> str:
        return f"{100 - 100 * value / top:.2f}"

    def box(left: float, right: float, low: float, high: float) -> str:
        return f"M{left * width:.2f} {y(low)}V{y(high)}H{right * width:.2f}V{y(low)}Z"

    paths, drawn = [], []
    for each in series:
        points = [(n, value) for n, value in enumerate(each.values) if value is not None and value <= top]
        if each.shape == "stack":
            outline = "".join(box(n, n + 1, floors[n], floors[n] + value) for n, value in points if value)
            floors = [floor + (value or 0) for floor, value in zip(floors, each.values, strict=True)]
        elif each.shape == "bars":
            part = 0.7 / len(bars)
            left = 0.15 + part * bars.index(each)
            outline = "".join(box(n + left, n + left + 0.9 * part, 0, value) for n, value in points if value > 0)
        elif each.shape == "limit":
            runs = ([point for _, point in run] for _, run in groupby(enumerate(points), lambda p: p[1][0] - p[0]))
            outline = "".join(
                f"M{run[0][0] * width:.2f} {y(run[0][1])}" + "".join(f"V{y(v)}H{(n + 1) * width:.2f}" for n, v in run)
                for run in runs
            )
        else:
            places = [f"{(n + 0.5) * width:.2f} {y(value)}" for n, value in points]
            outline = "M" + "L".join(places) if places else ""
            paths.append((f"dots {each.kind}", "".join(f"M{place}h0" for place in places)))
        paths.append((f"{each.shape} {each.kind}", outline))
        if outline or each.shape != "limit":
            drawn.append(each)
    spots = [_spot(n, width, title, series, scale) for n, title in enumerate(titles)]
    step, labels = math.ceil(len(titles) / _MAX_TICKS), ticks or titles
    axis = [(f"{(n + 0.5) * width:.2f}", labels[n]) for n in range(step // 2, len(titles), step)]
    marks = [scale.words(value) for value in (top, top / 2, 0)]
    return Plot(plot_id, name, drawn, [path for path in paths if path[1]], spots, marks, axis)


def _spot(column: int, width: float, title: str, series: Sequence[Series], scale: Scale) -> Spot:
    rows = [
        (each.kind, each.label, "none" if (value := each.values[column]) is None else scale.words(value))
        for each in series
    ]
    words = ". ".join([title, *(f"{label}: {value}" for _, label, value in rows)])
    return Spot(f"{column * width:.2f}", f"{width:.2f}", json.dumps([title, rows]), words)
