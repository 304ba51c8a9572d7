"""Markdown to HTML that is safe to put in a page. It runs in a child process, so it imports nothing of Django."""

import posixpath
import re
from functools import partial
from html.parser import HTMLParser
from itertools import pairwise
from typing import Any
from urllib.parse import quote, unquote

import nh3
from markdown_it import MarkdownIt

from caching.manifests.folder_index import type_of
from caching.previews import images

_MAX_BYTES = 8 * 2**20
_MARKDOWN = MarkdownIt("commonmark", {"maxNesting": 20}).enable(["table", "strikethrough"])
_TAGS = nh3.ALLOWED_TAGS - {"area", "map", "nav", "header", "footer", "aside", "article"}
_ATTRIBUTES = nh3.ALLOWED_ATTRIBUTES | {f"h{level}": {"id"} for level in range(2, 7)}
_IMG = re.compile(r"""<img\s(?:[^<>"']|"[^"]*"|'[^']*')*>""", re.IGNORECASE)
_ANCHOR = "card-"  # It keeps a heading's id apart from those that the page's scripts use.


def render(text: str, version_url: str = "") -> bytes | None:
    """Return the HTML as UTF-8, or None if it is too large. A remote image becomes a link, so that none is loaded.

    Relative links and pictures lead to the files of the version whose page is at `version_url`. A picture of a type
    that has no preview, such as SVG, becomes a link too.
    """
    tokens = _MARKDOWN.parse(text)
    for token in tokens:
        if token.type.startswith("heading_"):  # The page has the only first-level heading.
            token.tag = f"h{min(int(token.tag[1]) + 1, 6)}"
    for opening, title in pairwise(tokens if version_url else ()):
        if opening.type == "heading_open":
            opening.attrSet("id", _ANCHOR + re.sub(r"[^\w -]", "", title.content.lower()).replace(" ", "-"))
    rendered = _MARKDOWN.renderer.render(tokens, _MARKDOWN.options, {})
    rendered = _IMG.sub(partial(_picture_or_link, version_url), rendered)  # nh3 comes last, and checks the result.
    options: dict[str, Any] = {
        "tags": _TAGS,
        "attributes": _ATTRIBUTES,
        "url_schemes": {"http", "https", "mailto", "data"},
        "attribute_filter": partial(_vet_attribute, version_url),
        "set_tag_attribute_values": {"pre": {"tabindex": "0"}, "table": {"tabindex": "0"}},
    }
    html = nh3.clean(rendered, **options).encode()
    return html if len(html) <= _MAX_BYTES else None


class _Tag(HTMLParser):
    """The attributes of one start tag."""

    def __init__(self, text: str) -> None:
        super().__init__()
        self.attributes: dict[str, str | None] = {}
        self.feed(text)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.attributes = dict(attrs)


def _picture_or_link(version_url: str, tag: re.Match[str]) -> str:
    """Return an `img` tag as it is if the hub can show its picture, and otherwise a link to the picture."""
    attributes = _Tag(tag[0]).attributes
    address = attributes.get("src") or ""
    path = (version_url and _file_at(address)) or ""
    if not address or address.startswith("data:") or type_of(path.rpartition("/")[2]) in images.TYPES:
        return tag[0]
    return f'<a href="{nh3.clean_text(address)}">{nh3.clean_text(attributes.get("alt") or "Picture")}</a>'


def _file_at(address: str) -> str | None:
    """Return the path in the version that a relative address names. A folder's ends with a slash."""
    if re.fullmatch(r"/[^/\\].*\.\w+", address) and not address.startswith("/datasets/"):
        address = address[1:]  # As on GitHub, it starts at the top of the files. The hub's own pages end with a slash.
    if not re.match(r"(?![^/?#]*:)[^\x00- /\\?#]", address):
        return None
    written = unquote(re.split("[?#]", address)[0])
    path = posixpath.normpath(written)
    return None if path.partition("/")[0] in (".", "..") else path + "/" * written.endswith("/")


def _vet_attribute(version_url: str, tag: str, name: str, value: str) -> str | None:
    if name == "id":
        return value if value.startswith(_ANCHOR) else None
    if version_url and name == "href" and value.startswith("#"):
        return f"#{_ANCHOR}{value[1:].lower()}"
    if version_url and name in ("src", "href") and (path := _file_at(value)):
        page = "picture/?large=1&path=" if name == "src" else "?folder=" if path.endswith("/") else "file/?path="
        return version_url + page + quote(path)
    if name == "src":
        return value if re.match(r"data:image/(png|jpeg|gif|webp);", value) else None
    return None if re.sub(r"[\x00- ]", "", value).lower().startswith("data:") else value
