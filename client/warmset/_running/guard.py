"""The parent process of a run's command. If `warmset run` is killed, it ends the command and all its descendants.

It runs as a script with only the standard library, so that it starts quickly. Over a socket it receives the command,
then one byte for each signal to forward. The socket closes when `warmset run` dies. The guard starts with every signal
blocked, because Slurm signals all processes of a job and the command would otherwise get each signal twice.
"""

import ctypes
import marshal
import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Collection
from contextlib import suppress

SENT_TO_GROUP = 0x80  # Set in a signal's byte if the whole process group of `warmset run` received it.
_NOT_EXECUTABLE = 126
_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36


def adopt_orphans() -> None:
    """Become the parent of any descendant that loses its own, so that it can still be found. This needs Linux."""
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)


def children() -> list[int]:
    return _children_by_parent().get(os.getpid(), [])


def descendants(exclude: Collection[int] = ()) -> list[int]:
    """Return this process's descendants, without the children in `exclude` and theirs."""
    tree = _children_by_parent()
    found = [pid for pid in tree.get(os.getpid(), []) if pid not in exclude]
    for pid in found:
        found.extend(tree.get(pid, []))
    return found


def end_descendants(grace: float, exclude: Collection[int] = ()) -> bool:
    """End all descendants but those in `exclude`. Return False if this process may not kill some of them.

    SIGTERM comes `grace` seconds before SIGKILL, because srun and mpirun need it to end their remote tasks.
    """
    forbidden: set[int] = set()
    terminated: set[int] = set()
    deadline = time.monotonic() + grace
    while True:
        alive = descendants(exclude)
        if forbidden.issuperset(alive):
            return not alive
        overdue = time.monotonic() > deadline
        for pid in (pid for pid in alive if overdue or pid not in terminated):
            try:
                os.kill(pid, signal.SIGKILL if overdue else signal.SIGTERM)
            except PermissionError:
                forbidden.add(pid)
            except ProcessLookupError:
                continue
        terminated.update(alive)
        time.sleep(0.05)


def _children_by_parent() -> dict[int, list[int]]:
    """Return the children of every process, without zombies."""
    rows: list[list[bytes]] = []
    if sys.platform == "linux":
        for name in filter(str.isdigit, os.listdir("/proc")):
            with suppress(OSError), open(f"/proc/{name}/stat", "rb") as file:
                if fields := file.read().rpartition(b")")[2].split():
                    # A process whose first thread has ended shows as a zombie while its others run.
                    rows.append([name.encode(), fields[0] if int(fields[17]) <= 1 else b"R", fields[1]])
    else:
        with subprocess.Popen(["ps", "-axo", "pid=,state=,ppid="], stdout=subprocess.PIPE) as ps:
            rows = [row for row in map(bytes.split, ps.communicate()[0].splitlines()) if int(row[0]) != ps.pid]
    tree: dict[int, list[int]] = {}
    for pid, state, parent in rows:
        if not state.startswith(b"Z"):
            tree.setdefault(int(parent), []).append(int(pid))
    return tree


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0)))


def _read(channel: int, size: int) -> bytes:
    data = b""
    while len(data) < size:
        data += os.read(channel, size - len(data)) or sys.exit(1)
    return data


def _print_message(text: str) -> None:
    with suppress(OSError):
        os.write(2, f"{text}\n".encode(errors="backslashreplace"))


def _supervise(channel: int, command: int, group: int) -> int | None:
    """Forward signals until the command ends. Return its exit code, or None if `warmset run` has died."""
    woken, waker = os.pipe()
    os.set_blocking(waker, False)
    signal.set_wakeup_fd(waker, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])
    waiting = select.poll()
    for descriptor in (channel, woken):
        waiting.register(descriptor, select.POLLIN)
    code = None
    while True:
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                code = os.waitstatus_to_exitcode(ended[1]) if ended[0] == command else code
        # A SIGKILL to the process group kills the command and `warmset run`, so wait briefly for the socket to close.
        ready = dict(waiting.poll(None if code is None else 200 if code == -signal.SIGKILL else 0))
        if channel in ready and not (numbers := os.read(channel, 64)):
            return None
        if code is not None and woken not in ready:
            return code if code >= 0 else 128 - code
        for number in numbers if channel in ready and code is None else b"":
            with suppress(PermissionError):
                if not (number & SENT_TO_GROUP and os.getpgid(command) == group):  # It may have left the group.
                    os.kill(command, number & ~SENT_TO_GROUP)
        if woken in ready:
            os.read(woken, 4096)


def _main(channel: int) -> int:
    os.set_inheritable(channel, False)
    command, environment, mask, grace, report = marshal.loads(_read(channel, int.from_bytes(_read(channel, 8), "big")))
    adopt_orphans()

    def prepare() -> None:
        _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    if early := signal.sigpending() & {signal.SIGINT, signal.SIGQUIT}:
        return 128 + min(early)  # The terminal sent it before the command existed.
    # These went to the process group before the command was in it.
    missed = signal.sigpending() & {signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2}
    try:
        child = subprocess.Popen(command, env=environment, close_fds=False, preexec_fn=prepare)
    except OSError as error:
        _print_message(f"warmset: {command[0]}: {error.strerror}.")
        return _NOT_EXECUTABLE
    # The command stays in the caller's process group, with the terminal. A kill of that group must miss the guard.
    group = os.getpgrp()
    os.setsid()
    for number in missed:
        with suppress(PermissionError):
            os.kill(child.pid, number)
    if (code := _supervise(channel, child.pid, group)) is not None:
        return code
    killed_at = time.clock_gettime(time.CLOCK_MONOTONIC)
    if not end_descendants(grace):
        _print_message(
            "warmset was killed, and may not end all processes of its command. Their data can be evicted soon."
        )
        return 1
    os.chdir("/")  # `python -m` imports from the working folder.
    signal.set_wakeup_fd(-1)
    return os.execv(report[0], [*report, str(killed_at)])


if __name__ == "__main__":
    os._exit(_main(int(sys.argv[1])))
