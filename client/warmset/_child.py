"""Running the user's command as if warmset were not in between."""

import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence

PASSED_ON = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2}
_SI_KERNEL = 0x80


def run(command: Sequence[str], environment: Mapping[str, str]) -> int:
    """Returns its exit code, which is 128 + N if signal N ended it, as in a shell. Signals stay blocked afterwards."""
    watched = {*PASSED_ON, signal.SIGCHLD}
    signal.signal(signal.SIGCHLD, lambda *_: None)  # Without a handler, some systems drop it even when it is blocked.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, watched)
    child = subprocess.Popen(
        command,
        env=environment,
        close_fds=False,  # Launchers such as mpirun and make hand descriptors down.
        preexec_fn=lambda: signal.pthread_sigmask(signal.SIG_SETMASK, before),
    )
    while child.poll() is None:
        number, from_keyboard = _next_signal(watched)
        # The terminal sends Ctrl-C to the command too, and many programs take a second one as "quit now".
        if number != signal.SIGCHLD and not from_keyboard:
            child.send_signal(number)
    return child.returncode if child.returncode >= 0 else 128 - child.returncode


def take_signals_again() -> None:
    """For long work after the command. Those that came meanwhile were meant for the command."""
    while pending := signal.sigpending() & PASSED_ON:
        signal.sigwait(pending)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, PASSED_ON)


def _next_signal(watched: set[signal.Signals]) -> tuple[int, bool]:
    if sys.platform == "linux":
        info = signal.sigwaitinfo(watched)
        number, by_terminal = info.si_signo, info.si_code == _SI_KERNEL
    else:
        number = signal.sigwait(watched)
        by_terminal = os.isatty(2) and os.tcgetpgrp(2) == os.getpgrp()
    return number, by_terminal and number in (signal.SIGINT, signal.SIGQUIT)
