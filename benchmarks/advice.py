"""How long `cache advise` takes on a year of history, with its default capacities and stale-after values."""

import subprocess
import sys
from typing import Any

from benchmarks.runner import Bench, report_medians, report_target, require, timed
from tests.harness import system
from tests.harness.hub import Hub

RUNS = 100_000


def year(bench: Bench, runs: int = RUNS) -> None:
    """The first round also reads the manifests of all 2,000 versions, as the first advice after an upgrade does."""
    home = bench.new_folder()
    with Hub(home):
        pass
    environment = system.clean_environment(WARMSET_HOME=home, DJANGO_SETTINGS_MODULE="hub.settings")
    subprocess.run([sys.executable, "-m", "benchmarks.year_of_runs", str(runs)], env=environment, check=True)

    def advise(hub: Any) -> float:
        seconds, advice = timed(lambda: hub.json("cache", "advise", "local", timeout=600))
        require(advice["runs"] == runs, f"Only {advice['runs']} runs were replayed.")
        return seconds

    with Hub(home) as hub:
        seconds = [advise(hub) for _ in range(bench.rounds)]
    report_medians(f"Advice on a year of {runs:,} runs", {"warmset": seconds})
    report_target("the slowest round, in seconds", max(seconds), most=60)
