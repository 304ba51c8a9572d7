"""Outputs, lineage, `--like`, sweeps and `where`, by the commands and the SDK."""

import os
import re
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect

import warmset
from tests.harness.browser import answer, click, told
from tests.harness.caches import Cluster
from tests.harness.hub import Client, unique
from tests.harness.system import eventually, read_tree, write_tree

SHOUT = 'tr a-z A-Z <"$WARMSET_DATA_RAW/a" >"$WARMSET_OUTPUT_CLEAN_UP/a"'


def stage(cluster, dataset, script, *flags):
    where = ["--cluster", cluster.name, "--scratch", cluster.folder / "scratch"]
    return ["run", *where, "--output", f"clean-up={dataset}", *flags, "--", "sh", "-c", script]


def test_a_stage_publishes_a_ready_version_with_its_lineage_and_no_secret(any_hub, name, tmp_path):
    hub, cluster = any_hub, Cluster(any_hub, tmp_path)
    raw, code = cluster.push({"a": b"quiet"}), write_tree(tmp_path / "code", {"clean.sh": b""})
    git = ["git", "-C", code, "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "Test"]):
        subprocess.run([*git, *step], check=True)
    flags = ["--data", f"raw={raw.partition('@')[0]}", "--param", "max_tokens=7", "--param", "db_password=hush-1"]
    script = f"{SHOUT} # --api-key hush-2 {'hush-three'}"
    done = hub.cli(*stage(cluster, name, script, *flags), cwd=code, env={"MY_SERVICE_TOKEN": "hush-three"})
    assert f"Published clean-up as {name}@v1." in done.stderr
    following = cluster.start_run(name)["data"]["d0"]
    assert (following["hit"], read_tree(following["path"]), os.listdir(tmp_path / "scratch")) == (
        True,
        {"a": b"QUIET"},
        [],
    )

    part = hub.json("subset", name, f"{name}-part", "--include", "a")["ref"]
    found = hub.json("lineage", name)
    (run,) = found["runs"]
    assert (found["parents"], found["children"], hub.json("lineage", raw)["children"]) == (
        [raw],
        [part],
        [f"{name}@v1"],
    )
    assert run["command"] == ["sh", "-c", f"{SHOUT} # --api-key *** ***"]
    assert (run["params"], run["hosts"]) == ({"max_tokens": "7", "db_password": "***"}, [socket.gethostname()])
    assert (run["git_commit"], run["git_dirty"]) == (
        subprocess.check_output([*git, "rev-parse", "HEAD"], text=True)[:40],
        False,
    )
    assert f"  `- [subset] {name}@v1  --include a\n     `- [run {run['id']}] {raw}\n" in hub.cli("lineage", part).stdout

    cluster.push({"a": b"moved on"}, raw.partition("@")[0])
    again = hub.cli(
        "run", "--cluster", cluster.name, "--like", run["id"], "--", "sh", "-c", 'cat "$WARMSET_DATA_RAW/a"'
    )
    assert again.stdout == "quiet"


def test_a_failed_command_publishes_nothing_and_bad_requests_do_not_start_it(hub, cluster, name, tmp_path):
    failed = hub.cli(*stage(cluster, name, 'echo half >"$WARMSET_OUTPUT_CLEAN_UP/a"; exit 3'), code=3)
    (kept,) = (tmp_path / "scratch").iterdir()
    assert (str(kept) in failed.stderr, read_tree(kept / "clean-up")) == (True, {"a": b"half\n"})
    assert "not the output of a command that succeeded" in hub.fails("publish", kept)
    assert "holds no files" in hub.cli(*stage(cluster, name, "true"), code=125).stderr
    assert not hub.has_dataset(name)
    runner = Client({**hub.settings, "WARMSET_TOKEN": hub.json("token", "create", "--scope", "run")["token"]})
    for client, arguments, cause in (
        (runner, stage(cluster, name, "echo ran"), "scope write"),
        (
            hub.add_person(team := hub.add_team(cluster.name), "viewer"),
            stage(cluster, f"{team}/a", "echo ran"),
            "role member",
        ),
        (hub, stage(cluster, "nobody/data", "echo ran"), "no team nobody"),
        (hub, stage(cluster, name, "echo ran", "--output", f"../up={name}2"), "cannot be an alias"),
        (hub, stage(cluster, name, "echo ran", "--nodes", "2"), "the same --key"),
    ):
        refused = client.cli(*arguments, code=125)
        assert (refused.stdout, cause in refused.stderr) == ("", True), refused.stderr
    assert len(list((tmp_path / "scratch").iterdir())) == 2


def test_a_failed_upload_keeps_the_folder_and_can_be_resumed(hub, cluster, name):
    script = 'cd "$WARMSET_OUTPUT_CLEAN_UP" && echo good >a && ln -s nowhere broken'
    error = hub.cli(*stage(cluster, name, script, "--data", f"raw={(raw := cluster.push(1))}"), code=125).stderr
    kept = Path(re.search("To resume: warmset publish (.*)", error)[1])
    assert ("broken" in error, hub.has_dataset(name)) == (True, False)
    (kept / "clean-up/broken").unlink()
    assert hub.cli("publish", kept).stdout == f"{name}@v1\n"
    assert (read_tree(cluster.tree(f"{name}@v1")), kept.exists()) == ({"a": b"good\n"}, False)
    assert hub.json("lineage", name)["parents"] == [raw]


def test_an_output_is_published_though_nothing_more_can_be_written_beside_it(hub, cluster, name):
    script = 'cd "$WARMSET_OUTPUT_CLEAN_UP" && echo good >a && ln -s /dev/full ../.warmset-run.json.new'
    error = hub.cli(*stage(cluster, name, f"{script} && ln -s nowhere broken"), code=125).stderr
    kept = Path(re.search(r"is kept in (.*)\.", error)[1])
    assert f"warmset push {name} {kept}/clean-up" in error
    assert (kept / "clean-up/a").read_bytes() == b"good\n"
    hub.cli(*stage(cluster, name, script))
    assert read_tree(cluster.tree(f"{name}@v1")) == {"a": b"good\n"}


def test_an_upload_can_be_stopped_while_the_hub_is_away_and_resumed_after_its_lease(own_hub, name, tmp_path):
    hub, cluster, go = own_hub, Cluster(own_hub, tmp_path), tmp_path / "go"
    script = f'echo late >"$WARMSET_OUTPUT_CLEAN_UP/a"; echo begun; until [ -e {go} ]; do sleep 0.1; done'
    client = hub.spawn(*stage(cluster, name, script, "--lease", "1s"))
    client.stdout.readline()
    hub.stop()
    go.touch()
    eventually(lambda: list(tmp_path.glob("scratch/*/.warmset-run.json")), "the upload to begin")
    client.send_signal(signal.SIGTERM)
    kept = re.search("To resume: warmset publish (.*)", client.communicate()[1])[1]
    assert client.returncode == 143
    hub.start()
    eventually(lambda: hub.api("GET", "runs/")["results"][0]["state"] == "lost", "the lease to end")
    assert hub.json("publish", kept)["state"] == "succeeded"
    assert read_tree(cluster.tree(f"{name}@v1")) == {"a": b"late\n"}


def test_several_nodes_publish_one_version(production_hub, name, tmp_path):
    hub, cluster = production_hub, Cluster(production_hub, tmp_path)
    flags = ["--key", name, "--nodes", "3"]
    nodes = [hub.fork(*stage(cluster, name, f'echo {n} >"$WARMSET_OUTPUT_CLEAN_UP/{n}"', *flags)) for n in range(3)]
    said = [node.communicate()[1] for node in nodes]
    assert [node.returncode for node in nodes] == [0] * 3, said
    assert len(hub.json("versions", name)) == 1
    assert read_tree(cluster.tree(f"{name}@v1")) == {str(n): b"%d\n" % n for n in range(3)}


def test_the_sdk_has_the_same(hub, cluster, name, as_client, tmp_path, caplog):
    caplog.set_level("INFO", "warmset")
    as_client(hub, cluster.name)
    options = {
        "data": {"raw": (raw := cluster.push({"a": b"sdk"}))},
        "outputs": {"clean": name},
        "scratch": tmp_path / "s",
    }
    with pytest.raises(KeyError), warmset.run(**options) as failed:
        (failed.outputs["clean"] / "a").write_bytes(b"half")
        raise KeyError
    assert (failed.published, hub.has_dataset(name), read_tree(failed.outputs["clean"])) == ({}, False, {"a": b"half"})
    with warmset.run(**options, params={"rate": 0.5}) as run:
        (run.outputs["clean"] / "a").write_bytes((run.data["raw"] / "a").read_bytes().upper())
    assert (run.refs, run.published) == ({"raw": raw}, {"clean": f"{name}@v1"})
    assert read_tree(cluster.tree(f"{name}@v1")) == {"a": b"SDK"}
    assert hub.json("lineage", name)["runs"][0]["params"] == {"rate": "0.5"}
    said = {record.getMessage().split()[1]: record.levelname for record in caplog.records if record.name == "warmset"}
    assert (said["Nothing"], said["Published"]) == ("WARNING", "INFO")


def test_a_sweep_binds_and_warms_all_or_nothing_and_where_ranks_the_clusters(hub, cluster, name, tmp_path):
    other, tiny, empty = (Cluster(hub, tmp_path / n, size) for n, size in (("b", "1GB"), ("c", "20kB"), ("d", "1GB")))
    files = {str(n): os.urandom(1000) for n in range(40)}
    refs = [cluster.push(files | {"own": b"%d" % n}, name) for n in range(3)]
    experiment, fixed = unique("default/sweep"), cluster.push(1)
    hub.cli("bind", experiment, f"val={fixed}", "--cluster", cluster.name)
    clusters = ["--cluster", f"{cluster.name},{other.name}"]
    assert "no version" in hub.fails("sweep", experiment, "--data", f"train={refs[0]},{name}@v9", *clusters)
    assert other.rows() == {}
    for _ in range(2):
        arms = hub.json("sweep", experiment, "--data", f"train={refs[0]},{refs[1]}", *clusters, "--wait")
    assert [arm["experiment"] for arm in arms] == [
        f"{experiment}-v{n}-{s.name}" for s in (cluster, other) for n in (1, 2)
    ]
    assert cluster.ready() == other.ready() == {*refs[:2], fixed}
    assert hub.cli(
        "run", "--experiment", arms[3]["experiment"], "--", "sh", "-c", "echo $WARMSET_DATA_TRAIN"
    ).stdout == (f"{other.tree(refs[1])}\n")

    other.warm(refs[2])
    ranked = [
        row
        for row in hub.json("where", refs[2], fixed)
        if row["cluster"] in {s.name for s in (cluster, other, tiny, empty)}
    ]
    assert [(row["cluster"], row["ready"], row["usable"], row["missing_bytes"]) for row in ranked] == [
        (other.name, True, True, 0),
        (cluster.name, False, True, pytest.approx(1, abs=2000)),
        (empty.name, False, True, 41_001),
        (tiny.name, False, False, 41_001),
    ]
    assert re.search(f"{cluster.name} +waits +about 99%", hub.cli("where", refs[2]).stdout)


def test_the_dataset_page_draws_the_lineage_and_keeps_a_tag_warm(hub, cluster, page, name):
    raw = cluster.push({"a": b"quiet"})
    hub.cli(*stage(cluster, name, f"{SHOUT} # <b>bold</b>", "--data", f"raw={raw}"))
    part = hub.json("subset", name, f"{name}-part", "--include", "a")["ref"]
    page.goto(hub.link_for("admin"))
    page.goto(f"/datasets/{name}/")
    lefts = [
        page.locator(".graph").get_by_label(ref, exact=True).bounding_box()["x"] for ref in (raw, f"{name}@v1", part)
    ]
    assert (lefts == sorted(set(lefts)), page.locator(".graph .edge").count()) == (True, 2)
    click(page, "Keep a tag warm")
    answer(page, "Keep warm", cluster=cluster.name)
    told(page, f"{name}@latest is kept warm on {cluster.name}")
    expect(page.get_by_text("Pinned by a rule of admin")).to_be_visible()
    click(page, "Remove rule")
    answer(page, "Remove rule")
    told(page, "no longer kept warm")
    click(page, "Lineage")
    expect(page.get_by_text("# <b>bold</b>")).to_be_visible()
    page.locator(".graph").get_by_label(part, exact=True).click()
    expect(page.locator(".graph .here title")).to_have_text(part)
