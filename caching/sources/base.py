import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, Protocol

from caching.disk import Data
from caching.draft import Rejected
from caching.errors import WarmsetError, show
from caching.manifest import Entry
from caching.paths import Selection

FaultKind = Literal["changed", "missing", "archived", "denied"]


class FileFault(Exception):
    """One file cannot be read as its version recorded it, and trying again will not help."""

    def __init__(self, kind: FaultKind) -> None:
        super().__init__(kind)
        self.kind = kind


class Reader(Protocol):
    """Both calls raise `FileFault` for a fault of one file, `Transient` when the source stays out of reach,
    and `WarmsetError` when no file could be read, as with wrong keys."""

    async def read(self, entry: Entry, start: int, stop: int, into: memoryview | None = None) -> Data:
        """Exactly the bytes from `start` up to `stop`. The caller checks the SHA-256 where there is one.

        It may put them `into` memory of that length, and then returns that very object.
        """

    async def check(self, entry: Entry) -> None:
        """Make sure, cheaply, that `read` would give the recorded content."""


class Source(Reader, Protocol):
    def list(self, location: str, selection: Selection) -> Iterator[Entry | Rejected]:
        """What is under `location` (an `Address.path`), in any order, with paths relative to it.

        A location that names one file gives that file. A listing that cannot be completed raises.
        """

    def probe(self, location: str) -> str:
        """Try, quickly, what an import and a fill would need. It says what worked, or raises."""


@dataclass(frozen=True)
class Address:
    kind: Literal["s3", "folder"]
    bucket: str
    path: str  # a key prefix without its last slash, or an absolute folder

    def __str__(self) -> str:
        return f"s3://{self.bucket}/{self.path}".removesuffix("/") if self.kind == "s3" else self.path

    def covers(self, other: "Address") -> bool:
        if (self.kind, self.bucket) != (other.kind, other.bucket):
            return False
        if self.path in ("", other.path):
            return True
        return other.path.startswith("/" if self.kind == "folder" and self.path == "/" else self.path + "/")


def parse_address(url: str) -> Address:
    """Split by hand: to a URL parser, `#`, `?` and `%` in a key would mean something."""
    if "\0" not in url and len(url) <= 4096:
        if match := re.fullmatch(r"(?i:s3a?)://([A-Za-z0-9][\w.-]{0,254})(?:/(.*))?", url, re.DOTALL | re.ASCII):
            return Address("s3", match[1], (match[2] or "").removesuffix("/"))
        folder = url.removeprefix("file://")
        if folder.startswith("/"):
            return Address("folder", "", "/" + os.path.normpath(folder).lstrip("/"))
    # The address is not repeated when it may hold a password.
    typed = "That" if "@" in url else show(url)
    raise WarmsetError(
        "invalid_url", f"{typed} is not an address that warmset can read. Use s3://BUCKET/PREFIX or an absolute folder."
    )
