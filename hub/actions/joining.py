"""Which versions a caller means, and whether it belongs to a run that has begun."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta

from django.utils import timezone

from caching.errors import show
from hub import names
from hub.errors import Conflict, NotFound
from hub.models import Cluster, Dataset, Experiment, Placement, Run, RunInput, User


@dataclass(frozen=True)
class Asked:
    experiment: Experiment | None
    cluster: Cluster
    inputs: Mapping[str, str]
    outputs: Mapping[str, str]


def wanted(actor: User, experiment: Experiment | None, data: Mapping[str, str], like: int | None) -> dict[str, str]:
    """The caller's aliases, on top of an earlier run's inputs, or else of the experiment's."""
    names.check_aliases(list(data))
    given, own = {names.variable_of(alias) for alias in data}, {alias: ref.strip() for alias, ref in data.items()}
    if like is not None:
        earlier = Run.objects.visible_to(actor).numbered(like).inputs.select_related("version__dataset__team")
        return {item.alias: item.version.ref for item in earlier if names.variable_of(item.alias) not in given} | own
    bound = [b for b in (experiment.bindings.all() if experiment else ()) if names.variable_of(b.alias) not in given]
    for binding in bound:
        if not Dataset.objects.visible_to(actor).filter(id=binding.dataset_id).exists():
            raise NotFound(f"Alias {binding.alias} is bound to no dataset of yours. Give it with --data, or bind anew.")
    return {binding.alias: binding.ref for binding in bound} | own


def held_by(outer: Run, refs: Mapping[str, str]) -> dict[str, RunInput]:
    """Those of these references that the run around the caller has resolved already, by the caller's alias."""
    inputs, found = list(outer.inputs.select_related("version__dataset__team")), {}
    for alias, ref in refs.items():
        inputs.sort(key=lambda item: item.alias != alias)
        same = [item for item in inputs if names.same_ref(item.asked_for, ref)]
        if not same:
            version = Dataset.objects.visible_to(outer.user).resolve(ref)
            same = [item for item in inputs if item.version_id == version.id]
        if same:
            found[alias] = same[0]
    return found


def by_key(actor: User, key: str, asked: Asked, *, late: bool) -> Run | None:
    """A quick node can finish before a slow one starts, so a key stays with its run for one lease after the end."""
    run = actor.runs.select_for_update().filter(key=key, joinable=True).first()
    if not run:
        return None
    same, running = _is_alike(run, asked), run.state == Run.State.RUNNING
    full = run.expected_nodes is not None and run.nodes.count() >= run.expected_nodes
    if running and (full or not same):
        cause = f"all its {run.expected_nodes} nodes" if same else "other data, another experiment or another cluster"
        raise Conflict(
            "key_in_use",
            f"Run {run.id} has the key {show(key)}, with {cause}. "
            "Give every node of a job the same arguments, and each job its own key.",
        )
    failed_fill = run.inputs.filter(placement__state=Placement.State.FAILED).exists()
    recent = run.finished_at and timezone.now() - run.finished_at < timedelta(seconds=run.lease_seconds)
    if not running and not (late and same and recent and not failed_fill and not full):
        Run.objects.filter(id=run.id).update(joinable=False)
        return None
    if run.sealed:
        raise Conflict(
            "key_in_use",
            f"Run {run.id}, with the key {show(key)}, has published without this node. Give every node of a job "
            "--nodes N, so that publishing waits for all, and give each job its own key.",
        )
    return run


def _is_alike(run: Run, asked: Asked) -> bool:
    inputs, datasets = list(run.inputs.all()), Dataset.objects.visible_to(run.user)
    outputs = {item.alias: item.dataset.lower() for item in run.outputs.select_related("team")}
    return (
        (run.experiment, run.cluster) == (asked.experiment, asked.cluster)
        and outputs == {alias: dataset.lower() for alias, dataset in asked.outputs.items()}
        and {item.alias for item in inputs} == set(asked.inputs)
        and all(
            item.asked_for == asked.inputs[item.alias]
            or datasets.resolve(asked.inputs[item.alias]).id == item.version_id
            for item in inputs
        )
    )
