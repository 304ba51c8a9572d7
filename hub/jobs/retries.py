"""Which failures a job waits out, and for how long."""

import random
from typing import NamedTuple

from django.conf import settings

from caching.errors import Transient, WarmsetError
from caching.units import format_duration
from hub.models import Job

CONTENDED = "cache_busy"
_MOST_WHEN_CONTENDED = 30
_LONGEST_PAUSE = 30
_FIRST_CONTACT_SECONDS = 120  # Someone is probably watching a fill that has fetched nothing, and wants to hear soon.
_OUTAGES = {"source_unreachable", "store_unreachable"}
_WAITING_FOR = {
    "source_credentials": "new keys",
    "source_unreachable": "its source",
    "store_unreachable": "the hub's store",
    "cache_down": "the cache's volume",
}


class Retry(NamedTuple):
    seconds: float
    note: str


def decide(job: Job, error: WarmsetError, failures: int, waited: float) -> Retry | None:
    """None if the job should fail. The slice's earlier `failures` and the job's wait count from the last progress."""
    pause = min(2 ** min(failures + 1, 10), _LONGEST_PAUSE)
    if error.code == CONTENDED:
        note = "Waiting for other changes to the cache to end."
        return Retry(random.uniform(0, pause / 4), note) if failures < _MOST_WHEN_CONTENDED else None
    if (left := _patience(job, error) - waited) > 0:
        what = _WAITING_FOR[error.code]
        return Retry(min(pause, left), f"Waiting for {what}, for up to {format_duration(max(left, 1))}. {error.detail}")
    if isinstance(error, Transient) and job.cleanup and failures < 2 and not _patience(job, error):
        return Retry(pause, f"Trying again. {error.detail}")
    return None


def _patience(job: Job, error: WarmsetError) -> float:
    """In seconds. Any other job than a fill waits only once it has much to lose."""
    most: int = settings.WARMSET.fill_patience_seconds
    if error.code not in _WAITING_FOR:
        return 0
    if job.kind != "fill":
        return most if job.fetched_bytes > 2**30 else 0
    if job.fetched_bytes:
        return most
    return min(most, _FIRST_CONTACT_SECONDS) if error.code in _OUTAGES else 0
