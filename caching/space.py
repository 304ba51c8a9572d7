"""Who holds which bytes of a cache. Placements share blobs, so space belongs to sets of placements."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from caching.batches import batched
from caching.scratch import scratch_db

_FILTER_IN_MEMORY = 200_000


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
    with scratch_db() as db:
        db.execute("CREATE TABLE files (sha256, size, inode, PRIMARY KEY (sha256, inode)) WITHOUT ROWID")
        db.executemany("INSERT OR IGNORE INTO files VALUES (?, ?, ?)", files)
        db.execute("CREATE TABLE blobs (sha256 PRIMARY KEY, size, copies, holders, last) WITHOUT ROWID")
        total = db.execute("INSERT INTO blobs SELECT sha256, size, count(*), '', 0 FROM files GROUP BY sha256").rowcount
        if not total:
            return {}
        mine = {row[0] for row in db.execute("SELECT sha256 FROM blobs")} if total <= _FILTER_IN_MEMORY else None
        for holder, hashes in holders.items():
            for batch in batched(hashes, 8192):
                db.executemany(
                    "UPDATE blobs SET holders = holders || ' ' || ?1, last = ?1 WHERE sha256 = ?2 AND last != ?1",
                    ((holder, sha256) for sha256 in (batch if mine is None else mine.intersection(batch))),
                )
        shares: Shares = {}
        extra = Space()
        for names, size, inodes, extra_size, extra_inodes in db.execute(
            "SELECT holders, sum(size), count(*), sum(size * (copies - 1)), sum(copies - 1) "
            "FROM (SELECT holders, copies, (size + :b - 1) / :b * :b AS size FROM blobs) GROUP BY holders",
            {"b": block},
        ):
            shares[frozenset(map(int, names.split()))] = Space(size, inodes)
            extra += Space(extra_size, extra_inodes)
        return with_own(shares, extra)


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
