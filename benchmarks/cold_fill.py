"""A cold fill, from the `warmset warm --wait` command to ready, against copy tools followed by `sync`."""

import hashlib
import os
import random
import statistics
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tests.harness import services, system
from tests.harness.hub import unique

_RCLONE_SMALL = "--transfers 64 --checkers 64 --s3-no-head-object --use-server-modtime --inplace --ignore-checksum"
_RCLONE_LARGE = "--transfers 4 --multi-thread-streams 4 --use-server-modtime --inplace --ignore-checksum"


@dataclass(frozen=True)
class Bench:
    hub: Any
    minio: Any
    folder: Path
    rounds: int


def small_files(bench: Bench) -> None:
    rng = random.Random(0)
    files = {f"{n % 100:02}/{n:05}.jpg": rng.randbytes(rng.randint(8000, 56000)) for n in range(20_000)}
    bucket = bench.minio.new_bucket()
    bench.minio.put_many(bucket, files)
    hashes = {path: hashlib.sha256(data).digest() for path, data in files.items()}
    files.clear()
    _compare(bench, "Cold fill, 20,000 files of 8-56 kB", bucket, hashes, _RCLONE_SMALL)


def large_files(bench: Bench) -> None:
    bucket, scratch, hashes = bench.minio.new_bucket(), bench.folder / "shard", {}
    for path in (f"shard-{n}.tar" for n in range(4)):
        scratch.write_bytes(os.urandom(512 * 2**20))
        bench.minio.put_many(bucket, {path: scratch})
        hashes[path] = _hash(scratch)
    scratch.unlink()
    _compare(bench, "Cold fill, 4 files of 512 MiB", bucket, hashes, _RCLONE_LARGE)


def _compare(bench: Bench, title: str, bucket: str, hashes: dict[str, bytes], rclone_flags: str) -> None:
    bench.hub.add_lake(bench.minio.endpoint, bucket)
    endpoint = bench.minio.endpoint
    s5cmd = [system.find("s5cmd"), "--endpoint-url", endpoint, "--log", "error", "cp", f"s3://{bucket}/*"]
    remote = f":s3,provider=Minio,env_auth=true,endpoint='{endpoint}':{bucket}"
    rclone = [system.find("rclone"), "copy", "--config", "", *rclone_flags.split(), remote]
    tools: dict[str, Callable[[Path], tuple[float, Path]]] = {
        "warmset": lambda target: _warm(bench, bucket, target),
        "s5cmd": lambda target: _copy(s5cmd, target),
        "rclone": lambda target: _copy(rclone, target),
    }
    seconds: dict[str, list[float]] = {name: [] for name in tools}
    for number in range(bench.rounds):
        turn = number % len(tools)
        # Each goes first in turn. Nothing is deleted in between, since ext4 is slow to reuse inodes just freed.
        for name in [*tools][turn:] + [*tools][:turn]:
            took, copy = tools[name](bench.folder / unique(name))
            if {str(f.relative_to(copy)): _hash(f) for f in copy.rglob("*") if f.is_file()} != hashes:
                raise SystemExit(f"{name} did not copy the right bytes.")
            seconds[name].append(took)
            _empty_large_files(copy)
    print(f"\n{title}")
    ours = statistics.median(seconds["warmset"])
    for name, times in seconds.items():
        median = statistics.median(times)
        ratio = "" if name == "warmset" else f"   warmset is {median / ours:.2f} times as fast"
        print(f"  {name:8} median {median:5.2f} s  ({' '.join(f'{took:.2f}' for took in times)}){ratio}", flush=True)


def _warm(bench: Bench, bucket: str, target: Path) -> tuple[float, Path]:
    """A new dataset on a new cache: no hash is known and no blob is there."""
    site = bench.hub.add_site(target, "100GiB")
    version = bench.hub.json("import", unique("default/bench"), f"s3://{bucket}")
    os.sync()
    started = time.perf_counter()
    placement = bench.hub.warm(version["ref"], "--cache", site)
    took = time.perf_counter() - started
    if placement["fetched_bytes"] != version["bytes"]:
        raise SystemExit("The fill was not cold.")
    return took, Path(placement["path"])


def _copy(command: list[str], target: Path) -> tuple[float, Path]:
    os.sync()
    started = time.perf_counter()
    subprocess.run([*command, f"{target}/"], env=system.clean_environment(**services.KEYS), check=True)
    os.sync()
    return time.perf_counter() - started, target


def _empty_large_files(copy: Path) -> None:
    """So that the disk and the page cache are not fuller for each round than for the last."""
    for file in copy.glob("*.tar"):
        file.chmod(0o644)
        os.truncate(file, 0)


def _hash(file: Path) -> bytes:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").digest()
