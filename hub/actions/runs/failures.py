"""Recording why a run failed, and taking back the hits of data that it could not read."""

from django.db.models import F

from hub.actions.caches import savings
from hub.models import Cache, Job, Placement, Run, RunInput, Traffic, Usage, Wait
from hub.models.runs import Failure

_WARMSET_FAILED = 125  # The client's exit code.
# What the client's error codes mean. The client's own text names paths and commands of its machine.
_UNREADABLE = {
    "not_mounted": "The node had not mounted the cache, so the command did not start.",
    "not_visible": "The node did not see the version's folder on the cache, so the command did not start.",
    "not_permitted": "The node's user may not read the version's folder, so the command did not start.",
}


def note_unreadable(run: Run, code: str) -> None:
    """Keep a node's report that it could not read its data. The caller holds the run's lock."""
    if code in _UNREADABLE and not run.error:
        run.error = Failure(code=code, detail=_UNREADABLE[code], job=None)
        run.save(update_fields=["error"])


def explain(run: Run) -> None:
    """Record the cause of a failed run, if it has to do with its data. The caller holds the run's lock.

    It is stored because a retry replaces the placement's job, and a cache comes back up.
    """
    inputs = list(run.inputs.select_related("version__dataset__team", "placement__cache"))
    down = [item for item in inputs if item.placement.cache.is_down]
    unread = inputs if run.error and not run.nodes.current().filter(exit_code=0).exists() else down
    _take_back_hits(run, [item for item in unread if item.hit])
    if job := next(filter(None, (_failed_fill(run, item) for item in inputs if not item.ready_at)), None):
        run.error = Failure(code=job.error["code"], detail=job.error["detail"], job=job.id)
    elif down:
        detail = f"Cache {down[0].placement.cache.name} was down when the run failed. See its health: warmset cache ls"
        run.error = Failure(code="cache_down", detail=detail, job=None)
    run.save(update_fields=["error"])


def note_ended(run: Run) -> None:
    """Take back the hits of a run that someone has ended, where their cache is down. The caller holds its lock."""
    hits = run.inputs.filter(hit=True).select_related("placement__cache")
    _take_back_hits(run, [item for item in hits if item.placement.cache.is_down])


def _failed_fill(run: Run, item: RunInput) -> Job | None:
    """Return the input's fill that failed during the run. Someone may have started another since."""
    if item.placement.state != Placement.State.FAILED and run.exit_code != _WARMSET_FAILED:
        return None
    fills = Job.objects.filter(kind="fill", cache=item.placement.cache_id, subject=item.version.ref)
    return fills.filter(state=Job.State.FAILED, finished_at__gte=run.started_at).first()


def _take_back_hits(run: Run, inputs: list[RunInput]) -> None:
    """Turn these hits into misses, in the hour that counted them, and take back the traffic that they avoided."""
    Cache.objects.lock_all(item.placement.cache_id for item in inputs)
    hour = run.started_at.replace(minute=0, second=0, microsecond=0)
    for item in inputs:
        RunInput.objects.filter(id=item.id).update(hit=False)
        for rows in (Usage.objects.filter(dataset=item.dataset_id), Traffic.objects.all()):
            counted = rows.filter(cache=item.placement.cache_id, hour=hour, hits__gt=0)
            counted.update(hits=F("hits") - 1, misses=F("misses") + 1)
    for item in {item.version_id: item for item in inputs}.values():  # A version under two aliases was counted once.
        if not Wait.objects.filter(input=item).delete()[0]:  # With that row, its saving was not counted yet.
            savings.take_back_use(item.placement)
