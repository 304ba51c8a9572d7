"""PyTorch datasets over a version. They start at once, whether the version is cached or not.

Each holds a lease until it is closed or garbage-collected. DataLoader workers, forked or spawned, share that lease.
"""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, Literal

import torch
import torch.distributed
import torch.utils.data

from warmset._errors import client_error
from warmset._http import Hub
from warmset._reading import accelerate
from warmset._reading.items import Selection
from warmset._reading.order import Order
from warmset._reading.reader import open_version
from warmset._reading.stream import dataloader_worker, item_of, keep_lease, select

__all__ = ["Dataset", "IterableDataset"]

_Transform = Callable[[Any], Any]  # It gets a `warmset.File`, or with `pair_by` a `warmset.Sample`.
_Globs = str | Iterable[str] | None


class _VersionDataset:
    def __init__(self, ref: str, transform: _Transform | None, selection: Selection, **run: Any) -> None:
        self._reader, lease = open_version(Hub(), ref, **run)
        self.ref: str = self._reader.ref
        self.transform = transform
        self._finalizer: Callable[[], object] = keep_lease(self, self._reader, lease)
        self._items = select(self._reader, selection, self._finalizer)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_finalizer": bool}  # A worker's copy must not end the lease.

    def close(self) -> None:
        """End the lease."""
        self._finalizer()

    def _sample(self, rows: Sequence[int]) -> Any:
        item = item_of(self._reader, rows, self._items.pair_by)
        if self.transform:
            return self.transform(item)
        if self._items.pair_by:
            return {"key": item.key, "paths": [file.path for file in item], "data": [file.read() for file in item]}
        return {"path": item.path, "data": item.read()}


class Dataset(_VersionDataset, torch.utils.data.Dataset):
    """A map-style dataset, in path order. On an uncached version `IterableDataset` is faster, as it prefetches more.

    `transform` turns a `warmset.File` into a sample. Without it, a sample is `{"path": ..., "data": ...}`.
    With `pair_by`, it gets a `warmset.Sample`, and the default is `{"key": ..., "paths": [...], "data": [...]}`.
    The other arguments are those of `warmset.stream`.

    Example:
        data = warmset.torch.Dataset("vision/pets@v3", lambda file: decode(file.read()))
        loader = DataLoader(data, batch_size=64, shuffle=True)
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
        cache_up_to: str | int | None = None,
        include: _Globs = None,
        exclude: _Globs = None,
        pair_by: Literal["stem", "name"] | None = None,
    ) -> None:
        run = {"cluster": cluster, "experiment": experiment, "key": key, "lease": lease, "cache_up_to": cache_up_to}
        super().__init__(ref, transform, Selection(include, exclude, pair_by), **run)

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: int) -> Any:
        return self._sample(self._items.rows_of(range(len(self))[index]))

    def __getitems__(self, indices: Sequence[int]) -> list[Any]:
        items = [self._items.rows_of(range(len(self))[index]) for index in indices]
        self._reader.prefetch([row for rows in items for row in rows])
        return list(map(self._sample, items))


class IterableDataset(_VersionDataset, torch.utils.data.IterableDataset):
    """An iterable dataset with the arguments of `warmset.stream`, and the `transform` of `Dataset`.

    `rank` and `world_size` default to those of `torch.distributed` when iteration begins. Leave them out under Hugging
    Face Accelerate, which divides the samples itself. Pass the DataLoader's `batch_size`: the batches are then the same
    for any number of workers, only the last is short, and `set_epoch` can resume exactly.

    Example:
        data = warmset.torch.IterableDataset("vision/pets@v3", shuffle=True, batch_size=64, even="pad")
        loader = DataLoader(data, batch_size=64, num_workers=8)
        for epoch in range(10):
            data.set_epoch(epoch)
            for batch in loader:
                ...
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
        cache_up_to: str | int | None = None,
        include: _Globs = None,
        exclude: _Globs = None,
        pair_by: Literal["stem", "name"] | None = None,
    ) -> None:
        self._rank, self._world_size = rank, world_size
        self._process_group = (0, 1)  # Its rank and size, as last seen.
        self._order = Order(shuffle, seed, batch_size=batch_size, even=even)
        if world_size is not None or not rank:  # Otherwise the process group may be yet to start.
            self._rank_order()  # Refuse bad arguments before a run starts.
        self._epoch_and_start = torch.zeros(2, dtype=torch.int64).share_memory_()  # Persistent workers read it too.
        self._under_accelerate = self._epoch_set_by_user = False
        run = {"cluster": cluster, "experiment": experiment, "key": key, "lease": lease, "cache_up_to": cache_up_to}
        super().__init__(ref, transform, Selection(include, exclude, pair_by), **run)

    def __getstate__(self) -> dict[str, Any]:
        self._note_process_group()  # A spawned worker is not in it.
        return super().__getstate__()

    def set_epoch(self, epoch: int, start: int = 0) -> None:
        """Set the epoch before iterating. To resume, `start` skips that many of this rank's samples."""
        by_accelerate = self._note_accelerate()
        # Accelerate calls this before each pass with its own count of passes, which would undo the user's call.
        if not (by_accelerate and self._epoch_set_by_user):
            self._epoch_and_start[0], self._epoch_and_start[1] = epoch, start
        self._epoch_set_by_user = not by_accelerate

    def __len__(self) -> int:
        return self._current_order().count_for_rank(len(self._items))

    def __iter__(self) -> Iterator[Any]:
        return _Samples(self, replace(self._current_order(), **dataloader_worker()))

    def _current_order(self) -> Order:
        self._note_accelerate()
        order, (epoch, start) = self._rank_order(), self._epoch_and_start.tolist()
        if self._under_accelerate and self._rank is None and self._world_size is None:
            return replace(order, rank=0, world_size=1, epoch=epoch, start=start * order.world_size)
        if self._under_accelerate and order.world_size > 1:
            warnings.warn(
                f"warmset: an epoch has only 1/{order.world_size} of {self.ref}, because Accelerate divides this "
                "rank's files among the ranks again. Leave out `rank` and `world_size`, or do not prepare the loader.",
                stacklevel=3,
            )
        return replace(order, epoch=epoch, start=start)

    def _rank_order(self) -> Order:
        self._note_process_group()
        rank = self._process_group[0] if self._rank is None else self._rank
        world_size = self._process_group[1] if self._world_size is None else self._world_size
        return replace(self._order, rank=rank, world_size=world_size)

    def _note_process_group(self) -> None:
        """Look again each time, because Lightning starts the group after the script has made its datasets."""
        if torch.distributed.is_available() and torch.distributed.is_initialized():
            self._process_group = (torch.distributed.get_rank(), torch.distributed.get_world_size())

    def _note_accelerate(self) -> bool:
        """Return whether Accelerate is the caller. This is remembered, since it is not on a worker's call stack."""
        is_calling = accelerate.is_calling()
        self._under_accelerate |= is_calling
        return is_calling


class _Samples:
    """One worker's samples in one epoch. torchdata's `StatefulDataLoader` saves and restores its position."""

    def __init__(self, dataset: IterableDataset, order: Order) -> None:
        self._dataset = dataset
        self._seek(order, 0)

    def __iter__(self) -> "_Samples":
        return self

    def __next__(self) -> Any:
        rows = next(self._rows)
        self._position += 1
        return self._dataset._sample(rows)

    def state_dict(self) -> dict[str, Any]:
        return {**self._fixed(), "epoch": self._order.epoch, "start": self._order.start, "position": self._position}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, value in self._fixed().items():
            if (saved := state.get(name, [])) != value:  # An earlier release saved no selection.
                raise client_error(
                    f"The loader's state was saved with {name}={saved!r}, but the dataset has {name}={value!r}, "
                    "so samples would be repeated or missed. Use the saved value, or do not load the state.",
                    "invalid_order",
                )
        self._seek(replace(self._order, epoch=state["epoch"], start=state["start"]), state["position"])

    def _fixed(self) -> dict[str, Any]:
        """Return what a position depends on. The rank is left out, since Lightning gives rank 0's state to all."""
        names = ("shuffle", "seed", "world_size", "batch_size", "even")
        data = {"ref": self._dataset.ref, "selection": self._dataset._items.chosen_by}
        return data | {name: getattr(self._order, name) for name in names}

    def _seek(self, order: Order, position: int) -> None:
        items, self._order, self._position = self._dataset._items, order, position
        self._rows = items.with_prefetch(islice(order.rows(len(items)), position, None))
