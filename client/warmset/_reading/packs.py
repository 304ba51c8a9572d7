"""Reading small files from a version's packs on the cache. docs/formats.md has their format.

Packs only add speed. Whatever is wrong with one, a read returns None, and the caller opens the plain file.
"""

import hashlib
import io
import logging
import os
import re
import struct
import time
import weakref
from bisect import bisect_right
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

MAX_FILE_BYTES = 2**20
_MAGIC = b"warmset-rows-1".ljust(16, b"\0")
_HEADER = struct.Struct("<16s32sQQ")
_OFFSET = struct.Struct("<Q")
_LABEL = struct.Struct("<Q32s")
_RETRY_SECONDS = 30
_DAMAGED = "warmset: a pack of %s is damaged, so some files are read more slowly. Run: warmset verify %s --repair"

log = logging.getLogger("warmset")


class _Pack:
    """One open pack. Its file closes when the last thread has let go of it."""

    def __init__(self, path: str, digest: bytes) -> None:
        self.fd = os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self.fd).atexit = False
        self.advise(0, 0, "POSIX_FADV_RANDOM")  # The kernel's own read-ahead would fetch files that are not next.
        magic, found, first, count = _HEADER.unpack(os.pread(self.fd, _HEADER.size, 0))
        if (magic, found) != (_MAGIC, digest):
            raise io.UnsupportedOperation(f"{path} has another format, or belongs to another version.")
        self.rows = range(first, first + count)

    def offset(self, row: int) -> int:
        at = _HEADER.size + _OFFSET.size * (row - self.rows.start)
        return int.from_bytes(os.pread(self.fd, _OFFSET.size, at), "little")

    def advise(self, start: int, length: int, advice: str) -> None:
        if hasattr(os, "posix_fadvise"):
            os.posix_fadvise(self.fd, start, length, getattr(os, advice))


class PackReader:
    """Keeps the packs open, so that a file costs one NFS request, and none if the node has it in memory.

    Threads and forked processes may share it.
    """

    def __init__(self, folder: str, ref: str, digest: str) -> None:
        self.folder = folder
        self._ref, self._digest = ref, bytes.fromhex(digest.partition(":")[2])
        self._first_rows: list[int] = []
        self._open: dict[int, _Pack] = {}
        self._failed_at: dict[int | None, float] = {}  # By first row. None stands for the folder.
        self._warned = False

    def read(self, row: int, size: int) -> bytes | None:
        if size > MAX_FILE_BYTES or not (pack := self._pack_of(row)):
            return None
        try:
            record = os.pread(pack.fd, _LABEL.size + size, pack.offset(row))
        except (OSError, OverflowError):
            self._give_up(pack.rows.start)
            return None
        return self._checked(row, record[: _LABEL.size], record[_LABEL.size :])

    def read_together(self, files: Sequence[tuple[int, int]]) -> list[bytes | None]:
        """Read small files, given by ascending row and size, with one read. Any files between them are read too."""
        (first, _), (last, last_size) = files[0], files[-1]
        if (pack := self._pack_of(first)) and last in pack.rows:
            with suppress(OSError, OverflowError):
                offsets = [pack.offset(row) for row, _ in files]
                length = offsets[-1] + _LABEL.size + last_size - offsets[0]
                if 0 < length <= (last - first + 1) * (_LABEL.size + MAX_FILE_BYTES):
                    span, starts = os.pread(pack.fd, length, offsets[0]), (at - offsets[0] for at in offsets)
                    return [
                        self._checked(
                            row, span[at : at + _LABEL.size], span[at + _LABEL.size : at + _LABEL.size + size]
                        )
                        for (row, size), at in zip(files, starts, strict=True)
                    ]
        return [self.read(row, size) for row, size in files]

    def read_ahead(self, row: int, size: int) -> None:
        """Make the kernel fetch a file into the node's memory, without waiting for it."""
        if size <= MAX_FILE_BYTES and (pack := self._pack_of(row)):
            with suppress(OSError, OverflowError):
                pack.advise(pack.offset(row), _LABEL.size + size, "POSIX_FADV_WILLNEED")

    def _checked(self, row: int, label: bytes, data: bytes) -> bytes | None:
        if label == _LABEL.pack(row, hashlib.sha256(data).digest()):
            return data
        if label and not self._warned:  # The hub empties a pack to evict it.
            self._warned = True
            log.warning(_DAMAGED, self._ref, self._ref)
        return None

    def _pack_of(self, row: int) -> _Pack | None:
        if not self._first_rows and self._may_try(None):
            try:
                names = [name for name in os.listdir(self.folder) if re.fullmatch(r"[0-9]+\.pack", name)]
                self._first_rows = sorted(int(name.partition(".")[0]) for name in names)
            except OSError:
                self._give_up(None)
        if not (number := bisect_right(self._first_rows, row)):
            return None
        if not (pack := self._open.get(first := self._first_rows[number - 1])) and self._may_try(first):
            try:
                self._open[first] = pack = _Pack(f"{self.folder}/{first}.pack", self._digest)
            except (OSError, struct.error):
                self._give_up(first)
        return pack if pack and row in pack.rows else None

    def _may_try(self, first_row: int | None) -> bool:
        return time.monotonic() - self._failed_at.get(first_row, -float("inf")) > _RETRY_SECONDS

    def _give_up(self, first_row: int | None) -> None:
        """Leave a pack alone for a while. It may have been evicted, or replaced by a repair."""
        self._failed_at[first_row] = time.monotonic()
        if first_row is not None:
            self._open.pop(first_row, None)


def pack_reader(placement: dict[str, Any]) -> PackReader | None:
    """Return a reader of the placement's packs, or None if it has none that are ready."""
    folder = (placement.get("packs") or {}).get("path")
    return PackReader(folder, placement["ref"], placement["digest"]) if folder else None
