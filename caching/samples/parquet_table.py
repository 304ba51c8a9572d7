"""Parquet tables. The rows are written back with the same schema."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from caching import activity
from caching.previews.columnar import printable
from caching.samples.table import Cells, Table, TableRow, cells_of

_BATCH_BYTES = 16 * 2**20
_MOST_BATCH_ROWS = 2**14


class ParquetTable(Table):
    def __init__(self, file: Path, path: str) -> None:
        super().__init__(file, path)
        with self._reading() as reader:
            self.columns = list(reader.schema_arrow.names)

    def rows(self, columns: Sequence[str]) -> Iterator[TableRow]:
        number = 0
        with self._reading() as reader:
            for batch in _batches(reader, list(columns)):
                values = {name: _cells(batch.column(name)) for name in columns}
                for at in range(len(batch)):
                    yield TableRow(number := number + 1, {name: cells[at] for name, cells in values.items()})

    def write(self, target: Path, kept: Iterable[int]) -> None:
        numbers, start = iter(kept), 0
        wanted = next(numbers, None)
        with self._reading() as reader:
            schema = reader.schema_arrow
        with pq.ParquetWriter(target, schema, compression="zstd") as writer:
            for batch in self._whole_batches():
                taken = []
                while wanted is not None and wanted < start + len(batch):
                    taken.append(wanted - start)
                    wanted = next(numbers, None)
                if taken:
                    writer.write_batch(_only(batch, taken))
                start += len(batch)

    def _whole_batches(self) -> Iterator[Any]:
        with self._reading() as reader:
            yield from _batches(reader, None)

    @contextmanager
    def _reading(self) -> Iterator[Any]:
        try:
            # Spark's INT96 times would be read as nanoseconds, which wrap around after the year 2262.
            options = {"buffer_size": 2**20, "pre_buffer": False, "coerce_int96_timestamp_unit": "us"}
            with pq.ParquetFile(self.file, **options) as reader:
                yield reader
        except (pa.ArrowException, OSError, KeyError) as error:
            raise self.error(f"It cannot be read as Parquet: {str(error).splitlines()[0][:200]}") from None


def _batches(reader: Any, columns: list[str] | None) -> Iterator[Any]:
    """Yield batches of about `_BATCH_BYTES`, however wide the rows are."""
    groups = map(reader.metadata.row_group, range(reader.num_row_groups))
    widest = max((group.total_byte_size // max(group.num_rows, 1) for group in groups), default=0)
    rows = max(1, min(_MOST_BATCH_ROWS, _BATCH_BYTES // max(widest, 1)))
    for batch in reader.iter_batches(rows, columns=columns, use_threads=False):
        activity.report()
        yield batch


def _only(batch: Any, numbers: list[int]) -> Any:
    """Return these rows of the batch, with nothing of the others."""
    try:
        rows = batch.take(numbers)
    except pa.ArrowNotImplementedError:  # As for string views.
        rows = pa.concat_batches([batch.slice(number, 1) for number in numbers])
    return pa.record_batch(list(map(_without_unused_categories, rows.columns)), schema=batch.schema)


def _without_unused_categories(column: Any) -> Any:
    """A categorical column lists all its values, such as every patient. An ordered one is a scale, and stays whole."""
    if column.type.num_fields:  # A struct, a map or a list, which may hold one.
        is_struct = pa.types.is_struct(column.type)
        children = map(column.field, range(column.type.num_fields)) if is_struct else [column.values]
        buffers, trimmed = column.buffers()[: column.type.num_buffers], list(map(_without_unused_categories, children))
        return pa.Array.from_buffers(column.type, len(column), buffers, children=trimmed)
    if not pa.types.is_dictionary(column.type) or column.type.ordered:
        return column
    used = pc.unique(column.indices).drop_null().sort()
    indices = pc.index_in(column.indices, used).cast(column.type.index_type)
    return pa.DictionaryArray.from_arrays(indices, column.dictionary.take(used))


def _cells(column: Any) -> list[Cells]:
    return [cells_of(value) for value in printable(column).to_pylist()]
