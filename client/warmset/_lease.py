import logging
import os
import signal
import socket
import threading
from collections.abc import Sequence
from typing import Any

from warmset import _mounts
from warmset._errors import Unreachable, WarmsetError
from warmset._http import Hub
from warmset._progress import Meter
from warmset._waiting import all_ready, polling

log = logging.getLogger("warmset")


class Lease:
    """One caller's part in a run, renewed in the background. Once it has begun, losing the hub stops nothing."""

    def __init__(self, hub: Hub, **request: Any) -> None:
        self._hub = hub
        self._run = hub.post("runs/", default_cluster=hub.settings.cluster, host=socket.gethostname(), **request)
        self._route = f"runs/{self._run['id']}/"
        self._pid = os.getpid()
        self._ended = threading.Event()
        self.run_id: int = self._run["id"]
        self.inputs: dict[str, Any] = self._run["data"]  # As they were at the start.
        # The thread inherits the mask. Signals are the main thread's business.
        before = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        try:
            threading.Thread(target=self._renew, name="warmset-lease", daemon=True).start()
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)

    def folders(self, aliases: Sequence[str] | None = None, *, progress: bool = True) -> dict[str, str]:
        """Wait until these inputs, or all, are ready on this machine. By alias."""
        wanted = list(self.inputs if aliases is None else aliases)
        for alias in wanted:
            _mounts.require_mounted(self.inputs[alias])  # Before a wait that may take hours.
        with Meter(enabled=progress) as meter:
            answers = (run["data"] for run in polling(self._hub, self._route, self._run))
            inputs = next(data for data in answers if not wanted or all_ready([*data.values()], meter))
        for alias in wanted:
            _mounts.require_visible(inputs[alias])
        return {alias: inputs[alias]["path"] for alias in wanted}

    def finish(self, exit_code: int) -> None:
        if os.getpid() != self._pid:
            return  # A forked child that leaves the block must not end its parent's lease.
        self._ended.set()
        try:
            self._hub.post(self._route + "finish/", exit_code=exit_code, node=self._run["node"])
        except WarmsetError as error:
            log.warning(
                "warmset: the end of run %s was not recorded, so its lease will run out. %s", self.run_id, error
            )

    def _renew(self) -> None:
        usual = pause = min(self._run["lease_seconds"] / 3, 60)
        failing = False
        while not self._ended.wait(pause):
            try:
                self._hub.post(self._route + "heartbeat/", patience=0)
                pause, failing = usual, False
            except WarmsetError as error:
                if not failing and not self._ended.is_set():
                    log.warning("warmset: the lease of run %s was not renewed; the run goes on. %s", self.run_id, error)
                pause, failing = min(usual, 5) if isinstance(error, Unreachable) else usual, True
