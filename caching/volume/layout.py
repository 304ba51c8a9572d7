"""Where things are in a cache's root folder. See docs/formats.md."""

import errno
import json
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from caching.errors import TransientError, WarmsetError, quoted
from caching.io import disk
from caching.io.full_disks import DiskFull, is_full
from caching.units import format_size

FORMAT = 1
MARKER = ".warmset-cache"


def hidden_name(number: int, job: int) -> str:
    """Return the name that a version's tree has while `job` fills it."""
    return f".v{number}.{job}"


def part_name(number: int, limit: int) -> str:
    """Return the name of the tree of a version's part. It is hidden, so that nobody takes it for the version."""
    return f".v{number}.part.{limit}"


def packs_name(number: int, job: int) -> str:
    """Return the name of the folder of the packs that `job` built for a version."""
    return f".v{number}.packs.{job}"


@dataclass(frozen=True)
class CacheRoot:
    name: str
    path: Path
    id: str

    @property
    def export(self) -> Path:
        return self.path / "export"

    @property
    def blobs(self) -> Path:
        return self.path / "blobs"

    @property
    def work(self) -> Path:
        return self.path / "work"

    @property
    def kept(self) -> Path:
        return self.path / "kept"

    @property
    def index(self) -> Path:
        return self.path / "index"

    @property
    def lobby(self) -> Path:
        return self.path / "lobby"

    @property
    def names(self) -> Path:
        return self.path / "names"

    @property
    def strays(self) -> Path:
        return self.path / "strays"

    def marker_text(self) -> bytes:
        return json.dumps({"format": FORMAT, "id": self.id}).encode() + b"\n"

    def prepare(self, removed: Iterable[str] = ()) -> None:
        """Set the folder up as a cache.

        Raise if it cannot hold one, or if it belongs to another cache. The empty folder of a cache whose id is among
        the `removed` ones can be used again.
        """
        with self.translating_errors():
            if (self.export / MARKER).exists():
                marker = (self.export / MARKER).read_text(errors="replace")
                if any(old in marker for old in removed):
                    self._refuse_forgotten_versions()
                else:
                    self.check()
            else:
                self._refuse_foreign_files()
            for folder in (*reversed(self.path.parents), self.path):
                if not folder.exists():
                    disk.make_dir(folder, 0o755)
            self.require_hard_links()
            disk.make_dir(self.blobs, 0o700)
            disk.make_dir(self.work, 0o700)
            self.write_marker()

    def write_marker(self) -> None:
        disk.make_dir(self.export, 0o755)
        disk.write_atomically(self.export / MARKER, self.marker_text(), 0o444)

    def marked_id(self) -> object:
        """Return the id in the marker, which may be another cache's, or None if the marker is missing or damaged."""
        with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
            return json.loads((self.export / MARKER).read_bytes())["id"]
        return None

    def check(self) -> None:
        """Raise unless the marker is this cache's. Call it before writing: an unmounted volume just looks empty."""
        try:
            marker = json.loads((self.export / MARKER).read_bytes())
            found, layout = marker["id"], marker["format"]
        except (OSError, ValueError, KeyError, TypeError):
            raise TransientError(
                "cache_down",
                f"Cache {self.name} is not at {quoted(str(self.path))}: export/{MARKER} cannot be read there. "
                "Check that its volume is mounted on the worker. If it is, and only that file is lost: "
                f"warmset cache restore-marker {self.name}",
            ) from None
        if found != self.id:
            raise TransientError(
                "cache_down",
                f"{quoted(str(self.path))} holds another cache than {self.name}. "
                "Mount the right volume there, or give each cache a folder of its own.",
            )
        if layout != FORMAT:
            raise WarmsetError(
                "unknown_format",
                f"Cache {self.name} has format {layout}, and this worker knows format {FORMAT}. Upgrade the worker.",
            )

    def ensure_folder(self, folder: Path) -> None:
        """Make one of the root's folders that are made on first use. A job may have outlasted the volume's mount."""
        if not folder.is_dir():
            self.check()
            disk.make_dir(folder, 0o700)

    def block_size(self) -> int:
        # A network mount reports its transfer size, often 1 MiB, in place of the server's block.
        size = os.statvfs(self.path).f_frsize
        return size if 512 <= size <= 65536 else 4096

    @contextmanager
    def translating_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if is_full(error):
                size = format_size(shutil.disk_usage(self.path).total) if self.path.exists() else "size"
                raise DiskFull(
                    "cache",
                    f"The volume of cache {self.name} ran out of space or inodes. Free some, or lower the cache's "
                    f"capacity to below the volume's {size}: warmset cache set {self.name} --capacity SIZE",
                ) from None
            where = (
                f" at {quoted(os.fsdecode(error.filename))}" if isinstance(error.filename, str | bytes | Path) else ""
            )
            permanent = error.errno in (errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOTDIR)
            raise (WarmsetError if permanent else TransientError)(
                "cache_unwritable",
                f"Cache {self.name} cannot be written{where}: {error.strerror or error}. "
                "Check its volume, and that the worker's user owns the folder.",
            ) from None

    def _refuse_foreign_files(self) -> None:
        for folder in (self.export, self.blobs, self.work):
            if folder.exists() and any(folder.iterdir()):
                raise WarmsetError(
                    "root_in_use",
                    f"{quoted(str(folder))} already holds files that are not warmset's. Use another root.",
                )

    def _refuse_forgotten_versions(self) -> None:
        """They are not deleted, because one may be a last copy."""
        if tree := next(self.export.glob("*/*/v*"), None):
            raise WarmsetError(
                "root_in_use",
                f"Versions of a removed cache are still there, such as {quoted(str(tree))}. The hub has forgotten "
                "them, and could neither count nor evict them. Use another root, or move everything out of this one.",
            )

    def require_hard_links(self) -> None:
        first, second = (self.path / f".probe-{uuid.uuid4().hex}" for _ in range(2))
        disk.write_new(first, b"", 0o600)
        try:
            os.link(first, second)
        except OSError as error:
            raise WarmsetError(
                "no_hard_links",
                f"{quoted(str(self.path))} does not support hard links ({error.strerror}), which a cache needs. "
                "Use a POSIX file system such as ext4, XFS, ZFS or an NFS volume.",
            ) from None
        finally:
            first.unlink()
            second.unlink(missing_ok=True)
