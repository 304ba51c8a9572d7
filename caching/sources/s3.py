"""An S3-compatible bucket: listed with boto3, read with obstore.

boto3 also takes the reads that obstore cannot make or cannot explain, since its errors carry the S3 error code.
"""

import asyncio
import random
import re
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import cached_property, partial
from typing import Any

from obstore.exceptions import GenericError
from obstore.store import S3Store

from caching import activity
from caching.batches import one_ahead
from caching.disk import Data
from caching.draft import Rejected
from caching.errors import Transient, WarmsetError, show
from caching.flow import RequestWindow
from caching.manifest import Entry
from caching.paths import Selection
from caching.sources import listing
from caching.sources.base import FileFault, Listed, bad_keys, unreachable
from caching.sources.s3_clients import S3Clients

_TRIES = 7
_ODD_KEY = re.compile(r"[\x00-\x1f\x7f]|(^|/)\.{0,2}(/|$)")  # obstore would refuse it, or read another key
_EXPIRED = {"ExpiredToken", "ExpiredTokenException", "TokenRefreshRequired"}
_BAD_KEYS = {"InvalidAccessKeyId", "SignatureDoesNotMatch", "InvalidToken", "InvalidTokenId", *_EXPIRED}
_THROTTLED = re.compile(r"\b(503 Service Unavailable|429 Too Many Requests)|SlowDown")
_PASSING = {"SlowDown", "RequestTimeout", "InternalError", "Throttling"}
# A listing does not say whether such an object was restored, or which of Intelligent-Tiering's tiers it is in.
_MAYBE_ARCHIVED = {"GLACIER", "DEEP_ARCHIVE", "INTELLIGENT_TIERING"}


class _Refused(Exception):
    """The server's final answer to one request."""

    def __init__(self, status: int, code: str) -> None:
        super().__init__(f"{status} {code}")
        self.status = status
        self.code = code


class S3Source:
    def __init__(self, number: int, name: str, bucket: str, settings: Mapping[str, str], key_prefix: str = "") -> None:
        self._key_prefix = key_prefix
        self._number = number
        self._name = name
        self._bucket = bucket
        self._clients = S3Clients(bucket, settings)
        self._lock = threading.Lock()
        self._may_read_versions = True
        self._window = RequestWindow()

    def list(self, location: str, selection: Selection) -> Iterator[Entry | Rejected]:
        def objects(prefix: str) -> Iterator[tuple[str, int, dict[str, Any]]]:
            return ((item["Key"], item["Size"], item) for item in self._objects(prefix))

        try:
            yield from listing.files_under(location, selection, objects, self._entry)
        except _Refused as refusal:
            raise listing.refused(self._name, f"s3://{self._bucket}/{location}", refusal.status, refusal.code) from None

    def inventory(self, prefix: str, object_version: str | None) -> Iterator[Listed]:
        with suppress(_Refused):
            for item in self._objects(prefix, old_versions=True) if object_version else self._live_objects(prefix):
                if (storage_class := item.get("StorageClass", "")) not in _MAYBE_ARCHIVED:
                    current = "VersionId" not in item or item["IsLatest"]
                    yield Listed(item["Key"], item["Size"], _etag(item), _version_id(item), current, storage_class)

    def probe(self, location: str) -> str:
        if not (first := listing.first_readable(self, self._name, location)):
            return listing.EMPTY
        versions = "keeps object versions" if first.object_version else "gives no object versions"
        return f"it can be listed and read, and {versions}"

    async def read(self, entry: Entry, start: int, stop: int, into: memoryview | None = None) -> Data:
        if self._key_prefix:
            entry = entry._replace(key=self._key_prefix + entry.key)
        if not _ODD_KEY.search(entry.key):
            for pause in (0.1, 0.3):
                try:
                    return await self._read_fast(entry, start, stop, into)
                except FileFault:
                    raise
                except GenericError:
                    await asyncio.sleep(pause * random.uniform(0.5, 1.5))
                except Exception:
                    break
        await self._window.enter()
        try:
            return await asyncio.to_thread(self._read_carefully, entry, start, stop)
        finally:
            self._window.leave()

    async def check(self, entry: Entry) -> None:
        # A HEAD succeeds on an archived object, which cannot be read.
        await self.read(entry, 0, min(entry.size, 1))

    def sign(self, entry: Entry, seconds: int) -> str | None:
        """A link to this content alone: it works only with the ETag as If-Match. None if no link can be made."""
        if _ODD_KEY.search(key := self._key_prefix + entry.key):  # An HTTP client would tidy it into another key.
            return None
        asked = {"Bucket": self._bucket, "Key": key} | ({"IfMatch": f'"{entry.etag}"'} if entry.etag else {})
        if entry.object_version and self._may_read_versions:
            asked["VersionId"] = entry.object_version
        with self._lock, self._translated():
            return str(self._clients.boto.generate_presigned_url("get_object", asked, seconds))

    def _objects(self, prefix: str, *, old_versions: bool = False) -> Iterator[dict[str, Any]]:
        """The live objects, with version ids where the server has them and we may see them."""
        begun = False
        try:
            markers = {"KeyMarker": "NextKeyMarker", "VersionIdMarker": "NextVersionIdMarker"}
            for page in one_ahead(self._pages("list_object_versions", prefix, markers)):
                begun = begun or bool(page.get("Versions") or page.get("DeleteMarkers"))
                if not begun:
                    break
                yield from (item for item in page.get("Versions", ()) if old_versions or item.get("IsLatest"))
                if not page.get("IsTruncated"):
                    return
        except _Refused:
            if begun:
                raise
        yield from self._live_objects(prefix)

    def _live_objects(self, prefix: str) -> Iterator[dict[str, Any]]:
        for page in one_ahead(self._pages("list_objects_v2", prefix, {"ContinuationToken": "NextContinuationToken"})):
            yield from page.get("Contents", ())

    def _pages(self, operation: str, prefix: str, markers: dict[str, str]) -> Iterator[dict[str, Any]]:
        position: dict[str, str] = {}
        while True:
            page = self._call(partial(self._request, operation, Prefix=prefix, **position))
            yield page
            if not page.get("IsTruncated"):
                return
            previous, position = position, {name: page[field] for name, field in markers.items() if page.get(field)}
            if not position or position == previous:
                raise _Refused(200, "with a listing that breaks off")

    def _entry(self, path: str, item: dict[str, Any]) -> Entry | Rejected:
        if not (etag := _etag(item)):
            return Rejected(path, "the server gives no ETag for it, so a change could not be noticed")
        return Entry(path, item["Size"], f"etag:{etag}", self._number, item["Key"], _version_id(item), etag, None)

    @cached_property
    def _store(self) -> S3Store:
        return self._clients.obstore()

    async def _read_fast(self, entry: Entry, start: int, stop: int, into: memoryview | None) -> Data:
        options: Any = {"if_match": f'"{entry.etag}"'} if entry.etag else {}
        if entry.object_version and self._may_read_versions:
            options["version"] = entry.object_version
        if stop - start < entry.size:
            options["range"] = (start, stop)
        await self._window.enter()
        asked_at = self._window.clock()
        try:
            reply = await self._store.get_async(entry.key, options=options)
            self._window.answered(asked_at)
            meta = reply.meta
            _compare(entry, meta["e_tag"], meta["size"])
            data = await _poured(reply, into) if into else memoryview(await reply.bytes_async())
        except GenericError as error:
            if _THROTTLED.search(str(error)):
                self._window.throttled(asked_at)
            raise
        finally:
            self._window.leave()
        if len(data) != stop - start:
            raise GenericError("short body")
        return data

    def _read_carefully(self, entry: Entry, start: int, stop: int) -> bytes:
        denied = False
        for version in dict.fromkeys([entry.object_version, None]):
            try:
                data: bytes = self._call(partial(self._get, entry, version, start, stop))
            except _Refused as refusal:
                if refusal.code == "InvalidObjectState":
                    raise FileFault("archived") from None
                denied, last = refusal.status in (403, 501), refusal
            else:
                # Listing versions and reading them are separate permissions. The ETag still guards the read.
                self._may_read_versions &= not denied
                return data
        if last.status in (412, 416):
            raise FileFault("changed")
        if last.status in (403, 404):
            raise FileFault("denied" if last.status == 403 else "missing")
        raise WarmsetError(
            "source_refused",
            f"Source {self._name} refused to send {show(entry.key)} ({last}). Check its endpoint and region.",
        )

    def _get(self, entry: Entry, version: str | None, start: int, stop: int) -> bytes:
        options = {"IfMatch": f'"{entry.etag}"'} if entry.etag else {}
        if version:
            options["VersionId"] = version
        if stop - start < entry.size:
            options["Range"] = f"bytes={start}-{stop - 1}"
        reply = self._request("get_object", Key=entry.key, **options)
        with closing(reply["Body"]) as body:
            # A server may answer a range with the whole object.
            span = re.fullmatch(r"bytes (\d+)-\d+/(\d+)", reply.get("ContentRange") or "")
            position, size = (int(span[1]), int(span[2])) if span else (0, reply.get("ContentLength", entry.size))
            _compare(entry, reply.get("ETag"), size)
            data = bytearray()
            while position < stop and (chunk := body.read(min(2**20, stop - position))):
                data += chunk[max(0, start - position) :]
                position += len(chunk)
        if len(data) != stop - start:
            raise unreachable(self._name, "the reply was cut short")
        return bytes(data)

    def _request(self, operation: str, **options: str) -> Any:
        with self._lock:  # A boto3 client may be shared by threads, but not made by several at once.
            client = self._clients.boto
        return getattr(client, operation)(Bucket=self._bucket, **options)

    def _call(self, request: Callable[[], Any]) -> Any:
        """Make a request, backing off while the failure is one that passes."""
        for tries in range(1, _TRIES):
            activity.report()
            with suppress(Transient), self._translated():
                return request()
            time.sleep(0.05 * 2**tries * random.uniform(0.5, 1.5))
        with self._translated():
            return request()

    @contextmanager
    def _translated(self) -> Iterator[None]:
        from botocore import exceptions, parsers
        from urllib3.exceptions import HTTPError

        try:
            yield
        except exceptions.ClientError as error:
            status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
            code = show(error.response.get("Error", {}).get("Code") or "with no code")
            if code in _BAD_KEYS:
                fate = "have expired" if code in _EXPIRED else "were refused"
                raise bad_keys(self._name, f"has keys that {fate} ({status} {code})") from None
            if code in _PASSING or status in (408, 429) or (status >= 500 and status != 501):
                raise unreachable(self._name, f"it answers {status} {code}") from None
            raise _Refused(status, code) from None
        except exceptions.NoCredentialsError:
            raise bad_keys(self._name, "uses the workers' own role, but this worker has none") from None
        except parsers.ResponseParserError:
            raise _Refused(200, "with a reply that is not S3's") from None
        except (exceptions.BotoCoreError, HTTPError, OSError) as error:
            raise unreachable(self._name, str(error).rstrip(".")) from None


def _etag(item: dict[str, Any]) -> str:
    return str(item.get("ETag", "").strip('"'))


def _version_id(item: dict[str, Any]) -> str | None:
    """The id "null" is given anew to each upload while versioning is off, so it pins nothing."""
    return None if item.get("VersionId") in (None, "", "null") else item["VersionId"]


async def _poured(reply: Any, into: memoryview) -> memoryview:
    filled = 0
    async for chunk in reply.stream(min_chunk_size=0):
        into[filled : filled + len(chunk)] = chunk
        filled += len(chunk)
        activity.report()
    return into if filled == len(into) else into[:filled]


def _compare(entry: Entry, etag: str | None, size: int) -> None:
    """Some servers ignore If-Match, so the reply is checked too."""
    if size != entry.size or (entry.etag and etag and etag.removeprefix("W/").strip('"') != entry.etag):
        raise FileFault("changed")
