"""A look at the start of a file. Each kind reads through a `Window`, which bounds what is fetched."""

import zlib

from caching.outline import type_of
from caching.previews import archives, columnar, images, tables, text
from caching.previews.base import NoPreview, Options, Preview
from caching.previews.window import LIMIT, Exhausted, Window
from caching.units import format_size

__all__ = ["NoPreview", "Options", "Preview", "Window", "preview"]

_HEAD = 2**20
_TABLES = {"csv": tables.delimited, "tsv": tables.delimited, "jsonl": tables.json_lines, "ndjson": tables.json_lines}


def preview(name: str, window: Window, options: Options) -> Preview:
    """What cannot be shown comes back with the reason as its note."""
    try:
        return _preview(type_of(name), window, options)
    except NoPreview as reason:
        return Preview("none", notes=[str(reason)])
    except Exhausted:
        return Preview(
            "none", notes=[f"A preview reads at most {format_size(LIMIT)}, which is too little for this file."]
        )


def _preview(kind: str, window: Window, options: Options) -> Preview:
    if not window.size:
        raise NoPreview("The file is empty.")
    magic = window.at(0, 512)
    if magic.startswith(b"PAR1") or kind == "parquet":
        return columnar.parquet(window)
    if kind in ("tar", "tar.gz", "tgz") or magic[257:262] == b"ustar":
        return archives.tar(window)
    if kind in images.TYPES or images.media_type(magic):
        return images.describe(window)
    if magic.startswith(b"\x1f\x8b"):
        head, whole = _gunzipped(window)
    else:
        head, whole = window.at(0, _HEAD), window.size <= _HEAD
    decoded = text.decode(head, whole, options.encoding)
    show = _TABLES.get(kind.removesuffix(".gz"), tables.delimited if options.delimiter else None)
    return show(decoded, options) if show and not options.as_text else text.plain(decoded)


def _gunzipped(window: Window) -> tuple[bytes, bool]:
    unpacker = zlib.decompressobj(wbits=31)
    try:
        head = unpacker.decompress(window.at(0, _HEAD), _HEAD)
    except zlib.error:
        raise NoPreview("It begins like a gzip file, but is damaged.") from None
    return head, unpacker.eof and not unpacker.unused_data and window.size <= _HEAD
