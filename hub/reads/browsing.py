"""What the pages need to move around in a version: search, earlier pages, a picture's neighbours, and a first look."""

from itertools import chain, islice
from typing import NamedTuple

from caching.manifests import search
from caching.manifests.folder_index import type_of
from caching.previews import images
from hub import storage
from hub.models import Version
from hub.reads import datasets
from hub.reads.datasets import Child

_SAMPLED_ROWS = 24
_MOST_SKIPPED = 10_000  # Files of other kinds between two pictures.


class Listing(NamedTuple):
    """A page of a folder or of a search. The other two are values of `after`, or None where there is no such page."""

    children: list[Child]
    previous: str | None
    next: str | None


def listing(version: Version, folder: str, query: str, after: str, limit: int) -> Listing:
    if query:
        return _found(version, folder, query, after, limit)
    children, following = datasets.children(version, folder=folder, after=after, limit=limit)
    return Listing(children, _earlier_in_folder(version, folder, after, limit) if after else None, following)


def neighbours(version: Version, path: str, folder: str = "", query: str = "") -> tuple[str | None, str | None]:
    """Return the pictures before and after this one: in its folder, or among the results of a search."""
    folder = folder if query else path[: path.rfind("/") + 1]
    test = search.matching(query, folder) if query else search.directly_in(folder)
    with storage.open_manifest(version.current_manifest) as manifest:

        def nearest(backwards: bool) -> str | None:
            paths = search.scan(manifest, folder, test, path, backwards=backwards)
            return next(filter(is_picture, islice(paths, _MOST_SKIPPED)), None)

        return nearest(True), nearest(False)


def spread_of_files(version: Version) -> list[Child]:
    """Return a few files from all over the version, each named by its path."""
    rows = sorted({number * version.files // _SAMPLED_ROWS for number in range(_SAMPLED_ROWS)})
    with storage.open_manifest(version.current_manifest) as manifest:
        return [Child(picked.entry.path, picked.entry.size) for picked in manifest.pick(rows)]


def is_picture(path: str) -> bool:
    return type_of(path.rpartition("/")[2]) in images.TYPES


def _found(version: Version, folder: str, query: str, after: str, limit: int) -> Listing:
    test, start = search.matching(query, folder), after and folder + after
    with storage.open_manifest(version.current_manifest) as manifest:
        paths = list(islice(search.scan(manifest, folder, test, start), limit + 1))
        children = [Child(path[len(folder) :], next(manifest.starting_at(path)).size) for path in paths[:limit]]
        earlier = search.scan(manifest, folder, test, start + "\0", backwards=True)
        previous = next(islice(earlier, limit, None), folder)[len(folder) :] if after else None
    return Listing(children, previous, children[-1].name if len(paths) > limit else None)


def _earlier_in_folder(version: Version, folder: str, after: str, limit: int) -> str:
    """Return the `after` of the page that ends with the name `after`. Subfolders come before files."""
    is_folder = after.endswith("/")
    with storage.open_folder_index(version.outline) as index, storage.open_manifest(version.current_manifest) as files:
        paths = (
            ()
            if is_folder
            else search.scan(files, folder, search.directly_in(folder), f"{folder}{after}\0", backwards=True)
        )
        names = chain((path[len(folder) :] for path in paths), index.subfolders_backwards(folder, after * is_folder))
        return next(islice(names, limit, None), "")
