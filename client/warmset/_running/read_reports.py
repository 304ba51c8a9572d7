"""Sending a node's read figures to the hub, from a thread. No failure here reaches the job."""

import logging
import threading
import time
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from warmset._http import Hub
from warmset._running.threads import start_without_signals

if TYPE_CHECKING:
    from warmset._running.mount_counters import MountCounters
    from warmset._running.read_counters import ReadCounters

_REPORT_SECONDS = 30
_FIRST_SAMPLE_SECONDS = 0.25
_LAST_REPORT_SECONDS = 2  # The longest that the end of a job waits for it.

log = logging.getLogger("warmset")


class ReadReports:
    """Each report has the totals so far, so a lost one costs nothing but freshness."""

    def __init__(self, hub: Hub, route: str, node: int) -> None:
        self._hub, self._route, self._node = hub, route, node
        self._counters: ReadCounters | None = None
        self._mounts: MountCounters | None = None
        self._began = time.monotonic()
        self._ended = threading.Event()
        self._thread: threading.Thread | None = None

    def counters(self) -> "ReadCounters":
        """Return the counters for the node's streaming readers and local copies."""
        from warmset._running.read_counters import ReadCounters

        self._counters = self._counters or ReadCounters()
        self._start()
        return self._counters

    def watch_program(self, folders: Iterable[str], *, in_this_process: bool) -> None:
        """Note that a program starts now, and measure its reads of those of these folders that are on NFS."""
        from warmset._running.mount_counters import MountCounters

        self._began = time.monotonic()
        try:
            self._mounts = MountCounters(folders, own_reads=in_this_process) or None
        except Exception as error:
            log.debug("warmset: the mount's counters cannot be read: %r", error)
        if self._mounts is not None:
            self._start()

    def end(self) -> None:
        """Begin the last report."""
        self._ended.set()

    def wait(self) -> None:
        # The garbage collector can end a stream's lease in any thread, including the one that reports.
        if self._thread and self._thread is not threading.current_thread():
            self._thread.join(_LAST_REPORT_SECONDS)

    def _start(self) -> None:
        try:
            self._thread = self._thread or start_without_signals(self._report_until_ended, "warmset-reads")
        except RuntimeError as error:
            log.debug("warmset: reads are not reported: %r", error)

    def _report_until_ended(self) -> None:
        pause, reported_at, ended = _FIRST_SAMPLE_SECONDS, time.monotonic(), False
        while not ended:
            ended, pause = self._ended.wait(pause), min(2 * pause, _REPORT_SECONDS)
            try:
                if self._mounts is not None:
                    self._mounts.sample()
                if ended or time.monotonic() - reported_at >= _REPORT_SECONDS:
                    reported_at = time.monotonic()
                    self._report()
            except Exception as error:
                log.debug("warmset: reads were not reported: %r", error)

    def _report(self) -> None:
        seconds, report = time.monotonic() - self._began, dict[str, Any]()
        for name, source in (("readers", self._counters), ("mounts", self._mounts)):
            if source is not None and any((figures := source.figures()).values()):
                # The reads of a local copy are not timed, and must not pass for reads that took no time.
                is_timed = name == "mounts" or figures["blocked_seconds"]
                report[name] = figures | {"seconds": seconds if is_timed else 0}
        if report:
            self._hub.post(self._route, node=self._node, retry_seconds=0, **report)
