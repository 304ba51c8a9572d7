"""Clients that send or read slowly, or not at all."""

import json
import select
import socket
from contextlib import suppress
from http.client import HTTPResponse


class SlowClients:
    """Raw connections to one hub, which are all closed at the end."""

    def __init__(self, port):
        self._port, self._open = port, []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        while self._open:
            self._open.pop().close()

    def connect(self, data=b""):
        self._open.append(connection := socket.socket())
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)  # Or the kernel would read for it.
        connection.settimeout(60)
        connection.connect(("127.0.0.1", self._port))
        with suppress(ConnectionError):
            connection.sendall(data)
        return connection

    def request(self, method, route, client=None, *, body=b"", length=None):
        """Sends the head and `body`, which may be less than `length`, and reads nothing."""
        lines = [f"{method} {route} HTTP/1.1", "Host: localhost", f"Content-Length: {length or len(body)}"]
        lines += [f"Authorization: Bearer {client.settings['WARMSET_TOKEN']}"] if client else []
        return self.connect("\r\n".join([*lines, "", ""]).encode() + body)


def answered(connections):
    """Those on which the server has sent something, or hung up."""
    poll = select.poll()
    for connection in connections:
        poll.register(connection, select.POLLIN)
    ready = {number for number, _ in poll.poll(0)}
    return [connection for connection in connections if connection.fileno() in ready]


def status_of(connection):
    """Leaves the reply unread."""
    return int(connection.recv(12, socket.MSG_PEEK)[9:])


def problem_of(connection):
    (reply := HTTPResponse(connection)).begin()
    return json.loads(reply.read()) | {"headers": reply.headers}


def is_closed(connection):
    """By the server, also while some of its reply is unread."""
    established = 1
    return connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 1)[0] != established
