"""What advice knows about a real hub's history, and how it is asked for."""

import importlib

import pytest
from django.apps import apps
from django.test import Client
from django.utils import timezone

from caching.errors import WarmsetError
from caching.units import format_size
from hub import storage
from hub.actions import deletion, periodic
from hub.actions.caches import caches, pins, placements, rules
from hub.actions.eviction import evictions
from hub.actions.maintenance import advice
from hub.actions.runs import ending, runs
from hub.models import Cache, Job, PackSet, PlacementEvent, PolicyRecord, Run, Version, VersionFootprint
from tests.harness.clock import Clock
from tests.harness.visitors import Visitor
from tests.jobs.test_replayed_histories import advised, figures, what_happened

A, B, C = (bytes([n]) * 40_960 for n in range(3))
ONE, TWO, ALL = "90KiB", "130KiB", "1GB"  # Room for one version of two files, for three files, and for everything.


@pytest.fixture
def clock(world, monkeypatch):
    clock = Clock(monkeypatch)
    world.configure(grace="0s", high_watermark="100")
    return clock


@pytest.fixture
def run(world, clock):
    def run_on(*refs):
        for ref in refs:
            Cache.objects.update(checked_at=timezone.now())
            node = runs.start_run(world.admin, data={"a": ref}, cluster="local")
            world.work()
            ending.finish(world.admin, node.run_id, exit_code=0 if node.run.inputs.get().ready_at else 125)
            clock.advance(minutes=10)

    return run_on


def test_versions_that_were_never_cached_together_share_files_even_after_their_deletion(world, clock, run):
    world.configure(capacity=ONE)
    first, second = world.push({"a": A, "b": B}), world.push({"a": A})
    big = world.push({"x": b"x" * 81_920}, "default/big")
    run(first, big, second)
    assert what_happened()["fetched_bytes"] == 5 * len(A)
    manifest = Version.objects.get(dataset__name="data", number=1).manifest
    deletion.delete_version(world.admin, first)
    clock.advance(days=30)
    world.collect()
    assert not storage.store().sizes([manifest])[0]

    result = advised(world, capacities=[ONE, ALL])

    assert [point["fetched_bytes"] for point in result["curve"]] == [5 * len(A), 4 * len(A)]
    assert not any("file list" in note for note in result["notes"])


def test_a_version_whose_manifest_went_before_the_upgrade_counts_in_full_and_is_noted(world, run):
    run(first := world.push({"a": A, "b": B}), world.push({"a": A, "c": C}))
    deletion.delete_version(world.admin, first)
    world.work()
    storage.store().delete([Version.objects.get(number=1).current_manifest])

    result = advised(world, capacities=[ALL])

    assert result["curve"][0]["fetched_bytes"] == 4 * len(A)
    assert any("The file list of 1 version is gone" in note for note in result["notes"])
    assert any("differs from what really happened" in note for note in result["notes"])


def test_an_import_reuses_files_with_the_same_etag_only_where_the_replay_has_them(world, lake, run):
    world.add_lake(lake)
    lake.put({"1/a": A, "1/b": B, "2/a": A, "2/c": C})
    refs = [world.imported(lake.url(prefix)) for prefix in "12"]
    world.configure(capacity=ONE)
    run(refs[0], world.push({"x": b"x" * 81_920}, "default/big"), refs[1])

    curve = advised(world, capacities=[ONE, ALL])["curve"]

    assert [point["fetched_bytes"] for point in curve] == [what_happened()["fetched_bytes"], 5 * len(A)]


def test_a_run_that_could_not_fit_shows_what_a_larger_cache_would_have_done(world, run):
    world.configure(capacity=ONE)
    ref = world.push({"a": A, "b": B, "c": C})
    run(ref, ref)

    small, large = advised(world, capacities=[ONE, ALL])["curve"]

    assert (small["unserved_runs"], small["fetched_bytes"]) == (2, 0)
    assert (large["unserved_runs"], large["hits"], large["fetched_bytes"]) == (0, 1, 3 * len(A))


@pytest.mark.parametrize("by_rule", [False, True])
def test_a_pin_that_has_been_removed_still_took_its_space(world, run, by_rule):
    pinned, first, second = (world.push({"f": data}, f"default/d{n}") for n, data in enumerate((A, B, C)))
    rules.add(world.admin, "default/d0", []) if by_rule else pins.pin(world.admin, pinned)
    world.work()
    run(first, second, first, second)
    rules.remove(world.admin, "default/d0", []) if by_rule else pins.unpin(world.admin, pinned)
    run(first, second)

    assert [point["hits"] for point in advised(world, capacities=[ONE, ALL])["curve"]] == [1, 4]


def test_a_last_copy_stays_in_the_replay_while_it_was_held(world, clock, run):
    world.configure(stale_after="5m")
    run(ref := world.version({"a": A}))
    (world.folder / "data/0/a").unlink()
    clock.advance(minutes=-5, seconds=1)
    for _ in range(3):
        world.run_maintenance()
        clock.advance(minutes=61)
    clock.advance(minutes=-2)
    run(ref)

    assert figures(advised(world)["replayed"]) == what_happened() == {"hits": 1, "misses": 1, "fetched_bytes": len(A)}
    assert PlacementEvent.objects.filter(kind="hold").count() == 1


def test_the_check_follows_changes_of_policy_and_the_curve_uses_the_present_one(world, run):
    first, second = world.push({"a": A, "b": B}), world.push({"x": b"x" * 81_920}, "default/big")
    world.configure(capacity=ONE)
    run(first, second, first)
    world.configure(capacity=ALL)
    run(second, first)

    result = advised(world)

    assert figures(result["replayed"]) == figures(result["actual"]) == what_happened()
    assert (result["replayed"]["hits"], result["current"]["hits"]) == (1, 3)


def test_a_period_starts_with_what_was_cached_and_so_does_a_history_that_was_cut_off(world, clock, run):
    run(ref := world.push({"a": A}))
    clock.advance(days=5)
    run(ref)
    all_hits = {"hits": 1, "misses": 0, "fetched_bytes": 0}
    result = advised(world, since="1d")
    assert figures(result["current"]) == figures(result["actual"]) == all_hits

    world.configure(stale_after="20d")
    clock.advance(days=362)
    periodic.forget_old_rows()

    assert (Run.objects.count(), PlacementEvent.objects.count(), PolicyRecord.objects.count()) == (1, 0, 2)
    result = advised(world)
    assert figures(result["current"]) == figures(result["actual"]) == all_hits


def test_an_upgraded_hub_gets_advice_from_the_rows_that_it_has(world, run):
    world.configure(capacity=ONE)
    refs = [world.push({"f": data}, f"default/d{n}") for n, data in enumerate((A, B, C))]
    world.warm(refs[0])
    world.work()
    run(*refs, refs[1], refs[0])
    evictions.start_evict(world.admin, refs[0])
    world.work()
    run(refs[0])
    for model in (PlacementEvent, PolicyRecord, VersionFootprint):
        model.objects.all().delete()
    importlib.import_module("hub.migrations.0011_cache_history").copy_known_events(apps, None)
    world.run_maintenance()

    result = advised(world)

    assert figures(result["current"]) == figures(result["replayed"]) == what_happened()
    assert any(note.startswith("Full records begin on") for note in result["notes"])


def test_asking_for_a_path_is_a_use(world, clock, run):
    world.configure(stale_after="15m")
    run(ref := world.push({"a": A}))
    placements.touch(world.admin, ref)
    clock.advance(minutes=10)
    run(ref)
    assert [point["hits"] for point in advised(world)["stale_after_curve"]] == [0, 1, 1]


def test_a_cache_that_is_down_or_unused_gets_an_answer(world):
    Cache.objects.update(health="down")
    result = advised(world)
    assert (result["runs"], result["enough_history"], result["working_set_bytes"]) == (0, False, 0)
    assert "too little history" in result["recommendation"]


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"capacities": ["much"]}, "invalid_size"),
        ({"capacities": ["500"]}, "invalid_size"),
        ({"capacities": [f"{n}TB" for n in range(1, 14)]}, "invalid_request"),
        ({"stale_afters": ["0s"]}, "invalid_duration"),
        ({"since": "0d"}, "invalid_duration"),
    ],
)
def test_bad_values_are_refused_before_a_job_starts(world, options, code):
    with pytest.raises(WarmsetError) as caught:
        advice.start_advise(world.admin, "local", **options)
    assert caught.value.code == code
    assert not Job.objects.filter(kind="advise").exists()


def test_the_most_extreme_values_are_replayed(world, run):
    run(world.push({"a": A}))
    result = advised(world, capacities=["4096", "3EiB"], stale_afters=["1s", "2600w"], since="2600w")
    assert [point["unserved_runs"] for point in result["curve"]] == [1, 0]


def test_a_repeated_request_joins_the_waiting_job_which_fails_if_the_cache_is_removed(world):
    world.add_cache("spare")
    job = advice.start_advise(world.admin, "spare", capacities=["1TB"])
    assert advice.start_advise(world.admin, "spare", capacities=["1000GB"]) == job
    caches.remove_cache(world.admin, "spare")
    world.work()
    job.refresh_from_db()
    assert job.error["code"] == "cache_removed"


def test_the_card_starts_one_replay_and_says_when_its_advice_is_outdated(world, run):
    browser, address, htmx = Client(), "/caches/local/advice/", {"HX-Request": "true"}
    browser.force_login(world.admin)
    assert "too little history" in browser.post(address, headers=htmx).text
    run(world.push({"a": A}))
    assert "hx-post" in browser.get(address, headers=htmx).text
    assert not Job.objects.filter(kind="advise").exists()

    assert "Replaying" in browser.post(address, headers=htmx).text
    world.work()
    shown = browser.post(address, headers=htmx).text
    assert "The working set is" in shown
    assert Job.objects.filter(kind="advise").count() == 1

    world.configure(capacity=TWO)
    assert "The policy has changed" in browser.get(address).text
    assert "Add a unit to 14" in browser.post(f"{address}replay/", {"stale_afters": "7d\n14"}).text


def test_a_replay_with_other_values_leaves_the_card_as_it_was(world, run):
    run(world.push({"a": A}))
    advice.start_advise(world.admin, "local")
    other = advice.start_advise(world.admin, "local", capacities=["7TiB", "4096B"])
    world.work()
    admin = Visitor(world.admin)
    usual, chosen = admin.page("/caches/local/advice/"), admin.page(f"/caches/local/advice/?job={other.id}")
    assert ("The working set is" in usual, "7.0 TiB" in usual, "7.0 TiB" in chosen) == (True, False, True)
    assert "Lake traffic, by capacity: none" in chosen, "at 4 KiB the run got no data"


def test_a_stream_is_a_miss_that_neither_waits_nor_goes_without_data(world, clock):
    node = runs.start_run(world.admin, data={"a": world.push({"a": A})})
    clock.advance(seconds=20)
    ending.finish(world.admin, node.run_id, exit_code=0)
    world.work()
    clock.advance(minutes=10)

    result = advised(world, capacities=[ALL])

    for point in (result["actual"], result["replayed"], *result["curve"]):
        assert (figures(point), point["waited_seconds"], point["unserved_runs"]) == (what_happened(), 0, 0)


def test_advice_says_how_much_space_packs_need_on_top(world, clock):
    ref = world.push({"a": A, "b": B})
    assert not [note for note in advised(world)["notes"] if "Packs" in note]
    world.warm(ref, packed=True)
    world.work()
    assert f"Add the {format_size(PackSet.objects.get().bytes)} that they take" in " ".join(advised(world)["notes"])
