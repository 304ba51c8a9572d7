"""A version's list of files: one Parquet file, sorted by the path's UTF-8 bytes. See docs/formats.md."""

import hashlib
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from caching.batches import batched
from caching.errors import WarmsetError

FORMAT = 1
ROW_GROUP = 8192
MAX_FILES = 100_000_000
STORE = 0  # The `source` of a file whose bytes are in the hub's own store.

_FORMAT_KEY = b"warmset.manifest"
_SCHEMA = pa.schema(
    [
        ("path", pa.string()),
        ("size", pa.int64()),
        ("identity", pa.string()),
        ("source", pa.int64()),
        ("key", pa.string()),
        ("object_version", pa.string()),
        ("etag", pa.string()),
        ("sha256", pa.string()),
    ],
    metadata={_FORMAT_KEY: str(FORMAT).encode()},
)


class Entry(NamedTuple):
    """One file. The first three fields are what the digest covers; the others may be learned later."""

    path: str
    size: int
    identity: str  # "sha256:HEX" or "etag:TEXT", whichever was known at import
    source: int
    key: str
    object_version: str | None
    etag: str | None
    sha256: str | None


@dataclass(frozen=True)
class Summary:
    digest: str
    files: int
    bytes: int
    sources: frozenset[int]
    unhashed: int


def write(file: Path, entries: Iterable[Entry]) -> Summary:
    """Write sorted `entries` as a manifest."""
    return write_groups(file, batched(entries, ROW_GROUP))


def write_groups(file: Path, groups: Iterable[Sequence[Entry]]) -> Summary:
    """Like `write`, with the caller choosing where each row group ends."""
    digest = hashlib.sha256(b"warmset-digest-1\0")
    files = size = unhashed = 0
    sources: set[int] = set()
    options = {"compression": "zstd", "use_dictionary": ["source"], "write_statistics": ["path"]}
    with pq.ParquetWriter(file, _SCHEMA, write_page_checksum=True, **options) as writer:
        for group in groups:
            columns = list(zip(*group, strict=True))
            writer.write_table(pa.table(columns, schema=_SCHEMA), row_group_size=len(group))
            digest.update("".join(f"{e.path}\0{e.size}\0{e.identity}\0" for e in group).encode())
            files += len(group)
            size += sum(e.size for e in group)
            unhashed += sum(e.sha256 is None for e in group)
            sources.update(e.source for e in group)
    return Summary(f"sha256:{digest.hexdigest()}", files, size, frozenset(sources), unhashed)


class Manifest:
    """Reads a manifest one row group at a time, so memory does not grow with the number of files."""

    def __init__(self, file: Any) -> None:
        self._file = pq.ParquetFile(file, page_checksum_verification=True)
        self._last: tuple[int, list[Entry]] = (-1, [])
        found = int((self._file.schema_arrow.metadata or {}).get(_FORMAT_KEY, 0))
        if found != FORMAT:
            raise WarmsetError(
                "unknown_format",
                f"This manifest has format {found}, and this server reads format {FORMAT}. Upgrade warmset-server.",
            )

    def __len__(self) -> int:
        return int(self._file.metadata.num_rows)

    def __iter__(self) -> Iterator[Entry]:
        for group in self.groups():
            yield from group

    @property
    def group_count(self) -> int:
        return int(self._file.num_row_groups)

    def groups(self) -> Iterator[list[Entry]]:
        return map(self.group, range(self._file.num_row_groups))

    def group(self, number: int) -> list[Entry]:
        if self._last[0] != number:
            self._last = (number, list(map(Entry._make, self._rows(number, Entry._fields))))
        return self._last[1]

    def columns(self, *names: str) -> Iterator[tuple[Any, ...]]:
        """Every row, with only the named columns read."""
        for number in range(self._file.num_row_groups):
            yield from self._rows(number, names)

    def starting_at(self, path: str) -> Iterator[Entry]:
        """The entries at or after `path`. Code point order, which Python uses, is also UTF-8 byte order."""
        numbers = range(self._file.num_row_groups)
        first = bisect_left(numbers, path, key=lambda n: self._file.metadata.row_group(n).column(0).statistics.max)
        for number in numbers[first:]:
            group = self.group(number)
            yield from islice(group, bisect_left(group, path, key=lambda entry: entry.path), None)

    def _rows(self, number: int, names: Sequence[str]) -> Iterator[tuple[Any, ...]]:
        table = self._file.read_row_group(number, columns=list(names), use_threads=False)
        return zip(*(table[name].to_pylist() for name in names), strict=True)
