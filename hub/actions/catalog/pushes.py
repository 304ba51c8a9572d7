"""Pushing a version: the client sends its list of files in pages, then the contents that the team lacks, then commits.

A subset is a push with a base version, whose commit gives rules for which of the base's files to keep. A push
from a working copy holds only changes, and its commit names the version that the copy was made from.
"""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import Any

from django.db import transaction
from django.db.models import Exists, OuterRef
from django.utils import timezone

from caching.errors import FileProblems, WarmsetError, quoted
from caching.io.batches import batched
from caching.io.disk import Data
from caching.manifests.builder import ManifestBuilder, RejectedFile, invalid_paths, new_builder
from caching.manifests.manifest import STORE, Entry
from caching.manifests.path_lists import mark_listed
from caching.manifests.paths import path_problem
from caching.samples.rules import SAMPLE_OPTIONS
from caching.store.contents import PART_BYTES, Content, Contents
from caching.units import count
from hub import storage
from hub.actions import audit
from hub.actions.catalog import datasets, draws, merging, store_gc, subsets
from hub.errors import Conflict, NotFound
from hub.jobs import queue
from hub.jobs.attempt import Attempt
from hub.models import Dataset, Descent, Job, Push, Role, RunOutput, User, Version
from hub.models.jobs import HUB_QUEUE
from hub.reads import references, split_seeds

LIFETIME = timedelta(days=7)


def open_push(
    actor: User,
    dataset: str,
    *,
    base: str | None = None,
    tags: Sequence[str] = (),
    message: str = "",
    skip_invalid: bool = False,
    if_latest: bool = False,
) -> Push:
    team, name = datasets.writable_team(actor, dataset, tags)
    version = references.resolve(actor, base) if base else None
    if if_latest and not version:
        raise WarmsetError("base_needed", "--if-latest is about a push's base. Name one with --base.")
    if if_latest and version:
        latest = datasets.latest_version(team, name)
        # This may be a retry of the push that made the latest version. Only the commit can tell, and it checks again.
        if not Descent.objects.filter(version=latest, parent=version, version__created_by=actor).exists():
            datasets.require_latest(version, latest)
    options = {"tags": list(tags), "message": message, "skip_invalid": skip_invalid, "if_latest": if_latest}
    return actor.pushes.create(team=team, dataset_name=name, base=version, **options)


def find_push(actor: User, push_id: int) -> Push:
    push = actor.pushes.select_related("team").filter(id=push_id).first()
    if not push:
        raise NotFound(f"You have no push {push_id}. Push again: what was already sent is not sent twice.")
    actor.require_role(push.team, Role.MEMBER, "publish a version")
    return push


def add_page(
    push: Push,
    number: int,
    files: Sequence[dict[str, Any]] = (),
    remove: Sequence[str] = (),
    invalid: Sequence[dict[str, str]] = (),
    keep: Sequence[str] = (),
    deleted: Sequence[dict[str, Any]] = (),
) -> list[dict[str, Any]]:
    """Save one page of the list of files, and return the contents still to send. A repeat replaces the page."""
    if push.job_id or push.output_id:
        raise Conflict("push_committed", f"Push {push.id} was committed, and takes no more files. Start another.")
    if (remove or keep) and not push.base_id:
        raise WarmsetError("base_needed", "Files can only be removed from a base version. Name one with --base.")
    rejected = [(item["path"], item["reason"]) for item in invalid]
    rejected += [(file["path"], problem) for file in files if (problem := path_problem(file["path"]))]
    if rejected and not push.skip_invalid:
        problems = FileProblems()
        for path, reason in rejected:
            problems.add(f"{quoted(path)}: {reason}")
        raise invalid_paths(problems)
    rows = [(file["path"], file["size"], file["sha256"]) for file in files if not path_problem(file["path"])]
    page: dict[str, Any] = {"files": rows, "remove": remove, "keep": keep, "rejected": rejected}
    page["was"] = {file["path"]: file["was"] for file in files if "was" in file}
    page["deleted"] = [(item["path"], item["was"]) for item in deleted]
    storage.store().put(f"{push.folder}/{number}.json", [json.dumps(page).encode()])
    store_gc.touch_push(push)
    contents = _contents(push)
    return [
        {"sha256": sha256, "parts": contents.missing_parts(sha256, size) if size > PART_BYTES else None}
        for sha256, size in contents.missing((sha256, size) for _, size, sha256 in rows)
    ]


def add_contents(push: Push, files: Iterable[tuple[str, Data]]) -> None:
    _contents(push).add_whole(files)


def add_part(push: Push, sha256: str, number: int, data: Data) -> None:
    _contents(push).add_part(sha256, number, data)


def commit_push(
    actor: User,
    push_id: int,
    pages: int,
    subset: dict[str, Any] | None = None,
    *,
    working_copy: dict[str, Any] | None = None,
    check_names: bool = False,
) -> Job:
    """Queue the job that makes the version, unless it is queued already. `subset` holds the options of a subset.

    `working_copy` holds the `ref` and `digest` of the copy's parent, and `force`. With `check_names`, the job warns of
    likely secrets and clutter. The command line does that itself.
    """
    push, job_queue = find_push(actor, push_id), HUB_QUEUE
    if subset is not None and not push.job_id:
        subsets.check_options(subset)
        if not push.base:
            raise WarmsetError("base_needed", "A subset is made of a version. Open the push with a `base`.")
        Dataset.objects.visible_to(actor).named(push.base.dataset.full_name)
        job_queue = draws.queue_for(push.base, subset)  # It reads the manifest, which must not happen under a lock.
    return _enqueue(
        actor, push.id, job_queue, {"pages": pages, "subset": subset, "check_names": check_names}, working_copy
    )


@transaction.atomic
def _enqueue(
    actor: User, push_id: int, job_queue: str, args: dict[str, Any], working_copy: dict[str, Any] | None
) -> Job:
    push = Push.objects.select_for_update().get(id=push_id)
    if push.output_id:
        raise Conflict("push_committed", f"Push {push.id} is part of a run's output. Start another.")
    if not push.job:
        if push.base:  # It may have been unshared since the push was opened.
            Dataset.objects.visible_to(actor).named(push.base.dataset.full_name)
        subject, team = f"{push.team.name}/{push.dataset_name}", push.team
        kind = "push" if args["subset"] is None else "subset"
        if working_copy:
            if push.base:
                raise WarmsetError("invalid_request", "A working copy's push takes no `base`. Open one without it.")
            parent = merging.find_parent(actor, working_copy["ref"], working_copy["digest"])
            push.base = None if parent.deleted_at else parent  # The collector keeps a base's files.
            args["working_copy"] = {"parent": parent.id, "force": working_copy["force"]}
        audit.record(actor, f"version.{kind}", subject, team=team)
        push.job = queue.enqueue(
            kind, first_step="push", subject=subject, queue=job_queue, user=actor, team=team, args=args
        )
        push.save(update_fields=["job", "base"])
    return push.job


def start_subset(
    actor: User, ref: str, dataset: str, rules: dict[str, Any], *, keep: Sequence[str], remove: Sequence[str]
) -> Job:
    subsets.check_options(rules)
    add_page(push := open_push(actor, dataset, base=ref), 0, keep=keep, remove=remove)
    return commit_push(actor, push.id, 1, rules)


def run_push(attempt: Attempt) -> None:
    """Build the manifest from the base version and the uploaded pages, and commit the version."""
    push = Push.objects.get(job=attempt.job)
    store_gc.begin_writing(attempt.job, push.team_id)
    if working_copy := attempt.job.args.get("working_copy"):
        while not attempt.finished:
            with suppress(datasets.Outdated):  # Another push has won the race, and its changes must be kept.
                _commit_changes(attempt, push, working_copy["parent"], force=working_copy["force"])
    elif push.base and attempt.job.args.get("subset") is not None:
        _commit_subset(attempt, push, push.base)
    else:
        _commit_files(attempt, push)
    with suppress(WarmsetError):  # On failure, the pages are deleted when the push expires.
        _drop_pages(push)


def _commit_changes(attempt: Attempt, push: Push, parent_id: int, *, force: bool) -> None:
    """Commit a working copy's changes. Raises Outdated if the version that they were applied to is overtaken."""
    parent, latest = Version.objects.get(id=parent_id), datasets.latest_version(push.team, push.dataset_name)
    start, pages = merging.starting_point(push, parent, latest), attempt.job.args["pages"]

    def record(job: Job, version: Version) -> None:
        if job.result["created"]:
            datasets.record_lineage(version, [v.id for v in (parent, start) if not v.deleted_at], Descent.How.BASE)
        job.result |= {"parent": parent.ref, "merged": start.ref if start != parent else None}
        job.save(update_fields=["result"])

    new = datasets.NewVersion(push.team, push.dataset_name, push.tags, push.message, then=record)
    if start == latest:
        new = replace(new, after=latest)
    elif latest:
        new = replace(new, remarks=[f"The new version is {parent.ref} with your changes, and not {latest.ref}."])
    attempt.progress.files = attempt.progress.bytes = 0
    with new_builder() as builder:
        builder.add(attempt.ticking(start.entries()))
        merging.make_way(builder, partial(_pages, attempt, push, pages), start, force=force)
        add_uploads(attempt, push, pages, builder, has_base=True)
        entries = attempt.ticking(builder.finish(skip_invalid=push.skip_invalid))
        with storage.temporary_manifest(entries) as (listed, summary):
            if not summary.files:
                raise datasets.no_files("The push deletes every file", builder.rejected, "Check the folder.")
            datasets.commit_version(attempt, new, listed, summary, builder.rejected)


def _commit_files(attempt: Attempt, push: Push) -> None:
    def record(_: Job, version: Version) -> None:
        datasets.record_lineage(version, [push.base_id] if push.base_id else [], Descent.How.BASE)

    new = datasets.NewVersion(push.team, push.dataset_name, push.tags, push.message, then=record)
    with new_builder() as builder:
        _apply_lists(builder, _add_base(attempt, push, builder))
        add_uploads(attempt, push, attempt.job.args["pages"], builder, has_base=bool(push.base_id))
        entries = attempt.ticking(builder.finish(skip_invalid=push.skip_invalid))
        if attempt.job.args.get("check_names"):
            entries = builder.remarks.checking_names(entries)
        with storage.temporary_manifest(entries) as (listed, summary):
            new = replace(new, remarks=builder.remarks.warnings(), base=push.base, if_latest=push.if_latest)
            if not summary.files:
                raise datasets.no_files("The push holds no files", builder.rejected, "Check the folder.")
            datasets.commit_version(attempt, new, listed, summary, builder.rejected)


def _commit_subset(attempt: Attempt, push: Push, base: Version) -> None:
    options, pages = attempt.job.args["subset"], attempt.job.args["pages"]
    with new_builder() as builder:
        lines = _add_base(attempt, push, builder)
        recipe = options | {"kept_paths": lines["keep"], "removed_paths": lines["remove"]}
        recipe = {name: value for name, value in recipe.items() if value}
        then = draws.recording(base, recipe)
        new = datasets.NewVersion(push.team, push.dataset_name, push.tags, push.message, base.ref, then=then)
        if recipe or push.if_latest:  # With every file of an earlier version, it is meant to undo the later ones.
            new = replace(new, base=base, if_latest=push.if_latest)
        if options.get("split"):
            new = replace(new, remarks=split_seeds.reuse_warnings(base, options.get("seed", 0)))
        if not any(map(options.get, SAMPLE_OPTIONS)):
            _apply_lists(builder, lines)
            add_uploads(attempt, push, pages, builder, has_base=True)
            subsets.commit_file_subset(attempt, new, builder, skip_invalid=push.skip_invalid)
        elif any(page["files"] for page in _pages(attempt, push, pages)):
            raise WarmsetError("invalid_request", "A subset of samples takes no new files. Push those first.")
        else:
            subsets.commit_sample_subset(attempt, new, base, builder, has_keep_list=bool(lines["keep"]))


def expire_pushes() -> None:
    """Delete the pushes that have been idle for `LIFETIME`, with their pages."""
    old = Push.objects.filter(touched_at__lt=timezone.now() - LIFETIME)
    # A node's push of an output may be the only copy, so it stays until its run, or a later run with the same key, has
    # published.
    later = RunOutput.objects.exclude(version=None).filter(
        run__user=OuterRef("run__user"), run__key=OuterRef("run__key"), run__gt=OuterRef("run")
    )
    same_dataset = later.exclude(run__key="").filter(team=OuterRef("team"), dataset_name=OuterRef("dataset_name"))
    awaited = RunOutput.objects.filter(~Exists(same_dataset), version=None)
    for push in old.exclude(output__in=awaited):
        discard(push)


def discard(push: Push) -> None:
    _drop_pages(push)
    push.delete()


def _add_base(attempt: Attempt, push: Push, builder: ManifestBuilder) -> Counter[str]:
    """Add the base version's files to the builder, and mark what the pages' lists `keep` and `remove`.

    Returns the length of each list.
    """
    lengths: Counter[str] = Counter()

    def lines(name: str) -> Iterator[str]:
        for page in _pages(attempt, push, attempt.job.args["pages"]):
            lengths[name] += len(page.get(name, ()))
            yield from page.get(name, ())

    if push.base:
        builder.add(attempt.ticking(push.base.entries()))
        for name in ("keep", "remove"):
            mark_listed(builder, lines(name), push.base.ref, keep=name == "keep")
    return lengths


def _apply_lists(builder: ManifestBuilder, lengths: Counter[str]) -> None:
    if lengths["keep"]:
        builder.keep_only_marked()
    builder.remove_marked()


def add_uploads(attempt: Attempt, push: Push, pages: int, builder: ManifestBuilder, *, has_base: bool = False) -> None:
    """Add the pushed files to the builder. Raises an error if the contents of any never arrived."""
    contents, absent = _contents(push), FileProblems()
    for page in _pages(attempt, push, pages):
        if page.get("deleted") and "working_copy" not in attempt.job.args:
            raise WarmsetError("invalid_request", "Pages with `deleted` need `working_copy` in the commit. Push again.")
        builder.add(RejectedFile(*item) for item in page["rejected"])
        for rows in batched(page["files"], 1000):
            keys = _locate_uploads(attempt, contents, [(sha256, size) for _, size, sha256 in rows])
            batch = [
                Entry(path, size, f"sha256:{sha256}", STORE, keys.get((sha256, size), ""), None, None, sha256)
                for path, size, sha256 in rows
            ]
            if push.output_id:
                _require_agreement(builder, batch)
            builder.add(_with_old_identity(builder, entry) if has_base else entry for entry in batch)
            for entry in batch:
                if not entry.key:
                    absent.add(quoted(entry.path))
                attempt.progress.files += 1
                attempt.progress.bytes += entry.size
    if absent.count:
        raise WarmsetError(
            "upload_incomplete",
            f"The contents of {count(absent.count, 'file')} never arrived:\n{absent.lines()}\nPush again to send them.",
        )


def _locate_uploads(attempt: Attempt, contents: Contents, files: list[Content]) -> dict[Content, str]:
    """Return the key of each content that has arrived. Large files that arrived in parts are joined first."""
    keys = contents.locate(files, expected=True)
    for sha256, size in attempt.ticking(dict.fromkeys(files)):
        if (sha256, size) not in keys and size > PART_BYTES and contents.join_parts(sha256, size):
            keys[sha256, size] = contents.key(sha256)
    return keys


def _require_agreement(builder: ManifestBuilder, entries: Iterable[Entry]) -> None:
    """Raise an error if another node has pushed different bytes for one of these paths."""
    clashes = FileProblems()
    for entry in entries:
        if (other := builder.get(entry.path)) and other.sha256 != entry.sha256:
            clashes.add(quoted(entry.path))
    if clashes.count:
        raise WarmsetError(
            "nodes_disagree",
            f"No version was made, since two nodes wrote different bytes to:\n{clashes.lines()}\n"
            "Give each node's files names of their own.",
        )


def _with_old_identity(builder: ManifestBuilder, entry: Entry) -> Entry:
    """Give an unchanged file the identity that it has in the base, so that the version keeps its digest."""
    old = builder.get(entry.path)
    return (
        entry._replace(identity=old.identity) if old and (old.sha256, old.size) == (entry.sha256, entry.size) else entry
    )


def _pages(attempt: Attempt, push: Push, pages: int) -> Iterator[dict[str, Any]]:
    for number in attempt.ticking(range(pages)):
        try:
            with closing(storage.store().open(f"{push.folder}/{number}.json")) as file:
                page = json.loads(file.read())
        except FileNotFoundError:
            raise WarmsetError("upload_incomplete", f"Page {number} of the list never arrived. Push again.") from None
        yield page


def _drop_pages(push: Push) -> None:
    storage.store().delete([item.key for item in storage.store().scan(push.folder)])


def _contents(push: Push) -> Contents:
    return Contents(storage.store(), push.team_id)
