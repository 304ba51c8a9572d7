"""Setting, protecting and removing the tags of versions."""

from django.db import transaction
from django.utils import timezone

from caching.errors import WarmsetError
from hub import names
from hub.actions import audit
from hub.errors import Forbidden
from hub.models import Dataset, Role, Rule, Tag, Team, User, Version
from hub.reads import references


@transaction.atomic
def tag_version(actor: User, ref: str, tag: str, protected: bool | None = None) -> Version:
    """Put the tag on the version. It stays as protected as it was, unless `protected` is given."""
    version = _locked_version(actor, ref, "tag a version")
    if protected is not None:
        actor.require_role(version.dataset.team, Role.OWNER, "change a tag's protection")
    set_tag(actor, version, names.check_tag(tag))
    if protected is not None:
        Tag.objects.filter(version=version, name=tag).update(protected=protected)
    audit.record(actor, "version.tag", version, tag=tag, protected=protected)
    return version


@transaction.atomic
def untag(actor: User, ref: str) -> Version:
    """Remove the tag that `ref` names, and return the version that had it."""
    version = _locked_version(actor, ref, "remove a tag")
    if not (name := names.parse_ref(ref).tag):
        example = f"{version.dataset.full_name}@{next((tag.name for tag in version.tags.all()), 'TAG')}"
        raise WarmsetError("invalid_ref", f"{ref.strip()} names no tag. Write the tag after the @, as in {example}.")
    require_movable(actor, tag := version.tags.get(name=name))
    tag.delete()
    _note_move(version.dataset, name)
    audit.record(actor, "version.untag", version, tag=name)
    return version


def untag_warnings(actor: User, version: Version, ref: str) -> list[str]:
    """Return a warning for each rule that the actor may see, and that names the tag in `ref`."""
    rules = Rule.objects.visible_to(actor).filter(dataset=version.dataset, tag=names.parse_ref(ref).tag)
    return [
        f"The rule for {rule.ref} on {rule.cluster.name} unpins its version, and waits until the tag is set again."
        for rule in rules.select_related("dataset__team", "cluster")
    ]


def set_tag(actor: User, version: Version, name: str) -> None:
    """The caller holds the team's lock."""
    # A tag that differs from a protected one only in case would pass for it.
    for tag in Tag.objects.filter(dataset=version.dataset, name__iexact=name).exclude(version=version):
        require_movable(actor, tag)
    Tag.objects.update_or_create(dataset=version.dataset, name=name, defaults={"version": version})
    _note_move(version.dataset, name)


def require_movable(actor: User, tag: Tag) -> None:
    if tag.protected and not actor.has_role(tag.dataset.team, Role.OWNER):
        raise Forbidden(
            f"The tag {tag.name} of {tag.dataset.full_name} is protected, so only an owner of team "
            f"{tag.dataset.team.name} can move or remove it. Ask one, or use another tag."
        )


def _locked_version(actor: User, ref: str, purpose: str) -> Version:
    team = references.resolve(actor, ref).dataset.team
    actor.require_role(team, Role.MEMBER, purpose)
    Team.objects.lock(team.id)
    return references.resolve(actor, ref)


def _note_move(dataset: Dataset, tag: str) -> None:
    dataset.rules.filter(tag=tag).update(due_at=timezone.now())
