"""Packs on a cache, as its readers and its pages show them."""

import os
import shutil
import sys
from itertools import islice
from pathlib import Path

import fsspec
import pytest
from playwright.sync_api import expect

import warmset
from tests.harness.browser import answer, click, told
from tests.harness.caches import Cluster
from tests.harness.system import eventually, read_tree
from warmset import _text
from warmset._reading import cached
from warmset._reading.packs import PackReader

SMALL = {f"{n % 7}/{n:03} é.bin": os.urandom(10 * n) for n in range(300)}
FILES = SMALL | {"3/large": os.urandom(2**20 + 1)}


@pytest.fixture
def ref(cluster, hub, as_client):
    as_client(hub, cluster.name)
    return cluster.push(FILES)


@pytest.fixture
def advised(monkeypatch):
    """The bytes of each range that this process asks the kernel to read ahead, in order."""
    if not hasattr(os, "posix_fadvise"):
        pytest.skip("needs posix_fadvise")
    ranges, advise = [], os.posix_fadvise

    def record(fd, start, length, advice):
        if advice == os.POSIX_FADV_WILLNEED:
            ranges.append(os.pread(fd, length, start))
        advise(fd, start, length, advice)

    monkeypatch.setattr(os, "posix_fadvise", record)
    return ranges


def contents(ranges):
    """In a pack, a label of 40 bytes comes before each file."""
    return [record[40:] for record in ranges]


def packed(cluster, ref):
    return cluster.json("warm", ref, "--packed", "--wait")


def overwrite(file, data):
    file.chmod(0o644)
    file.write_bytes(data)


def local_copy(hub, cluster, ref, disk, *, code=0, size="1GB"):
    flags = ["--cluster", cluster.name, "--data", f"d={ref}", "--local", disk, "--local-size", size]
    return hub.cli("run", *flags, "--", "sh", "-c", 'printf %s "$WARMSET_DATA_D"', code=code)


def test_warm_packed_in_both_modes(any_hub, tmp_path, as_client):
    cluster = Cluster(any_hub, tmp_path)
    as_client(any_hub, cluster.name)
    ref = cluster.push(FILES)
    plan = cluster.json("warm", ref, "--packed", "--dry-run")
    printed = any_hub.cli("warm", ref, "--cache", cluster.name, "--packed", "--dry-run").stdout
    assert f"Its packs would take another {_text.size(plan['packs_bytes'])}." in printed
    placement = packed(cluster, ref)
    assert (placement["state"], read_tree(placement["path"])) == ("ready", FILES)
    assert (placement["packs"]["files"], placement["packs"]["bytes"]) == (len(SMALL), plan["packs_bytes"])
    assert "ready, packed" in any_hub.cli("status", ref).stdout
    assert {file.path: file.read() for file in warmset.stream(ref)} == FILES
    assert any_hub.reads_of_last_run()["packed_files"] == len(SMALL)
    cluster.assert_accounted()
    cluster.json("evict", ref)
    assert list(cluster.root.glob("export/*/*/*")) == []


def test_the_order_is_the_same_and_each_file_is_read_ahead(hub, cluster, ref, monkeypatch):
    def epoch():
        return [(file.path, file.read()) for file in warmset.stream(ref, shuffle=True, seed=3, rank=1, world_size=2)]

    cluster.warm(ref)
    plain, events, read, read_ahead = epoch(), [], PackReader.read, PackReader.read_ahead
    packed(cluster, ref)
    monkeypatch.setattr(PackReader, "read", lambda self, *file: (events.append(file), read(self, *file))[1])
    monkeypatch.setattr(PackReader, "read_ahead", lambda self, *file: (events.append(file), read_ahead(self, *file))[1])
    assert epoch() == plain
    assert events[: len(plain)] == events[len(plain) :]


@pytest.mark.parametrize("how", ["fork", "spawn"])
def test_pytorch_workers_read_the_packs(hub, cluster, ref, torch, how):
    import warmset.torch

    packed(cluster, ref)
    for kind, options in ((warmset.torch.IterableDataset, {"shuffle": True}), (warmset.torch.Dataset, {})):
        data = kind(ref, **options)
        loader = torch.utils.data.DataLoader(data, batch_size=None, num_workers=2, multiprocessing_context=how)
        assert {sample["path"]: bytes(sample["data"]) for sample in loader} == FILES
        data.close()
        assert hub.reads_of_last_run()["packed_files"] == len(SMALL)


def test_pytorch_reads_a_whole_batch_ahead_before_its_first_file(cluster, ref, torch, advised):
    import warmset.torch

    packed(cluster, ref)
    data = warmset.torch.Dataset(ref, lambda file: (len(advised), file.read()), include="*.bin")
    batches = list(torch.utils.data.DataLoader(data, batch_size=50, shuffle=True, collate_fn=list))
    data.close()
    assert [batch[0][0] for batch in batches] == [50, 100, 150, 200, 250, 300]
    assert contents(advised) == [content for batch in batches for _, content in batch]


def test_fsspec_reads_ahead_once_files_are_opened_in_order(cluster, ref, advised):
    packed(cluster, ref)
    system, paths = fsspec.filesystem("warmset"), sorted(SMALL)
    for path in paths[::-50]:
        system.cat_file(f"{ref}/{path}")
    assert advised == []
    for number, path in enumerate(paths[1:], 1):  # The first file is empty, so fsspec would not open it.
        assert number < 4 or SMALL[path] in contents(advised), f"{path} was not read ahead"
        assert system.cat_file(f"{ref}/{path}") == SMALL[path]


def test_fsspec_reads_ranges_from_the_packs(hub, cluster, ref):
    path = max(SMALL, key=lambda path: len(SMALL[path]))
    overwrite(Path(packed(cluster, ref)["path"], path), b"")
    with fsspec.open(f"warmset://{ref}/{path}") as file:
        file.seek(1000)
        assert (file.read(10), file.read()) == (SMALL[path][1000:1010], SMALL[path][1010:])


def test_a_reader_takes_up_packs_when_they_appear_and_outlasts_them(hub, cluster, ref, monkeypatch):
    monkeypatch.setattr(cached, "_PACKS_POLL_SECONDS", 0)
    cluster.warm(ref)
    assert hub.json("packing", dataset := ref.partition("@")[0], "on") == {"dataset": dataset, "packed": True}
    stream = warmset.stream(ref)
    file = next(stream)
    eventually(lambda: file.read() == FILES[file.path] and stream._reader._cache.packs)
    found = {file.path: file.read() for file in [file, *islice(stream, 100)]}
    assert "Evicted the packs of" in hub.cli("evict", ref, "--packs", "--cache", cluster.name).stdout
    assert found | {file.path: file.read() for file in stream} == FILES
    assert hub.reads_of_last_run()["packed_files"] >= 100


@pytest.mark.parametrize("fault", ["damaged", "deleted"])
def test_a_bad_pack_costs_only_speed_until_it_is_repaired(hub, cluster, ref, caplog, tmp_path, fault):
    (pack,) = Path(packed(cluster, ref)["packs"]["path"]).iterdir()
    if fault == "damaged":
        overwrite(pack, pack.read_bytes()[:-50_000] + bytes(50_000))
    else:
        pack.parent.chmod(0o755)
        shutil.rmtree(pack.parent)
    assert {file.path: file.read() for file in warmset.stream(ref)} == FILES
    assert read_tree(local_copy(hub, cluster, ref, tmp_path / "disk").stdout) == FILES
    if fault == "damaged":
        assert caplog.text.count(f"warmset verify {ref} --repair") == 1
        assert "has 1 damaged pack" in hub.cli("verify", ref, "--cache", cluster.name, code=1).stdout
        assert "Its packs are damaged" in hub.cli("status", ref).stdout
    cluster.json("verify", ref, "--repair")
    eventually(lambda: cluster.rows()[ref]["packs"]["state"] == "ready")
    assert cluster.json("verify", ref)["damaged_packs"] == 0
    cluster.assert_accounted()


def test_packs_that_do_not_fit_are_an_error_but_the_version_is_ready(cluster, ref):
    cluster.set(capacity="2.5MB")
    assert "The plain files are not affected" in cluster.fails("warm", ref, "--packed", "--wait")
    assert cluster.ready() == {ref}


def test_a_local_copy_comes_from_packs_and_the_next_version_reuses_it(hub, cluster, ref, tmp_path):
    packed(cluster, ref)
    first = Path(local_copy(hub, cluster, ref, disk := tmp_path / "disk").stdout)
    assert (read_tree(first), hub.reads_of_last_run()["packed_files"]) == (FILES, len(SMALL))
    assert {file.stat().st_mode & 0o777 for file in first.rglob("*.bin")} == {0o444}
    overwrite(first / "1/008 é.bin", bytes(80))
    files = {path.replace("0/", "moved/"): data for path, data in FILES.items()} | {"new": b"new"}
    packed(cluster, second := cluster.push(files, ref.partition("@")[0]))
    inode = (first / "3/large").stat().st_ino
    copy = Path(local_copy(hub, cluster, second, disk, size="3MB").stdout)
    assert (read_tree(copy), (copy / "3/large").stat().st_ino, first.exists()) == (files, inode, False)
    reads = hub.reads_of_last_run()
    assert (reads["node"]["files"], reads["cache"]) == (len(files) - 2, {"files": 2, "bytes": 83})
    assert reads["blocked_share"] is None


def test_a_local_copy_checks_hashes_and_survives_a_damaged_list_of_contents(hub, cluster, ref, tmp_path):
    local_copy(hub, cluster, cluster.push({"other": b"other"}), disk := tmp_path / "disk")
    (contents,) = disk.glob("*/contents-*")
    contents.write_bytes(b"not a database" * 100)
    overwrite(Path(cluster.warm(ref)["path"], "1/008 é.bin"), bytes(80))
    assert "1/008 é.bin does not match its hash" in local_copy(hub, cluster, ref, disk, code=125).stderr
    assert list(disk.glob("*/*.part")) == []
    cluster.json("verify", ref, "--repair")
    assert read_tree(local_copy(hub, cluster, ref, disk).stdout) == FILES


def test_the_pages_suggest_preview_build_and_evict_packs(hub, cluster, page):
    few, many = cluster.cached(1), cluster.cached({f"{n}.jpg": b"%d" % n for n in range(1000)})
    page.goto(hub.link_for("admin"))
    page.goto(f"/datasets/{few.partition('@')[0]}/")
    expect(page.locator("#packing")).to_have_count(0)
    page.goto(f"/datasets/{many.partition('@')[0]}/")
    expect(page.locator("#packing")).to_contain_text("Packing would help: v1 has about 1,000 small files")
    click(page, "Cache on cluster")
    page.locator("#dialog [name=cluster]").select_option(cluster.name)
    page.get_by_label("Also keep small files as packs").check()
    expect(page.locator("#plan")).to_contain_text("Its packs take another 56.0 KiB")
    answer(page, "Cache it")
    expect(page.locator(".placement")).to_contain_text("Packed: 1,000 files, in another 56.0 KiB")
    click(page, "Evict packs")
    answer(page, "Evict packs")
    told(page, f"Evicted the packs of {many}")
    click(page, "Change packing")
    answer(page, "Change packing", packed=True)
    expect(page.locator("#packing")).to_contain_text("wherever it is cached")
    hub.cli("run", "--cluster", cluster.name, "--data", f"d={many}", "--", sys.executable, "-c", "")
    eventually(lambda: cluster.rows()[many]["packs"]["state"] == "ready")
