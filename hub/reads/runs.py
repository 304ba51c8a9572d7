"""Reading one run in full, and exporting runs as CSV rows."""

from collections.abc import Iterable, Iterator
from typing import Any

from django.db.models import QuerySet

from hub.models import Job, Run, RunInput, RunOutput, User
from hub.models.prepared import prepared, set_prefetched
from hub.models.runs import no_such_run
from hub.reads.history import in_batches
from hub.reads.placements import load_mounts_and_pins

HEADINGS = ("run", "state", "exit_code", "experiment", "cluster", "user", "started_at", "finished_at", "waited_seconds")
HEADINGS_OF_INPUTS = ("alias", "ref", "digest", "hit")
HEADINGS_OF_STATE = ("status", "error", "job")  # Last, so that the released columns keep their places.


def detailed_run(viewer: User, run_id: int) -> Run:
    """Return a run with all that `RunQuerySet.detailed` loads. Every heartbeat calls this."""
    if not (found := _visible_run(viewer, run_id)):
        raise no_such_run(run_id)
    inputs = _inputs(run_id)
    load_mounts_and_pins([item.placement for item in inputs])
    set_prefetched(found[0], "inputs", inputs)
    set_prefetched(found[0], "outputs", _outputs(run_id))
    return found[0]


@prepared
def _visible_run(viewer: User, run_id: int) -> QuerySet[Run]:
    return Run.objects.visible_to(viewer).select_related("experiment__team", "cluster", "user").filter(id=run_id)


@prepared
def _inputs(run_id: int) -> QuerySet[RunInput]:
    related = ("placement__version__dataset__team", "placement__cache", "placement__job", "placement__pack_set__job")
    return RunInput.objects.filter(run=run_id).select_related(*related)


@prepared
def _outputs(run_id: int) -> QuerySet[RunOutput]:
    return RunOutput.objects.filter(run=run_id).select_related("team", "job", "version__dataset__team")


def with_job_links(viewer: User, runs: Iterable[Run]) -> list[Run]:
    """Set each run's `job_url` to its failed fill's page, if the viewer may open that. They must come from `listed`."""
    jobs = {run: (failure := run.failure) and failure["job"] for run in runs}
    visible = Job.objects.visible_to(viewer).only("id").in_bulk({job for job in jobs.values() if job})
    for run, job in jobs.items():
        run.job_url = visible[job].get_absolute_url() if job and job in visible else ""
    return list(jobs)


def exported(runs: QuerySet[Run]) -> Iterator[list[Any]]:
    """Yield a row for each input of each run. A run with no inputs gets one row."""
    for run in in_batches(runs):
        experiment = run.experiment.full_name if run.experiment else ""
        row = [run.id, run.state, run.exit_code, experiment, run.cluster.name, run.user.username]
        row += [run.started_at, run.finished_at, run.shown_wait_seconds]
        inputs = [[item.alias, item.version.ref, item.version.digest, item.hit] for item in run.inputs.all()]
        failure = run.failure
        state = [run.outcome, *((failure["detail"], failure["job"]) if failure else ("", None))]
        yield from ([*row, *cells, *state] for cells in inputs or [[""] * len(HEADINGS_OF_INPUTS)])
