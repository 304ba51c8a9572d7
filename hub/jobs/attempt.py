"""One worker's attempt at one slice: its heartbeat, its progress, and the ways in which it can end."""

import logging
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from typing import Any, TypeVar

from django.db import DatabaseError, InterfaceError, connection, transaction
from django.db.models import QuerySet
from django.utils import timezone

from caching import activity
from caching.errors import WarmsetError
from caching.progress import Arrivals, Progress, Wait, current_arrivals
from hub.jobs import queue, retries, wakeups
from hub.models import Job, Slice, prepared

HEARTBEAT_SECONDS = 0.7
T = TypeVar("T")

log = logging.getLogger(__name__)
shutting_down = threading.Event()


class Stopped(Exception):
    """The attempt must end: another worker took its slice, its job failed, or its process is shutting down."""


class Postponed(Exception):
    """The step cannot go on yet, and runs again after `seconds`. The message tells users what it waits for."""

    def __init__(self, note: str, seconds: float = 5) -> None:
        super().__init__(note)
        self.seconds = seconds


class Attempt:
    """A worker's claim on a slice. Every step function receives one.

    The scheduler can give the slice to another worker at any time, so a step makes its database changes inside
    `finishing`, which commits only if this attempt still holds the slice.
    """

    def __init__(self, claimed: Slice) -> None:
        self.slice = claimed
        self.job = claimed.job
        self.number = claimed.attempt
        self.began_at = timezone.now()
        self.progress = Progress()
        self.wait = Wait()
        self.finished = False
        self.reads_paused = threading.Event()  # Set while its process also runs a more urgent slice that downloads.
        self._arrivals = Arrivals()
        self._stop = False
        self._saved = 0
        self._shown_wait = ""

    def tick(self) -> None:
        """Raise Stopped if the attempt must end. Slow work calls this often.

        Code that only waits calls it too, so it does not count as activity for the hang watchdog.
        """
        if self._stop or shutting_down.is_set():
            raise Stopped

    def ticking(self, items: Iterable[T]) -> Iterator[T]:
        """Yield the items, calling `tick` and reporting activity to the hang watchdog before each one."""
        for item in items:
            self.tick()
            activity.report()
            yield item

    def lower_priority(self, priority: int) -> None:
        """Lower this slice's priority. This suits work that must start promptly, but may then give way."""
        self.slice.priority = queue.slice_priority(Job(priority=priority))
        self._held().update(priority=self.slice.priority)

    def confirm(self) -> None:
        """Raise Stopped unless the database says that this attempt still holds the slice.

        That can change right afterwards, so this check alone does not keep two workers apart.
        """
        held = _read_held_with_job(self.slice.id, self.number)
        if not held or self._is_aborted(held[0].job):
            raise Stopped

    @contextmanager
    def finishing(self) -> Iterator[Job]:
        """Open the transaction that ends the slice, and yield the locked job. A step's database changes go inside.

        Raises Stopped if this attempt has lost the slice. An exception rolls everything back, and leaves the slice
        held.
        """
        with self._transaction() as job:
            if self._is_aborted(job):
                raise Stopped
            prepared.delete(self.slice)
            if self.slice.failures:
                _clear_failing(job)
            yield job
            queue.advance(job)
            transaction.on_commit(lambda: setattr(self, "finished", True))  # An outer transaction may yet fail.

    def finish(self, result: dict[str, Any] | None = None) -> None:
        """End the slice, with no change to the database other than saving the job's `result` if one is given."""
        with self.finishing() as job:
            if result is not None:
                job.result = result
                job.save(update_fields=["result"])

    def release(self, *, seconds: float = 0, note: str = "") -> None:
        """Give the slice back, for any worker to claim after `seconds`."""
        with self._transaction() as job:
            if self._requeue(job, seconds, note, failures=0, last_error="", deaths=0) and self.slice.failures:
                Job.objects.filter(id=job.id).update(failing_since=None)

    def retry_or_fail(self, error: WarmsetError) -> None:
        """Schedule a retry of the slice, or fail the job, as `retries.decide` says.

        The job's other due slices are delayed too, since they would meet the same failure.
        """
        with self._transaction() as job:
            failures, now = self._held().get().failures, timezone.now()
            since = job.failing_since or now
            retry = retries.decide(job, error, failures, (now - since).total_seconds())
            if not retry:
                prepared.delete(self.slice)
                queue.fail(job, error)
                # Maintenance fails every minute while a cache is down, and the cache's health already shows that.
                if job.kind != "tend":
                    log.info("Job %s failed: %s", job.id, error.code)
            elif self._requeue(job, retry.seconds, retry.note, failures=failures + 1, last_error=error.code):
                log.warning("Job %s: will try again: %s", job.id, error.detail)
                Job.objects.filter(id=job.id).update(failing_since=since)
                job.slices.due().update(not_before=now + timedelta(seconds=retry.seconds))

    def fail(self, error: WarmsetError) -> None:
        with self._transaction() as job:
            prepared.delete(self.slice)
            queue.fail(job, error)

    @contextmanager
    def sending_heartbeats(self) -> Iterator[None]:
        """Send heartbeats from a background thread while the block runs. They count the block's bytes in flight."""
        done = threading.Event()
        thread = threading.Thread(target=self._send_heartbeats_until, args=(done,), daemon=True)
        thread.start()
        outer = current_arrivals.set(self._arrivals)
        try:
            yield
        finally:
            current_arrivals.reset(outer)
            done.set()
            thread.join()

    def _requeue(self, job: Job, seconds: float, note: str, **fields: object) -> bool:
        """Make the slice pending again and return True. If its job has failed, drop the slice and return False."""
        if self._is_aborted(job):
            prepared.delete(self.slice)
            queue.advance(job)
            return False
        self._held().update(state=Slice.State.PENDING, not_before=timezone.now() + timedelta(seconds=seconds), **fields)
        Job.objects.filter(id=job.id).update(note=note)
        transaction.on_commit(wakeups.send)  # An idle worker then knows when to look again.
        return True

    def _send_heartbeats_until(self, done: threading.Event) -> None:
        while not done.wait(HEARTBEAT_SECONDS):
            try:
                with self._transaction(in_flight=True) as job:
                    self._stop = self._is_aborted(job)
            except Stopped:
                self._stop = True
                break
            except (DatabaseError, InterfaceError) as error:
                log.warning("Job %s: no heartbeat was recorded: %s", self.job.id, error)
                connection.close()
        connection.close()

    @contextmanager
    def _transaction(self, *, in_flight: bool = False) -> Iterator[Job]:
        """Lock the job, check that this attempt holds the slice, and record a heartbeat with the progress."""
        with transaction.atomic():
            job = Job.objects.lock(self.job.id)
            held = next(iter(_read_held(self.slice.id, self.number)), None)
            if not held:
                raise Stopped
            progress = replace(self.progress)
            if in_flight and job.total_bytes:
                # More can arrive than the files hold, as when they are a few members of an archive.
                most = job.total_bytes - job.done_bytes + held.done_bytes
                progress.bytes = max(progress.bytes, min(self._arrivals.added_to(progress.bytes), most))
            prepared.update(
                Slice,
                [held.id],
                heartbeat_at=timezone.now(),
                done_files=progress.files,
                done_bytes=progress.bytes,
                fetched_bytes=progress.fetched,
            )
            job.done_files += progress.files - held.done_files
            job.done_bytes += progress.bytes - held.done_bytes
            job.fetched_bytes += progress.fetched - held.fetched_bytes
            if job.note in ("", self._shown_wait):  # Another slice's note stays.
                job.note = self._shown_wait = self.wait.note
            job.sample_progress()
            prepared.save(job, "done_files", "done_bytes", "fetched_bytes", "progress_samples", "note")
            if progress.saved > self._saved:
                self._saved = progress.saved
                if held.failures or held.deaths:
                    self._held().update(failures=0, last_error="", deaths=0)
                _clear_failing(job)
            yield job

    def _held(self) -> QuerySet[Slice]:
        return _held(self.slice.id, self.number)

    def _is_aborted(self, job: Job) -> bool:
        """Return whether the job has failed, and this slice is not its clean-up step."""
        return bool(job.error) and self.slice.step != job.cleanup


def _held(slice_id: int, attempt: int) -> QuerySet[Slice]:
    """Return a query that finds the slice only while this attempt holds it."""
    return Slice.objects.filter(id=slice_id, attempt=attempt, state=Slice.State.RUNNING)


_read_held = prepared.prepared(_held)


@prepared.prepared
def _read_held_with_job(slice_id: int, attempt: int) -> QuerySet[Slice]:
    return _held(slice_id, attempt).select_related("job")


def _clear_failing(job: Job) -> None:
    """Record that the job is no longer failing, since it has made progress. The caller holds the job's lock."""
    if job.failing_since:
        job.failing_since, job.note = None, ""
        job.save(update_fields=["failing_since", "note"])
