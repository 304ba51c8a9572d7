"""Pictures. Only raster formats count: an SVG can hold a script, and is shown as the text that it is."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from caching.previews.base import NoPreview, Preview
from caching.previews.window import LIMIT, Exhausted, Window

TYPES = {"png", "jpg", "jpeg", "gif", "webp", "bmp", "tif", "tiff", "ppm", "pgm", "pbm"}
_DECODERS = ["PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF", "PPM"]
_MOST_PIXELS = 50_000_000
_MAGIC = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
}


def media_type(head: bytes) -> str | None:
    """For the formats that every browser shows."""
    return next((name for name, magic in _MAGIC.items() if re.match(magic, head, re.DOTALL)), None)


def describe(window: Window) -> Preview:
    with _opened(window) as image:
        return Preview("image", text=f"{image.format}, {image.width:,} by {image.height:,} pixels, {image.mode}")


def picture(window: Window, edge: int) -> tuple[bytes, str]:
    """Its bytes and media type, at most `edge` pixels wide and high."""
    from PIL import ImageOps

    with _opened(window) as image:
        deep = image.mode.startswith(("I", "F"))
        if max(image.size) <= edge and window.size <= edge**2 and not deep and (kind := media_type(window.at(0, 16))):
            return window.at(0, window.size), kind
        image.draft("RGB", (edge, edge))
        ImageOps.exif_transpose(image, in_place=True)
        size = image.size
        small = _shrunk(_stretched(image) if deep else image, edge)
        kind = "PNG" if small.mode == "RGBA" or small.size == size else "JPEG"
        small.save(packed := io.BytesIO(), kind)
        return packed.getvalue(), f"image/{kind.lower()}"


def _stretched(image: Any) -> Any:
    """Depth maps and scans use a small part of their range, and would look black."""
    low, high = (image := _converted(image, "F")).getextrema()
    scaled = image.point(lambda value: (value - low) * (255 / ((high - low) or 1)))
    image.close()
    return _converted(scaled, "L")


def _shrunk(image: Any, edge: int) -> Any:
    mode = "RGBA" if image.has_transparency_data else "RGB"
    image = _converted(image, mode)
    if max(image.size) > edge:
        # Pillow scales with premultiplied alpha, and would keep both copies meanwhile.
        image = _converted(image, mode.replace("A", "a"))
        image.thumbnail((edge, edge))
    return _converted(image, mode)


def _converted(image: Any, mode: str) -> Any:
    """It frees the original: one copy of the largest picture is 200 MB, and three would pass the memory limit."""
    if image.mode == mode:
        return image
    converted = image.convert(mode)
    image.close()
    return converted


@contextmanager
def _opened(window: Window) -> Iterator[Any]:
    from PIL import Image

    if window.size > LIMIT:
        raise Exhausted
    data = window.at(0, window.size)
    try:
        with Image.open(io.BytesIO(data), formats=_DECODERS) as image:
            if image.width * image.height > _MOST_PIXELS:
                raise Image.DecompressionBombError
            yield image
    except Image.DecompressionBombError:
        raise NoPreview(f"It has more than {_MOST_PIXELS:,} pixels, which is too many to show.") from None
    except (OSError, ValueError, SyntaxError, EOFError, TypeError):
        raise NoPreview("It is named like an image, but cannot be read as one.") from None
