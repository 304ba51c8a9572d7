"""A cache's record of what the folders of renamed datasets are called, for a restored database that does not know."""

import json

from caching.io import disk
from caching.volume.layout import CacheRoot

_FORMAT = 1


def record(root: CacheRoot, dataset_id: int, name: str) -> None:
    root.ensure_folder(root.names)
    text = json.dumps({"format": _FORMAT, "name": name})
    disk.write_atomically(root.names / f"{dataset_id}.json", text.encode(), 0o600)


def recorded(root: CacheRoot) -> dict[int, str]:
    """Return the folders' names by the ids of their datasets."""
    saved = {int(file.stem): json.loads(file.read_bytes()) for file in root.names.glob("*.json")}
    return {dataset_id: each["name"] for dataset_id, each in saved.items() if each["format"] == _FORMAT}


def forget(root: CacheRoot, dataset_id: int) -> None:
    (root.names / f"{dataset_id}.json").unlink(missing_ok=True)
