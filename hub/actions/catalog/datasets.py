"""Creating datasets and versions, tagging versions, and recording what is learned about their files."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from caching.errors import FileProblems, WarmsetError
from caching.fill.plan import minimum_space
from caching.manifests import diff, folder_index, minhash
from caching.manifests.manifest import STORE, Entry, Manifest, Summary
from hub import names, storage
from hub.actions import audit
from hub.actions.catalog.tags import require_movable, set_tag
from hub.errors import Conflict, Forbidden
from hub.jobs.attempt import Attempt
from hub.models import Dataset, Descent, Job, Role, Run, Source, Tag, Team, User, Version
from hub.reads import rights


@dataclass(frozen=True)
class NewVersion:
    """What an import, a push or a run's output says about the version that it is about to commit."""

    team: Team
    dataset_name: str
    tags: list[str]
    message: str
    origin: str = ""
    warning: str = ""  # Given only if the version needs its source. `{ref}` stands for the version.
    remarks: Sequence[str] = ()  # Other warnings.
    unless: Version | None = None  # If the new version equals this one, nothing is created or tagged.
    then: Callable[[Job, Version], None] | None = None  # Called in the transaction that commits it.
    base: Version | None = None  # A push's base. If it is no longer the latest version, the push warns,
    if_latest: bool = False  # or with this, fails.
    after: Version | None = None  # If given, committing raises Outdated unless this is still the latest version.


class Draft(NamedTuple):
    """A version that is ready to be committed."""

    new: NewVersion
    listed: Path  # The manifest that `summary` describes.
    summary: Summary
    moved: Path | None = None  # If the files were copied to the store: the same rows, with their new locations.


_Prepared = tuple[NewVersion, Version, Version | None]
_JobResult = Callable[[list[dict[str, Any]]], dict[str, Any]]


class Outdated(Exception):
    """The version was built on one that is no longer the latest, so it must be built again."""


class _Overtaken(Exception):
    """Another version was added while this one was being compared with the latest."""


def writable_team(actor: User, dataset: str, tags: Iterable[str]) -> tuple[Team, str]:
    """Return the team and the dataset's short name, after checking the actor's role and the tags.

    This runs before any work starts. The dataset itself is created with its first version.
    """
    team_name, name = names.split_name(dataset, "dataset")
    team = Team.objects.visible_to(actor).named(team_name)
    actor.require_role(team, Role.MEMBER, "publish a version")
    if tags := [names.check_tag(tag) for tag in tags]:
        for protected in Tag.objects.filter(dataset__in=team.datasets.called(name), name__in=tags, protected=True):
            require_movable(actor, protected)
    return team, name


@transaction.atomic
def create_dataset(actor: User, full_name: str) -> Dataset:
    """Create an empty dataset, so that it can get a card or be shared before it has data.

    An import or a push creates its dataset by itself.
    """
    team, name = writable_team(actor, full_name, ())
    Team.objects.lock(team.id)
    if taken := team.datasets.called(name).filter(deleted_at=None).first():
        raise name_taken(full_name, taken)
    dataset = _live_dataset(team, name)
    dataset.save()
    audit.record(actor, "dataset.create", dataset)
    return dataset


def identity_of(team: Team, name: str) -> tuple[int, str]:
    """Return a value that is equal for all names of one dataset, which need not exist yet."""
    return team.id, (team.datasets.called(name).values_list("name", flat=True).first() or name).lower()


def name_taken(full_name: str, by: Dataset) -> Conflict:
    if by.full_name.lower() == full_name.lower():
        return Conflict("name_taken", f"Dataset {full_name} exists already. Pick another name.")
    return Conflict(
        "name_taken", f"{full_name} is an earlier name of {by.full_name}, and still names it. Pick another."
    )


def latest_version(team: Team, dataset_name: str) -> Version | None:
    return Version.objects.filter(dataset__in=team.datasets.called(dataset_name), deleted_at=None).first()


def commit_version(
    attempt: Attempt,
    new: NewVersion,
    listed: Path,
    summary: Summary,
    skipped: FileProblems,
    *,
    moved: Path | None = None,
) -> None:
    """Finish an import or a push with a new version, or with the latest version if that is equal."""
    commit_versions(attempt, [Draft(new, listed, summary, moved)], skipped)


def commit_versions(
    attempt: Attempt,
    drafts: Sequence[Draft],
    skipped: FileProblems,
    job_result: _JobResult = itemgetter(0),
) -> None:
    """Commit a version of each of several datasets, or of none, and end the slice.

    `job_result` is given the result of each version.
    """
    while True:
        with suppress(_Overtaken):
            return _finish(attempt, [_prepare(attempt, draft) for draft in drafts], skipped, job_result)


def _finish(attempt: Attempt, prepared: Sequence[_Prepared], skipped: FileProblems, job_result: _JobResult) -> None:
    with attempt.finishing() as job:
        for team_id in sorted({new.team.id for new, _, _ in prepared}):
            Team.objects.lock(team_id)  # A dataset may have no row to lock yet.
        job.result = job_result([_commit(job, *each, skipped) for each in prepared])
        job.save(update_fields=["result"])


def _prepare(attempt: Attempt, draft: Draft) -> _Prepared:
    """Return the draft's version, which is unsaved if it is new, and the latest version that it was compared with."""
    new, listed, summary, moved = draft
    known = new.unless if new.unless and _equals(new.unless, listed, summary) else None
    latest = latest_version(new.team, new.dataset_name)
    version = known or (latest if latest and _equals(latest, listed, summary) else None)
    if not version:
        version = _save_manifests(attempt, new, listed, summary, moved)
    elif not version.deleted_at:
        update_file_details(version, lambda entries: diff.with_newest_locations(entries, Manifest(moved or listed)))
    return replace(new, tags=[]) if known else new, version, latest


def update_file_details(version: Version, change: Callable[[Iterator[Entry]], Iterable[Entry]]) -> None:
    """Apply `change` to the version's entries, and save the result as its new metadata file.

    The metadata file (the `side_file` column) holds the hashes and locations that were learned after the import. If
    someone else replaces it meanwhile, the change is applied again.
    """
    while True:
        version.refresh_from_db(fields=["side_file", "old_side_files", "sources", "unhashed"])
        with storage.temporary_manifest(change(version.entries())) as (file, summary):
            unchanged = all(old == new for old, new in zip(version.entries(), Manifest(file), strict=True))
            if unchanged or replace_file_details(version, version.side_file, file, summary):
                return


def replace_file_details(version: Version, based_on: str, file: Path, summary: Summary) -> bool:
    """Make `file` the version's metadata file. Returns False if the current one is not `based_on`."""
    if summary.digest != version.digest:
        raise AssertionError("A metadata file must not change a version.")
    fields: dict[str, object] = {
        "side_file": storage.save_manifest(file),
        "sources": sorted(summary.sources),
        "unhashed": summary.unhashed,
    }
    if summary.unhashed != version.unhashed:  # Files may have turned out to be equal.
        fields["least_space"] = minimum_space(Manifest(file))
    # Every recent one must stay listed, since that is what keeps the packs that it names.
    recently = time.time() - settings.WARMSET.store_grace_seconds
    recent = [old for old in version.old_side_files[:-9] if old[1] > recently]
    fields["old_side_files"] = [*recent, *version.old_side_files[-9:], [based_on, time.time()]]
    replaced = Version.with_parts.filter(id=version.id, side_file=based_on).update(**fields)
    version.refresh_from_db(fields=list(fields))
    return bool(replaced)


def record_minimum_space(version: Version) -> None:
    with storage.open_manifest(version.current_manifest) as files:
        Version.with_parts.filter(id=version.id, least_space=None).update(least_space=minimum_space(files))


def record_lineage(
    version: Version, parents: Iterable[int], how: str, run: Run | None = None, recipe: dict[str, Any] | None = None
) -> None:
    fields = {"version": version, "how": how, "run": run, "recipe": recipe}
    rows = [Descent(parent_id=n, **fields) for n in dict.fromkeys(parents) if n != version.id]
    Descent.objects.bulk_create(rows, ignore_conflicts=True)


def no_files(where: str, skipped: FileProblems, advice: str) -> WarmsetError:
    """Return the error for an import or a push that ends up with no files."""
    left_out = f" These were skipped:\n{skipped.lines()}\n" if skipped.count else " "
    return WarmsetError("no_files", f"{where}, so no version was made.{left_out}{advice}")


def _equals(version: Version, listed: Path, summary: Summary) -> bool:
    """Return whether the version has the listed files. For a deleted version, only the digest can be compared."""
    if version.digest != summary.digest:
        return False
    return bool(version.deleted_at) or diff.provably_equal(version.entries_as_imported(), Manifest(listed))


def _save_manifests(attempt: Attempt, new: NewVersion, listed: Path, summary: Summary, moved: Path | None) -> Version:
    """Save the manifests in the store, and return an unsaved version that names them.

    The row is saved last, so it never points at a missing file.
    """
    assert attempt.job.user
    index_file = listed.with_name("outline.parquet")
    folder_index.write(index_file, attempt.ticking(Manifest(listed).columns("path", "size")))
    return Version(
        digest=summary.digest,
        files=summary.files,
        bytes=summary.bytes,
        message=new.message,
        origin=new.origin,
        manifest=storage.save_manifest(listed),
        outline=storage.save_manifest(index_file),
        sketch=minhash.signature(attempt.ticking(Manifest(listed).columns("identity", "size"))),
        side_file=storage.save_manifest(moved) if moved else "",
        sources=[STORE] if moved else sorted(summary.sources),
        sources_as_imported=sorted(summary.sources),
        unhashed=0 if moved else summary.unhashed,
        least_space=minimum_space(Manifest(moved or listed)),
        created_by=attempt.job.user,
    )


def _commit(job: Job, new: NewVersion, version: Version, latest: Version | None, skipped: FileProblems) -> Any:
    """Save the version and its tags, and return its result. Raises _Overtaken if `latest` is no longer the latest."""
    if latest_version(new.team, new.dataset_name) != latest:
        raise _Overtaken
    if new.after and new.after != latest:
        raise Outdated
    author = User.objects.get(id=job.user_id or 0)  # As they are now, since a job can take hours.
    if lack := rights.lacks_role(author, new.team, Role.MEMBER):
        raise Forbidden(f"No version was made. {lack} Someone else has to start this again.")
    created = version.pk is None
    remarks = [*new.remarks, *(_check_base(new, latest) if created else ())]
    if created:
        add_version(_live_dataset(new.team, new.dataset_name), version)
    for tag in new.tags:
        set_tag(author, version, tag)
    if created or new.tags:
        action = "version.create" if created else "version.tag"
        audit.record(job.user, action, version, digest=version.digest, tags=new.tags)
    warnings = [new.warning.format(ref=version.ref)] if new.warning and version.needs_source else []
    warnings += remarks
    job.result = {
        "ref": version.ref,
        "digest": version.digest,
        "files": version.files,
        "bytes": version.bytes,
        "created": created,
        "warning": "\n".join(warnings),
        "warnings": warnings,
        "skipped": skipped.count,
        "skipped_paths": sorted(skipped.named),
    }
    if new.then:
        new.then(job, version)
    return job.result


def add_version(dataset: Dataset, version: Version) -> None:
    """Save a version as the dataset's latest. The caller holds the team's lock."""
    for number in set(version.sources) - {STORE}:
        Source.objects.numbered(number)  # A subset's parent may have been deleted, and then its source removed.
    dataset.last_number += 1
    dataset.save()
    version.dataset, version.number = dataset, dataset.last_number
    version.save()
    dataset.rules.filter(tag="latest").update(due_at=timezone.now())


def require_latest(base: Version, latest: Version | None) -> None:
    """Raise Conflict if a push on `base` would drop the changes of a later version of the same dataset."""
    if latest and _is_later(latest, base):
        raise Conflict(
            "not_latest",
            f"No version was made, since the base {base.ref} is not the latest: the changes up to {latest.ref} would "
            f"be lost. See them with `warmset diff {base.ref} {latest.ref}`, and push again with --base {latest.ref}.",
        )


def _check_base(new: NewVersion, latest: Version | None) -> list[str]:
    """Return a warning if the push's base is not the latest version, or raise Conflict if the push asks for that."""
    if not (new.base and latest and _is_later(latest, new.base)):
        return []
    if new.if_latest:
        require_latest(new.base, latest)
    return [
        f"The base {new.base.ref} is not the latest version, so the new version lacks the changes up to "
        f"{latest.ref}. To keep them, start again from {latest.ref}. A push with --if-latest is refused instead."
    ]


def _is_later(version: Version, than: Version) -> bool:
    return version.dataset_id == than.dataset_id and version.number > than.number


def _live_dataset(team: Team, name: str) -> Dataset:
    """Return the dataset of this name, unsaved if it is new. The caller holds the team's lock, and saves it.

    A deleted dataset is revived, so that its version numbers are not used again.
    """
    dataset = team.datasets.called(name).first() or Dataset(team=team, name=name)
    dataset.deleted_at = None
    return dataset
