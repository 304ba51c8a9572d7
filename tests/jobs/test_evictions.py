import os
from datetime import timedelta

import pytest
from django.utils import timezone

from hub import storage
from hub.actions import deletion, periodic
from hub.actions.catalog import pushes, store_gc
from hub.actions.eviction import evictions, last_copies, removal
from hub.actions.maintenance import cycle, verification
from hub.actions.registry import STEPS
from hub.actions.runs import ending, runs
from hub.jobs import running
from hub.models import Eviction, Job, Placement, Run, Usage, Version
from tests.harness.caches import leftovers
from tests.harness.clock import Clock
from tests.harness.interruptions import before, raising, state_of
from tests.harness.stores import age_store, stored_contents
from tests.harness.system import read_tree

FILES = {"a": b"first", "sub/b": b"second" * 10}  # Most of a pack of these is the second file.
LONG_AGO = timezone.now() - timedelta(days=400)


@pytest.fixture
def stale(world):
    placement = world.ready(FILES)
    world.configure(stale_after="1d")
    Placement.objects.update(last_used_at=LONG_AGO, verified_at=LONG_AGO)
    for path in [placement.tree, *placement.tree.rglob("*")]:
        os.utime(path, (0, 0))
    return placement


def test_a_lease_taken_after_the_victim_was_chosen_saves_it(world, stale, monkeypatch):
    before(
        monkeypatch,
        last_copies,
        "check_safe_to_evict",
        lambda: runs.start_run(world.admin, data={"a": stale.version.ref}),
    )
    world.prune()
    assert (Run.objects.count(), state_of(stale), read_tree(stale.tree)) == (1, "ready", FILES)


def test_a_run_that_comes_during_the_removal_waits_for_a_fresh_copy(world, stale):
    cycle.start_prune(world.admin, "local")
    removal = world.work_until("remove")
    lease = runs.start_run(world.admin, data={"a": stale.version.ref}).run.inputs.get()
    assert (state_of(stale), lease.ready_at) == ("evicting", None)
    running.run(STEPS, removal)
    world.work()
    lease.refresh_from_db()
    assert (state_of(stale), read_tree(stale.tree), bool(lease.ready_at)) == ("ready", FILES, True)


def test_a_displaced_remover_cannot_take_the_next_copy(world, stale, monkeypatch):
    evictions.start_evict(world.admin, stale.version.ref)
    displaced = world.work_until("remove")

    def be_replaced_and_refilled():
        world.give_up_on_workers()
        world.warm(stale.version.ref)
        world.work()

    confirm = displaced.confirm
    monkeypatch.setattr(displaced, "confirm", lambda: (confirm(), be_replaced_and_refilled()))
    running.run(STEPS, displaced)
    assert (state_of(stale), read_tree(stale.tree), leftovers(world.root)) == ("ready", FILES, [])


def test_a_removal_that_crashed_is_taken_up_again(world, stale, monkeypatch):
    before(monkeypatch, removal, "collect_unclaimed", raising(ValueError("a bug")))
    evictions.start_evict(world.admin, stale.version.ref)
    world.work()
    assert state_of(stale) == "evicting"
    world.prune()
    world.cache.refresh_from_db()
    assert (state_of(stale), world.cache.used_bytes, leftovers(world.root)) == ("evicted", 0, [])


def test_the_scrub_repairs_damage_and_does_not_count_as_use(world, stale):
    (stale.tree / "a").chmod(0o644)
    (stale.tree / "a").write_bytes(b"FIRST")
    verification.start_due_scrub(world.cache)
    world.work()
    assert Job.objects.get(kind="scrub").result["repaired"] == ["a"]
    assert os.stat(stale.tree / "sub/b").st_atime == 0
    assert read_tree(stale.tree) == FILES
    verification.start_due_scrub(world.cache)
    assert Job.objects.filter(kind="scrub").count() == 1, "the next is due in a month"


def test_old_runs_and_evictions_are_pruned_and_their_figures_stay(world, stale):
    ending.finish(world.admin, runs.start_run(world.admin, data={"a": stale.version.ref}).run_id)
    evictions.start_evict(world.admin, stale.version.ref)
    world.work()
    periodic.forget_old_rows()
    assert (Run.objects.count(), Eviction.objects.count()) == (1, 1)
    Run.objects.update(finished_at=LONG_AGO)
    Eviction.objects.update(created_at=LONG_AGO)
    periodic.forget_old_rows()
    assert (Run.objects.count(), Eviction.objects.count(), sum(Usage.objects.values_list("hits", flat=True))) == (
        0,
        0,
        1,
    )


@pytest.fixture
def garbage(world, settings):
    """Leave a deleted version's files in the store, past their grace. Return the rows that a push would send."""
    ref = world.version(FILES)
    last_copies.start_keep(world.admin, ref)
    world.work()
    rows = [{"path": e.path, "size": e.size, "sha256": e.sha256} for e in Version.objects.get().entries()]
    deletion.delete_version(world.admin, ref)
    for item in storage.store().scan(""):
        os.utime(f"{settings.WARMSET.store_url}/v1/{item.key}", (0, 0))
    store_gc.start_collection()
    world.work()
    assert len(list(storage.store().scan("packs"))) == 1, "a deleted version has its grace"
    Version.objects.update(deleted_at=LONG_AGO)
    return rows


def test_unreferenced_store_files_are_collected(world, garbage):
    kept = world.version({"a": FILES["a"]}, "default/other")
    last_copies.start_keep(world.admin, kept)
    world.work()
    world.collect()
    age_store()  # The pack that was replaced has its grace too.
    world.collect()
    assert stored_contents() == [garbage[0]["sha256"]]
    assert len(list(storage.store().scan("manifests"))) == 3, (
        "the manifest, outline and side file of the one that stays"
    )


@pytest.mark.parametrize("moment", ["before the marking", "between marking and deleting"])
def test_a_push_that_relies_on_garbage_keeps_it(world, garbage, monkeypatch, moment):
    push = pushes.open_push(world.admin, "default/again")

    def ask():
        assert pushes.add_page(push, 0, garbage, [], []) == []

    ask() if moment == "before the marking" else before(monkeypatch, store_gc, "_has_written", ask)
    store_gc.start_collection()
    world.work()
    pushes.commit_push(world.admin, push.id, 1)
    world.work()
    placement = world.warm("default/again")
    world.work()
    assert read_tree(placement.tree) == FILES


@pytest.mark.parametrize("pruned", [True, False])
def test_maintenance_leaves_a_drain_to_the_prune_that_reports_it_if_that_comes(world, monkeypatch, pruned):
    clock, placement = Clock(monkeypatch), world.ready(FILES)
    world.configure(draining=True)
    clock.advance(seconds=1 if pruned else 61)
    cycle.start_due_maintenance()
    world.work()
    if pruned:
        world.prune()
        assert [row["ref"] for row in Job.objects.get(kind="prune").result["evict"]] == [placement.version.ref]
    assert Placement.objects.get().state == "evicted"
