"""Whether an experiment could start now."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import Max

from hub import names
from hub.models import Binding, Experiment, Mount, Placement, Tag, User, Version
from hub.models.placements import UNAVAILABLE
from hub.reads import placements

_ORDER = ["missing", UNAVAILABLE, "failed", "cancelled", "cold", "evicting", "queued", "filling", "ready"]


@dataclass(frozen=True)
class BindingStatus:
    binding: Binding
    version: Version | None  # What its reference names now.
    placements: list[Placement]  # On the experiment's cluster.
    caches_down: bool  # That cluster has no cache that is up.

    @property
    def state(self) -> str:
        """Return the state of the copy that a run would use."""
        uncached = UNAVAILABLE if self.caches_down else "cold"
        states = [placement.shown_state for placement in self.placements]
        return max(states, key=_ORDER.index, default=uncached) if self.version else "missing"

    @property
    def problem(self) -> str:
        """Return why it is missing, or an empty text."""
        return "" if self.version else self.binding.problem or f"{self.binding.ref} names no version any more."


@dataclass(frozen=True)
class Readiness:
    experiment: Experiment
    inputs: list[BindingStatus]
    lacks_cache: bool  # Its cluster has none.

    @property
    def warnings(self) -> list[str]:
        """Return why runs may be refused, though every input names a version."""
        team, cluster = self.experiment.team.name, self.experiment.visible_cluster
        closed = (bound.binding.dataset for bound in self.inputs if bound.version and not bound.binding.open_to_team)
        found = [
            f"Team {team} may not read {full_name}, so only people who can read it otherwise can run this. "
            f"An owner can share it: warmset share {full_name} --with {team}"
            for full_name in dict.fromkeys(dataset.full_name for dataset in closed)
        ]
        if cluster and self.lacks_cache:
            found.append(
                f"Cluster {cluster.name} has no cache, so runs there are refused. Bind the experiment to another "
                f"cluster, or add a cache: warmset cache add NAME --cluster {cluster.name}"
            )
        return found

    @property
    def state(self) -> str:
        """Return the state of the input that is furthest from ready."""
        return min((bound.state for bound in self.inputs), key=_ORDER.index, default="unbound")

    @property
    def in_progress(self) -> bool:
        return any(placement.in_progress for bound in self.inputs for placement in bound.placements)


def readiness(user: User, experiments: Sequence[Experiment]) -> list[Readiness]:
    """Return each experiment's readiness, in a fixed number of queries. They must come from `detailed_for`."""
    resolved = resolve([each for experiment in experiments for each in experiment.bindings.all() if not each.problem])
    placed = placements.by_version(user, list(resolved.values()))
    mounts = Mount.objects.filter(cluster__in={each.cluster_id for each in experiments}, cache__removed_at=None)
    health = {(mount.cluster_id, mount.cache.is_down) for mount in mounts.select_related("cache")}
    up = {cluster for cluster, is_down in health if not is_down}

    def bound(binding: Binding, experiment: Experiment) -> BindingStatus:
        version = resolved.get(binding.id)
        there = placements.on_cluster(placed[version.id], experiment.visible_cluster) if version else []
        there, cluster = [each for each in there if not each.version.is_part], experiment.visible_cluster
        return BindingStatus(binding, version, there, cluster is not None and cluster.id not in up)

    with_cache = {cluster for cluster, _ in health}
    return [
        Readiness(each, [bound(binding, each) for binding in each.bindings.all()], each.cluster_id not in with_cache)
        for each in experiments
    ]


def resolve(bindings: Sequence[Binding]) -> dict[int, Version]:
    """Return each binding's version by the binding's id. This is a bulk form of `Dataset.objects.resolve`."""
    refs = {binding: names.parse_ref(binding.ref) for binding in bindings}
    datasets, live = {binding.dataset_id for binding in bindings}, Version.objects.filter(deleted_at=None)
    latest = live.filter(dataset__in=datasets).values_list("dataset").annotate(Max("number")).order_by()
    tags = Tag.objects.filter(dataset__in=datasets, name__in={ref.tag for ref in refs.values()})
    digests = live.filter(dataset__in=datasets, digest__in={ref.digest for ref in refs.values()}).order_by("-number")
    named = [
        *tags.values_list("dataset", "name", "version__number"),
        *digests.values_list("dataset", "digest", "number"),
    ]
    numbers = {(dataset, name): number for dataset, name, number in [*named, *((d, None, n) for d, n in latest)]}
    wanted = {
        b.id: (
            b.dataset_id,
            numbers.get((b.dataset_id, ref.tag or ref.digest), 0) if ref.number is None else ref.number,
        )
        for b, ref in refs.items()
    }
    near = live.filter(dataset__in=datasets, number__in={number for _, number in wanted.values()})
    ids = {(dataset, number): pk for pk, dataset, number in near.values_list("id", "dataset", "number")}
    versions = live.select_related("dataset__team").in_bulk([ids[key] for key in wanted.values() if key in ids])
    return {binding: versions[ids[key]] for binding, key in wanted.items() if ids.get(key) in versions}
