"""Several nodes of a run write one output, and finish in each order that matters."""

import hashlib
from datetime import timedelta
from importlib import import_module

import pytest
from django.apps import apps
from django.utils import timezone

from caching.errors import WarmsetError
from hub.actions import periodic
from hub.actions.access import people, sharing, teams
from hub.actions.catalog import pushes
from hub.actions.registry import STEPS
from hub.actions.runs import ending, outputs, runs
from hub.jobs import running
from hub.models import Dataset, Descent, Push, Run, RunOutput, Version
from hub.reads import lineage

MADE = "default/made"


def join(world, **options):
    return runs.start_run(world.admin, **{"data": {}, "outputs": {"o": MADE}, "key": "job", **options})


def succeed(world, node, files, dataset=MADE):
    push = pushes.open_push(world.admin, dataset)
    hashes = {path: hashlib.sha256(data).hexdigest() for path, data in files.items()}
    pushes.add_page(push, 0, [{"path": p, "size": len(files[p]), "sha256": hashes[p]} for p in files])
    pushes.add_contents(push, [(hashes[path], data) for path, data in files.items()])
    ending.submit_outputs(world.admin, node.run_id, node.id, {"o": {"push": push.id, "pages": 1}})


def published(world):
    world.work()
    return [[entry.path for entry in v.entries()] for v in Version.objects.filter(dataset__name="made").order_by("id")]


def test_with_a_node_count_publishing_waits_for_a_node_that_has_not_even_started(world):
    succeed(world, first := join(world, nodes=2), {"a": b"a", "common": b"c"})
    assert (published(world), Run.objects.get().state) == ([], "running")
    succeed(world, second := join(world, nodes=2), {"b": b"b", "common": b"c"})
    assert (published(world), second.run_id, Push.objects.count()) == ([["a", "b", "common"]], first.run_id, 0)
    assert RunOutput.objects.get().placement.is_ready
    assert join(world, nodes=2).run_id != first.run_id, "the same job, run again"


@pytest.mark.parametrize("a_worker_looks", [True, False])
def test_without_a_node_count_publishing_waits_briefly_for_nodes_and_refuses_a_straggler(world, a_worker_looks):
    succeed(world, join(world), {"a": b"a"})
    assert published(world) == []
    late = join(world)
    Run.objects.update(started_at=timezone.now() - outputs.WAIT_FOR_NODES)
    assert not (a_worker_looks and published(world))
    assert RunOutput.objects.get().state == "waiting"
    succeed(world, late, {"b": b"b"})
    assert published(world) == [["a", "b"]]
    with pytest.raises(WarmsetError, match="has published without this node"):
        join(world)


@pytest.mark.parametrize("fails_first", [True, False])
def test_one_failed_node_publishes_nothing(world, fails_first):
    first = join(world, nodes=2)
    ending.finish(world.admin, first.run_id, exit_code=3) if fails_first else succeed(world, first, {"a": b"a"})
    second = join(world, nodes=2)
    if fails_first:
        with pytest.raises(WarmsetError, match=r"Another node of run \d+ has failed"):
            succeed(world, second, {"a": b"a"})
    ending.finish(world.admin, first.run_id, exit_code=3)
    assert (published(world), RunOutput.objects.get().state) == ([], "dropped")
    with pytest.raises(WarmsetError, match="has failed"):
        succeed(world, first if fails_first else second, {"a": b"a"})


def test_nodes_that_disagree_publish_nothing_until_one_corrects_its_files(world):
    nodes = [join(world, nodes=2) for _ in range(2)]
    for node in nodes:
        succeed(world, node, {"part": b"%d" % node.id})
    assert (published(world), RunOutput.objects.get().job.error["code"]) == ([], "nodes_disagree")
    succeed(world, nodes[1], {"part-2": b"2"})
    assert published(world) == [["part", "part-2"]]
    with pytest.raises(WarmsetError, match="has published without these files"):
        succeed(world, nodes[1], {"too late": b"2"})
    assert len(published(world)) == 1


def test_a_nodes_output_outlasts_the_life_of_a_push_while_another_node_may_resume(world):
    nodes = [join(world, nodes=2) for _ in range(2)]
    succeed(world, nodes[0], {"a": b"a"})
    pushes.open_push(world.admin, MADE)
    Run.objects.update(state="lost")
    Push.objects.update(touched_at=timezone.now() - 2 * pushes.LIFETIME)
    pushes.expire_pushes()
    assert Push.objects.count() == 1
    succeed(world, nodes[1], {"b": b"b"})
    assert published(world) == [["a", "b"]]


def test_a_stage_inside_a_job_has_the_jobs_inputs_as_parents(world):
    ref = world.version({"a": b"a"})
    job = runs.start_run(world.admin, data={"train": "default/data"})
    world.version({"a": b"newer"})
    for data in ({}, {"other": "DEFAULT/data@latest"}):
        inner = join(world, key="", within=job.run_id, data=data).run
        assert (inner.id != job.run_id, [item.version.ref for item in inner.inputs.all()]) == (True, [ref])


def test_a_worker_that_dies_while_publishing_makes_one_version(world):
    succeed(world, join(world, key=""), {"a": b"a"})
    displaced = world.work_until("output")
    world.give_up_on_workers()
    world.work()
    running.run(STEPS, displaced)
    assert published(world) == [["a"]]


def test_lineage_outlasts_the_history_of_runs_and_names_nothing_private(world):
    teams.add_team(world.admin, "other")
    secret, plain = world.version({"a": b"a"}, "other/secret"), world.version({"b": b"b"})
    succeed(world, join(world, key="", data={"a": secret, "b": plain}), {"c": b"c"})
    world.work()
    pushes.start_subset(world.admin, MADE, "other/part", {}, keep=["c"], remove=[])
    world.work()
    Run.objects.update(finished_at=timezone.now() - timedelta(days=9999))
    periodic.forget_old_rows()
    member, made = people.add_user(world.admin, "member", "default", "member")[0], Dataset.objects.resolve(MADE)
    seen = lineage.around(member, made, 5)
    assert [(edge.parent.ref, edge.run) for edge in seen.edges] == [(plain, None)]
    assert (lineage.hidden_parents(member, made), lineage.made_by(member, made)) == (1, [])
    sharing.share(world.admin, "other/secret", "default")
    teams.grant_cluster(world.admin, "local", "default")
    assert lineage.made_by(member, made) == [Run.objects.get()]
    whole, near = (lineage.around(world.admin, Dataset.objects.resolve(plain), depth) for depth in (2, 1))
    assert ([v.ref for v in whole.levels], whole.complete) == ([plain, made.ref, "other/part@v1"], True)
    assert (len(near.edges), near.complete) == (1, False)


def test_subsets_of_an_earlier_release_get_their_parents(world):
    pushes.start_subset(world.admin, ref := world.version({"a": b"a", "b": b"b"}), MADE, {}, keep=["a"], remove=[])
    world.work()
    Descent.objects.all().delete()
    import_module("hub.migrations.0004_subset_lineage").record_subsets(apps, None)
    assert [(row.version.ref, row.parent.ref) for row in Descent.objects.all()] == [(f"{MADE}@v1", ref)]
