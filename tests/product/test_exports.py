"""Privacy on the NFS export: real Ganesha, two network namespaces, and two users."""

import os
import shutil
import subprocess
from contextlib import contextmanager

import pytest

from tests.harness.caches import Cluster
from tests.harness.hub import BIN
from tests.harness.nfs import filer
from tests.harness.nodes import Node
from tests.harness.system import descendants, eventually, free_port, serving

ABSENT, DENIED = "NFS4ERR_NOENT", "NFS4ERR_ACCESS"
FIRST, SECOND = (1001, 2001), (1002, 2002)  # User and group.


@pytest.fixture
def hub(embedded_nfs_hub):
    """Its workers may give a folder to any group."""
    return embedded_nfs_hub


@pytest.fixture(scope="module")
def nodes(nfs_is_possible):
    with Node(0) as one, Node(1) as two:
        yield one, two


class Served:
    """A managed cache, and two teams that have no nodes yet."""

    def __init__(self, hub, folder, nodes):
        self.hub, self.cluster, self.host, self.port = hub, Cluster(hub, folder), nodes[0].gateway, free_port()
        self.teams = [hub.add_team(self.cluster.name) for _ in nodes]

    @contextmanager
    def running(self, **env):
        command = [BIN / "warmset-server", "nfs", "--home", self.hub.home, "--cache", self.cluster.name]
        command += ["--host", self.host, "--port", self.port]
        log = self.cluster.folder / "nfs.log"
        with serving(command, log, env=self.hub.server_environment | env) as self.process:
            eventually(lambda: "is at NFS" in log.read_text() or self.process.poll(), "the NFS server")
            yield self
        self.cluster.set(nfs="")  # So that no health check goes there once it is gone.
        assert "Traceback" not in log.read_text()

    def grant(self, team, *nodes):
        self.hub.cli("grant", team, "--cluster", self.cluster.name, "--nodes", ",".join(nodes))

    def url(self, path):
        return f"nfs://{self.host}/{self.cluster.name}/{path.replace('@', '/')}?version=4&nfsport={self.port}"

    def read(self, node, ref, user=(0, 0)):
        return node.ask("nfs-cat", self.url(f"{ref}/a"), user)

    def names(self, node, folder):
        return [line.split()[-1] for line in node.ask("nfs-ls", self.url(folder)).splitlines()]


@pytest.fixture
def served(hub, tmp_path, nodes):
    return Served(hub, tmp_path, nodes)


def test_nodes_read_only_their_teams_data_and_sharing_disturbs_no_reader(hub, served, nodes):
    (one, two), (ours, theirs), cluster, large = nodes, served.teams, served.cluster, os.urandom(4 * 2**20)
    with served.running():
        served.grant(ours, one.address, "fd00::/64", "fd00:1::5")
        served.grant(theirs, two.address)
        ref, hidden = (
            cluster.cached({"a": b"private", "large": large}, f"{ours}/{name}") for name in ("data", "hidden")
        )
        assert [served.read(node, ref) for node in nodes] == ["private", ABSENT]
        assert served.names(two, "") == [".warmset-cache"]
        (blob, _) = sorted(cluster.root.glob("blobs/*/*/*"), key=lambda file: file.stat().st_size)
        for path in (blob.relative_to(cluster.root), f"{ours}/data/../../../{blob.relative_to(cluster.root)}"):
            assert one.ask("nfs-cat", served.url(str(path))).startswith("NFS4ERR")

        servers = descendants(served.process.pid)
        with subprocess.Popen(one.command("nfs-cat", served.url(f"{ref}/large")), stdout=subprocess.PIPE) as reader:
            begun = reader.stdout.read(1)  # It has the file open, and waits for us.
            for audience in (theirs, "everyone"):
                hub.cli("share", f"{ours}/data", "--with", audience)
                assert (served.read(two, ref), served.read(two, hidden)) == ("private", ABSENT)
                assert served.names(two, ours) == ["data"]
                hub.cli("unshare", f"{ours}/data", "--with", audience)
                assert served.read(two, ref) == ABSENT
            cluster.json("evict", hidden)
            cluster.set(stale_after="13d")  # Tending then withdraws the export of what is gone.
            eventually(lambda: served.names(one, ours) == ["data"])
            assert begun + reader.stdout.read() == large
        cluster.warm(hidden)
        assert served.read(one, hidden) == "private"
        hub.cli("revoke", ours, "--cluster", cluster.name)
        assert served.read(one, ref) == ABSENT
        assert descendants(served.process.pid).keys() == servers.keys(), "Ganesha was never restarted"


def test_a_rename_moves_the_export_and_disturbs_no_other_reader(hub, served, nodes):
    (one, two), (ours, _), large = nodes, served.teams, os.urandom(4 * 2**20)
    with served.running():
        served.grant(ours, one.address)
        old, other = (
            served.cluster.cached({"a": b"private", "large": large}, f"{ours}/{name}") for name in ("old", "b")
        )
        assert served.read(one, old) == "private"
        servers, new = descendants(served.process.pid), f"{ours}/new@v1"
        with subprocess.Popen(one.command("nfs-cat", served.url(f"{other}/large")), stdout=subprocess.PIPE) as reader:
            begun = reader.stdout.read(1)
            hub.cli("rename", f"{ours}/old", "new")
            assert [served.read(one, new), served.read(one, old), served.read(two, new)] == ["private", ABSENT, ABSENT]
            assert begun + reader.stdout.read() == large
        assert descendants(served.process.pid).keys() == servers.keys(), "Ganesha was never restarted"
        hub.cli("rename", f"{ours}/new", "old")  # This does restart it.
        read = one.command("nfs-cat", served.url(f"{old}/a"))
        eventually(lambda: subprocess.run(read, capture_output=True).stdout == b"private")
        assert served.read(one, new) == ABSENT


def test_teams_that_share_nodes_are_kept_apart_by_their_groups(hub, served, nodes):
    (one, two), (ours, theirs) = nodes, served.teams
    with served.running():
        for team in served.teams:
            served.grant(team, one.address)
        ref = served.cluster.cached({"a": b"private"}, f"{ours}/data")

        def reads():
            return [served.read(one, ref, user) for user in (FIRST, SECOND, (0, 0))]

        assert reads() == ["private"] * 3
        for team, (_, group) in zip(served.teams, (FIRST, SECOND), strict=True):
            hub.cli("team", "set", team, "--group", group)
        assert reads() == ["private", DENIED, DENIED]
        assert served.read(two, ref, FIRST) == ABSENT, "the group is not enough"
        assert "only if in group 2001" in hub.cli("share", f"{ours}/data", "--with", theirs).stderr
        hub.cli("share", f"{ours}/data", "--with", theirs, "--group", SECOND[1])
        assert reads() == [DENIED, "private", DENIED]
        hub.cli("share", f"{ours}/data", "--with", "everyone")
        assert reads() == ["private"] * 3
        hub.cli("unshare", f"{ours}/data")
        assert reads() == ["private", DENIED, DENIED]


@pytest.mark.parametrize("privileged", [False, True])
def test_any_user_can_claim_a_group_unless_ports_must_be_privileged(hub, served, nodes, privileged):
    with served.running(WARMSET_NFS_PRIVILEGED_PORTS=str(privileged)):
        served.grant(served.teams[0], "0.0.0.0/0")
        hub.cli("team", "set", served.teams[0], "--group", FIRST[1])
        url = (
            served.url(served.cluster.cached({"a": b"private"}, f"{served.teams[0]}/data") + "/a")
            + "&uid=1001&gid=2001"
        )
        assert nodes[0].ask("nfs-cat", url) == "private", "as a node's kernel asks"
        assert (nodes[0].ask("nfs-cat", url, SECOND) == "private") != privileged


def test_a_datasets_folder_that_was_deleted_is_served_again(hub, served, nodes):
    with served.running():
        served.grant(served.teams[0], nodes[0].address)
        ref = served.cluster.cached({"a": b"back"}, f"{served.teams[0]}/data")
        assert served.read(nodes[0], ref) == "back"
        shutil.rmtree(served.cluster.tree(ref).parent)
        served.cluster.prune()
        command = nodes[0].command("nfs-cat", served.url(f"{ref}/a"))
        eventually(lambda: subprocess.run(command, capture_output=True, timeout=60).stdout == b"back", seconds=120)


def test_an_external_cache_takes_private_data_only_with_a_group_or_trusted_nodes(hub, tmp_path):
    cluster, port = Cluster(hub, tmp_path), free_port()
    team = hub.add_team(cluster.name)
    ref = cluster.push({"a": b"private"}, f"{team}/data")

    def reads():
        url = f"nfs://127.0.0.1/vol/{team}/data/v1/a?version=4&nfsport={port}"
        tries = (
            subprocess.run(["nfs-cat", f"{url}&uid={u}&gid={g}"], capture_output=True, timeout=60)
            for u, g in (FIRST, SECOND)
        )
        return [attempt.stdout == b"private" for attempt in tries]

    with filer(tmp_path, cluster.root / "export", port):
        cluster.set(nfs=f"127.0.0.1:{port}:/vol")
        assert "private and has no POSIX group" in cluster.fails("warm", ref)
        hub.cli("team", "set", team, "--group", FIRST[1])
        cluster.warm(ref)
        assert reads() == [True, False]
        hub.cli("team", "set", team, "--group", "none")
        assert reads() == [False, False]
        hub.cli("cache", "set", cluster.name, "--trusted")
        eventually(lambda: reads() == [True, True])
        cluster.set(nfs="")
