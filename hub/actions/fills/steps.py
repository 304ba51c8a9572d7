"""The steps of a fill, in the order in which they run. A fill copies one version to one cache.

`caches.placements.start_fill` queues `plan`, `plan` queues `admit`, and `admit` queues the rest in the order of
`FILL_STEPS`. If a worker dies, another one repeats its step. If a step meets an outage, it is tried again for as long
as `hub.jobs.retries` allows. When the fill fails or is cancelled, its remaining steps are dropped and `abandon` runs.

A fill that has a seed also runs `SEED_STEPS`, and that of a part begins with `PART_STEPS`.
"""

from dataclasses import asdict
from functools import partial

from caching.fill.plan import SliceWork
from hub.actions.caches import kept_files
from hub.actions.fills import (
    admission,
    cutting,
    failures,
    planning,
    prefetch,
    publication,
    seed_removal,
    seeding,
    transfers,
)
from hub.actions.fills.context import fill_step
from hub.jobs import queue
from hub.jobs.running import Steps
from hub.models import Cache, Job, Placement

_WAVES_PER_STEP = 10  # The slices of `transfer` run in several waves of their own.


def _queue_after_admission(job: Job, cache: Cache, placement: Placement, slices: list[SliceWork]) -> None:
    """Queue the steps that an admitted fill needs. Their positions in `FILL_STEPS` decide their waves."""
    needed = {
        "take_parts": kept_files.team_files_with_parts(placement).exists(),
        "await_room": admission.is_overfull(cache),
        "publish": True,
    }
    queue.add_steps(job, (queue.Step(name, wave=_wave(name)) for name in needed if needed[name]))
    if job.seed:
        last = _wave("transfer") - 1
        queue.add_steps(job, [queue.Step("survey_seed", wave=last - 1), queue.Step("tally_seed", wave=last)])
    else:
        _queue_transfers(job, slices)


def _queue_transfers(job: Job, slices: list[SliceWork]) -> None:
    first = _wave("transfer")
    queue.add_steps(job, (queue.Step("transfer", asdict(work), first + work.wave) for work in slices))


def _wave(step: str) -> int:
    return list(FILL_STEPS).index(step) * _WAVES_PER_STEP


# The names are stored in slice rows, so they must not change.
FILL_STEPS: Steps = {
    # Waits for earlier fills of the same dataset, finds the files that the cache already holds, and writes the plan.
    # If it fails, nothing has been reserved or fetched.
    "plan": planning.plan,
    # Waits for room. Then, in one transaction, reserves the space, begins any evictions and queues the steps below.
    # If the version can never fit or its source is unreadable, the fill fails before anything is evicted.
    "admit": fill_step(partial(admission.admit, queue_rest=_queue_after_admission)),
    # Takes over the partly fetched large files of the team's failed fills. It runs only if there are some.
    # If it fails, so does the fill.
    "take_parts": transfers.take_parts,
    # Waits until the evicted files are deleted. It runs only if the fill needs their space.
    # If they cannot be deleted, it keeps waiting and shows the reason.
    "await_room": admission.await_room,
    # Links the files that the cache holds and fetches the rest, in many slices that run in parallel.
    # A changed, missing or forbidden file is recorded. Later slices then only probe their files, and the fill fails.
    "transfer": transfers.transfer,
    # Prefetches the files that a reader has asked for. It runs beside `transfer`, once for each batch of requests.
    # A bad file is left for its `transfer` slice to record.
    "wanted": prefetch.fetch_requested,
    # Checks the tree, records the hashes, renames the tree into place and marks the placement ready.
    # If a bad file was recorded, it publishes nothing and fails the fill with the list of such files.
    "publish": publication.publish,
    # Runs only after a failure. Keeps the fetched files for a later fill, frees the space, marks the placement failed.
    # If the cache is down, it runs again when the cache is back. If it crashes, the cache's maintenance restarts it.
    "abandon": failures.abandon,
}

# The first three run just before `transfer`. The last two run after `publish`, and only if the seed is moved.
SEED_STEPS: Steps = {
    # Notes which files the cache holds already, and queues `take_seed` for the others.
    "survey_seed": fill_step(partial(seeding.survey, queues="take_seed")),
    # Hashes the seed's files, and copies or links the proven ones, in many slices that run in parallel.
    # A file that is missing, different or unreadable is left to `transfer`. If the folder is, the fill fails.
    "take_seed": fill_step(seeding.take),
    # Writes the report, and queues `transfer`, which links what was taken and fetches the rest.
    "tally_seed": fill_step(partial(seeding.tally, queue_transfers=_queue_transfers)),
    # Removes the moved files' names from the seed, in many slices. If it fails, the version stays ready.
    "clear_seed": seed_removal.clear,
    # Restores any file that could not be removed, and deletes the work directory.
    "end_seed": seed_removal.end,
}

PART_STEPS: Steps = {
    # Writes the manifest of as many of the version's first files as fit. If not even one does, the fill fails.
    "cut_part": cutting.cut_part,
}
