"""The `remove` job, which deletes an evicted placement's files, and the step that waits for it."""

from contextlib import suppress

from django.db import transaction

from caching.errors import TransientError, WarmsetError
from caching.units import format_size
from caching.volume.blobs import Blobs, collect_unclaimed
from caching.volume.trash import Trash
from hub.actions import webhooks
from hub.actions.caches import accounting, ledger, neighbours, pack_sets, placements
from hub.jobs import queue
from hub.jobs.attempt import Attempt, Postponed
from hub.models import Cache, Event, Eviction, Job, KeptFiles, PackSet, Placement


def remove(attempt: Attempt) -> None:
    """Delete the placement's files, and mark it evicted. If it was requested again meanwhile, start a new fill."""
    eviction = Eviction.objects.get(job=attempt.job)
    placement = eviction.placement
    left = _delete_files(attempt, placement, take_tree=True)
    with accounting.finishing_on_cache(attempt, placement.cache_id) as (job, cache):
        placement.refresh_from_db()
        placement.state = Placement.State.EVICTED
        placement.save(update_fields=["state"])
        PackSet.objects.filter(placement=placement).delete()
        _record_left(cache, eviction, left)
        message = f"was evicted, freeing {format_size(eviction.freed_bytes)}: {eviction.reason}."
        webhooks.emit_for_placement(
            Event.EVICTED, placement, message, cause=eviction.cause, freed_bytes=eviction.freed_bytes
        )
        if left is not None:
            job.remove_memo.tree_taken = True
            job.save(update_fields=["memo"])
            queue.add_steps(job, [queue.Step("sweep")])
        if placement.wanted_again and not placement.version.deleted_at:
            placements.start_fill(None, placement, queue.AWAITED)


def clean_up(attempt: Attempt) -> None:
    """Try again to delete the files that `remove` left. The stored name of this step is `sweep`.

    Their bytes still count as being released, so nothing else is evicted in their place.
    """
    eviction = Eviction.objects.get(job=attempt.job)
    left = _delete_files(attempt, eviction.placement, take_tree=False)
    with transaction.atomic():
        _record_left(Cache.objects.lock(eviction.placement.cache_id), eviction, left)
    if left is not None:
        raise Postponed("Some of its files cannot be deleted yet.", min(attempt.number, 300))


def await_evictions(attempt: Attempt) -> None:
    """Raise Postponed until the slice's placements are evicted, and their kept files are deleted."""
    victims = attempt.slice.args["placements"]
    evicting = Placement.objects.filter(id__in=victims, state=Placement.State.EVICTING)
    if pending := evicting.first() or KeptFiles.objects.filter(placement__in=victims, discarded=True).first():
        if pending.cache.is_down:
            raise Postponed(f"Waiting for cache {pending.cache.name}, which is down.")
        raise Postponed(why_deleting_waits(pending.cache_id), 0.5)


def why_deleting_waits(cache_id: int) -> str:
    """Return what holds up the deletion of the cache's evicted or kept files, or an empty string."""
    deleting = Job.objects.unfinished().filter(cache=cache_id, kind__in=["remove", "discard"]).exclude(note="")
    return deleting.values_list("note", flat=True).first() or ""


def _delete_files(attempt: Attempt, placement: Placement, *, take_tree: bool) -> int | None:
    """Delete the tree and its unused blobs. Returns the bytes that remain, or None if everything is gone."""
    root = placement.cache.on_disk()
    trash, blobs = Trash(root, attempt.job.id), Blobs(root, placement.version.dataset.team.name)

    def collect() -> None:
        hashes = (sha256 for (sha256,) in attempt.ticking(placement.version.columns("sha256")))
        collect_unclaimed(blobs, hashes, accounting.claimed_hashes(placement))

    try:
        root.check()
        with root.translating_errors():
            if take_tree:
                for packs in PackSet.objects.filter(placement=placement):
                    with suppress(OSError):  # Maintenance deletes what is left.
                        pack_sets.delete_files(packs)
                trash.take(placement.tree, attempt.number, attempt.confirm)
                neighbours.drop_index(placement)
            # The tree goes before its blobs: a crash in between leaves garbage, never a version with holes.
            left = trash.empty()
            accounting.retry_if_outdated(collect)
            return left
    except TransientError as error:
        raise Postponed(error.detail, 10) from None
    except WarmsetError as error:  # An eviction cannot be undone, so it never fails. It waits for a repair.
        raise Postponed(error.detail, 60) from None


def _record_left(cache: Cache, eviction: Eviction, left: int | None) -> None:
    Eviction.objects.filter(id=eviction.id).update(pending_bytes=min(left or 0, eviction.freed_bytes))
    ledger.update_totals(cache)
