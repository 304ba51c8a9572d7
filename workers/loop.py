import logging
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from django.db import DatabaseError, InterfaceError, connection

from caching import activity
from hub import full_database
from hub.jobs import hangs
from hub.jobs.attempt import shutting_down
from workers import watchdog

log = logging.getLogger(__name__)


def until_stopped(turn: Callable[[], bool | None], *, pause: float) -> None:
    """Call `turn` until SIGINT or SIGTERM, pausing unless it returns True."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: shutting_down.set())
    watchdog.start()
    with hangs.watched("The main loop"):
        while not shutting_down.is_set():
            activity.report()
            with outlasting_the_database():
                if not turn():
                    time.sleep(pause)


@contextmanager
def outlasting_the_database() -> Iterator[None]:
    try:
        yield
    except (DatabaseError, InterfaceError) as error:
        log.warning("The database failed, and will be tried again: %s", full_database.explain(error) or error)
        connection.close()
        time.sleep(1)
