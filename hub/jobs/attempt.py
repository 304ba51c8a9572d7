"""One worker's hold on one slice."""

import logging
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from typing import TypeVar

from django.db import DatabaseError, InterfaceError, connection, transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from caching import activity
from caching.errors import WarmsetError
from caching.progress import Progress
from hub.jobs import queue, retries
from hub.models import Job, Slice

HEARTBEAT_SECONDS = 0.7
T = TypeVar("T")

log = logging.getLogger(__name__)
shutting_down = threading.Event()


class Stopped(Exception):
    """This attempt should end: it was displaced, its job failed, or its process is shutting down."""


class Postponed(Exception):
    """The step cannot go on yet. The message, shown to users, says what it waits for."""

    def __init__(self, note: str, seconds: float = 5) -> None:
        super().__init__(note)
        self.seconds = seconds


class Attempt:
    def __init__(self, claimed: Slice) -> None:
        self.slice = claimed
        self.job = claimed.job
        self.number = claimed.attempt
        self.began_at = timezone.now()
        self.progress = Progress()
        self.finished = False
        self.hosting = threading.Event()  # Set while its process also runs a more urgent slice that downloads.
        self._stop = False
        self._saved = 0

    def tick(self) -> None:
        """Call it often in slow work. It is also called while waiting, so it does not count as activity."""
        if self._stop or shutting_down.is_set():
            raise Stopped

    def ticking(self, items: Iterable[T]) -> Iterator[T]:
        for item in items:
            self.tick()
            activity.report()
            yield item

    def lower_priority(self, priority: int) -> None:
        """For work that must begin promptly, and then give way to what others wait for."""
        self.slice.priority = queue.rank(Job(priority=priority))
        self._held().update(priority=self.slice.priority)

    def confirm(self) -> None:
        """Ask the database whether the slice is still ours. That may change at once, so it fences nothing."""
        if not self._held().exists() or self._is_doomed(Job.objects.get(id=self.job.id)):
            raise Stopped

    @contextmanager
    def finishing(self) -> Iterator[Job]:
        """A transaction that ends the slice, if this attempt still holds it. A step's database changes go inside.

        An exception rolls it all back, and leaves the slice held.
        """
        with self._transaction() as job:
            if self._is_doomed(job):
                raise Stopped
            self._held().delete()
            if self.slice.failures:
                _end_wait(job)
            yield job
            queue.advance(job)
            transaction.on_commit(lambda: setattr(self, "finished", True))  # An outer transaction may yet fail.

    def release(self, *, seconds: float = 0, note: str = "") -> None:
        """Hand the slice back, for any worker to take after `seconds`."""
        with self._transaction() as job:
            if self._hand_back(job, seconds, note, failures=0, last_error="", deaths=0) and self.slice.failures:
                Job.objects.filter(id=job.id).update(failing_since=None)

    def retry_or_fail(self, error: WarmsetError) -> None:
        """While it waits, so do its job's other slices: they would meet the same failure."""
        with self._transaction() as job:
            failures, now = self._held().get().failures, timezone.now()
            since = job.failing_since or now
            retry = retries.decide(job, error, failures, (now - since).total_seconds())
            if not retry:
                self._held().delete()
                queue.fail(job, error)
                if job.kind != "tend":  # That fails each minute while a cache is down, which its health shows.
                    log.info("Job %s failed: %s", job.id, error.code)
            elif self._hand_back(job, retry.seconds, retry.note, failures=failures + 1, last_error=error.code):
                log.warning("Job %s: will try again: %s", job.id, error.detail)
                Job.objects.filter(id=job.id).update(failing_since=since)
                job.slices.due().update(not_before=now + timedelta(seconds=retry.seconds))

    def fail(self, error: WarmsetError) -> None:
        with self._transaction() as job:
            self._held().delete()
            queue.fail(job, error)

    @contextmanager
    def beating(self) -> Iterator[None]:
        done = threading.Event()
        thread = threading.Thread(target=self._beat_until, args=(done,), daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def _hand_back(self, job: Job, seconds: float, note: str, **fields: object) -> bool:
        """False if its job has failed meanwhile, so that the slice is dropped instead."""
        if self._is_doomed(job):
            self._held().delete()
            queue.advance(job)
            return False
        self._held().update(state=Slice.State.PENDING, not_before=timezone.now() + timedelta(seconds=seconds), **fields)
        Job.objects.filter(id=job.id).update(note=note)
        return True

    def _beat_until(self, done: threading.Event) -> None:
        while not done.wait(HEARTBEAT_SECONDS):
            try:
                with self._transaction() as job:
                    self._stop = self._is_doomed(job)
            except Stopped:
                self._stop = True
                break
            except (DatabaseError, InterfaceError) as error:
                log.warning("Job %s: no heartbeat was recorded: %s", self.job.id, error)
                connection.close()
        connection.close()

    @contextmanager
    def _transaction(self) -> Iterator[Job]:
        """Lock the job, make sure that the slice is ours, and record a heartbeat with the progress."""
        with transaction.atomic():
            job = Job.objects.lock(self.job.id)
            held = self._held().first()
            if not held:
                raise Stopped
            now = replace(self.progress)
            self._held().update(
                heartbeat_at=timezone.now(), done_files=now.files, done_bytes=now.bytes, fetched_bytes=now.fetched
            )
            Job.objects.filter(id=job.id).update(
                done_files=F("done_files") + now.files - held.done_files,
                done_bytes=F("done_bytes") + now.bytes - held.done_bytes,
                fetched_bytes=F("fetched_bytes") + now.fetched - held.fetched_bytes,
            )
            if now.saved > self._saved:
                self._saved = now.saved
                if held.failures or held.deaths:
                    self._held().update(failures=0, last_error="", deaths=0)
                _end_wait(job)
            yield job

    def _held(self) -> QuerySet[Slice]:
        return Slice.objects.filter(id=self.slice.id, attempt=self.number, state=Slice.State.RUNNING)

    def _is_doomed(self, job: Job) -> bool:
        return bool(job.error) and self.slice.step != job.cleanup


def _end_wait(job: Job) -> None:
    """Under the job's lock, when it has made progress."""
    if job.failing_since:
        job.failing_since, job.note = None, ""
        job.save(update_fields=["failing_since", "note"])
