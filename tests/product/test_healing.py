import os

from caching.io import disk
from tests.harness.caches import Cluster
from tests.harness.system import eventually, read_tree, write_tree

FILES = {"a": b"only in v1", "sub/shared": b"in both"}


def flip_a_byte(file):
    file.chmod(0o644)
    file.write_bytes(b"X" + file.read_bytes()[1:])


def test_damage_in_a_shared_blob_is_flagged_and_mended_in_both(any_hub, tmp_path, name):
    cluster, second_files = Cluster(any_hub, tmp_path), {"renamed": FILES["sub/shared"]}
    first, second = cluster.cached(FILES, name), cluster.cached(second_files, name)
    assert cluster.json("verify", first)["damaged"] == []
    flip_a_byte(cluster.tree(first) / "sub/shared")
    assert cluster.json("verify", first, code=1)["damaged"] == ["sub/shared"]
    assert [row["damaged"] for row in cluster.rows().values()] == [True, True]
    assert cluster.json("verify", second, code=1)["damaged"] == ["renamed"]

    assert cluster.json("verify", first, "--repair")["repaired"] == ["sub/shared"]
    assert (read_tree(cluster.tree(first)), read_tree(cluster.tree(second))) == (FILES, second_files)
    assert cluster.json("verify", second)["damaged"] == []
    assert [row["damaged"] for row in cluster.rows().values()] == [False, False]
    cluster.assert_accounted()


def test_a_missing_folder_is_relinked_and_damage_that_the_source_cannot_mend_remains(hub, cluster, lake, name):
    hub.add_lake(lake.endpoint, lake.bucket)
    lake.put(FILES, "d/")
    tree = cluster.tree(ref := cluster.warm(hub.json("import", name, lake.url("d"))["ref"])["ref"])
    lake.objects.clear()
    cluster.prune()  # Or the first sweep for unused blobs could come after the damage.
    cluster.await_maintenance()
    flip_a_byte(tree / "a")
    tree.chmod(0o755)
    disk.remove_tree(tree / "sub")
    result = cluster.json("verify", ref, "--repair", code=1)
    assert (result["damaged"], result["repaired"], "gone from it" in result["advice"]) == (["a"], ["sub/shared"], True)


def test_the_reconciler_removes_only_what_is_warmsets(hub, cluster, name):
    ref = cluster.cached(FILES, name)
    finished_job = hub.api("POST", f"caches/{cluster.name}/check/")["id"]
    eventually(lambda: hub.api("GET", f"jobs/{finished_job}/")["finished_at"])
    ours = [f"export/{name}/.v2.{finished_job}/x", f"work/{finished_job}/parts/0.0", f"blobs/default/ab/{'ab' * 32}"]
    theirs = ["notes.txt", f"export/{name}/v7/x", f"export/{name}/.vim", "work/scratch/x", "blobs/default/ab/notes"]
    write_tree(cluster.root, dict.fromkeys(ours + theirs, b"x"))
    cluster.prune()
    assert [path for path in ours + theirs if (cluster.root / path).exists()] == theirs
    assert read_tree(cluster.tree(ref)) == FILES


def test_a_deleted_tree_is_linked_again_from_its_blobs(hub, cluster, lake, name):
    hub.add_lake(lake.endpoint, lake.bucket)
    lake.put(FILES, "d/")
    ref = cluster.warm(hub.json("import", name, lake.url("d"))["ref"])["ref"]
    lake.objects.clear()
    cluster.await_maintenance()
    disk.remove_tree(cluster.tree(ref))
    cluster.prune()
    eventually(cluster.ready)
    assert read_tree(cluster.tree(ref)) == FILES
    disk.remove_tree(cluster.tree(ref))
    assert cluster.json("verify", ref, "--repair")["damaged"] == []
    assert read_tree(cluster.tree(ref)) == FILES
    cluster.assert_accounted()


def test_nothing_is_forgotten_while_the_volume_is_away(hub, cluster, tmp_path):
    ref, used = cluster.cached(FILES), hub.cache(cluster.name)["used_bytes"]
    cluster.await_maintenance()
    cluster.root.rename(tmp_path / "elsewhere")
    cluster.root.mkdir()
    cluster.set(stale_after="1s")
    assert "volume is mounted" in hub.fails("cache", "prune", cluster.name)
    assert (hub.cache(cluster.name)["health"], hub.cache(cluster.name)["used_bytes"]) == ("down", used)
    assert (cluster.ready(), os.listdir(cluster.root)) == ({ref}, [])
    cluster.set(stale_after="1d")
    (tmp_path / "elsewhere").replace(cluster.root)
    assert hub.json("cache", "check", cluster.name)["health"] == "ok"
    assert read_tree(cluster.tree(ref)) == FILES


def test_a_volume_that_is_lost_for_good_can_be_replaced(hub, cluster):
    ref = cluster.cached(FILES)
    cluster.await_maintenance()
    disk.remove_tree(cluster.root)
    hub.cli("cache", "rm", cluster.name, "--force")
    assert ref not in [row["ref"] for row in hub.json("status")]
    hub.cli("cache", "add", cluster.name, "--cluster", cluster.name, "--root", cluster.root, "--capacity", "1GB")
    assert read_tree(cluster.warm(ref)["path"]) == FILES
