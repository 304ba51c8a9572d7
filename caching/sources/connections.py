"""Kept-alive HTTP/1.1 connections to one host, which receive a body of known length straight into its buffer.

They use plain sockets and not asyncio's transports, since a transport ends with its event loop, and each slice has a
loop of its own.
"""

import asyncio
import os
import socket
import ssl
import time
from collections.abc import Callable
from contextlib import AsyncExitStack
from functools import cache

import httptools

from caching import activity
from caching.io.idle_pool import IdlePool
from caching.progress import Arriving
from caching.sources import event_loop

CONNECT_SECONDS = 10
READ_SECONDS = 30  # The longest silence during a reply.
REPLY_SECONDS = 900
# MinIO closes a connection that has been idle for 30 s. A request that crosses the close must be sent again.
IDLE_SECONDS = 15
_MAX_HEAD_BYTES = 2**16
_NO_BODY = memoryview(b"")
_NOTHING_YET = (BlockingIOError, ssl.SSLWantReadError)

# Gets a reply's status and its headers, with names in lower case. It returns the buffer for the body, which must be as
# long as the body, or raises to give up the reply.
Accept = Callable[[int, dict[bytes, bytes]], memoryview]


class CannotConnect(Exception):
    """No connection could be made, so no request was sent."""


class Connections:
    """The connections to one host. Any thread may use them, inside `event_loop.run`."""

    def __init__(self, host: str, port: int, *, tls: bool) -> None:
        self._host, self._port, self._tls = host, port, tls
        self._between_loops: IdlePool[_Connection] = IdlePool(IDLE_SECONDS, _Connection.close)

    async def send(self, request: bytes, accept: Accept) -> memoryview:
        """Return the body of the reply. Raise OSError if it breaks off, and HttpParserError if it is not HTTP."""
        watcher = event_loop.loop_resource(self, self._new_watcher)
        if connection := watcher.take() or self._take_unwatched():
            try:
                return await watcher.exchange(connection, request, accept)
            except OSError as error:
                # The server may close an idle connection at any time, and has then not read the request.
                if connection.answered or isinstance(error, TimeoutError):
                    raise
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                connection = _Connection(await self._connect())
        except OSError as error:
            raise CannotConnect(str(error) or "timed out") from None
        return await watcher.exchange(connection, request, accept)

    def _take_unwatched(self) -> "_Connection | None":
        while (connection := self._between_loops.take()) and not connection.is_fresh():
            connection.close()
        return connection

    def _new_watcher(self, stack: AsyncExitStack) -> "_Watcher":
        stack.callback((watcher := _Watcher()).hand_over, self._between_loops)
        return watcher

    async def _connect(self) -> socket.socket:
        loop = asyncio.get_running_loop()
        failure = OSError(f"{self._host} has no address")
        for family, kind, _, _, address in await loop.getaddrinfo(self._host, self._port, type=socket.SOCK_STREAM):
            try:
                with socket.socket(family, kind) as plain:
                    plain.setblocking(False)
                    plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    await loop.sock_connect(plain, address)
                    return await _start_tls(plain, self._host) if self._tls else plain.dup()
            except OSError as error:
                failure = error
        raise failure


class _Watcher:
    """Has one event loop watch the connections that it uses, for data and for time-outs."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._watched: set[_Connection] = set()
        self._idle: list[_Connection] = []
        self._scratch = bytearray(_MAX_HEAD_BYTES)
        self._timer = self._loop.call_later(1, self._expire)

    def take(self) -> "_Connection | None":
        return self._idle.pop() if self._idle else None

    async def exchange(self, connection: "_Connection", request: bytes, accept: Accept) -> memoryview:
        if connection not in self._watched:
            self._watched.add(connection)
            self._loop.add_reader(connection.number, self._on_readable, connection)
        try:
            with Arriving(connection.received):
                body = await connection.begin(request, accept, self._loop.create_future())
        except BaseException:
            self._drop(connection)  # Also after a cancel, so that nothing more is written to the caller's buffer.
            raise
        if connection.reusable and connection in self._watched:
            self._idle.append(connection)
        else:
            self._drop(connection)
        return body

    def hand_over(self, pool: "IdlePool[_Connection]") -> None:
        self._timer.cancel()
        while self._idle:
            self._watched.remove(connection := self._idle.pop())
            self._loop.remove_reader(connection.number)
            pool.put(connection)

    def _on_readable(self, connection: "_Connection") -> None:
        try:
            connection.receive(self._scratch)
        except _NOTHING_YET:
            pass
        except Exception as error:
            self._drop(connection, error)

    def _expire(self) -> None:
        now = time.monotonic()
        for connection in [each for each in self._watched if each.deadline < now]:
            self._drop(connection, TimeoutError("the reply timed out"))
        self._timer = self._loop.call_later(1, self._expire)

    def _drop(self, connection: "_Connection", error: Exception | None = None) -> None:
        if connection in self._watched:
            self._watched.remove(connection)
            self._loop.remove_reader(connection.number)
            if connection in self._idle:
                self._idle.remove(connection)
            connection.close(error)


class _Connection:
    """A socket, and the reply that is arriving on it."""

    def __init__(self, connected: socket.socket) -> None:
        self.number = connected.fileno()
        self.deadline = 0.0  # For the next bytes of the reply or, while it is idle, for the next request.
        self.answered = self.reusable = False
        self._socket = connected
        self._done: asyncio.Future[memoryview] | None = None
        self._accept: Accept | None = None  # It is set while the headers are awaited.
        self._body = _NO_BODY
        self._filled = 0

    def received(self) -> int:
        return self._filled

    def is_fresh(self) -> bool:
        """Return whether an idle connection has neither expired nor been closed, and has received nothing since."""
        try:
            self._socket.recv(1)
        except OSError as error:
            return isinstance(error, _NOTHING_YET) and time.monotonic() < self.deadline
        return False

    def begin(self, request: bytes, accept: Accept, done: asyncio.Future[memoryview]) -> asyncio.Future[memoryview]:
        self.answered, self._head, self._accept, self._filled = False, b"", accept, 0
        if self._socket.send(request) != len(request):
            raise ConnectionError("the request was not sent whole")
        self._done, self._sent_at = done, time.monotonic()
        self.deadline = self._sent_at + READ_SECONDS
        return done

    def receive(self, scratch: bytearray) -> None:
        """Read until the reply is complete, or until the socket raises because nothing more has arrived."""
        if self._done is None or self._done.done():
            self._socket.recv(1)  # TLS has messages of its own, for which this raises SSLWantReadError.
            raise ConnectionError("the server closed the connection, or sent what was not asked for")
        self.deadline = min(time.monotonic() + READ_SECONDS, self._sent_at + REPLY_SECONDS)
        activity.report()
        while self._accept:
            self._receive_head(scratch, self._accept)
        while self._filled < len(self._body):
            self._filled += self._receive_into(self._body[self._filled :])
        if isinstance(self._socket, ssl.SSLSocket) and self._socket.pending():  # The loop cannot see these bytes.
            self.reusable = False
        self._done.set_result(self._body)
        self._done, self._body = None, _NO_BODY  # An idle connection must not keep the caller's buffer in memory.
        self.deadline = time.monotonic() + IDLE_SECONDS

    def close(self, error: Exception | None = None) -> None:
        self._socket.close()
        if error and self._done and not self._done.done():
            self._done.set_exception(error)

    def _receive_head(self, scratch: bytearray, accept: Accept) -> None:
        """Read more of the headers, into a buffer that the loop's connections share. Some of the body may follow."""
        whole, earlier = memoryview(scratch), len(self._head)
        whole[:earlier] = self._head
        received = whole[: earlier + self._receive_into(whole[earlier:])]
        self.answered = True
        if (end := scratch.find(b"\r\n\r\n", 0, len(received))) < 0:
            if len(received) == len(scratch):
                raise httptools.HttpParserError("the headers do not end")
            self._head = bytes(received)
            return
        head, first = _Head(), received[end + 4 :]
        parser = httptools.HttpResponseParser(head)
        parser.feed_data(received[: end + 4])
        body = accept(parser.get_status_code(), head.fields)
        if len(first) > len(body):
            raise httptools.HttpParserError("the body is longer than its headers say")
        body[: len(first)] = first
        self._accept, self._body, self._filled, self.reusable = None, body, len(first), parser.should_keep_alive()

    def _receive_into(self, buffer: memoryview) -> int:
        if not (count := self._socket.recv_into(buffer)):
            raise ConnectionError("the reply was cut short")
        return count


class _Head:
    def __init__(self) -> None:
        self.fields: dict[bytes, bytes] = {}

    def on_header(self, name: bytes, value: bytes) -> None:
        self.fields[name.lower()] = value


async def _start_tls(plain: socket.socket, host: str) -> ssl.SSLSocket:
    context = _tls_context(os.environ.get("SSL_CERT_FILE") or None, os.environ.get("SSL_CERT_DIR") or None)
    secure = context.wrap_socket(plain, server_hostname=host, do_handshake_on_connect=False)
    loop, readable = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(number := secure.fileno(), readable.set)
    try:
        while True:
            try:
                secure.do_handshake()
                break
            except ssl.SSLWantReadError:
                readable.clear()
                await readable.wait()
    except BaseException:
        loop.remove_reader(number)
        secure.close()
        raise
    loop.remove_reader(number)
    return secure


@cache
def _tls_context(file: str | None, folder: str | None) -> ssl.SSLContext:
    """Trust the named authorities in place of the system's, as obstore does. OpenSSL by itself would trust both."""
    return ssl.create_default_context(cafile=file, capath=folder)
