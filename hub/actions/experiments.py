from collections.abc import Mapping

from django.db import IntegrityError, transaction

from hub import names
from hub.actions import placements
from hub.jobs import queue
from hub.models import Dataset, Experiment, Role, Team, User


@transaction.atomic
def bind(
    actor: User, name: str, data: Mapping[str, str], cluster: str | None = None, default_cluster: str | None = None
) -> Experiment:
    """Add or replace these aliases, and start warming them. Other aliases stay."""
    experiment = find_or_create(actor, name)
    actor.require_role(experiment.team, Role.MEMBER, "bind an experiment")
    names.check_aliases(list(data))
    versions = {alias: Dataset.objects.visible_to(actor).resolve(ref) for alias, ref in data.items()}
    if cluster or not experiment.cluster:
        experiment.cluster = placements.choose_cluster(cluster or default_cluster)
        experiment.save(update_fields=["cluster"])
    replaced = {names.variable_of(alias) for alias in data}
    for binding in experiment.bindings.all():
        if names.variable_of(binding.alias) in replaced:
            binding.delete()
    for alias, version in versions.items():
        experiment.bindings.create(alias=alias, dataset=version.dataset, ref=data[alias].strip())
    if experiment.cluster.mounts.filter(cache__removed_at=None).exists():
        placements.place_all(actor, versions, experiment.cluster, queue.NORMAL)
    return experiment


def find_or_create(actor: User, full_name: str) -> Experiment:
    team_name, name = names.split_name(full_name, "experiment")
    team = Team.objects.visible_to(actor).named(team_name)
    existing = team.experiments.filter(name__iexact=name)
    if experiment := existing.first():
        return experiment
    try:
        with transaction.atomic():
            return team.experiments.create(name=name)
    except IntegrityError:  # The nodes of one job start together.
        return existing.get()
