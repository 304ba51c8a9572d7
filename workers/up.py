"""`warmset-server up`: every part on one machine."""

import fcntl
import http.client
import os
import shlex
import socket
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import click
from django.conf import settings
from django.db import connection

from caching.errors import WarmsetError
from caching.nfs import ganesha
from caching.nfs.address import NfsAddress
from caching.nfs.health import check_export
from hub import storage
from hub.actions import caches, first_start
from hub.jobs import nudges
from hub.models import Cache
from workers import database
from workers.client_env import ClientEnv
from workers.supervisor import Supervisor
from workers.web import bracketed

_ANY = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def run(host: str, port: int, nfs_port: int | None) -> None:
    home: Path = settings.WARMSET.home
    with _alone_in(home), Supervisor() as supervisor:
        env = ClientEnv(home)
        env.withdraw()
        _check_surroundings(home, host, port, nfs_port)
        database.migrate()
        admin = first_start.ensure_defaults(home)
        cache = first_start.open_local_cache(home)
        name = urlsplit(settings.WARMSET.public_url).hostname or (socket.getfqdn() if host in _ANY else host)
        address = NfsAddress(bracketed(name), nfs_port, f"/{first_start.LOCAL}") if nfs_port else None
        _start_parts(supervisor, host, port)
        if cache:
            first_start.record_export(cache, address)
            if nfs_port:
                _start_nfs(supervisor, cache, host, nfs_port)
            caches.check(cache)
        if not supervisor.wait_until(lambda: _answers(_ANY.get(host, host), port), 120):
            raise WarmsetError("start_failed", "The web server did not answer within two minutes.")
        url = settings.WARMSET.public_url or f"http://{bracketed(name)}:{port}"
        link = env.write(url, admin)
        connection.close()
        click.echo(f"warmset is at {url}" + (f", and its cache at NFS {address}" if address else ""))
        # A link that signs the administrator in does not belong in a log file.
        click.echo(f"Sign in:  {link if sys.stdout.isatty() else 'open WARMSET_LOGIN_URL, which is in client.env'}")
        click.echo(f"For the command line:  . {shlex.quote(str(env.path))}")
        supervisor.watch()


def _start_parts(supervisor: Supervisor, host: str, port: int) -> None:
    def start(name: str, *arguments: str) -> None:
        # -P keeps the current folder off the module path, where a user's own `workers` or `hub` might be.
        supervisor.start(name, lambda: [sys.executable, "-P", "-m", "workers", *arguments])

    start("web server", "web", "--host", host, "--port", str(port))
    for _ in range(1 if settings.WARMSET.broker_url else settings.WARMSET.workers):
        start("worker", "worker")
    start("scheduler", "scheduler")


def _start_nfs(supervisor: Supervisor, cache: Cache, host: str, port: int) -> None:
    pseudo = f"/{cache.name}"
    server = ganesha.Ganesha(settings.WARMSET.home / "nfs", cache.on_disk().export, pseudo, host, port)
    supervisor.start("NFS server", server.prepare)
    failures: list[WarmsetError] = []

    def serves() -> bool:
        try:
            check_export(cache.on_disk(), NfsAddress(bracketed(_ANY.get(host, host)), port, pseudo))
        except WarmsetError as error:
            failures[:] = [error]
            return False
        return True

    try:
        up = supervisor.wait_until(serves, 15)
        if not up and failures[0].code == "nfs_in_grace":
            click.echo("The NFS server is waiting for its earlier clients to return.")
            up = supervisor.wait_until(serves, 2 * ganesha.GRACE_SECONDS)
        if not up:
            raise failures[0]
    except WarmsetError as error:
        raise WarmsetError(error.code, f"{error.detail} The NFS server's log is {server.log}.") from None


def _check_surroundings(home: Path, host: str, port: int, nfs_port: int | None) -> None:
    _require_free(host, port, "--port")
    if nfs_port:
        if obstacle := ganesha.obstacle(home / "cache"):
            raise WarmsetError("no_nfs", f"{obstacle} Without --nfs-port, the cache is a local folder.")
        if nfs_port == port:
            raise WarmsetError("port_in_use", "--port and --nfs-port must differ.")
        _require_free(host, nfs_port, "--nfs-port")
    if settings.WARMSET.broker_url:
        nudges.require_broker()
    try:
        storage.store().put("format", [b"1\n"])
    except OSError as error:
        raise WarmsetError(
            "store_unreachable", f"The store cannot be written: {error}. Check WARMSET_STORE_URL."
        ) from None


def _require_free(host: str, port: int, flag: str) -> None:
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "there is no such host"
        raise WarmsetError(
            "port_in_use", f"Cannot listen on {host}:{port}: {cause}. Give another {flag} or --host."
        ) from None


def _answers(host: str, port: int) -> bool:
    try:
        with closing(http.client.HTTPConnection(host, port, timeout=5)) as client:
            client.request("GET", "/healthz", headers={"Host": "localhost"})
            return client.getresponse().status == 200
    except (OSError, http.client.HTTPException):
        return False


@contextmanager
def _alone_in(home: Path) -> Iterator[None]:
    with open(home / "up.lock", "a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise WarmsetError(
                "already_up", f"A server is running in {home}. Stop it, or give another --home."
            ) from None
        yield
