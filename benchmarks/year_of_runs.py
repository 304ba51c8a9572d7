"""Gives the cache `local` of the hub in WARMSET_HOME a year of history, by inserting rows. No server may run on it."""

# ruff: noqa: E402
import hashlib
import random
import sys
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

import django

django.setup()

from django.db import transaction
from django.utils import timezone

from caching.manifests.manifest import STORE, Entry
from hub import models as m
from hub import storage

TEAMS, DATASETS, VERSIONS_EACH, FILES, DAYS = 10, 200, 10, 200, 364
rng, start = random.Random(0), timezone.now() - timedelta(days=DAYS)


def save(rows: Any) -> list[Any]:
    listed = list(rows)
    return list(type(listed[0]).objects.bulk_create(listed, batch_size=500))


def versions_of(dataset: m.Dataset, admin: m.User) -> Iterator[m.Version]:
    """Yield versions of 1 to 200 GB. Each replaces a twentieth of the files of the one before it."""
    typical, changes = int(10**9 * 200 ** rng.random() / FILES), dict.fromkeys(range(FILES), 0)

    def entry(n: int) -> Entry:
        sha256 = hashlib.sha256(f"{dataset.id} {n} {changes[n]}".encode()).hexdigest()
        return Entry(f"{n:04}.bin", typical + n, f"sha256:{sha256}", STORE, f"files/1/{sha256}", None, None, sha256)

    for number in range(1, VERSIONS_EACH + 1):
        changes |= dict.fromkeys(rng.sample(range(FILES), FILES // 20), number)
        with storage.temporary_manifest(map(entry, range(FILES))) as (file, summary):
            facts = {"digest": summary.digest, "files": FILES, "bytes": summary.bytes, "unhashed": 0, "sketch": b""}
            yield m.Version(
                dataset=dataset, number=number, manifest=storage.save_manifest(file), created_by=admin, **facts
            )


def inputs_at(share: float, series: list[list[m.Placement]]) -> list[m.Placement]:
    """Choose a run's inputs. A few datasets are far more popular than the rest, and runs prefer recent versions."""
    chosen = {int(len(series) ** rng.random()) - 1 for _ in range(1 if rng.random() < 0.7 else 2)}
    return [series[n][max(int(share * VERSIONS_EACH) - int(rng.expovariate(2)), 0)] for n in chosen]


def main(runs: int) -> None:
    admin, cache = m.User.objects.get(username="admin"), m.Cache.objects.get(name="local")
    m.Cache.objects.filter(id=cache.id).update(capacity_bytes=4 * 10**12, grace_seconds=1800)
    teams = save(m.Team(name=f"team-{n}") for n in range(TEAMS))
    datasets = save(m.Dataset(team=teams[n % TEAMS], name=f"data-{n}") for n in range(DATASETS))
    series = [
        save(
            m.Placement(version=v, cache=cache, state="evicted", last_used_at=start)
            for v in save(versions_of(d, admin))
        )
        for d in datasets
    ]
    m.Run._meta.get_field("started_at").auto_now_add = False
    moments = [start + timedelta(days=DAYS * n / runs) for n in range(runs)]

    def run(at: datetime) -> m.Run:
        end = at + timedelta(seconds=min(rng.expovariate(1 / 3600), 80_000))
        times = {"started_at": at, "finished_at": end, "expires_at": end, "lease_seconds": 600}
        return m.Run(user=admin, cluster_id=cluster, state="succeeded", **times)

    cluster = cache.mounts.get().cluster_id
    save(
        m.RunInput(
            run=each,
            alias=f"input{p.id}",
            dataset_id=p.version.dataset_id,
            version=p.version,
            placement=p,
            hit=False,
            ready_at=each.started_at,
        )
        for n, each in enumerate(save(map(run, moments)))
        for p in inputs_at(n / runs, series)
    )


if __name__ == "__main__":
    with transaction.atomic():
        main(int(sys.argv[1]))
