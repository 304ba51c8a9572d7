"""`scripts/store-fixture` made each archive in `tests/stored`. Never change one, or what is expected of it."""

import sqlite3
import tarfile
from contextlib import closing

import pytest

from tests.harness.hub import Hub
from tests.harness.system import PROJECT, read_tree

MIB = 2**20
ARCHIVES = sorted(PROJECT.glob("tests/stored/*.tar.gz"))
WITH_A_FILL = [archive for archive in ARCHIVES if archive.name != "0.1.0.tar.gz"]
WITH_SPLITS = [archive for archive in WITH_A_FILL if archive.name != "0.1.0-9144d61.tar.gz"]
WAYS = ["in place", "from its backup"]


def unpack(archive, folder, way):
    with tarfile.open(archive) as packed:
        packed.extraction_filter = getattr(tarfile, "tar_filter", None)  # Python has filters from 3.11.4 on.
        packed.extractall(folder)
    hub = Hub(folder / "home", env={"WARMSET_WORKERS": "1"})
    if way == "from its backup":
        (hub := Hub(folder / "restored", env={"WARMSET_WORKERS": "1"})).server("restore", folder / "backup")
        (folder / "home/cache").rename(hub.home / "cache")
    # The folder source moved with the archive, and no command changes a source's address.
    with closing(sqlite3.connect(hub.home / "db.sqlite3")) as db, db:
        for name, moved in (("folder", "folder"), ("archives", "folder-archives")):
            db.execute("UPDATE hub_source SET url = ? WHERE name = ?", [str(folder / moved), name])
    return hub


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.name)
def test_what_a_release_stored_still_opens(tmp_path, archive, way):
    hub = unpack(archive, tmp_path, way)
    fill = unfinished_fill(hub) if archive in WITH_A_FILL else None
    with hub:
        if fill:
            check_fill_outputs_and_subsets(hub, way, *fill)
        if archive in WITH_SPLITS:
            check_archives_packs_splits_and_working_copy(hub, tmp_path)
        check_catalog(hub, tmp_path)
    assert "Traceback" not in hub.log.read_text()


def check_catalog(hub, tmp_path):
    hub.settings["WARMSET_TOKEN"] = (tmp_path / "token").read_text()
    assert hub.api("GET", "me/")["roles"] == {"vision": "owner"}
    assert [(row["ref"], row["tags"]) for row in hub.json("versions", "vision/pets")] == [
        ("vision/pets@v2", ["gold"]),
        ("vision/pets@v1", []),
    ]
    assert hub.json("card", "vision/pets")["text"] == "# Pets\n"
    assert [row["name"] for row in hub.api("GET", "datasets/?q=%23")["results"]] == ["vision/pets"], (
        "only its card has a #"
    )
    assert hub.json("share", "vision/pets")["teams"] == ["default"]
    assert [row["name"] for row in hub.api("GET", "versions/folder/?ref=vision/pets")["results"]] == [
        "cats/",
        "dog",
    ]
    assert hub.json("runs")[0]["data"]["train"]["ref"] == "vision/pets@v1"
    assert read_tree(hub.json("path", "vision/pets@v1")["path"]) == {"cats/ü": b"meow"}
    assert hub.json("verify", "vision/pets@v1")["damaged"] == []
    newer = hub.warm("vision/pets@gold")
    assert (read_tree(newer["path"]), newer["fetched_bytes"]) == ({"cats/ü": b"meow", "dog": b"woof"}, 4)
    assert "newest key" in hub.server("rotate-key").stdout, "the source's keys can be decrypted"


def unfinished_fill(hub):
    """Return its hidden folder, and the bytes that it has fetched so far."""
    (hidden,) = hub.home.glob("cache/export/default/big/.v1.*")
    (part,) = hub.home.glob("cache/work/*/parts/*")
    assert sorted(read_tree(hidden)) == ["early/1", "early/2", "early/3"]
    assert 8 * MIB <= part.stat().st_size < 130 * MIB
    with closing(sqlite3.connect(hub.home / "db.sqlite3")) as db:
        (counted,) = db.execute("SELECT fetched_bytes FROM hub_job WHERE id = ?", [part.parents[1].name]).fetchone()
    return hidden, counted


def check_fill_outputs_and_subsets(hub, way, hidden, counted):
    filled = hub.warm("default/big@v1")
    small = {f"{folder}/{n}": f"{folder} {n}".encode() for folder in ("early", "late") for n in (1, 2, 3)}
    whole = read_tree(filled["path"]) == small | {"large": b"".join(bytes([n]) * MIB for n in range(130))}
    assert whole  # Apart, or a failure would print every byte.
    if way == "in place":  # A backup has no jobs under way, so there the fill starts anew.
        assert not hidden.exists()
        assert filled["fetched_bytes"] - counted < 123 * MIB, "the range that was on disk is not fetched again"

    notes = {"a.txt": b"one", "b.txt": b"two"}
    assert read_tree(hub.json("path", "default/notes-clean@v1")["path"]) == notes
    assert read_tree(hub.json("path", "default/joined@v1")["path"]) == {"all.txt": b"onetwo"}
    assert hub.request("GET", "versions/files/content/?ref=default/notes&path=c.tmp").data == b"skip"
    assert read_tree(hub.warm("default/notes@v1")["path"]) == notes | {"c.tmp": b"skip"}
    run = hub.api("GET", "runs/2/")
    assert (run["state"], run["outputs"]["out"]["ref"]) == ("succeeded", "default/joined@v1")
    lineage = hub.cli("lineage", "default/joined@v1").stdout
    assert "default/notes-clean@v1" in lineage
    assert "default/notes@v1" in lineage
    for ref in ("default/big@v1", "default/joined@v1", "default/notes-clean@v1"):
        assert hub.json("verify", ref)["damaged"] == []


def check_archives_packs_splits_and_working_copy(hub, tmp_path):
    members = hub.warm("default/members", "--packed")
    assert (read_tree(members["path"])["3.txt"], members["packs"]["files"]) == (b"member 3", 5)
    checked = hub.json("verify", "default/members")
    assert (checked["damaged"], checked["damaged_packs"]) == ([], 0)
    assert [row["protected_tags"] for row in hub.json("versions", "default/left")] == [["gold"]]
    assert "--stratify-by label (side 1 of a split 50/50)" in hub.cli("lineage", "default/train").stdout
    sides = [read_tree(hub.warm(f"default/{name}")["path"]) for name in ("left@gold", "right@v3")]
    assert sorted(path for side in sides for path in side if f"\n{path},".encode() in side["metadata.csv"]) == [
        f"{n}.txt" for n in (1, 2, 3, 4)
    ]
    assert [row["state"] for row in hub.json("status", "default/right@v2")] == ["partial"]
    assert hub.json("cache", "advise", "local")["recommendation"]
    stage = ["--data", "in=default/notes@v1", "--output", "out=default/stage"]
    assert "Reused run" in hub.cli("run", "--reuse", *stage, "sh", "-c", 'echo >"$WARMSET_OUTPUT_OUT/a"').stderr
    pushed = hub.json("push", "default/notes", tmp_path / "copy")
    assert (pushed["parent"], pushed["sent_bytes"]) == ("default/notes@v1", len("edited"))
