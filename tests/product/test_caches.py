import os
import random
import shlex
import signal
import stat
from pathlib import Path

from caching.fill.plan import SPLIT_ABOVE
from tests.harness.caches import assert_tidy, leftovers, space_in_trees
from tests.harness.hub import unique
from tests.harness.nfs import filer, nfs_cat
from tests.harness.system import eventually, free_port, read_tree, write_tree


def test_a_version_appears_in_one_step_and_is_read_only(any_hub, lake, name, tmp_path):
    hub, root = any_hub, tmp_path / "cache"
    cluster, files = hub.add_cluster(root), {"a/early": b"1", "b/late": b"2"}
    hub.add_lake(lake.endpoint, lake.bucket)
    lake.put(files, "d/")
    hub.cli("import", name, lake.url("d"))
    assert "is not cached" in hub.fails("path", name, "--cache", cluster)
    _, release = lake.hold(lambda read: read.key == "d/b/late")
    assert hub.json("warm", name, "--cache", cluster)["path"] is None
    eventually(lambda: list(root.glob(f"export/{name}/.v1.*/a/early")), "the first file in the hidden tree")
    assert not (root / "export" / name / "v1").exists()
    assert "is filling" in hub.fails("path", name, "--cache", cluster)
    assert hub.cache(cluster)["reserved_bytes"] > hub.cache(cluster)["used_bytes"] == 0

    release.set()
    placement = hub.warm(name, "--cache", cluster)
    folder = Path(placement["path"])
    assert (folder, placement["nfs_url"], read_tree(folder)) == (root / "export" / name / "v1", None, files)
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (folder / "a/early", folder / "a", folder, folder.parent)]
    assert modes == [0o444, 0o555, 0o555, 0o755]
    assert stat.S_IMODE((root / "blobs").stat().st_mode) == 0o700
    assert hub.cli("path", name, "--cache", cluster).stdout == f"{folder}\n"
    assert hub.json("status", "--cache", cluster)[0]["last_used_at"] > placement["last_used_at"]


def test_a_users_own_file_is_copied_and_never_linked(hub, name, tmp_path):
    hub.add_folder(folder := write_tree(tmp_path, {"a": name.encode()}))
    hub.cli("import", name, folder)
    cached = hub.warm(name)["path"]
    (folder / "a").write_text("edited")
    assert read_tree(cached) == {"a": name.encode()}


def test_a_huge_file_and_its_twin(any_hub, name, tmp_path):
    hub = any_hub
    hub.add_folder(folder := write_tree(tmp_path / "data", {"small": b"small"}))
    size, rng = SPLIT_ABOVE + 12345, random.Random(4)
    with open(folder / "huge", "wb") as file:
        for offset in range(0, size - 8, 2**22 - 1):
            os.pwrite(file.fileno(), rng.randbytes(8), offset)
        file.truncate(size)
    os.link(folder / "huge", folder / "twin")
    hub.cli("import", name, folder)
    placement = hub.warm(name, "--cache", hub.add_cluster(tmp_path / "cache"))
    assert placement["fetched_bytes"] == size + 5
    assert Path(placement["path"], "huge").samefile(Path(placement["path"], "twin"))
    assert Path(placement["path"], "huge").read_bytes() == (folder / "huge").read_bytes()
    assert_tidy(tmp_path / "cache")


def test_more_equal_files_than_an_inode_can_link(hub, lake, name, tmp_path):
    cluster, route = (
        hub.add_cluster(tmp_path / "cache"),
        f"pushes/{hub.api('POST', 'pushes/', {'dataset': name})['id']}/",
    )
    hub.cli("push", name + "-seed", write_tree(tmp_path / "seed", {"label": b"0\n"}))
    content = {key: hub.json("files", name + "-seed")[0][key] for key in ("size", "sha256")}
    for page in range(66):
        hub.api("PUT", f"{route}pages/{page}/", {"files": [{"path": f"{page}/{n}", **content} for n in range(1000)]})
    hub.api("POST", route + "commit/", {"pages": 66})
    eventually(lambda: hub.has_dataset(name))
    files = read_tree(hub.warm(name, "--cache", cluster)["path"])
    assert (len(files), set(files.values())) == (66_000, {b"0\n"})
    assert hub.cache(cluster)["used_bytes"] == space_in_trees(tmp_path / "cache")


def test_a_version_that_does_not_fit_is_refused_before_any_download(hub, lake, name, tmp_path):
    cluster = hub.add_cluster(tmp_path / "cache", "100 kB")
    hub.add_lake(lake.endpoint, lake.bucket)
    lake.put({"d/a": bytes(200_000)})
    hub.cli("import", name, lake.url("d"))
    error = hub.fails("warm", name, "--cache", cluster, "--wait")
    assert f"needs 200 KiB, but cache {cluster} holds 97.7 KiB" in error
    assert f"warmset cache set {cluster} --capacity" in error
    assert (lake.reads, leftovers(tmp_path / "cache")) == ([], [])
    assert hub.json("cache", "set", cluster, "--capacity", "1.5 MiB")["capacity_bytes"] == 1_572_864
    assert hub.warm(name, "--cache", cluster)["state"] == "ready"


def test_a_cache_that_cannot_work_is_not_added(hub, tmp_path):
    write_tree(tmp_path, {"file": b"", "taken/export/theirs": b""})
    (tmp_path / "locked").mkdir(0o555)
    cache = unique("cache")
    for flags, cause in [
        (["--root", tmp_path / "locked/cache"], "Permission denied"),
        (["--root", tmp_path / "file"], "Not a directory"),
        (["--root", tmp_path / "taken"], "not warmset's"),
        (["--root", hub.home / "cache"], "holds another cache"),
        (["--root", tmp_path, "--capacity", "lots"], "is not a size"),
        (["--root", tmp_path, "--capacity", "500"], "Give a unit"),
        (["--root", tmp_path, "--nfs", "filer"], "HOST:/PATH"),
        (["--root", tmp_path, "--mount", "relative"], "absolute"),
        (["--root", tmp_path, "--cluster", "nowhere"], "There is no cluster"),
    ]:
        assert cause in hub.fails("cache", "add", cache, "--cluster", "local", "--capacity", "1GB", *flags)
        assert cache not in [row["name"] for row in hub.json("cache", "ls")]
    assert "exists already" in hub.fails(
        "cache", "add", "LOCAL", "--cluster", "local", "--capacity", "1GB", "--root", tmp_path
    )


def test_nothing_is_written_where_the_volume_is_not_mounted(hub, name, tmp_path):
    cluster = hub.add_cluster(tmp_path / "cache")
    hub.cli("push", name, write_tree(tmp_path / "data", {"a": b"a"}))
    (tmp_path / "cache").rename(tmp_path / "elsewhere")
    (tmp_path / "cache").mkdir()
    assert "volume is mounted" in hub.fails("cache", "check", cluster)
    assert "volume is mounted" in hub.fails("warm", name, "--cache", cluster, "--wait")
    assert list((tmp_path / "cache").iterdir()) == []


def test_the_mount_command_and_fstab_line(hub, tmp_path):
    port = free_port()
    cluster = hub.add_cluster(
        tmp_path / "cache", "1GB", "--nfs", f"127.0.0.1:{port}:/vol/my cache", "--mount", "/mnt/it's $x"
    )
    options = f"ro,hard,nosuid,nodev,acregmin=3600,acregmax=3600,lookupcache=positive,port={port}"
    lines = hub.cli("cache", "ls", "--mounts").stdout.splitlines()
    _, command, _, fstab = lines[lines.index(f"To mount cache {cluster} on a node of cluster {cluster}:") :][:4]
    assert shlex.split(command) == [
        *("sudo", "mkdir", "-p", "/mnt/it's $x", "&&"),
        *("sudo", "mount", "-t", "nfs4", "-o", options, "127.0.0.1:/vol/my cache", "/mnt/it's $x"),
    ]
    assert fstab.split() == [
        r"127.0.0.1:/vol/my\040cache",
        r"/mnt/it's\040$x",
        "nfs4",
        f"{options},_netdev,nofail",
        "0",
        "0",
    ]


def test_the_health_check_reads_through_nfs(embedded_nfs_hub, name, tmp_path):
    hub = embedded_nfs_hub
    assert hub.json("cache", "check", "local")["health"] == "ok"
    cluster = hub.add_cluster(tmp_path / "cache", "1GB", "--nfs", hub.cache()["mounts"][0]["nfs"])
    assert "it serves another cache" in hub.fails("cache", "check", cluster)
    hub.cli("cache", "set", cluster, "--nfs", f"127.0.0.1:{free_port()}:/x")
    assert "cannot be read over NFS" in hub.fails("cache", "check", cluster)
    assert hub.cache(cluster)["health"] == "down"


def test_an_external_cache_is_read_through_its_own_server(hub, nfs_is_possible, name, tmp_path):
    port = free_port()
    cluster = hub.add_cluster(
        tmp_path / "cache", "1GB", "--nfs", f"127.0.0.1:{port}:/vol", "--mount", "/mnt/data", "--trusted"
    )
    with filer(tmp_path, tmp_path / "cache/export", port):
        eventually(lambda: not hub.fork("cache", "check", cluster).wait(), "the filer")
        hub.cli("push", name, write_tree(tmp_path / "data", {"a": b"over NFS"}))
        placement = hub.warm(name, "--cluster", cluster)
        assert placement["path"] == f"/mnt/data/{name}/v1"
        assert nfs_cat(placement["nfs_url"], "a") == b"over NFS"


def test_a_dead_nfs_server_is_started_again(embedded_nfs_hub):
    hub = embedded_nfs_hub
    (old,) = hub.pids("ganesha.nfsd")
    hub.signal([old], signal.SIGKILL)
    eventually(lambda: hub.pids("ganesha.nfsd") not in ([], [old]))
    eventually(lambda: not hub.fork("cache", "check", "local").wait(), "the export", 120)
