from collections.abc import Iterator
from typing import Any

from django.db.models import QuerySet

from hub.models import Run
from hub.reads.history import in_batches

HEADINGS = ("run", "state", "exit_code", "experiment", "cluster", "user", "started_at", "finished_at", "waited_seconds")
HEADINGS_OF_INPUTS = ("alias", "ref", "digest", "hit")


def exported(runs: QuerySet[Run]) -> Iterator[list[Any]]:
    """A row for each input, or one for a run with none."""
    for run in in_batches(runs):
        experiment = run.experiment.full_name if run.experiment else ""
        row = [run.id, run.state, run.exit_code, experiment, run.cluster.name, run.user.username]
        row += [run.started_at, run.finished_at, run.waited_seconds]
        inputs = [[item.alias, item.version.ref, item.version.digest, item.hit] for item in run.inputs.all()]
        yield from ([*row, *cells] for cells in inputs or [[""] * len(HEADINGS_OF_INPUTS)])
