"""SIGKILLs at random points of import, fill, publish, evict, push and repack. `make soak` does 100 in each mode."""

import json
import os
import random
import re
import signal
import sqlite3
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta

import psycopg
import pytest

from caching.io import disk
from caching.sources.congestion import RANGE_BYTES
from caching.store import packs
from tests.harness.caches import leftovers, space_in_trees
from tests.harness.system import eventually, read_tree, write_tree

KILLS = int(os.environ.get("SOAK_KILLS", 6))
VICTIMS = ["workers", "web", "scheduler", "everything"]


class Soak:
    def __init__(self, hub, minio, rng):
        self.hub, self.minio, self.rng = hub, minio, rng
        self.root, self.bucket = hub.home / "cache", minio.new_bucket(versioned=True)
        self.versions, self.enough = {}, threading.Event()
        self._first_victims = iter(VICTIMS)  # So that even a short soak kills each.
        hub.add_lake(minio.endpoint, self.bucket)
        hub.cli("cache", "set", "local", "--capacity", "70MB", "--grace", "0s")

    def be_a_user(self, number):
        """Clients sit out a dead hub once their work has begun, and are run again if it was dead before."""
        rng, name = random.Random(number), f"default/user-{number}"
        files = {f"{n % 9}/{n}": rng.randbytes(rng.randint(0, 9000)) for n in range(300)}
        changed = files
        while not self.enough.is_set():
            changed = {
                **changed,
                "large": rng.randbytes(3 * RANGE_BYTES),
                **{p: rng.randbytes(500) for p in rng.sample(list(files), 20)},
            }
            self.minio.put_many(self.bucket, changed, f"{number}/")
            files, changed = files | changed, {}
            ref = self.insist("import", name, f"s3://{self.bucket}/{number}")["ref"]
            self.versions[ref] = files
            self.insist("warm", ref, "--wait")
            self.check_trees()
            if rng.random() < 0.4:
                self.insist("evict", ref)

    def be_a_pusher(self):
        """Push versions that each keep a third of the last, and delete the last. That leaves packs to be rewritten."""
        rng, files, last, number = random.Random("pusher"), {}, None, 0
        while number < 2 or not self.enough.is_set():
            number += 1
            kept = {path: files[path] for path in rng.sample(list(files), len(files) // 3)}
            files = kept | {f"{number}/{n}": rng.randbytes(rng.randint(0, 9000)) for n in range(100)}
            folder = write_tree(self.hub.home.parent / f"pushed-{number}", files)
            ref = self.insist("push", "default/pushed", folder)["ref"]
            self.versions[ref] = files
            if last:
                self.insist("delete", last)
            last = ref
            self.insist("warm", ref, "--wait")
            self.check_trees()
            self.insist("evict", ref)
        return last

    def check_store(self, ref):
        """Wait for the store to shrink around its only pushed version, and then fill that from what is left."""

        def stored():
            with suppress(FileNotFoundError):
                return sum(pack.stat().st_size for pack in self.hub.home.glob("store/v1/packs/*/*"))

        used = sum(len(data) + packs.RECORD.size for data in self.versions[ref].values())
        eventually(lambda: 0 < (stored() or 0) <= 2 * used, "the unused packs to be deleted")
        assert read_tree(self.insist("warm", ref, "--wait")["path"]) == self.versions[ref]

    def insist(self, *command):
        while True:
            client = self.hub.fork(*command, "--json")
            output, error = client.communicate(timeout=240)
            if client.returncode == 0:
                return json.loads(output)
            if "is not on cache" in error or (command[0] == "delete" and "There is no version" in error):
                return None
            assert any(cause in error for cause in ("cannot be reached", "was evicted before", "in a row died")), error

    def check_trees(self):
        for tree in list(self.root.glob("export/*/*/v*")):
            # A tree that is evicted meanwhile may vanish under us, but one that stays must be whole.
            with suppress(FileNotFoundError):
                inode, expected = (
                    tree.stat().st_ino,
                    self.versions["@".join(str(tree.relative_to(self.root / "export")).rsplit("/", 1))],
                )
                wrong = [path for path, data in expected.items() if read_or_none(tree / path) != data]
                assert not wrong or tree.stat().st_ino != inode, f"{tree} is wrong at {wrong[:3]}"

    def kill_something(self):
        victim = next(self._first_victims, None) or self.rng.choices(VICTIMS, [12, 2, 1, 2])[0]
        if victim != "everything":
            self.hub.signal(self.hub.pids(f"workers {victim[:3]}"), signal.SIGKILL)
            return
        self.hub.kill()
        self.lose_unsynced_bytes()
        self.check_trees()
        self.hub.start()

    def lose_unsynced_bytes(self):
        """As a power cut may: zero each download with no blob name, and each range that no checkpoint records."""
        for file in self.root.glob("work/*/attempts/*/*"):
            if file.is_file() and file.stat().st_nlink == 1:
                file.chmod(0o600)
                file.write_bytes(bytes(file.stat().st_size))
        for part in self.root.glob("work/*/parts/*"):
            group, row = part.name.split(".")
            records = [
                r.read_bytes() or b'{"ranges": []}'
                for r in (part.parent.parent / "checkpoints" / group).rglob("*.json")
            ]
            synced = {
                offset for record in records for of_row, offset in json.loads(record)["ranges"] if of_row == int(row)
            }
            for offset in set(range(0, part.stat().st_size, RANGE_BYTES)) - synced:
                with part.open("r+b") as file:
                    os.pwrite(file.fileno(), bytes(min(RANGE_BYTES, part.stat().st_size - offset)), offset)


def read_or_none(path):
    with suppress(FileNotFoundError), disk.open_without_atime(str(path)) as file:
        return file.read()


@pytest.fixture
def own_hub_settings():
    return {"WARMSET_STORE_GRACE": "2s"}  # The store is collected this often, too.


@pytest.mark.slow
def test_no_kill_publishes_a_wrong_tree_or_leaks(own_hub, minio):
    hub, soak = own_hub, Soak(own_hub, minio, random.Random(0))
    with ThreadPoolExecutor(3) as pool, closing(connect_to_database(hub)) as db:
        users = [pool.submit(soak.be_a_user, number) for number in range(2)] + [pool.submit(soak.be_a_pusher)]
        try:
            kills = 0
            # Any one kill can fall between steps.
            while kills < KILLS or (kills < 3 * KILLS and "went silent" not in hub.log.read_text()):
                kills += 1
                # Only once a worker is at work again, so that the kills land inside jobs.
                eventually(lambda: any(user.done() for user in users) or is_working(db), "a worker to be at work", 60)
                time.sleep(soak.rng.uniform(0, 0.15))
                if not any(user.done() for user in users):
                    soak.kill_something()
        finally:
            soak.enough.set()
        for user in users:
            user.result()
    soak.check_store(users[-1].result())
    soak.insist("cache", "prune", "local")
    eventually(lambda: not leftovers(soak.root), "nothing to be left over")
    soak.check_trees()
    eventually(lambda: hub.cache()["used_bytes"] == space_in_trees(soak.root), "the accounts to match the disk")
    assert hub.cache()["reserved_bytes"] == 0
    interrupted = Counter(re.findall(r"on step (\w+) went silent", hub.log.read_text()))
    print(f"\n{kills} kills, {len(soak.versions)} versions; interrupted steps: {dict(interrupted)}")
    assert interrupted


def connect_to_database(hub):
    url = hub.server_environment.get("WARMSET_DATABASE_URL")
    return psycopg.connect(url, autocommit=True) if url else sqlite3.connect(hub.home / "db.sqlite3", timeout=30)


def is_working(db):
    """Whether a worker has claimed a slice, or sent a heartbeat, just now."""
    just_now = datetime.now(UTC) - timedelta(seconds=0.15)
    moment = just_now.replace(tzinfo=None) if isinstance(db, sqlite3.Connection) else just_now
    return db.execute(f"SELECT 1 FROM hub_slice WHERE state = 'running' AND heartbeat_at > '{moment}'").fetchall()
