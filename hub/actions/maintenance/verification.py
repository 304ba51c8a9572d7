"""Checking cached files against their hashes, and repairing them.

A person starts a `verify` job. A `scrub` is the same job, started by maintenance and run slowly.
"""

from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from itertools import takewhile

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from caching.errors import WarmsetError
from caching.fill import publish as publishing
from caching.fill.plan import SliceWork, is_unpacked
from caching.fill.transfer import Transfer
from caching.fill.unpacking import Unpacking
from caching.fill.workdir import WorkDir
from caching.io import disk
from caching.io.batches import batched_by_weight
from caching.manifests.manifest import Entry
from caching.progress import Progress
from caching.sources import event_loop
from caching.units import count
from caching.volume import trees
from hub import storage
from hub.actions import audit, webhooks
from hub.actions.caches import accounting, neighbours, placements
from hub.actions.eviction import last_copies
from hub.actions.maintenance import pack_checks, reconciliation
from hub.errors import Conflict
from hub.jobs import queue
from hub.jobs.attempt import Attempt, Postponed
from hub.models import Cache, Event, Job, Placement, User, Version
from hub.reads.sources import readers_for

SCRUB_EVERY = timedelta(days=30)
MAX_DAMAGED = 5000
_BATCH_FILES, _BATCH_BYTES = 5000, 256 * 2**20
_SCRUB_PAUSE_SECONDS = 10


@transaction.atomic
def start_verify(actor: User, ref: str, *, repair: bool = False, **where: str) -> Job:
    placement = placements.find(actor, ref, "verify a version", **where)
    _require_ready(placement)
    audit.record(actor, "placement.verify", placement, repair=repair)
    return _enqueue("verify", placement, repair=repair, user=actor, priority=queue.NORMAL)


def start_due_scrub(cache: Cache) -> None:
    """Queue a scrub of the cache's most overdue placement, unless the cache has a scrub under way."""
    due = cache.placements.filter(state=Placement.State.READY, verified_at__lt=timezone.now() - SCRUB_EVERY)
    if not cache.jobs.unfinished().filter(kind="scrub").exists() and (placement := due.order_by("verified_at").first()):
        _enqueue("scrub", placement, repair=True, user=None, priority=queue.BACKGROUND)


def scrub_soon(placements: QuerySet[Placement]) -> None:
    """Make these placements due for a scrub."""
    placements.update(verified_at=timezone.now() - SCRUB_EVERY)


def check_files(attempt: Attempt) -> None:
    """Check one batch of files, and queue the next batch or the repair.

    A `verify` job queues the next batch first, so that other workers can start on it. A scrub pauses between batches.
    """
    if not attempt.job.verify_memo.ready_at:
        _begin(attempt)
    placement, after = _placement_of(attempt), attempt.slice.args.get("after", "")
    with storage.open_manifest(placement.version.current_manifest) as manifest:
        rest = manifest.starting_at(after and after + "\0")
        batch = next(batched_by_weight(rest, lambda entry: entry.size, count=_BATCH_FILES, limit=_BATCH_BYTES), [])
    if batch and attempt.job.kind == "verify":
        _queue_next_batch(attempt, after, batch[-1].path)
    found = trees.find_damaged(placement.tree, batch, attempt.progress, attempt.tick)
    with attempt.finishing() as job:
        memo = job.verify_memo
        memo.ready_at, memo.damaged = attempt.job.verify_memo.ready_at, [*memo.damaged, *found]
        memo.cut_short = len(memo.damaged) >= MAX_DAMAGED
        job.save(update_fields=["memo"])
        if memo.handed_on not in (None, after):
            return
        if batch and not memo.cut_short:
            pause = _SCRUB_PAUSE_SECONDS * attempt.progress.bytes / _BATCH_BYTES
            queue.add_steps(job, [queue.Step("check_files", {"after": batch[-1].path}, delay=pause)])
        else:
            queue.add_steps(job, [queue.Step("mend")])


def repair(attempt: Attempt) -> None:
    """Discard the damaged blobs, fetch them again if the job asks for repair, and record the result.

    The stored name of this step is `mend`. It also covers the other placements that share those blobs.
    """
    placement, memo = _placement_of(attempt), attempt.job.verify_memo
    found, workdir = sorted(Entry(*row) for row in memo.damaged), accounting.workdir_of(placement, attempt.job.id)
    contents = list({entry.sha256: entry for entry in found}.values())
    advice = ""
    with workdir.root.translating_errors():
        for entry in attempt.ticking(contents):
            if entry.sha256 and not trees.is_intact(workdir.blobs.path(entry.sha256), entry):
                workdir.blobs.discard(entry.sha256)  # So that no fill links it.
        if contents and attempt.job.args["repair"]:
            advice = _fetch_again(attempt, placement, workdir, contents)
        if found:
            for holder in [placement, *neighbours.rows_of(placement).filter(state=Placement.State.READY)]:
                _repair_tree(attempt, holder, workdir, contents)
        publishing.remove_trees(workdir)
        disk.remove_tree(workdir.work)
    remaining = [entry.path for entry in trees.find_damaged(placement.tree, found, Progress(), attempt.tick)]
    with attempt.finishing() as job:
        placement = _placement_of(attempt)
        is_damaged = bool(remaining) or memo.cut_short
        Placement.objects.filter(id=placement.id).update(damaged=is_damaged, verified_at=timezone.now())
        repaired = sorted({entry.path for entry in found}.difference(remaining))
        job.result = {"ref": placement.version.ref, "cache": placement.cache.name, "files": placement.version.files}
        job.result |= {"damaged": remaining, "repaired": repaired, "complete": not memo.cut_short, "advice": advice}
        job.result |= {"damaged_packs": 0, "repaired_packs": 0}
        job.save(update_fields=["result"])
        pack_checks.queue_checks(job, placement)
        if remaining and job.kind == "scrub":
            message = f"has {count(len(remaining), 'damaged file')} that could not be repaired."
            webhooks.emit_for_placement(Event.FAILED, placement, message, code="damaged")


def _begin(attempt: Attempt) -> None:
    """Note in the memo which copy is being checked. If its tree was deleted, a repair first waits for the refill."""
    placement = Placement.objects.get(id=attempt.job.args["placement"])
    if attempt.job.args["repair"]:
        reconciliation.refill_lost_trees(placement.cache)
        placement.refresh_from_db()
        if placement.state in (Placement.State.QUEUED, Placement.State.FILLING):
            raise Postponed(f"Waiting for {placement.version.ref} to be filled again.", 1)
    attempt.job.verify_memo.ready_at = str(placement.ready_at)


@transaction.atomic
def _queue_next_batch(attempt: Attempt, after: str, last: str) -> None:
    """Queue the batch that starts after `last`. This happens once, however often the current batch is retried."""
    job = Job.objects.lock(attempt.job.id)
    memo = job.verify_memo
    if not (job.error or memo.cut_short) and memo.handed_on in (None, after):
        memo.ready_at, memo.handed_on = attempt.job.verify_memo.ready_at, last
        job.save(update_fields=["memo"])
        queue.add_to_current_wave(job, queue.Step("check_files", {"after": last}))


def _fetch_again(attempt: Attempt, placement: Placement, workdir: WorkDir, entries: list[Entry]) -> str:
    """Fetch these files into the cache's blobs. Returns why some could not be fetched, or an empty string."""
    workdir.create()
    scratch = workdir.begin_attempt(attempt.slice.id, attempt.number)
    if placement.version.is_part:
        entries = list(_as_located_in(placement.version.whole, entries))
    try:
        readers = readers_for((entry.source for entry in entries), attempt.job.cache)
        copying = Transfer(workdir, SliceWork(0), entries, readers, scratch, Progress())
        unpacking = Unpacking(workdir, readers, scratch, Progress())
        event_loop.run(copying.fetch(), attempt.tick)
        event_loop.run(unpacking.fetch(filter(is_unpacked, entries)), attempt.tick)
    except WarmsetError as error:
        return error.detail
    copying.faults.merge(unpacking.faults)
    if not copying.faults:
        return ""
    return last_copies.mention_other_copy(
        copying.faults.error(f"Some files of {placement.version.ref} could not be fetched again."), placement
    ).detail


def _as_located_in(whole: Version, entries: list[Entry]) -> Iterator[Entry]:
    """Yield a part's files with the locations that its version has now. They may have moved since it was cut."""
    hashes = {entry.path: entry.sha256 for entry in entries}
    last = max(hashes)
    for entry in takewhile(lambda each: each.path <= last, whole.entries()):
        if entry.path in hashes:
            yield entry._replace(sha256=hashes[entry.path])


def _repair_tree(attempt: Attempt, holder: Placement, workdir: WorkDir, contents: list[Entry]) -> None:
    """Relink each path that has one of these contents, or mark the placement damaged if that is not possible."""
    by_hash, damaged, touched = {entry.sha256: entry for entry in contents}, False, False
    for path, sha256 in attempt.ticking(holder.version.columns("path", "sha256")):
        if entry := by_hash.get(sha256):
            touched = True
            if attempt.job.args["repair"] and workdir.blobs.holds(sha256, entry.size):
                with suppress(FileNotFoundError):  # It was evicted meanwhile.
                    trees.relink(holder.tree, path, sha256, workdir.blobs, str(workdir.work))
            else:
                damaged = damaged or not trees.is_intact(f"{holder.tree}/{path}", entry)
    rows = Placement.objects.filter(id=holder.id)
    if damaged:
        rows.update(damaged=True)
    elif touched and holder.damaged:
        scrub_soon(rows)  # It may have other damage, so only a scrub clears its flag.


def _enqueue(kind: str, placement: Placement, *, repair: bool, user: User | None, priority: int) -> Job:
    version = placement.version
    return queue.enqueue(
        kind,
        subject=version.ref,
        first_step="check_files",
        queue=placement.cache.queue,
        cache=placement.cache,
        team=version.dataset.team,
        user=user,
        priority=priority,
        args={"placement": placement.id, "repair": repair},
        total_files=version.files,
        total_bytes=version.bytes,
    )


def _placement_of(attempt: Attempt) -> Placement:
    """Return the placement under check. Raises Conflict if it was evicted or cached again since the start."""
    placement = Placement.objects.get(id=attempt.job.args["placement"])
    _require_ready(placement)
    if str(placement.ready_at) != attempt.job.verify_memo.ready_at:
        raise Conflict("not_ready", f"{placement.version.ref} was cached anew during the check. Check it again.")
    placement.cache.on_disk().check()
    return placement


def _require_ready(placement: Placement) -> None:
    if not placement.is_ready:
        raise Conflict(
            "not_ready", f"{placement.version.ref} is {placement.state}, and only a ready copy can be checked."
        )
