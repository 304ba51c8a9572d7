"""A dataset's card: Markdown, with YAML front matter as on Hugging Face."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import nh3
import yaml
from markdown_it import MarkdownIt

from caching.errors import WarmsetError
from caching.previews import Options
from hub.errors import TooLarge
from hub.models import Dataset
from hub.reads.files import File

MAX_BYTES = 2**20
_MATTER_BYTES = 2**16
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?\n)??(?:---|\.\.\.)[ \t]*(?:\n|$)", re.DOTALL)
_MARKDOWN = MarkdownIt("commonmark", {"maxNesting": 20}).enable(["table", "strikethrough"])
_TAGS = nh3.ALLOWED_TAGS - {"area", "map", "nav", "header", "footer", "aside", "article"}


@dataclass(frozen=True)
class Matter:
    title: str
    tags: list[str]
    facts: dict[str, list[str]]  # The other plain fields, such as `license`.


def cleaned(typed: str) -> str:
    text = typed.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if len(text.encode()) > MAX_BYTES:
        raise TooLarge("A card may be at most 1 MiB. Put the rest in a file of the dataset.")
    return text


def front_matter(text: str) -> Matter:
    match = _FRONT_MATTER.match(text)
    fields = _load(match[1], text[: match.start(1)].count("\n")) if match and match[1] else {}
    facts = {str(key)[:100]: words for key, value in list(fields.items())[:100] if (words := _words(value))}
    return Matter(" ".join(facts.pop("pretty_name", []))[:200], facts.pop("tags", []), facts)


@lru_cache(maxsize=16)
def html_of(text: str) -> str:
    """Safe to put in a page. A picture from another host becomes a link, so that nothing is loaded from there."""
    match = _FRONT_MATTER.match(text)
    tokens = _MARKDOWN.parse(text[match.end() :] if match else text)
    for token in tokens:
        if token.type.startswith("heading_"):  # The page has the only first-level heading.
            token.tag = f"h{min(int(token.tag[1]) + 1, 6)}"
    rendered = _MARKDOWN.renderer.render(tokens, _MARKDOWN.options, {})
    options: dict[str, Any] = {
        "tags": _TAGS,
        "url_schemes": {"http", "https", "mailto", "data"},
        "attribute_filter": _vet_attribute,
        "set_tag_attribute_values": {"pre": {"tabindex": "0"}, "table": {"tabindex": "0"}},
    }
    return nh3.clean(rendered, **options)


def readme_of(dataset: Dataset) -> str:
    """The latest version's README.md, as a start for a card. Empty if there is none that can be read."""
    version = dataset.versions.filter(deleted_at=None).first()
    try:
        found = File(version, "README.md").preview(Options()) if version else None
    except WarmsetError:
        return ""
    return found.text if found and found.whole else ""


def _image(renderer: Any, tokens: Any, at: int, options: Any, env: Any) -> str:
    address = str(tokens[at].attrGet("src"))
    if address.startswith("data:"):
        return str(renderer.image(tokens, at, options, env))
    return f'<a href="{nh3.clean_text(address)}">{nh3.clean_text(tokens[at].content or "Picture")}</a>'


_MARKDOWN.add_render_rule("image", _image)


def _vet_attribute(tag: str, name: str, value: str) -> str | None:
    if name == "src":
        return value if re.match(r"data:image/(png|jpeg|gif|webp);", value) else None
    return None if re.sub(r"[\x00- ]", "", value).lower().startswith("data:") else value


def _load(source: str, lines_before: int) -> dict[Any, Any]:
    if len(source) > _MATTER_BYTES:
        raise _invalid("is longer than 64 KiB")
    try:
        # Every value stays text, so that `language: no` is Norwegian and not False.
        fields = yaml.load(source, yaml.BaseLoader)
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
        " ".join(item.replace("\0", " ").split())[:200].encode(errors="replace").decode()
        for item in items[:50]
        if isinstance(item, str) and item.strip()
    ]


def _invalid(cause: str) -> WarmsetError:
    return WarmsetError(
        "invalid_card", f"The card's front matter, between the two --- lines, {cause}. Mend or remove it."
    )
