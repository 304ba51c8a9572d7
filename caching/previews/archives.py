import gzip
import tarfile
import zlib
from typing import Any

from caching.previews.base import ROWS, NoPreview, Preview
from caching.previews.window import LIMIT, Exhausted, Window
from caching.units import format_size

_UNPACKED = 128 * 2**20


class _Unpacking(gzip.GzipFile):
    """A little gzip can stand for gigabytes, which would all be unpacked to get past them."""

    def read(self, size: int | None = -1) -> bytes:
        if size is None or not 0 <= size <= LIMIT:
            raise Exhausted
        return super().read(size)

    def seek(self, offset: int, whence: int = 0) -> int:
        if offset > _UNPACKED:
            raise Exhausted
        return super().seek(offset, whence)


def tar(window: Window) -> Preview:
    """It jumps from header to header, so the members' bytes are mostly not fetched."""
    file: Any = _Unpacking(fileobj=window, mode="rb") if window.at(0, 2) == b"\x1f\x8b" else window
    found = Preview("archive", columns=["Member", "Size"])
    try:
        with tarfile.open(fileobj=file, mode="r:", errors="replace") as archive:
            while (member := archive.next()) and len(found.rows) < ROWS:
                size = format_size(member.size) if member.isfile() else "folder" if member.isdir() else "link"
                found.rows.append([member.name, size])
            found.whole = member is None
    except Exhausted:
        found.notes.append(f"More members would take more than the {format_size(LIMIT)} that a preview reads.")
    except (tarfile.TarError, gzip.BadGzipFile, EOFError, zlib.error, ValueError, RecursionError) as error:
        if not found.rows:
            raise NoPreview(f"It cannot be read as a tar archive: {error}.") from None
        found.notes.append(f"The archive is damaged after these members: {error}.")
    found.total_rows = len(found.rows) if found.whole else None
    return found.narrowed()
