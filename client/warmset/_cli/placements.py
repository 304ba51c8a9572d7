from collections.abc import Callable
from typing import Any

import click

from warmset import _text
from warmset._cli.output import Result, listing, reported, when
from warmset._http import Hub
from warmset._progress import Meter
from warmset._waiting import all_ready, polling


def where_options(command: Callable[..., Any]) -> Callable[..., Any]:
    cluster = click.option("--cluster", metavar="NAME", help="[default: WARMSET_CLUSTER]")
    return cluster(click.option("--cache", metavar="NAME", help="One cache, in place of a cluster.")(command))


def where(hub: Hub, cluster: str | None, cache: str | None) -> dict[str, Any]:
    return {"cluster": cluster or (None if cache else hub.settings.cluster), "cache": cache}


@click.command()
@click.argument("ref")
@where_options
@click.option("--wait", is_flag=True, help="Stay until it is ready.")
@reported
def warm(ref: str, cluster: str | None, cache: str | None, wait: bool) -> Result:
    """Cache a version near a cluster."""
    hub = Hub()
    placement = hub.post("placements/", ref=ref, **where(hub, cluster, cache))
    if wait:
        with Meter() as meter:
            placement = next(
                p for p in polling(hub, f"placements/{placement['id']}/", placement) if all_ready([p], meter)
            )
    state = f"{placement['ref']} is {placement['state']} on cache {placement['cache']}"
    if placement["state"] != "ready":
        return Result(placement, [f"{state}. Follow it with `warmset status`, or add --wait."])
    fetched = f"fetched {_text.size(placement['fetched_bytes'])} of {_text.size(placement['bytes'])}"
    return Result(placement, [f"{state} ({fetched}):", placement["path"]])


@click.command()
@click.argument("ref")
@where_options
@reported
def path(ref: str, cluster: str | None, cache: str | None) -> Result:
    """Print the folder of a ready version. It counts as use, but holds no lease."""
    hub = Hub()
    placement = hub.post("placements/path/", ref=ref, **where(hub, cluster, cache))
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
    }
    result = listing(Hub().rows("placements/", **only), columns, "Nothing is cached. Try: warmset warm REF")
    remarks = [f"{row['ref']} on {row['cache']}: {remark}" for row in result.value if (remark := _remark(row))]
    return result._replace(lines=[*result.lines, *(line for remark in remarks for line in ["", *remark.split("\n")])])


def _state(placement: dict[str, Any]) -> str:
    if placement["state"] != "filling" or not placement["bytes"]:
        return str(placement["state"])
    return f"filling {min(placement['progress']['done_bytes'] / placement['bytes'], 1):.0%}"


def _remark(placement: dict[str, Any]) -> str:
    return str((placement["error"] or {}).get("detail") or (placement["progress"] or {}).get("waiting_for") or "")


COMMANDS = [warm, path, status]
