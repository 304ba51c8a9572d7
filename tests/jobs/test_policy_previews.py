import os
from datetime import timedelta

import pytest
from django.utils import timezone

from hub.actions.access import teams
from hub.actions.caches import pins
from hub.actions.eviction import last_copies
from hub.actions.fills import dry_runs
from hub.actions.maintenance import cycle, policy_previews
from hub.models import AuditEntry, Cache, Job, Placement, Quota, User
from tests.harness.interruptions import before, state_of
from tests.harness.visitors import Visitor


@pytest.fixture
def three(world):
    """Three versions of 104 KiB, the least recently used first."""
    world.configure(capacity="1MB", grace="0s", high_watermark="100%", low_watermark="100%")
    return [world.ready({"a": os.urandom(100_000)}, f"default/d{n}") for n in range(3)]


def finished(world, job):
    world.work()
    job.refresh_from_db()
    return job


def preview(world, **changes):
    return finished(world, cycle.start_prune(world.admin, "local", dry_run=True, **changes))


def apply(world, job):
    return finished(world, policy_previews.start_apply(world.admin, job.id))


def refs(rows):
    return [row["ref"] for row in rows]


def assert_unchanged(job, placements):
    assert (job.args["dry_run"], Cache.objects.get().capacity_bytes) == (True, 10**6)
    assert {state_of(placement) for placement in placements} == {"ready"}


def test_a_quota_is_previewed_and_then_applied_once(world, three):
    seen = preview(world, quota={"team": "default", "size": "250kB"})
    assert (refs(seen.result["evict"]), Quota.objects.count()) == (["default/d0@v1"], 0)
    assert not apply(world, seen).args["dry_run"]
    assert (Quota.objects.get().bytes, list(map(state_of, three))) == (250_000, ["evicted", "ready", "ready"])
    assert apply(world, seen).args["dry_run"]
    assert AuditEntry.objects.filter(action="cache.quota").count() == 1


@pytest.mark.parametrize("moment", ["before the click", "during the checks"])
def test_applying_evicts_nothing_that_was_not_listed(world, three, monkeypatch, moment):
    seen = preview(world, policy={"capacity": "250kB"})

    def pin():
        pins.pin(world.admin, "default/d0")

    pin() if moment == "before the click" else before(monkeypatch, last_copies, "check_safe_to_evict", pin)
    again = apply(world, seen)
    assert_unchanged(again, three)
    assert refs(again.result["evict"]) == ["default/d1@v1"]
    apply(world, again)
    assert list(map(state_of, three)) == ["ready", "evicted", "ready"]


def test_an_old_preview_or_one_of_other_settings_is_only_made_again(world, three):
    seen = preview(world, policy={"capacity": "250kB"})
    Job.objects.update(finished_at=timezone.now() - timedelta(hours=1))
    assert_unchanged(seen := apply(world, seen), three)
    job = policy_previews.start_apply(world.admin, seen.id)
    world.configure(stale_after="9d")
    assert_unchanged(finished(world, job), three)


def test_nothing_is_applied_for_someone_who_is_no_longer_an_administrator(world, three):
    job = policy_previews.start_apply(world.admin, preview(world, policy={"capacity": "250kB"}).id)
    User.objects.update(is_admin=False)
    assert finished(world, job).error["code"] == "forbidden"
    assert_unchanged(job, three)


def test_what_is_listed_for_later_goes_then(world, three):
    seen = preview(world, policy={"capacity": "250kB", "grace": "1h"})
    (row,) = seen.result["later"]
    assert (seen.result["evict"], row["ref"]) == ([], "default/d0@v1")
    assert row["at"] == (three[0].idle_since + timedelta(hours=1)).isoformat()
    assert refs(apply(world, seen).result["later"]) == ["default/d0@v1"]
    assert state_of(three[0]) == "ready"
    world.configure(grace="0s")
    world.run_maintenance()
    assert list(map(state_of, three)) == ["evicted", "ready", "ready"]


def test_a_dry_run_of_a_fill_has_the_watermark_evictions_that_follow_it(world, three):
    world.configure(capacity="450kB", high_watermark="90%", low_watermark="50%")
    ref = world.version({"a": os.urandom(100_000)})
    plan = finished(world, dry_runs.start_preview(world.admin, ref)).result
    assert refs(plan["evict"]) == ["default/d0@v1", "default/d1@v1"]
    world.warm(ref)
    world.work()
    world.run_maintenance()
    assert {each.version.ref for each in Placement.objects.filter(state="evicted")} == set(refs(plan["evict"]))


def test_a_shorter_stale_after_lists_all_that_will_go_stale_and_when(world, three):
    pins.pin(world.admin, "default/d1")
    shown = preview(world, policy={"stale_after": "5m"})
    assert (shown.result["evict"], refs(shown.result["later"])) == ([], ["default/d0@v1", "default/d2@v1"])
    three[0].refresh_from_db()
    assert shown.result["later"][0]["at"] == (three[0].idle_since + timedelta(minutes=5)).isoformat()
    assert shown.args["shown"] == [["Stale after", "5 min"]]
    assert preview(world, policy={"stale_after": "30d"}).result["later"] == []
    assert not apply(world, shown).args["dry_run"]


def test_a_drain_says_that_what_is_held_goes_once_it_is_released(world, three):
    pins.pin(world.admin, "default/d1")
    plan = preview(world, policy={"draining": True}).result
    assert (len(plan["evict"]), plan["over_bytes"]) == (2, plan["evict"][0]["frees_bytes"])


def test_the_overview_shows_what_a_quota_will_evict_first(world, three):
    world.configure(grace="30m")
    teams.add_team(world.admin, "red")
    world.ready({"a": os.urandom(100_000)}, "red/late")
    assert "over its quota" not in Visitor(world.admin).page("/")
    apply(world, preview(world, quota={"team": "red", "size": "10kB"}))
    attention, _, upcoming = Visitor(world.admin).page("/").partition("Next to be evicted")
    assert "Team red is over its quota on local" in attention
    assert "Team red is over its quota on local" in Visitor(world.admin).page("/caches/local/")
    assert upcoming.index("red/late@v1") < upcoming.index("quota") < upcoming.index("default/d0@v1")
