"""Pushing a folder: all of it, or only the changes if it is a working copy."""

import os
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any

from warmset import _text
from warmset._errors import WarmsetError, client_error
from warmset._http import LONG_RETRY_SECONDS, Hub
from warmset._progress import ProgressDisplay
from warmset._upload.folder import STATE_FOLDER, Folder, LocalFile, ignored_in
from warmset._upload.listing import Listing
from warmset._upload.path_list import lookup_in, read_paths
from warmset._upload.push import upload
from warmset._waiting import wait_for_job
from warmset._working_copy import advice, conflicts, nesting, origin
from warmset._working_copy.changes import Changes
from warmset._working_copy.lost import Lost
from warmset._working_copy.state import State, has_state, opened

_TAG_ADVICE = "To tag another version, use `warmset tag`."


def push(
    hub: Hub,
    dataset: str,
    folder: str | os.PathLike[str],
    *,
    tags: Sequence[str] = (),
    message: str | None = None,
    skip_invalid: bool = False,
    base: str | None = None,
    remove_from: Sequence[str] = (),
    columns: Sequence[str] = (),
    exclude: Sequence[str] = (),
    follow_links: bool = False,
    force: bool = False,
    resend: bool = False,
    if_latest: bool = False,
    dry_run: bool = False,
    progress: bool = True,
    tell: Callable[[str], None],
) -> dict[str, Any]:
    """Push a folder, and return what `warmset push --json` prints.

    `tell` gets each warning as soon as it is known. With `base`, a working copy counts as a plain folder.
    """
    if remove_from and not base:
        raise client_error("A list of paths to remove needs a base version to remove them from.", "invalid_usage")
    if columns and not remove_from:
        raise client_error("A column can only be chosen in a list of paths to remove.", "invalid_usage")
    os.scandir(folder := os.fspath(folder)).close()
    files = Folder(folder, [*ignored_in(folder), *exclude], ["/"] * follow_links)
    request = {"dataset": dataset, "tags": list(tags), "message": message, "skip_invalid": skip_invalid, "base": base}
    request |= {"if_latest": True} if if_latest else {}
    with ProgressDisplay(enabled=progress) as display:
        pushing = _Push(hub, files, request, display, tell, dry_run)
        if not base and has_state(folder):
            with opened(folder) as state:
                if state.fact("ref"):
                    return pushing.changes(state, force=force, resend=resend)
        if resend:
            raise client_error("--resend is only for a working copy, and does not go with --base.", "invalid_usage")
        if not base:
            nesting.require_no_copy_nearby(folder, files, dataset)
        return pushing.whole_folder(read_paths(hub, base, remove_from, columns, tell) if base else [])


@dataclass
class _Push:
    hub: Hub
    folder: Folder
    request: dict[str, Any]
    display: ProgressDisplay
    tell: Callable[[str], None]
    dry_run: bool

    def whole_folder(self, remove: list[str]) -> dict[str, Any]:
        with closing(Listing(self.folder)) as listing:
            warnings = self._check(listing)
            if self.dry_run:
                self.hub.post("pushes/", **self.request)  # This checks the name, the tags, the base and the role.
                self._require_files(listing, remove)
                return self._preview(listing, remove, warnings)
            number, pages, sent = upload(self.hub, listing, lambda: remove, self.display, **self.request)
            return self._result(self._commit(number, pages), listing, sent, warnings)

    def changes(self, state: State, *, force: bool, resend: bool) -> dict[str, Any]:
        origin.require_same_hub(self.hub, state)
        origin.follow_rename(self.hub, state)
        origin.settle_push(self.hub, state)
        _require_one_dataset(state, self.request["dataset"])
        try:
            return self._changes(state, force=force, resend=resend)
        except WarmsetError as error:
            if error.code != "push_conflict":
                raise
            take_theirs = advice.get(state, origin.dataset_of(state.fact("ref")), "--discard", "PATH")
            detail = f"{error} To take theirs, run {take_theirs}, with --discard for each path, and push again."
            raise client_error(detail, "push_conflict") from None

    def _changes(self, state: State, *, force: bool, resend: bool) -> dict[str, Any]:
        hub, dataset = self.hub, self.request["dataset"]
        lost, latest = Lost(hub, state), _latest(hub, dataset)
        parent, start = _parent_and_start(state, lost, latest, resend=resend)
        changes = Changes(state, self.folder, self.display, lost if resend else None)
        with closing(Listing(changes)) as listing:
            state.db.commit()  # The new stamps spare the next walk some reading, whatever becomes of this push.
            if not listing.files and not next(changes.deleted(), None):
                self._require_no_stray_tag(state, start)
            warnings = self._check(listing) + self._told(_not_resent(state, lost, dataset))
            if self.dry_run:
                hub.post("pushes/", **self.request)
                conflicts.require_none(hub, state, start["ref"], changes, listing, force=force)
                if latest and latest != start:
                    replaces = f"The new version would be {start['ref']} with your changes, and not {latest['ref']}."
                    warnings += self._told([f"{replaces} It would keep none of that version's files."])
                removed = [file.path for file in changes.deleted()]
                return self._preview(listing, removed, warnings) | {"parent": parent["ref"]}
            on_page = partial(_note_page, state)
            number, pages, sent = upload(hub, listing, changes.deleted, self.display, on_page=on_page, **self.request)
        # If this process dies from here on, the next command asks the hub what became of the push.
        state.set_facts(push=number)
        state.db.commit()
        made = self._commit(number, pages, working_copy=parent | {"force": force})
        origin.record_push(hub, state, made)
        if self.request["tags"] and not made["created"] and list(origin.sources(state)) != [made["ref"]]:
            warnings += self._told([f"Tagged {made['ref']}, which may differ from this folder. {_TAG_ADVICE}"])
        if made["merged"]:
            update = advice.get(state, dataset)
            self.tell(f"{made['ref']} also has what was pushed after {made['parent']}. {update} brings that here.")
        return self._result(made, listing, sent, warnings)

    def _require_no_stray_tag(self, state: State, start: dict[str, str]) -> None:
        """A push with no change ends with the latest version, so its tags would go to files that the folder lacks."""
        if (tags := self.request["tags"]) and start["digest"] != state.fact("digest"):
            raise client_error(
                f"Nothing was tagged, since the folder holds {state.fact('ref')} unchanged, and a push would tag the "
                f"latest version, {start['ref']}. To tag the folder's version, run "
                f"{advice.command('tag', state.fact('ref'), tags[0])}.",
                "invalid_usage",
            )

    def _check(self, listing: Listing) -> list[str]:
        """Raise if the listing cannot be pushed. Tell and return its warnings."""
        if not self.request["skip_invalid"]:
            advice = "Fix them, or leave them out with --exclude or --skip-invalid."
            listing.require_valid(advice, "To push what the links point to, give --follow-links.")
        return self._told(listing.warnings(can_exclude=True))

    def _told(self, warnings: list[str]) -> list[str]:
        for warning in warnings:
            self.tell(f"Warning: {warning}")
        return warnings

    def _result(self, made: dict[str, Any], listing: Listing, sent: int, warnings: list[str]) -> dict[str, Any]:
        warnings = warnings + self._told(made.get("warnings", []))
        ours = {"sent_bytes": sent, "excluded": listing.excluded.count}
        return {"parent": None, "merged": None} | made | ours | {"warnings": warnings, "warning": "\n".join(warnings)}

    def _commit(self, number: int, pages: int, **fields: Any) -> dict[str, Any]:
        job = self.hub.post(f"pushes/{number}/commit/", pages=pages, retry_seconds=LONG_RETRY_SECONDS, **fields)
        return dict(wait_for_job(self.hub, job, "Making the version", self.display))

    def _require_files(self, listing: Listing, remove: list[str]) -> None:
        base = self.request["base"]
        kinds = lookup_in(self.hub, base)(remove)
        if unknown := [path for path, kind in zip(remove, kinds, strict=True) if not kind]:
            detail = f"{base} does not have {_text.count(len(unknown), 'path')} that the list removes"
            raise client_error(
                f"{detail}, such as {unknown[0]!r}. Write them as `warmset files` shows them.", "invalid_list"
            )
        if not listing.files and not base:
            raise client_error("The push holds no files. Check the folder, and any globs.", "no_files")

    def _preview(self, listing: Listing, removed: list[str], warnings: list[str]) -> dict[str, Any]:
        return {
            "dataset": self.request["dataset"],
            "files": listing.files,
            "bytes": listing.bytes,
            "paths": [item.path for item in listing.items() if isinstance(item, LocalFile)],
            "removed": removed,
            "warnings": warnings,
            "excluded": listing.excluded.count,
            "excluded_paths": sorted(listing.excluded.named),
            "skipped": listing.invalid.count,
            "skipped_paths": sorted(listing.invalid.named),
            "parent": None,
            "dry_run": True,
        }


def _latest(hub: Hub, dataset: str) -> dict[str, str] | None:
    found = origin.find_version(hub, dataset)
    return {"ref": found["ref"], "digest": found["digest"]} if found else None


def _parent_and_start(
    state: State, lost: Lost, latest: dict[str, str] | None, *, resend: bool
) -> tuple[dict[str, str], dict[str, str]]:
    """Return the version to name as the parent, and the one that the hub will apply the changes to."""
    ref = state.fact("ref")
    parent = {"ref": ref, "digest": state.fact("digest")}
    own_latest = latest if latest and origin.dataset_of(latest["ref"]) == origin.dataset_of(ref) else None
    if own_latest and not origin.is_older(own_latest["ref"], ref):
        return parent, own_latest
    if ref not in lost.gone:
        return parent, parent
    if own_latest and resend:
        return own_latest, own_latest
    way_on = f"To push the folder's files as a whole version, first delete {STATE_FOLDER} in it."
    if own_latest:
        dataset = origin.dataset_of(ref)
        way_on = (
            f"To push that version's files again with your changes, run {advice.resend(state, dataset)}. To go on "
            f"without them, run {advice.get(state, dataset)}, which names them first."
        )
    raise client_error(
        f"Nothing was pushed, since the folder is a working copy of {lost.cause}. {way_on}", "version_deleted"
    )


def _not_resent(state: State, lost: Lost, dataset: str) -> list[str]:
    if not (names := lost.names()).count:
        return []
    return [
        f"This push leaves out {_text.count(names.count, 'file')} from {lost.cause}. The folder may hold the last "
        f"copy of:\n{names.lines()}\nTo push them again, run {advice.resend(state, dataset)}."
    ]


def _require_one_dataset(state: State, dataset: str) -> None:
    """After an interrupted `get`, changes can still be told apart, but they belong to the dataset of their file."""
    if set(state.fact("unfinished") or ()) - {origin.dataset_of(dataset)}:
        raise client_error(
            f"{advice.get(state, state.fact('ref'))} has not finished. Run it again, and then push.",
            "invalid_working_copy",
        )


def _note_page(state: State, page: dict[str, list[Any]]) -> None:
    """Record what a page of the push says. With --skip-invalid, a later page may take a file back."""
    db = state.db
    db.executemany("DELETE FROM pushed WHERE path = :path", page["invalid"])
    db.executemany("REPLACE INTO pushed (path) VALUES (:path)", page.get("deleted", ()))
    db.executemany(
        "REPLACE INTO pushed SELECT path, :size, :sha256, stamp FROM edits WHERE path = :path", page["files"]
    )
