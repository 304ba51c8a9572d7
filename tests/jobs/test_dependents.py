"""What deleting or unsharing a dataset does to the things that depend on it."""

from importlib import import_module

import pytest
from django.apps import apps

from caching.errors import WarmsetError
from hub.actions import deletion
from hub.actions.access import sharing, teams
from hub.actions.caches import pins, rules
from hub.actions.catalog import pushes, tags
from hub.actions.runs import experiments, runs, sweeps
from hub.models import Binding, Pin, Version
from hub.reads import health
from tests.harness.visitors import Visitor, visitor_in


def bound(world, user, name, **data):
    experiments.bind(user, name, data, "local")
    world.work()


def assert_refused_until_bound_again(user, name, cause):
    for use in (
        lambda: runs.start_run(user, data={}, experiment=name),
        lambda: experiments.clone(user, name, f"{name}-copy", {}),
        lambda: sweeps.sweep(user, name, {"val": ["default/data"]}),
    ):
        with pytest.raises(WarmsetError, match=f"Alias train of {name} is missing.*{cause}"):
            use()
    (listed,) = Visitor(user).api("experiments/")["results"]
    assert (listed["state"], cause in listed["missing"]["train"]) == ("missing", True)
    assert f"Experiment {name} cannot run" in [concern.title for concern in health.concerns(user, [])]
    assert runs.start_run(user, data={"train": "default/data"}, experiment=name), "it is named on purpose"
    experiments.bind(user, name, {"train": "default/data"})
    assert runs.start_run(user, data={}, experiment=name).run.inputs.count() == 1
    assert list(health.concerns(user, [])) == []


@pytest.mark.parametrize("which", ["", "@gold"])
def test_a_new_dataset_of_the_same_name_is_never_used_silently(world, which):
    tags.tag_version(world.admin, world.version({"a": b"old"}), "gold")
    bound(world, world.admin, "default/plan", train=f"default/data{which}")
    deletion.delete_dataset(world.admin, "default/data")
    tags.tag_version(world.admin, world.version({"a": b"new"}), "gold")
    assert_refused_until_bound_again(world.admin, "default/plan", "was then deleted")


@pytest.mark.parametrize("audience", ["guests", "everyone"])
def test_a_binding_stays_missing_when_the_dataset_is_shared_again(world, audience):
    guest = visitor_in(world, "guests")
    world.version({"a": b"a"})
    sharing.share(world.admin, "default/data", audience)
    bound(world, guest.user, "guests/plan", train="default/data")
    bound(world, world.admin, "default/own", train="default/data")
    reply = visitor_in(world, "default", "owner").api("datasets/unshare/", {"dataset": "default/data"})
    assert [line.split(".")[0] for line in reply["dependents"]] == ["1 binding that you may not see"]
    assert Binding.objects.get(experiment__name="own").missing == ""
    for text in (guest.page(f"/experiments/{tail}") for tail in ("", "guests/plan/", "guests/plan/bind/?alias=train")):
        assert "default/data" not in text
    assert "stopped sharing it" in guest.page("/experiments/guests/plan/")
    sharing.share(world.admin, "default/data", audience)
    assert_refused_until_bound_again(guest.user, "guests/plan", "stopped sharing")


@pytest.mark.parametrize(
    ("audience", "told"), [("guests", "Team guests can still read"), ("everyone", "default, guests.")]
)
def test_a_team_that_can_still_read_keeps_its_bindings_and_is_named(world, audience, told):
    guest, admin = visitor_in(world, "guests"), Visitor(world.admin)
    world.version({"a": b"a"})
    for each in ("guests", "everyone"):
        sharing.share(world.admin, "default/data", each)
    bound(world, guest.user, "guests/plan", train="default/data")
    assert told in admin.page(f"/datasets/default/data/unshare/?with={audience}")
    reply = admin.api("datasets/unshare/", {"dataset": "default/data", "audience": audience})
    assert (told in reply["readers"], reply["dependents"]) == (True, [])
    assert runs.start_run(guest.user, data={}, experiment="guests/plan")


def test_deleting_a_version_breaks_only_the_bindings_that_named_it(world):
    first, second = world.version({"a": b"1"}), world.version({"a": b"2"})
    digest = tags.tag_version(world.admin, second, "gold").digest
    refs = {"first": first, "second": second, "tag": "default/data@gold", "digest": f"default/data@{digest}"}
    bound(world, world.admin, "default/plan", latest="default/data", **refs)
    told = Visitor(world.admin).api("versions/delete/", {"ref": second})["dependents"]
    assert told[-1] == "Experiment default/plan has latest=default/data. Its later runs read another version."
    assert len(told) == 4
    assert set(Binding.objects.exclude(missing="").values_list("alias", flat=True)) == {"second", "tag", "digest"}


def test_the_list_names_what_the_viewer_may_see_and_counts_the_rest(world):
    owner, guest = visitor_in(world, "default", "owner"), visitor_in(world, "guests")
    ref = world.version({"a": b"a", "b": b"b"}, follow="1d")
    world.add_cache("hidden-cache", "hidden-cluster")
    teams.grant_cluster(world.admin, "hidden-cluster", "guests")
    sharing.share(world.admin, "default/data", "guests")
    for user, team, name, cluster in (
        (owner.user, "default", "own", "local"),
        (guest.user, "guests", "hidden", "hidden-cluster"),
    ):
        experiments.bind(user, f"{team}/{name}-plan", {"train": ref}, cluster)
        pins.pin(user, ref, cluster=cluster)
        rules.add(user, "default/data", [cluster])
        runs.start_run(user, data={}, experiment=f"{team}/{name}-plan")
        pushes.start_subset(user, ref, f"{team}/{name}-part", {}, keep=["a"], remove=[])
        world.work()
    text = owner.page("/datasets/default/data/delete/")
    for named in ("default/own-plan has train=", "pinned by default-owner on local", "the rule for @latest first"):
        assert named in text
    for named in ("default/own-part@v1 was made", "The dataset follows", "shared with team guests", "holds a lease"):
        assert named in text
    for counted in ("1 binding", "2 pins", "1 active run", "1 derived version"):
        assert f"{counted} that you may not see" in text
    assert "hidden-" not in text.partition("What depends on it")[2]
    assert "guests-member" not in text

    refusal = owner.api("datasets/delete/", {"dataset": "default/data"}, 409)
    assert f"warmset runs --leasing {ref}" in refusal["detail"]
    assert not Binding.objects.exclude(missing="").exists(), "a refused deletion changes nothing"
    assert not Version.objects.exclude(deleted_at=None).exists()


def test_an_upgrade_marks_the_bindings_of_datasets_that_were_deleted_before(world):
    bound(
        world, world.admin, "default/plan", train=world.version({"a": b"a"}), val=world.version({"b": b""}, "default/b")
    )
    deletion.delete_dataset(world.admin, "default/data")
    Binding.objects.update(missing="")
    import_module("hub.migrations.0014_experiment_states").mark_bindings_of_deleted_datasets(apps, None)
    assert dict(Binding.objects.values_list("alias", "missing")) == {"train": "deleted", "val": ""}


def test_a_rule_that_pins_nothing_is_listed_as_removed_or_only_counted(world):
    world.ready({"a": b"a"})
    world.add_cache("hidden-cache", "hidden-cluster")
    owner = visitor_in(world, "default", "owner")
    rules.add(world.admin, "default/data", ["local", "hidden-cluster"])
    world.work()
    Pin.objects.all().delete()  # As when the rules have stopped.
    text = owner.page("/datasets/default/data/delete/")
    for said in ("keeps @latest warm on local", "It is removed.", "1 rule that you may not see"):
        assert said in text
    assert ("hidden-" in text, "disabled" in text) == (False, False)
