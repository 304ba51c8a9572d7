"""Nodes' reports add up to a run's read figures, its advice, and the cluster's metrics."""

from datetime import timedelta

import pytest

from hub.actions.runs import ending, read_figures, runs
from hub.errors import NotFound
from hub.models import Run
from hub.reads.metrics import HubCollector
from hub.reads.read_advice import advice_for
from tests.harness.visitors import Visitor

FILES = {f"{n}": bytes([n]) * 5000 for n in range(10)}
BLOCKED = {"seconds": 10, "blocked_seconds": 8}


def join(world, host="one", **options):
    return runs.start_run(world.admin, data={"train": "default/data"}, key="job", host=host, **options)


def report(world, node, **reports):
    read_figures.record(world.admin, node.run_id, node.id, **reports)
    return Run.objects.get(id=node.run_id).read_figures


def metrics(world):
    samples = (sample for metric in HubCollector(world.admin).collect() for sample in metric.samples)
    return {(s.name, s.labels.get("origin")): s.value for s in samples if s.name.startswith("warmset_read_")}


def test_nodes_add_up_and_a_repeated_or_late_report_changes_nothing(world):
    world.ready(FILES)
    one, two = join(world), join(world, "two")
    early, late = {"cache_files": 1, "cache_bytes": 10, "seconds": 1}, {"cache_files": 3, "cache_bytes": 30, **BLOCKED}
    for figures in (early, late, late, early):
        report(world, one, readers=figures)
    ending.finish(world.admin, two.run_id, node=two.id, exit_code=0)
    reads = report(world, two, readers={"lake_files": 2, "lake_bytes": 5, "seconds": 10, "blocked_seconds": 1})
    assert reads.by_origin == {"node": (0, 0), "cache": (3, 30), "lake": (2, 5)}
    assert (reads.files, reads.bytes, reads.blocked_share, reads.whole_node) == (5, 35, 0.45, False)
    Run.objects.all().delete()
    found = metrics(world)
    assert (found["warmset_read_bytes_total", "cache"], found["warmset_read_files_total", "lake"]) == (30, 2)
    assert (found["warmset_read_seconds_total", None], found["warmset_read_blocked_seconds_total", None]) == (20, 9)


def test_a_hosts_mounts_count_once_for_ranks_that_run_together(world):
    world.ready(FILES)
    first, second, elsewhere = join(world), join(world), join(world, "two")
    report(world, first, mounts={"cache_bytes": 100})
    ending.finish(world.admin, first.run_id, node=first.id, exit_code=0)
    assert report(world, second, mounts={"cache_bytes": 100}).bytes == 100
    assert report(world, elsewhere, mounts={"cache_bytes": 100}).bytes == 200
    afterwards = report(world, join(world), mounts={"cache_bytes": 100})
    assert (afterwards.bytes, afterwards.whole_node) == (300, True)


def test_what_both_a_mount_and_its_readers_saw_counts_once(world):
    world.ready(FILES)
    wrapper, reader = join(world), join(world)
    report(world, reader, readers={"cache_bytes": 80, "lake_bytes": 5, **BLOCKED})
    reads = report(world, wrapper, mounts={"cache_bytes": 100, "seconds": 10})
    assert (reads.bytes, reads.seconds, metrics(world)["warmset_read_bytes_total", "cache"]) == (105, 10, 100)


def test_jobs_that_share_a_host_add_its_mounts_to_the_metrics_once(world):
    ref = world.ready(FILES).version.ref
    nodes = [runs.start_run(world.admin, data={"a": ref}, host=host) for host in ("one", "one", "two")]
    assert [report(world, node, mounts={"cache_bytes": 100}).bytes for node in nodes] == [100] * 3
    assert metrics(world)["warmset_read_bytes_total", "cache"] == 200


def test_a_report_must_name_a_node_of_the_run(world):
    world.ready(FILES)
    with pytest.raises(NotFound, match="has no node"):
        read_figures.record(world.admin, join(world).run_id, 10**9, readers={"cache_files": 1})


@pytest.mark.parametrize(
    ("kind", "figures", "says"),
    [
        ("readers", {"seconds": 10, "blocked_seconds": 4}, ""),
        ("readers", {"seconds": 0.2, "blocked_seconds": 0.2}, ""),
        ("readers", {"node_files": 10}, ""),
        ("readers", BLOCKED, "`warmset warm default/data@v1 --packed`, and this code"),
        ("readers", {"packed_files": 10, **BLOCKED}, "more loader workers"),
        ("mounts", BLOCKED, "`warmset warm default/data@v1 --packed`, and copy them to the node with --local"),
        ("mounts", {"cache_bytes": 10**9, **BLOCKED}, "own disk with --local"),
    ],
)
def test_advice_on_a_cached_version(world, kind, figures, says):
    world.ready(FILES)
    report(world, node := join(world), **{kind: {"cache_files": 10, "cache_bytes": 50_000} | figures})
    advice = advice_for(Run.objects.get(id=node.run_id))
    assert (says in advice, bool(advice), "\n" in advice) == (True, bool(says), False)


@pytest.mark.parametrize(
    ("capacity", "limit", "says"),
    [("1GB", "", "beforehand"), ("20kB", "", "set cache_up_to"), ("1GB", "20kB", "raise cache_up_to")],
)
@pytest.mark.parametrize("mounts", [{}, {"mounts": {"cache_bytes": 1000}}], ids=["alone", "beside a plain folder"])
def test_advice_on_a_version_that_was_not_cached(world, capacity, limit, says, mounts):
    world.version(FILES)
    world.configure(capacity=capacity)
    node = join(world, cache_up_to=limit)
    world.work()
    report(world, node, readers={"lake_files": 10, "lake_bytes": 50_000, **BLOCKED}, **mounts)
    assert says in advice_for(Run.objects.get(id=node.run_id))


@pytest.mark.parametrize(
    ("streams", "fill_seconds", "says"), [(True, 5, "beforehand"), (True, 1, "--packed"), (False, 5, "--packed")]
)
def test_a_miss_is_blamed_only_if_readers_spent_much_of_their_time_on_its_fill(world, streams, fill_seconds, says):
    world.version(FILES)
    run = (node := join(world)).run
    world.work()
    Run.objects.update(streams=streams)
    run.inputs.update(ready_at=run.started_at + timedelta(seconds=fill_seconds))
    report(world, node, readers={"cache_files": 10, "cache_bytes": 50_000, **BLOCKED})
    assert says in advice_for(Run.objects.get())


@pytest.mark.parametrize("kind", ["readers", "mounts"])
def test_pages_show_the_blocked_share_and_whether_it_covers_the_whole_node(world, kind):
    world.ready(FILES)
    report(world, node := join(world), **{kind: {"cache_files": 10, "cache_bytes": 50_000, **BLOCKED}})
    visitor = Visitor(world.admin)
    page = visitor.page(f"/runs/{node.run_id}/")
    assert ("<dd>80%</dd>" in page, "cover the whole node" in page) == (True, kind == "mounts")
    assert '<td class="number">80%</td>' in visitor.page("/runs/")
