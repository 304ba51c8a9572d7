"""The Celery worker. A message names a queue, and the task takes whatever slices are due in it."""

import logging
import os
import socket
import time
import warnings
from collections.abc import Sequence
from contextlib import closing
from typing import Any

from celery import bootsteps, signals
from django.conf import settings
from django.db import DatabaseError, close_old_connections, connection

from hub.actions.steps import STEPS
from hub.jobs import nudges
from hub.jobs.running import run_next
from hub.models import Cache
from hub.models.jobs import HUB_QUEUE

_TURN_SECONDS = 10  # Then a task goes to the back of the line, so that a worker's other queues are served too.

log = logging.getLogger(__name__)


def work(queues: Sequence[str] | None) -> None:
    """Without `queues`, it serves the hub and every cache, also those added later."""
    app = nudges.celery_app()
    app.task(name=nudges.TASK)(drain)
    if queues is None:
        app.steps["consumer"].add(_FollowCaches)
    signals.setup_logging.connect(_keep_our_logging)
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


def drain(queue: str) -> None:
    close_old_connections()
    deadline = time.monotonic() + _TURN_SECONDS
    while run_next(STEPS, [queue]):
        if time.monotonic() > deadline:
            nudges.nudge(queue)
            return


class _FollowCaches(bootsteps.StartStopStep):
    requires = ("celery.worker.consumer.tasks:Tasks",)
    _timer = None

    def start(self, consumer: Any) -> None:
        self._timer = consumer.timer.call_repeatedly(1.0, self._add_new_queues, (consumer,))

    def stop(self, consumer: Any) -> None:
        if self._timer:
            self._timer.cancel()

    def _add_new_queues(self, consumer: Any) -> None:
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


def _keep_our_logging(**_: Any) -> None:
    """That this signal has a receiver is what stops Celery from setting up its own."""
