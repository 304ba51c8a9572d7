"""A Google Cloud Storage bucket, through its JSON API, which alone lists generations."""

import asyncio
import base64
import json
import re
import threading
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any
from urllib.parse import quote, urlencode

import google.auth
from google.auth import exceptions
from google.auth.transport.requests import Request
from google.oauth2 import credentials, service_account

from caching import concurrency
from caching.batches import one_ahead
from caching.draft import Rejected
from caching.manifest import Entry
from caching.paths import Selection
from caching.sources import fetching, listing
from caching.sources.addresses import Address
from caching.sources.base import FileFault, Listed, bad_keys, unreachable
from caching.sources.fetching import Fetcher, Refused, Reply

_SCOPES = ["https://www.googleapis.com/auth/devstorage.read_only"]
_FIELDS = "items(name,size,generation,md5Hash,timeDeleted),nextPageToken"


class GcsSource:
    """An entry's `etag` is the MD5, or for a composed object, which has none, its generation."""

    def __init__(self, number: int, name: str, address: Address, settings: Mapping[str, str]) -> None:
        self._number, self._name, self._bucket, self._settings = number, name, address.bucket, settings
        endpoint = settings.get("endpoint") or "https://storage.googleapis.com"
        self._objects_url = f"{endpoint}/storage/v1/b/{address.bucket}/o"
        self._fetcher = Fetcher(name, endpoint)
        self._lock = threading.Lock()

    def list(self, location: str, selection: Selection) -> Iterator[Entry | Rejected]:
        def objects(prefix: str) -> Iterator[tuple[str, int, dict[str, str]]]:
            return ((item["name"], int(item["size"]), item) for item in self._items(prefix=prefix))

        try:
            yield from listing.files_under(location, selection, objects, self._entry)
        except Refused as refusal:
            raise listing.refused(self._name, f"gs://{self._bucket}/{location}", refusal.status, refusal.code) from None

    def inventory(self, prefix: str, object_version: str | None) -> Iterator[Listed]:
        """Every storage class of GCS can be read at once."""
        with suppress(Refused):
            for item in self._items(prefix=prefix, versions="true"):
                current = not item.get("timeDeleted")
                yield Listed(item["name"], int(item["size"]), _etag(item), str(item["generation"]), current)

    def probe(self, location: str) -> str:
        return "it can be listed and read" if listing.first_readable(self, self._name, location) else listing.EMPTY

    async def read(self, entry: Entry, start: int, stop: int, into: memoryview | None = None) -> bytes:
        async def take(reply: Reply) -> tuple[bytes, dict[str, str]]:
            md5 = re.search(r"md5=([\w+/=]+)", ",".join(reply.headers.getall("x-goog-hash", ())))
            facts = {"generation": reply.headers.get("x-goog-generation", ""), "md5Hash": md5[1] if md5 else ""}
            return await fetching.bytes_of(reply, start, stop, entry.size), facts

        signed, about = await self._signed(), f"{self._objects_url}/{quote(entry.key, safe='')}"
        # Without this encoding, an object that is stored compressed would come unpacked, and whole.
        headers = {**signed, "Accept-Encoding": "gzip", **fetching.range_header(start, stop, entry.size)}
        # Where old generations are not kept, the live one may still have the same bytes.
        for which in (f"generation={entry.object_version}", ""):
            try:
                data, facts = await self._fetcher.get(f"{about}?alt=media&{which}", headers, take)
                if not any(facts.values()):  # The reply does not say what it is, and the server may ignore `which`.
                    facts, _ = await self._fetcher.json(f"{about}?{which}", signed)
            except Refused as refusal:
                if refusal.status != 404:
                    raise self._fetcher.fault(refusal, entry.key) from None
                continue
            if str(facts["generation"]) != entry.object_version and _etag(facts) != entry.etag:
                raise FileFault("changed")
            return data
        raise FileFault("missing")

    async def check(self, entry: Entry) -> None:
        await self.read(entry, 0, min(entry.size, 1))

    def _items(self, **query: str) -> Iterator[dict[str, str]]:
        return (
            item for page in one_ahead(self._pages(query | {"fields": _FIELDS})) for item in page.get("items") or ()
        )

    def _pages(self, query: dict[str, str]) -> Iterator[dict[str, Any]]:
        while True:
            yield (page := concurrency.run(self._page(query)))
            if not page.get("nextPageToken"):
                return
            query["pageToken"] = page["nextPageToken"]

    async def _page(self, query: dict[str, str]) -> dict[str, Any]:
        url = f"{self._objects_url}?{urlencode(query, quote_via=quote)}"
        return dict((await self._fetcher.json(url, await self._signed()))[0])

    def _entry(self, path: str, item: dict[str, str]) -> Entry:
        etag, generation = _etag(item), str(item["generation"])
        return Entry(path, int(item["size"]), f"etag:{etag}", self._number, item["name"], generation, etag, None)

    async def _signed(self) -> dict[str, str]:
        if self._settings["credentials"] == "anonymous":
            return {}
        if "_keys" not in vars(self) or not self._keys.valid:
            await asyncio.to_thread(self._sign_in)
        return {"Authorization": f"Bearer {self._keys.token}"}

    def _sign_in(self) -> None:
        try:
            with self._lock:
                if not self._keys.valid:
                    self._keys.refresh(Request())
        except exceptions.DefaultCredentialsError:
            raise bad_keys(self._name, "uses the workers' own role, but this worker has none") from None
        except (exceptions.GoogleAuthError, ValueError) as error:
            if isinstance(error, exceptions.TransportError) or getattr(error, "retryable", False):
                raise unreachable(self._name, "signing in to it fails") from None
            raise bad_keys(self._name, "has keys that were refused") from None

    @cached_property
    def _keys(self) -> Any:
        if self._settings["credentials"] == "ambient":
            return google.auth.default(_SCOPES)[0]
        # Other kinds of file can name a command to run, or a file to send.
        if (facts := json.loads(self._settings["service_account"]))["type"] == "authorized_user":
            return credentials.Credentials.from_authorized_user_info(facts)
        return service_account.Credentials.from_service_account_info(facts, scopes=_SCOPES)


def _etag(facts: Mapping[str, str]) -> str:
    return base64.b64decode(facts["md5Hash"]).hex() if facts.get("md5Hash") else f"g{facts['generation']}"
