"""A process that imports some modules once, and then forks to run each command that it is sent.

`forks.py` starts it and talks to it. It imports nothing of the tests, so a fork holds only what a command would.
"""

import atexit
import gc
import importlib
import json
import os
import pkgutil
import runpy
import signal
import socket
import sys
import threading
from contextlib import suppress


def preload(names):
    """Import modules. `package.*` stands for a package and the modules directly inside it."""
    for name in names:
        package = importlib.import_module(name.removesuffix(".*"))
        for module in pkgutil.iter_modules(package.__path__) if name.endswith(".*") else ():
            importlib.import_module(f"{package.__name__}.{module.name}")
    gc.freeze()  # A collection in a fork would copy every page that holds one of these objects.


def serve(requests):
    """Fork for each request, and report the fork's pid and later its exit code. Only a fork returns."""
    channels = {}

    def report_exits(*_):
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                with suppress(OSError), channels.pop(ended[0]) as channel:
                    channel.send(b"%d" % os.waitstatus_to_exitcode(ended[1]))

    signal.signal(signal.SIGCHLD, report_exits)
    while True:
        request, descriptors, *_ = socket.recv_fds(requests, 2**20, 4)
        if not request:
            os._exit(0)
        channel = socket.socket(fileno=descriptors.pop())
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])  # The pid must be sent before the exit code.
        if pid := os.fork():
            channels[pid] = channel
            channel.send(b"%d" % pid)
            for descriptor in descriptors:
                os.close(descriptor)
        else:
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            for inherited in (requests, channel, *channels.values()):
                inherited.close()
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])
        if not pid:
            return json.loads(request), descriptors


def run(request, streams):
    """Take on the streams, environment and folder of a request, and run its arguments as `python` would."""
    for number, descriptor in enumerate(streams):
        os.dup2(descriptor, number)
        os.close(descriptor)
    os.environ.clear()
    os.environ.update(request["env"])
    os.chdir(request["cwd"])
    os.umask(request["umask"]) if request["umask"] >= 0 else None
    sys.argv = request["arguments"]
    if sys.argv[0] == "-m":
        del sys.argv[0]
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    else:
        runpy.run_path(sys.argv[0], run_name="__main__")


def leave(code):
    """End as Python does, but free no module's objects: that would copy every page that the fork shares."""
    threading._shutdown()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)


if __name__ == "__main__":
    preload(sys.argv[2:])
    try:
        run(*serve(socket.socket(fileno=int(sys.argv[1]))))
    except SystemExit as ending:
        if isinstance(ending.code, int):
            leave(ending.code)
        raise
