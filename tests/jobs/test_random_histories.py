"""Random sequences of events on a cache, its lake and a remote site. Invariants are checked after every step."""

import os
import random
from contextlib import suppress
from datetime import timedelta

import pytest
from django.db.models import F, Q
from django.utils import timezone

from caching.errors import WarmsetError
from caching.fill import publish
from caching.fill.commit import Committer
from caching.fill.kept import KeptFolder
from caching.io import disk
from caching.volume import content_index
from caching.volume.blobs import Blobs
from caching.volume.trash import Trash
from hub.actions.caches import accounting, caches, leases, ledger, pins, placements
from hub.actions.eviction import evictions
from hub.actions.maintenance import cycle
from hub.actions.registry import STEPS
from hub.actions.runs import ending, runs
from hub.jobs import running
from hub.models import Cache, Job, KeptFiles, Pin, Placement, Run, RunInput, Schedule, Slice
from tests.harness.caches import leftovers, space_in_trees
from tests.harness.interruptions import PowerCut, before, raising
from tests.harness.ledger import assert_ledger_is_exact

CAPACITY = 40 * 4096
CRASH_POINTS = [
    (disk.Syncer, "sync"),
    (Blobs, "adopt"),
    (Blobs, "collect"),
    (publish, "publish"),
    (Trash, "empty"),
    (accounting, "record"),
    (ledger, "update_totals"),
    (content_index, "write"),
    (KeptFolder, "_link_blobs"),
    (KeptFolder, "unlink_files"),
]


class History:
    def __init__(self, world, lake, rng, monkeypatch, roomy):
        self.world, self.lake, self.rng, self.monkeypatch, self.roomy = world, lake, rng, monkeypatch, roomy
        self.far, self.far_is_dead, self.key = world.add_cache("far", "far"), False, "first-key"
        world.add_lake(lake, self.key)
        blobs = [rng.randbytes(rng.randint(1, 4) * 4096) for _ in range(24)]
        self.files, self.prefixes = {}, {}
        for number in range(8):
            files = {f"{n}": blobs[n] for n in rng.sample(range(2 * number, 2 * number + 9), 5)}
            lake.put(files, f"{number}/")
            ref = world.imported(lake.url(str(number)), f"default/d{number % 3}")
            self.files[ref], self.prefixes[ref] = files, f"{number}/"
        self.capacity = CAPACITY * (10 if roomy else 1)
        world.configure(capacity=str(self.capacity), grace="1h", stale_after="5h")
        self.held, self.ready, self.drifted, self.checked = set(), set(), set(), set()
        place = Committer._place

        def note_checked(committer, download):
            place(committer, download)
            if committer._workdir.root.name == "local":
                self.checked.add(download.entry.key)

        monkeypatch.setattr(Committer, "_place", note_checked)

    def ref(self, *states):
        """Pick a version whose placement is in one of these states, or any version if there is none."""
        there = [p.version.ref for p in self.world.cache.placements.filter(state__in=states).order_by("id")]
        return self.rng.choice(there or list(self.files))

    def warm(self):
        self.world.warm(self.ref(), cache="local")

    def retry(self):
        self.world.warm(self.ref("failed"), cache="local")

    def warm_far(self):
        self.world.warm(self.ref("ready"), cache="far")

    def run(self):
        data = {f"d{n}": self.ref() for n in range(self.rng.randint(1, 2))}
        runs.start_run(self.world.admin, data=data, cluster="local", lease="3h")

    def expire_keys(self):
        self.lake.after(self.lake.sent_bytes + 8192, lambda: self.lake.expired_keys.add(self.key))

    def outage(self):
        self.lake.after(self.lake.sent_bytes + 8192, lambda: setattr(self.lake, "down", True))

    def repair_source(self):
        self.lake.down, self.lake.on_read, self.key = False, lambda read: None, f"{self.key}+"
        self.world.set_keys(self.key)

    def end_retry_period(self):
        Job.objects.exclude(failing_since=None).update(failing_since=timezone.now() - timedelta(days=1))

    def drift(self):
        """Delete one file of a cached version from the source."""
        self.drifted.add(ref := self.ref("ready"))
        self.lake.objects.pop(self.prefixes[ref] + min(self.files[ref]), None)

    def toggle_far_site(self):
        self.far_is_dead = not self.far_is_dead
        if self.far_is_dead:
            Cache.objects.filter(id=self.far.id).update(checked_at=timezone.now() - timedelta(minutes=3))
        else:
            caches.check(self.far)

    def report_health(self):
        """Report as live workers do every minute. A history can take longer than a health report is trusted."""
        live = Cache.objects.exclude(id=self.far.id) if self.far_is_dead else Cache.objects.all()
        live.update(checked_at=timezone.now())

    def finish(self):
        if run := Run.objects.filter(state="running").last():
            ending.finish(self.world.admin, run.id)

    def pin(self):
        pins.pin(self.world.admin, self.ref(), until="2h", cache="local")

    def evict(self):
        evictions.start_evict(self.world.admin, self.ref("ready", "failed"), cache="local")

    def cancel(self):
        placements.cancel(self.world.admin, self.ref("filling"), cache="local")

    def prune(self):
        cycle.start_prune(self.world.admin, "local")

    def pass_time(self):
        hours = timedelta(hours=self.rng.choice([1.5, 2.5, 6]))
        Placement.objects.update(
            last_used_at=F("last_used_at") - hours, ready_at=F("ready_at") - hours, quiet_since=None
        )
        for path in [*self.world.root.glob("export/*/*/v*"), *self.world.root.glob("blobs/*/*/*")]:
            os.utime(path, (0, 0))
        KeptFiles.objects.update(created_at=F("created_at") - hours)
        Pin.objects.update(until=F("until") - hours)
        Run.objects.update(expires_at=F("expires_at") - hours)
        Schedule.objects.update_or_create(name="leases", defaults={"ran_at": timezone.now() - timedelta(seconds=2)})
        leases.expire_silent_nodes()

    def work(self):
        Slice.objects.update(not_before=timezone.now())
        for _ in range(self.rng.randint(1, 8)):
            if attempt := running.claim(["hub", "cache.local"] if self.far_is_dead else None):
                self.step(attempt)
            self.check()

    def step(self, attempt):
        if attempt.slice.step in ("remove", "discard") and not self.roomy:
            self.checked.clear()
        checked, self.lake.reads = set(self.checked), []
        running.run(STEPS, attempt)
        if attempt.slice.step == "transfer" and attempt.job.queue == "cache.local":
            assert not checked & {read.key for read in self.lake.reads}, "a checked file was fetched again"

    def crash(self):
        with self.monkeypatch.context() as patch, suppress(PowerCut):
            before(patch, *self.rng.choice(CRASH_POINTS), raising(PowerCut))
            self.work()
        Slice.objects.update(deaths=0)
        self.world.give_up_on_workers()

    def check(self):
        root = self.world.root
        inodes = {
            info.st_ino: info.st_size
            for info in (f.stat() for f in root.rglob("*") if f.is_file() and f.stat().st_size % 4096 == 0)
        }
        assert sum(inodes.values()) <= self.capacity, "the capacity is exceeded"
        leased = set(RunInput.objects.leasing().exclude(ready_at=None).values_list("placement", flat=True))
        pinned = set(Pin.objects.in_force().values_list("placement", flat=True))
        ready = {
            p.id: p for p in Placement.objects.filter(state="ready").select_related("version__dataset__team", "cache")
        }
        assert leased | (self.held & pinned) <= ready.keys(), "something in use was removed"
        self.held = pinned & ready.keys()
        local, far = ({p.version.ref for p in ready.values() if p.cache.name == name} for name in ("local", "far"))
        assert self.drifted & (self.ready - local) <= (set() if self.far_is_dead else far), "a last copy was evicted"
        self.ready = local
        for placement in ready.values():
            for path, data in self.files[placement.version.ref].items():
                with disk.open_without_atime(f"{placement.tree}/{path}") as file:
                    assert file.read() == data
        assert_ledger_is_exact(self.world.cache)


WEIGHTS = {"warm": 4, "run": 3, "finish": 3, "pin": 1, "prune": 1, "work": 14, "crash": 4, "cancel": 3, "retry": 3}
WEIGHTS |= {"expire_keys": 1, "outage": 1, "repair_source": 3, "end_retry_period": 1}
WITH_EVICTIONS = {"evict": 2, "pass_time": 2, "drift": 1, "warm_far": 2, "toggle_far_site": 1}


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(int(os.environ.get("HISTORY_SEEDS", 6))))
def test_capacity_holds_nothing_is_lost_or_fetched_twice_and_the_accounts_match(world, lake, monkeypatch, seed):
    monkeypatch.setattr("caching.sources.retries.WAITS", ())
    monkeypatch.setattr("caching.fill.plan.SliceSizes._max_files", lambda self: 2)
    history = History(world, lake, rng := random.Random(seed), monkeypatch, roomy=seed % 3 == 2)
    weights = WEIGHTS if history.roomy else WEIGHTS | WITH_EVICTIONS
    for action in rng.choices(list(weights), list(weights.values()), k=130):
        history.report_health()
        with suppress(WarmsetError):
            getattr(history, action)()
        history.check()

    history.repair_source()
    for ref in history.drifted:
        lake.put(history.files[ref], history.prefixes[ref])
    Placement.objects.update(hold="", held_until=None)
    Pin.objects.all().delete()
    world.configure(grace="0s")
    while Run.objects.filter(state="running").exists():
        for _ in range(3):
            world.work()
        waiting = RunInput.objects.leasing().filter(ready_at=None).values("run")
        # The client gives up if a fill has failed, also when somebody has evicted the failed placement since.
        lost = Q(placement__state="failed") | Q(placement__state="evicted", placement__job__state="failed")
        doomed = RunInput.objects.leasing().filter(lost).values("run")
        done = Run.objects.filter(state="running").exclude(id__in=waiting) | Run.objects.filter(id__in=doomed)
        assert done, "the runs that are left wait for each other"
        for run in done:
            ending.finish(world.admin, run.id)
    world.work()
    world.cache.refresh_from_db()
    assert not Slice.objects.exists()
    assert (world.cache.used_bytes, world.cache.reserved_bytes) == (space_in_trees(world.root), 0)
    world.prune()
    assert leftovers(world.root) == []
    world.run_maintenance()
    assert len(list(world.root.glob("index/*"))) == world.cache.placements.filter(state="ready").count()
    assert history.roomy != world.cache.placements.filter(evictions__isnull=False).exists()
    assert Job.objects.filter(kind="fill", state="failed").exists(), "the history had failures in it"
