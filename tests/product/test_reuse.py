"""A second version with 1% of its files changed fetches at most 2% of the bytes, however it was made."""

import io
import random

import pytest
from boto3.s3.transfer import TransferConfig

from tests.harness.caches import space_in_trees
from tests.harness.system import eventually, read_tree, write_tree
from tests.harness.tap import Tap

rng = random.Random(1)
FIRST = {f"{n % 7}/{n:03}.bin": rng.randbytes(4000) for n in range(200)}
CHANGED = {path: rng.randbytes(4000) for path in list(FIRST)[::100]}
SECOND = FIRST | CHANGED
ONE_PERCENT = 2 * 4000


@pytest.mark.parametrize("versioned", [False, True], ids=["plain", "versioned"])
@pytest.mark.parametrize("second_prefix", ["a/", "b/"], ids=["changed in place", "copied to a new prefix"])
def test_imports(any_hub, minio, name, second_prefix, versioned):
    bucket = minio.new_bucket(versioned=versioned)
    with Tap(minio.port) as tap:
        any_hub.add_lake(tap.endpoint, bucket)
        minio.put_many(bucket, FIRST, "a/")
        first = any_hub.warm(any_hub.json("import", name, f"s3://{bucket}/a")["ref"])
        minio.put_many(bucket, CHANGED if second_prefix == "a/" else SECOND, second_prefix)
        tap.clear()
        second = any_hub.warm(any_hub.json("import", name, f"s3://{bucket}/{second_prefix}")["ref"])
        assert sorted(tap.keys_read()) == sorted(second_prefix + path for path in CHANGED)
    assert second["fetched_bytes"] == ONE_PERCENT
    assert (read_tree(first["path"]), read_tree(second["path"])) == (FIRST, SECOND)
    diff = any_hub.json("diff", f"{name}@v1", f"{name}@v2")
    assert (diff["added"], diff["removed"], diff["changed"]) == (0, 0, 2)


def test_repeated_pushes(any_hub, name, tmp_path):
    cluster = any_hub.add_cluster(tmp_path / "cache")
    first, changed = ({path: data + name.encode() for path, data in files.items()} for files in (FIRST, CHANGED))
    any_hub.cli("push", name, write_tree(tmp_path / "data", first))
    any_hub.warm(name, "--cluster", cluster)
    pushed = any_hub.json("push", name, write_tree(tmp_path / "data", changed))
    second = any_hub.warm(name, "--cluster", cluster)
    assert pushed["sent_bytes"] == second["fetched_bytes"] == sum(map(len, changed.values()))
    assert read_tree(second["path"]) == first | changed
    cache = any_hub.cache(cluster)
    assert (cache["used_bytes"], cache["reserved_bytes"]) == (space_in_trees(tmp_path / "cache"), 0)


def test_a_copy_that_was_uploaded_in_other_parts_is_recognised(hub, minio, name):
    bucket, data = minio.new_bucket(), random.Random(2).randbytes(17 * 2**20)
    hub.add_lake(minio.endpoint, bucket)
    etags = set()
    for number, part in enumerate([8 * 2**20, 5 * 2**20, 2**30]):
        config = TransferConfig(multipart_threshold=part, multipart_chunksize=part)
        minio.client.upload_fileobj(io.BytesIO(data), bucket, f"{number}/shard.tar", Config=config)
        etags.add(minio.client.head_object(Bucket=bucket, Key=f"{number}/shard.tar")["ETag"])
        placement = hub.warm(hub.json("import", name, f"s3://{bucket}/{number}")["ref"])
        assert placement["fetched_bytes"] == (0 if number else len(data))
        assert read_tree(placement["path"]) == {"shard.tar": data}
    assert len(etags) == 3


def test_an_equal_etag_on_another_key_is_no_evidence(hub, lake, name):
    hub.add_lake(lake.endpoint, lake.bucket)
    lake.put({"a/x": b"first", "b/x": b"other"}, etag="0" * 32)
    hub.warm(hub.json("import", name, lake.url("a"))["ref"])
    second = hub.json("import", name, lake.url("b"))
    assert second["ref"] == f"{name}@v2"
    assert read_tree(hub.warm(second["ref"])["path"]) == {"x": b"other"}
    assert hub.json("diff", f"{name}@v1", f"{name}@v2")["changed"] == 1


def test_two_versions_asked_for_at_once_take_turns(hub, lake, name):
    hub.add_lake(lake.endpoint, lake.bucket)
    lake.put(FIRST, "a/")
    lake.put(SECOND, "b/")
    first, second = (hub.json("import", name, lake.url(prefix))["ref"] for prefix in "ab")
    arrived, release = lake.hold(lambda read: True)
    hub.cli("warm", first)
    assert arrived.wait(60)
    eventually(lambda: f"Waiting for {first}" in hub.json("warm", second)["progress"]["waiting_for"])
    release.set()
    assert hub.warm(second)["state"] == "ready"
    assert lake.sent_bytes == 101 * ONE_PERCENT


def test_teams_share_no_blobs(hub, tmp_path):
    folder = write_tree(tmp_path / "data", {"same.txt": b"the same bytes"})
    versions = [hub.json("push", f"{hub.add_team()}/data", folder) for _ in range(2)]
    placements = [hub.warm(version["ref"]) for version in versions]
    assert [v["sent_bytes"] for v in versions] == [p["fetched_bytes"] for p in placements] == [14, 14]
    assert not (tmp_path / placements[0]["path"] / "same.txt").samefile(f"{placements[1]['path']}/same.txt")
