"""A version's packs on a cache: its small files end to end in a few large ones, found by row. See docs/formats.md.

Over NFS, opening a file costs several requests, and reading from an open one costs at most one.
"""

import hashlib
import io
import os
import struct
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from caching.errors import WarmsetError, quoted
from caching.io import disk
from caching.io.batches import batched, batched_by_weight
from caching.io.parallel_fs import ParallelCalls
from caching.manifests.manifest import Manifest
from caching.progress import Progress
from caching.volume.space import Space, on_disk

MAX_FILE_BYTES = 2**20
MAX_PACKS = 64  # Each process that reads a version keeps all its packs open.
MIN_PACK_BYTES = 64 * 2**20
_MAGIC = b"warmset-rows-1"
_HEADER = struct.Struct("<16s32sQQ")  # The magic, the version's digest, the first row, and the number of rows.
_OFFSET = struct.Struct("<Q")
_LABEL = struct.Struct("<Q32s")  # Precedes each file: its row and its SHA-256.
_BATCH_BYTES = 16 * 2**20


@dataclass(frozen=True)
class PackPlan:
    """How a version's rows are divided among packs. Pack n has the rows from `bounds[n]` up to `bounds[n + 1]`."""

    bounds: list[int]
    files: int  # How many are small enough to be packed.
    bytes: int
    space: Space


def plan(manifest: Manifest, block: int) -> PackPlan:
    """Divide the rows among packs of about equal size. A version with no small file has none."""
    files = size = 0
    for (each,) in manifest.columns("size"):
        files, size = (files + 1, size + each) if each <= MAX_FILE_BYTES else (files, size)
    if not files:
        return PackPlan([], 0, 0, Space())
    target = max(MIN_PACK_BYTES, -(-(size + _LABEL.size * files + _OFFSET.size * len(manifest)) // MAX_PACKS))
    bounds, lengths = [0], [0]
    for row, (each,) in enumerate(manifest.columns("size")):
        if lengths[-1] >= target:
            bounds, lengths = [*bounds, row], [*lengths, 0]
        lengths[-1] += _OFFSET.size + (_LABEL.size + each if each <= MAX_FILE_BYTES else 0)
    used = block + sum(on_disk(_HEADER.size + length, block) for length in lengths)
    return PackPlan([*bounds, len(manifest)], files, size, Space(used, 1 + len(lengths)))


def row_ranges(bounds: Iterable[int]) -> list[range]:
    return [range(*pair) for pair in pairwise(bounds)]


@dataclass(frozen=True)
class RowPack:
    """What one pack must hold. The manifest has every file's hash."""

    manifest: Manifest
    digest: str
    rows: range

    @property
    def name(self) -> str:
        return file_name(self.rows)

    def write(self, tree: Path, file: Path, progress: Progress, tick: Callable[[], None]) -> None:
        """Write the pack to a new file, from the version's tree. Raise `damaged` if a file there has changed."""

        def labelled(item: tuple[int, str, int, str]) -> bytes:
            row, path, size, sha256 = item
            try:
                with disk.open_without_atime(f"{tree}/{path}") as source:
                    data = os.pread(source.fileno(), size + 1, 0)
            except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
                data = None
            if data is None or hashlib.sha256(data).hexdigest() != sha256:
                raise WarmsetError("damaged", f"Its cached file {quoted(path)} is damaged.")
            return _LABEL.pack(row, bytes.fromhex(sha256)) + data

        calls = ParallelCalls(tree)
        with file.open("xb", buffering=2**20) as pack:
            os.fchmod(pack.fileno(), 0o444)
            pack.writelines(self._head())
            for batch in batched_by_weight(self._small_files(), lambda item: item[2], count=4096, limit=_BATCH_BYTES):
                tick()
                start = pack.tell()
                pack.writelines(calls.map(labelled, batch))
                disk.start_writeback(pack.fileno(), start, 0)
                progress.files += len(batch)
                progress.bytes += sum(size for _, _, size, _ in batch)

    def is_intact(self, file: Path, tick: Callable[[], None]) -> bool:
        try:
            with disk.open_without_atime(str(file)) as raw:
                pack = io.BufferedReader(io.FileIO(raw.fileno(), closefd=False), 2**20)
                if any(pack.read(len(part)) != part for part in self._head()):
                    return False
                for row, _, size, sha256 in self._small_files():
                    tick()
                    label, data = pack.read(_LABEL.size), pack.read(size)
                    found = hashlib.sha256(data)
                    if found.hexdigest() != sha256 or label != _LABEL.pack(row, found.digest()):
                        return False
                return not pack.read(1)
        except OSError:
            return False

    def _head(self) -> Iterator[bytes]:
        """Yield the header, and then each row's offset. That of a file which is not packed is 0."""
        yield _HEADER.pack(_MAGIC, bytes.fromhex(self.digest.partition(":")[2]), self.rows.start, len(self.rows))
        at = _HEADER.size + _OFFSET.size * len(self.rows)
        for batch in batched(self.manifest.columns_of(self.rows, "size"), 8192):
            offsets = []
            for (size,) in batch:
                offsets.append(_OFFSET.pack(at if size <= MAX_FILE_BYTES else 0))
                at += _LABEL.size + size if size <= MAX_FILE_BYTES else 0
            yield b"".join(offsets)

    def _small_files(self) -> Iterator[tuple[int, str, int, str]]:
        files = enumerate(self.manifest.columns_of(self.rows, "path", "size", "sha256"), self.rows.start)
        return ((row, path, size, sha256) for row, (path, size, sha256) in files if size <= MAX_FILE_BYTES)


def file_name(rows: range) -> str:
    return f"{rows.start}.pack"
