"""Typed access to `Job.memo`, the JSON object in which one step of a job leaves data for later steps.

There is one class for each kind of job that has a memo. Its attributes are the JSON keys, which are stored in job rows
and so must keep their names. They are attributes, not keys of a TypedDict, because mypy accepts any key in `.get()`.
"""

from collections.abc import Sequence
from typing import Any, TypedDict


class _Memo:
    """A view that reads and writes the job's own dict, so `job.save()` stores what was assigned.

    A key that the row lacks reads as its class default. A key that this release does not know is left as it is.
    """

    def __init__(self, stored: Any) -> None:
        self.__dict__ = stored


class PeerCopy(TypedDict):
    """A ready copy of the version on another cache, which the fill reads in preference to the source."""

    cache: str  # The name of that cache.
    tree: str  # The copy's folder, as this cache's workers see it.


class MeasuredNeed(TypedDict):
    """How much space a fill needs. It is valid until the team's other placements on the cache change."""

    others: list[list[object]]  # Those placements when it was measured, from `accounting.basis_of`.
    # `holders`, and `packed` in Base64, as in a `Share` row. An earlier release stored a list, which is ignored.
    split: dict[str, Any]
    unknown: int  # The bytes of the files whose hashes are not known yet.


class Seed(TypedDict):
    """A folder to fill from. It is stored in the job's `args`."""

    folder: str  # As the cache's workers see it.
    move: bool
    source: int | None  # The id of the source that allows a copy from it.
    teams: list[int]  # The ids of the teams that were granted that source, who may see the fill's report.


class FillMemo(_Memo):
    """The memo of a `fill` job. A dry run (`preview`) uses one too, but saves it only if it has a seed."""

    # Set by the `plan` step.
    plan: int = 0  # The number of the attempt that wrote the plan file, which is in its name. 0 if there is none yet.
    hashed: bool = False  # Whether every file's hash was known when the fill was planned.
    side_file: str = ""  # The store key of the version's metadata file when the fill was planned.
    siblings: Sequence[int] = ()  # The ids of the same dataset's placements that the plan could reuse files from.
    peer: PeerCopy | None = None

    # Set by the `admit` step, and saved only if the fill has to wait for room.
    need: MeasuredNeed | None = None
    crowded: bool = False  # Whether the fill has had to wait for room.
    proven_at: float = 0  # The Unix time at which the fill last checked that its source is readable.

    # Set by the steps of a seed.
    seed_report: dict[str, Any] | None = None  # A `SeedReport`. It counts the files that are to be moved as moved.
    seed_kept_bytes: int = 0  # For a dry run: the part of the report's `fetched_bytes` that failed fills have kept.
    removing: bool = False  # Whether the version has been published, so that moved files may leave the seed.
    moved_files: int = 0  # How many have left it.
    moved_bytes: int = 0
    removal_problem: str = ""

    # Set by the `transfer` steps.
    faults: dict[str, Any] | None = None  # The files that the source could not give, from `Faults.saved`.
    failed_at: float = 0  # The Unix time at which the first of those files was recorded.
    local_bytes: int = 0  # What they fetched from a disk. It is counted only if the version has other sources too.


class VerifyMemo(_Memo):
    """The memo of a `verify` or `scrub` job."""

    ready_at: str = ""  # The placement's `ready_at` when the check began. It differs if the version was cached again.
    damaged: Sequence[Sequence[Any]] = ()  # The damaged files found so far, each as the fields of a manifest `Entry`.
    cut_short: bool = False  # Whether the check stopped early, because it found too many damaged files.
    handed_on: str | None = None  # The path after which the latest queued batch starts. Only `verify` sets it.


class RemoveMemo(_Memo):
    """The memo of a `remove` job, which deletes an evicted placement's files."""

    tree_taken: bool = False  # Whether the tree has left the export, so that only the `sweep` step remains.
