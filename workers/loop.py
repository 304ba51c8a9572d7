import logging
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from django.db import DatabaseError, InterfaceError, connection

from hub.jobs.attempt import shutting_down

log = logging.getLogger(__name__)


def until_stopped(turn: Callable[[], bool | None], *, pause: float) -> None:
    """Call `turn` until SIGINT or SIGTERM, pausing unless it returns True."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: shutting_down.set())
    while not shutting_down.is_set():
        with outlasting_the_database():
            if not turn():
                time.sleep(pause)


@contextmanager
def outlasting_the_database() -> Iterator[None]:
    try:
        yield
    except (DatabaseError, InterfaceError) as error:
        log.warning("The database failed, and will be tried again: %s", error)
        connection.close()
        time.sleep(1)
