"""Space accounting for a cache: measuring what a placement shares with others, and recording that in the ledger."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain, islice
from typing import TypeVar

from django.db import transaction
from django.db.models import QuerySet

from caching.errors import TransientError
from caching.fill.workdir import WorkDir
from caching.manifests.manifest import Manifest
from caching.volume.content_index import content_key
from caching.volume.ledger import Ledger
from caching.volume.overlap import File, split_of
from caching.volume.space import Space
from hub.actions.caches import ledger, neighbours, turns
from hub.actions.caches.neighbours import Neighbour
from hub.jobs import queue
from hub.jobs.attempt import Attempt
from hub.jobs.retries import CONTENDED
from hub.models import Cache, Job, KeptFiles, Placement
from hub.models.prepared import prepared

T = TypeVar("T")
_QUICK_TRIES = 3


class Outdated(Exception):
    """Something that was computed outside the cache's lock has changed by the time the lock is held."""


def retry_if_outdated(work: Callable[[], T]) -> T:
    """Return the result of `work`, calling it again if it raises Outdated.

    After a few tries this raises a retryable error, so the slice backs off, and in the end its job fails.
    """
    for _ in range(_QUICK_TRIES):
        with suppress(Outdated):
            return work()
    raise TransientError(
        CONTENDED, "The cache kept changing while this was being worked out. Try again when it is quieter."
    )


@dataclass(frozen=True)
class Overlap:
    """How a placement's space divides by who else holds it (`split`), and the holders that it was compared with."""

    placement: Placement
    split: Ledger
    others: list[Neighbour]
    kept: list[KeptFiles]

    @property
    def basis(self) -> list[list[object]]:
        return basis_of(self.others, self.kept)

    def require_current(self) -> None:
        """Raise Outdated if a neighbour has changed. The caller holds the cache's lock."""
        if basis_of(neighbours.of(self.placement), team_kept_files(self.placement)) != self.basis:
            raise Outdated


@contextmanager
def finishing_on_cache(attempt: Attempt, cache_id: int) -> Iterator[tuple[Job, Cache]]:
    """Like `Attempt.finishing`, but also lock the cache, and afterwards wake the slices that wait on it."""
    with transaction.atomic():
        cache = Cache.objects.lock(cache_id)
        with attempt.finishing() as job:
            yield job, cache
        wake_waiting(cache)


def wake_waiting(cache: Cache) -> None:
    """Make the cache's waiting fills and evictions due now."""
    queue.wake(cache.queue, ["admit", "await_room", "await_evictions"])
    turns.wake_next(cache)


def workdir_of(placement: Placement, job_id: int | None = None) -> WorkDir:
    """Return the work directory of the placement's latest fill, or of another job that works on the placement."""
    version, job_id = placement.version, job_id or placement.job_id
    assert job_id
    names = version.dataset.team.name, version.dataset.name
    file_time = int(version.whole.created_at.timestamp())
    return WorkDir(placement.cache.on_disk(), *names, version.number, job_id, file_time, placement.tree.name)


def plan_of(placement: Placement) -> Manifest:
    """Open the plan file of the placement's latest fill."""
    assert placement.job
    return Manifest(workdir_of(placement).plan_file(placement.job.fill_memo.plan))


def team_kept_files(placement: Placement) -> list[KeptFiles]:
    """Return what the team's failed fills have kept on this cache, including this placement's own."""
    return _kept_by(placement.version.dataset.team_id, placement.cache_id)


@prepared
def _kept_by(team_id: int, cache_id: int) -> QuerySet[KeptFiles]:
    return KeptFiles.objects.holding().filter(cache=cache_id, team=team_id).select_related("cache")


def hashes_held_by(placement: Placement) -> Iterator[str | None]:
    """Yield the hashes that the ledger counts for the placement.

    Those are all of them once it is ready. Before that, they are the ones that its plan knew.
    """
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


def find_overlap(placement: Placement, files: Iterable[File], own: Space) -> Overlap:
    """Compute how these files overlap with the team's other holders. `own` is space that is never shared.

    This reads the disk, so call it outside the cache's lock, and call `require_current` on the result inside.
    """
    root, rest = placement.cache.on_disk(), iter(files)
    first = list(islice(rest, neighbours.MAX_SEARCHED + 1))
    others, kept = neighbours.of(placement), team_kept_files(placement)
    holders: dict[int, Iterable[str | None]] = {other.id: _hashes_of(other) for other in others}
    if neighbours.is_worth_searching(len(first), others):
        wanted = {content_key(sha256): sha256 for sha256, _, _ in first}
        for other, found in zip(others, neighbours.search(root, others, wanted), strict=True):
            if found:
                holders[other.id] = [wanted[key] for key in found]
            elif found is not None:
                del holders[other.id]
    holders |= {each.holder: each.folder.hashes() for each in kept}
    return Overlap(placement, split_of(chain(first, rest), holders, root.block_size()).plus((), own), others, kept)


def _hashes_of(other: Neighbour) -> Iterator[str | None]:
    placement = other.placement()
    if (placement.state, placement.job_id) != (other.state, other.job_id):
        raise Outdated
    yield from hashes_held_by(placement)


def claimed_hashes(placement: Placement, *, own_too: bool = False) -> Iterator[Iterator[str | None]]:
    """Return the hashes that each of the team's fills on this cache relies on, linked yet or not.

    The placement's own fill is included only with `own_too`.
    """
    fills = Placement.objects.filter(cache=placement.cache_id, state=Placement.State.FILLING)
    fills = fills if own_too else fills.exclude(id=placement.id)
    fills = fills.filter(version__dataset__team=placement.version.dataset.team_id)
    return map(hashes_held_by, fills.select_related("version__dataset__team", "cache", "job"))


def record(cache: Cache, placement: Placement, split: Ledger | None) -> None:
    """Replace the placement's shares in the ledger, or remove them if `split` is None.

    The caller holds the cache's lock, and has saved the placement.
    """
    team_id = placement.version.dataset.team_id
    if split is None:
        ledger.remove(cache, team_id, [placement.id])
    else:
        with ledger.editing(cache, team_id, {placement.id, *split.holders}) as group:
            group.ledger = group.ledger.without({placement.id}).with_holder(placement.id, split)
    ledger.update_totals(cache)


def basis_of(placements: list[Neighbour], kept: list[KeptFiles]) -> list[list[object]]:
    """Return everything that an overlap depends on, in a form that can be stored as JSON and compared."""
    basis: list[list[object]] = [[placement.id, placement.state, placement.job_id] for placement in placements]
    return basis + [[each.holder] for each in kept]
