import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness.caches import Cluster, leftovers
from tests.harness.system import eventually, program, read_tree


def test_a_stale_version_goes_unasked_and_comes_back_for_the_next_run(any_hub, tmp_path):
    cluster = Cluster(any_hub, tmp_path)
    stale, pinned, leased = (cluster.cached(10) for _ in range(3))
    cluster.json("pin", pinned)
    cluster.start_run(leased)
    any_hub.cli("cache", "set", cluster.name, "--stale-after", "2s")
    eventually(lambda: stale not in cluster.rows())
    assert (cluster.ready(), cluster.tree(stale).exists()) == ({pinned, leased}, False)
    cluster.set(stale_after="14d")
    cluster.assert_accounted()
    assert [(row["ref"], row["cause"]) for row in any_hub.json("cache", "history", cluster.name)] == [(stale, "stale")]
    any_hub.cli(
        "run", "--cluster", cluster.name, "--data", f"a={stale}", "--", "sh", "-c", 'test -s "$WARMSET_DATA_A/data"'
    )


def test_a_fill_evicts_what_its_dry_run_said(any_hub, tmp_path):
    cluster = Cluster(any_hub, tmp_path, "350kB")
    first, second, third = (cluster.cached(100) for _ in range(3))
    cluster.json("path", first)
    new = cluster.push(100)
    plan = cluster.json("warm", new, "--dry-run")
    assert (plan["verdict"], plan["to_fetch_bytes"], [row["ref"] for row in plan["evict"]]) == (
        "fits",
        100_000,
        [second],
    )
    assert cluster.rows().keys() == {first, second, third}
    cluster.warm(new)
    assert cluster.ready() == {first, third, new}
    cluster.assert_accounted()


def test_a_smaller_capacity_evicts_down_to_the_low_watermark(hub, cluster):
    refs = [cluster.cached(100) for _ in range(4)]
    cluster.set(capacity="450kB", grace="1h", high_watermark="90%", low_watermark="50%")
    assert [row["cause"] for row in cluster.prune("--dry-run")["keep"]] == ["grace"] * 4
    cluster.set(grace="0s")
    eventually(lambda: cluster.rows().keys() == set(refs[2:]))
    cluster.assert_accounted()


def test_a_version_larger_than_the_cache_evicts_nothing(cluster):
    cluster.set(capacity="200kB")
    resident, large = cluster.cached(100), cluster.push(300)
    assert cluster.json("warm", large, "--dry-run")["verdict"] == "never"
    assert "needs 300 KiB" in cluster.fails("warm", large, "--wait")
    assert cluster.ready() == {resident}


def test_when_v1_must_go_for_v2_only_the_difference_is_fetched(hub, cluster, lake, name):
    hub.add_lake(lake.endpoint, lake.bucket)
    files = {f"{n}": os.urandom(4096) for n in range(200)}
    lake.put(files, "a/")
    cluster.warm(hub.json("import", name, lake.url("a"))["ref"])
    cluster.set(capacity=str(202 * 4096))
    lake.put(files := files | {"7": os.urandom(4096), "8": os.urandom(4096)}, "b/")
    second = cluster.warm(hub.json("import", name, lake.url("b"))["ref"])
    assert (second["fetched_bytes"], cluster.ready(), read_tree(second["path"])) == (8192, {f"{name}@v2"}, files)
    cluster.assert_accounted()


def test_of_two_fills_that_fit_one_at_a_time_one_waits_and_says_for_what(any_hub, tmp_path):
    cluster = Cluster(any_hub, tmp_path, "150kB")
    first, second = cluster.push(100), cluster.push(100)
    run = cluster.start_run(first)
    eventually(cluster.ready)
    cluster.ask(second)
    eventually(lambda: f"In use: {first} (1 run)" in (cluster.rows()[second]["progress"] or {}).get("waiting_for", ""))
    assert "leased by 1 run" in cluster.fails("evict", first)
    any_hub.api("POST", f"runs/{run['id']}/finish/")
    eventually(lambda: cluster.ready() == {second})


def test_two_runs_that_each_have_half_their_data_do_not_deadlock(any_hub, tmp_path):
    cluster = Cluster(any_hub, tmp_path, "250kB")
    cluster.set(grace="1h")
    halves, cold = [cluster.cached(100) for _ in range(2)], [cluster.push(100) for _ in range(2)]
    older, younger = (cluster.start_run(*refs) for refs in zip(halves, cold, strict=True))
    assert [item["path"] for item in older["data"].values()] == [None, None], "all of its inputs, or none"

    def paths(run):
        return [item["path"] for item in any_hub.api("GET", f"runs/{run['id']}/")["data"].values()]

    eventually(lambda: all(paths(older)))
    assert not any(paths(younger))
    assert any_hub.api("POST", f"runs/{older['id']}/finish/")["waited_seconds"] > 0
    cluster.set(grace="0s")
    eventually(lambda: all(paths(younger)))


def test_inputs_that_can_never_fit_together_fail_the_run(hub, cluster):
    cluster.set(capacity="150kB")
    data = ["--data", f"a={cluster.push(100)}", "--data", f"b={cluster.push(100)}"]
    assert (
        "together with its run's other inputs"
        in hub.cli("run", "--cluster", cluster.name, *data, "--", "true", code=125).stderr
    )


def test_runs_racing_with_evictions_on_postgresql_always_see_their_data(production_hub, tmp_path):
    hub, cluster = production_hub, Cluster(production_hub, tmp_path, "250kB")
    refs = [cluster.push({"data": bytes([n]) * 100_000}) for n in range(3)]

    def use(number):
        route = f"runs/{cluster.start_run(refs[number % 3])['id']}/"
        path = eventually(lambda: hub.api("GET", route)["data"]["d0"]["path"], seconds=120)
        hub.api("POST", route + "heartbeat/")
        hub.api("POST", f"caches/{cluster.name}/prune/")
        assert hub.request("POST", "placements/evict/", {"ref": refs[number % 2], "cache": cluster.name}).status in (
            202,
            409,
        )
        assert read_tree(path) == {"data": bytes([number % 3]) * 100_000}
        hub.api("POST", route + "finish/")

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(use, range(30)))
    eventually(lambda: cluster.ready() == cluster.rows().keys() and not leftovers(cluster.root))


def test_pins(hub, cluster):
    team = hub.add_team(cluster.name)
    ada, bob, ref = hub.add_person(team), hub.add_person(team), cluster.push(10, f"{team}/data")
    where = [ref, "--cache", cluster.name]
    assert "not a time to come" in ada.fails("pin", *where, "--until", "01/02/2099")
    pin = ada.json("pin", *where, "--reason", "paper", "--until", "2099-03-03")["pins"]
    assert pin == [{"user": ada.name, "reason": "paper", "until": "2099-03-03T23:59:59Z"}]
    cluster.warm(ref)
    assert f"pinned by {ada.name} until 2099-03-03" in bob.fails("evict", *where)
    assert "role owner" in bob.fails("unpin", *where)
    assert "pinned by" in hub.fails("delete", ref)
    ada.cli("unpin", *where)
    ada.cli("pin", *where, "--until", "1s")
    cluster.set(stale_after="1s")
    eventually(lambda: not cluster.rows())


def test_a_quota_evicts_only_its_teams_versions_and_names_no_other(hub, cluster):
    team = hub.add_team(cluster.name)
    others, old = cluster.cached(100), cluster.cached(100, f"{team}/old")
    assert hub.json("cache", "quota", cluster.name, team, "150kB") == [{"team": team, "bytes": 150_000}]
    new = cluster.push(100, f"{team}/new")
    plan = hub.add_person(team).json("warm", new, "--cache", cluster.name, "--dry-run")
    assert [row["ref"] for row in plan["evict"] + plan["keep"]] == [old, None]
    cluster.warm(new)
    assert cluster.ready() == {others, new}
    assert f"the quota of team {team}" in cluster.fails("warm", cluster.push(200, f"{team}/large"), "--wait")


def test_draining_and_removing_a_cache(hub, cluster):
    idle, used = cluster.cached(10), cluster.cached(10)
    run = cluster.start_run(used)
    assert "drain" in hub.fails("cache", "rm", cluster.name)
    assert [row["ref"] for row in hub.json("cache", "drain", cluster.name)["evict"]] == [idle]
    assert "being drained" in cluster.fails("warm", idle)
    hub.api("POST", f"runs/{run['id']}/finish/")
    cluster.prune()
    hub.cli("cache", "rm", cluster.name)
    assert cluster.name not in [row["name"] for row in hub.json("cache", "ls")]
    assert hub.api("GET", f"runs/{run['id']}/")["data"]["d0"]["ref"] == used
    hub.cli("cache", "add", cluster.name, "--cluster", cluster.name, "--root", cluster.root, "--capacity", "1GB")
    assert hub.warm(idle, "--cluster", cluster.name)["state"] == "ready"


def test_deleting(hub, cluster, name):
    first, second = cluster.cached({"a": b"1"}, name), cluster.cached({"a": b"2"}, name)
    run = cluster.start_run(first)
    assert "in use by 1 run" in hub.fails("delete", name, "--dataset")
    assert hub.json("delete", second) == {"deleted": [second]}
    assert cluster.push({"a": b"3"}, name) == f"{name}@v3", "a number is not given twice"
    hub.api("POST", f"runs/{run['id']}/finish/")
    hub.cli("delete", name, "--dataset")
    assert not hub.has_dataset(name)
    eventually(lambda: hub.cache(cluster.name)["used_bytes"] == 0)
    assert read_tree(cluster.root / "blobs") == {}
    assert hub.api("GET", f"runs/{run['id']}/")["data"]["d0"]["ref"] == first


def test_cancelling_and_retrying(hub, cluster, lake, name):
    hub.add_lake(lake.endpoint, lake.bucket)
    lake.put({"d/a": b"a", "d/b": b"b"})
    hub.cli("import", name, lake.url("d"))
    arrived, release = lake.hold(lambda read: read.key == "d/b")
    cluster.ask(name)
    assert arrived.wait(60)
    assert cluster.json("cancel", name)["error"]["code"] == "cancelled"
    cluster.assert_accounted()
    release.set()
    assert read_tree(cluster.warm(name)["path"]) == {"a": b"a", "b": b"b"}
    assert "no fill to cancel" in cluster.fails("cancel", name)


@pytest.mark.root
@pytest.mark.parametrize(("limit", "error"), [("size=1m", "ran out of space"), ("nr_inodes=100", "inodes, but the")])
def test_a_volume_that_really_runs_out(hub, tmp_path, limit, error):
    (tmp_path / "cache").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", limit, "tmpfs", tmp_path / "cache"], check=True)
    try:
        cluster = Cluster(hub, tmp_path)
        resident, large = cluster.cached(10), cluster.push({f"{n}": os.urandom(10_000) for n in range(200)})
        assert error in cluster.fails("warm", large, "--wait")
        assert (cluster.ready(), cluster.tree(large).exists()) == ({resident}, False)
        cluster.assert_accounted()
        cluster.cached(10)
    finally:
        subprocess.run(["umount", "--lazy", tmp_path / "cache"], check=True)


@pytest.mark.root
def test_a_tree_that_cannot_be_deleted_yet_is_retried_and_takes_nothing_with_it(hub, cluster):
    chattr = program("chattr", "e2fsprogs")
    stuck, *others = (cluster.cached(100) for _ in range(3))
    (cluster.tree(stuck) / ".nfs0001").hardlink_to(cluster.tree(stuck) / "data")
    subprocess.run([chattr, "+i", cluster.tree(stuck) / ".nfs0001"], check=True)
    try:
        cluster.set(capacity="300kB")
        eventually(lambda: stuck not in cluster.rows())
        assert cluster.prune()["evict"] == []
        assert cluster.ready() == set(others)
        assert hub.cache(cluster.name)["used_bytes"] > 300_000, "it still counts"
    finally:
        subprocess.run([chattr, "-i", next(cluster.root.rglob(".nfs0001"))], check=True)
    eventually(lambda: hub.cache(cluster.name)["used_bytes"] < 300_000)
    cluster.assert_accounted()
