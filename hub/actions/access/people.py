"""Adding and removing people and service accounts, and changing their roles."""

import re

from django.conf import settings
from django.db import IntegrityError, transaction
from django.utils import timezone

from caching.errors import WarmsetError, quoted
from hub import names
from hub.actions import audit
from hub.actions.access import handovers, sign_in
from hub.actions.access.handovers import Handover
from hub.errors import Conflict, NotFound
from hub.models import Membership, Pin, Role, Team, User


def add_user(
    actor: User,
    username: str,
    team: str,
    role: str,
    *,
    service: bool = False,
    handover: Handover | None = None,
    with_link: bool = True,
) -> tuple[User, str | None]:
    """Put someone in a team, or change their role there. Returns the user, and any invitation's secret."""
    handover = handover or Handover()
    with handovers.transaction_for(handover):
        owned = _owned_team(actor, team, username, handover)
        if handover.dry_run or handover.to:
            member(owned, username)
        user = User.objects.filter(username__iexact=username).first()
        new = user is None
        user = user or create_user(username, is_service=service)
        is_member = user.memberships.filter(team=owned).exists()
        if (user.deleted_at and not actor.is_admin) or (service and not user.is_service):
            raise _taken(username)
        if user.is_service and not is_member and actor.is_admin and (own := user.memberships.first()):
            detail = f"{user.username} is a service account of team {own.team.name}, and can have only one team."
            raise Conflict("name_taken", f"{detail} Add one with another name, or share the data with that team.")
        if user.is_service and not is_member and not new and not actor.is_admin:
            raise _taken(username)
        if user.is_service and role == Role.OWNER:
            raise WarmsetError("invalid_role", "A service account cannot own a team. Make it a member or a viewer.")
        if user.deleted_at:
            user.deleted_at = None
            user.save(update_fields=["deleted_at"])
        secret = _invitation(actor, user, is_member, handover) if with_link and not handover.dry_run else None
        with handovers.changing_rights(actor, user, handover):
            Membership.objects.update_or_create(user=user, team=owned, defaults={"role": Role(role), "from_sso": False})
            audit.record(actor, "user.add", user.username, team=owned, role=role, service=user.is_service or None)
        user.kept_out_of.remove(owned)
        handovers.retry_stopped(user)
    return user, secret


def _invitation(actor: User, user: User, is_member: bool, handover: Handover) -> str | None:
    """Return the secret of a link for someone who is about to get a role, if they need one and the actor may have it.

    A link signs its holder in as that person in all their teams. So a team's owner gets one only for an account that
    is as good as new. A link that is on its way to someone in a team is never cancelled.
    """
    if user.is_service or user.is_admin or user.has_usable_password() or user.sso_identity:
        return None
    is_invited = user.sign_in_links.live().exists()
    if is_member and is_invited:
        return None
    history = (user.memberships, user.tokens, user.s3_keys, user.runs)
    if actor.is_admin or not (user.last_login or any(rows.exists() for rows in history)):
        return sign_in.new_link(user, by=actor, replace=not user.memberships.exists())
    if not is_invited:
        handover.warnings.append(f"{user.username} has no password. An administrator can make them a sign-in link.")
    return None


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


def remove_member(
    actor: User, username: str, team: str, *, keep_out: bool = False, handover: Handover | None = None
) -> None:
    """Remove someone from a team. A service account has no other team, so it is closed altogether.

    With `keep_out`, single sign-on does not give them a role in the team again.
    """
    handover = handover or Handover()
    with handovers.transaction_for(handover):
        owned = _owned_team(actor, team, username, handover)
        membership = member(owned, username)
        user = membership.user
        if keep_out:
            user.kept_out_of.add(owned)
        elif sign_on_may_return(user, owned):
            verb = "undoes" if membership.from_sso else "may undo"
            handover.warnings.append(
                f"The next single sign-on of {user.username} {verb} this, unless you keep them out of the team, "
                f"or they are in none of these groups at the provider: {', '.join(sorted(owned.sso_groups))}."
            )
        audit.record(actor, "user.leave", user.username, team=owned, keep_out=keep_out or None)
        if user.is_service:
            _close_account(actor, user, handover)
        else:
            with handovers.changing_rights(actor, user, handover):
                membership.delete()


def sign_on_may_return(user: User, team: Team) -> bool:
    """Return whether single sign-on could give the user a role in the team. Their groups are known only then."""
    return bool(user.sso_identity and team.sso_groups)


def remove_user(actor: User, username: str, *, handover: Handover | None = None) -> None:
    """Close an account, which ends its sessions, tokens, keys, links and roles. Its name stays in history."""
    handover = handover or Handover()
    with handovers.transaction_for(handover):
        user = _other_user(actor, username, "remove a person from the hub", handover)
        handovers.lock_teams_of(user)
        audit.record(actor, "user.remove", user)  # While they are still in their teams.
        _close_account(actor, user, handover)


def set_admin(actor: User, username: str, is_admin: bool, *, handover: Handover | None = None) -> User:
    handover = handover or Handover()
    with handovers.transaction_for(handover):
        user = _other_user(actor, username, "appoint or dismiss an administrator", handover)
        if user.is_service and is_admin:  # Its team's owners can make its tokens, and so would gain its rights.
            raise WarmsetError("invalid_role", "A service account cannot be an administrator. Appoint a person.")
        if user.is_admin and not is_admin and user.sso_identity and (group := settings.WARMSET.oidc_admin_group):
            handover.warnings.append(
                f"The next single sign-on of {user.username} undoes this if they are in the group {group}. "
                "Take them out of it at the provider, or remove them from the hub."
            )
        with handovers.changing_rights(actor, user, handover):
            user.is_admin, user.admin_from_sso = is_admin, False
            user.save(update_fields=["is_admin", "admin_from_sso"])
            audit.record(actor, "user.change", user, admin=is_admin)
        handovers.retry_stopped(user)
    return user


@transaction.atomic
def invite(actor: User, username: str) -> tuple[User, str]:
    """Return the user and a new sign-in link's secret, for someone who lost their link or forgot their password."""
    actor.require_admin("make a sign-in link")
    user = User.objects.named(username, seen_by=actor)
    if user.is_service:
        raise Conflict("service_account", f"{user.username} is a service account, which has tokens and cannot sign in.")
    audit.record(actor, "user.invite", user)
    return user, sign_in.new_link(user, by=actor)


@transaction.atomic
def recovery_link(username: str) -> str:
    """Return a new sign-in link's secret. It checks no role, so only the server's own commands may call it."""
    user = User.objects.filter(username__iexact=username, deleted_at=None, is_service=False).first()
    if not user:
        admins = ", ".join(User.objects.filter(is_admin=True).order_by("id").values_list("username", flat=True)[:10])
        raise NotFound(f"There is no person {quoted(username)}. Give a name. The administrators are: {admins}.")
    audit.record(None, "user.invite", user)
    return sign_in.new_link(user)


def _owned_team(actor: User, name: str, username: str, handover: Handover) -> Team:
    """Lock the people whom a change concerns, and the team. Returns the team, which the actor must own."""
    team = Team.objects.visible_to(actor).named(name)
    actor.require_role(team, Role.OWNER, "manage a team's people")
    handovers.lock_people(username, handover)
    return Team.objects.lock(team.id)


def member(team: Team, username: str) -> Membership:
    if membership := team.memberships.filter(user__username__iexact=username).select_related("user").first():
        return membership
    raise NotFound(f"There is no user {quoted(username)} in team {team.name}. See them with `warmset user ls`.")


def _other_user(actor: User, username: str, doing: str, handover: Handover) -> User:
    """Return the named user, after checking that the actor is an administrator and is not that user.

    The administrators' rows are locked, so that one always remains, even if two remove each other at once.
    """
    actor.require_admin(doing)
    admins = [row for row in handovers.lock_people(username, handover, admins=True) if row.is_admin]
    user = User.objects.named(username, seen_by=actor)
    if user == actor or actor not in admins:
        raise Conflict("own_account", "You cannot do that to your own account. Ask another administrator.")
    return user


def _close_account(actor: User, user: User, handover: Handover) -> None:
    with handovers.changing_rights(actor, user, handover, closing=True):
        user.deleted_at, user.is_admin, user.admin_from_sso = timezone.now(), False, False
        user.set_unusable_password()  # Sessions are tied to the password, so none returns if the account does.
        user.save()
        user.memberships.all().delete()
    # These go last, since the handover saves the S3 keys that would end with the tokens.
    for rows in (user.s3_keys, user.tokens, user.sign_in_links, Pin.objects.filter(user=user)):
        rows.all().delete()


def _taken(username: str) -> Conflict:
    return Conflict("name_taken", f"The name {username} is taken. Pick another, or ask an administrator.")
