"""Which kind of preview a file gets, by its name and its first bytes."""

import zlib
from collections.abc import Callable

from caching.manifests.folder_index import type_of
from caching.previews import archives, columnar, images, tables, text
from caching.previews.base import ROWS, NoPreview, Options, Preview
from caching.previews.ranged_file import LIMIT, RangedFile
from caching.units import format_size

_HEAD_BYTES = 2**20
_TABLES = {"csv": tables.delimited, "tsv": tables.delimited, "jsonl": tables.json_lines, "ndjson": tables.json_lines}


def preview(file: RangedFile, name: str, options: Options) -> Preview:
    if not file.size:
        raise NoPreview("The file is empty.")
    if (binary := _binary_kind(name, file)) is columnar.parquet:
        return columnar.parquet(file, options.offset)
    if binary:
        return binary(file)
    show = _TABLES.get(type_of(name).removesuffix(".gz"), tables.delimited if options.delimiter else None)
    if not show or options.as_text:
        return text.plain(_head(file, _HEAD_BYTES, options))
    for size in (_HEAD_BYTES, 4 * _HEAD_BYTES, LIMIT) if options.offset else (_HEAD_BYTES,):
        found = show(decoded := _head(file, size, options), options)
        if not options.offset or decoded.whole or len(found.rows) == ROWS:
            return found
    found.has_more = False
    found.notes.append(f"Later rows lie beyond the {format_size(LIMIT)} that a preview reads. Download the file.")
    return found


def _head(file: RangedFile, size: int, options: Options) -> text.Decoded:
    head, whole = _gunzipped(file, size) if file.at(0, 2) == b"\x1f\x8b" else (file.at(0, size), file.size <= size)
    return text.decode(head, whole, options.encoding)


def first_read(name: str, file: RangedFile) -> int:
    """Return how many bytes from the start of the file its preview is sure to need."""
    binary = _binary_kind(name, file)
    return file.size if binary is images.describe else 0 if binary else _HEAD_BYTES


def _binary_kind(name: str, file: RangedFile) -> Callable[[RangedFile], Preview] | None:
    kind, magic = type_of(name), file.at(0, 512)
    if magic.startswith(b"PAR1") or kind == "parquet":
        return columnar.parquet
    if kind in ("tar", "tar.gz", "tgz") or magic[257:262] == b"ustar":
        return archives.tar
    return images.describe if kind in images.TYPES or images.media_type(magic) else None


def _gunzipped(file: RangedFile, size: int) -> tuple[bytes, bool]:
    unpacker = zlib.decompressobj(wbits=31)
    try:
        head = unpacker.decompress(file.at(0, size), size)
    except zlib.error:
        raise NoPreview("It begins like a gzip file, but is damaged.") from None
    return head, unpacker.eof and not unpacker.unused_data and file.size <= size
