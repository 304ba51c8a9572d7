"""One epoch of shuffled reads from the cache over NFS, against the same reads from a distant lake through s3fs.

NFS is read with libnfs, so no kernel client is needed. Both sides start with nothing in a client's cache.
"""

import ctypes
import hashlib
import random
import subprocess
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from ctypes.util import find_library
from pathlib import Path

from benchmarks.runner import Bench, BucketData, report_medians, require, timed
from benchmarks.synthetic_lake import far
from caching.nfs.ganesha import why_unavailable
from tests.harness import services, system
from tests.harness.hub import Hub

FILES, READERS = 1000, 8
Read = Callable[[str], bytes]


def run(bench: Bench) -> None:
    if reason := why_unavailable(bench.folder) or (not system.find("s3fs") and "s3fs is not installed."):
        print(f"\nThe epoch over NFS was left out: {reason}")
        return
    data = bench.synthetic(far(FILES, 8000, 56_000))
    with Hub(bench.new_folder(), nfs=True) as hub:
        hub.add_lake(data.endpoint, data.bucket)
        url = hub.warm(hub.json("import", "default/data", f"s3://{data.bucket}")["ref"])["nfs_url"]
        tools = {"NFS": lambda: _epoch(data, lambda: _nfs(url)), "s3fs": lambda: _through_s3fs(bench, data)}
        found = report_medians(f"An epoch of {FILES:,} files of 8-56 kB, by {READERS} readers", bench.run_rounds(tools))
    print(f"  NFS is {found['s3fs'] / found['NFS']:.1f} times as fast")


def _epoch(data: BucketData, connect: Callable[[], AbstractContextManager[Read]]) -> float:
    paths = random.Random(0).sample(list(data.hashes), len(data.hashes))

    def read_share(number: int) -> bool:
        with connect() as read:
            return all(hashlib.sha256(read(path)).digest() == data.hashes[path] for path in paths[number::READERS])

    with ThreadPoolExecutor(READERS) as pool:
        seconds, sound = timed(lambda: all(pool.map(read_share, range(READERS))))
    require(sound, "An epoch read the wrong bytes.")
    return seconds


def _through_s3fs(bench: Bench, data: BucketData) -> float:
    with s3fs(bench, data) as folder:
        return _epoch(data, lambda: nullcontext(lambda path: Path(folder, path).read_bytes()))


@contextmanager
def s3fs(bench: Bench, data: BucketData) -> Iterator[Path]:
    """Mount the bucket, with nothing cached."""
    (folder := bench.new_folder()).mkdir()
    options = f"url={data.endpoint},use_path_request_style,ro,max_stat_cache_size=100000"
    keys = {"AWSACCESSKEYID": services.ACCESS_KEY, "AWSSECRETACCESSKEY": services.SECRET_KEY}
    command = [system.find("s3fs"), data.bucket, folder, "-f", "-o", options]
    with system.serving(command, bench.folder / "s3fs.log", env=system.clean_environment(**keys)):
        system.eventually(folder.is_mount, "s3fs")
        try:
            yield folder
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)


@contextmanager
def _nfs(url: str) -> Iterator[Read]:
    library = ctypes.CDLL(find_library("nfs"))
    library.nfs_init_context.restype = ctypes.c_void_p
    library.nfs_parse_url_dir.restype = ctypes.POINTER(ctypes.c_char_p * 2)
    context, buffer = ctypes.c_void_p(library.nfs_init_context()), ctypes.create_string_buffer(2**16)
    server, folder = library.nfs_parse_url_dir(context, url.encode()).contents
    library.nfs4_set_client_name(context, random.randbytes(8).hex().encode())
    require(library.nfs_mount(context, server, folder) == 0, f"{url} cannot be mounted.")
    # Version 6 of the library, which dropped this symbol, swapped the two arguments.
    into = [ctypes.c_uint64(len(buffer)), buffer][:: 1 if hasattr(library, "rpc_nfs3_read_async") else -1]

    def read(path: str) -> bytes:
        file = ctypes.c_void_p()
        require(library.nfs_open(context, f"/{path}".encode(), 0, ctypes.byref(file)) == 0, f"{path} does not open.")
        length = library.nfs_read(context, file, *into)
        library.nfs_close(context, file)
        return ctypes.string_at(buffer, max(length, 0))

    try:
        yield read
    finally:
        library.nfs_destroy_context(context)
