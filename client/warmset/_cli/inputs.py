"""The folders that `run` gives its command: on the cache, on the node's own disk, or through FUSE."""

from contextlib import ExitStack
from typing import Any

from warmset._cli.output import print_message
from warmset._http import Hub
from warmset._reading import reader
from warmset._reading.local_copy import LocalCopy, NotEnoughSpace
from warmset._running import nfs_mounts
from warmset._running.lease import Lease


def require_readable(hub: Hub, item: dict[str, Any], *, stream: bool, local: str | None) -> None:
    """Raise unless this machine could read an input that is not cached yet: by a copy of its own, FUSE or a mount."""
    if local and LocalCopy(local, hub.settings.url, item).folder.is_dir():
        return
    if stream:
        from warmset._integrations import fuse_mount

        fuse_mount.require_fuse()
    else:
        nfs_mounts.require_mounted(item)


def folders(
    stack: ExitStack, hub: Hub, lease: Lease, *, stream: bool, local: str | None, local_size: int | None
) -> dict[str, str]:
    """Return each input's folder by alias. Local copies and FUSE mounts last until `stack` is closed."""
    inputs = lease.inputs
    copies = {
        alias: stack.enter_context(LocalCopy(local, hub.settings.url, inputs[alias])) for alias in inputs if local
    }
    found = {alias: str(copy.folder) for alias, copy in copies.items() if copy.folder.is_dir()}
    if stream:
        from warmset._integrations import fuse_mount

        for alias, item in inputs.items():
            if alias not in found and not (item["path"] and nfs_mounts.is_mounted(item["mount"], item["ref"])):
                fuse_mount.require_fuse()
                found[alias] = stack.enter_context(
                    fuse_mount.mounted_in_temp_dir(reader.for_run_input(hub, lease, alias))
                )
    for alias, folder in lease.folders([alias for alias in inputs if alias not in found]).items():
        found[alias] = folder
        if local:
            try:
                copies[alias].fill(hub, lease.ready_inputs[alias], local_size)
                found[alias] = str(copies[alias].folder)
            except (NotEnoughSpace, OSError) as reason:
                print_message(
                    f"Warning: {inputs[alias]['ref']} is read from the cache, with no copy in {local}: {reason}."
                )
    return found
