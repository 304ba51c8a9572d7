"""Giving freed memory back to the system. glibc keeps it for each thread that a fill has used, and they are many."""

import ctypes
import time
from contextlib import suppress

_EVERY_SECONDS = 30  # Not after each slice: the next would only have to fault it in again.
_last = [time.monotonic()]


def give_back() -> None:
    """Call it when there is no work."""
    if time.monotonic() - _last[0] > _EVERY_SECONDS:
        _last[0] = time.monotonic()
        with suppress(AttributeError):  # Another C library.
            ctypes.CDLL(None).malloc_trim(0)
