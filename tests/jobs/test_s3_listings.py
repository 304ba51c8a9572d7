"""The S3 endpoint's listings, through boto3."""

import random

import pytest

from caching.manifests import manifest
from hub.actions import deletion
from hub.actions.access import people, sharing, teams
from hub.actions.catalog import tags
from tests.harness.s3 import fetch, in_process, keys_of, listed, refusal

BOTH = pytest.mark.parametrize("operation", ["list_objects", "list_objects_v2"])
PATHS = [
    *("a", "a.txt", "a b/c+d", "a-/x", "a0", "b/a", "b/b/c", "b/b.d", "b/c/d/e", "b/c0", "c%2Fd", "d/<&>", "é/ü"),
    *("tab\there", "line\r\nbreak/\x01", "\ud7ff/a", "\ue000", "😀/\U0010ffff/a", "😀/\U0010ffffz", "v1/a@v1"),
]


@pytest.fixture
def s3(world):
    return in_process(keys_of(world.admin))


def as_s3_would(keys, prefix, delimiter, after):
    def rolled_up(key):
        head, found, _ = key[len(prefix) :].partition(delimiter) if delimiter else (key[len(prefix) :], "", "")
        return prefix + head + found

    names = {rolled_up(key) for key in keys if key.startswith(prefix)}
    return sorted((name for name in names if name.encode() > after.encode()), key=str.encode)


@pytest.mark.slow
@BOTH
def test_any_prefix_delimiter_start_and_page_size_list_what_s3_would(world, s3, operation, monkeypatch):
    monkeypatch.setattr(manifest, "ROW_GROUP", 4)
    monkeypatch.setattr("hub.reads.buckets._ROOTS_PER_QUERY", 3)
    versions = [("pets", PATHS), *(("pets", [f"b/{n}"]) for n in range(10))]
    versions += [(name, PATHS[:3]) for name in ("pets-val", "pets.2", "pets_x", "Zoo", "pets2")]
    keys = []
    for name, paths in versions:
        root = world.push(dict.fromkeys(paths, b"x"), f"default/{name}").removeprefix("default/")
        keys += [f"{root}/{path}" for path in paths]
    assert listed(s3, operation, Bucket="default") == sorted(keys, key=str.encode)
    chance, start = random.Random(operation), "Marker" if operation == "list_objects" else "StartAfter"
    for _ in range(150):
        key, other = chance.choices(keys + keys[: len(PATHS)] * 2, k=2)
        prefix = chance.choice([key[: chance.randint(0, len(key))], key[: key.rfind("/") + 1], key, ""])
        after = chance.choice(["", "", other, other[: chance.randint(0, len(other))], other + "\0", prefix])
        delimiter = chance.choice(["", "/", "/", "/", "@", "b", "/b", "v1/", "\U0010ffff", "\ud7ff"])
        asked = {"Prefix": prefix, "Delimiter": delimiter, start: after}
        found = listed(s3, operation, chance.choice([2, 7, 1000]), Bucket="default", **asked)
        assert found == as_s3_would(keys, prefix, delimiter, after), asked


def test_a_version_is_listed_by_any_name_that_is_given(world, s3):
    version = tags.tag_version(world.admin, world.push({"a": b"1", "b/c": b"2"}), "gold")
    world.push({"new": b"3"})
    assert listed(s3, Bucket="default", Delimiter="/") == ["data@v1/", "data@v2/"]
    digest = version.dataset.versions.get(number=1).digest
    for root in ("data@gold", "DATA@V1", f"data@{digest}"):
        assert listed(s3, page_size=1, Bucket="default", Prefix=root) == [f"{root}/a", f"{root}/b/c"]
        assert listed(s3, Bucket="default", Prefix=root, Delimiter="/") == [f"{root}/"]
    for root in ("data@latest/", "data/"):
        assert listed(s3, Bucket="default", Prefix=root) == [f"{root}new"]
    for nothing in ("data@silver/", "data@v1 /", "/", "data@v1//", "data@v1/\0d/", "\0", "é", "data@v1/a/"):
        assert listed(s3, Bucket="default", Prefix=nothing, Delimiter="/") == []
    (item,), head = (
        s3.list_objects_v2(Bucket="default", Prefix="data@v2/")["Contents"],
        s3.head_object(Bucket="default", Key="data@latest/new"),
    )
    assert [item["ETag"], item["LastModified"], item["Size"]] == [head["ETag"], head["LastModified"], 1]
    assert head["Metadata"] == {"ref": "default/data@v2"}


@BOTH
def test_pages_keep_their_version_when_the_tag_moves_and_fail_when_it_is_deleted(world, s3, operation):
    tags.tag_version(world.admin, world.push(dict.fromkeys(["a", "b", "c/d", "e"], b"old")), "gold")
    asked = {"Bucket": "default", "Prefix": "data@gold/", "Delimiter": "/", "PaginationConfig": {"PageSize": 1}}
    pages = iter(s3.get_paginator(operation).paginate(**asked))
    assert next(pages)["Contents"][0]["Key"] == "data@gold/a"
    tags.tag_version(world.admin, world.push({"a": b"newer", "aa": b"newer"}), "gold")
    assert [(item["Key"], item["Size"]) for item in next(pages)["Contents"]] == [("data@gold/b", 3)]
    assert next(pages)["CommonPrefixes"] == [{"Prefix": "data@gold/c/"}]
    deletion.delete_version(world.admin, "default/data@v1")
    world.work()
    status, _, message = refusal(lambda: next(pages))
    assert (status, "is deleted" in message) == (404, True)
    assert listed(s3, operation, Bucket="default", Delimiter="/") == ["data@v2/"]


def test_a_page_reads_only_its_part_of_the_manifest(world, s3, monkeypatch):
    monkeypatch.setattr(manifest, "ROW_GROUP", 10)
    world.push({f"{folder:02}/{n:02}": b"x" for folder in range(30) for n in range(20)})
    reads, real = [], manifest.SortedFile.table
    monkeypatch.setattr(manifest.SortedFile, "table", lambda *args: reads.append(1) or real(*args))
    for asked, count, most in [
        ({"Delimiter": "/"}, 1, 0),
        ({"Delimiter": "/", "Prefix": "data@v1/"}, 30, 2),
        ({"Delimiter": "/", "Prefix": "data@v1/17/"}, 20, 4),
        ({"StartAfter": "data@v1/25", "MaxKeys": 5}, 5, 2),
    ]:
        reads.clear()
        assert s3.list_objects_v2(Bucket="default", **asked)["KeyCount"] == count
        assert len(reads) <= most, asked


def test_a_shared_dataset_shows_alone_and_a_private_one_looks_absent(world):
    admin = world.admin
    teams.add_team(admin, "vision")
    for dataset in ("vision/shared", "vision/real"):
        world.push({"a": b"a", "b": b"b"}, dataset)
    s3 = in_process(keys_of(people.add_user(admin, "ada", "default", "viewer")[0]))

    def buckets():
        return [bucket["Name"] for bucket in s3.list_buckets()["Buckets"]]

    def answers(bucket, name):
        calls = [s3.list_objects, s3.list_objects_v2, s3.head_bucket, s3.get_bucket_location]
        found = [refusal(call, Bucket=bucket) for call in calls if bucket not in buckets()]
        found += [refusal(call, Bucket=bucket, Key=f"{name}@v1/a") for call in (s3.get_object, s3.head_object)]
        return [(status, code, text.replace(bucket, "").replace(name, "")) for status, code, text in found]

    assert buckets() == ["default"]
    assert answers("vision", "real") == answers("nobody", "fake")
    assert answers("vision", "real")[0][:2] == (404, "NoSuchBucket")
    sharing.share(admin, "vision/shared", "default")
    assert buckets() == ["default", "vision"]
    assert s3.get_bucket_location(Bucket="vision")["LocationConstraint"] is None
    assert s3.head_bucket(Bucket="vision")["BucketRegion"] == "us-east-1"
    assert listed(s3, Bucket="vision") == ["shared@v1/a", "shared@v1/b"]
    assert s3.get_object(Bucket="vision", Key="shared@v1/a")["Body"].read() == b"a"
    assert answers("vision", "real") == answers("vision", "fake")
    assert answers("vision", "real")[0][:2] == (404, "NoSuchKey")
    assert listed(s3, Bucket="vision", Prefix="real@v1/") == listed(s3, Bucket="vision", Prefix="real@latest") == []
    sharing.unshare(admin, "vision/shared", "default")
    assert answers("vision", "shared") == answers("nobody", "fake")


def test_bad_arguments_and_other_operations_are_refused(world, s3):
    world.push({"a\r\x01<": b"a"})
    for wrong in ({"MaxKeys": -1}, {"ContinuationToken": "é"}, {"ContinuationToken": "YQ=="}, {"EncodingType": "x"}):
        assert refusal(s3.list_objects_v2, Bucket="default", **wrong)[:2] == (400, "InvalidArgument")
    assert s3.list_objects_v2(Bucket="default", MaxKeys=0)["KeyCount"] == 0
    assert s3.list_objects_v2(Bucket="default", MaxKeys=5000)["MaxKeys"] == 1000
    for call in (s3.list_object_versions, s3.get_bucket_acl, s3.list_multipart_uploads):
        assert refusal(call, Bucket="default")[:2] == (501, "NotImplemented")
    file = {"Bucket": "default", "Key": "data@v1/a\r\x01<"}
    assert refusal(s3.get_object_tagging, **file)[:2] == (501, "NotImplemented")
    assert refusal(s3.get_object, **file, VersionId="7")[:2] == (404, "NoSuchVersion")
    assert refusal(s3.get_object, **file, PartNumber=2)[:2] == (416, "InvalidPartNumber")
    s3.meta.events.register("before-parameter-build", lambda params, **_: params.pop("EncodingType", None) and None)
    link = s3.generate_presigned_url("list_objects_v2", {"Bucket": "default"})
    assert b"<Key>data@v1/a&#xD;&#x1;&lt;</Key>" in fetch(link).content
    assert b"<Code>InvalidArgument</Code>" in fetch(link + "&prefix=%FF").content
