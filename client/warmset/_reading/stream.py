"""`warmset.stream`, and the objects that it returns."""

import io
import sys
import weakref
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, BinaryIO, Literal

if TYPE_CHECKING:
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


class Stream:
    """An iterator over one reader's files in one epoch, as `warmset.stream` returns it.

    It holds a lease until it is exhausted, closed or garbage-collected.

    Attributes:
        ref: The version, as `team/name@vN`. Use it for later epochs, in case a tag moves.
        position: `start` plus the number of files yielded so far. With one worker, `start=position` resumes the stream.

    Example:
        with warmset.stream("vision/pets") as files:
            first = next(files)
        rest = warmset.stream(files.ref, start=files.position)
    """

    def __init__(self, reader: "Reader", lease: "Lease | None", order: "Order") -> None:
        self.ref, self.position = reader.ref, order.start
        self._reader, self._length = reader, order.count_for_worker(len(reader.index))
        self._rows = reader.with_prefetch(order.rows(len(reader.index)))
        self._finalizer = keep_lease(self, reader, lease)

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[File]:
        return self

    def __next__(self) -> File:
        if (row := next(self._rows, None)) is None:
            self.close()
            raise StopIteration
        self.position += 1
        return File(self._reader, row)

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

    Raises:
        WarmsetError: The version cannot be found. `File.read` raises it if the fill has failed.

    Example:
        for epoch in range(10):
            for file in warmset.stream("vision/pets@v3", shuffle=True, epoch=epoch):
                train(file.path, file.read())
    """
    from warmset._http import Hub
    from warmset._reading.order import Order
    from warmset._reading.reader import open_version

    worker_fields = (
        dataloader_worker() if worker is None and workers is None else {"worker": worker or 0, "workers": workers or 1}
    )
    order = Order(shuffle, seed, epoch, rank, world_size, even=even, start=start, **worker_fields)
    run = {"experiment": experiment, "key": key, "lease": lease}
    return Stream(*open_version(Hub(), ref, cluster=cluster, cache_up_to=cache_up_to, **run), order)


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
