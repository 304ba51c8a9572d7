"""Versions made of archives' members: filling them, losing their archives, and saving them."""

import zipfile

import pytest
from django.utils import timezone

from caching.fill import plan, unpacking
from caching.fill.commit import Committer
from caching.io.parallel_fs import ParallelCalls
from caching.manifests import diff
from caching.sources.base import unreachable
from caching.sources.congestion import RANGE_BYTES
from caching.sources.s3 import S3Source
from hub import storage
from hub.actions.caches import peers
from hub.actions.catalog import follows, imports, pushes
from hub.actions.eviction import evictions, last_copies
from hub.actions.fills import dry_runs, prefetch
from hub.actions.maintenance import verification
from hub.actions.registry import STEPS
from hub.actions.runs import runs
from hub.jobs import running
from hub.jobs.attempt import Stopped
from hub.models import Dataset, Follow, Slice, Version
from tests.harness.archives import hardlink, noise, pack, zip_of
from tests.harness.interruptions import PowerCut, state_of
from tests.harness.seeds import seeded
from tests.harness.system import read_tree, write_tree

# The archives' order is not that of the paths.
FILES = {f"{n % 3}/{n}": noise(200_000, n) for n in reversed(range(12))} | {"empty": b"", "twin": noise(200_000, 5)}
KINDS = ["zip", "tar", "tar.gz"]


@pytest.fixture
def extracted(world, lake):
    world.add_lake(lake)

    def imported(objects, dataset="default/data", **options):
        lake.put(objects, "d/")
        ref = world.imported(lake.url("d"), dataset, extract=True, **options)
        lake.sent_bytes = 0
        lake.reads.clear()
        return ref

    return imported


def done(world, job):
    world.work()
    job.refresh_from_db()
    assert not job.error
    return job.result


def filled(world, ref, **where):
    placement = world.warm(ref, **where)
    done(world, placement.job)
    assert state_of(placement) == "ready"
    job = placement.job
    assert (job.done_files, job.done_bytes) == (placement.version.files, placement.version.bytes)
    return read_tree(placement.tree)


def failure(world, job):
    world.work()
    job.refresh_from_db()
    return job.error["code"], job.error["detail"]


def evict(world, ref):
    return evictions.start_evict(world.admin, ref)


def subset(world, ref, **rules):
    return done(world, pushes.start_subset(world.admin, ref, "default/part", rules, keep=(), remove=()))["ref"]


def under(folder, files):
    return {f"{folder}/{path}": data for path, data in files.items()}


@pytest.mark.parametrize("kind", [*KINDS, "tar.zst"])
def test_each_fill_reads_the_archive_once(world, lake, extracted, monkeypatch, kind):
    monkeypatch.setattr(plan, "SLICE_FILES", 1)  # So that the archive's rows lie in several groups of the plan.
    files = FILES | {"1/large": noise(RANGE_BYTES + 1)}
    ref = extracted({f"a.{kind}": (data := pack(kind, files))})
    assert Version.objects.get().unhashed == 0
    for _ in range(2):
        lake.sent_bytes = 0
        assert filled(world, ref) == files
        assert 0.95 * len(data) < lake.sent_bytes <= len(data)
        world.assert_accounted()
        done(world, evict(world, ref))
    assert not list(storage.store().scan("packs")), "the data stays in the lake"


def test_an_import_reads_each_archive_once_and_warns_of_a_bucket_without_versions(world, lake):
    world.add_lake(lake)
    lake.put(objects := {f"{kind}.{kind}": pack(kind, FILES) for kind in KINDS})
    result = done(world, imports.start_import(world.admin, "default/data", lake.url(), extract=True))
    assert lake.sent_bytes < sum(map(len, objects.values())) + 2**18
    assert (result["files"], "gives no object versions" in result["warning"]) == (3 * len(FILES), True)


def test_a_refused_import_makes_nothing(world, lake):
    world.add_lake(lake)
    lake.put({"cut/good.zip": zip_of(FILES), "cut/z.tar.gz": pack("tar.gz", FILES)[:-9], "no/a": b"1", "no/b": b"2"})
    lake.put({"cold/a.zip": zip_of(FILES)}, archived=True)
    for folder, code, named in (
        ("cut", "invalid_archive", "z.tar.gz"),
        ("no", "no_files", "No zip or tar files"),
        ("cold", "restore_needed", "a.zip"),
    ):
        found = failure(world, imports.start_import(world.admin, "default/data", lake.url(folder), extract=True))
        assert (found[0], named in found[1]) == (code, True)
    assert not Dataset.objects.exists()


def test_each_address_counts_its_own_archives(world, lake):
    world.add_lake(lake)
    lake.put({"images.zip": zip_of({"a": b"1"}), "labels.npz": (labels := zip_of({"b": b"2"}))})
    parts = [{"folder": "x", "url": lake.url("images.zip")}, {"folder": "y", "url": lake.url("labels.npz")}]
    assert filled(world, world.imported("", parts=parts, extract=True)) == {"x/a": b"1", "y/labels.npz": labels}


@pytest.mark.parametrize("kind", KINDS)
def test_a_subset_reads_only_what_it_needs(world, lake, extracted, kind):
    ref = extracted({f"a.{kind}": (data := pack(kind, FILES)), f"b.{kind}": pack(kind, {"x": b"x"}), "README": b"r"})
    assert filled(world, subset(world, ref, include=["a/2/"])) == {
        p: d for p, d in under("a", FILES).items() if p[2] == "2"
    }
    assert {read.key for read in lake.reads} == {f"d/a.{kind}"}
    assert lake.sent_bytes <= len(data) * (1 if kind == "tar.gz" else 0.35)


def test_a_push_on_top_a_diff_and_reuse(world, lake, extracted):
    first = extracted({"a.tar.gz": (data := pack("tar.gz", FILES)), "b.zip": zip_of({"x": b"x"}), "README": b"r"})
    pushed = {"a/0/3": b"mine", "a/1/new": b"new"}
    expected = under("a", FILES) | {"b/x": b"x", "README": b"r"}
    assert filled(world, world.push(pushed, base=first)) == expected | pushed
    assert sum(read.start == 0 for read in lake.reads_of("d/a.tar.gz")) == 1
    assert lake.sent_bytes <= len(data) + 100
    assert filled(world, first) == expected

    third = extracted({"b.zip": zip_of({"x": b"x", "y": b"yy"})})
    old, new = (Dataset.objects.resolve(ref).current_manifest for ref in (first, third))
    with storage.open_manifest(old) as a, storage.open_manifest(new) as b:
        assert [change[:2] for change in diff.diff(a, b)] == [("added", "b/y")]
    assert filled(world, third) == expected | {"b/y": b"yy"}
    assert [read.key for read in lake.reads] == ["d/b.zip"]
    world.assert_accounted()


def test_a_member_is_never_taken_for_its_archive(world, lake, extracted):
    """A member can have its archive's name and size."""
    size = next(n for n in range(200) if len(zip_of({"a.zip": bytes(n)})) == n)
    assert filled(world, extracted({"a.zip": (data := zip_of({"a.zip": bytes(size)}))})) == {"a.zip": bytes(size)}
    assert filled(world, world.imported(lake.url("d"))) == {"a.zip": data}


@pytest.mark.parametrize("kind", KINDS)
def test_a_fill_resumes_after_a_crash(world, lake, extracted, monkeypatch, kind):
    placement = world.warm(extracted({f"a.{kind}": (data := pack(kind, FILES))}))
    write, written = unpacking.Unpacking._write, []

    def write_nine(self, entry, chunks):
        if len(written) == 9:
            raise PowerCut
        written.append(entry.path)
        return write(self, entry, chunks)

    monkeypatch.setattr(unpacking.Unpacking, "_write", write_nine)
    with pytest.raises(PowerCut):
        world.work()
    monkeypatch.setattr(unpacking.Unpacking, "_write", write)
    inodes = {path: next(world.root.glob(f"export/*/*/.v1.*/{path}")).stat().st_ino for path in written}
    lake.sent_bytes = 0
    world.give_up_on_workers()
    world.work()
    assert (state_of(placement), read_tree(placement.tree)) == ("ready", FILES)
    assert inodes == {path: (placement.tree / path).stat().st_ino for path in written}
    assert lake.sent_bytes <= len(data) * (1 if kind == "tar.gz" else 0.3)
    world.assert_accounted()


@pytest.mark.parametrize("kind", ["zip", "tar.zst"])
def test_a_failed_fill_keeps_the_members_that_it_has(world, lake, extracted, kind):
    ref = extracted({f"a.{kind}": (data := pack(kind, FILES))})
    lake.on_read = lambda read: setattr(read, "refuse", (403, "AccessDenied") if read.start > 2**19 else None)
    assert failure(world, world.warm(ref).job)[0] == "source_denied"
    lake.on_read, lake.sent_bytes = lambda read: None, 0
    kept = {file.stat().st_ino for file in world.root.glob("kept/*/files/*/*")}
    assert filled(world, ref) == FILES
    assert set() < kept < {file.stat().st_ino for file in world.root.glob("export/default/data/v1/*/*")}
    assert lake.sent_bytes <= len(data) * (0.7 if kind == "zip" else 1)
    world.assert_accounted()


def test_a_fill_waits_for_its_source_in_the_middle_of_an_archive(world, lake, extracted, monkeypatch):
    placement, read = world.warm(extracted({"a.tar.zst": pack("tar.zst", FILES)})), S3Source.read

    async def go_down(self, entry, start, *arguments):
        if start:
            raise unreachable("lake", "it is down")
        return await read(self, entry, start, *arguments)

    monkeypatch.setattr(S3Source, "read", go_down)
    world.work()
    assert (state_of(placement), "Waiting for its source" in placement.job.note) == ("filling", True)
    monkeypatch.setattr(S3Source, "read", read)
    world.work()
    assert (state_of(placement), read_tree(placement.tree)) == ("ready", FILES)


def test_a_cancelled_fill_stops_unpacking(world, lake, extracted, monkeypatch):
    placement = world.warm(extracted({"a.tar.gz": pack("tar.gz", FILES)}))
    monkeypatch.setattr("caching.fill.commit.DRAIN_SECONDS", 0)
    _, release = lake.hold(lambda read: read.start > 0)
    attempt = world.work_until("transfer")

    def tick():
        if attempt.progress.files:
            raise Stopped

    monkeypatch.setattr(attempt, "tick", tick)
    running.run(STEPS, attempt)  # It returns although the lake still holds a read.
    release.set()
    world.give_up_on_workers()
    world.work()
    assert (state_of(placement), read_tree(placement.tree)) == ("ready", FILES)
    world.assert_accounted()


def test_a_copy_that_was_unpacked_by_hand_is_a_seed(world, lake, extracted):
    ref = extracted({"a.tar.gz": pack("tar.gz", FILES), "b.zip": zip_of({"x": b"right"})})
    seeded(world, ref, write_tree(world.folder / "data/copy", under("a", FILES) | {"b/x": b"wrong"}))
    assert read_tree(world.root / "export/default/data/v1") == under("a", FILES) | {"b/x": b"right"}
    assert {read.key for read in lake.reads} == {"d/b.zip"}


def test_a_large_zip_is_shared_out_and_a_huge_stored_member_is_fetched_in_ranges(world, lake, extracted, monkeypatch):
    monkeypatch.setattr(plan, "SLICE_BYTES", 2**20)
    monkeypatch.setattr(plan, "SPLIT_ABOVE", RANGE_BYTES)
    files = FILES | {"huge": noise(RANGE_BYTES + 1)}
    placement = world.warm(extracted({"a.zip": (data := zip_of(files, zipfile.ZIP_STORED))}))
    first = world.work_until("transfer")
    slices = Slice.objects.filter(step="transfer")
    assert sorted("last_group" in each.args for each in slices) == [False, True, True, True]
    running.run(STEPS, first)
    world.work()
    assert (read_tree(placement.tree), lake.sent_bytes <= len(data)) == (files, True)


def test_unpacking_does_not_run_far_ahead_of_the_disk(world, extracted, monkeypatch):
    monkeypatch.setattr(unpacking, "_MAX_UNCOMMITTED", 5)
    checkpoint, batches = Committer._checkpoint, []

    def counting(self, files, ranges):
        batches.append(len(files))
        checkpoint(self, files, ranges)

    monkeypatch.setattr(Committer, "_checkpoint", counting)
    assert filled(world, extracted({"a.tar": pack("tar", FILES)})) == FILES
    assert max(batches) <= 5


def test_a_fill_on_a_network_mount(world, extracted, monkeypatch):
    monkeypatch.setattr(ParallelCalls, "is_parallel", True)
    monkeypatch.setattr(unpacking, "_BATCH_FILES", 5)
    ref = extracted({"a.tar.gz": pack("tar.gz", FILES | {"big": noise(2**21), "link": hardlink("twin")})})
    assert filled(world, ref) == FILES | {"big": noise(2**21), "link": FILES["twin"]}


@pytest.mark.parametrize("change", ["replaced", "gone", "altered under the same ETag"])
def test_a_fill_names_the_archives_that_changed(world, lake, extracted, monkeypatch, change):
    monkeypatch.setattr(plan, "SLICE_BYTES", 2**20)
    objects = {"a.zip": zip_of(FILES), "b.tar": pack("tar", {"b": b"first"}), "c.zip": zip_of({"c": b"c"})}
    ref = extracted(objects)
    for key in ("d/a.zip", "d/b.tar"):
        if change == "gone":
            del lake.objects[key]
        elif change == "replaced":
            lake.put({key: objects["c.zip"]})
        else:
            lake.objects[key].data = lake.objects[key].data.replace(b"first", b"other")
    code, detail = failure(world, (placement := world.warm(ref)).job)
    named = [line.strip() for line in detail.splitlines() if line.startswith("  ")]
    assert (code, named) == ("source_changed", ["b.tar"] if "ETag" in change else ["a.zip", "b.tar"])
    assert (state_of(placement), placement.tree.exists()) == ("failed", False)


@pytest.mark.parametrize("change", ["repacked", "moved"])
def test_versions_built_on_a_lost_archive_are_recovered_as_the_error_says(world, lake, extracted, change):
    first = extracted({"p.tgz": pack("tar.gz", FILES)})
    versions = {first: FILES, world.push({"labels": b"l"}, base=first): FILES | {"labels": b"l"}}
    versions[subset(world, first, include=["/twin"])] = {"twin": FILES["twin"]}
    lake.objects.clear()
    lake.put({(key := "d/p.tgz" if change == "repacked" else "new/p.tgz"): pack("tar.gz", sorted(FILES.items()))})
    for ref in versions:
        for code, detail in (
            failure(world, world.warm(ref).job),
            failure(world, last_copies.start_keep(world.admin, ref)),
        ):
            assert (code, detail.count("with --extract --copy"), "`warmset keep`" in detail) == (
                "source_changed",
                1,
                True,
            )
    world.imported(lake.url(key), "default/rescue", extract=True, copy=True)
    lake.objects.clear()
    for ref in versions:
        done(world, last_copies.start_keep(world.admin, ref))
    for ref, files in versions.items():
        assert filled(world, ref) == files


def test_only_a_lost_archive_gets_advice_for_archives(world, lake, extracted):
    ref = extracted({"a.zip": zip_of({"a": b"1"}), "README": b"r"})
    lake.put({"d/README": b"other"})
    code, detail = failure(world, world.warm(ref).job)
    assert (code, "--extract" in detail) == ("source_changed", False)


def test_skipping_is_advised_only_if_it_would_leave_something(world, lake):
    world.add_lake(lake)
    bad = {"/abs/a": b"1", "../d/b": b"2"}
    lake.put({"all.tgz": pack("tar.gz", bad), "some.zip": zip_of(bad | {"good": b"3"})})

    def refused(key, **options):
        return failure(world, imports.start_import(world.admin, "default/data", lake.url(key), extract=True, **options))

    for key, is_advised in ("all.tgz", False), ("some.zip", True):
        code, detail = refused(key)
        assert (code, "Repack" in detail, "--skip-invalid" in detail) == ("invalid_paths", True, is_advised)
    code, detail = refused("all.tgz", skip_invalid=True)
    assert (code, "Skipping left no files" in detail, "Repack" in detail) == ("no_files", True, True)
    assert "Check the address" not in detail


def test_an_import_names_globs_that_match_nothing_and_only_folders_that_are_empty(world):
    world.version({"train.zip": zip_of({"a": b"1"}), "extra/val.tar": pack("tar", {"b": b"2"})}, extract=True)
    (folder := world.folder / "data/0").joinpath("hollow").mkdir()

    def warnings(*include):
        job = imports.start_import(world.admin, "default/data", str(folder), extract=True, include=list(include))
        of_folder, *others = done(world, job)["warnings"]
        assert of_folder.startswith("The files stay in their folder")
        return [warning.split()[1:2] + warning.splitlines()[1:] for warning in others]

    assert warnings("extra/") == warnings("extra/**", "train/a") == []
    assert warnings("extra/", "hollow/") == [["empty", "  hollow/"]]
    assert warnings("train.zip", "val/b", "absent.zip") == [["globs", "  absent.zip", "  val/b"]]


@pytest.mark.parametrize("kind", KINDS)
def test_a_dry_run_counts_the_bytes_of_the_archive(world, lake, extracted, kind):
    ref = extracted({f"a.{kind}": pack(kind, FILES | {"last": b"compressible" * 9000})})
    filled(world, subset(world, ref, exclude=["last"]))
    promised = done(world, dry_runs.start_preview(world.admin, ref))["to_fetch_bytes"]
    lake.sent_bytes = 0
    filled(world, ref)
    assert promised == lake.sent_bytes


def test_an_archive_in_a_folder_may_be_touched_but_not_changed(world):
    ref = world.version({"a.tar": (data := pack("tar", {"a": b"first"}))}, extract=True)
    write_tree(world.folder / "data/0", {"a.tar": data})
    assert filled(world, ref) == {"a": b"first"}
    write_tree(world.folder / "data/0", {"a.tar": data.replace(b"first", b"other")})
    assert "In its source, a.tar has changed" in failure(world, evict(world, ref))[1]


def test_the_check_before_an_eviction_costs_little(world, lake, extracted):
    ref = extracted({f"{n}.tar.gz": pack("tar.gz", {f"{m}": b"%d" % m for m in range(20)}) for n in range(30)})
    filled(world, ref)
    lake.headers.clear()
    done(world, evict(world, ref))
    assert len(lake.headers) == 1 + 8, "one listing, and a sample"


def test_a_last_copy_is_held_and_then_saved_from_the_cache(world, lake, extracted):
    filled(world, ref := extracted({"a.tar.gz": pack("tar.gz", FILES)}))
    lake.objects.clear()
    assert "In its source, a.tar.gz is gone" in failure(world, evict(world, ref))[1]
    world.configure(last_copy="keep")
    done(world, evict(world, ref))
    assert filled(world, ref) == FILES


@pytest.mark.parametrize("how", ["keep", "copy"])
def test_members_are_copied_into_the_store_in_one_pass(world, lake, extracted, how):
    files = FILES | {"large": noise(RANGE_BYTES + 1)}
    ref = extracted({"a.tar.gz": (data := pack("tar.gz", files)), "0-README": b"r"})
    if how == "keep":
        done(world, last_copies.start_keep(world.admin, ref))
        assert lake.sent_bytes <= len(data) + 1
    else:
        assert world.imported(lake.url("d"), extract=True, copy=True) == ref
        assert lake.sent_bytes <= 2 * len(data) + 1
    lake.objects.clear()
    assert filled(world, ref) == files | {"0-README": b"r"}


def test_keep_stores_nothing_wrong(world, lake, extracted):
    ref = extracted({"a.tar": pack("tar", {"a": b"first"})})
    lake.objects["d/a.tar"].data = lake.objects["d/a.tar"].data.replace(b"first", b"other")
    code, detail = failure(world, last_copies.start_keep(world.admin, ref))
    assert (code, "  a.tar\n" in detail, Version.objects.get().needs_source) == ("source_changed", True, True)


def test_verify_repairs_members_in_one_pass(world, lake, extracted):
    placement = world.warm(ref := extracted({"a.tar.gz": (data := pack("tar.gz", FILES))}))
    world.work()
    for name in ("0/0", "2/11", "twin"):
        (placement.tree / name).chmod(0o644)
        (placement.tree / name).write_bytes(b"X")
    lake.sent_bytes = 0
    result = done(world, verification.start_verify(world.admin, ref, repair=True))
    assert (result["repaired"], result["damaged"]) == (["0/0", "2/11", "2/5", "twin"], [])
    assert (read_tree(placement.tree), lake.sent_bytes <= len(data)) == (FILES, True)


def test_a_peer_gives_the_members_and_the_archive_gives_what_it_lacks(world, lake, extracted):
    filled(world, ref := extracted({"a.tar.gz": pack("tar.gz", FILES)}))
    for name in ("second", "third"):
        world.add_cache(name, name)
        peers.set_route(world.admin, name, "local", folder=str(world.root / "export"))
    lake.reads.clear()
    assert (filled(world, ref, cache="second"), lake.reads) == (FILES, [])
    (damaged := world.root / "export/default/data/v1/0/3").chmod(0o644)
    damaged.write_bytes(noise(200_000, 99))
    assert filled(world, ref, cache="third") == FILES
    assert lake.reads


@pytest.mark.parametrize("kind", KINDS)
def test_a_waiting_reader_gets_its_member_first(world, lake, extracted, kind):
    ref = extracted({f"a.{kind}": pack(kind, FILES), f"b.{kind}": pack(kind, {"x": b"x", "y": b"y"})})
    run = runs.start_run(world.admin, data={"data": ref}).run
    running.run(STEPS, world.work_until("admit"))
    prefetch.request_files(world.admin, run.id, "data", [len(FILES)], waiting=True)
    for _ in range(2 if kind == "tar.gz" else 1):
        running.run(STEPS, running.claim())
    arrived = read_tree(next(world.root.glob("export/*/*/.v1.*")))
    assert arrived == ({"b/x": b"x", "b/y": b"y"} if kind == "tar.gz" else {"b/x": b"x"})
    world.work()
    assert len(read_tree(world.root / "export/default/data/v1")) == len(FILES) + 2


@pytest.mark.parametrize("copy", [False, True])
def test_a_follow_reads_only_the_archives_that_changed(world, lake, extracted, copy):
    def poll():
        lake.reads.clear()
        Follow.objects.update(due_at=timezone.now())
        follows.start_due()
        result = done(world, Follow.objects.get().job)
        return result["ref"], {read.key for read in lake.reads}

    first = extracted({"a.zip": zip_of({"a": b"1"})}, follow="1h", copy=copy)
    assert poll() == (first, set())
    lake.put({"d/b.tar": pack("tar", {"b": b"2"})})
    assert filled(world, poll()[0]) == {"a/a": b"1", "b/b": b"2"}
    lake.put({"d/b.tar": pack("tar", {"b": b"3"})})
    ref, read = poll()
    assert (read, filled(world, ref)) == ({"d/b.tar"}, {"a/a": b"1", "b/b": b"3"})
