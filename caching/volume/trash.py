"""Deleting evicted trees, and finding the folders that dead jobs left behind."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from caching.io import disk
from caching.volume.layout import CacheRoot


class Trash:
    """One job's folder for the tree that it evicts."""

    def __init__(self, root: CacheRoot, job: int) -> None:
        self._folder = root.work / str(job)

    def take(self, tree: Path, attempt: int, confirm: Callable[[], None]) -> None:
        """Move a published tree here atomically. `confirm` raises if a later attempt has replaced this one.

        The tree goes into this attempt's own folder, which a later attempt renames. So a worker that pauses after
        `confirm` and then resumes cannot remove a tree that was filled again meanwhile.
        """
        disk.make_dir(self._folder, 0o700)
        disk.make_dir(self._folder / str(attempt), 0o700)
        confirm()
        for earlier in range(1, attempt):
            with suppress(FileNotFoundError):
                os.rename(self._folder / str(earlier), self._folder / f"{earlier}.{attempt}")
        with suppress(FileNotFoundError):
            if (self._folder / str(attempt)).is_dir():
                os.chmod(tree, 0o755)
            os.rename(tree, self._folder / str(attempt) / "tree")
            disk.fsync(tree.parent)

    def empty(self) -> int | None:
        """Delete the folder and return None. If files remain, as when an NFS client has one open, return their size."""
        with suppress(OSError):
            disk.remove_tree(self._folder)
            return None
        left = 0
        for parent, _, names in os.walk(self._folder):
            for name in names:
                with suppress(OSError):
                    left += os.lstat(f"{parent}/{name}").st_blocks * 512
        return left


def kept_folders(root: CacheRoot) -> Iterator[tuple[int, Path]]:
    """Return the folders of kept files, each with the id of the failed fill that made it."""
    return _numbered(root.kept) if root.kept.exists() else iter(())


def job_folders(root: CacheRoot) -> Iterator[tuple[int, Path]]:
    """Yield each work directory and hidden tree with its job's id. Other names are not warmset's, and are skipped."""
    yield from _numbered(root.work)
    for path in root.export.glob("*/*/.v*"):
        if match := re.fullmatch(r"\.v[0-9]+\.([1-9][0-9]{0,17})(?:\.[0-9]+)?", path.name):
            yield int(match[1]), path


def pack_folders(root: CacheRoot) -> Iterator[tuple[int, Path]]:
    """Yield each folder of packs, with the id of the job that built it."""
    for path in root.export.glob("*/*/.v*.packs.*"):
        if match := re.fullmatch(r"\.v[0-9]+\.packs\.([1-9][0-9]{0,17})", path.name):
            yield int(match[1]), path


def part_trees(root: CacheRoot) -> Iterator[Path]:
    return (path for path in root.export.glob("*/*/.v*.part.*") if re.fullmatch(r"\.v[0-9]+\.part\.[0-9]+", path.name))


def _numbered(folder: Path) -> Iterator[tuple[int, Path]]:
    return ((int(path.name), path) for path in folder.iterdir() if re.fullmatch(r"[1-9][0-9]{0,17}", path.name))
