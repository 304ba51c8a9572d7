"""Deleting versions and datasets. The rows stay, since runs refer to them, and `store_gc` frees the files later."""

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from caching.units import count
from hub.actions import audit
from hub.actions.caches import exports, kept_files
from hub.actions.eviction import evictions
from hub.actions.eviction.evictions import Victim
from hub.actions.eviction.last_copies import Safety
from hub.errors import Conflict
from hub.models import (
    Binding,
    Cache,
    Card,
    Dataset,
    Follow,
    KeptFiles,
    Pin,
    Placement,
    Role,
    Rule,
    RunInput,
    Tag,
    Team,
    User,
    Version,
)
from hub.reads import dependents, references


def delete_version(actor: User, ref: str) -> list[Version]:
    version = references.resolve(actor, ref)
    return _delete(actor, version.dataset, version)


def delete_dataset(actor: User, name: str) -> list[Version]:
    return _delete(actor, Dataset.objects.visible_to(actor).named(name), None)


@transaction.atomic
def _delete(actor: User, dataset: Dataset, only: Version | None) -> list[Version]:
    """Delete the version `only`, or else all. The dataset is deleted with its last version."""
    actor.require_role(dataset.team, Role.OWNER, "delete a version")
    # Lock everything: a run could be starting on any cache, and a new version could be committing.
    caches = {cache.id: cache for cache in exports.lock_all()}
    Team.objects.lock(dataset.team_id)
    live = dataset.versions.filter(deleted_at=None)
    versions = list(live.filter(id=only.id) if only else live.all())
    with_parts = evictions.lock_with_parts(versions)
    rows = Placement.objects.of_versions(versions).present()
    present = list(rows.select_related("version__dataset__team"))
    in_use = (
        Q(id__in=RunInput.objects.leasing().values("placement"))
        | Q(id__in=Pin.objects.in_force().values("placement"))
        | Q(state__in=[Placement.State.QUEUED, Placement.State.FILLING])
    )
    for placement in rows.filter(in_use):
        _require_unused(actor, placement)
    now = timezone.now()
    Binding.objects.mark_missing(dependents.bindings_to(dataset, only)[0], Binding.Missing.DELETED, now)
    with_parts.update(deleted_at=now)
    for version in Version.objects.filter(id__in=[v.id for v in versions]).prefetch_related("tags"):
        if (tags := {tag.name: tag.protected for tag in version.tags.all()}) != version.former_tags:
            Version.objects.filter(id=version.id).update(former_tags=tags)
    Tag.objects.filter(version__in=versions).delete()
    for kept in KeptFiles.objects.holding().filter(placement__in=rows):
        kept_files.discard(caches[kept.cache_id], kept)
    for cache in caches.values():
        ready = [placement for placement in present if placement.is_ready and placement.cache_id == cache.id]
        evictions.begin(cache, [Victim(each, Safety.CERTAIN, "deleted", "its version was deleted") for each in ready])
    rows.filter(state=Placement.State.FAILED).update(state=Placement.State.EVICTED)
    for version in versions:
        audit.record(actor, "version.delete", version)
    if not live.exists():
        # The name may be used again, and the new dataset must then start out private.
        row = Dataset.objects.filter(id=dataset.id)
        card, gid, packed = row.values_list("card__text", "gid", "packed").get()
        gid = None if dataset.shared_with.exists() else gid  # That group holds another team's people.
        saved = {"card": card, "gid": gid, "packed": packed, "deleted_at": now.isoformat()}
        row.update(deleted_at=now, public=False, gid=None, packed=False, former_settings=saved)
        dataset.shared_with.clear()
        for model in (Card, Follow, Rule):
            model.objects.filter(dataset=dataset).delete()
        exports.start_update(actor, [caches[export.cache_id] for export in dataset.exports.filter(active=True)])
        audit.record(actor, "dataset.delete", dataset)
    return versions


def _require_unused(actor: User, placement: Placement) -> None:
    """Raise Conflict if the placement is leased, pinned or being filled."""
    runs = RunInput.objects.leasing().filter(placement=placement).values("run").distinct().count()
    pin = Pin.objects.in_force().filter(placement=placement).first()
    if runs:
        use = f"in use by {count(runs, 'run')}"
        remedy = f"Wait for that to end, or see what holds it: warmset runs --leasing {placement.version.ref}"
    elif pin:
        use, remedy = pin.summary, pin.how_to_end(actor)
    elif placement.state in (Placement.State.QUEUED, Placement.State.FILLING):
        use, remedy = "being cached", "Cancel that first."
    else:
        return
    is_visible = Cache.objects.visible_to(actor).filter(id=placement.cache_id).exists()
    where = f"on cache {placement.cache.name}" if is_visible else "on another team's cluster"
    raise Conflict("in_use", f"Nothing was deleted: {placement.version.ref} is {use} {where}. {remedy}")
