"""Responses that carry users' bytes or text, made safe so that neither a browser nor a spreadsheet executes them."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import chain, islice
from typing import Any, TypeVar

from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseNotModified, StreamingHttpResponse
from django.utils.http import content_disposition_header, http_date

from caching.manifests.folder_index import type_of
from hub import conditions
from hub.reads.files import File, etag_of

PICTURE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_PLAYABLE = {
    **{kind: f"audio/{kind}" for kind in ("wav", "flac", "ogg", "aac")},
    "mp3": "audio/mpeg",
    "m4a": "audio/mp4",
    "opus": "audio/ogg",
    "webm": "video/webm",
    "ogv": "video/ogg",
    **dict.fromkeys(("mp4", "m4v", "mov"), "video/mp4"),
}
R = TypeVar("R", bound=HttpResponseBase)

# Where the list separator is a semicolon or a tab, a spreadsheet begins a new cell there, quoted or not.
_FORMULA = re.compile(r"(^|[;\t\r\n])(?=[ \"]*[=+\-@\uff1d\uff0b\uff0d\uff20])|^(?=[\t\r])")


def content(request: HttpRequest, file: File, *, to_play: bool = False) -> HttpResponseBase:
    """Return the file, or the part that `Range` asks for, subject to the request's conditional headers.

    With `to_play`, audio and video come with their media type, and not as a download.
    """
    kind = media_type(file.name) if to_play else None
    size, etag, modified = file.entry.size, etag_of(file.entry), int(file.version.created_at.timestamp())
    headers = {"ETag": etag, "Last-Modified": http_date(modified), "Accept-Ranges": "bytes"}
    if conditions.is_not_modified(request.headers, etag, modified):
        return HttpResponseNotModified(headers=headers)
    part = conditions.wanted_range(request.headers, size, etag, modified)
    start, stop = part or (0, size)
    headers["Content-Length"] = str(stop - start)
    if part:
        headers["Content-Range"] = f"bytes {start}-{stop - 1}/{size}"
    chunks = iter(()) if request.method == "HEAD" else file.chunks(start, stop)
    first = list(islice(chunks, 1))  # Read one chunk now, while a failure can still become an error response.
    response = StreamingHttpResponse(
        chain(first, chunks), kind or "application/octet-stream", status=206 if part else 200, headers=headers
    )
    return _sandboxed(response, "" if kind else file.name)


def media_type(name: str) -> str | None:
    """Return the media type of an audio or video file that browsers play."""
    return _PLAYABLE.get(type_of(name))


def zip_file(name: str, chunks: Iterator[bytes]) -> StreamingHttpResponse:
    first = next(chunks)  # Read it now, while a failure can still become an error response.
    return _sandboxed(StreamingHttpResponse(chain([first], chunks), "application/zip"), name)


def raw(data: bytes) -> HttpResponse:
    return _sandboxed(HttpResponse(data, content_type="application/octet-stream"))


def picture(file: File, edge: int) -> HttpResponse:
    data, kind = file.picture(edge)
    return _sandboxed(HttpResponse(data, content_type=kind, headers={"Cache-Control": "private, max-age=3600"}))


def table(name: str, headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> StreamingHttpResponse:
    """Return a CSV download. It starts with a byte-order mark, which tells Excel that it is UTF-8."""
    lines = chain(["\ufeff"], _lines(chain([headings], rows)))
    return _sandboxed(StreamingHttpResponse(lines, content_type="text/csv; charset=utf-8"), name)


def _lines(rows: Iterable[Sequence[Any]]) -> Iterator[str]:
    for row in rows:
        csv.writer(line := io.StringIO()).writerow(map(_cell, row))
        yield line.getvalue()


def _cell(value: Any) -> Any:
    if isinstance(value, datetime):
        return value.isoformat(timespec="seconds")
    return _FORMULA.sub(r"\1'", value) if isinstance(value, str) else value


def _sandboxed(response: R, name: str = "") -> R:
    """Forbid the browser to run anything in the response. If `name` is given, make it a download with that name."""
    response["Content-Security-Policy"] = "sandbox; default-src 'none'"
    if name:
        printable = "".join(c if c.isprintable() else "_" for c in name)
        response["Content-Disposition"] = content_disposition_header(True, printable) or "attachment"
    return response
