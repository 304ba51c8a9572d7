"""Nodes of a job that makes an output, each a real `warmset run`."""

import os
import signal
import subprocess
import sys
import tarfile
from contextlib import suppress

from tests.harness.hub import Client, without_root_powers
from tests.harness.system import PROJECT, alive, descendants, eventually


class ReleasedClient(Client):
    """The command of an earlier release, from its archive."""

    def __init__(self, hub, folder, release="0.1.0"):
        super().__init__(hub.settings)
        if not folder.exists():
            with tarfile.open(PROJECT / f"tests/released/client-{release}.tar.gz") as archive:
                archive.extraction_filter = getattr(tarfile, "data_filter", None)  # Python has filters from 3.11.4 on.
                archive.extractall(folder)
        self._folder = folder

    def environment(self, **extra):
        return super().environment(PYTHONPATH=self._folder, **extra)

    def command(self, *arguments):
        return [*without_root_powers(), sys.executable, "-m", "warmset", *map(str, arguments)]


class Stage:
    """Its nodes share a key and a dataset. Each writes one empty file."""

    def __init__(self, hub, cluster, dataset, client=None):
        self.hub, self.cluster, self.dataset, self.client = hub, cluster, dataset, client or hub
        self.scratch, self.started = cluster.folder / "scratch", []

    def arguments(self, script, *flags):
        where = ["--cluster", self.cluster.name, "--scratch", self.scratch, "--key", self.dataset]
        return ["run", *where, "--output", f"o={self.dataset}", *flags, "--", "sh", "-c", script]

    def run(self, file, *flags, then="true", code=0, **env):
        """Returns what it said."""
        arguments = self.arguments(f'touch "$WARMSET_OUTPUT_O/{file}"; {then}', *flags)
        return self.client.cli(*arguments, code=code, env=env, timeout=120).stderr

    def start(self, file, *flags, **env):
        """Its command has begun, and waits for `end`."""
        script = f'touch "$WARMSET_OUTPUT_O/{file}"; echo begun; read code; exit $code'
        node = self.client.fork(*self.arguments(script, *flags), env=env, stdin=subprocess.PIPE)
        self.started.append(node)
        assert node.stdout.readline() == "begun\n", node.stderr.read()
        return node

    def end(self, *nodes, codes=None):
        """Their commands exit. Returns the exit codes of `warmset run`."""
        for node, code in zip(nodes, codes or [0] * len(nodes), strict=True):
            print(code, file=node.stdin, flush=True)
        return [node.wait(120) for node in nodes]

    def versions(self):
        """The files of each, oldest first."""
        count = len(self.hub.request("GET", f"versions/?dataset={self.dataset}").json().get("results", ()))
        pages = (self.hub.api("GET", f"versions/files/?ref={self.dataset}@v{number + 1}") for number in range(count))
        return [[file["path"] for file in page["results"]] for page in pages]

    def kept(self):
        return sorted(file.name for file in self.scratch.glob("*/o/*"))

    def runs(self):
        return [run for run in self.hub.api("GET", "runs/?limit=20")["results"] if run["key"] == self.dataset]

    def close(self):
        for node in self.started:
            if node.poll() is None:
                power_off(node)


def power_off(process):
    """As when its machine or pod goes: no process is left to tell the hub."""
    pids = [process.pid, *descendants(process.pid)]
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, number)
    process.wait()
    eventually(lambda: not any(map(alive, pids)), "its processes to end")
