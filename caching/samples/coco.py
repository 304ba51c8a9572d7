"""A COCO annotation file as a table with a row for each image. Its column `category` lists the image's annotations."""

import json
import re
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, Any

from caching.samples.table import MAX_RECORD_CHARACTERS, TableRow, cells_of
from caching.samples.text_tables import TextTable, verbatim_decoder
from caching.units import count

CATEGORY = "category"
_CHUNK = 2**18
_SPACE = re.compile(r"\s*")


class _JsonReader:
    """Reads a JSON object whose members are long lists, one item at a time."""

    def __init__(self, stream: IO[str]) -> None:
        self._stream, self._decoder = stream, verbatim_decoder()
        self._text, self._position = "", 0

    def members(self) -> Iterator[tuple[str, str]]:
        """Yield each key, decoded and as written. The caller reads its `value` or its `items` before the next."""
        for _ in self._sequence("{", "}"):
            key = self.value()
            self._take(":")
            yield key
        if self.next_character():
            raise ValueError("text follows the object")

    def items(self) -> Iterator[tuple[Any, str]]:
        return (self.value() for _ in self._sequence("[", "]"))

    def value(self) -> tuple[Any, str]:
        """Return the next value, decoded and as written."""
        self.next_character()
        while True:
            try:
                value, end = self._decoder.raw_decode(self._text, self._position)
            except json.JSONDecodeError as error:
                if len(self._text) - self._position > MAX_RECORD_CHARACTERS or not self._read_more():
                    raise ValueError(f"it is not JSON near {self._text[error.pos :][:30]!r}") from None
                continue
            if end + 2 < len(self._text) or not self._read_more():  # A number may go on in the next chunk.
                written, self._position = self._text[self._position : end], end
                return value, written

    def next_character(self) -> str:
        while True:
            self._position = _SPACE.match(self._text, self._position).end()  # type: ignore[union-attr]
            if self._position < len(self._text) or not self._read_more():
                return self._text[self._position : self._position + 1]

    def _sequence(self, opening: str, closing: str) -> Iterator[None]:
        self._take(opening)
        if self.next_character() != closing:
            yield
            while self.next_character() == ",":
                self._take(",")
                yield
        self._take(closing)

    def _take(self, character: str) -> None:
        if self.next_character() != character:
            raise ValueError(f"{character} is expected before {self._text[self._position :][:30]!r}")
        self._position += 1

    def _read_more(self) -> bool:
        if more := self._stream.read(max(_CHUNK, len(self._text) - self._position)):
            self._text, self._position = self._text[self._position :] + more, 0
        return bool(more)


class CocoTable(TextTable):
    place_name = "image"

    def __init__(self, file: Path, path: str, db: sqlite3.Connection) -> None:
        super().__init__(file, path)
        self._db = db
        db.executescript("""
            CREATE TABLE coco_images (number INTEGER PRIMARY KEY, id UNIQUE, written);
            CREATE TABLE coco_labels (image, category, PRIMARY KEY (image, category)) WITHOUT ROWID;
            CREATE TABLE coco_categories (id PRIMARY KEY, name);
            CREATE TABLE coco_kept (id PRIMARY KEY) WITHOUT ROWID;
        """)
        with self._reading() as reader:
            for key, _ in reader.members():
                if reader.next_character() == "[":
                    self._record(key, reader.items())
                else:
                    reader.value()
        keys = {key: None for _, _, image in islice(self._images(), 1000) for key in image}
        if not keys:
            raise self._not_coco("it lists no images")
        self.columns = list(keys | {CATEGORY: None})
        query = "SELECT count(DISTINCT image) FROM coco_labels WHERE image NOT IN (SELECT id FROM coco_images)"
        if unlisted := db.execute(query).fetchone()[0]:
            self.notes.append(
                f"{path} has annotations of {count(unlisted, 'image')} that it does not list. They are left out."
            )

    def rows(self, columns: Sequence[str]) -> Iterator[TableRow]:
        names = (
            "SELECT coalesce(name, category) FROM coco_labels LEFT JOIN coco_categories ON id = category "
            "WHERE image = ? ORDER BY 1"
        )
        for number, image_id, image in self._images():
            if CATEGORY in columns and CATEGORY not in image:
                image[CATEGORY] = [name for (name,) in self._db.execute(names, (image_id,))]
            yield TableRow(number + 1, {name: cells_of(image.get(name)) for name in columns})

    def write(self, target: Path, kept: Iterable[int]) -> None:
        self._db.execute("DELETE FROM coco_kept")
        self._db.executemany("INSERT INTO coco_kept SELECT id FROM coco_images WHERE number = ?", zip(kept))
        with self._reading() as reader, self._open(target, "w") as out:
            for position, (key, written_key) in enumerate(reader.members()):
                out.write(f"{',' if position else '{'}\n{written_key}: ")
                if reader.next_character() != "[":
                    out.write(reader.value()[1])
                    continue
                out.write("[")
                items = (written for item, written in reader.items() if self._is_kept(key, item))
                out.writelines(f"{',' if number else ''}\n{written}" for number, written in enumerate(items))
                out.write("\n]")
            out.write("\n}\n")

    def _is_kept(self, key: str, item: Any) -> bool:
        field = {"images": "id", "annotations": "image_id"}.get(key)
        query = "SELECT 1 FROM coco_kept WHERE id = ?"
        return not field or bool(self._db.execute(query, (_field(item, field),)).fetchone())

    def _record(self, key: str, items: Iterator[tuple[Any, str]]) -> None:
        for number, (item, written) in enumerate(items):
            if key == "images":
                row = (number, _field(item, "id"), written.encode(errors="surrogatepass"))
                if not self._db.execute("INSERT OR IGNORE INTO coco_images VALUES (?, ?, ?)", row).rowcount:
                    raise ValueError(f"two images have the id {row[1]}")
            elif key == "annotations":
                label = (_field(item, "image_id"), "".join(cells_of(item.get("category_id"))))
                self._db.execute("INSERT OR IGNORE INTO coco_labels VALUES (?, ?)", label)
            elif key == "categories":
                category = (_field(item, "id"), "".join(cells_of(item.get("name"))) or None)
                self._db.execute("INSERT OR IGNORE INTO coco_categories VALUES (?, ?)", category)

    def _images(self) -> Iterator[tuple[int, str, dict[str, Any]]]:
        decoder = verbatim_decoder()
        for number, image_id, written in self._db.execute("SELECT * FROM coco_images ORDER BY number"):
            yield number, image_id, decoder.decode(written.decode(errors="surrogatepass"))

    @contextmanager
    def _reading(self) -> Iterator[_JsonReader]:
        try:
            with self._open(self.file) as stream:
                yield _JsonReader(stream)
        except (ValueError, RecursionError) as error:
            raise self._not_coco(str(error)) from None

    def _not_coco(self, cause: str) -> Exception:
        return self.error(
            f"A .json table is a COCO file, with `images` and `annotations`, but {cause}. For a list of records, use "
            "JSON Lines, named .jsonl."
        )


def _field(item: Any, name: str) -> str:
    if not isinstance(item, dict) or item.get(name) is None:
        raise ValueError(f"an item has no `{name}`")
    return "".join(cells_of(item[name]))
