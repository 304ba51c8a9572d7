"""Fills that compete, and sources that must be spared."""

import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from tests.harness.caches import assert_tidy
from tests.harness.hub import unique
from tests.harness.system import eventually, read_tree


def test_a_run_gets_its_data_while_prefetches_hold_every_worker(any_hub, lake, tmp_path):
    hub, cluster = any_hub, any_hub.add_cluster(tmp_path / "cache")
    hub.add_lake(lake.endpoint, lake.bucket)
    prefixes = [*(f"prefetch-{n}" for n in range(8)), "small"]
    lake.put({f"{prefix}/a": prefix.encode() for prefix in prefixes})
    *prefetches, small = (hub.json("import", unique("default/d"), lake.url(prefix))["ref"] for prefix in prefixes)
    _, release = lake.hold(lambda read: read.key != "small/a")
    try:
        for ref in prefetches:
            hub.api("POST", "placements/", {"ref": ref, "cache": cluster})
        workers = int(hub.server_environment.get("WARMSET_WORKERS", min(max(os.cpu_count() + 1, 3), 8)))
        eventually(lambda: len(lake.reads) >= workers, "every worker to hang")
        command = ["run", "--cluster", cluster, "--data", f"d={small}", "--", "sh", "-c", 'cat "$WARMSET_DATA_D/a"']
        assert hub.cli(*command, timeout=25).stdout == "small"
        assert len(lake.reads) == workers + 1, "no prefetch has moved, or begun again"
    finally:
        release.set()
    for ref in prefetches:
        hub.warm(ref, "--cache", cluster)
    assert len(lake.reads) == len(prefixes)
    assert_tidy(tmp_path / "cache")


def test_a_source_that_throttles_is_asked_less_at_once(hub, lake, cluster, name):
    lake.put(files := {str(n): b"%d" % n for n in range(400)}, "d/")
    hub.add_lake(lake.endpoint, lake.bucket)
    hub.cli("import", name, lake.url("d"))
    seats = threading.Semaphore(6)

    def serve_six(read):
        if seats.acquire(blocking=False):
            time.sleep(0.02)
            seats.release()
        else:
            read.refuse = (503, "SlowDown")

    lake.on_read = serve_six
    assert read_tree(cluster.warm(name)["path"]) == files
    assert 400 < len(lake.reads) < 560


def test_a_bandwidth_limit_holds_reads_back_until_it_is_lifted(any_hub, lake, name, tmp_path):
    hub, source = any_hub, any_hub.add_lake(lake.endpoint, lake.bucket)
    lake.put(files := {str(n): os.urandom(10_000) for n in range(300)}, "d/")
    hub.cli("import", name, lake.url("d"))
    assert "at least 10kB/s" in hub.fails("source", "set", source, "--bandwidth", "fast")
    assert hub.json("source", "set", source, "--bandwidth", "10kB/s")["bandwidth_limit"] == 10_000
    assert "9.8 KiB/s" in hub.cli("source", "ls").stdout
    began = time.monotonic()
    waiting = hub.fork("warm", name, "--cache", cluster := hub.add_cluster(tmp_path / "cache"), "--wait")
    eventually(lambda: len(lake.reads) >= 3, "three reads")
    assert len(lake.reads) <= 2 + (time.monotonic() - began), "a slow machine only makes this truer"
    assert hub.json("source", "set", source, "--bandwidth", "none")["bandwidth_limit"] is None
    assert waiting.communicate(timeout=120) and waiting.returncode == 0
    assert read_tree(hub.json("path", name, "--cache", cluster)["path"]) == files


def test_two_hundred_runners_start_at_once(production_hub, lake, name):
    hub, gate = production_hub, threading.Barrier(200)
    lake.put({"d/a": name.encode()})
    hub.add_lake(lake.endpoint, lake.bucket)
    hub.cli("import", name, lake.url("d"))

    def start(_):
        gate.wait()
        return hub.api("POST", "runs/", {"experiment": name, "cluster": "local", "data": {"d": name}}, 201)["id"]

    with ThreadPoolExecutor(200) as pool:
        assert len(set(pool.map(start, range(200)))) == 200
    hub.warm(name)
    assert len(lake.reads) == 1
