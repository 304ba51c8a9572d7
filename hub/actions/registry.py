"""The function behind each step name that a slice can hold. The names are stored in rows, so they must not change."""

from collections.abc import Callable
from contextlib import suppress
from functools import wraps

from caching.errors import WarmsetError
from hub.actions import webhooks
from hub.actions.caches import caches, exports, kept_files, markers, pack_sets
from hub.actions.catalog import imports, pushes, source_changes, sources, splits, store_gc
from hub.actions.eviction import last_copies
from hub.actions.eviction.steps import EVICTION_STEPS
from hub.actions.fills import dry_runs
from hub.actions.fills.packing import PACK_STEPS
from hub.actions.fills.steps import FILL_STEPS, PART_STEPS, SEED_STEPS
from hub.actions.maintenance import advice, after_restore, cycle, pack_checks, verification
from hub.actions.runs import outputs
from hub.jobs.attempt import Attempt
from hub.jobs.running import Steps
from hub.models.jobs import HUB_QUEUE

_STEPS: Steps = {
    **FILL_STEPS,
    **SEED_STEPS,
    **PART_STEPS,
    **PACK_STEPS,
    **dry_runs.SEED_PREVIEW_STEPS,
    **EVICTION_STEPS,
    "import": imports.run_import,
    "push": pushes.run_push,
    "split": splits.run_split,
    "output": outputs.run_output,
    "place_output": outputs.place_output,
    "check": caches.run_check,  # Checks a cache's health.
    "restore_marker": markers.run_restore,
    "discard": kept_files.run_discard,  # Deletes the files that a failed fill kept.
    "preview": dry_runs.run_preview,  # The dry run of a fill.
    "probe": sources.run_probe,  # Tests that a source can be read.
    "change_source": source_changes.run_change,  # Tests new settings of a source, and then saves them.
    "ping": lambda attempt: None,  # Does nothing: its completion shows that a worker is running.
    "adopt": after_restore.adopt,  # Matches the database to a cache's disk, after a restore.
    "gate": exports.run_update,  # Applies folder permissions on a cache.
    "access": exports.await_access,  # Waits until a change of access is in force.
    "tend": cycle.run_maintenance,  # A cache's periodic maintenance.
    "prune": cycle.run_prune,
    "advise": advice.run_advise,  # Replays a cache's history.
    "keep": last_copies.run_keep,  # Copies a version into the store.
    "check_files": verification.check_files,
    "mend": verification.repair,  # Repairs the damage that `check_files` found.
    "check_pack": pack_checks.check_pack,
    "end_pack_checks": pack_checks.end_checks,
    "remove_packs": pack_sets.run_removal,
    "collect": store_gc.run_collection,  # Garbage collection of the store.
    "webhook": webhooks.deliver,
}


def _after_moves(step: Callable[[Attempt], None]) -> Callable[[Attempt], None]:
    """Wrap a step so that it finds every dataset's folder under its current name, whichever job comes first."""

    @wraps(step)
    def run(attempt: Attempt) -> None:
        if attempt.job.queue != HUB_QUEUE and (cache := attempt.job.cache) and cache.has_moves:
            with suppress(WarmsetError):  # If the cache is down, the step reports that in its own way.
                exports.move_renamed(cache)
        step(attempt)

    return run


STEPS: Steps = {name: _after_moves(step) for name, step in _STEPS.items()}
