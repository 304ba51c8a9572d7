"""Training while a version is copied from its lake, or is cached only in part.

Most cases use 50,000 files in a distant lake, over a link that makes the copy take 30 s.
"""

import hashlib
import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import warmset
from benchmarks.runner import Bench, BucketData, check_copy, report_medians, report_target, require, timed
from benchmarks.synthetic_lake import Bucket, far
from tests.harness import system
from tests.harness.hub import unique

FILES, READERS = 50_000, 4
_BUCKET = replace(far(FILES, 8000, 56_000), total_rate=40e6)
_TENFOLD = replace(_BUCKET, files=10 * FILES)


def cold_epoch(bench: Bench) -> None:
    data, traffic = bench.synthetic(_BUCKET), []
    copy_seconds = _copy(bench, data)

    def train() -> float:
        ref, cluster = _cold(bench, data)
        before = bench.lake.sent_bytes
        seconds = _train(bench, data, ref, cluster, READERS, copy_seconds)
        size = bench.hub.warm(ref, "--cache", cluster)["bytes"]
        traffic.append((bench.lake.sent_bytes - before) / size)
        return seconds

    title = f"A cold epoch by {READERS} shuffled readers, which each sleep for {copy_seconds:.1f} s"
    found = report_medians(title, bench.run_rounds({"stream": train, "the copy alone": partial(_copy, bench, data)}))
    report_target(
        "against the longer of copying and sleeping",
        found["stream"] / max(found["the copy alone"], copy_seconds),
        most=1.25,
    )
    report_target("the lake's traffic against the version's bytes, at worst", max(traffic), most=1.1)


def slow_lake(bench: Bench) -> None:
    """Readers that are faster than the lake ask for files that the fill is about to fetch, or has begun to."""
    bucket = Bucket(6000, 20_000, 20_000, total_rate=4e6)
    data = bench.synthetic(bucket)

    def traffic(readers: int) -> float:
        (ref, cluster), before = _cold(bench, data), bench.lake.sent_bytes
        _train(bench, data, ref, cluster, readers, 0)
        size = bench.hub.warm(ref, "--cache", cluster)["bytes"]
        return float((bench.lake.sent_bytes - before) / size)

    figures = bench.run_rounds({f"{readers} shuffled": partial(traffic, readers) for readers in (1, 8)})
    report_medians("Lake traffic for a cold epoch of 6,000 files of 20 kB, at 4 MB/s", figures, "versions")
    report_target("at worst", max(map(max, figures.values())), most=1.02, digits=3)


def half_cached(bench: Bench) -> None:
    data = bench.synthetic(bucket := Bucket(10_000, 8000, 56_000))
    (ref, cluster), size = _cold(bench, data), sum(map(bucket.size, range(bucket.files)))
    os.environ.update(bench.hub.settings, WARMSET_CLUSTER=cluster)

    def traffic(epoch: int) -> float:
        before, files = bench.lake.sent_bytes, warmset.stream(ref, shuffle=True, epoch=epoch, cache_up_to=size // 2)
        require({f.path: hashlib.sha256(f.read()).digest() for f in files} == data.hashes, "The epoch was wrong.")
        return (bench.lake.sent_bytes - before) / size

    first, *later = map(traffic, range(1 + bench.rounds))
    report_medians("Lake traffic with half of a version cached", {"first epoch": [first], "later": later}, "versions")
    report_target("in a later epoch, at worst", max(later), most=0.55)


def first_sample(bench: Bench) -> None:
    """Time from the start of a new process to its first sample.

    The version is imported once, and no fill of it finishes.
    """
    copy_seconds, tools = _copy(bench, bench.synthetic(_BUCKET)), {}
    for bucket in (_BUCKET, _TENFOLD):
        bench.lake.put(name := unique("lake"), bucket)
        bench.hub.add_lake(bench.lake.endpoint, name)
        ref = bench.new_version(BucketData(bench.lake.endpoint, name, {}))["ref"]
        for way, read in _WAYS.items():
            tools[f"{way}, {bucket.files:,} files"] = partial(_first, bench, ref, read)
    found = report_medians(f"The first sample, where the copy takes {copy_seconds:.1f} s", bench.run_rounds(tools))
    for way in _WAYS:
        few, many = (found[f"{way}, {files:,} files"] for files in (FILES, 10 * FILES))
        report_target(f"by {way}, against the copy", few / copy_seconds, most=0.1)
        report_target(f"by {way}, ten times the files against that", many / few, most=1)


def warm_epoch(bench: Bench) -> None:
    """Compare `stream` with plain reads from the page cache, where its overhead shows most.

    The time for `stream` includes starting its run.
    """
    ref, cluster = _cold(bench, data := bench.synthetic(replace(_BUCKET, total_rate=0)))
    folder = bench.hub.warm(ref, "--cache", cluster)["path"]
    os.environ.update(bench.hub.settings, WARMSET_CLUSTER=cluster)
    order = {file.path: hashlib.sha256(file.read()).digest() for file in warmset.stream(ref, shuffle=True)}
    require(order == data.hashes, "The stream gave the wrong bytes.")

    def plainly() -> None:
        for path in order:
            with open(f"{folder}/{path}", "rb") as file:
                file.read()

    def by_stream() -> None:
        for file in warmset.stream(ref, shuffle=True):
            file.read()

    tools = {"stream": lambda: timed(by_stream)[0], "open and read": lambda: timed(plainly)[0]}
    found = report_medians("A warm epoch", bench.run_rounds(tools, repeats=3))
    report_target("speed against open and read", found["open and read"] / found["stream"], least=0.8)


def _train(bench: Bench, data: BucketData, ref: str, cluster: str, ranks: int, sleep_seconds: float) -> float:
    """Return the seconds that one epoch takes, with each rank in a process of its own."""
    command = [sys.executable, "-m", "benchmarks.trainer", ref, str(sleep_seconds), str(ranks)]
    options: dict[str, Any] = {"env": bench.hub.environment(WARMSET_CLUSTER=cluster), "cwd": system.PROJECT}

    def readers() -> list[bytes]:
        started = [subprocess.Popen([*command, str(n)], stdout=subprocess.PIPE, **options) for n in range(ranks)]
        return [line for reader in started for line in reader.communicate()[0].split()]

    seconds, digests = timed(readers)
    require(sorted(digests) == sorted(h.hex().encode() for h in data.hashes.values()), "The epoch was wrong.")
    return seconds


def _cold(bench: Bench, data: BucketData) -> tuple[str, str]:
    return bench.new_version(data)["ref"], bench.new_cluster()


def _copy(bench: Bench, data: BucketData) -> float:
    ref, cluster = _cold(bench, data)
    seconds, placement = timed(lambda: bench.hub.warm(ref, "--cache", cluster))
    check_copy(Path(placement["path"]), data.hashes)
    return seconds


def _first(bench: Bench, ref: str, way: Callable[[Bench, str, str], tuple[float, str, bytes]]) -> float:
    seconds, path, content = way(bench, ref, cluster := bench.new_cluster())
    require(hashlib.sha256(content).digest() == _BUCKET.sha256(int(path[5:12])), "The first sample was wrong.")
    bench.hub.cli("cancel", ref, "--cache", cluster)
    system.eventually(lambda: bench.hub.json("status", "--cache", cluster)[0]["state"] == "failed", "the fill to stop")
    return seconds


def _by_stream(bench: Bench, ref: str, cluster: str) -> tuple[float, str, bytes]:
    script = f"import warmset; s = warmset.stream({ref!r}, shuffle=True); f = next(s); print(f.path, f.read().hex())"
    options: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    started = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, "-uc", script], env=bench.hub.environment(WARMSET_CLUSTER=cluster), **options
    ) as run:
        assert run.stdout
        path, content = run.stdout.readline().split()
        return time.perf_counter() - started, path, bytes.fromhex(content)


def _by_mount(bench: Bench, ref: str, cluster: str) -> tuple[float, str, bytes]:
    folder, path, started = bench.new_folder(), _BUCKET.key(FILES * 2 // 3), time.perf_counter()
    with bench.hub.spawn("mount", ref, folder, "--cluster", cluster) as mount:
        try:
            mount.stderr.readline()
            content = (folder / path).read_bytes()
            return time.perf_counter() - started, path, content
        finally:
            mount.terminate()


_WAYS = {"stream": _by_stream, "mount": _by_mount}
