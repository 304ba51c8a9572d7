"""Nodes of a run that fail and are retried, in each order that matters, and the limits on a run's size."""

import hashlib
import os
from datetime import timedelta
from importlib import import_module

import pytest
from django.apps import apps
from django.db import connection
from django.db.models import F
from django.db.models.signals import post_init
from django.utils import timezone

from caching.errors import WarmsetError
from caching.store.contents import PART_BYTES
from hub import redaction, storage
from hub.actions.access import tokens
from hub.actions.catalog import pushes, store_gc
from hub.actions.runs import ending, experiments, outputs, runs
from hub.models import Node, Push, Run, RunOutput
from tests.harness.clock import Clock
from tests.jobs.test_outputs import MADE, join, published, succeed


def later(**period):
    """Let time pass for every run."""
    shift = timedelta(**period)
    Run.objects.update(**{n: F(n) - shift for n in ("started_at", "finished_at", "retried_at", "takeover_at")})
    Node.objects.update(**{n: F(n) - shift for n in ("joined_at", "seen_at", "finished_at")})
    ending.finish_taken_over()


def fail(world, node):
    ending.finish(world.admin, node.run_id, exit_code=3, node=node.id)


def beat(world, node, named=True):
    runs.heartbeat(world.admin, node.run_id, node.id if named else None)


def refusal(action, *arguments, **options):
    with pytest.raises(WarmsetError) as caught:
        action(*arguments, **options)
    return caught.value.code


@pytest.fixture
def post(world, client):
    headers = {"Authorization": f"Bearer {tokens.create_token(world.admin, '')[1]}"}

    def send(route, **body):
        once = {"Idempotency-Key": os.urandom(8).hex()}
        return client.post(
            f"/api/v1/{route}", body, "application/json", headers=headers | once, SERVER_NAME="localhost"
        )

    return send


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize("deaths", [1, 3])
def test_a_retry_takes_over_from_nodes_that_stay_silent(world, monkeypatch, named, deaths):
    Clock(monkeypatch)  # A slow machine does not move it.
    for _ in range(deaths + 1):
        node = join(world)
        later(seconds=61)
        beat(world, node, named)
    succeed(world, node, {"new": b""})
    later(seconds=11)
    assert published(world) == [], "the others may only be slow to answer"
    later(seconds=5 if named else 600)
    assert (published(world), Run.objects.get().state, Run.objects.get().node_count) == ([["new"]], "succeeded", 1)


@pytest.mark.parametrize("named", [True, False])
def test_a_node_that_died_beside_another_is_not_taken_for_an_earlier_attempt(world, named):
    nodes = [join(world), join(world)]
    later(seconds=61)
    for node in nodes:
        beat(world, node, named)
    succeed(world, nodes[1], {"half": b""})
    later(hours=1)
    assert published(world) == []


def test_a_node_that_answers_in_time_keeps_its_place(world):
    slow, quick = join(world), join(world)
    succeed(world, quick, {"b": b""})
    beat(world, slow)
    later(hours=1)
    succeed(world, slow, {"a": b""})
    assert published(world) == [["a", "b"]]


def test_the_report_of_a_kill_may_arrive_after_the_retry_has_joined(world, post):
    killed = join(world)
    later(seconds=20)
    retry = join(world)
    assert post(f"runs/{killed.run_id}/finish/", node=killed.id, exit_code=137, seconds_ago=10).status_code == 200
    succeed(world, retry, {"new": b""})
    assert published(world) == [["new"]]


@pytest.mark.parametrize("vanishes", [True, False])
def test_a_new_pod_with_another_host_name_is_a_retry(world, vanishes):
    beat(world, first := join(world, host="job-x7k2p"))
    if not vanishes:
        fail(world, first)
    succeed(world, join(world, host="job-m4q9z"), {"new": b""})
    later(seconds=16)
    assert published(world) == [["new"]]


def test_ranks_that_must_all_run_again_may_come_one_after_another(world):
    first, _ = (join(world, nodes=2, rank=rank) for rank in "01")
    fail(world, first)
    Run.objects.update(state="lost", finished_at=timezone.now())
    for rank in "01":
        succeed(world, join(world, nodes=2, rank=rank), {rank: b""})
    assert published(world) == [["0", "1"]]


def test_a_full_run_refuses_one_more_node_until_its_own_are_silent(world):
    beat(world, first := join(world, nodes=1))
    assert refusal(join, world, nodes=1) == "key_in_use"
    later(seconds=16)
    assert join(world, nodes=1).run_id != first.run_id


@pytest.mark.parametrize("nodes", [2, None])
@pytest.mark.parametrize("again", ["1", "01", "10"])
def test_ranks_are_retried_alone_or_together_in_any_order(world, nodes, again):
    good, bad = (join(world, nodes=nodes, rank=rank) for rank in "01")
    fail(world, bad)
    succeed(world, good, {"old0": b""})
    later(days=2)
    for rank in again:
        assert published(world) == []
        succeed(world, join(world, nodes=nodes, rank=rank, record=runs.provenance_of(git_commit="f" * 40)), {rank: b""})
    later(seconds=11)
    assert published(world) == [["1", "old0"] if again == "1" else ["0", "1"]]
    assert (Run.objects.get().exit_code, Run.objects.get().git_commit) == (0, "f" * 40)


def test_a_rank_that_has_failed_is_not_forgotten_when_another_is_retried(world):
    for node in [join(world, rank=rank) for rank in "01"]:
        fail(world, node)
    succeed(world, join(world, rank="0"), {"a": b""})
    later(seconds=11)
    assert (published(world), RunOutput.objects.get().state) == ([], "dropped")


def test_a_rank_that_has_published_begins_a_new_run_and_a_straggler_is_refused(world):
    succeed(world, first := join(world, rank="0"), {"a": b""})
    later(seconds=11)
    assert published(world) == [["a"]]
    assert refusal(join, world, rank="1") == "key_in_use"
    assert join(world, rank="0").run_id != first.run_id


@pytest.mark.parametrize("rank", ["", "0"])
def test_a_retry_after_the_publishing_has_failed(world, rank):
    succeed(world, join(world, rank=rank), {})
    later(seconds=11)
    assert (published(world), RunOutput.objects.get().state) == ([], "failed")
    succeed(world, join(world, rank=rank), {"a": b""})
    later(seconds=11)
    assert published(world) == [["a"]]


def test_a_slow_node_of_a_retry_is_waited_for(world):
    good, bad = join(world, nodes=2), join(world, nodes=2)
    succeed(world, good, {"old": b""})
    fail(world, bad)
    quick = join(world, nodes=2)
    assert refusal(succeed, world, quick, {"a": b""}) == "gathering"
    for node, path in ((join(world, nodes=2), "b"), (quick, "a")):
        succeed(world, node, {path: b""})
    assert published(world) == [["a", "b"]]


def test_a_nodes_output_stays_after_another_node_has_failed_until_the_job_has_published(world):
    def parts_after_a_month():
        Push.objects.update(touched_at=timezone.now() - timedelta(days=30))
        pushes.expire_pushes()
        return Push.objects.count()

    good, bad = join(world, nodes=2), join(world, nodes=2)
    succeed(world, good, {"old": b""})
    fail(world, bad)
    assert parts_after_a_month() == 1
    succeed(world, join(world, nodes=1), {"new": b""})
    assert (published(world), parts_after_a_month()) == ([["new"]], 0)


def test_a_large_file_that_waits_for_another_node_is_not_collected(world, settings):
    first, data = join(world, nodes=2), bytes(PART_BYTES + 1)
    push, sha256 = pushes.open_push(world.admin, MADE), hashlib.sha256(data).hexdigest()
    pushes.add_page(push, 0, [{"path": "large", "size": len(data), "sha256": sha256}])
    for number, part in enumerate((data[:-1], data[-1:])):
        pushes.add_part(push, sha256, number, part)
    ending.submit_outputs(world.admin, first.run_id, first.id, {"o": {"push": push.id, "pages": 1}})
    for part in storage.store().scan("parts"):
        os.utime(f"{settings.WARMSET.store_url}/v1/{part.key}", (0, 0))
    store_gc.start_collection()
    world.work()
    succeed(world, join(world, nodes=2), {"small": b""})
    assert published(world) == [["large", "small"]]


def test_a_requeued_slurm_job_ends_as_its_last_attempt_did(world):
    job = runs.start_run(world.admin, data={})
    fail(world, runs.start_run(world.admin, data={}, within=job.run_id))
    runs.start_run(world.admin, data={}, within=job.run_id)
    again = [runs.start_run(world.admin, data={}, within=job.run_id, restarts=1) for _ in range(2)]
    for node in (*again, job):
        ending.finish(world.admin, job.run_id, exit_code=0, node=node.id)
    assert (Run.objects.get().state, Run.objects.get().node_count) == ("succeeded", 3)


def test_a_heartbeat_reads_the_same_rows_however_many_nodes_have_joined(world, post):
    def rows_read():
        rows = []

        def note(sender, **_):
            rows.append(sender)

        post_init.connect(note)
        reply = post(f"runs/{first.run_id}/heartbeat/").json()
        post_init.disconnect(note)
        return len(rows), reply

    first = join(world, host="first")
    few, _ = rows_read()
    for number in range(120):
        join(world, host=f"host-{number}")
    many, run = rows_read()
    assert (many, run["nodes"], run["unfinished_nodes"], len(run["hosts"])) == (few, 121, 121, 100)


def test_inputs_are_limited_wherever_they_come_from(world):
    ref, most = world.version({"a": b"a"}), experiments.MAX_ALIASES
    experiments.bind(world.admin, "default/wide", data := {f"a{n}": ref for n in range(most)})
    widest = runs.start_run(world.admin, data={"a0": ref}, experiment="default/wide").run
    assert widest.inputs.count() == most
    for action, arguments in (
        (experiments.bind, {"name": "default/wide", "data": {"more": ref}}),
        (runs.start_run, {"experiment": "default/wide", "data": {"more": ref}}),
        (runs.start_run, {"like": widest.id, "data": {"more": ref}}),
        (runs.start_run, {"data": data | {"more": ref}}),
        (runs.start_run, {"data": {}, "outputs": {f"o{n}": f"{MADE}{n}" for n in range(most + 1)}}),
    ):
        with pytest.raises(WarmsetError, match=f"at most {most}"):
            action(world.admin, **arguments)


@pytest.mark.slow
def test_an_experiment_stored_with_more_aliases_than_the_limit_works_but_cannot_grow(world, post, monkeypatch):
    ref, stored = world.version({"a": b"a"}), experiments.MAX_ALIASES + 5
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(experiments, "MAX_ALIASES", stored)
        experiments.bind(world.admin, "default/wide", {f"a{n}": ref for n in range(stored)})
    assert experiments.bind(world.admin, "default/wide", {"a0": ref}).bindings.count() == stored
    run = post("runs/", experiment="default/wide", data={"a1": ref}).json()
    assert Run.objects.get(id=run["id"]).inputs.count() == stored
    assert runs.start_run(world.admin, data={"a2": ref}, like=run["id"]).run.inputs.count() == stored
    for action, arguments in (
        (experiments.bind, {"name": "default/wide"}),
        (runs.start_run, {"experiment": "default/wide"}),
        (runs.start_run, {"like": run["id"]}),
    ):
        with pytest.raises(WarmsetError, match=f"would have {stored + 1}"):
            action(world.admin, data={"more": ref}, **arguments)


def test_secrets_are_looked_for_outside_the_transaction(post, monkeypatch):
    inside, original = [], redaction.command
    monkeypatch.setattr(redaction, "command", lambda w: inside.append(connection.in_atomic_block) or original(w))
    assert (post("runs/", command=["--token", "hush"]).json()["command"], inside) == (["--token", "***"], [False])


def test_a_run_of_an_earlier_release_gets_its_counts_and_can_still_publish(world):
    nodes = [join(world, host=host) for host in ("a", "b", "a")]
    succeed(world, nodes[0], {"0": b""})
    Run.objects.update(node_count=0, unfinished_nodes=0, hosts=[])
    Node.objects.update(joined_at=None, handed_in=None)
    import_module("hub.migrations.0006_run_attempts").count_nodes(apps, None)
    assert list(Run.objects.values_list("node_count", "unfinished_nodes", "hosts")) == [(3, 2, ["a", "b"])]
    for number in (2, 1):
        succeed(world, nodes[number], {str(number): b""})
    later(seconds=outputs.WAIT_FOR_NODES.seconds + 1)
    assert published(world) == [["0", "1", "2"]]


def test_a_heartbeat_that_waited_for_a_lock_does_not_make_a_dead_node_outlive_its_retry(world, post, monkeypatch):
    dead, retries, heartbeat = join(world), [], runs.heartbeat

    def overtaken(*arguments, **options):
        retries.append(join(world))
        return heartbeat(*arguments, **options)

    monkeypatch.setattr(runs, "heartbeat", overtaken)
    assert post(f"runs/{dead.run_id}/heartbeat/", node=dead.id).status_code == 200
    succeed(world, retries[0], {"new": b""})
    later(seconds=16)
    assert published(world) == [["new"]]
