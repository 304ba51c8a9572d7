"""The decorator that sets up what most steps of a fill need."""

from collections.abc import Callable
from functools import wraps

from django.db.models import QuerySet

from caching.fill.seeds.moves import StagedBlobs
from caching.fill.workdir import WorkDir
from caching.io.full_disks import DiskFull
from hub.actions.caches import accounting, caches, kept_files
from hub.jobs.attempt import Attempt, Postponed
from hub.models import Placement
from hub.models.prepared import only, prepared

_MAX_WAITS_FOR_DISK = 10


def fill_step(step: Callable[[Attempt, Placement, WorkDir], None]) -> Callable[[Attempt], None]:
    """Wrap a step so that it receives its placement and work directory, after a check that the cache is mounted.

    The step is repeated if it raises Outdated. If the cache's volume fills up, the step waits while the files that
    other failed fills have kept are deleted.
    """

    @wraps(step)
    def run(attempt: Attempt) -> None:
        placement = only(Placement, _filled_by(attempt.job.id))
        caches.prepare(placement.cache)
        workdir = accounting.workdir_of(placement)
        if attempt.job.moves_seed:
            workdir.blobs = StagedBlobs(workdir)
        workdir.root.check()
        try:
            with workdir.root.translating_errors():
                accounting.retry_if_outdated(lambda: step(attempt, placement, workdir))
        except DiskFull as error:
            may_wait = error.facts["disk"] == "cache" and attempt.number <= _MAX_WAITS_FOR_DISK
            if may_wait and kept_files.discard_to_free_space(placement):
                note = "The cache's volume is full. Waiting for the files of failed fills to be deleted."
                raise Postponed(note, 2 * attempt.number) from None
            raise

    return run


@prepared
def _filled_by(job_id: int) -> QuerySet[Placement]:
    return Placement.objects.select_related("version__dataset__team", "cache", "job").filter(job=job_id).order_by()
