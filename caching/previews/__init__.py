"""Previews of files. A `RangedFile` limits what is fetched, and a child process limits memory and time."""

from collections.abc import Callable
from typing import Any, TypeVar

from caching.errors import TransientError
from caching.previews import images, isolation, kinds
from caching.previews.base import OVER_LIMIT, NoPreview, Options, Preview
from caching.previews.ranged_file import LIMIT, RangedFile, ReadLimitExceeded
from caching.units import format_size

__all__ = ["NoPreview", "Options", "Preview", "RangedFile", "isolated", "picture", "preview"]

_POOL = isolation.Pool(2, wait_seconds=20)
T = TypeVar("T")


def preview(name: str, file: RangedFile, options: Options) -> Preview:
    """Return a preview of the file. If it cannot be shown, the preview's kind is `none` and its note says why."""
    try:
        return _isolated(kinds.preview, file, kinds.first_read(name, file), name, options)
    except NoPreview as reason:
        return Preview("none", notes=[str(reason)])
    except ReadLimitExceeded:
        return Preview(
            "none", notes=[f"A preview reads at most {format_size(LIMIT)}, which is too little for this file."]
        )


def picture(file: RangedFile, edge: int) -> tuple[bytes, str]:
    """Return the bytes and media type of the image, scaled to at most `edge` pixels wide and high."""
    return _isolated(images.picture, file, file.size, edge)


def _isolated(function: Callable[..., T], file: RangedFile, first_read: int, *arguments: Any) -> T:
    file.at(0, first_read)  # Fetch before taking a child, so that a slow source does not block other previews.
    return isolated(_in_child, function, file.size, arguments, callback=file.at)


def isolated(function: Callable[..., T], *arguments: Any, callback: Callable[..., Any] | None = None) -> T:
    """Call a function in a child process. Raises NoPreview if it takes more memory or time than a preview may."""
    try:
        return _POOL.call(function, *arguments, callback=callback)
    except isolation.OverLimit:
        raise NoPreview(f"Showing it takes {OVER_LIMIT}. Download the file to see it.") from None
    except isolation.Busy:
        raise TransientError(
            "previews_busy", "Too many previews are being made. Try again soon.", retry_after=5
        ) from None


def _in_child(read: Callable[[int, int], bytes], function: Callable[..., T], size: int, arguments: Any) -> T:
    return function(RangedFile(size, lambda start, stop: read(start, stop - start)), *arguments)
