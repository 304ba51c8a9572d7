from typing import Any

import click

from warmset import _text
from warmset._cli.evictions import plan_lines
from warmset._cli.output import Result, listing, reported, say, when
from warmset._cli.where import where, where_options
from warmset._http import Hub
from warmset._progress import Meter
from warmset._waiting import all_ready, kept_remark, polling, run_job


@click.command()
@click.argument("ref")
@where_options
@click.option("--wait", is_flag=True, help="Stay until it is ready.")
@click.option("--dry-run", is_flag=True, help="Only show what it would fetch and evict.")
@reported
def warm(ref: str, cluster: str | None, cache: str | None, wait: bool, dry_run: bool) -> Result:
    """Cache a version near a cluster."""
    hub = Hub()
    if dry_run:
        plan = run_job(hub, "placements/preview/", f"Planning {ref}", ref=ref, **where(hub, cluster, cache))
        fetch = f"{plan['ref']} would fetch {_text.size(plan['to_fetch_bytes'])} of {_text.size(plan['bytes'])}."
        return Result(plan, [fetch, *plan["obstacle"].splitlines(), *plan_lines(plan, "evict")])
    placement = hub.post("placements/", ref=ref, **where(hub, cluster, cache))
    _warn_if_down(placement)
    if wait:
        placement = when_ready(hub, placement)
    state = f"{placement['ref']} is {placement['state']} on cache {placement['cache']}"
    if placement["state"] != "ready":
        return Result(placement, [f"{state}. Follow it with `warmset status`, or add --wait."])
    fetched = f"fetched {_text.size(placement['fetched_bytes'])} of {_text.size(placement['bytes'])}"
    return Result(placement, [f"{state} ({fetched}):", placement["path"]])


@click.command()
@click.argument("ref")
@click.argument("copies", type=click.IntRange(1))
@click.option("--cluster", metavar="NAME", help="[default: WARMSET_CLUSTER]")
@click.option("--wait", is_flag=True, help="Stay until all are ready.")
@reported
def replicate(ref: str, copies: int, cluster: str | None, wait: bool) -> Result:
    """Cache a hot version on several caches of a cluster. New runs are spread over them."""
    hub = Hub()
    found = hub.post("placements/replicas/", ref=ref, copies=copies, cluster=cluster or hub.settings.cluster)[
        "placements"
    ]
    found = [when_ready(hub, placement) for placement in found] if wait else found
    return Result(found, [f"{p['ref']} is {p['state']} on cache {p['cache']}." for p in found])


@click.command()
@click.argument("ref")
@where_options
@reported
def path(ref: str, cluster: str | None, cache: str | None) -> Result:
    """Print the folder of a ready version. It counts as use, but holds no lease."""
    hub = Hub()
    placement = hub.post("placements/path/", ref=ref, **where(hub, cluster, cache))
    _warn_if_down(placement)
    return Result(placement, [placement["path"]])


@click.command()
@click.option("--cluster", metavar="NAME", help="Only on this cluster's caches.")
@click.option("--cache", metavar="NAME", help="Only on this cache.")
@reported
def status(**only: Any) -> Result:
    """List what is cached where."""
    columns = {
        "VERSION": lambda row: row["ref"],
        "CACHE": lambda row: row["cache"],
        "STATE": _state,
        "SIZE": lambda row: _text.size(row["bytes"]),
        "LAST USED": lambda row: when(row["last_used_at"]),
        "STAYS": _stays,
    }
    result = listing(Hub().rows("placements/", **only), columns, "Nothing is cached. Try: warmset warm REF")
    remarks = [f"{row['ref']} on {row['cache']}: {remark}" for row in result.value if (remark := _remark(row))]
    return result._replace(lines=[*result.lines, *(line for remark in remarks for line in ["", *remark.split("\n")])])


def when_ready(hub: Hub, placement: dict[str, Any]) -> Any:
    with Meter() as meter:
        return next(p for p in polling(hub, f"placements/{placement['id']}/", placement) if all_ready([p], meter))


def _warn_if_down(placement: dict[str, Any]) -> None:
    if placement.get("cache_down"):
        say(f"Warning: cache {placement['cache']} is down. `warmset cache ls` says why.")


def _state(placement: dict[str, Any]) -> str:
    if placement["state"] == "ready" and placement.get("cache_down"):
        return "cache down"
    if placement["state"] != "filling" or not placement["bytes"]:
        return str(placement["state"])
    return f"filling {min(placement['progress']['done_bytes'] / placement['bytes'], 1):.0%}"


def _stays(placement: dict[str, Any]) -> str:
    if placement["pins"]:
        return "pinned by " + ", ".join(pin["user"] for pin in placement["pins"])
    return (
        "held: last copy"
        if placement["last_copy"]
        else placement["stale_at"] and f"until {when(placement['stale_at'])}"
    )


def _remark(placement: dict[str, Any]) -> str:
    if placement["damaged"]:
        return f"It is damaged. To mend it: warmset verify {placement['ref']} --cache {placement['cache']} --repair"
    failure, wait = (placement["error"] or {}).get("detail"), (placement["progress"] or {}).get("waiting_for")
    return f"{failure}{kept_remark(placement)}" if failure else str(wait or placement["hold"])


COMMANDS = [warm, replicate, path, status]
