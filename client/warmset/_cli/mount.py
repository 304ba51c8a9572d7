"""The `mount` command."""

import signal
import sys
from contextlib import ExitStack

import click

from warmset._cli import complete
from warmset._cli.output import print_error, print_message
from warmset._cli.run_options import cache_up_to_option
from warmset._errors import WarmsetError, client_error
from warmset._http import Hub


@click.command()
@click.argument("ref", shell_complete=complete.refs)
@click.argument("folder", metavar="DIR", shell_complete=complete.paths)
@click.option(
    "--cluster", help="The cluster to cache it on. [default: WARMSET_CLUSTER]", shell_complete=complete.clusters
)
@cache_up_to_option
def mount(ref: str, folder: str, cluster: str | None, cache_up_to: str | None) -> None:
    """Mount a version as a read-only folder, cached or not.

    The folder appears at once, and stays until this command is stopped. It needs FUSE.

    \b
    Example:
      warmset mount vision/pets@v3 ./pets
    """
    from warmset._integrations import fuse_mount
    from warmset._reading.reader import open_version

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup ignores SIGHUP.
            signal.signal(number, lambda *_: sys.exit(0))
    try:
        with ExitStack() as stack:
            fuse_mount.require_fuse()
            fuse_mount.require_empty(folder)
            reader, lease = open_version(Hub(), ref, cluster=cluster, cache_up_to=cache_up_to)
            if lease:
                stack.callback(lease.finish, 0)
            server = stack.enter_context(fuse_mount.mounted(reader, folder))
            print_message(f"{reader.ref} is at {folder}. Press Ctrl-C to unmount it.")
            if server.wait():
                raise client_error(f"The process behind {folder} has died. Mount it again.")
    except (WarmsetError, OSError) as error:
        print_error(error)
        sys.exit(1)


COMMANDS = [mount]
