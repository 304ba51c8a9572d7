"""Prefetching during a fill: the files that readers say they need next are fetched before the rest."""

from collections.abc import Sequence

from django.db import transaction
from django.db.models import Q

from caching.errors import quoted
from caching.fill import claims
from caching.fill.plan import ArchiveWork, SliceWork, is_seekable, is_unpacked
from caching.fill.transfer import Transfer
from caching.fill.workdir import WorkDir
from caching.manifests.manifest import Entry, Manifest, Picked
from caching.manifests.members import is_member, member_of
from caching.sources import event_loop
from caching.sources.congestion import RANGE_BYTES
from hub.actions.caches import accounting, peers
from hub.actions.fills.context import fill_step
from hub.actions.fills.egress import LocalReads
from hub.actions.runs import runs
from hub.errors import NotFound
from hub.jobs import queue
from hub.jobs.attempt import Attempt
from hub.models import Job, Placement, RunInput, Slice, User
from hub.reads.sources import readers_for
from hub.reads.streams import require_rows

_SOON, _NOW = 1, 2  # Priority boosts, for files that a reader needs next, and for those that it is blocked on.
_MAX_QUEUED_SLICES = 128
_MAX_ROWS_PER_SLICE = 800


def request_files(actor: User, run_id: int, alias: str, rows: Sequence[int], *, waiting: bool = False) -> RunInput:
    """Ask the fill of a run's input to fetch these files first, and return the input.

    `rows` number the version's files from 0. `waiting` says that a reader is blocked on the first of them.
    """
    inputs = runs.own_run(actor, run_id).inputs.select_related(
        "run", "placement__version__dataset__team", "placement__cache", "placement__job", "placement__pack_set__job"
    )
    if not (item := inputs.filter(alias=alias).first()):
        raise NotFound(f"Run {run_id} has no input {quoted(alias)}.")
    require_rows(item.placement.version.whole, rows)
    rows = [row for row in rows if row < item.placement.version.files]  # A part has only the first.
    if rows and item.placement.job_id and item.placement.state == Placement.State.FILLING:
        _queue_prefetch(item.placement.job_id, rows, _NOW if waiting else _SOON)
    return item


@transaction.atomic
def _queue_prefetch(job_id: int, rows: Sequence[int], boost: int) -> None:
    """Queue the rows in a `wanted` (prefetch) slice. Rows that are queued already are not added again."""
    job = Job.objects.lock(job_id)
    fetching = job.slices.filter(step="transfer", state__in=[Slice.State.PENDING, Slice.State.RUNNING])
    if job.error or job.fill_memo.failed_at or not fetching.exists():
        return
    queued, new_rows = list(job.slices.filter(step="wanted")), dict.fromkeys(rows)
    for other in queued:
        if boost == _NOW and rows[0] in other.args["rows"]:
            job.slices.filter(id=other.id).update(priority=queue.slice_priority(job) + boost)
        for row in new_rows.keys() & other.args["rows"]:
            del new_rows[row]
    if not new_rows:
        return
    boost = boost if rows[0] in new_rows else _SOON
    # Each slice has an overhead, so add the rows to a pending one if it has room.
    waiting = (s for s in queued if s.state == Slice.State.PENDING and s.priority == queue.slice_priority(job) + boost)
    if with_room := next((s for s in waiting if len(s.args["rows"]) + len(new_rows) <= _MAX_ROWS_PER_SLICE), None):
        job.slices.filter(id=with_room.id).update(args={"rows": [*with_room.args["rows"], *new_rows]})
    elif len(queued) < boost * _MAX_QUEUED_SLICES:
        queue.add_to_current_wave(job, queue.Step("wanted", {"rows": list(new_rows)}, boost=boost))


@fill_step
def fetch_requested(attempt: Attempt, placement: Placement, workdir: WorkDir) -> None:
    """Fetch the requested small files. For any other, or a bad one, raise the priority of its `transfer` slice."""
    claims.enable(workdir)
    plan = accounting.plan_of(placement)
    picked = plan.pick(attempt.slice.args["rows"])
    _raise_priority(attempt, plan, [item for item in picked if not _is_quick(item.entry)])
    small = [item for item in picked if _is_quick(item.entry)]
    entries, scratch = [item.entry for item in small], workdir.begin_attempt(attempt.slice.id, attempt.number)
    local = LocalReads(placement.version)
    readers = local.counting(readers_for((entry.source for entry in entries), placement.cache))
    readers = peers.prefer_peer(attempt, readers)
    positions = [(item.group, item.row) for item in small]
    copying = Transfer(
        workdir, SliceWork(0), entries, readers, scratch, attempt.progress, attempt.reads_paused.is_set, positions
    )
    event_loop.run(copying.fetch(), attempt.tick)
    _raise_priority(attempt, plan, [small[row] for row in copying.faulty])
    with attempt.finishing() as job:
        local.save(job)


def _is_quick(entry: Entry) -> bool:
    """Return whether the file takes one short read. In a compressed tar file, a member takes all that precedes it."""
    return entry.size <= RANGE_BYTES and (not is_member(entry) or is_seekable(member_of(entry)))


def _raise_priority(attempt: Attempt, plan: Manifest, files: Sequence[Picked]) -> None:
    """Raise the `transfer` slices that place these files to this attempt's priority."""
    if not files:
        return
    lower = attempt.job.slices.filter(step="transfer", priority__lt=attempt.slice.priority)
    groups, unpacks = {item.group for item in files if not is_unpacked(item.entry)}, Q(args__has_key="last_group")
    archives = lower.filter(unpacks).values_list("id", "args") if plan.has_members else ()
    ids = [number for number, args in archives if ArchiveWork(**args).places_any(plan, files)]
    with transaction.atomic():
        Job.objects.lock(attempt.job.id)
        lower.filter(Q(id__in=ids) | (Q(args__group__in=list(groups)) & ~unpacks)).update(
            priority=attempt.slice.priority
        )
