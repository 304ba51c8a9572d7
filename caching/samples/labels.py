"""Finding the rows of a few files, to show as their labels. It runs in a child process, as a preview does."""

import posixpath
from collections.abc import Sequence
from pathlib import Path

from caching.errors import WarmsetError
from caching.previews.base import cell
from caching.samples.samples import LABEL_COLUMNS, open_flat_table

_MOST_COLUMNS = 30


def rows_naming(file: Path, table_path: str, paths: Sequence[str]) -> dict[str, dict[str, str]]:
    """Return, for each of `paths` that a row names, the first such row's other values, the likeliest label first."""
    beside = posixpath.dirname(table_path)
    names = {posixpath.basename(path): path for path in paths}
    names |= {name: path for path in paths for name in (path, posixpath.relpath(path, beside or "."))}
    found: dict[str, dict[str, str]] = {}
    try:
        table = open_flat_table(file, table_path)
        columns = [name for name in table.columns[:_MOST_COLUMNS] if name and table.columns.count(name) == 1]
        if ids := next(filter(None, map(table.column, ("id", "image_id"))), None):
            stems = {posixpath.splitext(name)[0]: path for name, path in names.items()}
        columns.sort(key=lambda name: name.lower() not in (*LABEL_COLUMNS, "caption", "text"))
        for row in table.rows(columns):
            for column, cells in row.cells.items():
                name = "".join(cells[:1]).strip().replace("\\", "/").removeprefix("./")
                if path := names.get(name) or (column == ids and stems.get(name)):
                    others = {cell(key): cell(", ".join(values)) for key, values in row.cells.items() if key != column}
                    found.setdefault(path, others)
            if len(found) == len(paths):
                break
    except WarmsetError:
        pass  # The rows before a damaged one still count.
    return found
