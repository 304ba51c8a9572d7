"""The `publish` step of a fill: make the filled tree visible, and mark the placement ready."""

from contextlib import suppress
from itertools import repeat

from django.db.models import Q
from django.utils import timezone

from caching.fill import plan as planning
from caching.fill import publish as publishing
from caching.fill.seeds.moves import Moves
from caching.fill.workdir import WorkDir
from caching.io import disk
from caching.manifests import diff, manifest
from caching.manifests.manifest import Manifest
from caching.units import format_size
from hub.actions import webhooks
from hub.actions.caches import (
    accounting,
    exports,
    history,
    holds,
    kept_files,
    leases,
    ledger,
    neighbours,
    pack_sets,
    seeds,
    waits,
)
from hub.actions.catalog import datasets
from hub.actions.eviction import evictions
from hub.actions.fills import egress, seed_removal
from hub.actions.fills.advice import should_suggest_keep
from hub.actions.fills.context import fill_step
from hub.actions.fills.transfers import faults_error
from hub.jobs.attempt import Attempt
from hub.models import Event, Job, Placement


@fill_step
def publish(attempt: Attempt, placement: Placement, workdir: WorkDir) -> None:
    """Check the filled tree, record its hashes, rename it into the export, and grant the waiting runs their leases."""
    if attempt.job.fill_memo.faults:
        raise faults_error(placement, attempt.job, complete=True)
    exports.await_export(placement)
    tree = publishing.claim_tree(workdir, attempt.number)
    listing = workdir.work / f"files.{attempt.number}.parquet"
    hashed = attempt.ticking(publishing.hashed_tables(workdir, accounting.plan_of(placement)))
    summary = manifest.write_tables(listing, manifest.regrouped(hashed, repeat(manifest.ROW_GROUP)))
    files, moves = Manifest(listing), Moves(workdir) if attempt.job.moves_seed else None
    if moves:
        seeds.folder_for(attempt.job, placement.version.dataset)  # The last point at which the move can be refused.
        attempt.confirm()
        moves.offer(tree, files)
    seen = attempt.ticking(publishing.inspect_tree(workdir, tree, files))
    overlap = accounting.find_overlap(placement, seen, planning.folder_space(files, workdir.root.block_size()))
    memo = attempt.job.fill_memo
    # The listing is the planned rows plus their hashes, so it can serve as the version's new metadata file. If that
    # file was replaced since the plan, merge the hashes into the newer one.
    if not memo.hashed and not datasets.replace_file_details(placement.version, memo.side_file, listing, summary):
        datasets.update_file_details(placement.version, lambda entries: diff.with_hashes_from(entries, files))
    neighbours.index_if_small(attempt, placement)
    attempt.confirm()
    publishing.publish(workdir, tree, files)
    remote_share = egress.remote_share(placement.version, files)
    moved_groups = moves.journal.groups() if moves else []
    with accounting.finishing_on_cache(attempt, placement.cache_id) as (job, cache):
        overlap.require_current()
        placement.state, placement.reserved_bytes = Placement.State.READY, 0
        placement.ready_at = placement.last_used_at = placement.verified_at = timezone.now()
        placement.save(update_fields=["state", "reserved_bytes", "ready_at", "last_used_at", "verified_at"])
        accounting.record(cache, placement, overlap.split)
        kept_files.discard_covered(cache, placement.id, overlap.kept)
        kept_files.discard_all_of(cache, placement)
        evictions.drop_replaced_parts(cache, placement)
        leases.grant_on(cache)
        ledger.record_peaks(cache, placement)
        fetched = egress.count_fill(job, placement, remote_share)
        waits.count_ended_on(cache)
        if should_suggest_keep(placement.version, fetched):
            Job.objects.filter(id=job.id).update(result={"suggest_keep": True})
        history.record_fill(placement, job, fetched)
        if not placement.version.is_part:
            webhooks.emit_for_placement(Event.READY, placement, f"is ready, having fetched {format_size(fetched)}.")
            _start_packing(job, placement)
        if moves:
            seed_removal.queue_steps(job, placement, moved_groups)
    holds.release_holds(placement.version_id)
    if not moves:
        with suppress(OSError):
            disk.remove_tree(workdir.work)


def _start_packing(job: Job, placement: Placement) -> None:
    """Start any packs that were asked for, also while this step ran. The caller holds the cache's lock."""
    row = Placement.objects.filter(id=placement.id)
    if row.filter(Q(packs_wanted=True) | Q(version__dataset__packed=True)).update(packs_wanted=False):
        pack_sets.request(job.user, placement, asked=False)
