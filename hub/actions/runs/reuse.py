"""Finding an earlier run that has done the work of a new one."""

from collections.abc import Mapping
from typing import NamedTuple

from django.utils.crypto import salted_hmac

from hub.actions import audit
from hub.actions.catalog import reverts
from hub.actions.runs import joining
from hub.actions.runs import outputs as publishing
from hub.errors import NotFound
from hub.models import Experiment, Node, Run, User, Version
from hub.reads import references

_MOST_CANDIDATES = 1000


class Reused(NamedTuple):
    run: Run | None = None
    outputs: Mapping[str, tuple[Version, bool]] = {}  # Each with whether a revert has just made it.


def sealed(fingerprint: str) -> str:
    """Return a fingerprint as it is stored. It covers redacted values, which a plain hash would let someone guess."""
    return salted_hmac("run fingerprint", fingerprint, algorithm="sha256").hexdigest() if fingerprint else ""


def reuse(
    actor: User,
    fingerprint: str,
    *,
    data: Mapping[str, str],
    outputs: Mapping[str, str],
    like: int | None = None,
    experiment: str | None = None,
    nodes: int = 1,
) -> Reused:
    """Find the latest run with this fingerprint, these inputs and these outputs.

    An output that is no longer its dataset's latest version is made so again, as running the command would have done.
    """
    try:
        bound = Experiment.objects.visible_to(actor).named(experiment) if experiment else None
    except NotFound:
        bound = None  # Starting the run would create it.
    inputs = {
        alias: references.resolve(actor, ref) for alias, ref in joining.resolve_inputs(actor, bound, data, like).items()
    }
    targets = {
        each.alias: each.team.datasets.called(each.dataset_name).first() for each in publishing.check(actor, outputs)
    }
    manifests = {alias: version.manifest for alias, version in inputs.items()}  # A revert shares the original's.
    stored = sealed(fingerprint)
    ended = Node.objects.current().filter(fingerprint=stored).values("run")
    runs = Run.objects.visible_to(actor).filter(id__in=ended, state=Run.State.SUCCEEDED, exit_code=0)
    for run in runs.prefetch_related("inputs__version", "nodes", "outputs__version__dataset")[:_MOST_CANDIDATES]:
        read = {each.alias: each.version.manifest for each in run.inputs.all()}
        made = {each.alias: each.version for each in run.outputs.all() if each.version and not each.version.deleted_at}
        same_outputs = len(made) == len(run.outputs.all()) and targets == {a: v.dataset for a, v in made.items()}
        if same_outputs and read == manifests and _did_all_the_work(run, stored, nodes):
            message = f"Output of run {run.id}, reused"
            latest = {alias: reverts.revert(actor, version.ref, message) for alias, version in made.items()}
            audit.record(actor, "run.reuse", f"run {run.id}", team=bound.team if bound else None, cluster=run.cluster)
            return Reused(run, latest)
    return Reused()


def _did_all_the_work(run: Run, fingerprint: str, nodes: int) -> bool:
    current = [node for node in run.nodes.all() if not node.replaced]
    return not run.signals and len(current) >= nodes and all(node.fingerprint == fingerprint for node in current)
