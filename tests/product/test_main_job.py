"""Import, cache once, read over NFS, run: on real data, in both modes."""

import hashlib
import json
import random
import shlex
import sys

import pytest

from tests.harness.caches import assert_tidy
from tests.harness.guest import run_in_guest
from tests.harness.hub import unique
from tests.harness.libnfs import nfs_read_all
from tests.harness.nfs import nfs_ls
from tests.harness.system import read_tree, write_tree
from tests.harness.tap import Tap

COUNT_FILES = "import os; print(sum(len(names) for _, _, names in os.walk(os.environ['WARMSET_DATA_TRAIN'])))"


@pytest.fixture(scope="module")
def fashion_bucket(minio, fashion_mnist):
    bucket = minio.new_bucket()
    minio.put_many(bucket, fashion_mnist, "fashion/test/")
    return bucket


@pytest.mark.slow
def test_fashion_mnist_from_the_lake_to_a_run(any_nfs_hub, minio, fashion_bucket, fashion_mnist, name):
    hub, size = any_nfs_hub, sum(map(len, fashion_mnist.values()))
    with Tap(minio.port) as tap:
        hub.cli("source", "add", unique("lake"), f"s3://{fashion_bucket}", "--endpoint", tap.endpoint)
        version = hub.json("import", name, f"s3://{fashion_bucket}/fashion/test", "--tag", "gold")
        assert (version["ref"], version["files"], version["bytes"]) == (f"{name}@v1", 10_000, size)
        assert tap.keys_read() == [], "an import only lists"

        clients = [hub.fork("warm", f"{name}@gold", "--wait", "--json") for _ in range(8)]
        answers = [json.loads(client.communicate()[0]) for client in clients]
        assert len({(answer["state"], answer["path"]) for answer in answers}) == 1
        assert sorted(tap.keys_read()) == sorted(f"fashion/test/{path}" for path in fashion_mnist), "each file once"
        assert max(answer["fetched_bytes"] for answer in answers) == size

        tap.clear()
        hub.cli("bind", f"{name}-baseline", f"train={name}@gold")
        run = hub.cli("run", "--experiment", f"{name}-baseline", "--", sys.executable, "-c", COUNT_FILES)
        assert run.stdout == "10000\n"
        placement = hub.warm(name)
        assert placement["fetched_bytes"] == 0
        assert tap.requests == [], "a later run asks the source nothing"

    assert read_tree(placement["path"]) == fashion_mnist
    assert nfs_ls(placement["nfs_url"]) == {path: len(data) for path, data in fashion_mnist.items()}
    # Embedded mode reads every file over NFS, and production mode a sample.
    paths = list(fashion_mnist)[:: 20 if "WARMSET_BROKER_URL" in hub.server_environment else 1]
    assert nfs_read_all(placement["nfs_url"], paths) == {path: fashion_mnist[path] for path in paths}
    assert_tidy(hub.home / "cache")


def test_production_mode_really_uses_celery_and_postgresql(production_hub):
    assert len(production_hub.pids("workers worker")) == 4, "one Celery worker, with a pool of three"
    assert not (production_hub.home / "db.sqlite3").exists()
    assert not (production_hub.home / "store").exists()


def test_linux_mounts_the_export_reads_a_version_and_cannot_write(embedded_nfs_hub, fashion_mnist, name, tmp_path):
    hub = embedded_nfs_hub
    files = dict(list(fashion_mnist.items())[:200]) | {"shard.bin": random.Random(0).randbytes(9 * 2**20)}
    hub.cli("push", name, write_tree(tmp_path / "data", files))
    hub.warm(name)
    *_, options, device, _ = shlex.split(hub.cache()["mounts"][0]["command"])
    # mount.nfs would add these two, and the guest has none. `rw` leaves the refusal to the server.
    options = ",".join([*options.split(","), "rw", "addr=10.0.2.2", "clientaddr=10.0.2.15"])
    script = f"""
        mkdir /mnt; mount -t nfs4 -o {options} {device.replace("127.0.0.1", "10.0.2.2")} /mnt; grep nfs4 /proc/mounts
        cd /mnt/{name}/v1 && find . -type f | xargs sha256sum
        for change in 'touch new' 'rm -f shard.bin' 'truncate -s 0 shard.bin' 'mkdir ../v2' 'chmod 777 .'; do
            $change && echo "WROTE: $change" || echo "REFUSED: $change"
        done
        echo "TOP: $(ls /mnt)"
    """
    console = run_in_guest(script, tmp_path)
    assert " nfs4 rw," in console, console
    hashed = {line[68:]: line[:64] for line in console.splitlines() if line[64:68] == "  ./"}
    assert hashed == {path: hashlib.sha256(data).hexdigest() for path, data in files.items()}
    assert (console.count("REFUSED:"), console.count("WROTE:")) == (5, 0)
    assert "blobs" not in console.partition("TOP:")[2]
    assert read_tree(hub.json("path", name)["path"]) == files
