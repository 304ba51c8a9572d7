"""Counting runs' inputs. One that is cached is counted when its run starts, and any other when its wait ends."""

from collections.abc import Sequence

from django.db import transaction
from django.db.models import Q, QuerySet

from hub.actions.caches import savings, usage
from hub.models import Cache, Placement, Run, RunInput, Wait


def count_inputs(inputs: Sequence[RunInput]) -> None:
    """Count the inputs of a new run. The caller holds the locks of their caches."""
    # A version under two aliases would be copied once, and is waited for once.
    distinct = {item.version_id: item for item in inputs}.values()
    # A version that is ready but no hit is on a cache that is down. No fill ends that wait, and nothing is saved.
    missed = [item for item in distinct if not item.placement.is_ready]
    waits = [Wait(input=item, parts=len(missed)) for item in missed]
    for item in inputs:
        counts = {"hits": int(item.hit), "misses": int(not item.hit)}
        saves = item in distinct and (item.hit or (item.placement.is_partial and not item.placement.cache.is_down))
        if saves and not missed:
            savings.count_use(item.placement, **counts)  # A part saves its own bytes.
            continue
        usage.count(item.placement, **counts)
        if saves:  # It saves nothing unless the run gets its other inputs too.
            waits.append(Wait(input=item, parts=1, timed=True))
    Wait.objects.bulk_create(waits)


def count_ended_on(cache: Cache) -> None:
    """Count the waits on this cache that have ended. The caller holds its lock."""
    ended = _ended().filter(input__placement__cache=cache)
    for wait in list(ended.select_related("input__run", "input__placement__version")):
        item, run = wait.input, wait.input.run
        # A run that succeeded without a lease read its files during the fill.
        streamed = not item.ready_at and run.state == Run.State.SUCCEEDED
        untimed = streamed or run.streams or wait.timed
        end = run.started_at if untimed else item.ready_at or run.finished_at or run.started_at
        waited = round(1000 * max((end - run.started_at).total_seconds(), 0) / wait.parts)
        if item.ready_at or (streamed and item.placement.is_ready):
            savings.count_use(item.placement, waited_milliseconds=waited)
            wait.delete()
        elif streamed and item.placement.state != Placement.State.FILLING:
            wait.delete()  # It read the source, and not a fill's files.
        else:  # The row stays, because a retry of the run may yet get the version.
            usage.count(item.placement, waited_milliseconds=waited)
            Wait.objects.filter(pk=wait.pk).update(timed=True)


def count_ended() -> None:
    """Count the waits that no fill has ended: those of runs that gave up, or that waited for another cache."""
    for cache_id in set(_ended().values_list("input__placement__cache", flat=True)):
        with transaction.atomic():
            count_ended_on(Cache.objects.lock(cache_id))


def _ended() -> QuerySet[Wait]:
    streamed = Q(input__run__state=Run.State.SUCCEEDED) & ~Q(input__placement__state=Placement.State.FILLING)
    gave_up = Q(timed=False) & ~Q(input__run__state=Run.State.RUNNING)
    return Wait.objects.filter(Q(input__ready_at__isnull=False) | streamed | gave_up)
