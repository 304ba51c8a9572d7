"""`warmset-server doctor`. Sources and caches are tried by their own workers, since only those need to reach them."""

import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from typing import NamedTuple

from django.conf import settings
from django.db import connection, transaction

from caching.errors import WarmsetError
from hub import storage
from hub.actions import sources
from hub.jobs import nudges, queue
from hub.models import Cache, Job, NfsServer, Source, Version
from hub.models.jobs import HUB_QUEUE
from hub.reads.metrics import scheduler_age


class Finding(NamedTuple):
    subject: str
    ok: bool
    detail: str  # For a failure, with its remedy.


def examine(seconds: float) -> Iterator[Finding]:
    """The caller has already reached the database, and found it migrated."""
    yield Finding("database", True, f"{connection.display_name}, up to date")
    yield _trying("broker", _broker)
    yield _trying("store", _store)
    caches, ask = list(Cache.objects.active()), partial(queue.enqueue, priority=queue.URGENT)
    pings = {name: ask("ping", queue=name) for name in (HUB_QUEUE, *(c.queue for c in caches))}
    checks = {c: ask("check", queue=c.queue, cache=c, args={"thorough": True}) for c in caches}
    probes = {f"source {source.name}": sources.enqueue_probe(source, None) for source in Source.objects.all()}
    for source in Source.objects.exclude(credentials="").filter(via=None):  # A folder need not be at every site.
        probes |= {f"source {source.name}, from cache {c.name}": sources.enqueue_probe(source, c) for c in caches}
    _wait([*pings.values(), *checks.values(), *probes.values()], seconds)
    idle = "It has not run for a minute. Start one: warmset-server scheduler"
    yield Finding("scheduler", True, "running") if scheduler_age() < 60 else Finding("scheduler", False, idle)
    for name, job in pings.items():
        flag = "--hub" if name == HUB_QUEUE else f"--cache {name.partition('.')[2]}"
        absent = f"None answered in {seconds:g} s. Start one, with the hub's settings: warmset-server worker {flag}"
        yield Finding(f"workers for {name.replace('.', ' ', 1)}", not job.error, absent if job.error else "answering")
    for cache, job in checks.items():
        yield from _of_cache(cache, job) if job.started_at else ()
    for subject, job in probes.items():
        if job.started_at:
            yield Finding(subject, not job.error, (job.error or job.result or {})["detail"])


def _trying(subject: str, check: Callable[[], str]) -> Finding:
    try:
        return Finding(subject, True, check())
    except WarmsetError as error:
        return Finding(subject, False, error.detail)
    except OSError as error:
        return Finding(subject, False, f"{error}. Check WARMSET_{subject.upper()}_URL, and this user's rights there.")


def _broker() -> str:
    if not settings.WARMSET.broker_url:
        return "none is needed in embedded mode"
    nudges.require_broker()
    return "Redis answers"


def _store() -> str:
    store, key = storage.store(), f"incoming/doctor-{uuid.uuid4().hex}"
    store.put(key, [b"probe"])
    with closing(store.open(key)) as file:
        file.read()
    store.delete([key])
    if newest := Version.objects.filter(deleted_at=None).order_by("-id").first():
        with storage.open_manifest(newest.manifest):  # It fails if this is another hub's store.
            pass
    return "can be written and read"


def _wait(jobs: list[Job], seconds: float) -> None:
    """Those that have not ended by then are given up."""
    deadline, unfinished = time.monotonic() + seconds, Job.objects.unfinished().filter(id__in=[job.id for job in jobs])
    while unfinished.exists() and time.monotonic() < deadline:
        time.sleep(0.1)
    late = WarmsetError("timed_out", f"It did not end in {seconds:g} s. Look for a mount or an endpoint that hangs.")
    for job in jobs:
        with transaction.atomic():
            queue.fail(Job.objects.lock(job.id), late)
        job.refresh_from_db()


def _of_cache(cache: Cache, job: Job) -> Iterator[Finding]:
    detail = job.error["detail"] if job.error else "mounted and writable, with hard links"
    yield Finding(f"cache {cache.name}", not job.error, detail)
    if job.error or not (checked := Cache.objects.filter(id=cache.id).first()):
        return
    if checked.gate_problem:
        yield Finding(f"groups on cache {cache.name}", False, checked.gate_problem)
    if addresses := ", ".join(checked.mounts.exclude(nfs="").values_list("nfs", flat=True)):
        stopped = checked.managed and not NfsServer.objects.running().filter(cache=cache).exists()
        remedy = f" Start it: warmset-server nfs --cache {cache.name}" * stopped
        sound = checked.health == Cache.Health.OK
        yield Finding(
            f"export of cache {cache.name}", sound, f"read at {addresses}" if sound else checked.health_detail + remedy
        )
