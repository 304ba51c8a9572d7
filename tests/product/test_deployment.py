"""What is in `deploy/`, by the tools that it is for. No container is run."""

import json
import os
import re
import shutil
import subprocess
from contextlib import ExitStack, suppress
from functools import partial
from urllib.parse import urlsplit

import pytest
import yaml

from tests.harness.compose import Compose
from tests.harness.hub import BIN, Hub
from tests.harness.nfs import nfs_cat
from tests.harness.nodes import Node
from tests.harness.system import PROJECT, eventually, free_port, http, program, serving, write_tree

DEPLOY = PROJECT / "deploy"


@pytest.mark.slow
def test_the_compose_services_run_the_main_job_and_keep_it_over_a_restart(tmp_path, nfs_is_possible):
    with Node(12) as node:
        compose, hub = Compose(node, tmp_path), Hub(tmp_path / "home")
        assert all(re.search(r":\d+\.\d+", service["image"]) for service in compose.services.values())
        assert {name for name, s in compose.services.items() if s.get("user") == "0:0"} == {"secrets", "nfs"}
        node.add_default_route()

        def published(address):
            """Return where Docker would send the host's connection to an address. It then comes from the gateway."""
            host, port = urlsplit(address).hostname.replace("localhost", "127.0.0.1"), urlsplit(address).port or 2049
            ports = (each for service in compose.services.values() for each in service.get("ports", ()))
            assert (host, port, port) in [(each["host_ip"], int(each["published"]), each["target"]) for each in ports]
            return address.replace(urlsplit(address).hostname, node.address, 1)

        with ExitStack() as stack:
            compose.up(stack)
            hub.url = hub.settings["WARMSET_URL"] = published(hub.read_client_env().url)
            files = {"a": b"composed", "large": os.urandom(20 * 2**20)}
            hub.cli("push", "default/data", write_tree(tmp_path / "data", files))
            assert nfs_cat(published(hub.warm("default/data")["nfs_url"]), "large") == files["large"]
            assert " 127.0.0.1:/local " in hub.cache()["mounts"][0]["command"]
            doctor = subprocess.run(
                compose.inside("web", ["warmset-server", "doctor"]), capture_output=True, text=True, env={}
            )
            assert (doctor.returncode, "read at nfs:/local" in doctor.stdout) == (0, True), (
                doctor.stdout + doctor.stderr
            )
            assert http("GET", f"http://{node.address}:8333/warmset/v1/format").status == 403
        with ExitStack() as stack:
            compose.up(stack)
            assert nfs_cat(published(hub.json("path", "default/data")["nfs_url"]), "a") == b"composed"
            assert hub.request("GET", "versions/files/content/?ref=default/data&path=a").data == b"composed"


def test_kubernetes_takes_the_helm_chart_under_its_strictest_policy(kubernetes, tmp_path):
    helm, cache = program("helm", "kubernetes-helm from conda-forge"), {"name": "DGX_a", "groups": [2001]}
    values = {"existingSecret": "settings", "publicUrl": "https://warmset.example.com", "env": {"WARMSET_PROXIES": 2}}
    values |= {
        "caConfigMap": "company-ca",
        "ingress": {"enabled": True, "tlsSecret": "tls"},
        "caches": [cache | {"volume": {"persistentVolumeClaim": {"claimName": "filer"}}}],
    }
    (tmp_path / "values.json").write_text(json.dumps(values))
    assert (
        "Set existingSecret"
        in subprocess.run([helm, "template", DEPLOY / "helm"], capture_output=True, text=True).stderr
    )
    subprocess.run([helm, "lint", "--strict", DEPLOY / "helm", "-f", tmp_path / "values.json"], check=True)
    objects = list(
        filter(
            None,
            yaml.safe_load_all(
                subprocess.check_output([helm, "template", "hub", DEPLOY / "helm", "-f", tmp_path / "values.json"])
            ),
        )
    )
    namespace = {"metadata": {"name": "strict", "labels": {"pod-security.kubernetes.io/warn": "restricted"}}}
    assert kubernetes.request("POST", "/api/v1/namespaces", json=namespace).status == 201
    commands = []
    for item in objects:
        group, plural = (
            "api/v1" if item["apiVersion"] == "v1" else f"apis/{item['apiVersion']}",
            item["kind"].lower().replace("ss", "sse") + "s",
        )
        reply = kubernetes.request("POST", f"/{group}/namespaces/strict/{plural}?fieldValidation=Strict", json=item)
        assert (reply.status, reply.headers.get("Warning")) == (201, None), reply.data
        commands += [c["command"] for c in item["spec"].get("template", {}).get("spec", {}).get("containers", ())]
    assert (len(objects), len(commands)) == (7, 5)
    assert json.dumps(objects).count('"/etc/warmset-ca/ca.pem"') == json.dumps(objects).count('"company-ca"') == 5
    (ingress,) = (item for item in objects if item["kind"] == "Ingress")
    assert ingress["metadata"]["annotations"]["nginx.ingress.kubernetes.io/proxy-body-size"] == "0"
    for name, *arguments in commands:
        subprocess.run([BIN / name, *arguments, "--help"], check=True, capture_output=True)  # An unknown flag fails.


@pytest.mark.parametrize("unit", ["warmset-worker@", "warmset-nfs@"])
def test_systemd_takes_the_units(tmp_path, unit):
    text = (DEPLOY / f"systemd/{unit}.service").read_text().replace("/opt/warmset/bin", str(BIN))
    (file := tmp_path / f"{unit}dgx-a.service").write_text(text)
    result = subprocess.run([program("systemd-analyze", "systemd"), "verify", file], capture_output=True, text=True)
    assert (result.returncode, unit in result.stderr) == (0, False), result.stderr
    subprocess.run([*re.search("ExecStart=(.*)", text)[1].split(), "--help"], check=True, capture_output=True)


def test_prometheus_scrapes_the_hub_and_runs_the_alerts_and_the_dashboards_queries(hub, cluster, tmp_path):
    ref = cluster.cached(100)
    cluster.start_run(ref)
    (cluster.root / "export/.warmset-cache").rename(tmp_path / "marker")
    hub.fails("cache", "check", cluster.name)
    folder, port = shutil.copytree(DEPLOY / "prometheus", tmp_path / "prometheus"), free_port()
    config = (folder / "prometheus.yml").read_text().replace("web:8000", f"127.0.0.1:{hub.port}").replace("30s", "1s")
    (folder / "prometheus.yml").write_text(config + "global: {evaluation_interval: 1s}\n")
    (folder / "warmset.token").write_text(hub.json("token", "create", "--scope", "read")["token"])

    def query(expression):
        with suppress(ValueError):  # It is still starting.
            reply = http("GET", f"http://127.0.0.1:{port}/api/v1/query", fields={"query": expression}).json()
            return [float(row["value"][1]) for row in reply["data"]["result"]]

    def answered(expression):
        """After a scrape that took over a second, Prometheus has no values until the next one."""
        return eventually(partial(query, expression), expression)

    command = [program("prometheus", "prometheus from conda-forge"), f"--web.listen-address=127.0.0.1:{port}"]
    with serving(command, tmp_path / "log", port=port, cwd=folder):
        eventually(lambda: query(f'ALERTS{{alertname="WarmsetCacheDown", cache="{cluster.name}"}}'), "the alert")
        (tmp_path / "marker").rename(cluster.root / "export/.warmset-cache")
        mine = f'{{cache="{cluster.name}"}}'
        assert answered(f"warmset_hits_total{mine}") == [1]
        assert answered(f"warmset_fetched_bytes_total{mine}") == [100_000]
        assert answered(f"sum(warmset_cache_space_bytes{mine})") == [10**9]
        for name in set(re.findall(r"warmset_\w+", (folder / "alerts.yml").read_text())):
            answered(name)
        for panel in json.loads((DEPLOY / "grafana/warmset.json").read_text())["panels"]:
            for expression in (
                target["expr"].replace("$cache", ".*").replace("$__range", "7d") for target in panel["targets"]
            ):
                answered(expression)
