"""Creating, checking and revoking API tokens. Only their hashes are stored."""

import secrets

from django.db import transaction
from django.db.models import QuerySet

from hub import crypto
from hub.actions import audit
from hub.actions.access import credentials, s3_keys
from hub.actions.access.credentials import DEFAULT_LIFETIME
from hub.errors import NotFound, Unauthenticated
from hub.models import Scope, Token, User
from hub.models.prepared import prepared


@transaction.atomic
def create_token(
    actor: User, name: str = "", *, user: str = "", scope: str = Scope.ADMIN, expires: str = DEFAULT_LIFETIME
) -> tuple[Token, str]:
    """Return a new token and its secret, which cannot be read again later.

    A token that is created with another token expires no later than that one.
    """
    owner, team = credentials.owner_for(actor, user, "a token")
    end = credentials.expiry_for(actor, expires, "A token")
    secret = "wst_" + secrets.token_urlsafe(32)
    token = owner.tokens.create(
        name=name, fingerprint=crypto.fingerprint(secret), scope=scope, expires_at=end, created_by=actor
    )
    audit.record(actor, "token.create", owner, team=team, id=token.id, name=name, scope=scope)
    return token, secret


def find_token(actor: User, token_id: int) -> Token:
    if token := Token.objects.visible_to(actor).select_related("user").filter(id=token_id).first():
        return token
    raise NotFound(f"You have no token {token_id}. See them with `warmset token ls`.")


@transaction.atomic
def revoke_token(actor: User, token_id: int) -> None:
    """Revoke a token, and the S3 keys that it created."""
    token = find_token(actor, token_id)
    team = credentials.team_of(token.user)
    audit.record(actor, "token.revoke", token.user, team=team, id=token.id, name=token.name)
    for key in token.s3_keys.select_related("user"):
        s3_keys.end(actor, key)
    token.delete()


def use_token(secret: str) -> User:
    """Return the user that this secret authenticates, and count the request against the token's rate limit."""
    token = next(iter(_token_with(crypto.fingerprint(secret))), None)
    if not token or token.has_expired:
        cause = f"expired on {token.expires_at:%Y-%m-%d %H:%M} UTC" if token else "is unknown or revoked"
        raise Unauthenticated(f"This token {cause}. Make another on the dashboard's Account page.")
    credentials.count_request(token, "token")
    token.user.token = token
    return token.user


@prepared
def _token_with(fingerprint: str) -> QuerySet[Token]:
    return Token.objects.filter(fingerprint=fingerprint, user__deleted_at=None).select_related("user")
