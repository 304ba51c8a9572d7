"""What an upload from a browser would change, told from the files' paths and sizes."""

from collections.abc import Sequence
from typing import Any

from caching.manifests.remarks import CLUTTER, SECRET
from hub.models import Version

_NAMED = 5


def plan(latest: Version | None, files: Sequence[tuple[str, int]]) -> dict[str, Any]:
    """Compare the chosen files with the latest version. Files are named by their position in `files`.

    Those in `same_size` come with the version's SHA-256 if it is known, for the browser to compare.
    """
    chosen = {path: (number, size) for number, (path, size) in enumerate(files)}
    changed, same_size, others, other_paths = [], [], 0, []
    for path, size, sha256 in latest.columns("path", "size", "sha256") if latest else ():
        if (found := chosen.pop(path, None)) is None:
            other_paths += [path] * ((others := others + 1) <= _NAMED)
        elif found[1] == size:
            same_size.append((found[0], sha256))
        else:
            changed.append(found[0])
    matches = ((number, SECRET.search(path) or CLUTTER.search(path)) for number, (path, _) in enumerate(files))
    return {
        "latest": latest and f"v{latest.number}",
        "added": sorted(number for number, _ in chosen.values()),
        "changed": changed,
        "same_size": same_size,
        "others": others,
        "other_paths": other_paths,
        "suspect": [(number, match.string[: match.end()]) for number, match in matches if match],
    }
