"""Simulated accelerators, as in MLPerf Storage: a real DataLoader, and a sleep in place of each training step.

The figure is the most samples a second at which the accelerators are busy for 90% of the time. As in MLPerf, the wait
for the first batch does not count. Every trial starts with none of the data in the reader's page cache.
"""

import importlib.util
import os
import random
import time
import warnings
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import epoch, slow_cache
from benchmarks.runner import Bench, BucketData, report_medians, report_target, require
from benchmarks.synthetic_lake import Bucket
from tests.harness import system

_BUCKET = Bucket(16_000, 100_000, 120_000)
_WORKERS, _BATCH = 4, 64
_BUSY = 0.9
_TRIAL_SECONDS = 4
Data = Callable[[], AbstractContextManager[Any]]


def run(bench: Bench) -> None:
    if not (importlib.util.find_spec("torch") and system.find("s3fs") and os.access("/dev/fuse", os.W_OK)):
        print("\nThe simulated accelerators were left out: they need PyTorch, s3fs and FUSE.")
        return
    data, root, folder = bench.synthetic(_BUCKET), bench.new_folder(), bench.new_folder()
    folder.mkdir()
    cluster = bench.hub.add_cluster(root, "100GiB", "--mount", folder, "--trusted")
    plain, packed = (bench.new_version(data)["ref"] for _ in range(2))
    bench.hub.warm(plain, "--cache", cluster)
    bench.hub.warm(packed, "--cache", cluster, "--packed")
    os.environ.update(bench.hub.settings, WARMSET_CLUSTER=cluster)
    sources: dict[str, Data] = {
        "packed": partial(_from_cache, bench, root, folder, packed),
        "plain files": partial(_from_cache, bench, root, folder, plain),
    }
    bench.lake.put(near := f"{data.bucket}-near", replace(_BUCKET, first_byte_seconds=slow_cache.DELAY_SECONDS))
    sources["s3fs"] = partial(_from_s3fs, bench, replace(data, bucket=near))
    checksums = {
        _BUCKET.key(n): zlib.crc32(b"".join(_BUCKET.chunks(n, 0, _BUCKET.size(n)))) for n in range(_BUCKET.files)
    }
    figures = bench.run_rounds({name: partial(_most_samples, source, checksums) for name, source in sources.items()})
    title = f"Samples of 110 kB that keep accelerators 90% busy, with {_WORKERS} workers and 1 ms a request"
    found = report_medians(title, figures, "a second")
    report_target("packed against plain files", found["packed"] / found["plain files"], least=2.5)


def _most_samples(source: Data, checksums: dict[str, int]) -> float:
    """Start from what the loader gives with no training at all, and slow the accelerators until they are busy."""
    demand = _trial(source, checksums, 0) / _BUSY
    while (rate := _trial(source, checksums, _BATCH / demand)) < _BUSY * demand:
        demand = min(0.95 * demand, rate / _BUSY)
    return rate


def _trial(source: Data, checksums: dict[str, int], step_seconds: float) -> float:
    """Return the samples a second. A step's sleep is shortened by what earlier sleeps have overslept."""
    from torch.utils.data import DataLoader

    with source() as dataset, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "This DataLoader will create")
        batches = iter(DataLoader(dataset, batch_size=_BATCH, num_workers=_WORKERS))
        for _ in range(2 * _WORKERS):  # Those that the workers have made while the first was awaited.
            next(batches)
        began, samples, overslept = time.perf_counter(), 0, 0.0
        for paths, found in batches:
            require(found.tolist() == [checksums[path] for path in paths], "A sample was wrong.")
            asleep = time.perf_counter()
            time.sleep(max(step_seconds - overslept, 0))
            now, samples = time.perf_counter(), samples + len(paths)
            overslept += now - asleep - step_seconds
            # The workers' batches arrive together, so a trial ends after a whole round of them.
            if now - began > _TRIAL_SECONDS and not samples % (_WORKERS * _BATCH):
                break
        del batches
    return samples / (now - began)


@contextmanager
def _from_cache(bench: Bench, root: Path, folder: Path, ref: str) -> Iterator[Any]:
    import warmset.torch

    with slow_cache.mounted(root / "export", folder, bench.folder / "slow-cache.log"):
        for parent, _, names in os.walk(folder / ref.replace("@", "/")):
            for name in names:  # So that lookups, which NFS would not need, cost the trial nothing.
                os.stat(f"{parent}/{name}")
        dataset = warmset.torch.IterableDataset(
            ref, lambda file: (file.path, zlib.crc32(file.read())), shuffle=True, batch_size=_BATCH
        )
        yield dataset
        dataset.close()


class _Files:
    def __init__(self, folder: Path, paths: list[str]) -> None:
        self._folder, self._paths = folder, random.Random(0).sample(paths, len(paths))

    def __len__(self) -> int:
        return len(self._paths)

    def __getitem__(self, index: int) -> tuple[str, int]:
        return self._paths[index], zlib.crc32((self._folder / self._paths[index]).read_bytes())


@contextmanager
def _from_s3fs(bench: Bench, data: BucketData) -> Iterator[Any]:
    with epoch.s3fs(bench, data) as folder:
        yield _Files(folder, list(data.hashes))
