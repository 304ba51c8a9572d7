"""Copies of versions on a node's own disk, for `run --local`. The least recently used are removed to make room.

Each copy has a `.use` file, which records its size and is locked while a run uses it. File locks are reliable here,
because the disk is local.
"""

import fcntl
import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from warmset import _text
from warmset._errors import client_error
from warmset._http import Hub
from warmset._reading.local_contents import LocalContents
from warmset._reading.local_files import LocalFiles
from warmset._trees import remove_tree

_LAYOUT = "v1"
_BLOCK = 4096


class NotEnoughSpace(Exception):
    """The copy would not fit within the size limit, even after removing every idle copy."""


class LocalCopy:
    """A context manager that keeps one copy from being removed. Each user has a folder, as datasets are private."""

    def __init__(self, root: str, hub_url: str, placement: dict[str, Any]) -> None:
        self._user_folder = Path(root).absolute() / f"warmset-{_LAYOUT}-{os.getuid()}"
        name = hashlib.sha256(f"{hub_url} {placement['ref']} {placement['digest']}".encode()).hexdigest()[:24]
        self.folder = self._user_folder / name

    def __enter__(self) -> "LocalCopy":
        self._user_folder.parent.mkdir(parents=True, exist_ok=True)
        self._user_folder.mkdir(0o700, exist_ok=True)
        if self._user_folder.lstat().st_uid != os.getuid():
            raise client_error(f"{self._user_folder} is another user's. Give --local another folder.", "not_permitted")
        with _locked(self._user_folder / "turn"):  # "turn" is the lock on the whole folder.
            self._lock_file = self.folder.with_suffix(".use").open("a+")
            fcntl.flock(self._lock_file, fcntl.LOCK_SH)
        os.utime(self._lock_file.fileno())
        return self

    def __exit__(self, *_: object) -> None:
        os.utime(self._lock_file.fileno())
        self._lock_file.close()

    def fill(self, hub: Hub, placement: dict[str, Any], limit: int | None) -> LocalFiles | None:
        """Copy the version from its ready placement, and return what did that, or None if the copy exists already.

        Runs that start together make only one copy. It gets its final name only when it is complete and synced to disk.
        """
        with _locked(self.folder.with_suffix(".copying")):
            if self.folder.is_dir():
                return None
            remove_tree(temporary := self.folder.with_suffix(".part"))
            size, contents = placement["bytes"] + _BLOCK * placement["files"], LocalContents(self._user_folder)
            try:
                files = LocalFiles(hub, placement, temporary, contents)
                if any(other.with_suffix("").is_dir() for other in self._user_folder.glob("*.use")):
                    self._reserve(size, limit, dry_run=True)
                    files.link_earlier()  # Before the copies that have its files are removed to make room.
                self._reserve(size, limit)
                files.copy_rest(self.folder.name)
            except BaseException:
                remove_tree(temporary)
                self._lock_file.truncate(0)
                contents.forget(self.folder.name)
                raise
            temporary.rename(self.folder)
            self.folder.chmod(0o555)
            return files

    def _reserve(self, size: int, limit: int | None, *, dry_run: bool = False) -> None:
        """Record this copy's size, first removing idle copies until it fits. The default limit is half the space."""
        with _locked(self._user_folder / "turn"):
            self._lock_file.truncate(0)
            others = sorted(self._user_folder.glob("*.use"), key=lambda lock_file: lock_file.stat().st_mtime)
            sizes = {lock_file: int(lock_file.read_text() or 0) for lock_file in others}
            space = sum(sizes.values()) + shutil.disk_usage(self._user_folder).free
            limit = space // 2 if limit is None else min(limit, space)
            idle = [lock_file for lock_file in others if _is_idle(lock_file)]
            if size + sum(sizes[lock_file] for lock_file in others if lock_file not in idle) > limit:
                raise NotEnoughSpace(
                    f"it needs {_text.size(size)} of disk, and all copies may take {_text.size(limit)}"
                )
            if dry_run:
                return
            for lock_file in idle:
                if size + sum(sizes.values()) > limit:
                    _discard(lock_file)
                    del sizes[lock_file]
            print(size, file=self._lock_file, flush=True)


@contextmanager
def _locked(path: Path, how: int = fcntl.LOCK_EX) -> Iterator[IO[str]]:
    with path.open("a") as file:
        fcntl.flock(file, how)
        yield file


def _is_idle(lock_file: Path) -> bool:
    """Return whether no run uses a copy. The caller holds the folder's lock, so no run can start using it."""
    with suppress(BlockingIOError), _locked(lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB):
        return True
    return False


def _discard(lock_file: Path) -> None:
    """Delete a copy. It is renamed first, so that a half-deleted copy is never taken for a complete one."""
    remove_tree(temporary := lock_file.with_suffix(".part"))
    with suppress(FileNotFoundError):
        lock_file.with_suffix("").chmod(0o755)
        lock_file.with_suffix("").rename(temporary)
    remove_tree(temporary)
    LocalContents(lock_file.parent).forget(lock_file.stem)
    lock_file.with_suffix(".copying").unlink(missing_ok=True)
    lock_file.unlink()
