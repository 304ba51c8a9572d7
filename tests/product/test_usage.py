import base64
import hashlib
import hmac
import json
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.harness.caches import Cluster
from tests.harness.hub import BIN, Hub, unique
from tests.harness.nfs import nfs_cat
from tests.harness.system import eventually, free_port, serving, write_tree


def test_hourly_figures(hub, cluster, name):
    first = cluster.push({"a": os.urandom(9000)}, name)
    for _ in range(3):
        hub.cli("run", "--cluster", cluster.name, "--data", f"a={first}", "--", "true")
    second = hub.json("push", name, write_tree(cluster.folder / "more", {"b": os.urandom(1000)}), "--base", first)[
        "ref"
    ]
    cluster.warm(second)
    assert [run["data"]["a"]["hit"] for run in hub.json("runs", "-n3")] == [True, True, False]
    cluster.set(stale_after="13d")

    def hours():
        return hub.json("usage", "--cache", cluster.name, "--dataset", name)

    eventually(lambda: max(hour["space_bytes"] for hour in hours()) == hub.cache(cluster.name)["used_bytes"])
    totals = [sum(hour[field] for hour in hours()) for field in ("hits", "misses", "fetched_bytes", "saved_bytes")]
    assert totals == [2, 1, 10_000, 3 * 9000 - 10_000]
    assert hub.add_person(hub.add_team()).json("usage") == []


@pytest.mark.parametrize("path", ["own", "shared"])
def test_reading_v2_over_nfs_keeps_it_but_not_v1_and_checks_are_no_use(hub, nfs_is_possible, tmp_path, name, path):
    cluster, port = Cluster(hub, tmp_path), free_port()
    hub.cli("grant", "default", "--cluster", cluster.name, "--nodes", "127.0.0.1")
    command = [BIN / "warmset-server", "nfs", "--home", hub.home, "--cache", cluster.name, "--port", port]
    with serving(command, tmp_path / "log", port=port, env=hub.server_environment):
        eventually(lambda: hub.cache(cluster.name)["mounts"][0]["nfs"])
        eventually(lambda: hub.json("cache", "check", cluster.name)["sees_reads"], "a check that overlaps no other")
        first, second = (cluster.cached({"shared": b"both", "own": data}, name) for data in (b"1", b"2"))
        checked = cluster.cached({"a": b"only ever verified"})
        url = cluster.rows()[second]["nfs_url"]
        nfs_cat(url, path)
        cluster.set(stale_after="7s")

        def read_until_the_others_are_gone():
            nfs_cat(url, path)
            hub.request("POST", "placements/verify/", {"ref": checked, "cache": cluster.name})
            threading.Event().wait(0.3)
            return not {first, checked} & cluster.rows().keys()

        eventually(read_until_the_others_are_gone)
        since = cluster.rows()[second]["last_used_at"]
        eventually(lambda: read_until_the_others_are_gone() and cluster.rows()[second]["last_used_at"] > since)
        eventually(lambda: not cluster.rows(), "v2 to go, once nobody reads it")


@pytest.mark.root
def test_a_cache_that_shows_no_reads_says_so_and_has_a_long_grace(hub, tmp_path):
    (tmp_path / "cache").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "noatime", "tmpfs", tmp_path / "cache"], check=True)
    try:
        blind = hub.cache(hub.add_cluster(tmp_path / "cache"))
    finally:
        subprocess.run(["umount", "--lazy", tmp_path / "cache"], check=True)
    assert (blind["sees_reads"], blind["grace_seconds"]) == (False, 3 * 86400)
    assert "not seen" in hub.cli("cache", "ls").stdout


def test_a_job_reading_over_nfs_outlasts_the_hub_and_keeps_its_data(nfs_is_possible, tmp_path):
    with Hub(tmp_path / "home") as hub:
        port = free_port()
        command = [BIN / "warmset-server", "nfs", "--home", hub.home, "--cache", "local", "--port", port]
        with serving(command, tmp_path / "log", port=port, env=hub.server_environment):
            eventually(lambda: hub.cache()["mounts"][0]["nfs"])
            hub.cli("push", "default/data", write_tree(tmp_path / "data", {"a": b"read\n"}))
            url = hub.warm("default/data")["nfs_url"].replace("?", "/a?")
            script = 'echo up; while read go; do nfs-cat "$0"; done'
            job = hub.spawn(
                "run", "--data", "a=default/data", "--lease", "3s", "--", "sh", "-c", script, url, stdin=subprocess.PIPE
            )
            assert job.stdout.readline() == "up\n"
            hub.cli("cache", "set", "local", "--stale-after", "1s", "--grace", "0s")
            hub.stop()
            threading.Event().wait(4)
            print("go", file=job.stdin, flush=True)
            assert job.stdout.readline() == "read\n"

            hub.start()
            assert [row["cause"] for row in hub.json("cache", "prune", "local")["keep"]] == ["leased"]
            assert (job.communicate("go\n")[0], job.returncode) == ("read\n", 0)
            assert hub.json("runs")[0]["state"] == "succeeded"


def test_signed_webhooks_for_each_event(hub, cluster, lake, name):
    deliveries, refusals = [], [500]

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            mine = cluster.name.encode() in body
            self.send_response(status := refusals.pop() if mine and refusals else 204)
            self.end_headers()
            if mine and status == 204:
                deliveries.append((self.headers, body))

    def received(event):
        return eventually(lambda: [body for _, raw in deliveries if (body := json.loads(raw))["type"] == event], event)

    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        hook = hub.json("webhook", "add", unique("hook"), f"http://127.0.0.1:{server.server_port}/secret-path")
        hub.add_lake(lake.endpoint, lake.bucket)
        lake.put({"held/a": os.urandom(50_000), "lost/<!channel>": b"x"})
        held, lost = (hub.json("import", name, lake.url(prefix))["ref"] for prefix in ("held", "lost"))
        cluster.warm(held)
        lake.objects.clear()
        cluster.fails("warm", lost, "--wait")
        idle = cluster.cached(1)
        cluster.set(stale_after="30s", capacity="70kB", high_watermark="50%", grace="1h")
        eventually(lambda: idle in [body["data"]["ref"] for body in received("expiring")], "the warning")
        cluster.set(stale_after="1s")
        assert received("evicted")[0]["data"]["ref"] == idle
        assert {body["data"]["ref"] for body in received("ready")} == {held, idle}, "the refused one came again"
        assert [body["data"]["ref"] for body in received("last_copy")] == [held]
        assert len(received("nearly_full")) == 1
        assert "&lt;!channel&gt;" in received("failed")[0]["text"]
        assert "secret-path" not in hub.cli("webhook", "ls", "--json").stdout
        hub.cli("webhook", "rm", hook["name"])
        server.shutdown()
    for headers, body in deliveries:
        signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
        digest = hmac.new(base64.b64decode(hook["secret"][len("whsec_") :]), signed, hashlib.sha256).digest()
        assert headers["webhook-signature"] == "v1," + base64.b64encode(digest).decode()
