"""A version's folders and file types, so that browsing it costs the same at any size. See docs/formats.md."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, groupby, takewhile
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from caching.io.batches import batched
from caching.io.spill import scratch_db
from caching.manifests import search
from caching.manifests.manifest import ROW_GROUP, Entry, Manifest, SortedFile

FORMAT = 1
OTHER_TYPES = "*"
_FORMAT_KEY, _TYPES_KEY = b"warmset.outline", b"warmset.types"
_SCHEMA = pa.schema([("key", pa.string()), ("files", pa.int64()), ("bytes", pa.int64())])
_FOLDER, _RUN = "\0d", "\0f"  # These separate a folder's path from a name in it. No path contains a NUL.
_TYPES_COUNTED, _TYPES_KEPT = 1000, 50
_COMPRESSED = {"gz", "bz2", "xz", "zst"}


class Totals(NamedTuple):
    name: str
    files: int
    bytes: int


def write(file: Path, files: Iterable[tuple[str, int]]) -> None:
    """Write the folder index. `files` gives a manifest's paths and sizes, in manifest order."""
    counts: Counter[str] = Counter()
    sizes: Counter[str] = Counter()

    def tallied() -> Iterator[tuple[str, str, int]]:
        for path, size in files:
            cut = path.rfind("/") + 1
            kind = type_of(path[cut:])
            kind = kind if kind in counts or len(counts) < _TYPES_COUNTED else OTHER_TYPES
            counts[kind] += 1
            sizes[kind] += size
            yield path[:cut], path[cut:], size

    with scratch_db() as db:
        db.execute("CREATE TABLE rows (key PRIMARY KEY, files, bytes) WITHOUT ROWID")
        db.executemany("INSERT INTO rows VALUES (?, ?, ?)", ((k.encode(), n, size) for k, n, size in _rows(tallied())))
        types = largest([Totals(kind, counts[kind], sizes[kind]) for kind in counts], _TYPES_KEPT)
        schema = _SCHEMA.with_metadata({_FORMAT_KEY: str(FORMAT), _TYPES_KEY: json.dumps(types)})
        with pq.ParquetWriter(file, schema, compression="zstd", use_dictionary=False, write_page_checksum=True) as out:
            for group in batched(db.execute("SELECT * FROM rows ORDER BY key"), ROW_GROUP):
                out.write_table(pa.table(list(zip(*group, strict=True)), schema=schema))


def type_of(name: str) -> str:
    """Return a file's type, such as `jpg` or `csv.gz`, or "" if its extension does not look like one."""
    stem, _, ending = name.lower().rpartition(".")
    if not stem or len(ending) > 12 or not ending.isalnum() or ending.isdigit():
        return ""
    inner = type_of(stem) if ending in _COMPRESSED else ""
    return f"{inner}.{ending}" if inner and "." not in inner else ending


def largest(types: list[Totals], most: int) -> list[Totals]:
    """Return at most `most` types, largest first. If there are more, the last one sums up the rest."""
    ordered = sorted(types, key=lambda kind: (kind.name == OTHER_TYPES, -kind.bytes, -kind.files, kind.name))
    rest = ordered[most - 1 :]
    if len(rest) < 2:
        return ordered
    return [*ordered[: most - 1], Totals(OTHER_TYPES, sum(k.files for k in rest), sum(k.bytes for k in rest))]


class FolderIndex(SortedFile):
    """Reads a folder index.

    A `folder` argument is empty or ends with a slash. Results start after the name `after`, which may be empty.
    """

    def __init__(self, file: Any) -> None:
        super().__init__(file, _FORMAT_KEY, FORMAT)

    def types(self) -> list[Totals]:
        return [Totals(*row) for row in json.loads(self._metadata[_TYPES_KEY])]

    def subfolders(self, folder: str, after: str) -> Iterator[Totals]:
        """Return the totals of the folder's subfolders. Each name ends with a slash."""
        return self._named(folder + _FOLDER, after)

    def subfolders_backwards(self, folder: str, last: str) -> Iterator[str]:
        """Yield the subfolders' names in reverse, from `last` if it is given."""
        prefix = folder + _FOLDER
        return (
            key[len(prefix) :] for key in search.scan(self, prefix, None, last and f"{prefix}{last}\0", backwards=True)
        )

    def files(self, manifest: Manifest, folder: str, after: str) -> Iterator[Entry]:
        """Yield the files that are directly in the folder."""
        last = folder + after
        for start in chain([after + "\0"] if after else [], (run.name for run in self._named(folder + _RUN, after))):
            for entry in manifest.starting_at(max(folder + start, last + "\0" if last else "")):
                if not entry.path.startswith(folder) or "/" in entry.path[len(folder) :]:
                    break
                last = entry.path
                yield entry

    def _named(self, prefix: str, after: str) -> Iterator[Totals]:
        rows = takewhile(lambda row: row[0].startswith(prefix), self.rows_from(prefix + after + "\0"))
        return (Totals(key[len(prefix) :], files, size) for key, files, size in rows)


def _rows(files: Iterable[tuple[str, str, int]]) -> Iterator[tuple[str, int, int]]:
    """Yield an index row for each folder, and for each run of files that no subfolder interrupts."""
    open_folders: list[tuple[str, int, int]] = []  # Each with the running totals at its start.
    count = total = 0

    def close_all_but(folder: str) -> Iterator[tuple[str, int, int]]:
        while open_folders and not folder.startswith(open_folders[-1][0]):
            path, count_then, total_then = open_folders.pop()
            cut = path.rfind("/", 0, -1) + 1
            yield path[:cut] + _FOLDER + path[cut:], count - count_then, total - total_then

    for folder, run in groupby(files, lambda file: file[0]):
        yield from close_all_but(folder)
        end = len(open_folders[-1][0]) if open_folders else 0
        while end := folder.find("/", end) + 1:
            open_folders.append((folder[:end], count, total))
        first, count_then, total_then = "", count, total
        for _, name, size in run:
            first, count, total = first or name, count + 1, total + size
        yield folder + _RUN + first, count - count_then, total - total_then
    yield from close_all_but("")
