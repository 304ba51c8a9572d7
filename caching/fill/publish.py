"""The end of a fill: publishing its tree atomically, or removing it."""

import os
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from caching.errors import WarmsetError, quoted
from caching.fill.checkpoints import Checkpoints
from caching.fill.plan import paths_of
from caching.fill.workdir import WorkDir
from caching.io import disk
from caching.manifests.manifest import Manifest, with_hashes
from caching.manifests.paths import folders_of


def hashed_tables(workdir: WorkDir, plan: Manifest) -> Iterator[Any]:
    """Yield the plan's tables, with the hashes that the slices have found so far."""
    for number, table in enumerate(plan.tables()):
        if table["sha256"].null_count:
            table = with_hashes(table, list(map(Checkpoints(workdir, number).load().hashes.get, range(len(table)))))
        yield table


def claim_tree(workdir: WorkDir, attempt: int) -> Path:
    """Rename the tree to this attempt's own name, so that an earlier attempt that resumes has nothing to publish."""
    claimed = workdir.tree.with_name(f"{workdir.tree.name}.{attempt}")
    for holder, tree in workdir.hidden_trees().items():
        if holder < attempt:
            with suppress(FileNotFoundError):
                os.rename(tree, claimed)
    if claimed.is_dir():
        return claimed
    if _was_published(workdir):
        return workdir.published
    raise _damaged_error(workdir, "its folder")


def inspect_tree(workdir: WorkDir, tree: Path, files: Manifest) -> Iterator[tuple[str, int, int]]:
    """Check that each file is in the tree, and yield its SHA-256, size and inode."""
    prefix = f"{tree}/"

    def inspect(file: tuple[Any, ...]) -> tuple[str, int, int]:
        path, size, sha256 = file
        try:
            info = os.lstat(prefix + path)
        except FileNotFoundError:
            raise _damaged_error(workdir, quoted(path)) from None
        if not sha256 or info.st_size != size or not stat.S_ISREG(info.st_mode):
            raise _damaged_error(workdir, quoted(path))
        return sha256, size, info.st_ino

    return workdir.blobs.calls.map(inspect, files.columns("path", "size", "sha256"))


def publish(workdir: WorkDir, tree: Path, files: Manifest) -> None:
    if tree != workdir.published:
        if os.path.lexists(workdir.published):
            raise WarmsetError(
                "folder_in_the_way",
                f"{quoted(str(workdir.published))} exists, and this fill did not make it. "
                "Move it away, then cache it again.",
            )
        workdir.blobs.calls.each(lambda folder: os.chmod(f"{tree}/{folder}", 0o555), folders_of(paths_of(files)))
        (workdir.work / "publishing").touch()
        with disk.Syncer(tree) as syncer:
            syncer.sync([tree, workdir.work])
        os.rename(tree, workdir.published)
    os.chmod(workdir.published, 0o555)  # Only now, since macOS does not rename a read-only folder.
    disk.fsync(workdir.published.parent)


def withdraw(workdir: WorkDir, is_current: Callable[[], bool] = lambda: True) -> None:
    """Unpublish the tree of a fill that failed after its rename. `is_current` confirms that no later fill began.

    The tree moves into the work directory. Once that is deleted, a worker that paused here can no longer move anything.
    """
    if _was_published(workdir) and is_current():
        os.chmod(workdir.published, 0o755)
        os.rename(workdir.published, workdir.work / "withdrawn")
        (workdir.work / "publishing").unlink()


def remove_trees(workdir: WorkDir) -> None:
    """Delete a failed fill's hidden or withdrawn tree, and its uncommitted downloads."""
    for tree in (
        *workdir.hidden_trees().values(),
        workdir.work / "withdrawn",
        workdir.work / "attempts",
        workdir.work / "parts",
    ):
        disk.remove_tree(tree)


def _was_published(workdir: WorkDir) -> bool:
    """Return whether an attempt renamed the tree into place before it died."""
    return (workdir.work / "publishing").exists() and not workdir.hidden_trees() and workdir.published.is_dir()


def _damaged_error(workdir: WorkDir, what: str) -> WarmsetError:
    return WarmsetError(
        "fill_damaged",
        f"The fill lost {what} from cache {workdir.root.name} before it was published. "
        "Make sure that nothing else writes to the cache's folder, then cache it again.",
    )
