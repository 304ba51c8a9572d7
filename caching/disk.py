"""File system calls with explicit modes and known durability."""

import ctypes
import io
import os
import re
import stat
import sys
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

Data = bytes | memoryview

_LOCAL_TYPES = {"ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "bcachefs", "tmpfs", "overlay"}
_SYNC_FILE_RANGE_WRITE = 2
_libc = ctypes.CDLL(None, use_errno=True)


def file_system_type(folder: str | Path) -> str | None:
    """As Linux names it; None elsewhere."""
    try:
        mounts = Path("/proc/self/mounts").read_bytes().splitlines()
    except OSError:
        return None
    real, best, found = Path(folder).resolve(), -1, None
    for line in mounts:
        _, escaped, kind, *_ = line.split(b" ")
        point = os.fsdecode(re.sub(rb"\\([0-7]{3})", lambda m: bytes([int(m[1], 8)]), escaped))
        if real.is_relative_to(point) and len(point) >= best:
            best, found = len(point), kind.decode()
    return found


def is_networked(folder: str | Path) -> bool:
    """A file system that is not known to be local is taken for one that other machines mount too."""
    return file_system_type(folder) not in {None, "fuseblk", *_LOCAL_TYPES}


class Syncer:
    """Makes batches of files durable: one `syncfs` on a local Linux disk, else an `fsync` of each file.

    Make it before the writes, since `syncfs` reports only the write errors that came after its folder was opened.
    """

    def __init__(self, folder: str | Path) -> None:
        self.local = sys.platform == "linux" and file_system_type(folder) in _LOCAL_TYPES
        self._fd = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)

    def __enter__(self) -> "Syncer":
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._fd)

    def sync(self, paths: Iterable[str | Path] = ()) -> None:
        if not self.local:
            for path in paths:
                fsync(path)
        elif _libc.syncfs(self._fd) != 0:
            number = ctypes.get_errno()
            raise OSError(number, os.strerror(number))


def fsync(path: str | Path) -> None:
    fd = os.open(path, os.O_RDONLY)
    try:
        os.fsync(fd)
    finally:
        os.close(fd)


@contextmanager
def open_quietly(path: str) -> Iterator[io.FileIO]:
    """Read a cached file without that looking like use."""
    try:
        fd = os.open(path, os.O_RDONLY | getattr(os, "O_NOATIME", 0))
    except PermissionError:  # Only a file's owner may ask for that.
        fd = os.open(path, os.O_RDONLY)
    with io.FileIO(fd) as file:
        before = os.fstat(fd)
        try:
            yield file
        finally:
            if os.fstat(fd).st_atime_ns != before.st_atime_ns:  # An NFS server does not hear of the flag.
                with suppress(OSError):
                    os.utime(fd, ns=(before.st_atime_ns, before.st_mtime_ns))


def make_dir(path: str | Path, mode: int) -> None:
    """One level only, so that a worker cannot rebuild a tree that was taken away from it."""
    with suppress(FileExistsError):
        os.mkdir(path, mode)
        os.chmod(path, mode)


def write_at(fd: int, data: Data, offset: int = 0) -> None:
    done = os.pwrite(fd, data, offset)
    while done < len(data):
        done += os.pwrite(fd, memoryview(data)[done:], offset + done)


def start_writing_out(fd: int, offset: int, length: int) -> None:
    """Let the disk work while more is downloaded, so that the next sync has little left to wait for."""
    if sys.platform == "linux":
        _libc.sync_file_range(fd, ctypes.c_int64(offset), ctypes.c_int64(length), _SYNC_FILE_RANGE_WRITE)


def write_new(path: str | Path, data: Data, mode: int) -> None:
    fd = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
    try:
        os.fchmod(fd, mode)
        write_at(fd, data)
    finally:
        os.close(fd)


def write_atomically(path: Path, data: Data, mode: int) -> None:
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        write_new(temporary, data, mode)
        replace_durably(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)


def rename(source: str | Path, target: str | Path) -> None:
    try:
        os.rename(source, target)
    except FileNotFoundError:
        # Over NFS, a rename that was sent twice fails the second time, having worked.
        if not os.path.lexists(target):
            raise


def replace_durably(source: Path, target: Path) -> None:
    fsync(source)
    os.replace(source, target)
    fsync(target.parent)


def remove_tree(top: str | Path) -> None:
    """Delete a tree, read-only folders and all. It follows no link, and deletes all it can before it raises."""
    errors: list[OSError] = []
    pending = [(os.fspath(top), False)]
    while pending:
        folder, emptied = pending.pop()
        with _noting(errors):
            if emptied:
                os.rmdir(folder)
            elif not stat.S_ISDIR(os.lstat(folder).st_mode):
                os.unlink(folder)
            else:
                os.chmod(folder, 0o755)
                pending.append((folder, True))
                pending.extend((child, False) for child in _unlink_files(folder, errors))
    if errors:
        raise errors[0]


def _unlink_files(folder: str, errors: list[OSError]) -> list[str]:
    """Returns the subfolders."""
    subfolders = []
    with os.scandir(folder) as children:
        for child in children:
            if child.is_dir(follow_symlinks=False):
                subfolders.append(child.path)
            else:
                with _noting(errors):
                    os.unlink(child.path)
    return subfolders


@contextmanager
def _noting(errors: list[OSError]) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        pass
    except OSError as error:
        errors[1:] = [error]
