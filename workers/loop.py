import logging
import signal
import time
from collections.abc import Callable

from django.db import DatabaseError, InterfaceError, connection

from hub.jobs.attempt import shutting_down

log = logging.getLogger(__name__)


def until_stopped(turn: Callable[[], bool | None], *, pause: float) -> None:
    """Call `turn` until SIGINT or SIGTERM, pausing unless it returns True. It outlasts the database's absence."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: shutting_down.set())
    while not shutting_down.is_set():
        try:
            if not turn():
                time.sleep(pause)
        except (DatabaseError, InterfaceError) as error:
            log.warning("The database failed, and will be tried again: %s", error)
            connection.close()
            time.sleep(1)
