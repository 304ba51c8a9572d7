"""Detecting direct reads of a tree, which bypass the client, from its access times.

Under `relatime`, a read updates a file's access time only if that is older than its change time, or over a day old.
Setting the access time to its current value updates the change time. The next read is then recorded, and the time of
the last one is not lost.
"""

import os
import stat
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from caching.io.parallel_fs import ParallelCalls
from caching.manifests.manifest import Manifest
from caching.manifests.paths import folders_of

RELATIME_SECONDS = 86400  # After a read, relatime records no other for this long.
_SAMPLE_GROUPS = 2
_SAMPLE_FILES = 1024
_MAX_READS = 10_000


@dataclass(frozen=True)
class FileRead:
    path: str
    at: float
    size: int
    sha256: str | None = None
    is_folder: bool = False


@dataclass
class ReadsFound:
    own: list[FileRead] = field(default_factory=list)  # Folders, and files that no other tree links to.
    # Hard links share an access time, so these may have been read through another tree.
    shared: list[FileRead] = field(default_factory=list)


def sample_of(files: Manifest) -> list[tuple[str, str | None]]:
    """Return the paths and hashes of a bounded sample of the files."""
    groups = sorted({n * files.group_count // _SAMPLE_GROUPS for n in range(_SAMPLE_GROUPS)})
    entries = [entry for number in groups for entry in files.group(number)]
    return [(entry.path, entry.sha256) for entry in entries[:: -(-len(entries) // _SAMPLE_FILES)]]


def reads_since(tree: Path, files: Callable[[], Iterable[tuple[str, str | None]]], since: float) -> ReadsFound:
    """Return the files and folders of `tree` that were read after `since`. `files` returns sorted paths and hashes.

    It only calls `lstat`, so the check itself changes no access time.
    """
    found = ReadsFound()
    folders = ((folder, None) for folder in folders_of(path for path, _ in files()))

    def check(item: tuple[str, str | None]) -> tuple[list[FileRead], FileRead] | None:
        with suppress(FileNotFoundError):
            info = os.lstat(path := f"{tree}/{item[0]}")
            if info.st_atime > since:
                into = found.shared if item[1] and info.st_nlink > 2 else found.own
                return into, FileRead(path, info.st_atime, info.st_size, item[1], stat.S_ISDIR(info.st_mode))
        return None

    for into, read in filter(None, ParallelCalls(tree).map(check, chain([("", None)], folders, files()))):
        if len(into) < _MAX_READS:
            into.append(read)
    return found


def reset_atimes(reads: list[FileRead], *, max_files: int, max_bytes: float) -> None:
    """Make some of these files record their next read, starting with the smallest. Folders come last.

    The limits exist because a new change time makes NFS clients drop their cached copy of the file. For a folder, they
    look up every name in it again.
    """
    for read in sorted(reads, key=lambda read: (read.is_folder, read.size))[:max_files]:
        with suppress(OSError):
            info = os.lstat(read.path)
            os.utime(read.path, ns=(info.st_atime_ns, info.st_mtime_ns))
        max_bytes -= read.size
        if max_bytes < 0:
            return


def atime_tracks_reads(file: Path, read: Callable[[], object]) -> bool:
    """Return whether `read`, which reads `file` as a node would, updates the file's access time."""
    os.utime(file, ns=(0, file.stat().st_mtime_ns))
    read()
    return file.stat().st_atime_ns > 0
