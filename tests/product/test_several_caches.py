"""Routes between caches, their own credentials, and a cache larger than any disk."""

import os
import shutil
import signal
import subprocess
from contextlib import ExitStack

import pytest

from tests.harness.caches import Cluster
from tests.harness.hub import Hub
from tests.harness.nodes import Node
from tests.harness.services import KEYS
from tests.harness.system import eventually, program, read_tree, serving, write_tree

MB = 10**6


@pytest.fixture
def far(hub, cluster, tmp_path):
    """A second cluster, which fills from the first."""
    other = Cluster(hub, tmp_path / "far")
    assert hub.json("cache", "route", other.name, "--from", cluster.name)[0]["folder"] == str(cluster.root / "export")
    return other


def test_a_last_copy_travels_from_a_nearer_cache(hub, cluster, far, lake, name):
    files = {"small": b"small", "large": os.urandom(9 * MB)}
    lake.put(files)
    hub.add_lake(lake.endpoint, lake.bucket)
    cluster.warm(ref := hub.json("import", name, lake.url())["ref"])
    lake.objects.clear()
    reads = len(lake.reads)
    placement = far.warm(ref)
    assert (read_tree(placement["path"]), placement["fetched_bytes"], len(lake.reads)) == (files, 0, reads)
    assert not (far.tree(ref) / "small").samefile(cluster.tree(ref) / "small")
    cluster.json("evict", ref)
    assert "last copy" in far.fails("evict", ref)


@pytest.mark.parametrize(("flaw", "fetched"), [("missing", 3), ("changed", 3), ("unmounted", 6), ("no route", 6)])
def test_what_a_peer_cannot_give_comes_from_the_source(hub, cluster, far, flaw, fetched):
    files = {"a": os.urandom(3), "b": os.urandom(3)}
    tree = cluster.tree(ref := cluster.cached(files))
    tree.chmod(0o755)
    if flaw == "missing":
        (tree / "a").unlink()
    elif flaw == "changed":
        (tree / "a").unlink()
        (tree / "a").write_bytes(b"bad")
    else:
        hub.cli(
            "cache",
            "route",
            far.name,
            "--from",
            cluster.name,
            *(["--remove"] if flaw == "no route" else ["--folder", "/nothing"]),
        )
    placement = far.warm(ref)
    assert (read_tree(placement["path"]), placement["fetched_bytes"]) == (files, fetched)
    hub.cli("cache", "route", far.name, "--from", cluster.name)


def test_a_cache_can_have_its_own_credentials(hub, cluster, minio, name):
    minio.put(bucket := minio.new_bucket(), {"a": name.encode()})
    source = hub.add_lake(minio.endpoint, bucket)
    hub.cli("import", name, f"s3://{bucket}")
    own = ["source", "set", source, "--cache", cluster.name]
    hub.cli("source", "set", source, "--credentials", "anonymous")
    assert "denied" in cluster.fails("warm", name, "--wait").lower()
    hub.cli(*own, "--credentials", "env", env={"AWS_SECRET_ACCESS_KEY": "wrong"})
    assert f"warmset source set {source} --cache {cluster.name} --credentials env" in cluster.fails(
        "warm", name, "--wait"
    )
    assert KEYS["AWS_SECRET_ACCESS_KEY"] not in hub.cli(*own, "--credentials", "env", "--json").stdout
    hub.cli("source", "test", source, "--cache", cluster.name)
    hub.fails("source", "test", source)
    cluster.warm(name)
    cluster.json("evict", name)  # Its source can rebuild it, as this cache reaches it.
    hub.cli(*own, "--reset")
    cluster.fails("warm", name, "--wait")


@pytest.fixture
def gluster(tmp_path):
    """A volume of two bricks of 40 MB, served from a node."""
    glusterd, cli, client = (program(name, "glusterfs-server") for name in ("glusterd", "gluster", "glusterfs"))
    bricks, point = [tmp_path / "brick1", tmp_path / "brick2"], tmp_path / "volume"
    with ExitStack() as stack:
        node = stack.enter_context(Node(8))
        for folder in (*bricks, point, state := tmp_path / "state", run := tmp_path / "run"):
            folder.mkdir()
        for brick in bricks:
            subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={40 * MB}", "brick", brick], check=True)
            stack.callback(subprocess.run, ["umount", "--lazy", brick])
        private = [["mount", "--bind", state, "/var/lib/glusterd"], ["mount", "--bind", run, "/run"]]
        private += [["mkdir", "-p", "/run/gluster"], ["mount", "-t", "tmpfs", "logs", "/var/log/glusterfs"]]
        # In a process namespace of its own, the bricks' daemons end with it.
        command = [
            "unshare",
            "--pid",
            "--fork",
            "--kill-child",
            glusterd,
            "--no-daemon",
            "--log-file",
            tmp_path / "glusterd.log",
        ]
        stack.enter_context(
            serving(
                node.running(command, *private), tmp_path / "log", port=24007, host=node.address, stop=signal.SIGKILL
            )
        )
        for words in (
            ["create", "cache", *(f"{node.address}:{brick}/data" for brick in bricks), "force"],
            ["start", "cache"],
        ):
            subprocess.run(node.running([cli, "--mode=script", "volume", *words], *private), check=True, timeout=120)
        mounting = [
            client,
            "--no-daemon",
            f"--volfile-server={node.address}",
            "--volfile-id=cache",
            "--log-file",
            tmp_path / "client.log",
            point,
        ]
        stack.enter_context(serving(mounting, tmp_path / "log"))
        stack.callback(subprocess.run, ["umount", "--lazy", point])
        eventually(lambda: os.path.ismount(point) and shutil.disk_usage(point).total > 60 * MB, "both bricks")
        yield point, bricks


@pytest.fixture
def syncing_hub(tmp_path):
    """On a network file system, a sync is also what sends the bytes and reports their errors."""
    with Hub(tmp_path / "home", real_start=True).shared() as hub:
        yield hub


def test_a_version_larger_than_any_disk_is_cached_on_glusterfs(gluster, syncing_hub, name, tmp_path):
    hub = syncing_hub
    (point, bricks), files = gluster, {f"{n % 3}/{n}.bin": os.urandom(MB // 2) for n in range(100)}
    cluster = hub.add_cluster(point / "cache", "70MB", "--trusted")
    try:
        hub.cli("push", name, write_tree(tmp_path / "first", files))
        assert read_tree(hub.warm(name, "--cache", cluster)["path"]) == files
        assert all(10 * MB < shutil.disk_usage(brick).used < 40 * MB for brick in bricks)
        hub.cli("push", name, write_tree(tmp_path / "more", {"more": b"more"}), "--base", name)
        assert hub.warm(name, "--cache", cluster)["fetched_bytes"] == 4
        assert hub.cache(cluster)["external"]
        assert hub.json("verify", name, "--cache", cluster)["damaged"] == []
        assert len(hub.json("cache", "drain", cluster)["evict"]) == 2
        eventually(lambda: sum(shutil.disk_usage(brick).used for brick in bricks) < 5 * MB, "the space to be free")
    finally:
        hub.cli("cache", "rm", cluster, "--force")
