"""Holding, releasing and checking what is cached."""

from collections.abc import Iterator
from typing import Any

import click

from warmset import _text
from warmset._cli.output import Result, reported, table
from warmset._cli.where import where, where_options
from warmset._http import Hub
from warmset._waiting import kept_remark, polling, run_job


@click.command()
@click.argument("ref")
@where_options
@click.option("--reason", help="For whoever wonders why it is still there.")
@click.option("--until", metavar="DATE", help="Such as 2031-03-03, or a duration such as 7d.")
@reported
def pin(cluster: str | None, cache: str | None, **request: Any) -> Result:
    """Warm a version, and keep it from being evicted."""
    hub = Hub()
    placement = hub.post("placements/pin/", **request, **where(hub, cluster, cache))
    return Result(placement, [f"{placement['ref']} is pinned on cache {placement['cache']}, and {placement['state']}."])


@click.command()
@click.argument("ref")
@where_options
@reported
def unpin(ref: str, cluster: str | None, cache: str | None) -> Result:
    """Remove your pin."""
    hub = Hub()
    placement = hub.post("placements/unpin/", ref=ref, **where(hub, cluster, cache))
    others = ", ".join(other["user"] for other in placement["pins"])
    return Result(
        placement, [f"Unpinned {placement['ref']}." + (f" It is still pinned by {others}." if others else "")]
    )


@click.command()
@click.argument("ref")
@where_options
@click.option(
    "--force", is_flag=True, help="Even if it is pinned, or the last copy; for administrators, even if in use."
)
@reported
def evict(ref: str, cluster: str | None, cache: str | None, force: bool) -> Result:
    """Remove a version from a cache, or the files kept from its failed fill. It stays in the catalog."""
    hub = Hub()
    result = run_job(hub, "placements/evict/", f"Evicting {ref}", ref=ref, force=force, **where(hub, cluster, cache))
    return Result(result, [f"Evicted {result['ref']} from cache {result['cache']}."])


@click.command()
@click.argument("ref")
@where_options
@reported
def cancel(ref: str, cluster: str | None, cache: str | None) -> Result:
    """Stop a fill. What it has fetched is kept for a while, and `warm` goes on from there.

    Files that are on their way get a few seconds to arrive.
    """
    hub = Hub()
    first = hub.post("placements/cancel/", ref=ref, **where(hub, cluster, cache))
    # While it is cleaning up it shows the cancellation as its error.
    placement = next(
        p for p in polling(hub, f"placements/{first['id']}/", first) if p["state"] == "failed" or not p["error"]
    )
    done = f"Cancelled the fill of {placement['ref']} on cache {placement['cache']}.{kept_remark(placement)}"
    return Result(placement, done.splitlines())


@click.command()
@click.argument("ref")
@where_options
@click.option("--repair", is_flag=True, help="Fetch damaged files again, and mend every version that shares them.")
@reported
def verify(ref: str, cluster: str | None, cache: str | None, repair: bool) -> Result:
    """Check the cached bytes. Exits 1 if damage remains."""
    hub = Hub()
    found = run_job(hub, "placements/verify/", f"Checking {ref}", ref=ref, repair=repair, **where(hub, cluster, cache))
    lines = [f"{kind}: {path}" for kind in ("repaired", "damaged") for path in found[kind]]
    lines += found["advice"].splitlines()
    if not found["complete"]:
        lines.append("The check stopped at that many. Evict the version and warm it again.")
    elif found["damaged"]:
        lines.append(f"{found['ref']} has {_text.count(len(found['damaged']), 'damaged file')}.")
        lines += [] if repair else [f"To mend it: warmset verify {found['ref']} --cache {found['cache']} --repair"]
    else:
        lines.append(f"{found['ref']} is sound on cache {found['cache']}: {_text.count(found['files'], 'file')}.")
    return Result(found, lines, 1 if found["damaged"] or not found["complete"] else 0)


@click.command()
@click.argument("ref")
@reported
def keep(ref: str) -> Result:
    """Copy a version into the hub's store, so that it no longer needs its source."""
    kept = run_job(Hub(), "versions/keep/", f"Saving {ref}", ref=ref)
    return Result(
        kept, [f"{kept['ref']} is in the store: {_text.count(kept['files'], 'file')}, {_text.size(kept['bytes'])}."]
    )


def plan_lines(plan: dict[str, Any], evict: str) -> Iterator[str]:
    rows = [[evict, row["ref"], _text.size(row["frees_bytes"]), row["reason"]] for row in plan["evict"]]
    rows += [["keep", row["ref"], None, row["reason"]] for row in plan["keep"]]
    yield from table(["PLAN", "VERSION", "FREES", "REASON"], rows)


COMMANDS = [pin, unpin, evict, cancel, verify, keep]
