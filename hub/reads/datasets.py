from collections import Counter
from dataclasses import dataclass
from itertools import islice, takewhile
from typing import NamedTuple

from caching import compare
from caching.compare import Change
from caching.manifest import Entry
from hub import storage
from hub.models import Version


class Child(NamedTuple):
    name: str  # A folder's ends with a slash.
    size: int | None


@dataclass(frozen=True)
class Diff:
    old: str
    new: str
    added: int
    removed: int
    changed: int
    changes: list[Change]
    next: str | None


def files(version: Version, *, prefix: str, after: str, limit: int) -> tuple[list[Entry], str | None]:
    """A page of files, and the `after` of the next page."""
    with storage.open_manifest(version.current_manifest) as manifest:
        entries = manifest.starting_at(max(prefix, after + "\0" if after else ""))
        page = list(islice(takewhile(lambda entry: entry.path.startswith(prefix), entries), limit + 1))
    return page[:limit], page[limit - 1].path if len(page) > limit else None


def children(version: Version, *, folder: str, after: str, limit: int) -> tuple[list[Child], str | None]:
    """A page of one folder. It jumps over each subfolder, however many files that holds."""
    page: list[Child] = []
    with storage.open_manifest(version.current_manifest) as manifest:
        while len(page) <= limit:
            last = page[-1].name if page else after
            # "0" is the character after "/".
            position = last[:-1] + "0" if last.endswith("/") else last + "\0" if last else ""
            entry = next(manifest.starting_at(folder + position), None)
            if not entry or not entry.path.startswith(folder):
                break
            name, slash, _ = entry.path[len(folder) :].partition("/")
            page.append(Child(name + slash, None if slash else entry.size))
    return page[:limit], page[limit - 1].name if len(page) > limit else None


def diff(old: Version, new: Version, *, after: str, limit: int) -> Diff:
    """The counts cover everything, and the list one page."""
    counts: Counter[str] = Counter()
    page: list[Change] = []
    for change in compare.diff(old.entries(), new.entries()):
        counts[change.kind] += 1
        if change.path > after and len(page) <= limit:
            page.append(change)
    following = page[limit - 1].path if len(page) > limit else None
    return Diff(old.ref, new.ref, counts["added"], counts["removed"], counts["changed"], page[:limit], following)
