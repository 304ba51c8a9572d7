"""`mount`, `run --stream` and `run --local`."""

import errno
import os
import signal
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from caching.flow import RANGE_BYTES
from tests.harness.system import descendants, eventually, read_tree

FILES = {"a": b"first", "a.b/c": b"", "a0/é d/deep": b"deep", "held": b"late", "large": os.urandom(RANGE_BYTES + 1)}
PRINT_FOLDER = ["sh", "-c", 'echo "$WARMSET_DATA_D"; cat "$WARMSET_DATA_D/a"']


@pytest.fixture
def ref(hub, lake, name):
    lake.put(FILES, "d/")
    hub.add_lake(lake.endpoint, lake.bucket)
    return hub.json("import", name, lake.url("d"))["ref"]


def is_mounted(folder):
    return f" {folder} " in Path("/proc/self/mounts").read_text()


@contextmanager
def mounted(hub, ref, folder, cluster):
    process = hub.spawn("mount", ref, folder, "--cluster", cluster)
    try:
        assert f"{ref} is at" in process.stderr.readline()
        yield process
    finally:
        process.terminate()
        process.wait(30)


def test_a_mount_shows_everything_at_once_and_waits_for_what_is_missing(fuse, hub, site, lake, ref, tmp_path):
    _, release = lake.hold(lambda read: read.key == "d/held")
    with mounted(hub, ref, folder := tmp_path / "mount", site.name) as process:
        assert sorted(os.listdir(folder)) == ["a", "a.b", "a0", "held", "large"]
        assert {path: (folder / path).stat().st_size for path in FILES} == {p: len(d) for p, d in FILES.items()}
        assert ((folder / "large").read_bytes(), (folder / "a0/é").exists()) == (FILES["large"], False)
        with pytest.raises(OSError, match="Read-only"):
            (folder / "new").touch()
        assert site.rows()[ref]["state"] == "filling"
        release.set()
        assert read_tree(folder) == FILES
        site.warm(ref)
        assert "is leased by 1 run" in site.fails("evict", ref)
    assert (process.returncode, is_mounted(folder)) == (0, False)
    site.json("evict", ref)


def test_a_failed_fill_is_an_io_error(fuse, hub, site, lake, ref, tmp_path):
    lake.put({"d/held": b"LATE"})
    with mounted(hub, ref, tmp_path / "mount", site.name) as process, pytest.raises(OSError) as caught:
        (tmp_path / "mount/held").read_bytes()
    assert caught.value.errno == errno.EIO
    assert "no longer as imported:\n  held" in process.stderr.read()


def test_a_mount_of_what_no_cache_here_holds(fuse, hub, ref, tmp_path):
    cluster = hub.add_site(tmp_path / "cache", "1GB", "--mount", tmp_path / "elsewhere")
    with mounted(hub, ref, tmp_path / "mount", cluster) as process:
        assert read_tree(tmp_path / "mount") == FILES
    assert "from its source" in process.stderr.read()


@pytest.mark.parametrize("victim", ["command", "server"])
def test_no_kill_leaves_a_mount_behind(fuse, hub, site, ref, tmp_path, victim):
    with mounted(hub, ref, folder := tmp_path / "mount", site.name) as process:
        server = next(pid for pid, command in descendants(process.pid).items() if "warmset._fuse" in command)
        os.kill(process.pid if victim == "command" else server, signal.SIGKILL)
        eventually(lambda: not is_mounted(folder), "the mount to go")
        assert process.wait(30) == (-signal.SIGKILL if victim == "command" else 1)


def test_a_mount_hides_nothing(fuse, hub, ref, tmp_path):
    (tmp_path / "mine").touch()
    assert "is not empty" in hub.fails("mount", ref, tmp_path)
    assert "There is no dataset" in hub.fails("mount", "default/unknown", tmp_path / "empty")


def test_run_streams_until_the_version_is_ready(fuse, hub, site, lake, ref):
    _, release = lake.hold(lambda read: read.key == "d/held")
    run = ["run", "--cluster", site.name, "--data", f"d={ref}", "--stream", "--"]
    folder, text = hub.cli(*run, *PRINT_FOLDER, timeout=120).stdout.split("\n")
    assert (text, os.path.exists(folder), site.rows()[ref]["state"]) == ("first", False, "filling")
    hub.cli(*run, sys.executable, "-c", "exit(7)", code=7)
    release.set()
    assert f"{site.warm(ref)['path']}\nfirst" == hub.cli(*run, *PRINT_FOLDER).stdout


def run_locally(hub, site, ref, disk, *command, size="1GB"):
    return ["run", "--cluster", site.name, "--data", f"d={ref}", "--local", disk, "--local-size", size, "--", *command]


def test_runs_on_one_node_share_a_local_copy(hub, site, ref, tmp_path):
    command = run_locally(hub, site, ref, disk := tmp_path / "disk", *PRINT_FOLDER)
    (output,) = {run.communicate()[0] for run in [hub.spawn(*command) for _ in range(3)]}
    folder = Path(output.split("\n")[0])
    assert (folder.is_relative_to(disk), read_tree(folder)) == (True, FILES)
    assert (folder.parent.stat().st_mode & 0o777, (folder / "a").stat().st_mode & 0o777) == (0o700, 0o444)
    inode = (folder / "a").stat().st_ino
    site.json("evict", ref)
    site.set(capacity="2MB")
    assert (hub.cli(*command).stdout, (folder / "a").stat().st_ino) == (output, inode), "it needs no cache now"


def test_local_copies_are_bounded_and_one_in_use_stays(hub, site, tmp_path):
    first, second, third = (site.push({"a": letter * 400_000}) for letter in (b"1", b"2", b"3"))
    disk = tmp_path / "disk"

    def run(ref, size="1MB"):
        result = hub.cli(*run_locally(hub, site, ref, disk, "sh", "-c", 'echo "$WARMSET_DATA_D"', size=size))
        return result.stdout.startswith(str(disk)), "no copy in" in result.stderr

    def held():
        return {file.read_bytes()[:1] for file in disk.glob("*/*/a")}

    holder = hub.spawn(*run_locally(hub, site, first, disk, "sh", "-c", "echo begun; exec sleep 600"))
    try:
        holder.stdout.readline()
        assert (run(second), run(third), held()) == ((True, False), (True, False), {b"1", b"3"})
        assert (run(second, "500kB"), held()) == ((False, True), {b"1", b"3"})
    finally:
        holder.terminate()
        holder.wait()
    assert (run(second), held()) == ((True, False), {b"1", b"2"}), "the least recently used goes"
    hub.cli(*run_locally(hub, site, first, disk, "true", size="lots"), code=2)
