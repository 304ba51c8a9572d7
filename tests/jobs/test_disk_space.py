import os
from types import SimpleNamespace

import pytest

from caching.errors import TransientError
from caching.volume.layout import CacheRoot
from hub.actions.caches import caches
from hub.actions.fills import dry_runs
from hub.actions.registry import STEPS
from hub.jobs import running
from hub.models import Cache
from hub.reads.metrics import HubCollector
from hub.web.next_steps import with_links
from tests.harness.interruptions import before, state_of
from tests.harness.visitors import Visitor

MB = 10**6


@pytest.fixture
def disk(world, monkeypatch):
    """Makes the cache's disk report these figures. A real small disk needs root, and is in tests/product."""

    def report(free=100 * MB, inodes=10_000, free_inodes=5000):
        figures = {"f_frsize": 4096, "f_blocks": 10**5, "f_bavail": free // 4096}
        found = SimpleNamespace(**figures, f_files=inodes, f_favail=free_inodes)
        monkeypatch.setattr("hub.actions.caches.disks.os", SimpleNamespace(statvfs=lambda _: found))
        caches.check(world.cache)
        return Cache.objects.get()

    return report


def files(number):
    return {str(n): os.urandom(8) for n in range(number)}


def preview(world, ref):
    job = dry_runs.start_preview(world.admin, ref)
    world.work()
    job.refresh_from_db()
    return job.result


def metrics(world):
    found = (sample for metric in HubCollector(world.admin).collect() for sample in metric.samples)
    return {(sample.name, sample.labels.get("kind")): sample.value for sample in found}


def test_free_space_is_what_both_the_capacity_and_the_disk_leave(world, disk):
    world.configure(capacity="500TB")
    cache = disk(free=4096 * 1000)
    assert (cache.free_bytes, cache.overcommitted_bytes) == (4096_000, 500 * 10**12 - 4096_000)
    assert "its disk has room for only 3.9 MiB" in cache.capacity_warning
    assert "3.9 MiB free of 391 MiB · 5,000 of 10,000 inodes free" in Visitor(world.admin).page("/caches/local/")
    found = metrics(world)
    assert found["warmset_cache_space_bytes", "free"] == found["warmset_cache_disk_free_bytes", None] == 4096_000
    world.ready({"a": bytes(4096)})
    assert Cache.objects.get().free_bytes == 4096_000 - 8192, "a fill since the last measurement counts"
    world.configure(capacity="1MB")
    cache = Cache.objects.get()
    assert (cache.free_bytes, cache.capacity_warning) == (MB - 8192, "")


def test_a_volume_that_is_not_mounted_is_not_measured(world, disk):
    before = disk().disk_free_bytes
    (world.root / "export/.warmset-cache").unlink()
    assert disk(free=MB).disk_free_bytes == before


def test_a_fill_that_lacks_inodes_fails_before_it_fetches_or_evicts(world, disk):
    resident, ref = world.ready({"a": bytes(100_000)}), world.version(files(50), "default/many")
    world.configure(capacity="250kB", grace="0s")
    disk(free_inodes=40)
    plan = preview(world, ref)
    assert (plan["verdict"], plan["evict"], "has only 42 free" in plan["obstacle"]) == ("never", [], True)
    placement = world.warm(ref)
    world.work()
    assert (state_of(placement), placement.job.error["code"], placement.job.fetched_bytes) == ("failed", "disk_full", 0)
    assert state_of(resident) == "ready"
    assert 'href="/placements/"' in with_links(placement.job.error["detail"], world.admin)


def test_shared_files_need_no_inodes_and_victims_give_theirs(world, disk):
    world.push(many := files(50))
    world.warm("default/data")
    world.work()
    disk(free_inodes=30)
    assert preview(world, world.push(many | {"new": b"new"}))["verdict"] == "fits"
    other = world.push(files(30), "default/other")
    assert preview(world, other)["verdict"] == "never"
    world.configure(capacity="250kB", grace="0s")
    assert preview(world, other)["verdict"] == "fits"


def test_a_fill_waits_for_one_that_may_take_the_inodes(world, disk):
    refs = world.push(files(50)), world.push(files(50), "default/other")
    disk(free_inodes=130)
    world.warm(refs[0])
    transfer, second = world.work_until("transfer"), world.warm(refs[1])
    world.work()
    assert (state_of(second), "too few are certain" in second.job.note) == ("queued", True)
    running.run(STEPS, transfer)
    world.work()
    assert state_of(second) == "ready"


@pytest.mark.parametrize("figures", [(0, 0), (7, 2**64 - 1), (7, -1)], ids=["btrfs", "unsigned", "signed"])
def test_unknown_inodes_stop_no_fill(world, disk, figures):
    assert disk(inodes=figures[0], free_inodes=figures[1]).disk_free_inodes is None
    assert ("warmset_cache_disk_free_inodes", None) not in metrics(world)
    assert "inodes unknown" in Visitor(world.admin).page("/caches/local/")
    world.ready(files(10))


def test_a_dry_run_warns_of_a_disk_that_is_too_full(world, disk):
    ref = world.version({"a": bytes(100_000)})
    assert preview(world, ref)["warning"] == ""
    disk(free=8192)
    assert "would have only 8.0 KiB free" in preview(world, ref)["warning"]


def test_a_slow_health_check_does_not_undo_a_later_one(world, monkeypatch):
    def find_it_down_while_a_later_check_finds_it_back():
        caches.check(world.cache)
        raise TransientError("cache_down", "It was away.")

    before(monkeypatch, CacheRoot, "check", find_it_down_while_a_later_check_finds_it_back)
    caches.check(world.cache)
    world.cache.refresh_from_db()
    assert (world.cache.health, world.cache.health_detail) == ("ok", "")
