import os

from caching import disk
from tests.harness.caches import Site
from tests.harness.system import eventually, read_tree, write_tree

FILES = {"a": b"only in v1", "sub/shared": b"in both"}


def flip_a_byte(file):
    file.chmod(0o644)
    file.write_bytes(b"X" + file.read_bytes()[1:])


def test_damage_in_a_shared_blob_is_flagged_and_mended_in_both(any_hub, tmp_path, name):
    site, second_files = Site(any_hub, tmp_path), {"renamed": FILES["sub/shared"]}
    first, second = site.cached(FILES, name), site.cached(second_files, name)
    assert site.json("verify", first)["damaged"] == []
    flip_a_byte(site.tree(first) / "sub/shared")
    assert site.json("verify", first, code=1)["damaged"] == ["sub/shared"]
    assert [row["damaged"] for row in site.rows().values()] == [True, True]
    assert site.json("verify", second, code=1)["damaged"] == ["renamed"]

    assert site.json("verify", first, "--repair")["repaired"] == ["sub/shared"]
    assert (read_tree(site.tree(first)), read_tree(site.tree(second))) == (FILES, second_files)
    assert site.json("verify", second)["damaged"] == []
    assert [row["damaged"] for row in site.rows().values()] == [False, False]
    site.assert_accounted()


def test_a_missing_folder_is_relinked_and_damage_that_the_source_cannot_mend_remains(hub, site, lake, name):
    hub.add_lake(lake.endpoint, lake.bucket)
    lake.put(FILES, "d/")
    tree = site.tree(ref := site.warm(hub.json("import", name, lake.url("d"))["ref"])["ref"])
    lake.objects.clear()
    flip_a_byte(tree / "a")
    tree.chmod(0o755)
    disk.remove_tree(tree / "sub")
    result = site.json("verify", ref, "--repair", code=1)
    assert (result["damaged"], result["repaired"], "gone from it" in result["advice"]) == (["a"], ["sub/shared"], True)


def test_the_reconciler_removes_only_what_is_warmsets(hub, site, name):
    ref = site.cached(FILES, name)
    finished_job = hub.api("POST", f"caches/{site.name}/check/")["id"]
    eventually(lambda: hub.api("GET", f"jobs/{finished_job}/")["finished_at"])
    ours = [f"export/{name}/.v2.{finished_job}/x", f"work/{finished_job}/parts/0.0", f"blobs/default/ab/{'ab' * 32}"]
    theirs = ["notes.txt", f"export/{name}/v7/x", f"export/{name}/.vim", "work/scratch/x", "blobs/default/ab/notes"]
    write_tree(site.root, dict.fromkeys(ours + theirs, b"x"))
    site.prune()
    assert [path for path in ours + theirs if (site.root / path).exists()] == theirs
    assert read_tree(site.tree(ref)) == FILES


def test_a_deleted_tree_is_linked_again_from_its_blobs(hub, site, lake, name):
    hub.add_lake(lake.endpoint, lake.bucket)
    lake.put(FILES, "d/")
    ref = site.warm(hub.json("import", name, lake.url("d"))["ref"])["ref"]
    lake.objects.clear()
    disk.remove_tree(site.tree(ref))
    site.prune()
    eventually(site.ready)
    assert read_tree(site.tree(ref)) == FILES
    disk.remove_tree(site.tree(ref))
    assert site.json("verify", ref, "--repair")["damaged"] == []
    assert read_tree(site.tree(ref)) == FILES
    site.assert_accounted()


def test_nothing_is_forgotten_while_the_volume_is_away(hub, site, tmp_path):
    ref, used = site.cached(FILES), hub.cache(site.name)["used_bytes"]
    site.root.rename(tmp_path / "elsewhere")
    site.root.mkdir()
    site.set(stale_after="1s")
    assert "volume is mounted" in hub.fails("cache", "prune", site.name)
    assert (hub.cache(site.name)["health"], hub.cache(site.name)["used_bytes"]) == ("down", used)
    assert (site.ready(), os.listdir(site.root)) == ({ref}, [])
    site.set(stale_after="1d")
    (tmp_path / "elsewhere").replace(site.root)
    assert hub.json("cache", "check", site.name)["health"] == "ok"
    assert read_tree(site.tree(ref)) == FILES


def test_a_volume_that_is_lost_for_good_can_be_replaced(hub, site):
    ref = site.cached(FILES)
    disk.remove_tree(site.root)
    hub.cli("cache", "rm", site.name, "--force")
    assert ref not in [row["ref"] for row in hub.json("status")]
    hub.cli("cache", "add", site.name, "--cluster", site.name, "--root", site.root, "--capacity", "1GB")
    assert read_tree(site.warm(ref)["path"]) == FILES
