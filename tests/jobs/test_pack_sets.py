"""A placement's packs are built, counted, checked, repaired and evicted with it."""

import errno
import random
from datetime import timedelta

import pytest
from django.template.loader import render_to_string
from django.utils import timezone

from caching.io import disk
from caching.volume import row_packs
from hub.actions import deletion
from hub.actions.caches import caches, pack_sets, pins
from hub.actions.eviction import evictions
from hub.actions.fills import dry_runs
from hub.actions.fills.packing import PACK_STEPS
from hub.actions.maintenance import verification
from hub.actions.registry import STEPS
from hub.actions.runs import runs
from hub.errors import Conflict
from hub.jobs import queue, running
from hub.models import Job, PackSet, Placement
from tests.harness.interruptions import PowerCut, before, raising, state_of
from tests.harness.system import read_tree
from warmset._reading.packs import PackReader

_RANDOM = random.Random(0)
FILES = {f"{n:02}": _RANDOM.randbytes(1000 * n) for n in range(40)} | {"20-large": _RANDOM.randbytes(2**20 + 1)}
SMALL = {path: data for path, data in FILES.items() if path != "20-large"}


@pytest.fixture(autouse=True)
def several_packs(monkeypatch):
    monkeypatch.setattr(row_packs, "MIN_PACK_BYTES", 200_000)


@pytest.fixture
def placement(world):
    return packed(world, world.version(FILES))


def packed(world, ref):
    placement = world.warm(ref, packed=True)
    world.work()
    return Placement.objects.get(id=placement.id)


def packs_of(placement):
    return PackSet.objects.filter(placement=placement).first()


def unpacked(placement):
    """What the client's reader gets from the packs alone."""
    reader = PackReader(str(packs_of(placement).folder), placement.version.ref, placement.version.digest)
    found = {e.path: reader.read(row, e.size) for row, e in enumerate(placement.version.entries())}
    return {path: data for path, data in found.items() if data is not None}


def result_of(world, job):
    world.work()
    job.refresh_from_db()
    assert job.state == "done", job.error
    return job.result


def verified(world, placement, **options):
    result = result_of(world, verification.start_verify(world.admin, placement.version.ref, **options))
    return result["damaged"], result["damaged_packs"], result["repaired_packs"]


def overwrite(file, data):
    file.chmod(0o644)
    file.write_bytes(data)


def test_packs_hold_the_small_files_beside_the_plain_folder_and_are_counted(world, placement):
    packs = packs_of(placement)
    assert (packs.state, packs.files, len(list(packs.folder.iterdir()))) == ("ready", 40, 4)
    assert (unpacked(placement), read_tree(placement.tree)) == (SMALL, FILES)
    assert packs.folder.parent == placement.tree.parent, "so the dataset's access rules apply"
    assert {file.stat().st_mode & 0o777 for file in packs.folder.iterdir()} == {0o444}
    world.assert_accounted()
    assert (packed(world, placement.version.ref).packs.number, Job.objects.filter(kind="pack").count()) == (
        packs.number,
        1,
    )


def test_a_version_has_a_bounded_number_of_packs(world, monkeypatch):
    monkeypatch.setattr(row_packs, "MIN_PACK_BYTES", 1)
    monkeypatch.setattr(row_packs, "MAX_PACKS", 3)
    monkeypatch.setattr("caching.manifests.manifest.ROW_GROUP", 7)
    placement = packed(world, world.version(FILES))
    assert (len(placement.packs.bounds) - 1, unpacked(placement)) == (3, SMALL)
    world.assert_accounted()


def test_a_version_of_large_files_has_nothing_to_pack(world):
    placement = packed(world, world.version({"large": FILES["20-large"]}))
    assert (placement.packs.state, placement.packs.bytes, placement.packs.is_readable) == ("ready", 0, False)
    assert verified(world, placement) == ([], 0, 0)
    world.assert_accounted()


@pytest.mark.parametrize("step", ["plan", "transfer", "publish"])
def test_packs_may_be_asked_for_while_the_fill_runs(world, step):
    placement = world.warm(ref := world.version(FILES))
    attempt = world.work_until(step)
    assert world.warm(ref, packed=True).awaits_packs
    running.run(STEPS, attempt)
    world.work()
    assert unpacked(placement) == SMALL


def test_the_setting_packs_at_the_next_run_and_at_every_later_fill(world):
    placement = world.ready(FILES)
    pack_sets.set_packing(world.admin, "default/data", True)
    world.work()
    assert not packs_of(placement)
    runs.start_run(world.admin, data={"train": "default/data"})
    second = world.ready(FILES | {"new": b"new"})
    assert (unpacked(placement), unpacked(second)) == (SMALL, SMALL | {"new": b"new"})
    world.assert_accounted()


def test_an_eviction_frees_the_packs_and_a_plain_warm_does_not_bring_them_back(world, placement):
    world.cache.refresh_from_db()
    used = world.cache.used_bytes
    result_of(world, evictions.start_evict(world.admin, placement.version.ref))
    assert (placement.evictions.get().freed_bytes, list(world.root.glob("export/*/*/*"))) == (used, [])
    world.assert_accounted()
    world.warm(placement.version.ref)
    world.work()
    assert (state_of(placement), packs_of(placement)) == ("ready", None)
    world.assert_accounted()


def test_packs_alone_can_be_evicted_even_from_a_pinned_version(world, placement):
    pins.pin(world.admin, ref := placement.version.ref)
    job = evictions.start_evict_packs(world.admin, ref)
    with pytest.raises(Conflict, match="are being removed"):
        world.warm(ref, packed=True)
    result_of(world, job)
    assert (state_of(placement), packs_of(placement), read_tree(placement.tree)) == ("ready", None, FILES)
    world.assert_accounted()
    with pytest.raises(Conflict, match="has no packs"):
        evictions.start_evict_packs(world.admin, ref)


@pytest.mark.parametrize("step", ["admit_packs", "write_pack", "publish_packs"])
@pytest.mark.parametrize("removal", [evictions.start_evict, evictions.start_evict_packs, deletion.delete_version])
def test_a_removal_while_they_are_built_leaves_nothing(world, step, removal):
    placement = world.warm(ref := world.version(FILES), packed=True)
    attempt = world.work_until(step)
    removal(world.admin, ref)
    world.work()
    running.run(STEPS, attempt)
    world.work()
    assert (packs_of(placement), Job.objects.unfinished().count()) == (None, 0)
    assert Job.objects.get(kind="pack").is_cancelled
    world.assert_accounted()


@pytest.mark.parametrize(
    ("step", "function"), [("admit_packs", "make_dir"), ("write_pack", "replace_durably"), ("publish_packs", "fsync")]
)
def test_a_worker_may_die_in_any_step(world, monkeypatch, step, function):
    placement = world.warm(world.version(FILES), packed=True)
    attempt = world.work_until(step)
    before(monkeypatch, disk, function, raising(PowerCut))
    with pytest.raises(PowerCut):
        running.run(STEPS, attempt)
    world.give_up_on_workers()
    world.work()
    assert unpacked(placement) == SMALL
    world.assert_accounted()


def test_the_list_has_every_step_in_order(world):
    world.warm(world.version(FILES), packed=True)
    for step in list(PACK_STEPS)[:-1]:
        running.run(STEPS, world.work_until(step))
    assert (job := Job.objects.get(kind="pack")).state == "done"
    assert job.cleanup == list(PACK_STEPS)[-1]


def test_a_full_disk_costs_only_the_packs(world, monkeypatch):
    placement = world.warm(ref := world.version(FILES), packed=True)
    running.run(STEPS, world.work_until("write_pack"))
    before(monkeypatch, disk, "replace_durably", raising(OSError(errno.ENOSPC, "No space left on device")))
    world.work()
    assert (state_of(placement), packs_of(placement).error["code"]) == ("ready", "disk_full")
    world.assert_accounted()
    assert unpacked(packed(world, ref)) == SMALL


def test_packs_make_room_as_a_fill_does_but_never_evict_their_own_version(world):
    placement, other = world.ready(FILES), world.ready({"other": bytes(500_000)}, "default/other")
    world.configure(capacity="3MB", grace="0s")
    Placement.objects.filter(id=placement.id).update(last_used_at=timezone.now() - timedelta(days=1))
    plan = result_of(world, dry_runs.start_preview(world.admin, placement.version.ref, packed=True))
    assert [row["ref"] for row in plan["evict"]] == ["default/other@v1"]
    pack_sets.request(world.admin, placement, asked=True)
    world.work()
    assert (state_of(placement), state_of(other), packs_of(placement).bytes) == (
        "ready",
        "evicted",
        plan["packs_bytes"],
    )
    world.assert_accounted()


@pytest.mark.parametrize(("limit", "says"), [("capacity", "cache local holds"), ("quota", "the quota of team default")])
def test_packs_that_do_not_fit_say_so_beforehand_and_leave_the_version_ready(world, limit, says):
    ref = world.version(FILES)
    world.configure(capacity="2MB") if limit == "capacity" else caches.set_quota(world.admin, "local", "default", "2MB")
    plan = result_of(world, dry_runs.start_preview(world.admin, ref, packed=True))
    placement = packed(world, ref)
    assert (plan["verdict"], placement.state, placement.packs.error["code"]) == ("fits", "ready", "cache_full")
    assert says in plan["warning"] and plan["warning"] == placement.packs.error["detail"]
    page = render_to_string("jobs/warm_plan.html", {"result": plan, "user": world.admin})
    assert ("note warn" in page, "note bad" in page) == (True, False), "a bad note would disable the dialog's button"
    world.assert_accounted()


def test_the_setting_tries_a_failed_packing_again_only_after_a_while(world):
    world.configure(capacity="2MB")
    pack_sets.set_packing(world.admin, (ref := world.version(FILES)).partition("@")[0], True)
    for _ in range(3):
        placement = world.warm(ref)
        world.work()
    assert Job.objects.filter(kind="pack").count() == 1
    world.configure(capacity="1GB")
    PackSet.objects.update(failed_at=timezone.now() - timedelta(hours=2))
    world.warm(ref)
    world.work()
    assert unpacked(placement) == SMALL


def test_a_damaged_plain_file_is_never_packed(world):
    placement = world.ready(FILES)
    overwrite(placement.tree / "07", bytes(7000))
    error = packed(world, ref := placement.version.ref).packs.error
    assert (error["code"], "file 07 is" in error["detail"], f"warmset verify {ref}" in error["detail"]) == (
        "damaged",
        True,
        True,
    )
    world.assert_accounted()


@pytest.mark.parametrize(
    "change",
    [
        lambda data: data[:-1],
        lambda data: data + b"!",
        lambda data: data[:-1] + bytes([data[-1] ^ 1]),
        lambda data: data[:72] + data[80:88] + data[72:80] + data[88:],  # Two rows' offsets are swapped.
        lambda data: data[:72] + b"\xff" * 8 + data[80:],
        lambda data: b"",
    ],
)
def test_verify_finds_and_repairs_a_damaged_pack_and_no_reader_gets_a_wrong_byte(world, placement, change):
    file = placement.packs.folder / "0.pack"
    overwrite(file, change(file.read_bytes()))
    assert unpacked(placement).items() <= SMALL.items()
    assert (verified(world, placement), packs_of(placement).damaged) == (([], 1, 0), True)
    assert (verified(world, placement, repair=True), packs_of(placement).damaged) == (([], 0, 1), False)
    assert unpacked(placement) == SMALL
    world.assert_accounted()


def test_a_repair_mends_the_plain_file_first_and_then_its_pack(world, placement):
    overwrite(placement.tree / "07", b"wrong")
    overwrite(placement.packs.folder / "0.pack", b"wrong")
    assert (verified(world, placement, repair=True), unpacked(placement)) == (([], 0, 1), SMALL)


def test_a_scrub_repairs_packs(world, placement):
    overwrite(placement.packs.folder / "0.pack", b"wrong")
    verification.scrub_soon(Placement.objects.all())
    world.run_maintenance()
    assert unpacked(placement) == SMALL


@pytest.mark.parametrize("lost", ["packs", "tree"])
def test_maintenance_rebuilds_what_was_deleted(world, placement, lost):
    disk.remove_tree(placement.packs.folder if lost == "packs" else placement.tree)
    world.run_maintenance()
    assert (unpacked(placement), len(list(world.root.glob("export/*/*/.v1.packs.*")))) == (SMALL, 1)
    world.assert_accounted()


def test_maintenance_settles_a_job_that_ended_without_its_clean_up(world):
    placement = world.warm(world.version(FILES), packed=True)
    job = world.work_until("publish_packs").job
    job.slices.all().delete()
    Job.objects.filter(id=job.id).update(state="failed", finished_at=timezone.now())
    world.run_maintenance()
    assert packs_of(placement).state == "failed"
    world.assert_accounted()


def test_packing_is_no_use_of_the_version(world):
    placement = world.ready(FILES)
    used = placement.last_used_at
    pack_sets.request(world.admin, placement, asked=True)
    world.work()
    world.run_maintenance()
    assert Placement.objects.get(id=placement.id).last_used_at == used


@pytest.mark.parametrize(("size", "state", "packs_stay"), [(1_000_000, "ready", False), (1_500_000, "failed", True)])
def test_packs_give_way_to_a_run_if_that_helps(world, placement, caplog, size, state, packs_stay):
    reader = PackReader(str(packs_of(placement).folder), placement.version.ref, placement.version.digest)
    assert reader.read(1, 1000) == FILES["01"]
    world.configure(capacity="3200kB")
    data = {"a": placement.version.ref, "b": world.version({"b": bytes(size)}, "default/other")}
    other = runs.start_run(world.admin, data=data).run.inputs.get(alias="b").placement
    world.work()
    queue.wake(world.cache.queue, ["admit"])
    world.work()
    assert (state_of(other), bool(packs_of(placement)), read_tree(placement.tree)) == (state, packs_stay, FILES)
    assert (reader.read(1, 1000) is not None, "damaged" in caplog.text) == (packs_stay, False), (
        "an open pack is emptied"
    )
    world.assert_accounted()


def test_a_warm_that_waits_for_room_names_the_packs_and_leaves_them(world, placement):
    world.configure(capacity="3200kB")
    waiting = world.warm(world.version({"b": bytes(1_000_000)}, "default/other"))
    world.work()
    assert ("Packs take" in Job.objects.get(id=waiting.job_id).note, packs_of(placement).state) == (True, "ready")
