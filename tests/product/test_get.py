import fcntl
import hashlib
import os
import random
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

from tests.harness.copies import Copies, Copy, named_in, refusal, visible_files
from tests.harness.hub import Hub
from tests.harness.interruptions import PowerCut, before, raising
from tests.harness.system import eventually, program, read_tree, write_tree
from tests.harness.tap import Tap
from warmset._reading.remote import BLOCK_BYTES
from warmset._working_copy import disk, getting, update
from warmset._working_copy.state import State

V1 = {"same": b"same", "changed": b"old", "gone/deep/file": b"gone", "d/x": b"x"}
V2 = {"same": b"same", "changed": b"newer", "added": b"added!", "d/x": b"x"}


@pytest.fixture
def copies(hub, name, tmp_path):
    return Copies(hub, name, tmp_path)


@pytest.fixture
def copy(copies):
    """A working copy of V1, in a dataset whose latest version is V2."""
    copies.version(V1), copies.version(V2)
    return copies.got("v1")


def test_a_viewer_gets_a_writable_copy_and_no_fill_starts(any_hub, tmp_path):
    team, rng = any_hub.add_team(), random.Random(0)
    files = {f"{n % 7}/{n}": rng.randbytes(50) for n in range(1200)} | {"empty": b"", "odd\n é*": b"odd"}
    files |= {"medium": rng.randbytes(2**21), "large": rng.randbytes(BLOCK_BYTES + 5)}
    any_hub.cli("push", f"{team}/data", write_tree(tmp_path / "data", files))
    viewer, folder = any_hub.add_person(team, "viewer"), tmp_path / "new/copy"
    with Tap(any_hub.port) as tap:
        got = viewer.json("get", f"{team}/data", folder, env={"WARMSET_URL": tap.endpoint})
    assert (got["ref"], got["files"], got["fetched_bytes"]) == (f"{team}/data@v1", len(files), got["bytes"])
    assert visible_files(folder) == files
    assert len(tap.requests) < 20, "small files travel together"
    assert (folder / "0/0").stat().st_mode & 0o600 == 0o600
    assert not [job for job in any_hub.api("GET", "jobs/?kind=fill")["results"] if team in job["subject"]]
    assert "fetched 0 B" in viewer.cli("get", f"{team}/data", folder).stdout


def test_another_version_moves_only_the_difference(copy):
    untouched = (copy.folder / "same").stat()
    got = copy.get()
    assert (got["fetched_bytes"], got["written"], got["removed"]) == (len(b"newer" + b"added!"), 2, 1)
    assert (copy.files(), (copy.folder / "gone").exists()) == (V2, False)
    assert (copy.folder / "same").stat().st_ino == untouched.st_ino
    copy.get("v1")
    assert (copy.files(), copy.pending()) == (V1, ([], []))


def test_unchanged_files_are_not_read(copy, monkeypatch):
    monkeypatch.setattr("warmset._hashes.sha256_of", None)
    assert (copy.get("v1")["written"], copy.pending()) == (0, ([], []))


def test_renamed_and_swapped_files_are_not_fetched(copies):
    copies.version({"a": b"one", "b": b"two", "old/c": b"three"})
    copy = copies.got()
    copies.version(moved := {"a": b"two", "b": b"one", "new/c": b"three"})
    assert (copy.get()["fetched_bytes"], copy.files()) == (0, moved)


def test_globs_can_be_widened_and_narrowed(copies):
    copies.version(files := {"a/1.jpg": b"1", "a/2.txt": b"22", "b/3.jpg": b"333"})
    copy = copies.new()
    got = copy.get(include=["*.jpg"], exclude=["b/"])
    assert (got["files"], got["left_out"], copy.files()) == (1, 2, {"a/1.jpg": b"1"})
    assert (copy.get()["fetched_bytes"], copy.files()) == (5, files)
    copy.change({"a/2.txt": b"edit"}).get(include=["b/"])
    assert (copy.files(), copy.pending()) == ({"a/2.txt": b"edit", "b/3.jpg": b"333"}, (["a/2.txt"], []))
    refusal("no_files", copy.get, include=["typo"])
    refusal("invalid_glob", copy.get, include=["!"])
    assert len(copy.files()) == 2


@pytest.mark.parametrize("work", [{"changed": b"mine"}, {"changed": None}, {"added": b"mine"}, {"added/in": b"mine"}])
def test_work_in_the_way_is_refused_by_name_before_anything_changes(copy, work):
    files = copy.change(work | {"untracked": b"stays"}).files()
    assert named_in(refusal("local_changes", copy.get)) == list(work)
    assert copy.files() == files
    copy.get(force=True)
    assert copy.files() == V2 | {"untracked": b"stays"}


def test_work_that_is_not_in_the_way_is_kept_until_it_is_discarded(copy):
    got = copy.change({"same": b"edit", "d/x": None, "gone/deep/file": b"edit", "changed": b"newer"}).get()
    assert named_in(got["warnings"][0]) == ["d/x", "gone/deep/file", "same"]
    assert copy.pending() == (["gone/deep/file", "same"], ["d/x"])
    copy.get(discard=["./d/"])
    assert copy.files() == V2 | {"same": b"edit", "gone/deep/file": b"edit"}


def test_an_edit_that_keeps_the_size_and_the_time_is_seen(copy):
    info = (file := copy.folder / "changed").stat()
    file.write_bytes(b"odd")
    os.utime(file, ns=(info.st_atime_ns, info.st_mtime_ns))
    assert named_in(refusal("local_changes", copy.get)) == ["changed"]


def test_an_edit_in_the_same_tick_of_a_coarse_clock_is_seen(copies, monkeypatch):
    copies.version({"fetched": b"old", "adopted": b"old", "pushed": b"old"})
    copy = copies.new().change({"adopted": b"old"})
    tick = (copy.folder / "adopted").stat().st_mtime_ns
    monkeypatch.setattr(State, "now_ns", lambda state: tick)
    monkeypatch.setattr(disk, "stamp", lambda info: f"{info.st_size}:{min(info.st_mtime_ns, tick)}")
    monkeypatch.setattr("warmset._working_copy.download._BACKDATE_NS", 3600 * 10**9)  # However slow the test is.
    copy.get()
    copy.change({"pushed": b"two"}).push()
    copy.change(dict.fromkeys(["fetched", "adopted", "pushed"], b"new"))
    assert copy.pending() == (["adopted", "fetched", "pushed"], [])


def test_an_edit_made_during_the_download_is_kept(copy, monkeypatch):
    before(monkeypatch, update.Update, "remove", lambda: copy.change(edits))
    edits = dict.fromkeys(["added", "changed", "gone/deep/file"], b"meanwhile")
    assert named_in(refusal("local_changes", copy.get)) == list(edits)
    assert copy.files() == V2 | edits


def test_a_folder_with_the_same_bytes_is_adopted(copies, tmp_path):
    copies.version(V2)
    copy = copies.new().change({"same": b"same", "changed": b"wrong"})
    assert named_in(refusal("local_changes", copy.get)) == ["changed"]
    assert sorted(os.listdir(copy.folder)) == ["changed", "same"], "it has not become a working copy"
    (copy.folder / "added").symlink_to(write_tree(tmp_path / "dvc-cache", {"blob": b"added!"}) / "blob")
    assert copy.change({"changed": b"newer"}).get()["fetched_bytes"] == len(b"x")
    assert (copy.files(), copy.pending()) == (V2, ([], []))
    copies.version(V2 | {"added": b"again"})
    copy.get()
    assert (copy.files()["added"], read_tree(tmp_path / "dvc-cache")) == (b"again", {"blob": b"added!"})


def test_an_import_without_hashes_is_adopted_and_updated_by_its_etags(copies, lake):
    large = random.Random(0).randbytes(5 * 2**20 + 1)
    parts = b"".join(hashlib.md5(part).digest() for part in (large[:-1], large[-1:]))
    copies.imported(lake, {"large": large}, etag=f"{hashlib.md5(parts).hexdigest()}-2")
    lake.put({"encrypted": b"secret"}, etag="f" * 32)
    copies.imported(lake, {"plain": b"plain", "next": b"old"})
    copy = copies.new().change({"large": large, "plain": b"plain", "encrypted": b"secret"})
    assert "encrypted: it is not from `get`, and no hash proves" in refusal("local_changes", copy.get)
    copy.get(discard=["encrypted"])
    copies.imported(lake, {"next": b"new"})
    copy.get()
    assert sorted(read.key for read in lake.reads) == ["encrypted", "next", "next"]
    copies.hub.warm(copies.dataset)  # Now the hashes are known.
    assert (copy.get()["written"], copy.files()["next"]) == (0, b"new")


@pytest.mark.parametrize("size", [5, BLOCK_BYTES + 5])
@pytest.mark.parametrize("hashed", [False, True])
def test_a_file_that_is_not_as_imported_never_appears(copies, lake, size, hashed):
    copies.imported(lake, {"file": b"a" * size})
    if hashed:
        copies.hub.warm(copies.dataset)
        copies.hub.cli("evict", copies.dataset)
    lake.put({"file": b"b" * size}, **{"etag": lake.objects["file"].etag} if hashed else {})
    copy = copies.new()
    assert "file" in refusal("source_changed", copy.get)
    assert copy.files() == {}
    lake.put({"file": b"a" * size})
    copy.get()
    assert copy.files() == {"file": b"a" * size}


def test_a_killed_get_resumes_inside_a_large_file_and_loses_nothing_to_a_push(copies, hub, lake):
    files = {"large": random.Random(0).randbytes(4 * BLOCK_BYTES), "small": b"small"}
    copies.imported(lake, files)
    copy, (_, release) = copies.new(), lake.hold(lambda read: read.start == 3 * BLOCK_BYTES)
    client = hub.spawn("get", copies.dataset, copy.folder)
    try:
        eventually(lambda: (copy.folder / "small").exists())
        eventually(lambda: 3 * BLOCK_BYTES in [f.stat().st_size for f in copy.folder.glob(".warmset-copy/downloads/*")])
    finally:
        client.kill()
        client.communicate()
        release.set()
    assert copy.files() == {"small": b"small"}
    assert copy.change({"note": b"note"}).push()["files"] == 3
    assert (copy.get()["fetched_bytes"], copy.files()) == (2 * BLOCK_BYTES, files | {"note": b"note"})


def test_a_damaged_part_of_a_download_is_fetched_again(copies, monkeypatch):
    copies.version(files := {"a": b"right", "b": b"whole"})
    copy = copies.new()
    before(monkeypatch, disk, "sync", raising(PowerCut()))
    with pytest.raises(PowerCut):
        copy.get()
    next(f for f in copy.folder.glob(".warmset-copy/downloads/*") if f.read_bytes() == b"right").write_bytes(b"\0\0")
    assert (copy.get()["fetched_bytes"], copy.files()) == (3 + 5, files)


@pytest.mark.parametrize(("owner", "step"), [(disk.Folders, "remove_empty_above"), (os, "replace"), (State, "track")])
def test_what_an_interrupted_get_did_is_not_taken_for_the_users_work(copy, monkeypatch, owner, step):
    before(monkeypatch, update.Update, "remove", lambda: before(monkeypatch, owner, step, raising(PowerCut())))
    with pytest.raises(PowerCut):
        copy.get()
    assert copy.pending() == ([], [])
    assert "has not finished" in refusal("invalid_working_copy", copy.push, copy.dataset + "-other")
    assert (copy.get("v1")["kept"], copy.files()) == (0, V1)
    assert not list(copy.folder.glob(".warmset-copy/downloads/*"))


def test_a_file_becomes_a_folder_and_the_reverse(copies):
    first, second = {"a": b"file", "b/c/d": b"deep"}, {"a/x/y": b"under", "b": b"flat"}
    copies.version(first), copies.version(second)
    copy = copies.got("v1")
    (copy.folder / "b/empty").mkdir()
    assert named_in(refusal("local_changes", copy.change({"a": b"edit", "b/c/new": b""}).get)) == ["a", "b/c/new"]
    copy.change({"a": b"file", "b/c/new": None}).get()
    assert copy.files() == second
    copy.change({"a/x/y": None, "b": None}).change(first).push()
    assert copies.got("v3").files() == first


def test_links_lead_no_write_or_removal_out_of_the_folder(copies, tmp_path):
    copies.version({"d/old": b"old", "d/same": b"same"})
    copy, outside = copies.got(), tmp_path / "outside"
    copies.version(latest := {"d/new": b"new", "d/same": b"same", "dangling": b"1", "linked": b"2"})
    (copy.folder / "d").rename(outside)
    for link, target in {"d": outside, "dangling": outside / "absent", "linked": outside / "same"}.items():
        (copy.folder / link).symlink_to(target)
    assert named_in(refusal("local_changes", copy.get)) == ["d", "dangling", "linked"]
    copy.get(force=True)
    assert (copy.files(), read_tree(outside)) == (latest, {"old": b"old", "same": b"same"})

    (other := copies.new().change({})).folder.joinpath(".warmset-copy").symlink_to(outside)
    refusal("invalid_working_copy", other.get)
    assert len(os.listdir(outside)) == 2


def test_a_version_cannot_overwrite_the_state(copies, lake):
    copies.imported(lake, {".warmset-copy/state.sqlite3": b"theirs", "in/.warmset-copy/state.sqlite3": b"2", "a": b"a"})
    copy = copies.new()
    assert named_in(copy.get()["warnings"][0]) == [".warmset-copy/state.sqlite3"]
    assert copy.change({"a": b"edit"}).push()["files"] == 3


def test_a_second_get_waits_for_the_first(copy, hub):
    with (copy.folder / ".warmset-copy/lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        clients = [hub.fork("get", copy.dataset, copy.folder) for _ in range(2)]
        assert all("waiting for another get" in client.stderr.readline() for client in clients)
        assert copy.files() == V1
    assert sorted("fetched 0 B" in client.communicate()[0] for client in clients) == [False, True]
    assert ([client.returncode for client in clients], copy.files()) == ([0, 0], V2)


@pytest.mark.parametrize("command", [["cp", "-r"], ["cp", "-al"], ["mv"]], ids=" ".join)
def test_a_copied_or_moved_working_copy_is_one_of_its_own(copy, hub, tmp_path, command):
    subprocess.run([*command, copy.folder, tmp_path / "else?where #1"], check=True)
    other = Copy(hub, copy.dataset, tmp_path / "else?where #1")
    assert (other.get()["written"], other.files()) == (2, V2)
    if command != ["mv"]:
        assert (copy.files(), copy.pending()) == (V1, ([], []))


def test_a_state_that_cannot_be_used_is_refused_with_a_way_on(copy, hub):
    with closing(sqlite3.connect(file := copy.folder / ".warmset-copy/state.sqlite3")) as db:
        db.execute("PRAGMA user_version = 2")
    assert "Upgrade warmset" in refusal("invalid_working_copy", copy.get)
    file.write_bytes(b"not a database" * 100)
    assert "delete " in refusal("invalid_working_copy", copy.push)
    shutil.rmtree(file.parent)
    assert copy.get("v1")["written"] == 0
    assert "Not a directory" in hub.fails("get", copy.dataset, copy.folder / "same")


def test_another_hub_is_refused_but_another_address_is_not(copy, hub, tmp_path):
    with Hub(tmp_path / "home") as other:
        other.cli("push", copy.dataset, write_tree(tmp_path / "theirs", {"theirs": b"1"}))
        for command in ("get", "push"):
            assert f"of the hub at {hub.url}" in other.fails(command, copy.dataset, copy.folder)
    assert copy.files() == V1
    with Tap(hub.port) as tap:
        hub.cli("get", copy.dataset, copy.folder, env={"WARMSET_URL": tap.endpoint})
    assert copy.change({"new": b"new"}).push()["files"] == len(V2) + 1


@pytest.mark.root
def test_a_full_disk_is_reported_and_the_get_goes_on_later(copies, monkeypatch):
    copies.version(files := {f"{n}": os.urandom(100_000) for n in range(10)})
    copy = copies.new().change({})
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", copy.folder], check=True)
    try:
        copy.change({"filler": bytes(1_500_000)})
        assert "it needs 977 KiB more" in refusal("disk_full", copy.get)
        before(monkeypatch, getting, "_downloader", lambda: copy.change({"filler": bytes(1_500_000)}))
        assert "Make room" in refusal("disk_full", copy.change({"filler": b""}).get)
        assert all(data == files[path] for path, data in copy.files().items() if path != "filler")
        (copy.folder / "filler").unlink()
        copy.get()
        assert copy.files() == files
    finally:
        subprocess.run(["umount", "--lazy", copy.folder], check=True)


@pytest.mark.root
def test_a_disk_that_ignores_case(copies, tmp_path):
    copy, image = copies.new().change({}), tmp_path / "disk.img"
    image.write_bytes(bytes(8 * 2**20))
    subprocess.run([program("mkntfs", "ntfs-3g"), "--fast", "--force", image], check=True, capture_output=True)
    subprocess.run([program("lowntfs-3g", "ntfs-3g"), "-o", "ignore_case", image, copy.folder], check=True)
    try:
        copies.version({"README": b"same", "readme": b"same", "Cats/1": b"1", "cats/2": b"2"})
        assert named_in(refusal("name_clash", copy.get)) == ["Cats and cats", "README and readme"]
        copy.get(exclude=["readme", "cats/"])
        copy.get(exclude=["README", "Cats/"])  # The old spelling leaves, and must not take the new one with it.
        assert copy.files() == {"readme": b"same", "cats/2": b"2"}
    finally:
        subprocess.run(["umount", "--lazy", copy.folder], check=True)
