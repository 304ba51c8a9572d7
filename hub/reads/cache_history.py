"""Reading a cache's history from the database, in the form that a replay takes."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

from django.db.models import Q, Sum

from caching import activity
from caching.eviction.planner import Policy
from caching.eviction.replay import history as replay
from caching.eviction.replay.footprints import Footprint
from caching.eviction.replay.history import Fill, History, Moment, Outcome, Span
from caching.eviction.replay.sharing import shapes_of
from caching.io.batches import batched
from caching.units import count, format_size
from hub.models import Cache, Eviction, PackSet, Pin, PlacementEvent, Run, RunInput, Traffic, VersionFootprint
from hub.reads.evictions import policy_of

POLICY_FORMAT = 1
_BY_POLICY = ("stale", "pressure", "quota")  # The causes of evictions that maintenance or a prune begins.
_SAMPLES_AT_ONCE = 1_000_000  # This bounds the memory and time for a team with very many versions.
Kind = PlacementEvent.Kind


class CacheHistory(NamedTuple):
    history: History
    actual: Outcome  # What really happened in the period.
    notes: list[str]  # What the records cannot tell.


def stored_policy(cache: Cache) -> dict[str, Any]:
    policy = policy_of(cache)
    return {
        "format": POLICY_FORMAT,
        "capacity": policy.capacity,
        "stale_after": policy.stale_after.total_seconds(),
        "grace": policy.grace.total_seconds(),
        "high": policy.high,
        "low": policy.low,
        "quotas": {str(team): size for team, size in policy.quotas.items()},
    }


def policy_from(stored: dict[str, Any]) -> Policy:
    return Policy(
        capacity=stored["capacity"],
        stale_after=timedelta(seconds=stored["stale_after"]),
        grace=timedelta(seconds=stored["grace"]),
        high=stored["high"],
        low=stored["low"],
        quotas={int(team): size for team, size in stored["quotas"].items()},
    )


def read(cache: Cache, start: datetime, since: datetime, until: datetime) -> CacheHistory:
    """Return the history from `start` on. The part before `since` only brings the cache into the state that it had."""
    history, actual = History(since.timestamp(), until.timestamp(), {}), Outcome()
    first_hits = _read_runs(cache, start, until, history, actual)
    fills, unhashed = _read_events(cache, start, until, history)
    _read_evictions(cache, start, until, history)
    history.policies = _policies(cache, start)
    wanted = {*first_hits, *fills, *(span.version for span in history.uses + history.pins)}
    unknown = _read_versions(cache, wanted, unhashed, history)
    history.removals = [removal for removal in history.removals if removal.version in wanted]
    first_asked = {span.version: span.start for span in sorted(history.uses + history.pins, reverse=True)}
    for number, version in history.versions.items():
        version.fills = fills.get(number, [])
        asked = min(version.fills[0].asked if version.fills else math.inf, first_asked.get(number, math.inf))
        version.cached_before = first_hits.get(number, math.inf) < asked
    actual.fetched_bytes = _fetched_bytes(cache, since, until, fills)
    return CacheHistory(history, actual, [*_missing_space(cache, since), *_notes(cache, history, unknown)])


def _read_runs(cache: Cache, start: datetime, until: datetime, history: History, actual: Outcome) -> dict[int, float]:
    """Add the runs. For each placement that they read, return when its first run started, or infinity if it missed."""
    inputs = RunInput.objects.filter(placement__cache=cache, run__started_at__lte=until)
    inputs = inputs.filter(Q(run__finished_at=None) | Q(run__finished_at__gte=start)).order_by("run_id", "id")
    columns = "run", "placement", "hit", "ready_at", "run__started_at", "run__finished_at", "run__streams", "run__state"
    lost = Run.objects.filter(state=Run.State.LOST).values_list("id", "expires_at", "lease_seconds")
    last_heard = {number: expires.timestamp() - lease for number, expires, lease in lost}
    first_hits: dict[int, float] = {}
    for number, group in groupby(inputs.values_list(*columns).iterator(5000), itemgetter(0)):
        activity.report()
        rows = list(group)
        _, _, _, ready_at, started_at, finished_at, streams, state = rows[0]
        streams = streams or (state == Run.State.SUCCEEDED and not ready_at)
        started, ended = started_at.timestamp(), finished_at.timestamp() if finished_at else history.until
        got_data = ready_at.timestamp() if ready_at else None
        silent = max(ended - last_heard.get(number, ended), 0)
        history.runs.append(replay.Run(started, tuple(row[1] for row in rows), got_data, ended, silent, streams))
        for _, placement, hit, *_ in rows:
            first_hits.setdefault(placement, started if hit else math.inf)
        if started >= history.since:
            hits = sum(row[2] for row in rows)
            actual.hits, actual.misses = actual.hits + hits, actual.misses + len(rows) - hits
            if not streams:
                actual.waited_seconds += max((got_data or ended) - started, 0)
                actual.unserved_runs += got_data is None
    history.runs.sort(key=itemgetter(0))
    return first_hits


def _read_events(
    cache: Cache, start: datetime, until: datetime, history: History
) -> tuple[dict[int, list[Fill]], set[int]]:
    """Add the uses and pins. Return each placement's fills, and the placements that were filled without hashes."""
    fills: dict[int, list[Fill]] = defaultdict(list)
    unhashed = set()
    events = PlacementEvent.objects.filter(placement__cache=cache, end__gte=start, start__lte=until).order_by("end")
    columns = "placement", "kind", "start", "end", "got_room_at", "fetched_bytes", "unhashed"
    for number, kind, began, ended, got_room_at, fetched, was_unhashed in events.values_list(*columns).iterator(5000):
        activity.report()
        span = Span(began.timestamp(), ended.timestamp(), number)
        if kind in (Kind.FILL, Kind.FAILED_FILL):
            got_room = got_room_at.timestamp() if got_room_at else span.start
            fills[number].append(Fill(span.start, got_room, span.end, fetched, kind == Kind.FAILED_FILL))
            unhashed |= {number} if was_unhashed else set()
        else:
            (history.uses if kind == Kind.USE else history.pins).append(span)
    for number, began, ends in Pin.objects.filter(placement__cache=cache).values_list(
        "placement", "created_at", "until"
    ):
        history.pins.append(Span(began.timestamp(), ends.timestamp() if ends else math.inf, number))
    return fills, unhashed


def _read_evictions(cache: Cache, start: datetime, until: datetime, history: History) -> None:
    evictions = Eviction.objects.filter(placement__cache=cache, created_at__range=(start, until)).exclude(cause="room")
    for number, cause, at in evictions.order_by("created_at").values_list("placement", "cause", "created_at"):
        if cause not in _BY_POLICY:
            history.removals.append(Moment(at.timestamp(), number))
        elif not history.maintenance or at.timestamp() - history.maintenance[-1] > 0.1:  # Else it is the same round.
            history.maintenance.append(at.timestamp())
    # A larger cache may still have held a version that was deleted after its eviction.
    deleted = cache.placements.filter(version__deleted_at__range=(start, until))
    history.removals += [Moment(at.timestamp(), n) for n, at in deleted.values_list("id", "version__deleted_at") if at]


def _policies(cache: Cache, start: datetime) -> list[tuple[float, Policy]]:
    records = [
        *cache.policy_records.filter(at__lt=start).order_by("-id")[:1],
        *cache.policy_records.filter(at__gte=start),
    ]
    policies = [(record.at.timestamp(), policy_from(record.policy)) for record in records]
    policies = policies or [(math.inf, policy_from(stored_policy(cache)))]
    # Before the first record, only the capacity is known.
    first_at, first = policies[0]
    levels = cache.levels.filter(at__gte=start).exclude(at__gte=records[0].at) if records else cache.levels.all()
    changes = (next(rows) for _, rows in groupby(levels.values_list("at", "capacity_bytes").iterator(), itemgetter(1)))
    earlier = [(at.timestamp(), replace(first, capacity=capacity)) for at, capacity in changes]
    return earlier + policies if first_at < math.inf or not earlier else earlier


def _read_versions(cache: Cache, wanted: set[int], unhashed: set[int], history: History) -> int:
    """Add these placements' versions. Return how many have no footprint, and so count as sharing nothing."""
    columns = "version__dataset__team", "id", "version", "version__dataset", "version__bytes", "version__unhashed"
    rows = cache.placements.order_by("version__dataset__team_id").values_list(*columns)
    unknown = 0
    for team, group in groupby([row for row in rows if row[1] in wanted], itemgetter(0)):
        placements = list(group)
        ids = {version: number for _, number, version, *_ in placements}
        footprints = {number: Footprint(size, 1, 0) for _, number, _, _, size, _ in placements}
        unknown += len(ids)
        for batch in batched(ids, 200):
            for version, packed in VersionFootprint.objects.filter(version__in=batch).values_list("version", "packed"):
                footprints[ids[version]] = Footprint.unpacked(bytes(packed)).thinned(_SAMPLES_AT_ONCE // len(ids))
                unknown -= 1
        unhashed = unhashed | {row[1] for row in placements if row[-1]}
        shapes = shapes_of(footprints, unhashed, cache.block_bytes)
        for _, number, _, dataset, *_ in placements:
            history.versions[number] = replay.Version(team, dataset, shapes[number], unhashed=number in unhashed)
    return unknown


def _fetched_bytes(cache: Cache, since: datetime, until: datetime, fills: dict[int, list[Fill]]) -> int:
    """Return the period's traffic. The hourly figures also cover fills from before these were recorded one by one."""
    hour = since.replace(minute=0, second=0, microsecond=0) + timedelta(hours=1)
    hours = Traffic.objects.filter(cache=cache, hour__range=(hour, until))
    first, last = since.timestamp(), hour.timestamp()
    before = sum(fill.fetched_bytes for own in fills.values() for fill in own if first <= fill.ended < last)
    return before + int(hours.aggregate(total=Sum("fetched_bytes", default=0))["total"])


def _missing_space(cache: Cache, since: datetime) -> Iterator[str]:
    """Yield a note for each need of space that the replay leaves out."""
    if packed := PackSet.objects.filter(placement__cache=cache).aggregate(total=Sum("bytes"))["total"]:
        yield f"Packs are not replayed. Add the {format_size(packed)} that they take now to any capacity here."
    on_parts = RunInput.objects.filter(placement__cache=cache, run__started_at__gte=since)
    on_parts = on_parts.exclude(placement__version__part_of=None)
    if largest := on_parts.order_by("-version__bytes").first():
        runs, version = count(on_parts.values("run").distinct().count(), "run"), largest.version
        yield (
            f"{runs} had only a part of a version cached, and streamed the rest from the lake. The replay caches the "
            "same parts at every capacity, so it does not show what more space would save them. The largest such "
            f"version is {version.ref}, of {format_size(version.bytes)}."
        )


def _notes(cache: Cache, history: History, unknown: int) -> Iterator[str]:
    first = cache.policy_records.first()
    if first and history.runs and max(history.since, history.runs[0].started) < first.at.timestamp():
        yield (
            f"Full records begin on {first.at:%Y-%m-%d}. Before that, the replay knows runs, warms, evictions and "
            "capacities, but not direct reads, pins that have since been removed, or other changes of policy."
        )
    if unknown:
        yield f"The file list of {count(unknown, 'version')} is gone, so none of those files count as shared."
    if not cache.sees_reads:
        yield "Direct reads cannot be seen on this cache, so only runs, warms and pins count as use."
