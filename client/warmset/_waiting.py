"""Waiting for the hub's background work."""

import time
from collections.abc import Iterator
from typing import Any

from warmset import _text
from warmset._errors import WarmsetError, client_error
from warmset._http import LONG_RETRY_SECONDS, Hub
from warmset._progress import ProgressDisplay


def poll(hub: Hub, route: str, first: Any) -> Iterator[Any]:
    """Yield `first`, then the route's reply again and again. Polling slows over time, and speeds up near the end."""
    started, state = time.monotonic(), first
    while True:
        yield state
        pause = min(0.04 + (time.monotonic() - started) / 10, 1)
        items = state.get("data", {"": state}).values()
        left = [item["progress"]["seconds_left"] for item in items if item["progress"]]
        if left and None not in left:
            pause = min(pause, max(max(left) / 2, pause / 10))
        time.sleep(pause)
        state = hub.get(route, retry_seconds=LONG_RETRY_SECONDS)


def wait_for_job(hub: Hub, job: dict[str, Any], label: str, display: ProgressDisplay) -> Any:
    """Show a job's progress until it ends. Return its result, or raise its error."""
    for state in poll(hub, f"jobs/{job['id']}/", job):
        if state["state"] in ("done", "failed"):
            break
        display.show(label, state["progress"])
    if state["error"]:
        raise WarmsetError(state["error"]["detail"], state["error"]["code"])
    return state["result"]


def run_job(hub: Hub, route: str, label: str, *, progress: bool = True, **request: Any) -> Any:
    """Start a job by posting to `route`, wait for it, and return its result."""
    with ProgressDisplay(enabled=progress) as display:
        return wait_for_job(hub, hub.post(route, **request), label, display)


def change_access(hub: Hub, method: str, route: str, body: Any, *, progress: bool = True) -> Any:
    """Send a request that changes who may read what, and wait until the caches enforce the change."""
    changed = hub.send(method, route, body)
    if job := changed.pop("job", None):
        with ProgressDisplay(enabled=progress) as display:
            wait_for_job(hub, job, "Updating the caches", display)
    return changed


def wait_until_ready(hub: Hub, placement: dict[str, Any], *, progress: bool = True) -> Any:
    """Return a placement once it is ready, and any moved files have left its seed. Raise if it cannot be ready."""
    with ProgressDisplay(enabled=progress) as display:
        states = poll(hub, f"placements/{placement['id']}/", placement)
        return next(p for p in states if all_ready([p], display) and (not p.get("seed") or p["seed"]["done"]))


def wait_for_packs(hub: Hub, placement: dict[str, Any], *, progress: bool = True) -> Any:
    """Return a ready placement once its packs are ready too. Raise if they cannot be."""
    with ProgressDisplay(enabled=progress) as display:
        for found in poll(hub, f"placements/{placement['id']}/", placement):
            packs = found["packs"] or {"state": "removing"}
            if packs["state"] not in ("waiting", "building"):
                break
            if packs["progress"]:
                display.show(f"Packing {found['ref']}", packs["progress"])
    if packs["state"] == "failed":
        raise WarmsetError(packs["error"]["detail"], packs["error"]["code"])
    if packs["state"] != "ready":
        raise client_error(f"The packs of {found['ref']} were evicted before they were done. Try again.", "evicted")
    return found


def all_ready(placements: list[dict[str, Any]], display: ProgressDisplay) -> bool:
    """Return whether all placements are ready, and show the progress of the rest. Raise if one cannot be."""
    for placement in placements:
        if placement["state"] == "failed":
            raise WarmsetError(placement["error"]["detail"] + kept_files_note(placement), placement["error"]["code"])
        if placement["state"] == "evicted":
            raise client_error(f"{placement['ref']} was evicted before it could be used. Try again.", "evicted")
        if placement.get("advice"):
            display.conclude(f"Caching {placement['ref']}", placement["advice"])
    waiting = [placement for placement in placements if not placement["path"] and not placement.get("part")]
    for placement in waiting:
        if placement["progress"]:
            display.show(f"Caching {placement['ref']}", placement["progress"])
    return not waiting


def kept_files_note(placement: dict[str, Any]) -> str:
    """Return a line that says how much of a failed fill is kept, or "" if nothing is."""
    if not (kept := placement.get("kept_bytes")):
        return ""
    kept_size, total_size = _text.size(kept), _text.size(placement["bytes"])
    kept_size = "Nearly all" if kept_size == total_size and kept < placement["bytes"] else kept_size
    return f"\n{kept_size} of {total_size} is kept, and will not be fetched again."
