"""Recording each dataset's space on a cache whenever it changes. Between changes, nothing has to be written."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from itertools import chain

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from caching.io.batches import batched
from hub.models import Cache, Holding, Placement, Share

_MAX_NAMED = 500


def record(cache: Cache, team_id: int, holders: Collection[int]) -> None:
    """Record the space of these holders' datasets, after the ledger has changed. The caller holds the cache's lock."""
    placements = cache.placements.filter(version__dataset__team=team_id)
    named = Q(id__in=holders) if len(holders) <= _MAX_NAMED else Q(id__gt=0)
    owners, counted = _owners(cache, placements.filter(Q(state=Placement.State.READY) | named))
    datasets = {owners[holder] for holder in holders if holder in owners}
    rows = cache.shares.filter(team=team_id).holding({holder for holder in counted if owners[holder] in datasets})
    sizes, current = _sizes(rows, counted), _current(cache, dataset__team=team_id)
    _write(cache, current, {dataset: sizes[dataset] for dataset in datasets})


def repair(cache: Cache) -> None:
    """Correct any dataset's space that differs from the ledger, as after an upgrade. The caller needs no lock."""
    revision = Cache.objects.values_list("ledger_revision", flat=True).get(id=cache.id)
    _, counted = _owners(cache, cache.placements.filter(state=Placement.State.READY))
    sizes, current = _sizes(cache.shares.all(), counted), _current(cache)
    if +sizes != {dataset: size for dataset, (_, size) in current.items()}:
        with transaction.atomic():
            if Cache.objects.lock(cache.id).ledger_revision == revision:
                _write(cache, _current(cache), {dataset: sizes[dataset] for dataset in {*sizes, *current}})


def _owners(cache: Cache, placements: QuerySet[Placement]) -> tuple[dict[int, int], dict[int, int]]:
    """Return the dataset of each of these placements and of all kept files, and then only of those that take space."""
    rows = list(placements.order_by().values_list("id", "version__dataset", "state"))
    kept = {-number: dataset for number, dataset in cache.kept_files.values_list("id", "placement__version__dataset")}
    ready = {number: dataset for number, dataset, state in rows if state == Placement.State.READY}
    return {number: dataset for number, dataset, _ in rows} | kept, ready | kept


def _sizes(rows: Iterable[Share], owners: Mapping[int, int]) -> Counter[int]:
    """Divide the rows' bytes among datasets, as the cache's page does."""
    sizes: Counter[int] = Counter()
    ready = {holder: dataset for holder, dataset in owners.items() if holder > 0}
    kept = {holder: dataset for holder, dataset in owners.items() if holder < 0}
    for row in rows:
        ledger = row.ledger
        for datasets, _, size in chain(ledger.by_owner(ready), ledger.only(kept).by_owner(kept) if kept else ()):
            for dataset in datasets:
                sizes[dataset] += size // len(datasets)
    return sizes


def _current(cache: Cache, **filters: int) -> dict[int, tuple[int, int]]:
    rows = Holding.objects.filter(cache=cache, end=None, **filters).values_list("dataset", "id", "bytes")
    return {dataset: (number, size) for dataset, number, size in rows}


def _write(cache: Cache, current: Mapping[int, tuple[int, int]], sizes: Mapping[int, int]) -> None:
    now = timezone.now()
    changed = {dataset: size for dataset, size in sizes.items() if size != current.get(dataset, (0, 0))[1]}
    for batch in batched((current[dataset][0] for dataset in changed if dataset in current), _MAX_NAMED):
        Holding.objects.filter(id__in=batch).update(end=now)
    Holding.objects.bulk_create(
        Holding(cache=cache, dataset_id=dataset, start=now, bytes=size) for dataset, size in changed.items() if size
    )
