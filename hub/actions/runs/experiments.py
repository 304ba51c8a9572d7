"""Creating, renaming and archiving experiments, and binding them to datasets and a cluster."""

from collections.abc import Mapping
from typing import Any

from django.db import IntegrityError, transaction
from django.utils import timezone

from caching.errors import WarmsetError, quoted
from hub import names
from hub.actions import audit
from hub.actions.caches import placements
from hub.actions.eviction import evictions
from hub.actions.runs import bindings, queries
from hub.errors import Conflict, NotFound
from hub.jobs import queue
from hub.models import Cluster, Experiment, FormerName, Placement, Role, Team, User
from hub.reads import references

MAX_ALIASES = 100  # Each costs some queries while a run starts, under locks that others wait for.


def bind(
    actor: User, name: str, data: Mapping[str, str], cluster: str | None = None, default_cluster: str | None = None
) -> Experiment:
    """Add or replace these aliases, and start warming them. Other aliases stay."""
    return bind_and_place(actor, name, data, cluster, default_cluster)[0]


@transaction.atomic
def bind_and_place(
    actor: User, name: str, data: Mapping[str, str], cluster: str | None = None, default_cluster: str | None = None
) -> tuple[Experiment, dict[str, Placement]]:
    """Like `bind`, but also return the placement of each of these aliases."""
    experiment = find_or_create(actor, name)
    actor.require_role(experiment.team, Role.MEMBER, "bind an experiment")
    _require_current_name(experiment, name)
    require_active(experiment)
    names.check_aliases(list(data))
    replaced = {names.variable_of(alias) for alias in data}
    bound = {names.variable_of(binding.alias) for binding in experiment.bindings.all()}
    require_within_limit(len(replaced | bound), "inputs", stored=len(bound))
    versions = {alias: references.resolve(actor, ref) for alias, ref in data.items()}
    experiment.cluster = target_cluster = cluster_for(actor, experiment, cluster, default_cluster)
    experiment.save(update_fields=["cluster"])
    # The caches are locked before the bindings, as a deletion locks them.
    has_cache = target_cluster.mounts.filter(cache__removed_at=None).exists()
    placed = placements.place_all(actor, versions, target_cluster, queue.NORMAL) if has_cache else {}
    if not has_cache:  # With no cache to lock, the versions' locks keep a deletion from coming in between.
        evictions.lock_versions(version.id for version in versions.values())
        for version in versions.values():
            placements.require_live(version)
    for binding in experiment.bindings.all():
        if names.variable_of(binding.alias) in replaced:
            binding.delete()
    for alias, version in versions.items():
        experiment.bindings.create(alias=alias, dataset=version.dataset, ref=data[alias].strip())
        details: dict[str, Any] = {"alias": alias, "ref": data[alias].strip(), "on": target_cluster.name}
        audit.record(actor, "experiment.bind", experiment, dataset=version.dataset, cluster=target_cluster, **details)
    if not versions:
        audit.record(actor, "experiment.bind", experiment, cluster=target_cluster, on=target_cluster.name)
    return experiment, placed


@transaction.atomic
def unbind(actor: User, name: str, alias: str) -> Experiment:
    experiment = Experiment.objects.visible_to(actor).named(name)
    actor.require_role(experiment.team, Role.MEMBER, "bind an experiment")
    require_active(experiment)
    if not experiment.bindings.filter(alias=alias).delete()[0]:
        raise NotFound(f"{experiment.full_name} has no alias {quoted(alias)}.")
    audit.record(actor, "experiment.unbind", experiment, alias=alias)
    return experiment


@transaction.atomic
def create(actor: User, name: str, data: Mapping[str, str], cluster: str | None) -> Experiment:
    """Like `bind`, but raise Conflict if the experiment exists."""
    team_name, short = names.split_name(name, "experiment")
    if Team.objects.visible_to(actor).named(team_name).experiments.filter(name__iexact=short).exists():
        raise Conflict("name_taken", f"Experiment {name} exists already. Pick another name.")
    return bind(actor, name, data, cluster)


def clone(actor: User, source: str, name: str, data: Mapping[str, str], cluster: str | None = None) -> Experiment:
    """Create an experiment with the bindings and the cluster of `source`. `data` and `cluster` override them."""
    original = Experiment.objects.visible_to(actor).detailed_for(actor).named(source)
    replaced = {names.variable_of(alias) for alias in data}
    kept = [binding for binding in original.bindings.all() if names.variable_of(binding.alias) not in replaced]
    if unusable := next((binding for binding in kept if binding.problem), None):
        raise bindings.refusal(actor, original, unusable)
    refs = {binding.alias: binding.ref for binding in kept} | dict(data)
    return create(actor, name, refs, cluster_for(actor, original, cluster, None).name)


@transaction.atomic
def rename(actor: User, name: str, new_name: str, *, free_old_names: bool = False) -> Experiment:
    """Rename an experiment within its team. Its old names keep finding it, unless they are freed for other uses."""
    experiment = _locked(actor, name, "rename an experiment")
    team, before = experiment.team, experiment.name
    team_name, short = names.split_name(new_name if "/" in new_name else f"{team.name}/{new_name}", "experiment")
    if team_name.lower() != team.name.lower():
        raise WarmsetError("invalid_name", f"An experiment stays in its team. Name it {team.name}/NAME, or clone it.")
    if former := FormerName.objects.filter(team=team, name__iexact=short).exclude(experiment=experiment).first():
        _require_current_name(former.experiment, f"{team.name}/{short}")
    experiment.name = short
    try:
        experiment.save(update_fields=["name"])
    except IntegrityError:
        raise Conflict("name_taken", f"Experiment {experiment.full_name} exists already. Pick another name.") from None
    old_names = experiment.former_names.all()
    freed = (old_names if free_old_names else old_names.filter(name__iexact=short)).delete()[0]
    if not free_old_names and before.lower() != short.lower():
        experiment.former_names.create(team=team, name=before)
    if freed or before != short:
        was = f"{team.name}/{before}"
        audit.record(actor, "experiment.rename", experiment, was=was, freed_old_names=free_old_names or None)
    return experiment


@transaction.atomic
def set_archived(actor: User, name: str, *, archived: bool) -> Experiment:
    """An archived experiment leaves the lists and takes no new run. The runs that have started go on."""
    experiment = _locked(actor, name, "archive an experiment")
    if archived != bool(experiment.archived_at):
        experiment.archived_at = timezone.now() if archived else None
        experiment.save(update_fields=["archived_at"])
        audit.record(actor, "experiment.archive" if archived else "experiment.unarchive", experiment)
    return experiment


def require_active(experiment: Experiment) -> None:
    if experiment.archived_at:
        raise Conflict(
            "experiment_archived",
            f"Experiment {experiment.full_name} is archived. "
            f"To use it again: warmset experiment unarchive {experiment.full_name}",
        )


def _locked(actor: User, name: str, doing: str) -> Experiment:
    found = Experiment.objects.visible_to(actor).named(name)
    actor.require_role(found.team, Role.MEMBER, doing)
    return Experiment.objects.select_for_update(no_key=True).get(id=found.id)


def _require_current_name(experiment: Experiment, name: str) -> None:
    """Refuse a former name. Whoever binds it may mean a new experiment, and must not change the renamed one."""
    if name.lower() != (current := experiment.full_name).lower():
        raise Conflict(
            "name_taken",
            f"{name} was renamed to {current}, and runs still find it by the old name. Use another name, "
            f"or free the old one: warmset experiment rename {current} {experiment.name} --free-old-names",
        )


def require_within_limit(number: int, what: str, stored: int = 0) -> None:
    """Raise an error if `number` is too many inputs or outputs.

    An experiment or a run that already has more than the limit (`stored`) stays usable, but cannot grow.
    """
    if number > max(MAX_ALIASES, stored):
        raise WarmsetError(
            "invalid_request",
            f"A run or an experiment has at most {MAX_ALIASES} {what}, and this would have {number:,}. "
            "Use fewer aliases, or combine datasets.",
        )


def cluster_for(actor: User, experiment: Experiment | None, named: str | None, default: str | None) -> Cluster:
    """Return the named cluster, or else the experiment's, or else the caller's default."""
    own = experiment.cluster_id if experiment and not named else None
    if own and (found := queries.visible_clusters(actor, own, None)):
        return found[0]
    name = named or default
    found = queries.visible_clusters(actor, None, name.lower() if name else None)
    return found[0] if len(found) == 1 else placements.choose_cluster(actor, name)  # That explains the failure.


def find_or_create(actor: User, full_name: str) -> Experiment:
    team_name, name = names.split_name(full_name, "experiment")
    if found := queries.visible_experiment(actor, team_name.lower(), name.lower()):
        return found[0]
    team = Team.objects.visible_to(actor).named(team_name)
    if former := FormerName.objects.filter(team=team, name__iexact=name).select_related("experiment__team").first():
        return former.experiment
    try:
        with transaction.atomic():
            experiment = team.experiments.create(name=name)
            audit.record(actor, "experiment.create", experiment)
            return experiment
    except IntegrityError:  # Another node of the same job has just created it.
        return team.experiments.get(name__iexact=name)
