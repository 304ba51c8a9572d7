"""Background threads that leave all signals to the main thread."""

import signal
import threading
from collections.abc import Callable


def start_without_signals(work: Callable[[], None], name: str) -> threading.Thread:
    before = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())  # The thread inherits this mask.
    try:
        (thread := threading.Thread(target=work, name=name, daemon=True)).start()
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
    return thread
