"""Looking at and changing the files of a working copy, without ever writing through a symbolic link."""

import errno
import os
import stat
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress

_FEW_FILES = 32


def look(location: str) -> os.stat_result | None:
    """Return an entry's status, or None if there is none. A link to a file stands for that file."""
    try:
        info = os.lstat(location)
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):
            return None
        raise
    return os.stat(location) if stat.S_ISLNK(info.st_mode) and os.path.isfile(location) else info


def is_file(info: os.stat_result | None) -> bool:
    return info is not None and stat.S_ISREG(info.st_mode)


def is_folder(info: os.stat_result | None) -> bool:
    return info is not None and stat.S_ISDIR(info.st_mode)


def is_text(name: str) -> bool:
    return os.fsencode(name).decode(errors="replace") == name


def stamp(info: os.stat_result) -> str:
    """Return a text that every edit changes. It has the change time, which a program cannot set back."""
    return f"{revision(info)}:{info.st_ctime_ns}"


def revision(info: os.stat_result | None) -> str | None:
    """Like `stamp`, but it stays the same when another hard link to the file is removed."""
    return None if info is None else f"{info.st_size}:{info.st_mtime_ns}:{info.st_ino}"


def settled_stamp(info: os.stat_result, now_ns: int) -> str | None:
    """Return the stamp, or None for a file so new that another edit could get the same times."""
    return stamp(info) if max(info.st_mtime_ns, info.st_ctime_ns) < now_ns else None


def parents(path: str) -> Iterator[str]:
    """Yield the folders above `path`, outermost first."""
    end = path.find("/")
    while end >= 0:
        yield path[:end]
        end = path.find("/", end + 1)


class Folders:
    """The folders under `top`. It remembers its last answer, so use one object only for a short run of sorted paths."""

    def __init__(self, top: str) -> None:
        self._top = top
        self._last_folder, self._last_obstacle = "", ""

    def obstacle_above(self, path: str, *, create: bool = False) -> str:
        """Return the file or link that stands where `path` needs a folder, or "". `create` makes missing folders."""
        if (folder := path.rpartition("/")[0]) != self._last_folder:
            self._last_obstacle = next((above for above in parents(path) if self._blocks(above, create)), "")
            self._last_folder = folder
        return self._last_obstacle

    def remove_empty_above(self, path: str) -> None:
        with suppress(OSError):
            for above in reversed(list(parents(path))):
                os.rmdir(f"{self._top}/{above}")

    def _blocks(self, path: str, create: bool) -> bool:
        info = look(location := f"{self._top}/{path}")
        if info is None and create:
            os.mkdir(location)
        return info is not None and not is_folder(info)


def entries_under(location: str) -> Iterator[str]:
    """Yield everything under a folder that is not itself a folder, relative to it. Links are not followed."""
    with os.scandir(location) as children:
        for child in children:
            if child.is_dir(follow_symlinks=False):
                yield from (f"{child.name}/{name}" for name in entries_under(child.path))
            else:
                yield child.name


def remove_empty_tree(location: str) -> None:
    """Remove a folder that holds only folders. Anything else stays, with the folders above it."""
    for folder, _, _ in os.walk(location, topdown=False):
        with suppress(OSError):
            os.rmdir(folder)


def sync(files: Sequence[str]) -> None:
    """Make these files durable. For many, one sync of their whole file system is far quicker than one of each."""
    at_once = sys.platform == "linux" and len(files) > _FEW_FILES
    for file in files[:1] if at_once else files:
        fd = os.open(file, os.O_RDONLY)
        try:
            (_syncfs if at_once else os.fsync)(fd)
        finally:
            os.close(fd)


def _syncfs(fd: int) -> None:
    import ctypes

    if ctypes.CDLL(None, use_errno=True).syncfs(fd) != 0:
        raise OSError(number := ctypes.get_errno(), os.strerror(number))
