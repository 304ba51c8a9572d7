"""Importing: making a version from data that stays in its source, or is copied into the store on the way."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from caching.errors import WarmsetError, quoted
from caching.imports import link_lists
from caching.imports.copy_in import Copier
from caching.imports.extraction import Extraction, extracting
from caching.imports.inputs import ImportInput, describe_input, list_files, validate_folders
from caching.manifests import diff
from caching.manifests.builder import Listed, new_builder
from caching.manifests.manifest import Entry, Manifest, Summary
from caching.manifests.members import object_of
from caching.manifests.paths import Selection
from caching.progress import Progress
from caching.sources import Address, parse_address
from caching.store.contents import Contents
from caching.units import parse_duration
from hub import storage
from hub.actions import audit
from hub.actions.catalog import datasets, store_gc
from hub.jobs import queue
from hub.jobs.attempt import Attempt
from hub.models import Follow, Job, Source, Team, User, Version
from hub.models.jobs import HUB_QUEUE
from hub.reads.sources import readers_for

_NO_OBJECT_VERSIONS = (
    "This {place} gives no object versions, so once its objects change, {{ref}} cannot be fetched again, and a cached "
    "copy is the last. To be safe, import with --copy, or run: warmset keep {{ref}}"
)
_DEPENDS_ON_FOLDER = (
    "The files stay in their folder, so once they change or go, {ref} cannot be fetched again, and a cached copy is "
    "the last. To be safe, import with --copy, or run: warmset keep {ref}"
)
_SOURCE_NOUNS = {
    "s3": "bucket",
    "az": "container",
    "web": "server",
}  # The kinds of source that may lack object versions.
_REPACK = "Repack the archive with valid, relative paths, as `tar -czf ../data.tgz .` does in the data's folder."
_DEFAULT_OPTIONS = {"tags": [], "message": "", "include": [], "exclude": [], "skip_invalid": False, "copy": False}


@transaction.atomic
def start_import(actor: User, dataset: str, url: str = "", *, follow: str = "", **request: Any) -> Job:
    """Queue an import. With `follow`, a duration, a successful import is then repeated at that interval.

    `request` may hold the `_DEFAULT_OPTIONS`, `extract`, and a list of links as `links` or `links_url`. In place of
    `url` it may hold `parts`, which is the API's name for several inputs, each with a `url` and a `folder`.
    """
    if bool(url) == bool(request.get("parts")):
        raise WarmsetError("invalid_request", "Give the address to import: either `url`, or `parts`.")
    request = _DEFAULT_OPTIONS | request | {"parts": request.get("parts") or [{"folder": "", "url": url}]}
    if follow and not parse_duration(follow):
        raise WarmsetError("invalid_duration", "A source cannot be polled continuously. Write it like 1h or 1d.")
    job = _enqueue("import", actor, dataset, request, {"every": parse_duration(follow) if follow else None})
    names = ", ".join(Source.objects.filter(id__in=job.args["sources"]).values_list("name", flat=True))
    audit.record(
        actor, "version.import", job.subject, team=job.team, url=_origin(job.args), source=names, follow=follow
    )
    return job


def repeat(follow: Follow) -> Job:
    """Queue the next import of a follow."""
    return _enqueue("follow", follow.user, follow.dataset.full_name, follow.request, {"follow": follow.id})


def run_import(attempt: Attempt) -> None:
    """List the inputs, copy the files into the store if the request asks for that, and commit the version."""
    args, team, cache = attempt.job.args, attempt.job.team, attempt.job.worker_cache
    assert team
    if "request" not in args:  # It was queued by a release that knew only one address.
        args = args | {"request": args | {"parts": [{"folder": "", "url": args["url"]}]}, "sources": [args["source"]]}
    request = args["request"]
    opened = [Source.objects.numbered(number).open(cache) for number in args["sources"]]
    inputs = [
        ImportInput(*place, source) for place, source in zip(_folders_and_addresses(request), opened, strict=False)
    ]
    selection, links = Selection(request["include"], request["exclude"]), request.get("links")
    if request.get("links_url"):
        list_source: Any = opened[-1]
        links = link_lists.decode_list(
            list_source.text(parse_address(request["links_url"]).path, link_lists.MAX_LIST_BYTES)
        )
    columns = request.get("link_column", ""), request.get("name_column", "")
    link_list = None if links is None else link_lists.LinkList(links, *columns, request["skip_invalid"])
    with ExitStack() as stack:
        builder = stack.enter_context(new_builder())
        remedy = "Fix them."
        if request.get("extract"):
            with _extracting(attempt, request["include"]) as extraction:
                builder.add(attempt.ticking(list_files(inputs, selection, link_list, extraction)))
            remedy = _REPACK if extraction.has_bad_members else remedy
        else:
            builder.add(_counted(attempt, list_files(inputs, selection, link_list)))
        skipping = "There are no other files." if builder.is_empty else "Or leave them out with --skip-invalid."
        entries = attempt.ticking(builder.finish(skip_invalid=request["skip_invalid"], advice=f"{remedy} {skipping}"))
        listed, summary = stack.enter_context(storage.temporary_manifest(builder.remarks.checking_names(entries)))
        origin = " ".join(each.origin for each in inputs)
        if not summary.files and builder.rejected.count:
            raise datasets.no_files(f"Skipping left no files under {quoted(origin)}", builder.rejected, remedy)
        if not summary.files:
            advice = "Check the address" + (" and the globs." if request["include"] or request["exclude"] else ".")
            raise datasets.no_files(f"No files were found under {quoted(origin)}", builder.rejected, advice)
        if request.get("extract") and not extraction.archives:
            advice = "Check the address and any globs, or import without --extract."
            raise datasets.no_files(f"No zip or tar files were found under {quoted(origin)}", builder.rejected, advice)
        followed = Follow.objects.filter(id=args["follow"]).first() if "follow" in args else None
        new = datasets.NewVersion(
            *(team, args["dataset"], request["tags"], request["message"], origin, _warning(listed, inputs, args)),
            remarks=[*(link_list.notes if link_list else ()), *builder.remarks.warnings()],
            unless=followed.version if followed else None,
            then=_update_follow,
        )
        moved = None
        if request["copy"] and not (
            followed and followed.version.digest == summary.digest and followed.version.deleted_at
        ):
            moved, _ = stack.enter_context(storage.temporary_manifest(_copied(attempt, new, listed, summary)))
        datasets.commit_version(attempt, new, listed, summary, builder.rejected, moved=moved)


@contextmanager
def _extracting(attempt: Attempt, include: Sequence[str]) -> Iterator[Extraction]:
    """Yield an extraction. That of a follow knows the archives of its last version, and so reads only changed ones."""
    job, limit = attempt.job, settings.WARMSET.max_expansion
    readers = readers_for(job.args["sources"], job.worker_cache)
    with extracting(readers, attempt.progress, attempt.tick, limit, include) as extraction:
        if followed := Follow.objects.filter(id=job.args.get("follow", 0), version__deleted_at=None).first():
            extraction.remember(attempt.ticking(followed.version.entries()))
            if followed.version.side_file:  # Its files may have moved to the store.
                extraction.remember(attempt.ticking(followed.version.entries_as_imported()))
        yield extraction


def _enqueue(kind: str, actor: User, dataset: str, request: dict[str, Any], more: dict[str, Any]) -> Job:
    """Validate the request, find a granted source for each address, and queue the job."""
    team, name = datasets.writable_team(actor, dataset, request["tags"])
    addresses = [address for _, address in _folders_and_addresses(request)]
    Selection(request["include"], request["exclude"])
    if ("links" in request or request.get("links_url")) and not any(address.kind == "web" for address in addresses):
        raise WarmsetError("invalid_list", "A list goes with an https:// address. For a bucket, use --include.")
    if (request.get("link_column") or request.get("name_column")) and not (
        "links" in request or request.get("links_url")
    ):
        raise WarmsetError("invalid_list", "A column belongs to a list of addresses. Give the list too.")
    if request.get("links_url"):
        addresses.append(parse_address(request["links_url"]))
        if addresses[-1].kind != "web" or "links" in request:
            raise WarmsetError("invalid_list", "Give one list: its text, or its https:// address.")
    if kind == "import":  # So that no source is removed before the job exists. A follow's row prevents that itself.
        Team.objects.lock(team.id)
    # The grant must be to the team that will own the data, not to just any of the caller's teams.
    granted = Source.objects.all() if actor.is_admin else Source.objects.filter(teams=team)
    sources = [granted.covering(address) for address in addresses]
    if len(queues := {source.queue for source in sources if source.via_id}) > 1:
        detail = "No one worker can list all these sources. Import each apart, or register them with the same --via."
        raise WarmsetError("invalid_parts", detail)
    args = {"dataset": name, "request": request, "sources": [source.id for source in sources], **more}
    fields: dict[str, Any] = {"subject": f"{team.name}/{name}", "user": actor, "team": team, "args": args}
    return queue.enqueue(kind, first_step="import", queue=min(queues, default=HUB_QUEUE), **fields)


def _folders_and_addresses(request: dict[str, Any]) -> list[tuple[str, Address]]:
    """Return the folder in the version and the address of each input."""
    folders = validate_folders([each.get("folder", "") for each in request["parts"]])
    return [(folder, parse_address(each["url"])) for folder, each in zip(folders, request["parts"], strict=True)]


def _origin(args: dict[str, Any]) -> str:
    return " ".join(describe_input(*place) for place in _folders_and_addresses(args["request"]))


def _warning(listed: Path, inputs: Sequence[ImportInput], args: dict[str, Any]) -> str:
    """Return a warning if some file has no object version, so that it is lost once its source changes."""
    kinds = {number: each.address.kind for number, each in zip(args["sources"], inputs, strict=False)}
    if "folder" in kinds.values():
        return _DEPENDS_ON_FOLDER
    if (files := Manifest(listed)).has_members:
        rows: Iterable[tuple[Any, ...]] = ((e.size, e.source, e.object_version) for e in map(object_of, files))
    else:
        rows = files.columns("size", "source", "object_version")
    for size, number, object_version in rows:
        if size and kinds[number] in _SOURCE_NOUNS and (not object_version or kinds[number] == "web"):
            return _NO_OBJECT_VERSIONS.format(place=_SOURCE_NOUNS[kinds[number]])
    return ""


def _update_follow(job: Job, version: Version) -> None:
    """Create or update the follow that this import belongs to, in the transaction that commits the version."""
    now, args = timezone.now(), job.args
    fields: dict[str, Any] = {"version": version, "checked_at": now, "problem": ""}
    if args.get("every"):
        fields |= {
            "user": job.user,
            "request": args["request"],
            "origin": _origin(args),
            "every_seconds": args["every"],
        }
        fields |= {"due_at": now + timedelta(seconds=args["every"]), "job": None}
        # With the old row gone, its import in progress makes no version.
        Follow.objects.filter(dataset=version.dataset).delete()
        Follow.objects.create(dataset=version.dataset, **fields)
    elif "follow" in args and not Follow.objects.filter(id=args["follow"]).update(**fields):
        raise WarmsetError("cancelled", f"{job.subject} no longer follows this source, so no version was made.")


def _counted(attempt: Attempt, listing: Iterable[Listed]) -> Iterator[Listed]:
    """Yield the listing, and add its files to the attempt's progress."""
    for item in attempt.ticking(listing):
        if isinstance(item, Entry):
            attempt.progress.files += 1
            attempt.progress.bytes += item.size
        yield item


def _copied(attempt: Attempt, new: datasets.NewVersion, listed: Path, summary: Summary) -> Iterator[Entry]:
    """Copy the listed files into the store, and yield their entries with the new locations."""
    Job.objects.filter(id=attempt.job.id).update(total_files=summary.files, total_bytes=summary.bytes)
    attempt.progress = Progress()
    store_gc.begin_writing(attempt.job, new.team.id)
    contents = Contents(storage.store(), new.team.id)
    copier = Copier(contents, readers_for(summary.sources, attempt.job.worker_cache), attempt.progress, attempt.tick)
    latest = datasets.latest_version(new.team, new.dataset_name)
    entries = diff.with_earlier_hashes(latest.entries_as_imported() if latest else (), Manifest(listed))
    yield from copier.copy(entries)
    if copier.faults:
        raise copier.faults.error("No version was made.", complete=attempt.progress.files == summary.files)
