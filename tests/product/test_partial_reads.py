"""Readers with `cache_up_to`, and the read figures that their runs get."""

import os
import re
import sys
import time
from collections import Counter

import fsspec
import pytest
from playwright.sync_api import expect

import warmset
from tests.harness.caches import Cluster
from tests.harness.system import eventually

FILES = {f"{n // 50}/{n:03}": os.urandom(4096) for n in range(200)}
HALF = 100 * 4096
UNCACHED = Counter(f"d/{path}" for path in list(FILES)[100:])
READ_ALL = """
import os, pathlib
print(sum(len(file.read_bytes()) for file in pathlib.Path(os.environ["WARMSET_DATA_D"]).glob("*/*")))
"""


def imported(hub, lake, name):
    hub.add_lake(lake.endpoint, lake.bucket)
    lake.put(FILES, "d/")
    return hub.json("import", name, lake.url("d"))["ref"]


@pytest.fixture
def ref(hub, cluster, lake, name, as_client):
    as_client(hub, cluster.name)
    return imported(hub, lake, name)


def epoch(ref, **options):
    return [(file.path, file.read()) for file in warmset.stream(ref, shuffle=True, **options)]


def fetched(lake):
    """The keys that were requested since the last call."""
    found, lake.reads[:] = Counter(read.key for read in lake.reads), []
    return found


def last_run(hub):
    return hub.api("GET", "runs/?limit=1")["results"][0]


def test_later_epochs_fetch_only_what_is_outside_the_part(any_hub, lake, name, tmp_path, as_client):
    cluster, ref = Cluster(any_hub, tmp_path), imported(any_hub, lake, name)
    as_client(any_hub, cluster.name)
    first = epoch(ref, cache_up_to=HALF)
    part = cluster.await_state(ref, "partial")
    assert (part["path"], part["available"], part["files"]) == (None, False, 200)
    assert part["part"] == {"files": 100, "bytes": HALF}
    fetched(lake)
    ranks = [epoch(ref, epoch=1, rank=rank, world_size=2, cache_up_to="409.6kB") for rank in range(2)]
    assert (dict(ranks[0] + ranks[1]), fetched(lake)) == (FILES, UNCACHED)
    assert "400 KiB of 800 KiB" in any_hub.cli("status", ref).stdout
    assert "only partly cached" in cluster.fails("path", ref)
    cluster.assert_accounted()
    assert (cluster.warm(ref)["fetched_bytes"], fetched(lake)) == (HALF, UNCACHED)
    assert (epoch(ref, cache_up_to=HALF), fetched(lake)) == (first, {})


def test_a_version_that_does_not_fit_names_the_option_which_then_caches_what_does(cluster, ref, caplog):
    cluster.set(capacity=str(HALF))
    assert "cache_up_to" in cluster.fails("warm", ref)
    stream = warmset.stream(ref, shuffle=True)
    cluster.await_state(ref, "failed")
    assert ({file.path: file.read() for file in stream}, "set cache_up_to" in caplog.text) == (FILES, True)
    assert dict(epoch(ref, cache_up_to="2TB")) == FILES
    rows = f"placements/?cache={cluster.name}"
    (part,) = eventually(lambda: [row for row in cluster.hub.api("GET", rows)["results"] if row["state"] == "partial"])
    assert part["part"]["files"] == 97, "with three folders, they fill the cache"


def test_a_limit_below_the_first_file_streams_everything(ref):
    assert dict(epoch(ref, cache_up_to=10)) == FILES


def test_a_bad_limit_is_refused(hub, ref):
    with pytest.raises(warmset.WarmsetError, match="lots is not a size"):
        warmset.stream(ref, cache_up_to="lots")
    assert (
        "goes with --stream"
        in hub.cli("run", "--data", f"d={ref}", "--cache-up-to", "1GB", "--", "true", code=2).stderr
    )


def test_pytorch_and_fsspec_share_the_part(hub, cluster, lake, ref, torch):
    import warmset.torch

    data = warmset.torch.IterableDataset(ref, shuffle=True, cache_up_to=HALF)
    cluster.await_state(ref, "partial")
    fetched(lake)
    loader = torch.utils.data.DataLoader(data, batch_size=None, num_workers=2)
    assert ({sample["path"]: bytes(sample["data"]) for sample in loader}, fetched(lake)) == (FILES, UNCACHED)
    data.close()
    reads = hub.reads_of_last_run()
    assert (reads["cache"], reads["lake"]) == ({"files": 100, "bytes": HALF},) * 2
    system = fsspec.filesystem("warmset", cache_up_to=HALF)
    assert [system.cat(f"{ref}/{path}") for path in ("0/000", "3/199")] == [FILES["0/000"], FILES["3/199"]]
    assert (fetched(lake), len(cluster.rows())) == ({"d/3/199": 1}, 1)


def test_an_unchanged_program_streams_a_part_beside_a_whole_input(fuse, hub, cluster, lake, ref):
    flags = ["--cluster", cluster.name, "--data", f"d={ref}", "--data", f"small={cluster.cached(1)}", "--stream"]
    command = ["run", *flags, "--cache-up-to", HALF, "--", sys.executable, "-c", READ_ALL]
    assert hub.cli(*command, timeout=120).stdout == f"{2 * HALF}\n"
    cluster.await_state(ref, "partial")
    fetched(lake)
    assert hub.cli(*command, timeout=120).stdout == f"{2 * HALF}\n"
    assert fetched(lake).keys() == UNCACHED.keys()
    reads = hub.reads_of_last_run()
    assert (reads["cache"], reads["lake"], reads["whole_node"]) == (*({"files": 100, "bytes": HALF},) * 2, False)


def test_a_run_that_waits_for_the_lake_says_so_in_the_terminal_and_on_its_page(hub, cluster, lake, ref, page):
    epoch(ref, cache_up_to=HALF)
    cluster.await_state(ref, "partial")
    began = time.monotonic()  # The wait must be most of the run, however slow the rest is.
    lake.on_read = lambda read: time.sleep(3 + 2 * (time.monotonic() - began)) if read.key == "d/3/199" else None
    epoch(ref, cache_up_to=HALF)
    hub.reads_of_last_run()
    run, advice = last_run(hub), f"Reads are the bottleneck. Only a part of {ref} is cached"
    listed, shown = hub.cli("runs", "--limit", 1).stdout, hub.cli("runs", run["id"]).stdout
    assert f"Run {run['id']}: {advice}" in listed
    assert "200 files: 0 B from the node, 400 KiB from the cache, 400 KiB from the lake" in shown
    blocked = f"{run['reads']['blocked_share']:.0%}"
    assert re.search(rf"blocked +{blocked} of its time", shown)
    row = dict(zip(*(re.split("  +", line) for line in listed.splitlines()[:2]), strict=True))
    assert (row["READ"], row["BLOCKED"], "whole node" in listed + shown) == ("800 KiB", blocked, False)
    assert warmset.Client().runs(run["id"]).reads.lake.files == 100
    page.goto(hub.link_for("admin"))
    page.goto(f"/runs/{run['id']}/")
    expect(page.locator("#reads")).to_contain_text(advice)
    expect(page.locator("#reads .tiles > div").nth(2)).to_have_text("From the lake 400 KiB 100 files")
    expect(page.locator("#reads .tiles > div").nth(3)).to_have_text(f"Readers blocked {blocked} of its time")
    page.goto(f"/placements/?q={ref.partition('@')[0]}")
    expect(page.locator(".placement .state")).to_have_text("partial")
    expect(page.locator(".placement")).to_contain_text("Its first 100 files: 400 KiB of 800 KiB")
    page.goto(f"/datasets/?q={ref.partition('@')[0]}")
    expect(page.locator("main .state.ready")).to_have_count(0)
