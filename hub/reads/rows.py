"""Reading whole tables for pages: the rows that changed, and the labels of pictures. Preview limits apply."""

import posixpath
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

from caching import previews
from caching.errors import WarmsetError, quoted
from caching.io.spill import scratch_folder
from caching.manifests.paths import parents
from caching.previews.ranged_file import LIMIT
from caching.samples import labels, row_diff
from caching.samples.row_diff import RowDiff
from caching.units import format_size
from hub import storage
from hub.errors import NotFound
from hub.models import Version
from hub.reads import datasets
from hub.reads.files import File

_LIKELY_NAMES = [f"{stem}.{ending}" for stem in ("metadata", "labels") for ending in ("csv", "jsonl", "parquet")]
_MOST_TABLES = 3


def changed_rows(old: Version, new: Version, path: str, key: str = "") -> RowDiff:
    """Compare a table of two versions. If that cannot be done, the result's `problem` says why."""
    files = File(old, path), File(new, path)
    if not datasets.is_table(path):
        raise WarmsetError(
            "invalid_table",
            f"{quoted(path)} is not a table. Rows are compared in {', '.join(datasets.TABLE_TYPES)} files.",
        )
    if max(file.entry.size for file in files) > LIMIT:
        return RowDiff(path, problem=f"It is larger than the {format_size(LIMIT)} that a preview reads.")
    with _copied(files[0]) as before, _copied(files[1]) as after:
        try:
            return previews.isolated(row_diff.compare, before, after, path, key)
        except previews.NoPreview as reason:
            return RowDiff(path, problem=str(reason))


def labels_of(version: Version, paths: Sequence[str]) -> dict[str, dict[str, str]]:
    """Return the row of each of these files that has one, from the nearest table at or above it."""
    found: dict[str, dict[str, str]] = {}
    left = list(paths)
    for _ in range(_MOST_TABLES):
        folder, labelled = _from_nearest_table(version, left) if left else ("", {})
        found |= labelled
        left = [path for path in left if not path.startswith(folder)]
    return found


def _from_nearest_table(version: Version, paths: list[str]) -> tuple[str, dict[str, dict[str, str]]]:
    """Return the folder of the nearest table above the first file that has rows for these files, and the rows."""
    for table in islice(_tables_above(version, paths[0]), _MOST_TABLES):
        folder = table.entry.path.removesuffix(table.name)
        if labelled := _rows_naming(table, [path for path in paths if path.startswith(folder)]):
            return folder, labelled
    return "", {}


def _rows_naming(table: File, paths: list[str]) -> dict[str, dict[str, str]]:
    with suppress(previews.NoPreview, WarmsetError), _copied(table) as copy:
        return previews.isolated(labels.rows_naming, copy, table.entry.path, paths)
    return {}


def table_beside(version: Version, folder: str = "") -> str | None:
    """Return the path of the table that is likeliest to describe a folder's files."""
    return next((file.entry.path for file in _tables_in(version, folder)), None)


def files_named(version: Version, table: str, names: Sequence[str]) -> dict[str, str]:
    """Return the path of each of these cells that names a file, from the table's folder or the version's top."""
    found = {}
    places = {
        posixpath.normpath(posixpath.join(top, name)): name for name in names for top in ("", posixpath.dirname(table))
    }
    with storage.open_manifest(version.current_manifest) as manifest:
        for path in sorted(places):
            if (entry := next(manifest.starting_at(path), None)) and entry.path == path:
                found[places[path]] = path
    return found


def _tables_above(version: Version, path: str) -> Iterator[File]:
    folders = ["", *(f"{folder}/" for folder in parents(path))][::-1][:6]
    return (file for folder in folders for file in _tables_in(version, folder) if file.entry.size <= LIMIT)


def _tables_in(version: Version, folder: str) -> Iterator[File]:
    """Yield the tables with the usual names, and those among the folder's first files."""
    listed = datasets.first_files(version, folder, 100)
    likely = sorted(files_named(version, folder + "x", _LIKELY_NAMES).values(), key=lambda path: "metadata" not in path)
    own = [path for path in likely if posixpath.dirname(path) == folder.rstrip("/")]
    for path in list(dict.fromkeys([*own, *filter(datasets.is_table, listed)]))[:_MOST_TABLES]:
        with suppress(NotFound):
            yield File(version, path)


@contextmanager
def _copied(file: File) -> Iterator[Path]:
    with scratch_folder() as folder:
        file.save(copy := folder / "table")
        yield copy
