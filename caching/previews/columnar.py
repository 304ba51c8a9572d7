"""Previews of Parquet files."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from caching.previews import images
from caching.previews.base import COLUMNS, OVER_LIMIT, ROWS, NoPreview, Preview, cell
from caching.previews.ranged_file import LIMIT, RangedFile, ReadLimitExceeded
from caching.units import format_size

_MAX_UNPACKED_BYTES = 64 * 2**20
_MAX_PICTURES = 3 * ROWS


def parquet(file: RangedFile, offset: int = 0) -> Preview:
    """Preview rows from `offset` on. Buffered reads stop after those rows' pages, however large the row group."""
    try:
        reader = pq.ParquetFile(file, buffer_size=2**16, pre_buffer=False)
        fields = list(reader.schema_arrow)
    except (pa.ArrowException, OSError, ValueError) as error:
        if _is_out_of_memory(error):
            raise MemoryError from None
        raise NoPreview(f"It cannot be read as Parquet: {_cause(error)}") from None
    found = Preview("table", columns=[f.name for f in fields], total_rows=reader.metadata.num_rows)
    found.types = [cell(field.type) for field in fields]
    wanted = found.columns[:COLUMNS] if len(fields) > COLUMNS else None
    unpacked = 0
    try:
        for batch in _batches(reader, wanted, offset):
            _add_pictures(found, batch)
            found.rows += map(list, zip(*map(_cells, batch.columns), strict=True))
            unpacked += batch.nbytes
            if len(found.rows) >= ROWS or unpacked > _MAX_UNPACKED_BYTES:
                break
    except ReadLimitExceeded:
        found.notes.append(f"More rows would take more than the {format_size(LIMIT)} that a preview reads.")
    except (pa.ArrowException, OSError, ValueError, MemoryError) as error:
        if _is_out_of_memory(error):
            rows = "More rows" if found.rows else "Its rows"
            found.notes.append(f"{rows} would take {OVER_LIMIT}. Download the file to see them.")
        else:
            found.notes.append(f"Its rows cannot be read from here on: {_cause(error)}")
    del found.rows[ROWS:]
    found.whole = len(found.rows) == found.total_rows
    found.has_more = bool(found.rows) and offset + len(found.rows) < reader.metadata.num_rows
    return found.truncated()


def _batches(reader: Any, columns: list[str] | None, offset: int) -> Iterator[Any]:
    """Yield the rows from `offset` on. Earlier row groups are not read."""
    groups = list(range(reader.num_row_groups))
    while offset and groups and offset >= (rows := reader.metadata.row_group(groups[0]).num_rows):
        offset, groups = offset - rows, groups[1:]
    size = 10 if offset < 10_000 else 1000  # Only narrow rows are found that far into a group.
    for batch in reader.iter_batches(size, row_groups=groups, columns=columns, use_threads=False) if groups else ():
        if offset < len(batch):
            yield batch[offset:][:ROWS]
        offset = max(offset - len(batch), 0)


def _add_pictures(found: Preview, batch: Any) -> None:
    """Add a thumbnail for each cell that holds an image, as bytes or as Hugging Face's struct with `bytes`."""
    for at, column in enumerate(batch.columns):
        if pa.types.is_struct(column.type) and column.type.get_field_index("bytes") >= 0:
            column = column.field("bytes")
        for number, data in enumerate(column.to_pylist() if column.type in (pa.binary(), pa.large_binary()) else ()):
            if data and len(found.pictures) < _MAX_PICTURES and (url := images.embedded_thumbnail(data)):
                found.pictures[len(found.rows) + number, at] = url


def printable(column: Any) -> Any:
    """Return times and float32 as text. Python has no nanoseconds, and would show 0.1 as 0.10000000149."""
    return column.cast(pa.string()) if pa.types.is_temporal(column.type) or column.type == pa.float32() else column


def _cells(column: Any) -> list[str]:
    column = printable(column)
    try:
        return [cell(value) for value in column.to_pylist()]
    except (ValueError, OverflowError):
        return [cell(f"<{column.type}>")] * len(column)


def _is_out_of_memory(error: Exception) -> bool:
    """Return whether memory ran out. Parts of Arrow report that as damage to the file."""
    return isinstance(error, MemoryError) or "bad_alloc" in str(error)


def _cause(error: Exception) -> str:
    return cell(str(error).partition("\n")[0])
