"""Telling in a dry run whether the hub would refuse a working copy's changes. In a real push, the hub decides."""

from itertools import chain

from warmset import _hashes, _text
from warmset._errors import client_error
from warmset._http import Hub
from warmset._upload.folder import DeletedFile, InvalidPath, LocalFile
from warmset._upload.listing import Listing, Names
from warmset._working_copy import disk, remote_files
from warmset._working_copy.changes import Changes
from warmset._working_copy.remote_files import Remote
from warmset._working_copy.state import State, Tracked

_SURVIVING = "SELECT 1 FROM remote WHERE path NOT IN (SELECT path FROM deletions) AND "


def require_none(hub: Hub, state: State, ref: str, changes: Changes, listing: Listing, *, force: bool) -> None:
    """Raise the error that applying the listed changes to `ref` would end with."""
    remote_files.load(hub, state, ref, remote_files.Selection())
    conflicts, adds_files = Names(50), False
    for change in chain(listing.items(), changes.deleted()):
        adds_files |= isinstance(change, LocalFile)
        if isinstance(change, InvalidPath):
            continue
        is_file = isinstance(change, LocalFile)
        tracked = changes.earlier(change.path) if is_file else state.tracked(change.path)
        if (is_file and _clashes(state, change.path)) or (not force and _differs(state, change, tracked)):
            conflicts.add(change.path)
    if conflicts.count:
        raise client_error(
            f"The push would be refused, since your changes conflict with {ref} on "
            f"{_text.count(conflicts.count, 'path')}:\n{conflicts.lines()}\nTo replace those files with yours, push "
            "with --force.",
            "push_conflict",
        )
    if not adds_files and not state.db.execute(_SURVIVING + "1").fetchone():
        raise client_error("The push would delete every file. Check the folder.", "no_files")


def _clashes(state: State, path: str) -> bool:
    """Return whether the version has a folder at this path, or a file where the path needs a folder."""
    db = state.db
    if db.execute(_SURVIVING + "path > ? AND path < ?", (f"{path}/", f"{path}0")).fetchone():  # "0" follows "/".
        return True
    return any(db.execute(_SURVIVING + "path = ?", (above,)).fetchone() for above in disk.parents(path))


def _differs(state: State, change: LocalFile | DeletedFile, tracked: Tracked | None) -> bool:
    """Return whether the version has neither what the copy had at this path, nor what it has now."""
    row = state.db.execute("SELECT * FROM remote WHERE path = ?", (change.path,)).fetchone()
    remote = Remote._make(row[:-1]) if row else None
    if not remote:
        return bool(tracked) and isinstance(change, LocalFile)
    if tracked and remote.is_same_as(tracked):
        return False
    return isinstance(change, DeletedFile) or _hashes.sha256_of(change.location) != remote.sha256
