"""What a streaming reader needs: a version's files by number, and their bytes where no cache is in its reach."""

import hashlib
from collections.abc import Sequence
from typing import Any

from caching import concurrency, index
from caching.disk import Data
from caching.manifest import STORE, Entry
from caching.peers import PeerReader
from caching.sources import FileFault, Reader
from caching.sources.s3 import S3Source
from hub import storage
from hub.errors import NotFound, TooLarge
from hub.models import Role, Source, User, Version
from hub.reads import files
from hub.reads.sources import readers_for

LINK_SECONDS = 300
MOST_BYTES = 32 * 2**20


def require_rows(version: Version, rows: Sequence[int]) -> None:
    if max(rows, default=0) >= version.files:
        raise NotFound(f"{version.ref} has no row {max(rows)}. Its files are numbered 0 to {version.files - 1}.")


def index_page(version: Version, page: int) -> bytes:
    require_rows(version, [page * index.PAGE_ROWS])
    with storage.open_manifest(version.manifest) as manifest:
        return index.page(manifest, page)


def links(user: User, version: Version, rows: Sequence[int]) -> list[dict[str, Any]]:
    """A link shows where the data lives, which is its team's business. It would also evade a bandwidth limit."""
    entries = _entries(version, rows)
    signers: dict[int, Reader] = {}
    if user.has_role(version.dataset.team, Role.VIEWER):
        granted = Source.objects.visible_to(user)  # A subset of a shared dataset refers to another team's source.
        open_ones = granted.filter(id__in={entry.source for entry in entries}, bandwidth_limit=None, via=None)
        signers = {STORE: storage.store().reader()} | {source.id: source.open() for source in open_ones}

    def link(entry: Entry) -> dict[str, Any]:
        signer = signers.get(entry.source)
        url = signer.sign(entry, LINK_SECONDS) if isinstance(signer, S3Source) else None
        return {"url": url, "etag": entry.etag if url else None, "sha256": entry.sha256}

    return list(map(link, entries))


def contents(version: Version, rows: Sequence[int], start: int, stop: int | None) -> bytes:
    """The bytes from `start` to `stop` of each file, one after another."""
    entries = _entries(version, rows)
    spans = [(min(start, e.size), e.size if stop is None else min(max(start, stop), e.size)) for e in entries]
    if sum(end - begin for begin, end in spans) > MOST_BYTES:
        raise TooLarge(f"One reply holds at most {MOST_BYTES // 2**20} MiB. Ask for fewer files, or for a range.")
    sources, tree = readers_for(entry.source for entry in entries), files.tree_in_sight(version)
    readers = {n: PeerReader(tree, source, lambda _: None) if tree else source for n, source in sources.items()}
    found: list[Data] = [b""] * len(entries)

    async def take(number: int) -> None:
        entry, (begin, end) = entries[number], spans[number]
        try:
            found[number] = await _checked(readers[entry.source], entry, begin, end) if begin < end else b""
        except FileFault as fault:
            raise files.refusal(entry, fault.kind) from None

    concurrency.run(concurrency.for_each(range(len(entries)), take))
    return b"".join(found)


async def _checked(reader: Reader, entry: Entry, start: int, stop: int) -> Data:
    data = await reader.read(entry, start, stop)
    if len(data) == entry.size:
        if entry.sha256 not in (None, hashlib.sha256(data).hexdigest()):
            raise FileFault("changed")
    elif entry.source != STORE and entry.identity.startswith("sha256:"):
        await reader.check(entry)  # A folder, unlike a bucket, does not notice a change by itself.
    return data


def _entries(version: Version, rows: Sequence[int]) -> list[Entry]:
    require_rows(version, rows)
    with storage.open_manifest(version.current_manifest) as manifest:
        return [item.entry for item in manifest.pick(rows)]
