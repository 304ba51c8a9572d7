"""Reading one file, from a cache that this machine sees or else from its source. This does not count as a use."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from copy import copy
from functools import cached_property
from pathlib import Path

from django.db.models import QuerySet

from caching import previews
from caching.archives.reader import affordable, announce_members, require_within_reach
from caching.errors import WarmsetError, quoted
from caching.fill.faults import Faults
from caching.manifests.manifest import STORE, Entry
from caching.manifests.members import is_member
from caching.previews import NoPreview, Options, Preview, RangedFile
from caching.previews.ranged_file import LIMIT, ReadLimitExceeded
from caching.sources import FileFault, Reader, event_loop
from caching.sources.congestion import RANGE_BYTES
from caching.store.backends import FolderStore
from caching.units import format_size
from caching.volume.trees import TreeReader
from hub import storage
from hub.errors import Conflict, NotFound, TooLarge
from hub.models import Cache, Placement, Version
from hub.models.prepared import prepared
from hub.reads.sources import readers_for

_READ_WHOLE_BYTES = 2**20  # A range of a file this small is cut from the whole file, whose hash can be checked.
_MAX_HASHED_BYTES = 2**30  # Hashing more before the first byte is sent would make clients time out.


class File:
    def __init__(self, version: Version, path: str, worker_cache: Cache | None = None) -> None:
        """`worker_cache` is the cache whose worker reads it, since that may have its own way to the source."""
        self._worker_cache = worker_cache
        self._readers: dict[int, Reader] = {}
        with storage.open_manifest(version.current_manifest) as manifest:
            entry = next(manifest.starting_at(path), None)
        if not entry or entry.path != path:
            raise NotFound(f"{version.ref} has no file {quoted(path)}. See them with `warmset files {version.ref}`.")
        self.version, self.entry, self.name = version, entry, path.rpartition("/")[2]

    def other(self, entry: Entry) -> "File":
        """Return another file of the version, which shares this one's readers."""
        file = copy(self)
        file.entry, file.name = entry, entry.path.rpartition("/")[2]
        return file

    def require_readable(self, entries: Iterable[Entry]) -> None:
        """Raise an error now if one of these files of the version lies too deep in an archive to be read."""
        for entry in () if self._cached else entries:
            require_within_reach(entry)

    def announce(self, entries: Sequence[Entry]) -> None:
        """Say which files of the version come next, so that an archive is unpacked once for all that are in it."""
        members = list(affordable(entry for entry in entries if is_member(entry) and entry.size <= RANGE_BYTES))
        if members and not self._cached:
            readers = {entry.source: self.other(entry)._source for entry in members}
            announce_members(readers, [(entry, 0, entry.size) for entry in members])

    def preview(self, options: Options) -> Preview:
        return previews.preview(self.name, RangedFile(self.entry.size, self.read), options)

    def picture(self, edge: int) -> tuple[bytes, str]:
        try:
            return previews.picture(RangedFile(self.entry.size, self.read), edge)
        except NoPreview as reason:
            raise WarmsetError("no_picture", str(reason)) from None
        except ReadLimitExceeded:
            raise TooLarge(f"A preview reads at most {format_size(LIMIT)}. Download this file to see it.") from None

    def save(self, target: Path, ticking: Callable[[Iterator[bytes]], Iterator[bytes]] = iter) -> None:
        with target.open("wb") as out:
            out.writelines(ticking(self.chunks()))

    def chunks(self, start: int = 0, stop: int | None = None) -> Iterator[bytes]:
        """Yield the file's bytes, or a range of them.

        The last chunk is withheld if the file turns out to have changed, which cuts the download short.
        """
        digest, size = hashlib.sha256(), self.entry.size
        stop = size if stop is None else stop
        is_whole = stop - start == size
        if size <= (RANGE_BYTES if is_whole else _READ_WHOLE_BYTES):
            if size:
                yield self.read(0, size)[start:stop]  # `read` checks the hash of a whole file.
            return
        for begin in range(start, stop, RANGE_BYTES):
            end = min(begin + RANGE_BYTES, stop)
            data = self._checked_part(begin, end)
            if is_whole:
                digest.update(data)
                if end == size and self.entry.sha256 not in (None, digest.hexdigest()):
                    raise read_error(self.version.ref, self.entry, FileFault("changed"))
            yield data

    def read(self, start: int, stop: int) -> bytes:
        if self._cached:
            with suppress(FileFault):
                return self._read(self._cached, start, stop)
        try:
            return self._read(self._source, start, stop)
        except FileFault as fault:
            raise read_error(self.version.ref, self.entry, fault) from None

    def _checked_part(self, start: int, stop: int) -> bytes:
        """Read a part, and then check the copy that it came from, since a part has no hash of its own."""
        entry, can_hash = self.entry, self.entry.size <= _MAX_HASHED_BYTES
        if self._cached:
            with suppress(FileFault):
                data = self._read(self._cached, start, stop)
                self._cached.verify(entry, by_hash=can_hash)
                return data
            self._cached = None
        # A read from a bucket names the object's revision. One from a folder does not detect a changed file.
        if entry.source == STORE:
            needs_check = can_hash and isinstance(storage.store(), FolderStore)
        else:
            needs_check = entry.identity.startswith("sha256:")

        async def read() -> bytes:
            data = bytes(await source.read(entry, start, stop))
            if needs_check:
                await source.check(entry)
            return data

        source = self._source  # Opening it is a query, which Django refuses on an event loop.
        try:
            return event_loop.run(read())
        except FileFault as fault:
            raise read_error(self.version.ref, entry, fault) from None

    @cached_property
    def _cached(self) -> TreeReader | None:
        return TreeReader(tree) if (tree := local_tree(self.version)) else None

    @property
    def _source(self) -> Reader:
        if self.entry.source not in self._readers:
            self._readers.update(readers_for([self.entry.source], self._worker_cache))
        return self._readers[self.entry.source]

    def _read(self, reader: Reader, start: int, stop: int) -> bytes:
        data = bytes(event_loop.run(reader.read(self.entry, start, stop)))
        if len(data) == self.entry.size and self.entry.sha256 not in (None, hashlib.sha256(data).hexdigest()):
            raise FileFault("changed")
        return data


def etag_of(entry: Entry) -> str:
    """Return a file's quoted ETag. It depends only on what the digest covers, so it never changes.

    S3 clients take 32 hex digits for an MD5, and check the download against it. The suffix tells them not to.
    """
    text = f"{entry.path}\0{entry.size}\0{entry.identity}"
    return f'"{hashlib.sha256(text.encode()).hexdigest()[:40]}-1"'


def local_tree(version: Version) -> Path | None:
    """Return the version's folder on a healthy cache on this machine's own disk, or None."""
    for cache in _local_caches_with(version.id):
        with suppress(WarmsetError):
            if not cache.is_down:
                (root := cache.on_disk()).check()
                return root.export / version.folder
    return None


@prepared
def _local_caches_with(version_id: int) -> QuerySet[Cache]:
    copies = Placement.objects.filter(version=version_id, state=Placement.State.READY, damaged=False)
    # A networked cache is left out, because a dead mount would hang.
    return Cache.objects.filter(id__in=copies.values("cache"), health=Cache.Health.OK, networked=False)


def read_error(ref: str, entry: Entry, fault: FileFault) -> WarmsetError:
    faults = Faults()
    faults.add(fault, entry)
    error = faults.error(f"The hub cannot read this file of {ref}.")
    return Conflict(error.code, error.detail)
