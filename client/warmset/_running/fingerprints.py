"""What `run --reuse` compares: a hash of a command, its parameters and the files that it depends on."""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from warmset._errors import client_error
from warmset._hashes import sha256_of
from warmset._running import ranks, slurm_env

_IGNORED = {"__pycache__", ".git", ".ipynb_checkpoints"}  # Running or committing the code changes these.
_ARRAY_BOUNDS = ("SLURM_ARRAY_TASK_MIN", "SLURM_ARRAY_TASK_MAX", "SLURM_ARRAY_TASK_STEP")


class Fingerprint:
    """It is taken before anything is redacted, so two commands that differ only in a secret are different."""

    def __init__(self, command: Sequence[str], request: Mapping[str, Any], dependencies: Sequence[str]) -> None:
        joining = {**request, **slurm_env.join_fields(dict(request))}
        # How many callers a run must have had. One that has ended may still lack its slower ranks.
        self.nodes: int = joining["nodes"] or (ranks.launcher_size() if joining["key"] else 1)
        self._fixed = [list(command), sorted(request["params"].items()), self.nodes, _share_of_work(joining)]
        self._dependencies = sorted(set(map(os.path.normpath, dependencies)))
        try:
            self.value = self._compute()
        except OSError as error:
            detail = f"--dep {error.filename}: {error.strerror}. Name a file or folder that the command depends on."
            raise client_error(detail, "invalid_usage") from None

    def is_current(self) -> bool:
        """Return whether the dependencies are as they were. If not, nobody knows which the command has used."""
        with suppress(OSError):
            return self._compute() == self.value
        return False

    def _compute(self) -> str:
        digest = hashlib.sha256(json.dumps(self._fixed).encode())
        for dependency in self._dependencies:
            for file in _files_of(dependency):
                # Only the last name of an absolute path counts, so that another checkout of the code is equal.
                name = os.path.relpath(file, os.path.dirname(dependency)) if os.path.isabs(file) else file
                digest.update(json.dumps([name, sha256_of(file)]).encode())
        return digest.hexdigest()


def _share_of_work(request: Mapping[str, Any]) -> list[str]:
    """Return what tells apart tasks that have one command, and learn their work from a variable.

    The nodes of one run must agree on it, so for them it says only which tasks there are.
    """
    size, nodes = ranks.launcher_size(), request["nodes"] or 1
    if not request["key"]:
        return list(filter(None, [ranks.current_rank(None), str(size) * (size > 1)]))
    hosts, tasks = (slurm_env.number(os.environ.get(f"SLURM_{n}")) or 1 for n in ("JOB_NUM_NODES", "ARRAY_TASK_COUNT"))
    if nodes <= max(size, hosts) or nodes < tasks:  # The run lies within one task.
        return ranks.task_indexes()
    return [os.environ[name] for name in _ARRAY_BOUNDS if name in os.environ]


def _files_of(path: str) -> Iterator[str]:
    if not os.path.isdir(path):
        if os.path.exists(path) and not os.path.isfile(path):
            raise OSError(0, "it is neither a file nor a folder", path)
        yield path
        return
    for name in sorted(set(os.listdir(path)) - _IGNORED):
        yield from _files_of(os.path.join(path, name))
