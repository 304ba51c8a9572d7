"""Signals to a run, and outputs that are made from its read-only inputs."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.harness.hub import unique
from tests.harness.system import alive, descendants, eventually, find, read_tree

# Each SIGTERM is reported at once, so that two cannot merge into one.
COUNTS = """
import os, signal, sys
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM, signal.SIGUSR1])
if sys.argv[1:]:
    os.setpgid(0, 0)
print("up", flush=True)
while signal.sigwait([signal.SIGTERM, signal.SIGUSR1]) == signal.SIGTERM:
    print("TERM", flush=True)
print("TERM" if signal.sigpending() else "end")
"""


def started(hub, *arguments):
    client = hub.spawn("run", *arguments, start_new_session=True)
    assert client.stdout.readline() == "up\n"
    return client


@pytest.mark.parametrize("target", ["group", "every process", "warmset", "a group that the command has left"])
def test_the_command_gets_one_signal_once(hub, cluster, target):
    command = [sys.executable, "-c", COUNTS, *["leave"] * ("left" in target)]
    client = started(hub, "--cluster", cluster.name, "--data", f"a={cluster.cached(1)}", "--", *command)
    (cat,) = (pid for pid, text in descendants(client.pid).items() if text.startswith("cat "))
    # With warmset held back, a signal that it passed on could not merge with the first.
    client.send_signal(signal.SIGSTOP)
    if target == "every process":
        hub.signal([*descendants(client.pid), client.pid], signal.SIGTERM)
    else:
        (os.kill if target == "warmset" else os.killpg)(client.pid, signal.SIGTERM)
    if target in ("group", "every process"):
        assert client.stdout.readline() == "TERM\n"
        eventually(lambda: not alive(cat), "the signal to end the group's `cat`")
    client.send_signal(signal.SIGCONT)
    if target not in ("group", "every process"):
        assert client.stdout.readline() == "TERM\n"
    eventually(lambda: "ShdPnd:\t0000000000000000" in Path(f"/proc/{client.pid}/status").read_text())
    client.send_signal(signal.SIGUSR1)
    assert client.communicate()[0] == "end\n"


def test_an_output_after_a_trapped_signal_is_published_and_marked(hub, cluster, name, page):
    script = 'trap "exit 0" TERM; echo half >"$WARMSET_OUTPUT_O/a"; echo up; while sleep 0.05; do :; done'
    client = started(hub, "--cluster", cluster.name, "--output", f"o={name}", "--", "sh", "-c", script)
    client.terminate()
    assert ("was sent SIGTERM and then exited with 0" in client.communicate()[1], client.returncode) == (True, 0)
    (version,) = hub.json("versions", name)
    assert version["message"].endswith("which was sent SIGTERM")
    number = version["message"].split()[4].strip(",")
    assert hub.json("runs", number)["signals"] == ["SIGTERM"]
    assert "succeeded after SIGTERM" in hub.cli("runs", number).stdout
    page.goto(hub.link_for("admin"))
    page.goto(f"{hub.url}/runs/{number}/")
    assert "after SIGTERM" in page.inner_text(".facts")


STAGE = """
import multiprocessing, os, signal, sys, warmset
signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
with warmset.run(outputs={"o": sys.argv[1]}) as run:
    (run.outputs["o"] / "half").touch()
    worker = multiprocessing.get_context("fork").Process(target=signal.raise_signal, args=[signal.SIGTERM])
    worker.start(), worker.join()
    if sys.argv[2] == "itself":
        signal.raise_signal(signal.SIGTERM)
"""


@pytest.mark.parametrize("target", ["itself", "a worker"])
def test_a_python_stage_that_handles_a_signal_is_marked_too(hub, cluster, name, target):
    environment = hub.environment(WARMSET_CLUSTER=cluster.name)
    done = subprocess.run([sys.executable, "-c", STAGE, name, target], env=environment, capture_output=True, text=True)
    marked = "SIGTERM" in done.stderr, "SIGTERM" in hub.json("versions", name)[0]["message"]
    assert (done.returncode, marked) == (0, (target == "itself",) * 2), done.stderr


@pytest.mark.parametrize("how", ["cache", "local", "stream"])
def test_an_output_may_link_to_an_input(hub, cluster, name, tmp_path, fuse, how):
    ref = cluster.push({"a": b"1", "d/b": b"2"})
    flags = {"cache": [], "local": ["--local", tmp_path / "local"], "stream": ["--stream"]}[how]
    run = ["run", "--cluster", cluster.name, "--data", f"i={ref}", "--output", f"o={name}", "--scratch", tmp_path / "s"]
    hub.cli(*run, *flags, "--", "sh", "-c", 'ln -s "$WARMSET_DATA_I"/* "$WARMSET_OUTPUT_O"')
    assert (read_tree(cluster.warm(name)["path"]), os.listdir(tmp_path / "s")) == ({"a": b"1", "d/b": b"2"}, [])


def test_another_link_is_refused_with_advice_that_works(hub, cluster, name, tmp_path):
    (tmp_path / "elsewhere").write_text("x")
    run = ["run", "--cluster", cluster.name, "--output", f"o={name}", "--scratch", tmp_path / "s", "--", "sh", "-c"]
    error = hub.cli(*run, f'ln -s {tmp_path}/elsewhere "$WARMSET_OUTPUT_O"', code=125).stderr
    assert ("only into an input of the run" in error, "--skip-invalid" in error) == (True, False)
    (link,) = tmp_path.glob("s/*/o/elsewhere")
    resume = error.split("To resume: warmset ")[1].split()
    link.unlink(), link.write_text("x"), link.chmod(0)
    assert "elsewhere: it cannot be read (Permission denied)\nFix or remove them.\n" in hub.fails(*resume)
    link.chmod(0o644)
    hub.cli(*resume)
    assert hub.paths(name) == ["elsewhere"]


@pytest.mark.root
def test_a_job_of_another_user_who_is_not_root(hub, cluster, tmp_path):
    """The user keeps only the right to read, since the tests' Python may lie in root's home."""
    rights = ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
    nobody = [find("setpriv"), "--reuid=65534", "--regid=65534", "--clear-groups", *rights]
    (work := tmp_path / "work").mkdir()
    os.chown(work, 65534, 65534)
    script = 'cd "$WARMSET_DATA_I" && ! touch d/new && ! tee -a d/b </dev/null && cp -r d "$WARMSET_OUTPUT_O"'
    for number in range(2):
        ref, output = cluster.push({"d/b": b"%d" % number * 600}), unique("default/out")
        flags = ["--data", f"i={ref}", "--output", f"o={output}", "--scratch", work / "s", "--cluster", cluster.name]
        flags += ["--local", work / "local"] * number
        command = [*nobody, sys.executable, "-m", "warmset", "run", *flags, "--", "/bin/sh", "-c", script]
        done = subprocess.run(command, env=hub.environment(), cwd=work, capture_output=True, text=True)
        assert (done.returncode, "Warning" in done.stderr) == (0, False), done.stderr
        assert (hub.paths(output), os.listdir(work / "s")) == (["d/b"], [])
