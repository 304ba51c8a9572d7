"""A run's output folders: creating them, uploading them, and waiting until their versions are cached.

A folder is deleted only when a version holds its files. In every other case a message says where it is.
"""

import hashlib
import json
import os
import shlex
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import IO, Any

from warmset._errors import WarmsetError, client_error
from warmset._http import LONG_RETRY_SECONDS, Hub
from warmset._progress import ProgressDisplay
from warmset._running import attempts, ranks
from warmset._running.lease import Lease
from warmset._trees import remove_tree
from warmset._upload.folder import OUTSIDE_LINK, Folder, InvalidPath, LocalFile
from warmset._upload.listing import Listing
from warmset._upload.push import upload
from warmset._waiting import all_ready, poll

Printer = Callable[[str], None]

_FORMAT = 1
_RESUME_FILE = ".warmset-run.json"  # What `warmset publish` needs. It exists only after a success.
_NOT_RESUMABLE = {
    "run_failed",
    "node_replaced",
    "nodes_missing",
    "already_published",
    "output_changed",
    "version_deleted",
}
_NO_PERMISSION = {"forbidden", "not_found"}
_WARMSET_FAILED = 125
_INVALID_ADVICE = "Fix or remove them."


class Outputs:
    """A temporary folder with one subfolder for each output alias."""

    def __init__(self, hub: Hub, datasets: Mapping[str, str], scratch: str | os.PathLike[str] | None) -> None:
        self._hub, self._datasets = hub, dict(datasets)
        if scratch := scratch or os.environ.get("WARMSET_SCRATCH") or None:
            os.makedirs(scratch, exist_ok=True)
        self.root = Path(tempfile.mkdtemp(prefix=attempts.PREFIX, dir=scratch)).absolute()
        self.resumed: int | None = None  # The run whose folder this is.
        self._attempt_file: IO[str] | None = None

    @property
    def folders(self) -> dict[str, Path]:
        return {alias: self.root / alias for alias in self._datasets}

    def create(self, lease: Lease, command: Sequence[str], request: Mapping[str, Any], tell: Printer | None) -> None:
        """Create the subfolders. Call it once the hub has checked the aliases, so they are safe as names.

        With `tell`, take over the folders of the job's last unfinished attempt instead, if there is one.
        """
        rank = ranks.current_rank(None)
        is_told_by_key = request["key"] and (rank or (request["nodes"] or 1) == 1)
        job = attempts.describe(
            outputs=[self._hub.settings.url, {alias: name.lower() for alias, name in self._datasets.items()}],
            inputs={alias: item["digest"] for alias, item in lease.inputs.items()},
            params={name: str(value) for name, value in (request["params"] or {}).items()},
            key=request["key"] or None,
            command=None if is_told_by_key else list(command),
            rank=rank,
        )
        if tell:
            tell(self._take_over(job))
        for folder in self.folders.values():
            folder.mkdir(exist_ok=True)
        try:
            self._attempt_file = attempts.record(self.root, lease.run_id, job, self._attempt_file)
        except OSError as error:  # Some shared file systems have no locks.
            if tell:
                tell(f"Warning: a later attempt cannot resume from {self.root}: {error.strerror}.")

    def _take_over(self, job: dict[str, str]) -> str:
        """Use the folder of the last unfinished attempt, and return what to tell the user."""
        note = f"No earlier attempt has left an output in {self.root.parent}, so this one starts empty."
        found = attempts.with_same_outputs(self.root.parent, job)
        for attempt in reversed(found):
            if why := attempts.difference(attempt, job):
                note = f"This attempt starts empty. Run {attempt.run} left {attempt.root}, but had {why}."
        same = [attempt for attempt in found if not attempts.difference(attempt, job)]
        for attempt in same:
            if self._is_published(attempt):
                continue
            if sum(other.run == attempt.run for other in same) > 1:
                return (
                    f"This attempt starts empty, since nothing tells which of the folders of run {attempt.run} in "
                    f"{self.root.parent} is this node's. Give each node its own RANK."
                )
            if not (locked := attempts.lock(attempt)):
                note = f"This attempt starts empty, since run {attempt.run} is still using {attempt.root}."
                continue
            self.root.rmdir()
            self.root, self.resumed, self._attempt_file = attempt.root, attempt.run, locked
            (self.root / _RESUME_FILE).unlink(missing_ok=True)
            return f"Resuming with the output that run {attempt.run} left in {self.root}."
        return note

    def _is_published(self, attempt: attempts.Attempt) -> bool:
        """Return whether the hub has published the folder since, as when another node was the last to finish."""
        with suppress(WarmsetError):
            if (attempt.root / _RESUME_FILE).exists():
                return all(output["ref"] for output in self._hub.get(f"runs/{attempt.run}/")["outputs"].values())
        return False

    def _unlock(self) -> None:
        if self._attempt_file:
            self._attempt_file.close()

    def publish(
        self, lease: Lease, inputs: Iterable[str | Path], info: Printer, warn: Printer, *, progress: bool = True
    ) -> dict[str, Any]:
        """Publish the folders and return the run. They may hold links into the folders `inputs`.

        The node finishes only after the upload, so it can resume.
        """
        if lease.signals:
            warn(
                f"Warning: the command was sent {', '.join(lease.signals)} and then exited with 0, so its output is "
                "published. It may be incomplete. To publish nothing after a signal, exit with another code."
            )
        resume_info = {"format": _FORMAT, "url": self._hub.settings.url, "run": lease.run_id, "node": lease.node}
        resume_info |= {"outputs": self._datasets, "retried_alone": lease.retried_alone}
        resume_info |= {"inputs": list(map(str, inputs)), "signals": lease.signals, "fingerprint": lease.fingerprint}
        try:
            return _Publisher(self._hub, self.root, resume_info, info, warn).run(progress, lease.stop_renewing)
        except WarmsetError as error:
            if error.code in _NOT_RESUMABLE:
                lease.finish(_WARMSET_FAILED)  # Otherwise the next attempt would wait for this node.
            raise
        finally:
            lease.stop_renewing()
            self._unlock()
            with suppress(OSError):
                self.root.rmdir()  # NFS keeps a deleted file, and so its folder, for as long as it is open.

    def abandon(self, warn: Printer) -> None:
        """Clean up after a failure. Only empty folders are removed, as the output may have taken hours."""
        self._unlock()
        for folder in self.root.iterdir() if self.root.is_dir() else ():
            with suppress(OSError):
                folder.rmdir()
        with suppress(OSError):
            if os.listdir(self.root) == [attempts.ATTEMPT_FILE]:
                (self.root / attempts.ATTEMPT_FILE).unlink()
            self.root.rmdir()
        if self.root.exists():
            pushes = _how_to_push(self.root, self._datasets)
            warn(f"Nothing was published. What the command wrote is in {self.root}.{pushes}")


def resume(hub: Hub, root: Path, info: Printer) -> dict[str, Any]:
    """Continue an interrupted `Outputs.publish` from its folder, and return the run."""
    return _Publisher(hub, root, _load_resume_info(root, hub), info, info).run(True, lambda: None)


class _Publisher:
    """Uploads one node's outputs, and waits until all nodes' outputs are published."""

    def __init__(self, hub: Hub, root: Path, resume_info: dict[str, Any], info: Printer, warn: Printer) -> None:
        self._hub, self._root, self._resume_info, self._info, self._warn = hub, root, resume_info, info, warn
        self._route = f"runs/{resume_info['run']}/"
        self._resume_command = f"warmset publish {shlex.quote(str(root))}"
        self._resumable = (root / _RESUME_FILE).is_file() or self._save_resume_info()

    def run(self, progress: bool, on_submitted: Callable[[], None]) -> dict[str, Any]:
        """Upload, submit and wait, then return the run. An error says where the files are and what to do next."""
        try:
            with ProgressDisplay(enabled=progress) as display:
                run = self._submit(self._upload(display))
                on_submitted()  # Only working nodes renew the lease, so that it expires if they all die.
                run = self._await_outcome(run)
                _await_caching(self._hub, run, display, self._warn)
        except (WarmsetError, OSError) as error:
            code = getattr(error, "code", "failed")
            raise WarmsetError(f"{error}\n{self._next_step(code)}", code) from None
        except (KeyboardInterrupt, SystemExit):
            self._warn(self._next_step(""))
            raise
        for alias, output in run["outputs"].items():
            (self._info if output["ref"] else self._warn)(_describe_output(run, alias, output))
        if all(output["ref"] for output in run["outputs"].values()):
            with suppress(OSError):
                remove_tree(self._root)
        else:
            self._warn(self._why_kept(run))
        return run

    def _upload(self, display: ProgressDisplay) -> dict[str, Any]:
        """Upload each output that is not being published already. Only content that the store lacks is sent."""
        before, uploads = self._hub.get(self._route, retry_seconds=LONG_RETRY_SECONDS / 10)["outputs"], {}
        for alias, dataset in self._resume_info["outputs"].items():
            if before[alias]["state"] not in ("publishing", "published"):
                stamp = _stamp(self._root / alias)
                push, pages = self._upload_one(alias, dataset, display)
                uploads[alias] = {"push": push, "pages": pages, "stamp": stamp}
        return uploads

    def _upload_one(self, alias: str, dataset: str, display: ProgressDisplay) -> tuple[int, int]:
        """Upload one output, and return its push's id and number of pages."""
        folder = Folder(str(self._root / alias), link_targets=self._resume_info.get("inputs", ()))
        with closing(Listing(folder)) as listing:
            listing.require_valid(_INVALID_ADVICE, "A link may point only into an input of the run.")
            for warning in listing.warnings(can_exclude=False):
                self._warn(f"Warning: in output {alias}, {warning}")
            try:
                return upload(self._hub, listing, list, display, dataset=dataset, skip_invalid=False)[:2]
            except WarmsetError as error:
                if error.code != "invalid_paths":
                    raise
                paths = str(error).rpartition("\n")[0]  # The hub's last line advises a flag of `push`.
                raise WarmsetError(f"{paths}\n{_INVALID_ADVICE}", error.code) from None

    def _submit(self, uploads: dict[str, Any]) -> dict[str, Any]:
        """Give the uploads to the run, which finishes this node, and return the run."""
        stamps = {alias: upload.pop("stamp") for alias, upload in uploads.items()}
        node = {"node": self._resume_info["node"], "signals": self._resume_info.get("signals") or None}
        node["fingerprint"] = self._resume_info.get("fingerprint")
        run = self._hub.post(self._route + "outputs/", **node, uploads=uploads, retry_seconds=LONG_RETRY_SECONDS)
        if stamps:
            self._resume_info["stamps"] = self._resume_info.get("stamps", {}) | stamps
            self._save_resume_info()
        return dict(run)

    def _await_outcome(self, first: dict[str, Any]) -> dict[str, Any]:
        """Wait until the outputs are published, or until that depends on a node that has not joined yet."""
        waits_for_others, announced = not self._resume_info.get("retried_alone"), False
        for run in poll(self._hub, self._route, first):
            states = {output["state"] for output in run["outputs"].values()}
            if waits_for_others and run["state"] == "running" and run["unfinished_nodes"]:
                if not announced:
                    self._info(f"The output is uploaded. Waiting for the other nodes of run {run['id']}.")
                announced = True
            elif "publishing" not in states:
                break
        for output in run["outputs"].values():
            if output["state"] == "failed":
                raise WarmsetError(output["error"]["detail"], output["error"]["code"])
        if states == {"published"}:
            self._submit({})  # The hub refuses this if a retry has replaced this node meanwhile.
            self._require_unchanged(run)
        elif waits_for_others and "dropped" in states:
            raise client_error(f"Another node of run {run['id']} has failed, so nothing is published.", "run_failed")
        elif waits_for_others and run["unfinished_nodes"]:
            detail = f"Another node of run {run['id']} has gone silent, so nothing is published. Run all nodes again."
            raise client_error(detail, "run_lost")
        return dict(run)

    def _require_unchanged(self, run: dict[str, Any]) -> None:
        for alias, stamp in self._resume_info.get("stamps", {}).items():
            if _stamp(self._root / alias) != stamp:
                detail = f"Output {alias} is {run['outputs'][alias]['ref']}, but its folder changed after the upload."
                raise client_error(detail, "output_changed")

    def _save_resume_info(self) -> bool:
        """Write the resume file, and return whether that worked. A full disk must not prevent the upload."""
        new = self._root / f"{_RESUME_FILE}.new"
        try:
            new.write_text(json.dumps(self._resume_info))
            new.replace(self._root / _RESUME_FILE)
        except OSError:
            return False
        return True

    def _next_step(self, code: str) -> str:
        pushes = _how_to_push(self._root, self._resume_info["outputs"])
        if code in _NOT_RESUMABLE or not self._resumable:
            return f"The output is kept in {self._root}.{pushes}"
        return f"The output is kept. To resume: {self._resume_command}" + pushes * (
            code in (*_NO_PERMISSION, "run_lost")
        )

    def _why_kept(self, run: dict[str, Any]) -> str:
        later = f" Once it is published, this removes it: {self._resume_command}" * self._resumable
        if run["nodes"] >= (run["expected_nodes"] or 0):
            return f"{self._root} is kept.{later}"
        kept = (
            f"Only {run['nodes']} of {run['expected_nodes']} nodes have joined so far, so {self._root} is kept.{later}"
        )
        if self._resume_info.get("retried_alone"):
            return kept  # Its scheduler may be running the tasks one after another.
        pushes = _how_to_push(self._root, self._resume_info["outputs"])
        return f"{kept}\nIf this is the only node with an output, next time give --nodes 1.{pushes}"


def _how_to_push(root: Path, datasets: Mapping[str, str]) -> str:
    folders = {dataset: root / alias for alias, dataset in datasets.items() if (root / alias).is_dir()}
    lines = [
        f"\n  {shlex.join(['warmset', 'push', dataset, str(folder)])}" + " --follow-links" * _has_outside_link(folder)
        for dataset, folder in folders.items()
    ]
    return "\nTo publish these files by themselves, a member of the team can run:" * bool(lines) + "".join(lines)


def _has_outside_link(folder: Path) -> bool:
    return any(isinstance(item, InvalidPath) and item.reason == OUTSIDE_LINK for item in Folder(str(folder)).walk())


def _stamp(folder: Path) -> int:
    """Return a hash of the files' paths, sizes and modification times, whatever order they are listed in."""
    stamp = 0
    for item in Folder(str(folder)).walk():
        if not isinstance(item, LocalFile | InvalidPath):
            continue
        # A link into an input counts by its name alone, since the input may be gone by the next check.
        facts = (item.path, item.size, item.modified_ns) if isinstance(item, LocalFile) else item.path
        stamp ^= int.from_bytes(hashlib.blake2b(ascii(facts).encode(), digest_size=16).digest(), "big")
    return stamp


def _load_resume_info(root: Path, hub: Hub) -> dict[str, Any]:
    try:
        resume_info = json.loads((root / _RESUME_FILE).read_bytes())
        known, url = (
            resume_info["format"] == _FORMAT and resume_info.keys() >= {"run", "node", "outputs"},
            resume_info["url"],
        )
    except (OSError, ValueError, KeyError, TypeError):
        known = False
    if not root.exists():
        raise client_error(f"{root} does not exist. An output folder is removed once it is published.", "not_an_output")
    if not known:
        detail = f"{root} is not the output of a command that succeeded. To upload any folder, use `warmset push`."
        raise client_error(detail, "not_an_output")
    if url != hub.settings.url:
        raise client_error(f"{root} belongs to a run on {url}. Set WARMSET_URL to that.", "not_an_output")
    return dict(resume_info)


def _await_caching(hub: Hub, run: dict[str, Any], display: ProgressDisplay, warn: Printer) -> None:
    """Wait until the new versions are cached. They are already published, so a failure is only a warning."""
    for output in filter(lambda output: output["ref"], run["outputs"].values()):
        try:
            if not output["placement"]:
                raise client_error((output["error"] or {}).get("detail", "Warm it."))
            route = f"placements/{output['placement']}/"
            next(p for p in poll(hub, route, hub.get(route)) if all_ready([p], display))
        except WarmsetError as error:
            warn(f"Warning: {output['ref']} is published, but not cached on {run['cluster']}. {error}")


def _describe_output(run: dict[str, Any], alias: str, output: dict[str, Any]) -> str:
    if output["ref"]:
        began = run["started_at"][:16].replace("T", " ")
        nodes_note = f"\nIt holds the files of the {run['nodes']} nodes of run {run['id']}, which began at {began} UTC."
        return f"Published {alias} as {output['ref']}." + nodes_note * (run["nodes"] > 1)
    if output["state"] == "dropped":
        return f"Output {alias} is uploaded, and will be published if the failed nodes of run {run['id']} are retried."
    return f"Output {alias} is uploaded, and will be published when every node of run {run['id']} has succeeded."
