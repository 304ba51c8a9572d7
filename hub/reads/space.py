"""What fills a cache, from its ledger."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Q
from django.utils import timezone

from hub.models import Cache, Dataset, Level, Pin, Placement, RunInput, Share, User


@dataclass
class Split:
    """Bytes. A file that several versions share counts for the one that holds it most firmly."""

    in_use: int = 0  # Leased, or used within the grace.
    pinned: int = 0  # Also last copies.
    evictable: int = 0
    kept: int = 0  # By failed fills alone.
    reserved: int = 0
    free: int = 0

    @property
    def evictable_or_kept(self) -> int:
        return self.evictable + self.kept


@dataclass
class Part:
    """Bytes that one version has to itself, and bytes in several. What datasets share is split evenly."""

    team: str = ""  # Empty for what the viewer may not see.
    dataset: str = ""
    own: int = 0
    shared: int = 0

    @property
    def total(self) -> int:
        return self.own + self.shared


def splits(caches: Sequence[Cache]) -> dict[int, Split]:
    now, recent = timezone.now(), Q(id__in=RunInput.objects.leasing().values("placement"))
    for cache in caches:
        since = now - timedelta(seconds=cache.grace_in_force)
        recent |= Q(cache=cache) & (Q(last_used_at__gt=since) | Q(quiet_since__gt=since))
    kept = Q(id__in=Pin.objects.in_force().values("placement")) | ~Q(hold="")
    there = Placement.objects.filter(cache__in=caches).order_by().values_list("id", flat=True)
    ready = there.filter(state=Placement.State.READY)
    filling = set(there.filter(state=Placement.State.FILLING))
    pinned, busy = set(ready.filter(kept)), filling.union(ready.filter(recent))
    found = {c.id: Split(evictable=c.releasing_bytes, reserved=c.reserved_bytes, free=c.free_bytes) for c in caches}
    for cache_id, holders, size in Share.objects.filter(cache__in=caches).values_list("cache", "holders", "bytes"):
        if max(holders) < 0:
            found[cache_id].kept += size
        elif not pinned.isdisjoint(holders):
            found[cache_id].pinned += size
        elif busy.isdisjoint(holders):
            found[cache_id].evictable += size
        elif not filling.issuperset(holders):
            found[cache_id].in_use += size
    return found


def parts(cache: Cache, user: User) -> list[Part]:
    """By dataset, largest first. What only failed fills hold counts for their datasets."""
    shares = list(cache.shares.values_list("holders", "bytes"))
    ready = dict(cache.placements.filter(state=Placement.State.READY).order_by().values_list("id", "version__dataset"))
    kept = {-number: dataset for number, dataset in cache.kept_files.values_list("id", "placement__version__dataset")}
    own: Counter[int] = Counter()
    shared: Counter[int] = Counter()
    for holders, size in shares:
        datasets = kept if max(holders) < 0 else ready
        owners = [datasets[holder] for holder in holders if holder in datasets]
        for dataset in set(owners):
            (own if len(owners) == 1 else shared)[dataset] += size // len(set(owners))
    there = Q(id__in=cache.placements.holding().values("version__dataset")) | Q(id__in=set(kept.values()))
    visible = Dataset.objects.visible_to(user).filter(there)
    names = {
        row[0]: (row[1], f"{row[1]}/{row[2]}") for row in visible.order_by().values_list("id", "team__name", "name")
    }
    found: dict[tuple[str, str], Part] = {}
    for dataset in own.keys() | shared.keys():
        name = names.get(dataset, ("", ""))
        part = found.get(name) or found.setdefault(name, Part(*name))
        part.own, part.shared = part.own + own[dataset], part.shared + shared[dataset]
    return sorted(found.values(), key=lambda part: (-part.total, part.dataset))


def by_team(found: Sequence[Part]) -> list[Part]:
    teams: dict[str, Part] = defaultdict(Part)
    for part in found:
        team = teams[part.team]
        team.team, team.own, team.shared = part.team, team.own + part.own, team.shared + part.shared
    return sorted(teams.values(), key=lambda team: -team.total)


def levels(cache: Cache, start: datetime) -> list[tuple[datetime, int, int]]:
    """Moments, each with the bytes used and the capacity from then on. The first is at `start`, or the cache's own."""
    rows = Level.objects.filter(cache=cache).values_list("at", "used_bytes", "capacity_bytes")
    before = rows.filter(at__lte=start).last()
    later = list(rows.filter(at__gt=start))
    first = (
        (start, *before[1:])
        if before
        else (max(start, cache.created_at), 0, later[0][2] if later else cache.capacity_bytes)
    )
    return [first, *later, (timezone.now(), cache.used_bytes, cache.capacity_bytes)]
