from collections.abc import Iterator
from typing import Literal, NamedTuple, Protocol, runtime_checkable

from caching.disk import Data
from caching.draft import Rejected
from caching.errors import Transient, WarmsetError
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


class Listed(NamedTuple):
    key: str
    size: int
    etag: str
    object_version: str | None
    current: bool  # False for an old version of the object.
    storage_class: str = ""


@runtime_checkable
class Inventoried(Protocol):
    """A source that can vouch for many files in one request."""

    def inventory(self, prefix: str, object_version: str | None) -> Iterator[Listed]:
        """The objects whose keys start with `prefix`, without any that may be archived. A refusal only ends the list.

        `object_version` is that of one wanted file. With it, old versions are listed too, or that commit.
        """


def unreachable(source: str, cause: str) -> Transient:
    detail = f"Source {source} cannot be read just now: {cause}. If that lasts, check its endpoint."
    return Transient("source_unreachable", detail)


def bad_keys(source: str, cause: str) -> WarmsetError:
    return WarmsetError(
        "source_credentials",
        f"Source {source} {cause}. An administrator can give it new keys: "
        f"warmset source set {source} --credentials env",
    )
