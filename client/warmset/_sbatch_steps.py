"""What the three jobs of `warmset sbatch` run. Queued jobs outlive an upgrade, so their arguments stay as they are."""

import os
import sys
import tempfile
from pathlib import Path

from warmset import _slurm
from warmset._cli import main
from warmset._cli.output import complain
from warmset._cli.runs import OUR_FAILURE
from warmset._errors import WarmsetError
from warmset._http import PATIENCE_WHILE_WAITING, Hub
from warmset._progress import Meter
from warmset._sbatch import MARK
from warmset._waiting import all_ready, polling


def stage(run_id: str) -> None:
    hub, route = Hub(), f"runs/{run_id}/"
    with Meter() as meter:
        for run in polling(hub, route, hub.post(route + "heartbeat/", patience=PATIENCE_WHILE_WAITING)):
            if not run["unfinished_nodes"]:
                raise WarmsetError(f"Run {run_id} has ended, so its data is no longer awaited.")
            if all_ready([*run["data"].values()], meter):
                break
    hub.post(route + "heartbeat/", patience=PATIENCE_WHILE_WAITING)  # The wait in the queue begins now.


def job(run_id: str, cluster: str, wrapper: str, *arguments: str) -> None:
    text = Path(wrapper).read_bytes().partition(MARK)[2]
    interpreter = os.fsdecode(text[2:].partition(b"\n")[0]).strip().split(None, 1)
    os.environ |= {_slurm.JOB_RUN: f"{os.environ['SLURM_JOB_ID']}:{run_id}", "WARMSET_CLUSTER": cluster}
    Hub().get(f"runs/{run_id}/", patience=PATIENCE_WHILE_WAITING)  # After hours in a queue, sit out a restart.
    with tempfile.TemporaryDirectory(prefix="warmset-") as folder:
        (script := Path(folder, "slurm_script")).write_bytes(text)
        main(["run", "--like", run_id, "--cluster", cluster, "--", *interpreter, str(script), *arguments])


def release(run_id: str) -> None:
    """The submission is the run's first node. Any other that is still open was killed, and with none it never ran."""
    hub, route = Hub(), f"runs/{run_id}/"
    run = hub.get(route, patience=PATIENCE_WHILE_WAITING)
    clean = run["nodes"] > 1 and run["unfinished_nodes"] == 1
    for _ in range(run["unfinished_nodes"]):
        hub.post(route + "finish/", exit_code=0 if clean else OUR_FAILURE, patience=PATIENCE_WHILE_WAITING)


if __name__ == "__main__":
    try:
        {"stage": stage, "job": job, "release": release}[sys.argv[1]](*sys.argv[2:])  # type: ignore[operator]
    except (WarmsetError, OSError) as error:
        complain(error)
        sys.exit(OUR_FAILURE)
