"""Prometheus metrics. They cover the caches that the token's user may see, and name no team or dataset.

They come from the database, so every web server reports the same values and a restart loses none. The exception is
refused requests: each web server counts its own, because it must do so while the database is overloaded.
"""

import socket
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Case, Count, Min, Sum, Value, When
from django.utils import timezone
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from hub import traffic
from hub.models import Cache, Cluster, ClusterReads, Job, Placement, Run, Schedule, Slice, Source, Traffic, User
from hub.models.jobs import HUB_QUEUE, ROUTINE
from hub.models.placements import PARTIAL
from hub.models.read_figures import ReadFigures
from hub.reads import space, usage

_TRAFFIC = {
    "hits": "Inputs of runs that were ready at once.",
    "misses": "Inputs of runs that had to be cached first.",
    "fetched_bytes": "Bytes that sources sent. A fill is counted when it ends.",
}


class HubCollector(Collector):
    def __init__(self, user: User) -> None:
        self._user, self._caches = user, list(Cache.objects.visible_to(user).active())

    def collect(self) -> Iterator[Metric]:
        yield from self._of_caches()
        yield from self._of_placements()
        yield from self._of_work()
        yield from self._of_reads()
        yield _refusals()
        meaning = "Reads of a bucket that fell back to a slower client, after the fast one had failed."
        fallbacks = CounterMetricFamily("warmset_fallback_reads", meaning, labels=["source"])
        for name, count in Source.objects.visible_to(self._user).values_list("name", "fallback_reads"):
            fallbacks.add_metric([name], count)
        yield fallbacks

    def _of_caches(self) -> Iterator[Metric]:
        caches, splits = self._caches, space.by_state(self._caches)
        for name, meaning, figure in (
            ("capacity_bytes", "Its capacity.", lambda c: c.capacity_bytes),
            ("used_bytes", "What it holds, in whole blocks.", lambda c: c.used_bytes),
            ("disk_bytes", "The size of its file system.", lambda c: c.disk_bytes),
            ("disk_free_bytes", "The free space of its file system.", lambda c: c.disk_free_bytes),
            ("disk_inodes", "The inodes of its file system, if that has a limit.", lambda c: c.disk_inodes),
            ("disk_free_inodes", "Those that are free.", lambda c: c.disk_free_inodes),
            ("overcommitted_bytes", "Capacity that its disk has no room for.", lambda c: c.overcommitted_bytes),
            ("up", "0 if its disk or its export failed the last check, or that is overdue.", lambda c: not c.is_down),
            ("nearly_full", "1 while it cannot evict down to its high watermark.", lambda c: c.nearly_full),
            ("check_age_seconds", "Since a worker last checked it.", lambda c: _age(c.checked_at or c.created_at)),
        ):
            known = ((cache.name, value) for cache in caches if (value := figure(cache)) is not None)
            yield _gauge(f"cache_{name}", meaning, ["cache"], known)
        parts = ((c.name, kind, size) for c in caches for kind, size in vars(splits[c.id]).items())
        yield _gauge("cache_space_bytes", "Its space, by what holds it.", ["cache", "kind"], parts)
        sums = Traffic.objects.filter(cache__in=caches).values("cache").annotate(*(Sum(name) for name in _TRAFFIC))
        totals: dict[int, Any] = {row["cache"]: dict(row) for row in sums}
        for name, meaning in _TRAFFIC.items():
            counter = CounterMetricFamily(f"warmset_{name}", meaning, labels=["cache"])
            for cache in caches:
                counter.add_metric([cache.name], float(totals.get(cache.id, {}).get(f"{name}__sum", 0)))
            yield counter
        meaning = "Bytes that a copy for each run would have fetched, beyond those that fills fetched."
        counter = CounterMetricFamily("warmset_saved_bytes", meaning, labels=["cache"])
        for cache, saved in usage.saved_so_far(caches).items():
            counter.add_metric([cache.name], saved)
        yield counter

    def _of_placements(self) -> Iterator[Metric]:
        there = Placement.objects.filter(cache__in=self._caches).present().order_by()
        cancelled = there.filter(state=Placement.State.FAILED, job__error__code="cancelled").values("id")
        shown = Case(
            When(state=Placement.State.READY, version__part_of__isnull=False, then=Value(PARTIAL)), default="state"
        )
        counted = there.exclude(id__in=cancelled).values_list("cache", shown).annotate(Count("id"))
        counts = {(cache, state): n for cache, state, n in counted}
        states = [state for state in (*Placement.State.values, PARTIAL) if state != Placement.State.EVICTED]
        rows = ((c.name, state, counts.get((c.id, state), 0)) for c in self._caches for state in states)
        yield _gauge("placements", "Versions on a cache, without cancelled fills.", ["cache", "state"], rows)
        ready = there.filter(state=Placement.State.READY)
        for name, meaning, found in (
            ("damaged_placements", "Those whose bytes failed a check.", ready.filter(damaged=True)),
            ("unavailable_placements", "Those on a cache that is down.", there.shown_as("unavailable")),
            ("last_copies", "Those that are held, since their source cannot rebuild them.", ready.exclude(hold="")),
        ):
            by_cache = dict(found.values_list("cache").annotate(Count("id")))
            yield _gauge(name, meaning, ["cache"], ((c.name, by_cache.get(c.id, 0)) for c in self._caches))

    def _of_reads(self) -> Iterator[Metric]:
        clusters = Cluster.objects.visible_to(self._user)
        stored = dict(ClusterReads.objects.filter(cluster__in=clusters).values_list("cluster", "totals"))
        totals = {cluster.name: ReadFigures(stored.get(cluster.id, {})) for cluster in clusters}
        for unit in ("bytes", "files"):
            meaning = f"The {unit} that runs have read, from a node, a cache or the lake."
            counter = CounterMetricFamily(f"warmset_read_{unit}", meaning, labels=["cluster", "origin"])
            for name, reads in totals.items():
                for origin, amount in reads.by_origin.items():
                    counter.add_metric([name, origin], getattr(amount, unit))
            yield counter
        for field, meaning in (
            ("seconds", "The time for which the reads of runs were timed, summed over their nodes."),
            ("blocked_seconds", "The part of that time in which their readers were blocked."),
        ):
            counter = CounterMetricFamily(f"warmset_read_{field}", meaning, labels=["cluster"])
            for name, reads in totals.items():
                counter.add_metric([name], getattr(reads, field))
            yield counter

    def _of_work(self) -> Iterator[Metric]:
        queues = [HUB_QUEUE, *(cache.queue for cache in self._caches)]
        due = Slice.objects.due().values_list("queue").annotate(Count("id"), Min("not_before")).order_by()
        waiting = {queue: (count, _age(since)) for queue, count, since in due}
        running = dict(
            Slice.objects.filter(state=Slice.State.RUNNING).values_list("queue").annotate(Count("id")).order_by()
        )
        yield _gauge(
            "steps_running", "Steps of jobs that workers hold.", ["queue"], ((q, running.get(q, 0)) for q in queues)
        )
        for column, (name, meaning) in enumerate(
            {"steps_waiting": "Those that wait for a worker.", "oldest_step_seconds": "The longest such wait."}.items()
        ):
            yield _gauge(name, meaning, ["queue"], ((q, waiting.get(q, (0, 0))[column]) for q in queues))
        runs = Run.objects.visible_to(self._user).filter(state=Run.State.RUNNING)
        yield _gauge("runs_running", "Runs that hold leases, or wait for data.", [], [(runs.count(),)])
        recent = Job.objects.visible_to(self._user).filter(finished_at__gt=timezone.now() - timedelta(hours=1))
        failed = recent.filter(state=Job.State.FAILED).exclude(kind__in=ROUTINE).exclude(error__code="cancelled")
        by_kind = {"fill": 0} | dict(failed.values_list("kind").annotate(Count("id")).order_by())
        yield _gauge("failed_jobs_last_hour", "Without those that were cancelled.", ["kind"], by_kind.items())
        yield _gauge("scheduler_age_seconds", "Since a scheduler last did its rounds.", [], [(scheduler_age(),)])


def _refusals() -> Metric:
    meaning = "Requests that this web server refused or broke off, for lack of room or because the client stalled."
    counter = CounterMetricFamily("warmset_refused_requests", meaning, labels=["reason", "server"])
    for reason, count in traffic.refusals().items():
        counter.add_metric([reason, socket.gethostname()], count)
    return counter


def scheduler_age() -> float:
    last = Schedule.objects.filter(name="checks").first()
    return _age(last.ran_at) if last else float("inf")


def _age(moment: datetime) -> float:
    return max((timezone.now() - moment).total_seconds(), 0)


def _gauge(name: str, meaning: str, labels: list[str], rows: Iterable[Sequence[Any]]) -> Metric:
    gauge = GaugeMetricFamily(f"warmset_{name}", meaning, labels=labels)
    for *values, figure in rows:
        gauge.add_metric(values, float(figure))
    return gauge
