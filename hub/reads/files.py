"""The bytes of one file: from a cache that this machine sees, else from its source. Neither counts as use."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from caching import concurrency, previews
from caching.errors import WarmsetError, show
from caching.fill.faults import Faults
from caching.flow import RANGE_BYTES
from caching.manifest import Entry
from caching.previews import NoPreview, Options, Preview, Window
from caching.previews.window import LIMIT, Exhausted
from caching.sources import FileFault, Reader
from caching.trees import TreeReader
from caching.units import format_size
from hub import storage
from hub.errors import Conflict, NotFound, TooLarge
from hub.models import Cache, Placement, Version
from hub.reads.sources import readers_for


class File:
    def __init__(self, version: Version, path: str) -> None:
        with storage.open_manifest(version.current_manifest) as manifest:
            entry = next(manifest.starting_at(path), None)
        if not entry or entry.path != path:
            raise NotFound(f"{version.ref} has no file {show(path)}. See them with `warmset files {version.ref}`.")
        self.version, self.entry, self.name = version, entry, path.rpartition("/")[2]

    def preview(self, options: Options) -> Preview:
        return previews.preview(self.name, Window(self.entry.size, self.read), options)

    def picture(self, edge: int) -> tuple[bytes, str]:
        try:
            return previews.picture(Window(self.entry.size, self.read), edge)
        except NoPreview as reason:
            raise WarmsetError("no_picture", str(reason)) from None
        except Exhausted:
            raise TooLarge(f"A preview reads at most {format_size(LIMIT)}. Download this file to see it.") from None

    def chunks(self) -> Iterator[bytes]:
        """The last comes only if the hash is right, so a download of wrong bytes breaks off short."""
        digest, size = hashlib.sha256(), self.entry.size
        for start in range(0, size, RANGE_BYTES):
            stop = min(start + RANGE_BYTES, size)
            digest.update(data := self.read(start, stop))
            if stop == size and self.entry.sha256 not in (None, digest.hexdigest()):
                raise refusal(self.entry, "changed")
            yield data

    def read(self, start: int, stop: int) -> bytes:
        if self._cached:
            with suppress(FileFault):
                return self._read(self._cached, start, stop)
        try:
            return self._read(self._source, start, stop)
        except FileFault as fault:
            raise refusal(self.entry, fault.kind) from None

    @cached_property
    def _cached(self) -> Reader | None:
        return TreeReader(tree) if (tree := tree_in_sight(self.version)) else None

    @cached_property
    def _source(self) -> Reader:
        return readers_for([self.entry.source])[self.entry.source]

    def _read(self, reader: Reader, start: int, stop: int) -> bytes:
        data = bytes(concurrency.run(reader.read(self.entry, start, stop)))
        if len(data) == self.entry.size and self.entry.sha256 not in (None, hashlib.sha256(data).hexdigest()):
            raise FileFault("changed")
        return data


def tree_in_sight(version: Version) -> Path | None:
    copies = version.placements.filter(state=Placement.State.READY, damaged=False, cache__health=Cache.Health.OK)
    copies = copies.filter(cache__in=Cache.objects.up())
    for placement in copies.filter(cache__networked=False).select_related("cache"):  # A dead mount would hang.
        with suppress(WarmsetError):
            placement.cache.on_disk().check()
            return placement.tree
    return None


def refusal(entry: Entry, kind: str) -> WarmsetError:
    faults = Faults()
    faults.add(kind, entry.path)
    error = faults.error("The hub's web server cannot read this file.")
    return Conflict(error.code, error.detail)
