"""Versions that differ from the last in a hundredth of their files, changed in place."""

import hashlib
import os
import sys
from collections.abc import Callable
from dataclasses import replace
from itertools import count
from pathlib import Path

from benchmarks import peers
from benchmarks.contest import Bench, Data, check_copy, judge, medians, race, require, timed
from benchmarks.synthetic_lake import far
from tests.harness.hub import unique

_FAR = far(20_000, 8000, 56_000)
_READ_ALL = """
import os, pathlib
print(sum(len(file.read_bytes()) for file in pathlib.Path(os.environ["WARMSET_DATA_D"]).glob("*/*")))
"""


def near(bench: Bench) -> None:
    data = bench.small_files

    def change(generation: int) -> None:
        files = {path: os.urandom(32_000) for path in list(data.hashes)[generation::100]}
        bench.minio.put_many(data.bucket, files)
        data.hashes.update({path: hashlib.sha256(content).digest() for path, content in files.items()})

    _compare(bench, "MinIO", data, change, peers.SMALL, 4)


def distant(bench: Bench) -> None:
    data = bench.synthetic(_FAR)
    _compare(bench, "the far lake", data, lambda generation: _change(bench, data, generation), peers.FAR_SMALL, 10)


def team_day(bench: Bench) -> None:
    """A run keeps nothing on its node, so every run is one on a fresh node."""

    def ours() -> float:
        data, site, dataset = bench.synthetic(_FAR), bench.new_site(), unique("default/bench")
        before = bench.lake.sent_bytes
        for generation in range(3):
            _change(bench, data, generation)
            version = bench.new_version(data, dataset)
            command = ["run", "--cluster", site, "--data", f"d={dataset}", "--", sys.executable, "-c", _READ_ALL]
            for run in [bench.hub.spawn(*command) for _ in range(8)]:
                require(run.communicate()[0] == f"{version['bytes']}\n", "A run did not read the whole version.")
            check_copy(Path(bench.hub.json("path", dataset, "--cache", site)["path"]), data.hashes)
        return float((bench.lake.sent_bytes - before) / version["bytes"])

    found = medians("A team's day: 8 runs at once on each of 3 versions", bench.take_turns({"warmset": ours}), "times")
    judge("the lake's traffic against one version's bytes", found["warmset"], most=1.05)


def _change(bench: Bench, data: Data, generation: int) -> None:
    bench.lake.put(data.bucket, changed := replace(_FAR, generation=generation))
    data.hashes.update(changed.hashes())


def _compare(
    bench: Bench, lake: str, data: Data, change: Callable[[int], None], flags: peers.Flags, target: int
) -> None:
    site, dataset, generations = bench.new_site(), unique("default/bench"), count(1)
    bench.hub.warm(bench.new_version(data, dataset)["ref"], "--cache", site)

    def ours() -> float:
        change(next(generations))
        version = bench.new_version(data, dataset)
        seconds, placement = timed(lambda: bench.hub.warm(version["ref"], "--cache", site))
        require(placement["fetched_bytes"], "Nothing had changed.")
        check_copy(Path(placement["path"]), data.hashes)
        return seconds

    seconds = bench.take_turns({"warmset": ours, **peers.copiers(bench, data, flags)})
    race(f"Next version of 20,000 files from {lake}, against a full copy", seconds, least=target)
