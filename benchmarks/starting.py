"""What it costs to get at a version that is ready."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import urllib3

from benchmarks.contest import Bench, judge, medians, require, timed
from benchmarks.synthetic_lake import Bucket
from tests.harness import services
from tests.harness.hub import Hub, unique

RUNNERS = 200


def start_run(bench: Bench, hub: Any, refs: dict[str, str]) -> None:
    """`refs` holds a small version and a huge one. The scale case calls this, since it has them cached."""
    pool = urllib3.PoolManager(headers={"Authorization": f"Bearer {hub.settings['WARMSET_TOKEN']}"})

    def start(ref: str) -> float:
        request = {"experiment": "default/bench", "cluster": "local", "data": {"train": ref}}
        seconds, reply = timed(lambda: pool.request("POST", f"{hub.url}/api/v1/runs/", json=request), settle=False)
        require(reply.status == 201 and reply.json()["data"]["train"]["path"], "The run did not get its data.")
        hub.api("POST", f"runs/{reply.json()['id']}/finish/", {})
        return 1000 * seconds

    def health() -> float:
        seconds, reply = timed(lambda: pool.request("GET", f"{hub.url}/healthz"), settle=False)
        require(reply.status == 200, "The hub is not healthy.")
        return 1000 * seconds

    entrants = {name: partial(start, ref) for name, ref in refs.items()}
    found = medians("Starting a run", bench.take_turns({**entrants, "/healthz": health}, repeats=30), "ms")
    few, many, floor = found.values()
    judge("the huge version against the small", many / few, least=0.8, most=1.2)
    judge("against /healthz", many / floor, most=5)


def crowd(bench: Bench) -> None:
    """Half of the runners ask for a version that is not cached yet."""
    (folder := bench.new_folder()).mkdir()
    with services.postgresql() as new_database, services.redis(folder) as broker:
        settings = {"WARMSET_DATABASE_URL": new_database(), "WARMSET_BROKER_URL": broker.url}
        with Hub(folder / "hub", env=settings) as hub:
            ready = small_version(bench, hub)
            hub.warm(ready)
            seconds = bench.take_turns({"all answered": lambda: _rush(hub, [ready, small_version(bench, hub)])})
    medians(f"{RUNNERS} runners start at once on PostgreSQL, with no error and no second try", seconds)


def path(bench: Bench) -> None:
    folder = bench.hub.warm(ref := small_version(bench, bench.hub))["path"]

    def run(command: list[str], output: str) -> float:
        options: dict[str, Any] = {"env": bench.hub.environment(), "text": True}
        seconds, printed = timed(lambda: subprocess.check_output(command, **options), settle=False)
        require(printed == output, f"{command[0]} printed {printed!r}.")
        return 1000 * seconds

    ours = partial(run, bench.hub.command("path", ref)[-3:], folder + "\n")
    entrants = {"warmset path": ours, "python -c pass": partial(run, [sys.executable, "-c", "pass"], "")}
    found = medians("warmset path", bench.take_turns(entrants, repeats=10), "ms")
    judge("time against an empty Python start", found["warmset path"] / found["python -c pass"], most=12)


def small_version(bench: Bench, hub: Any) -> str:
    bench.lake.put(bucket := unique("lake"), Bucket(100, 16, 1024))
    hub.add_lake(bench.lake.endpoint, bucket)
    return str(hub.json("import", unique("default/bench"), f"s3://{bucket}")["ref"])


def _rush(hub: Any, refs: list[str]) -> float:
    gate, experiment = threading.Barrier(RUNNERS), unique("default/crowd")

    def start(number: int) -> Any:
        gate.wait()
        return hub.request("POST", "runs/", {"experiment": experiment, "data": {"train": refs[number % 2]}})

    with ThreadPoolExecutor(RUNNERS) as pool:
        seconds, replies = timed(lambda: list(pool.map(start, range(RUNNERS))))
    require({reply.status for reply in replies} == {201}, "A runner was refused.")
    require(len({reply.json()["id"] for reply in replies}) == RUNNERS, "Two runners got one run.")
    return seconds
