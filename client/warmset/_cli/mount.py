import signal
import sys
from contextlib import ExitStack

import click

from warmset._cli.output import complain, say
from warmset._errors import WarmsetError
from warmset._http import Hub


@click.command()
@click.argument("ref")
@click.argument("folder", metavar="DIR")
@click.option("--cluster", help="[default: WARMSET_CLUSTER]")
def mount(ref: str, folder: str, cluster: str | None) -> None:
    """Show a version as a read-only folder at once, cached or not, until this is stopped. It needs FUSE."""
    from warmset import _mounting, _reader

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
            signal.signal(number, lambda *_: sys.exit(0))
    try:
        with ExitStack() as stack:
            _mounting.require_fuse()
            _mounting.require_empty(folder)
            reader, lease = _reader.begin(Hub(), ref, cluster=cluster)
            if lease:
                stack.callback(lease.finish, 0)
            server = stack.enter_context(_mounting.mounted(reader, folder))
            say(f"{reader.ref} is at {folder}. Press Ctrl-C to unmount it.")
            if server.wait():
                raise WarmsetError(f"The process behind {folder} has died. Mount it again.")
    except (WarmsetError, OSError) as error:
        complain(error)
        sys.exit(1)


COMMANDS = [mount]
