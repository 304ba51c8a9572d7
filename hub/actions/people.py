import re
import secrets
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from caching.errors import WarmsetError, show
from hub import crypto
from hub.actions.naming import save_new
from hub.errors import NotFound
from hub.models import Membership, Role, SignInLink, Team, Token, User

LINK_LIFETIME = timedelta(days=3)


def add_team(actor: User, name: str) -> Team:
    actor.require_admin("add a team")
    return save_new(Team(name=name))


@transaction.atomic
def add_user(actor: User, username: str, team_name: str, role: str) -> tuple[User, str | None]:
    """Put a person in a team, or change their role. One who has yet to set a password gets an invitation's secret."""
    actor.require_admin("add a person")
    if not re.fullmatch(r"[A-Za-z0-9][\w.@+-]{0,149}", username, re.ASCII):
        raise WarmsetError(
            "invalid_name", f"{show(username)} cannot be a user name. Use letters, digits and . @ + - _, up to 150."
        )
    team = Team.objects.named(team_name)
    user = User.objects.filter(username__iexact=username).first() or create_user(username)
    Membership.objects.update_or_create(user=user, team=team, defaults={"role": Role(role)})
    return user, None if user.has_usable_password() else new_sign_in_link(user)


def create_user(username: str, *, is_admin: bool = False) -> User:
    user = User(username=username, is_admin=is_admin)
    user.set_unusable_password()
    user.save()
    return user


def create_token(actor: User, name: str, username: str | None = None) -> tuple[Token, str]:
    """The secret is returned this once, and only its hash is kept."""
    owner: User | None = actor
    if username and username.lower() != actor.username.lower():
        actor.require_admin("make a token for someone else")
        owner = User.objects.filter(username__iexact=username, deleted_at=None).first()
    if not owner:
        raise NotFound(f"There is no user {show(username or '')}. Add them with `warmset user add`.")
    secret = "wst_" + secrets.token_urlsafe(32)
    return Token.objects.create(user=owner, name=name, fingerprint=crypto.fingerprint(secret)), secret


def revoke_token(actor: User, token_id: int) -> None:
    tokens = Token.objects.all() if actor.is_admin else actor.tokens.all()
    if not tokens.filter(id=token_id).delete()[0]:
        raise NotFound(f"You have no token {token_id}. See them with `warmset token ls`.")


def use_token(secret: str) -> User | None:
    tokens = Token.objects.filter(fingerprint=crypto.fingerprint(secret), user__deleted_at=None)
    token = tokens.select_related("user").first()
    now = timezone.now()
    if token and (not token.last_used_at or now - token.last_used_at > timedelta(minutes=1)):
        Token.objects.filter(id=token.id).update(last_used_at=now)
    return token.user if token else None


def new_sign_in_link(user: User) -> str:
    """It replaces the user's earlier links."""
    secret = secrets.token_urlsafe(32)
    user.sign_in_links.all().delete()
    user.sign_in_links.create(fingerprint=crypto.fingerprint(secret), expires_at=timezone.now() + LINK_LIFETIME)
    return secret


def use_sign_in_link(secret: str) -> User | None:
    live = SignInLink.objects.filter(expires_at__gt=timezone.now(), user__deleted_at=None)
    link = live.filter(fingerprint=crypto.fingerprint(secret)).select_related("user").first()
    # Of two requests at once, only one deletes the row.
    return link.user if link and live.filter(id=link.id).delete()[0] else None
