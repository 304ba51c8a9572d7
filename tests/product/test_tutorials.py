"""Runs the commands of the two tutorials, with this test's own addresses and folders in place of the example values."""

import re
import shlex
import sys

from tests.harness import migrated
from tests.harness.hub import Client, Hub
from tests.harness.manual import Manual, blocks, with_values
from tests.harness.nfs import nfs_cat, nfs_ls
from tests.harness.system import clean_environment, eventually, free_port, http, serving


def log_in(manual, token, command):
    """Paste `token` into the `warmset login` in `command`. Later commands have only the login that it saves."""
    manual.variables |= {"WARMSET_URL": "", "WARMSET_TOKEN": "", "WARMSET_CLUSTER": ""}
    manual.variables["XDG_CONFIG_HOME"] = manual.folder / "config"
    return manual.shell(f"{{\n{command}}} <<< {token}")


def test_a_scientist_publishes_two_versions_and_reads_both(hub, tmp_path):
    team = hub.add_team()
    scientist = hub.add_person(team)
    values = {"https://warmset.example.com": hub.url, "--cluster dgx": "--cluster local", "default/": f"{team}/"}
    sh, python, text = (with_values(blocks("first-dataset.md", kind), values) for kind in ("sh", "python", "text"))
    (login, push, run, push_again, warm, review), (train, use), (trained, used) = sh, python, text
    manual = Manual(scientist, tmp_path)
    (tmp_path / "train.py").write_text(train)

    assert f"as {scientist.name}" in log_in(manual, scientist.settings["WARMSET_TOKEN"], login)
    assert f"{team}/pets@v1" in manual.shell(push)
    assert manual.shell(run) == trained
    assert re.findall(r"\S+\.txt", manual.shell(push_again)) == ["cats/luna.txt"]
    assert "fetched 5 B of 15 B" in manual.shell(warm)
    assert manual.run(sys.executable, "-c", use) == used

    printed = manual.shell(review)
    assert re.findall(rf"={team}/pets@(v\d)", printed) == ["v2", "v1", "v1"]
    assert sorted(re.findall(rf"{team}/pets@(v\d) +local +ready .* until ", printed)) == ["v1", "v2"]


def test_an_administrator_sets_up_a_cluster_whose_nodes_read_the_bucket(tmp_path, minio, nfs_is_possible):
    """The test skips the install, and a link to the export stands in for a node's mount. It reads NFS with libnfs."""
    hub, nfs_port, bucket = Hub(tmp_path / "warmset"), free_port(), minio.new_bucket()
    minio.put(bucket, {"cat": b"meow", "dog": b"woof"}, "datasets/pets/")
    values = {
        "hub.example.com": "127.0.0.1",
        "0.0.0.0": "127.0.0.1",
        "10.1.0.0/24": "127.0.0.1",
        "8000": str(hub.port),
        "2049": str(nfs_port),
        "/srv/": f"{tmp_path}/",
        " /data": f" {tmp_path}/data",
        "my-bucket": bucket,
        "lookupcache=positive": f"lookupcache=positive,port={nfs_port}",
    }
    sh, (mount_command,) = (with_values(blocks("first-cluster.md", kind), values) for kind in ("sh", "text"))
    _install, up, add_cache, export, add_source, add_team, warm, show_mount, job, doctor = sh
    # The commands start with no address or token: they must get them from client.env.
    admin = Manual(Client({"WARMSET_URL": ""}), tmp_path / "admin")
    admin.variables |= {"WARMSET_CLUSTER": "", "AWS_ENDPOINT_URL": minio.endpoint}
    load_token = add_cache.splitlines(keepends=True)[0]
    environment = clean_environment(PATH=admin.variables["PATH"], WARMSET_WORKERS=2)
    migrated.copy_sqlite_to(hub.home / "db.sqlite3")

    with serving(["env", *shlex.split(up)], hub.log, env=environment, cwd=tmp_path):
        eventually(lambda: "warmset is at" in hub.log.read_text(), "the hub to start", 300)
        hub.read_client_env()
        admin.shell(add_cache)
        with serving(["env", *shlex.split(export)], hub.log, env=environment, cwd=tmp_path):
            eventually(lambda: "Cache dgx-a is at NFS" in hub.log.read_text(), "the NFS server to start", 300)
            invitation = admin.shell(load_token + add_source + add_team).splitlines()[-1]
            assert b"Sign in as ada" in http("GET", invitation).data
            assert "vision/pets@v1 is ready on cache dgx-a" in admin.shell(load_token + warm)
            assert mount_command in admin.shell(load_token + show_mount)

            url = hub.api("POST", "placements/path/", {"ref": "vision/pets", "cluster": "dgx"})["nfs_url"]
            assert (nfs_ls(url), nfs_cat(url, "dog")) == ({"cat": 4, "dog": 4}, b"woof")

            (tmp_path / "data").symlink_to(tmp_path / "cache/export")
            ada = Manual(hub, tmp_path / "ada")
            printed = log_in(ada, hub.api("POST", "tokens/", {"user": "ada"})["token"], job)
            assert printed.endswith(f"{tmp_path}/data/vision/pets/v1\ncat\ndog\n")
            assert [run["user"] for run in hub.api("GET", "runs/")["results"]] == ["ada"]

            findings = admin.shell(doctor)
            others = [line for line in findings.splitlines() if not line.startswith("ok ")]
            assert [line.partition(":")[0] for line in others] == ["WARNING source lake, object versions"]
            assert "export of cache dgx-a" in findings
    assert "Traceback" not in hub.log.read_text()
