"""`warm --dry-run`: a worker plans a fill and decides what it would evict, but changes nothing."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from caching.eviction.planner import SpaceRequest
from caching.fill import kept
from caching.fill import plan as fill_plan
from caching.fill.workdir import WorkDir
from caching.io import disk
from caching.manifests.manifest import Manifest
from caching.units import format_size
from caching.volume.ledger import Ledger
from hub.actions.caches import accounting, caches, disks, exports, peers, placements, seeds
from hub.actions.eviction import evictions
from hub.actions.fills import admission, inodes, packing, planning, seeding
from hub.jobs import queue
from hub.jobs.attempt import Attempt
from hub.jobs.running import Steps
from hub.models import Cache, Dataset, Job, PackSet, Placement, User, Version
from hub.reads import references
from hub.reads import seeds as seed_reports
from hub.reads.evictions import EvictionPlan


def start_preview(
    actor: User, ref: str, *, seed: str = "", move: bool = False, packed: bool = False, **where: Any
) -> Job:
    version = references.resolve(actor, ref)
    mount = placements.choose_mount(actor, version, **where)
    exports.require_private(version.dataset, mount.cache)
    # The job has no team. The datasets that its result names depend on who asked, so only that user may read it.
    fields: dict[str, Any] = {"subject": version.ref, "user": actor, "cache": mount.cache, "priority": queue.AWAITED}
    args: dict[str, Any] = {"version": version.id, "mount": mount.id, "packed": packed or version.dataset.packed}
    if asked := seeds.requested(actor, version.dataset, seed, move=move):
        if found := version.placements.filter(cache=mount.cache).first():
            seeds.require_usable(found, asked)
        args["seed"] = asked
        # It reads as much as the fill would, so it must not hold up other fills.
        fields |= {"priority": queue.NORMAL, "total_files": version.files, "total_bytes": version.bytes}
    return queue.enqueue("preview", queue=mount.cache.queue, args=args, **fields)


def run_preview(attempt: Attempt) -> None:
    cache, version = attempt.job.cache, Version.objects.get(id=attempt.job.args["version"])
    assert cache
    caches.prepare(cache)
    cache.on_disk().check()
    mount = cache.mounts.get(id=attempt.job.args["mount"])

    def decide() -> None:
        found = version.placements.filter(cache=cache).first()
        placement = found or Placement(id=0, version=version, cache=cache, state=Placement.State.EVICTED)
        result: dict[str, Any] = {
            "ref": version.ref,
            "cache": cache.name,
            "state": placement.state if found else None,
            "fetched_bytes": 0,
        }
        result |= {"path": placement.path_on(mount), "nfs_url": placement.nfs_url_on(mount), "bytes": version.bytes}
        result |= {"verdict": "fits", "obstacle": "", "to_fetch_bytes": 0, "evict": [], "keep": [], "frees_bytes": 0}
        result |= {"later": [], "later_frees_bytes": 0, "over_bytes": 0, "warning": "", "packs_bytes": None}
        seed, figures = attempt.job.seed, attempt.job.fill_memo.seed_report
        with cache.on_disk().translating_errors():
            if placement.state in (Placement.State.READY, Placement.State.FILLING):
                result |= _packs_decision(attempt, placement)
                attempt.finish(result | {"seed": seed and seed_reports.unread(seed["folder"], placement.state)})
            elif cache.draining:
                obstacle = f"Cache {cache.name} is being drained, and takes no new versions. Use another."
                refused = {"verdict": "never", "obstacle": obstacle, "to_fetch_bytes": version.bytes, "seed": None}
                attempt.finish(result | refused)
            elif seed and not figures:
                _begin_reading_seed(attempt, placement)
            else:
                result |= _decision(attempt, placement)
                attempt.finish(result | {"seed": seed and seed_reports.described(seed, figures, done=True)})

    accounting.retry_if_outdated(decide)


def _begin_reading_seed(attempt: Attempt, placement: Placement) -> None:
    """Write a plan, and queue the steps that read the seed. The last of them is `preview` again, with their report."""
    seeds.folder_for(attempt.job, placement.version.dataset).require_readable()
    workdir = accounting.workdir_of(placement, attempt.job.id)
    for folder in (workdir.work, workdir.work / "attempts"):
        disk.make_dir(folder, 0o700)
    planning.write_plan(attempt, placement, workdir)
    with attempt.finishing() as job:
        job.fill_memo.plan = attempt.number
        job.save(update_fields=["memo"])
        steps = ("preview_survey", "preview_tally", "preview")
        queue.add_steps(job, (queue.Step(name, wave=wave) for wave, name in enumerate(steps)))


def _preview_step(step: Callable[[Attempt, Placement, WorkDir], None]) -> Callable[[Attempt], None]:
    """Wrap a step of a fill so that it gets the dry run's work directory, and a placement that is not saved."""

    def run(attempt: Attempt) -> None:
        assert attempt.job.cache
        version = Version.objects.select_related("dataset__team").get(id=attempt.job.args["version"])
        placement = Placement(id=0, version=version, cache=attempt.job.cache)
        workdir = accounting.workdir_of(placement, attempt.job.id)
        workdir.root.check()
        with workdir.root.translating_errors():
            step(attempt, placement, workdir)

    return run


SEED_PREVIEW_STEPS: Steps = {
    "preview_survey": _preview_step(partial(seeding.survey, queues="preview_take")),
    "preview_take": _preview_step(partial(seeding.take, dry_run=True)),
    "preview_tally": _preview_step(seeding.tally),
}


def _decision(attempt: Attempt, placement: Placement) -> dict[str, Any]:
    """Plan the fill in a temporary work directory, and return its verdict, its evictions and the bytes to fetch."""
    assert attempt.job.user
    workdir = accounting.workdir_of(placement, attempt.job.id)
    disk.make_dir(workdir.work, 0o700)
    try:
        planning.write_plan(attempt, placement, workdir)
        planned = Manifest(workdir.plan_file(attempt.number))
        overlap, unknown = admission.measure(attempt, placement, workdir, planned)
        parts = kept.reusable_parts(workdir, planned, (each.folder for each in overlap.kept))
        in_parts = sum(part.bytes for _, _, part in parts)
        to_fetch = fill_plan.bytes_to_read(fill_plan.files_to_fetch(workdir, planned))
        to_fetch -= in_parts
        if figures := attempt.job.fill_memo.seed_report:
            to_fetch = min(to_fetch, max(figures["fetched_bytes"] - attempt.job.fill_memo.seed_kept_bytes, 0))
        need = SpaceRequest(placement.id, placement.version.dataset.team_id, overlap.split, unknown)
        need, eviction, of_packs = _plan_with_any_packs(attempt, placement, need)
        cache, verdict, obstacle = disks.measure(placement.cache), eviction.plan.verdict, ""
        if verdict == "fits":
            verdict, obstacle = inodes.verdict(cache, placement, planned, need, eviction, attempt.job)
        else:
            obstacle = eviction.obstacle(placement, need)
        if any(decision.cause == "room" for decision in eviction.plan.evict):
            attempt.job.fill_memo.peer = None if placement.version.unhashed else peers.find_peer_copy(placement)
            admission.check_source(attempt, placement, workdir, planned)
    finally:
        disk.remove_tree(workdir.work)
    overlap.require_current()
    plan = eviction.described(Dataset.objects.visible_to(attempt.job.user))
    if verdict == "never":
        plan |= {"evict": [], "frees_bytes": 0, "later": [], "later_frees_bytes": 0, "over_bytes": 0}
    elif not attempt.job.moves_seed:
        new_bytes = need.split.unshared.bytes + need.unknown - in_parts
        freed = plan["frees_bytes"] + (plan["later_frees_bytes"] if verdict == "wait" else 0)
        plan["warning"] = _disk_warning(cache, placement.version, new_bytes, freed)
        plan["disk_too_small"] = bool(plan["warning"])
    if verdict != "never":
        plan |= of_packs | {"warning": "\n".join(filter(None, [plan.get("warning"), of_packs.get("warning")]))}
    return plan | {"verdict": verdict, "obstacle": obstacle, "to_fetch_bytes": to_fetch}


def _packs_decision(attempt: Attempt, placement: Placement) -> dict[str, Any]:
    """Return what packs would add to a placement that has its space already."""
    assert attempt.job.user
    if not attempt.job.args.get("packed"):
        return {}
    if placement.packs and placement.packs.state in (PackSet.State.BUILDING, PackSet.State.READY):
        return {"packs_bytes": 0}
    need = SpaceRequest(placement.id, placement.version.dataset.team_id, Ledger(), placement.reserved_bytes)
    _, eviction, of_packs = _plan_with_any_packs(attempt, placement, need)
    return (
        of_packs
        if "warning" in of_packs
        else eviction.described(Dataset.objects.visible_to(attempt.job.user)) | of_packs
    )


def _plan_with_any_packs(
    attempt: Attempt, placement: Placement, need: SpaceRequest
) -> tuple[SpaceRequest, EvictionPlan, dict[str, Any]]:
    """Return the need, its evictions, and what the result says of packs. Packs that do not fit are left out."""
    of_packs: dict[str, Any] = {}
    if attempt.job.args.get("packed"):
        plan = packing.plan_of(placement)
        more, of_packs = replace(need, unknown=need.unknown + plan.space.bytes), {"packs_bytes": plan.space.bytes}
        eviction, _ = evictions.checked_plan(attempt, placement.cache_id, more, dry_run=True)
        if eviction.plan.verdict == "fits":
            return more, eviction, of_packs
        of_packs["warning"] = packing.obstacle(placement, plan, eviction)
    return need, evictions.checked_plan(attempt, placement.cache_id, need, dry_run=True)[0], of_packs


def _disk_warning(cache: Cache, version: Version, new_bytes: int, freed: int) -> str:
    """Say so if the disk lacks the space. A fill starts anyway, since a disk that compresses may hold more."""
    if cache.disk_free_bytes is None or new_bytes <= (free := cache.disk_free_bytes + cache.releasing_bytes + freed):
        return ""
    return (
        f"{version.ref} needs {format_size(new_bytes)}, but the disk of cache {cache.name} would have only "
        f"{format_size(free)} free, so the fill is likely to fail. Free some space there, or cache less."
    )
