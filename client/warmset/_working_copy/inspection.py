"""Finding out which bytes the local files hold, reading only those whose stamps leave a doubt."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

from warmset import _hashes
from warmset._errors import client_error
from warmset._progress import ProgressDisplay
from warmset._working_copy import disk, etags
from warmset._working_copy.remote_files import Remote
from warmset._working_copy.state import State, Tracked

_THREADS = 8
_EMPTY = hashlib.sha256().hexdigest()


class Local(NamedTuple):
    """What is at a path, and how it compares with what is tracked there and with what the version has."""

    info: os.stat_result | None
    sha256: str | None = None  # It is None if the size alone shows that the file is neither.
    is_tracked: bool = False
    is_remote: bool = False


class Inspector:
    """A context manager, since it owns threads."""

    def __init__(self, state: State, display: ProgressDisplay) -> None:
        self._top, self._display = state.top, display
        self._pool = ThreadPoolExecutor(_THREADS)
        self._files = self._bytes = 0
        self._stopping = False

    def __enter__(self) -> "Inspector":
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping = True
        self._pool.shutdown(cancel_futures=True)

    def inspect(self, paths: Sequence[tuple[str, Tracked | None, Remote | None]]) -> Iterator[Local]:
        for found in [self._begin(*each) for each in paths]:
            if isinstance(found, Future):
                found = found.result()
                self._files, self._bytes = self._files + 1, self._bytes + (found.info.st_size if found.info else 0)
                self._display.update("Checking local files", self._bytes, None, self._files)
            yield found

    def _begin(self, path: str, tracked: Tracked | None, remote: Remote | None) -> Local | Future[Local]:
        info = disk.look(location := f"{self._top}/{path}")
        if not info or not disk.is_file(info):
            return Local(info)
        if tracked and tracked.stamp == disk.stamp(info):
            if not (remote and remote.etag and remote.size == tracked.size) or remote.is_same_as(tracked):
                return Local(info, tracked.sha256, True, bool(remote and remote.is_same_as(tracked)))
        elif not any(each and each.size == info.st_size for each in (tracked, remote)):
            return Local(info)
        return self._pool.submit(self._read, location, info, tracked, remote)

    def _read(self, location: str, info: os.stat_result, tracked: Tracked | None, remote: Remote | None) -> Local:
        sha256 = _hashes.sha256_of(location, self._check_cancelled)
        same = tracked if tracked and tracked.sha256 == sha256 else None
        if not remote or remote.size != info.st_size:
            is_remote = False
        elif remote.sha256:
            is_remote = remote.sha256 == sha256
        elif sha256 == _EMPTY or (same and remote.is_same_as(same)):
            is_remote = True
        else:
            etag = remote.etag
            is_remote = bool(etag and etags.reproduces(location, remote.size, etag, self._check_cancelled))
        return Local(info, sha256, bool(same), is_remote)

    def _check_cancelled(self) -> None:
        if self._stopping:
            raise client_error("The check was stopped.")
