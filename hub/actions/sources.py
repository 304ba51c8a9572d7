from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import urlsplit

from caching.errors import WarmsetError
from caching.manifest import STORE
from caching.sources import Reader, parse_address
from hub import crypto, storage
from hub.actions.naming import save_new
from hub.models import Cache, Source, Team, User

Keys = Mapping[str, str]


def add_source(actor: User, name: str, url: str, *, via: str | None = None, **access: Any) -> Source:
    """`access` is as for `change_source`."""
    actor.require_admin("add a source")
    source = Source(name=name, url=str(parse_address(url)))
    source.via = Cache.objects.named(via) if via else None
    _set_access(source, **access)
    return save_new(source)


def change_source(actor: User, name: str, **access: Any) -> Source:
    """`access` may hold `endpoint`, `region`, `credentials` and `keys`. The address stays: versions rely on it."""
    actor.require_admin("change a source")
    source = Source.objects.named(name)
    _set_access(source, **access)
    source.save()
    return source


def grant_source(actor: User, name: str, team: str) -> Source:
    actor.require_admin("grant a source")
    source = Source.objects.named(name)
    source.teams.add(Team.objects.named(team))
    return source


def readers_for(numbers: Iterable[int]) -> dict[int, Reader]:
    """By the numbers that a manifest uses."""
    return {n: storage.store().reader() if n == STORE else Source.objects.get(id=n).open() for n in set(numbers)}


def _set_access(
    source: Source,
    *,
    endpoint: str | None = None,
    region: str | None = None,
    credentials: str | None = None,
    keys: Keys | None = None,
) -> None:
    if parse_address(source.url).kind == "folder":
        if endpoint:
            raise WarmsetError("invalid_endpoint", "A folder has no endpoint. Leave it out, or give an s3:// address.")
        return
    if endpoint is not None:
        source.endpoint = _checked_endpoint(endpoint)
    if region is not None:
        source.region = region
    if credentials or keys or not source.credentials:
        source.credentials = credentials or Source.Credentials.ENV
        source.sealed_keys = _sealed(keys) if source.credentials == Source.Credentials.ENV else ""


def _sealed(keys: Keys | None) -> str:
    if not keys:
        raise WarmsetError(
            "keys_needed",
            "This source needs keys. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or choose --credentials ambient "
            "for the workers' own role, or --credentials anonymous for a public bucket.",
        )
    return crypto.seal(dict(keys))


def _checked_endpoint(endpoint: str) -> str:
    try:
        parts = urlsplit(endpoint)
        sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        sound = False
    # The endpoint is shown to users and in errors, so it must not carry a password.
    if endpoint and (not sound or not endpoint.isascii() or any(c in "@?#" or c <= " " for c in endpoint)):
        raise WarmsetError("invalid_endpoint", "An endpoint looks like https://HOST:PORT, with no user or password.")
    return endpoint.rstrip("/")
