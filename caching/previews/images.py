"""Previews of raster images. An SVG can contain a script, so it is shown as text instead."""

import base64
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from caching.previews.base import NoPreview, Preview
from caching.previews.ranged_file import LIMIT, RangedFile, ReadLimitExceeded

TYPES = {"png", "jpg", "jpeg", "gif", "webp", "bmp", "tif", "tiff", "ppm", "pgm", "pbm"}
_DECODERS = ["PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF", "PPM"]
_MAX_PIXELS = 50_000_000
_EMBEDDED_EDGE, _MAX_EMBEDDED_PIXELS = 112, 2_500_000  # A JPEG may be larger, since it is decoded at a small scale.
_MAGIC = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
}


def media_type(head: bytes) -> str | None:
    """Return the media type if `head` starts an image in a format that every browser shows, and otherwise None."""
    return next((name for name, magic in _MAGIC.items() if re.match(magic, head, re.DOTALL)), None)


def describe(file: RangedFile) -> Preview:
    with _opened(file) as image:
        return Preview("image", text=f"{image.format}, {image.width:,} by {image.height:,} pixels, {image.mode}")


def picture(file: RangedFile, edge: int) -> tuple[bytes, str]:
    """Return the bytes and media type of the image, scaled to at most `edge` pixels wide and high."""
    from PIL import ImageOps

    with _opened(file) as image:
        high_depth = image.mode.startswith(("I", "F"))
        if max(image.size) <= edge and file.size <= edge**2 and not high_depth and (kind := media_type(file.at(0, 16))):
            return file.at(0, file.size), kind
        image.draft("RGB", (edge, edge))
        ImageOps.exif_transpose(image, in_place=True)
        size = image.size
        small = _thumbnail(_stretch_contrast(image) if high_depth else image, edge)
        kind = "PNG" if small.mode == "RGBA" or small.size == size else "JPEG"
        small.save(packed := io.BytesIO(), kind)
        return packed.getvalue(), f"image/{kind.lower()}"


def embedded_thumbnail(data: bytes) -> str | None:
    """Return a small picture as a data URL, or None if `data` is no image, or too large to be one of many."""
    with suppress(NoPreview, ReadLimitExceeded):
        if media_type(data[:16]):
            file = RangedFile(len(data), lambda start, stop: data[start:stop])
            with _opened(file) as image:
                if image.width * image.height > _MAX_EMBEDDED_PIXELS * (16 if image.format == "JPEG" else 1):
                    return None
            small, kind = picture(file, _EMBEDDED_EDGE)
            return f"data:{kind};base64,{base64.b64encode(small).decode()}"
    return None


def _stretch_contrast(image: Any) -> Any:
    """Scale the values to 0-255. Depth maps and scans use a small part of their range, and would look black."""
    low, high = (image := _converted(image, "F")).getextrema()
    scaled = image.point(lambda value: (value - low) * (255 / ((high - low) or 1)))
    image.close()
    return _converted(scaled, "L")


def _thumbnail(image: Any, edge: int) -> Any:
    mode = "RGBA" if image.has_transparency_data else "RGB"
    image = _converted(image, mode)
    if max(image.size) > edge:
        # Pillow scales with premultiplied alpha, and would keep both copies meanwhile.
        image = _converted(image, mode.replace("A", "a"))
        image.thumbnail((edge, edge))
    return _converted(image, mode)


def _converted(image: Any, mode: str) -> Any:
    """Convert the image and free the original. The largest takes 200 MB, so three copies would exceed the limit."""
    if image.mode == mode:
        return image
    converted = image.convert(mode)
    image.close()
    return converted


@contextmanager
def _opened(file: RangedFile) -> Iterator[Any]:
    from PIL import Image

    if file.size > LIMIT:
        raise ReadLimitExceeded
    data = file.at(0, file.size)
    try:
        with Image.open(io.BytesIO(data), formats=_DECODERS) as image:
            if image.width * image.height > _MAX_PIXELS:
                raise Image.DecompressionBombError
            yield image
    except Image.DecompressionBombError:
        raise NoPreview(f"It has more than {_MAX_PIXELS:,} pixels, which is too many to show.") from None
    except (OSError, ValueError, SyntaxError, EOFError, TypeError):
        raise NoPreview("It is named like an image, but cannot be read as one.") from None
