"""`warmset://team/name@ref/path`, for pandas, pyarrow, Zarr and whatever else takes an fsspec address."""

import errno
import os
import threading
from collections.abc import Callable
from datetime import datetime
from typing import Any

from fsspec import AbstractFileSystem
from fsspec.spec import AbstractBufferedFile

from warmset._errors import WarmsetError
from warmset._http import Hub
from warmset._processes import PerProcess
from warmset._reader import Reader, begin, describe
from warmset._stream import hold


class WarmsetFileSystem(AbstractFileSystem):
    """Listing caches nothing. The first read starts caching the version, unless `warm` is false, and holds it.

    An instance resolves each reference once, so that what it reads belongs to one version even if a tag moves.
    """

    protocol = "warmset"
    cachable = False  # A shared instance would keep its leases, and its idea of `@latest`, for good.

    def __init__(self, *, cluster: str | None = None, warm: bool = True, **options: Any) -> None:
        super().__init__(**options)
        self._hub, self._cluster, self._warm = Hub(), cluster, warm
        self._listers: dict[str, Reader] = {}
        self._readers: dict[str, Reader] = {}
        self._lock = PerProcess(threading.Lock)

    def info(self, path: str, **_: Any) -> dict[str, Any]:
        ref, inner = self._split(path)
        index = self._lister(ref).index
        if (row := index.find(inner)) is not None:
            return _described(f"{ref}/{inner}", index[row][1])
        if not index.under(inner):
            raise _error(errno.ENOENT, path)
        return _described(f"{ref}/{inner}".rstrip("/"), None)

    def ls(self, path: str, detail: bool = True, **_: Any) -> list[Any]:
        found = [here := self.info(path)]
        if here["type"] == "directory":
            ref, inner = self._split(path)
            found = [
                _described(f"{here['name']}/{name}", size) for name, size in self._lister(ref).index.children(inner)
            ]
        return found if detail else [item["name"] for item in found]

    def modified(self, path: str) -> datetime:
        self.info(path)
        return datetime.fromisoformat(self._lister(self._split(path)[0]).version["created_at"].replace("Z", "+00:00"))

    created = modified

    def ukey(self, path: str) -> str:
        ref, inner = self._split(path)
        return f"{self._hub.settings.url}/{self._lister(ref).ref}/{inner}"

    def _open(self, path: str, mode: str = "rb", **_: Any) -> "_File":
        if mode != "rb":
            raise _error(errno.EROFS, path)
        ref, inner = self._split(path)
        index = self._lister(ref).index
        if (row := index.find(inner)) is None:
            raise _error(errno.EISDIR if index.under(inner) else errno.ENOENT, path)
        return _File(self, path, index[row][1], lambda: self._reader(ref).open(row))

    def _refuse(self, path: str, *_: Any, **__: Any) -> None:
        raise _error(errno.EROFS, path)

    mkdir = makedirs = rmdir = rm_file = _rm = cp_file = _refuse

    def _split(self, path: str) -> tuple[str, str]:
        team, name, inner = [*self._strip_protocol(path).lstrip("/").split("/", 2), "", ""][:3]
        if not name:
            raise _error(errno.ENOENT, path, "An address is warmset://TEAM/NAME@REF/PATH")
        return f"{team}/{name}", inner

    def _lister(self, ref: str) -> Reader:
        if ref not in self._listers:
            try:
                reader = Reader(self._hub, describe(self._hub, ref), None, "warm=False was given")
            except WarmsetError as error:
                raise _error(errno.ENOENT, ref, str(error)) if error.code == "not_found" else error from None
            self._listers.setdefault(ref, reader)
        return self._listers[ref]

    def _reader(self, ref: str) -> Reader:
        lister = self._lister(ref)
        with self._lock.get():
            if self._warm and ref not in self._readers:
                self._readers[ref], lease = begin(self._hub, lister.ref, cluster=self._cluster)
                hold(self, self._readers[ref], lease)
        return self._readers.get(ref, lister)


class _File(AbstractBufferedFile):
    def __init__(self, system: WarmsetFileSystem, path: str, size: int, opener: Callable[[], Any]) -> None:
        self._opener, self._file = opener, None
        super().__init__(system, path, "rb", block_size=2**16, size=size)

    def _fetch_range(self, start: int, end: int) -> bytes:
        self._file = file = self._file or self._opener()
        return bytes(file.pread(end - start, start))

    def close(self) -> None:
        if self._file:
            self._file.close()
        super().close()


def _described(name: str, size: int | None) -> dict[str, Any]:
    return {"name": name, "size": size or 0, "type": "directory" if size is None else "file"}


def _error(number: int, path: str, detail: str = "") -> OSError:
    return OSError(number, detail or os.strerror(number), path)
