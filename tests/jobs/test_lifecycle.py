"""Random histories of one small cache, checked after every step of every worker."""

import os
import random
from contextlib import suppress
from datetime import timedelta

import pytest
from django.db.models import F
from django.utils import timezone

from caching import disk
from caching.blobs import Blobs
from caching.errors import WarmsetError
from caching.fill import publish
from caching.trash import Trash
from hub.actions import evictions, leases, pins, placements, runs, shares, tending
from hub.actions.steps import STEPS
from hub.jobs import running
from hub.models import Pin, Placement, Run, RunInput, Schedule, Slice
from tests.harness.caches import leftovers, space_in_trees
from tests.harness.interruptions import PowerCut, before, raising

CAPACITY = 40 * 4096
CRASH_POINTS = [
    (disk.Syncer, "sync"),
    (Blobs, "adopt"),
    (Blobs, "collect"),
    (publish, "publish"),
    (Trash, "empty"),
    (shares, "record"),
]


class History:
    def __init__(self, world, rng, monkeypatch):
        self.world, self.rng, self.monkeypatch = world, rng, monkeypatch
        blobs = [rng.randbytes(rng.randint(1, 4) * 4096) for _ in range(24)]
        self.files = {}
        for number in range(8):
            files = {f"{n}": blobs[n] for n in rng.sample(range(2 * number, 2 * number + 9), 5)}
            self.files[world.version(files, f"default/d{number % 3}")] = files
        world.configure(capacity=str(CAPACITY), grace="1h", stale_after="5h")
        self.held = set()

    def ref(self):
        return self.rng.choice(list(self.files))

    def warm(self):
        self.world.warm(self.ref())

    def run(self):
        runs.start_run(self.world.admin, data={f"d{n}": self.ref() for n in range(self.rng.randint(1, 2))}, lease="3h")

    def finish(self):
        if run := Run.objects.filter(state="running").last():
            runs.finish(self.world.admin, run.id)

    def pin(self):
        pins.pin(self.world.admin, self.ref(), until="2h")

    def evict(self):
        evictions.start_evict(self.world.admin, self.ref())

    def cancel(self):
        placements.cancel(self.world.admin, self.ref())

    def prune(self):
        tending.start_prune(self.world.admin, "local")

    def pass_time(self):
        hours = timedelta(hours=self.rng.choice([1.5, 2.5, 6]))
        Placement.objects.update(
            last_used_at=F("last_used_at") - hours, ready_at=F("ready_at") - hours, quiet_since=None
        )
        for path in [*self.world.root.glob("export/*/*/v*"), *self.world.root.glob("blobs/*/*/*")]:
            os.utime(path, (0, 0))
        Pin.objects.update(until=F("until") - hours)
        Run.objects.update(expires_at=F("expires_at") - hours)
        Schedule.objects.update_or_create(name="leases", defaults={"ran_at": timezone.now() - timedelta(seconds=2)})
        leases.watch()

    def work(self):
        Slice.objects.update(not_before=timezone.now())
        for _ in range(self.rng.randint(1, 8)):
            if attempt := running.claim():
                running.run(STEPS, attempt)
            self.check()

    def crash(self):
        with self.monkeypatch.context() as patch, suppress(PowerCut):
            before(patch, *self.rng.choice(CRASH_POINTS), raising(PowerCut))
            self.work()
        Slice.objects.update(failures=0)
        self.world.give_up_on_workers()

    def check(self):
        root = self.world.root
        inodes = {
            info.st_ino: info.st_size
            for info in (f.stat() for f in root.rglob("*") if f.is_file() and f.stat().st_size % 4096 == 0)
        }
        assert sum(inodes.values()) <= CAPACITY, "the capacity is exceeded"
        leased = set(RunInput.objects.leasing().exclude(ready_at=None).values_list("placement", flat=True))
        pinned = set(Pin.objects.in_force().values_list("placement", flat=True))
        ready = {
            p.id: p for p in Placement.objects.filter(state="ready").select_related("version__dataset__team", "cache")
        }
        assert leased | (self.held & pinned) <= ready.keys(), "something in use was removed"
        self.held = pinned & ready.keys()
        for placement in ready.values():
            for path, data in self.files[placement.version.ref].items():
                with disk.open_quietly(f"{placement.tree}/{path}") as file:
                    assert file.read() == data


@pytest.mark.parametrize("seed", range(5))
def test_capacity_holds_nothing_in_use_goes_and_the_accounts_match_the_disk(world, monkeypatch, seed):
    history = History(world, rng := random.Random(seed), monkeypatch)
    weights = {
        "warm": 4,
        "run": 3,
        "finish": 3,
        "pin": 1,
        "evict": 1,
        "cancel": 1,
        "prune": 1,
        "pass_time": 2,
        "work": 9,
        "crash": 4,
    }
    for action in rng.choices(list(weights), list(weights.values()), k=80):
        with suppress(WarmsetError):
            getattr(history, action)()
        history.check()

    Pin.objects.all().delete()
    world.configure(grace="0s")
    while Run.objects.filter(state="running").exists():
        world.work()
        waiting = RunInput.objects.leasing().filter(ready_at=None).values("run")
        doomed = RunInput.objects.leasing().filter(placement__state="failed").values("run")
        done = Run.objects.filter(state="running").exclude(id__in=waiting) | Run.objects.filter(id__in=doomed)
        assert done, "the runs that are left wait for each other"
        for run in done:
            runs.finish(world.admin, run.id)
    world.work()
    world.cache.refresh_from_db()
    assert not Slice.objects.exists()
    assert (world.cache.used_bytes, world.cache.reserved_bytes) == (space_in_trees(world.root), 0)
    world.prune()
    assert leftovers(world.root) == []
    assert world.cache.placements.filter(evictions__isnull=False).exists(), "the history had evictions in it"
