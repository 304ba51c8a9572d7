"""Bringing back deleted versions, while the store still keeps their files."""

from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from caching.manifests.manifest import STORE
from caching.units import format_duration
from hub import names, storage
from hub.actions import audit
from hub.actions.caches import exports
from hub.actions.catalog import cards
from hub.actions.eviction import evictions
from hub.errors import Conflict, NotFound
from hub.models import Binding, Card, Dataset, Role, Source, Tag, Team, User, Version


def undelete(actor: User, ref: str) -> tuple[list[Version], list[str]]:
    """Bring back the version that `ref` named, or with no `@`, all that the dataset's last deletion took.

    Returns the versions, and notes on what has not come back.
    """
    for version in _deleted(actor, ref):
        if not all(storage.store().sizes([version.manifest, version.outline, version.current_manifest])):
            raise _gone(version, "the store has deleted its list of files")
    with transaction.atomic():
        caches = exports.lock_all()
        Team.objects.lock(_deleted(actor, ref)[0].dataset.team_id)
        versions = _deleted(actor, ref)
        dataset, deleted_at = versions[0].dataset, versions[0].deleted_at
        with_parts = evictions.lock_with_parts(versions)
        with_parts.update(deleted_at=None)
        notes = (
            _restore_dataset(actor, dataset) if dataset.deleted_at else _join_new_dataset(actor, dataset, deleted_at)
        )
        if any(version.needs_source for version in versions):
            notes.append(
                "The cached copies are gone, so an imported version works only if its source still has its files."
            )
        for version in versions:
            version.deleted_at = None
            notes += _restore_tags(version)
            audit.record(actor, "version.undelete", version)
        dataset.rules.update(due_at=timezone.now())
        _mend_bindings(dataset, versions, deleted_at)
        exports.start_update(actor, [cache for cache in caches if dataset.exports.filter(cache=cache, active=True)])
    return versions, notes


def recoverable_until(version: Version) -> datetime | None:
    """Return when the store may delete a deleted version's files, or None if that time has come."""
    until = version.deleted_at and version.deleted_at + timedelta(seconds=settings.WARMSET.store_grace_seconds)
    return until if until and until > timezone.now() else None


def promise() -> str:
    """Return a sentence for whoever is about to delete something."""
    seconds = settings.WARMSET.store_grace_seconds
    if not seconds:
        return "This cannot be undone."
    return f"For {format_duration(seconds)}, an owner can undelete it, but not files that its source has lost."


def _deleted(actor: User, text: str) -> list[Version]:
    ref = names.parse_ref(text)
    dataset = Dataset.objects.readable_by(actor).named(f"{ref.team}/{ref.name}")
    actor.require_role(dataset.team, Role.OWNER, "undelete a version")
    deleted = list(dataset.versions.exclude(deleted_at=None).order_by("-deleted_at", "-number"))
    if ref.number or ref.digest or ref.tag:
        named = [v for v in deleted if ref.number == v.number or ref.digest == v.digest or ref.tag in v.former_tags]
        deleted = named[:1]
    elif deleted and not dataset.deleted_at:  # A repeated request must not bring back what was deleted before.
        if not (with_dataset := [version for version in deleted if version.deleted_at == _once_deleted_at(dataset)]):
            raise Conflict(
                "not_deleted",
                f"{dataset.full_name} is not deleted, so there is nothing to bring back. Name one of its deleted "
                f"versions, as in: warmset undelete {deleted[0].ref}",
            )
        deleted = with_dataset
    if not deleted and ref.number and ref.number > dataset.last_number:
        raise NotFound(f"There has never been a version {text.strip()}.")
    if not deleted:
        raise Conflict("not_deleted", f"No deleted version is named {text.strip()}, so there is nothing to bring back.")
    versions = [version for version in deleted if version.deleted_at == deleted[0].deleted_at]
    for version in versions:
        # The collector spares what was deleted less than the grace before it began, so this needs no lock against it.
        if not recoverable_until(version):
            raise _gone(
                version, f"it was deleted more than {format_duration(settings.WARMSET.store_grace_seconds)} ago"
            )
        if Source.objects.filter(id__in=version.sources).count() < len(set(version.sources) - {STORE}):
            raise _gone(version, "its source has been removed")
    return versions


def _once_deleted_at(dataset: Dataset) -> datetime | None:
    """Return when an earlier dataset of this name was deleted, unless that was undone."""
    saved = (dataset.former_settings or {}).get("deleted_at")
    return datetime.fromisoformat(saved) if saved else None


def _restore_dataset(actor: User, dataset: Dataset) -> list[str]:
    saved = dataset.former_settings or {}
    dataset.deleted_at, dataset.former_settings = None, None
    dataset.gid, dataset.packed = saved.get("gid"), saved.get("packed", False)
    dataset.save()
    if saved.get("card"):
        cards.set_card(actor, dataset.full_name, saved["card"])
    audit.record(actor, "dataset.undelete", dataset)
    return [f"{dataset.full_name} is private to its team again. Its sharing, follow and rules do not come back."]


def _join_new_dataset(actor: User, dataset: Dataset, deleted_at: datetime | None) -> list[str]:
    """Check that a dataset that has taken the name since is no more open than the versions' own was."""
    saved, remade = dataset.former_settings or {}, _once_deleted_at(dataset)
    if not remade or not deleted_at or deleted_at > remade:
        return []
    refusal = f"Nothing was brought back: {dataset.full_name} was deleted and made again, and the new one"
    if dataset.public or dataset.shared_with.exists():
        raise Conflict(
            "wider_access", f"{refusal} is shared. Make it private first: warmset unshare {dataset.full_name}"
        )
    if (gid := saved.get("gid")) and gid != dataset.gid:
        command = f"warmset share {dataset.full_name} --with {dataset.team.name} --group {gid}"
        raise Conflict("wider_access", f"{refusal} lacks the group {gid}. Give it that first: {command}")
    if saved.get("card") and not Card.objects.filter(dataset=dataset).exists():
        cards.set_card(actor, dataset.full_name, saved["card"])
    return [f"{dataset.full_name} has been made again since, and keeps its new settings. It is private to its team."]


def _restore_tags(version: Version) -> list[str]:
    notes = []
    for name, protected in version.former_tags.items():
        defaults = {"version": version, "protected": protected}
        tag, created = Tag.objects.get_or_create(dataset=version.dataset, name=name, defaults=defaults)
        notes += [] if created else [f"The tag {name} was on {version.ref}, and stays on {tag.version.ref}."]
    return notes


def _mend_bindings(dataset: Dataset, versions: list[Version], deleted_at: datetime | None) -> None:
    """Mend the bindings that this deletion broke, if they name a restored version that their team may still read."""
    missing = Binding.objects.filter(dataset=dataset, missing=Binding.Missing.DELETED, missing_since=deleted_at)
    for binding in missing.filter(experiment__team__in=dataset.audience()):
        try:
            is_back = Dataset.objects.resolve(binding.ref) in versions
        except NotFound:
            continue
        if is_back:
            missing.filter(id=binding.id).update(missing="")


def _gone(version: Version, cause: str) -> Conflict:
    advice = "Import or push its files again, or ask an administrator for a backup."
    return Conflict("not_recoverable", f"{version.ref} cannot be brought back, since {cause}. {advice}")
