"""`warmset-server up`: starting, stopping, and dying."""

import random
import shutil
import signal
import stat
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote

import pytest

from caching.sources.congestion import RANGE_BYTES
from tests.harness.caches import assert_tidy
from tests.harness.hub import BIN, Client, Hub
from tests.harness.nfs import nfs_cat
from tests.harness.system import (
    alive,
    clean_environment,
    descendants,
    eventually,
    free_port,
    listening,
    read_tree,
    write_tree,
)


def refusal(*arguments, **env):
    command = [BIN / "warmset-server", *map(str, arguments)]
    result = subprocess.run(command, env=clean_environment(**env), capture_output=True, text=True, timeout=60)
    assert (result.returncode, "Traceback" in result.stderr) == (1, False), result.stderr
    return result.stderr


def test_a_first_start_and_a_restart(tmp_path, nfs_is_possible):
    with Hub(tmp_path / "home", nfs=True, from_scratch=True) as hub:
        first = hub.settings
        assert set(first) == {"WARMSET_URL", "WARMSET_TOKEN", "WARMSET_CLUSTER", "WARMSET_LOGIN_URL"}
        for secret in ("client.env", "db.sqlite3", "secret.key", "encryption.key"):
            assert stat.S_IMODE((hub.home / secret).stat().st_mode) == 0o600
        assert stat.S_IMODE(hub.home.stat().st_mode) == 0o755, "other users read the cache inside it"
        (cache,) = hub.json("cache", "ls")
        assert (cache["name"], cache["used_bytes"], cache["health"]) == ("local", 0, "ok")
        assert cache["capacity_bytes"] == pytest.approx(shutil.disk_usage(tmp_path).free / 2, rel=0.1)
        hub.cli("push", "default/kept", write_tree(tmp_path / "data", {"a": b"kept"}))
        url = hub.warm("default/kept")["nfs_url"]

        children = descendants(hub.process.pid)
        assert hub.stop(signal.SIGINT) == 0
        assert not any(map(alive, children))
        assert not listening(hub.port)
        assert not listening(hub.nfs_port)

        hub.start()
        assert nfs_cat(url, "a") == b"kept"
        assert Client(first).warm("default/kept")["fetched_bytes"] == 0
        assert hub.settings["WARMSET_LOGIN_URL"] != first["WARMSET_LOGIN_URL"]

        children = descendants(hub.process.pid)
        hub.stop(signal.SIGKILL)
        eventually(lambda: not any(map(alive, children)), "the children of a killed supervisor to end")
    assert first["WARMSET_LOGIN_URL"] not in hub.log.read_text()


@pytest.mark.skipif(sys.platform != "linux", reason="Only on Linux are the parts forked")
def test_the_parts_share_one_import_and_nothing_else(tmp_path):
    with Hub(tmp_path / "home", real_start=True, env={"WARMSET_WORKERS": "2"}) as hub:
        assert [len(hub.pids(name)) for name in ("workers worker", "workers sched")] == [2, 1]
        up, parts = Path(f"/proc/{hub.process.pid}"), [Path(f"/proc/{pid}") for pid in hub.pids("workers ")]
        assert {(part / "cmdline").read_text() for part in parts} == {(up / "cmdline").read_text()}
        for part in parts:
            assert "up.lock" not in subprocess.run(["ls", "-l", part / "fd"], capture_output=True, text=True).stdout
            libraries = (part / "maps").read_text()
            assert [name for name in ("psycopg", "numpy", "pyarrow/_s3fs") if name in libraries] == []


def test_mistakes_at_the_start_come_with_a_hint(hub, new_database, tmp_path):
    up = ["up", "--home", tmp_path / "home", "--port"]
    assert "is running in" in refusal("up", "--home", hub.home, "--port", free_port())
    assert (hub.home / "client.env").exists()
    assert "Give another --port" in refusal(*up, hub.port)
    assert "warmset-server migrate" in refusal("worker", "--home", tmp_path / "empty")

    mistakes = {"DATABASE_URL": "mysql://user:hunter2@host/db", "BROKER_URL": "amqp://x", "WORKERS": "0", "STORE": "/x"}
    error = refusal(*up, free_port(), **{f"WARMSET_{name}": value for name, value in mistakes.items()})
    assert all(f"WARMSET_{name} " in error for name in mistakes)
    assert "hunter2" not in error

    nowhere = f"127.0.0.1:{free_port()}"
    assert "WARMSET_DATABASE_URL" in refusal(*up, free_port(), WARMSET_DATABASE_URL=f"postgresql://{nowhere}/x")
    env = {"WARMSET_DATABASE_URL": new_database(), "WARMSET_BROKER_URL": f"redis://{nowhere}"}
    assert "WARMSET_BROKER_URL" in refusal(*up, free_port(), **env)


def test_a_killed_fill_resumes_without_fetching_finished_work_again(own_hub, lake):
    hub, root, rng = own_hub, own_hub.home / "cache", random.Random(5)
    files = {f"small/{n}": rng.randbytes(100) for n in range(50)} | {"large": rng.randbytes(3 * RANGE_BYTES)}
    lake.put(files, "d/")
    hub.add_lake(lake.endpoint, lake.bucket)
    hub.cli("import", "default/data", lake.url("d"))
    _, release = lake.hold(lambda read: read.key == "d/small/7" or read.start == RANGE_BYTES)
    waiting = hub.fork("run", "--data", "a=default/data", "--", "echo", "ran")

    def checkpointed():
        records = b"".join(file.read_bytes() for file in root.glob("work/*/checkpoints/0/*"))
        return len(list(root.glob("export/*/*/.v1.*/small/*"))) == 49 and records.count(b"[0, ") == 2

    eventually(checkpointed, "all but the two held reads to be checkpointed")
    hub.kill()
    assert not (root / "export/default/data/v1").exists()
    lake.reads.clear()
    release.set()
    hub.start()
    assert waiting.communicate()[0] == "ran\n", "the client sat out the restart"
    assert sorted((read.key, read.start) for read in lake.reads) == [("d/large", RANGE_BYTES), ("d/small/7", 0)]
    assert read_tree(root / "export/default/data/v1") == files
    assert hub.cache()["reserved_bytes"] == 0
    assert_tidy(root)


def test_dead_parts_are_replaced_and_a_run_outlives_the_hub(own_hub, tmp_path):
    hub = own_hub
    hub.signal(hub.pids("workers "), signal.SIGKILL)
    eventually(lambda: not hub.fork("ls").wait(), "the web server")
    hub.cli("push", "default/data", write_tree(tmp_path / "data", {"a": b"still here"}))
    script = 'echo up; read go; cat "$WARMSET_DATA_A/a"; exit 4'
    job = hub.spawn("run", "--data", "a=default/data", "--lease", "1s", "--", "sh", "-c", script, stdin=subprocess.PIPE)
    assert job.stdout.readline() == "up\n"
    assert hub.stop() == 0
    eventually(lambda: "was not renewed; the run goes on" in job.stderr.readline())
    assert (job.communicate("go\n")[0], job.returncode) == ("still here", 4)


@pytest.mark.parametrize("name", ["größe", "名前", "\U000e5ec4"])
def test_a_path_may_hold_any_character(hub, name):
    reply = hub.request("GET", f"caches/{quote(name)}/")
    assert (reply.status, reply.json()["code"]) == (404, "not_found")
