"""Choosing the time range of the charts, on each page that offers it."""

import re
from datetime import UTC, datetime

import pytest
from django.utils import timezone

from hub.models import Cache, Dataset, Level, Traffic, Usage
from hub.reads.periods import HOUR
from tests.harness.visitors import Visitor

NOW = datetime(2026, 3, 10, 14, 30, tzinfo=UTC)
# Each range's first hour, the title of its first column of traffic, and how many columns it has.
RANGES = {
    "1h": ("2026-03-10T13:00Z", "10 Mar, 13:00 to 14:00 UTC", 2),
    "24h": ("2026-03-09T15:00Z", "09 Mar, 15:00 to 16:00 UTC", 24),
    "7d": ("2026-03-04T00:00Z", "Wed 04 Mar 2026", 7),
    "30d": ("2026-02-09T00:00Z", "Mon 09 Feb 2026", 30),
    "90d": ("2025-12-11T00:00Z", "11 Dec to 14 Dec 2025", 14),
    "1y": ("2025-03-11T00:00Z", "11 Mar to 16 Mar 2025", 53),
}


@pytest.fixture
def visitor(world, monkeypatch):
    """The time stands at `NOW`. The cache fetched 1 KiB in the first hour of each range, and 1 KiB just before it."""
    world.push({"a": b"a"})
    monkeypatch.setattr(timezone, "now", lambda: NOW)
    Cache.objects.update(created_at=NOW.replace(year=2024))
    Level.objects.update(at=NOW.replace(year=2024))
    starts = [datetime.fromisoformat(start) for start, _, _ in RANGES.values()]
    for hour in (*starts, *(start - HOUR for start in starts)):
        Traffic.objects.create(hour=hour, cache=world.cache, fetched_bytes=1024)
        Usage.objects.create(hour=hour, cache=world.cache, dataset=Dataset.objects.get(), fetched_bytes=1024)
    return Visitor(world.admin)


def columns(page, chart):
    """Return what a screen reader says of each column of a chart."""
    return re.findall(rf'<rect class="spot" id="{chart}-\d+"[^>]* aria-label="([^"]*)"', page)


def chosen(page):
    return re.findall(r'<a id="range-(\w+)"[^>]* aria-current', page)


@pytest.mark.parametrize(
    ("address", "default", "total"),
    [
        ("/", "7d", "<dd> {} </dd>"),
        ("/caches/local/", "7d", "{} fetched"),
        ("/datasets/default/data/usage/", "30d", "<dt>Fetched</dt> <dd> {} </dd>"),
    ],
    ids=["overview", "cache", "dataset"],
)
def test_each_range_charts_and_adds_up_exactly_its_own_hours(visitor, address, default, total):
    page = visitor.page(address)
    links = dict(re.findall(r'<a id="range-(\w+)" href="([^"]*)"', page))
    assert (list(links), chosen(page)) == (list(RANGES), [default])
    for shorter_ranges, (name, (_, title, count)) in enumerate(RANGES.items()):
        page = visitor.page(address + links[name])
        traffic = columns(page, "traffic")
        assert (chosen(page), len(traffic), len(columns(page, "hit-rate"))) == ([name], count, count)
        assert traffic[0].startswith(f"{title}. Fetched: 1.0 KiB.")
        assert total.format(f"{1 + 2 * shorter_ranges}.0 KiB") in page
    assert chosen(visitor.page(f"{address}?range=ever")) == [default]


def test_a_caches_space_is_charted_over_the_range_too(visitor):
    for name, title in (("1h", "10 Mar, 13:30 to 13:31 UTC"), ("1y", "11 Mar to 16 Mar 2025")):
        assert columns(visitor.page(f"/caches/local/?range={name}"), "levels")[0].startswith(title)
