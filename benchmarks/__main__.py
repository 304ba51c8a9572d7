"""`make bench`: each case beside its peers, in one run. Run it when nothing else is running."""

import argparse
import os
import platform
import tempfile
from pathlib import Path

from benchmarks import (
    accelerators,
    accounting,
    advice,
    cold_fill,
    epoch,
    memory,
    new_versions,
    next_version,
    nfs_requests,
    packs,
    pages,
    scale,
    scale_out,
    splits,
    starting,
    streaming,
    working_copy,
)
from benchmarks.runner import Bench
from caching.io import disk
from caching.io.parallel_fs import file_system_type
from tests.harness import system

# The cases that delete many files come last, because ext4 is slow to reuse inodes just freed.
CASES = {
    "small": cold_fill.small,
    "small-tls": cold_fill.small_tls,
    "large": cold_fill.large,
    "far-small": cold_fill.far_small,
    "far-large": cold_fill.far_large,
    "far-huge": cold_fill.far_huge,
    "next": next_version.near,
    "far-next": next_version.distant,
    "team-day": next_version.team_day,
    "import": new_versions.import_keys,
    "push": new_versions.push,
    "get": working_copy.get,
    "packs": packs.fill,
    "push-bucket": packs.push,
    "path": starting.path,
    "crowd": starting.crowd,
    "runners": starting.run_cycle,
    "idle": memory.idle,
    "small-fill": accounting.small_fill,
    "heartbeats": accounting.heartbeats,
    "burst": accounting.burst,
    "subsets": accounting.subsets,
    "epoch": epoch.run,
    "cold-epoch": streaming.cold_epoch,
    "warm-epoch": streaming.warm_epoch,
    "first-sample": streaming.first_sample,
    "slow-lake": streaming.slow_lake,
    "half-cached": streaming.half_cached,
    "nfs-requests": nfs_requests.run,
    "accelerators": accelerators.run,
    "pages": pages.run,
    "advise": advice.year,
    "splits": splits.run,
    "scale-out": scale_out.run,
    "huge-file": scale.huge_file,
    "many-files": scale.many_files,
    "evict": scale.evict,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="make bench ARGS=", description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"Of {', '.join(CASES)}. The default is all.")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(CASES):
        parser.error(f"no such case: {', '.join(unknown)}")
    if absent := [name for name in ("minio", "s5cmd", "rclone") if not system.find(name)]:
        parser.exit(1, f"Missing: {', '.join(absent)}. Run `scripts/system-tools bench`, or put them on PATH.\n")
    bench = Bench(Path(tempfile.mkdtemp(prefix="warmset-bench-")), arguments.rounds)
    print(f"{os.cpu_count()} cores, {platform.machine()}, {file_system_type(bench.folder)}")
    try:
        with bench.stack:
            for name in arguments.cases or CASES:
                CASES[name](bench)
    finally:
        disk.remove_tree(bench.folder)


if __name__ == "__main__":
    main()
