"""The `admit` step of a fill: wait for its turn and for room, and check its source before it evicts anything."""

import time
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterator

from django.conf import settings
from django.db import transaction
from django.db.models import Min
from django.utils import timezone

from caching.errors import WarmsetError
from caching.eviction.planner import SpaceRequest
from caching.eviction.rebuildable import find_faults
from caching.fill import plan as fill_plan
from caching.fill.faults import Faults
from caching.fill.plan import SliceWork
from caching.fill.seeds.intake import may_supply
from caching.fill.workdir import WorkDir
from caching.io.full_disks import DiskFull
from caching.manifests.manifest import Entry, Manifest
from caching.volume.ledger import Ledger
from hub.actions.caches import accounting, disks, neighbours, pack_sets, peers, seeds, turns
from hub.actions.caches.accounting import Overlap
from hub.actions.eviction import evictions, last_copies, removal
from hub.actions.fills import inodes
from hub.jobs import queue
from hub.jobs.attempt import Attempt, Postponed
from hub.jobs.retries import CONTENDED
from hub.models import Cache, Job, Placement, RunInput, Slice
from hub.reads.evictions import packs_in_the_way
from hub.reads.sources import inventories_for, readers_for

_SOURCE_CHECK_LASTS_SECONDS = 30  # For how long a successful check of the source is trusted.


def admit(
    attempt: Attempt,
    placement: Placement,
    workdir: WorkDir,
    queue_rest: Callable[[Job, Cache, Placement, list[SliceWork]], None],
) -> None:
    """Let a planned fill start, or raise Postponed if it has to wait.

    One transaction claims the blobs that it shares, reserves space for the rest, begins the evictions that it needs,
    and calls `queue_rest` to queue the remaining steps.
    """
    memo = attempt.job.fill_memo
    if not memo.hashed and siblings_of(placement) - set(memo.siblings):
        with attempt.finishing() as job:  # Plan again: another version of the dataset has arrived, with files to reuse.
            queue.add_steps(job, [queue.Step("plan")])
        return
    if Cache.objects.get(id=placement.cache_id).draining:
        raise WarmsetError("cache_draining", f"Cache {placement.cache.name} is being drained. Use another.")
    _wait_for_starved_fill(attempt)
    planned = accounting.plan_of(placement)
    overlap, need = _space_needed(attempt, placement, workdir, planned)
    _wait_for_shared_fills(overlap, need)
    eviction, safe = evictions.checked_plan(attempt, placement.cache_id, need)
    if eviction.plan.verdict != "fits" and need.run and (packs := packs_in_the_way(eviction.cache, need)):
        _check_source_unless_recent(attempt, placement, workdir, planned)
        _save_memo(attempt.job)
        pack_sets.give_way(eviction.cache, packs)
        raise Postponed("Waiting for packs to be deleted, since a run needs their space.", 1)
    if eviction.plan.verdict == "never":
        raise WarmsetError("cache_full", eviction.obstacle(placement, need))
    verdict, obstacle = "wait", ""
    if eviction.plan.verdict == "fits":
        measured = disks.measure(placement.cache)
        verdict, obstacle = inodes.verdict(measured, placement, planned, need, eviction, attempt.job)
    if verdict == "never":
        raise DiskFull("cache", obstacle)
    if verdict == "wait":
        was_crowded, memo.crowded = memo.crowded, True
        _save_memo(attempt.job)
        if not was_crowded:
            turns.wake_next(placement.cache)
        raise Postponed(obstacle or eviction.obstacle(placement, need), 3)
    if eviction.plan.evict:
        _check_source_unless_recent(attempt, placement, workdir, planned)
    slices = list(fill_plan.slices(workdir, planned, shared=bool(settings.WARMSET.broker_url)))
    with accounting.finishing_on_cache(attempt, placement.cache_id) as (job, cache):
        overlap.require_current()
        eviction = evictions.confirm_plan(cache, eviction, safe)
        placement.state, placement.reserved_bytes = Placement.State.FILLING, need.unknown
        placement.save(update_fields=["state", "reserved_bytes"])
        accounting.record(cache, placement, overlap.split)
        evictions.begin_planned(eviction, safe)
        job.note, job.started_at = "", timezone.now()  # The rate should not include the wait.
        job.save(update_fields=["note", "started_at"])
        queue_rest(job, cache, placement, slices)


def await_room(attempt: Attempt) -> None:
    """Wait until the evicted files are deleted, since the fill has reserved the space that they still take."""
    if is_overfull(cache := Cache.objects.get(id=attempt.job.cache_id or 0)):
        note = f"Waiting for evicted files to be deleted. {removal.why_deleting_waits(cache.id)}".strip()
        raise Postponed(note if attempt.number > 3 else "", 1)


def measure(attempt: Attempt, placement: Placement, workdir: WorkDir, planned: Manifest) -> tuple[Overlap, int]:
    """Return what the plan shares with the team's other placements, and the bytes of its files with no known hash."""
    block = workdir.root.block_size()
    known = ((sha256, size, 0) for sha256, size in planned.columns("sha256", "size") if sha256)
    overlap = accounting.find_overlap(placement, attempt.ticking(known), fill_plan.folder_space(planned, block))
    return overlap, fill_plan.unhashed_space(planned, block).bytes


def siblings_of(placement: Placement) -> set[int]:
    """Return the ids of the same dataset's placements that hold space on this cache."""
    others = Placement.objects.holding().filter(cache=placement.cache_id, version__dataset=placement.version.dataset_id)
    return set(others.values_list("id", flat=True))


def wait_for_turn(placement: Placement) -> None:
    """Raise Postponed while an earlier fill of the same dataset is under way on this cache.

    Versions of one dataset mostly overlap, and the second fill can reuse only what the first has finished.
    """
    if ahead := turns.ahead_of(placement):
        # It is woken when its turn comes, so a fill far back in the line seldom needs to ask.
        raise _waiting_for_fill(Placement.objects.get(id=ahead[0]).version.ref, min(4 + len(ahead), 60))
    siblings = Placement.objects.filter(cache=placement.cache_id, version__dataset=placement.version.dataset_id)
    unsettled = Slice.objects.filter(step="abandon", job__cache=placement.cache_id).values_list("args", flat=True)
    if siblings.filter(id__in=[args["placement"] for args in unsettled if args]).exists():
        queue.wake(placement.cache.queue, ["abandon"])
        raise Postponed("Waiting for a failed fill to be cleaned up, to reuse its files.")


def _wait_for_starved_fill(attempt: Attempt) -> None:
    """Raise Postponed if another of the team's fills keeps having to redo its admission.

    A large fill takes a while to measure its overlap, and a stream of small fills would outdate the result every time.
    A less urgent fill is not waited for, since it may get no worker for a long time.
    """
    starved = Slice.objects.filter(
        last_error=CONTENDED, job__kind="fill", job__cache=attempt.job.cache_id, job__team=attempt.job.team_id
    ).filter(priority__gte=attempt.slice.priority)
    if (first := starved.order_by("id").first()) and first.id != attempt.slice.id:
        raise Postponed("Waiting for another fill's turn to end.", 2)


def _check_source_unless_recent(attempt: Attempt, placement: Placement, workdir: WorkDir, planned: Manifest) -> None:
    if time.time() - attempt.job.fill_memo.proven_at >= _SOURCE_CHECK_LASTS_SECONDS:
        check_source(attempt, placement, workdir, planned)
        attempt.job.fill_memo.proven_at = time.time()


def check_source(attempt: Attempt, placement: Placement, workdir: WorkDir, planned: Manifest) -> None:
    """Raise an error if a quick check finds that the source cannot give the files that the fill lacks.

    This runs before any eviction, since a fill that cannot get its files would empty the cache for nothing.
    """
    sources, faults = {source for (source,) in planned.columns("source")}, Faults()
    readers = peers.prefer_peer(attempt, readers_for(sources, placement.cache), counted=False)
    inventories = {} if attempt.job.fill_memo.peer else inventories_for(sources, placement.cache)
    to_fetch = attempt.ticking(_likely_fetched(attempt, placement, workdir, planned))
    for entry, fault in find_faults(to_fetch, readers, inventories, attempt.tick, quick=True):
        faults.add(fault, entry)
    if faults:
        error = faults.error(
            f"{placement.version.ref} cannot be cached, so nothing was evicted for it.", complete=False
        )
        raise last_copies.mention_other_copy(error, placement)


def _likely_fetched(attempt: Attempt, placement: Placement, workdir: WorkDir, planned: Manifest) -> Iterator[Entry]:
    """Yield the files that the cache lacks, except those that the fill's seed seems to have."""
    missing = fill_plan.files_to_fetch(workdir, planned)
    if attempt.job.seed:
        with seeds.folder_for(attempt.job, placement.version.dataset) as seed:
            yield from (entry for entry in attempt.ticking(missing) if not may_supply(seed, entry))
    else:
        yield from missing


def _space_needed(
    attempt: Attempt, placement: Placement, workdir: WorkDir, planned: Manifest
) -> tuple[Overlap, SpaceRequest]:
    """Return the fill's overlap and the space that it needs, from the memo if that is still valid.

    A waiting fill asks every few seconds, which is too often to read the manifests each time.
    """
    others, kept = neighbours.of(placement), accounting.team_kept_files(placement)
    saved = attempt.job.fill_memo.need
    if saved and saved["others"] == accounting.basis_of(others, kept) and isinstance(saved["split"], dict):
        split = Ledger.unpacked(saved["split"]["holders"], b64decode(saved["split"]["packed"]))
        overlap, unknown = Overlap(placement, split, others, kept), saved["unknown"]
    else:
        overlap, unknown = measure(attempt, placement, workdir, planned)
        stored = {"holders": overlap.split.holders, "packed": b64encode(overlap.split.packed()).decode()}
        attempt.job.fill_memo.need = {"others": overlap.basis, "split": stored, "unknown": unknown}
    waiting = RunInput.objects.leasing().filter(placement=placement, ready_at=None)
    run = waiting.aggregate(oldest=Min("run"))["oldest"]
    return overlap, SpaceRequest(placement.id, placement.version.dataset.team_id, overlap.split, unknown, run)


@transaction.atomic
def _save_memo(job: Job) -> None:
    """Save the job's memo, unless another worker has planned the fill again since the memo was read."""
    if Job.objects.lock(job.id).fill_memo.plan == job.fill_memo.plan:
        job.save(update_fields=["memo"])


def _wait_for_shared_fills(overlap: Overlap, need: SpaceRequest) -> None:
    """Raise Postponed if fills under way are fetching files that this one can reuse.

    They must amount to over 1% of its own new bytes: one shared README is not worth waiting behind a terabyte for.
    """
    filling = {other.id: other for other in overlap.others if not other.is_ready}
    split = overlap.split
    if split.held_only_by(filling) * 100 > split.unshared.bytes + need.unknown:
        others = ~split.mask(filling)
        most = max((mask for mask in split.shares if mask and not mask & others), key=lambda m: split.shares[m].bytes)
        first = filling[min(split.holders_in(most))].placement().version
        may_be_named = overlap.placement.version.dataset.nameable_datasets().filter(id=first.dataset_id).exists()
        raise _waiting_for_fill(first.ref if may_be_named else "another version")


def _waiting_for_fill(what: str, seconds: float = 5) -> Postponed:
    return Postponed(f"Waiting for {what} to finish filling, to reuse its files.", seconds)


def is_overfull(cache: Cache) -> bool:
    """Return whether used and reserved space exceed the capacity while evicted files still await deletion."""
    return cache.releasing_bytes > 0 and cache.used_bytes + cache.reserved_bytes > cache.capacity_bytes
