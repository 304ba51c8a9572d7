"""Shell completion, set up as docs/cli.md says, in real shells."""

import os
import pty
import re
import socket
import subprocess
from contextlib import contextmanager

import pytest

from tests.harness.hub import BIN, unique
from tests.harness.system import PROJECT, eventually, program, write_tree


def set_up_line(shell):
    row = re.search(rf"^\| {shell}\b.* \| `(.*)` \|$", (PROJECT / "docs/cli.md").read_text(), re.MULTILINE)
    return row[1].replace("\\|", "|")


@pytest.fixture(scope="module")
def person(hub, scratch):
    """Someone whose team has one dataset, with a tag, and is granted a cluster of its own."""
    cluster = hub.api("POST", "clusters/", {"name": unique("dgx")})["name"]
    team = hub.add_team(cluster)
    person = hub.add_person(team)
    person.cli("push", f"{team}/pets", write_tree(scratch("pets"), {"cat": b"meow"}), "--tag", "gold")
    person.dataset, person.cluster = f"{team}/pets", cluster
    return person


def shell_environment(person, home, **extra):
    return person.environment(PATH=f"{BIN}:{os.environ['PATH']}", HOME=home, XDG_CONFIG_HOME=home, TERM="dumb", **extra)


@contextmanager
def interactive(shell, environment):
    """Yield a function that types a line, presses Tab, and returns what the line has become."""
    options = {"bash": ["--norc", "-i"], "zsh": ["-f", "-i"]}[shell]
    keyboard, terminal = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    command = [program("setsid", "util-linux"), "--ctty", program(shell, shell), *options]

    def read_until(pattern):
        screen = ""
        while not (found := re.search(pattern, screen)):
            screen += os.read(keyboard, 4096).decode()
        return found

    def complete(line):
        # Ctrl-A goes to the start of the line, so that the shell prints the line and does not run it.
        os.write(keyboard, f"{line}\t\x01echo {{,}}LINE \n".encode())
        return read_until(r"LINE LINE (.*?)\r\n.*(?s:.*)READY>")[1]

    with subprocess.Popen(command, env=environment, cwd=environment["HOME"], **streams) as process:
        os.close(terminal)
        try:
            first = "autoload compinit; compinit -uD; bindkey -e; " if shell == "zsh" else ""
            os.write(keyboard, f"{first}{set_up_line(shell)}; PS1=READY'>'\n".encode())
            read_until("READY>")
            yield complete
        finally:
            process.kill()
            os.close(keyboard)


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_tab_completes_commands_datasets_tags_and_clusters(person, tmp_path, shell):
    dataset, cluster = person.dataset, person.cluster
    with interactive(shell, shell_environment(person, tmp_path)) as complete:

        def completed(typed):
            """Completion offers nothing if the hub takes two seconds to answer, as it can on a loaded machine."""
            return eventually(lambda: (line := complete(typed)) != typed and line, f"a completion of {typed}")

        for typed, rest in [
            ("warmset repl", "icate"),
            (f"warmset versions {dataset[:-3]}", "ets"),
            (f"warmset warm {dataset}@g", "old"),
            (f"warmset run --data train={dataset}@g", "old"),
            (f"warmset warm {dataset}@gold --cluster {cluster[:-2]}", cluster[-2:]),
        ]:
            assert completed(typed) == typed + rest


def test_fish_offers_tags_and_versions(person, tmp_path):
    script = f"{set_up_line('fish')}; complete -C 'warmset warm {person.dataset}@'"
    command, environment = [program("fish", "fish"), "-c", script], shell_environment(person, tmp_path)
    printed = eventually(lambda: subprocess.check_output(command, env=environment).strip(), "a completion")
    assert printed.decode().split() == [f"{person.dataset}@{name}" for name in ("gold", "latest", "v1")]


def offered(person, line, **env):
    env = {"_WARMSET_COMPLETE": "bash_complete", "COMP_LINE": line, "COMP_PIECE": line.rpartition(" ")[2], **env}
    done = subprocess.run([BIN / "warmset"], env=person.environment(**env), capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


def test_another_teams_datasets_are_not_offered(hub, person):
    line = f"warmset files {person.dataset[:-1]}"
    assert eventually(lambda: offered(person, line), "a completion") == [f"plain,{person.dataset}"]
    assert offered(hub.add_person(hub.add_team()), line) == []


def test_nothing_is_offered_without_a_login_or_by_a_hub_that_does_not_answer(person):
    line = f"warmset files {person.dataset[:-1]}"
    assert offered(person, line, WARMSET_TOKEN="") == []
    with socket.create_server(("127.0.0.1", 0)) as silent:
        assert offered(person, line, WARMSET_URL=f"http://127.0.0.1:{silent.getsockname()[1]}") == []
