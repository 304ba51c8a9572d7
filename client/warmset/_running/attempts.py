"""Finding the output folder that an earlier attempt of the same job left, for `--resume`.

Each folder has a file that says whose work it holds. A living attempt has a lock on that file.
"""

import fcntl
import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

PREFIX = "warmset-output-"
ATTEMPT_FILE = ".warmset-attempt.json"
_FORMAT = 1
_DIFFERENCES = {
    "inputs": "other input versions. To use those again, give --like {run}",
    "params": "other parameters",
    "key": "another --key",
    "command": "another command. Attempts with the same --key may differ in that, unless they are nodes with no rank",
    "rank": "another rank",
}


class Attempt(NamedTuple):
    root: Path
    run: int
    job: dict[str, str]


def describe(**facts: Any) -> dict[str, str]:
    """Return what identifies a job. The facts are hashed, since a command may hold a secret."""
    return {name: hashlib.sha256(json.dumps(fact, sort_keys=True).encode()).hexdigest() for name, fact in facts.items()}


def record(root: Path, run: int, job: Mapping[str, str], held: IO[str] | None = None) -> IO[str]:
    """Say whose work the folder holds, and return the locked file. `held` is that file, if it is locked already."""
    file = held or (root / ATTEMPT_FILE).open("w")
    fcntl.flock(file, fcntl.LOCK_EX)
    file.seek(0)
    json.dump({"format": _FORMAT, "run": run, "job": job}, file)
    file.truncate()
    file.flush()
    os.fsync(file.fileno())
    return file


def lock(attempt: Attempt) -> IO[str] | None:
    """Return the attempt's file, locked, or None if the attempt is alive or has just gone."""
    with suppress(OSError):
        file = (attempt.root / ATTEMPT_FILE).open("r+")
        with suppress(OSError):
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if os.fstat(file.fileno()).st_nlink:
                return file
        file.close()
    return None


def with_same_outputs(scratch: Path, job: Mapping[str, str]) -> list[Attempt]:
    """Return this user's attempts that have written something for the same outputs, the latest first."""
    found = [each for each in _attempts_in(scratch) if each.job.get("outputs") == job["outputs"]]
    return sorted(found, key=lambda each: -each.run)


def difference(attempt: Attempt, job: Mapping[str, str]) -> str | None:
    differing = (text for name, text in _DIFFERENCES.items() if attempt.job.get(name) != job[name])
    return next((text.format(run=attempt.run) for text in differing), None)


def _attempts_in(scratch: Path) -> Iterator[Attempt]:
    for root in scratch.glob(f"{PREFIX}*"):
        with suppress(OSError, ValueError, KeyError, TypeError):
            if root.lstat().st_uid != os.getuid():  # Anyone can make a folder in /tmp.
                continue
            saved = json.loads((root / ATTEMPT_FILE).read_bytes())
            if saved["format"] == _FORMAT and any(root.glob("*/*")):
                yield Attempt(root, int(saved["run"]), dict(saved["job"]))
