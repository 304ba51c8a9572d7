"""Whether a fill may start now."""

from caching.errors import WarmsetError
from caching.space import Space
from caching.units import format_size
from hub.actions.shares import Overlap
from hub.jobs.attempt import Postponed
from hub.models import Cache


def require_room(cache: Cache, overlap: Overlap, unknown: Space) -> None:
    """Under the cache's lock. `unknown` is the space of the files whose hashes are not known yet."""
    need = overlap.split[frozenset()].bytes + unknown.bytes
    _wait_for_shared_fills(overlap, need)
    if need > cache.free_bytes:
        raise WarmsetError(
            "cache_full",
            f"{overlap.placement.version.ref} needs {format_size(need)}, but cache {cache.name} has only "
            f"{format_size(cache.free_bytes)} of {format_size(cache.capacity_bytes)} free. "
            f"Raise the capacity: warmset cache set {cache.name} --capacity SIZE",
        )


def _wait_for_shared_fills(overlap: Overlap, need: int) -> None:
    """Fills that overlap take turns. One shared README is not worth waiting behind a terabyte for."""
    filling = {other.id: other for other in overlap.others if not other.is_ready}
    coming = {holders: held.bytes for holders, held in overlap.split.items() if holders and holders <= filling.keys()}
    if sum(coming.values()) * 100 > need:
        ahead = filling[min(max(coming, key=coming.__getitem__))]
        raise Postponed(f"Waiting for {ahead.version.ref} to finish filling, to reuse its files.")
