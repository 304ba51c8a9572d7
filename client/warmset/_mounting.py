"""Showing a version as a folder, through a FUSE process that cannot outlive this one."""

import importlib.util
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from ctypes.util import find_library

from warmset._errors import WarmsetError
from warmset._reader import Reader


def require_fuse() -> None:
    if not importlib.util.find_spec("mfusepy"):
        raise _no_fuse("the Python package mfusepy is missing. Install warmset with its extra: warmset[fuse]")
    if sys.platform == "linux" and not _fusermount():
        raise _no_fuse("fusermount is missing. Install the system package fuse3.")
    if sys.platform == "linux" and not os.access("/dev/fuse", os.R_OK | os.W_OK):
        raise _no_fuse("/dev/fuse cannot be opened. A container needs that device and CAP_SYS_ADMIN.")


def require_empty(folder: str) -> None:
    os.makedirs(folder, exist_ok=True)
    if os.path.ismount(folder) or os.listdir(folder):
        raise WarmsetError(f"{folder} is not empty, and a mount would hide what is there. Name another.", "not_empty")


@contextmanager
def mounted(reader: Reader, folder: str) -> Iterator["subprocess.Popen[bytes]"]:
    """The process is in a session of its own, so that Ctrl-C leaves a command its files while it winds down."""
    folder = os.path.realpath(folder)
    library = {"FUSE_LIBRARY_NAME": "fuse3"} if find_library("fuse3") else {}  # mfusepy would take the older.
    command, pipe = [sys.executable, "-m", "warmset._fuse"], subprocess.PIPE
    server = subprocess.Popen(
        command, stdin=pipe, stdout=pipe, cwd="/", env=library | dict(os.environ), start_new_session=True
    )
    assert server.stdin and server.stdout
    try:
        with suppress(BrokenPipeError):
            pickle.dump((reader, folder), server.stdin)
            server.stdin.flush()
        if not server.stdout.readline():
            raise _no_fuse(f"{folder} could not be mounted, for the reason above.")
        yield server
    finally:
        program = _fusermount()
        subprocess.run([program, "-uz", "--", folder] if program else ["umount", "-f", folder], capture_output=True)
        with suppress(BrokenPipeError):
            server.stdin.close()
        server.wait()


@contextmanager
def mounted_somewhere(reader: Reader) -> Iterator[str]:
    folder = tempfile.mkdtemp(prefix="warmset-")
    try:
        with mounted(reader, folder):
            yield folder
    finally:
        with suppress(OSError):
            os.rmdir(folder)


def _fusermount() -> str | None:
    return shutil.which("fusermount3") or shutil.which("fusermount")


def _no_fuse(cause: str) -> WarmsetError:
    return WarmsetError(f"FUSE does not work here: {cause}\n`warmset.stream` needs no FUSE.", "no_fuse")
