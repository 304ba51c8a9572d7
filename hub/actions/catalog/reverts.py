"""Reverting: making a dataset's latest version one with the files of an earlier one."""

from django.db import transaction

from caching.manifests import diff
from hub.actions import audit
from hub.actions.catalog import datasets
from hub.models import Descent, Role, Team, User, Version
from hub.reads import references

# The new row names the same files in the store. The collector keeps a file while any version names it.
_SHARED_FIELDS = (
    "digest files bytes origin manifest outline sketch side_file sources sources_as_imported unhashed least_space"
)


def revert(actor: User, ref: str, message: str = "") -> tuple[Version, bool]:
    """Return the version that now has the files of `ref` and is the latest, and whether it is new. No tag moves."""
    while True:
        wanted = references.resolve(actor, ref)
        team, name = wanted.dataset.team, wanted.dataset.name
        actor.require_role(team, Role.MEMBER, "revert a dataset")
        latest = datasets.latest_version(team, name)
        if latest and _has_same_files(latest, wanted):
            return latest, False
        with transaction.atomic():
            Team.objects.lock(team.id)
            current = references.resolve(actor, ref)
            if current != wanted or datasets.latest_version(team, name) != latest:
                continue
            fields = {field: getattr(current, field) for field in _SHARED_FIELDS.split()}
            version = Version(**fields, message=message or f"Revert to v{current.number}", created_by=actor)
            datasets.add_version(current.dataset, version)
            datasets.record_lineage(version, [current.id], Descent.How.REVERT)
            audit.record(actor, "version.create", version, digest=version.digest, reverted_to=f"v{current.number}")
            return version, True


def _has_same_files(one: Version, other: Version) -> bool:
    if one.manifest == other.manifest:
        return True
    return one.digest == other.digest and diff.provably_equal(one.entries_as_imported(), other.entries_as_imported())
