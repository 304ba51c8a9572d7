"""A run's output folders, from their making to a version that is ready in the cache."""

import json
import os
import shlex
import shutil
import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from warmset import _push
from warmset._errors import WarmsetError
from warmset._http import PATIENCE_WHILE_WAITING, Hub
from warmset._lease import Lease
from warmset._progress import Meter
from warmset._waiting import all_ready, polling

Say = Callable[[str], None]

_FORMAT = 1
_TICKET = ".warmset-run.json"  # Written once the command has succeeded, and not before.


class Outputs:
    def __init__(self, hub: Hub, datasets: Mapping[str, str], scratch: str | os.PathLike[str] | None) -> None:
        self._hub, self._datasets = hub, dict(datasets)
        if scratch:
            os.makedirs(scratch, exist_ok=True)
        self.top = Path(tempfile.mkdtemp(prefix="warmset-output-", dir=scratch)).absolute()
        self.folders = {alias: self.top / alias for alias in datasets}

    def create(self) -> None:
        """Once the hub has accepted the aliases, which makes them safe as names."""
        for folder in self.folders.values():
            folder.mkdir()

    def publish(self, lease: Lease, say: Say, warn: Say, *, progress: bool = True) -> dict[str, Any]:
        """The node stays unfinished until its files are in, so that it can still be resumed."""
        ticket = {"format": _FORMAT, "url": self._hub.settings.url, "run": lease.run_id, "node": lease.node}
        ticket["outputs"], again = self._datasets, _how_to_resume(self.top)
        try:
            (self.top / _TICKET).write_text(json.dumps(ticket))
        except OSError:  # The command may have filled the disk, which is no reason not to upload.
            again = f"The output is kept in {self.top}. Upload each of its folders with `warmset push`."
        try:
            return _publish(self._hub, self.top, ticket, again, say, warn, progress)
        finally:
            lease.stop_renewing()

    def abandon(self, warn: Say) -> None:
        """After a failure. What was written may have taken hours, so only empty folders go."""
        for folder in (*(self.top.iterdir() if self.top.is_dir() else ()), self.top):
            with suppress(OSError):
                folder.rmdir()
        if self.top.exists():
            warn(f"Nothing was published. What the command wrote is in {self.top}.")


def resume(hub: Hub, top: Path, say: Say) -> dict[str, Any]:
    return _publish(hub, top, _ticket_in(top, hub), _how_to_resume(top), say, say, progress=True)


def _how_to_resume(top: Path) -> str:
    return f"The output is kept. To resume: warmset publish {shlex.quote(str(top))}"


def _publish(
    hub: Hub, top: Path, ticket: dict[str, Any], again: str, say: Say, warn: Say, progress: bool
) -> dict[str, Any]:
    """Upload what the store lacks, and if this is the last node, wait for the versions. Returns the run."""
    try:
        with Meter(enabled=progress) as meter:
            run = _hand_in(hub, top, ticket, meter)
            _await_copies(hub, run, meter, warn)
    except (WarmsetError, OSError) as error:
        raise WarmsetError(f"{error}\n{again}", getattr(error, "code", "failed")) from None
    except (KeyboardInterrupt, SystemExit):
        warn(again)
        raise
    for alias, output in run["outputs"].items():
        (say if output["ref"] else warn)(_news(run, alias, output))
    if run["nodes"] < (run["expected_nodes"] or 0) and run["state"] != "failed":
        warn(
            f"Only {run['nodes']} of {run['expected_nodes']} nodes have joined so far, so {top} is kept. "
            "If this is the only one with an output, push that folder, and next time give --nodes 1."
        )
    else:
        shutil.rmtree(top, ignore_errors=True)
    return run


def _ticket_in(top: Path, hub: Hub) -> dict[str, Any]:
    try:
        ticket = json.loads((top / _TICKET).read_bytes())
        known, url = ticket["format"] == _FORMAT and ticket.keys() >= {"run", "node", "outputs"}, ticket["url"]
    except (OSError, ValueError, KeyError, TypeError):
        known = False
    if not known:
        detail = f"{top} is not the output of a command that succeeded. To upload any folder, use `warmset push`."
        raise WarmsetError(detail, "not_an_output")
    if url != hub.settings.url:
        raise WarmsetError(f"{top} belongs to a run on {url}. Set WARMSET_URL to that.", "not_an_output")
    return dict(ticket)


def _hand_in(hub: Hub, top: Path, ticket: dict[str, Any], meter: Meter) -> dict[str, Any]:
    route, uploads = f"runs/{ticket['run']}/", {}
    before = hub.get(route, patience=PATIENCE_WHILE_WAITING / 10)["outputs"]
    for alias, dataset in ticket["outputs"].items():
        if before[alias]["state"] in ("waiting", "failed"):
            push, pages, _ = _push.upload(hub, str(top / alias), (), meter, dataset=dataset, skip_invalid=False)
            uploads[alias] = {"push": push, "pages": pages}
    first = hub.post(route + "outputs/", node=ticket["node"], uploads=uploads, patience=PATIENCE_WHILE_WAITING)
    run = next(r for r in polling(hub, route, first) if all(o["state"] != "publishing" for o in r["outputs"].values()))
    for output in run["outputs"].values():
        if output["state"] == "failed":
            raise WarmsetError(output["error"]["detail"], output["error"]["code"])
    return dict(run)


def _await_copies(hub: Hub, run: dict[str, Any], meter: Meter, warn: Say) -> None:
    """The version is safe by now, so a cache's trouble is only told."""
    for output in filter(lambda output: output["ref"], run["outputs"].values()):
        try:
            if not output["placement"]:
                raise WarmsetError((output["error"] or {}).get("detail", "Warm it."))
            route = f"placements/{output['placement']}/"
            next(p for p in polling(hub, route, hub.get(route)) if all_ready([p], meter))
        except WarmsetError as error:
            warn(f"Warning: {output['ref']} is published, but not cached on {run['cluster']}. {error}")


def _news(run: dict[str, Any], alias: str, output: dict[str, Any]) -> str:
    if output["ref"]:
        return f"Published {alias} as {output['ref']}."
    if output["state"] == "dropped":
        return f"Output {alias} is not published, since another node of run {run['id']} has failed."
    return f"Output {alias} is uploaded, and will be published when every node of run {run['id']} has succeeded."
