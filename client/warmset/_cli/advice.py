"""The `cache advise` command."""

from collections.abc import Iterator
from typing import Any

import click

from warmset import _text
from warmset._cli import complete
from warmset._cli.output import Result, local_time, prints_result, table
from warmset._http import Hub, url_segment
from warmset._waiting import run_job

_FIGURES = ["HIT RATE", "LAKE TRAFFIC", "WAITING", "RUNS WITHOUT DATA"]


@click.command()
@click.argument("name", shell_complete=complete.caches)
@click.option(
    "--capacity",
    "capacities",
    metavar="SIZE",
    multiple=True,
    help="A capacity to try. You can repeat this. [default: several around the working set]",
)
@click.option(
    "--stale-after",
    "stale_afters",
    metavar="DURATION",
    multiple=True,
    help="A stale-after value to try at the present capacity. You can repeat this. [default: half and double]",
)
@click.option("--since", metavar="DURATION", help="How far back to look, such as 90d. [default: all the history]")
@prints_result
def advise(name: str, **fields: Any) -> Result:
    """Recommend a capacity, from a replay of the history.

    It shows the hit rate, lake traffic and waiting that each capacity would have given. It changes nothing.

    \b
    Example:
      warmset cache advise dgx-a --capacity 2TB --capacity 4TB --since 90d
    """
    advice = run_job(Hub(), f"caches/{url_segment(name)}/advise/", f"Replaying {name}", **fields)
    return Result(advice, _lines(advice))


def _lines(advice: dict[str, Any]) -> Iterator[str]:
    if advice["runs"] or advice["working_set_bytes"]:
        period = f" since {local_time(advice['since'])}" if advice["runs"] else ""
        yield f"Replayed {_text.count(advice['runs'], 'run')} on cache {advice['cache']}{period}."
        yield f"The working set is {_text.size(advice['working_set_bytes'])}."
        for heading, curve, key, show in (
            ("CAPACITY", "curve", "capacity_bytes", _text.size),
            ("STALE AFTER", "stale_after_curve", "stale_after_seconds", _period),
        ):
            now = advice["current"][key]
            rows = [[show(point[key]) + " (now)" * (point[key] == now), *_figures(point)] for point in advice[curve]]
            yield from ["", *table([heading, *_FIGURES], rows)]
        check = [["what happened", *_figures(advice["actual"])], ["its replay", *_figures(advice["replayed"])]]
        yield from ["", *table(["CHECK", *_FIGURES], check), ""]
        yield from (f"Note: {note}" for note in advice["notes"])
    yield advice["recommendation"]


def _figures(point: dict[str, Any]) -> list[Any]:
    rate = f"{point['hit_rate']:.1%}" if point["hits"] + point["misses"] else None
    return [rate, _text.size(point["fetched_bytes"]), _text.duration(point["waited_seconds"]), point["unserved_runs"]]


def _period(seconds: int) -> str:
    length, unit = next(pair for pair in ((86400, "d"), (3600, "h"), (60, "m"), (1, "s")) if not seconds % pair[0])
    return f"{seconds // length}{unit}"
