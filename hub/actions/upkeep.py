"""What the scheduler does, and how often."""

import logging
from collections.abc import Callable
from datetime import timedelta

from django.db import InterfaceError, OperationalError
from django.utils import timezone

from hub.actions import caches, pushes, runs
from hub.jobs import running
from hub.models import Job, Reply, Schedule, SignInLink

_OUTAGE = timedelta(seconds=10)  # A longer gap between two looks at the leases means that the hub was down.

log = logging.getLogger(__name__)


def tick() -> None:
    """Do what is due. Any number of schedulers may call it."""
    now = timezone.now()
    last = dict(Schedule.objects.values_list("name", "ran_at"))
    for name, (seconds, duty) in _DUTIES.items():
        if name not in last:
            last[name] = Schedule.objects.get_or_create(name=name, defaults={"ran_at": now - timedelta(days=1)})[
                0
            ].ran_at
        gap = now - last[name]
        if abs(gap.total_seconds()) < seconds:
            continue
        if name == "leases" and gap > _OUTAGE:
            runs.extend_leases()  # Before the time moves, so that no other scheduler can expire them first.
        if Schedule.objects.filter(name=name, ran_at=last[name]).update(ran_at=now):
            try:
                duty()
            except (OperationalError, InterfaceError):
                raise
            except Exception:
                log.exception("The scheduler's duty %s failed", name)
    running.requeue_stalled()
    running.nudge_waiting()


def _forget_old_rows() -> None:
    now = timezone.now()
    Reply.objects.filter(created_at__lt=now - timedelta(days=1)).delete()
    SignInLink.objects.filter(expires_at__lt=now).delete()
    Job.objects.filter(kind="check", finished_at__lt=now - timedelta(hours=1)).delete()
    Job.objects.filter(finished_at__lt=now - timedelta(days=30), placements=None).delete()
    pushes.expire_pushes()


_DUTIES: dict[str, tuple[int, Callable[[], None]]] = {
    "leases": (2, runs.expire_runs),
    "checks": (10, caches.start_due_checks),
    "old rows": (3600, _forget_old_rows),
}
