"""Which failures a fill waits out, which end it, and what it may evict meanwhile."""

import errno
import os
import threading

import pytest

from caching.errors import WarmsetError
from caching.sources import event_loop
from caching.volume.blobs import Blobs
from hub.actions.caches import caches
from hub.actions.registry import STEPS
from hub.actions.runs import runs
from hub.jobs import running
from hub.models import Eviction, Job, Placement, Slice, Version
from tests.harness.interruptions import before, raising, state_of
from tests.harness.system import read_tree

pytestmark = pytest.mark.slow

BLOCK = 4096
FILES = {f"{n:03}": b"%4096d" % n for n in range(200)}
SIZE = 200 * BLOCK


@pytest.fixture
def lake(lake, world, monkeypatch):
    monkeypatch.setattr("caching.sources.retries.WAITS", ())
    monkeypatch.setattr("caching.fill.plan.SliceSizes._max_files", lambda self: 50)
    world.add_lake(lake)
    lake.put(FILES, "d/")
    lake.ref = world.imported(lake.url("d"))
    return lake


def expire(lake):
    lake.expired_keys.add("first-key")


def take_down(lake):
    lake.down = True


def test_a_fill_waits_for_new_keys_and_goes_on_as_soon_as_they_are_set(world, lake, stopped_clock):
    lake.after(SIZE // 3, lambda: expire(lake))
    placement = world.warm(lake.ref)
    running.run(STEPS, world.work_until("transfer"))
    running.run(STEPS, running.claim())
    assert state_of(placement) == "filling"
    assert placement.job.waiting_for.startswith("Waiting for new keys, for up to 30 min. Source lake has keys that")
    assert running.claim() is None, "its other slices wait too"
    world.set_keys("second-key")
    while attempt := running.claim():
        running.run(STEPS, attempt)
    assert (state_of(placement), read_tree(placement.tree), lake.sent_bytes) == ("ready", FILES, SIZE)


def test_a_next_version_is_linked_while_its_changed_file_meets_an_outage(world, lake, monkeypatch):
    monkeypatch.setattr("caching.fill.plan.SliceSizes._max_files", lambda self: len(FILES))
    world.warm(lake.ref)
    world.work()
    lake.put(changed := {"100": b"changed"}, "d/")
    placement = world.warm(world.imported(lake.url("d")))
    attempt, asked = world.work_until("transfer"), threading.Event()
    lake.down, lake.on_read = True, lambda read: asked.set()
    overlapped = []
    before(monkeypatch, Blobs, "link", lambda: overlapped.append(asked.wait(60)))
    running.run(STEPS, attempt)
    assert (overlapped, len(list(world.root.glob("export/*/*/.v2*/*")))) == ([True], len(FILES) - 1)
    lake.down = False
    world.work()
    assert (state_of(placement), read_tree(placement.tree)) == ("ready", FILES | changed)
    assert lake.sent_bytes == SIZE + len(b"changed")


def test_bytes_that_no_heartbeat_has_reported_yet_make_a_fill_wait_for_new_keys(world, lake):
    lake.after(10 * BLOCK, lambda: expire(lake))
    placement = world.warm(lake.ref)
    running.run(STEPS, world.work_until("transfer"))
    assert (state_of(placement), placement.job.waiting_for[:20]) == ("filling", "Waiting for new keys")


def test_refusals_of_keys_that_were_just_replaced_are_no_faults(world, lake, monkeypatch):
    placement = world.warm(lake.ref)
    attempt = world.work_until("transfer")
    deny(lake)
    before(monkeypatch, event_loop, "run", lambda: world.set_keys("second-key"))
    running.run(STEPS, attempt)
    lake.on_read = lambda read: None
    world.work()
    assert state_of(placement) == "ready"


def test_a_fill_waits_out_an_outage_and_progress_restarts_its_retry_period(world, lake):
    placement = world.warm(lake.ref)
    for share in (0.2, 0.6):
        lake.down = False
        lake.after(share * SIZE, lambda: take_down(lake))
        world.work()
        assert (state_of(placement), placement.job.waiting_for[:37]) == (
            "filling",
            "Waiting for its source, for up to 30 ",
        )
        Job.objects.update(failing_since=placement.job.failing_since.replace(year=2000))
    lake.down = False
    world.work()
    assert (state_of(placement), placement.job.waiting_for, lake.sent_bytes) == ("ready", "", SIZE)


@pytest.mark.parametrize(("cause", "code"), [(expire, "source_credentials"), (take_down, "source_unreachable")])
def test_a_fill_fails_when_its_retry_period_ends(world, lake, cause, code):
    lake.after(SIZE // 2, lambda: cause(lake))
    placement = world.warm(lake.ref)
    world.work()
    world.end_retry_period()
    assert (state_of(placement), placement.job.error["code"], placement.kept_bytes) == ("failed", code, lake.sent_bytes)


@pytest.mark.parametrize(("number", "most_tries"), [(errno.EACCES, 1), (errno.EROFS, 1), (errno.EIO, 3)])
def test_bytes_that_cannot_be_saved_are_no_progress(world, lake, monkeypatch, number, most_tries):
    monkeypatch.setattr(Blobs, "adopt", lambda *_: raising(OSError(number, os.strerror(number)))())
    placement = world.warm(lake.ref)
    for _ in range(3):
        world.work()
    assert (state_of(placement), placement.job.error["code"]) == ("failed", "cache_unwritable")
    assert 0 < lake.sent_bytes <= most_tries * SIZE / 4


@pytest.fixture
def full(world):
    """Fill the cache with versions that a fill from the lake would have to evict."""
    world.configure(capacity=str(SIZE + 10 * BLOCK), grace="0s", high_watermark="100%")
    return [world.ready({"a": b"%d" % n * 40 * BLOCK}, f"default/old-{n}") for n in range(4)]


def deny(lake):
    lake.on_read = lambda read: setattr(read, "refuse", (403, "AccessDenied"))


@pytest.mark.parametrize(
    ("cause", "code"),
    [
        (expire, "source_credentials"),
        (take_down, "source_unreachable"),
        (deny, "source_denied"),
        (lambda lake: lake.objects.clear(), "source_changed"),
        (lambda lake: lake.put({"d/123": b"changed"}), "source_changed"),
        (lambda lake: setattr(lake.objects["d/123"], "archived", True), "restore_needed"),
    ],
)
def test_a_fill_that_cannot_read_its_source_evicts_nothing(world, lake, full, cause, code):
    cause(lake)
    placement = world.warm(lake.ref)
    world.work()
    world.end_retry_period()
    assert (state_of(placement), placement.job.error["code"]) == ("failed", code)
    assert ({state_of(other) for other in full}, Eviction.objects.count()) == ({"ready"}, 0)


def test_a_fill_that_cannot_write_evicts_nothing(world, lake, full):
    blobs = world.root / "blobs/default"
    blobs.rename(world.folder / "blobs")
    blobs.touch()
    placement = world.warm(lake.ref)
    world.work()
    assert (state_of(placement), placement.job.error["code"], lake.reads) == ("failed", "cache_unwritable", [])
    assert {state_of(other) for other in full} == {"ready"}


def test_checking_the_source_takes_few_requests_and_none_for_files_that_are_there(world, lake, full):
    lake.headers.clear()
    placement = world.warm(lake.ref)
    world.work()
    assert (state_of(placement), len(lake.headers)) == ("ready", len(FILES) + 9)
    world.configure(capacity=str(SIZE + 45 * BLOCK))
    victim = world.ready({"a": bytes(40 * BLOCK)}, "default/victim")
    lake.put({f"e/{n}/a": b"" for n in range(10)} | {f"e/{path}": data for path, data in FILES.items()})
    runs.start_run(world.admin, data={"a": lake.ref})
    lake.reads.clear()
    copy = world.warm(world.imported(lake.url("e"), "default/copy"))
    world.work()
    assert (state_of(copy), state_of(victim), lake.reads) == ("ready", "evicted", [])


@pytest.mark.parametrize("limit", ["capacity", "quota"])
def test_warm_refuses_at_once_what_can_never_fit(world, lake, limit):
    tiny_files = world.version({str(n): b"%d" % n for n in range(100)}, "default/tiny-files")
    small = str(50 * BLOCK)
    world.configure(capacity=small) if limit == "capacity" else caches.set_quota(world.admin, "local", "default", small)
    for ref, needs in ((lake.ref, "804 KiB"), (tiny_files, "404 KiB")):
        with pytest.raises(WarmsetError, match=f"{ref} needs {needs}, but .* 200 KiB") as refusal:
            world.warm(ref)
        assert (refusal.value.code, limit in refusal.value.detail) == ("cache_full", True)
    assert (Placement.objects.count(), Slice.objects.count()) == (0, 0)


def test_a_version_that_fits_thanks_to_equal_files_is_not_refused(world, lake):
    for n in range(100):
        lake.put({f"equal/{n}": bytes(BLOCK)}, etag=f"opaque-{n}")
    first = world.warm(world.imported(lake.url("equal"), "default/equal"))
    world.work()
    world.configure(capacity=str(10 * BLOCK))
    lake.put({"equal/new": b"new"})
    refs = [world.imported(lake.url("equal"), "default/equal"), world.version(dict.fromkeys(FILES, b"same"))]
    asked = [world.warm(ref) for ref in refs]
    world.work()
    assert [state_of(placement) for placement in (first, *asked)] == ["ready"] * 3


def test_a_version_from_an_earlier_release_is_measured_by_its_first_fill(world):
    ref = world.version({str(n): b"%d" % n for n in range(100)})
    Version.objects.update(least_space=None)
    world.configure(capacity=str(50 * BLOCK))
    placement = world.warm(ref)
    world.work()
    assert (state_of(placement), placement.job.error["code"]) == ("failed", "cache_full")
    with pytest.raises(WarmsetError, match="needs 404 KiB"):
        world.warm(ref)
