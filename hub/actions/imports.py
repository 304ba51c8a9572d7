"""Making a version from data that stays where it is, or is copied into the store on the way."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from django.db import transaction

from caching import compare
from caching.contents import Contents
from caching.copy_in import Copier
from caching.draft import Rejected, new_draft
from caching.errors import show
from caching.manifest import Entry, Manifest, Summary
from caching.paths import Selection
from caching.progress import Progress
from caching.sources import parse_address
from hub import storage
from hub.actions import audit, collection, datasets
from hub.jobs import queue
from hub.jobs.attempt import Attempt
from hub.models import Job, Source, User
from hub.reads.sources import readers_for

_UNPINNED = (
    "This bucket gives no object versions, so once its objects change, {ref} cannot be fetched again, and a cached "
    "copy is the last. To be safe, import with --copy, or run: warmset keep {ref}"
)


@transaction.atomic
def start_import(
    actor: User,
    dataset: str,
    url: str,
    *,
    tags: Sequence[str] = (),
    message: str = "",
    include: Sequence[str] = (),
    exclude: Sequence[str] = (),
    skip_invalid: bool = False,
    copy: bool = False,
) -> Job:
    team, name = datasets.writable_team(actor, dataset, tags)
    address = parse_address(url)
    # A grant is to the team that will own the data, not to whichever of the caller's teams has one.
    source = (Source.objects.all() if actor.is_admin else Source.objects.filter(teams=team)).covering(address)
    Selection(include, exclude)
    args = {
        "dataset": name,
        "source": source.id,
        "url": url,
        "tags": list(tags),
        "message": message,
        "include": list(include),
        "exclude": list(exclude),
        "skip_invalid": skip_invalid,
        "copy": copy,
    }
    subject = f"{team.name}/{name}"
    audit.record(actor, "version.import", subject, team=team, url=str(address), source=source.name)
    return queue.enqueue("import", subject=subject, queue=source.queue, user=actor, team=team, args=args)


def run_import(attempt: Attempt) -> None:
    args, team = attempt.job.args, attempt.job.team
    assert team
    address = parse_address(args["url"])
    new = datasets.NewVersion(team, args["dataset"], args["tags"], args["message"], origin=str(address))
    listing = (
        Source.objects.get(id=args["source"])
        .open(attempt.job.workers_of)
        .list(address.path, Selection(args["include"], args["exclude"]))
    )
    with ExitStack() as stack:
        draft = stack.enter_context(new_draft())
        draft.add(_counted(attempt, listing))
        entries = attempt.ticking(draft.finish(skip_invalid=args["skip_invalid"]))
        listed, summary = stack.enter_context(storage.temporary_manifest(entries))
        if not summary.files:
            advice = "Check the address" + (" and the globs." if args["include"] or args["exclude"] else ".")
            raise datasets.no_files(f"No files were found under {show(str(address))}", draft.rejected, advice)
        moved = None
        unpinned = any(size and not pinned for size, pinned in Manifest(listed).columns("size", "object_version"))
        new = replace(new, warning=_UNPINNED if unpinned and address.kind == "s3" else "")
        if args["copy"]:
            moved, _ = stack.enter_context(storage.temporary_manifest(_copied(attempt, new, listed, summary)))
        datasets.commit_version(attempt, new, listed, summary, draft.rejected, moved=moved)


def _counted(attempt: Attempt, listing: Iterable[Entry | Rejected]) -> Iterator[Entry | Rejected]:
    for item in attempt.ticking(listing):
        if isinstance(item, Entry):
            attempt.progress.files += 1
            attempt.progress.bytes += item.size
        yield item


def _copied(attempt: Attempt, new: datasets.NewVersion, listed: Path, summary: Summary) -> Iterator[Entry]:
    Job.objects.filter(id=attempt.job.id).update(total_files=summary.files, total_bytes=summary.bytes)
    attempt.progress = Progress()
    collection.begin_writing(attempt.job, new.team.id)
    contents = Contents(storage.store(), new.team.id)
    copier = Copier(contents, readers_for(summary.sources, attempt.job.workers_of), attempt.progress, attempt.tick)
    latest = datasets.latest_version(new.team, new.dataset_name)
    entries = compare.with_earlier_hashes(latest.entries_as_imported() if latest else (), Manifest(listed))
    for entry, sha256 in copier.copy(entries):
        yield contents.home_of(entry, sha256)
    if copier.faults:
        raise copier.faults.error("No version was made.", complete=attempt.progress.files == summary.files)
