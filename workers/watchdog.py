"""Ending this process when it hangs, so that its supervisor starts a new one.

A thread looks for work that has stopped. It also keeps resetting two kernel timers, which end the process if that
thread cannot run. That happens when some code never releases the GIL, or when a signal has stopped the process.
"""

import ctypes
import faulthandler
import logging
import os
import signal
import struct
import sys
import threading
import time
from collections.abc import Callable

from django.conf import settings

from hub.jobs import hangs

_EVERY_SECONDS = 1
_SECONDS_TO_PRINT_STACKS = 3
_STDERR = 2
_SIGEV_SIGNAL = 0

log = logging.getLogger(__name__)


def start() -> None:
    """Start the watchdog. Call this once in each process, because a fork inherits neither the thread nor the timers."""
    faulthandler.register(signal.SIGALRM, _STDERR, chain=True)  # On SIGALRM, print each thread's stack and then exit.
    threading.Thread(target=_watch, name="watchdog", daemon=True).start()


def _watch() -> None:
    config, kill_in = settings.WARMSET, _kill_timer()
    while not (hung := hangs.find_hung(_EVERY_SECONDS, config.hang_seconds)):
        signal.alarm(config.frozen_seconds)
        kill_in(config.frozen_seconds + _SECONDS_TO_PRINT_STACKS)
        time.sleep(_EVERY_SECONDS)
    log.error("%s made no progress for %s seconds, so this process ends to be replaced.", hung, config.hang_seconds)
    faulthandler.dump_traceback(_STDERR)
    os._exit(1)


def _kill_timer() -> Callable[[int], object]:
    """Create a timer that sends SIGKILL, and return a function that sets it to a number of seconds.

    Only SIGKILL ends a stopped process. Python has no API for such a timer, so this calls librt.
    """
    if sys.platform != "linux":
        return lambda seconds: None
    library, timer = ctypes.CDLL("librt.so.1", use_errno=True), ctypes.c_void_p()
    event = struct.pack("Pii", 0, signal.SIGKILL, _SIGEV_SIGNAL).ljust(64, b"\0")
    if library.timer_create(time.CLOCK_MONOTONIC, event, ctypes.byref(timer)):
        log.warning("If this process is stopped, it will not be replaced: %s", os.strerror(ctypes.get_errno()))
        return lambda seconds: None
    return lambda seconds: library.timer_settime(timer, 0, struct.pack("4l", 0, 0, seconds, 0), None)
