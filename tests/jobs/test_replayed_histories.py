"""Seeded histories are played on the real hub, and their replay must match what happened."""

import os
import random
from contextlib import suppress

import pytest
from django.utils import timezone

from caching.errors import WarmsetError
from hub.actions import deletion
from hub.actions.caches import caches, pins, placements
from hub.actions.eviction import evictions
from hub.actions.maintenance import advice, cycle
from hub.actions.registry import STEPS
from hub.actions.runs import ending, runs
from hub.jobs import running
from hub.models import Cache, Eviction, Job, Placement, Run, RunInput, Slice
from tests.harness.clock import Clock

BLOCK = 4096
WEIGHTS = {"run": 14, "warm": 2, "touch": 1, "read_directly": 1, "pin": 1, "unpin": 1, "evict": 1, "delete": 0.3}


class History:
    """Something happens about once a minute. Which actions are taken does not depend on what is cached."""

    def __init__(self, world, clock, seed, *, imports=True):
        self.world, self.clock, self.rng, self.admin = world, clock, random.Random(seed), world.admin
        blobs = [self.rng.randbytes(self.rng.randint(2000, 4 * BLOCK)) for _ in range(30)]
        self.refs, self.ends = [], {}
        for number in range(9):
            files = {f"{n % 2}/{n}": blobs[n] for n in self.rng.sample(range(3 * number, 3 * number + 6), 4)}
            # A pushed version's hashes are known from the start. An imported one's are not.
            make = world.push if number % 3 or not imports else world.version
            self.refs.append(make(files, f"default/d{number % 4}"))

    def play(self, steps, weights=WEIGHTS, clusters=("local",)):
        """Take each action on every one of the clusters."""
        for _ in range(steps):
            self.ref, self.other = self.rng.choices(self.refs, range(len(self.refs), 0, -1), k=2)
            self.dice = self.rng.random()
            (action,) = self.rng.choices(list(weights), list(weights.values()))
            for self.cluster in clusters:
                with suppress(WarmsetError):
                    getattr(self, action)()
            self.settle()
            for _ in range(self.rng.choice([1, 1, 1, 3])):
                self.pass_a_minute()
        while Run.objects.filter(state="running").exists() or Slice.objects.exists():
            self.pass_a_minute()

    def settle(self):
        """Work until nothing more can happen, then end the runs whose fill has failed, as their clients would."""
        while True:
            before = set(Slice.objects.values_list("id", flat=True))
            Slice.objects.filter(state="pending").update(not_before=timezone.now())
            while attempt := running.claim():
                running.run(STEPS, attempt)
            if before == set(Slice.objects.values_list("id", flat=True)):
                break
        for run in Run.objects.filter(state="running", inputs__ready_at=None, inputs__placement__state="failed"):
            ending.finish(self.admin, run.id, exit_code=125)

    def pass_a_minute(self):
        self.clock.advance(seconds=61)
        Cache.objects.update(checked_at=timezone.now())
        for run in Run.objects.filter(state="running").exclude(inputs__ready_at=None).order_by("id"):
            self.ends[run.id] -= 1
            if not self.ends[run.id]:
                ending.finish(self.admin, run.id, exit_code=0)
        for run in Run.objects.filter(state="running").order_by("id"):
            runs.heartbeat(self.admin, run.id)
        self.settle()
        cycle.start_due_maintenance()
        self.settle()

    def run(self):
        data = {"a": self.ref, "b": self.other} if self.dice < 0.25 else {"a": self.ref}
        self.ends[runs.start_run(self.admin, data=data, cluster=self.cluster, lease="1h").run_id] = (
            1 + int(self.dice * 9) % 3
        )

    def warm(self):
        self.world.warm(self.ref, cluster=self.cluster)

    def touch(self):
        placements.touch(self.admin, self.ref)

    def read_directly(self):
        for placement in Placement.objects.filter(state="ready"):
            if placement.version.ref == self.ref:
                for file in placement.tree.glob("*/*"):
                    os.utime(file, (timezone.now().timestamp(), file.stat().st_mtime))

    def pin(self):
        pins.pin(self.admin, self.ref, until="305s", cluster=self.cluster)

    def unpin(self):
        pins.unpin(self.admin, self.ref)

    def evict(self):
        evictions.start_evict(self.admin, self.ref)

    def delete(self):
        deletion.delete_version(self.admin, self.ref)


def advised(world, cache="local", **options):
    job = advice.start_advise(world.admin, cache, **options)
    world.work()
    job.refresh_from_db()
    assert not job.error
    return job.result


def what_happened(cache="local"):
    fills = Job.objects.filter(kind="fill", cache__name=cache)
    hits = [item.hit for item in RunInput.objects.filter(placement__cache__name=cache)]
    return {"hits": sum(hits), "misses": hits.count(False), "fetched_bytes": sum(job.fetched_bytes for job in fills)}


def figures(point):
    return {name: point[name] for name in ("hits", "misses", "fetched_bytes")}


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(int(os.environ.get("HISTORY_SEEDS", 3))))
def test_the_replay_at_the_actual_capacity_matches_what_happened(world, monkeypatch, seed):
    history = History(world, Clock(monkeypatch), seed)
    # A grace of 0 still leaves a minute between rounds of maintenance, as does one of over four.
    capacity, grace = (40 * BLOCK, "0s") if seed % 3 else (52 * BLOCK, "243s")
    world.configure(capacity=str(capacity), grace=grace, stale_after="600s")
    if seed % 3 == 2:
        caches.set_quota(world.admin, "local", "default", str(33 * BLOCK))

    history.play(26)

    result = advised(world, capacities=[str(capacity)])
    (point,) = result["curve"]
    assert figures(point) == figures(result["replayed"]) == figures(result["actual"]) == what_happened()
    waited = sum(run.waited_seconds or 0 for run in Run.objects.all())
    # A real fill that waits for room gets it only when this test next lets the workers run.
    crowded = Job.objects.filter(kind="fill", memo__crowded=True).count()
    assert point["waited_seconds"] == pytest.approx(waited, abs=1 + 61 * crowded)
    assert point["hits"]
    assert Eviction.objects.filter(cause__in=["room", "pressure", "quota"]).exists(), "the cache was short of space"


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(int(os.environ.get("HISTORY_SEEDS", 3)) // 3))
def test_each_of_two_caches_with_the_same_runs_predicts_the_other(world, monkeypatch, seed):
    history = History(world, Clock(monkeypatch), seed, imports=False)
    world.add_cache("large", "large")
    sizes = {"local": str(36 * BLOCK), "large": str(70 * BLOCK)}
    for name, size in sizes.items():
        caches.change_cache(world.admin, name, capacity=size, grace="0s", high_watermark="100")

    history.play(20, {"run": 10, "warm": 1, "pin": 1}, clusters=list(sizes))

    assert what_happened("local")["hits"] < what_happened("large")["hits"]
    for name in sizes:
        curve = advised(world, name, capacities=list(sizes.values()))["curve"]
        assert list(map(figures, curve)) == list(map(what_happened, sizes))
