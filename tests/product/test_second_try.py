"""Fills that fail and are tried again, with real workers."""

import random
import subprocess
from contextlib import contextmanager

import pytest

from caching.io import disk
from caching.sources.congestion import RANGE_BYTES
from tests.harness.caches import Cluster, assert_tidy
from tests.harness.hub import Hub
from tests.harness.services import KEYS
from tests.harness.system import eventually, read_tree, write_tree
from tests.harness.tap import Tap

SHAPES = {"small": (1000, 8000), "large": (1, 16 * RANGE_BYTES + 5)}


def files_of(shape):
    rng, (count, size) = random.Random(), SHAPES[shape]
    return {f"{n:04}": rng.randbytes(size) for n in range(count)}


def size_of(files):
    return sum(map(len, files.values()))


def waiting_for(cluster, ref):
    return cluster.rows()[ref]["progress"]["waiting_for"]


@pytest.mark.parametrize("shape", SHAPES)
def test_keys_that_expire_near_the_end(any_hub, lake, name, tmp_path, shape):
    hub, cluster, files = any_hub, Cluster(any_hub, tmp_path), files_of(shape)
    source = hub.add_lake(lake.endpoint, lake.bucket)
    lake.put(files, "d/")
    ref = hub.json("import", name, lake.url("d"))["ref"]
    lake.after(0.4 * size_of(files), lambda: lake.expired_keys.add(KEYS["AWS_ACCESS_KEY_ID"]))
    cluster.ask(ref)
    eventually(lambda: "Waiting for new keys" in waiting_for(cluster, ref))
    assert f"warmset source set {source} --credentials env" in hub.cli("status", "--cache", cluster.name).stdout
    hub.cli("source", "set", source, "--credentials", "env", env={"AWS_ACCESS_KEY_ID": "new-key"})
    assert read_tree(cluster.warm(ref)["path"]) == files
    assert lake.sent_bytes <= 1.1 * size_of(files)
    assert len([job for job in hub.api("GET", "jobs/?kind=fill")["results"] if job["subject"] == ref]) == 1


def test_an_outage_of_a_real_lake(hub, minio, cluster, name):
    files, bucket = files_of("small"), minio.new_bucket()
    minio.put_many(bucket, files)
    with Tap(minio.port) as tap:
        hub.add_lake(tap.endpoint, bucket)
        ref = hub.json("import", name, f"s3://{bucket}")["ref"]
        tap.upload_limit = tap.uploaded_bytes + 300_000  # Some hundreds of requests.
        cluster.ask(ref)
        eventually(lambda: "Waiting for its source" in waiting_for(cluster, ref), seconds=120)
        assert 0 < cluster.rows()[ref]["fetched_bytes"] < size_of(files)
        tap.upload_limit = None
        ready = cluster.warm(ref)
    assert read_tree(ready["path"]) == files
    assert ready["fetched_bytes"] <= 1.1 * size_of(files)


def test_one_changed_file_and_a_new_import(hub, minio, cluster, name):
    files, bucket = files_of("small"), minio.new_bucket()
    minio.put_many(bucket, files)
    hub.add_lake(minio.endpoint, bucket)
    first = hub.json("import", name, f"s3://{bucket}")["ref"]
    minio.put(bucket, changed := {"0500": b"changed"})
    assert "Nearly all of 7.6 MiB is kept" in cluster.fails("warm", first, "--wait")
    assert hub.cache(cluster.name)["kept_bytes"] == hub.cache(cluster.name)["used_bytes"] == 999 * 8192
    assert f"Cache {cluster.name} keeps 7.8 MiB from failed fills" in hub.cli("cache", "ls").stdout
    ready = cluster.warm(hub.json("import", name, f"s3://{bucket}")["ref"])
    assert (read_tree(ready["path"]), ready["fetched_bytes"]) == (files | changed, len(b"changed"))
    cluster.assert_accounted()


@pytest.mark.parametrize("shape", SHAPES)
def test_a_cancel_keeps_even_what_is_on_its_way(hub, lake, cluster, name, shape, page):
    hub.add_lake(lake.endpoint, lake.bucket)
    lake.put(files := files_of(shape), "d/")
    ref = hub.json("import", name, lake.url("d"))["ref"]
    arrived, release = lake.hold(lambda read: len(lake.reads) > (400 if shape == "small" else 4))
    cluster.ask(ref)
    assert arrived.wait(60)
    hub.api("POST", "placements/cancel/", {"ref": ref, "cache": cluster.name})
    release.set()
    eventually(lambda: cluster.rows()[ref]["state"] == "failed")
    assert cluster.rows()[ref]["kept_bytes"] >= 0.3 * size_of(files)
    page.goto(hub.link_for("admin"))
    page.goto(f"{hub.url}/caches/{cluster.name}/")
    assert ref in page.inner_text("#kept-files")
    assert read_tree(cluster.warm(ref)["path"]) == files
    assert lake.sent_bytes <= 1.1 * size_of(files)
    cluster.assert_accounted()


def test_an_unwritable_blob_folder_ends_the_fill_before_it_fetches(hub, lake, cluster, name):
    cluster.cached(1)
    hub.add_lake(lake.endpoint, lake.bucket)
    lake.put({"d/a": b"a"})
    hub.cli("import", name, lake.url("d"))
    (cluster.root / "blobs/default").chmod(0o500)
    assert "blobs/default" in (error := cluster.fails("warm", name, "--wait"))
    assert ("Permission denied" in error, lake.reads) == (True, [])


def test_the_doctor_finds_an_unwritable_blob_folder(tmp_path):
    with Hub(tmp_path / "home") as hub:
        (cluster := Cluster(hub, tmp_path)).cached(1)
        hub.server("doctor")
        (cluster.root / "blobs/default").chmod(0o500)
        assert f"cannot be written at {cluster.root}/blobs/default" in hub.server("doctor", code=1).stdout


def test_warm_does_not_say_queued_of_what_can_never_fit(hub, cluster):
    ref = cluster.push(200)
    cluster.set(capacity="100kB")
    for command in ("warm", "pin"):
        assert f"{ref} needs 200 KiB, but cache {cluster.name} holds 97.7 KiB" in cluster.fails(command, ref)
    assert cluster.rows() == {}


@pytest.mark.parametrize("lost", ["deleted", "emptied", "with the whole export"])
def test_a_lost_marker_is_restored(hub, cluster, lost):
    ref, marker = cluster.cached({"a": b"a"}), cluster.root / "export/.warmset-cache"
    cluster.await_maintenance()
    disk.remove_tree(marker.parent if lost == "with the whole export" else marker)
    if lost == "emptied":
        marker.touch()
    assert f"warmset cache restore-marker {cluster.name}" in hub.fails("cache", "check", cluster.name)
    assert "cache down" in hub.cli("status", "--cache", cluster.name).stdout
    for _ in range(2):
        assert hub.json("cache", "restore-marker", cluster.name)["health"] == "ok"
    cluster.prune()
    assert read_tree(cluster.warm(ref)["path"]) == {"a": b"a"}


def test_no_marker_is_written_on_another_volume(hub, cluster, tmp_path):
    other = Cluster(hub, tmp_path / "other")
    cluster.cached(1), other.cached(1)
    cluster.await_maintenance()
    cluster.root.rename(tmp_path / "elsewhere")
    cluster.root.mkdir()
    assert "lacks the folders of a cache" in hub.fails("cache", "restore-marker", cluster.name)
    assert list(cluster.root.iterdir()) == []
    other.root.replace(cluster.root)
    assert "holds another cache" in hub.fails("cache", "restore-marker", cluster.name)
    (cluster.root / "export/.warmset-cache").unlink()
    assert "does not hold the versions" in hub.fails("cache", "restore-marker", cluster.name)
    assert not (cluster.root / "export/.warmset-cache").exists()


@contextmanager
def small_disk(folder, size):
    folder.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", folder], check=True)
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def fill_up(folder, name="filler"):
    subprocess.run(["dd", "if=/dev/zero", f"of={folder}/{name}", "bs=4096"], capture_output=True)
    return folder / name


@pytest.mark.root
def test_a_full_cache_volume_is_named_and_a_retry_goes_on(hub, lake, name, tmp_path):
    hub.add_lake(lake.endpoint, lake.bucket)
    lake.put(files := files_of("small"), "d/")
    ref = hub.json("import", name, lake.url("d"))["ref"]
    _, release = lake.hold(lambda read: read.key == "d/0999")
    with small_disk(tmp_path / "volume", "24m") as volume:
        cluster = Cluster(hub, volume)
        cluster.ask(ref)
        eventually(lambda: len(list(cluster.root.glob("export/*/*/.v1*/*"))) == 999)
        filler = fill_up(volume)
        release.set()
        eventually(lambda: cluster.rows()[ref]["state"] == "failed")
        assert f"The volume of cache {cluster.name} ran out of space" in cluster.rows()[ref]["error"]["detail"]
        second_filler = fill_up(volume, "more")
        assert "the volume's 24.0 MiB" in cluster.fails("warm", ref, "--wait"), "a retry that comes too soon"
        filler.unlink(), second_filler.unlink()
        ready = cluster.warm(ref)
        assert (read_tree(ready["path"]), ready["fetched_bytes"]) == (files, len(files["0999"]))
        assert_tidy(cluster.root)
        hub.cli("cache", "rm", cluster.name, "--force")


@pytest.mark.root
def test_a_full_home_or_tmpdir_is_named_as_such(tmp_path):
    data = write_tree(tmp_path / "data", {"large": random.randbytes(2 * RANGE_BYTES)})
    with (
        small_disk(tmp_path / "disk", "12m") as home,
        small_disk(tmp_path / "tmp", "4m") as tmp,
        Hub(home / "home", env={"TMPDIR": tmp}) as hub,
    ):
        hub.add_folder(data)
        assert f"The disk of $TMPDIR, {tmp} on " in hub.fails("import", "default/a", data, "--copy")
        assert f"The disk of $TMPDIR, {tmp} on " in hub.fails("push", "default/a", data)
        subprocess.run(["mount", "-o", "remount,size=64m", tmp], check=True)
        assert f"The disk of the hub's home, {hub.home}, is full" in hub.fails("push", "default/a", data)
        filler = fill_up(home)
        refusal = hub.request("POST", "teams/", {"name": "late"})
        assert (refusal.status, refusal.json()["code"]) == (507, "disk_full")
        assert "the hub's home" in refusal.json()["detail"]
        filler.unlink()
        hub.api("POST", "teams/", {"name": "late"})
