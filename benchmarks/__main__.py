"""`make bench`: each case beside its peers, in one run. Run it when nothing else is running."""

import argparse
import os
import platform
import tempfile
from pathlib import Path

from benchmarks import cold_fill, pages, scale_out
from caching import disk
from tests.harness import services, system
from tests.harness.hub import Hub

FILLS = {"small": cold_fill.small_files, "large": cold_fill.large_files}
CASES = [*FILLS, "pages", "scale-out"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="make bench ARGS=", description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"Of {', '.join(CASES)}. The default is all.")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(CASES):
        parser.error(f"no such case: {', '.join(unknown)}")
    cases = arguments.cases or CASES
    fills = [FILLS[name] for name in cases if name in FILLS]
    programs = ("minio", "s5cmd", "rclone") if fills else ("minio",)
    if absent := [name for name in programs if not system.find(name)]:
        parser.exit(1, f"Missing: {', '.join(absent)}. Run `scripts/system-tools bench`, or put them on PATH.\n")
    folder = Path(tempfile.mkdtemp(prefix="warmset-bench-"))
    print(f"{os.cpu_count()} cores, {platform.machine()}, {disk.file_system_type(folder)}, MinIO on loopback")
    try:
        if fills:
            with services.minio(folder) as minio, Hub(folder / "hub") as hub:
                for fill in fills:
                    fill(cold_fill.Bench(hub, minio, folder, arguments.rounds))
        if "pages" in cases:
            pages.run(folder, arguments.rounds)
        if "scale-out" in cases:
            (folder / "sites").mkdir()
            scale_out.run(folder / "sites")
    finally:
        disk.remove_tree(folder)


if __name__ == "__main__":
    main()
