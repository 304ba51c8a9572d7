from typing import Any

import click

from warmset import _text
from warmset._cli.output import Result, reported, table
from warmset._http import Hub


@click.command()
@click.option("--since", metavar="DURATION", default="7d", show_default=True)
@click.option("--cache", metavar="NAME")
@click.option("--team", metavar="NAME")
@click.option("--dataset", metavar="TEAM/NAME")
@reported
def usage(**query: Any) -> Result:
    """Show space, hits, and traffic by dataset. --json gives each hour."""
    hours = list(Hub().rows("usage/", **query))
    groups: dict[tuple[str, str], list[dict[str, Any]]] = {}
    for hour in hours:
        groups.setdefault((hour["dataset"], hour["cache"]), []).append(hour)
    rows = [
        [
            *key,
            _text.size(max(hour["space_bytes"] for hour in group)),
            *(sum(hour[name] for hour in group) for name in ("hits", "misses")),
            *(_text.size(sum(hour[name] for hour in group)) for name in ("fetched_bytes", "saved_bytes")),
        ]
        for key, group in sorted(groups.items())
    ]
    headings = ["DATASET", "CACHE", "MOST SPACE", "HITS", "MISSES", "FETCHED", "NOT FETCHED"]
    return Result(hours, table(headings, rows) or ["Nothing was cached or used in that time."])


COMMANDS = [usage]
