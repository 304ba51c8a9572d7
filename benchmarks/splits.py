"""A split of a version with a table, and the Files tab's search, at a million files against 100,000."""

import statistics
import time
from typing import Any

import urllib3

from benchmarks.runner import Bench, report_target, require
from benchmarks.scale import FEW, MANY, measured
from benchmarks.synthetic_lake import Bucket
from tests.harness.hub import Hub, unique

_DATASET = "default/data"
_SPLITS = {"plain": [], "stratified groups": ["--group-by", "patient", "--stratify-by", "label"]}


def run(bench: Bench) -> None:
    """It has one round, since the target is for memory, which varies little."""
    few, many = (_measure(bench, files) for files in (FEW, MANY))
    print(f"\nA split with a table of {MANY:,} rows against {FEW:,}")
    for title in _SPLITS:
        (short, low), (long, high) = few[title], many[title]
        report_target(
            f"{title}: {long:.0f} s against {short:.1f} s, {high:.0f} MiB against {low:.0f}", high / low, most=1.5
        )
    print(f"  a search that matches nothing: {many['search']:.0f} ms against {few['search']:.0f} ms")


def _measure(bench: Bench, files: int) -> dict[str, Any]:
    found: dict[str, Any] = {}
    bench.lake.put(name := unique("lake"), Bucket(files, 16, 1024))
    with Hub(bench.new_folder()) as hub:
        hub.add_lake(bench.lake.endpoint, name)
        hub.json("import", _DATASET, f"s3://{name}")
        (folder := bench.new_folder()).mkdir(parents=True)
        with (folder / "metadata.csv").open("w") as table:
            table.write("file_name,patient,label\n")
            paths = hub.cli("files", _DATASET).stdout.splitlines()
            table.writelines(f"{path},p{n // 4},c{n * 7919 % 1000}\n" for n, path in enumerate(paths))
        hub.json("push", _DATASET, folder, "--base", _DATASET)
        for title, flags in _SPLITS.items():
            command = ["split", _DATASET, "default/train=80", "default/test=20", "--table", "metadata.csv", *flags]
            seconds, peak, sides = measured(hub, lambda command=command: hub.json(*command))  # type: ignore[misc]
            require(sum(side["rows"] for side in sides) == files, "Rows were lost.")
            found[title] = (seconds, peak)
        cookie = {"Cookie": hub.cookies_for("admin")}
        found["search"] = statistics.median(_search(hub.url, cookie) for _ in range(7))
    return found


def _search(url: str, headers: dict[str, str]) -> float:
    started = time.perf_counter()
    page = urllib3.request("GET", f"{url}/datasets/{_DATASET}/v2/?q=*absent*.png", headers=headers)
    require(b"matches" in page.data, "The search failed.")
    return 1000 * (time.perf_counter() - started)
