import hashlib
import json
import random
import shutil

import pytest

from tests.harness.system import read_tree, write_tree

FILES = {"train/cat.jpg": b"cat", "train/tmp/x.jpg": b"x", "val/dog.jpg": b"dog", "notes.txt": b"notes"}


@pytest.fixture
def folder(hub, tmp_path):
    hub.add_folder(tmp_path)
    return write_tree(tmp_path / "data", FILES)


def test_references(hub, folder, name):
    first = hub.json("import", name, folder, "--tag", "gold", "-m", "The first")
    hub.cli("import", name, write_tree(folder, {"new": b"new"}))

    def number(which):
        return hub.api("GET", f"versions/resolve/?ref={name}{which}")["number"]

    assert [number(which) for which in ("", "@latest", "@v1", "@gold", f"@{first['digest']}")] == [2, 2, 1, 1, 1]
    hub.cli("tag", name, "gold")
    rows = [(row["ref"], row["tags"], row["message"]) for row in hub.json("versions", name)]
    assert rows == [(f"{name}@v2", ["gold"], ""), (f"{name}@v1", [], "The first")]
    assert {"name": name, "latest": f"{name}@v2", "files": 5}.items() <= next(
        row for row in hub.json("ls") if row["name"] == name
    ).items()
    for tag in ("latest", "v3", "V3", "a/b"):
        assert tag in hub.fails("tag", name, tag)
        assert tag in hub.fails("import", name, folder, "--tag", tag)
    assert f"warmset versions {name}" in hub.fails("files", f"{name}@v9")
    assert "TEAM/NAME" in hub.fails("files", "pets")
    assert "warmset team add" in hub.fails("import", "no-such-team/pets", folder)


def test_the_digest_is_the_documented_hash_wherever_the_files_are(hub, folder, name):
    rows = "".join(f"{p}\0{len(d)}\0sha256:{hashlib.sha256(d).hexdigest()}\0" for p, d in sorted(FILES.items()))
    expected = "sha256:" + hashlib.sha256(b"warmset-digest-1\0" + rows.encode()).hexdigest()
    assert hub.json("import", name, folder)["digest"] == hub.json("push", name + "-2", folder)["digest"] == expected


def test_what_equals_the_latest_version_returns_it_and_gives_it_a_new_home(hub, name, tmp_path):
    hub.add_folder(tmp_path)
    files = {"a": name.encode()}
    hub.cli("import", name, write_tree(tmp_path / "old", files))
    (tmp_path / "old").rename(tmp_path / "new")
    again = hub.json("import", name, tmp_path / "new", "--tag", "moved")
    assert (again["ref"], again["created"]) == (f"{name}@v1", False)
    assert read_tree(hub.warm(f"{name}@moved")["path"]) == files

    assert hub.json("push", name, tmp_path / "new")["ref"] == f"{name}@v1"
    hub.cli("import", name, tmp_path / "new")
    shutil.rmtree(tmp_path / "new")
    assert read_tree(hub.warm(name, "--cache", hub.add_cluster(tmp_path / "cache"))["path"]) == files


def test_imports_at_once_make_one_version(any_hub, tmp_path, name):
    any_hub.add_folder(folder := write_tree(tmp_path, FILES))
    clients = [any_hub.fork("import", name, folder, "--json") for _ in range(6)]
    assert {json.loads(client.communicate()[0])["ref"] for client in clients} == {f"{name}@v1"}


@pytest.mark.parametrize(
    ("flags", "kept"),
    [
        (["--include", "*.jpg"], ["train/cat.jpg", "train/tmp/x.jpg", "val/dog.jpg"]),
        (["--include", "./train/", "--exclude", "tmp"], ["train/cat.jpg"]),
        (["--exclude", "*.jpg", "--exclude", "!dog.jpg"], ["notes.txt", "val/dog.jpg"]),
        (["--include", "/*.*", "--include", "**/x.jpg"], ["notes.txt", "train/tmp/x.jpg"]),
    ],
)
def test_globs(hub, folder, lake, name, flags, kept):
    hub.add_lake(lake.endpoint, lake.bucket)
    lake.put(FILES, "d/")
    for url in (folder, lake.url("d")):
        assert hub.paths(hub.json("import", name, url, *flags)["ref"]) == kept


def test_files_and_diffs_beyond_one_page(hub, lake, name):
    hub.add_lake(lake.endpoint, lake.bucket)
    lake.put({f"{n:05}": b"a" for n in range(9000)}, "d/")
    hub.cli("import", name, lake.url("d"))
    lake.put({f"{n:05}": b"b" for n in range(8000, 9300)}, "d/")
    del lake.objects["d/00007"]
    hub.cli("import", name, lake.url("d"))
    assert hub.paths(f"{name}@v1") == [f"{n:05}" for n in range(9000)]
    assert len(hub.json("files", name, "--prefix", "081")) == 100
    assert hub.json("files", name, "--prefix", "z") == []
    diff = hub.json("diff", f"{name}@v1", name, "--all")
    assert (diff["added"], diff["removed"], diff["changed"], len(diff["changes"])) == (300, 1, 1000, 1301)
    assert hub.cli("diff", f"{name}@v1", name).stdout.startswith("- 00007\n~ 08000\n")


def test_a_copied_import_outlives_its_source_and_copies_only_what_is_new(any_hub, lake, name):
    any_hub.add_lake(lake.endpoint, lake.bucket)
    files = {"a": name.encode(), "empty": b"", "large": random.Random(name).randbytes(9 * 2**20)}
    lake.put(files, "d/")
    in_place = any_hub.json("import", name, lake.url("d"))
    assert any_hub.json("import", name, lake.url("d"), "--copy")["ref"] == in_place["ref"]
    lake.reads.clear()
    lake.put({"d/b": b"added"})
    any_hub.cli("import", name, lake.url("d"), "--copy")
    assert [read.key for read in lake.reads] == ["d/b"]
    lake.objects.clear()
    assert read_tree(any_hub.warm(f"{name}@v1")["path"]) == files
    assert read_tree(any_hub.warm(f"{name}@v2")["path"]) == files | {"b": b"added"}


def test_a_copy_that_cannot_be_read_makes_no_version(hub, lake, name):
    hub.add_lake(lake.endpoint, lake.bucket)
    lake.put({"d/cold": b"cold"}, archived=True)
    assert "Restore needed: 1 file" in hub.fails("import", name, lake.url("d"), "--copy")
    assert not hub.has_dataset(name)
