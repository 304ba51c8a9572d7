"""What a streaming reader needs: a version's files by row number, and their bytes if it cannot reach a cache."""

import hashlib
from collections.abc import Sequence
from typing import Any

from caching.archives.reader import announce_members
from caching.fill.peers import PeerReader
from caching.io.disk import Data
from caching.manifests import reader_index
from caching.manifests.manifest import STORE, Entry
from caching.manifests.members import is_member
from caching.sources import FileFault, Reader, event_loop
from caching.sources.s3 import S3Source
from caching.store import packs
from caching.store.reader import announce, pack_entry
from hub import storage
from hub.errors import NotFound, TooLarge
from hub.models import Role, Source, User, Version
from hub.reads import files
from hub.reads.sources import readers_for

LINK_SECONDS = 300
MAX_BYTES = 32 * 2**20


def require_rows(version: Version, rows: Sequence[int]) -> None:
    if max(rows, default=0) >= version.files:
        raise NotFound(f"{version.ref} has no row {max(rows)}. Its files are numbered 0 to {version.files - 1}.")


def index_page(version: Version, page: int) -> bytes:
    require_rows(version, [page * reader_index.PAGE_ROWS])
    with storage.open_manifest(version.manifest) as manifest:
        return reader_index.page(manifest, page)


def links(user: User, version: Version, rows: Sequence[int]) -> list[dict[str, Any]]:
    """Return each row's hash and, where allowed, a signed link.

    Only the dataset's own team gets links, because a link reveals where the data lives. A source with a bandwidth limit
    gives none, because a link would bypass the limit. A member has none, because its key is that of its archive.
    """
    entries = _entries(version, rows)
    signers: dict[int, Reader] = {}
    if user.has_role(version.dataset.team, Role.VIEWER):
        granted = Source.objects.visible_to(user)  # A subset of a shared dataset refers to another team's source.
        open_ones = granted.filter(id__in={entry.source for entry in entries}, bandwidth_limit=None, via=None)
        signers = {STORE: storage.store().reader()} | {source.id: source.open() for source in open_ones}

    def link(entry: Entry) -> dict[str, Any]:
        signer = signers.get(entry.source)
        found: dict[str, Any] = {"url": None, "etag": None, "sha256": entry.sha256, "packed": None}
        found["stored"] = entry.source == STORE
        if not isinstance(signer, S3Source) or is_member(entry):
            return found
        if entry.source == STORE and (location := packs.location_of(entry.key)):
            # The range is signed too, since the pack's other files may belong to other datasets.
            span = f"bytes={location.offset}-{location.offset + entry.size - 1}"
            url = signer.sign(pack_entry(location.pack), LINK_SECONDS, span) if entry.size else None
            return found | {"packed": url and {"url": url, "range": span}}
        url = signer.sign(entry, LINK_SECONDS)
        return found | {"url": url, "etag": entry.etag if url else None}

    return list(map(link, entries))


def contents(version: Version, rows: Sequence[int], start: int, stop: int | None) -> bytes:
    """Return the bytes from `start` to `stop` of each file, concatenated."""
    entries = _entries(version, rows)
    spans = [(min(start, e.size), e.size if stop is None else min(max(start, stop), e.size)) for e in entries]
    if sum(end - begin for begin, end in spans) > MAX_BYTES:
        raise TooLarge(f"One reply holds at most {MAX_BYTES // 2**20} MiB. Ask for fewer files, or for a range.")
    sources, tree = readers_for(entry.source for entry in entries), files.local_tree(version)
    readers = {n: PeerReader(tree, source, lambda _: None) if tree else source for n, source in sources.items()}
    reads = [(entry, *span) for entry, span in zip(entries, spans, strict=True)]
    announce(readers, (entry for entry, begin, end in reads if (begin, end) == (0, entry.size)))
    announce_members(sources, reads)
    found: list[Data] = [b""] * len(entries)
    ref = version.ref  # It may take a query, which Django refuses on an event loop.

    async def take(number: int) -> None:
        entry, (begin, end) = entries[number], spans[number]
        try:
            found[number] = await _checked(readers[entry.source], entry, begin, end) if begin < end else b""
        except FileFault as fault:
            raise files.read_error(ref, entry, fault) from None

    event_loop.run(event_loop.for_each(range(len(entries)), take))
    return b"".join(found)


async def _checked(reader: Reader, entry: Entry, start: int, stop: int) -> Data:
    data = await reader.read(entry, start, stop)
    if len(data) == entry.size:
        if entry.sha256 not in (None, hashlib.sha256(data).hexdigest()):
            raise FileFault("changed")
    elif entry.source != STORE and entry.identity.startswith("sha256:"):
        await reader.check(entry)  # A read from a folder, unlike one from a bucket, does not detect a changed file.
    return data


def _entries(version: Version, rows: Sequence[int]) -> list[Entry]:
    require_rows(version, rows)
    with storage.open_manifest(version.current_manifest) as manifest:
        return [item.entry for item in manifest.pick(rows)]
