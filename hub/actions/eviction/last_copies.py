"""Protecting last copies: placements that their source could not rebuild are held, or saved into the store."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from enum import Enum
from itertools import islice
from typing import Any

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from caching.errors import TransientError, WarmsetError, quoted
from caching.eviction.rebuildable import find_faults
from caching.imports.copy_in import Copier
from caching.manifests import diff
from caching.manifests.manifest import STORE, Entry, Manifest
from caching.manifests.members import object_of
from caching.progress import Progress
from caching.store.contents import Contents
from caching.volume.trees import TreeReader
from hub import storage
from hub.actions import audit, webhooks
from hub.actions.caches import history, holds
from hub.actions.catalog import datasets, store_gc, store_repair
from hub.jobs import queue
from hub.jobs.attempt import Attempt
from hub.models import Cache, Event, Job, Placement, Role, Source, User, Version
from hub.models.jobs import HUB_QUEUE
from hub.reads import references
from hub.reads.sources import inventories_for, readers_for

_CHECK_LASTS = timedelta(minutes=2)
_WORDING = {"changed": "has changed", "missing": "is gone", "archived": "is archived", "denied": "may not be read"}


class Safety(Enum):
    """The reason why a placement can be evicted without losing data."""

    CERTAIN = 1  # The sources or the store can rebuild it, or someone has given it up.
    OTHER_COPY = 2  # Another cache has a copy. That can change, so it is checked again under the version's lock.


def check_safe_to_evict(attempt: Attempt, placement: Placement, *, dry_run: bool = False) -> Safety | None:
    """Return why the placement is safe to evict. If it is the last copy, hold it and return None.

    A held placement is checked again later. If the cache's policy is to keep last copies, the version is saved into the
    store instead, which makes it safe.
    """
    version = placement.version
    version.refresh_from_db(fields=["side_file", "sources", "deleted_at"])
    if version.deleted_at:
        return Safety.CERTAIN
    if has_other_copy(placement):
        return Safety.OTHER_COPY
    if version.is_part and _is_held_elsewhere(version.whole):
        return Safety.CERTAIN
    try:
        try:
            _require_rebuildable(attempt, placement, dry_run=dry_run)
        except WarmsetError:
            if placement.cache.last_copy != Cache.LastCopy.KEEP or version.is_part:
                raise
            if not dry_run:
                _keep(attempt, version, placement, Progress())
    except WarmsetError as error:
        _hold(placement, error)
        return None
    if not dry_run:  # If a dry run released the hold, a fill that waits for room would evict the placement.
        Placement.objects.filter(id=placement.id).update(hold="", held_until=None)
    return Safety.CERTAIN


def _is_held_elsewhere(whole: Version) -> bool:
    """Return whether the store or a cache has the whole of a part's version. That copy has its own protection."""
    whole.refresh_from_db(fields=["sources", "side_file"])
    if whole.placements.filter(state=Placement.State.READY, damaged=False, cache__in=Cache.objects.up()).exists():
        return True
    with suppress(WarmsetError):
        store_repair.require_stored(whole)
        return not whole.needs_source
    return False


def _require_rebuildable(attempt: Attempt, placement: Placement, *, dry_run: bool) -> None:
    """Raise an error unless the sources and the store can still give every file of the version.

    A dry run accepts a recent result. A real eviction accepts only one that was obtained during its own attempt.
    """
    version, cache, row = placement.version, placement.cache, Placement.objects.filter(id=placement.id)
    store_repair.require_stored(version)
    if not version.needs_source:
        return
    recently = timezone.now() - _CHECK_LASTS
    if row.filter(rebuildable_at__gt=recently if dry_run else max(recently, attempt.began_at)).exists():
        return
    entries = attempt.ticking(entry for entry in version.entries() if entry.source != STORE)
    readers, inventories = readers_for(version.sources, cache), inventories_for(version.sources, cache)
    for entry, fault in find_faults(entries, readers, inventories, attempt.tick):
        name = quoted(object_of(entry).path)
        raise WarmsetError("last_copy", f"In its source, {name} {_WORDING[fault.kind]}. {fault.cause}".rstrip())
    row.update(rebuildable_at=timezone.now())


def has_other_copy(placement: Placement) -> bool:
    """Return whether another cache that is up has a ready, undamaged copy of the version."""
    others = Placement.objects.filter(version=placement.version_id, state=Placement.State.READY, damaged=False)
    return others.exclude(id=placement.id).filter(cache__in=Cache.objects.up()).exists()


def mention_other_copy(error: WarmsetError, placement: Placement) -> WarmsetError:
    """Return the error about files that the source has lost, with advice if another cache still has them."""
    if not has_other_copy(placement):
        return error
    advice = f"Another cache has a whole copy. To use it, first: warmset keep {placement.version.ref}"
    return WarmsetError(error.code, f"{error.detail}\n{advice}", **error.facts)


@transaction.atomic
def start_keep(actor: User, ref: str) -> Job:
    """Queue a job that copies the version into the store. It runs on a cache that has a copy, if there is one."""
    version = references.resolve(actor, ref)
    actor.require_role(version.dataset.team, Role.MEMBER, "keep a version")
    copies = Placement.objects.of_versions([version]).filter(state=Placement.State.READY)
    whole, up = copies.filter(version=version).order_by("damaged", "id"), Q(cache__in=Cache.objects.up())
    # A cache may be down only because its NFS server is. With no whole copy, the largest part serves.
    ready = whole.filter(up).first() or whole.first() or copies.filter(up).order_by("-version__files").first()
    source = Source.objects.filter(id__in=version.sources).exclude(via=None).first()
    worker_cache = ready.cache if ready else source.via if source else None
    audit.record(actor, "version.keep", version)
    fields: dict[str, Any] = {
        "subject": version.ref,
        "total_files": version.files,
        "total_bytes": version.bytes,
        "user": actor,
        "team": version.dataset.team,
    }
    args = {"version": version.id, "placement": ready and ready.id}
    return queue.enqueue("keep", queue=worker_cache.queue if worker_cache else HUB_QUEUE, args=args, **fields)


def run_keep(attempt: Attempt) -> None:
    version = Version.objects.get(id=attempt.job.args["version"])
    _keep(attempt, version, Placement.objects.filter(id=attempt.job.args["placement"]).first(), attempt.progress)
    attempt.finish({"ref": version.ref, "digest": version.digest, "files": version.files, "bytes": version.bytes})


def _keep(attempt: Attempt, version: Version, placement: Placement | None, progress: Progress) -> None:
    """Make the store hold the whole version, also if it has lost some of it."""
    store_repair.repair(attempt, version, placement.tree if placement else None)
    if version.needs_source:
        _copy_into_store(attempt, version, placement, progress)
    holds.release_holds(version.id)


def _copy_into_store(attempt: Attempt, version: Version, placement: Placement | None, progress: Progress) -> None:
    """Intact files come from the placement, and the rest from the source."""
    store_gc.begin_writing(attempt.job, version.dataset.team_id)
    contents = Contents(storage.store(), version.dataset.team_id)
    if placement and (part := placement.version).is_part:  # Only the part knows its files' hashes.
        datasets.update_file_details(version, lambda entries: diff.with_earlier_hashes(part.entries(), entries))
    if placement:
        cached = dict.fromkeys(version.sources, TreeReader(placement.tree))
        held = islice(version.entries(), placement.version.files)
        Copier(contents, cached, progress, attempt.tick).copy_readable(e for e in held if e.sha256)
    copier = Copier(
        contents,
        readers_for(version.sources, attempt.job.worker_cache),
        Progress() if placement else progress,
        attempt.tick,
    )

    def stored_entries() -> Iterator[Entry]:
        yield from copier.copy(version.entries())
        if copier.faults:
            raise copier.faults.error(f"{version.ref} cannot be saved into the store.", complete=False)

    with storage.temporary_manifest(stored_entries()) as (file, _):
        datasets.update_file_details(version, lambda entries: diff.with_newest_locations(entries, Manifest(file)))


@transaction.atomic
def _hold(placement: Placement, error: WarmsetError) -> None:
    """Protect the placement from eviction until its next check, and record why."""
    cause = "Its source cannot be reached." if isinstance(error, TransientError) else error.detail
    ref, cache = placement.version.ref, placement.cache.name
    remedy = f"Save it with `warmset keep {ref}`, or give it up with `warmset evict {ref} --cache {cache} --force`."
    hold = f"It is the last copy. {cause}\n{remedy}"  # The cause may end in a command, so break the line.
    is_transient = isinstance(error, TransientError) or error.code == "source_credentials"
    until = timezone.now() + timedelta(minutes=5 if is_transient else 60)
    rows = Placement.objects.filter(id=placement.id)
    if is_new := rows.filter(hold="").update(hold=hold):
        webhooks.emit_for_placement(Event.LAST_COPY, placement, f"is held. {hold}")
    rows.update(hold=hold, held_until=until, rebuildable_at=None)
    history.record_hold(placement, until, renewed=not is_new)
    placement.hold = hold
