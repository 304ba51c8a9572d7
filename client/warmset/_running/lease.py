"""Starting a run, and keeping its data cached by sending heartbeats."""

import logging
import os
import socket
import sys
import threading
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from warmset._errors import Unreachable, WarmsetError
from warmset._http import Hub
from warmset._progress import ProgressDisplay
from warmset._retries import retry
from warmset._running import mlflow_inputs, nfs_mounts, provenance, ranks, slurm_env
from warmset._running.read_reports import ReadReports
from warmset._running.threads import start_without_signals
from warmset._waiting import all_ready, poll

log = logging.getLogger("warmset")
_KEY_RETRY_SECONDS = 20  # The hub takes 15 seconds to declare the nodes of a killed attempt dead.


def variable_name(alias: str, kind: str = "DATA") -> str:
    """Return the environment variable that holds an alias's folder, such as WARMSET_DATA_TRAIN."""
    return f"WARMSET_{kind}_{alias.upper().replace('-', '_')}"


class Lease:
    """One node's membership of a run, renewed by a background thread. After it starts, losing the hub is not fatal."""

    def __init__(
        self,
        hub: Hub,
        *,
        command: Sequence[str] | None = None,
        standalone: bool = False,
        before_fill: Callable[[dict[str, Any]], None] | None = None,
        **request: Any,
    ) -> None:
        """Start or join a run. `command` defaults to this program's. `standalone` ignores an enclosing Slurm job.

        `before_fill` gets each input that needs a fill, with its `ref`, `digest`, `cache` and `mount`. If it raises,
        neither the run nor the fill starts.
        """
        # Whether a scheduler may retry this node by itself. A key that Slurm supplies, just below, does not count.
        self.retried_alone = bool(request.get("key")) and ranks.is_retried_alone()
        request |= {} if standalone else slurm_env.join_fields(request)
        request |= provenance.collect(
            sys.orig_argv if command is None else command, request.get("params"), hub.settings.token
        )
        if request.get("outputs") and request.get("key") and (rank := ranks.current_rank(request.get("nodes"))):
            request |= {"rank": rank, "launch": ranks.launch_id()}
        self._hub = hub
        self.started = _start_checked(hub, request, before_fill) if before_fill else _start(hub, request)
        self.run_id: int = self.started["id"]
        self.node: int = self.started["node"]
        # Maps this caller's aliases to the run's, which can differ if it joined an existing run.
        self.aliases: dict[str, str] = self.started["aliases"]
        self.inputs = self._inputs_of(self.started)  # As they were at the start.
        self.ready_inputs: dict[str, Any] = {}  # As they were when `folders` returned.
        self.signals: list[str] = []  # The names of those that the node's command was sent.
        self.fingerprint: str | None = None  # Set once its command has succeeded, if that can be reused.
        self._error_code: str | None = None  # Why the node did not get its folders.
        self._route = f"runs/{self.run_id}/"
        self._pid = os.getpid()
        self._ended = threading.Event()
        self.reads = ReadReports(hub, self._route + "reads/", self.node)
        start_without_signals(self._renew, "warmset-lease")
        mlflow_inputs.record(self.inputs)

    @property
    def in_owner_process(self) -> bool:
        """Return False in a forked child, which must not end its parent's lease when it leaves a `with` block."""
        return os.getpid() == self._pid

    def folders(self, aliases: Sequence[str] | None = None, *, progress: bool = True) -> dict[str, str]:
        """Wait until these inputs, or all inputs, are readable on this machine. Return their folders by alias."""
        try:
            return self._wait_for_folders(list(self.inputs if aliases is None else aliases), progress=progress)
        except WarmsetError as error:
            self._error_code = error.code
            raise

    def _wait_for_folders(self, wanted: list[str], *, progress: bool) -> dict[str, str]:
        for alias in wanted:
            nfs_mounts.require_mounted(self.inputs[alias])  # Before a wait that may take hours.
        with ProgressDisplay(enabled=progress) as display:
            answers = poll(self._hub, self._route, self.started)
            self.ready_inputs = inputs = self._inputs_of(
                next(run for run in answers if not wanted or all_ready([*run["data"].values()], display))
            )
        for alias in wanted:
            nfs_mounts.require_visible(inputs[alias])
        return {alias: inputs[alias]["path"] for alias in wanted}

    def kill_report_command(self) -> list[str]:
        """Return the command that reports this node as killed. The guard appends the monotonic time of the kill."""
        return [sys.executable, "-m", "warmset._running.killed", str(self.run_id), str(self.node)]

    def finish(self, exit_code: int | None) -> None:
        """Record this node's exit code and stop renewing. If the hub cannot be told, only warn."""
        if not self.in_owner_process:
            return
        self.stop_renewing()
        report = partial(
            self._hub.post,
            self._route + "finish/",
            exit_code=exit_code,
            node=self.node,
            signals=self.signals or None,
            fingerprint=self.fingerprint,
        )
        try:
            try:
                report(error_code=self._error_code)
            except WarmsetError as error:
                if not self._error_code or error.code != "invalid_request":
                    raise
                report()  # An older hub has no such field.
        except WarmsetError as error:
            log.warning(
                "warmset: the end of run %s was not recorded, so its lease will run out. %s", self.run_id, error
            )
        self.reads.wait()

    def stop_renewing(self) -> None:
        self.reads.end()
        self._ended.set()

    def _inputs_of(self, run: dict[str, Any]) -> dict[str, Any]:
        return {own_alias: run["data"][run_alias] for own_alias, run_alias in self.aliases.items()}

    def _renew(self) -> None:
        interval, began, failing = self.started["heartbeat_seconds"], time.monotonic(), False
        # The hub asks for more heartbeats than the lease needs when it must tell concurrent nodes from retries. Most
        # nodes join early, so the first heartbeats are the most frequent.
        frequent = interval < min(self.started["lease_seconds"] / 3, 60)
        pause = 0 if frequent else interval
        while not self._ended.wait(pause):
            try:
                self._hub.post(self._route + "heartbeat/", node=self.node, retry_seconds=0)
                pause, failing = min(interval, 0.2 + (time.monotonic() - began) / 2) if frequent else interval, False
            except WarmsetError as error:
                if error.code == "run_finished":
                    if not self._ended.is_set():
                        log.warning("warmset: the data of run %s is no longer leased. %s", self.run_id, error)
                    return
                if not failing and not self._ended.is_set():
                    log.warning("warmset: the lease of run %s was not renewed; the run goes on. %s", self.run_id, error)
                pause, failing = min(interval, 5) if isinstance(error, Unreachable) else interval, True


def _start_checked(hub: Hub, request: dict[str, Any], before_fill: Callable[[dict[str, Any]], None]) -> dict[str, Any]:
    """Start a run. The hub asks for the check only if a fill is due, so a run on cached data takes one request."""
    mounted: set[str] = set()
    while True:
        try:
            return _start(hub, request | {"mounted": sorted(mounted)})
        except WarmsetError as error:
            if error.code != "mount_unconfirmed":
                raise
            inputs = error._reply["inputs"]
        for item in inputs:
            before_fill(item)
            mounted.add(item["cache"])


def _start(hub: Hub, request: dict[str, Any]) -> dict[str, Any]:
    """Start or join a run. A restarted job may have to wait until the hub sees that its earlier nodes are dead."""
    post = partial(hub.post, "runs/", default_cluster=hub.settings.cluster, host=socket.gethostname(), **request)
    seconds = _KEY_RETRY_SECONDS if request.get("outputs") and request.get("nodes") else 0
    return dict(retry(post, lambda error, _: 1 if error.code == "key_in_use" else None, seconds))
