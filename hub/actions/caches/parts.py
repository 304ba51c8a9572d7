"""Choosing the part of a version to cache, for a reader that has set `cache_up_to`.

A part is the version's first files, in path order. It has a `Version` row of its own, which the catalog does not show,
so it is filled, counted, leased and evicted like any version. `fills.cutting` writes its manifest.
"""

from caching.errors import WarmsetError
from caching.units import parse_size
from hub.models import Cache, Pin, Placement, Version
from hub.reads.evictions import quotas_of

_USABLE = (Placement.State.READY, Placement.State.FILLING, Placement.State.QUEUED)  # The best first.


def parse_limit(text: str) -> int:
    if limit := parse_size(text):
        return limit
    raise WarmsetError("invalid_size", "A part of 0 bytes would cache nothing. Write a size like 500GB or 1.5TiB.")


def whole_or_part(version: Version, cache: Cache, limit: int) -> Version:
    """Return the version if it is cached, being cached or within the limit, and otherwise a part.

    A larger part that is there already serves too, since using it takes no more space. The caller holds the cache's
    lock.
    """
    quota = quotas_of(cache).get(version.dataset.team_id, cache.capacity_bytes)
    may_fit = max(version.bytes, version.least_space or 0) <= min(cache.capacity_bytes, quota)
    whole = version.placements.filter(cache=cache)
    is_coming = may_fit and any(not _waits_for_room(each) for each in whole.filter(state=Placement.State.QUEUED))
    if (may_fit and version.bytes <= limit) or is_coming or whole.holding().exists():
        return version
    limit = min(limit, room_for_part(version, cache))
    found = list(cache.placements.filter(version__part_of=version).select_related("version__dataset__team", "job"))
    large_enough = [each for each in found if each.state in _USABLE and each.version.part_limit >= limit]
    if usable := [each for each in large_enough if not _waits_for_room(each)]:
        return min(usable, key=lambda each: (_USABLE.index(each.state), -each.version.part_limit)).version
    return next((each.version for each in found if each.version.part_limit == limit), None) or _new_part(version, limit)


def _waits_for_room(placement: Placement) -> bool:
    return placement.state == Placement.State.QUEUED and bool(placement.job and placement.job.fill_memo.crowded)


def room_for_part(version: Version, cache: Cache) -> int:
    """Return the most space that a part may take: what the pins leave of the high watermark, and of the quota."""
    team = version.dataset.team_id
    pins = Pin.objects.in_force().filter(placement__cache=cache)
    pinned = set(pins.values_list("placement", flat=True))
    held = [(row.team_id, row.ledger.held_by_any(pinned)) for row in cache.shares.holding(pinned)] if pinned else []
    limits = [cache.capacity_bytes * cache.high_watermark // 100 - sum(size for _, size in held)]
    if (quota := quotas_of(cache).get(team)) is not None:
        limits.append(quota - sum(size for owner, size in held if owner == team))
    return max(min(limits), 1)


def _new_part(version: Version, limit: int) -> Version:
    return Version.with_parts.create(
        part_of=version,
        part_limit=limit,
        dataset=version.dataset,
        number=version.number,
        files=0,
        bytes=0,
        unhashed=0,
        sketch=b"",
        sources_as_imported=version.sources_as_imported,
        created_by_id=version.created_by_id,
    )
