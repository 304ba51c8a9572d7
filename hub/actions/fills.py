"""The steps of a fill: plan, admit, transfer (one per slice) and publish, or abandon after a failure."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from itertools import repeat

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from caching import compare, concurrency, disk, manifest
from caching.blobs import collect_unclaimed
from caching.errors import WarmsetError
from caching.fill import plan as planning
from caching.fill import publish as publishing
from caching.fill.faults import Faults
from caching.fill.plan import Work
from caching.fill.reuse import Tables, with_known_hashes
from caching.fill.site import FillSite
from caching.fill.transfer import Transfer
from caching.manifest import Manifest
from caching.units import format_size
from hub.actions import (
    admission,
    caches,
    datasets,
    gates,
    last_copies,
    leases,
    placements,
    routes,
    shares,
    usage,
    verification,
    webhooks,
)
from hub.jobs import queue
from hub.jobs.attempt import Attempt, Stopped
from hub.models import Event, Job, Placement, Version
from hub.reads.sources import readers_for

# Once one file has failed the fill, the rest are looked at for this long, so that the error can name them all.
SURVEY_SECONDS = 60

log = logging.getLogger(__name__)


def fill_step(step: Callable[[Attempt, Placement, FillSite], None]) -> Callable[[Attempt], None]:
    """Give a step its placement and folders, on a cache that is really there."""

    @wraps(step)
    def run(attempt: Attempt) -> None:
        placement = _placement_of(attempt)
        caches.prepare(placement.cache)
        site = shares.site_of(placement)
        site.root.check()
        with site.root.translating_errors():
            while not attempt.finished:
                with suppress(shares.Outdated):
                    step(attempt, placement, site)

    return run


@fill_step
def plan(attempt: Attempt, placement: Placement, site: FillSite) -> None:
    admission.wait_for_turn(placement)
    siblings, version = admission.siblings_of(placement), placement.version
    gates.open_for(placement)
    site.create()
    write_plan(attempt, placement, site)
    # Only the hashes can vouch for what a peer sends.
    peer = None if version.unhashed or attempt.job.args.get("from_source") else routes.nearer_copy(placement)
    with attempt.finishing() as job:
        job.memo = {"plan": attempt.number, "hashed": not version.unhashed, "side_file": version.side_file}
        job.memo["siblings"], job.memo["peer"], job.note = sorted(siblings), peer, ""
        job.save(update_fields=["memo", "note"])
        queue.add_steps(job, [queue.Step("admit")])


def write_plan(attempt: Attempt, placement: Placement, site: FillSite) -> None:
    version, config = placement.version, settings.WARMSET
    cached = _cached_objects(attempt, placement) if version.unhashed else []
    tables = attempt.ticking(with_known_hashes(version.tables, cached, site.blobs))
    cut = planning.Cut(version.files, version.bytes, None if config.broker_url else config.workers)
    hashed_are_held = version.unhashed == version.files
    planning.write_plan(site, site.plan_file(attempt.number), tables, cut, hashed_are_held=hashed_are_held)


admit = fill_step(admission.admit)


@fill_step
def transfer(attempt: Attempt, placement: Placement, site: FillSite) -> None:
    work = Work(**attempt.slice.args)
    failed_at = attempt.job.memo.get("failed_at")
    if failed_at and time.time() - failed_at > SURVEY_SECONDS:
        raise _faults_error(placement, attempt.job, complete=False)
    entries = shares.plan_of(placement).group(work.group)
    scratch = site.begin_attempt(attempt.slice.id, attempt.number)
    readers = routes.by_way_of_peer(attempt, readers_for((entry.source for entry in entries), placement.cache))
    mover = Transfer(site, work, entries, readers, scratch, attempt.progress, attempt.hosting.is_set)
    concurrency.run(mover.survey() if failed_at else mover.fetch(), attempt.tick)
    with attempt.finishing() as job:
        if mover.faults:
            mover.faults.merge(Faults(job.memo.get("faults")))
            job.memo = {"failed_at": time.time(), **job.memo, "faults": mover.faults.saved()}
        job.note = ""
        job.save(update_fields=["memo", "note"])


@fill_step
def publish(attempt: Attempt, placement: Placement, site: FillSite) -> None:
    if attempt.job.memo.get("faults"):
        raise _faults_error(placement, attempt.job, complete=True)
    gates.await_export(placement)
    tree = publishing.take_tree(site, attempt.number)
    listing = site.work / f"files.{attempt.number}.parquet"
    hashed = attempt.ticking(publishing.hashed_tables(site, shares.plan_of(placement)))
    summary = manifest.write_tables(listing, manifest.regrouped(hashed, repeat(manifest.ROW_GROUP)))
    files = Manifest(listing)
    seen = attempt.ticking(publishing.inspected(site, tree, files))
    overlap = shares.find_overlap(placement, seen, planning.folder_space(files, site.root.block_size()))
    memo = attempt.job.memo
    # The listing is the planned rows plus their hashes, so it is the new side file unless another came in between.
    if not memo["hashed"] and not datasets.replace_side_file(placement.version, memo["side_file"], listing, summary):
        datasets.amend(placement.version, lambda entries: compare.with_hashes_from(entries, files))
    attempt.confirm()
    publishing.publish(site, tree, files)
    with shares.finishing_on_cache(attempt, placement.cache_id) as (job, cache):
        overlap.require_current()
        placement.state, placement.reserved_bytes = Placement.State.READY, 0
        placement.ready_at = placement.last_used_at = placement.verified_at = timezone.now()
        placement.save(update_fields=["state", "reserved_bytes", "ready_at", "last_used_at", "verified_at"])
        shares.record(cache, placement, overlap.split)
        leases.grant_on(cache)
        usage.record_space(cache.id)
        fetched = Job.objects.get(id=job.id).fetched_bytes
        usage.count(placement, fetched_bytes=fetched, saved_bytes=max(placement.version.bytes - fetched, 0))
        webhooks.announce_placement(Event.READY, placement, f"is ready, having fetched {format_size(fetched)}.")
    last_copies.release_holds(placement.version_id)
    with suppress(OSError):
        disk.remove_tree(site.work)


def abandon(attempt: Attempt) -> None:
    """The placement fails whether or not the disk can be tidied: someone is waiting to hear."""
    placement = _placement_of(attempt)
    try:
        _clear_away(attempt, placement, shares.site_of(placement))
    except Stopped:
        raise
    except Exception as error:
        log.warning("Job %s: its files are left to the reconciler: %s", attempt.job.id, error)
    with shares.finishing_on_cache(attempt, placement.cache_id) as (job, cache):
        placement.state, placement.reserved_bytes = Placement.State.FAILED, 0
        placement.save(update_fields=["state", "reserved_bytes"])
        shares.record(cache, placement, None)
        usage.count(placement, fetched_bytes=job.fetched_bytes)
        failure = job.error or {}
        if job.memo.get("peer") and failure["code"] == "source_changed":
            # The wrong bytes may have been the peer's. Its copy gets a scrub, and the source gets a turn.
            copies = placement.version.placements.filter(cache__name=job.memo["peer"]["cache"])
            transaction.on_commit(lambda: verification.scrub_soon(copies))
            placements.start_fill(job.user, placement, job.priority, from_source=True)
            return
        webhooks.announce_placement(Event.FAILED, placement, f"failed. {failure['detail']}", code=failure["code"])


def _clear_away(attempt: Attempt, placement: Placement, site: FillSite) -> None:
    site.root.check()
    # The tree goes before its blobs: a crash in between leaves garbage, never a version with holes.
    publishing.remove_trees(site)
    if "plan" in attempt.job.memo and site.plan_file(attempt.job.memo["plan"]).exists():
        tables = publishing.hashed_tables(site, shares.plan_of(placement))
        mine = (sha256 for table in tables for sha256 in table["sha256"].to_pylist())
        collect_unclaimed(site.blobs, attempt.ticking(mine), shares.claims_near(placement))
    disk.remove_tree(site.work)


def _placement_of(attempt: Attempt) -> Placement:
    return Placement.objects.select_related("version__dataset__team", "cache", "job").get(job=attempt.job)


def _cached_objects(attempt: Attempt, placement: Placement) -> list[Tables]:
    """The same dataset's first, and the newest first."""
    mine = placement.version
    others = [other.version for other in shares.neighbours(placement) if other.is_ready]
    others.sort(key=lambda other: (other.dataset_id == mine.dataset_id, other.id), reverse=True)

    def tables_of(other: Version) -> Tables:
        return lambda: attempt.ticking(other.tables_as_imported())

    return [tables_of(other) for other in others if set(mine.sources).intersection(other.sources_as_imported)]


def _faults_error(placement: Placement, job: Job, *, complete: bool) -> WarmsetError:
    return Faults(job.memo["faults"]).error(f"{placement.version.ref} cannot be cached.", complete=complete)
