import os
import re
import shutil
import signal
import sys
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Any

import click

from warmset import _text
from warmset._cli.output import Result, complain, listing, pairs, reported, say, when
from warmset._errors import WarmsetError
from warmset._http import Hub

OUR_FAILURE, NOT_EXECUTABLE, NOT_FOUND = 125, 126, 127


def _size(text: str) -> int:
    """The one size that the hub never hears of."""
    if not (match := re.fullmatch(r"(\d+(?:\.\d+)?) ?(?:([kmgtp])(i?))?b?", text.strip().lower(), re.ASCII)):
        raise click.BadParameter(f"write it like 500GB or 1.5TiB, not {text!r}.")
    return int(float(match[1]) * (1024 if match[3] else 1000) ** " kmgtp".index(match[2] or " "))


@click.command()
@click.argument("experiment")
@click.argument("data", metavar="ALIAS=REF...", nargs=-1, required=True, callback=pairs)
@click.option("--cluster", help="[default: the experiment's, else WARMSET_CLUSTER]")
@reported
def bind(experiment: str, data: dict[str, str], cluster: str | None) -> Result:
    """Bind an experiment (team/name) to versions and a cluster, and start warming them."""
    hub = Hub()
    bound = hub.post("experiments/", name=experiment, data=data, cluster=cluster, default_cluster=hub.settings.cluster)
    aliases = ", ".join(f"{alias}={ref}" for alias, ref in bound["data"].items())
    following = f"Next: warmset run --experiment {bound['name']} -- COMMAND"
    return Result(bound, [f"{bound['name']} reads {aliases} on cluster {bound['cluster']}.", following])


@click.command(context_settings={"allow_interspersed_args": False})
@click.option("--experiment", metavar="TEAM/NAME", help="Use its bindings, and record the run under it.")
@click.option("--data", metavar="ALIAS=REF", multiple=True, callback=pairs, help="Sets WARMSET_DATA_<ALIAS>.")
@click.option(
    "--output",
    "outputs",
    metavar="ALIAS=DATASET",
    multiple=True,
    callback=pairs,
    help="Sets WARMSET_OUTPUT_<ALIAS> to a folder, which becomes a version if COMMAND succeeds.",
)
@click.option(
    "--scratch",
    metavar="DIR",
    envvar="WARMSET_SCRATCH",
    help="For those folders. [default: WARMSET_SCRATCH, else TMPDIR]",
)
@click.option("--like", metavar="RUN", type=int, help="Use that run's exact inputs, though tags have moved.")
@click.option("--cluster", help="[default: the experiment's, else WARMSET_CLUSTER]")
@click.option("--param", "params", metavar="KEY=VALUE", multiple=True, callback=pairs, help="Recorded with the run.")
@click.option("--key", help="Callers with one key, such as the nodes of one job, join one run.")
@click.option("--nodes", type=click.IntRange(1), help="How many have that key. Publishing waits for all of them.")
@click.option("--lease", metavar="DURATION", help="How long the data is held if this goes silent. [default: 10m]")
@click.option("--stream", is_flag=True, help="Start at once: what is not ready yet is shown through FUSE.")
@click.option("--local", metavar="DIR", help="Also keep a copy on this node's own disk, for later runs too.")
@click.option("--local-size", metavar="SIZE", type=_size, help="For all copies in DIR. [default: half of its space]")
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
def run(
    command: tuple[str, ...],
    stream: bool,
    local: str | None,
    local_size: int | None,
    scratch: str | None,
    **request: Any,
) -> None:
    """Warm the data, hold it in the cache, and run COMMAND with its folders in the environment.

    It exits as COMMAND did, or with 125 if warmset itself failed.
    """
    from warmset import _child
    from warmset._cli import inputs
    from warmset._lease import Lease, variable_of
    from warmset._outputs import Outputs

    if local_size is not None and not local:
        raise click.UsageError("--local-size goes with --local.")
    if not shutil.which(command[0]):  # Better now than after an hour's fill.
        exists = os.sep in command[0] and os.path.exists(command[0])
        complain(f"{command[0]}: " + ("it is not executable." if exists else "no such command. Check PATH."))
        sys.exit(NOT_EXECUTABLE if exists else NOT_FOUND)
    for number in _child.PASSED_ON:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda received, _: sys.exit(128 + received))
    lease, made, exit_code = None, None, OUR_FAILURE
    try:
        hub = Hub()
        made = Outputs(hub, request["outputs"], scratch) if request["outputs"] else None
        lease = Lease(hub, command=command, **request)
        with ExitStack() as stack:
            folders = inputs.folders(stack, hub, lease, stream=stream, local=local, local_size=local_size)
            variables = {variable_of(alias): path for alias, path in folders.items()}
            if made:
                made.create()
                variables |= {variable_of(alias, "OUTPUT"): str(path) for alias, path in made.folders.items()}
            try:
                environment = {**os.environ, **variables, "WARMSET_RUN_ID": str(lease.run_id)}
                exit_code = _child.run(command, environment, lease.started["lease_seconds"], lease.report_command())
            except OSError as error:
                complain(error)
                exit_code = NOT_EXECUTABLE
        if made and exit_code == 0:
            # From here on a failure leaves the node open, for `warmset publish`.
            outputs, held = made, lease
            made, lease, exit_code = None, None, OUR_FAILURE
            _child.take_signals_again()
            outputs.publish(held, say, say)
            exit_code = 0
    except (WarmsetError, OSError) as error:
        complain(error)
    except SystemExit as signalled:
        exit_code = int(signalled.code or OUR_FAILURE)
    finally:
        if lease:
            lease.finish(exit_code)
        if made:
            made.abandon(say)
    sys.exit(exit_code)


@click.command()
@click.argument("folder", type=click.Path(readable=False, path_type=Path))
@reported
def publish(folder: Path) -> Result:
    """Resume the upload of a run's output. The error that stopped it names FOLDER."""
    from warmset import _outputs

    ended = _outputs.resume(Hub(), folder.absolute(), say)
    return Result(ended, [output["ref"] for output in ended["outputs"].values() if output["ref"]])


@click.command()
@click.option("-n", "--limit", type=click.IntRange(1), default=20, show_default=True)
@reported
def runs(limit: int) -> Result:
    """List recent runs, with the versions that they read and made."""
    columns = {
        "RUN": lambda row: row["id"],
        "STATE": _outcome,
        "EXPERIMENT": lambda row: row["experiment"],
        "STARTED": lambda row: when(row["started_at"]),
        "WAITED": lambda row: None if row["waited_seconds"] is None else _text.clock(row["waited_seconds"]),
        "BY": lambda row: row["user"],
        "DATA": lambda row: " ".join(f"{alias}={item['ref']}" for alias, item in row["data"].items()),
        "MADE": lambda row: " ".join(output["ref"] for output in row["outputs"].values() if output["ref"]),
    }
    return listing(islice(Hub().rows("runs/", limit=min(limit, 1000)), limit), columns, "No runs.")


def _outcome(run: dict[str, Any]) -> str:
    if run["state"] == "succeeded" and run["exit_code"] is None:
        return "ended"  # Nobody has said how.
    return f"{run['state']} ({run['exit_code']})" if run["exit_code"] else str(run["state"])


COMMANDS = [bind, run, publish, runs]
