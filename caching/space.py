"""Who holds which bytes of a cache. Placements share blobs, so space belongs to sets of placements."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import chain
from operator import itemgetter

from caching.batches import batched
from caching.scratch import Piles, scratch_file

USUAL_BLOCK = 4096
_MOST_IN_MEMORY = 70_000
_File = tuple[str, int, int]


@dataclass(frozen=True)
class Space:
    bytes: int = 0
    inodes: int = 0

    def __add__(self, other: "Space") -> "Space":
        return Space(self.bytes + other.bytes, self.inodes + other.inodes)

    def __sub__(self, other: "Space") -> "Space":
        return Space(self.bytes - other.bytes, self.inodes - other.inodes)


Shares = dict[frozenset[int], Space]


def on_disk(size: int, block: int) -> int:
    return -(-size // block) * block


def overlap(files: Iterable[tuple[str, int, int]], holders: Mapping[int, Iterable[str | None]], block: int) -> Shares:
    """Split one placement's space by the set of other placements that hold the same contents.

    `files` gives (SHA-256, size, inode), and `holders` the hashes that each other placement holds. The empty set
    gets what nobody else holds, and the extra copies of a content that has outgrown one inode.
    """
    return _overlap(files, {holder: filter(None, hashes) for holder, hashes in holders.items()}, block, 0)


def _overlap(files: Iterable[_File], holders: Mapping[int, Iterable[str]], block: int, depth: int) -> Shares:
    """What does not fit in memory is dealt into piles on disk by content, and each pile is done by itself."""
    rest, distinct = iter(files), set[_File]()
    for batch in batched(rest, 8192):
        distinct.update(batch)
        if len(distinct) > _MOST_IN_MEMORY and depth < 8:
            break
    else:
        return _overlap_in_memory(distinct, holders, block)
    shares: Shares = {}
    with scratch_file() as file:
        piles = Piles(file, depth)
        piles.deal(None, chain(distinct, rest), itemgetter(0))
        distinct.clear()
        for holder, hashes in holders.items():
            piles.deal(holder, hashes, str)
        for pile in piles:
            for names, held in _overlap(pile(None), {h: pile(h) for h in holders}, block, depth + 1).items():
                shares[names] = shares.get(names, Space()) + held
    return shares


def _overlap_in_memory(files: set[_File], holders: Mapping[int, Iterable[str]], block: int) -> Shares:
    sizes = {sha256: -(-size // block) * block for sha256, size, _ in files}
    groups: dict[frozenset[int], set[str]] = {frozenset(): set(sizes)} if files else {}
    for holder, hashes in holders.items() if files else ():
        held = set(filter(sizes.__contains__, hashes))
        for names, group in list(groups.items()):
            if common := group & held:
                group -= common
                groups[names | {holder}] = common
    shares = {names: Space(sum(map(sizes.__getitem__, group)), len(group)) for names, group in groups.items() if group}
    copies = Space(sum(sizes[file[0]] for file in files), len(files)) - Space(sum(sizes.values()), len(sizes))
    return with_own(shares, copies) if files else {}


def with_own(shares: Shares, space: Space) -> Shares:
    return {**shares, frozenset(): shares.get(frozenset(), Space()) + space}


def joined(ledger: Shares, placement: int, split: Shares) -> Shares:
    """The ledger once `placement` holds what `overlap` found."""
    after = dict(ledger)
    for holders, space in split.items():
        if holders:
            after[holders] = after.get(holders, Space()) - space
        after[holders | {placement}] = space
    return {holders: space for holders, space in after.items() if space.inodes > 0}


def without(ledger: Shares, placement: int) -> Shares:
    """The ledger once `placement` is gone. Only what it alone held is freed."""
    after: Shares = {}
    for holders, space in ledger.items():
        if rest := holders - {placement}:
            after[rest] = after.get(rest, Space()) + space
    return after


def total(ledger: Shares) -> Space:
    return sum(ledger.values(), Space())
