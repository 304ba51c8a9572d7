"""Restoring a cache's lost marker file, after a worker has checked that the volume really is that cache's."""

from itertools import islice

from django.db import transaction

from caching.errors import WarmsetError, quoted
from caching.volume import trees
from caching.volume.blobs import Blobs
from caching.volume.layout import CacheRoot
from hub.actions import audit
from hub.actions.caches import caches
from hub.jobs import queue
from hub.jobs.attempt import Attempt
from hub.models import Cache, Job, Placement, User

_PLACEMENTS, _FILES = 20, 1000  # How many placements are sampled, and how many files of each.


@transaction.atomic
def start_restore(actor: User, name: str) -> Job:
    actor.require_admin("restore a cache's marker")
    cache = Cache.objects.named(name)
    args = audit.origin_of(actor)
    return queue.enqueue("restore_marker", queue=cache.queue, cache=cache, user=actor, args=args, priority=queue.URGENT)


def run_restore(attempt: Attempt) -> None:
    cache = Cache.objects.get(id=attempt.job.cache_id or 0)
    root = cache.on_disk()
    with root.translating_errors():
        if root.marked_id() is None:
            _require_own_volume(attempt, cache, root)
            root.write_marker()
    root.check()  # Another cache's marker is never replaced.
    caches.check(cache)
    with attempt.finishing() as job:
        audit.record(audit.actor_of(job), "cache.restore_marker", cache.name)


def _require_own_volume(attempt: Attempt, cache: Cache, root: CacheRoot) -> None:
    """Raise an error unless what is on the volume matches what the database says that the cache holds."""
    ready = list(cache.placements.filter(state=Placement.State.READY)[:_PLACEMENTS])
    if not (root.blobs.is_dir() and root.work.is_dir()):
        cause = "lacks the folders of a cache"
    elif ready and not any(_is_there(placement, root) for placement in attempt.ticking(ready)):
        cause = f"does not hold the versions that cache {cache.name} has"
    elif not ready and any(root.export.glob("*/*/v*")) and not cache.placements.present().exists():
        cause = f"holds versions, and cache {cache.name} has none"
    else:
        return
    raise WarmsetError(
        "wrong_volume",
        f"No marker was written: {quoted(str(root.path))} {cause}. Mount the right volume on the worker. "
        f"If it is lost for good: warmset cache rm {cache.name} --force",
    )


def _is_there(placement: Placement, root: CacheRoot) -> bool:
    """Return whether the volume holds the placement, judging by the bytes of one small file.

    The file's blob is enough, since the whole export may have been deleted.
    """
    entries = list(islice(placement.version.entries(), _FILES))
    entry = min(entries, key=lambda entry: (not entry.size, entry.size))
    blob = Blobs(root, placement.version.dataset.team.name).path(entry.sha256 or "")
    return trees.is_intact(f"{placement.tree}/{entry.path}", entry) or trees.is_intact(blob, entry)
