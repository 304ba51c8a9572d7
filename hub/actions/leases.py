"""When a run gets its data, and when a silent run loses it."""

from datetime import timedelta

from django.db import transaction
from django.db.models import Count, Q
from django.utils import timezone

from hub.models import Cache, Placement, Run, RunInput, Schedule

_OUTAGE = timedelta(seconds=4)
_LEAST_AFTER_OUTAGE = 10  # Seconds. A client tries again at least every five.


def grant(runs: list[int]) -> None:
    """Under the locks of their caches. A run gets all its inputs at once, so one that waits has none in use."""
    inputs = RunInput.objects.filter(run__in=runs)
    blocked = inputs.exclude(placement__state=Placement.State.READY).values("run")
    granted, now = inputs.filter(ready_at=None).exclude(run__in=blocked), timezone.now()
    rows = list(granted.values_list("id", "placement"))
    if rows:
        used = Placement.objects.lock(id__in={placement for _, placement in rows})
        Placement.objects.filter(id__in=used).update(last_used_at=now)
        RunInput.objects.filter(id__in=[row for row, _ in rows]).update(ready_at=now)


def grant_on(cache: Cache) -> None:
    """Under the cache's lock, for the runs whose inputs are all on it."""
    waiting = RunInput.objects.leasing().filter(ready_at=None, placement__cache=cache).values("run")
    elsewhere = RunInput.objects.filter(run__in=waiting).exclude(placement__cache=cache).values("run")
    grant(list(waiting.exclude(run__in=elsewhere).values_list("run", flat=True)))


def grant_across_caches() -> None:
    waiting = Run.objects.filter(id__in=RunInput.objects.leasing().filter(ready_at=None).values("run"))
    unready = Count("inputs", filter=~Q(inputs__placement__state=Placement.State.READY))
    for run in waiting.alias(unready=unready).filter(unready=0):
        with transaction.atomic():
            Cache.objects.lock_all(run.inputs.values_list("placement__cache", flat=True))
            grant([run.id])


def watch(*, just_started: bool = False) -> None:
    """The web server calls this every second, so it pauses exactly when heartbeats cannot be taken.

    After such a pause, every lease gets a full period to renew.
    """
    now, running = timezone.now(), Run.objects.filter(state=Run.State.RUNNING)
    if not running.exists():
        return
    last = Schedule.objects.get_or_create(name="leases", defaults={"ran_at": now})[0].ran_at
    if just_started or now - last > _OUTAGE:
        # With no runs this does not note the time, so a run that began since then has seen no pause.
        paused = running if just_started else running.filter(started_at__lt=last)
        for seconds in set(paused.values_list("lease_seconds", flat=True)):
            until = now + timedelta(seconds=max(seconds, _LEAST_AFTER_OUTAGE))
            paused.filter(lease_seconds=seconds, expires_at__lt=until).update(expires_at=until)
    if abs(now - last) >= timedelta(seconds=1):
        Schedule.objects.filter(name="leases").update(ran_at=now)
        if (expired := running.filter(expires_at__lt=now)).exists():
            expired.update(state=Run.State.LOST, finished_at=now)
