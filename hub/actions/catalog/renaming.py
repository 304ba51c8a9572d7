"""Renaming a dataset within its team. Each cache's worker then moves its folder, in `exports.move_renamed`."""

from django.db import transaction
from django.db.models import Q

from caching.errors import WarmsetError
from caching.units import count
from hub import names
from hub.actions import audit
from hub.actions.caches import exports
from hub.actions.catalog import datasets
from hub.errors import Conflict
from hub.models import Binding, Cache, Dataset, FormerDatasetName, Job, Placement, Role, RunInput, Team, User

_CHANGING = (Placement.State.QUEUED, Placement.State.FILLING, Placement.State.EVICTING)


@transaction.atomic
def rename(actor: User, old: str, new: str) -> tuple[Dataset, Job | None]:
    """Return the dataset, and a job that ends when its folder has the new name on every cache."""
    dataset = Dataset.objects.visible_to(actor).named(old)
    actor.require_role(dataset.team, Role.OWNER, "rename a dataset")
    team_name, name = names.split_name(new if "/" in new else f"{dataset.team.name}/{new}", "dataset")
    if team_name.lower() != dataset.team.name.lower():
        raise WarmsetError(
            "invalid_name",
            f"A dataset stays in its team, so name it {dataset.team.name}/{name}. Another team can be given a "
            "subset of it, or access to it.",
        )
    caches = {cache.id: cache for cache in exports.lock_all()}  # A run could be starting on any of them.
    Team.objects.lock(dataset.team_id)
    dataset = Dataset.objects.visible_to(actor).named(old)
    if (former := dataset.name) == name:
        return dataset, None
    _require_free(dataset, name)
    _require_unused(dataset, caches)
    dataset.former_names.filter(name__iexact=name).delete()
    if former.lower() != name.lower():
        FormerDatasetName.objects.create(team=dataset.team, name=former, dataset=dataset)
    dataset.name = name
    dataset.save(update_fields=["name"])
    for binding in Binding.objects.filter(dataset=dataset):
        binding.ref = dataset.full_name + "".join(binding.ref.partition("@")[1:])
        binding.save(update_fields=["ref"])
    audit.record(actor, "dataset.rename", dataset, was=f"{dataset.team.name}/{former}")
    return dataset, exports.start_move(actor, dataset, former, caches)


def _require_free(dataset: Dataset, name: str) -> None:
    other = dataset.team.datasets.called(name).exclude(id=dataset.id).first()
    if other and other.deleted_at:
        raise Conflict(
            "name_taken",
            f"{dataset.team.name}/{name} was another dataset, and a reference such as {name}@v1 never comes to mean "
            "other files. Pick another name, or make this dataset's files a new version of that one, as a subset.",
        )
    if other:
        raise datasets.name_taken(f"{dataset.team.name}/{name}", other)


def _require_unused(dataset: Dataset, caches: dict[int, Cache]) -> None:
    refusal = f"{dataset.full_name} was not renamed, since"
    if lease := (leases := RunInput.objects.leasing().filter(dataset=dataset)).first():
        raise Conflict(
            "in_use",
            f"{refusal} it is leased by {count(leases.values('run').distinct().count(), 'run')}, and its folder would "
            f"move. Wait for that to end, or see what holds it: warmset runs --leasing {lease.version.ref}",
        )
    present = Placement.objects.filter(version__dataset=dataset, cache__in=caches).present()
    about_it = Q(subject__startswith=f"{dataset.full_name}@")
    working = Job.objects.unfinished().filter(about_it, cache__in=caches).exclude(kind="preview")
    if present.filter(state__in=_CHANGING).exists() or working.exists():
        raise Conflict("in_use", f"{refusal} a cache is filling, checking or evicting it. Try again when that ends.")
    moving = dataset.exports.filter(cache__in=caches).exclude(moved_from="").exists()
    if moving or any(caches[cache_id].is_down for cache_id in present.values_list("cache", flat=True)):
        raise Conflict("cache_down", f"{refusal} a cache that holds it is not answering. Try again when it is back.")
