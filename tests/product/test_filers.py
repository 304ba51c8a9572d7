"""Caches on filers that speak other NFS versions, or admit only privileged ports, with Ganesha as the filer."""

import socket
from contextlib import ExitStack, suppress

import pytest
import yaml

from tests.harness.caches import Cluster
from tests.harness.guest import run_in_guest
from tests.harness.hub import Hub
from tests.harness.nfs import filer, nfs_cat
from tests.harness.nodes import Node
from tests.harness.system import eventually, find, free_port


def checked(cluster):
    """Check the cache, and return its health with the detail."""
    job = cluster.hub.api("POST", f"caches/{cluster.name}/check/")
    eventually(lambda: cluster.hub.api("GET", f"jobs/{job['id']}/")["finished_at"], "the check")
    cache = cluster.hub.cache(cluster.name)
    return cache["health"], cache["health_detail"]


@pytest.mark.slow
def test_a_filer_with_only_nfs_4_1(hub, cluster, nfs_is_possible, tmp_path):
    ref, port = cluster.cached({"a": b"from the filer"}), free_port()
    with filer(tmp_path, cluster.root / "export", port, minor_versions="1"):
        flags = ["--nfs", f"127.0.0.1:{port}:/vol", "--trusted", "--nfs-version", "4.1", "--nfs-options", "nconnect=2"]
        (mount,) = hub.json("cache", "set", cluster.name, *flags)["mounts"]
        state, detail = checked(cluster)
        assert (state, "wants NFS 4.1 or newer" in detail, cluster.ready()) == ("unknown", True, {ref})
        assert f"-o {mount['options']} " in mount["command"]
        script = (
            f"mkdir /mnt; mount -t nfs4 -o {mount['options']},addr=10.0.2.2,clientaddr=10.0.2.15 10.0.2.2:/vol /mnt"
        )
        screen = run_in_guest(f"{script}; grep /mnt /proc/mounts; cat /mnt/{ref.replace('@', '/')}/a", tmp_path)
    assert all(text in screen for text in ("vers=4.1", "nconnect=2", "from the filer")), screen
    assert checked(cluster)[0] == "down"


def test_a_filer_with_only_nfs_3(hub, cluster, nfs_is_possible, tmp_path):
    ref = cluster.cached({"a": b"three"})
    with Node(13) as node, filer(tmp_path, cluster.root / "export", 2049, nfs3_on=node):
        hub.cli("cache", "set", cluster.name, "--nfs", f"{node.address}:/vol", "--trusted")
        state, detail = checked(cluster)
        assert (state, "--nfs-version 3" in detail) == ("unknown", True)
        (mount,) = hub.json("cache", "set", cluster.name, "--nfs-version", "3")["mounts"]
        assert checked(cluster) == ("ok", "")
        assert nfs_cat(cluster.warm(ref)["nfs_url"], "a") == b"three"
    assert " -t nfs -o " in mount["command"] and ",vers=3 " in mount["command"] and " nfs ro," in mount["fstab"]
    volume = next(yaml.safe_load_all(hub.cli("k8s", "volume", cluster.name).stdout))
    assert [option for option in volume["spec"]["mountOptions"] if "vers" in option] == ["vers=3"]


def test_a_secure_export_and_a_worker_that_is_not_root(nfs_is_possible, tmp_path, monkeypatch):
    prefix = [find("setpriv"), "--bounding-set=-net_bind_service"]
    monkeypatch.setattr("tests.harness.hub.without_root_powers", lambda: prefix)
    with Hub(tmp_path / "home", env={"WARMSET_WORKERS": 1}) as hub:
        cluster, port = Cluster(hub, tmp_path), free_port()
        with filer(tmp_path, cluster.root / "export", port, secure=True):
            hub.cli("cache", "set", cluster.name, "--nfs", f"127.0.0.1:{port}:/vol", "--trusted")
            state, detail = checked(cluster)
            assert (state, "`secure`" in detail) == ("unknown", True)
            assert nfs_cat(cluster.warm(cluster.push({"a": b"a"}))["nfs_url"], "a") == b"a"
            assert f"WARNING export of cache {cluster.name}" in hub.server("doctor").stdout


@pytest.mark.parametrize("options", ["rw", "vers=3", "port=1", "a b", "x;reboot", "$(id)"])
def test_unsafe_mount_options_are_refused(hub, options):
    assert "cannot be a mount option" in hub.fails("cache", "set", "local", "--nfs-options", options)


def test_the_error_for_a_taken_port_names_debians_service(hub, nfs_is_possible):
    with ExitStack() as stack:
        with suppress(OSError):  # That very service may have it.
            stack.enter_context(socket.create_server(("127.0.0.9", 2049)))
        refused = hub.server("nfs", "--cache", "local", "--host", "127.0.0.9", code=1)
    assert "sudo systemctl disable --now nfs-ganesha" in refused.stderr
