"""Finding the rows of a few files, to show as their labels. It runs in a child process, as a preview does."""

import posixpath
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from caching.errors import WarmsetError
from caching.previews.base import cell
from caching.samples.matching import side_words
from caching.samples.samples import LABEL_COLUMNS, open_flat_table

_MOST_COLUMNS = 30


def rows_naming(file: Path, table_path: str, paths: Sequence[str]) -> dict[str, dict[str, str]]:
    """Return, for each of `paths` that a row names, the first such row's other values, the likeliest label first."""
    names = _names_of(paths, table_path)
    stems = {posixpath.splitext(name)[0]: path for name, path in names.items()}
    endings = tuple(filter(None, {posixpath.splitext(path)[1] for path in paths}))
    found: dict[str, dict[str, str]] = {}
    try:
        table = open_flat_table(file, table_path)
        columns = [name for name in table.unique_columns(_MOST_COLUMNS) if name]
        ids = next(filter(None, map(table.column, ("id", "image_id"))), None)
        columns.sort(key=lambda name: name.lower() not in (*LABEL_COLUMNS, "caption", "text"))
        for row in table.rows(columns):
            values = {
                column: "".join(cells[:1]).strip().replace("\\", "/").removeprefix("./")
                for column, cells in row.cells.items()
            }
            names_files = any(value.endswith(endings) for value in values.values())  # Then its id is no file's name.
            for column, name in values.items():
                if path := names.get(name) or (column == ids and not names_files and stems.get(name)):
                    others = {cell(key): cell(", ".join(cells)) for key, cells in row.cells.items() if key != column}
                    found.setdefault(path, others)
            if len(found) == len(paths):
                break
    except WarmsetError:
        pass  # The rows before a damaged one still count.
    return found


def _names_of(paths: Sequence[str], table_path: str) -> dict[str, str]:
    """Return the path for each name that the table may use. A name without a folder must not fit another file."""
    beside, sides = posixpath.dirname(table_path), side_words(posixpath.basename(table_path))
    fitting = [path for path in paths if not sides or not (own := side_words(posixpath.dirname(path))) or sides & own]
    namesakes = Counter(map(posixpath.basename, fitting))
    bare = {name: path for path in fitting if namesakes[name := posixpath.basename(path)] == 1}
    return bare | {name: path for path in paths for name in (path, posixpath.relpath(path, beside or "."))}
