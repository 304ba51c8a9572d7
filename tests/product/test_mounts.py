"""`mount`, `run --stream` and `run --local`."""

import errno
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from caching.sources.congestion import RANGE_BYTES
from tests.harness.system import alive, descendants, eventually, read_tree, serving

FILES = {"a": b"first", "a.b/c": b"", "a0/é d/deep": b"deep", "held": b"late", "large": os.urandom(RANGE_BYTES + 1)}
PRINT_FOLDER = ["sh", "-c", 'echo "$WARMSET_DATA_D"; cat "$WARMSET_DATA_D/a"']


@pytest.fixture
def ref(hub, lake, name):
    lake.put(FILES, "d/")
    hub.add_lake(lake.endpoint, lake.bucket)
    return hub.json("import", name, lake.url("d"))["ref"]


def is_mounted(folder):
    return " {} ".format(str(folder).replace(" ", r"\040")) in Path("/proc/self/mounts").read_text()


@contextmanager
def mounted(hub, ref, folder, cluster):
    process = hub.spawn("mount", ref, folder, "--cluster", cluster)
    try:
        assert f"{ref} is at" in process.stderr.readline()
        yield process
    finally:
        process.terminate()
        process.wait(30)


def test_a_mount_shows_everything_at_once_and_waits_for_what_is_missing(fuse, hub, cluster, lake, ref, tmp_path):
    _, release = lake.hold(lambda read: read.key == "d/held")
    with mounted(hub, ref, folder := tmp_path / "mount", cluster.name) as process:
        assert sorted(os.listdir(folder)) == ["a", "a.b", "a0", "held", "large"]
        assert {path: (folder / path).stat().st_size for path in FILES} == {p: len(d) for p, d in FILES.items()}
        assert ((folder / "large").read_bytes(), (folder / "a0/é").exists()) == (FILES["large"], False)
        with pytest.raises(OSError, match="Read-only"):
            (folder / "new").touch()
        cluster.await_state(ref, "filling")
        release.set()
        assert read_tree(folder) == FILES
        cluster.warm(ref)
        assert "is leased by 1 run" in cluster.fails("evict", ref)
    assert (process.returncode, is_mounted(folder)) == (0, False)
    cluster.json("evict", ref)


def test_a_failed_fill_is_an_io_error(fuse, hub, cluster, lake, ref, tmp_path):
    lake.put({"d/held": b"LATE"})
    _, release = lake.hold(lambda read: read.key == "d/held")
    with mounted(hub, ref, tmp_path / "mount", cluster.name) as process:
        cluster.await_state(ref, "filling")  # A reader does not wait long for a fill that is still queued.
        release.set()
        with pytest.raises(OSError) as caught:
            (tmp_path / "mount/held").read_bytes()
    assert caught.value.errno == errno.EIO
    assert "no longer as imported:\n  held" in process.stderr.read()


def test_a_mount_of_what_no_cache_here_holds(fuse, hub, ref, tmp_path):
    cluster = hub.add_cluster(tmp_path / "cache", "1GB", "--mount", tmp_path / "elsewhere")
    with mounted(hub, ref, tmp_path / "mount", cluster) as process:
        assert read_tree(tmp_path / "mount") == FILES
    assert "from its source" in process.stderr.read()


def kill(process, *victims):
    """All are stopped first, so that none can react to another's death."""
    roles = {"server": "warmset._integrations.fuse_server", "janitor": "warmset-unmount"}
    children = descendants(process.pid)
    pids = {role: next(pid for pid in children if word in children[pid]) for role, word in roles.items()}
    pids["command"] = process.pid
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for victim in victims:
            os.kill(pids[victim], number)
    eventually(lambda: not any(alive(pids[victim]) for victim in victims), "them to die")


@pytest.mark.parametrize("victims", ["command", "server", "server command", "janitor server"])
def test_no_kill_leaves_a_mount_behind(fuse, hub, cluster, ref, tmp_path, victims):
    with mounted(hub, ref, folder := tmp_path / "mount", cluster.name) as process:
        kill(process, *victims.split())
        eventually(lambda: not is_mounted(folder), "the mount to go")
        assert process.wait(60) == (-signal.SIGKILL if "command" in victims else 1)


def test_a_mount_whose_processes_were_all_killed_is_replaced(fuse, hub, cluster, ref, tmp_path):
    with mounted(hub, ref, folder := tmp_path / "my mount", cluster.name) as process:
        assert folder.is_dir()
        kill(process, "janitor", "server", "command")
    assert is_mounted(folder)
    with mounted(hub, ref, folder, cluster.name):
        assert (folder / "a").read_bytes() == b"first"
        assert "is not empty" in hub.fails("mount", ref, folder), "a live mount stays"
    assert not is_mounted(folder)


def test_the_dead_mount_of_another_program_is_left_with_a_remedy(fuse, hub, ref, tmp_path):
    (folder := tmp_path / "their mount").mkdir()
    program = "import mfusepy, sys; mfusepy.FUSE(type('F', (), {'use_ns': 1})(), sys.argv[1], foreground=True)"
    with serving([sys.executable, "-c", program, folder], tmp_path / "log", stop=signal.SIGKILL):
        eventually(lambda: is_mounted(folder), "their mount")
    cause, remedy = hub.fails("mount", ref, folder).strip().split("\n")
    assert ("whose process has died" in cause, is_mounted(folder)) == (True, True)
    subprocess.run(remedy, shell=True, check=True)
    assert not is_mounted(folder)


def test_a_mount_hides_nothing(fuse, hub, ref, tmp_path):
    (tmp_path / "mine").touch()
    assert "is not empty" in hub.fails("mount", ref, tmp_path)
    assert "There is no dataset" in hub.fails("mount", "default/unknown", tmp_path / "empty")


def test_run_streams_until_the_version_is_ready(fuse, hub, cluster, lake, ref):
    _, release = lake.hold(lambda read: read.key == "d/held")
    run = ["run", "--cluster", cluster.name, "--data", f"d={ref}", "--stream", "--"]
    folder, text = hub.cli(*run, *PRINT_FOLDER, timeout=120).stdout.split("\n")
    assert (text, os.path.exists(folder)) == ("first", False)
    cluster.await_state(ref, "filling")
    hub.cli(*run, sys.executable, "-c", "exit(7)", code=7)
    release.set()
    assert f"{cluster.warm(ref)['path']}\nfirst" == hub.cli(*run, *PRINT_FOLDER).stdout


def run_locally(hub, cluster, ref, disk, *command, size="1GB"):
    return [
        "run",
        "--cluster",
        cluster.name,
        "--data",
        f"d={ref}",
        "--local",
        disk,
        "--local-size",
        size,
        "--",
        *command,
    ]


def test_runs_on_one_node_share_a_local_copy(hub, cluster, ref, tmp_path):
    command = run_locally(hub, cluster, ref, disk := tmp_path / "disk", *PRINT_FOLDER)
    (output,) = {run.communicate()[0] for run in [hub.fork(*command) for _ in range(3)]}
    folder = Path(output.split("\n")[0])
    assert (folder.is_relative_to(disk), read_tree(folder)) == (True, FILES)
    assert (folder.parent.stat().st_mode & 0o777, (folder / "a").stat().st_mode & 0o777) == (0o700, 0o444)
    inode = (folder / "a").stat().st_ino
    cluster.json("evict", ref)
    cluster.set(capacity="2MB")
    assert (hub.cli(*command).stdout, (folder / "a").stat().st_ino) == (output, inode), "it needs no cache now"


def test_local_copies_are_bounded_and_one_in_use_stays(hub, cluster, tmp_path):
    first, second, third = (cluster.push({"a": letter * 400_000}) for letter in (b"1", b"2", b"3"))
    disk = tmp_path / "disk"

    def run(ref, size="1MB"):
        result = hub.cli(*run_locally(hub, cluster, ref, disk, "sh", "-c", 'echo "$WARMSET_DATA_D"', size=size))
        return result.stdout.startswith(str(disk)), "no copy in" in result.stderr

    def held():
        return {file.read_bytes()[:1] for file in disk.glob("*/*/a")}

    holder = hub.spawn(*run_locally(hub, cluster, first, disk, "sh", "-c", "echo begun; exec sleep 600"))
    try:
        holder.stdout.readline()
        assert (run(second), run(third), held()) == ((True, False), (True, False), {b"1", b"3"})
        assert (run(second, "500kB"), held()) == ((False, True), {b"1", b"3"})
    finally:
        holder.terminate()
        holder.wait()
    assert (run(second), held()) == ((True, False), {b"1", b"2"}), "the least recently used goes"
    hub.cli(*run_locally(hub, cluster, first, disk, "true", size="lots"), code=2)
