"""Warnings for a draw that took no notice of which files belong together."""

import re
import sqlite3
from collections.abc import Iterable, Iterator

from caching.errors import quoted
from caching.manifests.manifest import Entry
from caching.samples.pairs import name_key, stem_key
from caching.units import count

_TABLE = re.compile(
    r"\.(?:csv|tsv|jsonl|ndjson|parquet)$|(?:annotation|instances|coco|labels).*\.json$"
    r"|(?:^|/)(?:train|val|valid|trainval|test)\.txt$",
    re.IGNORECASE,
)
_MEDIA = re.compile(
    r"\.(?:jpe?g|png|gif|webp|bmp|tiff?|p[bgp]m|jp2|heic|avif|exr|svg|pdf|wav|flac|mp[34]|og[ga]|opus|aac|m4[av]|aiff?"
    r"|mov|webm|avi|mkv|mpe?g|dcm|nii(?:\.gz)?|nrrd|mha|svs|edf|ply|pcd|la[sz]|obj|stl)$",
    re.IGNORECASE,
)
_ABOUT = re.compile(r"(?:readme|licen[sc]e|classes|data(?:set)?\.ya?ml)[^/]*", re.I)
_MOST_TABLES = 20  # More tables than this are the data, and not its labels.


class Separation:
    """Notes which files took part in a draw, and where each went."""

    def __init__(self, db: sqlite3.Connection, pair_by: str = "") -> None:
        self._db, self._pair_by = db, pair_by
        self._tables: list[str] = []
        self._about: list[str] = []
        self._others = 0
        db.execute("CREATE TABLE drawn_files (path PRIMARY KEY, name, stem, ending, side) WITHOUT ROWID")

    def note(self, paths: Iterable[str]) -> None:
        """Note the files that take part."""
        self._db.executemany("INSERT INTO drawn_files VALUES (?, ?, ?, ?, -1)", map(self._row_of, paths))

    def _row_of(self, path: str) -> tuple[str, ...]:
        if _TABLE.search(path):
            self._tables += [path] * (len(self._tables) <= _MOST_TABLES)
        elif _ABOUT.fullmatch(path):
            self._about += [path] * (len(self._about) < 3)
        else:
            self._others += 1
        return path, name_key(path), stem_key(path), path.rpartition(".")[2].lower()

    def going_to(self, side: int, entries: Iterable[Entry]) -> Iterator[Entry]:
        for entry in entries:
            self._db.execute("UPDATE drawn_files SET side = ? WHERE path = ?", (side, entry.path))
            yield entry

    def warnings(self, *, has_table: bool = False, is_split: bool = False) -> list[str]:
        found = [] if self._pair_by == "name" else self._separated_pairs()
        if not has_table and len(self._tables) <= _MOST_TABLES and self._others > len(self._tables):
            found += self._unfiltered_tables()
        if is_split and self._about:
            found.append(
                f"Only one side has {', '.join(map(quoted, self._about))}. To give a file to all, use --shared."
            )
        return found

    def _unfiltered_tables(self) -> list[str]:
        if not (tables := [path for path in self._tables if not self._labels_one_sample(path)]):
            return []
        names = ", ".join(map(quoted, tables[:3])) + ", ..." * (len(tables) > 3)
        return [
            f"{names} may hold labels, but was drawn like any file: one side has all its rows, and the others "
            f"none. To give each side its own rows, use --table {quoted(tables[0])}."
        ]

    def _labels_one_sample(self, table: str) -> bool:
        """Return whether the table is paired with a picture, a recording or the like."""
        partners = self._db.execute("SELECT path FROM drawn_files WHERE stem = ?", (stem_key(table),))
        return any(_MEDIA.search(path) for (path,) in partners.fetchall())

    def _separated_pairs(self) -> list[str]:
        pairs = (
            "SELECT min(path) AS a, max(path) AS b, min(side) AS low, max(side) AS high, name, "
            "min(ending) || ' ' || max(ending) AS endings FROM drawn_files GROUP BY stem"
        )
        if self._pair_by:  # Samples of one name are likely one sample if they consist of different types of file.
            apart = "HAVING min(low) < max(high) AND count(DISTINCT endings) > 1"
            pairs = f"SELECT min(a) AS a, max(b) AS b FROM ({pairs}) GROUP BY name {apart}"
        else:
            pairs += " HAVING low < high"
        first = self._db.execute(f"SELECT a, b, count(*) OVER () FROM ({pairs}) LIMIT 1").fetchone()
        if not first:
            return []
        return [
            f"This separates the files of {count(first[2], 'sample')}, such as {quoted(first[0])} and "
            f"{quoted(first[1])}. To keep them together, use --pair-by {'name' if self._pair_by else 'stem'}."
        ]
