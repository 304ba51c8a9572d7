"""A placement's neighbours, which are its team's other placements on the same cache, and the indexes of their contents.

A small fill searches the indexes, so that it reads no manifest of a version that has nothing in common with it.
"""

import logging
import os
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from django.db.models import QuerySet

from caching.errors import WarmsetError
from caching.fill.workdir import WorkDir
from caching.io.parallel_fs import ParallelCalls
from caching.manifests.manifest import Manifest
from caching.volume import content_index
from caching.volume.layout import CacheRoot
from hub.jobs.attempt import Attempt
from hub.models import Cache, Job, Placement, Version
from hub.models.placements import PlacementQuerySet
from hub.models.prepared import prepared

MAX_SEARCHED = 20_000  # A fill with more files than this reads the manifests.
_INDEXED_BY_FILL = 1000  # A version with more files is indexed by maintenance, so that its fill is not delayed.
_MAX_INDEXED = 5_000_000  # A larger version would hold up maintenance for minutes, and a cache has few of them.
_INDEXING_SECONDS = 10  # After this long, one run of maintenance begins no further index.

log = logging.getLogger(__name__)


class Neighbour(NamedTuple):
    id: int
    state: str
    job_id: int | None
    version_id: int
    dataset_id: int
    manifest: str
    files: int

    @property
    def is_ready(self) -> bool:
        return self.state == "ready"

    def placement(self) -> Placement:
        return Placement.objects.select_related("version__dataset__team", "cache", "job").get(id=self.id)


def rows_of(placement: Placement) -> PlacementQuerySet:
    return _rows_beside(placement.id, placement.version.dataset.team_id, placement.cache_id)


def of(placement: Placement) -> list[Neighbour]:
    rows = _columns_beside(placement.id, placement.version.dataset.team_id, placement.cache_id)
    return list(map(Neighbour._make, rows))


def _rows_beside(placement_id: int, team_id: int, cache_id: int) -> PlacementQuerySet:
    others = Placement.objects.holding().filter(cache=cache_id).exclude(id=placement_id)
    return others.filter(version__dataset__team=team_id).order_by("id")


@prepared
def _columns_beside(placement_id: int, team_id: int, cache_id: int) -> QuerySet[Placement, Any]:
    columns = "id", "state", "job", "version", "version__dataset", "version__manifest", "version__files"
    return _rows_beside(placement_id, team_id, cache_id).values_list(*columns)


def is_worth_searching(files: int, others: list[Neighbour]) -> bool:
    """Return whether searching the indexes for this many files costs less than reading the neighbours' manifests.

    Searching for one file costs about as much as reading ten rows, and opening a manifest as much as reading 5,000.
    """
    return 0 < files <= MAX_SEARCHED and 10 * files < sum(5000 + other.files for other in others)


def search(root: CacheRoot, others: list[Neighbour], keys: Collection[bytes]) -> Iterator[set[bytes] | None]:
    """Yield, for each neighbour, the keys that it has, or None if it has no usable index."""
    fills = Job.objects.filter(id__in=[other.job_id for other in others if not other.is_ready])
    plans = dict(fills.values_list("id", "memo__plan"))
    index, work = str(root.index), str(root.work)
    files = (
        f"{index}/{_name(other.manifest)}"
        if other.is_ready
        else f"{work}/{other.job_id}/{_plan_index_name(plans.get(other.job_id or 0))}"
        for other in others
    )
    return ParallelCalls(root.path).map(content_index.Search(keys).found_in, files)


def index_plan(workdir: WorkDir, number: int) -> None:
    """Index the hashes in a small fill's plan. Those are what it holds until it is ready."""
    plan = Manifest(workdir.plan_file(number))
    if len(plan) <= _INDEXED_BY_FILL:
        keys = (content_index.content_key(sha256) for (sha256,) in plan.columns("sha256") if sha256)
        with suppress(OSError, WarmsetError):  # Nothing depends on an index but speed.
            content_index.write(workdir.work / _plan_index_name(number), keys)


def index_if_small(attempt: Attempt, placement: Placement) -> None:
    """Index a small version that is about to become ready. Its hashes have been recorded."""
    if placement.version.files <= _INDEXED_BY_FILL:
        _index(attempt, placement.cache.on_disk(), Version.with_parts.get(id=placement.version_id))


def drop_index(placement: Placement) -> None:
    with suppress(OSError):  # Maintenance deletes what is left.
        (placement.cache.on_disk().index / _name(placement.version.manifest)).unlink()


def maintain_indexes(attempt: Attempt, cache: Cache) -> None:
    """Delete the indexes of versions that have left the cache, and write those that are missing or unreadable."""
    root, deadline = cache.on_disk(), time.monotonic() + _INDEXING_SECONDS
    # List the files before reading the rows, since a placement is a holder before it is indexed.
    names = set(os.listdir(root.index)) if root.index.is_dir() else set()
    holders = cache.placements.holding().order_by("version__files")
    rows = list(holders.values_list("version__manifest", "version", "version__files", "state"))
    for name in names - {_name(row[0]) for row in rows}:
        with suppress(OSError):
            (root.index / name).unlink()
    probe = content_index.Search([os.urandom(16)])
    for manifest, version_id, files, state in attempt.ticking(rows):
        is_due = state == Placement.State.READY and files <= _MAX_INDEXED and time.monotonic() < deadline
        if is_due and probe.found_in(f"{root.index}/{_name(manifest)}") is None:
            _index(attempt, root, Version.with_parts.get(id=version_id))


def _index(attempt: Attempt, root: CacheRoot, version: Version) -> None:
    """Write the version's index if that is possible. Nothing depends on it but speed."""
    try:
        if not version.unhashed:
            root.ensure_folder(root.index)
            keys = content_index.keys_of(attempt.ticking(version.tables_as_imported()))
            content_index.write(root.index / _name(version.manifest), keys)
    except (OSError, WarmsetError) as error:
        log.warning("Cache %s has no index of version %s: %s", root.name, version.id, error)


def _name(manifest: str) -> str:
    """Return the name of a version's index. Unlike a version's id, its manifest's is not reused after a restore."""
    return manifest.rpartition("/")[2].removesuffix(".parquet")


def _plan_index_name(number: object) -> str:
    return f"plan.{number}.index"
