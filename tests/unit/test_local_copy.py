"""When a copy for `run --local` is synced to disk."""

import hashlib
import os
import sys
from types import SimpleNamespace

import pytest

from tests.harness.system import read_tree, write_tree
from warmset._reading import local_files
from warmset._reading.local_copy import LocalCopy

FILES = {f"d/{n}": os.urandom(1000) for n in range(10)}

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs syncfs")


@pytest.mark.parametrize(("batch_bytes", "batches"), [(2500, 3), (local_files._SYNC_BYTES, 0)], ids=["small", "real"])
def test_a_copy_is_synced_after_each_batch_and_before_it_gets_its_name(tmp_path, monkeypatch, batch_bytes, batches):
    rows = [(path, len(data), hashlib.sha256(data).hexdigest()) for path, data in FILES.items()]
    replies = {
        "versions/reading/": {"created_at": "2026-01-01T00:00:00Z"},
        "versions/files/checksums/": {"files": rows, "next": None},
    }
    hub, cached = SimpleNamespace(get=lambda route, **_: replies[route]), write_tree(tmp_path / "cache", FILES)
    placement = {"ref": "default/data@v1", "digest": "sha256:00", "path": str(cached), "bytes": 10_000, "files": 10}
    copy, syncs = LocalCopy(str(tmp_path / "disk"), "hub", placement), []

    def syncfs(fd):
        temporary = copy.folder.with_suffix(".part")
        assert (os.path.samestat(os.fstat(fd), temporary.stat()), copy.folder.exists()) == (True, False)
        syncs.append(read_tree(temporary))
        return 0

    monkeypatch.setattr(local_files, "_SYNC_BYTES", batch_bytes)
    monkeypatch.setattr(local_files, "ctypes", SimpleNamespace(CDLL=lambda *_, **__: SimpleNamespace(syncfs=syncfs)))
    with copy:
        copy.fill(hub, placement, 10**6)
    assert (len(syncs), syncs[-1], read_tree(copy.folder)) == (batches + 1, FILES, FILES)
