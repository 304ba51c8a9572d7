"""The steps of a fill that bring the files onto the cache: `take_parts` and `transfer`."""

import time
from pathlib import Path

from caching.errors import WarmsetError
from caching.fill import kept
from caching.fill.faults import Faults
from caching.fill.plan import ArchiveWork, SliceWork, is_unpacked
from caching.fill.transfer import Transfer
from caching.fill.unpacking import Unpacking
from caching.fill.workdir import WorkDir
from caching.sources import event_loop
from hub.actions.caches import accounting, kept_files, peers
from hub.actions.eviction import last_copies
from hub.actions.fills.context import fill_step
from hub.actions.fills.egress import LocalReads
from hub.jobs.attempt import Attempt, Postponed
from hub.models import Job, Placement
from hub.reads.sources import readers_for, sealed_keys_of

# After one file has failed, the others are probed for this long, so that the error can name every bad file.
_PROBE_SECONDS = 60


@fill_step
def take_parts(attempt: Attempt, placement: Placement, workdir: WorkDir) -> None:
    """Take over the byte ranges of large files that the team's failed fills have kept."""
    folders = [each.folder for each in kept_files.team_files_with_parts(placement)]
    kept.take_parts(
        workdir, accounting.plan_of(placement), folders, workdir.begin_attempt(attempt.slice.id, attempt.number)
    )
    left = kept_files.measure_parts_left(placement)
    with accounting.finishing_on_cache(attempt, placement.cache_id) as (_, cache):
        kept_files.record_parts_left(cache, left)


@fill_step
def transfer(attempt: Attempt, placement: Placement, workdir: WorkDir) -> None:
    """Link, fetch or unpack the files of one slice, and record in the memo any that the source could not give.

    Once any slice has recorded such a file, the fill is bound to fail, so this only probes for more of them.
    """
    args = attempt.slice.args
    work = ArchiveWork(**args) if "last_group" in args else SliceWork(**args)
    failed_at = attempt.job.fill_memo.failed_at
    if failed_at and time.time() - failed_at > _PROBE_SECONDS:
        raise faults_error(placement, attempt.job, complete=False)
    kept.create_reserve_file(workdir, placement.version.files)
    plan = accounting.plan_of(placement)
    entries = plan.group(work.group)
    scratch = workdir.begin_attempt(attempt.slice.id, attempt.number)
    sources = {entry.source for entry in entries}
    keys = sealed_keys_of(sources, placement.cache)
    readers, paused = readers_for(sources, placement.cache), attempt.reads_paused.is_set
    local = LocalReads(placement.version)
    if isinstance(work, ArchiveWork):
        peer, members = attempt.job.fill_memo.peer, work.members(plan)
        unpacking = Unpacking(workdir, readers, scratch, attempt.progress, paused, Path(peer["tree"]) if peer else None)
        event_loop.run(unpacking.find_other_faults(members) if failed_at else unpacking.fetch(members), attempt.tick)
        faults = unpacking.faults
        local.add_if_local({entry.source for entry in entries if is_unpacked(entry)}, attempt.progress.fetched)
    else:
        readers = local.counting(readers)
        copying = Transfer(
            workdir, work, entries, peers.prefer_peer(attempt, readers), scratch, attempt.progress, paused
        )
        event_loop.run(copying.find_other_faults() if failed_at else copying.fetch(), attempt.tick)
        faults = copying.faults
    if faults and sealed_keys_of(sources, placement.cache) != keys:
        raise Postponed("", 0)  # The keys were replaced meanwhile, so try again with the new ones.
    with attempt.finishing() as job:
        if faults:
            memo = job.fill_memo
            faults.merge(Faults(memo.faults))
            memo.faults, memo.failed_at = faults.saved(), memo.failed_at or time.time()
        local.save(job)
        job.note = ""
        job.save(update_fields=["memo", "note"])


def faults_error(placement: Placement, job: Job, *, complete: bool) -> WarmsetError:
    """Return the error that lists the bad files in the job's memo. `complete` says that all files were tried."""
    error = Faults(job.fill_memo.faults).error(f"{placement.version.ref} cannot be cached.", complete=complete)
    return last_copies.mention_other_copy(error, placement)
