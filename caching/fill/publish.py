"""The end of a fill: its tree appears in one step, or is taken away."""

import os
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from caching import disk
from caching.errors import WarmsetError, show
from caching.fill.checkpoints import Checkpoints
from caching.fill.plan import paths_of
from caching.fill.site import FillSite, folders_of
from caching.manifest import Manifest, with_hashes


def hashed_tables(site: FillSite, plan: Manifest) -> Iterator[Any]:
    """The plan, with the hashes that the slices have found so far."""
    for number, table in enumerate(plan.tables()):
        if table["sha256"].null_count:
            table = with_hashes(table, list(map(Checkpoints(site, number).load().hashes.get, range(len(table)))))
        yield table


def take_tree(site: FillSite, attempt: int) -> Path:
    """Rename the tree to this attempt's own name. An earlier attempt that wakes up then has nothing to publish."""
    mine = site.tree.with_name(f"{site.tree.name}.{attempt}")
    for holder, tree in site.hidden_trees().items():
        if holder < attempt:
            with suppress(FileNotFoundError):
                os.rename(tree, mine)
    if mine.is_dir():
        return mine
    if _was_published(site):
        return site.published
    raise _not_whole(site, "its folder")


def inspected(site: FillSite, tree: Path, files: Manifest) -> Iterator[tuple[str, int, int]]:
    """The SHA-256, size and inode of each file, having seen it in the tree."""
    prefix = f"{tree}/"

    def inspect(file: tuple[Any, ...]) -> tuple[str, int, int]:
        path, size, sha256 = file
        try:
            info = os.lstat(prefix + path)
        except FileNotFoundError:
            raise _not_whole(site, show(path)) from None
        if not sha256 or info.st_size != size or not stat.S_ISREG(info.st_mode):
            raise _not_whole(site, show(path))
        return sha256, size, info.st_ino

    return site.blobs.calls.map(inspect, files.columns("path", "size", "sha256"))


def publish(site: FillSite, tree: Path, files: Manifest) -> None:
    if tree != site.published:
        if os.path.lexists(site.published):
            raise WarmsetError(
                "folder_in_the_way",
                f"{show(str(site.published))} exists, and this fill did not make it. Move it away, then warm again.",
            )
        site.blobs.calls.each(lambda folder: os.chmod(f"{tree}/{folder}", 0o555), folders_of(paths_of(files)))
        (site.work / "publishing").touch()
        with disk.Syncer(tree) as syncer:
            syncer.sync([tree, site.work])
        os.rename(tree, site.published)
    os.chmod(site.published, 0o555)  # Only now, since macOS does not rename a read-only folder.
    disk.fsync(site.published.parent)


def withdraw(site: FillSite, is_current: Callable[[], bool] = lambda: True) -> None:
    """Take back the tree of a fill that failed after its rename. `is_current` says that no later fill has begun.

    The tree goes into the work folder, so once that is deleted, a worker that paused here can take nothing.
    """
    if _was_published(site) and is_current():
        os.chmod(site.published, 0o755)
        os.rename(site.published, site.work / "withdrawn")
        (site.work / "publishing").unlink()


def remove_trees(site: FillSite) -> None:
    """Take away a failed fill's hidden or withdrawn tree, and its downloads that were never checked in."""
    for tree in (*site.hidden_trees().values(), site.work / "withdrawn", site.work / "attempts", site.work / "parts"):
        disk.remove_tree(tree)


def _was_published(site: FillSite) -> bool:
    """Whether an attempt got as far as the rename before it died."""
    return (site.work / "publishing").exists() and not site.hidden_trees() and site.published.is_dir()


def _not_whole(site: FillSite, what: str) -> WarmsetError:
    return WarmsetError(
        "fill_damaged",
        f"The fill lost {what} from cache {site.root.name} before it was published. "
        "Make sure that nothing else writes to the cache's folder, then warm again.",
    )
