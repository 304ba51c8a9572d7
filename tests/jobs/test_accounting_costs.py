"""The work of a fill or an eviction follows its own size. These tests count queries, manifests and rows, never time."""

import random
import re
from collections import Counter
from contextlib import contextmanager
from datetime import timedelta
from importlib import import_module

import pytest
from django.apps import apps
from django.db import connection

from caching.eviction import planner
from caching.manifests.manifest import Manifest
from hub.actions import deletion
from hub.actions.caches import caches, ledger, neighbours, placements
from hub.actions.eviction import evictions
from hub.actions.maintenance import cycle
from hub.actions.registry import STEPS
from hub.jobs import running
from hub.models import AuditEntry, Cache, Eviction, Job, Placement, Share, Usage
from tests.harness.interruptions import before, raising
from tests.harness.ledger import assert_ledger_is_exact, sets_on


def files(number):
    return {"README": b"in common", "own": b"%09d" % number}


@contextmanager
def counting(monkeypatch):
    counts, open_manifest = Counter(), Manifest.__init__

    def counted(self, file):
        counts["manifests"] += 1
        open_manifest(self, file)

    def counted_query(run, sql, *rest):
        counts["queries"] += 1
        counts["share writes"] += bool(re.match(r'(UPDATE|INSERT INTO|DELETE FROM) "hub_share"', sql))
        return run(sql, *rest)

    with monkeypatch.context() as patch, connection.execute_wrapper(counted_query):
        patch.setattr(Manifest, "__init__", counted)
        yield counts


def run_what_is_due():
    """Unlike `world.work`, this lets no time pass, so a postponed slice runs only if something wakes it."""
    steps = Counter()
    while attempt := running.claim():
        steps[attempt.slice.step] += 1
        running.run(STEPS, attempt)
    return steps


@pytest.mark.slow
def test_a_small_fill_and_its_eviction_do_the_same_work_beside_more_versions(world, lake, monkeypatch, stopped_clock):
    world.add_lake(lake)
    monkeypatch.setattr(planner, "plan", lambda *_: pytest.fail("A fill that fits read every placement."))

    def imported(number):
        lake.put(files(number), f"{number}/")
        return world.imported(lake.url(str(number)))

    def cost_beside(numbers):
        for number in numbers:
            world.warm(imported(number))
            world.work()
        ref, lake.reads = imported(100 + numbers[0]), []
        with counting(monkeypatch) as counts:
            world.warm(ref)
            world.work()
            assert [read.key.rpartition("/")[2] for read in lake.reads] == ["own"]
            evictions.start_evict(world.admin, ref)
            world.work()
        return counts

    few, many = cost_beside(range(3)), cost_beside(range(3, 12))
    assert many["queries"] <= few["queries"]
    assert (many["manifests"], many["share writes"]) == (few["manifests"], 3)
    world.assert_accounted()


def test_no_index_is_written_where_a_volume_was_unmounted_during_maintenance(world, monkeypatch, tmp_path):
    def unmount():
        world.root.rename(tmp_path / "elsewhere")
        world.root.mkdir()

    world.ready({"a": b"a"})
    before(monkeypatch, neighbours, "maintain_indexes", unmount)
    world.run_maintenance()
    assert list(world.root.iterdir()) == []


@pytest.mark.parametrize("damage", [None, b"", b"WSIX\2\0\0\0", "zeroes", "flipped"])
def test_a_lost_or_damaged_index_costs_only_time_and_is_written_again(world, lake, damage):
    world.add_lake(lake)
    for number in range(2):
        lake.put(files(number), f"{number}/")
    world.warm(world.imported(lake.url("0")))
    world.work()
    (index,) = world.root.glob("index/*")
    intact = index.read_bytes()
    changed = {"zeroes": intact[:12].ljust(len(intact), b"\0"), "flipped": intact[:-1] + bytes([intact[-1] ^ 1])}
    index.unlink() if damage is None else index.write_bytes(changed.get(damage, damage))
    ref, lake.reads = world.imported(lake.url("1"), "default/other"), []
    world.warm(ref)
    world.work()
    assert [read.key for read in lake.reads] == ["1/own"]
    assert_ledger_is_exact(world.cache)
    (stray := index.with_name("of-a-version-that-left")).write_bytes(intact)
    world.run_maintenance()
    assert (index.read_bytes(), stray.exists()) == (intact, False)


def test_maintenance_indexes_a_large_version_and_an_eviction_deletes_its_index(world, monkeypatch):
    monkeypatch.setattr(neighbours, "_INDEXED_BY_FILL", 1)
    placement = world.ready(files(0))
    assert not list(world.root.glob("index/*"))
    world.run_maintenance()
    assert len(list(world.root.glob("index/*"))) == 1
    evictions.start_evict(world.admin, placement.version.ref)
    world.work()
    assert not list(world.root.glob("index/*"))


def test_a_fill_succeeds_if_no_index_can_be_written(world, monkeypatch):
    monkeypatch.setattr("caching.volume.content_index._write_buckets", lambda *_: raising(OSError)())
    world.ready(files(0)), world.ready(files(1))
    assert not list(world.root.glob("index/*"))
    world.assert_accounted()


@pytest.mark.parametrize("how", ["policy", "deletion"])
def test_beginning_more_evictions_takes_no_more_queries(world, monkeypatch, how):
    begin, costs = evictions.begin, []

    def counted(cache, victims):
        with counting(monkeypatch) as counts:
            begin(cache, victims)
        costs.append((len(victims), counts["queries"]))

    monkeypatch.setattr(evictions, "begin", counted)
    for count in (2, 8):
        for number in range(count):
            world.ready(files(number))
        if how == "deletion":
            deletion.delete_dataset(world.admin, "default/data")
        else:
            caches.change_cache(world.admin, "local", draining=True)
        world.prune()
        Cache.objects.update(draining=False)
        world.assert_accounted()
    (few, few_queries), (many, many_queries) = (cost for cost in costs if cost[0])
    assert (few, many, many_queries) == (2, 8, few_queries)
    freed = list(Eviction.objects.order_by("id").values_list("freed_bytes", flat=True))
    block = world.cache.on_disk().block_size()
    assert freed[2:] == [2 * block] * 7 + [3 * block], "the last victim frees what they had in common"
    entries = AuditEntry.objects.filter(action="placement.remove", cluster__name="local", team__name="default")
    assert entries.filter(dataset__name="data", details__cache="local").count() == 10


@pytest.mark.parametrize("changed", [False, True])
def test_a_plan_is_made_again_under_the_lock_only_if_the_ledger_has_changed(world, monkeypatch, changed):
    world.ready(files(0))
    under_lock, plan = [], planner.plan
    monkeypatch.setattr(planner, "plan", lambda *args: under_lock.append(connection.in_atomic_block) or plan(*args))
    if changed:
        checked_plan = evictions.checked_plan
        monkeypatch.setattr(
            evictions,
            "checked_plan",
            lambda *args, **options: (checked_plan(*args, **options), ledger.update_totals(world.cache))[0],
        )
    cycle.start_prune(world.admin, "local")
    world.work()
    assert under_lock == [False, True][: 1 + changed]


def test_a_burst_of_one_datasets_fills_is_planned_twice_each_and_none_is_left_asleep(world, monkeypatch):
    refs = [world.version(files(number)) for number in range(10)]
    monkeypatch.setattr("hub.jobs.attempt.timedelta", lambda seconds: timedelta(hours=seconds))
    for ref in refs:
        world.warm(ref)
    placements.cancel(world.admin, refs[4])
    assert run_what_is_due()["plan"] <= 2 * len(refs)
    assert Placement.objects.filter(state="ready").count() == 9


def test_a_fill_that_waits_for_room_wakes_the_one_behind_it(world, monkeypatch):
    world.ready({"a": b"a" * 40_000}, "default/held").pins.create(user=world.admin)
    world.configure(capacity="64KiB")
    refs = [world.version({"b": b"b" * size}) for size in (40_000, 1)]
    monkeypatch.setattr("hub.jobs.attempt.timedelta", lambda seconds: timedelta(hours=seconds))
    for ref in refs:
        world.warm(ref)
    run_what_is_due()
    assert [Placement.objects.get(version__number=n, version__dataset__name="data").state for n in (1, 2)] == [
        "queued",
        "ready",
    ]


def test_random_subsets_share_one_row_which_an_unrelated_fill_leaves_alone(world, monkeypatch):
    rng = random.Random(0)
    for number in range(7):
        world.ready({str(n): b"%d" % n for n in rng.sample(range(60), 30)}, f"default/half{number}")
    (row,) = Share.objects.all()
    assert len(row.ledger.shares) > 40
    with monkeypatch.context() as patch:
        patch.setattr("caching.volume.ledger.Ledger.unpacked", lambda *_: pytest.fail("The row was decoded."))
        evictions.start_evict(world.admin, world.ready({"a": b"unrelated"}).version.ref)
        world.work()
    evictions.start_evict(world.admin, "default/half3@v1")
    world.work()
    assert_ledger_is_exact(world.cache)
    world.assert_accounted()


def test_a_datasets_peak_counts_its_part_of_what_is_shared(world):
    block = world.cache.on_disk().block_size()
    world.ready(files(0), "default/first"), world.ready(files(1), "default/second")
    peaks = Usage.objects.order_by("hour").values_list("dataset__name", "space_bytes")
    assert dict(peaks) == {"first": 3 * block, "second": 2.5 * block}
    Usage.objects.all().delete()
    world.run_maintenance()
    assert dict(peaks.all()) == {"first": 2.5 * block, "second": 2.5 * block}


def test_the_rows_and_the_memo_of_an_earlier_release_keep_working(world):
    first, second = world.ready(files(0)), world.ready(files(1))
    world.warm(world.version(files(2), "default/filling"))
    transfer = world.work_until("transfer")
    sets, totals = sets_on(world.cache), Cache.objects.values("used_bytes", "reserved_bytes")
    expected = totals.get()
    Share.objects.all().delete()
    for holders, held in sets.items():
        team = first.version.dataset.team
        world.cache.shares.create(team=team, holders=sorted(holders), bytes=held.bytes, inodes=held.inodes)
    import_module("hub.migrations.0009_packed_ledger").divide_totals(apps, None)
    ledger.update_totals(world.cache)
    assert (sets_on(world.cache), totals.get()) == (sets, expected)
    running.run(STEPS, transfer)
    world.work()

    waiting, admit = world.warm(world.version(files(3), "default/waiting")), world.work_until("admit")
    others = [[p.id, p.state, p.job_id] for p in neighbours.of(waiting)]
    admit.job.fill_memo.need = {"others": others, "split": [[[], 4096, 1]], "unknown": 0}
    running.run(STEPS, admit)
    evictions.start_evict(world.admin, second.version.ref)
    world.work()
    assert not Job.objects.exclude(state="done").exists()
    world.assert_accounted()
