"""The objects that `warmset.Client` returns.

Each is a snapshot, and read-only. Sizes are in bytes, and times are ISO 8601 text. `to_dict()` returns every field
that the hub sent, also those that are not attributes here.
"""

from warmset._errors import client_error
from warmset._record import Record

__all__ = [
    "Amount",
    "Card",
    "Change",
    "ClusterRank",
    "Dataset",
    "Diff",
    "Edge",
    "Eviction",
    "Experiment",
    "Failure",
    "FileInfo",
    "Follow",
    "KeptVersion",
    "LeftPath",
    "Lineage",
    "ListedPlacement",
    "NewS3Key",
    "NewVersion",
    "Packing",
    "Packs",
    "Part",
    "Pin",
    "Placement",
    "PlannedEviction",
    "Price",
    "Progress",
    "PushPlan",
    "PushedVersion",
    "Reads",
    "RenamedDataset",
    "Report",
    "ReportLine",
    "RevertedVersion",
    "RowChange",
    "Rule",
    "RunInfo",
    "RunOutput",
    "S3Key",
    "SeedReport",
    "Sharing",
    "Side",
    "SweepExperiment",
    "TableDiff",
    "UntaggedVersion",
    "Verification",
    "VersionInfo",
    "WarmPlan",
    "WorkingCopy",
]


class Dataset(Record):
    """A dataset. The last four attributes describe its latest version, and are None if it has none."""

    name: str
    public: bool
    latest: str | None
    files: int | None
    bytes: int | None
    updated_at: str | None


class VersionInfo(Record):
    """A version, as the catalog lists it."""

    ref: str
    number: int
    digest: str
    files: int
    bytes: int
    tags: list[str]
    protected_tags: list[str]
    message: str
    origin: str
    created_by: str
    created_at: str


class UntaggedVersion(VersionInfo):
    """The version that had a tag. `warnings` name the rules that now find no version."""

    warnings: list[str]


class RevertedVersion(VersionInfo):
    """The outcome of a revert. `created` is false if the latest version had the same files."""

    created: bool


class RenamedDataset(Record):
    """A dataset's new name, and the earlier ones, which keep naming it."""

    dataset: str
    former_names: list[str]


class Side(Record):
    """One side of a split. After a dry run, `ref`, `digest` and `created` are None.

    `classes` counts its samples by the column `classes_by`. It is empty for one class, or more than 50.
    """

    ref: str | None
    digest: str | None
    created: bool | None
    dataset: str
    share: float
    files: int
    bytes: int
    samples: int
    rows: int | None
    file_columns: list[str]
    classes_by: str
    classes: dict[str, int]
    warnings: list[str]


class NewVersion(Record):
    """The outcome of an import, push or subset. `created` is false if the latest version had the same files."""

    ref: str
    digest: str
    files: int
    bytes: int
    created: bool
    warnings: list[str]
    skipped: int
    skipped_paths: list[str]


class PushedVersion(NewVersion):
    """The outcome of a push. From a working copy, `parent` is the version that it held.

    If others had pushed since, `merged` is the newer version that the changes were applied to.
    """

    sent_bytes: int
    excluded: int
    parent: str | None
    merged: str | None


class PushPlan(Record):
    """What a push would send and remove. The lists of excluded and skipped paths hold only the first few."""

    dataset: str
    files: int
    bytes: int
    paths: list[str]
    removed: list[str]
    parent: str | None
    warnings: list[str]
    excluded: int
    excluded_paths: list[str]
    skipped: int
    skipped_paths: list[str]


class WorkingCopy(Record):
    """A folder that `get` has made or updated. It can be passed to `Path` and the like as that folder.

    `files` and `bytes` count the selected files. `kept` is the number of paths in which your changes stayed.
    """

    ref: str
    digest: str
    path: str
    files: int
    bytes: int
    left_out: int
    written: int
    removed: int
    fetched_bytes: int
    kept: int
    warnings: list[str]

    def __fspath__(self) -> str:
        return self.path


class KeptVersion(Record):
    """A version whose files are now all in the hub's store."""

    ref: str
    digest: str
    files: int
    bytes: int


class FileInfo(Record):
    """A file of a version. After an import from a bucket, `sha256` is None until the first fill."""

    path: str
    size: int
    sha256: str | None


class Change(Record):
    """A file that differs between two versions. `kind` is "added", "removed" or "changed"."""

    kind: str
    path: str
    old_size: int | None
    new_size: int | None


class RowChange(Record):
    """A row that differs, with its cells in each version that has it."""

    kind: str
    old: list[str] | None
    new: list[str] | None


class TableDiff(Record):
    """The rows that differ in a table. `rows` has the first 100. If they were not compared, `problem` says why.

    `key` is the column that identifies a row. Without one, a changed row counts as removed and added.
    """

    path: str
    key: str | None
    columns: list[str]
    added_columns: list[str]
    removed_columns: list[str]
    added: int
    removed: int
    changed: int
    rows: list[RowChange]
    problem: str


class Diff(Record):
    """The difference between two versions. The counts cover every file, also if `changes` was limited.

    Files of equal size that have no hash yet count as `not_compared`. Warming the versions in `unhashed` settles them.
    """

    old: str
    new: str
    added: int
    removed: int
    changed: int
    not_compared: int
    not_compared_paths: list[str]
    unhashed: list[str]
    changes: list[Change]
    tables: list[TableDiff]


class Card(Record):
    """A dataset's description, in Markdown. `revision` is 0 if it never had one."""

    text: str
    revision: int


class Follow(Record):
    """An import that repeats on a schedule. `problem` says why the last one failed."""

    dataset: str
    origin: str
    every_seconds: int
    user: str
    version: str
    checked_at: str
    due_at: str
    problem: str


class Sharing(Record):
    """Who may read a dataset, besides its team."""

    dataset: str
    public: bool
    teams: list[str]
    group: int | None
    cautions: list[str]


class S3Key(Record):
    """A key for the hub's S3 endpoint, without its secret."""

    access_key_id: str
    name: str
    user: str
    created_at: str
    expires_at: str | None
    last_used_at: str | None


class NewS3Key(S3Key):
    """A key that was just created. Its secret is never shown again, and is not in its `repr`."""

    endpoint: str
    secret_access_key: str

    def __repr__(self) -> str:
        return f"NewS3Key(access_key_id={self.access_key_id!r}, endpoint={self.endpoint!r})"


class Failure(Record):
    """Why background work failed. `code` is one of those that `WarmsetError` can have."""

    code: str
    detail: str


class Progress(Record):
    """How far a fill has come."""

    done_files: int
    total_files: int | None
    done_bytes: int
    total_bytes: int | None
    fetched_bytes: int
    bytes_per_second: float | None
    seconds_left: float | None
    waiting_for: str


class Pin(Record):
    """A person's hold on a placement."""

    user: str
    reason: str
    until: str | None


class LeftPath(Record):
    """A file of a seed folder that a fill did not take, or could not move."""

    path: str
    reason: str


class SeedReport(Record):
    """What a fill took from its seed folder, what it fetched instead, and what it left there unused.

    The figures are final once `done` is true. `note` says why the folder was not read, used or cleared, if so.
    """

    folder: str
    moved: bool
    taken_files: int
    taken_bytes: int
    moved_files: int
    moved_bytes: int
    cached_files: int
    cached_bytes: int
    fetched_files: int
    fetched_bytes: int
    left_files: int
    left_bytes: int
    left_paths: list[LeftPath]
    unmoved_paths: list[LeftPath]
    done: bool
    note: str


class Part(Record):
    """The first files of a version, which are all that a cache holds for readers that set `cache_up_to`."""

    files: int
    bytes: int


class Packs(Record):
    """A placement's small files as packs. `state` is "waiting", "building", "ready", "failed" or "removing".

    `bytes` is the space that they take beside the plain files.
    """

    state: str
    files: int
    bytes: int
    damaged: bool
    progress: Progress | None
    error: Failure | None


class Packing(Record):
    """Whether every warm and run of a dataset also asks for packs."""

    dataset: str
    packed: bool


class Placement(Record):
    """One version on one cache. Once it is ready, it can be passed to `open`, `Path` and the like as its folder.

    `state` is "queued", "filling", "ready", "evicting", "evicted" or "failed". `path` is None until it is ready.
    It is `available` if it is ready and its cache is up. One that has a `part` becomes "partial" instead of "ready".
    """

    ref: str
    digest: str
    files: int
    bytes: int
    cache: str
    cluster: str
    state: str
    path: str | None
    fetched_bytes: int
    kept_bytes: int
    cache_down: bool
    cache_problem: str
    available: bool
    damaged: bool
    last_copy: bool
    progress: Progress | None
    error: Failure | None
    seed: SeedReport | None
    part: Part | None
    packs: Packs | None
    pins: list[Pin]
    last_used_at: str
    stale_at: str | None

    def __fspath__(self) -> str:
        if self.path is None:
            raise client_error(f"{self.ref} is {self.state}, so it has no folder. Warm it with wait=True.", "not_ready")
        return self.path


class ListedPlacement(Placement):
    """A row of `status`. `may_go_early` says why it may be evicted before `stale_at`, or is empty."""

    may_go_early: str


class PlannedEviction(Record):
    """A version that a fill would evict. `ref` is None if you may not read it."""

    ref: str | None
    reason: str
    frees_bytes: int


class LaterEviction(PlannedEviction):
    """A version that would be evicted later, `at` this time, unless it is used."""

    at: str


class WarmPlan(Record):
    """What warming a version would do. Unless `verdict` is "fits", `obstacle` says what is in the way.

    `packs_bytes` is the extra space for packs, or None if none were asked for.
    """

    ref: str
    cache: str
    bytes: int
    to_fetch_bytes: int
    packs_bytes: int | None
    verdict: str
    obstacle: str
    warning: str
    evict: list[PlannedEviction]
    later: list[LaterEviction]
    seed: SeedReport | None


class Eviction(Record):
    """A version that was removed from a cache."""

    ref: str
    cache: str
    state: str


class Verification(Record):
    """The paths that a check found damaged or repaired. `complete` is false if it stopped at too many."""

    ref: str
    cache: str
    files: int
    damaged: list[str]
    repaired: list[str]
    damaged_packs: int
    repaired_packs: int
    complete: bool
    advice: str


class ClusterRank(Record):
    """How much of some versions a cluster has. If it is `ready`, a run there starts at once."""

    cluster: str
    ready: bool
    usable: bool
    bytes: int
    cached_bytes: int
    missing_bytes: int
    free_bytes: int
    caches_down: list[str]


class Rule(Record):
    """A rule that keeps whichever version `ref` names cached on a cluster."""

    ref: str
    cluster: str
    user: str
    version: str | None
    state: str | None
    cache_down: bool
    cancelled: bool
    problem: str


class Experiment(Record):
    """An experiment. `data` has its references by alias, as they were given.

    `missing` has the cause for each alias that must be bound again. `state` is that of the input furthest from ready.
    """

    name: str
    cluster: str | None
    data: dict[str, str]
    state: str
    missing: dict[str, str]
    warnings: list[str]
    archived_at: str | None


class SweepExperiment(Record):
    """One experiment of a sweep, with its placements by alias."""

    experiment: str
    cluster: str
    data: dict[str, Placement]


class RunOutput(Record):
    """An output of a run. `ref` is None until it is published."""

    dataset: str
    state: str
    ref: str | None
    error: Failure | None


class RunFailure(Failure):
    """Why a run failed. `job` is the id of the fill that it waited for, if that failed."""

    job: int | None


class Amount(Record):
    """A number of files, and their size."""

    files: int
    bytes: int


class Reads(Record):
    """What a run has read, and from where. `blocked_share` is from 0 to 1, or None if its reads were not timed.

    With `whole_node`, the figures are those of NFS mounts, and include other programs' reads.
    """

    files: int
    bytes: int
    node: Amount
    cache: Amount
    lake: Amount
    packed_files: int
    blocked_share: float | None
    whole_node: bool
    advice: str


class RunInfo(Record):
    """The record of a run. `data` and `outputs` are keyed by alias. While it is `waiting`, its state is "running"."""

    id: int
    state: str
    waiting: bool
    error: RunFailure | None
    experiment: str | None
    cluster: str
    user: str
    data: dict[str, Placement]
    outputs: dict[str, RunOutput]
    command: list[str]
    params: dict[str, str]
    git_commit: str
    git_dirty: bool
    hosts: list[str]
    exit_code: int | None
    waited_seconds: float | None
    gave_up_after_seconds: float | None
    reads: Reads | None
    started_at: str
    finished_at: str | None


class Price(Record):
    """The prices of egress and storage from one hour on. A GB is 10^9 bytes, and a month is 730 hours."""

    since: str
    currency: str
    egress_per_gb: float
    storage_per_gb_month: float


class ReportLine(Record):
    """The totals of one team, dataset or cache. The costs are None until an administrator has set prices."""

    name: str
    removed: bool
    byte_hours: float
    average_bytes: int
    fetched_bytes: int
    egress_bytes: int
    saved_bytes: int
    hits: int
    misses: int
    hit_rate: float | None
    waited_seconds: float
    storage_cost: float | None
    egress_cost: float | None
    cost: float | None
    saved_cost: float | None


class Report(Record):
    """Totals for a period. `prices` are those that apply in it."""

    by: str
    since: str
    until: str
    currency: str | None
    prices: list[Price]
    rows: list[ReportLine]
    total: ReportLine


class Edge(Record):
    """One step of lineage: `child` was made from `parent`, by the run with the id `run` if there was one.

    A subset's `recipe` has its options, and `recipe_text` the same as on the command line.
    """

    parent: str
    child: str
    how: str
    run: int | None
    recipe: dict[str, object] | None
    recipe_text: str


class Lineage(Record):
    """What a version was made from, and what was made from it. `complete` is false if there is more, further away."""

    ref: str
    parents: list[str]
    children: list[str]
    hidden_parents: int
    runs: list[RunInfo]
    edges: list[Edge]
    complete: bool
