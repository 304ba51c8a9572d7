"""An S3-compatible bucket: listed with boto3, and read with the cheapest of three clients that can make the read.

The lean client takes the plain case, and obstore the rest. boto3 makes the reads that neither can, and repeats those
that fail, since its errors carry the S3 error code.
"""

import asyncio
import re
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, suppress
from functools import cached_property, partial
from typing import Any

from obstore.exceptions import GenericError, PermissionDeniedError
from obstore.store import S3Store

from caching import activity
from caching.errors import TransientError, quoted
from caching.io.batches import read_ahead
from caching.io.disk import Data
from caching.manifests.builder import Listed, RejectedFile
from caching.manifests.manifest import Entry
from caching.manifests.paths import Selection
from caching.progress import Arriving
from caching.sources import event_loop, fallbacks, listing, probes, retries, s3_probe
from caching.sources.base import Check, FileFault, ListedFile, unreachable
from caching.sources.causes import Refusal
from caching.sources.congestion import RequestLimit
from caching.sources.s3_clients import S3Clients
from caching.sources.s3_errors import require_unchanged, translating_errors
from caching.sources.s3_lean import Declined, Interrupted, LeanClient, Refused

_UNUSUAL_KEY = re.compile(r"[\x00-\x1f\x7f]|(^|/)\.{0,2}(/|$)")  # obstore would refuse it, or read another key.
_WHOLE_BYTES = 2**17  # A larger reply is read in chunks, which costs more, but shows as progress while it arrives.
_THROTTLED = re.compile(r"\b(503 Service Unavailable|429 Too Many Requests)|SlowDown")
# A listing does not say whether such an object was restored, or which of Intelligent-Tiering's tiers it is in.
_MAYBE_ARCHIVED = {"GLACIER", "DEEP_ARCHIVE", "INTELLIGENT_TIERING"}


class S3Source:
    def __init__(self, number: int, name: str, bucket: str, settings: Mapping[str, str], key_prefix: str = "") -> None:
        self._key_prefix = key_prefix
        self._number = number
        self._name = name
        self._bucket = bucket
        self._clients = S3Clients(bucket, settings)
        self._lock = threading.Lock()
        self._may_read_versions = True
        self._payer = {"RequestPayer": "requester"} if settings.get("requester_pays") else {}
        # S3 refuses a request that does not offer to pay just as it refuses any other.
        self._payer_advice = (
            ""
            if self._payer
            else f" If it is a requester-pays bucket, accept the charges: warmset source set {name} --requester-pays"
        )
        self._request_limit = RequestLimit()
        self._lean = LeanClient(self._clients, self._request_limit)

    def list(self, location: str, selection: Selection) -> Iterator[Listed]:
        def objects(prefix: str) -> Iterator[tuple[str, int, dict[str, Any]]]:
            return ((item["Key"], item["Size"], item) for item in self._objects(prefix))

        try:
            yield from listing.files_under(location, selection, objects, self._entry)
        except Refusal as refusal:
            raise listing.refused(self._name, f"s3://{self._bucket}/{location}", refusal, self._payer_advice) from None

    def inventory(self, prefix: str, object_version: str | None) -> Iterator[ListedFile]:
        with suppress(Refusal):
            for item in self._objects(prefix, old_versions=True) if object_version else self._live_objects(prefix):
                if (storage_class := item.get("StorageClass", "")) not in _MAYBE_ARCHIVED:
                    current = "VersionId" not in item or item["IsLatest"]
                    yield ListedFile(item["Key"], item["Size"], _etag(item), _version_id(item), current, storage_class)

    def probe(self, location: str) -> Iterator[Check]:
        if not (entry := probes.readable_file(self, self._name, location)):
            yield probes.EMPTY
            return
        yield from s3_probe.checks(entry, self._call_operation, self._read_fast, self.sign)

    async def read(self, entry: Entry, start: int, stop: int, into: memoryview | None = None) -> Data:
        if self._key_prefix:
            entry = entry._replace(key=self._key_prefix + entry.key)
        if not self._clients.knows_region:
            await self._find_region()
        failure = None
        if not _UNUSUAL_KEY.search(entry.key):
            try:
                return await self._read_fast(entry, start, stop, into)
            except FileFault:
                raise
            except Exception as error:
                failure = error  # These errors lack the S3 error code, so boto3 repeats the request to learn it.
            if isinstance(failure, GenericError):
                await asyncio.sleep(retries.jittered(0.3))
        await self._request_limit.acquire()
        try:
            data = await asyncio.to_thread(self._read_with_boto, entry, start, stop)
        finally:
            self._request_limit.release()
        denied = failure.status == 403 if isinstance(failure, Refused) else isinstance(failure, PermissionDeniedError)
        # boto3 may have succeeded by leaving out the version, as the other clients do from now on.
        if failure and (self._may_read_versions or not denied):
            fallbacks.record(self._number, self._name, failure)
            if isinstance(failure, Refused):
                self._lean.step_aside()  # The server may object only to how this client asks.
        return data

    async def check(self, entry: Entry) -> None:
        # A HEAD succeeds on an archived object, which cannot be read.
        await self.read(entry, 0, min(entry.size, 1))

    def sign(self, entry: Entry, seconds: int, span: str | None = None) -> str | None:
        """Return a signed link to exactly this content, or None if none can be made.

        The link works only if the request sends the ETag as If-Match, and any `span` as Range.
        """
        # An HTTP client would normalise such a key into another, and readers do not send the header that offers to pay.
        if _UNUSUAL_KEY.search(key := self._key_prefix + entry.key) or self._payer:
            return None
        params = {"Bucket": self._bucket, "Key": key} | ({"IfMatch": f'"{entry.etag}"'} if entry.etag else {})
        if span:
            params["Range"] = span
        if entry.object_version and self._may_read_versions:
            params["VersionId"] = entry.object_version
        with self._lock:
            return str(self._call(lambda: self._clients.boto.generate_presigned_url("get_object", params, seconds)))

    def _objects(self, prefix: str, *, old_versions: bool = False) -> Iterator[dict[str, Any]]:
        """Yield the live objects, and old versions if asked. They have version ids if the server lets us list those."""
        begun = False
        try:
            markers = {"KeyMarker": "NextKeyMarker", "VersionIdMarker": "NextVersionIdMarker"}
            for page in read_ahead(self._pages("list_object_versions", prefix, markers)):
                begun = begun or bool(page.get("Versions") or page.get("DeleteMarkers"))
                if not begun:
                    break
                yield from (item for item in page.get("Versions", ()) if old_versions or item.get("IsLatest"))
                if not page.get("IsTruncated"):
                    return
        except Refusal:
            if begun:
                raise
        yield from self._live_objects(prefix)

    def _live_objects(self, prefix: str) -> Iterator[dict[str, Any]]:
        for page in read_ahead(self._pages("list_objects_v2", prefix, {"ContinuationToken": "NextContinuationToken"})):
            yield from page.get("Contents", ())

    def _pages(self, operation: str, prefix: str, markers: dict[str, str]) -> Iterator[dict[str, Any]]:
        position: dict[str, str] = {}
        while True:
            page = self._call_operation(operation, Prefix=prefix, **position)
            yield page
            if not page.get("IsTruncated"):
                return
            previous, position = position, {name: page[field] for name, field in markers.items() if page.get(field)}
            if not position or position == previous:
                raise Refusal(200, "with a listing that breaks off")

    def _entry(self, path: str, item: dict[str, Any]) -> Entry | RejectedFile:
        if not (etag := _etag(item)):
            return RejectedFile(path, "the server gives no ETag for it, so a change could not be noticed")
        return Entry(path, item["Size"], f"etag:{etag}", self._number, item["Key"], _version_id(item), etag, None)

    async def _find_region(self) -> None:
        """Ask AWS for the bucket's region, off the event loop. The reads that wait for it share one outcome."""

        def find() -> None:
            try:
                with self._lock:
                    self._call(lambda: self._clients.boto)
            except Refusal as refusal:
                raise refusal.error(self._name, "name its region", "Check its address.") from None

        await asyncio.shield(event_loop.loop_resource(self, lambda _: asyncio.ensure_future(asyncio.to_thread(find))))

    @cached_property
    def _store(self) -> S3Store:
        return self._clients.obstore()

    async def _read_fast(self, entry: Entry, start: int, stop: int, into: memoryview | None) -> Data:
        """Read without boto3, and try a second time after a failure that may pass."""
        try:
            try:
                version = entry.object_version if self._may_read_versions else None
                return await self._lean.read(entry, version, start, stop, into)
            except Declined:
                return await self._read_with_obstore(entry, start, stop, into)
        except (Interrupted, GenericError):
            await activity.sleep(retries.jittered(0.1))
        return await self._read_with_obstore(entry, start, stop, into)

    async def _read_with_obstore(self, entry: Entry, start: int, stop: int, into: memoryview | None) -> Data:
        options: Any = {"if_match": f'"{entry.etag}"'} if entry.etag else {}
        if entry.object_version and self._may_read_versions:
            options["version"] = entry.object_version
        if stop - start < entry.size:
            options["range"] = (start, stop)
        await self._request_limit.acquire()
        sent_at = self._request_limit.clock()
        try:
            reply = await self._store.get_async(entry.key, options=options)
            self._request_limit.on_response(sent_at)
            meta = reply.meta
            require_unchanged(entry, meta["e_tag"], meta["size"])
            if not into and stop - start > _WHOLE_BYTES:
                into = memoryview(bytearray(stop - start))
            data = await _read_into(reply, into) if into else memoryview(await reply.bytes_async())
        except GenericError as error:
            if _THROTTLED.search(str(error)):
                self._request_limit.on_throttle(sent_at)
            raise
        finally:
            self._request_limit.release()
        if len(data) != stop - start:
            raise GenericError("short body")
        return data

    def _read_with_boto(self, entry: Entry, start: int, stop: int) -> bytes:
        denied = False
        for version in dict.fromkeys([entry.object_version, None]):
            try:
                data: bytes = self._call(partial(self._get, entry, version, start, stop))
            except Refusal as refusal:
                if refusal.code == "InvalidObjectState":
                    raise FileFault("archived") from None
                denied, last = refusal.status in (403, 501), refusal
            else:
                # Listing versions and reading them are separate permissions. The ETag still guards the read.
                self._may_read_versions &= not denied
                return data
        if last.status in (412, 416):
            raise FileFault("changed")
        if last.status in (403, 404) and not last.advice(self._name):
            raise (
                FileFault("denied", last.denial().cause + self._payer_advice)
                if last.status == 403
                else FileFault("missing")
            )
        raise last.error(self._name, f"send {quoted(entry.key)}", "Check its endpoint and region.")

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
            require_unchanged(entry, reply.get("ETag"), size)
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
        return getattr(client, operation)(Bucket=self._bucket, **self._payer, **options)

    def _call(self, request: Callable[[], Any]) -> Any:
        """Make a boto3 request, with its errors translated and the transient ones retried."""
        return retries.call(translating_errors(self._name, self._clients)(request), TransientError)

    def _call_operation(self, operation: str, **options: str) -> Any:
        return self._call(partial(self._request, operation, **options))


def _etag(item: dict[str, Any]) -> str:
    return str(item.get("ETag", "").strip('"'))


def _version_id(item: dict[str, Any]) -> str | None:
    """Return the object's version id. "null" counts as none, since every upload gets it while versioning is off."""
    return None if item.get("VersionId") in (None, "", "null") else item["VersionId"]


async def _read_into(reply: Any, into: memoryview) -> memoryview:
    filled = 0
    with Arriving(lambda: filled):
        async for chunk in reply.stream(min_chunk_size=0):
            into[filled : filled + len(chunk)] = chunk
            filled += len(chunk)
            activity.report()
    return into if filled == len(into) else into[:filled]
