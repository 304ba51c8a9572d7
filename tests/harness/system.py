import ctypes
import glob
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

import pytest
import urllib3

PROJECT = Path(__file__).resolve().parents[2]
_PLACES = [
    PROJECT / ".tools/conda/bin",
    PROJECT / ".tools/provider/bin",
    PROJECT / ".tools/gcs/bin",
    PROJECT / ".tools/azurite/node_modules/.bin",
    *sorted(glob.glob("/usr/lib/postgresql/*/bin"), reverse=True),
    "/usr/sbin",
]
_FIRST_PORT = 20000 + 1000 * int(os.environ.get("PYTEST_XDIST_WORKER", "gw10")[2:])
_given_ports = set()
http = partial(urllib3.request, timeout=300)  # Its own 3 s would be a test of the machine's load.


def missing(what, remedy):
    """Skip, saying how to get it. With CI=true, conftest.py turns every skip into a failure."""
    pytest.skip(f"needs {what}: {remedy}")


def find(name):
    return shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *map(str, _PLACES)]))


def program(name, package):
    return find(name) or missing(name, f"install {package}")


def clean_environment(**extra):
    """Nothing of the developer's own hub or cloud account reaches a test."""
    theirs = (
        "WARMSET_",
        "AWS_",
        "AZURE_",
        "GOOGLE_",
        "HF_",
        "MLFLOW_",
        "SLURM_",
        "SBATCH_",
        "KUBE",
        "DJANGO_",
        "PYTHON",
    )
    kept = {k: v for k, v in os.environ.items() if not k.startswith(theirs)}
    nowhere = {
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "CLOUDSDK_CONFIG": "/nonexistent",
        "HF_TOKEN_PATH": "/nonexistent",
        "XDG_CONFIG_HOME": "/nonexistent",
        "OPENBLAS_NUM_THREADS": "1",  # Its other threads would spin after each import of NumPy.
        "DO_NOT_TRACK": "true",
        "MLFLOW_DISABLE_TELEMETRY": "true",
    }
    return {**kept, **nowhere, "AWS_EC2_METADATA_DISABLED": "true", **{k: str(v) for k, v in extra.items()}}


@contextmanager
def bound_by_file_modes():
    """Drop root's power to ignore file modes, in this thread and in the threads and forks that it starts."""
    if sys.platform != "linux" or os.geteuid() != 0:
        yield
        return
    libc, header, sets = ctypes.CDLL(None), (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
    assert libc.capget(header, sets) == 0
    effective, sets[0] = sets[0], sets[0] & ~0b1110  # CAP_DAC_OVERRIDE, CAP_DAC_READ_SEARCH and CAP_FOWNER.
    assert libc.capset(header, sets) == 0
    try:
        yield
    finally:
        sets[0] = effective
        libc.capset(header, sets)


def memory_folder():
    """Return a temporary folder, which is in memory if there is room.

    It is for other people's servers. On disk, each `syncfs` of a fill would have to write their files too.
    """
    roomy = os.path.isdir("/dev/shm") and shutil.disk_usage("/dev/shm").free > 8 * 2**30
    return tempfile.TemporaryDirectory(prefix="warmset-", dir="/dev/shm" if roomy else None)


def free_port():
    """Below the range that outgoing connections take theirs from, so that it stays free until it is used."""
    for port in range(_FIRST_PORT, 32000):
        if port not in _given_ports:
            _given_ports.add(port)
            with suppress(OSError):
                socket.create_server(("127.0.0.1", port)).close()
                return port
    raise RuntimeError("no free port")


def listening(port, host="127.0.0.1"):
    with socket.socket() as probe:
        return probe.connect_ex((host, port)) == 0


def eventually(condition, what="the condition", seconds=240):
    """The time-out only keeps a broken test from hanging; it is no claim about speed."""
    began = time.monotonic()
    while True:
        asked = time.monotonic()
        if result := condition():
            return result
        assert time.monotonic() < began + seconds, f"gave up waiting for {what}"
        # Ask less often if asking is costly or the wait is long, to leave the CPU to the work that is awaited.
        now = time.monotonic()
        time.sleep(min(max(6 * (now - asked), (now - began) / 4, 0.05), 0.6))


@contextmanager
def serving(command, log, *, port=None, host="127.0.0.1", stop=signal.SIGTERM, **options):
    with open(log, "ab") as output:
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=output, **options)
    try:
        if port:
            eventually(lambda: process.poll() is not None or listening(port, host), f"{command[0]} to listen")
            assert process.poll() is None, Path(log).read_text()
        yield process
    finally:
        process.send_signal(stop)
        try:
            process.wait(20)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


class Service:
    """Like `serving`, for what a test restarts."""

    def __init__(self, command, log, **options):
        self.log, self._start, self._running = log, partial(serving, command, log, **options), ExitStack()

    def __enter__(self):
        self.process = self._running.enter_context(self._start())
        return self

    def __exit__(self, *_):
        self._running.close()

    @contextmanager
    def stopped(self):
        self._running.close()
        yield
        self.__enter__()


def descendants(pid):
    """Return the name and command line of everything that `pid` started, by process id."""
    table = subprocess.run(["ps", "-axww", "-o", "pid=,ppid=,comm=,command="], capture_output=True, text=True).stdout
    rows = [(int(a), int(b), command) for a, b, command in (line.split(None, 2) for line in table.splitlines())]
    found, parents = {}, {pid}
    while parents:
        children = {child: command for child, parent, command in rows if parent in parents}
        found |= children
        parents = set(children)
    return found


def alive(pid):
    """A killed process shows as a zombie while its other threads are still ending, and holds its files until then."""
    threads = subprocess.run(["ps", "-L", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return any(not state.startswith("Z") for state in threads.split())


def write_tree(folder, files):
    Path(folder).mkdir(parents=True, exist_ok=True)
    for path, data in files.items():
        file = Path(folder, path)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(data)
    return Path(folder)


def read_tree(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}
