"""The addresses of data, as people type them."""

import os
import re
from dataclasses import dataclass
from typing import Literal
from urllib.parse import quote, unquote

from caching.errors import WarmsetError, show

Kind = Literal["s3", "gs", "az", "hf", "web", "folder"]
FORMS = "s3://BUCKET/PREFIX, gs://BUCKET/PREFIX, az://CONTAINER/PREFIX, hf://datasets/OWNER/NAME, https://HOST/PATH"

_BUCKET_KINDS: dict[str, Kind] = {"s3": "s3", "s3a": "s3", "gs": "gs", "gcs": "gs", "az": "az", "azure": "az"}
_BUCKET = re.compile(r"(\w+)://([A-Za-z0-9][\w.-]{0,254})(?:/(.*))?", re.DOTALL | re.ASCII)
_WEB = re.compile(r"(?i:(https?))://([\w.-]+|\[[0-9a-fA-F:.]+\])(?::(\d{1,5}))?(/[^?#]*)?(\?[^#]*)?(#.*)?", re.ASCII)
_HUB_NAME = r"\w[\w.-]{0,95}"
_HUB = re.compile(
    rf"(?:(datasets|models|spaces)(?:/|$))?(?:({_HUB_NAME})(?:/({_HUB_NAME})"
    r"(?:@(refs/convert/\w+|refs/pr/\d+|[^/]+))?(/.*)?)?)?",
    re.DOTALL | re.ASCII,
)
_REVISION = re.compile(r"^([^/]+/[^/]+/[^/@]+)@[^/]+")
_URL_SAFE = "/%:@!$&'()*+,;=?"


@dataclass(frozen=True)
class Address:
    """`path` has no last slash. It is a key prefix, an absolute folder, `datasets/OWNER/NAME@REVISION/PATH` on a model
    hub, or the rest of a web address, still escaped. A web address has its scheme, host and port as `bucket`."""

    kind: Kind
    bucket: str
    path: str

    def __str__(self) -> str:
        if self.kind in ("folder", "hf"):
            return self.path if self.kind == "folder" else f"hf://{self.path}"
        top = self.bucket if self.kind == "web" else f"{self.kind}://{self.bucket}"
        return f"{top}/{self.path}" if self.path else top

    @property
    def place(self) -> str:
        """The path, without what only picks among its contents."""
        if self.kind == "web":
            return unquote(re.split("[?#]", self.path)[0])
        return _REVISION.sub(r"\1", self.path) if self.kind == "hf" else self.path

    def covers(self, other: "Address") -> bool:
        if (self.kind, self.bucket) != (other.kind, other.bucket):
            return False
        if self.place in ("", other.place):
            return True
        return other.place.startswith("/" if self.kind == "folder" and self.path == "/" else self.place + "/")


def parse_address(url: str) -> Address:
    """Split by hand: to a URL parser, `#`, `?` and `%` in a key would mean something."""
    if "\0" not in url and len(url) <= 4096 and (address := _in_bucket(url) or _on_hub(url) or _on_web(url)):
        return address
    if "\0" not in url and len(url) <= 4096 and (folder := url.removeprefix("file://")).startswith("/"):
        return Address("folder", "", "/" + os.path.normpath(folder).lstrip("/"))
    # The address is not repeated when it may hold a password.
    typed = "That" if "@" in url else show(url)
    raise WarmsetError(
        "invalid_url",
        f"{typed} is not an address that warmset can read. Use {FORMS} or an absolute folder, with no password in it.",
    )


def _in_bucket(url: str) -> Address | None:
    if (match := _BUCKET.fullmatch(url)) and (kind := _BUCKET_KINDS.get(match[1].lower())):
        return Address(kind, match[2], (match[3] or "").removesuffix("/"))
    return None


def _on_hub(url: str) -> Address | None:
    if url[:5].lower() != "hf://" or not (match := _HUB.fullmatch(url[5:].removesuffix("/"))) or _climbs(url):
        return None
    kind, owner, name, revision, inside = match.groups()
    path = "/".join(filter(None, [kind or (owner and "models"), owner, name]))
    return Address("hf", "", path + (f"@{quote(unquote(revision), safe='')}" if revision else "") + (inside or ""))


def _on_web(url: str) -> Address | None:
    if not url.isprintable() or not (match := _WEB.fullmatch(url)) or not 0 < int(match[3] or 80) < 65536:
        return None
    scheme, path, query, fragment = match[1].lower(), match[4] or "", match[5] or "", match[6] or ""
    if _climbs(path) or (
        fragment.lower().startswith("#sha256") and not re.fullmatch(r"(?i)#sha256=[\da-f]{64}", fragment)
    ):
        return None
    port = f":{int(match[3])}" if match[3] and int(match[3]) != {"http": 80, "https": 443}[scheme] else ""
    checksum = fragment.lower() if fragment.lower().startswith("#sha256") else ""
    path = quote(path[1:] + query if query else path[1:].removesuffix("/"), safe=_URL_SAFE)
    return Address("web", f"{scheme}://{match[2].lower()}{port}", path + checksum)


def _climbs(path: str) -> bool:
    """In any spelling that some server takes for the folder above, which would lead out of the source."""
    return bool(re.search(r"(^|[/\\@])\.\.?([/\\;]|$)", unquote(unquote(path))))
