"""Making a folder a working copy of a version, or bringing it to another version."""

import os
import shutil
from collections.abc import Sequence
from typing import Any

from warmset import _text
from warmset._errors import WarmsetError, client_error
from warmset._http import Hub
from warmset._progress import ProgressDisplay
from warmset._reading.index import Index
from warmset._reading.reader import version_info
from warmset._reading.remote import RemoteReader
from warmset._upload.folder import STATE_FOLDER
from warmset._upload.listing import Names
from warmset._working_copy import advice, discards, names, origin, remote_files
from warmset._working_copy.download import Downloader
from warmset._working_copy.inspection import Inspector
from warmset._working_copy.lost import Lost
from warmset._working_copy.plan import Plan
from warmset._working_copy.state import State, no_room, opened
from warmset._working_copy.update import Update

_RANGE_THREADS = 16
_ADVISED_GLOBS = 10


def get(
    hub: Hub,
    ref: str,
    folder: str | os.PathLike[str],
    *,
    include: Sequence[str] = (),
    exclude: Sequence[str] = (),
    force: bool = False,
    discard: Sequence[str] = (),
    progress: bool = True,
) -> dict[str, Any]:
    """Make or update a working copy, and return what `warmset get --json` prints.

    Local changes are lost only in the files and folders that `discard` names, or with `force` in all.
    """
    selection = remote_files.Selection(include, exclude)
    version = version_info(hub, ref)
    ref, folder = version["ref"], os.path.abspath(folder)
    if os.path.lexists(folder):
        os.scandir(folder).close()
    with opened(folder) as state, ProgressDisplay(enabled=progress) as display:
        origin.require_same_hub(hub, state)
        origin.follow_rename(hub, state)
        origin.settle_push(hub, state)
        totals = remote_files.load(hub, state, ref, selection)
        if not totals.files:
            raise client_error(f"The globs select no file of {ref}. See them with `warmset files {ref}`.", "no_files")
        names.require_distinct(state, ref)
        discarded = discards.resolve(state, discard) | ({"."} if force else set())
        lost = Lost(hub, state, ref)
        with Inspector(state, display) as inspector:
            plan = Plan(state, inspector, discarded, lost)
        _require_clear_way(state, plan, lost, ref)
        update = Update(state)
        _require_room(state, plan.growth - update.sort_out_downloads())
        state.set_facts(include=list(include), exclude=list(exclude), discarding=sorted(discarded))
        _begin(hub, state, version)
        update.copy_known_contents()
        update.remove()
        downloader = _downloader(hub, state, version, display)
        update.fetch(downloader)
        _require_all_read(state, downloader, ref)
        _require_undisturbed(update.changed_meanwhile, folder)
        state.set_facts(unfinished=None, discarding=None, earlier=None, got=ref)
        state.db.commit()
    return {
        "ref": ref,
        "digest": version["digest"],
        "path": folder,
        "files": totals.files,
        "bytes": totals.bytes,
        "left_out": version["files"] - totals.files,
        "written": update.placed,
        "fetched_bytes": downloader.fetched_bytes,
        "removed": update.removed,
        "kept": plan.kept.count,
        "warnings": _warnings(plan.kept, totals.reserved),
    }


def _begin(hub: Hub, state: State, version: dict[str, Any]) -> None:
    """Commit the plan's records. From here until the end, the folder may hold files of several versions."""
    datasets = {origin.dataset_of(ref) for ref in (version["ref"], state.fact("ref")) if ref}
    unfinished = sorted(datasets.union(state.fact("unfinished") or ()))
    state.set_facts(earlier=origin.sources(state))
    state.set_facts(hub=hub.settings.url, ref=version["ref"], digest=version["digest"], unfinished=unfinished)
    state.db.commit()


def _downloader(hub: Hub, state: State, version: dict[str, Any], display: ProgressDisplay) -> Downloader:
    reader = RemoteReader(hub, version["ref"], Index(hub, version), range_threads=_RANGE_THREADS)
    total = state.db.execute("SELECT coalesce(sum(size), 0) FROM fetches").fetchone()[0]
    return Downloader(reader, state.downloads, display, f"Getting {version['ref']}", total)


def _require_clear_way(state: State, plan: Plan, lost: Lost, ref: str) -> None:
    if not plan.in_the_way.count:
        return
    lines = [
        f"Nothing was changed in {state.top}, since {ref} would overwrite or remove your work on "
        f"{_text.count(plan.in_the_way.count, 'path')}:",
        plan.in_the_way.lines(),
        "Copy what you want to keep to another place. Then add --discard PATH for each, or --force, which also undoes "
        "your other edits and deletions.",
    ]
    if plan.last_copies:
        resend = advice.resend(state, origin.dataset_of(state.fact("ref")))
        lines.append(f"The folder has files from {lost.cause}. To push them again, run {resend}.")
    raise client_error("\n".join(lines), "local_changes")


def _require_all_read(state: State, downloader: Downloader, ref: str) -> None:
    if not (errors := dict(sorted(downloader.unreadable.items()))):
        return
    paths, first = Names(50), next(iter(errors.values()))
    for path in errors:
        paths.add(path)
    # The hub's message opens with a line about its web server, which is beside the point here.
    cause = str(first).partition("\n")[2] or str(first)
    globs = map(advice.glob_for, errors) if len(errors) <= _ADVISED_GLOBS else ["PATH"]
    command = advice.get(state, ref, *(word for glob in globs for word in ("--exclude", glob)))
    others = "`get` stopped there, so there may be more" if downloader.gave_up else "All other files have arrived"
    if len(errors) > 1:
        cause = f"{paths.lines()}\nThe cause for the first:\n{cause}"
    raise WarmsetError(
        f"{state.top} is incomplete, since {_text.count(paths.count, 'file')} of {ref} cannot be fetched:\n{cause}\n"
        f"{others}. To do without what is missing, run {command}.",
        first.code,
    )


def _require_room(state: State, growth: int) -> None:
    usage = shutil.disk_usage(state.top)
    if usage.total and growth > usage.free:  # Some network file systems report no size.
        raise no_room(state.top, f"it needs {_text.size(growth)} more, and its disk has {_text.size(usage.free)} free")


def _require_undisturbed(changed: Names, folder: str) -> None:
    if changed.count:
        raise client_error(
            f"{folder} is not up to date, since {_text.count(changed.count, 'path')} changed while `get` ran, and "
            f"stayed untouched:\n{changed.lines()}\nRun it again.",
            "local_changes",
        )


def _warnings(kept: Names, reserved: Names) -> list[str]:
    texts = [
        (kept, "Kept your changes to {}. Push them, or undo them with --discard PATH or --force"),
        (reserved, f"Left out {{}} of the version, since a working copy keeps its state in {STATE_FOLDER}"),
    ]
    return [
        f"{text.format(_text.count(found.count, 'path'))}:\n{found.lines()}" for found, text in texts if found.count
    ]
