"""Finding what the user has added, edited and deleted in a working copy."""

import os
from collections.abc import Iterator

from warmset import _hashes
from warmset._progress import ProgressDisplay
from warmset._upload.folder import OUTSIDE_LINK, DeletedFile, Folder, Found, InvalidPath, LocalFile, is_state, matcher
from warmset._working_copy import disk
from warmset._working_copy.lost import Lost
from warmset._working_copy.state import State, Tracked


class Changes:
    """Walks a working copy as a `Folder` does, but passes over the unchanged files.

    It fills the temporary table `edits` with the added and edited files, and then `deletions`. The files in `resent`
    count as changes even if they have none.
    """

    def __init__(self, state: State, folder: Folder, display: ProgressDisplay, resent: Lost | None) -> None:
        self._resent = resent
        self._state, self._folder, self._display = state, folder, display
        self._now_ns = state.now_ns()
        self._read_files = self._read_bytes = 0

    def walk(self) -> Iterator[Found]:
        db = self._state.db
        db.execute("CREATE TEMP TABLE seen (path PRIMARY KEY, is_invalid) WITHOUT ROWID")
        db.execute("CREATE TEMP TABLE edits (path PRIMARY KEY, stamp) WITHOUT ROWID")
        db.execute("CREATE TEMP TABLE deletions (path PRIMARY KEY) WITHOUT ROWID")
        for item in self._folder.walk():
            if not isinstance(item, LocalFile | InvalidPath):
                yield item
                continue
            path = item.path.removesuffix("/")
            db.execute("REPLACE INTO seen VALUES (?, ?)", (path, isinstance(item, InvalidPath)))
            if change := self._change(item, self._state.tracked(path)):
                yield change
        self._find_deletions()

    def deleted(self) -> Iterator[DeletedFile]:
        """Yield the deleted files, once the walk has ended."""
        for rows in self._state.chunks("SELECT files.* FROM deletions JOIN files USING (path)"):
            yield from (DeletedFile(row[0], _as_earlier(Tracked._make(row))) for row in rows)

    def earlier(self, path: str) -> Tracked | None:
        """Return what an added or edited file replaces."""
        return self._resent.replaced(path) if self._resent and path in self._resent else self._state.tracked(path)

    def _change(self, item: LocalFile | InvalidPath, tracked: Tracked | None) -> LocalFile | InvalidPath | None:
        if isinstance(item, InvalidPath) and item.reason != OUTSIDE_LINK:
            return item
        info = disk.look(f"{self._state.top}/{item.path}")
        if self._resent and item.path in self._resent:
            tracked = self.earlier(item.path)
        elif tracked and info and self._is_unchanged(tracked, info):  # That includes a link that `get` has adopted.
            return None
        if isinstance(item, InvalidPath):
            return item
        stamp = info and disk.settled_stamp(info, self._now_ns)
        self._state.db.execute("INSERT INTO edits VALUES (?, ?)", (item.path, stamp))
        return item._replace(was=_as_earlier(tracked) if tracked else None)

    def _is_unchanged(self, tracked: Tracked, info: os.stat_result) -> bool:
        if tracked.stamp == disk.stamp(info):
            return True
        if not disk.is_file(info) or info.st_size != tracked.size:
            return False
        try:
            is_same = _hashes.sha256_of(f"{self._state.top}/{tracked.path}") == tracked.sha256
        except OSError:  # The upload reports it.
            return False
        self._read_files, self._read_bytes = self._read_files + 1, self._read_bytes + tracked.size
        self._display.update("Checking local files", self._read_bytes, None, self._read_files)
        if is_same:
            self._state.track(tracked._replace(stamp=disk.settled_stamp(info, self._now_ns)))
        return is_same

    def _find_deletions(self) -> None:
        """A file that the walk could not have met, because it is excluded or out of reach, does not count."""
        db, is_excluded = self._state.db, matcher(self._folder.exclude)
        unreadable = "SELECT 1 FROM seen WHERE path = ? AND is_invalid"
        for rows in self._state.chunks("SELECT path FROM files WHERE path NOT IN (SELECT path FROM seen)"):
            for (path,) in rows:
                above = (".", *disk.parents(path))
                if is_excluded(path) or any(db.execute(unreadable, (folder,)).fetchone() for folder in above):
                    continue
                if not any(is_state(f"{self._state.top}/{folder}") for folder in above):
                    db.execute("INSERT INTO deletions VALUES (?)", (path,))


def _as_earlier(tracked: Tracked) -> dict[str, str | None]:
    return {"sha256": tracked.sha256, "fingerprint": tracked.fingerprint}
