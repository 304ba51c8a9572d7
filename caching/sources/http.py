"""GET requests, for every source that is read over plain HTTP: retries, throttling, redirects and ranges."""

import asyncio
import ipaddress
import json
import re
import socket
import ssl
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from email.utils import parsedate_to_datetime
from functools import cache, partial
from typing import Any, TypeVar

import aiohttp
from yarl import URL

from caching import activity, progress
from caching.errors import WarmsetError, quoted
from caching.sources import causes, event_loop, retries
from caching.sources.base import FileFault, bad_keys
from caching.sources.causes import Refusal
from caching.sources.congestion import RequestLimit
from caching.sources.proxies import proxy_for, proxy_name
from caching.sources.retries import Retryable
from caching.units import format_duration

Reply = aiohttp.ClientResponse
T = TypeVar("T")

_MAX_REDIRECTS, _MAX_WAIT_SECONDS = 5, 300
_TIMEOUT = aiohttp.ClientTimeout(sock_connect=10, sock_read=30)


class _PrivateHost(Exception):
    pass


class Fetcher:
    """Sends one source's requests.

    Credentials go only to addresses under `base_url`. Error messages never include an address, since it may hold a key.
    """

    def __init__(self, name: str, base_url: str) -> None:
        self._name = name
        address = URL(base_url, encoded=True)
        self._base_url, self._host = str(address).rstrip("/") + "/", address.host
        self._request_limit = RequestLimit()
        self.ignored_last_range = False

    async def get(self, url: str, headers: Mapping[str, str], read_reply: Callable[[Reply], Awaitable[T]]) -> T:
        """Send a GET with retries, and return the result of `read_reply`. Raise `Refusal` on a final refusal.

        If the reply breaks off, `read_reply` is called again with a new one.
        """

        async def once() -> T:
            async with self._request_slot(), await self.open(url, headers) as reply:
                return await read_reply(reply)

        return await self.retrying(once)

    async def json(self, url: str, headers: Mapping[str, str]) -> tuple[Any, str | None]:
        """Return the parsed JSON, and the address of the next page if there is one."""

        async def read_reply(reply: Reply) -> tuple[Any, str | None]:
            next_page = re.search(r'<([^>]+)>; *rel="?next', ",".join(reply.headers.getall("Link", ())))
            try:
                return json.loads(await reply.read()), next_page[1] if next_page else None
            except ValueError:
                detail = f"Source {self._name} answers with something other than JSON. Check its endpoint."
                raise WarmsetError("source_refused", detail) from None

        return await self.get(url, headers, read_reply)

    async def retrying(self, attempt: Callable[[], Awaitable[T]]) -> T:
        async def once() -> T:
            try:
                return await attempt()
            except aiohttp.ClientConnectorCertificateError as error:
                raise causes.connection_error(self._name, str(error.certificate_error), "") from None
            except aiohttp.ClientSSLError as error:
                detail = (
                    f"Source {self._name} cannot be reached over TLS ({error.os_error}). Check its scheme and port."
                )
                raise WarmsetError("source_refused", detail) from None
            except aiohttp.ClientHttpProxyError as error:
                if retries.is_retryable_status(error.status):
                    raise Retryable(f"the proxy answers {error.status}") from None
                refusal = Refusal(error.status, error.message, proxy=proxy_name(self._base_url))
                detail = f"Source {self._name} cannot be reached ({refusal})."
                advice = refusal.advice(self._name) or refusal.proxy_note.strip()
                raise WarmsetError("source_refused", f"{detail} {advice}") from None
            except (aiohttp.ClientError, OSError, asyncio.IncompleteReadError) as error:
                raise Retryable(getattr(error, "strerror", None) or "the reply was cut short or did not come") from None

        try:
            return await retries.call_async(once, Retryable)
        except Retryable as error:
            raise causes.connection_error(self._name, str(error), proxy_name(self._base_url)) from None

    async def open(self, url: str, headers: Mapping[str, str]) -> Reply:
        """Send one GET, following redirects but without retries. The caller closes the reply."""
        # A file's later ranges go straight to where the first was redirected.
        redirects: dict[str, URL] = event_loop.loop_resource(self, lambda _: {})
        address, sent_at = (
            (cached_redirect := redirects.get(url)) or URL(url, encoded=True),
            self._request_limit.clock(),
        )
        for hops in range(_MAX_REDIRECTS + 1):
            reply = await self._send(address, headers)
            if reply.status in (200, 206):
                self._request_limit.on_response(sent_at)
                if hops and reply.status == 206:
                    redirects[url] = address
                if "Range" in headers:
                    self.ignored_last_range = reply.status == 200
                return reply
            refusal = await self._refusal(reply, sent_at)
            if not (moved := _redirect_target(address, reply)):
                break
            address, refusal = moved, Refusal(refusal.status, "with one redirect after another")
        if cached_redirect:  # The cached address's signature may have expired.
            redirects.pop(url, None)
            return await self.open(url, headers)
        raise refusal

    async def redirect_of(self, url: str, headers: Mapping[str, str]) -> str | None:
        """Return the address that `url` redirects to, or None if it answers by itself. No body is read."""

        async def once() -> str | None:
            address, sent_at = URL(url, encoded=True), self._request_limit.clock()
            async with await self._send(address, headers) as reply:
                if reply.status == 200:
                    return None
                refusal = await self._refusal(reply, sent_at)
                if moved := _redirect_target(address, reply):
                    return str(moved)
                raise refusal

        return await self.retrying(once)

    def fault(self, refusal: Refusal, key: str) -> Exception:
        """Return the error to raise for a refusal to send one file."""
        error = refusal.error(self._name, f"send {quoted(key)}", "Check its address and endpoint.")
        if refusal.advice(self._name):
            return error
        if refusal.status in (412, 416):
            return FileFault("changed")
        if refusal.status == 401 and refusal.signed:
            return bad_keys(self._name, f"has a token that was refused, or has expired ({refusal})")
        if refusal.status in (401, 403, 404, 410):
            return refusal.denial() if refusal.status < 404 else FileFault("missing")
        return error

    async def _refusal(self, reply: Reply, sent_at: float) -> Refusal:
        """Read and close a reply that is not a success. Raise Retryable if another try may succeed."""
        async with reply:
            body = await reply.content.read(2**13) if reply.status >= 400 else b""
        headers, sent = reply.headers, reply.request_info.headers.get("Authorization", "")
        message = headers.get("x-error-message") or causes.message_in(body)
        refusal = Refusal(
            reply.status,
            headers.get("x-ms-error-code") or headers.get("x-error-code") or reply.reason or "-",
            message.replace(sent.rpartition(" ")[2], "...") if sent else message,
            date=headers.get("Date", ""),
            signed=bool(sent) or "sig" in reply.url.query,
            proxy=proxy_name(str(reply.url)),
        )
        if reply.status in (429, 503):
            self._request_limit.on_throttle(sent_at)
        if not retries.is_retryable_status(reply.status):
            return refusal
        if seconds := seconds_to_wait(headers):
            why = "limits the rate of requests" if reply.status == 429 else "is busy"
            progress.report_wait(f"Source {self._name} {why}. Waiting {format_duration(seconds)}, as it asks.", seconds)
        raise Retryable(f"it answers {refusal}", seconds)

    async def _send(self, address: URL, headers: Mapping[str, str]) -> Reply:
        under_base = f"{address.with_query(None)}/".startswith(self._base_url)
        sent = {name: value for name, value in headers.items() if under_base or name != "Authorization"}
        proxy, foreign = proxy_for(address.scheme, address.authority), address.host != self._host
        # A redirect may lead to a CDN, but not into the workers' private network.
        public_only = foreign and not proxy
        session = event_loop.loop_resource((Fetcher, public_only), partial(_session, public_only))
        tls: ssl.SSLContext | bool = _tls_context() if address.scheme == "https" else True
        try:
            if foreign:
                _require_public(address.host or "")
            return await session.get(address, headers=sent, allow_redirects=False, proxy=proxy, ssl=tls)
        except _PrivateHost:
            raise WarmsetError(
                "source_refused",
                f"Source {self._name} redirects to {quoted(address.host or '')}, which is not a public host, so that "
                "was not followed. An administrator can register that host as a source of its own.",
            ) from None

    @asynccontextmanager
    async def _request_slot(self) -> AsyncIterator[None]:
        await self._request_limit.acquire()
        try:
            yield
        finally:
            self._request_limit.release()


def range_header(start: int, stop: int, size: int) -> dict[str, str]:
    return {"Range": f"bytes={start}-{stop - 1}"} if stop - start < size else {}


def body_position(reply: Reply) -> tuple[int, int | None]:
    """Return the offset in the file at which the body starts, and the whole file's size if the reply gives it."""
    if span := re.fullmatch(r"bytes (\d+)-\d+/(\d+|\*)", reply.headers.get("Content-Range", "")):
        return int(span[1]), None if span[2] == "*" else int(span[2])
    return 0, reply.content_length


async def bytes_of(reply: Reply, start: int, stop: int, size: int, position: int | None = None) -> bytes:
    """Read the bytes from `start` to `stop`, even if the server answered the range with the whole file.

    If part of the reply has been read already, `position` is the offset that it has reached.
    """
    begins, total = body_position(reply)
    if total not in (None, size):
        raise FileFault("changed")
    position = begins if position is None else position
    if position > start:
        raise Retryable("it answers with another range than was asked for")
    try:
        while position < start:
            position += len(await reply.content.readexactly(min(start - position, 2**20)))
            activity.report()
        with progress.Arriving(lambda: min(begins + reply.content.total_bytes, stop) - start):
            data = await reply.content.readexactly(stop - start)
    except asyncio.IncompleteReadError:  # The file is shorter. A broken connection raises another error.
        raise FileFault("changed") from None
    if stop == size and await reply.content.read(1):
        raise FileFault("changed")
    return data


async def read_at_most(reply: Reply, size: int) -> bytes:
    try:
        return await reply.content.readexactly(size)
    except asyncio.IncompleteReadError as end:
        return end.partial


def seconds_to_wait(headers: Mapping[str, str]) -> float:
    asked = re.fullmatch(r"(\d+)", headers.get("Retry-After", "")) or re.search(
        r"\bt=(\d+)", headers.get("RateLimit", "")
    )
    seconds = float(asked[1]) if asked else 0
    with suppress(ValueError, OverflowError):  # Retry-After may also be a date.
        seconds = parsedate_to_datetime(headers.get("Retry-After", "")).timestamp() - time.time()
    return min(max(seconds, 0), _MAX_WAIT_SECONDS)


def _redirect_target(address: URL, reply: Reply) -> URL | None:
    if reply.status not in (301, 302, 303, 307, 308):
        return None
    with suppress(KeyError, ValueError):
        location = reply.headers["Location"]
        # Avoid re-encoding the address, since a signature may cover its exact spelling.
        moved = address.join(URL(location, encoded=location.isascii() and " " not in location)).with_fragment(None)
        if moved.scheme in ("https", address.scheme) and moved.host and moved.port and not moved.user:
            return moved
    return None


def _session(public_only: bool, stack: AsyncExitStack) -> aiohttp.ClientSession:
    session = aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, resolver=_PublicResolver() if public_only else None),
        cookie_jar=aiohttp.DummyCookieJar(),
        headers={"Accept-Encoding": "identity", "User-Agent": "warmset"},
        auto_decompress=False,
        read_bufsize=2**20,
        timeout=_TIMEOUT,
    )
    stack.push_async_callback(session.close)
    return session


class _PublicResolver(aiohttp.ThreadedResolver):
    async def resolve(self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET) -> list[Any]:
        found = await super().resolve(host, port, family)
        for each in found:
            _require_public(each["host"])
        return found


def _require_public(host: str) -> None:
    """Raise _PrivateHost for an IP address that is not public. A host name passes, and is checked once resolved."""
    try:
        number: Any = ipaddress.ip_address(host if ":" in host else socket.inet_aton(host))
    except (OSError, ValueError):
        return
    if not (getattr(number, "ipv4_mapped", None) or number).is_global:
        raise _PrivateHost


@cache
def _tls_context() -> ssl.SSLContext:
    """aiohttp makes its own when it is imported, which may be before the certificate variables are set."""
    return ssl.create_default_context()
