"""What the benchmark cases share: servers, rounds, checks of the copies, and the report."""

import hashlib
import os
import random
import resource
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from benchmarks import processes
from benchmarks.synthetic_lake import Bucket, SyntheticLake, synthetic_lake
from tests.harness import networks, services
from tests.harness.hub import Hub, unique

T = TypeVar("T")


@dataclass(frozen=True)
class BucketData:
    """A bucket, and the hashes that a correct copy of it has."""

    endpoint: str
    bucket: str
    hashes: dict[str, bytes]


@dataclass
class Bench:
    """The servers and folders of one benchmark run. Each server starts when a case first needs it."""

    folder: Path
    rounds: int
    stack: ExitStack = field(default_factory=ExitStack)
    authority: Path | None = None  # If it is given, MinIO serves TLS with the certificate in FOLDER/certs.
    cpu_seconds: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))  # In the latest rounds.

    @cached_property
    def hub(self) -> Any:
        trust = {"WARMSET_CA_BUNDLE": self.authority} if self.authority else {}
        return self.stack.enter_context(Hub(self.folder / "hub", env=trust))

    @cached_property
    def minio(self) -> Any:
        return self.stack.enter_context(services.minio(self.folder, authority=self.authority))

    @cached_property
    def lake(self) -> SyntheticLake:
        return self.stack.enter_context(synthetic_lake(self.folder))

    @cached_property
    def small_files(self) -> BucketData:
        """A bucket that the cases share, so none may change it."""
        return self.new_small_files()

    def new_small_files(self) -> BucketData:
        files, bucket = dict(small_files()), self.minio.new_bucket()
        self.minio.put_many(bucket, files)
        self.hub.add_lake(self.minio.endpoint, bucket)
        return BucketData(
            self.minio.endpoint, bucket, {path: hashlib.sha256(data).digest() for path, data in files.items()}
        )

    def with_tls(self) -> "Bench":
        """Return a bench with its own hub, and a MinIO that serves TLS. The caller closes its `stack`."""
        folder = self.folder / unique("tls")
        return Bench(folder, self.rounds, authority=networks.private_authority(folder / "certs"))

    def synthetic(self, bucket: Bucket) -> BucketData:
        self.lake.put(name := unique("lake"), bucket)
        self.hub.add_lake(self.lake.endpoint, name)
        return BucketData(self.lake.endpoint, name, bucket.hashes())

    def new_folder(self) -> Path:
        return self.folder / unique("copy")

    def new_cluster(self) -> str:
        return str(self.hub.add_cluster(self.new_folder(), "100GiB"))

    def new_version(self, data: BucketData, dataset: str = "") -> dict[str, Any]:
        return dict(self.hub.json("import", dataset or unique("default/bench"), f"s3://{data.bucket}"))

    def run_rounds(self, tools: Mapping[str, Callable[[], float]], *, repeats: int = 1) -> dict[str, list[float]]:
        """Measure each tool once in every round, and rotate which of them goes first."""
        figures: dict[str, list[float]] = {name: [] for name in tools}
        self.cpu_seconds.clear()
        for number in range(self.rounds * repeats):
            turn = number % len(tools)
            for name in [*tools][turn:] + [*tools][:turn]:
                figures[name].append(tools[name]())
        return figures

    def timed_with_cpu(self, tool: str, work: Callable[[], T]) -> tuple[float, T]:
        """Time `work`, and record the CPU time of the commands that it runs. For warmset, add that of the whole hub."""
        hub_pid = self.hub.process.pid if tool == "warmset" else None
        os.sync()
        before = _cpu_seconds(hub_pid)
        outcome = timed(work, settle=False)
        self.cpu_seconds[tool].append(_cpu_seconds(hub_pid) - before)
        return outcome

    def report_cpu(self, files: int) -> None:
        for tool, values in self.cpu_seconds.items():
            seconds = statistics.median(values)
            each = f"  ({1000 * seconds / files:.3f} ms a file)" if files >= 1000 else ""
            print(f"  CPU of {tool:21} median {seconds:7.2f} s{each}", flush=True)


def _cpu_seconds(hub_pid: int | None) -> float:
    """Return the CPU time so far of this process's ended children, and of the hub if one is given."""
    ended = resource.getrusage(resource.RUSAGE_CHILDREN)
    return ended.ru_utime + ended.ru_stime + (processes.cpu_seconds(hub_pid) if hub_pid else 0)


def small_files() -> Iterator[tuple[str, bytes]]:
    rng = random.Random(0)
    return ((f"{n % 100:02}/{n:05}.jpg", rng.randbytes(rng.randint(8000, 56000))) for n in range(20_000))


def timed(work: Callable[[], T], *, settle: bool = True) -> tuple[float, T]:
    if settle:
        os.sync()
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


def require(condition: object, message: str) -> None:
    if not condition:
        raise SystemExit(message)


def check_copy(copy: Path, hashes: Mapping[str, bytes]) -> None:
    """Check a copy's hashes, then empty its large files so that every round has the same free space.

    Nothing is deleted between rounds, because ext4 is slow to reuse inodes that were just freed.
    """
    found = {}
    for file in (f"{parent}/{name}" for parent, _, names in os.walk(copy) for name in names):
        found[file[len(str(copy)) + 1 :]] = hash_of(file)
        if os.path.getsize(file) > 2**20:
            os.chmod(file, 0o644)
            os.truncate(file, 0)
    require(found == hashes, f"{copy} does not hold the right bytes.")


def hash_of(file: str | Path) -> bytes:
    with open(file, "rb", buffering=0) as stream:
        return hashlib.file_digest(stream, "sha256").digest()


def report_medians(title: str, figures: Mapping[str, list[float]], unit: str = "s") -> dict[str, float]:
    print(f"\n{title}")
    found = {name: statistics.median(values) for name, values in figures.items()}
    for name, values in figures.items():
        rounds = " ".join(f"{v:.2f}" for v in values) if len(values) < 10 else f"{len(values)} rounds"
        print(f"  {name:28} median {found[name]:7.2f} {unit}  ({rounds})", flush=True)
    return found


def report_target(
    what: str, figure: float, *, least: float | None = None, most: float | None = None, digits: int = 2
) -> None:
    met = (least is None or figure >= least) and (most is None or figure <= most)
    target = " and ".join(f"at {word} {n:g}" for word, n in (("least", least), ("most", most)) if n is not None)
    print(f"  {what}: {figure:.{digits}f} ({'met' if met else 'MISSED'}: {target})", flush=True)


def report_speedup(title: str, seconds: Mapping[str, list[float]], *, least: float) -> None:
    found = report_medians(title, seconds)
    ours = found.pop("warmset")
    report_target("speed against the faster peer", min(found.values()) / ours, least=least)
