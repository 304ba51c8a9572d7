"""What a run that never gets its data is told, and what is shown of its wait."""

from contextlib import suppress
from datetime import timedelta

import pytest
from django.db.models import F

from caching.errors import WarmsetError as HubError
from hub.actions.caches import caches, placements
from hub.models import Cache, Run
from hub.reads import runs as reads
from tests.harness.visitors import Visitor
from warmset._cli.runs import _run_lines
from warmset._errors import WarmsetError
from warmset._running import nfs_mounts


@pytest.fixture
def admin(world):
    return Visitor(world.admin)


@pytest.mark.parametrize("cached", [True, False])
def test_a_node_is_told_that_the_cache_is_down_and_why(world, admin, cached):
    ref = world.ready({"a": b"a"}).version.ref if cached else world.version({"a": b"a"})

    def refusal():
        reply = admin.api("runs/", {"data": {"a": ref}, "mounted": []}, None if cached else 409)
        with pytest.raises(WarmsetError) as raised:
            nfs_mounts.require_mounted(reply["data"]["a"] if cached else reply["inputs"][0])
        assert raised.value.code == "not_mounted"
        return str(raised.value)

    world.root.rename(world.folder / "away")
    assert "give the cache an export" in refusal(), "the hub has not noticed yet"
    with suppress(HubError):
        caches.check(Cache.objects.get())
    text, why = refusal(), Cache.objects.get().health_detail
    assert why
    assert ("and it is down" in text, why in text, "an export" in text) == (True, True, False)


def test_a_run_that_ends_without_its_data_shows_how_long_it_waited(world, admin):
    ref = world.version({"a": b"a"})
    route = f"runs/{admin.api('runs/', {'data': {'a': ref}})['id']}/"
    assert admin.api(route).get("gave_up_after_seconds") is None
    placements.cancel(world.admin, ref)
    world.work()
    admin.api(route + "finish/", {"exit_code": 125})
    Run.objects.update(started_at=F("finished_at") - timedelta(seconds=35))
    assert '<td class="number">35 s</td>' in admin.page("/runs/")
    assert "<dd> 35 s </dd>" in admin.page(f"/{route}")
    (row,) = reads.exported(Run.objects.listed())
    assert row[reads.HEADINGS.index("waited_seconds")] == 35
    run = admin.api(route)
    assert (run["waited_seconds"], run["waiting"], run["gave_up_after_seconds"]) == (None, False, 35)
    assert "35" in next(line for line in _run_lines(run) if "waited" in line.lower())


@pytest.mark.parametrize("change", [{"streams": True}, {"state": "succeeded"}])
def test_a_run_that_read_during_the_fill_did_not_give_up(world, admin, change):
    route = f"runs/{admin.api('runs/', {'data': {'a': world.version({'a': b'a'})}})['id']}/"
    admin.api(route + "finish/", {"exit_code": 1})
    Run.objects.update(**change)
    assert admin.api(route)["gave_up_after_seconds"] is None
