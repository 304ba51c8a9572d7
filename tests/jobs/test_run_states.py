"""What a run is shown as: waiting, failed with a cause, or ended by a person. And what a cache that is down does."""

from datetime import timedelta

import pytest
from django.db.models import Sum
from django.utils import timezone

from hub.actions.access import sharing
from hub.actions.caches import placements, rules
from hub.actions.maintenance import cycle
from hub.actions.runs import experiments, runs
from hub.models import AuditEntry, Balance, Cache, Job, Run, RunInput, Traffic, Usage
from hub.reads.metrics import HubCollector
from tests.harness.visitors import Visitor, visitor_in


@pytest.fixture
def admin(world):
    return Visitor(world.admin)


def counted():
    """Return the hits, the misses and the traffic avoided, on which both tables must agree."""
    sums = [Sum(name) for name in ("hits", "misses", "saved_bytes")]
    (totals,) = {tuple(model.objects.aggregate(*sums).values()) for model in (Traffic, Usage)}
    return totals


@pytest.mark.parametrize("down", [{"health": "down"}, {"checked_at": timezone.now() - timedelta(hours=1)}])
def test_what_is_on_a_cache_that_is_down_is_unavailable_and_keeps_its_state(world, admin, down):
    ref = world.ready({"a": b"a"}).version.ref
    experiments.bind(world.admin, "default/plan", {"train": ref})
    rules.add(world.admin, "default/data", ["local"])
    Cache.objects.update(**down)
    (placement,) = admin.api("placements/")["results"]
    assert (placement["state"], placement["available"]) == ("ready", False)
    assert admin.api("experiments/")["results"][0]["state"] == "unavailable"
    assert admin.api("rules/")["results"][0]["cache_down"]
    gauges = {metric.name: metric.samples for metric in HubCollector(world.admin).collect()}
    assert [sample.value for sample in gauges["warmset_unavailable_placements"]] == [1]
    assert ref in admin.page("/placements/?state=unavailable")
    assert ref not in admin.page("/placements/?state=ready")
    assert "No dataset matches" in admin.page("/datasets/?cluster=local")
    assert not admin.api("runs/", {"experiment": "default/plan"})["data"]["train"]["hit"]
    assert counted() == (0, 1, 0)


def test_an_experiment_is_ready_while_one_copy_is_on_a_cache_that_is_up(world, admin):
    ref = world.ready({"a": b"a"}).version.ref
    world.add_cache("spare")
    world.warm(ref, cache="spare")
    world.work()
    Cache.objects.filter(name="local").update(health="down")
    assert admin.api("experiments/", {"name": "default/plan", "data": {"train": ref}})["state"] == "ready"
    assert "unavailable" not in admin.page("/datasets/")


@pytest.mark.parametrize(
    ("finish", "goes_down", "code"),
    [
        ({"exit_code": 125, "error_code": "not_mounted"}, False, "not_mounted"),
        ({"exit_code": 1}, True, "cache_down"),
        ({"exit_code": 1}, False, None),
        ({"exit_code": 0}, True, None),
    ],
)
def test_a_run_that_fails_for_its_cache_is_no_hit_even_if_the_hub_learns_late(world, admin, finish, goes_down, code):
    ref = world.ready({"a": b"a" * 1000}).version.ref
    runs.start_run(world.admin, data={"a": ref})
    before = counted()
    started = admin.api("runs/", {"data": {"a": ref, "again": ref}})
    with_hit = counted()
    assert with_hit == (3, 0, before[2] + 1000)
    Cache.objects.update(health="down" if goes_down else "ok")
    for _ in range(2):
        ended = admin.api(f"runs/{started['id']}/finish/", finish)
    assert ((ended["error"] or {}).get("code"), ended["data"]["a"]["hit"]) == (code, not code)
    assert counted() == ((1, 2, before[2]) if code else with_hit)
    assert Balance.objects.get().net_bytes == counted()[2]


def test_the_cause_of_a_failed_fill_outlasts_a_retry_and_the_job(world, admin):
    ref = world.version({"a": b"a"})
    experiments.bind(world.admin, "default/plan", {"a": ref})
    run = admin.api("runs/", {"experiment": "default/plan"})
    route, job = f"runs/{run['id']}/", Job.objects.get(kind="fill")
    assert (run["state"], run["waiting"], run["error"]) == ("running", True, None)
    assert ",waiting for data,," in admin.page("/runs/?csv&state=waiting for data")
    placements.cancel(world.admin, ref)
    world.work()
    cause = admin.api(route)["error"]
    assert admin.api("experiments/")["results"][0]["state"] == "cancelled"
    assert (cause["code"], cause["job"]) == ("cancelled", job.id)
    world.warm(ref)  # Before the node has reported its end, as happens under Slurm.
    admin.api(route + "finish/", {"exit_code": 125})
    world.work()
    assert admin.api(route)["error"] == cause
    assert admin.page("/runs/?csv").endswith(f",failed,{cause['detail']},{job.id}")
    assert f'href="/jobs/{job.id}/"' in admin.page("/runs/")
    job.delete()
    text = admin.page(f"/{route}")
    assert ("stopped caching" in text, "See job" in text) == (True, False)


def test_no_link_leads_to_a_job_that_the_viewer_may_not_open(world):
    guest, ref = visitor_in(world, "guests"), world.version({"a": b"a"})
    sharing.share(world.admin, "default/data", "guests")
    world.warm(ref)
    run = guest.api("runs/", {"data": {"a": ref}})
    placements.cancel(world.admin, ref)
    world.work()
    text = guest.page(f"/runs/{run['id']}/")
    assert ("stopped caching" in text, "See job" in text) == (True, False)


def test_a_run_that_streams_is_not_waiting(world, admin):
    run = admin.api("runs/", {"data": {"a": world.version({"a": b"a"})}})
    admin.api(f"runs/{run['id']}/wants/", {"alias": "a", "rows": [0]})
    assert not admin.api(f"runs/{run['id']}/")["waiting"]
    assert not Run.objects.waiting().exists()


@pytest.mark.parametrize("state", ["running", "lost"])
def test_nothing_that_its_nodes_send_revives_an_ended_run(world, admin, state):
    request = {
        "data": {"a": world.ready({"a": b"a"}).version.ref},
        "outputs": {"o": "default/o"},
        "key": "k",
        "rank": "0",
    }
    run = admin.api("runs/", request)
    route, node = f"runs/{run['id']}/", {"node": run["node"]}
    Run.objects.update(state=state)
    for _ in range(2):
        assert admin.api(route + "end/", {})["error"]["code"] == "run_ended"
    assert AuditEntry.objects.get(action="run.end").details["was"] == state
    assert admin.api(route + "heartbeat/", node, 409)["code"] == "run_finished"
    assert admin.api(route + "outputs/", node, 409)["code"] == "run_ended"
    ended = admin.api(route + "finish/", node | {"exit_code": 0})
    assert (ended["state"], ended["outputs"]["o"]["state"]) == ("failed", "dropped")
    assert not RunInput.objects.leasing().exists()
    assert admin.api("runs/", request)["id"] != run["id"]


def test_an_owner_ends_a_teammates_run_and_its_waiting_node_is_told(world):
    member, owner = visitor_in(world, "default"), visitor_in(world, "default", "owner")
    request = {"experiment": "default/plan", "data": {"a": world.version({"a": b"a"})}}
    theirs, own = (f"runs/{each.api('runs/', request)['id']}/" for each in (member, owner))
    member.api(own + "end/", {}, 403)
    owner.api(theirs + "end/", {})
    world.work()
    waited_for = member.api(theirs)["data"]["a"]
    assert (waited_for["state"], waited_for["error"]["code"]) == ("failed", "run_ended")
    owner.api(own + "finish/", {"exit_code": 0})
    assert owner.api(own + "end/", {}, 409)["code"] == "run_finished"


def test_the_leases_of_a_placement_list_only_its_active_runs_and_count_hidden_ones(world):
    member, ref = visitor_in(world, "default"), world.ready({"a": b"a"}).version.ref
    other = world.ready({"b": b"b"}).version.ref
    active, finished, _ = (member.api("runs/", {"data": {"a": each}})["id"] for each in (ref, ref, other))
    member.api(f"runs/{finished}/finish/", {})
    runs.start_run(world.admin, data={"a": ref})
    assert [run["id"] for run in member.api(f"runs/?leasing={ref}&cache=local")["results"]] == [active]
    assert "1 run that you may not see" in member.page(f"/runs/?leasing={ref}&cache=local")
    plan = cycle.start_prune(world.admin, "local", dry_run=True)
    world.work()
    admin = Visitor(world.admin)
    assert "Runs that lease it" in admin.page(plan.get_absolute_url())
    assert f'href="/runs/?leasing={ref}"' in admin.page(f"/datasets/{ref.replace('@', '/')}/delete/", {}, 409)


def test_a_fill_shows_as_cancelled_before_its_workers_have_stopped(world, admin):
    ref = world.version({"a": b"a"})
    world.warm(ref)
    world.work_until("transfer")
    placements.cancel(world.admin, ref)
    page = admin.page("/placements/?state=cancelled")
    assert (ref in page, "Its workers are stopping" in page, "Stop caching" in page) == (True, True, False)


def test_a_form_offers_a_cluster_whose_cache_can_hold_the_version(world, admin):
    ref = world.version({"a": b"a" * 100_000})
    world.add_cache("small", "a-first")
    Cache.objects.filter(name="small").update(capacity_bytes=50_000)
    page = admin.page(f"/placements/warm/?ref={ref}")
    assert page.index('value="local"') < page.index('value="a-first"')
