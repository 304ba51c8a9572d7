"""The problems that the dashboard asks a person to look at."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from caching.units import format_size
from hub.models import (
    Binding,
    Cache,
    Cluster,
    Dataset,
    Experiment,
    Follow,
    Job,
    Mount,
    Orphan,
    Placement,
    Quota,
    Rule,
    Slice,
    Team,
    User,
    Webhook,
)
from hub.models.jobs import CANCELLED, HUB_QUEUE
from hub.models.placements import exceeded_quotas as all_exceeded_quotas
from hub.reads import orphans

_UNSERVED = timedelta(seconds=30)
_MAX_PLACEMENTS, _MAX_OF_A_KIND = 10, 5


@dataclass(frozen=True)
class Concern:
    title: str
    detail: str
    about: Cache | Dataset | Experiment | Orphan | Placement | Webhook | None = None
    actions: Sequence[tuple[str, str]] = ()  # The label and address of each dialog that deals with it.


@dataclass(frozen=True)
class Workers:
    running: int  # This and `waiting` count slices.
    waiting: int
    seen_at: datetime | None
    absent: bool


def concerns(user: User, caches: Sequence[Cache], exceeded: Sequence[Quota] = ()) -> Iterator[Concern]:
    """Yield what needs attention, on these caches and in the rest of the hub. `exceeded` is from `exceeded_quotas`."""
    unserved = unserved_queues()
    if HUB_QUEUE in unserved:
        yield Concern("No worker takes imports and pushes", "Start one: warmset-server worker")
    yield from concerns_on(user, caches, exceeded, unserved)
    yield from _experiment_concerns(user)
    yield from _automation_concerns(user)
    yield from (Concern(*found) for found in orphans.concerns(user))
    for webhook in Webhook.objects.exclude(last_error="") if user.is_admin else Webhook.objects.none():
        yield Concern(f"Webhook {webhook.name} fails", webhook.last_error, webhook)


def concerns_on(
    user: User, caches: Sequence[Cache], exceeded: Sequence[Quota], unserved: set[str]
) -> Iterator[Concern]:
    """Yield what needs attention on these caches alone. `unserved` is from `unserved_queues`."""
    for cache in caches:
        yield from (
            Concern(f"Cache {cache.name} {news}", detail, cache)
            for news, detail in _cache_concerns(cache, user, unserved)
        )
    for quota in exceeded:
        detail = "Its least recently used versions are evicted as their grace ends, unless they are in use or pinned."
        yield Concern(f"Team {quota.team.name} is over its quota on {quota.cache.name}", detail, quota.cache)
    failed = Q(state=Placement.State.FAILED) & ~Q(job__in=Job.objects.shown_as(CANCELLED))
    troubled = failed | Q(state=Placement.State.READY) & (Q(damaged=True) | ~Q(hold=""))
    placements = Placement.objects.visible_to(user).filter(troubled, cache__in=caches)
    for found in placements.select_related("version__dataset__team", "cache", "job")[:_MAX_PLACEMENTS]:
        where = f"{found.version.ref} on {found.cache.name}"
        if not found.is_ready:
            yield Concern(
                f"The fill of {where} failed", ((found.job and found.job.error) or {}).get("detail", ""), found
            )
        elif found.damaged:
            yield Concern(
                f"{where} is damaged", "Some of its files differ from the version. Verify it, with repair.", found
            )
        else:
            yield Concern(f"{where} cannot be evicted", found.hold, found)


def exceeded_quotas(user: User, caches: Sequence[Cache]) -> list[Quota]:
    quotas = all_exceeded_quotas().filter(cache__in=caches, team__in=Team.objects.visible_to(user))
    return list(quotas.select_related("team", "cache").order_by("id"))


def workers_of(cache: Cache) -> Workers:
    steps = Slice.objects.filter(queue=cache.queue)
    beats = list(steps.filter(state=Slice.State.RUNNING).values_list("heartbeat_at", flat=True))
    ended = cache.jobs.exclude(finished_at=None).exclude(started_at=None).values_list("finished_at", flat=True).first()
    seen_at = max(filter(None, [*beats, ended]), default=None)
    return Workers(len(beats), steps.due().count(), seen_at, cache.queue in unserved_queues())


def unserved_queues() -> set[str]:
    """Return the queues in which a slice has waited for a while and none is running."""
    then = timezone.now() - _UNSERVED
    busy = Slice.objects.filter(state=Slice.State.RUNNING, heartbeat_at__gt=then).values("queue")
    waiting = Slice.objects.due().filter(not_before__lt=then).exclude(queue__in=busy)
    return set(waiting.values_list("queue", flat=True).distinct())


def _experiment_concerns(user: User) -> Iterator[Concern]:
    lacks_data = Q(id__in=Binding.objects.broken().values("experiment"))
    with_cache = Mount.objects.filter(cache__removed_at=None).values("cluster")
    without_cache = Cluster.objects.visible_to(user).exclude(id__in=with_cache)
    lacks_cache = Q(cluster__in=without_cache, id__in=Binding.objects.values("experiment"))
    stopped = Experiment.objects.visible_to(user).filter(lacks_data | lacks_cache, archived_at=None)
    for experiment in stopped.annotate(lacks_data=lacks_data).select_related("team")[:_MAX_OF_A_KIND]:
        if experiment.lacks_data:
            detail = "Its data was deleted, unshared or untagged. Bind or tag it again, or archive the experiment."
        else:
            detail = "Its cluster has no cache. Add one, bind the experiment to another cluster, or archive it."
        yield Concern(f"Experiment {experiment.full_name} cannot run", detail, experiment)


def _automation_concerns(user: User) -> Iterator[Concern]:
    """Yield the rules and follows that fail. An orphan, and the failed fill that a rule pins, have their own notice."""
    rules = Rule.objects.visible_to(user).exclude(problem="").filter(pins=None)
    rules = rules.exclude(Exists(Orphan.objects.filter(rule=OuterRef("id"))))
    for rule in rules.select_related("dataset__team", "cluster")[:_MAX_OF_A_KIND]:
        yield Concern(f"{rule.ref} is not kept warm on {rule.cluster.name}", rule.problem, rule.dataset)
    follows = Follow.objects.visible_to(user).filter(~Q(problem="") | Q(job__state=Job.State.FAILED))
    for follow in follows.exclude(Exists(Orphan.objects.filter(follow=OuterRef("id"))))[:_MAX_OF_A_KIND]:
        yield Concern(f"{follow.dataset.full_name} fails to follow its source", follow.last_error, follow.dataset)


def _cache_concerns(cache: Cache, user: User, unserved: set[str]) -> Iterator[tuple[str, str]]:
    if cache.current_health_detail:
        yield "is down" if cache.is_down else "cannot be checked", cache.current_health_detail
    if cache.queue in unserved:
        yield "has no free worker", f"If none is running, start one: warmset-server worker --cache {cache.name}"
    if cache.nearly_full:
        soon = "Versions that are not in use or pinned are evicted as their grace ends."
        if cache.is_over_capacity:
            figures = f"{format_size(cache.staying_bytes)} of {format_size(cache.capacity_bytes)}"
            yield "is over its capacity", f"It holds {figures}, which cannot be evicted now. {soon}"
        else:
            yield "is nearly full", f"It is above its high watermark, and what it holds cannot be evicted now. {soon}"
    if cache.capacity_warning:
        yield "has more capacity than disk", cache.capacity_warning
    if cache.gate_problem and user.is_admin:
        yield "cannot set a folder's group", cache.gate_problem
