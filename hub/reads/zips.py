"""A folder or a version as a zip file, which is written while it is sent."""

import zipfile
from collections.abc import Iterator
from itertools import takewhile

from caching.errors import quoted
from caching.io.batches import batched_by_weight
from caching.units import format_size
from hub import storage
from hub.errors import NotFound, TooLarge
from hub.models import Version
from hub.reads.files import File

MAX_FILES, MAX_BYTES = 50_000, 20 * 2**30  # A zip's directory is held in memory, and a download cannot resume.
_BATCH_BYTES = 64 * 2**20  # Members of archives are unpacked into memory, this much at a time.


class _Pipe:
    """A file that cannot seek, whose written bytes wait to be taken."""

    def __init__(self) -> None:
        self._chunks: list[bytes] = []

    def write(self, data: bytes) -> int:
        self._chunks.append(data)
        return len(data)

    def flush(self) -> None:
        pass

    def close(self) -> None:
        pass

    def take(self) -> bytes:
        taken, self._chunks = b"".join(self._chunks), []
        return taken


def size_of(version: Version, folder: str) -> tuple[int, int]:
    """Return the number of files and bytes under a folder, which is empty or ends with a slash."""
    if not folder:
        return version.files, version.bytes
    parent = folder[: folder.rfind("/", 0, -1) + 1]
    with storage.open_folder_index(version.outline) as index:
        found = next(index.subfolders(parent, folder[len(parent) : -1] + "."), None)
        while found and parent + found.name < folder:  # Names such as "a.b/" sort between "a." and "a/".
            found = next(index.subfolders(parent, found.name), None)
    return (found.files, found.bytes) if found and parent + found.name == folder else (0, 0)


def chunks(version: Version, folder: str) -> Iterator[bytes]:
    """Yield the zip file. If a file cannot be read, it ends without its directory, so no tool takes it for whole."""
    files, size = size_of(version, folder)
    if not files:
        raise NotFound(f"{version.ref} has no folder {quoted(folder)}.")
    if files > MAX_FILES or size > MAX_BYTES:
        raise TooLarge(
            f"A download holds at most {MAX_FILES:,} files and {format_size(MAX_BYTES)}. Choose a smaller folder, or "
            f"use `warmset get {version.ref} FOLDER`, which is quicker and resumes."
        )
    pipe, moment = _Pipe(), version.created_at.timetuple()[:6]
    archive = zipfile.ZipFile(pipe, "w")
    for file in _files_under(version, folder):
        # A backslash is a separator to Windows tools, and could lead out of the folder that is unpacked.
        info = zipfile.ZipInfo(file.entry.path[len(folder) :].replace("\\", "_"), moment)
        info.file_size, info.external_attr = file.entry.size, 0o100644 << 16
        with archive.open(info, "w") as member:
            for chunk in file.chunks():
                member.write(chunk)
                yield pipe.take()
    archive.close()
    yield pipe.take()


def _files_under(version: Version, folder: str) -> Iterator[File]:
    with storage.open_manifest(version.current_manifest) as manifest:
        entries = list(takewhile(lambda each: each.path.startswith(folder), manifest.starting_at(folder)))
    first = File(version, entries[0].path)
    first.require_readable(entries)  # Once the reply has begun, an error could only cut it short.
    for batch in batched_by_weight(entries, lambda entry: entry.size, count=MAX_FILES, limit=_BATCH_BYTES):
        first.announce(batch)
        yield from map(first.other, batch)
