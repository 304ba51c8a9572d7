"""Versions that are opened inside an MLflow run become its dataset inputs by themselves. This is for the others."""

import os

from warmset import _tracking
from warmset._errors import WarmsetError
from warmset._http import Hub

__all__ = ["log_inputs"]


def log_inputs(run_id: str | None = None) -> list[str]:
    """Log the inputs of the `warmset run` around this program, and every version that it has opened so far.

    Args:
        run_id: MLflow's. The default is the active run.

    Returns:
        The references that were logged. If the hub or MLflow cannot be reached, it warns and leaves those out.
    """
    versions = dict(_tracking.used)
    if outer := os.environ.get("WARMSET_RUN_ID"):
        try:
            versions |= {(alias, item["ref"]): item for alias, item in Hub().get(f"runs/{outer}/")["data"].items()}
        except WarmsetError as error:
            _tracking.log.warning("warmset: the inputs of run %s were not logged to MLflow. %s", outer, error)
    return sorted({ref for _, ref in versions}) if versions and _tracking.send(versions, run_id) else []
