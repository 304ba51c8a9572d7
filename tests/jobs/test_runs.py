from datetime import timedelta

import pytest
from django.utils import timezone

from hub import storage
from hub.actions.access import tokens
from hub.actions.caches import leases
from hub.actions.runs import ending, reuse, runs
from hub.models import AuditEntry, Run, Schedule
from hub.reads.history import newest


def test_a_run_on_a_ready_version_reads_no_manifest(world, client, monkeypatch):
    ref = world.version({"a": b"a"})
    world.warm(ref)
    world.work()
    monkeypatch.delattr(storage, "store")
    headers = {"Authorization": f"Bearer {tokens.create_token(world.admin, '')[1]}"}
    reply = client.post(
        "/api/v1/runs/", {"data": {"a": ref}}, "application/json", headers=headers, SERVER_NAME="localhost"
    )
    assert reply.json()["data"]["a"]["state"] == "ready"


@pytest.mark.parametrize(("hub_was_down", "state"), [(True, "running"), (False, "lost")])
def test_a_lease_gets_a_full_period_after_the_hub_was_down(world, hub_was_down, state, stopped_clock):
    runs.start_run(world.admin, data={}, lease="10m")
    leases.expire_silent_nodes()
    Run.objects.update(expires_at=timezone.now() - timedelta(minutes=1), started_at=timezone.now() - timedelta(days=1))
    Schedule.objects.update(ran_at=timezone.now() - timedelta(seconds=3600 if hub_was_down else 2))
    leases.expire_silent_nodes()
    run = Run.objects.get()
    assert run.state == state
    assert (run.expires_at > timezone.now() + timedelta(minutes=9)) == hub_was_down


@pytest.mark.parametrize("every", [2, 450])
def test_the_newest_of_a_long_history_are_found_whether_dense_or_sparse(world, every):
    AuditEntry.objects.bulk_create(AuditEntry(action="x" if n % every else "wanted") for n in range(2000))
    wanted = AuditEntry.objects.filter(action="wanted")
    assert newest(wanted, 1, 4) == list(wanted)[1:4]


def test_a_run_with_the_most_inputs_is_reused(world):
    data = dict.fromkeys((f"a{n}" for n in range(100)), world.ready({"a": b"a"}).version.ref)
    node = runs.start_run(world.admin, data=data)
    ending.finish(world.admin, node.run_id, node=node.id, exit_code=0, fingerprint="f" * 64)
    assert reuse.reuse(world.admin, "f" * 64, data=data, outputs={}).run == node.run
    assert reuse.reuse(world.admin, "f" * 64, data=data, outputs={}, nodes=2).run is None, "a slow rank has work left"
    assert reuse.reuse(world.admin, "f" * 64, data={"a0": data["a0"]}, outputs={}).run is None
