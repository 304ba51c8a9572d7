"""The `plan` step of a fill: find the hashes that the cache already knows, and group the files into slices."""

from django.conf import settings

from caching.fill import plan as fill_plan
from caching.fill.reuse import Tables, WantedObjects, with_known_hashes
from caching.fill.workdir import WorkDir
from hub.actions.caches import accounting, exports, neighbours, peers, seeds
from hub.actions.catalog import datasets
from hub.actions.fills import admission
from hub.actions.fills.context import fill_step
from hub.jobs import queue
from hub.jobs.attempt import Attempt
from hub.models import Placement, Version


@fill_step
def plan(attempt: Attempt, placement: Placement, workdir: WorkDir) -> None:
    """Write the fill's plan, record it in the memo, and queue `admit`."""
    admission.wait_for_turn(placement)
    siblings, version = admission.siblings_of(placement), placement.version
    if attempt.job.seed:
        seeds.folder_for(attempt.job, version.dataset).require_readable()
    exports.prepare_dataset_folder(placement)
    workdir.create()
    workdir.blobs.require_writable()
    if version.least_space is None:
        datasets.record_minimum_space(version)
    write_plan(attempt, placement, workdir)
    neighbours.index_plan(workdir, attempt.number)
    # What a peer sends can be checked only against known hashes.
    peer = None if version.unhashed or attempt.job.args.get("from_source") else peers.find_peer_copy(placement)
    with attempt.finishing() as job:
        job.memo, job.note = {}, ""  # What was measured for an earlier plan does not hold for this one.
        memo = job.fill_memo
        memo.plan, memo.hashed, memo.side_file = attempt.number, not version.unhashed, version.side_file
        memo.siblings, memo.peer = sorted(siblings), peer
        job.save(update_fields=["memo", "note"])
        queue.add_steps(job, [queue.Step("admit")])


def write_plan(attempt: Attempt, placement: Placement, workdir: WorkDir) -> None:
    """Write the plan file: the version's manifest with every hash that the cache can prove, grouped into slices."""
    version, config = placement.version, settings.WARMSET
    cached = _cached_file_lists(attempt, placement) if version.unhashed else []
    tables = attempt.ticking(with_known_hashes(version.tables, cached, workdir.blobs))
    sizes = fill_plan.SliceSizes(version.files, version.bytes, None if config.broker_url else config.workers)
    hashed_are_cached = version.unhashed == version.files
    fill_plan.write_plan(workdir, workdir.plan_file(attempt.number), tables, sizes, hashed_are_cached=hashed_are_cached)


def _cached_file_lists(attempt: Attempt, placement: Placement) -> list[Tables]:
    """Return the file lists of what is already on the cache, from which hashes can be reused.

    Ready versions come first, starting with the same dataset's and the newest. The files that failed fills kept follow.
    A small fill leaves out the versions whose indexes show that they cannot help.
    """
    version = placement.version
    ready = [other for other in neighbours.of(placement) if other.is_ready]
    ready.sort(key=lambda other: (other.dataset_id == version.dataset_id, other.version_id), reverse=True)
    if neighbours.is_worth_searching(version.unhashed, ready):
        wanted = WantedObjects(attempt.ticking(version.tables()))
        found = neighbours.search(placement.cache.on_disk(), ready, wanted.keys)
        ready = [other for other, keys in zip(ready, found, strict=True) if keys is None or wanted.helped_by(keys)]
    by_id = Version.with_parts.in_bulk([other.version_id for other in ready])
    others = [by_id[other.version_id] for other in ready]

    def tables_of(other: Version) -> Tables:
        return lambda: attempt.ticking(other.tables_as_imported())

    same_sources = [
        tables_of(other) for other in others if set(version.sources).intersection(other.sources_as_imported)
    ]
    return same_sources + [each.folder.tables for each in reversed(accounting.team_kept_files(placement))]
