"""Finding files by name, forwards or backwards from a path. Arrow scans one column, so a million files are quick."""

import re
from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from caching.errors import WarmsetError
from caching.manifests.globs import expression_of
from caching.manifests.manifest import SortedFile, rows_of

Test = Callable[[Any], Any]  # From an array of paths to an array of booleans.


def matching(query: str, folder: str) -> Test:
    """Return a test of whether a path, after `folder`, matches a glob or has each word, in any letter case."""
    glob = _expression(query) if set("*?[") & set(query) else None
    patterns = [glob] if glob else [re.escape(word) for word in query.split()[:10]]

    def test(paths: Any) -> Any:
        within = pc.utf8_slice_codeunits(paths, len(folder)) if folder else paths
        found = reduce(pc.and_, (pc.match_substring_regex(within, each, ignore_case=True) for each in patterns))
        return pc.or_(found, pc.match_substring(within, query)) if glob else found  # A name may have a bracket.

    return test


def _expression(glob: str) -> str | None:
    """Return the glob as an expression that Arrow accepts, or None if it is to be taken as plain words."""
    try:
        pc.match_substring_regex(pa.array([""]), expression := expression_of(glob), ignore_case=True)
    except (WarmsetError, pa.ArrowInvalid):
        return None
    return expression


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
