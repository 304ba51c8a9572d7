"""Checking, before a fill starts, that the cache's disk has an inode for each new file and folder."""

from typing import Literal

from django.db.models import F, Sum

from caching.eviction.planner import SpaceRequest
from caching.fill import plan as fill_plan
from caching.manifests.manifest import Manifest
from caching.units import count
from hub.models import Cache, Job, Placement
from hub.reads.evictions import EvictionPlan

_BLOB_FOLDERS = 256  # A team's blobs are spread over this many.
_WORK_FILES = 16  # The plan, the first checkpoints, and their folders.


def verdict(
    cache: Cache, placement: Placement, planned: Manifest, need: SpaceRequest, eviction: EvictionPlan, job: Job
) -> tuple[Literal["fits", "wait", "never"], str]:
    """Return whether the inodes suffice after the plan's evictions, and if not, why. `cache` was just measured."""
    if cache.disk_free_inodes is None:
        return "fits", ""
    if job.moves_seed:  # A moved file brings its inode along.
        needed = fill_plan.folder_space(planned, cache.block_bytes).inodes
    else:
        needed = need.split.unshared.inodes + sum(table["sha256"].null_count for table in planned.tables(["sha256"]))
    needed += min(needed, _BLOB_FOLDERS) + _WORK_FILES
    free = cache.disk_free_inodes + _freed(cache, need, eviction)
    running = Job.objects.filter(placements__cache=cache, placements__state=Placement.State.FILLING)
    promised = running.aggregate(files=Sum(F("total_files") - F("done_files"), default=0))["files"]
    if needed <= free - promised:
        return "fits", ""
    needs = f"{placement.version.ref} needs about {count(needed, 'inode')}"
    if needed <= free or cache.releasing_bytes:
        return "wait", f"Waiting for other fills and evictions to end: {needs}, and too few are certain to stay free."
    return "never", (
        f"{needs}, but the volume of cache {cache.name} has only {free:,} free. Cache fewer files, give the volume "
        "more inodes, or evict versions that have many files (`warmset status`)."
    )


def _freed(cache: Cache, need: SpaceRequest, eviction: EvictionPlan) -> int:
    """Return the inodes that only the fill's victims hold, without those that the fill reuses."""
    if not (victims := {decision.id for decision in eviction.plan.evict if decision.cause == "room"}):
        return 0
    held = sum(row.ledger.only(victims).total.inodes for row in cache.shares.holding(victims))
    return held - (need.split.only(victims).total - need.split.unshared).inodes
