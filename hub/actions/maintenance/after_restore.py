"""Updating a restored database to match what has happened on the caches since the backup."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from django.db import transaction
from django.db.models import Max
from django.utils import timezone

from caching.errors import WarmsetError
from caching.fill import plan as planning
from caching.fill import publish as publishing
from caching.io import disk
from caching.manifests.manifest import Entry
from caching.volume import folder_names
from hub import storage
from hub.actions import audit
from hub.actions.caches import accounting, exports, kept_files, ledger
from hub.actions.catalog import datasets
from hub.actions.maintenance import reconciliation, verification
from hub.jobs import queue
from hub.jobs.attempt import Attempt, Postponed
from hub.models import Cache, Dataset, Eviction, Job, PackSet, Pin, Placement, Version

_JOB_ID_GAP = 10**7  # Job ids name folders on the caches, so skip far past any id that was used after the backup.

log = logging.getLogger(__name__)


def start() -> None:
    """End the work that was under way at the backup, and queue an `adopt` job for each cache.

    This runs in the restore's transaction.
    """
    interrupted = {"code": "restored", "detail": "The hub was restored from a backup. Start this again."}
    Job.objects.unfinished().update(state=Job.State.FAILED, error=interrupted, finished_at=timezone.now())
    Eviction.objects.update(pending_bytes=0)
    Job.objects.filter(kind="remove").update(state=Job.State.DONE, error=None)  # Maintenance would restart failed ones.
    for placement in Placement.objects.present().exclude(state=Placement.State.READY):
        _mark_evicted(placement.cache, placement)
    for cache in Cache.objects.active():
        kept_files.forget(cache)
        ledger.update_totals(cache)
    job_id = (Job.objects.aggregate(last=Max("id"))["last"] or 0) + _JOB_ID_GAP
    args = {"last_version": Version.objects.aggregate(last=Max("id"))["last"] or 0}
    Job.objects.create(id=job_id, kind="restore", state=Job.State.DONE, finished_at=timezone.now())
    for n, cache in enumerate(Cache.objects.active().filter(prepared=True), job_id + 1):
        queue.enqueue("adopt", id=n, queue=cache.queue, cache=cache, priority=queue.URGENT, args=args)
    Cache.objects.update(tended_at=timezone.now(), swept_at=None)
    audit.record(None, "hub.restore", "backup")


def adopt(attempt: Attempt) -> None:
    """Forget the placements whose trees are gone, and adopt or move aside the trees that the database lacks."""
    cache, result = attempt.job.cache, {"adopted": 0, "lost": 0, "strays": 0}
    assert cache
    root = cache.on_disk()
    try:
        root.check()
    except WarmsetError as error:
        raise Postponed(error.detail, 30) from None
    with root.translating_errors():
        _undo_later_renames(cache)
    # Maintenance refills the pinned ones.
    unpinned = cache.placements.exclude(id__in=Pin.objects.in_force().values("placement"))
    for placement in attempt.ticking(unpinned.filter(state=Placement.State.READY)):
        if placement.tree.exists():
            continue
        with transaction.atomic():
            locked = Cache.objects.lock(cache.id)
            if reconciliation.still_ready(placement) and not placement.run_inputs.leasing().exists():
                _mark_evicted(locked, placement)
                result["lost"] += 1
    with root.translating_errors():
        reconciliation.remove_unknown_parts(cache)
        for tree in attempt.ticking(sorted(root.export.glob("*/*/v*"))):
            if re.fullmatch(r"v[1-9][0-9]{0,8}", tree.name) and (outcome := _adopt_or_move_aside(attempt, cache, tree)):
                result[outcome] += 1
    attempt.finish(result)


def _undo_later_renames(cache: Cache) -> None:
    """Give each dataset's folder the name that the backup has for it."""
    root = cache.on_disk()
    for dataset_id, name in folder_names.recorded(root).items():
        dataset = Dataset.objects.filter(id=dataset_id).first()
        if not dataset:
            folder_names.forget(root, dataset_id)  # Its id may be given out again.
        elif dataset.name != name:
            with transaction.atomic():
                exports.start_move(None, dataset, name, {cache.id: Cache.objects.lock(cache.id)})
            if not dataset.exports.filter(cache=cache).exists():  # It was first cached after the backup.
                with suppress(FileNotFoundError):
                    disk.rename(root.export / dataset.team.name / name, root.export / dataset.full_name)
                folder_names.forget(root, dataset_id)
    exports.move_renamed(cache)


def _adopt_or_move_aside(attempt: Attempt, cache: Cache, tree: Path) -> str | None:
    """Adopt the tree or move it aside. Returns "adopted" or "strays", or None if it has a placement already.

    Version numbers are never reused, so if the backup knows the tree's number, the tree is that version.
    """
    dataset, number = Dataset.objects.filter(team__name=tree.parts[-3], name=tree.parts[-2]), int(tree.name[1:])
    versions = Version.objects.filter(dataset__in=dataset, number=number)
    if cache.placements.filter(version__in=versions).present().exclude(state=Placement.State.FAILED).exists():
        return None
    if version := versions.filter(id__lte=attempt.job.args["last_version"], deleted_at=None).first():
        fields = {"state": Placement.State.EVICTED, "last_used_at": timezone.now()}
        placement, _ = cache.placements.get_or_create(version=version, defaults=fields)
        if accounting.retry_if_outdated(lambda: _adopt_tree(attempt, placement)):
            return "adopted"
    dataset.filter(last_number__lt=number).update(last_number=number)
    stray = cache.on_disk().strays / str(attempt.job.id) / tree.relative_to(cache.on_disk().export)
    cache.on_disk().ensure_folder(cache.on_disk().strays)
    stray.parent.mkdir(parents=True, exist_ok=True)
    os.chmod(tree, 0o755)
    os.rename(tree, stray)
    log.warning("The backup does not know %s, which was moved to %s", tree, stray)
    return "strays"


def _adopt_tree(attempt: Attempt, placement: Placement) -> bool:
    """Make the existing tree a ready placement. Returns False if the tree is incomplete or damaged.

    The tree stays where it is, since jobs may be reading it.
    """
    version, workdir = placement.version, accounting.workdir_of(placement, attempt.job.id)
    try:
        if version.unhashed:
            datasets.update_file_details(
                version, lambda entries: _with_hashes(placement.tree, attempt.ticking(entries))
            )
        with storage.open_manifest(version.current_manifest) as files:
            seen = attempt.ticking(publishing.inspect_tree(workdir, placement.tree, files))
            overlap = accounting.find_overlap(placement, seen, planning.folder_space(files, workdir.root.block_size()))
    except (WarmsetError, FileNotFoundError) as error:
        if getattr(error, "code", "fill_damaged") != "fill_damaged":
            raise
        return False
    with transaction.atomic():
        cache, now = Cache.objects.lock(placement.cache_id), timezone.now()
        overlap.require_current()
        placement.refresh_from_db()
        if placement.state not in (Placement.State.EVICTED, Placement.State.FAILED):
            return True
        placement.state, placement.ready_at, placement.last_used_at = Placement.State.READY, now, now
        placement.save()
        accounting.record(cache, placement, overlap.split)
        verification.scrub_soon(cache.placements.filter(id=placement.id))
    with suppress(WarmsetError):  # On failure, the dataset's folder stays closed to readers.
        exports.prepare_dataset_folder(placement)
    return True


def _with_hashes(tree: Path, entries: Iterator[Entry]) -> Iterator[Entry]:
    """Yield the entries, with missing hashes computed from the files in the tree.

    The tree's fill checked these bytes against the source, but it recorded their hashes after the backup.
    """
    for entry in entries:
        with disk.open_without_atime(f"{tree}/{entry.path}") as file:
            if os.fstat(file.fileno()).st_size != entry.size:
                raise FileNotFoundError(entry.path)
            yield entry._replace(sha256=entry.sha256 or disk.sha256_of(file))


def _mark_evicted(cache: Cache, placement: Placement) -> None:
    placement.state, placement.reserved_bytes = Placement.State.EVICTED, 0
    placement.save(update_fields=["state", "reserved_bytes"])
    PackSet.objects.filter(placement=placement).delete()
    accounting.record(cache, placement, None)
