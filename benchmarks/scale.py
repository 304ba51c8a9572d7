"""Time and memory with ten times the files, and memory with ten times the bytes. Each round has a new hub."""

import re
import statistics
import subprocess
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import starting
from benchmarks.runner import Bench, check_copy, report_medians, report_target, require, timed
from benchmarks.synthetic_lake import Bucket
from caching.io import disk
from tests.harness import system
from tests.harness.hub import Hub, unique

FEW, MANY = 100_000, 1_000_000


def many_files(bench: Bench) -> None:
    steps: dict[str, dict[int, list[tuple[float, float]]]] = defaultdict(lambda: defaultdict(list))

    def life(files: int) -> float:
        bucket, name, dataset = Bucket(files, 16, 1024), unique("lake"), "default/data"
        bench.lake.put(name, bucket)
        with Hub(bench.new_folder()) as hub:

            def step(title: str, *command: str) -> Any:
                seconds, peak, result = measured(hub, lambda: hub.json(*command))
                steps[title][files].append((seconds, peak))
                return result

            hub.add_lake(bench.lake.endpoint, name)
            ref = step("import", "import", dataset, f"s3://{name}")["ref"]
            check_copy(Path(step("fill", "warm", ref, "--wait")["path"]), bucket.hashes())
            if files == MANY and len(steps["fill"][files]) == 1:
                hub.warm(small := starting.small_version(bench, hub))
                starting.start_run(bench, hub, {"100 files": small, f"{MANY:,} files": ref})
            bench.lake.put(name, replace(bucket, generation=1))
            hub.json("import", dataset, f"s3://{name}")
            require(step("diff", "diff", ref, dataset)["changed"] == files // 100, "The diff is wrong.")
            require(step("verify", "verify", ref)["damaged"] == [], "Verify found damage.")
            bench.lake.put(name, bucket)  # Otherwise this is the last copy.
            step("evict", "evict", ref)
            require(not (hub.home / "cache/export/default/data/v1").exists(), "The version was not evicted.")
        return 0

    bench.run_rounds({str(files): partial(life, files) for files in (FEW, MANY)})
    print(f"\n{MANY:,} distinct files of up to 1 KiB against {FEW:,}")
    for title, rounds in steps.items():
        (few, low), (many, high) = (map(statistics.median, zip(*rounds[n], strict=True)) for n in (FEW, MANY))
        report_target(f"{title:6} {many:6.1f} s against {few:5.1f} s", many / few, most=12)
        report_target(f"{title:6} {high:4.0f} MiB against {low:3.0f} MiB", high / low, most=1.5)
    peaks = [peak for rounds in steps.values() for figures in rounds.values() for _, peak in figures]
    report_target("the largest process, in MiB", max(peaks), most=600)


def evict(bench: Bench, files: int = MANY) -> None:
    """Evict a version from a lake, with its last-copy check, beside `rm -r` of a plain tree of the same files."""
    bench.lake.put(name := unique("lake"), Bucket(files, 16, 1024))
    seconds: dict[str, list[float]] = defaultdict(list)
    for _ in range(bench.rounds):
        with Hub(bench.new_folder()) as hub:
            hub.add_lake(bench.lake.endpoint, name)
            ref = hub.json("import", "default/data", f"s3://{name}")["ref"]
            tree, plain = hub.warm(ref)["path"], bench.new_folder()
            subprocess.run(["cp", "-r", "--no-preserve=mode", tree, plain], check=True)
            seconds["warmset"].append(timed(partial(hub.json, "evict", ref))[0])
            require(hub.cache()["used_bytes"] == 0, "The room is not usable yet.")
            require(not any((hub.home / "cache").glob("blobs/*/*/*")), "Blobs were left.")
            seconds["rm -r"].append(timed(partial(subprocess.run, ["rm", "-r", plain], check=True))[0])
    found = report_medians(f"Evict {files:,} files, until their room is usable", seconds)
    report_target("time against rm -r", found["warmset"] / found["rm -r"], most=2)


def huge_file(bench: Bench) -> None:
    def fill(size: int) -> float:
        bench.lake.put(name := unique("lake"), bucket := Bucket(1, size, size))
        with Hub(bench.new_folder()) as hub:
            hub.add_lake(bench.lake.endpoint, name)
            ref = hub.json("import", "default/data", f"s3://{name}")["ref"]
            _, peak, placement = measured(hub, lambda: hub.warm(ref))
            check_copy(Path(placement["path"]), bucket.hashes())
        disk.remove_tree(hub.home)
        return peak

    peaks = bench.run_rounds({f"{size} GiB": partial(fill, size * 2**30) for size in (1, 10)})
    found = report_medians("The largest process while one file is filled", peaks, "MiB")
    report_target("10 GiB against 1 GiB", found["10 GiB"] / found["1 GiB"], most=1.2)


def measured(hub: Any, work: Callable[[], Any]) -> tuple[float, float, Any]:
    """Return the seconds that `work` took, the peak resident MiB of any of the hub's processes, and its result."""
    processes = [Path(f"/proc/{pid}") for pid in system.descendants(hub.process.pid)]
    for process in processes:
        (process / "clear_refs").write_text("5")
    seconds, result = timed(work)
    peaks = [int(kib) for p in processes for kib in re.findall(r"VmHWM:\s*(\d+)", (p / "status").read_text())]
    return seconds, max(peaks) / 1024, result
