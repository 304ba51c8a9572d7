"""`warmset-server`: the commands that administer an installation."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from caching.errors import WarmsetError
from caching.units import count
from workers import backup_folder
from workers.startup import home_option, with_django

_FOLDER = click.Path(file_okay=False, path_type=Path)


@click.command()
@home_option
@click.option("--bare", is_flag=True, help="Create no cache or client.env, as when the home folder is temporary.")
def setup(bare: bool) -> None:
    """Prepare a hub whose processes run separately.

    Like `up`, it migrates the database, creates the defaults and writes client.env. It serves nothing.
    """
    with with_django(create_keys=True, need_schema=False):
        from django.conf import settings

        from hub.actions import first_start
        from workers import address, database, up
        from workers.client_env import NO_ADMIN, ClientEnv

        home = settings.WARMSET.home
        up.require_store()
        database.migrate()
        admin = first_start.ensure_defaults(home, with_cache=not bare)
        if bare:
            click.echo("warmset is set up. To sign in: warmset-server sign-in-link")
            return
        first_start.open_local_cache(home)
        (env := ClientEnv(home)).withdraw()
        if env.write(address.current(), admin):
            click.echo(f"warmset is set up. The administrator's token and sign-in link are in {env.path}")
        else:
            click.echo(f"warmset is set up. {NO_ADMIN}")


@click.command("sign-in-link")
@home_option
@click.argument("username", default="admin")
def sign_in_link(username: str) -> None:
    """Print a link that signs someone in once.

    The link also lets them choose a password. Use it when no administrator can sign in.
    """
    with with_django():
        from django.urls import reverse

        from hub.actions.access import people
        from workers import address

        click.echo(address.current() + reverse("sign-in-link", args=[people.recovery_link(username)]))


@click.command()
@home_option
@click.option(
    "--timeout",
    "seconds",
    type=click.FloatRange(1),
    default=30,
    show_default=True,
    help="How long to wait for the workers to answer.",
)
@click.option("--json", "as_json", is_flag=True)
def doctor(seconds: float, as_json: bool) -> None:
    """Check the hub, and say how to fix what is wrong.

    It checks the database, broker, store, proxy, workers, sources, caches and exports. It exits with 1 if any fails.
    """
    with with_django():
        from workers.doctor import run_checks

        findings = []
        for finding in run_checks(seconds):
            findings.append(finding)
            if not as_json:
                verdict = "WARNING" if finding.warning else "ok" if finding.ok else "FAILED"
                click.echo(f"{verdict:7} {finding.subject}: {finding.detail}")
    if as_json:
        click.echo(json.dumps([finding._asdict() for finding in findings], indent=2))
    sys.exit(0 if all(finding.ok for finding in findings) else 1)


@click.command()
@home_option
@click.argument("folder", type=_FOLDER)
def backup(folder: Path) -> None:
    """Back up the catalog, the store and the keys.

    The hub can keep running. If FOLDER holds an earlier backup, only what is new is copied.
    """
    with _reporting_errors(), with_django():
        from workers.backup import back_up

        copied = back_up(folder)
        click.echo(f"Backed up to {folder}, with {count(copied, 'new store file')}. It holds the keys: guard it.")


@click.command()
@home_option
@click.argument("folder", type=_FOLDER)
def restore(folder: Path) -> None:
    """Fill an empty database and a store from a backup. They may be of another kind than it was made from."""
    with _reporting_errors():
        found = backup_folder.read(folder)
        with with_django(create_keys=True, keys=found.keys, need_schema=False):
            from workers.backup import restore as restore_from

            restore_from(folder, found)
    click.echo(
        f"Restored the hub as of {found.made_at[:19]} UTC. Start it: its workers then adopt what the caches hold.\n"
        "The caches keep their old paths, so first make sure that the old hub is stopped."
    )


@click.command("site-env")
@home_option
@click.argument("cache")
@click.option("--host", help="How the other site reaches the database, broker and store that run beside this hub.")
def site_env(cache: str, host: str | None) -> None:
    """Print the settings for a cache's worker at another site. They hold secrets."""
    with with_django():
        from hub.models import Cache
        from workers import site_env as site

        name, found = Cache.objects.named(cache).name, site.variables(host)
        click.echo("\n".join(site.lines(found)))
        for warning in site.warnings(found):
            click.echo(f"Warning: {warning}", err=True)
        click.echo(f"Save this at the site, then: WARMSET_ENV_FILE=FILE warmset-server worker --cache {name}", err=True)


@click.command("rotate-key")
@home_option
def rotate_key() -> None:
    """Encrypt the stored secrets with a new key.

    It uses the first of WARMSET_ENCRYPTION_KEYS if that is set. Otherwise it makes a key in the home folder.
    """
    with with_django():
        from django.conf import settings

        from hub.actions.access import keys

        done, file = keys.rotate(), settings.WARMSET.key_file
        following = f"Back up {file} again." if file else "You can now remove the others from WARMSET_ENCRYPTION_KEYS."
        click.echo(f"Secrets now under the newest key: {done}. {following}")


@contextmanager
def _reporting_errors() -> Iterator[None]:
    try:
        yield
    except WarmsetError as error:
        raise click.ClickException(error.detail) from None
    except OSError as error:
        raise click.ClickException(
            f"{error.filename or 'The disk'}: {error.strerror}. Fix that, and try again."
        ) from None


COMMANDS = [setup, sign_in_link, doctor, backup, restore, site_env, rotate_key]
