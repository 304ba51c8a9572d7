"""The folders that `run` gives its command: on the cache, on the node's own disk, or through FUSE."""

from contextlib import ExitStack
from typing import Any

from warmset._cli.output import print_message
from warmset._http import Hub
from warmset._reading import reader
from warmset._reading.local_copy import LocalCopy, NotEnoughSpace
from warmset._reading.local_files import LocalFiles
from warmset._running import nfs_mounts
from warmset._running.lease import Lease
from warmset._running.read_counters import CACHE, NODE, PACKS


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
    for alias in found:
        _count_copy(lease, alias, None)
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
                _count_copy(lease, alias, copies[alias].fill(hub, lease.ready_inputs[alias], local_size))
                found[alias] = str(copies[alias].folder)
            except (NotEnoughSpace, OSError) as reason:
                print_message(
                    f"Warning: {inputs[alias]['ref']} is read from the cache, with no copy in {local}: {reason}."
                )
    return found


def _count_copy(lease: Lease, alias: str, made: LocalFiles | None) -> None:
    """Count each file of a local copy once, by where it came from. `made` is None if the node had the copy already."""
    counters, version = lease.reads.counters(), lease.inputs[alias]
    files, sizes = (made.files, made.bytes) if made else ({"node": version["files"]}, {"node": version["bytes"]})
    for name, origin in (("node", NODE), ("cache", CACHE), ("packs", PACKS)):
        counters.add(origin, files.get(name, 0), sizes.get(name, 0), None)
