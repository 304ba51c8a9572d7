"""Linux's own NFS client, with the mount options that warmset prints: what it costs, and what it sees."""

import hashlib
import os
import shlex
from pathlib import Path

import pytest

from tests.harness.guest import HOST, guest
from tests.harness.hub import Hub, unique
from tests.harness.system import eventually, write_tree

FILES = {f"{n % 4}/{n:03}": os.urandom(8000 + 40 * n) for n in range(400)}
SIZE = sum(map(len, FILES.values()))
EPOCH = """
import hashlib, sys, warmset
files = sorted((file.path, file.read()) for file in warmset.stream(sys.argv[1], shuffle=True))
print(hashlib.sha256(b"".join(data for _, data in files)).hexdigest())
"""
PATIENT = """
import sys, warmset
from warmset._running import read_reports
read_reports._LAST_REPORT_SECONDS = None  # Wait for the last report, however slow the guest is.
"""
USE = """
with warmset.use(sys.argv[1]) as folder:
    for file in folder.glob("0/*"):
        file.read_bytes()
"""

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def hub(scratch, nfs_is_possible):
    with Hub(scratch("linux") / "home", nfs=True, env={"WARMSET_ALLOWED_HOSTS": HOST}).shared() as running:
        yield running


@pytest.fixture(scope="module")
def node(hub, scratch):
    with guest(scratch("guest"), python=True) as started:
        started.mount(hub.cache()["mounts"][0])
        started.use_hub(hub)
        yield started


def cached(hub, tmp_path, name, files, *flags):
    return hub.warm(hub.json("push", name, write_tree(tmp_path / unique("files"), files))["ref"], *flags)


def requests_for_each_file(node, script):
    before = node.requests()
    output = node.run(script)
    return (node.requests() - before).total() / len(FILES), output


def test_packs_cost_one_request_for_a_file_and_then_none(hub, node, name, tmp_path):
    ref = cached(hub, tmp_path, name, FILES, "--packed")["ref"]
    digest = hashlib.sha256(b"".join(FILES[path] for path in sorted(FILES))).hexdigest()
    for most in (1.2, 0.05):
        requests, output = requests_for_each_file(node, shlex.join(["python", "-c", EPOCH, ref]))
        assert (output.strip(), requests <= most) == (digest, True), requests
    node.run("echo 3 >/proc/sys/vm/drop_caches")
    command = f"warmset run --data d={ref} --local /tmp/disk -- sh -c 'cat $WARMSET_DATA_D/*/* | sha256sum'"
    requests, output = requests_for_each_file(node, command)
    assert (digest in output, requests <= 0.1) == (True, True), (requests, output)


def test_an_unchanged_program_is_measured_by_the_mount(hub, node, name, tmp_path):
    ref = cached(hub, tmp_path, name, {path: data[::-1] for path, data in FILES.items()})["ref"]
    cli = shlex.join(["python", "-c", PATIENT + "import warmset.__main__"])
    node.run(f"{cli} run --data d={ref} -- sh -c 'for _ in 1 2; do sha256sum $WARMSET_DATA_D/*/*; done >/dev/null'")
    reads, (run,) = hub.reads_of_last_run(), hub.json("runs", "--limit", 1)
    assert (reads["files"], reads["whole_node"], 0 < reads["blocked_share"] <= 1) == (2 * len(FILES), True, True)
    assert (reads["cache"]["bytes"], reads["node"]["bytes"]) == (SIZE, SIZE)
    assert "cover the whole node" in hub.cli("runs", run["id"]).stdout

    node.run(shlex.join(["python", "-c", PATIENT + USE, ref]))
    (used,), sizes = hub.json("runs", "--limit", 1), [len(data) for path, data in FILES.items() if path[0] == "0"]
    assert [used["reads"][key] for key in ("files", "bytes", "whole_node")] == [len(sizes), sum(sizes), True]
    _, row, *_, note = hub.cli("runs", "--limit", 1).stdout.splitlines()
    assert "MiB*" in row
    assert note == "* The read figures are those of the NFS mount, and cover the whole node."


def test_every_change_shows_on_a_node_that_has_just_read_everything(hub, node, tmp_path):
    team = hub.add_team()
    hub.cli("grant", team, "--cluster", "local", "--nodes", "192.0.2.1")  # So the node reads only what is shared.
    folders = {}
    for change in ("publish", "evict", "repair", "unshare"):
        placement = cached(hub, tmp_path, f"{team}/{change}", {"d/a": f"{change} good".encode()}, "--packed")
        hub.cli("share", f"{team}/{change}", "--with", "default")
        folders[change] = placement["path"]
    Path(folders["repair"], "d/a").write_bytes(b"repair  bad")
    top, pack = os.path.dirname(os.path.dirname(folders["publish"])), f"{placement['packs']['path']}/0.pack"
    assert "repair  bad" in node.run(f"cd {top}; ls -lR >/dev/null; cat */v1/d/a {pack} && ! cat publish/v2/d/a")

    cached(hub, tmp_path, f"{team}/publish", {"d/a": b"second"})
    assert node.run(f"cd {top}/publish; cat v2/d/a; echo; ls").split() == ["second", "v1", "v2"]
    hub.cli("evict", f"{team}/evict")
    node.run(f"cat {folders['evict']}/d/a", code=1)
    hub.warm(f"{team}/evict")
    assert node.run(f"cat {folders['evict']}/d/a") == "evict good"
    hub.cli("unshare", f"{team}/unshare", "--with", "default")
    for file in (f"{folders['unshare']}/d/a", pack):
        node.run(f"cat {file}", code=1)
    hub.cli("verify", f"{team}/repair", "--repair")
    # The server may keep the old file open, and then the node finds the new one when its folder's attributes expire.
    eventually(lambda: node.run(f"cat {folders['repair']}/d/a") == "repair good", "the repair to show")
