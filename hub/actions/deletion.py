"""Deleting versions. Their rows stay, since runs refer to them; `collection` frees their files later."""

from django.db import transaction
from django.utils import timezone

from caching.units import count
from hub.actions import audit, evictions, gates, kept_files
from hub.actions.last_copies import Safety
from hub.errors import Conflict
from hub.models import Cache, Card, Dataset, Follow, Pin, Placement, Role, Rule, RunInput, Tag, Team, User, Version


def delete_version(actor: User, ref: str) -> list[Version]:
    version = Dataset.objects.visible_to(actor).resolve(ref)
    return _delete(actor, version.dataset, version.id)


def delete_dataset(actor: User, name: str) -> list[Version]:
    return _delete(actor, Dataset.objects.visible_to(actor).named(name), None)


@transaction.atomic
def _delete(actor: User, dataset: Dataset, only: int | None) -> list[Version]:
    actor.require_role(dataset.team, Role.OWNER, "delete a version")
    # A run could be starting on any cache, and a new version could be landing.
    caches = {cache.id: cache for cache in gates.lock_all()}
    Team.objects.lock(dataset.team_id)
    live = dataset.versions.filter(deleted_at=None)
    versions = list(live.filter(id=only) if only else live.all())
    evictions.lock_versions(version.id for version in versions)
    present = list(Placement.objects.filter(version__in=versions).present())
    for placement in present:
        _require_unused(actor, placement)
    now = timezone.now()
    Version.objects.filter(id__in=[version.id for version in versions]).update(deleted_at=now)
    Tag.objects.filter(version__in=versions).delete()
    for placement in present:
        kept_files.discard_all_of(caches[placement.cache_id], placement)
        if placement.is_ready:
            evictions.begin(caches[placement.cache_id], placement, Safety.CERTAIN, "deleted", "its version was deleted")
    Placement.objects.filter(version__in=versions, state=Placement.State.FAILED).update(state=Placement.State.EVICTED)
    for version in versions:
        audit.record(actor, "version.delete", version)
    if not live.exists():
        # Its name may be used again, and what comes then must start private.
        Dataset.objects.filter(id=dataset.id).update(deleted_at=now, public=False, gid=None)
        dataset.shared_with.clear()
        for model in (Card, Follow, Rule):
            model.objects.filter(dataset=dataset).delete()
        gates.renew(actor, [caches[export.cache_id] for export in dataset.exports.filter(active=True)])
        audit.record(actor, "dataset.delete", dataset)
    return versions


def _require_unused(actor: User, placement: Placement) -> None:
    runs = RunInput.objects.leasing().filter(placement=placement).values("run").distinct().count()
    pin = Pin.objects.in_force().filter(placement=placement).first()
    if runs:
        use, remedy = f"in use by {count(runs, 'run')}", "Wait for that to end."
    elif pin:
        use, remedy = pin.summary, "Move the tag, or remove the rule, first." if pin.rule_id else "Unpin it first."
    elif placement.state in (Placement.State.QUEUED, Placement.State.FILLING):
        use, remedy = "being cached", "Cancel that first."
    else:
        return
    in_sight = Cache.objects.visible_to(actor).filter(id=placement.cache_id).exists()
    where = f"on cache {placement.cache.name}" if in_sight else "on another team's cluster"
    raise Conflict("in_use", f"Nothing was deleted: {placement.version.ref} is {use} {where}. {remedy}")
