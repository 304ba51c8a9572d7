"""Keeping a running NFS server's exports in step with the hub's access rules."""

import logging
import signal
import threading
import time
from collections.abc import Callable
from typing import NoReturn

from django.db.models import QuerySet

from caching.nfs.ganesha import ExportRule, Ganesha
from hub.actions.caches import exports
from hub.models import Cache
from hub.models.prepared import prepared
from hub.reads.sharing import export_rules
from workers.loop import surviving_database_errors

_REPORT_SECONDS = 4

log = logging.getLogger(__name__)


class ExportRuleSync:
    """Applies a cache's export rules to its NFS server, and reports the access revision that the server enforces.

    While the database is unreachable, the server keeps its last rules, even if it is restarted.
    """

    def __init__(self, cache: Cache, server: Ganesha, send: Callable[[int], None], loopback: str = "") -> None:
        """`loopback` is another address that stands for this machine: in a container, that of its host."""
        self._cache, self._server, self._send, self._loopback = cache, server, send, loopback
        self._lock = threading.Lock()
        self._revision = self._current_revision()
        self._wanted = self._served = self._rules()
        exports.report(cache.id, self._revision)

    def command(self) -> list[str]:
        """Write the server's config and return its command line. The supervisor calls this before each start."""
        with self._lock:
            self._served = self._wanted
            return self._server.prepare(list(self._served.values()))

    def run(self) -> NoReturn:
        """Poll the cache's access revision for ever, and apply the rules whenever it changes."""
        reported_at = 0.0
        while True:
            time.sleep(0.1)
            try:
                with surviving_database_errors():
                    if (revision := self._current_revision()) != self._revision:
                        self._enforce(self._rules())
                        self._revision, reported_at = revision, 0
                    if time.monotonic() - reported_at > _REPORT_SECONDS:
                        exports.report(self._cache.id, self._revision)
                        reported_at = time.monotonic()
            except OSError as error:
                log.warning("The NFS server's config cannot be written, and will be tried again: %s", error)
                time.sleep(1)

    def _enforce(self, wanted: dict[int, ExportRule]) -> None:
        with self._lock:
            self._wanted, served = wanted, self._served
            rules = {number: rule.closed() for number, rule in served.items()} | wanted
            is_remade = any(
                (rules[n].folder, rules[n].generation) != (r.folder, r.generation) for n, r in served.items()
            )
            # A dataset that gets an earlier name back would have two exports of one folder.
            if is_remade or len({rule.folder for rule in rules.values()}) < len(rules):
                log.warning("A folder of cache %s was made anew, so its NFS server is restarted.", self._cache.name)
                self._send(signal.SIGTERM)
            elif rules != served:
                self._server.configure(list(rules.values()))
                self._server.reload(lambda: self._send(signal.SIGHUP))
                self._served = rules

    def _current_revision(self) -> int:
        return _access_revision(self._cache.id)[0]

    def _rules(self) -> dict[int, ExportRule]:
        return {
            rule.number: rule.with_loopback_as(self._loopback) if self._loopback else rule
            for rule in export_rules(self._cache)
        }


@prepared
def _access_revision(cache_id: int) -> QuerySet[Cache, int]:
    return Cache.objects.filter(id=cache_id).values_list("access_revision", flat=True)
