"""Changing a cache's ledger, which is its `Share` rows. A change rewrites only the row of the holders that it concerns.

A holder is a placement, or the files that a failed fill kept. Kept files have negative holder ids. Unless a function
says otherwise, its caller holds the cache's lock.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from django.db import transaction
from django.db.models import BigIntegerField, Func, QuerySet, Subquery
from django.db.models.functions import Cast, Coalesce
from django.utils import timezone

from caching.io.batches import batched
from caching.volume.ledger import Ledger
from hub.actions.caches import holdings, usage
from hub.models import Cache, Eviction, KeptFiles, Placement, Share, Usage
from hub.models.prepared import prepared, save


@dataclass
class _Group:
    ledger: Ledger


def read(cache: Cache, team_id: int, holders: Collection[int]) -> Ledger:
    """Return the part of the ledger that has these holders, and those that they share with."""
    return Ledger.merged([row.ledger for row in cache.shares.filter(team=team_id).holding(holders)])


@contextmanager
def editing(cache: Cache, team_id: int, holders: Collection[int]) -> Iterator[_Group]:
    """Yield what `read` returns, and save the ledger that the block leaves in its place, as one row.

    The caller has saved the states of the placements, and calls `update_totals` afterwards.
    """
    rows = cache.shares.filter(team=team_id).holding(holders)
    yield (group := _Group(before := Ledger.merged([row.ledger for row in rows])))
    filling = _filling(cache)
    _replace(cache, team_id, rows, group.ledger, filling)
    changed = {*before.holders} ^ {*group.ledger.holders}
    if not (changed and changed <= filling):  # A fill's space is only reserved, until it is published.
        holdings.record(cache, team_id, {*before.holders, *group.ledger.holders})


def remove(cache: Cache, team_id: int, holders: Sequence[int]) -> Counter[int]:
    """Remove these holders, and return the bytes that each frees once the ones before it are gone.

    The caller calls `update_totals` afterwards.
    """
    freed, gone = Counter[int](), {holder: place for place, holder in enumerate(holders)}
    rows = cache.shares.filter(team=team_id).holding(gone)
    emptied, rest, concerned = [], [], {holder for row in rows for holder in row.holders}
    for row in rows:
        freed.update((ledger := row.ledger).freed_by(gone))
        if (left := ledger.without(gone)).shares:
            rest.append((row, left))
        else:
            emptied.append(row)
    _delete(emptied)
    filling = _filling(cache) if rest else set()
    for row, left in rest:
        row.store(left, filling)
    holdings.record(cache, team_id, concerned)
    return freed


def update_totals(cache: Cache) -> None:
    """Recompute the cache's byte counts. Space that only unfinished fills hold counts as reserved, not used."""
    ((held, filling, cache.kept_bytes, evicting, discarding, unfilled, revision),) = _totals(cache.id)
    cache.releasing_bytes = evicting + discarding
    cache.used_bytes = held - filling + cache.releasing_bytes
    cache.reserved_bytes = filling + unfilled
    cache.ledger_revision = revision + 1
    save(cache, "used_bytes", "reserved_bytes", "releasing_bytes", "kept_bytes", "ledger_revision")
    usage.record_level(cache)


@prepared
def _totals(cache_id: int) -> QuerySet[Cache, Any]:
    def total(rows: QuerySet[Any], column: str) -> Coalesce:
        summed = rows.order_by().values(total=Func(column, function="SUM"))
        return Coalesce(Cast(Subquery(summed), BigIntegerField()), 0, output_field=BigIntegerField())

    shares = Share.objects.filter(cache=cache_id)
    return Cache.objects.filter(id=cache_id).values_list(
        total(shares, "bytes"),
        total(shares, "filling_bytes"),
        total(shares, "kept_bytes"),
        total(Eviction.objects.filter(placement__cache=cache_id, pending_bytes__gt=0), "pending_bytes"),
        total(KeptFiles.objects.filter(cache=cache_id), "releasing_bytes"),
        total(Placement.objects.filter(cache=cache_id, state=Placement.State.FILLING), "reserved_bytes"),
        "ledger_revision",
    )


def record_peaks(cache: Cache, only: Placement | None = None) -> None:
    """Record this hour's peak space of each dataset, or `only` of one placement's dataset.

    Shared bytes are divided equally. Without `only`, this also checks the holdings. The caller needs no lock.
    """
    if not only:
        holdings.repair(cache)
    hour = timezone.now().replace(minute=0, second=0, microsecond=0)
    placements, kept = cache.placements.holding().order_by(), cache.kept_files.order_by()
    owners = dict(placements.values_list("id", "version__dataset"))
    owners |= {-number: dataset for number, dataset in kept.values_list("id", "placement__version__dataset")}
    peaks, rows = Usage.objects.filter(hour=hour, cache=cache), cache.shares.all()
    if only:
        dataset = only.version.dataset
        peaks, rows = peaks.filter(dataset=dataset), rows.filter(team=dataset.team_id)
    held: Counter[int] = Counter()
    for row in rows.holding({n for n in owners if owners[n] == only.version.dataset_id}) if only else rows:
        for datasets, _, size in row.ledger.by_owner(owners):
            held.update(dict.fromkeys(datasets, size // len(datasets)))
    recorded = dict(peaks.values_list("dataset", "space_bytes"))
    for dataset_id in [only.version.dataset_id] if only else held:
        if (size := held[dataset_id]) > recorded.get(dataset_id, 0):
            with transaction.atomic():
                Cache.objects.lock(cache.id)
                peak, _ = Usage.objects.get_or_create(hour=hour, cache=cache, dataset_id=dataset_id)
                Usage.objects.filter(id=peak.id, space_bytes__lt=size).update(space_bytes=size)


def _replace(cache: Cache, team_id: int, rows: list[Share], ledger: Ledger, filling: set[int]) -> None:
    _delete(rows[1:] if ledger.shares else rows)
    if ledger.shares:
        (rows[0] if rows else Share(cache=cache, team_id=team_id)).store(ledger, filling)


def _delete(rows: list[Share]) -> None:
    for batch in batched((row.id for row in rows), 500):
        Share.objects.filter(id__in=batch).delete()


def _filling(cache: Cache) -> set[int]:
    return set(cache.placements.filter(state=Placement.State.FILLING).order_by().values_list("id", flat=True))
