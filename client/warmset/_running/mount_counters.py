"""Measuring an unchanged program's reads with Linux's counters for an NFS mount. They cover the whole node."""

import os
import re
import time
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from warmset._running import guard

_STATISTICS = Path("/proc/self/mountstats")
_MOUNT = re.compile(rb"^device \S+ mounted on (\S+) with fstype (\S+)(.*?)(?=^device |\Z)", re.MULTILINE | re.DOTALL)
_CLOSES = 17  # Among a mount's events. NFS 4 does not count the opening of a file there.


class MountCounters:
    """What has been read, since it was made, through the NFS mounts that hold these folders.

    With `own_reads`, this process is one of the readers. Its descendants always are.
    """

    def __init__(self, folders: Iterable[str], *, own_reads: bool) -> None:
        self._folders = [os.fsencode(os.path.realpath(folder)) + b"/" for folder in folders]
        self._own_reads = own_reads
        self._last, self._sampled_at = self._counters(), time.monotonic()
        self._read_calls: dict[int, bytes] = {}
        self._totals, self._blocked_seconds = Counter[str](), 0.0
        self._node_files = self._cache_files = 0

    def __bool__(self) -> bool:
        return bool(self._last)

    def sample(self) -> None:
        """Add what has happened since the last sample.

        The kernel sums the time of all requests, so that is divided among the processes that have been reading.
        """
        counters, now = self._counters(), time.monotonic()
        added = sum((counters[point] - self._last[point] for point in counters.keys() & self._last), Counter[str]())
        self._totals += added
        self._blocked_seconds += min(added["milliseconds"] / 1000 / self._count_readers(), now - self._sampled_at)
        self._last, self._sampled_at = counters, now

    def figures(self) -> dict[str, float]:
        """What the server did not have to send came from the node's memory. Files are divided as the bytes are.

        Neither number of files falls from one call to the next, because the hub keeps the highest of each.
        """
        files, read, sent = (self._totals[name] for name in ("files", "read", "sent"))
        from_node = max(read - sent, 0)
        by_bytes = round(files * from_node / max(from_node + sent, 1))
        self._node_files = min(max(by_bytes, self._node_files), files - self._cache_files)
        self._cache_files = files - self._node_files
        found = {
            "node_files": self._node_files,
            "node_bytes": from_node,
            "cache_files": self._cache_files,
            "cache_bytes": sent,
        }
        return {**found, "blocked_seconds": self._blocked_seconds}

    def _counters(self) -> dict[bytes, Counter[str]]:
        """Return the counters of each of the folders' mounts that is NFS, by mount point."""
        mounts = {
            re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), point).rstrip(b"/") + b"/": (kind, text)
            for point, kind, text in _MOUNT.findall(_STATISTICS.read_bytes())
        }
        points = {max(filter(folder.startswith, mounts), key=len, default=b"") for folder in self._folders} - {b""}
        return {point: _parsed(mounts[point][1]) for point in points if mounts[point][0] in (b"nfs", b"nfs4")}

    def _count_readers(self) -> int:
        before, self._read_calls = self._read_calls, {}
        for pid in [*guard.descendants(), *[os.getpid()] * self._own_reads]:
            with suppress(OSError), open(f"/proc/{pid}/io", "rb") as file:
                self._read_calls[pid] = file.readline()
        # A new process does not count yet, since an idle helper has also read while it started.
        return max(sum(count != before.get(pid, count) for pid, count in self._read_calls.items()), 1)


def _parsed(text: bytes) -> Counter[str]:
    rows = {name: numbers.split() for name, numbers in re.findall(rb"^\s*(\w+):[ \t]+([\d ]+)$", text, re.MULTILINE)}
    buffered, _, direct, _, sent, *_ = map(int, rows[b"bytes"])
    milliseconds = sum(int(numbers[7]) for name, numbers in rows.items() if name.isupper())
    return Counter(files=int(rows[b"events"][_CLOSES]), read=buffered + direct, sent=sent, milliseconds=milliseconds)
