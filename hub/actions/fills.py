"""The steps of a fill: plan, admit, take_parts, transfer (one per slice) and publish.

After a failure, `failed_fills.abandon` runs.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from itertools import repeat

from django.conf import settings
from django.utils import timezone

from caching import compare, concurrency, disk, manifest
from caching.errors import WarmsetError
from caching.fill import kept
from caching.fill import plan as planning
from caching.fill import publish as publishing
from caching.fill.faults import Faults
from caching.fill.plan import Work
from caching.fill.reuse import Tables, with_known_hashes
from caching.fill.site import FillSite
from caching.fill.transfer import Transfer
from caching.full_disks import DiskFull
from caching.manifest import Manifest
from caching.units import format_size
from hub.actions import (
    admission,
    caches,
    datasets,
    gates,
    kept_files,
    last_copies,
    leases,
    routes,
    shares,
    usage,
    webhooks,
)
from hub.jobs import queue
from hub.jobs.attempt import Attempt, Postponed
from hub.models import Event, Job, Placement, Version
from hub.reads.sources import keys_of, readers_for

# Once one file has failed the fill, the rest are looked at for this long, so that the error can name them all.
SURVEY_SECONDS = 60
_MOST_WAITS_FOR_DISK = 10


def fill_step(step: Callable[[Attempt, Placement, FillSite], None]) -> Callable[[Attempt], None]:
    """Give a step its placement and folders, on a cache that is really there."""

    @wraps(step)
    def run(attempt: Attempt) -> None:
        placement = _placement_of(attempt)
        caches.prepare(placement.cache)
        site = shares.site_of(placement)
        site.root.check()
        try:
            with site.root.translating_errors():
                shares.until_current(lambda: step(attempt, placement, site))
        except DiskFull as error:
            may_wait = error.facts["disk"] == "cache" and attempt.number <= _MOST_WAITS_FOR_DISK
            if may_wait and kept_files.give_way(placement):
                note = "The cache's volume is full. Waiting for the files of failed fills to be deleted."
                raise Postponed(note, 2 * attempt.number) from None
            raise

    return run


@fill_step
def plan(attempt: Attempt, placement: Placement, site: FillSite) -> None:
    admission.wait_for_turn(placement)
    siblings, version = admission.siblings_of(placement), placement.version
    gates.open_for(placement)
    site.create()
    site.blobs.require_writable()
    if version.least_space is None:
        datasets.record_least_space(version)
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
def take_parts(attempt: Attempt, placement: Placement, site: FillSite) -> None:
    """Go on with the large files that failed fills have kept ranges of."""
    folders = [each.folder for each in kept_files.with_parts_near(placement)]
    kept.take_parts(site, shares.plan_of(placement), folders, site.begin_attempt(attempt.slice.id, attempt.number))
    left = kept_files.parts_left_near(placement)
    with shares.finishing_on_cache(attempt, placement.cache_id) as (_, cache):
        kept_files.record_parts_left(cache, left)


@fill_step
def transfer(attempt: Attempt, placement: Placement, site: FillSite) -> None:
    work = Work(**attempt.slice.args)
    failed_at = attempt.job.memo.get("failed_at")
    if failed_at and time.time() - failed_at > SURVEY_SECONDS:
        raise _faults_error(placement, attempt.job, complete=False)
    kept.set_room_aside(site, placement.version.files)
    entries = shares.plan_of(placement).group(work.group)
    scratch = site.begin_attempt(attempt.slice.id, attempt.number)
    sources = {entry.source for entry in entries}
    keys = keys_of(sources, placement.cache)
    readers = routes.by_way_of_peer(attempt, readers_for(sources, placement.cache))
    mover = Transfer(site, work, entries, readers, scratch, attempt.progress, attempt.hosting.is_set)
    concurrency.run(mover.survey() if failed_at else mover.fetch(), attempt.tick)
    if mover.faults and keys_of(sources, placement.cache) != keys:
        raise Postponed("", 0)  # The refusals may be those of keys that have just been replaced.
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
        kept_files.discard_covered(cache, placement.id, overlap.kept)
        kept_files.discard_all_of(cache, placement)
        leases.grant_on(cache)
        usage.record_space(cache.id)
        fetched = Job.objects.get(id=job.id).fetched_bytes
        usage.count(placement, fetched_bytes=fetched, saved_bytes=max(placement.version.bytes - fetched, 0))
        webhooks.announce_placement(Event.READY, placement, f"is ready, having fetched {format_size(fetched)}.")
    last_copies.release_holds(placement.version_id)
    with suppress(OSError):
        disk.remove_tree(site.work)


def _placement_of(attempt: Attempt) -> Placement:
    return Placement.objects.select_related("version__dataset__team", "cache", "job").get(job=attempt.job)


def _cached_objects(attempt: Attempt, placement: Placement) -> list[Tables]:
    """Ready versions, the same dataset's and the newest first, and then what failed fills have kept."""
    mine = placement.version
    others = [other.version for other in shares.neighbours(placement) if other.is_ready]
    others.sort(key=lambda other: (other.dataset_id == mine.dataset_id, other.id), reverse=True)

    def tables_of(other: Version) -> Tables:
        return lambda: attempt.ticking(other.tables_as_imported())

    alike = [tables_of(other) for other in others if set(mine.sources).intersection(other.sources_as_imported)]
    return alike + [each.folder.tables for each in reversed(shares.kept_near(placement))]


def _faults_error(placement: Placement, job: Job, *, complete: bool) -> WarmsetError:
    error = Faults(job.memo["faults"]).error(f"{placement.version.ref} cannot be cached.", complete=complete)
    return last_copies.with_advice(error, placement)
