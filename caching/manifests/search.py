"""Finding files by name, forwards or backwards from a path. Arrow scans one column, so a million files are quick."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from caching.errors import WarmsetError, quoted
from caching.manifests.globs import expression_of
from caching.manifests.manifest import SortedFile, rows_of

Test = Callable[[Any], Any]  # From an array of paths to an array of booleans.


def matching(query: str, folder: str) -> Test:
    """Return a test for the files under `folder` that match a glob, or else contain each word, in any letter case."""
    is_glob = bool(set("*?[") & set(query))
    patterns = [expression_of(query)] if is_glob else [re.escape(word) for word in query.split()[:10]]

    def test(paths: Any) -> Any:
        found, within = pc.starts_with(paths, folder), pc.utf8_slice_codeunits(paths, len(folder)) if folder else paths
        try:
            for pattern in patterns:
                found = pc.and_(found, pc.match_substring_regex(within, pattern, ignore_case=True))
        except pa.ArrowInvalid:
            raise WarmsetError("invalid_glob", f"{quoted(query)} is not a usable glob. Write it like *.jpg.") from None
        return (
            pc.or_(found, pc.and_(pc.starts_with(paths, folder), pc.match_substring(within, query)))
            if is_glob
            else found
        )

    return test


def directly_in(folder: str) -> Test:
    return lambda paths: pc.invert(pc.match_substring(pc.utf8_slice_codeunits(paths, len(folder)), "/"))


def scan(
    file: SortedFile, prefix: str, test: Test | None, beyond: str = "", *, backwards: bool = False
) -> Iterator[str]:
    """Yield the keys that start with `prefix` and pass the test, from the first that is after or before `beyond`."""
    for number in file.groups_around(prefix, beyond, backwards=backwards):
        keys = file.table(number, [file.key_column]).column(0)
        keys = keys.filter(pc.starts_with(keys, prefix))
        if beyond:
            keys = keys.filter((pc.less if backwards else pc.greater)(keys, beyond))
        found = [key for (key,) in rows_of(pa.table({"key": keys.filter(test(keys)) if test and len(keys) else keys}))]
        yield from reversed(found) if backwards else found
