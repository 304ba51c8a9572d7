"""`warmset-server up`: every part on one machine."""

import fcntl
import http.client
import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import click
from django.conf import settings
from django.db import connection

from caching.errors import WarmsetError
from hub import storage
from hub.actions import first_start
from hub.actions.caches import caches
from hub.jobs import broker
from workers import address, database, forks, nfs, scheduler, web, worker
from workers.client_env import NO_ADMIN, ClientEnv
from workers.network import bracketed, loopback_for, own_networks, public_name, require_free
from workers.supervisor import Supervisor


class _Part(NamedTuple):
    name: str
    arguments: list[str]  # Of the `warmset-server` command that runs it.
    work: Callable[[], None]  # What that command does, once Django is set up.

    def command(self) -> list[str]:
        # -P keeps the current folder off the module path, where a user's own `workers` or `hub` might be.
        return [sys.executable, "-P", "-m", "workers", *self.arguments]

    def fork(self) -> forks.Fork | None:
        return forks.Fork(f"workers {self.arguments[0]}", self.work) if forks.SUPPORTED else None


def run(host: str, port: int, nfs_port: int | None) -> None:
    home: Path = settings.WARMSET.home
    # The forks come first, so that they inherit no lock, signal handler, thread or connection.
    parts = [(part, part.fork()) for part in _load_parts(host, port)]
    with _alone_in(home), Supervisor() as supervisor:
        env = ClientEnv(home)
        env.withdraw()
        _check_surroundings(home, host, port, nfs_port)
        database.migrate()
        admin = first_start.ensure_defaults(home, own_networks(host))
        cache = first_start.open_local_cache(home)
        if nfs_port and not cache:
            raise WarmsetError("no_nfs", "--nfs-port exports the cache local, which was removed. Leave it out.")
        for part, fork in parts:
            supervisor.start(part.name, part.command, fork)
        known_as = urlsplit(settings.WARMSET.public_url).hostname
        export = (
            nfs.start(supervisor, cache, host, nfs_port, by="up", known_as=known_as) if cache and nfs_port else None
        )
        if cache and not export:
            first_start.forget_own_export(cache)
            caches.check(cache)
        if not supervisor.wait_until(lambda: _answers(loopback_for(host), port), 120):
            raise WarmsetError("start_failed", "The web server did not answer within two minutes.")
        url = settings.WARMSET.public_url or f"http://{bracketed(public_name(host))}:{port}"
        address.record(url)
        link = env.write(url, admin)
        connection.close()
        click.echo(f"warmset is at {url}" + (f", and its cache at NFS {export}" if export else ""))
        if link:
            # A link that signs the administrator in does not belong in a log file.
            click.echo(f"Sign in:  {link if sys.stdout.isatty() else 'open WARMSET_LOGIN_URL, which is in client.env'}")
            click.echo(f"For the command line:  . {shlex.quote(str(env.path))}")
        else:
            click.echo(NO_ADMIN)
        supervisor.watch()


def _load_parts(host: str, port: int) -> list[_Part]:
    """Import what the parts need, so that their forks share it."""
    web.application()
    workers = 1 if settings.WARMSET.broker_url else settings.WARMSET.workers
    return [
        _Part("web server", ["web", "--host", host, "--port", str(port)], partial(web.serve, host, port)),
        *[_Part("worker", ["worker"], worker.load())] * workers,
        _Part("scheduler", ["scheduler"], partial(scheduler.run, None)),
    ]


def _check_surroundings(home: Path, host: str, port: int, nfs_port: int | None) -> None:
    require_free(host, port, "--port")
    if nfs_port == port:
        raise WarmsetError("port_in_use", "--port and --nfs-port must differ.")
    if nfs_port:
        nfs.require_possible(home / "cache", host, nfs_port, "--nfs-port")
    if settings.WARMSET.broker_url:
        broker.require_broker()
    require_store()


def require_store() -> None:
    try:
        storage.store().put("format", [b"1\n"])
    except OSError as error:
        raise WarmsetError(
            "store_unreachable", f"The store cannot be written: {error}. Check WARMSET_STORE_URL."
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
