"""Running NFS-Ganesha for a cache: under `up`, or on its own."""

import threading
from functools import partial
from pathlib import Path

import click
from django.conf import settings
from django.db import connection

from caching.errors import WarmsetError
from caching.nfs import ganesha
from caching.nfs.address import NfsAddress
from caching.nfs.health import check_export
from hub.actions import caches, first_start
from hub.models import Cache
from workers.network import bracketed, loopback_for, public_name, require_free
from workers.nfs_rules import Rules
from workers.supervisor import Supervisor


def serve(name: str, host: str, port: int, known_as: str | None) -> None:
    """Once it has started, it serves without the database or any other part."""
    cache = Cache.objects.named(name)
    require_possible(Path(cache.root), host, port, "--port")
    caches.prepare(cache)
    with Supervisor() as supervisor:
        address = start(supervisor, cache, host, port, by="nfs", known_as=known_as)
        connection.close()
        click.echo(f"Cache {cache.name} is at NFS {address}")
        supervisor.watch()


def require_possible(root: Path, host: str, port: int, flag: str) -> None:
    if obstacle := ganesha.obstacle(root):
        raise WarmsetError("no_nfs", obstacle)
    require_free(host, port, flag)


def start(supervisor: Supervisor, cache: Cache, host: str, port: int, *, by: str, known_as: str | None) -> NfsAddress:
    """Returns when a file can be read through it."""
    state = settings.WARMSET.home / "nfs" / cache.name
    server = ganesha.Ganesha(state, cache.on_disk(), host, port, settings.WARMSET.nfs_privileged_ports)
    rules = Rules(cache, server, partial(supervisor.send, "NFS server"))
    supervisor.start("NFS server", rules.command)
    failures: list[WarmsetError] = []

    def serves() -> bool:
        try:
            check_export(cache.on_disk(), NfsAddress(bracketed(loopback_for(host)), port, server.pseudo))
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
    threading.Thread(target=rules.follow, name="rules", daemon=True).start()
    address = NfsAddress.parse(f"{bracketed(known_as or public_name(host))}:{port}:{server.pseudo}")
    first_start.record_export(cache, address, by=by)
    caches.check(cache)
    return address
