"""Pages for browsing a version's files."""

from typing import Any
from urllib.parse import urlencode

from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render

from caching.previews import Options, Preview
from caching.previews.base import DELIMITERS, ROWS
from caching.previews.text import ENCODINGS
from hub import downloads, traffic
from hub.errors import NotFound
from hub.models import Version
from hub.reads import browsing, rows, zips
from hub.reads import datasets as reads
from hub.reads.datasets import Child
from hub.reads.files import File
from hub.web import base
from hub.web.base import Request, page
from hub.web.datasets import find_version, tab
from hub.web.versions import choices

_CHILDREN, _THUMBNAIL, _LARGE = 60, 256, 1600
_SAMPLE_PICTURES, _SAMPLE_ROWS = 12, 8


@page
def switch(request: Request, team: str, name: str) -> HttpResponse:
    """Redirect to the same folder in another version."""
    version = find_version(request.user, team, name, base.number(request, "version"))
    kept = {"folder": request.GET.get("folder", "")} | ({"q": request.GET["q"]} if request.GET.get("q") else {})
    return redirect(f"{version.get_absolute_url()}?{urlencode(kept)}")


@traffic.bulk
@page
def folder(request: Request, team: str, name: str, number: int) -> HttpResponse:
    """Show a page of a folder, or of a search within it. htmx then asks the same address for the pictures' labels."""
    version, path = find_version(request.user, team, name, number), reads.as_folder(request.GET.get("folder", ""))
    query = base.filters(request, "q")["q"]
    listing = browsing.listing(version, path, query, request.GET.get("after", ""), _CHILDREN)
    files = [child for child in listing.children if child.files is None]
    pictures = [child for child in files if browsing.is_picture(child.name)]
    if request.htmx.trigger == "labels":
        return render(request, "datasets/labels.html", {"labels": _short_labels(version, path, pictures)})
    as_grid = request.GET.get("view", "grid" if 2 * len(pictures) >= len(files) else "list") == "grid"
    context: dict[str, Any] = {"version": version, "folder": path, "trail": _breadcrumbs(path), "listing": listing}
    context |= {"has_pictures": bool(pictures), "pictures": pictures if as_grid else [], "query": query}
    context["rows"] = [child for child in listing.children if child not in context["pictures"]]
    context["within"] = f"&{urlencode({'q': query, 'folder': path})}" if query else ""
    return tab(request, version.dataset, "files", choices=choices(version.dataset), **context)


@traffic.bulk
@page
def sample(request: Request, team: str, name: str, number: int) -> HttpResponse:
    """Render a first look at the data, for the About tab: some pictures, or the top of a table, or some files."""
    version = find_version(request.user, team, name, number)
    files = browsing.spread_of_files(version)
    pictures = [child for child in files if browsing.is_picture(child.name)]
    pictures = pictures[:: 1 + (len(pictures) - 1) // _SAMPLE_PICTURES or 1]
    if request.htmx.trigger == "labels":
        return render(request, "datasets/labels.html", {"labels": _short_labels(version, "", pictures)})
    context: dict[str, Any] = {"version": version, "pictures": pictures, "files": files[:_SAMPLE_ROWS]}
    tables = (child.name for child in files if reads.is_table(child.name))
    if not pictures and (table := rows.table_beside(version) or next(tables, None)):
        preview = File(version, table).preview(Options())
        del preview.rows[_SAMPLE_ROWS:]
        context |= {"table": table, "preview": preview, **_sheet(version, table, preview)} if preview.rows else {}
    return render(request, "datasets/sample.html", context)


@traffic.bulk
@page
def file(request: Request, team: str, name: str, number: int) -> HttpResponse:
    """Show one file. The source may be slow or down, so the page loads first and htmx then fetches the preview."""
    version, path = find_version(request.user, team, name, number), request.GET.get("path", "")
    try:
        found = File(version, path)
    except NotFound:
        if path and zips.size_of(version, reads.as_folder(path))[0]:  # A README may link to a folder like this.
            return redirect(f"{version.get_absolute_url()}?{urlencode({'folder': path})}")
        raise
    context: dict[str, Any] = {"version": version, "file": found, "trail": _breadcrumbs(path)}
    if request.htmx.trigger == "label":
        return render(request, "datasets/label.html", {"row": rows.labels_of(version, [path]).get(path)})
    if not request.htmx:
        context["player"] = (downloads.media_type(found.name) or "").partition("/")[0]
        if browsing.is_picture(path):
            searched = reads.as_folder(request.GET.get("folder", "")), base.filters(request, "q")["q"]
            context["neighbours"] = browsing.neighbours(version, path, *searched)
        return tab(request, version.dataset, "files_one", **context)
    line, offset = base.number(request, "header_line", -1), base.number(request, "offset")
    options = Options(
        **base.filters(request, "encoding", "delimiter"),
        header_line=min(line, 1000) if line >= 0 else None,
        as_text=bool(request.GET.get("as_text")),
        offset=offset,
    )
    preview = found.preview(options)
    context |= {"preview": preview, "options": options, "encodings": ENCODINGS, "delimiters": DELIMITERS}
    context |= {"noun": "member" if preview.kind == "archive" else "row", **_sheet(version, path, preview)}
    context |= {"earlier": max(offset - ROWS, 0), "last": offset + len(preview.rows)}
    return render(request, "datasets/preview.html", context)


@traffic.bulk
@page
def picture(request: Request, team: str, name: str, number: int) -> HttpResponse:
    return downloads.picture(_file(request, team, name, number), _LARGE if "large" in request.GET else _THUMBNAIL)


@traffic.download
@page
def content(request: Request, team: str, name: str, number: int) -> HttpResponseBase:
    return downloads.content(request, _file(request, team, name, number), to_play="play" in request.GET)


@traffic.download
@page
def as_zip(request: Request, team: str, name: str, number: int) -> HttpResponseBase:
    version, path = find_version(request.user, team, name, number), reads.as_folder(request.GET.get("folder", ""))
    words = [version.dataset.name, f"v{number}", *path.split("/")[-2:-1]]
    return downloads.zip_file(f"{'-'.join(words)}.zip", zips.chunks(version, path))


def _file(request: Request, team: str, name: str, number: int) -> File:
    return File(find_version(request.user, team, name, number), request.GET.get("path", ""))


def _short_labels(version: Version, folder: str, pictures: list[Child]) -> list[tuple[int, str]]:
    """Return the position and the label of each picture that has one."""
    found = rows.labels_of(version, paths := [folder + child.name for child in pictures])
    return [(at, next(iter(found[path].values()))) for at, path in enumerate(paths) if found.get(path)]


def _sheet(version: Version, table: str, preview: Preview) -> dict[str, Any]:
    """Return a table's headings, and each cell with the picture that it embeds or names, if any."""
    names = {value for row in preview.rows for value in row if browsing.is_picture(value)}
    named = rows.files_named(version, table, sorted(names)[:500]) if names and preview.kind == "table" else {}
    cells = [
        [(value, preview.pictures.get((number, at)), named.get(value)) for at, value in enumerate(row)]
        for number, row in enumerate(preview.rows)
    ]
    return {
        "heads": list(zip(preview.columns, preview.types or [""] * len(preview.columns), strict=True)),
        "cells": cells,
    }


def _breadcrumbs(path: str) -> list[tuple[str, str]]:
    """Return the name and path of each folder down to `path`."""
    names = path.split("/")[:-1]
    return [(name, "/".join(names[: depth + 1]) + "/") for depth, name in enumerate(names)]
