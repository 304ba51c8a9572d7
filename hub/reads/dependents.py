"""What depends on a dataset, a version or a grant, and what removing that would do to each."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

from django.db.models import Model, QuerySet

from caching.io.batches import batched
from caching.units import count
from hub import names
from hub.models import (
    Binding,
    Cluster,
    Dataset,
    Descent,
    Experiment,
    Follow,
    Pin,
    Placement,
    Rule,
    Run,
    RunInput,
    Team,
    User,
    Version,
)
from hub.reads import experiments

Row = TypeVar("Row", bound=Model)
_MAX_NAMED = 10  # Of each kind. The others are counted.
_MISSING = "That binding becomes missing, and runs are refused until someone binds it again."
_BLOCKS = "Nothing can be deleted until that ends."


@dataclass(frozen=True)
class Dependent:
    subject: str
    effect: str
    url: str = ""

    @property
    def blocks(self) -> bool:
        return self.effect.startswith(_BLOCKS)

    def __str__(self) -> str:
        return f"{self.subject}. {self.effect}"


def bindings_to(dataset: Dataset, version: Version | None) -> tuple[list[int], list[int]]:
    """Return the ids of the bindings that a deletion leaves missing, and of those that then name another version."""
    intact = Binding.objects.filter(dataset=dataset, missing="")
    if not version or not (others := dataset.versions.filter(deleted_at=None).exclude(id=version.id)).exists():
        return list(intact.values_list("id", flat=True)), []
    broken: list[int] = []
    moved: list[int] = []
    has_twin = others.filter(digest=version.digest).exists()
    for batch in batched(list(intact), 500):
        resolved = experiments.resolve(batch)
        for binding in (each for each in batch if resolved.get(each.id) == version):
            ref = names.parse_ref(binding.ref)
            still_resolves = has_twin if ref.digest else ref.number is None and ref.tag is None
            (moved if still_resolves else broken).append(binding.id)
    return broken, moved


def bindings_that_lose(dataset: Dataset, teams: QuerySet[Team]) -> list[int]:
    """Return the ids of the bindings to the dataset in these teams' experiments."""
    intact = Binding.objects.filter(dataset=dataset, missing="")
    return list(intact.filter(experiment__team__in=teams).values_list("id", flat=True))


def of_bindings(viewer: User, ids: list[int], effect: str = _MISSING) -> Iterator[Dependent]:
    def describe(binding: Binding) -> Dependent:
        experiment = binding.experiment
        kind = "Archived experiment" if experiment.archived_at else "Experiment"
        subject = f"{kind} {experiment.full_name} has {binding.alias}={binding.ref}"
        return Dependent(subject, effect, experiment.get_absolute_url())

    visible = Binding.objects.filter(id__in=ids, experiment__team__in=Team.objects.visible_to(viewer))
    return listed(visible.select_related("experiment__team").order_by("id"), len(ids), describe, "binding", effect)


def of_cluster_grant(viewer: User, team: Team, cluster: Cluster) -> Iterator[Dependent]:
    effect = "Its runs need another cluster."

    def describe(experiment: Experiment) -> Dependent:
        return Dependent(f"Experiment {experiment.full_name} runs there", effect, experiment.get_absolute_url())

    bound = Experiment.objects.filter(team=team, cluster=cluster, archived_at=None)
    return listed(bound.visible_to(viewer).select_related("team"), bound.count(), describe, "experiment", effect)


def _protected_tags(dataset: Dataset, version: Version | None) -> Iterator[Dependent]:
    for tag in (version or dataset).tags.filter(protected=True)[:_MAX_NAMED]:
        yield Dependent(f"The tag {tag.name} is protected", "It goes, and any member can then set it again.")


def of_deletion(viewer: User, dataset: Dataset, version: Version | None = None) -> list[Dependent]:
    """List what depends on the version, or on the whole dataset. What the viewer may not see is only counted."""
    live = dataset.versions.filter(deleted_at=None)
    doomed = live.filter(id=version.id) if version else live
    is_whole = not live.exclude(id__in=doomed).exists()
    broken, moved = bindings_to(dataset, version)
    return [
        *_runs(viewer, doomed),
        *_pins(viewer, doomed),
        *_fills(viewer, doomed),
        *_last_copies(viewer, doomed),
        *of_bindings(viewer, broken),
        *of_bindings(viewer, moved, "Its later runs read another version."),
        *_rules(viewer, dataset, doomed, is_whole=is_whole),
        *_follow(viewer, dataset, is_whole=is_whole),
        *_protected_tags(dataset, version),
        *_children(viewer, doomed),
        *_readers(dataset, is_whole=is_whole),
    ]


def listed(
    visible: QuerySet[Row], total: int, describe: Callable[[Row], Dependent], noun: str, effect: str
) -> Iterator[Dependent]:
    """Describe the first visible rows, and count the rest."""
    named = list(visible[:_MAX_NAMED])
    yield from map(describe, named)
    if rest := total - len(named):
        subject = (
            count(rest, f"more {noun}") if len(named) == _MAX_NAMED else f"{count(rest, noun)} that you may not see"
        )
        yield Dependent(subject, effect)


def _runs(viewer: User, doomed: QuerySet[Version]) -> Iterator[Dependent]:
    def describe(run: Run) -> Dependent:
        return Dependent(f"Run {run.id} of {run.user.username} holds a lease", _BLOCKS, run.get_absolute_url())

    runs = Run.objects.filter(id__in=RunInput.objects.leasing().filter(version__in=doomed).values("run"))
    return listed(runs.visible_to(viewer).select_related("user"), runs.count(), describe, "active run", _BLOCKS)


def _pins(viewer: User, doomed: QuerySet[Version]) -> Iterator[Dependent]:
    def describe(pin: Pin) -> Dependent:
        subject = f"v{pin.placement.version.number} is {pin.summary} on {pin.placement.cache.name}"
        if pin.rule:
            page = pin.placement.version.dataset.get_absolute_url()
            return Dependent(subject, f"{_BLOCKS} Remove the rule for @{pin.rule.tag} first.", page)
        return Dependent(subject, _BLOCKS, pin.placement.get_absolute_url())

    pins = Pin.objects.in_force().filter(placement__in=Placement.objects.present().filter(version__in=doomed))
    visible = pins.filter(placement__in=Placement.objects.visible_to(viewer))
    related = ("user", "rule", "placement__cache", "placement__version__dataset__team")
    return listed(visible.select_related(*related), pins.count(), describe, "pin", _BLOCKS)


def _fills(viewer: User, doomed: QuerySet[Version]) -> Iterator[Dependent]:
    def describe(placement: Placement) -> Dependent:
        subject = f"v{placement.version.number} is being cached on {placement.cache.name}"
        return Dependent(subject, _BLOCKS, placement.get_absolute_url())

    fills = Placement.objects.of_versions(doomed).filter(state__in=[Placement.State.QUEUED, Placement.State.FILLING])
    visible = fills.visible_to(viewer).select_related("cache", "version__dataset__team")
    return listed(visible, fills.count(), describe, "fill", _BLOCKS)


def _last_copies(viewer: User, doomed: QuerySet[Version]) -> Iterator[Dependent]:
    effect = "It is deleted at once, and undeleting cannot bring its files back."

    def describe(placement: Placement) -> Dependent:
        subject = f"The last copy of v{placement.version.number} is on {placement.cache.name}"
        return Dependent(subject, effect, placement.get_absolute_url())

    held = Placement.objects.of_versions(doomed).filter(state=Placement.State.READY).exclude(hold="")
    visible = held.visible_to(viewer).select_related("cache", "version__dataset__team")
    return listed(visible, held.count(), describe, "held version", effect)


def _rules(viewer: User, dataset: Dataset, doomed: QuerySet[Version], *, is_whole: bool) -> Iterator[Dependent]:
    effect = "It is removed." if is_whole else "It has nothing to keep warm until the tag is set again."

    def describe(rule: Rule) -> Dependent:
        return Dependent(f"A rule keeps @{rule.tag} warm on {rule.cluster.name}", effect, dataset.get_absolute_url())

    rules = Rule.objects.filter(dataset=dataset).exclude(pins__placement__version__in=doomed)  # `_pins` has those.
    rules = rules if is_whole else rules.filter(tag__in=dataset.tags.filter(version__in=doomed).values("name"))
    return listed(rules.visible_to(viewer).select_related("cluster"), rules.count(), describe, "rule", effect)


def _follow(viewer: User, dataset: Dataset, *, is_whole: bool) -> Iterator[Dependent]:
    if follow := Follow.objects.visible_to(viewer).filter(dataset=dataset).first():
        effect = "That stops." if is_whole else "The next import may make the same version again."
        yield Dependent(f"The dataset follows {follow.origin}", effect)


def _children(viewer: User, doomed: QuerySet[Version]) -> Iterator[Dependent]:
    effect = "It keeps its files."

    def describe(child: Version) -> Dependent:
        return Dependent(f"{child.ref} was made from it", effect, child.get_absolute_url())

    made = Descent.objects.filter(parent__in=doomed).values("version")
    children = Version.objects.filter(id__in=made, deleted_at=None).exclude(id__in=doomed)
    visible = children.visible_to(viewer).select_related("dataset__team")
    return listed(visible, children.count(), describe, "derived version", effect)


def _readers(dataset: Dataset, *, is_whole: bool) -> Iterator[Dependent]:
    if readers := ["everyone"] if dataset.public else [f"team {team.name}" for team in dataset.shared_with.all()]:
        effect = "They lose it too." + " A new dataset of this name starts out private." * is_whole
        yield Dependent(f"It is shared with {', '.join(readers)}", effect, f"{dataset.get_absolute_url()}access/")
