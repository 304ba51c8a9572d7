"""The `advise` job, which replays a cache's history at other capacities and stale-after values."""

from collections.abc import Sequence
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from caching import activity
from caching.errors import WarmsetError, quoted
from caching.eviction.replay import advice
from caching.units import parse_duration
from hub.actions.caches import caches, footprints
from hub.jobs import queue
from hub.jobs.attempt import Attempt
from hub.models import Cache, Job, User
from hub.models.jobs import HUB_QUEUE
from hub.reads import cache_history

FORMAT = 1
MAX_VALUES = 12  # Each one takes a replay of its own.


@transaction.atomic
def start_advise(
    actor: User, name: str, *, capacities: Sequence[str] = (), stale_afters: Sequence[str] = (), since: str = ""
) -> Job:
    """Queue a replay, or return the same one if it is still waiting. Sizes and durations are text, as typed.

    It runs on the hub's own workers, so it works while the cache is down.
    """
    actor.require_admin("get advice on a cache")
    cache = Cache.objects.named(name)
    if max(len(capacities), len(stale_afters)) > MAX_VALUES:
        raise WarmsetError("invalid_request", f"Give at most {MAX_VALUES} capacities and stale-after values each.")
    if since and not parse_duration(since):
        raise WarmsetError("invalid_duration", f"A period of {quoted(since)} has no history. Write it like 30d.")
    args = {
        "capacities": sorted({caches.POLICY["capacity"][1](text) for text in capacities}),
        "stale_afters": sorted({caches.POLICY["stale_after"][1](text) for text in stale_afters}),
        "since": parse_duration(since) if since else None,
    }
    waiting = cache.jobs.filter(kind="advise", state=Job.State.QUEUED)
    return next((job for job in waiting if job.args == args), None) or queue.enqueue(
        "advise", subject=cache.name, queue=HUB_QUEUE, cache=cache, user=actor, args=args
    )


def run_advise(attempt: Attempt) -> None:
    cache, args = Cache.objects.get(id=attempt.job.cache_id or 0), attempt.job.args

    def tick() -> None:
        attempt.tick()
        activity.report()

    footprints.record_missing(attempt, cache.placements.all())
    stale_afters = args["stale_afters"] or advice.default_stale_afters(cache.stale_after_seconds)
    until, kept = timezone.now(), settings.WARMSET.history_seconds
    seconds = min(args["since"] or kept, kept)
    # Whatever was last used before this lead-in would have gone stale by the time the period begins.
    lead_in = max(cache.stale_after_seconds, *stale_afters)
    since, start = until - timedelta(seconds=seconds), until - timedelta(seconds=seconds + lead_in)
    history, actual, notes = cache_history.read(cache, start, since, until)
    policy = cache_history.policy_from(cache_history.stored_policy(cache))
    result = advice.advise(history, actual, policy, args["capacities"], stale_afters, tick)
    first_run = next((run.started for run in history.runs if run.started >= history.since), history.since)
    period = {"since": (until - timedelta(seconds=history.until - first_run)).isoformat(), "until": until.isoformat()}
    attempt.finish({"format": FORMAT, "cache": cache.name, **period, **result, "notes": result["notes"] + notes})
