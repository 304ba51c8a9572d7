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

from caching.errors import WarmsetError
from caching.progress import Progress
from hub.jobs import queue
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
        self.progress = Progress()
        self.finished = False
        self.hosting = threading.Event()  # Set while its process also runs a more urgent slice.
        self._stop = False

    def tick(self) -> None:
        """Call it often in slow work."""
        if self._stop or shutting_down.is_set():
            raise Stopped

    def ticking(self, items: Iterable[T]) -> Iterator[T]:
        for item in items:
            self.tick()
            yield item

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
            yield job
            queue.advance(job)
            transaction.on_commit(lambda: setattr(self, "finished", True))  # An outer transaction may yet fail.

    def release(self, *, seconds: float = 0, note: str = "", failures: int | None = None) -> None:
        """Hand the slice back, for any worker to take after `seconds`."""
        with self._transaction() as job:
            if self._is_doomed(job):
                self._held().delete()
                queue.advance(job)
                return
            self._held().update(
                state=Slice.State.PENDING,
                not_before=timezone.now() + timedelta(seconds=seconds),
                failures=self.slice.failures if failures is None else failures,
            )
            Job.objects.filter(id=job.id).update(note=note)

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
            yield job

    def _held(self) -> QuerySet[Slice]:
        return Slice.objects.filter(id=self.slice.id, attempt=self.number, state=Slice.State.RUNNING)

    def _is_doomed(self, job: Job) -> bool:
        return bool(job.error) and self.slice.step != job.cleanup
