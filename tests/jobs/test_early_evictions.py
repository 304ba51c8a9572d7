"""Nothing promises that a version stays until it is stale, while a limit may evict it sooner."""

import pytest

from hub.actions.caches import caches, pins
from hub.models import Cache
from hub.reads import health
from tests.harness.visitors import Visitor, visitor_in
from warmset._cli.placements import _retention
from warmset.results import ListedPlacement

PAGES = ("/placements/", "/caches/local/", "/datasets/default/data/", "/datasets/default/data/versions/")


@pytest.fixture
def ref(world):
    return world.ready({"a": b"a" * 100_000}).version.ref


def stays(visitor):
    """Return the column STAYS of `warmset status`."""
    return {row["ref"]: _retention(ListedPlacement(row)) for row in visitor.api("placements/")["results"]}


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"capacity": "50kB"}, "the cache is over its capacity"),
        ({"capacity": "150kB", "high_watermark": "50%"}, "the cache is above its high watermark"),
        ({"draining": True}, "the cache is being drained"),
    ],
)
def test_a_version_may_go_early_from_a_cache_that_must_shrink(world, ref, change, reason):
    admin = Visitor(world.admin)
    assert (stays(admin)[ref].startswith("until "), "· stale" in admin.page("/placements/")) == (True, True)
    pins.pin(world.admin, ref)
    world.configure(**change)
    assert stays(admin) == {ref: "pinned by admin"}
    assert "may go early" not in admin.page("/placements/")
    assert admin.api("placements/")["results"][0]["may_go_early"] == ""
    pins.unpin(world.admin, ref)
    assert stays(admin) == {ref: f"may go early: {reason}"}
    for text in map(admin.page, PAGES):
        assert (f"may go early: {reason}" in text, "· stale" in text) == (True, False)


def test_only_the_versions_of_a_team_that_is_over_its_quota_may_go_early(world, ref):
    admin, _ = Visitor(world.admin), visitor_in(world, "other")
    other = world.ready({"b": b"b" * 100_000}, "other/data").version.ref
    caches.set_quota(world.admin, "local", "default", "50kB")
    caches.set_quota(world.admin, "local", "other", "150kB")
    found = stays(admin)
    assert (found[ref], found[other].startswith("until ")) == ("may go early: its team is over its quota", True)
    assert admin.page("/placements/").count("may go early") == 1


@pytest.mark.parametrize(("capacity", "news"), [("50kB", "is over its capacity"), ("150kB", "is nearly full")])
def test_a_cache_over_its_capacity_is_not_called_nearly_full(world, ref, capacity, news):
    world.configure(capacity=capacity, high_watermark="50%")
    world.run_maintenance()
    assert f"Cache local {news}" in [each.title for each in health.concerns(world.admin, list(Cache.objects.all()))]
