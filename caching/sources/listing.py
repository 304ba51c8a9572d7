"""What listing has in common, wherever files are keys under a prefix."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from caching import activity, concurrency
from caching.draft import Rejected
from caching.errors import WarmsetError, show
from caching.manifest import Entry
from caching.paths import Selection
from caching.sources.base import FileFault, Source

EMPTY = "it can be listed, but holds no files"
T = TypeVar("T")


def files_under(
    location: str,
    selection: Selection,
    objects: Callable[[str], Iterator[tuple[str, int, T]]],
    describe: Callable[[str, T], Entry | Rejected],
) -> Iterator[Entry | Rejected]:
    """`objects` gives the key, size and facts of each that starts with a prefix. `describe` gets a path and facts."""
    prefix = f"{location}/" if location else ""
    empty = True
    for key, size, facts in objects(prefix):
        empty = False
        activity.report()
        path = key.removeprefix(prefix)
        if not selection.keeps(path):
            continue
        if not key.endswith("/"):
            yield describe(path, facts)
        elif size:
            yield Rejected(path or key, "it is named like a folder, but holds data")
    if empty and location and selection.keeps(name := location.rpartition("/")[2]):
        first = next(objects(location), None)
        if first and first[0] == location:
            yield describe(name, first[2])


def first_readable(source: Source, name: str, location: str) -> Entry | None:
    """For a probe. None if there are no files."""
    if first := next((item for item in source.list(location, Selection()) if isinstance(item, Entry)), None):
        try:
            concurrency.run(source.check(first))
        except FileFault as fault:
            detail = f"Source {name} lists {show(first.key)}, but cannot read it: {fault.kind}. Check its keys."
            raise WarmsetError("source_denied", detail) from None
    return first


def refused(name: str, url: str, status: int, code: str) -> WarmsetError:
    return WarmsetError(
        "source_denied" if status in (401, 403) else "source_refused",
        f"Source {name} refused to list {show(url)} ({status} {code}), so no version can be made. "
        "Check the address, and that the source's keys may list it.",
    )
