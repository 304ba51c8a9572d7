"""Reading from the cache, including while it is being filled."""

import errno
import os
import sys
import time
import weakref
from collections import OrderedDict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice
from typing import Any

from warmset._errors import Unreachable, WarmsetError
from warmset._http import RETRY_SECONDS, Hub
from warmset._processes import PerProcess
from warmset._reading.packs import PackReader, pack_reader
from warmset._running import nfs_mounts

_MAX_FILES_PLANNED_QUICKLY = 100_000  # Up to this, the fill starts soon enough to be worth waiting for.
_PLANNING_SECONDS = 3
_STALL_SECONDS = 30
_MAX_PREFETCH_ROWS = 16384
_PACKS_POLL_SECONDS = 10


class CacheReader:
    """Opens the files of one input of a run, and asks the fill to fetch the missing ones first.

    A row is a file's position in the version's `Index`. `fresh` says that `placement` has just come from the hub.
    """

    def __init__(self, hub: Hub, run_id: int, alias: str, placement: dict[str, Any], *, fresh: bool = True) -> None:
        self.run_id, self.alias = run_id, alias
        self.folder_fd: int | None = None  # Unlike a path, it stays valid when the finished fill renames the folder.
        self.ready = False
        self.is_part = False
        self.row_limit = sys.maxsize  # The cache has only the rows below this.
        self.packs: PackReader | None = None
        self.awaits_packs = False  # They are being built, or will be.
        self.is_required = False  # Set once the hub has said that some file can be read only from a cache.
        self._hub = hub
        self._folder: str | None = None
        self._prefetched: OrderedDict[int, bool] = OrderedDict()  # By row: whether it was sent to the hub.
        self._sender = PerProcess(lambda: ThreadPoolExecutor(1))
        self._began = time.monotonic()
        self._polled_at = self._began if fresh else -float("inf")
        self._stalled_at = -float("inf")
        self._misses = 0  # How many files in a row were absent and had to be requested.
        self._update(placement)

    @property
    def bypass_reason(self) -> str:
        """Return why missing files should be read from the source for now, or "" if the reader should wait for them."""
        placement, now = self.placement, time.monotonic()
        cache = f"cache {placement['cache']}"
        if self._unreadable:
            return self._unreadable
        if placement["state"] == "failed":
            if placement["error"]["code"] != "cache_full":
                return ""
            if self.is_part:
                return f"no part of it fits in {cache} within cache_up_to"
            return f"it does not fit in {cache}. To cache the part that fits, set cache_up_to (or --cache-up-to)"
        if self.is_required and placement["state"] in ("queued", "filling"):
            return ""
        if placement["state"] == "queued":
            slow = placement["files"] > _MAX_FILES_PLANNED_QUICKLY or now - self._began > _PLANNING_SECONDS
            return f"{cache} has not started to fetch it (`warmset status` says why)" if slow else ""
        if placement["state"] in ("evicting", "evicted"):
            return f"it was evicted from {cache}"
        return f"files are not arriving from {cache}" if now - self._stalled_at < _STALL_SECONDS else ""

    def refresh(self) -> None:
        """Fetch the placement again if an old state would make the reader bypass the cache.

        DataLoader workers need this: they inherit the placement from a parent process that never reads.
        """
        if self.placement["state"] in ("queued", "evicting", "evicted") and time.monotonic() - self._polled_at > 2:
            self._polled_at = time.monotonic()
            self._request([], retry_seconds=0)

    def wait_for_row_limit(self) -> None:
        """Wait a few seconds at most for a new part's fill to begin. Until then, any row may turn out to be in it."""
        while self.is_part and self.placement["state"] == "queued" and not (self.bypass_reason or self.is_required):
            time.sleep(0.05)
            self._request([], retry_seconds=0)

    def look_for_packs(self) -> None:
        """Ask the hub now and then whether the packs are ready, without waiting for its reply."""
        if time.monotonic() - self._polled_at > _PACKS_POLL_SECONDS:
            self._polled_at = time.monotonic()
            self._sender.get().submit(self._request, [], retry_seconds=0)

    def prefetch(self, rows: Sequence[int]) -> None:
        """Ask the fill to fetch these rows soon, without waiting for the hub's reply."""
        filling = self.placement["state"] == "filling"
        self._prefetched.update(dict.fromkeys(rows, filling))
        with suppress(KeyError):
            while len(self._prefetched) > _MAX_PREFETCH_ROWS:
                self._prefetched.popitem(last=False)
        for at in range(0, len(rows), 1000) if filling else ():
            self._sender.get().submit(self._request, rows[at : at + 1000], retry_seconds=0)

    def open(self, row: int, path: str) -> int | None:
        """Wait for a file to arrive and return its descriptor, or return None if it should be read from the source."""
        prefetched = self._prefetched.pop(row, False)
        self.refresh()
        began = progressed_at = time.monotonic()
        request_at, pause = began + 0.4 * prefetched, 0.005
        misses, self._misses = self._misses, 0
        while (fd := self._open_if_present(path)) is None:
            if row >= self.row_limit:
                return None
            if self.bypass_reason:
                if time.monotonic() - self._polled_at > 1 and self.placement["state"] != "failed":
                    self._polled_at = time.monotonic()
                    self._sender.get().submit(self._request, [], retry_seconds=0)
                return None
            if time.monotonic() >= request_at or self.placement["state"] != "filling":
                before, self._misses = self._fill_progress(), misses + 1
                self._request_now(row, path)
                request_at = time.monotonic() + 1
                progressed_at = progressed_at if self._fill_progress() == before else time.monotonic()
            if time.monotonic() - progressed_at > (2 if self.ready else _STALL_SECONDS):
                self._stalled_at = time.monotonic()
            time.sleep(pause if self.placement["state"] == "filling" else 0.05)
            pause = min(1.5 * pause, 0.05)
        return fd

    def stop_prefetching(self) -> None:
        if sender := self._sender.drop():
            sender.shutdown(wait=False, cancel_futures=True)

    def _open_if_present(self, path: str) -> int | None:
        try:
            return None if self.folder_fd is None else os.open(path, os.O_RDONLY, dir_fd=self.folder_fd)
        except OSError as error:
            if error.errno in (errno.ENOENT, errno.ESTALE):
                return None
            raise

    def _request_now(self, row: int, path: str) -> None:
        """Tell the hub that the reader is blocked on this row, and raise if the fill has failed.

        Rows that were prefetched before the fill began are sent along. After two misses in a row all prefetched rows
        are, because the earlier request was probably lost.
        """
        unsent = list(
            islice((other for other, sent in list(self._prefetched.items()) if not sent or self._misses > 1), 999)
        )
        if (
            self._request([row, *unsent], waiting=True, retry_seconds=RETRY_SECONDS)
            and self.placement["state"] == "filling"
        ):
            self._prefetched.update(dict.fromkeys(unsent, True))
        if self.placement["state"] == "failed" and not self.bypass_reason:
            raise WarmsetError(self.placement["error"]["detail"], self.placement["error"]["code"])
        while self.folder_fd is not None and path:
            path = os.path.dirname(path)
            with suppress(OSError):  # Opening a folder makes the NFS client revalidate its listing.
                os.close(os.open(path or ".", os.O_RDONLY, dir_fd=self.folder_fd))

    def _request(self, rows: Sequence[int], **options: Any) -> bool:
        """Send rows to prefetch ("wants" in the API) and update the placement. Return False if the hub is down."""
        with suppress(Unreachable):  # The fill does not need the web server, so files may still arrive.
            self._update(self._hub.post(f"runs/{self.run_id}/wants/", alias=self.alias, rows=list(rows), **options))
            return True
        return False

    def _update(self, placement: dict[str, Any]) -> None:
        """Store the placement's latest state, and open its folder if that has changed."""
        folder, problem = placement["partial_path"], ""
        try:
            if not nfs_mounts.is_mounted(placement["mount"], placement["ref"]):
                state = "down" if placement.get("cache_down") else "not mounted on this machine"
                problem = f"cache {placement['cache']} is {state}"
            elif folder and (folder != self._folder or not self._is_same_folder()):
                fd = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
                weakref.finalize(self, os.close, fd).atexit = False  # Other threads may still use an earlier one.
                self.folder_fd, self._folder = fd, folder
        except PermissionError:
            problem = f"this user may not read {folder}"
        except OSError:  # The folder was just renamed, or NFS does not show it yet.
            nfs_mounts.refresh_listings(placement["mount"], folder)
        self.placement, self._unreadable = placement, problem
        self.ready, part = placement["state"] in ("ready", "partial"), placement.get("part")
        self.is_part = bool(part)
        self.row_limit = part["files"] if part and placement["state"] in ("filling", "partial") else sys.maxsize
        packs = {} if problem else placement.get("packs") or {}
        self.awaits_packs = packs.get("state") in ("waiting", "building")
        if packs.get("path") != (self.packs and self.packs.folder):
            self.packs = pack_reader(placement) if packs else None

    def _is_same_folder(self) -> bool:
        """Return whether the open folder is still at its path. Eviction and a new fill put another one there."""
        with suppress(OSError):
            return self.folder_fd is not None and os.path.samestat(
                os.fstat(self.folder_fd), os.stat(self._folder or "")
            )
        return False

    def _fill_progress(self) -> tuple[object, ...]:
        progress = self.placement["progress"] or {}
        return self.placement["state"], progress.get("done_files"), progress.get("fetched_bytes")
