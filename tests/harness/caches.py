"""Looking at a cache's disk from outside."""

import json
import os
from pathlib import Path

from caching.sources.congestion import RANGE_BYTES
from tests.harness.hub import unique
from tests.harness.system import eventually, write_tree


def published_folders(root):
    """Those of versions, of their packs, and of their parts."""
    return [folder for name in ("v*", ".v*.packs.*", ".v*.part.*") for folder in Path(root).glob(f"export/*/*/{name}")]


def leftovers(root):
    """Hidden trees, work folders, and blobs that no tree links to."""
    root = Path(root)
    orphans = [blob for blob in root.glob("blobs/*/*/*") if blob.stat().st_nlink == 1]
    hidden = set(root.glob("export/*/*/.*")) - set(published_folders(root))
    return [*hidden, *root.glob("work/*"), *orphans]


def assert_tidy(root):
    """A fill deletes its work folder just after it says that it is ready, and a job then deletes kept files."""
    eventually(lambda: not leftovers(root), "nothing to be left over")


def space_in_trees(root):
    """Bytes in whole blocks, with each inode counted once, and a block for each folder. Kept files count too."""
    block = os.statvfs(root).f_frsize
    sizes, folders = {}, 0
    for version in published_folders(root):
        for parent, _, names in os.walk(version):
            folders += 1
            sizes |= {info.st_ino: info.st_size for info in (os.lstat(f"{parent}/{name}") for name in names)}
    sizes |= {info.st_ino: info.st_size for info in map(os.lstat, Path(root).glob("kept/*/files/*/*"))}
    records = (record for record in Path(root).glob("kept/*/parts/*.json") if record.with_suffix("").exists())
    parts = (json.loads(record.read_text()) for record in records)
    ranges = sum(min(RANGE_BYTES, part["entry"]["size"] - offset) for part in parts for offset in part["offsets"])
    return ranges + block * (folders + sum(-(-size // block) for size in sizes.values()))


class Cluster:
    """A cluster with one cache, of one test's own. Nothing has a grace there unless the test sets one."""

    def __init__(self, hub, folder, capacity="1GB"):
        self.hub, self.folder, self.root = hub, folder, folder / "cache"
        self.name = hub.add_cluster(self.root, capacity)
        self.set(grace="0s", high_watermark="100%", low_watermark="100%")

    def set(self, **changes):
        return self.hub.api("PATCH", f"caches/{self.name}/", changes)

    def json(self, command, ref, *flags, **options):
        return self.hub.json(command, ref, "--cache", self.name, *flags, **options)

    def fails(self, command, ref, *flags):
        return self.hub.fails(command, ref, "--cache", self.name, *flags)

    def push(self, files, dataset=None):
        """`files` may be a number of kB of random bytes."""
        files = {"data": os.urandom(1000 * files)} if isinstance(files, int) else files
        return self.hub.json(
            "push", dataset or unique("default/data"), write_tree(self.folder / unique("push"), files)
        )["ref"]

    def ask(self, ref):
        return self.hub.api("POST", "placements/", {"ref": ref, "cache": self.name})

    def warm(self, ref):
        return self.json("warm", ref, "--wait")

    def cached(self, files, dataset=None):
        return self.warm(self.push(files, dataset))["ref"]

    def tree(self, ref):
        return self.root / "export" / ref.replace("@", "/")

    def rows(self):
        return {row["ref"]: row for row in self.hub.api("GET", f"placements/?cache={self.name}")["results"]}

    def await_state(self, ref, state):
        """Return the placement once it is in this state."""
        return eventually(lambda: (row := self.rows()[ref])["state"] == state and row, f"{ref} to be {state}")

    def ready(self):
        return {ref for ref, row in self.rows().items() if row["state"] == "ready"}

    def start_run(self, *refs):
        return self.hub.api(
            "POST", "runs/", {"cluster": self.name, "data": {f"d{n}": ref for n, ref in enumerate(refs)}}
        )

    def await_maintenance(self):
        """Wait for the maintenance of all the hub's caches, before a test changes one's disk. `set` starts it."""
        routes = [f"jobs/?kind=tend&state={state}" for state in ("queued", "running")]
        eventually(lambda: not any(self.hub.api("GET", route)["results"] for route in routes), "maintenance to end")

    def prune(self, *flags):
        return self.hub.json("cache", "prune", self.name, *flags)

    def assert_accounted(self):
        assert_tidy(self.root)
        eventually(lambda: not self.hub.api("GET", "jobs/?kind=discard&state=running")["results"])
        cache = self.hub.cache(self.name)
        assert (cache["used_bytes"], cache["reserved_bytes"]) == (space_in_trees(self.root), 0)
