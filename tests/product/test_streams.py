"""`warmset.stream`, in the test's own process."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import pytest

import warmset
from caching.io.batches import batched
from caching.sources.congestion import RANGE_BYTES
from tests.harness.caches import Cluster, assert_tidy
from tests.harness.hub import unique
from tests.harness.system import eventually, free_port, http, read_tree, write_tree
from tests.harness.tap import Tap
from warmset._reading.remote import RemoteReader

FILES = {f"{n % 7}/{n:03}": os.urandom(n) for n in range(300)} | {"ü #?%.bin": os.urandom(2 * RANGE_BYTES + 5)}


@pytest.fixture
def cold(hub, cluster, lake, name, as_client):
    """Imports files from the scripted lake, and points the SDK at the test's own cluster."""
    hub.add_lake(lake.endpoint, lake.bucket)
    as_client(hub, cluster.name)

    def imported(files=FILES):
        lake.put(files, "d/")
        return hub.json("import", name, lake.url("d"))["ref"]

    return imported


def contents(stream):
    return {file.path: file.read() for file in stream}


def last_run(hub):
    return hub.api("GET", "runs/?limit=1")["results"][0]


def test_reading_begins_before_the_fill_ends_and_outlasts_it(hub, cluster, lake, cold, caplog):
    ref, last = cold(), "6/293"
    _, release = lake.hold(lambda read: read.key == f"d/{last}")
    stream = warmset.stream(ref)
    files = [file for file in islice(stream, len(stream)) if file.path != last]
    assert contents(files) == {path: data for path, data in FILES.items() if path != last}
    cluster.await_state(ref, "filling")
    assert last_run(hub)["state"] == "running"
    release.set()
    cluster.warm(ref)
    assert "is leased by 1 run" in cluster.fails("evict", ref)
    assert files[0].read() == FILES[files[0].path]
    assert (next(stream, None), last_run(hub)["state"]) == (None, "succeeded")
    assert read_tree(cluster.tree(ref)) == contents(warmset.stream(ref, shuffle=True)) == FILES
    assert cluster.rows()[ref]["fetched_bytes"] < 1.05 * sum(map(len, FILES.values()))
    cluster.assert_accounted()


def test_the_fill_follows_its_reader(any_hub, minio, name, tmp_path, as_client):
    """At the source's limit, a fill in its own order would need ten minutes to get to the end."""
    hub, cluster, bucket = any_hub, Cluster(any_hub, tmp_path), minio.new_bucket()
    minio.put_many(bucket, files := {f"{n:04}": os.urandom(20_000) for n in range(1500)})
    hub.cli("source", "set", source := hub.add_lake(minio.endpoint, bucket), "--bandwidth", "50kB/s")
    hub.cli("import", name, f"s3://{bucket}")
    as_client(hub, cluster.name)
    cluster.ask(name)
    eventually(lambda: list(cluster.root.glob("export/*/*/.v1.*/*")), "the fill to be under way")
    assert contents(warmset.stream(name, start=1497)) == {path: files[path] for path in ("1497", "1498", "1499")}
    arrived = {file.name for file in cluster.root.glob("export/*/*/.v1.*/*")}
    assert ("1499" in arrived, len(arrived) < 1000) == (True, True)
    hub.cli("source", "set", source, "--bandwidth", "none")
    with ThreadPoolExecutor(4) as pool:
        parts = list(pool.map(lambda n: contents(warmset.stream(name, shuffle=True, rank=n, world_size=4)), range(4)))
    assert ([len(part) for part in parts], {k: v for part in parts for k, v in part.items()}) == ([375] * 4, files)
    assert read_tree(cluster.warm(name)["path"]) == files
    cluster.assert_accounted()


def test_the_order_is_the_same_cold_warm_and_resumed(cluster, cold):
    def paths(**options):
        return [file.path for file in warmset.stream(ref, shuffle=True, seed=5, **options)]

    ref = cold()
    first = paths()
    cluster.warm(ref)
    with warmset.stream(ref, shuffle=True, seed=5) as stream:
        begun = [file.path for file in islice(stream, 100)]
    assert begun + paths(start=stream.position) == first != paths(epoch=1)
    assert sorted(first) == [file.path for file in warmset.stream(ref)] == sorted(FILES) != first


def test_a_reader_that_begins_late_does_not_go_to_the_source(cluster, lake, cold, caplog, monkeypatch):
    stream = warmset.stream(ref := cold({"a": b"a", "b": b"b"}))
    cluster.warm(ref)
    monkeypatch.setattr("warmset._reading.cached.time.monotonic", lambda clock=time.monotonic: clock() + 60)
    assert (contents(stream), len(lake.reads), caplog.text) == ({"a": b"a", "b": b"b"}, 2, "")


def test_a_failed_fill_is_a_clear_error_and_a_new_one_is_followed(hub, cluster, lake, cold):
    ref = cold({"a": b"a", "b": b"old"})
    lake.put({"d/b": b"new"})
    stream = warmset.stream(ref, start=1)
    file = next(stream)
    eventually(lambda: cluster.rows()[ref]["state"] == "failed", "the fill to fail")
    with pytest.raises(warmset.WarmsetError, match="no longer as imported:\n  b") as caught:
        file.read()
    assert caught.value.code == "source_changed"
    lake.put({"d/b": b"old"})
    cluster.ask(ref)
    assert file.read() == b"old"


def test_a_stream_sits_out_a_killed_hub(own_hub, lake, as_client):
    hub, files = own_hub, {str(n): b"%d" % n for n in range(50)}
    lake.put(files, "d/")
    hub.add_lake(lake.endpoint, lake.bucket)
    hub.cli("import", "default/data", lake.url("d"))
    as_client(hub, "local")
    arrived, release = lake.hold(lambda read: read.key == "d/7")
    with ThreadPoolExecutor(1) as pool:
        hub.api("POST", "placements/", {"ref": "default/data"})
        arrived.wait(60)
        reading = pool.submit(contents, warmset.stream("default/data"))
        hub.kill()
        release.set()
        hub.start()
        assert reading.result(120) == files
    hub.warm("default/data")
    assert_tidy(hub.home / "cache")
    stream = warmset.stream("default/data")
    first = contents(islice(stream, 1))
    hub.kill()
    assert first | contents(stream) == files, "a warm epoch needs no hub"


def test_a_version_larger_than_the_cache_streams_from_its_source(cluster, cold, caplog):
    cluster.set(capacity="1MB")
    ref = cold()
    stream = warmset.stream(ref, shuffle=True)
    cluster.await_state(ref, "failed")
    assert contents(stream) == FILES
    assert f"streaming {ref} from its source, since it does not fit in cache {cluster.name}" in caplog.text


@pytest.mark.parametrize("way", ["links", "hub", "links that fail"])
def test_a_machine_with_no_mount(hub, minio, name, tmp_path, as_client, caplog, monkeypatch, way):
    bucket, cluster = (
        minio.new_bucket(versioned=True),
        hub.add_cluster(tmp_path / "c", "1GB", "--mount", tmp_path / "no"),
    )
    minio.put(bucket, FILES | {"tab\t": b"odd"})
    asked = []
    with Tap(minio.port) as tap:
        source = hub.add_lake(tap.endpoint, bucket)
        hub.cli("import", name, f"s3://{bucket}")
        minio.put(bucket, {"1/001": b"!"})
        if way == "hub":
            hub.cli("source", "set", source, "--bandwidth", "1GB/s")
        if way == "links that fail":
            monkeypatch.setattr(RemoteReader, "_links", lambda self, rows: [nowhere] * len(rows))
            nowhere = {"url": f"http://127.0.0.1:{free_port()}/", "etag": None, "sha256": None}
        monkeypatch.setattr(RemoteReader, "_through_hub", counted(RemoteReader._through_hub, asked))
        as_client(hub, cluster)
        assert contents(warmset.stream(name, shuffle=True)) == FILES | {"tab\t": b"odd"}
        (large,) = warmset.stream(name, start=len(FILES))
        with large.open() as opened:
            assert (opened.seek(-9, os.SEEK_END), opened.read()) == (large.size - 9, FILES[large.path][-9:])
            opened.seek(3)
            assert b"".join(iter(lambda: opened.read(100_000), b"")) == FILES[large.path][3:]
    assert (len(asked) == 1) == (way == "links"), "only the key that no link can name goes through the hub"
    assert f"since this machine has mounted no cache of {cluster}" in caplog.text
    assert hub.json("status", "--cluster", cluster) == [], "a laptop starts no fill"


def counted(function, calls):
    return lambda *arguments, **options: calls.append(options) or function(*arguments, **options)


def test_a_link_gives_one_content_and_only_to_the_team(hub, minio, name):
    bucket, outsider = minio.new_bucket(), hub.add_person(hub.add_team())
    minio.put(bucket, {"a": b"old"})
    hub.add_lake(minio.endpoint, bucket)
    hub.cli("import", name, f"s3://{bucket}")
    hub.cli("share", name, "--with", "everyone")
    request = {"ref": name, "rows": [0]}
    assert outsider.api("POST", "versions/files/links/", request)["links"][0]["url"] is None
    assert outsider.request("POST", "versions/files/contents/", request).data == b"old"
    theirs = outsider.json("subset", name, f"{outsider.json('team', 'ls')[0]['name']}/part")["ref"]
    assert outsider.api("POST", "versions/files/links/", {"ref": theirs, "rows": [0]})["links"][0]["url"] is None
    (link,) = hub.api("POST", "versions/files/links/", request)["links"]
    headers = {"If-Match": f'"{link["etag"]}"'}
    assert http("GET", link["url"], headers=headers).data == b"old"
    minio.put(bucket, {"a": b"new"})
    assert [http("GET", link["url"], headers=sent).status // 100 for sent in (headers, {})] == [4, 4]
    assert hub.api("POST", "versions/files/contents/", request, 409)["code"] == "source_changed"
    hub.api("POST", "versions/files/links/", {"ref": name, "rows": [1]}, 404)
    hub.cli("unshare", name, "--with", "everyone")  # Or the people of later tests would see it.


def test_a_range_of_a_changed_folder_is_refused(hub, name, tmp_path):
    hub.add_folder(folder := write_tree(tmp_path / "data", {"a": b"old bytes"}))
    hub.cli("import", name, folder)
    request = {"ref": name, "rows": [0], "start": 4}
    assert hub.request("POST", "versions/files/contents/", request).data == b"bytes"
    write_tree(folder, {"a": b"old BYTES"})
    hub.api("POST", "versions/files/contents/", request, 409)


def test_a_cached_file_that_was_cut_short_is_an_error(cluster, cold):
    file = cluster.tree(ref := cluster.warm(cold({"a": b"whole"}))["ref"]) / "a"
    file.chmod(0o644)
    os.truncate(file, 2)
    with pytest.raises(warmset.WarmsetError, match="--repair"):
        contents(warmset.stream(ref))


def test_an_index_of_several_pages(hub, cluster, name, as_client):
    route = f"pushes/{hub.api('POST', 'pushes/', {'dataset': name})['id']}/"
    content = {key: hub.json("files", cluster.push({"a": b"x"}))[0][key] for key in ("size", "sha256")}
    paths = sorted(f"{page}/é{n}" for page in range(66) for n in range(1000))
    for page, batch in enumerate(batched(paths, 1000)):
        hub.api("PUT", f"{route}pages/{page}/", {"files": [{"path": path, **content} for path in batch]})
    hub.api("POST", route + "commit/", {"pages": 66})
    eventually(lambda: hub.has_dataset(name))
    as_client(hub, hub.api("POST", "clusters/", {"name": unique("bare")})["name"])
    assert sorted(file.path for file in warmset.stream(name, shuffle=True)) == paths
