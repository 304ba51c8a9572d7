"""Working out from Slurm's variables which run a task belongs to."""

import hashlib
import json
import os
from typing import Any

# `warmset sbatch` sets this to JOB_ID:RUN_ID. Child jobs inherit it, and the job id lets them ignore it.
JOB_RUN = "WARMSET_JOB_RUN"


def join_fields(request: dict[str, Any]) -> dict[str, Any]:
    """Return the request fields that make the tasks of one Slurm job join one run, unless they have a key."""
    variables = os.environ
    if request.get("key") or not (job := variables.get("SLURM_JOB_ID")):
        return {}
    fields: dict[str, Any] = {"within": number(variables.get(JOB_RUN, "").removeprefix(f"{job}:"))}
    if fields["within"] and "SLURM_ARRAY_JOB_ID" not in variables:  # An array's jobs share the run, and restart alone.
        fields |= {"restarts": n} if (n := number(variables.get("SLURM_RESTART_COUNT"))) else {}
    tasks = number(variables.get("SLURM_STEP_NUM_TASKS")) or 1
    if request.get("outputs"):
        if (nodes := request.get("nodes") or tasks) == 1:
            return fields
        fields["nodes"] = nodes
    # A job may have several stages, so the key also depends on what each one requests.
    asked = [request.get(name) or None for name in ("data", "outputs", "experiment", "cluster", "like", "params")]
    asked += [request["cache_up_to"]] if request.get("cache_up_to") else []
    place = [variables.get(f"SLURM_{name}") for name in ("CLUSTER_NAME", "STEP_ID", "RESTART_COUNT")]
    digest = hashlib.sha256(json.dumps([place, asked], sort_keys=True, default=str).encode()).hexdigest()
    # `late` allows joining a run that has ended. Outside a parallel step, such a caller is the next command, which
    # needs a new run because tags may have moved.
    return fields | {"key": f"slurm-{job[:40]}-{digest[:12]}", "late": tasks > 1 or "nodes" in fields}


def number(text: str | None) -> int | None:
    """Return the text as a non-negative integer, or None if it is not one."""
    return int(text) if text and text.isascii() and text.isdigit() else None
