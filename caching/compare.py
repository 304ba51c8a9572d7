"""Two sorted lists of files, side by side."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from caching.errors import WarmsetError, show
from caching.manifest import STORE, Entry


class Change(NamedTuple):
    kind: Literal["added", "removed", "changed"]
    path: str
    old_size: int | None
    new_size: int | None


def pairs(old: Iterable[Entry], new: Iterable[Entry]) -> Iterator[tuple[Entry | None, Entry | None]]:
    """Merge by path. A side that lacks the path is None."""
    olds, news = iter(old), iter(new)
    a, b = next(olds, None), next(news, None)
    while a or b:
        if a and (not b or a.path < b.path):
            yield a, None
            a = next(olds, None)
        elif b and (not a or b.path < a.path):
            yield None, b
            b = next(news, None)
        else:
            yield a, b
            a, b = next(olds, None), next(news, None)


def diff(old: Iterable[Entry], new: Iterable[Entry]) -> Iterator[Change]:
    for a, b in pairs(old, new):
        if a and b:
            if not same_content(a, b):
                yield Change("changed", a.path, a.size, b.size)
        elif a:
            yield Change("removed", a.path, a.size, None)
        elif b:
            yield Change("added", b.path, None, b.size)


def same_content(a: Entry, b: Entry) -> bool:
    """The best answer that the manifests give: by SHA-256 where both have one, else by ETag."""
    if a.sha256 and b.sha256:
        return a.sha256 == b.sha256
    return a.size == b.size and (a.identity == b.identity or (a.etag is not None and a.etag == b.etag))


def provably_equal(old: Iterable[Entry], new: Iterable[Entry]) -> bool:
    """For two lists with one digest. An ETag tells versions of one object apart, and says nothing of another."""
    return all(
        a.identity.startswith("sha256:")
        or (a.source, a.key) == (b.source, b.key)
        or (b.sha256 and a.sha256 == b.sha256)
        for a, b in zip(old, new, strict=True)
    )


def rehomed(old: Iterable[Entry], new: Iterable[Entry]) -> Iterator[Entry]:
    """Equal lists, merged: each file takes the home it was last seen in, but never leaves the store."""
    for a, b in zip(old, new, strict=True):
        yield a if a.source == STORE else b._replace(sha256=a.sha256 or b.sha256)


def with_earlier_hashes(old: Iterable[Entry], new: Iterable[Entry]) -> Iterator[Entry]:
    """`new`, with the SHA-256 of each object that `old` knows and that has not changed since."""
    for a, b in pairs(old, new):
        if a and b and not b.sha256 and (a.source, a.key, a.size, a.etag) == (b.source, b.key, b.size, b.etag):
            yield b._replace(sha256=a.sha256)
        elif b:
            yield b


def with_hashes_from(recorded: Iterable[Entry], fetched: Iterable[Entry]) -> Iterator[Entry]:
    """The first fill to end records a version's hashes. One that ran beside it must have found the same."""
    for a, b in zip(recorded, fetched, strict=True):
        if a.sha256 not in (None, b.sha256):
            raise WarmsetError(
                "source_changed",
                f"Source changed: {show(a.path)} kept its ETag, but differs on another cache. Import again.",
            )
        yield a._replace(sha256=b.sha256)
