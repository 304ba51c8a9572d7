"""The files of a local folder, for a push."""

import errno
import os
import stat
from collections.abc import Iterator
from typing import NamedTuple


class LocalFile(NamedTuple):
    path: str
    location: str
    size: int


class Unusable(NamedTuple):
    path: str
    reason: str


def walk(folder: str) -> Iterator[LocalFile | Unusable]:
    """A link counts as what it points to, if that is inside the folder. Nothing outside it is read."""
    top = os.path.realpath(folder)
    pending: list[tuple[str, tuple[str, ...]]] = [("", (top,))]
    while pending:
        base, trail = pending.pop()
        try:
            with os.scandir(trail[-1]) as children:
                for child in children:
                    found = _look_at(base + child.name, child, trail)
                    if isinstance(found, str):
                        pending.append((f"{base}{child.name}/", (*trail, found)))
                    else:
                        yield found
        except OSError as error:
            yield Unusable(base or ".", f"the folder cannot be read ({error.strerror})")


def _look_at(path: str, child: "os.DirEntry[str]", trail: tuple[str, ...]) -> LocalFile | Unusable | str:
    """A string is the real path of a folder to enter."""
    if (readable := os.fsencode(path).decode(errors="backslashreplace")) != path:
        return Unusable(readable, "the name is not valid UTF-8")
    location = child.path
    if child.is_symlink():
        location = os.path.realpath(location)
        if not _within(location, trail[0]):
            return Unusable(path, "it is a link that leaves the folder")
        if any(_within(above, location) for above in trail):
            return Unusable(path, "it is a link loop")
    try:
        info = child.stat()
    except OSError as error:
        if error.errno == errno.ELOOP:
            return Unusable(path, "it is a link loop")
        return Unusable(path, "it is a link to nothing" if error.errno == errno.ENOENT else unreadable(error))
    if stat.S_ISDIR(info.st_mode):
        return location
    if stat.S_ISREG(info.st_mode):
        return LocalFile(path, location, info.st_size)
    return Unusable(path, "it is a pipe, socket or device, not a file")


def unreadable(error: OSError) -> str:
    return f"it cannot be read ({error.strerror})"


def _within(path: str, folder: str) -> bool:
    return os.path.commonpath([path, folder]) == folder
