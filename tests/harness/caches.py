"""Looking at a cache's disk from outside."""

import os
from pathlib import Path

from tests.harness.system import eventually


def leftovers(root):
    """Hidden trees, work folders, and blobs that no tree links to."""
    root = Path(root)
    orphans = [blob for blob in root.glob("blobs/*/*/*") if blob.stat().st_nlink == 1]
    return [*root.glob("export/*/*/.*"), *root.glob("work/*"), *orphans]


def assert_tidy(root):
    """A fill deletes its work folder just after it says that it is ready."""
    eventually(lambda: not list(Path(root).glob("work/*")), "the work folder to go")
    assert leftovers(root) == []


def space_in_trees(root):
    """Bytes in whole blocks, with each inode counted once, and a block for each folder."""
    block = os.statvfs(root).f_frsize
    sizes, folders = {}, 0
    for version in Path(root).glob("export/*/*/v*"):
        for parent, _, names in os.walk(version):
            folders += 1
            sizes |= {info.st_ino: info.st_size for info in (os.lstat(f"{parent}/{name}") for name in names)}
    return block * (folders + sum(-(-size // block) for size in sizes.values()))
