"""The fsspec file system for `warmset://team/name@ref/path`, as used by pandas, pyarrow and Zarr."""

import errno
import os
import posixpath
import threading
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any

from fsspec import AbstractFileSystem
from fsspec.spec import AbstractBufferedFile

from warmset._errors import WarmsetError
from warmset._http import Hub
from warmset._processes import PerProcess
from warmset._reading.reader import Reader, open_version, version_info
from warmset._reading.stream import keep_lease


class WarmsetFileSystem(AbstractFileSystem):
    """A read-only file system over all datasets.

    Listing caches nothing. The first read starts caching the version on `cluster` and takes a lease on it, unless
    `warm` is false. An instance resolves each reference once, so it keeps reading one version even if a tag moves.
    So do its copies, which get those versions in `resolved`.

    Example:
        pandas.read_parquet("warmset://tabular/trips@v2/2024/01.parquet", storage_options={"warm": False})
    """

    protocol = "warmset"
    cachable = False  # A shared instance would hold its leases forever, and never resolve `@latest` again.
    _strip_tokenize_options = ("resolved",)  # A copy still equals its original.

    def __init__(
        self,
        *,
        cluster: str | None = None,
        warm: bool = True,
        resolved: Mapping[str, str] | None = None,
        cache_up_to: str | int | None = None,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self._resolved = dict(resolved or {})
        self._hub, self._cluster, self._warm, self._cache_up_to = Hub(), cluster, warm, cache_up_to
        self._uncached_readers: dict[str, Reader] = {}
        self._readers: dict[str, Reader] = {}
        self._lock = PerProcess(threading.Lock)

    @classmethod
    def _strip_protocol(cls, path: Any) -> Any:
        """Also resolve `.`, `..` and repeated slashes, none of which a version's paths contain."""
        if isinstance(path, list):
            return list(map(cls._strip_protocol, path))
        return posixpath.normpath(f"/{super()._strip_protocol(path)}").lstrip("/")

    def info(self, path: str, **_: Any) -> dict[str, Any]:
        ref, inner = self._split(path)
        index = self._uncached_reader(ref).index
        if (row := index.find(inner)) is not None:
            return _entry(f"{ref}/{inner}", index[row][1])
        if not index.rows_under(inner):
            raise _error(errno.ENOENT, path)
        return _entry(f"{ref}/{inner}".rstrip("/"), None)

    def ls(self, path: str, detail: bool = True, **_: Any) -> list[Any]:
        found = [here := self.info(path)]
        if here["type"] == "directory":
            ref, inner = self._split(path)
            found = [
                _entry(f"{here['name']}/{name}", size)
                for name, size in self._uncached_reader(ref).index.children(inner)
            ]
        return found if detail else [item["name"] for item in found]

    def modified(self, path: str) -> datetime:
        self.info(path)
        return datetime.fromisoformat(
            self._uncached_reader(self._split(path)[0]).version["created_at"].replace("Z", "+00:00")
        )

    created = modified

    def ukey(self, path: str) -> str:
        ref, inner = self._split(path)
        return f"{self._hub.settings.url}/{self._uncached_reader(ref).ref}/{inner}"

    def _open(self, path: str, mode: str = "rb", **_: Any) -> "_File":
        if mode != "rb":
            raise _error(errno.EROFS, path)
        ref, inner = self._split(path)
        index = self._uncached_reader(ref).index
        if (row := index.find(inner)) is None:
            raise _error(errno.EISDIR if index.rows_under(inner) else errno.ENOENT, path)
        return _File(self, path, index[row][1], lambda: self._reader(ref).open(row))

    def _raise_read_only(self, path: str, *_: Any, **__: Any) -> None:
        raise _error(errno.EROFS, path)

    mkdir = makedirs = rmdir = rm_file = _rm = cp_file = _raise_read_only

    def _split(self, path: str) -> tuple[str, str]:
        """Return the version reference and the path inside the version."""
        team, name, inner = [*self._strip_protocol(path).split("/", 2), "", ""][:3]
        if not name:
            raise _error(errno.ENOENT, path, "An address is warmset://TEAM/NAME@REF/PATH")
        return f"{team}/{name}", inner

    def _uncached_reader(self, ref: str) -> Reader:
        """Return a reader that starts no fill and takes no lease. It also serves listings."""
        if ref not in self._uncached_readers:
            try:
                reader = Reader(self._hub, self._resolve(ref), None, "warm=False was given")
            except WarmsetError as error:
                raise _error(errno.ENOENT, ref, str(error)) if error.code == "not_found" else error from None
            self._uncached_readers.setdefault(ref, reader)
        return self._uncached_readers[ref]

    def _resolve(self, ref: str) -> dict[str, Any]:
        """Describe the version that `ref` meant when it was first used, in any spelling."""
        name, _, selector = ref.partition("@")
        key = f"{name.lower()}@{selector or 'latest'}"
        with self._lock.get():
            version = version_info(self._hub, self._resolved.get(key, ref))
            self._resolved = {**self._resolved, key: version["ref"]}
            # fsspec makes every copy from these: by pickle, by `copy` and through JSON.
            self.storage_options: dict[str, Any] = {**self.storage_options, "resolved": self._resolved}
        return version

    def _reader(self, ref: str) -> Reader:
        """Return the reader for file contents, and start caching the version on first use."""
        uncached = self._uncached_reader(ref)
        with self._lock.get():
            if self._warm and ref not in self._readers:
                self._readers[ref], lease = open_version(
                    self._hub, uncached.ref, cluster=self._cluster, cache_up_to=self._cache_up_to
                )
                keep_lease(self, self._readers[ref], lease)
        return self._readers.get(ref, uncached)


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


def _entry(name: str, size: int | None) -> dict[str, Any]:
    return {"name": name, "size": size or 0, "type": "directory" if size is None else "file"}


def _error(number: int, path: str, detail: str = "") -> OSError:
    return OSError(number, detail or os.strerror(number), path)
