"""Sharing a dataset with other teams, and ending that."""

from functools import partial

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from caching.errors import quoted
from hub import names
from hub.actions import audit
from hub.actions.access.lost_access import Effects, preview, taking_access
from hub.actions.caches import exports
from hub.errors import Conflict, NotFound
from hub.models import Binding, Cache, Dataset, Job, Role, RunInput, Team, User
from hub.reads.dependents import bindings_that_lose, of_bindings
from hub.reads.sharing import teams_that_lose


@transaction.atomic
def share(actor: User, name: str, audience: str, group: str | None = None) -> tuple[Dataset, Job | None]:
    """Share a dataset with `audience`, which is a team or `everyone`. Returns it, and any job that applies the change.

    `group` gives the dataset a POSIX group of its own, and `none` removes that.
    """
    dataset, caches = _locked(actor, name)
    if audience.lower() == names.EVERYONE:
        dataset.public = True
    elif (team := _any_team(audience)) != dataset.team:
        dataset.shared_with.add(team)
    named = [] if audience.lower() == names.EVERYONE else [team.name]
    if group is not None:
        dataset.gid = names.parse_group(group)
    dataset.save(update_fields=["public", "gid"])
    audit.record(actor, "dataset.share", dataset, audience=audience, group=group, teams=named)
    return _apply_on_caches(actor, dataset, caches)


@transaction.atomic
def unshare(actor: User, name: str, audience: str = "", effects: Effects | None = None) -> tuple[Dataset, Job | None]:
    """Stop sharing a dataset with `audience`, or with anyone if that is empty.

    The dataset's own POSIX group is removed when it is no longer shared with any team. The pins and rules that
    this ends, and the bindings that it leaves missing, are described in `effects`.
    """
    dataset, caches = _locked(actor, name)
    _unshare(actor, dataset, audience, effects)
    return _apply_on_caches(actor, dataset, caches)


def preview_unshare(actor: User, name: str, audience: str) -> Effects:
    dataset = Dataset.objects.visible_to(actor).named(name)
    actor.require_role(dataset.team, Role.OWNER, "change who may read a dataset")
    return preview(partial(_unshare, actor, dataset, audience))


def _unshare(actor: User, dataset: Dataset, audience: str, effects: Effects | None) -> None:
    teams = dataset.shared_with.all()
    if audience:
        teams = teams.filter(name__iexact=audience)
        if not (dataset.public if audience.lower() == names.EVERYONE else teams):
            raise Conflict("not_shared", f"{dataset.full_name} is not shared with {quoted(audience)}.")
    named = [team.name for team in teams]
    lost = bindings_that_lose(dataset, teams_that_lose(dataset, audience))
    Binding.objects.mark_missing(lost, Binding.Missing.UNSHARED, timezone.now())
    if effects is not None:
        effects += of_bindings(actor, lost)
    guests = Q(user__is_admin=False) & ~Q(user__in=dataset.team.memberships.values("user"))
    pins, rules = guests & Q(placement__version__dataset=dataset), guests & Q(dataset=dataset)
    runs = guests & Q(id__in=RunInput.objects.leasing().filter(dataset=dataset).values("run"))
    with taking_access(actor, effects, pins=pins, rules=rules, runs=runs):
        dataset.shared_with.remove(*teams)
        dataset.public = dataset.public and audience.lower() not in ("", names.EVERYONE)
        dataset.gid = dataset.gid if dataset.shared_with.exists() else None
        dataset.save(update_fields=["public", "gid"])
    audit.record(actor, "dataset.unshare", dataset, audience=audience, teams=named)


def _locked(actor: User, name: str) -> tuple[Dataset, list[Cache]]:
    dataset = Dataset.objects.visible_to(actor).named(name)
    actor.require_role(dataset.team, Role.OWNER, "change who may read a dataset")
    caches = exports.lock_all()  # A first fill could be setting the folder's permissions on any of them.
    Team.objects.lock(dataset.team_id)
    dataset.refresh_from_db()
    return dataset, caches


def _apply_on_caches(actor: User, dataset: Dataset, caches: list[Cache]) -> tuple[Dataset, Job | None]:
    holders = set(dataset.exports.values_list("cache", flat=True))
    return dataset, exports.start_update(actor, [cache for cache in caches if cache.id in holders])


def _any_team(name: str) -> Team:
    """Return the named team. This is the only place where a user can name a team that they are not in."""
    if team := Team.objects.filter(name__iexact=name).first():
        return team
    raise NotFound(f"There is no team {quoted(name)}. Ask its people how it is spelt, or share with `everyone`.")
