"""Keeping a running NFS server's exports in step with the hub's access rules."""

import logging
import signal
import threading
import time
from collections.abc import Callable
from typing import NoReturn

from caching.nfs.ganesha import Door, Ganesha
from hub.actions import gates
from hub.models import Cache
from hub.reads.sharing import doors_of
from workers.loop import outlasting_the_database

_REPORT_SECONDS = 4

log = logging.getLogger(__name__)


class Rules:
    """While the database is away, the server keeps the rules that it has, also across its own restarts."""

    def __init__(self, cache: Cache, server: Ganesha, send: Callable[[int], None]) -> None:
        self._cache, self._server, self._send = cache, server, send
        self._lock = threading.Lock()
        self._revision = self._current_revision()
        self._wanted = self._served = self._doors()
        gates.report(cache.id, self._revision)

    def command(self) -> list[str]:
        """Before each start of the server."""
        with self._lock:
            self._served = self._wanted
            return self._server.prepare(list(self._served.values()))

    def follow(self) -> NoReturn:
        reported_at = 0.0
        while True:
            time.sleep(0.1)
            try:
                with outlasting_the_database():
                    if (revision := self._current_revision()) != self._revision:
                        self._enforce(self._doors())
                        self._revision, reported_at = revision, 0
                    if time.monotonic() - reported_at > _REPORT_SECONDS:
                        gates.report(self._cache.id, self._revision)
                        reported_at = time.monotonic()
            except OSError as error:
                log.warning("The NFS server's config cannot be written, and will be tried again: %s", error)
                time.sleep(1)

    def _enforce(self, wanted: dict[int, Door]) -> None:
        with self._lock:
            self._wanted, served = wanted, self._served
            doors = {number: door.closed() for number, door in served.items()} | wanted
            if any(doors[n].folder != old.folder or doors[n].generation != old.generation for n, old in served.items()):
                log.warning("A folder of cache %s was made anew, so its NFS server is restarted.", self._cache.name)
                self._send(signal.SIGTERM)
            elif doors != served:
                self._server.configure(list(doors.values()))
                self._server.reload(lambda: self._send(signal.SIGHUP))
                self._served = doors

    def _current_revision(self) -> int:
        return Cache.objects.values_list("access_revision", flat=True).get(id=self._cache.id)

    def _doors(self) -> dict[int, Door]:
        return {door.number: door for door in doors_of(self._cache)}
