"""Follows and rules. Each test takes the place of the scheduler."""

from datetime import timedelta

import pytest
from django.utils import timezone

from caching.errors import WarmsetError
from caching.io import disk
from hub.actions import deletion
from hub.actions.access import people, teams
from hub.actions.caches import pins, placements, rules
from hub.actions.catalog import follows, imports, tags
from hub.models import AuditEntry, Follow, Job, Pin, Placement, Rule, Tag, Version
from tests.harness.system import write_tree
from tests.harness.visitors import Visitor

NAME = "default/data"


def poll(world):
    Follow.objects.update(due_at=timezone.now())
    follows.start_due()
    world.work()
    return list(Version.objects.order_by("number").filter(deleted_at=None).values_list("number", flat=True))


def held(world):
    rules.apply_due()
    world.work()
    return [(pin.placement.version.number, pin.placement.state) for pin in Pin.objects.exclude(rule=None)]


def test_only_a_change_in_the_source_makes_a_version_or_moves_the_tag(world):
    world.version({"a": b"a"}, follow="1h", tags=["prod"])
    world.version({"by hand": b"b"}, tags=["prod"])
    entries = AuditEntry.objects.count()
    assert (poll(world), poll(world), Tag.objects.get().version.number) == ([1, 2], [1, 2], 2)
    assert (Job.objects.filter(kind="follow").count(), AuditEntry.objects.count()) == (1, entries)
    write_tree(world.folder / "data/0", {"a": b"changed"})
    follows.start_due()
    assert not Job.objects.unfinished().exists(), "it is not due yet"
    assert (poll(world), Tag.objects.get().version.number) == ([1, 2, 3], 3)
    deletion.delete_version(world.admin, f"{NAME}@v3")
    assert poll(world) == [1, 2], "what was deleted does not come back by itself"


def test_a_follow_reports_its_error_and_has_only_its_users_current_rights(world):
    member = people.add_user(world.admin, "member", "default", "member")[0]
    teams.set_source_grant(world.admin, "data", "default", granted=True)
    imports.start_import(member, NAME, str(world.folder / "data/typo"), follow="1h")
    imports.start_import(member, NAME, str(folder := write_tree(world.folder / "data/d", {"a": b"a"})), follow="1h")
    world.work()
    disk.remove_tree(folder)
    assert (poll(world), "Cannot read" in Follow.objects.get().last_error) == ([1], True)
    write_tree(folder, {"b": b"b"})
    teams.set_source_grant(world.admin, "data", "default", granted=False)
    assert (poll(world), "acts for member. No source" in Follow.objects.get().last_error) == ([1], True)
    teams.set_source_grant(world.admin, "data", "default", granted=True)
    assert (poll(world), Follow.objects.get().last_error) == ([1, 2], "")


@pytest.mark.parametrize("stop", [follows.unfollow, deletion.delete_dataset])
def test_a_running_poll_makes_no_version_once_it_is_not_wanted(world, stop):
    world.version({"a": b"a"}, follow="1h")
    write_tree(world.folder / "data/0", {"b": b"b"})
    Follow.objects.update(due_at=timezone.now())
    follows.start_due()
    stop(world.admin, NAME)
    world.work()
    assert (Version.objects.count(), Follow.objects.count()) == (1, 0)


def test_a_rule_follows_its_tag_also_where_only_one_version_fits(world):
    world.configure(capacity="150kB", grace="0s", stale_after="1s", high_watermark="100%", low_watermark="100%")
    first, second = (world.version({"a": bytes([n]) * 100_000}) for n in range(2))
    tags.tag_version(world.admin, first, "prod")
    rules.add(world.admin, f"{NAME}@prod", [])
    assert held(world) == [(1, "ready")]
    Placement.objects.update(last_used_at=timezone.now() - timedelta(days=1))
    world.prune()
    assert held(world) == [(1, "ready")]
    with pytest.raises(WarmsetError, match="A rule keeps"):
        pins.unpin(world.admin, first)
    pins.pin(world.admin, first)
    pins.unpin(world.admin, first)
    tags.tag_version(world.admin, second, "prod")
    assert held(world) == [(2, "ready")]
    with pytest.raises(WarmsetError, match="use `warmset pin`"):
        rules.add(world.admin, first, [])


def test_a_rule_waits_before_trying_a_failed_fill_again_and_ends_with_its_users_access(world):
    member = people.add_user(world.admin, "member", "default", "member")[0]
    teams.grant_cluster(world.admin, "local", "default")
    world.version({"a": b"a"})
    write_tree(world.folder / "data/0", {"a": b"b"})
    rules.add(member, NAME, ["local"])
    world.work()
    write_tree(world.folder / "data/0", {"a": b"a"})
    Rule.objects.update(due_at=timezone.now())
    assert (held(world), "Source changed" in Rule.objects.get().problem) == ([(1, "failed")], True)
    Job.objects.update(finished_at=timezone.now() - timedelta(hours=1))
    Rule.objects.update(due_at=timezone.now())
    assert held(world) == [(1, "ready")]
    people.add_user(world.admin, "member", "default", "viewer")
    world.version({"b": b"b"})
    assert (held(world), "acts for member" in Rule.objects.get().problem) == ([], True)


def test_a_rule_says_that_its_fill_was_cancelled(world):
    ref = world.version({"a": b"a"})
    rules.add(world.admin, "default/data", ["local"])
    assert Visitor(world.admin).api("rules/")["results"][0]["cancelled"] is False
    placements.cancel(world.admin, ref)
    world.work()
    (rule,) = Visitor(world.admin).api("rules/")["results"]
    assert (rule["state"], rule["cancelled"]) == ("failed", True)
