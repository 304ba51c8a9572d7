"""Changing a source only after a worker has found that the new settings work.

The test does not run in the web server, which may be unable to reach what the workers can. Until it has passed, the
change is only in the job's arguments, encrypted, and everything else goes on using the old settings.
"""

from datetime import datetime, timedelta
from typing import Any

from django.db import transaction

from caching.errors import WarmsetError, quoted
from caching.manifests.manifest import Entry
from caching.manifests.members import object_of
from caching.sources import FileFault, Reader, event_loop
from caching.sources.base import Check
from hub import crypto, storage
from hub.actions import audit
from hub.actions.catalog import source_keys, sources
from hub.errors import Conflict
from hub.jobs import queue
from hub.jobs.attempt import Attempt
from hub.models import CacheAccess, Job, Source, User, Version

_MAX_WAIT = timedelta(minutes=10)  # Whoever asked has given up by then, and would be surprised by the change.


def start_change(actor: User, name: str, cache: str = "", **changes: Any) -> Job:
    """Queue a test of the `changes`, which saves them if it passes.

    They are those of `sources.change_source`, or with `cache` those of `sources.set_cache_access`.
    """
    actor.require_admin("change a source")
    source = Source.objects.named(name)
    args = {"source_id": source.id, "cache": cache, "before": _fingerprint(source)} | audit.origin_of(actor)
    subject, own = source.name, _edit(source, cache, changes)
    end = changes.get("keys_expire_at")
    args |= {"sealed": crypto.seal(changes | {"keys_expire_at": end and end.isoformat()})}
    fields: dict[str, Any] = {"queue": (own.cache if own else source).queue, "user": actor, "priority": queue.URGENT}
    return queue.enqueue("probe", first_step="change_source", subject=subject, args=args, **fields)


def run_change(attempt: Attempt) -> None:
    args, cache = attempt.job.args, attempt.job.args["cache"]
    changes = crypto.unseal(args["sealed"], "The new settings")
    changes["keys_expire_at"] = changes["keys_expire_at"] and datetime.fromisoformat(changes["keys_expire_at"])
    if attempt.began_at - attempt.job.created_at > _MAX_WAIT:
        raise WarmsetError("timed_out", "Nothing was changed, because no worker tested it in time. Try again.")
    checks = _test(_unchanged_source(args), cache, changes)
    with transaction.atomic():
        sources.lock_for_change(args["source_id"], changes.get("url"))
        name, actor = _unchanged_source(args).name, audit.actor_of(attempt.job)
        if cache:
            source = sources.set_cache_access(actor, name, cache, **changes)
        else:
            source = sources.change_source(actor, name, **changes)
        saved = source.accesses.get(cache__name__iexact=cache, cache__removed_at=None) if cache else source
        with attempt.finishing() as job:
            job.args, job.result = {}, {
                "source": source.name,
                "detail": f"Changed source {source.name}. It works: {checks[0].detail}.",
                "checks": [check._asdict() for check in checks],
                "warnings": [f"{warning}." for warning in source_keys.warnings(saved)],
            }  # fmt: skip
            job.save(update_fields=["args", "result"])


def _edit(source: Source, cache: str, changes: dict[str, Any]) -> CacheAccess | None:
    """Apply the changes in memory only. Return the cache's own settings, if the changes are to those."""
    if cache:
        return sources.edit_cache_access(source, cache, **changes)
    sources.edit_source(source, **changes)
    return None


def _test(source: Source, cache: str, changes: dict[str, Any]) -> list[Check]:
    name, old = source.name, Source.objects.numbered(source.id)
    own = _edit(source, cache, changes)
    source.name = name  # Errors name the source in their next step.
    try:
        checks = sources.probe(source, opened := source.open_with(own), source.url)
        # A probe alone passes on an empty bucket at another endpoint, and on a web server that refuses the token.
        entry = _imported_file(source)
        if entry and (fault := _fault(opened, entry)) and _reads(old, own, entry):
            detail = f"The new settings cannot read {quoted(entry.key)}, which a version needs: {fault.kind}."
            raise WarmsetError("source_denied", detail)
    except WarmsetError as error:
        cause = error.detail.partition(" An administrator can give it new keys")[0]  # That is what was just tried.
        detail = f"Nothing was changed, because the new settings failed their test. {cause}"
        raise WarmsetError(error.code, f"{detail}\nTo save it anyway, use --no-test.") from None
    return checks


def _imported_file(source: Source) -> Entry | None:
    """Return a file from the start of the newest version that depends on the source, if there is one."""
    live = Version.objects.filter(deleted_at=None).order_by("-id").values_list("id", "sources").iterator()
    if not (newest := next((version for version, ids in live if source.id in ids), None)):
        return None
    with storage.open_manifest(Version.objects.get(id=newest).current_manifest) as manifest:
        return next((object_of(entry) for entry in manifest.group(0) if entry.source == source.id and entry.size), None)


def _fault(reader: Reader, entry: Entry) -> FileFault | None:
    try:
        event_loop.run(reader.read(entry, 0, 1))
    except FileFault as fault:
        return fault
    return None


def _reads(old: Source, own: CacheAccess | None, entry: Entry) -> bool:
    """Return whether the settings in force can read the file. If not, the new ones are not to blame."""
    try:
        return not _fault(old.open(own.cache if own else None), entry)
    except WarmsetError:
        return False


def _unchanged_source(args: dict[str, Any]) -> Source:
    source = Source.objects.numbered(args["source_id"])
    if _fingerprint(source) != args["before"]:
        detail = f"This change was not saved, because source {source.name} was changed meanwhile. Try again."
        raise Conflict("source_changed", detail)
    return source


def _fingerprint(source: Source) -> str:
    fields = ("endpoint", "region", "credentials", "sealed_keys")
    own = [source.name, source.url, source.via_id, source.bandwidth_limit, source.requester_pays]
    rows = [[getattr(access, field) for field in fields] for access in (source, *source.accesses.all())]
    return crypto.fingerprint(repr([own, rows]))
