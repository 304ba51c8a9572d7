"""Finding, without a download, the SHA-256 of objects that the cache already holds for other versions."""

import hashlib
import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial, reduce
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from caching import activity, disk
from caching.batches import weighed
from caching.blobs import Blobs
from caching.compare import aligned
from caching.manifest import SCHEMA, Entry, rows_of, with_hashes
from caching.scratch import scratch_db

_MOST_FILTERED = 20_000
_MIB = 2**20
# The part sizes that common upload tools use by default.
_PART_SIZES = [size * _MIB for size in (8, 5, 16, 50, 15, 10, 32, 64, 100, 128, 256, 512)]
_ETAG = re.compile(r"([0-9a-f]{32})(?:-([1-9]\d{0,4}))?")


Tables = Callable[[], Iterator[Any]]  # Reads a manifest's row groups, anew each time.


def with_known_hashes(version: Tables, cached: Sequence[Tables], blobs: Blobs) -> Iterator[Any]:
    """The version's tables, with a SHA-256 wherever one of the team's other versions here proves it.

    The same key with the same ETag is the same object. For any other key of the same source, the cached bytes
    must reproduce the ETag, since an ETag is not a content hash in general. The first of `cached` should be the
    most alike: what it does not settle is looked up row by row.
    """
    if not cached:
        yield from version()
        return
    with scratch_db() as db, ThreadPoolExecutor(8) as pool:
        db.execute("CREATE TABLE cached (source, size, etag, key, path, sha256)")
        rows = _candidates(chain.from_iterable(other() for other in cached), _unchanged(version, cached[0]))
        any_candidate = db.executemany("INSERT INTO cached VALUES (?, ?, ?, ?, ?, ?)", rows).rowcount > 0
        db.execute("CREATE INDEX by_etag ON cached (etag, size, source, key)")
        db.execute("CREATE INDEX by_path ON cached (path, size, source)")
        for table in _unchanged(version, cached[0]):
            unknown = table["sha256"].is_null().combine_chunks()
            if any_candidate and table["sha256"].null_count:
                looked_up = [_look_up(db, Entry._make(row)) for row in rows_of(table.filter(unknown))]
                # Small files share a task, since handing one to a thread costs more than reading it.
                tasks = weighed(looked_up, lambda item: item[0].size if item[1] else 0, count=256, limit=16 * _MIB)
                found = [entry.sha256 for proven in pool.map(partial(_prove, blobs), tasks) for entry in proven]
                table = with_hashes(
                    table, pc.replace_with_mask(pa.nulls(len(table), "string"), unknown, pa.array(found, "string"))
                )
            yield table


def _unchanged(version: Tables, other: Tables) -> Iterator[Any]:
    """With the hashes of the objects that the other version has at the same path."""
    for mine, theirs in aligned(version(), other()):
        if len(mine):
            twin = theirs.take(pc.index_in(mine["path"], theirs["path"]))
            same = reduce(pc.and_, (pc.equal(mine[name], twin[name]) for name in ("source", "key", "size", "etag")))
            yield with_hashes(mine, pc.if_else(same, twin["sha256"], None))


def _candidates(cached: Iterable[Any], version: Iterable[Any]) -> Iterator[tuple[Any, ...]]:
    """The cached rows with the ETag or path of a file that has no hash yet. If those are many, all of them."""
    unknown = SCHEMA.empty_table()
    for table in version:
        unknown = pa.concat_tables([unknown, table.filter(table["sha256"].is_null())])
        if len(unknown) > _MOST_FILTERED:
            break
    for table in cached if len(unknown) else ():
        if len(unknown) <= _MOST_FILTERED:
            table = table.filter(pc.or_(*(pc.is_in(table[name], unknown[name]) for name in ("etag", "path"))))
        yield from rows_of(table.select(["source", "size", "etag", "key", "path", "sha256"]))


def _look_up(db: sqlite3.Connection, entry: Entry) -> tuple[Entry, list[str]]:
    """The entry, hashed if it is a known object, and otherwise the blobs that may be its content."""
    same = "SELECT sha256 FROM cached WHERE etag = ? AND size = ? AND source = ?"
    facts = (entry.etag, entry.size, entry.source)
    if row := db.execute(same + " AND key = ? LIMIT 1", (*facts, entry.key)).fetchone():
        return entry._replace(sha256=row[0]), []
    rows = db.execute(same + " LIMIT 2", facts).fetchall()
    if not rows:
        # A copy gets another ETag when it is made in other parts than the original. Two plain MD5s just differ.
        rows = db.execute(
            "SELECT sha256 FROM cached WHERE path = ? AND size = ? AND source = ? AND (etag || ?) LIKE '%-%' "
            "ORDER BY rowid LIMIT 2",
            (entry.path, entry.size, entry.source, entry.etag),
        ).fetchall()
    return entry, list({row[0] for row in rows})


def _prove(blobs: Blobs, items: list[tuple[Entry, list[str]]]) -> list[Entry]:
    proven = []
    for entry, candidates in items:
        match = next((c for c in candidates if has_etag(blobs.path(c), entry.size, entry.etag or "")), None)
        proven.append(entry._replace(sha256=match) if match else entry)
    return proven


def has_etag(file: str, size: int, etag: str) -> bool:
    """Whether S3 would give this file this ETag: its MD5, or the MD5 of its parts' MD5s with their count."""
    match = _ETAG.fullmatch(etag.lower())
    if not match:
        return False
    try:
        if not match[2]:
            return _part_digests(file, size, size).hex() == match[1]
        parts = int(match[2])
        tightest = -(-size // parts // _MIB) * _MIB
        guesses = [size] if parts == 1 else dict.fromkeys([*_PART_SIZES, tightest, -(-size // parts)])
        return any(
            hashlib.md5(_part_digests(file, size, part), usedforsecurity=False).hexdigest() == match[1]
            for part in guesses
            if part and -(-size // part) == parts
        )
    except FileNotFoundError:
        return False


def _part_digests(file: str, size: int, part: int) -> bytes:
    digests = []
    with disk.open_quietly(file) as stream:
        for start in range(0, size or 1, part or 1):
            digest, left = hashlib.md5(usedforsecurity=False), min(part, size - start)
            while left and (chunk := stream.read(min(left, _MIB))):
                digest.update(chunk)
                left -= len(chunk)
                activity.report()
            digests.append(digest.digest())
    return b"".join(digests)
