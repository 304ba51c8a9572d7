"""Dialogs for tags, and for mending mistakes: reverting, undeleting and renaming."""

from django.http import HttpResponse

from hub import traffic
from hub.actions import undeletion
from hub.actions.catalog import renaming, reverts, tags
from hub.errors import NotFound
from hub.models import Dataset, Role
from hub.web import fields
from hub.web.base import Request, action
from hub.web.base import number as query_number
from hub.web.datasets import find, find_version
from hub.web.dialogs import Done, ask
from hub.web.versions import history_url

_PROTECTIONS = {"": "As it is", "on": "Only owners can move or remove it", "off": "Any member can"}


@action
def tag(request: Request, team: str, name: str, number: int) -> HttpResponse:
    version = find_version(request.user, team, name, number)
    request.user.require_role(version.dataset.team, Role.MEMBER, "tag a version")

    def do(tag: str, protection: str = "") -> Done:
        tags.tag_version(request.user, version.ref, tag, protection == "on" if protection else None)
        return Done(f"{tag} now names {version.ref}.")

    hint = "If another version has this tag, it moves here. Runs that have started keep their version."
    form = {"tag": fields.text("Tag", hint, suggest=fields.names(version.dataset.tags.all()[:100]))}
    if request.user.has_role(version.dataset.team, Role.OWNER):
        form["protection"] = fields.choice("Protection", _PROTECTIONS, "A new tag is not protected.")
    return ask(request, f"Tag {version.ref}", do, form, button="Set tag", back=history_url(version))


@action
def untag(request: Request, team: str, name: str, number: int) -> HttpResponse:
    version = find_version(request.user, team, name, number)
    request.user.require_role(version.dataset.team, Role.MEMBER, "remove a tag")
    if not (names := fields.names(version.tags.all())):
        raise NotFound(f"{version.ref} has no tag.")

    def do(tag: str) -> Done:
        tags.untag(request.user, ref := f"{version.dataset.full_name}@{tag}")
        return Done(" ".join([f"Removed the tag {tag}.", *tags.untag_warnings(request.user, version, ref)]))

    lead = "Scripts, experiments and rules that name the tag find nothing until it is set again. The version stays."
    form = {"tag": fields.choice("Tag", names)}
    return ask(
        request, f"Untag {version.ref}", do, form, button="Untag", back=history_url(version), lead=lead, danger=True
    )


@traffic.TrafficClass(traffic.Kind.BULK, when=lambda request: request.method == "POST")
@action
def revert(request: Request, team: str, name: str, number: int) -> HttpResponse:
    version = find_version(request.user, team, name, number)
    request.user.require_role(version.dataset.team, Role.MEMBER, "revert a dataset")

    def do(message: str) -> Done:
        latest, _ = reverts.revert(request.user, version.ref, message)
        return Done(f"{latest.ref} has the files of v{number}, and is the latest.", history_url(version))

    lead = "This adds a version with the same files, which becomes the latest. Nothing is deleted, and no tag moves."
    form = {"message": fields.optional("Why", limit=10_000)}
    return ask(request, f"Revert to {version.ref}", do, form, button="Revert", back=history_url(version), lead=lead)


@traffic.TrafficClass(traffic.Kind.BULK, when=lambda request: request.method == "POST")
@action
def undelete(request: Request, team: str, name: str) -> HttpResponse:
    dataset, number = (
        Dataset.objects.readable_by(request.user).named(f"{team}/{name}"),
        query_number(request, "version"),
    )
    request.user.require_role(dataset.team, Role.OWNER, "undelete a version")
    ref = dataset.full_name + f"@v{number}" * bool(number)

    def do() -> Done:
        versions, notes = undeletion.undelete(request.user, ref)
        restored = ", ".join(f"v{version.number}" for version in versions[:10]) + ", ..." * (len(versions) > 10)
        return Done(" ".join([f"Restored {restored} of {dataset.full_name}.", *notes]), history_url(versions[0]))

    lead = "It comes back with its tags. Its cached copies are made again when they are needed."
    return ask(request, f"Undelete {ref}", do, button="Undelete", back="/datasets/", lead=lead)


@action
def rename(request: Request, team: str, name: str) -> HttpResponse:
    dataset = find(request.user, team, name)
    request.user.require_role(dataset.team, Role.OWNER, "rename a dataset")

    def do(name: str) -> Done:
        renamed, _ = renaming.rename(request.user, dataset.full_name, name)
        return Done(f"The dataset is named {renamed.full_name}.", renamed.get_absolute_url())

    lead = "The old name keeps working. Its folder on each cache gets the new name, so no run may be leasing it."
    form = {"name": fields.text("New name", initial=dataset.name)}
    return ask(
        request, f"Rename {dataset.full_name}", do, form, button="Rename", back=dataset.get_absolute_url(), lead=lead
    )
