"""Signing in by password or by a link."""

import math
import secrets
from datetime import timedelta

from django.contrib.auth import authenticate
from django.db import transaction
from django.db.models import Q
from django.utils import timezone
from django.utils.crypto import salted_hmac

from caching.errors import WarmsetError
from caching.units import format_duration
from hub import crypto
from hub.actions import audit
from hub.errors import TooMany
from hub.models import SignInLink, SignInTry, User

LINK_LIFETIME = timedelta(days=3)
WINDOW = timedelta(minutes=15)
# The limits on failures within `WINDOW`. The limit for a pair of name and address is low and the others are high, so
# that a stranger cannot easily lock someone out.
TRIES_PER_PAIR, TRIES_PER_NAME, TRIES_PER_ADDRESS = 5, 50, 100
_NAME_SALT = "hub.actions.sign_in"  # Stored hashes depend on it, so it must never change.


def check_password(username: str, password: str, address: str) -> User:
    """Return the user with this name and password, subject to the limits on failed tries.

    An unknown name gets the same answer and the same limits as a known one.
    """
    name = _hashed(username)
    this_try = SignInTry.objects.create(name=name, address=address)  # Saved first, so that concurrent tries all count.
    earlier = SignInTry.objects.filter(at__gt=this_try.at - WINDOW).exclude(id=this_try.id).order_by("-at")
    pair = Q(name=name, address=address)
    for tries, limit in (
        (pair, TRIES_PER_PAIR),
        (Q(name=name), TRIES_PER_NAME),
        (Q(address=address), TRIES_PER_ADDRESS),
    ):
        if oldest := earlier.filter(tries)[limit - 1 : limit].first():
            this_try.delete()
            wait = math.ceil((oldest.at + WINDOW - this_try.at).total_seconds())
            raise TooMany(f"Too many wrong passwords. Try again in {format_duration(wait)}.", wait)
    user = authenticate(username=username, password=password)
    if not isinstance(user, User):
        if known := User.objects.filter(username__iexact=username).first():
            known.address = address
            audit.record(known, "sign_in.refuse", known)
        raise WarmsetError("wrong_password", "That name and password do not match. Check both, and try again.")
    SignInTry.objects.filter(pair).delete()
    return user


@transaction.atomic
def set_password(actor: User, password: str) -> None:
    """Set the actor's password, which ends their other sessions and lifts the limits on their name."""
    actor.set_password(password)
    actor.save(update_fields=["password"])
    SignInTry.objects.filter(name=_hashed(actor.username)).delete()
    audit.record(actor, "user.password", actor)


def new_link(user: User, *, by: User | None = None, replace: bool = True) -> str:
    """Return the secret of a new sign-in link. By default it replaces the user's earlier links."""
    secret = secrets.token_urlsafe(32)
    if replace:
        user.sign_in_links.all().delete()
    end = timezone.now() + LINK_LIFETIME
    user.sign_in_links.create(fingerprint=crypto.fingerprint(secret), expires_at=end, created_by=by)
    return secret


def find_link(secret: str) -> SignInLink | None:
    """Return the link without using it up, or None if it is unknown or has expired."""
    return SignInLink.objects.live().filter(fingerprint=crypto.fingerprint(secret)).select_related("user").first()


@transaction.atomic
def use_link(secret: str) -> User | None:
    """Use up a sign-in link and its user's other links. Returns that user, or None if the link is not valid."""
    if not (link := find_link(secret)):
        return None
    User.objects.select_for_update(no_key=True).get(id=link.user_id)
    if not SignInLink.objects.filter(id=link.id).exists():  # Another request has just used it.
        return None
    link.user.sign_in_links.all().delete()
    return link.user


def _hashed(username: str) -> str:
    return salted_hmac(_NAME_SALT, username.lower(), algorithm="sha256").hexdigest()
