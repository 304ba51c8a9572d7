"""`warmset.run`, which runs one stage of a pipeline from Python."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Run:
    """The run that `warmset.run` yields. Each mapping is keyed by alias.

    Attributes:
        data: The inputs' folders, which are read-only.
        refs: The inputs, as `team/name@vN`.
        outputs: The folders to write into. They are empty, unless the run resumes.
        published: After the block, the new versions. It is empty if other nodes have yet to finish.

    Example:
        with warmset.run(data={"train": "vision/pets"}) as run:
            print(run.id, run.refs["train"], run.data["train"])
    """

    id: int
    data: dict[str, Path]
    refs: dict[str, str]
    outputs: dict[str, Path]
    published: dict[str, str] = field(default_factory=dict)


@contextmanager
def run(
    *,
    data: Mapping[str, str] | None = None,
    outputs: Mapping[str, str] | None = None,
    params: Mapping[str, Any] | None = None,
    like: int | None = None,
    cluster: str | None = None,
    experiment: str | None = None,
    key: str | None = None,
    nodes: int | None = None,
    lease: str | None = None,
    scratch: str | os.PathLike[str] | None = None,
    progress: bool = True,
    resume: bool = False,
) -> Iterator[Run]:
    """Run one stage of a pipeline: cache and lease its inputs, and publish its outputs if the block succeeds.

    Args:
        data: The inputs' references, by alias.
        outputs: The datasets (`team/name`) to publish to, by alias.
        params: Values to record with the run, as text.
        like: The id of an earlier run, whose exact inputs are used.
        cluster: The same as for `use`, as are `experiment`, `key`, `lease` and `progress`.
        nodes: How many callers have this `key`. Publishing waits for all of them.
        scratch: Where to make the output folders. The default is `$WARMSET_SCRATCH`, or else the temporary folder.
        resume: Start the output folders with what this job's last unfinished attempt left under `scratch`.

    Raises:
        WarmsetError: An input cannot be found or cached, or the outputs were not published. In the second case the
            message says where they are.

    Example:
        with warmset.run(data={"raw": "vision/pets"}, outputs={"clean": "vision/pets-clean"}) as run:
            resize(run.data["raw"], run.outputs["clean"])
        print(run.published["clean"])
    """
    from warmset._http import Hub
    from warmset._running.lease import Lease, log
    from warmset._running.nfs_mounts import require_mounted

    info, warn = partial(log.info, "warmset: %s"), partial(log.warning, "warmset: %s")
    hub, run_lease, exit_code = Hub(), None, 1
    output_folders = None
    if outputs:
        from warmset._running import handled_signals
        from warmset._running.outputs import Outputs

        output_folders = Outputs(hub, outputs, scratch)
    try:
        request: dict[str, Any] = {
            "data": dict(data or {}),
            "outputs": dict(outputs or {}),
            "params": params,
            "like": like,
            "before_fill": require_mounted,
        }
        run_lease = Lease(hub, cluster=cluster, experiment=experiment, key=key, nodes=nodes, lease=lease, **request)
        folders = {alias: Path(folder) for alias, folder in run_lease.folders(progress=progress).items()}
        if output_folders:
            job = {"key": key, "nodes": nodes, "params": params}
            output_folders.create(run_lease, sys.orig_argv, job, warn if resume else None)
        refs = {alias: item["ref"] for alias, item in run_lease.inputs.items()}
        started = Run(run_lease.run_id, folders, refs, dict(output_folders.folders) if output_folders else {})
        run_lease.reads.watch_program(map(str, folders.values()), in_this_process=True)
        with handled_signals.recorded_in(run_lease.signals) if outputs else nullcontext():
            yield started
        exit_code = 0
    except SystemExit as exiting:
        exit_code = exiting.code % 256 if isinstance(exiting.code, int) else int(exiting.code is not None)
        raise
    finally:
        if not run_lease or run_lease.in_owner_process:
            if run_lease and output_folders and exit_code == 0:
                run_lease.reads.end()
                ended = output_folders.publish(run_lease, folders.values(), info, warn, progress=progress)
                started.published.update({alias: o["ref"] for alias, o in ended["outputs"].items() if o["ref"]})
            else:
                if run_lease:
                    run_lease.finish(exit_code)
                if output_folders:
                    output_folders.abandon(warn)
