"""The `pack` job, which copies a ready placement's small files into packs. `PACK_STEPS` lists its steps in order.

The plain folder is not touched, so runs go on meanwhile, and a failure costs only the packs.
"""

import logging
import os
from collections.abc import Callable
from functools import wraps
from pathlib import Path

from caching.errors import WarmsetError
from caching.eviction.planner import SpaceRequest
from caching.io import disk
from caching.units import format_size
from caching.volume import row_packs
from caching.volume.layout import packs_name
from caching.volume.ledger import Ledger
from caching.volume.row_packs import PackPlan
from hub import storage
from hub.actions.caches import accounting, pack_sets
from hub.actions.eviction import evictions
from hub.actions.fills import admission
from hub.jobs import queue
from hub.jobs.attempt import Attempt
from hub.jobs.running import Steps
from hub.models import Job, PackSet, Placement
from hub.reads.evictions import EvictionPlan, describe_limit

log = logging.getLogger(__name__)


def plan_of(placement: Placement) -> PackPlan:
    with storage.open_manifest(placement.version.current_manifest) as manifest:
        return row_packs.plan(manifest, placement.cache.on_disk().block_size())


def obstacle(placement: Placement, plan: PackPlan, eviction: EvictionPlan) -> str:
    """Explain why the packs do not fit."""
    limit, remedy = describe_limit(eviction.cache, placement.version.dataset.team, eviction.plan.limit)
    in_use = ", and the rest is in use or was used just now" * (eviction.plan.verdict == "wait")
    return (
        f"The packs of {placement.version.ref} need {format_size(plan.space.bytes)} beside its "
        f"{format_size(placement.version.bytes)} of plain files, but {limit} in all{in_use}. "
        f"The plain files are not affected. To raise the limit: {remedy}"
    )


def _pack_step(step: Callable[[Attempt, PackSet, Path], None]) -> Callable[[Attempt], None]:
    """Wrap a step so that it receives its packs, and the folder in which they are built."""

    @wraps(step)
    def run(attempt: Attempt) -> None:
        packs = _building(attempt.job)
        (root := packs.placement.cache.on_disk()).check()
        with root.translating_errors():
            accounting.retry_if_outdated(lambda: step(attempt, packs, root.work / str(attempt.job.id) / "packs"))

    return run


def _building(job: Job) -> PackSet:
    rows = PackSet.objects.filter(job=job, state=PackSet.State.BUILDING, placement__state=Placement.State.READY)
    if packs := rows.select_related("placement__version__dataset__team", "placement__cache").first():
        return packs
    raise pack_sets.evicted_error(job)


@_pack_step
def admit(attempt: Attempt, packs: PackSet, staging: Path) -> None:
    placement = packs.placement
    plan = plan_of(placement)
    need = SpaceRequest(placement.id, placement.version.dataset.team_id, Ledger(), plan.space.bytes)
    eviction, safe = evictions.checked_plan(attempt, placement.cache_id, need)
    if eviction.plan.verdict != "fits":
        raise WarmsetError("cache_full", obstacle(placement, plan, eviction))
    disk.make_dir(staging.parent, 0o700)
    disk.make_dir(staging, 0o755)
    with accounting.finishing_on_cache(attempt, placement.cache_id) as (job, cache):
        packs = _building(job)
        evictions.begin_planned(evictions.confirm_plan(cache, eviction, safe), safe)
        packs.bounds, packs.files = plan.bounds, plan.files
        pack_sets.set_space(cache, packs, plan.space)
        job.total_files, job.total_bytes = plan.files, plan.bytes
        job.save(update_fields=["total_files", "total_bytes"])
        steps = [queue.Step("write_pack", {"pack": n}, wave=1) for n in range(len(plan.bounds) - 1)]
        steps += [queue.Step("await_room")] * admission.is_overfull(cache)
        queue.add_steps(job, [*steps, queue.Step("publish_packs", wave=2)])


@_pack_step
def write(attempt: Attempt, packs: PackSet, staging: Path) -> None:
    placement, rows = packs.placement, row_packs.row_ranges(packs.bounds)[attempt.slice.args["pack"]]
    try:
        pack_sets.write_pack(attempt, placement, rows, staging, attempt.progress)
    except WarmsetError as error:
        if error.code != "damaged":
            raise
        _building(attempt.job)  # An eviction also makes files disappear.
        ref, cache = placement.version.ref, placement.cache.name
        detail = (
            f"{ref} cannot be packed. {error.detail} Repair it first: warmset verify {ref} --cache {cache} --repair"
        )
        raise WarmsetError("damaged", detail) from None


@_pack_step
def publish(attempt: Attempt, packs: PackSet, staging: Path) -> None:
    if packs.bounds:
        disk.rename(staging, packs.folder)
        os.chmod(packs.folder, 0o555)
        disk.fsync(packs.folder.parent)
    disk.remove_tree(staging.parent)
    with accounting.finishing_on_cache(attempt, packs.placement.cache_id) as (job, _):
        PackSet.objects.filter(pk=_building(job).pk).update(state=PackSet.State.READY)


def abandon(attempt: Attempt) -> None:
    placement = Placement.objects.get(id=attempt.job.args["placement"])
    root, name = placement.cache.on_disk(), packs_name(placement.version.number, attempt.job.id)
    try:
        root.check()
        disk.remove_tree(root.work / str(attempt.job.id))
        disk.remove_tree(placement.tree.with_name(name))
    except (OSError, WarmsetError) as error:
        log.warning("Job %s: its files are left for maintenance to clean up: %s", attempt.job.id, error)
    with accounting.finishing_on_cache(attempt, placement.cache_id) as (job, cache):
        if packs := PackSet.objects.filter(job=job, state=PackSet.State.BUILDING).first():
            pack_sets.mark_failed(cache, packs, job.error)


# The names are stored in slice rows, so they must not change.
PACK_STEPS: Steps = {
    # Divides the rows among packs. Then, in one transaction, counts their space and begins any evictions, as a fill
    # does. Unlike a fill, it does not wait for data that is in use: it fails. `await_room` may follow it.
    "admit_packs": admit,
    # Writes one pack, and checks each file's hash on the way. Packs are written in parallel.
    "write_pack": write,
    # Renames the packs' folder into the dataset's, where the dataset's access rules apply to it.
    "publish_packs": publish,
    # Runs only after a failure. Deletes what was written, and frees its space.
    "abandon_packs": abandon,
}
