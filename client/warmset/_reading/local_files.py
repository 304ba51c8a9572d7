"""Writing the files of one local copy: by linking to earlier copies, from packs, or from the plain folder."""

import ctypes
import hashlib
import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

from warmset._errors import client_error
from warmset._http import LONG_RETRY_SECONDS, Hub
from warmset._progress import ProgressDisplay
from warmset._reading.local_contents import LocalContents
from warmset._reading.packs import MAX_FILE_BYTES, pack_reader
from warmset._reading.reader import version_info

_THREADS = 16
_CHUNK_BYTES = 2**20
_SPAN_BYTES = 4 * 2**20  # Of one read from a pack.
_GAP_BYTES = 2**17  # Skipping less than this would cost a request and save little.
_SYNC_BYTES = 2**29


class _File(NamedTuple):
    row: int
    path: str
    size: int
    sha256: str


class LocalFiles:
    """Fills `target` with a ready placement's files, and checks each by its hash.

    `files` and `bytes` count them by where they came from: "node", "packs" or "cache".
    """

    def __init__(self, hub: Hub, placement: dict[str, Any], target: Path, contents: LocalContents) -> None:
        self.files, self.bytes = Counter[str](), Counter[str]()
        self._hub, self._placement, self._target, self._contents = hub, placement, target, contents
        self._packs = pack_reader(placement)
        made = datetime.fromisoformat(version_info(hub, placement["ref"])["created_at"].replace("Z", "+00:00"))
        self._packed_time = int(made.timestamp()) * 10**9  # As a fill gives its files.

    def link_earlier(self) -> None:
        """Link the files whose content an earlier copy has."""
        with ThreadPoolExecutor(_THREADS) as pool, ProgressDisplay() as display:
            for page in self._pages():
                earlier = self._contents.find({file.sha256 for file in page})
                self._make_folders(known := [file for file in page if file.sha256 in earlier])
                linked = pool.map(self._link, known, [earlier[file.sha256] for file in known])
                for file in (file for file, done in zip(known, linked, strict=True) if done):
                    self._count("node", file, display)

    def copy_rest(self, name: str) -> None:
        """Copy the other files, and sync. `name` is that of the finished copy, for `LocalContents`."""
        synced = self.bytes.total()
        with ThreadPoolExecutor(_THREADS) as pool, ProgressDisplay() as display:
            for page in self._pages():
                missing = [f for f in page if not (self.files["node"] and os.path.lexists(f"{self._target}/{f.path}"))]
                self._make_folders(missing)
                try:
                    for copied in pool.map(self._copy, self._groups(page, missing)):
                        for origin, file in copied:
                            self._count(origin, file, display)
                        if self.bytes.total() - synced > _SYNC_BYTES:
                            synced = self.bytes.total()
                            _sync_disk(self._target)
                except BaseException:
                    pool.shutdown(cancel_futures=True)
                    raise
                self._contents.add(name, ((file.sha256, file.path) for file in page))
        for folder, _, _ in os.walk(self._target):
            os.chmod(folder, 0o755 if folder == str(self._target) else 0o555)
        _sync_disk(self._target)

    def _pages(self) -> Iterator[list[_File]]:
        number, row, ref = 0, 0, self._placement["ref"]
        while number is not None:
            page = self._hub.get("versions/files/checksums/", ref=ref, page=number, retry_seconds=LONG_RETRY_SECONDS)
            yield [_File(row + n, *file[:3]) for n, file in enumerate(page["files"])]
            number, row = page["next"], row + len(page["files"])

    def _make_folders(self, files: Iterable[_File]) -> None:
        for folder in {os.path.dirname(file.path) for file in files}:
            os.makedirs(self._target / folder, exist_ok=True)

    def _link(self, file: _File, candidates: list[Path]) -> bool:
        """The link is made before the check, so that it is this very file that is checked."""
        target = self._target / file.path
        for candidate in candidates:
            with suppress(OSError):
                os.link(candidate, target)
                with target.open("rb", buffering=0) as linked:
                    if _copied_hash(linked, None) == file.sha256:
                        return True
            target.unlink(missing_ok=True)
        return False

    def _groups(self, page: list[_File], missing: list[_File]) -> Iterator[list[_File]]:
        """Yield the missing files in groups. Those that lie close together in a pack form one, and others are alone."""
        wanted, group, span, gap = {file.row for file in missing}, list[_File](), 0, 0
        for file in page:
            if not self._packs or file.size > MAX_FILE_BYTES:
                yield from [[file]] * (file.row in wanted)
            elif file.row not in wanted:
                gap += file.size
            else:
                if group and (gap > _GAP_BYTES or span > _SPAN_BYTES):
                    yield group
                    group = []
                span, gap = (span + gap) * bool(group) + file.size, 0
                group.append(file)
        yield from [group] * bool(group)

    def _copy(self, group: list[_File]) -> list[tuple[str, _File]]:
        packed = self._packs.read_together([(f.row, f.size) for f in group]) if self._packs else [None] * len(group)
        copied = []
        for file, data in zip(group, packed, strict=True):
            with open(f"{self._target}/{file.path}", "xb") as target:
                if from_pack := data is not None and hashlib.sha256(data).hexdigest() == file.sha256:
                    target.write(data or b"")
                modified = self._packed_time if from_pack else self._copy_plain(file, target)
                target.flush()
                os.utime(target.fileno(), ns=(modified, modified))
                os.fchmod(target.fileno(), 0o444)
            copied.append(("packs" if from_pack else "cache", file))
        return copied

    def _copy_plain(self, file: _File, target: IO[bytes]) -> int:
        """Copy a file from the version's folder, and return its modification time."""
        with open(f"{self._placement['path']}/{file.path}", "rb", buffering=0) as source:
            modified = os.fstat(source.fileno()).st_mtime_ns  # After a read, this would cost an NFS request.
            if _copied_hash(source, target) == file.sha256:
                return modified
        problem = "has the wrong size" if target.tell() != file.size else "does not match its hash"
        advice = f"Run: warmset verify {self._placement['ref']} --repair"
        raise client_error(f"{file.path} {problem} in the cache. {advice}", "damaged")

    def _count(self, origin: str, file: _File, display: ProgressDisplay) -> None:
        self.files[origin] += 1
        self.bytes[origin] += file.size
        label, total = f"Copying {self._placement['ref']} to this node", self._placement["bytes"]
        display.update(label, self.bytes.total(), total, self.files.total())


def _copied_hash(source: IO[bytes], target: IO[bytes] | None) -> str:
    digest = hashlib.sha256()
    for chunk in iter(partial(source.read, _CHUNK_BYTES), b""):
        digest.update(chunk)
        if target:
            target.write(chunk)
    return digest.hexdigest()


def _sync_disk(folder: Path) -> None:
    """Flush the folder's whole file system, which costs far less than an fsync of each file."""
    if sys.platform != "linux":
        os.sync()
        return
    fd = os.open(folder, os.O_RDONLY)
    try:
        if ctypes.CDLL(None, use_errno=True).syncfs(fd):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), str(folder))
    finally:
        os.close(fd)
