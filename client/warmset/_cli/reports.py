"""The `report` and `price` commands."""

from collections.abc import Callable
from typing import Any

import click

from warmset import _text
from warmset._cli.output import CommandClient, Result, listing, prints_result, table
from warmset._http import Hub

_WHEN = "a date in UTC, or a duration back from now"
_COLUMNS: dict[str, Callable[[Any], str]] = {
    "AVERAGE SPACE": lambda row: _text.size(row.average_bytes),
    "SPACE-HOURS": lambda row: f"{_text.size(row.byte_hours)}-h",
    "FETCHED": lambda row: _text.size(row.fetched_bytes),
    "EGRESS": lambda row: _text.size(row.egress_bytes),
    "AVOIDED": lambda row: _text.size(row.saved_bytes),
    "HIT RATE": lambda row: "" if row.hit_rate is None else f"{int(100 * row.hit_rate)}%",
    "WAITED": lambda row: _text.duration(row.waited_seconds),
}
_COSTS: dict[str, Callable[[Any], str]] = {
    "STORAGE COST": lambda row: f"{row.storage_cost:,.2f}",
    "EGRESS COST": lambda row: f"{row.egress_cost:,.2f}",
    "COST AVOIDED": lambda row: f"{row.saved_cost:,.2f}",
}


@click.command()
@click.option("--by", type=click.Choice(["team", "dataset", "cache"]), default="team", show_default=True)
@click.option("--since", metavar="WHEN", help=f"The start: {_WHEN}. [default: 30 days before the end]")
@click.option("--until", metavar="WHEN", help=f"The end: {_WHEN}. A date is included. [default: now]")
@prints_result
def report(**query: Any) -> Result:
    """Show totals of space, traffic, waiting and cost.

    It covers the datasets of your teams. Costs appear once an administrator has set prices.

    \b
    Example:
      warmset report --by dataset --since 2026-03-01 --until 2026-03-31
    """
    found = CommandClient().report(**query)
    period = f"{_utc(found.since)} to {_utc(found.until)} UTC"
    if not found.rows:
        return Result(found, [f"Nothing was cached or used from {period}."])
    columns = _COLUMNS | (_COSTS if found.currency else {})
    rows = [
        [(row.name or "Total") + " (removed)" * row.removed, *(cell(row) for cell in columns.values())]
        for row in (*found.rows, found.total)
    ]
    money = (
        f"Costs are in {found.currency}." if found.currency else "For costs, an administrator runs `warmset price set`."
    )
    return Result(found, [*table([found.by.upper(), *columns], rows), "", f"From {period}. {money}"])


@click.group()
def price() -> None:
    """Set the prices with which reports give costs.

    \b
    Example:
      warmset price set --egress 0.09 --storage 0.02
    """


@price.command("set")
@click.option("--egress", metavar="AMOUNT", help="The price of fetching one GB.")
@click.option("--storage", metavar="AMOUNT", help="The price of one GB on a cache, for a month.")
@click.option("--currency", metavar="CODE", help="Such as EUR. The first default is USD.")
@click.option("--since", metavar="WHEN", help=f"Replace the prices from then on: {_WHEN}.")
@prints_result
def set_prices(**fields: Any) -> Result:
    """Set prices, from this hour on.

    Earlier periods keep their prices. The very first prices apply to the past too.

    \b
    Example:
      warmset price set --egress 0.08 --since 2026-03-01
    """
    now = Hub().post("prices/", **fields)
    egress, storage = (f"{_amount(now[name])} {now['currency']}" for name in ("egress_per_gb", "storage_per_gb_month"))
    return Result(
        now, [f"From {_utc(now['since'])} UTC, egress costs {egress} a GB, and storage {storage} a GB a month."]
    )


@price.command("ls")
@prints_result
def list_prices() -> Result:
    """List the prices, oldest first.

    \b
    Example:
      warmset price ls
    """
    columns: dict[str, Callable[[Any], str]] = {
        "SINCE (UTC)": lambda row: _utc(row["since"]),
        "EGRESS PER GB": lambda row: _amount(row["egress_per_gb"]),
        "STORAGE PER GB-MONTH": lambda row: _amount(row["storage_per_gb_month"]),
        "CURRENCY": lambda row: row["currency"],
    }
    return listing(Hub().rows("prices/"), columns, "There are no prices. Set them with `warmset price set`.")


def _utc(timestamp: str) -> str:
    return timestamp[:16].replace("T", " ")


def _amount(number: float) -> str:
    return f"{number:f}".rstrip("0").rstrip(".")


COMMANDS = [report, price]
