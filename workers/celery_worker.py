"""The Celery worker. A message names a queue, and the task takes whatever slices are due in it."""

import logging
import os
import socket
import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import redis
from celery import bootsteps, signals
from celery.worker import state
from django.conf import settings
from django.db import DatabaseError, close_old_connections, connection

from hub.actions.steps import STEPS
from hub.jobs import hangs, nudges
from hub.jobs.running import serve_next
from hub.models import Cache
from hub.models.jobs import HUB_QUEUE
from workers import memory, watchdog
from workers.loop import outlasting_the_database

_TURN_SECONDS = 10  # Then a task goes to the back of the line, so that a worker's other queues are served too.

log = logging.getLogger(__name__)


def work(queues: Sequence[str] | None, alive_file: Path | None) -> None:
    """Without `queues`, it serves the hub and every cache, also those added later."""
    app = nudges.celery_app()

    @app.task(name=nudges.TASK)
    def drain(queue: str) -> None:
        _drain(queue, queues)

    app.steps["consumer"].add(_StayAwake)
    if queues is None:
        app.steps["consumer"].add(_FollowCaches)
    if alive_file:
        app.steps["consumer"].add(type("_Touch", (_Periodic,), {"turn": lambda self, consumer: alive_file.touch()}))
    signals.setup_logging.connect(_keep_our_logging)
    signals.worker_process_init.connect(_start_watchdog)
    watchdog.start()
    # Ganesha needs root. Celery's objection to that is about pickle, which is not accepted here.
    warnings.filterwarnings("ignore", message="You're running the worker with superuser")
    names = queues or _all_queues()
    connection.close()  # The pool's processes must not inherit it.
    app.worker_main(
        [
            *("--quiet", "worker", "--without-gossip", "--without-mingle", "--without-heartbeat"),
            f"--concurrency={settings.WARMSET.workers}",
            f"--queues={','.join(names)}",
            f"--hostname={os.getpid()}@{socket.gethostname()}",
        ]
    )


def _drain(queue: str, served: Sequence[str] | None) -> None:
    close_old_connections()
    deadline = time.monotonic() + _TURN_SECONDS
    with outlasting_the_database(), hangs.watched(f"Taking work from {queue}"):
        while serve_next(STEPS, [queue], served):
            if time.monotonic() > deadline:
                nudges.nudge(queue)
                return
    memory.give_back()


class _Periodic(bootsteps.StartStopStep):
    """`turn` runs on the consumer's event loop, while that is connected."""

    turn: Callable[[Any], None]
    requires = ("celery.worker.consumer.tasks:Tasks",)
    seconds = 1.0
    _timer = None

    def start(self, consumer: Any) -> None:
        self._timer = consumer.timer.call_repeatedly(self.seconds, self.turn, (consumer,))

    def stop(self, consumer: Any) -> None:
        if self._timer:
            self._timer.cancel()

    shutdown = stop


class _StayAwake(_Periodic):
    """If Redis goes away during an acknowledgement, Celery stops listening for good, and notices nothing."""

    seconds = 2.0
    _strikes = 0

    def turn(self, consumer: Any) -> None:
        idle = len(state.reserved_requests) < settings.WARMSET.workers
        unheard = idle and nudges.are_waiting(queue.name for queue in consumer.task_consumer.queues)
        self._strikes = self._strikes + 1 if unheard else 0
        if self._strikes == 3:
            self._strikes = 0
            raise redis.ConnectionError("Messages wait, but none arrives.")  # Celery then connects anew.


class _FollowCaches(_Periodic):
    def turn(self, consumer: Any) -> None:
        try:
            with closing(connection):
                names = _all_queues()
        except DatabaseError as error:
            log.warning("New caches could not be looked up: %s", error)
            return
        for name in names:
            if not consumer.task_consumer.consuming_from(name):
                consumer.add_task_queue(name)


def _all_queues() -> list[str]:
    return [HUB_QUEUE, *(cache.queue for cache in Cache.objects.active())]


def _start_watchdog(**_: Any) -> None:
    watchdog.start()


def _keep_our_logging(**_: Any) -> None:
    """That this signal has a receiver is what stops Celery from setting up its own."""
