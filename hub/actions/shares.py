"""A cache's ledger: the rows that say which sets of placements hold how much."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from django.db import transaction
from django.db.models import Sum

from caching import space
from caching.fill.site import FillSite
from caching.manifest import Manifest
from caching.space import Shares, Space
from hub.actions import usage
from hub.jobs import queue
from hub.jobs.attempt import Attempt
from hub.models import Cache, Eviction, Job, Placement, Share


class Outdated(Exception):
    """What was worked out outside the cache's lock no longer holds inside it, and must be done again."""


@dataclass(frozen=True)
class Overlap:
    placement: Placement
    split: Shares
    others: list[Placement]

    def require_current(self) -> None:
        """Under the cache's lock."""
        if states_of(neighbours(self.placement)) != states_of(self.others):
            raise Outdated


@contextmanager
def finishing_on_cache(attempt: Attempt, cache_id: int) -> Iterator[tuple[Job, Cache]]:
    """End a slice under its cache's lock, and let whatever waits on that cache look again."""
    with transaction.atomic():
        cache = Cache.objects.lock(cache_id)
        with attempt.finishing() as job:
            yield job, cache
        wake_waiting(cache)


def wake_waiting(cache: Cache) -> None:
    queue.wake(cache.queue, ["plan", "admit", "await_room", "await_evictions"])


def site_of(placement: Placement, job_id: int | None = None) -> FillSite:
    """The folders of its latest fill, or of another job that works on it."""
    version, job_id = placement.version, job_id or placement.job_id
    assert job_id
    return FillSite(placement.cache.on_disk(), version.dataset.team.name, version.dataset.name, version.number, job_id)


def plan_of(placement: Placement) -> Manifest:
    assert placement.job
    return Manifest(site_of(placement).plan_file(placement.job.memo["plan"]))


def neighbours(placement: Placement) -> list[Placement]:
    """The others that it may share blobs with."""
    others = Placement.objects.holding().filter(cache=placement.cache_id).exclude(id=placement.id).order_by("id")
    team = placement.version.dataset.team_id
    return list(others.filter(version__dataset__team=team).select_related("version__dataset__team", "cache", "job"))


def hashes_held_by(placement: Placement) -> Iterator[str | None]:
    """What the ledger counts for it: all its contents once it is ready, and before that those its plan knew."""
    if placement.is_ready:
        yield from (sha256 for (sha256,) in placement.version.columns("sha256"))
        return
    try:
        plan = plan_of(placement)
    except FileNotFoundError:
        if not Placement.objects.filter(id=placement.id, state=placement.state, job=placement.job_id).exists():
            raise Outdated from None
    else:
        yield from (sha256 for (sha256,) in plan.columns("sha256"))


def find_overlap(placement: Placement, files: Iterable[tuple[str, int, int]], own: Space) -> Overlap:
    """Slow, so it is done outside the lock, and checked inside."""
    others = neighbours(placement)
    holders = {other.id: hashes_held_by(other) for other in others}
    split = space.overlap(files, holders, placement.cache.on_disk().block_size())
    return Overlap(placement, space.with_own(split, own), others)


def claims_near(placement: Placement) -> Iterator[Iterator[str | None]]:
    """The hashes that the team's fills on this cache count on, whether they have linked them yet or not."""
    fills = Placement.objects.filter(cache=placement.cache_id, state=Placement.State.FILLING).exclude(id=placement.id)
    return map(hashes_held_by, fills.filter(version__dataset__team=placement.version.dataset.team_id))


def record(cache: Cache, placement: Placement, split: Shares | None) -> None:
    """Under the cache's lock, with the placement saved: replace its part in the ledger. None removes it."""
    team_id = placement.version.dataset.team_id
    ledger = space.without(cache.ledger(team_id), placement.id)
    if split is not None:
        ledger = space.joined(ledger, placement.id, split)
    cache.shares.filter(team=team_id).delete()
    Share.objects.bulk_create(
        Share(cache=cache, team_id=team_id, holders=sorted(holders), bytes=held.bytes, inodes=held.inodes)
        for holders, held in ledger.items()
    )
    update_totals(cache)


def update_totals(cache: Cache) -> None:
    """What only fills hold is promised, not yet used."""
    filling = set(cache.placements.filter(state=Placement.State.FILLING).values_list("id", flat=True))
    ledger = cache.ledger()
    promised = sum(held.bytes for holders, held in ledger.items() if holders <= filling)
    going = Eviction.objects.filter(placement__cache=cache, pending_bytes__gt=0)
    cache.releasing_bytes = going.aggregate(total=Sum("pending_bytes"))["total"] or 0
    cache.used_bytes = space.total(ledger).bytes - promised + cache.releasing_bytes
    cache.reserved_bytes = promised + (cache.placements.aggregate(total=Sum("reserved_bytes"))["total"] or 0)
    cache.save(update_fields=["used_bytes", "reserved_bytes", "releasing_bytes"])
    usage.record_level(cache)


def states_of(placements: list[Placement]) -> list[list[object]]:
    return [[placement.id, placement.state, placement.job_id] for placement in placements]
