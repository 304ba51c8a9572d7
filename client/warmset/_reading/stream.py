"""`warmset.stream`, and the objects that it returns."""

import io
import sys
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, BinaryIO, Literal

if TYPE_CHECKING:
    from warmset._reading.items import Items, Selection
    from warmset._reading.open_files import OpenFile
    from warmset._reading.order import Order
    from warmset._reading.reader import Reader
    from warmset._running.lease import Lease


class File:
    """One file of a version, as a stream yields it.

    Attributes:
        path: Its path inside the version, with forward slashes.
        size: Its size in bytes.

    Example:
        for file in warmset.stream("vision/pets@v3"):
            with file.open() as opened:
                header = opened.read(16)
    """

    __slots__ = ("_reader", "_row", "path", "size")

    def __init__(self, reader: "Reader", row: int) -> None:
        self._reader, self._row = reader, row
        self.path, self.size = reader.index[row]

    def __repr__(self) -> str:
        return f"<warmset.File {self.path!r}, {self.size:,} bytes>"

    def read(self) -> bytes:
        """Return the whole content. This waits if the file has not been fetched yet."""
        return self._reader.read(self._row, self.path, self.size)

    def open(self) -> BinaryIO:
        """Return a seekable binary file object, for content that is too large to hold in memory."""
        return io.BufferedReader(_Seekable(self._reader.open(self._row), self.size), 2**16)


class Sample:
    """The files that `pair_by` has put together, as a stream yields them. Iterating over it gives its files.

    Attributes:
        key: What their paths have in common, such as `train/0001`.
        files: The files, in path order.

    Example:
        for sample in warmset.stream("vision/pets@v3", pair_by="stem", include="*.jpg"):
            image, label = sample["jpg"].read(), sample["txt"].read()
    """

    __slots__ = ("files", "key")

    def __init__(self, key: str, files: list[File]) -> None:
        self.key, self.files = key, files

    def __repr__(self) -> str:
        return f"<warmset.Sample {self.key!r}: {', '.join(file.path for file in self.files)}>"

    def __iter__(self) -> Iterator[File]:
        return iter(self.files)

    def __len__(self) -> int:
        return len(self.files)

    def __contains__(self, part: str) -> bool:
        return bool(self._with(part))

    def __getitem__(self, part: str) -> File:
        """Return the one file with this ending, as in `"txt"` or `"mask.png"`, or in this folder, as in `"masks"`."""
        if len(found := self._with(part)) != 1:
            raise KeyError(f"{len(found)} files have the ending or folder {part!r} in {self!r}")
        return found[0]

    def _with(self, part: str) -> list[File]:
        endings = tuple(mark + part.lstrip("._-").lower() for mark in "._-")
        by_ending = [file for file in self.files if file.path.lower().endswith(endings)]
        exact = [
            file
            for file in by_ending
            if file.path.rpartition("/")[2][: -len(endings[0])] == self.key.rpartition("/")[2]
        ]
        return exact or by_ending or [file for file in self.files if f"/{part.strip('/')}/" in f"/{file.path}"]


def item_of(reader: "Reader", rows: Sequence[int], pair_by: str | None) -> Any:
    """Return a file, or with `pair_by` a sample."""
    if not pair_by:
        return File(reader, rows[0])
    from warmset._reading.pairs import PAIRINGS

    files = [File(reader, row) for row in rows]
    return Sample(PAIRINGS[pair_by](files[0].path), files)


class Stream:
    """An iterator over one reader's files or samples in one epoch, as `warmset.stream` returns it.

    It holds a lease until it is exhausted, closed or garbage-collected.

    Attributes:
        ref: The version, as `team/name@vN`. Use it for later epochs, in case a tag moves.
        position: `start` plus the number of files yielded so far. With one worker, `start=position` resumes the stream.

    Example:
        with warmset.stream("vision/pets") as files:
            first = next(files)
        rest = warmset.stream(files.ref, start=files.position)
    """

    def __init__(self, reader: "Reader", lease: "Lease | None", order: "Order", selection: "Selection") -> None:
        self.ref, self.position = reader.ref, order.start
        self._finalizer = keep_lease(self, reader, lease)
        self._reader, self._pair_by = reader, selection.pair_by
        items = select(reader, selection, self._finalizer)
        self._length, self._rows = order.count_for_worker(len(items)), items.with_prefetch(order.rows(len(items)))

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Any]:
        return self

    def __next__(self) -> Any:
        if (rows := next(self._rows, None)) is None:
            self.close()
            raise StopIteration
        self.position += 1
        return item_of(self._reader, rows, self._pair_by)

    def __enter__(self) -> "Stream":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Stop the iteration and end the lease."""
        self._rows = iter(())
        self._finalizer()


def stream(
    ref: str,
    *,
    shuffle: bool = False,
    seed: int = 0,
    epoch: int = 0,
    rank: int = 0,
    world_size: int = 1,
    even: Literal["pad", "drop"] | None = None,
    start: int = 0,
    worker: int | None = None,
    workers: int | None = None,
    cluster: str | None = None,
    experiment: str | None = None,
    key: str | None = None,
    lease: str | None = None,
    cache_up_to: str | int | None = None,
    include: str | Iterable[str] | None = None,
    exclude: str | Iterable[str] | None = None,
    pair_by: Literal["stem", "name"] | None = None,
) -> Stream:
    """Iterate over the files of a version. It starts at once, whether the version is cached or not.

    Args:
        ref: `team/name`, with `@v3`, `@TAG` or `@sha256:DIGEST`, or alone for the latest version.
        shuffle: Whether to shuffle the files. Otherwise they come in path order.
        seed: Together with `epoch`, this fixes the shuffled order. What is cached has no effect on it.
        rank: Which of `world_size` readers this is. Together they get each file once.
        even: Gives every rank the same number of files: "pad" repeats a few, and "drop" leaves a few out.
        start: How many of this rank's files to skip, to resume an epoch.
        worker: Which of this rank's `workers` this is. Both are detected inside a PyTorch DataLoader worker.
        cluster: The same as for `use`, as are `experiment`, `key` and `lease`.
        cache_up_to: A size, such as "2TB". Of a version that is larger, or does not fit in the cache, only the first
            files are cached. The rest is read from the source in every epoch.
        include: Globs, by .gitignore rules, of the only files to yield. `exclude` leaves files out.
        pair_by: Yield a `warmset.Sample` of the files that `warmset split` would pair, in place of each file. `include`
            then takes every sample that has a matching file, and the arguments above count samples.

    Raises:
        WarmsetError: The version cannot be found. `File.read` raises it if the fill has failed.

    Example:
        for epoch in range(10):
            for file in warmset.stream("vision/pets@v3", shuffle=True, epoch=epoch):
                train(file.path, file.read())
    """
    from warmset._http import Hub
    from warmset._reading.items import Selection
    from warmset._reading.order import Order
    from warmset._reading.reader import open_version

    worker_fields = (
        dataloader_worker() if worker is None and workers is None else {"worker": worker or 0, "workers": workers or 1}
    )
    order = Order(shuffle, seed, epoch, rank, world_size, even=even, start=start, **worker_fields)
    run = {"experiment": experiment, "key": key, "lease": lease}
    selection = Selection(include, exclude, pair_by)
    return Stream(*open_version(Hub(), ref, cluster=cluster, cache_up_to=cache_up_to, **run), order, selection)


def select(reader: "Reader", selection: "Selection", end_lease: Callable[[], object]) -> "Items":
    """Return the selected items. If that fails, the lease ends now, since a traceback can keep its owner alive."""
    from warmset._reading.items import Items

    try:
        return Items(reader, selection)
    except BaseException:
        end_lease()
        raise


def dataloader_worker() -> dict[str, Any]:
    """Return `worker` and `workers` inside a PyTorch DataLoader worker, and an empty dict elsewhere."""
    data = sys.modules.get("torch.utils.data")
    info = data.get_worker_info() if data else None
    return {"worker": info.id, "workers": info.num_workers} if info else {}


def keep_lease(owner: object, reader: "Reader", lease: "Lease | None") -> "weakref.finalize[Any, Any]":
    """Tie a lease to `owner`: it ends when `owner` is collected, Python exits, or the returned finalizer is called."""
    reader.index.load_in_background()
    return weakref.finalize(owner, _release, reader, lease)


def _release(reader: "Reader", lease: "Lease | None") -> None:
    reader.stop_prefetching()
    if lease:
        lease.finish(int(reader.has_failed))


class _Seekable(io.RawIOBase):
    """Adapts an object with `pread` to Python's raw file interface."""

    def __init__(self, file: "OpenFile", size: int) -> None:
        self._file, self._size, self._position = file, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        if (at := offset + (0, self._position, self._size)[whence]) < 0:
            raise ValueError(f"negative seek position {at}")
        self._position = at
        return at

    def readinto(self, buffer: Any) -> int:
        data = self._read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def readall(self) -> bytes:
        return self._read(self._size)

    def close(self) -> None:
        self._file.close()
        super().close()

    def _read(self, length: int) -> bytes:
        data = self._file.pread(max(min(length, self._size - self._position), 0), self._position)
        self._position += len(data)
        return data
