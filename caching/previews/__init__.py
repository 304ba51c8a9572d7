"""A look at the start of a file. A `Window` bounds what is fetched, and a child process bounds memory and time."""

from collections.abc import Callable
from typing import Any, TypeVar

from caching import isolation
from caching.errors import Transient
from caching.previews import images, kinds
from caching.previews.base import OVER_LIMIT, NoPreview, Options, Preview
from caching.previews.window import LIMIT, Exhausted, Window
from caching.units import format_size

__all__ = ["NoPreview", "Options", "Preview", "Window", "picture", "preview"]

_POOL = isolation.Pool(2, wait_seconds=20)
T = TypeVar("T")


def preview(name: str, window: Window, options: Options) -> Preview:
    """What cannot be shown comes back with the reason as its note."""
    try:
        return _isolated(kinds.preview, window, kinds.first_read(name, window), name, options)
    except NoPreview as reason:
        return Preview("none", notes=[str(reason)])
    except Exhausted:
        return Preview(
            "none", notes=[f"A preview reads at most {format_size(LIMIT)}, which is too little for this file."]
        )


def picture(window: Window, edge: int) -> tuple[bytes, str]:
    """Its bytes and media type, at most `edge` pixels wide and high."""
    return _isolated(images.picture, window, window.size, edge)


def _isolated(function: Callable[..., T], window: Window, first_read: int, *arguments: Any) -> T:
    window.at(0, first_read)  # Now, so that a slow source keeps no child from other previews.
    try:
        return _POOL.call(_in_child, function, window.size, arguments, callback=window.at)
    except isolation.OverLimit:
        raise NoPreview(f"Showing it takes {OVER_LIMIT}. Download the file to see it.") from None
    except isolation.Busy:
        raise Transient("previews_busy", "Too many previews are being made. Try again soon.", retry_after=5) from None


def _in_child(read: Callable[[int, int], bytes], function: Callable[..., T], size: int, arguments: Any) -> T:
    return function(Window(size, lambda start, stop: read(start, stop - start)), *arguments)
