"""The `abandon` step, which ends a failed or cancelled fill. It publishes nothing, and keeps what was fetched."""

import logging
import os
from contextlib import suppress

from django.conf import settings
from django.db import DatabaseError, InterfaceError, transaction

from caching.errors import WarmsetError
from caching.fill import publish as publishing
from caching.fill.kept import KeptFolder
from caching.fill.seeds.moves import Moves
from caching.fill.workdir import WorkDir
from caching.io import disk
from caching.manifests.manifest import Manifest
from caching.volume.blobs import collect_unclaimed
from hub.actions import webhooks
from hub.actions.caches import accounting, history, kept_files, placements
from hub.actions.fills import egress
from hub.actions.maintenance import verification
from hub.jobs import queue
from hub.jobs.attempt import Attempt, Postponed, Stopped
from hub.models import Cache, Event, Job, Placement

log = logging.getLogger(__name__)


def abandon(attempt: Attempt) -> None:
    """Mark the placement failed, and clean up the fill's files.

    The placement fails even if the disk cannot be cleaned up, because someone is waiting for the outcome. If the cache
    is down, the step runs a second time once it is back, with the placement in its arguments.
    """
    accounting.retry_if_outdated(lambda: _abandon(attempt))


def _abandon(attempt: Attempt) -> None:
    rows, rerun_args = Placement.objects.select_related("version__dataset__team", "cache"), attempt.slice.args
    placement = rows.get(id=rerun_args["placement"]) if rerun_args else rows.get(job=attempt.job)
    has_fetched = placement.state == Placement.State.FILLING or bool(rerun_args)
    workdir, measured, parts_left = accounting.workdir_of(placement, attempt.job.id), None, {}
    if is_up := _is_up(workdir):
        try:
            keep = (
                has_fetched
                and placement.state != Placement.State.EVICTED
                and not _filled_home_disk(attempt.job, workdir)
            )
            parts_left = kept_files.measure_parts_left(placement)
            measured = _clean_up_files(attempt, placement, workdir, keep=keep)
        except (Stopped, accounting.Outdated, DatabaseError, InterfaceError):
            raise
        except Exception as error:
            log.warning("Job %s: its files are left for maintenance to clean up: %s", attempt.job.id, error)
    elif rerun_args:
        raise Postponed("", 5)
    with accounting.finishing_on_cache(attempt, placement.cache_id) as (job, cache):
        if measured:
            measured.overlap.require_current()
        kept_files.record_parts_left(cache, parts_left)
        if not rerun_args:
            _mark_failed(job, cache, placement)
        if measured:
            kept_files.record(cache, placement, job.id, measured)
        if has_fetched and not is_up:
            queue.add_steps(job, [queue.Step("abandon", {"placement": placement.id})])


def _mark_failed(job: Job, cache: Cache, placement: Placement) -> None:
    """Free the placement's space and report the failure, or fill it again if a peer may be to blame."""
    placement.state, placement.reserved_bytes = Placement.State.FAILED, 0
    placement.save(update_fields=["state", "reserved_bytes"])
    history.record_fill(placement, job, job.fetched_bytes)
    accounting.record(cache, placement, None)
    egress.count_fill(job, placement, egress.remote_share(placement.version))
    failure = job.error or {}
    if (peer := job.fill_memo.peer) and failure["code"] in ("source_changed", "store_damaged"):
        # The wrong bytes may have come from the peer, so scrub its copy, and fill again from the source.
        copies = placement.version.placements.filter(cache__name=peer["cache"])
        transaction.on_commit(lambda: verification.scrub_soon(copies))
        placement.refresh_from_db()
        placements.start_fill(job.user, placement, job.priority, from_source=True, seed=job.seed)
    else:
        news = "was cancelled" if job.is_cancelled else "failed"
        webhooks.emit_for_placement(Event.FAILED, placement, f"{news}. {failure['detail']}", code=failure["code"])


def _clean_up_files(
    attempt: Attempt, placement: Placement, workdir: WorkDir, *, keep: bool
) -> kept_files.Measured | None:
    """Delete the fill's trees and work directory. With `keep`, first set aside and measure what it has fetched."""
    folder, plan = KeptFolder(workdir.root, attempt.job.id), _plan_of(attempt.job, workdir)
    seed = attempt.job.seed if attempt.job.moves_seed else None
    if seed:
        Moves(workdir).withdraw()
    publishing.withdraw(workdir)
    if keep and plan:
        try:
            workdir.reserve_file.unlink(missing_ok=True)  # This frees some space first, since the disk may be full.
            disk.remove_tree(workdir.work / "attempts")
            folder.gather(workdir, plan)
        except OSError as error:
            log.warning("Job %s: what it had fetched cannot be kept: %s", attempt.job.id, error)
    # Links go before their blobs: a crash in between leaves garbage, never a version with holes.
    publishing.remove_trees(workdir)
    if seed:  # This comes before measuring, which fails if the store is down.
        Moves(workdir).restore(seed["folder"], copy_shared=True)
    measured = kept_files.measure(attempt, placement, folder) if keep and folder.is_complete() else None
    if not measured:
        disk.remove_tree(folder.path)
    if plan:
        hashes = (sha256 for table in publishing.hashed_tables(workdir, plan) for sha256 in table["sha256"].to_pylist())
        with suppress(OSError):  # On failure the work directory stays, which makes maintenance search for unused blobs.
            collect_unclaimed(workdir.blobs, attempt.ticking(hashes), accounting.claimed_hashes(placement))
            disk.remove_tree(workdir.work)
    else:
        disk.remove_tree(workdir.work)
    return measured


def _plan_of(job: Job, workdir: WorkDir) -> Manifest | None:
    try:
        return Manifest(workdir.plan_file(job.fill_memo.plan))
    except FileNotFoundError:
        return None


def _is_up(workdir: WorkDir) -> bool:
    try:
        workdir.root.check()
    except WarmsetError:
        return False
    return True


def _filled_home_disk(job: Job, workdir: WorkDir) -> bool:
    """Return whether the fill failed by filling up the disk that holds the hub's home folder."""
    home = settings.WARMSET.home
    is_full = (job.error or {}).get("code") == "disk_full" and (job.error or {}).get("disk") != "tmpdir"
    return is_full and home.exists() and os.stat(home).st_dev == os.stat(workdir.root.path).st_dev
