from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_ALIAS = "data"


@contextmanager
def use(
    ref: str,
    *,
    cluster: str | None = None,
    experiment: str | None = None,
    key: str | None = None,
    lease: str | None = None,
    progress: bool = True,
) -> Iterator[Path]:
    """Cache a version near this machine, give its read-only folder, and hold it there until the block ends.

    Args:
        ref: `team/name`, with `@v3`, `@TAG` or `@sha256:DIGEST`, or alone for the latest version.
        cluster: Where to cache it. The default is the experiment's, else `WARMSET_CLUSTER`.
        experiment: `team/name`, to record the run under. What it is bound to is cached and held too.
        key: Callers with one key, such as the ranks of one job, join one run and get the same version.
        lease: How long the hub holds the data if this process goes silent, such as `"30m"`. The default is 10m.
        progress: Whether to show a fill's progress on stderr.

    Raises:
        WarmsetError: The version cannot be found or cached, or this machine has not mounted the cache.
    """
    from warmset._http import Hub
    from warmset._lease import Lease

    held = Lease(Hub(), data={_ALIAS: ref}, cluster=cluster, experiment=experiment, key=key, lease=lease)
    exit_code = 1
    try:
        yield Path(held.folders(progress=progress)[_ALIAS])
        exit_code = 0
    except SystemExit as leaving:
        exit_code = leaving.code % 256 if isinstance(leaving.code, int) else int(leaving.code is not None)
        raise
    finally:
        held.finish(exit_code)
