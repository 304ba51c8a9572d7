"""Hyperparameter sweeps over data: one experiment for each combination of versions and cluster."""

import math
from collections.abc import Mapping, Sequence
from itertools import product
from typing import NamedTuple

from django.db import transaction

from caching.errors import WarmsetError
from hub import names
from hub.actions.runs import experiments, joining
from hub.errors import Conflict
from hub.models import Cache, Cluster, Dataset, Experiment, Placement, Team, User, Version

MAX_COMBINATIONS = 200
_MAX_BINDINGS = 1000  # Over all of a sweep's experiments, since they are created while the caches are locked.


class Combination(NamedTuple):
    experiment: Experiment
    cluster: Cluster
    placements: dict[str, Placement]


@transaction.atomic
def sweep(
    actor: User, name: str, data: Mapping[str, Sequence[str]], clusters: Sequence[str] = (), default_cluster: str = ""
) -> list[Combination]:
    """Create and bind an experiment for each combination, either all of them or none.

    If an experiment called `name` exists, the new ones inherit its other aliases and its cluster.
    """
    team, short = names.split_name(name, "experiment")
    own = Team.objects.visible_to(actor).named(team).experiments
    base = own.filter(name__iexact=short).first() or own.filter(former_names__name__iexact=short).first()
    inherited = joining.resolve_inputs(actor, base, dict.fromkeys(data, ""), None)
    refs = {alias: data.get(alias) or [ref] for alias, ref in inherited.items()}
    count = math.prod(map(len, refs.values())) * max(len(clusters), 1)
    if not refs or count > MAX_COMBINATIONS:
        raise WarmsetError(
            "invalid_sweep", f"A sweep has from 1 to {MAX_COMBINATIONS} combinations. Give other --data."
        )
    if count * len(refs) > _MAX_BINDINGS:
        raise WarmsetError(
            "invalid_sweep",
            f"A sweep may bind at most {_MAX_BINDINGS:,} aliases in all, and this one has {count} combinations of "
            f"{len(refs)}. Split it into several.",
        )
    datasets = Dataset.objects.visible_to(actor)
    choices = {alias: list(dict.fromkeys(map(datasets.resolve, alternatives))) for alias, alternatives in refs.items()}
    target_clusters = list(
        dict.fromkeys(experiments.cluster_for(actor, base, n, default_cluster) for n in clusters or [""])
    )
    Cache.objects.lock_for_clusters(target_clusters)
    combinations = []
    for target_cluster, chosen in product(target_clusters, product(*choices.values())):
        versions = dict(zip(choices, chosen, strict=True))
        labels = [_label(versions[alias], choices[alias]) for alias in data]
        combinations.append(
            _bind_combination(actor, "-".join([name, *labels, target_cluster.name]), versions, target_cluster)
        )
    return combinations


def _label(version: Version, among: Sequence[Version]) -> str:
    """Return a short label that tells this version from the others, for use in an experiment's name."""
    dataset, number = version.dataset, f"v{version.number}"
    if len({other.dataset_id for other in among}) == 1:
        return number
    one_team = len({other.dataset.team_id for other in among}) == 1
    return f"{dataset.name}.{number}" if one_team else f"{dataset.team.name}.{dataset.name}.{number}"


def _bind_combination(actor: User, name: str, versions: Mapping[str, Version], target_cluster: Cluster) -> Combination:
    if len(name.partition("/")[2]) > 64:
        raise WarmsetError("invalid_name", f"The sweep's experiment {name} is over 64 characters. Use a shorter name.")
    refs = {alias: version.ref for alias, version in versions.items()}
    if dict(experiments.find_or_create(actor, name).bindings.values_list("alias", "ref")) not in ({}, refs):
        raise Conflict("name_taken", f"Experiment {name} exists, and reads other data. Give the sweep another name.")
    experiment, placed = experiments.bind_and_place(actor, name, refs, target_cluster.name)
    return Combination(experiment, target_cluster, placed)
