"""Whatever a push, an import or a list leaves out, guesses or cannot keep is refused or reported by name."""

import json
import os
from datetime import datetime

import pytest

from caching.manifests import remarks
from caching.sources.congestion import RANGE_BYTES
from tests.harness.hub import unique
from tests.harness.system import read_tree, write_tree
from tests.harness.tap import Tap
from warmset._upload import listing

PETS = {"cats/tabby.jpg": b"1", "cats/tom.jpg": b"2", "dogs/rex.jpg": b"3"}
UNTIDY = {".env": b"KEY=1", ".git/HEAD": b"h", ".git/objects/a": b"a", "cats/.DS_Store": b"d", "run.sh": b"#!", **PETS}


def untidy(folder):
    write_tree(folder, UNTIDY)
    (folder / "run.sh").chmod(0o755)
    (folder / "val/square").mkdir(parents=True)
    return folder


def named(warnings):
    """Return the paths that each warning lists, by the warning's first words."""
    return {" ".join(text.split()[1:5]).strip(",.:"): text.split(":\n")[1].split() for text in warnings}


def test_a_table_of_folders_and_names_removes_only_those_files(hub, name, tmp_path):
    hub.cli("push", name, write_tree(tmp_path / "pets", PETS))
    (table := tmp_path / "bad.csv").write_text("path,filename\ncats,tabby.jpg\n")
    made = hub.cli("subset", name, clean := unique("default/clean"), "--exclude-from", table)
    assert (hub.paths(clean), "Read column path/filename" in made.stderr) == (["cats/tom.jpg", "dogs/rex.jpg"], True)
    table.write_text("id,label\n7,cats\n")
    remove = ["push", name, write_tree(tmp_path / "none", {}), "--base", name, "--remove-from", table]
    assert "Its columns are id ('7'), label ('cats')" in hub.fails(*remove)
    assert hub.json(*remove, "--column", "label", "--dry-run")["removed"] == ["cats"]
    assert hub.paths(hub.json(*remove, "--column", "label")["ref"]) == ["dogs/rex.jpg"]
    assert "such as 'cats'" in hub.fails(*remove, "--column", "label", "--dry-run")


@pytest.mark.parametrize("command", ["push", "import"])
def test_secrets_clutter_empty_folders_and_modes_are_named(hub, name, tmp_path, command):
    hub.add_folder(folder := untidy(tmp_path / "data"))
    done = hub.cli(command, name, folder, "--json")
    assert hub.paths(name) == sorted(UNTIDY)
    warnings = json.loads(done.stdout)["warnings"]
    assert named(warnings[command == "import" :]) == {  # An import first warns that it depends on its folder.
        "path may hold secrets": [".env"],
        "paths may be clutter": [".git/", "cats/.DS_Store"],
        "empty folder cannot be": ["val/square/"],
        "file will not be": ["run.sh"],
    }
    assert done.stderr.count("Warning: ") == len(warnings)


def test_the_client_and_the_hub_warn_of_the_same_names():
    assert (listing.SECRET, listing.CLUTTER) == (remarks.SECRET, remarks.CLUTTER)


def test_a_buckets_empty_folder_is_named(hub, minio, name):
    hub.add_lake(minio.endpoint, bucket := minio.new_bucket(versioned=True))
    minio.put(bucket, {"val/": b"", "val/round/a": b"a", "val/square/": b"", "skipped/": b""})
    warnings = hub.json("import", name, f"s3://{bucket}", "--exclude", "skipped/")["warnings"]
    assert named(warnings) == {"empty folder cannot be": ["val/square/"]}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_exclusions_and_a_dry_run(hub, name, tmp_path, encoding):
    folder = untidy(tmp_path / "data")
    (folder / ".warmsetignore").write_text(".*\r\n# A comment\r\n\r\n/val/\r\n*.jpg\r\n!t*.jpg\r\n", encoding)
    (folder / ".broken").symlink_to("nowhere")
    flags = ["--exclude", "./run.sh", "--exclude", "tom.*"]
    plan = hub.json("push", name, folder, *flags, "--dry-run")
    assert (plan["paths"], plan["bytes"], plan["warnings"], hub.has_dataset(name)) == (["cats/tabby.jpg"], 1, [], False)
    assert (hub.json("push", name, folder, *flags)["warnings"], hub.paths(name)) == ([], plan["paths"])


def test_a_dry_run_fails_where_the_push_would(hub, name, tmp_path):
    folder = write_tree(tmp_path / "data", PETS)
    assert "no team" in hub.fails("push", "unknown/pets", folder, "--dry-run").lower()
    assert "holds no files" in hub.fails("push", name, folder, "--dry-run", "--exclude", "*")
    assert "glob cannot be used" in hub.fails("push", name, folder, "--dry-run", "--exclude", "a\\")
    os.mkfifo(folder / "pipe")
    assert "pipe: it is a pipe" in hub.fails("push", name, folder, "--dry-run")


@pytest.mark.parametrize("size", [10, 24 * 2**20])
def test_a_file_that_is_being_written_is_refused_or_skipped(hub, name, tmp_path, size):
    folder = write_tree(tmp_path / "data", {"growing": os.urandom(size), "done": b"d"})
    with Tap(hub.port) as tap, (folder / "growing").open("ab", buffering=0) as growing:
        tap.on_request, env = lambda: growing.write(b"more"), {"WARMSET_URL": tap.endpoint}
        error = hub.fails("push", name, folder, env=env)
        assert "changed while being pushed, so no version was made:\n  growing\n" in error
        assert not hub.has_dataset(name)
        made = hub.json("push", name, folder, "--skip-invalid", env=env)
    assert (made["skipped_paths"], hub.paths(name)) == (["growing: it is still being written"], ["done"])


def test_a_snapshot_folder_of_links(hub, cluster, name, tmp_path):
    write_tree(tmp_path / "blobs", {"1f": b"weights", "more/2e": b"words"})
    (snapshot := tmp_path / "snapshots/main").mkdir(parents=True)
    (snapshot / "model.bin").symlink_to("../../blobs/1f")
    (snapshot / "vocabulary").symlink_to("../../blobs/more")
    assert "give --follow-links" in hub.fails("push", name, snapshot)
    ref = hub.json("push", name, snapshot, "--follow-links")["ref"]
    assert read_tree(cluster.warm(ref)["path"]) == {"model.bin": b"weights", "vocabulary/2e": b"words"}
    (snapshot / "up").symlink_to("..")
    assert "up: it is a link loop" in hub.fails("push", name, snapshot, "--follow-links")


def test_a_diff_says_what_it_could_not_compare_and_how_to(hub, minio, cluster, name, tmp_path, page):
    hub.add_lake(minio.endpoint, bucket := minio.new_bucket())
    minio.put(bucket, {"same": b"1", "edited": b"2", "longer": b"3"})
    old = hub.json("import", name, f"s3://{bucket}")["ref"]
    new = cluster.push({"same": b"1", "edited": b"x", "longer": b"33"}, name)
    lines = hub.cli("diff", old, new).stdout.splitlines()
    assert lines[:4] == [
        "~ longer",
        "? edited",
        "? same",
        f"{old} to {new}: 0 added, 0 removed, 1 changed, 2 not compared",
    ]
    assert lines[4].endswith(f"run: warmset warm {old} --wait")
    page.goto(hub.link_for("admin"))
    page.goto(f"{hub.url}/datasets/{name}/compare/")
    assert "2 files of equal size could not be compared" in " ".join(page.inner_text(".note.warn").split())
    cluster.warm(old)
    settled = hub.json("diff", old, new)
    assert ([change["path"] for change in settled["changes"]], settled["not_compared"]) == (["edited", "longer"], 0)


def test_cached_files_have_the_versions_time(hub, cluster, name, tmp_path):
    ref = cluster.push({"a.bam": os.urandom(RANGE_BYTES + 1), "a.bam.bai": os.urandom(9), "empty": b""}, name)
    made = int(datetime.fromisoformat(hub.api("GET", f"versions/resolve/?ref={ref}")["created_at"]).timestamp())
    script = ["sh", "-c", 'stat -c %.9Y "$WARMSET_DATA_A"/a.*']
    for flags in ([], ["--local", tmp_path / "local"]):
        times = hub.cli("run", "--cluster", cluster.name, "--data", f"a={ref}", *flags, "--", *script).stdout
        assert list(map(float, times.split())) == [made] * 2
        cluster.json("evict", ref)


def test_an_empty_file_does_not_erase_a_card(hub, cluster, name, tmp_path):
    cluster.push(1, name)
    hub.cli("card", name, "--set", "-", input="Pets")
    for text in ("", "\ufeff \n"):
        (tmp_path / "card.md").write_text(text)
        assert "use --clear" in hub.fails("card", name, "--set", tmp_path / "card.md")
    assert hub.json("card", name)["text"].strip() == "Pets"
    assert hub.json("card", name, "--clear")["text"] == ""


@pytest.mark.parametrize("command", ["push", "import"])
def test_a_glob_that_takes_files_back_does_not_undo_other_exclusions(hub, name, tmp_path, command):
    hub.add_folder(folder := write_tree(tmp_path / "data", {"raw/keep": b"1", "raw/drop": b"2", "locked/a": b"3"}))
    (folder / "outside").symlink_to(write_tree(tmp_path / "elsewhere", {"a": b"4"}))
    (folder / "locked").chmod(0)
    hub.cli(command, name, folder, *(f"--exclude={glob}" for glob in ("raw/*", "!raw/keep", "outside", "locked/")))
    (folder / "locked").chmod(0o755)
    assert hub.paths(name) == ["raw/keep"]


def test_a_link_to_an_excluded_secret_is_warned_of(hub, name, tmp_path):
    (write_tree(tmp_path / "data", {".env": b"KEY=1"}) / "conf").symlink_to(".env")
    plan = hub.json("push", name, tmp_path / "data", "--exclude", ".env", "--dry-run")
    assert named(plan["warnings"]) == {"path may hold secrets": ["conf"]}


def test_a_repeated_list_option_is_added_or_refused(hub, name, tmp_path):
    hub.cli("push", name, write_tree(tmp_path / "pets", PETS))
    write_tree(tmp_path, {"one": b"dogs", "two": b"cats/tom.jpg"})
    hub.cli("subset", name, rest := unique("default/rest"), *(f"--exclude-from={tmp_path}/{n}" for n in ("one", "two")))
    assert hub.paths(rest) == ["cats/tabby.jpg"]
    assert "only once" in hub.cli("import", name, "https://example.com", "--list=one", "--list=two", code=2).stderr
