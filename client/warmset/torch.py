"""PyTorch datasets over a version, which start at once whether it is cached or not.

Each holds a lease until it is closed or no longer referred to. Loader workers, forked or spawned, share that lease.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Literal

import torch
import torch.distributed
import torch.utils.data

from warmset._http import Hub
from warmset._order import Order
from warmset._reader import begin
from warmset._stream import File, hold, loader_worker

__all__ = ["Dataset", "IterableDataset"]

_Transform = Callable[[File], Any]


class _OnVersion:
    def __init__(self, ref: str, transform: _Transform | None, **run: str | None) -> None:
        self._reader, lease = begin(Hub(), ref, **run)
        self.ref: str = self._reader.ref
        self.transform = transform
        self._end: Callable[[], object] = hold(self, self._reader, lease)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_end": bool}

    def close(self) -> None:
        """End the lease."""
        self._end()

    def _sample(self, row: int) -> Any:
        file = File(self._reader, row)
        return self.transform(file) if self.transform else {"path": file.path, "data": file.read()}


class Dataset(_OnVersion, torch.utils.data.Dataset):
    """Map-style, in the order of the paths. On a cold version, `IterableDataset` is quicker: it can look ahead.

    `transform` makes a sample of a `warmset.File`. Without one, a sample is `{"path": ..., "data": ...}`.
    The other arguments are those of `warmset.use`.
    """

    def __init__(
        self,
        ref: str,
        transform: _Transform | None = None,
        *,
        cluster: str | None = None,
        experiment: str | None = None,
        key: str | None = None,
        lease: str | None = None,
    ) -> None:
        super().__init__(ref, transform, cluster=cluster, experiment=experiment, key=key, lease=lease)

    def __len__(self) -> int:
        return len(self._reader.index)

    def __getitem__(self, index: int) -> Any:
        return self._sample(range(len(self))[index])

    def __getitems__(self, indices: Sequence[int]) -> list[Any]:
        self._reader.want(rows := [range(len(self))[index] for index in indices])
        return list(map(self._sample, rows))


class IterableDataset(_OnVersion, torch.utils.data.IterableDataset):
    """As `warmset.stream`. `rank` and `world_size` default to those of `torch.distributed`.

    Give it the loader's `batch_size`. The batches are then the same for any number of workers, only the last is
    short, and `set_epoch` can resume exactly.
    """

    def __init__(
        self,
        ref: str,
        transform: _Transform | None = None,
        *,
        shuffle: bool = False,
        seed: int = 0,
        batch_size: int = 1,
        rank: int | None = None,
        world_size: int | None = None,
        even: Literal["pad", "drop"] | None = None,
        cluster: str | None = None,
        experiment: str | None = None,
        key: str | None = None,
        lease: str | None = None,
    ) -> None:
        together = torch.distributed.is_available() and torch.distributed.is_initialized()
        if rank is None:
            rank = torch.distributed.get_rank() if together else 0
        if world_size is None:
            world_size = torch.distributed.get_world_size() if together else 1
        self._order = Order(shuffle, seed, rank=rank, world_size=world_size, batch_size=batch_size, even=even)
        self._place = torch.zeros(2, dtype=torch.int64).share_memory_()  # So that persistent workers see it change.
        super().__init__(ref, transform, cluster=cluster, experiment=experiment, key=key, lease=lease)

    def set_epoch(self, epoch: int, start: int = 0) -> None:
        """Call it before each epoch. `start` skips that many of this rank's samples."""
        self._place[0], self._place[1] = epoch, start

    def __len__(self) -> int:
        return self._present_order().of_rank(len(self._reader.index))

    def __iter__(self) -> Iterator[Any]:
        rows = replace(self._present_order(), **loader_worker()).rows(len(self._reader.index))
        return map(self._sample, self._reader.ahead(rows))

    def _present_order(self) -> Order:
        epoch, start = self._place.tolist()
        return replace(self._order, epoch=epoch, start=start)
