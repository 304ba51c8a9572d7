"""Checking that this machine has mounted a cache, before a command is given a path in it."""

import json
import os
import time
from contextlib import suppress
from typing import Any

from warmset._errors import client_error

_MARKER = ".warmset-cache"
_NEGATIVE_CACHE_SECONDS = 70


def is_mounted(mount: dict[str, Any], ref: str) -> bool:
    """Return whether this machine sees the cache, judging by the cache's marker file.

    A container that mounts only the dataset's folder counts too. So does a cache that has no marker yet.
    """
    if found := _mounted_cache_id(mount):
        return mount["cache_id"] in (found, None)
    return not mount["cache_id"] or os.path.isdir(os.path.join(mount["folder"], ref.partition("@")[0]))


def refresh_listings(mount: dict[str, Any], version_folder: str) -> None:
    """Make the NFS client drop its cached listings of the folders above a version."""
    parent = os.path.dirname(version_folder)
    for folder in (mount["folder"], os.path.dirname(parent), parent):
        with suppress(OSError):
            os.close(os.open(folder, os.O_RDONLY))  # Opening a folder makes the NFS client revalidate it.


def require_mounted(placement: dict[str, Any]) -> None:
    """Raise an error that says why this machine does not see the placement's cache, unless it does."""
    mount = placement["mount"]
    if not mount["cache_id"]:
        return
    found = _mounted_cache_id(mount)
    if found == mount["cache_id"] or (not found and placement.get("path") and os.path.isdir(placement["path"])):
        return
    cause = f"Cache {placement['cache']} is not mounted at {mount['folder']} on this machine"
    if found:
        cause += ": another cache is. Unmount that first"
    without = (
        "To do without a mount, use `warmset run --stream` or `warmset.stream`, or download a copy:\n"
        f"  warmset get {placement['ref']} DIR"
    )
    if placement.get("cache_down") and not found:
        later = f"If it is still not mounted here when it is back:\n  {mount['command']}\n" if mount["command"] else ""
        raise client_error(f"{cause}, and it is down.\n{_why_down(placement)}\n{later}{without}", "not_mounted")
    if mount["command"]:
        raise client_error(f"{cause}. To mount it:\n  {mount['command']}\n{without}", "not_mounted")
    raise client_error(
        f"{cause}, and it has no NFS export. Run on a machine that has that folder, or give the cache an export: "
        f"`warmset-server up --nfs-port 2049`, or `warmset cache set {placement['cache']} --nfs HOST:/PATH`.\n"
        + without,
        "not_mounted",
    )


def require_visible(placement: dict[str, Any]) -> None:
    """Wait until a ready version's folder appears. With default options, NFS caches "not found" for a minute."""
    require_mounted(placement)
    path, deadline = placement["path"], time.monotonic() + _NEGATIVE_CACHE_SECONDS
    while not _is_visible(placement):
        if time.monotonic() > deadline:
            if placement.get("cache_down"):
                cause = f"Cache {placement['cache']} is down, and this machine does not see {path}"
                raise client_error(f"{cause}.\n{_why_down(placement)}", "not_visible")
            raise client_error(
                f"{placement['ref']} is ready, but this machine does not see {path}. "
                "Check that nobody has deleted it, and that this machine's address is among the nodes granted to "
                "your team: see `warmset team ls`.",
                "not_visible",
            )
        refresh_listings(placement["mount"], path)
        time.sleep(0.2)


def _why_down(placement: dict[str, Any]) -> str:
    return placement.get("cache_problem") or "`warmset cache ls` says why."


def _mounted_cache_id(mount: dict[str, Any]) -> str | None:
    with suppress(OSError, ValueError, KeyError, TypeError), open(os.path.join(mount["folder"], _MARKER)) as marker:
        return str(json.load(marker)["id"])
    return None


def _is_visible(placement: dict[str, Any]) -> bool:
    try:
        os.stat(placement["path"])
    except PermissionError:
        raise client_error(
            f"{placement['ref']} is ready, but this user may not read {placement['path']}. "
            "You must be in the dataset's POSIX group, and NFS does not take root for a member.",
            "not_permitted",
        ) from None
    except OSError:
        return False
    return True
