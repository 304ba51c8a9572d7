"""Adding and removing people and service accounts, and changing their roles."""

import re

from django.db import IntegrityError, transaction
from django.utils import timezone

from caching.errors import WarmsetError, quoted
from hub import names
from hub.actions import audit
from hub.actions.access import sign_in
from hub.errors import Conflict, NotFound
from hub.models import Membership, Pin, Role, Rule, Team, User


@transaction.atomic
def add_user(actor: User, username: str, team: str, role: str, *, service: bool = False) -> tuple[User, str | None]:
    """Put someone in a team, or change their role there. Returns the user, and any invitation's secret.

    A new person gets an invitation. Its link signs the holder in as that person in all their teams, so only an
    administrator can get another one later.
    """
    owned = _owned_team(actor, team)
    user = User.objects.filter(username__iexact=username).first()
    new = user is None
    user = user or create_user(username, is_service=service)
    is_member = user.memberships.filter(team=owned).exists()
    if (user.deleted_at and not actor.is_admin) or (service and not user.is_service):
        raise _taken(username)
    if user.is_service and not is_member and not new and (user.memberships.exists() or not actor.is_admin):
        raise _taken(username)
    if user.is_service and role == Role.OWNER:
        raise WarmsetError("invalid_role", "A service account cannot own a team. Make it a member or a viewer.")
    if user.deleted_at:
        user.deleted_at = None
        user.save(update_fields=["deleted_at"])
    Membership.objects.update_or_create(user=user, team=owned, defaults={"role": Role(role), "from_sso": False})
    _require_an_owner(actor, owned)
    audit.record(actor, "user.add", user.username, team=owned, role=role, service=user.is_service or None)
    can_sign_in = user.has_usable_password() or user.sso_identity or user.last_login
    invited = not user.is_service and not user.is_admin and not can_sign_in and (new or actor.is_admin)
    return user, sign_in.new_link(user) if invited else None


def create_user(username: str, **fields: object) -> User:
    if not re.fullmatch(names.USERNAME, username):
        raise WarmsetError(
            "invalid_name",
            f"{quoted(username)} cannot be a user name. Use letters, digits and . @ + - _, up to 150.",
        )
    user = User(username=username, **fields)
    user.set_unusable_password()
    try:
        with transaction.atomic():
            user.save()
    except IntegrityError:
        raise _taken(username) from None
    return user


@transaction.atomic
def remove_member(actor: User, username: str, team: str) -> None:
    """Remove someone from a team. A service account has no other team, so it is closed altogether."""
    owned = _owned_team(actor, team)
    membership = owned.memberships.filter(user__username__iexact=username).select_related("user").first()
    if not membership:
        raise NotFound(f"There is no user {quoted(username)} in team {owned.name}. See them with `warmset user ls`.")
    membership.delete()
    _require_an_owner(actor, owned)
    if membership.user.is_service:
        _close_account(membership.user)
    Pin.objects.filter(user=membership.user).delete_invisible()
    audit.record(actor, "user.leave", membership.user.username, team=owned)


@transaction.atomic
def remove_user(actor: User, username: str) -> None:
    """Close an account, which ends its sessions, tokens, keys, links, roles and pins. Its name stays in history."""
    user = _other_user(actor, username, "remove a person from the hub")
    audit.record(actor, "user.remove", user)  # While they are still in their teams.
    _close_account(user)


@transaction.atomic
def set_admin(actor: User, username: str, is_admin: bool) -> User:
    user = _other_user(actor, username, "appoint or dismiss an administrator")
    if user.is_service and is_admin:  # Its team's owners can make its tokens, and so would gain its rights.
        raise WarmsetError("invalid_role", "A service account cannot be an administrator. Appoint a person.")
    user.is_admin, user.admin_from_sso = is_admin, False
    user.save(update_fields=["is_admin", "admin_from_sso"])
    audit.record(actor, "user.change", user.username, admin=is_admin)
    return user


@transaction.atomic
def invite(actor: User, username: str) -> tuple[User, str]:
    """Return the user and a new sign-in link's secret, for someone who lost their link or forgot their password."""
    actor.require_admin("make a sign-in link")
    user = User.objects.named(username, seen_by=actor)
    if user.is_service:
        raise Conflict("service_account", f"{user.username} is a service account, which has tokens and cannot sign in.")
    audit.record(actor, "user.invite", user.username)
    return user, sign_in.new_link(user)


@transaction.atomic
def recovery_link(username: str) -> str:
    """Return a new sign-in link's secret. It checks no role, so only the server's own commands may call it."""
    user = User.objects.filter(username__iexact=username, deleted_at=None, is_service=False).first()
    if not user:
        raise NotFound(f"There is no person {quoted(username)}. Check the name.")
    audit.record(None, "user.invite", user.username)
    return sign_in.new_link(user)


def _owned_team(actor: User, name: str) -> Team:
    """Lock and return the team, which the actor must own."""
    team = Team.objects.visible_to(actor).named(name)
    actor.require_role(team, Role.OWNER, "manage a team's people")
    return Team.objects.lock(team.id)


def _require_an_owner(actor: User, team: Team) -> None:
    if not actor.is_admin and not team.memberships.filter(role=Role.OWNER).exists():
        raise Conflict("last_owner", f"Team {team.name} would have no owner. Make someone else an owner first.")


def _other_user(actor: User, username: str, doing: str) -> User:
    """Return the named user, after checking that the actor is an administrator and is not that user.

    The administrators' rows are locked, so that one always remains, even if two remove each other at once.
    """
    actor.require_admin(doing)
    admins = User.objects.select_for_update(no_key=True).filter(is_admin=True).order_by("id")
    user = User.objects.named(username, seen_by=actor)
    if user == actor or actor not in admins:
        raise Conflict("own_account", "You cannot do that to your own account. Ask another administrator.")
    return user


def _close_account(user: User) -> None:
    user.deleted_at, user.is_admin = timezone.now(), False
    user.set_unusable_password()  # Sessions are tied to the password, so none returns if the account does.
    user.save()
    for rows in (
        user.s3_keys,
        user.tokens,
        user.sign_in_links,
        user.memberships,
        Pin.objects.filter(user=user),
        Rule.objects.filter(user=user),
    ):
        rows.all().delete()


def _taken(username: str) -> Conflict:
    return Conflict("name_taken", f"The name {username} is taken. Pick another, or ask an administrator.")
