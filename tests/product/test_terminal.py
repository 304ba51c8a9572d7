import os
import pty
import re
import subprocess
import threading

import pytest

from tests.harness.system import eventually, write_tree
from warmset._cli import main

FIGURES = r"[\d.]+ KiB of 100 KiB, [\d.]+ K?i?B/s, \d+:\d\d:\d\d left"


@pytest.fixture
def trickle(hub, lake, name):
    """A cold version whose files arrive slowly, until the event is set."""
    hub.add_lake(lake.endpoint, lake.bucket)
    lake.put({f"d/{n:02}": os.urandom(2048) for n in range(50)})
    hub.cli("import", name, lake.url("d"))
    hurry = threading.Event()
    lake.on_read = lambda read: hurry.wait(int(read.key[2:]) * 0.4)
    yield hurry
    hurry.set()


def test_a_terminal_gets_a_bar_with_rate_and_time_left(hub, name, trickle):
    screen, terminal = pty.openpty()
    client = hub.spawn("warm", name, "--wait", stderr=terminal, env={"TERM": "xterm", "COLUMNS": "100"})
    drawn = bytearray()
    eventually(lambda: drawn.extend(os.read(screen, 65536)) or re.search(FIGURES, drawn.decode(errors="ignore")))
    trickle.set()
    assert "━" in drawn.decode(errors="ignore")
    assert "is ready" in client.communicate()[0]
    os.close(screen)
    os.close(terminal)


def test_a_log_gets_plain_lines(hub, name, trickle):
    client = hub.spawn("warm", name, "--wait", "--json")
    lines = []
    eventually(
        lambda: lines.append(client.stderr.readline()) or re.fullmatch(f"Caching {name}@v1: {FIGURES}\n", lines[-1])
    )
    trickle.set()
    output, rest = client.communicate()
    assert output.startswith("{")
    assert all(line.isprintable() for line in ("".join(lines) + rest).split("\n"))


def test_users_text_cannot_give_orders_to_the_terminal(hub, name, tmp_path):
    hub.cli("push", name, write_tree(tmp_path, {"\x1b[2Jname": b""}), "-m", "\x1b]0;title\x07")
    assert hub.cli("files", name).stdout == "\\x1b[2Jname\n"
    assert "\\x1b]0;title\\x07" in hub.cli("versions", name).stdout


def test_a_name_outside_the_locales_encoding(hub, name, tmp_path):
    hub.cli("push", name, write_tree(tmp_path, {"猫": b""}))
    assert hub.cli("files", name, env={"PYTHONIOENCODING": "latin-1"}).stdout == "\\u732b\n"


def test_every_command_but_run_sbatch_and_mount_takes_json():
    assert len(main.list_commands(None)) > 30
    commands = [sub for top in main.commands.values() for sub in getattr(top, "commands", {"": top}).values()]
    without = {c.name for c in commands if not any("--json" in option.opts for option in c.params)}
    assert without == {"mount", "run", "sbatch"}


def test_a_closed_pipe_is_no_error(hub):
    reader, writer = os.pipe()
    os.close(reader)
    client = hub.spawn("cache", "ls", stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (client.communicate()[1], client.returncode) == ("", 0)
