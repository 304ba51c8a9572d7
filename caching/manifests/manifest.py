"""A version's list of files: one Parquet file, sorted by the path's UTF-8 bytes. See docs/formats.md."""

import hashlib
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from caching import activity
from caching.errors import WarmsetError
from caching.io.batches import batched

FORMAT = 1
MEMBERS_FORMAT = 2  # Some rows are members of archives, which a reader of format 1 would take for whole objects.
MEMBER_PREFIX = "member:"  # How the `object_version` of such a row starts.
ROW_GROUP = 8192
MAX_FILES = 100_000_000
STORE = 0  # The `source` of a file whose bytes are in the hub's own store.

_FORMAT_KEY = b"warmset.manifest"
SCHEMA = pa.schema(
    [
        ("path", pa.string()),
        ("size", pa.int64()),
        ("identity", pa.string()),
        ("source", pa.int64()),
        ("key", pa.string()),
        ("object_version", pa.string()),
        ("etag", pa.string()),
        ("sha256", pa.string()),
    ]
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


class Picked(NamedTuple):
    group: int
    row: int  # Within the group.
    entry: Entry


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
    """Write a manifest with one row group for each of `groups`."""
    return write_tables(file, map(table_of, groups))


def write_tables(file: Path, tables: Iterable[Any]) -> Summary:
    """Write a manifest with one row group for each table."""
    digest = hashlib.sha256(b"warmset-digest-1\0")
    files = size = unhashed = 0
    sources: set[int] = set()
    has_members = False
    options = {"compression": "zstd", "use_dictionary": ["source"], "write_statistics": ["path"]}
    # The format is known only at the end. A stored Arrow schema would hide metadata that is added then.
    with pq.ParquetWriter(file, SCHEMA, write_page_checksum=True, store_schema=False, **options) as writer:
        for table in tables:
            writer.write_table(table, row_group_size=len(table))
            digest.update(joined(table["path"], table["size"].cast(pa.string()), table["identity"]))
            files += len(table)
            size += sum(table["size"].to_pylist())
            unhashed += table["sha256"].null_count
            sources.update(table["source"].unique().to_pylist())
            has_members = has_members or holds_members(table)
        writer.add_key_value_metadata({_FORMAT_KEY: str(MEMBERS_FORMAT if has_members else FORMAT)})
    return Summary(f"sha256:{digest.hexdigest()}", files, size, frozenset(sources), unhashed)


def holds_members(table: Any) -> bool:
    return bool(pc.any(pc.starts_with(table["object_version"], MEMBER_PREFIX)).as_py())


def table_of(entries: Sequence[Entry]) -> Any:
    return pa.table(list(zip(*entries, strict=True)), schema=SCHEMA)


def with_hashes(table: Any, hashes: Any) -> Any:
    """Return the table with the nulls in its `sha256` column filled from `hashes`."""
    filled = pc.coalesce(table["sha256"], pa.array(hashes, pa.string()) if isinstance(hashes, list) else hashes)
    return table.set_column(SCHEMA.get_field_index("sha256"), "sha256", filled)


def regrouped(tables: Iterable[Any], lengths: Iterable[int]) -> Iterator[Any]:
    """Yield the same rows in tables of the given lengths. The last may be shorter."""
    rest, source = SCHEMA.empty_table(), iter(tables)
    for length in lengths:
        while len(rest) < length and (more := next(source, None)) is not None:
            rest = pa.concat_tables([rest, more])
        if not len(rest):
            return
        yield rest[:length]
        rest = rest[length:]


def joined(*columns: Any) -> bytes:
    """Return the values row by row, with a NUL after each."""
    rows = pc.binary_join_element_wise(*columns, "", "\0").combine_chunks()
    return bytes(pc.binary_join(pa.ListArray.from_arrays([0, len(rows)], rows), "")[0].as_buffer())


class SortedFile:
    """A Parquet file that warmset wrote, sorted by its first column. It is read one row group at a time."""

    def __init__(self, file: Any, format_key: bytes, known: int) -> None:
        # Pre-buffering reads in Arrow's own threads, and one that still holds a Python file at exit aborts the process.
        self._file = pq.ParquetFile(file, page_checksum_verification=True, pre_buffer=False)
        self._metadata = self._file.schema_arrow.metadata or {}
        self._last_table: tuple[int, Any] = (-1, None)
        self.format = found = int(self._metadata.get(format_key, 0))
        if not 1 <= found <= known:
            raise WarmsetError(
                "unknown_format",
                f"This {format_key.decode().removeprefix('warmset.')} has format {found}, and this server reads "
                f"up to format {known}. Upgrade warmset-server.",
            )

    def __len__(self) -> int:
        return int(self._file.metadata.num_rows)

    @property
    def group_count(self) -> int:
        return int(self._file.num_row_groups)

    def tables(self, names: Sequence[str] | None = None) -> Iterator[Any]:
        return (self.table(number, names) for number in range(self.group_count))

    def columns(self, *names: str) -> Iterator[tuple[Any, ...]]:
        """Yield every row, reading only the named columns."""
        for table in self.tables(names):
            yield from rows_of(table)

    def columns_of(self, rows: range, *names: str) -> Iterator[tuple[Any, ...]]:
        """Like `columns`, for these consecutive rows."""
        start = 0
        for number in range(self.group_count):
            stop = start + self._file.metadata.row_group(number).num_rows
            if start < rows.stop and rows.start < stop:
                yield from rows_of(self.table(number, names)[max(rows.start - start, 0) : rows.stop - start])
            start = stop

    def rows_from(self, key: str) -> Iterator[tuple[Any, ...]]:
        """Yield the rows at or after `key`. Code point order, which Python uses, is also UTF-8 byte order."""
        numbers, metadata = range(self.group_count), self._file.metadata
        first = bisect_left(numbers, key, key=lambda n: metadata.row_group(n).column(0).statistics.max)
        for number in numbers[first:]:
            if self._last_table[0] != number:
                self._last_table = (number, self.table(number))
            table = self._last_table[1]
            start, step = bisect_left(table.column(0), key, key=lambda cell: cell.as_py()), 16
            while start < len(table):  # Convert in growing steps: it is slow, and most callers stop early.
                yield from rows_of(table.slice(start, step))
                start, step = start + step, 4 * step

    @property
    def key_column(self) -> str:
        return str(self._file.schema_arrow.names[0])

    def groups_around(self, prefix: str, key: str, *, backwards: bool) -> Iterator[int]:
        """Yield the row groups that may have keys with `prefix`, and if `key` is given, after or before it."""
        numbers = range(self.group_count)
        for number in reversed(numbers) if backwards else numbers:
            bounds = self._file.metadata.row_group(number).column(0).statistics
            is_beyond = not key or (bounds.min < key if backwards else bounds.max > key)
            if is_beyond and bounds.min[: len(prefix)] <= prefix <= bounds.max[: len(prefix)]:
                yield number

    def table(self, number: int, names: Sequence[str] | None = None) -> Any:
        activity.report()
        return self._file.read_row_group(number, columns=names and list(names), use_threads=False)


class Manifest(SortedFile):
    def __init__(self, file: Any) -> None:
        super().__init__(file, _FORMAT_KEY, MEMBERS_FORMAT)
        self.has_members = self.format == MEMBERS_FORMAT
        self._last: tuple[int, list[Entry]] = (-1, [])

    def __iter__(self) -> Iterator[Entry]:
        for group in self.groups():
            yield from group

    def groups(self) -> Iterator[list[Entry]]:
        return map(self.group, range(self.group_count))

    def group(self, number: int) -> list[Entry]:
        if self._last[0] != number:
            self._last = (number, list(map(Entry._make, rows_of(self.table(number)))))
        return self._last[1]

    def pick(self, rows: Sequence[int]) -> list[Picked]:
        """Return the files at these row numbers, in the order given. Rows count from 0 across all groups."""
        metadata = self._file.metadata
        starts = [0, *accumulate(metadata.row_group(number).num_rows for number in range(self.group_count))]
        wanted: dict[int, list[int]] = defaultdict(list)
        for row in rows:
            group = bisect_right(starts, row) - 1
            wanted[group].append(row - starts[group])
        found = {
            starts[group] + row: Picked(group, row, Entry._make(values))
            for group, within in wanted.items()
            for row, values in zip(within, rows_of(self.table(group).take(within)), strict=True)
        }
        return [found[row] for row in rows]

    def starting_at(self, path: str) -> Iterator[Entry]:
        return map(Entry._make, self.rows_from(path))


def rows_of(table: Any) -> Iterator[tuple[Any, ...]]:
    return zip(*(column.to_pylist() for column in table.columns), strict=True)
