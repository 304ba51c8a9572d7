"""NFS requests for each file, counted by Linux's own client in a guest. The guest is emulated, so nothing is timed."""

import shlex
from collections.abc import Callable
from functools import partial
from typing import Any

from benchmarks.runner import Bench, report_target, require
from benchmarks.synthetic_lake import Bucket
from caching.nfs.ganesha import why_unavailable
from tests.harness import system
from tests.harness.guest import HOST, guest
from tests.harness.hub import Hub

_MEGABYTES = 384
_SMALL, _LARGE = Bucket(2000, 8000, 56_000), Bucket(16_000, 8000, 56_000)  # 64 MB and 512 MB.
_EPOCH = "import sys, warmset; print(sum(len(f.read()) for f in warmset.stream(sys.argv[1], shuffle=True, epoch={})))"


def run(bench: Bench) -> None:
    has_guest = system.find("qemu-system-x86_64") and (system.PROJECT / ".tools/kernel").is_dir()
    if reason := why_unavailable(bench.folder) or (not has_guest and "`make test` installs the guest that it needs."):
        print(f"\nThe count of NFS requests was left out: {reason}")
        return
    (folder := bench.new_folder()).mkdir()
    with Hub(folder / "home", nfs=True, env={"WARMSET_ALLOWED_HOSTS": HOST}) as hub:
        small, large, plain = (_cached(bench, hub, bucket) for bucket in (_SMALL, _LARGE, _SMALL))
        for placement in (small, large):
            hub.warm(placement["ref"], "--packed")
        with guest(folder, python=True, megabytes=_MEGABYTES) as node:
            node.mount(small["mount"])
            node.use_hub(hub)
            epoch, copy = partial(_epoch, node), partial(_copy, node)
            print(f"\nNFS requests for each file of 8-56 kB, on a node with {_MEGABYTES} MB")
            print(f"  plain files: {epoch(plain, 0):.2f} in the first epoch, and {epoch(plain, 1):.2f} in the next")
            print(f"  a --local copy of plain files: {copy(plain):.2f}")
            report_target("packed, larger than memory", max(epoch(large, n) for n in range(2)), most=1.2)
            epoch(small, 0)
            report_target("packed, in memory, a later epoch", epoch(small, 1), most=0.05, digits=3)
            report_target("a --local copy from packs", copy(small), most=0.1, digits=3)


def _cached(bench: Bench, hub: Any, bucket: Bucket) -> dict[str, Any]:
    data = bench.synthetic(bucket)
    hub.add_lake(data.endpoint, data.bucket)
    return dict(hub.warm(hub.json("import", f"default/{data.bucket}", f"s3://{data.bucket}")["ref"]))


def _epoch(node: Any, placement: dict[str, Any], number: int) -> float:
    def read() -> None:
        output = node.run(shlex.join(["python", "-c", _EPOCH.format(number), placement["ref"]]))
        require(output.split() == [str(placement["bytes"])], f"The epoch was wrong: {output}")

    return _per_file(node, placement, read)


def _copy(node: Any, placement: dict[str, Any]) -> float:
    def copy() -> None:
        command = f"warmset run --data d={placement['ref']} --local /local --local-size 1GB -- "
        output = node.run(command + "sh -c 'echo $WARMSET_DATA_D; find $WARMSET_DATA_D -type f | wc -l'").split()
        require(output[-2].startswith("/local/") and output[-1] == str(placement["files"]), f"No copy: {output}")

    node.run("echo 3 >/proc/sys/vm/drop_caches; mkdir -p /local; mount -t tmpfs disk /local")
    found = _per_file(node, placement, copy)
    node.run("umount /local")
    return found


def _per_file(node: Any, placement: dict[str, Any], work: Callable[[], None]) -> float:
    before = node.requests()
    work()
    return float((node.requests() - before).total() / placement["files"])
