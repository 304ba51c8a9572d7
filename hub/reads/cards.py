"""A dataset's card: Markdown, with YAML front matter as on Hugging Face."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import yaml
from django.utils.html import format_html

from caching.errors import WarmsetError
from caching.previews import NoPreview, isolation
from caching.previews.text import decode
from hub.errors import NotFound, TooLarge
from hub.models import Dataset, Version
from hub.reads import markdown
from hub.reads.files import File

MAX_BYTES = 2**20
_MAX_FRONT_MATTER_BYTES = 2**16
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?\n)??(?:---|\.\.\.)[ \t]*(?:\n|$)", re.DOTALL)
_MAX_FRONT_MATTER_DEPTH = 32
_POOL = isolation.Pool(2, wait_seconds=3)


@dataclass(frozen=True)
class FrontMatter:
    title: str
    tags: list[str]
    facts: dict[str, list[str]]  # The other plain fields, such as `license`.


def cleaned(typed: str) -> str:
    text = typed.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if len(text.encode()) > MAX_BYTES:
        raise TooLarge("A card may be at most 1 MiB. Put the rest in a file of the dataset.")
    return text


def front_matter(text: str) -> FrontMatter:
    match = _FRONT_MATTER.match(text)
    fields = _load(match[1], text[: match.start(1)].count("\n")) if match and match[1] else {}
    facts = {str(key)[:100]: words for key, value in list(fields.items())[:100] if (words := _words(value))}
    return FrontMatter(" ".join(facts.pop("pretty_name", []))[:200], facts.pop("tags", []), facts)


def html_of(text: str, version: Version | None = None) -> str:
    """Return a card's body as safe HTML. If it cannot be rendered within the limits, show it as plain text.

    Its relative links and pictures lead to the files of `version`.
    """
    match = _FRONT_MATTER.match(text)
    body = text[match.end() :] if match else text
    try:
        if (html := _rendered(body, version.get_absolute_url() if version else "")) is not None:
            return html.decode()
        why = "formatting it takes too much time or memory. Shorten it, or nest less deeply"
    except isolation.Busy:
        why = "the hub is busy formatting others. Reload the page"
    return format_html('<p>This card is shown as plain text, since {}.</p><pre tabindex="0">{}</pre>', why, body)


@lru_cache(maxsize=16)
def _rendered(body: str, version_url: str) -> bytes | None:
    """Render Markdown in a child process, and return None if that exceeds its limits.

    Nested tags take quadratic time, and a long link that is referred to often can take gigabytes.
    """
    try:
        return _POOL.call(markdown.render, body, version_url)
    except isolation.OverLimit:
        return None


def readme_in(version: Version) -> File | None:
    for name in ("README.md", "Readme.md", "readme.md"):
        with suppress(NotFound):
            return File(version, name)
    return None


def text_of(readme: File) -> str:
    """Return a README's text, or raise an error that says why it cannot be shown."""
    if readme.entry.size > MAX_BYTES:
        raise TooLarge(f"{readme.name} is over 1 MiB, so it is not shown here. Find it under Files.")
    try:
        return cleaned(decode(b"".join(readme.chunks()), whole=True).text)
    except NoPreview as reason:
        raise WarmsetError("invalid_card", f"{readme.name} cannot be shown. {reason}") from None


def readme_of(dataset: Dataset) -> str:
    """Return the latest version's README.md as a draft for a card, or an empty text if it cannot be read in full."""
    version = dataset.versions.filter(deleted_at=None).first()
    with suppress(WarmsetError):
        if readme := version and readme_in(version):
            return text_of(readme)
    return ""


class _ShallowLoader(yaml.BaseLoader):
    """A YAML loader that limits nesting, because the scanner revisits every open bracket for each token."""

    def fetch_flow_collection_start(self, kind: Any) -> None:
        if self.flow_level >= _MAX_FRONT_MATTER_DEPTH:
            raise RecursionError
        super().fetch_flow_collection_start(kind)


def _load(source: str, lines_before: int) -> dict[Any, Any]:
    if len(source) > _MAX_FRONT_MATTER_BYTES:
        raise _invalid("is longer than 64 KiB")
    try:
        # Every value stays text, so that `language: no` is Norwegian and not False.
        fields = yaml.load(source, _ShallowLoader)
    except yaml.MarkedYAMLError as error:
        line = lines_before + 1 + (error.problem_mark.line if error.problem_mark else 0)
        raise _invalid(f"is not YAML, at line {line}: {error.problem}") from None
    except (yaml.YAMLError, RecursionError):
        raise _invalid("holds a control character, or nests too deeply") from None
    if fields and not isinstance(fields, dict):
        raise _invalid("is not a list of `key: value` lines")
    return fields or {}


def _words(value: Any) -> list[str]:
    items = value if isinstance(value, list) else [value]
    return [
        " ".join(item.replace("\0", " ").split(maxsplit=200))[:200].encode(errors="replace").decode()
        for item in items[:50]
        if isinstance(item, str) and item.strip()
    ]


def _invalid(cause: str) -> WarmsetError:
    return WarmsetError(
        "invalid_card", f"The card's front matter, between the two --- lines, {cause}. Fix or remove it."
    )
