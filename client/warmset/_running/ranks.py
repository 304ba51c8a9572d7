"""This process's rank within its job, from the variables that launchers set."""

import math
import os

from warmset._running.slurm_env import number

_TASK_INDEX_VARIABLES = ("JOB_COMPLETION_INDEX", "SLURM_ARRAY_TASK_ID")
_RANK_AND_SIZE_VARIABLES = {
    "SLURM_PROCID": "SLURM_STEP_NUM_TASKS",
    "OMPI_COMM_WORLD_RANK": "OMPI_COMM_WORLD_SIZE",
    "PMI_RANK": "PMI_SIZE",
    "RANK": "WORLD_SIZE",
}


def current_rank(nodes: int | None) -> str:
    """Return the rank, or "" if it is unknown. Each nested launcher adds its own number, as in "1.3"."""
    numbers = task_indexes()
    sizes: list[int | None] = [None] * len(numbers)
    for name, size_name in _RANK_AND_SIZE_VARIABLES.items():
        # A batch script has SLURM_PROCID outside any step, so a rank needs a size. A user may set RANK without one.
        size = number(os.environ.get(size_name)) or (None if name == "RANK" else 1)
        if number(os.environ.get(name)) is not None and size != 1:
            numbers.append(os.environ[name])
            sizes.append(size)
    if nodes and None not in sizes and math.prod(filter(None, sizes)) < nodes:
        return ""  # Each of the launcher's tasks starts several nodes, which would share a rank.
    return ".".join(numbers)[:64]


def launcher_size() -> int:
    """Return how many tasks a launcher such as `srun` or `mpirun` has started, or 1."""
    launchers = (size for rank, size in _RANK_AND_SIZE_VARIABLES.items() if rank in os.environ)
    return max((number(os.environ.get(size)) or 1 for size in launchers), default=1)


def task_indexes() -> list[str]:
    """Return this task's index in a Slurm array or an indexed Kubernetes Job, if it is in one."""
    return [os.environ[name] for name in _TASK_INDEX_VARIABLES if number(os.environ.get(name)) is not None]


def launch_id() -> str:
    """Return an id for this attempt of an `srun` with several tasks, or "". Slurm restarts those tasks together."""
    if (number(os.environ.get("SLURM_STEP_NUM_TASKS")) or 1) == 1:
        return ""
    return ".".join(os.environ.get(f"SLURM_{name}", "0") for name in ("JOB_ID", "STEP_ID", "RESTART_COUNT"))[:64]


def is_retried_alone() -> bool:
    """Return whether the scheduler retries each task separately, and fails the job if one never succeeds."""
    return bool(task_indexes())
