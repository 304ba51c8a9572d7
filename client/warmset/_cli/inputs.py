"""The folders that `run` gives its command: on the cache, on the node's own disk, or through FUSE."""

from contextlib import ExitStack

from warmset import _mounts, _reader
from warmset._cli.output import say
from warmset._http import Hub
from warmset._index import Index
from warmset._lease import Lease
from warmset._local import LocalCopy, NoRoom


def folders(
    stack: ExitStack, hub: Hub, lease: Lease, *, stream: bool, local: str | None, local_size: int | None
) -> dict[str, str]:
    """By alias. They last until `stack` is closed."""
    inputs = lease.inputs
    copies = {
        alias: stack.enter_context(LocalCopy(local, hub.settings.url, inputs[alias])) for alias in inputs if local
    }
    found = {alias: str(copy.folder) for alias, copy in copies.items() if copy.folder.is_dir()}
    if stream:
        from warmset import _mounting

        for alias, item in inputs.items():
            if alias not in found and not (item["path"] and _mounts.is_mounted(item["mount"], item["ref"])):
                _mounting.require_fuse()
                found[alias] = stack.enter_context(_mounting.mounted_somewhere(_reader.of_input(hub, lease, alias)))
    for alias, folder in lease.folders([alias for alias in inputs if alias not in found]).items():
        found[alias] = folder
        if local:
            try:
                copies[alias].fill(folder, Index(hub, _reader.describe(hub, inputs[alias]["ref"])), local_size)
                found[alias] = str(copies[alias].folder)
            except (NoRoom, OSError) as reason:
                say(f"Warning: {inputs[alias]['ref']} is read from the cache, with no copy in {local}: {reason}.")
    return found
