import random
from datetime import UTC, datetime, timedelta

import pytest

from caching.eviction import forecast, planner
from caching.eviction.planner import CachedItem, Policy, SpaceRequest
from caching.volume.ledger import Ledger
from caching.volume.space import Space

NOW, HOUR = datetime(2031, 1, 1, tzinfo=UTC), timedelta(hours=1)


def cached(*idle_hours, size=100, **facts):
    times = [NOW - hours * HOUR for hours in idle_hours]
    items = [CachedItem(number, 1, at, at, **facts) for number, at in enumerate(times, 1)]
    return [Ledger((item.id,), {1: Space(size, 1)}) for item in items], items


def predict(ledger, items, need=None, **settings):
    policy = Policy(**{"stale_after": 1000 * HOUR, "grace": 10 * HOUR} | settings)
    first = planner.plan(ledger, items, policy, NOW, need)
    return first, forecast.after(first, ledger, items, policy, NOW, need), policy


def hours(following):
    return [(decision.id, (at - NOW) / HOUR) for at, decision in following.later]


def fill(size):
    return SpaceRequest(0, 1, Ledger((), {0: Space(size, 1)}), 0)


@pytest.mark.parametrize("limit", [{"capacity": 240}, {"capacity": 1000, "quotas": {1: 200}}])
def test_what_the_grace_protects_goes_when_it_ends(limit):
    first, following, _ = predict(*cached(20, 9, 5, 2, 1), **limit)
    assert ([d.id for d in first.evict], hours(following), following.over_bytes) == ([1], [(2, 1), (3, 5)], 0)


def test_nothing_follows_on_a_cache_within_its_limits():
    assert predict(*cached(9, 5), capacity=1000)[1] == forecast.Forecast()


@pytest.mark.parametrize(("ages", "capacity", "over"), [((9, 5), 150, 65), ((9, 5), 210, 11), ((9,), 105, 0)])
def test_pins_that_exceed_the_high_watermark_are_reported(ages, capacity, over):
    assert predict(*cached(*ages, pin="pinned"), capacity=capacity)[1] == forecast.Forecast(over_bytes=over)


def test_the_watermarks_follow_a_fill():
    first, following, _ = predict(*cached(30, 20, 4, 3, 2, 1, 1), fill(280), capacity=1000, low=0.7)
    assert (first.evict, [d.id for d in following.soon], following.later) == ([], [1, 2], [])
    assert hours(predict(*cached(4, 3, 2), fill(650), capacity=1000)[1]) == [(1, 6)]


def test_a_fill_that_waits_evicts_when_enough_graces_have_ended():
    first, following, _ = predict(*cached(4, 3, 2), fill(150), capacity=300, high=1, low=1)
    assert (first.verdict, hours(following)) == ("wait", [(1, 7), (2, 7)])


@pytest.mark.parametrize("seed", range(20))
def test_maintenance_evicts_nothing_that_was_not_listed_and_nothing_early(seed):
    chance = random.Random(seed)
    ledger, items = cached(*(9.8 + chance.random() * 0.25 for _ in range(chance.choice([8, 120]))))
    first, following, policy = predict(ledger, items, capacity=chance.randrange(200, 90 * len(items)))
    listed = {d.id: NOW for d in first.evict} | {d.id: at for at, d in following.later}
    at, gone = NOW, set()
    while at < NOW + HOUR / 4:
        left = [group for group in ledger if group.holders[0] not in gone]
        for victim in planner.plan(left, [item for item in items if item.id not in gone], policy, at).evict:
            assert listed[victim.id] <= at
            gone.add(victim.id)
        at += forecast.MAINTENANCE_EVERY * chance.uniform(0.5, 1)
    assert gone
