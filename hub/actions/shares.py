"""A cache's ledger: the rows that say which sets of placements hold how much."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from django.db.models import Sum

from caching import space
from caching.fill.site import FillSite
from caching.manifest import Manifest
from caching.space import Shares, Space
from hub.models import Cache, Placement, Share


class Outdated(Exception):
    """The team's other placements changed while the overlap with them was being worked out."""


@dataclass(frozen=True)
class Overlap:
    placement: Placement
    split: Shares
    others: list[Placement]

    def require_current(self) -> None:
        """Under the cache's lock."""
        if _states(neighbours(self.placement)) != _states(self.others):
            raise Outdated


def site_of(placement: Placement) -> FillSite:
    dataset = placement.version.dataset
    assert placement.job_id
    return FillSite(
        placement.cache.on_disk(), dataset.team.name, dataset.name, placement.version.number, placement.job_id
    )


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


def ledger_of(cache: Cache, team_id: int | None = None) -> Shares:
    rows = cache.shares.all() if team_id is None else cache.shares.filter(team=team_id)
    return {frozenset(row.holders): Space(row.bytes, row.inodes) for row in rows}


def record(cache: Cache, placement: Placement, split: Shares | None) -> None:
    """Under the cache's lock, with the placement saved: replace its part in the ledger. None removes it."""
    team_id = placement.version.dataset.team_id
    ledger = space.without(ledger_of(cache, team_id), placement.id)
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
    ledger = ledger_of(cache)
    promised = sum(held.bytes for holders, held in ledger.items() if holders <= filling)
    cache.used_bytes = space.total(ledger).bytes - promised
    cache.reserved_bytes = promised + (cache.placements.aggregate(total=Sum("reserved_bytes"))["total"] or 0)
    cache.save(update_fields=["used_bytes", "reserved_bytes"])


def _states(placements: list[Placement]) -> list[tuple[int, str, int | None]]:
    return [(placement.id, placement.state, placement.job_id) for placement in placements]
