"""The replay and its advice, on made-up histories. test_replayed_histories.py compares it with a real hub."""

import math
import random
from dataclasses import replace
from datetime import timedelta

import pytest

from caching.eviction.planner import Policy
from caching.eviction.replay.advice import advise
from caching.eviction.replay.contents import Contents
from caching.eviction.replay.history import Fill, History, Moment, Outcome, Run, Span, Version
from caching.eviction.replay.sharing import Part, Shape
from caching.eviction.replay.simulation import Replayer

GIB, HOUR, DAY = 2**30, 3600, 86400
START = 1_900_000_000
POLICY = Policy(capacity=2 * GIB, stale_after=timedelta(days=14), grace=timedelta(0), high=1, low=1)


def history_of(inputs, every=HOUR, shared=0, **more):
    """Each version has 1 GiB, of which all have `shared` bytes in common. Each run takes a minute."""
    numbers = sorted({*inputs, *(span.version for span in more.get("pins", ()))})
    everyone = sum(1 << n for n in numbers)
    parts = {n: [Part(1 << n, GIB - shared, GIB - shared), Part(everyone, shared, shared)] for n in numbers}
    versions = {n: Version(1, n, Shape(1 << n, 0, parts[n])) for n in numbers}
    times = [START + n * every for n in range(len(inputs))]
    runs = [Run(at, (number,), at, at + 60) for at, number in zip(times, inputs, strict=True)]
    return History(START, times[-1] + HOUR, versions, runs, policies=[(START, POLICY)], **more)


def replayed(history, **changes):
    return Replayer(history).replay(replace(POLICY, **changes))


def advice_on(history, capacities=(), stale_afters=(), **changes):
    policy = replace(POLICY, **changes)
    history.policies = [(START, policy)]
    return advise(history, Replayer(history).replay(policy), policy, capacities, stale_afters)


def test_shared_files_are_stored_and_fetched_once():
    outcome = replayed(history_of([1, 2, 3] * 4, shared=GIB // 2))
    assert (outcome.hits, outcome.fetched_bytes, outcome.peak_bytes) == (9, 2 * GIB, 2 * GIB)
    assert replayed(history_of([1, 2, 3] * 4)).hits == 0


def test_a_pin_takes_its_space_for_as_long_as_it_lasts():
    assert replayed(history_of([1, 2] * 4)).hits == 6
    assert replayed(history_of([1, 2] * 4, pins=[Span(START - HOUR, math.inf, 3)])).hits == 0
    assert replayed(history_of([1, 2] * 4, pins=[Span(START - HOUR, START + 3.5 * HOUR, 3)])).hits == 3


@pytest.mark.parametrize("protection", ["grace", "lease"])
def test_a_run_waits_for_room_until_the_other_version_may_go(protection):
    history = history_of([1, 2])
    if protection == "lease":
        history.runs[0] = history.runs[0]._replace(ended=START + 5 * HOUR)
    outcome = replayed(history, capacity=GIB, grace=timedelta(hours=5 if protection == "grace" else 0))
    assert outcome.waited_seconds == pytest.approx(4 * HOUR, abs=120)
    assert outcome.unserved_runs == 0


def test_runs_go_without_data_if_it_can_never_fit_or_a_pin_leaves_no_room():
    assert replayed(history_of([1, 1]), capacity=GIB // 2).unserved_runs == 2
    assert replayed(history_of([1], pins=[Span(START - HOUR, math.inf, 2)]), capacity=GIB).unserved_runs == 1


def test_a_run_that_found_no_room_gets_its_data_on_a_larger_cache_but_one_whose_source_failed_does_not():
    history = history_of([1, 2])
    history.runs = [run._replace(got_data=None, ended=run.started + 3) for run in history.runs]
    history.versions[1].fills = [Fill(START, START + 2, START + 2, 0, failed=True)]
    history.versions[2].fills = [Fill(START + HOUR, START + HOUR, START + HOUR + 2, 0, failed=True)]

    assert replayed(history, capacity=GIB // 2).unserved_runs == 2
    assert (replayed(history).unserved_runs, replayed(history).fetched_bytes) == (1, GIB)


def test_a_fill_takes_as_long_as_it_did_and_runs_that_join_it_miss():
    history = history_of([1, 1, 1])
    history.versions[1].fills = [Fill(START, START, START + 1.5 * HOUR, GIB)]
    outcome = replayed(history)
    assert (outcome.hits, outcome.waited_seconds, outcome.fetched_bytes) == (1, 2 * HOUR, GIB)


def test_an_eviction_that_someone_asked_for_happens_at_any_capacity():
    assert replayed(history_of([1, 1], removals=[Moment(START + 600, 1)]), capacity=100 * GIB).hits == 0


def test_what_happened_before_the_period_fills_the_cache_and_is_not_counted():
    history = history_of([1, 2, 1, 2])
    history.since = START + 2 * HOUR
    assert replayed(history) == Outcome(hits=2, peak_bytes=2 * GIB, peak_ever_bytes=2 * GIB)


@pytest.mark.parametrize("seed", range(10))
def test_showing_the_planner_only_the_oldest_items_changes_no_decision(monkeypatch, seed):
    rng = random.Random(seed)
    versions = {n: Version(1 + n % 2, n % 5, Shape(1 << n, 0)) for n in range(1, 21)}
    for _ in range(60):
        holders = rng.sample(range(rng.choice([1, 2]), 21, 2), rng.choice([1, 1, 2, 4]))
        part = Part(sum(1 << n for n in holders), size := rng.randint(1, 9) * GIB, size)
        for n in holders:
            versions[n].shape.parts.append(part)
    times = sorted(START + rng.random() * 10 * DAY for _ in range(150))
    runs = [Run(at, tuple(rng.sample(range(1, 21), rng.randint(1, 2))), at, at + rng.random() * HOUR) for at in times]
    history = History(START, times[-1], versions, runs, pins=[Span(START, START + 4 * DAY, 3)])
    policy = {"capacity": 190 * GIB, "high": 0.9, "low": 0.7, "quotas": {1: 110 * GIB} if seed % 2 else {}}
    policy |= {"grace": timedelta(minutes=30), "stale_after": timedelta(days=2)}
    outcome = replayed(history, **policy)

    monkeypatch.setattr(Contents, "_oldest", lambda self, *_: (list(self._cached), 0))

    assert replayed(history, **policy) == outcome
    assert outcome.hits < replayed(history, **policy | {"capacity": 1000 * GIB, "quotas": {}}).hits


@pytest.mark.parametrize(
    ("capacity", "action", "text"),
    [
        (2, "grow", "Raise the capacity to 4.0 GiB. The hit rate would have been 90% instead of 0%"),
        (4, "keep", "Keep the capacity at 4.0 GiB. More space would have made little difference."),
        (40, "shrink", "A capacity of 4.0 GiB would be enough."),
    ],
)
def test_the_recommendation_is_the_least_capacity_that_does_as_well_as_any(capacity, action, text):
    advice = advice_on(history_of([1, 2, 3, 4] * 10, every=6 * HOUR), capacity=capacity * GIB)
    assert advice["working_set_bytes"] == advice["recommended"]["capacity_bytes"] == 4 * GIB
    assert advice["recommended"]["action"] == action
    assert advice["recommendation"].startswith(text)


def test_a_longer_stale_after_is_recommended_when_space_is_not_what_lacks():
    history = history_of([1, 2] * 12, every=10 * DAY)
    advice = advice_on(history, stale_afters=[7 * DAY, 28 * DAY, 56 * DAY])
    assert [point["hits"] for point in advice["stale_after_curve"]] == [0, 22, 22]
    assert advice["recommendation"].startswith("Keep the capacity, and set stale-after to 28 d.")


def test_keeping_the_capacity_is_not_called_enough_when_no_capacity_tried_served_every_run():
    advice = advice_on(history_of([1] * 30, every=DAY), capacities=[GIB // 4], capacity=GIB // 2)
    assert "30 runs would still have had no data" in advice["recommendation"]


@pytest.mark.parametrize(("runs", "every"), [(19, DAY), (120, HOUR)])
def test_too_little_history_gives_figures_but_no_recommendation(runs, every):
    advice = advice_on(history_of([1] * runs, every))
    assert not advice["enough_history"]
    assert advice["recommendation"].startswith("There is too little history")
    assert advice["curve"][-1]["hits"]


def test_advice_names_only_the_figures_that_differ():
    history = history_of([1, 2, 3, 4] * 10, every=6 * HOUR)
    assert advice_on(history, capacity=40 * GIB)["recommendation"] == (
        "A capacity of 4.0 GiB would be enough. The hit rate, lake traffic and waiting would have been the same."
    )
    history = history_of([1, 2] * 12, every=DAY, shared=GIB - 1)
    text = advice_on(history, capacities=[2 * GIB], capacity=GIB)["recommendation"]
    assert text == "Raise the capacity to 2.0 GiB. The hit rate would have been 91% instead of 0%."
