"""Commands that start and list runs."""

import os
import re
import shlex
import shutil
import signal
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from textwrap import shorten
from typing import Any

import click

from warmset import _text
from warmset._cli import complete
from warmset._cli.output import (
    CommandClient,
    Result,
    listing,
    local_time,
    parse_pairs,
    print_error,
    print_message,
    prints_result,
)
from warmset._cli.run_options import cache_up_to_option, data_option, experiment_option, like_option, param_option
from warmset._errors import WarmsetError
from warmset._http import Hub

WARMSET_FAILED, NOT_EXECUTABLE, NOT_FOUND = 125, 126, 127
_WHOLE_NODE = "The read figures are those of the NFS mount, and cover the whole node."


def _parse_size(text: str) -> int:
    """Parse a size such as 500GB. The hub parses all other sizes, but --local-size is never sent to it."""
    if not (match := re.fullmatch(r"(\d+(?:\.\d+)?) ?(?:([kmgtp])(i?))?b?", text.strip().lower(), re.ASCII)):
        raise click.BadParameter(f"write it like 500GB or 1.5TiB, not {text!r}.")
    return int(float(match[1]) * (1024 if match[3] else 1000) ** " kmgtp".index(match[2] or " "))


def _parse_run_id(text: str) -> int:
    if not re.fullmatch(r"[1-9][0-9]{0,17}", text):
        raise click.BadParameter(f"{text!r} is not a run's number. See the numbers with `warmset runs`.")
    return int(text)


@click.command()
@click.argument("experiment", shell_complete=complete.experiments)
@click.argument(
    "data", metavar="ALIAS=REF...", nargs=-1, required=True, callback=parse_pairs, shell_complete=complete.inputs
)
@click.option(
    "--cluster",
    help="The cluster to run on. [default: the experiment's, else WARMSET_CLUSTER]",
    shell_complete=complete.clusters,
)
@prints_result
def bind(experiment: str, data: dict[str, str], cluster: str | None) -> Result:
    """Bind an experiment to versions and a cluster.

    EXPERIMENT is team/name. An alias that it has already is replaced. This also starts caching the versions.

    \b
    Example:
      warmset bind vision/baseline train=vision/pets@gold --cluster dgx
    """
    bound = CommandClient().bind(experiment, data, cluster=cluster)
    aliases = ", ".join(f"{alias}={ref}" for alias, ref in bound.data.items() if alias not in (bound.missing or {}))
    next_step = f"Next: warmset run --experiment {bound.name} -- COMMAND"
    missing = [f"Alias {alias} is missing. {why} Bind it again." for alias, why in (bound.missing or {}).items()]
    return Result(bound, [f"{bound.name} reads {aliases} on cluster {bound.cluster}.", *(missing or [next_step])])


@click.command(context_settings={"allow_interspersed_args": False})
@experiment_option
@data_option
@click.option(
    "--output",
    "outputs",
    metavar="ALIAS=DATASET",
    multiple=True,
    callback=parse_pairs,
    help="Put an empty folder in WARMSET_OUTPUT_<ALIAS>, and publish it as a version if COMMAND succeeds.",
    shell_complete=complete.outputs,
)
@click.option(
    "--scratch",
    metavar="DIR",
    envvar="WARMSET_SCRATCH",
    help="Where to make the output folders. [default: WARMSET_SCRATCH, else TMPDIR]",
    shell_complete=complete.paths,
)
@click.option("--resume", is_flag=True, help="Start the output folders with what the last unfinished attempt left.")
@click.option("--reuse", is_flag=True, help="Skip COMMAND if an earlier run has made its outputs from the same inputs.")
@click.option(
    "--dep",
    "dependencies",
    metavar="FILE",
    multiple=True,
    help="A file or folder, such as the script, that must be unchanged for a run to be reused. Can be repeated.",
    shell_complete=complete.paths,
)
@like_option
@click.option(
    "--cluster",
    help="The cluster to run on. [default: the experiment's, else WARMSET_CLUSTER]",
    shell_complete=complete.clusters,
)
@param_option
@click.option("--key", help="Callers with the same key, such as the nodes of one job, join one run.")
@click.option(
    "--nodes", type=click.IntRange(1), help="How many callers have that key. Publishing waits for all of them."
)
@click.option(
    "--lease",
    metavar="DURATION",
    help="How long the data stays leased if this process stops responding. [default: 10m]",
)
@click.option("--stream", is_flag=True, help="Start at once, and read through FUSE whatever is not cached yet.")
@cache_up_to_option
@click.option(
    "--local",
    metavar="DIR",
    help="Also keep a copy in this folder on the node's own disk. Later runs reuse it.",
    shell_complete=complete.paths,
)
@click.option(
    "--local-size",
    metavar="SIZE",
    type=_parse_size,
    help="The size limit for all copies under --local. [default: half of the available space]",
)
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED, shell_complete=complete.paths)
def run(
    command: tuple[str, ...],
    stream: bool,
    local: str | None,
    local_size: int | None,
    scratch: str | None,
    resume: bool,
    reuse: bool,
    dependencies: tuple[str, ...],
    **request: Any,
) -> None:
    """Run a command with its data cached and leased.

    The data's folders are passed in environment variables. The exit code is that of COMMAND, or 125 if warmset itself
    failed.

    \b
    Examples:
      warmset run --data train=vision/pets@gold -- python train.py
      warmset run --experiment vision/baseline -- python train.py
    """
    from warmset._cli import inputs
    from warmset._running import child
    from warmset._running.fingerprints import Fingerprint
    from warmset._running.lease import Lease, variable_name
    from warmset._running.outputs import Outputs

    if local_size is not None and not local:
        raise click.UsageError("--local-size goes with --local.")
    if request["cache_up_to"] is not None and not stream:
        raise click.UsageError("--cache-up-to goes with --stream.")
    if resume and not request["outputs"]:
        raise click.UsageError("--resume goes with --output.")
    if not shutil.which(command[0]):  # Fail now, not after an hour of waiting for the data.
        exists = os.sep in command[0] and os.path.exists(command[0])
        print_error(f"{command[0]}: " + ("it is not executable." if exists else "no such command. Check PATH."))
        sys.exit(NOT_EXECUTABLE if exists else NOT_FOUND)
    for number in child.FORWARDED_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda received, _: sys.exit(128 + received))
    lease, output_folders, exit_code = None, None, WARMSET_FAILED
    try:
        hub, fingerprint = Hub(), Fingerprint(command, request, dependencies)
        if reuse and _reuse(hub, fingerprint.value, fingerprint.nodes, request):
            return
        output_folders = Outputs(hub, request["outputs"], scratch) if request["outputs"] else None
        before_fill = partial(inputs.require_readable, hub, stream=stream, local=local)
        lease = Lease(hub, command=command, before_fill=before_fill, **request)
        with ExitStack() as stack:
            folders = inputs.folders(stack, hub, lease, stream=stream, local=local, local_size=local_size)
            variables = {variable_name(alias): path for alias, path in folders.items()}
            if output_folders:
                output_folders.create(lease, command, request, print_message if resume else None)
                variables |= {
                    variable_name(alias, "OUTPUT"): str(path) for alias, path in output_folders.folders.items()
                }
            try:
                environment = {**os.environ, **variables, "WARMSET_RUN_ID": str(lease.run_id)}
                lease_seconds = lease.started["lease_seconds"]
                lease.reads.watch_program(folders.values(), in_this_process=False)
                exit_code, lease.signals = child.run(command, environment, lease_seconds, lease.kill_report_command())
                lease.reads.end()
            except OSError as error:
                print_error(error)
                exit_code = NOT_EXECUTABLE
            # An earlier attempt may have written part of a resumed output, with other code.
            is_reusable = exit_code == 0 and not (output_folders and output_folders.resumed)
            if is_reusable and fingerprint.is_current():
                lease.fingerprint = fingerprint.value
            elif is_reusable:
                print_message(f"Warning: a --dep file changed meanwhile, so run {lease.run_id} will not be reused.")
            if output_folders and exit_code == 0:  # The inputs are still mounted, since an output may link to them.
                # From here on a failure leaves the node unfinished, so that `warmset publish` can resume.
                outputs, publishing_lease = output_folders, lease
                output_folders, lease, exit_code = None, None, WARMSET_FAILED
                child.unblock_signals()
                outputs.publish(publishing_lease, folders.values(), print_message, print_message)
                exit_code = 0
    except (WarmsetError, OSError) as error:
        print_error(error)
    except SystemExit as signalled:
        exit_code = int(signalled.code or WARMSET_FAILED)
    finally:
        if lease:
            lease.finish(exit_code)
        if output_folders:
            output_folders.abandon(print_message)
    sys.exit(exit_code)


def _reuse(hub: Hub, fingerprint: str, nodes: int, request: dict[str, Any]) -> bool:
    """Return whether an earlier run has done this one's work, and say which."""
    asked = {name: request[name] for name in ("data", "outputs", "experiment", "like")}
    found = hub.post("runs/reuse/", fingerprint=fingerprint, nodes=nodes, **asked)
    if found["run"]:
        outputs = "".join(
            f"\nOutput {alias} is {ref}"
            + (", a new version with that run's files." if alias in found["reverted"] else ".")
            for alias, ref in found["outputs"].items()
        )
        print_message(f"Reused run {found['run']}, so the command was skipped.{outputs}")
    return bool(found["run"])


@click.command()
@click.argument("folder", type=click.Path(readable=False, path_type=Path))
@prints_result
def publish(folder: Path) -> Result:
    """Resume the upload of a run's output.

    The error that stopped the upload names FOLDER.

    \b
    Example:
      warmset publish /tmp/warmset-output-k3x9
    """
    ended = CommandClient().publish(folder)
    return Result(ended, [output.ref for output in ended.outputs.values() if output.ref])


@click.command()
@click.argument("run_id", metavar="[ID]", type=_parse_run_id, required=False)
@click.option("-n", "--limit", type=click.IntRange(1), default=20, show_default=True, help="How many runs to list.")
@click.option("--leasing", metavar="REF", help="Only list runs that lease this version.", shell_complete=complete.refs)
@prints_result
def runs(run_id: int | None, limit: int, leasing: str | None) -> Result:
    """List recent runs, or show one run.

    The list has the versions that each run read and made. With ID, show that run in detail.

    \b
    Examples:
      warmset runs --limit 5
      warmset runs 42
    """
    if run_id:
        found = CommandClient().runs(run_id)
        return Result(found, _run_lines(found.to_dict()))
    columns = {
        "RUN": lambda row: row["id"],
        "STATE": _outcome,
        "EXPERIMENT": lambda row: row["experiment"],
        "STARTED": lambda row: local_time(row["started_at"]),
        "WAITED": _wait,
        "READ": lambda row: row.get("reads") and _text.size(row["reads"]["bytes"]) + "*" * row["reads"]["whole_node"],
        "BLOCKED": lambda row: _blocked(row.get("reads") or {}),
        "BY": lambda row: row["user"],
        "DATA": lambda row: " ".join(f"{alias}={item['ref']}" for alias, item in row["data"].items()),
        "OUTPUTS": lambda row: " ".join(output["ref"] for output in row["outputs"].values() if output["ref"]),
    }
    rows = [run.to_dict() for run in CommandClient().runs(limit=limit, leasing=leasing)]
    result = listing(rows, columns, f"No run that you may see leases {leasing}." if leasing else "No runs.")
    causes = [f"Run {row['id']}: {shorten(' '.join(cause), 240)}" for row in rows if (cause := _cause(row))]
    measured = [row for row in rows if row.get("reads")]
    notes = [*causes, *(f"Run {row['id']}: {row['reads']['advice']}" for row in measured if row["reads"]["advice"])]
    notes += [f"* {_WHOLE_NODE}"] * any(row["reads"]["whole_node"] for row in measured)
    return result._replace(lines=[*result.lines, *[""] * bool(notes), *notes])


@click.command()
@click.argument("run_id", metavar="ID", type=_parse_run_id)
@prints_result
def end(run_id: int) -> Result:
    """End a stuck run, and release its leases.

    A node that waits for data gives up. A command that has started is not stopped, but publishes no output.

    \b
    Example:
      warmset end 42
    """
    return Result(CommandClient().end(run_id), [f"Run {run_id} is ended, and its leases are released."])


def _wait(run: dict[str, Any]) -> str | None:
    """Return how long a run waited, whether or not it got its data."""
    seconds = run.get("gave_up_after_seconds") if run["waited_seconds"] is None else run["waited_seconds"]
    return None if seconds is None else _text.duration(seconds)


def _cause(run: dict[str, Any]) -> list[str]:
    """Return the lines that say why a run failed. The first names the job, if a fill failed."""
    if not (error := run.get("error")):
        return []
    first, *rest = error["detail"].split("\n")
    return [f"Its fill, job {error['job']}, failed. {first}" if error["job"] else first, *rest]


def _run_lines(run: dict[str, Any]) -> list[str]:
    facts = {
        "experiment": run["experiment"],
        "cluster": run["cluster"],
        "started": local_time(run["started_at"]),
        "waited": _wait(run),
        "finished": local_time(run["finished_at"]),
        "data": " ".join(f"{alias}={item['ref']}" for alias, item in run["data"].items()),
        **_read_facts(reads := run.get("reads") or {}),
        "outputs": " ".join(
            f"{alias}={item['ref'] or item['dataset']} ({item['state']})" for alias, item in run["outputs"].items()
        ),
        **provenance_of(run),
    }
    heading = f"Run {run['id']} of {run['user']}: {_outcome(run)}"
    down = sorted({item["cache"] for item in run["data"].values() if item["cache_down"] and not run["finished_at"]})
    waits = [(item["progress"] or {}).get("waiting_for") for item in run["data"].values() if run.get("waiting")]
    notes = [*_cause(run), *(f"Cache {name} is down." for name in down), *"\n".join(filter(None, waits)).splitlines()]
    notes += filter(None, [_WHOLE_NODE * reads.get("whole_node", False), reads.get("advice")])
    return [heading, *(f"  {name:10} {value}" for name, value in facts.items() if value), *notes]


def _read_facts(reads: dict[str, Any]) -> dict[str, str | None]:
    if not reads:
        return {}
    origins = [f"{_text.size(reads[name]['bytes'])} from the {name}" for name in ("node", "cache", "lake")]
    packed = f" ({reads['packed_files']:,} from packs)" if reads["packed_files"] else ""
    share = _blocked(reads)
    return {
        "read": f"{_text.count(reads['files'], 'file')}{packed}: {', '.join(origins)}",
        "blocked": share and f"{share} of its time",
    }


def _blocked(reads: dict[str, Any]) -> str | None:
    return None if reads.get("blocked_share") is None else f"{reads['blocked_share']:.0%}"


def provenance_of(run: dict[str, Any]) -> dict[str, str]:
    """Return what a run recorded about its program, as labelled lines of text."""
    return {
        "command": shlex.join(run["command"]),
        "commit": run["git_commit"] + " with changes" * run["git_dirty"],
        "hosts": ", ".join(run["hosts"]),
        "params": " ".join(f"{name}={value}" for name, value in run["params"].items()),
    }


def _outcome(run: dict[str, Any]) -> str:
    if run.get("waiting"):
        return "waiting for data"
    if run["state"] == "succeeded" and run["exit_code"] is None:
        return "ended"  # No exit code was reported.
    outcome = f"{run['state']} ({run['exit_code']})" if run["exit_code"] else str(run["state"])
    return f"{outcome} after {', '.join(run['signals'])}" if run.get("signals") else outcome


COMMANDS = [bind, run, publish, runs, end]
