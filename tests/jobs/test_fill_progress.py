import os
import threading
from types import SimpleNamespace

import pytest
from django.db import connection
from django.utils import timezone

from caching.progress import Arrivals
from caching.sources.s3_lean import Declined
from hub.actions.catalog import sources
from hub.actions.registry import STEPS
from hub.jobs import running
from hub.models import Job
from tests.harness.system import eventually

MIB = 2**20


@pytest.mark.parametrize("client", ["lean", "obstore", "aiohttp"])
def test_bytes_count_while_they_arrive(world, lake, monkeypatch, client):
    async def decline(*_):
        raise Declined

    lake.put({"a": os.urandom(MIB)})
    if client == "aiohttp":
        sources.add_source(world.admin, "web", f"{lake.endpoint}/{lake.bucket}/")
        ref = world.imported(f"{lake.endpoint}/{lake.bucket}/a")
    else:
        world.add_lake(lake)
        ref = world.imported(lake.url())
    if client == "obstore":
        monkeypatch.setattr("caching.sources.s3_lean.LeanClient.read", decline)
    job, attempt = world.warm(ref).job, world.work_until("transfer")
    release, seen = lake.stall_after(300_000), []
    monkeypatch.setattr("hub.jobs.attempt.HEARTBEAT_SECONDS", 0.02)

    def watch():
        try:
            seen.append(eventually(lambda: Job.objects.filter(id=job.id, done_bytes=300_000).first()))
        finally:
            release.set()
            connection.close()

    (watcher := threading.Thread(target=watch)).start()
    running.run(STEPS, attempt)
    watcher.join()
    job.refresh_from_db()
    assert [(each.done_files, each.fetched_bytes) for each in seen] == [(0, 0)]
    assert (job.done_bytes, job.fetched_bytes) == (MIB, MIB)


def test_progress_does_not_fall_when_a_read_starts_again():
    arrivals = Arrivals()
    arrivals.replies.add(lambda: 70)
    assert arrivals.added_to(100) == 170
    arrivals.replies.clear()
    assert [arrivals.added_to(done) for done in (100, 200, 0)] == [170, 200, 0]


@pytest.mark.parametrize("linked", [0, 1000 * MIB])
def test_the_time_left_follows_the_rate_of_fetching(monkeypatch, linked):
    job = Job(total_bytes=linked + 200 * MIB, started_at=timezone.now())
    for second in range(1, 400):
        monkeypatch.setattr("hub.models.jobs.time", SimpleNamespace(time=lambda second=second: second))
        job.done_bytes = linked + second * 500_000
        job.sample_progress()
        if second > 2:
            assert job.seconds_left == pytest.approx(200 * MIB / 500_000 - second)
