"""Counting what a run's streaming readers read, in memory that their processes share."""

import fcntl
import mmap
import os
import stat
import tempfile
import weakref
from contextlib import suppress
from time import perf_counter
from typing import Any

from warmset._processes import PerProcess

NODE, CACHE, PACKS, LAKE = 0, 2, 4, 6  # The position of each origin's files in a slot. Its bytes follow.
_BLOCKED, _LAST_END = 8, 9
_SLOT_NUMBERS, _SLOTS = 16, 512
_SLOT_BYTES = 8 * _SLOT_NUMBERS
_TOKEN_BYTES = 16  # The first slot holds a token, by which another process knows that it has opened the right file.


class ReadCounters:
    """Each process has a slot of its own, so counting takes no lock and no system call.

    The slots are in an unlinked file. A fork inherits it, and a pickled copy opens it through /proc. A process that
    cannot do that, or finds no free slot, counts for nothing.
    """

    def __init__(self, address: tuple[str, bytes] | None = None) -> None:
        self._numbers: Any = None
        self._address, self._fd = address or ("", b""), -1
        self._slot = PerProcess(self._claim_slot)
        with suppress(OSError, ValueError):
            self._open(*address) if address else self._create()

    def __reduce__(self) -> tuple[type, tuple[tuple[str, bytes]]]:
        return type(self), (self._address,)

    def add(self, origin: int, files: int, size: int, began: float | None) -> None:
        """Count a read that has just ended, and that `began` at this `perf_counter`. Overlapping reads count once."""
        slot = self._slot.get()
        slot[origin] += files
        slot[origin + 1] += size
        if began is not None:
            now, last_end = perf_counter(), slot[_LAST_END]
            slot[_LAST_END] = now
            slot[_BLOCKED] += now - (began if began > last_end else last_end)

    def figures(self) -> dict[str, float]:
        """Return the totals. The blocked time is the readers' mean, in which each weighs by its number of files."""
        slots = [self._slice(number).tolist() for number in range(1, _SLOTS)] if self._numbers else []
        totals = [sum(column) for column in zip(*slots, strict=True)] or [0.0] * _SLOT_NUMBERS
        weights = [slot[CACHE] + slot[PACKS] + slot[LAKE] if slot[_BLOCKED] else 0 for slot in slots]
        blocked = sum(slot[_BLOCKED] * weight for slot, weight in zip(slots, weights, strict=True))
        found: dict[str, float] = {
            "blocked_seconds": blocked / max(sum(weights), 1),
            "packed_files": int(totals[PACKS]),
        }
        for name, origins in {"node": [NODE], "cache": [CACHE, PACKS], "lake": [LAKE]}.items():
            found[f"{name}_files"] = int(sum(totals[origin] for origin in origins))
            found[f"{name}_bytes"] = int(sum(totals[origin + 1] for origin in origins))
        return found

    def _create(self) -> None:
        token = os.urandom(_TOKEN_BYTES)
        with tempfile.TemporaryFile() as file:
            file.write(token.ljust(_SLOTS * _SLOT_BYTES, b"\0"))  # With a hole, a full disk would be a SIGBUS later.
            file.flush()
            self._map(os.dup(file.fileno()))
        self._address = f"/proc/{os.getpid()}/fd/{self._fd}", token

    def _open(self, path: str, token: bytes) -> None:
        info = os.stat(path)
        if stat.S_ISREG(info.st_mode) and info.st_size == _SLOTS * _SLOT_BYTES:
            with open(path, "r+b", buffering=0) as file:
                if file.read(_TOKEN_BYTES) == token:
                    self._map(os.dup(file.fileno()))

    def _map(self, fd: int) -> None:
        weakref.finalize(self, os.close, fd).atexit = False
        self._fd, self._numbers = fd, memoryview(mmap.mmap(fd, 0)).cast("d")

    def _claim_slot(self) -> Any:
        """A lock on a slot ends with its process, so the next epoch's DataLoader workers take over the same slots."""
        for number in range(1, _SLOTS) if self._numbers else ():
            with suppress(OSError):
                fcntl.lockf(self._fd, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, number)
                return self._slice(number)
        return [0.0] * _SLOT_NUMBERS

    def _slice(self, number: int) -> Any:
        return self._numbers[number * _SLOT_NUMBERS : (number + 1) * _SLOT_NUMBERS]
