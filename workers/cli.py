"""`warmset-server`: the commands that run its parts."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from workers import maintenance
from workers.startup import home_option, with_django

_PORT = click.IntRange(1, 65535)


alive_option = click.option(
    "--alive-file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Touch this every few seconds, for a liveness probe.",
)


def listen_options(command: Callable[..., Any]) -> Callable[..., Any]:
    command = click.option("--port", type=_PORT, default=8000, show_default=True)(command)
    return click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")(command)


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="warmset-server")
def main() -> None:
    """The server of warmset, a dataset hub with a managed NFS cache. Start with `up`."""


@main.command()
@home_option
@listen_options
@click.option("--nfs-port", type=_PORT, help="Export the cache `local` through NFS-Ganesha on this port.")
def up(host: str, port: int, nfs_port: int | None) -> None:
    """Migrate, then run every part until SIGINT or SIGTERM."""
    with with_django(listen=host, create_keys=True, need_schema=False):
        from workers import up as everything

        everything.run(host, port, nfs_port)


@main.command()
@home_option
def migrate() -> None:
    """Create or upgrade the database, and generate the keys that are not set."""
    with with_django(create_keys=True, need_schema=False):
        from workers import database

        click.echo(f"The database is up to date ({database.migrate()} migrations applied).")


@main.command()
@home_option
@listen_options
def web(host: str, port: int) -> None:
    """Serve the API and the dashboard."""
    with with_django(listen=host):
        from workers import web as server

        server.serve(host, port)


@main.command()
@home_option
@click.option("--cache", "caches", metavar="NAME", multiple=True, help="Take this cache's work. Can be repeated.")
@click.option("--hub", is_flag=True, help="Take imports, pushes and other work that needs no cache's disk.")
@alive_option
def worker(caches: tuple[str, ...], hub: bool, alive_file: Path | None) -> None:
    """Run jobs: through Celery if WARMSET_BROKER_URL is set, else one at a time, straight from the database.

    With neither --hub nor --cache, it takes the work of the hub and of every cache.
    """
    with with_django():
        from django.conf import settings

        from hub.models import Cache
        from hub.models.jobs import HUB_QUEUE
        from workers import celery_worker, embedded_worker

        _give_way()
        queues = [*[HUB_QUEUE] * hub, *(Cache.objects.named(name).queue for name in caches)] or None
        if settings.WARMSET.broker_url:
            celery_worker.work(queues, alive_file)
        elif alive_file:
            raise click.UsageError("--alive-file needs a broker: without one, a worker is silent during a long step.")
        else:
            embedded_worker.work(queues)


@main.command()
@home_option
@alive_option
def scheduler(alive_file: Path | None) -> None:
    """Start periodic jobs, such as eviction, and requeue the work of dead workers."""
    with with_django():
        from workers import scheduler as clock

        clock.run(alive_file)


@main.command()
@home_option
@click.option("--cache", metavar="NAME", required=True)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", "--nfs-port", "port", type=_PORT, default=2049, show_default=True)
@click.option("--public-name", metavar="HOST", help="How nodes and workers reach this machine. [default: its own name]")
def nfs(cache: str, host: str, port: int, public_name: str | None) -> None:
    """Export a cache through NFS-Ganesha. It goes on serving when the rest is down."""
    with with_django():
        from workers import nfs as export

        export.serve(cache, host, port, public_name)


for _command in maintenance.COMMANDS:
    main.add_command(_command)


def _give_way() -> None:
    """The web and NFS servers go first. Not being woken for each reply also makes a fill cheaper, by batching them."""
    with suppress(OSError):
        os.nice(10)
        if sys.platform == "linux":
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
