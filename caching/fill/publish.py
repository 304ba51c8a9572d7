"""The end of a fill: its tree appears in one step, or is taken away."""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from caching import disk
from caching.errors import WarmsetError, show
from caching.fill.checkpoints import Checkpoints
from caching.fill.plan import paths_of
from caching.fill.site import FillSite, folders_of
from caching.manifest import Entry, Manifest


def hashed_entries(site: FillSite, plan: Manifest) -> Iterator[Entry]:
    """The plan, with the hashes that the slices have found so far."""
    for number, group in enumerate(plan.groups()):
        found = {} if all(entry.sha256 for entry in group) else Checkpoints(site, number).hashes
        for row, entry in enumerate(group):
            yield entry if entry.sha256 else entry._replace(sha256=found.get(row))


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
    for path, size, sha256 in files.columns("path", "size", "sha256"):
        try:
            info = os.lstat(f"{tree}/{path}")
        except FileNotFoundError:
            raise _not_whole(site, show(path)) from None
        if not sha256 or info.st_size != size or not stat.S_ISREG(info.st_mode):
            raise _not_whole(site, show(path))
        yield sha256, size, info.st_ino % 2**63  # GlusterFS uses all 64 bits, and SQLite's integers have a sign.


def publish(site: FillSite, tree: Path, files: Manifest) -> None:
    if tree != site.published:
        if os.path.lexists(site.published):
            raise WarmsetError(
                "folder_in_the_way",
                f"{show(str(site.published))} exists, and this fill did not make it. Move it away, then warm again.",
            )
        for folder in folders_of(paths_of(files)):
            os.chmod(f"{tree}/{folder}", 0o555)
        (site.work / "publishing").touch()
        with disk.Syncer(tree) as syncer:
            syncer.sync([tree, site.work])
        os.rename(tree, site.published)
    os.chmod(site.published, 0o555)  # Only now, since macOS does not rename a read-only folder.
    disk.fsync(site.published.parent)


def withdraw(site: FillSite) -> None:
    """Hide the tree of a fill that failed after its rename."""
    if _was_published(site):
        os.chmod(site.published, 0o755)
        os.rename(site.published, site.tree)
        (site.work / "publishing").unlink()


def remove_trees(site: FillSite) -> None:
    """Take away whatever tree a failed fill made."""
    withdraw(site)
    for tree in site.hidden_trees().values():
        disk.remove_tree(tree)
    disk.remove_tree(site.work / "attempts")
    disk.remove_tree(site.work / "parts")


def _was_published(site: FillSite) -> bool:
    """Whether an attempt got as far as the rename before it died."""
    return (site.work / "publishing").exists() and not site.hidden_trees() and site.published.is_dir()


def _not_whole(site: FillSite, what: str) -> WarmsetError:
    return WarmsetError(
        "fill_damaged",
        f"The fill lost {what} from cache {site.root.name} before it was published. "
        "Make sure that nothing else writes to the cache's folder, then warm again.",
    )
