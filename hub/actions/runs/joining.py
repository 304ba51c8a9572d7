"""Deciding which versions a starting node asks for, and whether it joins an existing run or starts a new one."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple

from django.utils import timezone

from caching.errors import quoted
from caching.units import format_duration
from hub import names
from hub.actions.catalog import pushes
from hub.actions.runs import attempts, bindings, experiments, queries
from hub.errors import Conflict
from hub.models import Cluster, Dataset, Experiment, Placement, Push, Run, RunInput, RunOutput, User
from hub.reads import references


@dataclass(frozen=True)
class RunRequest:
    """What a starting node asks for."""

    experiment: Experiment | None
    cluster: Cluster
    inputs: Mapping[str, str]
    outputs: Mapping[str, str]
    nodes: int | None
    rank: str
    late: bool  # Whether it may join a run that has just ended.
    host: str
    command: list[str]
    takes_parts: bool  # Whether it can read an input of which only a part is cached.


class Match(NamedTuple):
    """The run that a node joins, or None if it starts a new one."""

    run: Run | None = None
    least_nodes: int = 0  # If the new run is a retry: the fewest nodes that it needs in order to publish.


def resolve_inputs(
    actor: User, experiment: Experiment | None, data: Mapping[str, str], like: int | None
) -> dict[str, str]:
    """Return the reference for each alias. `data` overrides the inputs of run `like`, or else the bindings."""
    names.check_aliases(list(data))
    given, own = {names.variable_of(alias) for alias in data}, {alias: ref.strip() for alias, ref in data.items()}
    if like is not None:
        earlier = Run.objects.visible_to(actor).numbered(like).inputs.select_related("version__dataset__team")
        kept = {item.alias: item.version.ref for item in earlier if names.variable_of(item.alias) not in given}
        experiments.require_within_limit(len(kept) + len(own), "inputs", stored=len(earlier))
        return kept | own
    stored = queries.bindings(experiment.id) if experiment else []
    bound = [binding for binding in stored if names.variable_of(binding.alias) not in given]
    experiments.require_within_limit(len(bound) + len(own), "inputs", stored=len(stored))
    for binding in bound:
        if experiment and (binding.missing or not queries.visible_dataset(actor, binding.dataset_id)):
            raise bindings.refusal(actor, experiment, binding)
    return {binding.alias: binding.ref for binding in bound} | own


def held_by(outer: Run, refs: Mapping[str, str], *, parts: bool) -> dict[str, RunInput]:
    """Return the inputs of the enclosing run that match these references, keyed by the caller's aliases.

    One that is cached only in part counts only with `parts`.
    """
    usable = outer.inputs.all() if parts else outer.inputs.filter(placement__version__part_of=None)
    inputs, found = list(usable.select_related("version__dataset__team")), {}
    for alias, ref in refs.items():
        inputs.sort(key=lambda item: item.alias != alias)
        same = [item for item in inputs if names.same_ref(item.asked_for, ref)]
        if not same:
            version = references.resolve(outer.user, ref)
            same = [item for item in inputs if item.version_id == version.id]
        if same:
            found[alias] = same[0]
    return found


def find_by_key(actor: User, key: str, asked: RunRequest) -> Match:
    """Return the run with this key for the caller to join, locked. If there is none, free the key for a new run."""
    run = actor.runs.select_for_update().filter(key=key, joinable=True).first()
    if not run:
        return Match()
    same = _is_same_request(run, asked)
    if not same and run.state == Run.State.RUNNING and not attempts.all_silent(run):
        raise _in_use(run, "other data, another experiment or another cluster")
    if same and _belongs(run, asked):
        return Match(run)
    Run.objects.filter(id=run.id).update(joinable=False)
    return Match(None, _min_nodes_of_retry(run, asked) if same and asked.outputs else 0)


def _belongs(run: Run, asked: RunRequest) -> bool:
    """Return whether the caller is a node of this run. False means that it begins a new attempt, in a new run."""
    nodes, ranked = run.nodes.current(), run.ranked and bool(asked.rank)
    ran_before = nodes.filter(rank=asked.rank).exists() if ranked else _repeats(run, asked)
    full = run.expected_nodes is not None and run.node_count >= run.expected_nodes
    running, late = run.state == Run.State.RUNNING, asked.late and _is_recent(run)
    if _has_published(run):
        if ran_before or full or not late:
            return False
        raise Conflict(
            "key_in_use",
            f"Run {run.id}, with the key {quoted(run.key)}, has published without this node. Give every node of a job "
            "--nodes N, so that publishing waits for all. If this is another job, give it its own key: "
            f"this one is free {format_duration(run.lease_seconds)} after that run's end.",
        )
    if ranked and (ran_before or not full):
        may_succeed = nodes.filter(exit_code=0).exists() or (running and run.unfinished_nodes)
        if ran_before and not may_succeed and (run.expected_nodes or run.node_count == 1):
            return False  # There is nothing to keep, and no other rank could be forgotten.
        return running or (
            (late or _has_submitted_files(run)) and not run.inputs.exclude(version__deleted_at=None).exists()
        )
    failed = nodes.failed().exists()
    if running:
        if full and not failed and not attempts.all_silent(run):
            raise _in_use(run, f"all its {run.expected_nodes} nodes")
        return not full
    if asked.outputs and (run.sealed or run.unfinished_nodes or (failed and (ran_before or not run.expected_nodes))):
        return False
    return late and not full and not run.inputs.filter(placement__state=Placement.State.FAILED).exists()


def _min_nodes_of_retry(earlier: Run, asked: RunRequest) -> int:
    """Return the fewest nodes that a retry of the `earlier` run needs in order to publish.

    A node that is retried alone is then refused, so that it neither publishes a fragment nor waits in vain.
    """
    recent, published = earlier.state == Run.State.RUNNING or _is_recent(earlier), _has_published(earlier)
    if not recent and (published or not _has_submitted_files(earlier)):
        return 0
    if not asked.nodes:
        return max(len(attempts.latest(earlier)), 0 if published else earlier.least_nodes)
    if published or asked.nodes != earlier.expected_nodes:
        return 0
    # A rank begins a new run only when all must run again, and those may well come one after another.
    partly_failed = not asked.rank and earlier.unfinished_nodes and earlier.nodes.failed().exists()
    return asked.nodes if partly_failed or earlier.least_nodes or _has_submitted_files(earlier) else 0


def _repeats(run: Run, asked: RunRequest) -> bool:
    """Guess whether a caller with no rank is a node that has run before, from its host and its command."""
    return bool(asked.host) and asked.command == run.command and run.nodes.filter(host=asked.host).exists()


def _is_recent(run: Run) -> bool:
    """Return whether the run ended less than one lease period ago.

    A quick node can finish before a slow one starts, so the key stays with its run for that long.
    """
    return bool(run.finished_at and timezone.now() - run.finished_at < timedelta(seconds=run.lease_seconds))


def _has_published(run: Run) -> bool:
    begun = (RunOutput.State.PUBLISHING, RunOutput.State.PUBLISHED)
    return run.sealed and any(output.state in begun for output in run.outputs.select_related("job"))


def _has_submitted_files(run: Run) -> bool:
    """Return whether nodes have submitted output files, recently enough for the caller to be the same job."""
    lately = not run.finished_at or timezone.now() - run.finished_at < pushes.LIFETIME
    return lately and Push.objects.filter(output__run=run).exists()


def _in_use(run: Run, cause: str) -> Conflict:
    return Conflict(
        "key_in_use",
        f"Run {run.id} has the key {quoted(run.key)}, with {cause}. "
        "Give every node of a job the same arguments, and each job its own key.",
    )


def _is_same_request(run: Run, asked: RunRequest) -> bool:
    """Return whether the caller asks for the same experiment, cluster, inputs and outputs as the run."""
    inputs, datasets = list(run.inputs.select_related("placement__version")), Dataset.objects.visible_to(run.user)
    outputs = {item.alias: item.dataset.lower() for item in run.outputs.select_related("team")}
    return (
        (run.experiment, run.cluster) == (asked.experiment, asked.cluster)
        and outputs == {alias: dataset.lower() for alias, dataset in asked.outputs.items()}
        and {item.alias for item in inputs} == set(asked.inputs)
        and (asked.takes_parts or not any(item.placement.version.is_part for item in inputs))
        and all(
            item.asked_for == asked.inputs[item.alias]
            or datasets.resolve(asked.inputs[item.alias]).id == item.version_id
            for item in inputs
        )
    )
