"""A rule, a follow or an experiment that cannot work is shown as such."""

import pytest
from django.utils import timezone

from caching.io import disk
from hub.actions.access import people
from hub.actions.caches import caches, placements, rules
from hub.actions.catalog import follows, tags
from hub.actions.runs import experiments
from hub.models import Follow, Rule
from hub.reads import health
from tests.harness.system import write_tree
from tests.harness.visitors import Visitor, visitor_in

PAGE, TAGGED = "/datasets/default/data/", "default/data@prod"
RULE_FAILS = f"{TAGGED} is not kept warm on local"


@pytest.fixture
def admin(world):
    return Visitor(world.admin)


@pytest.fixture
def ref(world):
    """A version that a rule keeps warm."""
    ref = world.version({"a": b"a"}, tags=["prod"])
    rules.add(world.admin, TAGGED, ["local"])
    world.work()
    return ref


def titles(user):
    return [concern.title for concern in health.concerns(user, [])]


def try_rules():
    Rule.objects.update(due_at=timezone.now())
    rules.apply_due()


def test_a_rule_without_its_tag_needs_attention_until_the_tag_is_back(world, admin, ref):
    assert "is kept warm on local" in admin.page(PAGE)
    tags.untag(world.admin, TAGGED)
    rules.apply_due()
    assert "is not kept warm on local" in admin.page(PAGE)
    assert RULE_FAILS in admin.page("/")
    assert titles(visitor_in(world, "strangers").user) == []
    tags.tag_version(world.admin, ref, "prod")
    rules.apply_due()
    assert ("is kept warm on local" in admin.page(PAGE), titles(world.admin)) == (True, [])


def test_untag_warns_of_the_rules_that_the_caller_may_see(world, admin, ref):
    world.add_cache("far", "hidden")
    rules.add(world.admin, TAGGED, ["hidden"])
    member = visitor_in(world, "default")
    (warning,) = member.api("versions/untag/", {"ref": TAGGED})["warnings"]
    assert f"The rule for {TAGGED} on local" in warning
    tags.tag_version(world.admin, ref, "prod")
    assert warning in member.page(PAGE + "v1/untag/", {"tag": "prod"})
    tags.tag_version(world.admin, ref, "other")
    assert admin.api("versions/untag/", {"ref": "default/data@other"})["warnings"] == []


def test_a_rule_without_a_cache_needs_attention(world, admin, ref):
    caches.remove_cache(world.admin, "local", force=True)
    try_rules()
    assert ("is not kept warm on local" in admin.page(PAGE), titles(world.admin)) == (True, [RULE_FAILS])


def test_a_new_cache_makes_the_failing_rules_of_its_cluster_due(world, ref, stopped_clock):
    caches.remove_cache(world.admin, "local", force=True)
    try_rules()
    world.add_cache("new")
    rules.apply_due()
    assert Rule.objects.get().problem == ""


def test_a_rule_is_not_listed_beside_its_orphan_or_for_a_cancelled_fill(world):
    member, ref = visitor_in(world, "default").user, world.version({"a": b"a"})
    rules.add(member, "default/data", ["local"])
    placements.cancel(world.admin, ref)
    world.work()
    try_rules()
    assert (bool(Rule.objects.get().problem), titles(world.admin)) == (True, [])
    people.add_user(world.admin, member.username, "default", "viewer")
    try_rules()
    assert titles(world.admin) == ["The rule for default/data@latest on local has stopped"]


def test_a_follow_needs_attention_while_its_imports_fail(world, admin):
    def poll():
        Follow.objects.update(due_at=timezone.now())
        follows.start_due()
        world.work()

    world.version({"a": b"a"}, follow="1h")
    disk.remove_tree(world.folder / "data/0")
    poll()
    (concern,) = health.concerns(world.admin, [])
    assert (concern.title, "Cannot read" in concern.detail) == ("default/data fails to follow its source", True)
    assert "Fails to follow" in admin.page(PAGE)
    assert titles(visitor_in(world, "strangers").user) == []
    write_tree(world.folder / "data/0", {"a": b"a"})
    poll()
    assert ("Follows <code" in admin.page(PAGE), titles(world.admin)) == (True, [])


def test_an_experiment_on_a_cluster_with_no_cache_is_unavailable(world, admin):
    experiments.bind(world.admin, "default/plan", {"a": world.ready({"a": b"a"}).version.ref})
    caches.remove_cache(world.admin, "local", force=True)
    assert admin.api("experiments/")["results"][0]["state"] == "unavailable"
    assert titles(world.admin) == ["Experiment default/plan cannot run"]
    world.add_cache("new")
    assert (admin.api("experiments/")["results"][0]["state"], titles(world.admin)) == ("cold", [])
