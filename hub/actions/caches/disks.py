"""Measuring the file system that holds a cache. Only the cache's workers can, since the web server may not see it."""

import os

from django.utils import timezone

from hub.models import Cache

_MAX_STORED = 2**63 - 1


def measure(cache: Cache) -> Cache:
    """Record the space and inodes of the cache's disk, and return the cache as it is now.

    The caller has checked the marker. Otherwise this could measure the disk under a volume that is not mounted.
    """
    row = Cache.objects.filter(id=cache.id)
    # Read these first. If a fill ends in between, its bytes then count twice, and never as free.
    used, reserved = row.values_list("used_bytes", "reserved_bytes").get()
    found = os.statvfs(cache.root)
    size, free = _known(found.f_blocks * found.f_frsize, found.f_bavail * found.f_frsize)
    inodes, free_inodes = _known(found.f_files, found.f_favail)
    row.update(
        disk_bytes=size,
        disk_free_bytes=free,
        disk_inodes=inodes,
        disk_free_inodes=free_inodes,
        disk_measured_at=timezone.now(),
        measured_used_bytes=used,
        measured_reserved_bytes=reserved,
    )
    return row.get()


def _known(total: int, free: int) -> tuple[int, int] | tuple[None, None]:
    """Return the figures, unless they are placeholders. btrfs reports 0 inodes, and CephFS reports -1 free."""
    return (total, free) if 0 < total <= _MAX_STORED and 0 <= free <= total else (None, None)
