"""Single sign-on: mapping the claims of an OpenID Connect ID token, which the caller has verified, to a user."""

import re
from collections.abc import Mapping
from typing import Any

from django.conf import settings
from django.db import transaction

from hub import crypto
from hub.actions import audit
from hub.actions.access import handovers, people
from hub.errors import Conflict, Forbidden
from hub.models import Membership, Role, Team, User


@transaction.atomic
def user_from_claims(claims: Mapping[str, Any], *, address: str, link_to: User | None = None) -> User:
    """Find or create the user for these claims, and update their roles from their groups.

    A person is identified by issuer and subject. A matching name or email address never gives access to an existing
    account. `link_to` is a signed-in user who is connecting this identity to their account.
    """
    identity = crypto.fingerprint(f"{claims['iss']}\0{claims['sub']}")
    user = User.objects.select_for_update(no_key=True).filter(sso_identity=identity).first()
    groups = _groups(claims)
    roles = _roles_for(groups)
    if link_to:
        if user and user != link_to:
            raise Conflict("identity_taken", "That identity has an account of its own here. Sign out to use it.")
        user, link_to.sso_identity = link_to, identity
    elif not user:
        if not roles and settings.WARMSET.oidc_admin_group not in groups:
            raise Forbidden(
                "None of your groups is mapped to a team here. Ask an administrator to map one, or to invite you."
            )
        user = _create_user(claims, identity)
    if not user.is_active:
        raise Forbidden("Your account was removed. Ask an administrator to add it again.")
    user.address = address
    _sync_roles(user, groups, roles)
    return user


def _groups(claims: Mapping[str, Any]) -> set[str]:
    claimed = claims.get(name := settings.WARMSET.oidc_groups_claim)
    # Entra ID then only points to its own API. Taking that for "no groups" would remove all the user's roles.
    if claimed is None and (
        name in (claims.get("_claim_names") or ()) or (name == "groups" and claims.get("hasgroups"))
    ):
        raise Forbidden(
            "The sign-on provider left your groups out, as Entra ID does for people in more than 200 groups. Nothing "
            "was changed. An administrator can have it send only the groups that are assigned to this application."
        )
    listed = claimed if isinstance(claimed, list) else [claimed]
    return {group for group in listed if isinstance(group, str) and group}


def _roles_for(groups: set[str]) -> dict[Team, str]:
    """Return the highest role that these groups give in each team."""
    given = {team: [team.sso_groups[g] for g in groups & team.sso_groups.keys()] for team in Team.objects.all()}
    return {team: max(roles, key=Role.values.index) for team, roles in given.items() if roles}


def _create_user(claims: Mapping[str, Any], identity: str) -> User:
    claimed = str(claims.get("preferred_username") or claims.get("email") or claims["sub"])
    username = re.sub(r"[^\w.@+-]+", "-", claimed, flags=re.ASCII).lstrip("_.@+-")[:140] or f"user-{identity[:8]}"
    if User.objects.filter(username__iexact=username).exists():
        raise Conflict(
            "name_taken",
            f"There is an account named {username} already. If it is yours, sign in with its password or link, and "
            "choose “Connect single sign-on” on its Account page.",
        )
    return people.create_user(username, sso_identity=identity)


def _sync_roles(user: User, groups: set[str], roles: dict[Team, str]) -> None:
    """Update the user's roles to match their groups, and save the user. Roles that were given by hand stay."""
    user.save()
    held = {membership.team: membership for membership in user.memberships.select_related("team")}
    kept_out = set(user.kept_out_of.all())
    ended = [team for team, membership in held.items() if membership.from_sso and team not in roles]
    given = {
        team: role
        for team, role in roles.items()
        if team not in kept_out and (team not in held or (held[team].from_sso and held[team].role != role))
    }
    in_admin_group = settings.WARMSET.oidc_admin_group in groups
    admin_changes = in_admin_group != user.is_admin and (in_admin_group or user.admin_from_sso)
    if not (ended or given or admin_changes):
        return
    handovers.lock_teams_of(user)
    with handovers.changing_rights(None, user, handovers.Handover()):
        for team in ended:
            held[team].delete()
            audit.record(None, "user.leave", user.username, team=team, by="single sign-on")
        for team, role in given.items():
            Membership.objects.update_or_create(user=user, team=team, defaults={"role": role, "from_sso": True})
            audit.record(None, "user.add", user.username, team=team, role=role, by="single sign-on")
        if admin_changes:
            user.is_admin = user.admin_from_sso = in_admin_group
            user.save()
            audit.record(None, "user.change", user, admin=in_admin_group, by="single sign-on")
    handovers.retry_stopped(user)
