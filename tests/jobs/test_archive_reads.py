"""Reading members through the hub, when their version is not cached."""

import io
import zipfile

import pytest

from caching.archives import reader
from caching.errors import WarmsetError
from caching.previews import Options
from hub.actions.eviction import last_copies
from hub.models import Cache, Version
from hub.reads import streams, zips
from hub.reads.files import File
from tests.harness.archives import noise, pack
from tests.harness.s3 import in_process, keys_of, refusal
from tests.harness.system import write_tree

FILES = {f"{n:03}": noise(5000, n) for n in reversed(range(200))}
KINDS = ["zip", "tar", "tar.gz"]


@pytest.fixture
def version_of(world, lake):
    world.add_lake(lake)

    def imported(objects):
        lake.put(objects, "d/")
        world.imported(lake.url("d"), extract=True)
        lake.sent_bytes = 0
        lake.reads.clear()
        return Version.objects.get()

    return imported


def error_of(read):
    with pytest.raises(WarmsetError) as raised:
        read()
    return raised.value


@pytest.mark.parametrize("kind", KINDS)
def test_many_rows_take_one_pass(lake, version_of, kind):
    version = version_of({f"a.{kind}": (data := pack(kind, FILES))})
    rows = [*range(200), 7]
    assert streams.contents(version, rows, 0, None) == b"".join(FILES[f"{row:03}"] for row in rows)
    assert (len(lake.reads) <= 2, lake.sent_bytes <= len(data)) == (True, True)
    assert streams.contents(version, [3, 150], 10, 20) == FILES["003"][10:20] + FILES["150"][10:20]


@pytest.mark.parametrize("kind", ["zip", "tar"])
def test_one_member_is_read_directly(lake, version_of, monkeypatch, kind):
    monkeypatch.setattr(reader, "SOLID_LIMIT", 1)
    version = version_of({f"a.{kind}": pack(kind, FILES)})
    assert b"".join(File(version, "000").chunks()) == FILES["000"]
    assert (len(lake.reads), lake.sent_bytes < 5100) == (1, True)


@pytest.mark.parametrize("kind", ["zip", "tar.zst"])
def test_the_next_range_of_a_compressed_member_goes_on_from_the_last(lake, version_of, monkeypatch, kind):
    monkeypatch.setattr(reader, "_BLOCK_BYTES", 2**16)
    version = version_of({f"a.{kind}": (data := pack(kind, {"large": (large := noise(12 * 2**20))}))})
    parts = [streams.contents(version, [0], start, start + 2**20) for start in range(0, len(large), 2**20)]
    assert b"".join(parts) == large
    assert lake.sent_bytes < 2 * len(data), "starting again each time would take more than six times its size"


def test_a_compressed_tar_is_read_only_so_far_until_it_is_cached_or_kept(world, lake, version_of, monkeypatch):
    monkeypatch.setattr(reader, "SOLID_LIMIT", 2**19)
    version = version_of({"a.tar.gz": pack("tar.gz", FILES)})
    for read in (lambda: streams.contents(version, [0], 0, None), lambda: File(version, "000").read(0, 1)):
        error = error_of(read)
        assert (error.code, "first 512" in error.detail, "Cache the version" in error.detail) == ("warm_first", 1, 1)
    assert lake.reads == []
    assert streams.contents(version, [199], 0, None) == FILES["199"]
    world.warm(version.ref)
    world.work()
    Cache.objects.update(health=Cache.Health.OK)  # The hub reads only from a cache that it has found healthy.
    assert streams.contents(version, [0, 199], 0, None) == FILES["000"] + FILES["199"]
    last_copies.start_keep(world.admin, version.ref)
    world.work()
    world.configure(draining=True)
    world.prune()
    version.refresh_from_db()
    assert version.placements.get().state == "evicted"
    assert streams.contents(version, [0], 0, None) == FILES["000"]


def test_a_zip_download_takes_one_pass_or_is_refused_before_its_first_byte(lake, version_of, monkeypatch):
    version = version_of({"a.tar.gz": (data := pack("tar.gz", FILES)), "README": b"r"})
    with zipfile.ZipFile(io.BytesIO(b"".join(zips.chunks(version, "")))) as archive:
        assert [archive.read(name) for name in FILES] == list(FILES.values())
    assert lake.sent_bytes <= len(data) + 1
    monkeypatch.setattr(reader, "SOLID_LIMIT", 2**19)
    assert error_of(lambda: next(zips.chunks(version, ""))).code == "warm_first"


def test_one_request_unpacks_only_a_few_compressed_tars(version_of, monkeypatch):
    monkeypatch.setattr(reader, "SOLID_LIMIT", 6000)
    version = version_of({f"{n}.tgz": pack("tar.gz", {"x": noise(5000, n)}) for n in range(5)})
    assert streams.contents(version, range(4), 0, None) == b"".join(noise(5000, n) for n in range(4))
    assert error_of(lambda: streams.contents(version, range(5), 0, None)).code == "warm_first"
    assert error_of(lambda: streams.contents(version, range(5), 4000, 4001)).code == "warm_first"
    with zipfile.ZipFile(io.BytesIO(b"".join(zips.chunks(version, "")))) as archive:
        assert len(archive.namelist()) == 5, "a download that has begun is not cut short"


def test_the_s3_endpoint(world, version_of, monkeypatch):
    large = noise(2**21)
    version_of({f"{kind}.{kind}": pack(kind, {"large": large}) for kind in KINDS})
    s3 = in_process(keys_of(world.admin))
    for folder in ("zip", "tar", "tar.gz"):
        key = {"Bucket": "default", "Key": f"data@v1/{folder}/large"}
        assert s3.get_object(**key)["Body"].read() == large
        assert s3.get_object(**key, Range="bytes=-10")["Body"].read() == large[-10:]
    monkeypatch.setattr(reader, "SOLID_LIMIT", 2**20)
    assert "Cache the version first" in refusal(s3.get_object, **key)[2]


def test_a_member_gets_no_link(world, version_of):
    version = version_of({"a.tar": pack("tar", {"member": b"m"}), "README": b"r"})
    beside, member = streams.links(world.admin, version, [0, 1])
    assert "README" in beside["url"]
    assert (member["url"], member["packed"], len(member["sha256"])) == (None, None, 64)


def test_a_preview(version_of):
    version = version_of({"a.zip": pack("zip", {"t.csv": b"a,b\n1,2\n"})})
    assert File(version, "t.csv").preview(Options()).rows == [["1", "2"]]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("span", [(0, None), (1, 3)])
def test_a_changed_archive_gives_no_bytes(world, kind, span):
    world.version({f"a.{kind}": pack(kind, {"a": b"first"})}, extract=True)
    write_tree(world.folder / "data/0", {f"a.{kind}": pack(kind, {"a": b"other"})})
    assert error_of(lambda: streams.contents(Version.objects.get(), [0], *span)).code == "source_changed"
