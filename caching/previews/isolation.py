"""Running a function in a child process that has limits on its memory and time.

A few kilobytes of Parquet, PNG or Markdown can expand to gigabytes, and a parser gives no warning. The kernel enforces
the limits, so they hold for any input. Children are reused, since starting one costs more than most calls.
"""

import math
import os
import pickle
import resource
import signal
import socket
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, TypeVar

MEMORY_BYTES = 500 * 2**20  # The data limit. With its code and stack, a child stays under 600 MiB.
CPU_SECONDS = 10
_SILENT_SECONDS = 120  # For a child that hangs without using the CPU.
_IDLE_SECONDS = 300
_MESSAGE_BYTES = 64 * 2**20
# Arrow's own allocator, and a BLAS thread for each core, would reserve much of the limit before any use.
_ENVIRONMENT = {"ARROW_DEFAULT_MEMORY_POOL": "system", "OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
T = TypeVar("T")


class OverLimit(Exception):
    """The call needed more memory or time than it may have, or crashed its process."""


class Busy(Exception):
    """No child became free within the time that the caller would wait."""


class Pool:
    """A pool of at most `size` child processes, which are started on demand."""

    def __init__(self, size: int, *, wait_seconds: float) -> None:
        self._slots = threading.BoundedSemaphore(size)
        self._wait_seconds = wait_seconds
        self._idle: list[_Child] = []

    def call(self, function: Callable[..., T], *arguments: Any, callback: Callable[..., Any] | None = None) -> T:
        """Run `function` in a child, and return its result or raise its error. All of these are pickled.

        With a `callback`, the function gets an extra first argument: a proxy that runs it in the caller's thread.
        """
        if not self._slots.acquire(timeout=self._wait_seconds):
            raise Busy
        try:
            child = self._get_child()
            try:
                succeeded, outcome = child.call(function, arguments, callback)
            except BaseException:
                child.stop()
                raise
            self._idle.append(child)
        finally:
            self._slots.release()
        if not succeeded:
            raise outcome
        result: T = outcome
        return result

    def _get_child(self) -> "_Child":
        with suppress(IndexError):
            while not (child := self._idle.pop()).is_usable():
                child.stop()
            return child
        return _Child()


class _Child:
    def __init__(self) -> None:
        ours, theirs = socket.socketpair()
        with ours, theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", f"from {__name__} import serve; serve({theirs.fileno()})"],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env={**os.environ, **_ENVIRONMENT, "PYTHONPATH": os.pathsep.join(sys.path)},
            )
            self._connection = Connection(ours.detach())

    def is_usable(self) -> bool:
        """Return whether the child still answers. `poll` would miss a killed child until its last thread has ended."""
        try:
            self.call(os.getpid, (), None)
        except OverLimit:
            return False
        return True

    def call(self, function: Any, arguments: Any, callback: Callable[..., Any] | None) -> tuple[bool, Any]:
        kind, value = self._exchange((function, arguments, callback is not None, CPU_SECONDS))
        while kind == "callback" and callback:
            kind, value = self._exchange(callback(*value))
        return kind == "result", value

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        self._connection.close()

    def _exchange(self, message: Any) -> Any:
        with suppress(EOFError, OSError):
            self._connection.send(message)
            if self._connection.poll(_SILENT_SECONDS):
                return pickle.loads(self._connection.recv_bytes(_MESSAGE_BYTES))
        raise OverLimit


def serve(descriptor: int) -> None:
    """Run the child's loop. It exits when its parent does, after a long idle time, or when memory runs out."""
    _set_limit(resource.RLIMIT_DATA, MEMORY_BYTES)
    _set_limit(resource.RLIMIT_CORE, 0)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.nice(5)  # Web requests have priority.
    connection = Connection(descriptor)
    with suppress(EOFError, OSError, MemoryError):
        while connection.poll(_IDLE_SECONDS):
            connection.send(_answer(connection))


def _answer(connection: Connection) -> tuple[str, Any]:
    def call_back(*arguments: Any) -> Any:
        connection.send(("callback", arguments))
        return connection.recv()

    function, arguments, has_callback, seconds = connection.recv()
    _set_limit(resource.RLIMIT_CPU, math.ceil(time.process_time() + seconds))
    try:
        return "result", function(call_back, *arguments) if has_callback else function(*arguments)
    except MemoryError:
        raise
    except Exception as error:
        error.add_note("In the child process:\n" + "".join(traceback.format_tb(error.__traceback__)))
        return "error", error


def _set_limit(limit: int, value: int) -> None:
    hard = resource.getrlimit(limit)[1]
    resource.setrlimit(limit, (value if hard == resource.RLIM_INFINITY else min(value, hard), hard))
