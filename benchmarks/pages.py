"""Each page with a company's amount of data, against the same page with the data of `make demo`."""

import shutil
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import urllib3

from benchmarks.runner import Bench
from tests.harness import system
from tests.harness.hub import BIN, Hub

TARGET = 5
_PATCHES, _LAZY = "/datasets/vision/patches/", " (its content)"
_LISTS = ["/", "/datasets/", "/placements/", "/caches/", "/caches/dgx-a/", "/caches/cloud-a/evictions/"]
_LISTS += ["/experiments/", "/runs/", "/jobs/", "/audit/", "/teams/"]
_SEARCHES = ["/datasets/?q=images&sort=size&cluster=dgx", "/placements/?state=all", "/caches/dgx-a/?range=30d"]
_SEARCHES += ["/runs/?dataset=vision/patches", "/runs/?state=failed", "/audit/?action=dataset"]
_TABS = ["", "versions/", "usage/", "compare/", "v3/", "v3/?folder=china", "v3/?folder=china&after=050.png"]
_TABS += ["v3/file/?path=china/000.png", "v3/picture/?path=china/000.png", f"v3/file/?path=china.jsonl{_LAZY}"]
PAGES = {
    "admin": [*_LISTS, "/admin/people/", "/admin/tokens/", "/admin/clusters/"],
    "vision-lead": [
        *_LISTS,
        *_SEARCHES,
        *(_PATCHES + tab for tab in _TABS),
        "/experiments/vision/autoencoder/",
        f"{_PATCHES}compare/{_LAZY}",
    ],
    "tabular-lead": _LISTS,
}


def run(bench: Bench) -> None:
    folder, rounds = bench.folder, bench.rounds
    with Hub(folder / "demo") as hub:
        hub.populate_demo()
        cookies = {name: hub.cookies_for(name) for name in PAGES}
    large = shutil.copytree(hub.home, folder / "large", ignore=shutil.ignore_patterns("cache", "demo"))
    environment = system.clean_environment(WARMSET_HOME=large, DJANGO_SETTINGS_MODULE="hub.settings")
    subprocess.run([sys.executable, "-m", "benchmarks.large_catalog"], env=environment, check=True)
    with ExitStack() as stack:
        pools = [_serve(stack, home) for home in (hub.home, large)]
        print("\nPages: 1,000 datasets, 10,000 versions, 100,000 runs and a million files, against the demo")
        for name, paths in PAGES.items():
            for path in paths:
                times = [[_time(pool, path, cookies[name]) for pool in pools] for _ in range(2 * rounds + 1)]
                small, grown = (statistics.median(column) for column in zip(*times, strict=True))
                verdict = f"   over the target of {TARGET}" * (grown > TARGET * small)
                print(
                    f"  {name:13}{path:72}{small:6.1f} ms {grown:7.1f} ms {grown / small:6.1f} times{verdict}",
                    flush=True,
                )


def _serve(stack: ExitStack, home: Path) -> Any:
    port = system.free_port()
    command = [BIN / "warmset-server", "web", "--home", home, "--port", port]
    stack.enter_context(system.serving(command, home / "web.log", port=port, env=system.clean_environment()))
    return urllib3.HTTPConnectionPool("127.0.0.1", port)


def _time(pool: Any, path: str, cookie: str) -> float:
    headers = {"Cookie": cookie} | ({"HX-Request": "true"} if path.endswith(_LAZY) else {})
    started = time.perf_counter()
    if (status := pool.request("GET", path.removesuffix(_LAZY), headers=headers, redirect=False).status) != 200:
        raise SystemExit(f"{path} answered {status}.")
    return 1000 * (time.perf_counter() - started)
