"""An Azure Blob Storage container: listed with Azure's SDK, and read with plain requests."""

import asyncio
import logging
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from azure.core.exceptions import AzureError, ClientAuthenticationError, HttpResponseError
from azure.storage.blob import BlobProperties, ContainerClient, generate_container_sas

from caching.draft import Rejected
from caching.errors import Transient, WarmsetError
from caching.manifest import Entry
from caching.paths import Selection
from caching.sources import fetching, listing
from caching.sources.addresses import Address
from caching.sources.base import FileFault, Listed, bad_keys, unreachable
from caching.sources.fetching import Fetcher, Refused, Reply

_API_VERSION = "2021-12-02"
_RETRIES = {"retry_total": 4, "initial_backoff": 0.2, "increment_base": 1.5, "random_jitter_range": 0.2}

logging.getLogger("azure").setLevel(logging.ERROR)


class AzureSource:
    """Its endpoint is the storage account's address."""

    def __init__(self, number: int, name: str, address: Address, settings: Mapping[str, str]) -> None:
        self._number, self._name, self._container, self._settings = number, name, address.bucket, settings
        self._url = f"{settings['endpoint']}/{address.bucket}"
        self._fetcher = Fetcher(name, self._url)
        self._lock = threading.Lock()
        self._pass: tuple[float, str, dict[str, str]] = (0, "", {})  # Until when it serves, a query, and headers.

    def list(self, location: str, selection: Selection) -> Iterator[Entry | Rejected]:
        def objects(prefix: str) -> Iterator[tuple[str, int, BlobProperties]]:
            for blob in client.list_blobs(prefix or None, include=["metadata"]):
                # With a hierarchical namespace, a folder is listed as an empty blob.
                is_folder = (blob.metadata or {}).get("hdi_isfolder", "").lower() == "true"
                yield blob.name + "/" * is_folder, blob.size, blob

        with self._translated(location), self._client() as client:
            yield from listing.files_under(location, selection, objects, self._entry)

    def inventory(self, prefix: str, object_version: str | None) -> Iterator[Listed]:
        try:
            with self._translated(prefix), self._client() as client:
                for blob in client.list_blobs(prefix or None, include=["versions"] if object_version else None):
                    if blob.blob_tier != "Archive":
                        current = not object_version or bool(blob.is_current_version)
                        yield Listed(blob.name, blob.size, blob.etag.strip('"'), blob.version_id or None, current)
        except WarmsetError as error:
            if isinstance(error, Transient):
                raise

    def probe(self, location: str) -> str:
        if not (first := listing.first_readable(self, self._name, location)):
            return listing.EMPTY
        return f"it can be listed and read, and {'keeps' if first.object_version else 'gives no'} blob versions"

    async def read(self, entry: Entry, start: int, stop: int, into: memoryview | None = None) -> bytes:
        async def take(reply: Reply) -> bytes:
            if reply.headers.get("ETag", "").strip('"') != entry.etag:
                raise FileFault("changed")
            return await fetching.bytes_of(reply, start, stop, entry.size)

        if self._pass[0] < time.time():
            await asyncio.to_thread(self._sign_in)
        _, signature, signed = self._pass
        version = urlencode({"versionid": entry.object_version}) if entry.object_version else ""
        url = f"{self._url}/{quote(entry.key)}?{'&'.join(filter(None, [version, signature]))}"
        # No If-Match, with which a deleted blob would pass for a changed one.
        headers = {"x-ms-version": _API_VERSION, **signed}
        try:
            return await self._fetcher.get(url, headers | fetching.range_header(start, stop, entry.size), take)
        except Refused as refusal:
            if refusal.code in ("BlobArchived", "BlobBeingRehydrated"):
                raise FileFault("archived") from None
            if refusal.code in ("AuthenticationFailed", "InvalidAuthenticationInfo"):
                raise bad_keys(self._name, f"has keys that were refused, or have expired ({refusal})") from None
            raise self._fetcher.fault(refusal, entry.key) from None

    async def check(self, entry: Entry) -> None:
        await self.read(entry, 0, min(entry.size, 1))

    def _entry(self, path: str, blob: BlobProperties) -> Entry:
        etag = blob.etag.strip('"')
        return Entry(path, blob.size, f"etag:{etag}", self._number, blob.name, blob.version_id or None, etag, None)

    def _client(self) -> ContainerClient:
        options: dict[str, Any] = {
            "api_version": _API_VERSION,
            "connection_timeout": 10,
            "read_timeout": 60,
            "permit_redirects": False,  # The SDK would follow one to any host.
            **_RETRIES,
        }
        keys: Any = self._settings.get("sas_token")
        if self._settings["credentials"] == "ambient":
            keys = self._role
        elif "account_key" in self._settings:
            keys = {"account_name": self._account, "account_key": self._settings["account_key"]}
        return ContainerClient(self._settings["endpoint"], self._container, keys, **options)

    def _sign_in(self) -> None:
        with self._lock, self._translated(""):
            if self._pass[0] >= time.time():
                return
            signature, headers = self._settings.get("sas_token", "").removeprefix("?"), {}
            if self._settings["credentials"] == "ambient":  # It renews a token five minutes before its end.
                headers["Authorization"] = f"Bearer {self._role.get_token('https://storage.azure.com/.default').token}"
            elif key := self._settings.get("account_key"):
                end = datetime.now(UTC) + timedelta(hours=2)
                signature = generate_container_sas(self._account, self._container, key, permission="r", expiry=end)
            self._pass = (time.time() + 60, signature, headers)

    @property
    def _account(self) -> str:
        """An emulator has it in the path."""
        endpoint = urlsplit(self._settings["endpoint"])
        return endpoint.path.strip("/") or (endpoint.hostname or "").partition(".")[0]

    @cached_property
    def _role(self) -> Any:
        from azure.identity import DefaultAzureCredential

        return DefaultAzureCredential()

    @contextmanager
    def _translated(self, location: str) -> Iterator[None]:
        """The SDK's own messages may repeat an address, with its signature."""
        try:
            yield
        except HttpResponseError as error:
            code = getattr(error, "error_code", None) or "with no code"
            if isinstance(error, ClientAuthenticationError) and not error.status_code:
                raise bad_keys(self._name, "has no keys that work on this worker") from None
            if not error.status_code or error.status_code >= 500 or error.status_code == 429:
                raise unreachable(self._name, f"it answers {error.status_code or 'only in part'}") from None
            url = f"az://{self._container}/{location}"
            raise listing.refused(self._name, url, error.status_code, getattr(code, "value", code)) from None
        except AzureError:
            raise unreachable(self._name, "it does not answer") from None
