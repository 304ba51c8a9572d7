"""With `cache_up_to`, a run gets the first files of a version that is too large."""

import random

import pytest

from caching.errors import WarmsetError
from caching.io import disk
from hub.actions import deletion
from hub.actions.caches import caches, pack_sets, pins, placements
from hub.actions.catalog import renaming
from hub.actions.eviction import evictions, last_copies
from hub.actions.fills import prefetch
from hub.actions.maintenance import advice, reconciliation, verification
from hub.actions.registry import STEPS
from hub.actions.runs import ending, runs
from hub.errors import Conflict
from hub.jobs import running
from hub.models import Cache, Dataset, Job, PackSet, Placement, Run, Traffic, Version
from hub.reads import locality
from hub.reads import placements as reads
from tests.harness.interruptions import state_of
from tests.harness.system import read_tree

_RANDOM = random.Random(0)
FILES = {f"{n // 10}/{n:02}": _RANDOM.randbytes(8192) for n in range(40)}
SIZE = 8192 * len(FILES)


def first(count):
    return dict(list(FILES.items())[:count])


@pytest.fixture
def ref(world, lake):
    world.add_lake(lake)
    lake.put(FILES)
    return world.imported(lake.url())


def start(world, ref, limit=SIZE // 2, **options):
    return runs.start_run(world.admin, data={"train": ref}, cache_up_to=str(limit or ""), **options).run


def cached(world, ref, limit=SIZE // 2, *, finish=True):
    run = start(world, ref, limit)
    world.work()
    if finish:
        ending.finish(world.admin, run.id, exit_code=0)
    return Placement.objects.get(run_inputs__run=run)


def evict(world, ref, **options):
    job = evictions.start_evict(world.admin, ref, **options)
    world.work()
    job.refresh_from_db()
    return job


def test_a_part_is_the_first_files_and_is_counted_and_leased_but_never_ready(world, lake, ref):
    part = cached(world, ref, finish=False)
    assert (read_tree(part.tree), lake.sent_bytes) == (first(20), SIZE // 2)
    assert (part.public_state, part.is_available, part.path_on(part.mount_for())) == ("partial", False, None)
    assert not (world.root / "export/default/data/v1").exists()
    assert [each.hit for each in Run.objects.get().inputs.all()] == [False]
    seen = Placement.objects.visible_to(world.admin)
    assert (seen.shown_as("ready").count(), seen.shown_as("partial").count()) == (0, 1)
    assert [version.files for version in reads.versions(world.admin, state="partial")] == [40]
    assert not locality.ranking(world.admin, [ref])[0].ready
    world.assert_accounted()
    with pytest.raises(Conflict, match="is only partly cached"):
        placements.touch(world.admin, ref)
    for removal in (evictions.start_evict, deletion.delete_version):
        with pytest.raises(Conflict, match="by 1 run"):
            removal(world.admin, ref)


def test_the_catalog_does_not_show_a_part(world, ref):
    cached(world, ref)
    assert [(version.number, version.files) for version in Dataset.objects.get().versions.all()] == [(1, 40)]
    assert (Dataset.objects.resolve(ref).files, Dataset.objects.with_latest().get().latest_files) == (40, 40)
    assert world.version({"new": b"new"}) == "default/data@v2"


def test_ranks_and_later_jobs_share_one_part_even_if_they_ask_for_less(world, lake, ref):
    for _ in range(3):
        start(world, ref)
    assert cached(world, ref) == cached(world, ref, SIZE // 4) == Placement.objects.get()
    assert (lake.sent_bytes, Job.objects.filter(kind="fill").count()) == (SIZE // 2, 1)


def test_a_later_run_on_the_part_counts_as_a_miss_that_saves_the_parts_bytes(world, ref, stopped_clock):
    cached(world, ref), cached(world, ref)
    assert Traffic.objects.values_list("hits", "misses", "saved_bytes").get() == (0, 2, SIZE // 2)


def test_a_larger_part_and_then_a_full_fill_fetch_only_what_is_missing(world, lake, ref):
    small = cached(world, ref, SIZE // 4)
    half = cached(world, ref, finish=False)
    assert locality.ranking(world.admin, [ref])[0].missing_bytes == SIZE // 2
    assert (read_tree(half.tree), lake.sent_bytes) == (first(20), SIZE // 2)
    whole = world.warm(ref)
    world.work()
    assert (read_tree(whole.tree), lake.sent_bytes, cached(world, ref)) == (FILES, SIZE, whole)
    world.assert_accounted()
    assert (state_of(small), state_of(half)) == ("evicted", "ready"), "a leased part stays"
    with pytest.raises(Conflict, match="leased by 1 run"):
        evict(world, ref)
    ending.finish(world.admin, Run.objects.get(state="running").id, exit_code=0)
    assert not evict(world, ref).error
    assert list(world.root.glob("export/*/*/*")) == []
    world.assert_accounted()


def test_a_fill_that_did_not_fit_does_not_hide_the_part(world, ref):
    world.configure(capacity=str(3 * SIZE // 4))
    cached(world, ref, None)
    part = cached(world, ref)
    assert Placement.objects.present().get() == part
    cached(world, ref, None)
    assert placements.find(world.admin, ref, "verify") == part
    assert not locality.ranking(world.admin, [ref])[0].usable
    with pytest.raises(Conflict, match="is only partly cached"):
        placements.touch(world.admin, ref)
    assert (evict(world, ref).error, Placement.objects.present().count()) == (None, 0)
    world.assert_accounted()


def test_a_version_within_the_limit_is_cached_whole(world, ref):
    assert (cached(world, ref, SIZE).public_state, Version.with_parts.count()) == ("ready", 1)


@pytest.mark.parametrize("limit", ["capacity", "quota"])
def test_a_limit_above_what_the_cache_holds_gives_the_part_that_fits(world, ref, limit):
    if limit == "capacity":
        world.configure(capacity="100000", grace="0s")
    else:
        caches.set_quota(world.admin, "local", "default", "90000")
    part = cached(world, ref, 10**12)
    world.prune()
    assert (state_of(part), read_tree(part.tree)) == ("ready", first(9)), "ten would fit, but for their two folders"
    world.assert_accounted()


def test_the_refusal_of_a_version_that_does_not_fit_names_the_option(world, ref):
    world.configure(capacity="100000")
    with pytest.raises(Conflict, match="cache_up_to"):
        world.warm(ref)


@pytest.mark.parametrize("limit", ["0", "-1", "lots"])
def test_a_limit_that_is_no_size_is_refused(world, ref, limit):
    with pytest.raises(WarmsetError, match="like 500GB"):
        start(world, ref, limit)


def test_a_limit_below_the_first_file_fails_with_the_cause_and_harms_nothing(world, ref):
    part = cached(world, ref, 100)
    assert (part.state, part.job.error["code"], "first file" in part.job.error["detail"]) == (
        "failed",
        "cache_full",
        True,
    )
    world.collect()
    world.run_maintenance()
    assert not Job.objects.exclude(id=part.job_id).filter(state="failed").exists()
    assert not evict(world, ref).error
    world.assert_accounted()


def test_a_caller_that_needs_the_whole_version_never_joins_a_run_on_a_part(world, ref):
    run = start(world, ref, key="job")
    assert start(world, ref, key="job") == start(world, ref, within=run.id) == run
    with pytest.raises(Conflict, match="the same arguments"):
        start(world, ref, None, key="job")
    assert not start(world, ref, None, within=run.id).inputs.get().placement.version.is_part


def test_only_rows_of_the_part_are_prefetched(world, lake, ref):
    run = start(world, ref)
    transfer = world.work_until("transfer")
    prefetch.request_files(world.admin, run.id, "train", [39, 19, 20])
    assert transfer.job.slices.get(step="wanted").args == {"rows": [19]}


def test_a_revived_run_gets_its_part_again(world, ref):
    part, run = cached(world, ref, finish=False), Run.objects.get()
    Run.objects.update(state="lost")
    evict(world, ref)
    runs.heartbeat(world.admin, run.id)
    world.work()
    assert (Placement.objects.get(), read_tree(part.tree)) == (part, first(20))


def test_a_part_is_cut_anew_from_the_store_once_its_source_is_gone(world, lake, ref, settings, monkeypatch):
    cached(world, ref)
    last_copies.start_keep(world.admin, ref)
    world.work()
    lake.objects.clear()
    assert not evict(world, ref).error
    monkeypatch.setattr(type(settings.WARMSET), "store_grace_seconds", property(lambda _: 0), False)
    world.collect()
    run = start(world, ref)
    world.collect()
    assert read_tree(run.inputs.get().placement.tree) == first(20)
    ending.finish(world.admin, run.id, exit_code=0)
    world.collect()
    assert not evict(world, ref).error
    world.assert_accounted()


def test_a_part_whose_source_is_gone_is_held(world, lake, ref):
    world.configure(last_copy="keep")
    part = cached(world, ref)
    lake.objects.clear()
    assert (evict(world, ref).error["code"], state_of(part)) == ("last_copy", "ready")
    assert not evict(world, ref, force=True).error


def test_deleting_the_version_evicts_its_part(world, ref):
    part = cached(world, ref)
    deletion.delete_version(world.admin, ref)
    world.work()
    assert (state_of(part), part.evictions.get().reason) == ("evicted", "only its cached part; its version was deleted")
    world.assert_accounted()


@pytest.mark.parametrize("kept", [False, True])
def test_a_part_is_verified_and_repaired(world, lake, ref, kept):
    part = cached(world, ref)
    if kept:
        last_copies.start_keep(world.admin, ref)
        world.work()
        lake.objects.clear()
    (part.tree / "0/03").chmod(0o644)
    (part.tree / "0/03").write_bytes(b"wrong")
    verification.start_verify(world.admin, ref, repair=True)
    world.work()
    assert read_tree(part.tree) == first(20)


def test_a_cancelled_part_keeps_its_files_for_the_next(world, lake, ref):
    start(world, ref)
    publish = world.work_until("publish")
    placements.cancel(world.admin, ref)
    running.run(STEPS, publish)
    world.work()
    assert (read_tree(cached(world, ref).tree), lake.sent_bytes) == (first(20), SIZE // 2)
    world.assert_accounted()


def test_a_part_is_not_packed_and_advice_says_that_it_leaves_out_the_rest(world, ref):
    pack_sets.set_packing(world.admin, "default/data", True)
    cached(world, ref), cached(world, ref)
    job = advice.start_advise(world.admin, "local")
    world.work()
    job.refresh_from_db()
    assert (PackSet.objects.count(), job.state) == (0, "done")
    (note,) = [note for note in job.result["notes"] if "only a part" in note]
    assert (note.startswith("2 runs had"), note.endswith(f"{ref}, of 320 KiB.")) == (True, True)


def test_a_cluster_with_several_caches_keeps_to_the_one_with_the_part(world, ref):
    world.add_cache("second")
    assert len({cached(world, ref) for _ in range(6)}) == 1
    assert not evict(world, ref).error


def test_maintenance_deletes_a_part_that_the_database_does_not_know(world, ref):
    part = cached(world, ref)
    (unknown := part.tree.with_name(".v1.part.5")).mkdir()
    world.run_maintenance()
    assert (unknown.exists(), part.tree.exists()) == (False, True)


@pytest.mark.parametrize("limit", ["capacity", "quota"])
def test_a_part_leaves_room_for_what_is_pinned(world, ref, limit):
    world.configure(capacity="250000" if limit == "capacity" else "1GB", grace="0s")
    if limit == "quota":
        caches.set_quota(world.admin, "local", "default", "250000")
    pins.pin(world.admin, world.version({"a": bytes(100_000)}, "default/pinned"))
    world.work()
    part = cached(world, ref, 10**12)
    world.prune()
    assert (state_of(part), 10 < len(read_tree(part.tree)) < 20) == ("ready", True)
    pins.unpin(world.admin, "default/pinned")
    assert len(read_tree(cached(world, ref, 10**12).tree)) > 20


def test_a_lower_limit_does_not_wait_behind_a_part_that_finds_no_room(world, ref):
    world.configure(capacity="250000")
    runs.start_run(world.admin, data={"a": world.ready({"a": bytes(100_000)}, "default/busy").version.ref})
    stuck = cached(world, ref, 200_000, finish=False)
    assert (stuck.state, cached(world, ref, 200_000)) == ("queued", stuck)
    assert read_tree(cached(world, ref, SIZE // 4).tree) == first(10)


def test_a_reader_uses_a_full_fill_that_is_queued(world, lake, ref):
    whole = world.warm(ref)
    assert (cached(world, ref), lake.sent_bytes) == (whole, SIZE)


def test_a_part_is_held_while_the_cache_with_the_whole_version_is_down(world, lake, ref):
    part = cached(world, ref)
    world.add_cache("far", "elsewhere")
    world.warm(ref, cluster="elsewhere")
    world.work()
    lake.objects.clear()
    Cache.objects.filter(name="far").update(health=Cache.Health.DOWN)
    assert (evict(world, ref, cluster="local").error["code"], state_of(part)) == ("last_copy", "ready")


def test_keep_takes_from_a_part_what_the_source_has_lost(world, lake, ref):
    cached(world, ref)
    del lake.objects["0/03"]
    assert evict(world, ref).error["code"] == "last_copy"
    last_copies.start_keep(world.admin, ref)
    world.work()
    assert Placement.objects.get().hold == ""
    lake.objects.clear()
    assert not evict(world, ref).error
    whole = world.warm(ref)
    world.work()
    assert read_tree(whole.tree) == FILES


def test_a_part_whose_tree_was_deleted_comes_back_from_its_blobs(world, lake, ref):
    part = cached(world, ref)
    lake.objects.clear()
    disk.remove_tree(part.tree)
    world.run_maintenance()
    assert (state_of(part), read_tree(part.tree)) == ("ready", first(20))
    world.assert_accounted()


def test_maintenance_that_a_rename_overtakes_leaves_the_part_alone(world, ref):
    part = cached(world, ref)
    renaming.rename(world.admin, "default/data", "birds")
    reconciliation.remove_unknown_parts(world.cache)
    reconciliation.refill_lost_trees(world.cache)
    assert state_of(part) == "ready"
    world.work()
    assert read_tree(Placement.objects.get().tree) == first(20)
