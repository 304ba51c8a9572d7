"""Creating, checking and revoking the keys of the S3 endpoint. Their secrets are stored encrypted."""

import base64
import secrets
from collections.abc import Callable

from django.db import transaction
from django.db.models import QuerySet

from caching.errors import quoted
from hub import crypto
from hub.actions import audit
from hub.actions.access import credentials
from hub.errors import NotFound, Unauthenticated
from hub.models import S3Key, User
from hub.models.prepared import prepared


@transaction.atomic
def create_key(
    actor: User, name: str = "", *, user: str = "", expires: str = credentials.DEFAULT_LIFETIME
) -> tuple[S3Key, str]:
    """Return a new key and its secret, which is not shown again.

    A key that is created with a token ends when that token expires or is revoked.
    """
    owner, team = credentials.owner_for(actor, user, "an S3 key")
    secret = "wss_" + secrets.token_urlsafe(32)
    key = owner.s3_keys.create(
        name=name,
        created_by=actor,
        access_key_id="WSK" + base64.b32encode(secrets.token_bytes(15)).decode()[:17],
        sealed=crypto.seal(secret),
        token=actor.token,
        expires_at=credentials.expiry_for(actor, expires, "An S3 key"),
    )
    audit.record(actor, "s3_key.create", owner, team=team, access_key_id=key.access_key_id, name=name)
    return key, secret


def find_key(actor: User, access_key_id: str) -> S3Key:
    if key := S3Key.objects.visible_to(actor).select_related("user").filter(access_key_id=access_key_id).first():
        return key
    raise NotFound(f"You have no S3 key {quoted(access_key_id)}. See them with `warmset s3-keys ls`.")


@transaction.atomic
def revoke_key(actor: User, access_key_id: str) -> None:
    end(actor, find_key(actor, access_key_id))


def end(actor: User, key: S3Key) -> None:
    """Delete a key, and log that. The caller has checked the actor's rights, and is in a transaction."""
    team = credentials.team_of(key.user)
    audit.record(actor, "s3_key.revoke", key.user, team=team, access_key_id=key.access_key_id, name=key.name)
    key.delete()


def use_key(access_key_id: str, verify: Callable[[str], None]) -> User:
    """Return the key's user, and count the request against the key's rate limit.

    `verify` gets the key's secret, and raises unless the request was signed with it. It comes first because a key's id
    is in every presigned link, and must not be enough to use up the limit.
    """
    advice = "Make another with `warmset s3-keys create`."
    if not (key := next(iter(_key_with(access_key_id)), None)):
        raise Unauthenticated(f"This S3 key is unknown or revoked. {advice}")
    verify(crypto.unseal(key.sealed, "The secret of this S3 key"))
    if key.has_expired:
        raise Unauthenticated(f"This S3 key expired on {key.expires_at:%Y-%m-%d %H:%M} UTC. {advice}")
    credentials.count_request(key, "S3 key")
    return key.user


@prepared
def _key_with(access_key_id: str) -> QuerySet[S3Key]:
    return S3Key.objects.filter(access_key_id=access_key_id, user__deleted_at=None).select_related("user")
