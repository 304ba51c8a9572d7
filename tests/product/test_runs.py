import json
import os
import pty
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg
import pytest

import warmset
from tests.harness.hub import unique
from tests.harness.system import eventually, free_port, write_tree

REPORT_SIGNALS = """
import os, signal, sys, time
for number in (signal.SIGINT, signal.SIGUSR1, signal.SIGHUP):
    signal.signal(number, lambda received, _: os.write(1, f"got {signal.Signals(received).name}\\n".encode()))
signal.signal(signal.SIGTERM, lambda *_: sys.exit(7))
os.write(1, b"started\\n")
while True:
    time.sleep(0.05)
"""


def publish(hub, name, folder, text, *flags):
    return hub.json("push", name, write_tree(folder, {"file": text.encode()}), *flags)["ref"]


@pytest.fixture
def ref(hub, name, tmp_path):
    return publish(hub, name, tmp_path / "data", "one", "--tag", "gold")


def last_run(hub):
    return hub.json("runs", "-n", "1")[0]


def test_the_command_gets_its_folders_arguments_and_input(hub, ref):
    script = 'cat "$WARMSET_DATA_TRAIN/file" "$WARMSET_DATA_HELD_OUT/file" -; echo "$1" $WARMSET_RUN_ID'
    data = ["--data", f"train={ref}", "--data", f"held-out={ref}", "--param", "lr=1e-3", "--param", "note=a=b"]
    result = hub.cli("run", *data, "--", "sh", "-c", script, "sh", "--key $HOME", input="-in-")
    run = last_run(hub)
    assert result.stdout == f"oneone-in---key $HOME {run['id']}\n"
    assert (run["state"], run["exit_code"], run["params"]) == ("succeeded", 0, {"lr": "1e-3", "note": "a=b"})


@pytest.mark.parametrize(("script", "code"), [("exit 3", 3), ("kill -9 $$", 137)])
def test_the_exit_code_is_kept(hub, ref, script, code):
    hub.cli("run", "--data", f"train={ref}", "--", "sh", "-c", script, code=code)
    assert (last_run(hub)["state"], last_run(hub)["exit_code"]) == ("failed", code)


def test_warmsets_own_failures_are_125_and_start_nothing(hub, ref, name, tmp_path):
    touch, before = ["--", "touch", tmp_path / "ran"], hub.json("runs", "-n", "1")
    experiment = unique("default/experiment")
    for flags, cause in [
        (["--experiment", experiment, "--data", f"a={ref}", "--data", f"b={name}@v9"], "There is no version"),
        (["--data", f"a b={ref}"], "cannot be an alias"),
        (["--data", f"a={ref}", "--data", f"A={ref}"], "would both set WARMSET_DATA_A"),
        (["--data", f"a={ref}", "--lease", "soon"], "is not a duration"),
        (["--data", f"a={ref}", "--cluster", "nowhere"], "There is no cluster nowhere"),
    ]:
        assert cause in hub.cli("run", *flags, *touch, code=125).stderr
    nowhere = {"WARMSET_URL": f"http://127.0.0.1:{free_port()}"}
    assert "cannot be reached" in hub.cli("run", *touch, code=125, env=nowhere).stderr
    hub.cli("run", "--data", ref, *touch, code=2)
    hub.cli("run", "--data", f"a={ref}", "--", "no-such-command", code=127)
    assert not (tmp_path / "ran").exists()
    assert hub.json("runs", "-n", "1") == before
    assert experiment not in str(hub.api("GET", "experiments/?limit=1000"))


def test_a_failed_fill_fails_the_run(hub, lake, name):
    hub.add_lake(lake.endpoint, lake.bucket)
    lake.put({"d/a": b"old"})
    hub.cli("import", name, lake.url("d"))
    lake.put({"d/a": b"new"})
    assert "Source changed" in hub.cli("run", "--data", f"a={name}", "--", "true", code=125).stderr
    assert last_run(hub)["state"] == "failed"


def test_signals_are_passed_on(hub, ref):
    client = hub.spawn("run", "--data", f"a={ref}", "--", sys.executable, "-c", REPORT_SIGNALS)
    assert client.stdout.readline() == "started\n"
    for number in (signal.SIGUSR1, signal.SIGINT, signal.SIGHUP):
        client.send_signal(number)
        assert client.stdout.readline() == f"got {number.name}\n"
    client.terminate()
    client.communicate()
    assert client.returncode == last_run(hub)["exit_code"] == 7


def test_ctrl_c_reaches_the_command_once(hub, ref):
    keyboard, terminal = pty.openpty()
    command = ["run", "--data", f"a={ref}", "--", sys.executable, "-c", REPORT_SIGNALS]
    client = hub.spawn(*command, stdin=terminal, preexec_fn=lambda: os.login_tty(os.dup(0)))
    with os.fdopen(keyboard, "r+b", buffering=0) as screen:
        eventually(lambda: b"started" in screen.readline())
        # With warmset held back, a SIGINT that it passed on could not merge with the terminal's own.
        client.send_signal(signal.SIGSTOP)
        screen.write(b"\x03")
        assert b"got SIGINT" in screen.readline()
        client.send_signal(signal.SIGCONT)
        client.send_signal(signal.SIGUSR1)
        assert b"got SIGUSR1" in screen.readline()
        client.terminate()
        client.communicate()
    os.close(terminal)
    assert client.returncode == 7


def test_a_signal_during_the_wait_ends_the_run(hub, lake, name):
    hub.add_lake(lake.endpoint, lake.bucket)
    lake.put({"d/a": name.encode()})
    hub.cli("import", name, lake.url("d"))
    _, release = lake.hold(lambda read: True)
    client = hub.spawn("run", "--data", f"a={name}", "--", "echo", "ran")
    assert client.stderr.readline().startswith("Caching")
    client.terminate()
    assert (client.communicate()[0], client.returncode, last_run(hub)["state"]) == ("", 143, "failed")
    release.set()
    hub.warm(name)


def test_heartbeats_hold_the_lease_and_silence_loses_it(hub, ref):
    client = hub.spawn(
        "run", "--data", f"a={ref}", "--lease", "3s", "--", "sh", "-c", "echo up; cat", stdin=subprocess.PIPE
    )
    client.stdout.readline()
    first = last_run(hub)
    eventually(lambda: last_run(hub)["expires_at"] > first["expires_at"], "a heartbeat")
    client.send_signal(signal.SIGSTOP)
    eventually(lambda: last_run(hub)["state"] == "lost")
    client.send_signal(signal.SIGCONT)
    eventually(lambda: last_run(hub)["state"] == "running")
    client.communicate("")
    assert last_run(hub)["state"] == "succeeded"


def test_a_heartbeat_does_not_wait_for_the_locks_of_a_run_that_is_starting(production_hub, name, tmp_path):
    hub = production_hub
    hub.warm(ref := publish(hub, name, tmp_path, "one"), "--cluster", "local")
    run = hub.api("POST", "runs/", {"cluster": "local", "data": {"a": ref}})
    with psycopg.connect(hub.server_environment["WARMSET_DATABASE_URL"]) as starting:
        for table in ("user", "cache", "placement"):
            starting.execute(f"SELECT id FROM hub_{table} ORDER BY id FOR NO KEY UPDATE")
        assert hub.api("POST", f"runs/{run['id']}/heartbeat/")["expires_at"] > run["expires_at"]
    hub.api("POST", f"runs/{run['id']}/finish/", {})


def test_a_binding_follows_its_tag_from_run_to_run(hub, ref, name, tmp_path):
    cluster, experiment = hub.add_cluster(tmp_path / "cache"), unique("default/experiment")
    hub.cli("bind", experiment, f"train={name}@gold", "--cluster", cluster)
    eventually(lambda: [row["state"] for row in hub.json("status", "--cluster", cluster)] == ["ready"], "bind's warm")
    assert hub.json("bind", experiment, f"val={ref}") == {
        "name": experiment,
        "cluster": cluster,
        "data": {"train": f"{name}@gold", "val": ref},
        "state": "ready",
        "missing": {},
        "warnings": [],
        "archived_at": None,
    }
    show = ["--", "sh", "-c", 'cat "$WARMSET_DATA_TRAIN/file" "$WARMSET_DATA_VAL/file"']
    assert hub.cli("run", "--experiment", experiment, *show).stdout == "oneone"
    second = publish(hub, name, tmp_path / "data", "two", "--tag", "gold")
    assert hub.cli("run", "--experiment", experiment, *show).stdout == "twoone"
    assert hub.cli("run", "--experiment", experiment, "--data", f"VAL={second}", *show).stdout == "twotwo"
    assert [(run["data"]["train"]["ref"], run["cluster"]) for run in hub.json("runs", "-n", "3")] == [
        (second, cluster),
        (second, cluster),
        (ref, cluster),
    ]


def test_nodes_with_one_key_join_one_run(any_hub, name, tmp_path):
    hub = any_hub
    first = publish(hub, name, tmp_path, "one")
    request = {"experiment": unique("default/job"), "cluster": "local", "key": unique("job"), "data": {"train": name}}
    with ThreadPoolExecutor(16) as pool:
        nodes = list(pool.map(lambda _: hub.api("POST", "runs/", request, 201), range(16)))
    route = f"runs/{nodes[0]['id']}/"
    assert len({node["id"] for node in nodes}) == 1

    publish(hub, name, tmp_path, "two")
    nodes.append(hub.api("POST", "runs/", request, 201))
    assert nodes[-1]["data"]["train"]["ref"] == first, "the reference was resolved once"
    assert hub.api("POST", "runs/", request | {"data": {"train": f"{name}@v2"}}, 409)["code"] == "key_in_use"

    for node in [nodes[0], *nodes[:-1]]:
        run = hub.api("POST", route + "finish/", {"node": node["node"], "exit_code": 5 if node is nodes[3] else 0})
        assert run["state"] == "running", "the lease lasts until the last node ends"
    run = hub.api("POST", route + "finish/", {"exit_code": 0})
    assert (run["state"], run["exit_code"], run["nodes"]) == ("failed", 5, 17)

    late = [
        "--experiment",
        request["experiment"],
        "--key",
        request["key"],
        "--",
        "sh",
        "-c",
        'cat "$WARMSET_DATA_TRAIN/file"',
    ]
    assert hub.cli("run", "--data", f"train={name}", *late).stdout == "one", "a slow node still gets the job's version"
    assert hub.cli("run", "--data", f"train={name}@v2", *late).stdout == "two", "other arguments are another job"


def test_the_rest_flow_of_a_cold_run(any_hub, lake, name):
    hub = any_hub
    hub.add_lake(lake.endpoint, lake.bucket)
    lake.put({"d/a": name.encode()})
    hub.cli("import", name, lake.url("d"))
    _, release = lake.hold(lambda read: True)
    request, key = {"experiment": f"{name}-new", "cluster": "local", "data": {"train": name}}, {"Idempotency-Key": name}
    with ThreadPoolExecutor(4) as pool:
        run, *repeats = pool.map(lambda _: hub.api("POST", "runs/", request, 201, key), range(4))
    assert repeats == [run] * 3
    assert (run["data"]["train"]["ref"], run["data"]["train"]["path"]) == (f"{name}@v1", None)
    assert hub.api("POST", "runs/", {**request, "lease": "1h"}, 409, key)["code"] == "idempotency_key_reused"

    release.set()
    route = f"runs/{run['id']}/"
    path = eventually(lambda: hub.api("GET", route)["data"]["train"]["path"])
    assert Path(path, "a").read_text() == name
    assert hub.api("POST", route + "heartbeat/", status=200)["expires_at"] > run["expires_at"]
    assert hub.api("POST", route + "finish/", {"exit_code": 0}, 200)["state"] == "succeeded"
    assert hub.api("POST", route + "finish/", {"exit_code": 9}, 200)["exit_code"] == 0
    assert hub.api("POST", route + "heartbeat/", status=409)["code"] == "run_finished"


def test_a_node_without_the_mount_is_told_the_command(hub, ref, tmp_path):
    point, nfs = tmp_path / "mount point", f"127.0.0.1:{free_port()}:/vol/cache"
    cluster = hub.add_cluster(tmp_path / "cache", "1GB", "--nfs", nfs, "--mount", point, "--trusted")
    command = ["run", "--cluster", cluster, "--data", f"a={ref}", "--", "sh", "-c", 'cat "$WARMSET_DATA_A/file"']
    error = hub.cli(*command, code=125).stderr
    assert f"is not mounted at {point}" in error
    assert hub.cache(cluster)["mounts"][0]["command"] in error
    assert "--stream" in error
    assert f"warmset get {ref}" in error
    script = f"import warmset\nwith warmset.use({ref!r}, cluster={cluster!r}): pass"
    used = subprocess.run([sys.executable, "-c", script], env=hub.environment(), capture_output=True, text=True)
    assert f"is not mounted at {point}" in used.stderr
    streamed = ["run", "--stream", *command[1:6], "/bin/true"]
    assert "fusermount is missing" in hub.cli(*streamed, env={"PATH": tmp_path}, code=125).stderr
    assert hub.api("GET", f"placements/?cache={cluster}")["results"] == [], "no fill has started"

    point.symlink_to(hub.home / "cache/export")
    assert "another cache is" in hub.cli(*command, code=125).stderr
    point.unlink()
    point.symlink_to(tmp_path / "cache/export")
    assert hub.cli(*command).stdout == "one"

    with_copy = ["run", "--local", tmp_path / "local", *command[1:]]
    hub.cli(*with_copy)
    hub.cli("evict", ref, "--cache", cluster)
    point.unlink()
    assert hub.cli(*with_copy).stdout == "one", "a copy on the node's own disk needs no mount"


def test_use(hub, ref, name, monkeypatch):
    for variable, value in hub.settings.items():
        monkeypatch.setenv(variable, value)
    with warmset.use(f"{name}@gold") as folder:
        assert isinstance(folder, Path)
        assert (folder / "file").read_text() == "one"
        assert (last_run(hub)["state"], last_run(hub)["data"]["data"]["ref"]) == ("running", ref)
    assert last_run(hub)["state"] == "succeeded"

    with pytest.raises(ZeroDivisionError), warmset.use(ref):
        raise ZeroDivisionError
    assert last_run(hub)["state"] == "failed"
    with pytest.raises(warmset.WarmsetError, match="There is no version") as refusal, warmset.use(f"{name}@v9"):
        pass
    assert refusal.value.code == "not_found"


def test_a_forked_child_does_not_end_its_parents_lease(hub, ref):
    script = f"""
import os, subprocess, sys, warmset
with warmset.use({ref!r}):
    if os.fork() == 0:
        sys.exit()
    os.wait()
    subprocess.run([sys.executable, "-m", "warmset", "runs", "-n1", "--json"])
"""
    output = subprocess.check_output([sys.executable, "-c", script], env=hub.environment())
    assert json.loads(output)[0]["state"] == "running"
