"""What a node measures of its reads, and that measuring never harms a job."""

import multiprocessing
import os
import pickle
import tempfile
import threading
from time import perf_counter

import pytest

from warmset._running import mount_counters, read_counters, read_reports
from warmset._running.mount_counters import MountCounters
from warmset._running.read_counters import CACHE, LAKE, PACKS, ReadCounters
from warmset._running.read_reports import ReadReports


def read_for_a_second(counters):
    counters.add(PACKS, 1, 100, perf_counter() - 1)


@pytest.mark.parametrize("how", ["fork", "spawn"])
def test_workers_count_for_their_parent_and_later_ones_take_over_their_slots(how):
    counters = ReadCounters()
    for _ in range(2):
        (worker := multiprocessing.get_context(how).Process(target=read_for_a_second, args=[counters])).start()
        worker.join()
    found = counters.figures()
    assert (found["cache_files"], found["packed_files"], found["cache_bytes"], found["lake_files"]) == (2, 2, 200, 0)
    assert counters._slice(1)[PACKS] == 2


def test_overlapping_reads_block_a_reader_once(monkeypatch):
    counters = ReadCounters()
    for began, ended in [(1, 3), (2, 4), (10, 11)]:
        monkeypatch.setattr(read_counters, "perf_counter", lambda ended=ended: ended)
        counters.add(LAKE, 1, 0, began)
    assert counters.figures()["blocked_seconds"] == 4


def test_a_copy_on_another_machine_writes_into_no_other_file(tmp_path):
    counters = ReadCounters()
    (other := tmp_path / "other").write_bytes(content := bytes(os.stat(counters._address[0]).st_size))
    counters._address = str(other), counters._address[1]
    pickle.loads(pickle.dumps(counters)).add(CACHE, 1, 1, 0)
    assert other.read_bytes() == content


def test_counting_needs_no_temporary_folder(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    (counters := ReadCounters()).add(CACHE, 1, 1, 0)
    assert not any(counters.figures().values())


def mount(point, kind="nfs4", closes=0, read=0, sent=0, milliseconds=0):
    events = " ".join(str(closes if n == 17 else 9) for n in range(27))
    return f"""device host:/x mounted on {point} with fstype {kind} statvers=1.1
\tage:\t85
\tevents:\t{events} \n\tbytes:\t{read} 0 0 0 {sent} 0 0 0 \n\txprt:\ttcp 0 0 2 0 0 14519 14519 0 14519 0 2 0 0
\tper-op statistics
\t        READ: 1 1 0 1 1 1 1 {milliseconds} 0
\t OPEN_NOATTR: 1 1 0 1 1 1 1 {milliseconds} 0
"""


def test_only_the_nfs_mount_that_holds_a_folder_counts_and_only_from_the_start(tmp_path, monkeypatch):
    monkeypatch.setattr(mount_counters, "_STATISTICS", statistics := tmp_path / "mountstats")

    def now(n):
        others = mount("/") + mount("/my", read=n * 10**9) + mount("/my\\040data/local", "ext4")
        statistics.write_text(others + mount("/my\\040data", closes=40 * n, read=400 * n, sent=100 * n, milliseconds=n))

    now(1)
    assert not MountCounters(["/my data/local/v1"], own_reads=False)
    counters = MountCounters(["/my data/a/v1", "/my data/b/v1"], own_reads=False)
    counters._sampled_at -= 1
    now(2)
    counters.sample()
    expected = {"node_files": 30, "node_bytes": 300, "cache_files": 10, "cache_bytes": 100, "blocked_seconds": 0.002}
    assert counters.figures() == expected


def test_no_number_of_files_falls_between_reports_and_they_add_up_to_those_read(tmp_path, monkeypatch):
    monkeypatch.setattr(mount_counters, "_STATISTICS", statistics := tmp_path / "mountstats")
    statistics.write_text(mount("/data"))
    counters, reports = MountCounters(["/data/v1"], own_reads=False), []
    for closes, read, sent in ((10, 100, 100), (12, 1000, 100), (14, 10_000, 9100)):
        statistics.write_text(mount("/data", closes=closes, read=read, sent=sent))
        counters.sample()
        reports.append(((figures := counters.figures())["node_files"], figures["cache_files"]))
    assert reports == [(0, 10), (2, 10), (2, 12)]


@pytest.mark.parametrize("fault", ["hangs", "raises"])
def test_a_hub_or_a_kernel_that_misbehaves_does_not_reach_the_job(tmp_path, monkeypatch, fault):
    monkeypatch.setattr(mount_counters, "_STATISTICS", statistics := tmp_path / "mountstats")
    monkeypatch.setattr(read_reports, "_LAST_REPORT_SECONDS", 0.01)
    statistics.write_text("device host:/x mounted on / with fstype nfs4 statvers=9\n\tunknown: 1\n")
    asked, never = threading.Event(), threading.Event()

    class Hub:
        def post(self, *_, **__):
            asked.set()
            never.wait() if fault == "hangs" else 1 / 0

    reports = ReadReports(Hub(), "runs/1/reads/", 1)
    reports.watch_program([str(tmp_path)], in_this_process=True)
    reports.counters().add(CACHE, 1, 1, 0)
    reports.end()
    reports.wait()
    assert asked.wait(60)
    never.set()


def test_the_thread_that_reports_can_itself_end_the_reports():
    """It does so when the garbage collector finds an abandoned stream there."""
    finished = threading.Event()

    class Hub:
        def post(self, route, **report):
            reports.wait()
            finished.set()

    reports = ReadReports(Hub(), "runs/1/reads/", 1)
    reports.counters().add(CACHE, 1, 1, 0)
    reports.end()
    assert finished.wait(60)
