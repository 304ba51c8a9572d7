"""Files on a web server. It cannot be listed, so an import names each address."""

import asyncio
import hashlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial

from caching import activity, concurrency
from caching.batches import batched
from caching.draft import Rejected
from caching.errors import WarmsetError, show
from caching.flow import RANGE_BYTES
from caching.manifest import Entry
from caching.paths import Selection
from caching.sources import fetching
from caching.sources.addresses import Address
from caching.sources.base import FileFault
from caching.sources.fetching import Fetcher, Refused, Reply

_NO_RANGES = "no-ranges"  # In place of an object version: the server sends this file only from its start.
_AT_ONCE = 16  # A web server is seldom built like a lake.


@dataclass
class _Download:
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    reply: Reply | None = None
    position: int = 0


class WebSource:
    """An entry's key is its address after the host. Its `etag` is a strong ETag, or else `date:` and its Last-Modified.

    A file with a checksum is judged by that alone, so that it may be uploaded again or come from a mirror.
    """

    def __init__(self, number: int, name: str, address: Address, settings: Mapping[str, str]) -> None:
        self._number, self._name, self._site = number, name, address.bucket
        self._headers = {"Authorization": f"Bearer {settings['token']}"} if settings.get("token") else {}
        self._fetcher = Fetcher(name, str(address).partition("#")[0].partition("?")[0])

    def list(self, location: str, selection: Selection) -> Iterator[Entry | Rejected]:
        name = Address("web", self._site, location).place.rpartition("/")[2]
        if not name:
            raise WarmsetError("invalid_url", "A web server cannot be listed. Name one file, or give a --list of them.")
        return self.describe([(name, location)] if selection.keeps(name) else [])

    def describe(self, links: Iterable[tuple[str, str]]) -> Iterator[Entry | Rejected]:
        """Each link is a path in the version, and a location."""

        async def look(batch: list[tuple[str, str]]) -> list[Entry | Rejected]:
            found: list[Entry | Rejected] = []

            async def add(link: tuple[str, str]) -> None:
                try:
                    found.append(await self._entry(*link))
                except Refused as refusal:
                    found.append(Rejected(link[0], f"the server answers {refusal}"))

            await concurrency.for_each(batch, add, _AT_ONCE)
            return found

        for batch in batched(links, 500):
            yield from concurrency.run(look(batch))

    def text(self, location: str, most: int) -> bytes:
        """A list of addresses that the server keeps. Only up to `most` bytes, and one more."""

        async def take(reply: Reply) -> bytes:
            try:
                return await reply.content.readexactly(most + 1)
            except asyncio.IncompleteReadError as end:
                return end.partial

        try:
            return concurrency.run(self._fetcher.get(self._url(location), self._headers, take))
        except Refused as refusal:
            detail = f"Source {self._name} refused to send the list {show(location)} ({refusal}). Check its address."
            raise WarmsetError("source_refused", detail) from None

    def probe(self, location: str) -> str:
        try:
            concurrency.run(self._fetcher.get(self._url(location), self._headers, _nothing))
        except Refused as refusal:
            if refusal.status == 401:
                raise WarmsetError(
                    "source_denied", f"Source {self._name} answers {refusal}. Check its token."
                ) from None
            return f"it answers ({refusal} for this very address, as is usual for a folder)"
        return "it answers"

    async def read(self, entry: Entry, start: int, stop: int, into: memoryview | None = None) -> bytes:
        async def take(reply: Reply) -> bytes:
            return await fetching.bytes_of(_unchanged(entry, reply), start, stop, entry.size)

        try:
            if entry.object_version == _NO_RANGES:
                return await self._read_on(entry, start, stop)
            headers = self._headers | fetching.range_header(start, stop, entry.size)
            return await self._fetcher.get(self._url(entry.key), headers, take)
        except Refused as refusal:
            raise self._fetcher.fault(refusal, entry.key) from None

    async def check(self, entry: Entry) -> None:
        try:
            stamp, size, _ = await self._facts(entry.key)
            if not stamp or stamp != entry.etag or size != entry.size:
                by_checksum = entry.identity.startswith("sha256:")
                if not by_checksum or await self._hash(entry.key) != (entry.sha256, entry.size):
                    raise FileFault("changed")
        except Refused as refusal:
            raise self._fetcher.fault(refusal, entry.key) from None

    async def _entry(self, path: str, location: str) -> Entry | Rejected:
        key, _, sha256 = location.partition("#sha256=")
        stamp, size, ranged = await self._facts(key)
        if size is None or not (stamp or sha256):  # Only its bytes can pin it.
            found, size = await self._hash(key)
            if sha256 not in ("", found):
                return Rejected(path, f"its SHA-256 is {found}, and not the one that was given")
            sha256 = found
        identity, manner = f"sha256:{sha256}" if sha256 else f"etag:{stamp}", None
        if not ranged and size > RANGE_BYTES:
            manner = _NO_RANGES
        return Entry(path, size, identity, self._number, key, manner, stamp, sha256 or None)

    async def _facts(self, key: str) -> tuple[str | None, int | None, bool]:
        """Its stamp, its size, and whether ranges work. By GET, since a signed link to it may refuse HEAD."""

        async def take(reply: Reply) -> tuple[str | None, int | None, bool]:
            return _stamp(reply), fetching.extent(reply)[1], reply.status == 206

        try:
            return await self._fetcher.get(self._url(key), self._headers | {"Range": "bytes=0-0"}, take)
        except Refused as refusal:
            if refusal.status != 416:  # As an empty file answers.
                raise
        return await self._fetcher.get(self._url(key), self._headers, take)

    async def _hash(self, key: str) -> tuple[str, int]:
        async def take(reply: Reply) -> tuple[str, int]:
            digest, size = hashlib.sha256(), 0
            async for chunk in reply.content.iter_any():
                digest.update(chunk)
                size += len(chunk)
                activity.report()
            return digest.hexdigest(), size

        return await self._fetcher.get(self._url(key), self._headers, take)

    async def _read_on(self, entry: Entry, start: int, stop: int) -> bytes:
        """Ranges are asked for in order, so one download can serve them all."""

        async def once(download: _Download) -> bytes:
            reply, download.reply = download.reply, None
            if reply and download.position > start:
                reply.close()
                reply = None
            if not reply:
                reply, download.position = await self._fetcher.open(self._url(entry.key), self._headers), 0
            try:
                data = await fetching.bytes_of(_unchanged(entry, reply), start, stop, entry.size, download.position)
                download.reply, download.position = reply if stop < entry.size else None, stop
            finally:
                if not download.reply:
                    reply.release()
            return data

        download = concurrency.for_this_run((self, entry.path), lambda _: _Download())
        async with download.lock:
            return await self._fetcher.retrying(partial(once, download))

    def _url(self, location: str) -> str:
        return f"{self._site}/{location.partition('#')[0]}"


def _stamp(reply: Reply) -> str | None:
    etag, date = reply.headers.get("ETag", ""), reply.headers.get("Last-Modified")
    stamp = etag.strip('"') if etag and not etag.startswith("W/") else date and f"date:{date}"
    return stamp if stamp and stamp.isascii() and stamp.isprintable() else None


def _unchanged(entry: Entry, reply: Reply) -> Reply:
    if not entry.identity.startswith("sha256:") and _stamp(reply) != entry.etag:
        raise FileFault("changed")
    return reply


async def _nothing(reply: Reply) -> None:
    pass
