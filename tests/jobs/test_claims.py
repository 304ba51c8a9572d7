"""A fill's transfers and its readers' prefetches fetch each file once, whichever begins first."""

import threading
from collections import Counter
from contextlib import closing

import pytest
from django.db import connection

from caching.fill import claims
from hub.actions.caches import accounting
from hub.actions.fills import prefetch
from hub.actions.registry import STEPS
from hub.actions.runs import runs
from hub.jobs import running
from tests.harness.interruptions import state_of
from tests.harness.system import eventually, read_tree

FILES = {f"{n:02}": bytes([n]) * 100 for n in range(20)}


@pytest.fixture
def fill(world, lake):
    """A fill whose one transfer is claimed but not run, with a function that claims a prefetch of some rows."""
    world.add_lake(lake)
    lake.put(FILES)
    run = runs.start_run(world.admin, data={"train": world.imported(lake.url())}).run
    transfer = world.work_until("transfer")
    lake.reads.clear()

    def want(rows):
        prefetch.request_files(world.admin, run.id, "train", rows)
        return world.work_until("wanted")

    return run.inputs.get().placement, transfer, want


def in_thread(attempt):
    def work():
        with closing(connection):
            running.run(STEPS, attempt)

    (thread := threading.Thread(target=work)).start()
    return thread


def assert_filled(world, lake, placement):
    world.work()
    assert (state_of(placement), read_tree(placement.tree)) == ("ready", FILES)
    assert Counter(read.key for read in lake.reads) == Counter(list(FILES))
    world.assert_accounted()


def test_a_prefetch_skips_what_a_transfer_had_begun_before_any_reader_came(world, lake, fill):
    placement, transfer, want = fill
    _, release = lake.hold(lambda read: read.key == "07")
    transferring = in_thread(transfer)
    workdir = accounting.workdir_of(placement)
    eventually(lambda: len(list(workdir.tree.iterdir())) == 19)
    claims.enable(workdir)
    eventually(lambda: list(workdir.claims.iterdir()))
    running.run(STEPS, want([7, 8]))
    release.set()
    transferring.join()
    assert_filled(world, lake, placement)


@pytest.mark.parametrize("refused", [False, True])
def test_a_transfer_waits_for_a_prefetch_and_fetches_what_that_gives_up(world, lake, fill, refused):
    placement, transfer, want = fill
    begun, release = threading.Event(), threading.Event()

    def on_read(read):
        if (read.key, read.number) == ("07", 1):
            begun.set()
            release.wait()
            read.refuse = (404, "NoSuchKey") if refused else None

    lake.on_read = on_read
    prefetching = in_thread(want([7]))
    begun.wait()
    transferring = in_thread(transfer)
    eventually(lambda: len(list(accounting.workdir_of(placement).tree.iterdir())) == 19)
    assert transferring.is_alive()
    release.set()
    prefetching.join(), transferring.join()
    world.work()
    assert (state_of(placement), read_tree(placement.tree)) == ("ready", FILES)
    assert (Counter(read.key for read in lake.reads)["07"] > 1) == refused


def test_the_claim_of_a_dead_worker_expires(world, lake, fill, monkeypatch):
    placement, transfer, _ = fill
    claims.enable(workdir := accounting.workdir_of(placement))
    assert claims.Claims(workdir, str(workdir.work)).take(accounting.plan_of(placement).group(0)[7])
    monkeypatch.setattr(claims, "STALE_SECONDS", 0.3)
    running.run(STEPS, transfer)
    assert_filled(world, lake, placement)
