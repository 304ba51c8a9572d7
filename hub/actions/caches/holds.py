"""Releasing the holds that keep last copies from being evicted. `eviction.last_copies` sets them."""

from hub.actions.caches import accounting
from hub.models import Placement, Source


def release_holds(version_id: int) -> None:
    Placement.objects.of_versions([version_id]).exclude(hold="").update(hold="", held_until=None)


def release_holds_on(source: Source) -> None:
    """Release the holds on this source's versions, after its keys or endpoint have changed.

    Any eviction of them checks the source again first.
    """
    for placement in Placement.objects.exclude(hold="").select_related("version", "cache"):
        if source.id in placement.version.sources:
            release_holds(placement.version_id)
            accounting.wake_waiting(placement.cache)
