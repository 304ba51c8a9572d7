"""`warmset-server`. Django is set up only after the flags are read, since `--home` decides its settings."""

import gc
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import click

from caching.errors import WarmsetError

_PORT = click.IntRange(1, 65535)


def _set_home(context: click.Context, parameter: click.Parameter, value: str | None) -> None:
    if value:
        os.environ["WARMSET_HOME"] = os.path.abspath(os.path.expanduser(value))


home_option = click.option(
    "--home",
    metavar="DIR",
    callback=_set_home,
    expose_value=False,
    help="Where keys, and by default the database, store and cache, are kept. [default: ~/.local/share/warmset]",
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
    _allow_hosts_for(host)
    with _django(create_keys=True, need_schema=False):
        from workers import up as everything

        everything.run(host, port, nfs_port)


@main.command()
@home_option
def migrate() -> None:
    """Create or upgrade the database, and generate the keys that are not set."""
    with _django(create_keys=True, need_schema=False):
        from workers import database

        click.echo(f"The database is up to date ({database.migrate()} migrations applied).")


@main.command()
@home_option
@listen_options
def web(host: str, port: int) -> None:
    """Serve the API and the dashboard."""
    _allow_hosts_for(host)
    with _django():
        from workers import web as server

        server.serve(host, port)


@main.command()
@home_option
@click.option("--cache", "caches", metavar="NAME", multiple=True, help="Work only for this cache. Can be repeated.")
def worker(caches: tuple[str, ...]) -> None:
    """Run jobs: through Celery if WARMSET_BROKER_URL is set, else one at a time, straight from the database."""
    with _django():
        from django.conf import settings

        from hub.models import Cache
        from workers import celery_worker, embedded_worker

        _give_way()
        queues = [Cache.objects.named(name).queue for name in caches] or None
        (celery_worker if settings.WARMSET.broker_url else embedded_worker).work(queues)


@main.command()
@home_option
def scheduler() -> None:
    """Start periodic jobs, such as eviction, and requeue the work of dead workers."""
    with _django():
        from workers import scheduler as clock

        clock.run()


@main.command()
@home_option
@click.option("--cache", metavar="NAME", required=True)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", "--nfs-port", "port", type=_PORT, default=2049, show_default=True)
def nfs(cache: str, host: str, port: int) -> None:
    """Export a cache through NFS-Ganesha. It goes on serving when the rest is down."""
    with _django():
        from workers import nfs as export

        export.serve(cache, host, port)


@main.command("rotate-key")
@home_option
def rotate_key() -> None:
    """Encrypt the stored secrets anew: with a new key in the home folder, or the first of WARMSET_ENCRYPTION_KEYS."""
    with _django():
        from django.conf import settings

        from hub.actions import keys

        done, file = keys.rotate(), settings.WARMSET.key_file
        following = f"Back up {file} again." if file else "You can now remove the others from WARMSET_ENCRYPTION_KEYS."
        click.echo(f"Secrets now under the newest key: {done}. {following}")


@contextmanager
def _django(*, create_keys: bool = False, need_schema: bool = True) -> Iterator[None]:
    import django
    from django.core.exceptions import ImproperlyConfigured

    from hub import config

    os.environ["DJANGO_SETTINGS_MODULE"] = "hub.settings"
    try:
        if create_keys:
            for hint in config.misspelt(os.environ):
                click.echo(f"Warning: {hint}", err=True)
            config.create_keys(os.environ)
        config.load(os.environ)
    except ImproperlyConfigured as error:
        raise click.ClickException(str(error)) from None
    except OSError as error:
        raise click.ClickException(
            f"Cannot write to {error.filename}: {error.strerror}. Give another --home."
        ) from None
    django.setup()
    from workers import database

    # A fill makes millions of short-lived objects, and each full collection would visit all of Django's too.
    gc.freeze()
    gc.set_threshold(20_000)
    os.environ.setdefault("TOKIO_WORKER_THREADS", "1")  # obstore's. The cores are used by several processes.
    try:
        database.connect(need_schema=need_schema)
        yield
    except WarmsetError as error:
        raise click.ClickException(error.detail) from None


def _allow_hosts_for(host: str) -> None:
    """A server that listens beyond loopback is reached by names that it cannot guess."""
    if host not in ("127.0.0.1", "localhost", "::1") and not os.environ.get("WARMSET_PUBLIC_URL"):
        os.environ.setdefault("WARMSET_ALLOWED_HOSTS", "*")


def _give_way() -> None:
    """The web and NFS servers go first. Not being woken for each reply also makes a fill cheaper, by batching them."""
    with suppress(OSError):
        os.nice(10)
        if sys.platform == "linux":
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
