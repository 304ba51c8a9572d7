"""One hub and two sites, each in a network namespace with its own worker, Ganesha and disk."""

import json
import os
import signal
import time
from contextlib import ExitStack

import pytest
import redis

from tests.harness.hub import unique
from tests.harness.nfs import nfs_cat
from tests.harness.nodes import Node
from tests.harness.sites import Company
from tests.harness.system import descendants, eventually, http, read_tree

MB = 10**6


@pytest.fixture(scope="module")
def company(scratch, nfs_is_possible):
    folder, settings = scratch("company"), {"STALL_AFTER": "5s", "WORKERS": "2", "JSON_LOGS": "true"}
    with ExitStack() as stack:
        nodes = {name: stack.enter_context(Node(number)) for number, name in enumerate(("east", "west"), 4)}
        env = {f"WARMSET_{name}": value for name, value in settings.items()}
        hub = stack.enter_context(Company(folder, nodes["east"].gateway, **env))
        hub.nodes, hub.workers, hub.exports, root = nodes, {}, {}, folder / "volume"
        root.mkdir()
        for name, node in nodes.items():
            (folder / name).mkdir()
            hub.cli("cluster", "add", name)
            hub.api("POST", "caches/", {"name": name, "cluster": name, "root": str(root), "capacity": "1GB"})
            hub.cli("grant", "default", "--cluster", name, "--nodes", node.gateway)
            disk = [["mount", "--bind", folder / name, root]]
            processes = 1 if name == "east" else 2  # With one, a job's steps are logged in order.
            hub.workers[name] = hub.at_site(node, name, "worker", mounts=disk, WARMSET_WORKERS=processes)
            eventually(lambda name=name: hub.cache(name)["health"] == "ok", f"the worker of {name}")
            hub.exports[name] = hub.at_site(node, name, "nfs", "--host", node.address, mounts=disk)
            eventually(lambda name=name: hub.cache(name)["mounts"][0]["nfs"], f"the export of {name}")
        hub.bucket = hub.minio.new_bucket()
        hub.add_lake(hub.minio.endpoint, hub.bucket)
        yield hub
        assert list(root.iterdir()) == [], "the hub's machine never saw a cache"


def version(hub, files):
    prefix = unique("data")
    hub.minio.put_many(hub.bucket, files, f"{prefix}/")
    return hub.json("import", f"default/{prefix}", f"s3://{hub.bucket}/{prefix}")["ref"]


def test_each_site_fills_and_serves_its_own_copy_and_the_doctor_agrees(company):
    ref = version(company, {"a": b"everywhere"})
    for name, node in company.nodes.items():
        url = company.warm(ref, "--cluster", name)["nfs_url"]
        assert (node.address in url, nfs_cat(url, "a")) == (True, b"everywhere")
    assert company.request("GET", f"versions/files/content/?ref={ref}&path=a").data == b"everywhere"
    report = company.server("doctor").stdout
    assert all(
        f"ok      {subject}" in report for subject in ("broker", "store", "export of cache west", "workers for hub")
    )


def test_logs_are_json_and_tie_a_request_to_its_job(company):
    ref = version(company, {"a": b"logged"})
    company.api("POST", "placements/", {"ref": ref, "cluster": "east"}, headers={"X-Request-ID": "from-the-proxy"})
    company.warm(ref, "--cluster", "east")
    http("GET", link := company.link_for("admin"), redirect=False)
    hub, site = (
        [json.loads(line) for line in log.read_text().splitlines() if line.startswith("{")]
        for log in (company.log, company.workers["east"].log)
    )
    queued, answered = (line for line in hub if line.get("request_id") == "from-the-proxy")
    assert (answered["route"], answered["status"]) == ("api/v1/placements/", 200)
    assert [line["step"] for line in site if line.get("job_id") == queued["job_id"]][:3] == [
        "plan",
        "admit",
        "transfer",
    ]
    assert link.split("/")[-2] not in company.log.read_text()


def flush_and_restart_redis(hub):
    with redis.Redis.from_url(hub.redis.url) as client:
        client.flushall()
    with hub.redis.stopped():
        hub.cli("status")
        time.sleep(1)


def restart_postgresql(hub):
    with hub.database.stopped():
        assert [http("GET", hub.url + path, retries=False).status for path in ("/healthz", "/readyz")] == [
            200,
            503,
        ]
        time.sleep(2)
    eventually(lambda: http("GET", f"{hub.url}/readyz", retries=False).status == 200)


def restart_ganesha(hub):
    hub.signal(descendants(hub.exports["west"].process.pid), signal.SIGKILL)


def cut_a_site_off(hub):
    hub.nodes["west"].connect(False)
    try:
        assert hub.warm(version(hub, {"a": os.urandom(9)}), "--cluster", "east")["state"] == "ready"
        time.sleep(8)  # Longer than a silent worker keeps its work.
    finally:
        hub.nodes["west"].connect(True)


def start_a_second_scheduler(hub):
    hub.part("scheduler")


def lose_a_worker(hub):
    worker = hub.workers["west"]
    hub.signal([*descendants(worker.process.pid), worker.process.pid], signal.SIGKILL)
    with worker.stopped():
        pass


FAULTS = [
    start_a_second_scheduler,
    flush_and_restart_redis,
    restart_postgresql,
    restart_ganesha,
    cut_a_site_off,
    lose_a_worker,
]


@pytest.mark.slow
@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.__name__)
def test_a_fill_finishes_and_leased_data_stays_through(company, fault):
    hub, files = company, {f"{n}.bin": os.urandom(MB // 10) for n in range(200)}
    leased, coming = version(hub, {"a": b"leased"}), version(hub, files)
    hub.warm(leased, "--cluster", "west")
    runs = [hub.api("POST", "runs/", {"cluster": "west", "data": {"a": leased}})]
    hub.nodes["west"].limit(2 * MB)
    runs.append(hub.api("POST", "runs/", {"cluster": "west", "data": {"a": coming}}))
    hub.cli("cache", "set", "west", "--stale-after", "1s", "--grace", "0s")  # Only their leases keep them.

    def filling():
        return hub.request("GET", f"runs/{runs[1]['id']}/").json().get("data", {"a": {"state": "unknown"}})["a"]

    eventually(lambda: (filling()["progress"] or {}).get("done_bytes"), "the first bytes")
    assert filling()["state"] == "filling"
    fault(hub)
    hub.nodes["west"].limit(1000 * MB)
    eventually(lambda: filling()["state"] in ("ready", "failed"), "the fill", 200)
    assert filling()["error"] is None
    assert read_tree(hub.folder / "west/export" / coming.replace("@", "/")) == files
    eventually(lambda: not hub.fork("cache", "check", "west").wait(), "the export", 120)
    assert nfs_cat(runs[0]["data"]["a"]["nfs_url"], "a") == b"leased"
    assert not {leased, coming} & {row["ref"] for row in hub.json("cache", "history", "west")}
    for run in runs:
        hub.api("POST", f"runs/{run['id']}/finish/", {})
    eventually(lambda: not hub.json("status", "--cache", "west"), "eviction to go on")
    hub.cli("cache", "set", "west", "--stale-after", "14d")


@pytest.mark.slow
def test_the_doctor_says_what_to_start(company):
    with company.workers["east"].stopped(), company.exports["west"].stopped():
        found = json.loads(company.server("doctor", "--timeout", "25", "--json", code=1).stdout)
    failures = {finding["subject"]: finding["detail"] for finding in found if not finding["ok"]}
    assert failures.keys() == {"workers for cache east", "export of cache west"}
    assert "warmset-server worker --cache east" in failures["workers for cache east"]
    assert "cannot be read over NFS" in failures["export of cache west"]
