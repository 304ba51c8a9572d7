"""The scheduler's periodic tasks, and how often each one runs."""

import logging
from collections.abc import Callable
from datetime import datetime, timedelta

from django.conf import settings
from django.contrib.sessions.models import Session
from django.db import InterfaceError, OperationalError
from django.db.models import QuerySet
from django.utils import timezone

from hub.actions import audit
from hub.actions.access import sign_in
from hub.actions.caches import caches, leases, rules, usage, waits
from hub.actions.caches.history import forget_before
from hub.actions.catalog import follows, pushes, store_gc
from hub.actions.maintenance import cycle
from hub.actions.runs import ending
from hub.jobs import running
from hub.models import Eviction, Job, KeptFiles, Pin, Reply, Run, RunOutput, Schedule, SignInLink, SignInTry
from hub.models.jobs import ROUTINE
from hub.models.prepared import prepared

log = logging.getLogger(__name__)


def tick() -> None:
    """Run the tasks that are due. Any number of schedulers may call this at once."""
    now = timezone.now()
    last = dict(_last_runs())
    for name, (seconds, task) in _TASKS.items():
        if name not in last:
            row, _ = Schedule.objects.get_or_create(name=name, defaults={"ran_at": now - timedelta(days=1)})
            last[name] = row.ran_at
        gap = now - last[name]
        if abs(gap.total_seconds()) < seconds:
            continue
        if Schedule.objects.filter(name=name, ran_at=last[name]).update(ran_at=now):
            try:
                task()
            except (OperationalError, InterfaceError):
                raise
            except Exception:
                log.exception("The scheduler's task %s failed", name)
    leases.grant_across_caches()
    cycle.start_due_maintenance()
    running.requeue_stalled()
    running.notify_for_waiting_slices()


@prepared
def _last_runs() -> QuerySet[Schedule, tuple[str, datetime]]:
    return Schedule.objects.values_list("name", "ran_at")


def forget_old_rows() -> None:
    """Delete the rows that have expired, or are older than the history that the hub keeps."""
    now = timezone.now()
    Reply.objects.filter(created_at__lt=now - timedelta(days=1)).delete()
    SignInLink.objects.filter(expires_at__lt=now).delete()
    discarding = KeptFiles.objects.exclude(job=None).values("job")  # Maintenance restarts such a job if it has failed.
    Job.objects.filter(kind__in=ROUTINE, finished_at__lt=now - timedelta(hours=1)).exclude(id__in=discarding).delete()
    Job.objects.filter(finished_at__lt=now - timedelta(days=30), placements=None).delete()
    pushes.expire_pushes()
    usage.thin_levels()
    SignInTry.objects.filter(at__lt=now - sign_in.WINDOW).delete()
    Session.objects.filter(expire_date__lt=now).delete()
    Pin.objects.filter(until__lt=now).delete()
    history = now - timedelta(seconds=settings.WARMSET.history_seconds)
    Eviction.objects.filter(created_at__lt=history).exclude(job__slices__isnull=False).delete()
    forget_before(history)
    producers = RunOutput.objects.exclude(version=None).values("run")  # These runs are in their versions' lineage.
    while old := list(
        Run.objects.filter(finished_at__lt=history).exclude(id__in=producers).values_list("id", flat=True)[:1000]
    ):
        Run.objects.filter(id__in=old).delete()


# Each task's stored name, its interval in seconds, and its function.
_TASKS: dict[str, tuple[int, Callable[[], None]]] = {
    "collection": (min(settings.WARMSET.store_grace_seconds, 6 * 3600), store_gc.start_collection),
    "follows": (2, follows.start_due),
    "rules": (2, rules.apply_due),
    "retries": (2, ending.finish_taken_over),
    "waits": (5, waits.count_ended),
    "checks": (10, caches.start_due_checks),
    "old rows": (3600, forget_old_rows),
    "audit log": (3600, audit.expire),
}
