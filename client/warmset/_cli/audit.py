"""The `audit` command."""

from itertools import islice
from typing import Any

import click

from warmset._cli import complete
from warmset._cli.output import Result, listing, local_time, prints_result
from warmset._http import Hub


@click.command()
@click.option("--user", metavar="NAME", help="Only entries by this user.")
@click.option("--team", metavar="NAME", help="Only entries in this team.", shell_complete=complete.teams)
@click.option("--action", help="Only this action, such as dataset.share, or dataset for all actions on datasets.")
@click.option("--subject", metavar="TEXT", help="Only entries whose subject contains this text.")
@click.option("--since", metavar="DURATION", help="Only entries this recent, such as 7d.")
@click.option("-n", "--limit", type=click.IntRange(1), default=50, show_default=True, help="How many entries to show.")
@prints_result
def audit(limit: int, **filters: Any) -> Result:
    """List recent changes and runs from the audit log.

    The newest come first. You see your own entries, and those of the teams that you own.

    \b
    Example:
      warmset audit --team vision --since 7d
    """
    columns = {
        "AT": lambda row: local_time(row["at"]),
        "BY": lambda row: row["user"] or "warmset",
        "ACTION": lambda row: row["action"],
        "SUBJECT": lambda row: row["subject"],
        "TEAM": lambda row: ",".join(row.get("teams") or filter(None, [row["team"]])),
        "DETAILS": lambda row: " ".join(f"{key}={value}" for key, value in row["details"].items() if key != "teams"),
    }
    return listing(islice(Hub().rows("audit/", limit=min(limit, 1000), **filters), limit), columns, "Nothing matches.")


COMMANDS = [audit]
