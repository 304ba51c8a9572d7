"""Registering sources, changing their endpoints and credentials, and testing that they can be read."""

import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any
from urllib.parse import urlsplit

from django.db import IntegrityError, transaction

from caching.errors import WarmsetError, quoted
from caching.sources import Address, base, parse_address
from caching.sources.base import Check
from caching.sources.causes import Refusal
from caching.units import parse_rate
from hub import crypto, names
from hub.actions import audit
from hub.actions.caches import holds
from hub.actions.catalog import source_keys, source_removal
from hub.actions.naming import save_new
from hub.errors import Conflict, NotFound
from hub.jobs import queue
from hub.jobs.attempt import Attempt
from hub.models import Cache, CacheAccess, Job, Source, User
from hub.models.sources import Access

Keys = Mapping[str, str]


def add_source(
    actor: User,
    name: str,
    url: str,
    *,
    via: str | None = None,
    bandwidth: str = "",
    requester_pays: bool = False,
    **access: Any,
) -> Source:
    """Register a source. `access` takes the same keys as in `edit_source`."""
    actor.require_admin("add a source")
    address = parse_address(url)
    source = Source(name=name, url=str(address), bandwidth_limit=parse_rate(bandwidth or "none"))
    access["endpoint"] = access.get("endpoint") or address.endpoint
    source.via = Cache.objects.named(via) if via else None
    _set_access(source, source, **access)
    if not source.covers(address):
        raise WarmsetError("invalid_endpoint", "The endpoint is another storage account's. Leave it out.")
    _set_payer(source, requester_pays)
    facts = {"endpoint": source.endpoint, "credentials": source.credentials, "requester_pays": requester_pays}
    source_removal.skip_ids_of_removed()
    return save_new(actor, source, url=source.url, **facts)


@transaction.atomic
def change_source(actor: User, name: str, **changes: Any) -> Source:
    """Save the changes of `edit_source` at once. `source_changes` tests them first."""
    actor.require_admin("change a source")
    source = lock_for_change(Source.objects.named(name).id, changes.get("url"))
    old_name, old_url = source.name, source.url
    edit_source(source, **changes)
    try:
        with transaction.atomic():
            source.save()
    except IntegrityError:
        raise _name_taken(source.name) from None
    facts: dict[str, Any] = {"endpoint": source.endpoint, "credentials": source.credentials}
    facts |= {field: changes.get(field) for field in ("region", "via", "bandwidth")}
    facts |= {"old_name": old_name} if old_name != source.name else {}
    facts |= {"url": source.url, "old_url": old_url} if old_url != source.url else {}
    facts |= {"new_keys": True} if changes.get("keys") else {}
    audit.record(actor, "source.change", source.name, requester_pays=source.requester_pays, **facts)
    _wake_waiting(source)
    return source


def lock_for_change(source_id: int, url: str | None = None) -> Source:
    """Lock the source's row and return it. If its address may change, first stop new imports and versions."""
    if url:
        source_removal.lock_teams()
    return Source.objects.select_for_update(no_key=True).numbered(source_id)


def edit_source(
    source: Source,
    *,
    new_name: str | None = None,
    url: str | None = None,
    via: str | None = None,
    bandwidth: str | None = None,
    requester_pays: bool | None = None,
    reuse_keys: bool = False,
    **access: Any,
) -> None:
    """Validate these changes and make them in memory. `access` has the `endpoint`, `region`, `credentials` and `keys`.

    An argument of None leaves that setting as it is. Stored keys go to a new endpoint only with `reuse_keys`, and never
    to the server of a new address.
    """
    old, destination = parse_address(source.url), _destination(source, source)
    new = parse_address(url) if url else old
    if new != old:
        _require_movable(source, old, new)
        source.url = str(new)
    if new.kind != old.kind:
        source.endpoint = source.region = source.credentials = source.sealed_keys = ""
        source.keys_expire_at, source.requester_pays = None, False
    if new.endpoint and not access.get("endpoint"):
        access["endpoint"] = new.endpoint
    sealed = source.sealed_keys
    _set_access(source, source, **access)
    if not source.covers(new):
        raise WarmsetError("invalid_endpoint", "The endpoint is another storage account's. Leave it out.")
    if _destination(source, source) != destination and not (reuse_keys and new == old):
        _require_new_keys(source, sealed)
        _require_no_followers(source, everywhere=new.kind != old.kind)
    _set_payer(source, source.requester_pays if requester_pays is None else requester_pays)
    if bandwidth is not None:
        source.bandwidth_limit, source.booked_until = parse_rate(bandwidth or "none"), 0
    if via is not None:
        source.via = Cache.objects.named(via) if via else None
    if new_name is not None and new_name != source.name:
        source.name = names.check_name(new_name, "source")
        if Source.objects.filter(name__iexact=new_name).exclude(id=source.id).exists():
            raise _name_taken(new_name)


def edit_cache_access(source: Source, cache: str, *, reuse_keys: bool = False, **access: Any) -> CacheAccess:
    """Return the cache's own settings for the source with these changes, which are validated but not saved."""
    found_cache = Cache.objects.named(cache)
    if not source.credentials:
        raise WarmsetError("invalid_request", f"Source {source.name} is a folder, which has no credentials.")
    override = source.accesses.filter(cache=found_cache).first() or CacheAccess(source=source, cache=found_cache)
    destination, sealed = _destination(source, override), override.sealed_keys
    _set_access(source, override, **access)
    if _destination(source, override) != destination and not reuse_keys:
        _require_new_keys(override, sealed)
    return override


@transaction.atomic
def set_cache_access(actor: User, name: str, cache: str, **access: Any) -> Source:
    """Set how one cache's workers reach the source. An empty endpoint or region means the source's own."""
    actor.require_admin("change a source")
    source = lock_for_change(Source.objects.named(name).id)
    override = edit_cache_access(source, cache, **access)
    override.save()
    audit.record(
        actor,
        "source.change",
        source.name,
        cache=override.cache.name,
        endpoint=override.endpoint,
        credentials=override.credentials,
    )
    _wake_waiting(source)
    return source


@transaction.atomic
def drop_cache_access(actor: User, name: str, cache: str) -> Source:
    actor.require_admin("change a source")
    source, found_cache = Source.objects.named(name), Cache.objects.named(cache)
    if not source.accesses.filter(cache=found_cache).delete()[0]:
        raise NotFound(f"Cache {found_cache.name} has no credentials of its own for source {source.name}.")
    audit.record(actor, "source.change", source.name, cache=found_cache.name, credentials="the source's")
    _wake_waiting(source)
    return source


def start_probe(actor: User, name: str, cache: str = "", url: str = "") -> Job:
    """Queue a test of the source, or of the address `url` under it."""
    actor.require_admin("test a source")
    source = Source.objects.named(name)
    if url and not source.covers(parse_address(url)):
        raise WarmsetError("invalid_url", f"That address is not under source {source.name}, {quoted(source.url)}.")
    return enqueue_probe(source, Cache.objects.named(cache) if cache else None, actor, url)


def enqueue_probe(source: Source, cache: Cache | None, user: User | None = None, url: str = "") -> Job:
    """Queue a test of the source, on the workers of `cache` or else on those that list the source.

    It does not run in the web server, which may be able to reach what the workers cannot.
    """
    return queue.enqueue(
        "probe", subject=source.name, queue=(cache or source).queue, user=user, priority=queue.URGENT, args={"url": url}
    )


def run_probe(attempt: Attempt) -> None:
    source = Source.objects.named(attempt.job.subject)
    cache = attempt.job.worker_cache
    checks = probe(source, source.open(cache), attempt.job.args.get("url") or source.url)
    own = source.accesses.filter(cache=cache).first() if cache else None
    checks += [Check("keys", False, warning) for warning in source_keys.warnings(own or source)]
    detail = f"Source {source.name} works: {checks[0].detail}."
    attempt.finish({"source": source.name, "detail": detail, "checks": [check._asdict() for check in checks]})


def probe(source: Source, opened: base.Source, url: str) -> list[Check]:
    try:
        return list(opened.probe(parse_address(url).path))
    except Refusal as refusal:
        raise refusal.error(source.name, "be tested", "Check its endpoint.") from None


def _name_taken(name: str) -> Conflict:
    return Conflict("name_taken", f"Source {name} exists already. Pick another name.")


def _require_movable(source: Source, old: Address, new: Address) -> None:
    """Refuse a new address under which a recorded location would mean another file, or none.

    A bucket's keys are recorded in full, so its prefix can always be shortened.
    """
    if new.kind in ("s3", "gs", "az") and new.covers(old):
        return
    if user := source_removal.any_use(source):
        raise Conflict(
            "in_use",
            f"The address of source {source.name} cannot change, because {user} relies on it. "
            "Add another source for the new address: warmset source add NAME URL",
        )


def _destination(source: Source, access: Access) -> tuple[str, str]:
    """Return the kind of service, and the server, to which these settings send their keys."""
    address = parse_address(source.url)
    return address.kind, address.bucket if address.kind == "web" else access.endpoint or source.endpoint


def _require_new_keys(access: Access, sealed_before: str) -> None:
    if sealed_before and access.sealed_keys == sealed_before:
        detail = "Stored keys are not sent to another server. Give the keys again, with --credentials env."
        raise WarmsetError("keys_needed", detail, stored=True)


def _require_no_followers(source: Source, *, everywhere: bool) -> None:
    """Refuse to change a source's server while a cache's own keys would follow it there."""
    for own in source.accesses.select_related("cache"):
        if everywhere or (own.sealed_keys and not own.endpoint):
            raise Conflict(
                "in_use",
                f"Cache {own.cache.name} has its own credentials for source {source.name}, which are not sent to "
                f"another server. Remove them first: warmset source set {source.name} --cache {own.cache.name} --reset",
            )


def _set_payer(source: Source, requester_pays: bool) -> None:
    if requester_pays and (parse_address(source.url).kind not in ("s3", "gs") or source.credentials == "anonymous"):
        raise WarmsetError("invalid_request", "Only an s3:// or gs:// source with keys can pay for its requests.")
    source.requester_pays = requester_pays


def _wake_waiting(source: Source) -> None:
    """Retry the failing jobs and release the source's last-copy holds, since the change may have fixed the cause."""
    queue.wake_failing()
    holds.release_holds_on(source)


def _set_access(
    source: Source,
    access: Access,
    *,
    endpoint: str | None = None,
    region: str | None = None,
    credentials: str | None = None,
    keys: Keys | None = None,
    keys_expire_at: datetime | None = None,
) -> None:
    """Validate these settings and set them on `access`, which is the source or one cache's override.

    Nothing is saved. An argument of None leaves that setting as it is.
    """
    if (kind := parse_address(source.url).kind) in ("folder", "web") and endpoint:
        raise WarmsetError("invalid_endpoint", "A folder or a web address has no endpoint. Leave it out.")
    if kind == "folder":
        return
    if endpoint is not None:
        access.endpoint = _checked_endpoint(endpoint)
        if kind == "az":  # An account with a hierarchical namespace serves the blob API too.
            access.endpoint = access.endpoint.replace(".dfs.core.", ".blob.core.")
    if region is not None:
        if not re.fullmatch(r"[A-Za-z0-9-]*", region):
            raise WarmsetError("invalid_region", f"{quoted(region)} is not a region. Write it like eu-west-1.")
        access.region = region
    if kind == "az" and not (access.endpoint or source.endpoint):
        raise WarmsetError(
            "invalid_endpoint",
            "Name the storage account: set AZURE_STORAGE_ACCOUNT, or give the endpoint "
            "https://ACCOUNT.blob.core.windows.net.",
        )
    if kind == "web" and credentials == Access.Credentials.AMBIENT:
        raise WarmsetError("invalid_keys", "A worker has no role at a web server. Choose env or anonymous.")
    if credentials or keys or not access.credentials:
        access.credentials = credentials or source_keys.default_credentials(kind, keys)
        is_keyed = access.credentials == Access.Credentials.ENV
        access.sealed_keys = crypto.seal(source_keys.validate(kind, keys or {})) if is_keyed else ""
        access.keys_expire_at = (keys_expire_at or source_keys.end_of_signature(keys or {})) if is_keyed else None


def _checked_endpoint(endpoint: str) -> str:
    try:
        url = urlsplit(endpoint)
        is_valid = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        is_valid = False
    # The endpoint is shown to users and in errors, so it must not carry a password.
    if endpoint and (not is_valid or not endpoint.isascii() or any(c in "@?#" or c <= " " for c in endpoint)):
        raise WarmsetError("invalid_endpoint", "An endpoint looks like https://HOST:PORT, with no user or password.")
    return endpoint.rstrip("/")
