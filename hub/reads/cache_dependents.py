"""What depends on a cache, and what removing it would do to each. Only administrators ask, so nothing is hidden."""

from collections.abc import Iterator

from hub.models import Cache, Cluster, Experiment, Mount, Pin, Placement, Rule, Run, RunInput
from hub.reads.dependents import Dependent, listed


def of_removal(cache: Cache) -> list[Dependent]:
    others = Mount.objects.filter(cache__in=Cache.objects.active().exclude(id=cache.id))
    left_without = Cluster.objects.filter(mounts__cache=cache).exclude(id__in=others.values("cluster"))
    clusters = list(left_without.values_list("id", flat=True))
    return [*_last_copies(cache), *_runs(cache), *_pins(cache), *_rules(clusters), *_experiments(clusters)]


def _last_copies(cache: Cache) -> Iterator[Dependent]:
    effect = "It cannot be cached again, unless its source gets those files back."

    def describe(placement: Placement) -> Dependent:
        return Dependent(f"It holds the last copy of {placement.version.ref}", effect, placement.get_absolute_url())

    held = cache.placements.filter(state=Placement.State.READY).exclude(hold="")
    return listed(held.select_related("version__dataset__team"), held.count(), describe, "held version", effect)


def _runs(cache: Cache) -> Iterator[Dependent]:
    effect = "The hub no longer protects its data."

    def describe(run: Run) -> Dependent:
        return Dependent(f"Run {run.id} of {run.user.username} holds a lease", effect, run.get_absolute_url())

    runs = Run.objects.filter(id__in=RunInput.objects.leasing().filter(placement__cache=cache).values("run"))
    return listed(runs.select_related("user"), runs.count(), describe, "active run", effect)


def _pins(cache: Cache) -> Iterator[Dependent]:
    effect = "The pin ends."

    def describe(pin: Pin) -> Dependent:
        return Dependent(f"{pin.placement.version.ref} is {pin.summary}", effect, pin.placement.get_absolute_url())

    pins = Pin.objects.in_force().filter(placement__in=cache.placements.present())
    return listed(
        pins.select_related("user", "placement__version__dataset__team"), pins.count(), describe, "pin", effect
    )


def _rules(clusters: list[int]) -> Iterator[Dependent]:
    effect = "It fails until that cluster has a cache again."

    def describe(rule: Rule) -> Dependent:
        return Dependent(
            f"A rule keeps {rule.ref} warm on {rule.cluster.name}", effect, rule.dataset.get_absolute_url()
        )

    rules = Rule.objects.filter(cluster__in=clusters)
    return listed(rules.select_related("cluster", "dataset__team"), rules.count(), describe, "rule", effect)


def _experiments(clusters: list[int]) -> Iterator[Dependent]:
    effect = "Its runs are refused until its cluster has a cache again."

    def describe(experiment: Experiment) -> Dependent:
        return Dependent(f"Experiment {experiment.full_name} has no other cache", effect, experiment.get_absolute_url())

    bound = Experiment.objects.filter(cluster__in=clusters, archived_at=None)
    return listed(bound.select_related("team"), bound.count(), describe, "experiment", effect)
