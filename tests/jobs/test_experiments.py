"""Renaming and archiving experiments, and the defaults of their forms."""

import re

import pytest

from caching.errors import WarmsetError
from hub.actions import deletion, undeletion
from hub.actions.caches import caches
from hub.actions.runs import experiments, runs, sweeps
from hub.models import AuditEntry, Binding, Cache, Experiment
from tests.harness.forms import Form
from tests.harness.visitors import Visitor


@pytest.fixture
def ref(world):
    ref = world.ready({"a": b"a"}).version.ref
    experiments.bind(world.admin, "default/first", {"train": ref})
    return ref


def start(world, name, **options):
    return runs.start_run(world.admin, data={}, experiment=name, **options).run


def test_runs_sweeps_and_links_find_a_renamed_experiment_by_every_old_name(world, ref):
    run = start(world, "default/first", key="job")
    experiments.rename(world.admin, "default/first", "second")
    experiments.rename(world.admin, "default/FIRST", "default/third")
    assert start(world, "default/first", key="job") == run, "a late node joins"
    assert start(world, "default/second").inputs.get().version.ref == ref
    assert [each.full_name for each in Experiment.objects.all()] == ["default/third"]
    admin = Visitor(world.admin)
    assert "<title>default/third" in admin.page("/experiments/default/first/")
    assert len(admin.api("runs/?experiment=default/first")["results"]) == 2
    assert list(sweeps.sweep(world.admin, "default/first", {"val": [ref]})[0].placements) == ["train", "val"]
    was = AuditEntry.objects.filter(action="experiment.rename").values_list("details__was", flat=True)
    assert sorted(was) == ["default/first", "default/second"]


def test_an_old_name_is_not_given_to_another_experiment_until_it_is_freed(world, ref):
    experiments.bind(world.admin, "default/other", {"val": ref})
    experiments.rename(world.admin, "default/first", "second")
    for take in (
        lambda: experiments.bind(world.admin, "default/first", {"new": ref}),
        lambda: experiments.clone(world.admin, "default/other", "default/first", {}),
        lambda: experiments.rename(world.admin, "default/other", "first"),
    ):
        with pytest.raises(WarmsetError, match=r"was renamed to default/second.*--free-old-names"):
            take()
    experiments.rename(world.admin, "default/second", "second", free_old_names=True)
    assert experiments.bind(world.admin, "default/first", {"new": ref}).name == "first"
    assert Experiment.objects.get(name="second").bindings.get().alias == "train"


def test_a_rename_can_be_repeated_and_undone_and_refuses_a_bad_name(world, ref):
    experiments.bind(world.admin, "default/other", {})
    for new, cause in (("OTHER", "exists already"), ("elsewhere/x", "stays in its team"), ("a b", "not a valid")):
        with pytest.raises(WarmsetError, match=cause):
            experiments.rename(world.admin, "default/first", new)
    for new in ("second", "second", "first"):
        renamed = experiments.rename(world.admin, "default/first", new)
    assert (renamed.name, [old.name for old in renamed.former_names.all()]) == ("first", ["second"])


def test_an_archived_experiment_takes_no_new_run_but_its_submitted_jobs_go_on(world, ref):
    admin, submitted = Visitor(world.admin), start(world, "default/first", key="job")
    for _ in range(2):
        assert admin.api("experiments/archive/", {"name": "default/first"})["archived_at"]
    assert AuditEntry.objects.filter(action="experiment.archive").count() == 1
    assert admin.api("experiments/")["results"] == []
    assert len(admin.api("experiments/?archived=true")["results"]) == 1
    assert admin.api("runs/", {"experiment": "default/first"}, 409)["code"] == "experiment_archived"
    assert admin.api("experiments/", {"name": "default/first", "data": {}}, 409)["code"] == "experiment_archived"
    assert start(world, "default/first", key="job") == submitted
    assert start(world, None, like=submitted.id, within=submitted.id) == submitted
    stage = runs.start_run(
        world.admin, data={}, outputs={"o": "default/o"}, experiment="default/first", within=submitted.id
    )
    assert stage.run.experiment == submitted.experiment
    assert not experiments.clone(world.admin, "default/first", "default/copy", {}).archived_at
    admin.api("experiments/unarchive/", {"name": "default/first"})
    assert admin.api("runs/", {"experiment": "default/first"})["state"] == "running"


def test_an_answer_about_one_binding_does_not_replace_another(world, ref):
    admin, other = Visitor(world.admin), world.version({"b": b"b"})
    experiment = experiments.bind(world.admin, "default/first", {"val": ref})
    ids = dict(experiment.bindings.values_list("alias", "id"))
    form = {"alias": "VAL", "ref": other, "cluster": "local", f"replace_{ids['train']}": "on"}
    assert "val is bound already" in admin.page("/experiments/default/first/bind/", form, 409)
    assert set(experiment.bindings.values_list("ref", flat=True)) == {ref}


def test_forms_offer_a_cluster_whose_cache_is_up_and_has_the_version(world, ref):
    def offered(address):
        return re.search(r'name="cluster".*?value="(\w+)" selected', admin.page(address))[1]

    admin = Visitor(world.admin)
    caches.add_cluster(world.admin, "bare")
    world.add_cache("empty", "cold")
    experiments.bind(world.admin, "default/lost", {}, "bare")
    assert offered("/experiments/new/") == offered("/experiments/default/lost/clone/") == "cold"
    assert offered(f"/experiments/new/?ref={ref}") == offered("/experiments/default/first/bind/") == "local"
    assert "bare (no cache)" in admin.page("/experiments/new/")
    Cache.objects.filter(name="empty").update(health="down")
    assert offered("/experiments/new/") == "local"


def test_clone_offers_a_name_that_no_experiment_has_or_had(world, ref):
    admin, longest = Visitor(world.admin), "x" * 64

    def clone(name):
        form = Form(admin.page(f"/experiments/default/{name}/clone/")).values()
        admin.page(f"/experiments/default/{name}/clone/", form)
        return form["name"]

    assert [clone("first"), clone("first")] == ["first-copy", "first-copy-2"]
    experiments.rename(world.admin, "default/first-copy", "FIRST-copy-3")
    assert clone("first") == "first-copy-4"
    experiments.bind(world.admin, f"default/{longest}", {"train": ref})
    assert [clone(longest), clone(longest)] == [f"{longest[:59]}-copy", f"{longest[:57]}-copy-2"]


def test_once_a_name_is_reused_undelete_mends_only_the_bindings_that_name_the_restored_version(world, ref):
    experiments.bind(world.admin, "default/first", {"latest": "default/data"})
    world.work()
    deletion.delete_dataset(world.admin, "default/data")
    world.work()
    world.version({"b": b"b"})
    undeletion.undelete(world.admin, "default/data")
    assert dict(Binding.objects.values_list("alias", "missing")) == {"train": "", "latest": "deleted"}
