"""Waiting for the hub's background work."""

import time
from collections.abc import Iterator
from typing import Any

from warmset import _text
from warmset._errors import WarmsetError
from warmset._http import PATIENCE_WHILE_WAITING, Hub
from warmset._progress import Meter


def polling(hub: Hub, route: str, first: Any) -> Iterator[Any]:
    """`first`, then the route's answer again and again: less often as time passes, and more often near the end."""
    started, state = time.monotonic(), first
    while True:
        yield state
        pause = min(0.04 + (time.monotonic() - started) / 10, 1)
        items = state.get("data", {"": state}).values()
        left = [item["progress"]["seconds_left"] for item in items if item["progress"]]
        if left and None not in left:
            pause = min(pause, max(max(left) / 2, pause / 10))
        time.sleep(pause)
        state = hub.get(route, patience=PATIENCE_WHILE_WAITING)


def wait_for_job(hub: Hub, job: dict[str, Any], label: str, meter: Meter) -> Any:
    """Returns its result."""
    for state in polling(hub, f"jobs/{job['id']}/", job):
        if state["state"] in ("done", "failed"):
            break
        meter.show(label, state["progress"])
    if state["error"]:
        raise WarmsetError(state["error"]["detail"], state["error"]["code"])
    return state["result"]


def run_job(hub: Hub, route: str, label: str, **request: Any) -> Any:
    with Meter() as meter:
        return wait_for_job(hub, hub.post(route, **request), label, meter)


def in_force(hub: Hub, method: str, route: str, body: Any) -> Any:
    """Change who may read what, and wait until the caches enforce it."""
    changed = hub.send(method, route, body)
    if job := changed.pop("job", None):
        with Meter() as meter:
            wait_for_job(hub, job, "Updating the caches", meter)
    return changed


def all_ready(placements: list[dict[str, Any]], meter: Meter) -> bool:
    """Shows those that are not, and raises for one that has failed."""
    for placement in placements:
        if placement["state"] == "failed":
            raise WarmsetError(placement["error"]["detail"] + kept_remark(placement), placement["error"]["code"])
        if placement["state"] == "evicted":
            raise WarmsetError(f"{placement['ref']} was evicted before it could be used. Try again.", "evicted")
    waiting = [placement for placement in placements if not placement["path"]]
    for placement in waiting:
        if placement["progress"]:
            meter.show(f"Caching {placement['ref']}", placement["progress"])
    return not waiting


def kept_remark(placement: dict[str, Any]) -> str:
    """A line to add to the message about a failed fill."""
    if not (kept := placement.get("kept_bytes")):
        return ""
    part, whole = _text.size(kept), _text.size(placement["bytes"])
    part = "Nearly all" if part == whole and kept < placement["bytes"] else part
    return f"\n{part} of {whole} is kept, and will not be fetched again."
