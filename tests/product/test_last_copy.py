import threading

import pytest

from tests.harness.caches import Site
from tests.harness.system import eventually, read_tree

FILES = {"a": b"first", "b": b"second"}


def imported(hub, lake, name):
    hub.add_lake(lake.endpoint, lake.bucket)
    lake.put({path: data + name.encode() for path, data in FILES.items()}, "d/")
    return hub.json("import", name, lake.url("d"))["ref"]


@pytest.fixture
def drifted(hub, site, lake, name):
    files = read_tree(site.warm(ref := imported(hub, lake, name))["path"])
    lake.put({"d/b": b"overwritten"})
    return ref, files


def test_only_an_import_with_no_object_versions_warns(hub, minio, name):
    for versioned, flags, warns in [(False, [], True), (True, [], False), (False, ["--copy"], False)]:
        hub.add_lake(minio.endpoint, bucket := minio.new_bucket(versioned=versioned))
        minio.put(bucket, FILES)
        assert ("--copy" in hub.cli("import", name, f"s3://{bucket}", *flags).stderr) == warns


def test_a_last_copy_is_held_until_it_is_kept(hub, site, drifted):
    ref, files = drifted
    site.set(stale_after="1s")
    assert "In its source, b has changed" in eventually(lambda: site.rows()[ref]["hold"])
    assert [row["cause"] for row in site.prune()["keep"]] == ["last_copy"]
    assert "held: last copy" in hub.cli("status", "--cache", site.name).stdout
    assert f"warmset keep {ref}" in site.fails("evict", ref)
    hub.cli("keep", ref)
    eventually(lambda: not site.rows())
    site.set(stale_after="1d")
    assert read_tree(site.warm(ref)["path"]) == files


def test_the_cache_can_keep_it_unasked(hub, site, drifted):
    ref, files = drifted
    hub.cli("cache", "set", site.name, "--last-copy", "keep", "--stale-after", "1s")
    eventually(lambda: not site.rows())
    site.set(stale_after="1d")
    assert read_tree(site.warm(ref)["path"]) == files


def test_force_gives_it_up(hub, site, drifted):
    site.json("evict", drifted[0], "--force")
    assert site.rows() == {}
    assert "Source changed" in hub.fails("keep", drifted[0])


def test_a_source_that_cannot_be_reached_holds_it_too(hub, site, lake, name):
    site.warm(ref := imported(hub, lake, name))
    lake.on_read = lambda read: setattr(read, "refuse", (503, "ServiceUnavailable"))
    assert "cannot be reached" in site.fails("evict", ref)
    lake.on_read = lambda read: None
    site.json("evict", ref)
    site.assert_accounted()


def test_keep_takes_each_file_from_where_it_is_sound(hub, site, drifted):
    ref, files = drifted
    (site.tree(ref) / "a").chmod(0o644)
    (site.tree(ref) / "a").write_bytes(files["a"].upper())
    hub.cli("keep", ref)
    site.json("evict", ref)
    assert read_tree(site.warm(ref)["path"]) == files


def test_of_two_copies_evicted_at_once_one_survives(any_hub, lake, name, tmp_path):
    hub, sites = any_hub, [Site(any_hub, tmp_path / part) for part in "ab"]
    ref = imported(hub, lake, name)
    good = lake.objects["d/b"]
    for _ in range(3):
        lake.objects["d/b"] = good
        for site in sites:
            site.warm(ref)
        del lake.objects["d/b"]
        jobs, together = [], threading.Barrier(2)

        def evict(site, jobs=jobs, together=together):
            together.wait()
            jobs.append(hub.api("POST", "placements/evict/", {"ref": ref, "cache": site.name})["id"])

        threads = [threading.Thread(target=evict, args=(site,)) for site in sites]
        for step in (threading.Thread.start, threading.Thread.join):
            list(map(step, threads))
        for job in jobs:
            eventually(lambda job=job: hub.api("GET", f"jobs/{job}/")["finished_at"])
        assert sorted(site.tree(ref).exists() for site in sites) == [False, True]
