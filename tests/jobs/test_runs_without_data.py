"""What a run that never gets its data is told, and what is shown of its wait."""

from datetime import timedelta

import pytest
from django.db.models import F

from hub.actions.caches import placements
from hub.models import Run
from hub.reads import runs as reads
from tests.harness.visitors import Visitor
from warmset._cli.runs import _run_lines


@pytest.fixture
def admin(world):
    return Visitor(world.admin)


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
