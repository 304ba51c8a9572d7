from itertools import islice
from typing import Any

import click

from warmset._cli.output import Result, listing, reported, when
from warmset._http import Hub


@click.command()
@click.option("--user", metavar="NAME")
@click.option("--team", metavar="NAME")
@click.option("--action", help="Such as dataset.share, or dataset.")
@click.option("--subject", metavar="TEXT", help="Any part of it.")
@click.option("--since", metavar="DURATION")
@click.option("-n", "--limit", type=click.IntRange(1), default=50, show_default=True)
@reported
def audit(limit: int, **filters: Any) -> Result:
    """List changes and runs, newest first: your own, and those in the teams that you own."""
    columns = {
        "AT": lambda row: when(row["at"]),
        "BY": lambda row: row["user"] or "warmset",
        "ACTION": lambda row: row["action"],
        "SUBJECT": lambda row: row["subject"],
        "DETAILS": lambda row: " ".join(f"{key}={value}" for key, value in row["details"].items()),
    }
    return listing(islice(Hub().rows("audit/", limit=min(limit, 1000), **filters), limit), columns, "Nothing matches.")


COMMANDS = [audit]
