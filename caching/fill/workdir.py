"""The folders of one fill: its hidden tree in the export, and its private work directory."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from caching.io import disk
from caching.manifests.paths import parents
from caching.volume.blobs import Blobs
from caching.volume.layout import CacheRoot, hidden_name


class WorkDir:
    def __init__(
        self, root: CacheRoot, team: str, dataset: str, number: int, job: int, file_time: int = 0, name: str = ""
    ) -> None:
        """`name` is that of the published tree, if it is not the version's own."""
        self.file_time = file_time  # The Unix time that downloaded files get as their modification time.
        self.root = root
        self.blobs = Blobs(root, team)
        self.published = root.export / team / dataset / (name or f"v{number}")
        self.tree = self.published.with_name(hidden_name(number, job))
        self.work = root.work / str(job)
        self.reserve_file = self.work / "spare"
        self.claims = self.work / "claims"
        self._made = {""}
        self._tree_prefix = f"{self.tree}/"

    def create(self) -> None:
        """Create the fill's folders. The dataset's folder must already exist, since its permissions control access."""
        disk.make_dir(self.tree, 0o755)
        for folder in (self.work, self.work / "parts", self.work / "attempts", self.work / "checkpoints"):
            disk.make_dir(folder, 0o700)

    def plan_file(self, attempt: int) -> Path:
        return self.work / f"plan.{attempt}.parquet"

    def part_file(self, group: int, row: int) -> str:
        return f"{self.work}/parts/{group}.{row}"

    def begin_attempt(self, slice_id: int, attempt: int) -> str:
        """Create and return a folder for this attempt's downloads.

        The folders of earlier attempts are deleted, so that those attempts can commit no more files.
        """
        for earlier in range(1, attempt):
            with suppress(OSError):  # An attempt that still runs may add files. The end of the fill deletes them.
                gone = self.work / "attempts" / f"{slice_id}.{earlier}.gone"
                os.rename(self.work / "attempts" / f"{slice_id}.{earlier}", gone)
                disk.remove_tree(gone)
        folder = f"{self.work}/attempts/{slice_id}.{attempt}"
        disk.make_dir(folder, 0o700)
        return folder

    def target(self, path: str) -> str:
        """Return the location of `path` in the hidden tree, and create its parent folders."""
        folder = path.rpartition("/")[0]
        if folder not in self._made:
            for parent in parents(path):
                if parent not in self._made:
                    disk.make_dir(f"{self.tree}/{parent}", 0o755)
                    self._made.add(parent)
        return self._tree_prefix + path

    def touched_folders(self) -> Iterator[str]:
        return (f"{self.tree}/{folder}" for folder in list(self._made))

    def hidden_trees(self) -> dict[int, Path]:
        """Return the fill's hidden trees, keyed by the publishing attempt that claimed each, or by 0 if none has."""
        pattern = re.compile(re.escape(self.tree.name) + r"(?:\.(\d+))?")
        names = os.listdir(self.tree.parent) if self.tree.parent.is_dir() else []
        return {int(m[1] or 0): self.tree.with_name(m[0]) for m in map(pattern.fullmatch, names) if m}
