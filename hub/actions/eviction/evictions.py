"""Choosing what to evict, and beginning the evictions. `removal` then deletes the files.

Each victim gets its safety checks while it is still ready. It is marked as evicting under the cache's lock, and only if
the plan still holds there.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet

from caching.eviction.planner import SpaceRequest
from caching.units import count
from hub.actions import audit
from hub.actions.caches import accounting, caches, kept_files, ledger, pack_sets, placements, usage
from hub.actions.caches.accounting import Outdated
from hub.actions.eviction import last_copies
from hub.actions.eviction.last_copies import Safety
from hub.errors import Conflict
from hub.jobs import queue
from hub.jobs.attempt import Attempt
from hub.models import AuditEntry, Cache, Eviction, Job, PackSet, Placement, Role, RunInput, User, Version
from hub.models.prepared import prepared
from hub.reads.evictions import ONLY_ITS_PART, EvictionPlan, eviction_plan, plan_without_evictions

SafeVictims = dict[int, Safety]  # The placements that passed their safety checks, by id.


class Victim(NamedTuple):
    placement: Placement
    safety: Safety
    cause: str
    reason: str


def checked_plan(
    attempt: Attempt,
    cache_id: int,
    need: SpaceRequest | None,
    *,
    dry_run: bool = False,
    policy: Mapping[str, Any] | None = None,
    quotas: Mapping[int, int] | None = None,
    unheld: Iterable[int] = (),
    look_ahead: bool = False,
) -> tuple[EvictionPlan, SafeVictims]:
    """Return an eviction plan whose victims have all passed their safety checks, and the results of those.

    A victim fails if its access times show a recent read, or if it is a last copy. The plan is then made again. A
    caller may try out changes to the `policy` and other `quotas`. A dry run may name `unheld` last copies, whose
    sources are then checked again. A dry run always looks ahead, to the evictions that follow.
    """
    safe: SafeVictims = {}
    atimes_checked: set[int] = set()
    unheld = set(unheld)
    while True:
        cache = caches.with_policy(Cache.objects.get(id=cache_id), policy or {})
        if need and not dry_run and (eviction := plan_without_evictions(cache, need)):
            return eviction, safe
        eviction = eviction_plan(cache, need, unheld, quotas=quotas, look_ahead=look_ahead or dry_run)
        for victim in attempt.ticking(victim for victim, _ in eviction.victims() if victim.id not in safe):
            if victim.id not in atimes_checked:
                atimes_checked.add(victim.id)
                if usage.was_read(victim):
                    break
            if not (safety := last_copies.check_safe_to_evict(attempt, victim, dry_run=dry_run)):
                unheld.discard(victim.id)
                break
            safe[victim.id] = safety
        else:
            return eviction, safe


def confirm_plan(cache: Cache, checked: EvictionPlan, safe: SafeVictims) -> EvictionPlan:
    """Make the plan again, and raise Outdated unless it fits and every victim is in `safe`.

    The caller holds the cache's lock. New leases and pins take that lock too, so the plan sees any that were added
    since the safety checks.
    """
    need = checked.need
    eviction = (need and plan_without_evictions(cache, need)) or eviction_plan(cache, need, earlier=checked)
    if eviction.plan.verdict != "fits" or any(victim.id not in safe for victim, _ in eviction.victims()):
        raise Outdated
    return eviction


def begin_planned(eviction: EvictionPlan, safe: SafeVictims) -> None:
    """Begin every eviction of a confirmed plan. The caller holds the cache's lock."""
    lock_versions(victim.version_id for victim, _ in eviction.victims())
    for decision in eviction.plan.evict:
        if kept := eviction.kept.get(decision.id):
            kept_files.discard(eviction.cache, kept)
    begin(eviction.cache, [Victim(victim, safe[victim.id], d.cause, d.reason) for victim, d in eviction.victims()])


def lock_versions(ids: Iterable[int]) -> None:
    """Lock these versions' rows, so that two caches cannot each evict a copy because the other has one."""
    list(Version.with_parts.select_for_update(no_key=True).filter(id__in=list(ids)).order_by("id").values_list("id"))


def lock_with_parts(versions: Sequence[Version]) -> QuerySet[Version]:
    """Lock the rows of these versions and of their parts, and return them."""
    rows = Version.with_parts.filter(Q(id__in=[version.id for version in versions]) | Q(part_of__in=versions))
    lock_versions(rows.values_list("id", flat=True))
    return rows


def begin(cache: Cache, victims: Sequence[Victim]) -> None:
    """Mark the placements as evicting, and queue a `remove` job for each. From here on, no run gets their trees.

    The caller holds the locks of the cache and the versions. On SQLite every heartbeat waits for this transaction, so
    it makes the same few queries however many victims there are.
    """
    if not victims:
        return
    ids = [victim.placement.id for victim in victims]
    _require_other_copies(cache, [v.placement.version_id for v in victims if v.safety == Safety.OTHER_COPY])
    awaited = RunInput.objects.leasing().filter(placement=OuterRef("id"), ready_at=None)
    Placement.objects.filter(id__in=ids).update(
        state=Placement.State.EVICTING, hold="", held_until=None, wanted_again=Exists(awaited)
    )
    freed: Counter[int] = Counter()
    for team_id in {victim.placement.version.dataset.team_id for victim in victims}:
        freed.update(ledger.remove(cache, team_id, ids))
    refs = [victim.placement.version.ref for victim in victims]
    jobs = queue.enqueue_many("remove", refs, queue=cache.queue, cache_id=cache.id, priority=queue.URGENT)
    Eviction.objects.bulk_create(
        Eviction(
            placement_id=placement.id,
            job_id=job.id,
            cause=cause,
            reason=ONLY_ITS_PART * placement.version.is_part + reason,
            freed_bytes=freed[placement.id],
            pending_bytes=freed[placement.id],
        )
        for (placement, _, cause, reason), job in zip(victims, jobs, strict=True)
    )
    cluster_id = cache.mounts.values_list("cluster", flat=True).first()
    AuditEntry.objects.bulk_create(
        AuditEntry(
            action="placement.remove",
            subject=placement.version.ref,
            details={"cache": cache.name, "cause": cause, "reason": reason},
            team_id=placement.version.dataset.team_id,
            dataset_id=placement.version.dataset_id,
            cluster_id=cluster_id,
        )
        for placement, _, cause, reason in victims
    )
    ledger.update_totals(cache)


def _require_other_copies(cache: Cache, version_ids: list[int]) -> None:
    """Raise Outdated unless each version has a copy that `last_copies.has_other_copy` accepts."""
    copies = Placement.objects.filter(version__in=version_ids, state=Placement.State.READY, damaged=False)
    copies = copies.exclude(cache=cache).filter(cache__in=Cache.objects.up())
    if version_ids and set(copies.values_list("version", flat=True)) != set(version_ids):
        raise Outdated


@transaction.atomic
def start_evict(actor: User, ref: str, *, force: bool = False, **where: str) -> Job:
    """Queue an `evict` job, after checking that the actor may evict the placement."""
    placement = placements.find(actor, ref, "evict a version", **where)
    for each in _with_parts(placement):
        _require_evictable(actor, each, force=force)
    audit.record(actor, "placement.evict", placement, force=force)
    fields: dict[str, Any] = {
        "subject": placement.version.ref,
        "user": actor,
        "team": placement.version.dataset.team,
        "cache": placement.cache,
        "priority": queue.URGENT,
    }
    return queue.enqueue(
        "evict", queue=placement.cache.queue, args={"placement": placement.id, "force": force}, **fields
    )


@transaction.atomic
def start_evict_packs(actor: User, ref: str, **where: str) -> Job:
    """Queue a job that removes only a placement's packs. Their readers turn to the plain files."""
    placement = placements.find(actor, ref, "evict a version's packs", **where)
    Cache.objects.lock(placement.cache_id)
    if not (packs := PackSet.objects.filter(placement=placement, placement__state=Placement.State.READY).first()):
        raise Conflict("not_cached", f"{placement.version.ref} has no packs on cache {placement.cache.name}.")
    audit.record(actor, "placement.evict", placement, only="packs")
    return pack_sets.start_removal(actor, packs)


def run_evict(attempt: Attempt) -> None:
    """Evict the version that a person named, with its parts. With `force`, a last copy goes too."""
    actor, force = attempt.job.user, attempt.job.args["force"]
    assert actor

    def safety_of(placement: Placement) -> Safety:
        if placement.is_ready:
            placement.cache.on_disk().check()
        if force or not placement.is_ready:
            return Safety.CERTAIN
        if safety := last_copies.check_safe_to_evict(attempt, placement):
            return safety
        raise Conflict("last_copy", f"{placement.version.ref} was not evicted. {placement.hold}")

    def evict() -> None:
        named = Placement.objects.get(id=attempt.job.args["placement"])
        copies = {each: (each.state, safety_of(each)) for each in _with_parts(named)}
        with accounting.finishing_on_cache(attempt, named.cache_id) as (job, cache):
            for placement, (seen, _) in copies.items():
                placement.refresh_from_db()
                if placement.state != seen:
                    raise Outdated
                _require_evictable(actor, placement, force=force)
                placement.pins.all().delete()
            ready, reason = [each for each in copies if each.is_ready], f"{actor.username} asked for it"
            lock_versions(each.version_id for each in ready)
            begin(cache, [Victim(each, copies[each][1], "asked", reason) for each in ready])
            ids = [each.id for each in copies]
            Placement.objects.filter(id__in=ids, state=Placement.State.FAILED).update(state=Placement.State.EVICTED)
            for placement in copies:
                kept_files.discard_all_of(cache, placement)
            finish_after(job, ids, {"ref": named.version.ref, "cache": cache.name, "state": "evicted"})

    accounting.retry_if_outdated(evict)


@prepared
def _idle_copies_beside(placement_id: int, versions: list[int], cache_id: int) -> QuerySet[Placement]:
    """Return the cache's other placements of these versions and their parts, except those that runs lease."""
    copies = Placement.objects.of_versions(versions).present().filter(cache=cache_id)
    idle = copies.exclude(id__in=RunInput.objects.leasing().values("placement"))
    return idle.exclude(id=placement_id).select_related("version__dataset__team", "job")


def drop_replaced_parts(cache: Cache, placement: Placement) -> None:
    """Evict the unleased parts that a new copy makes needless, and dismiss the fills that did not fit before it.

    The caller holds the cache's lock.
    """
    version = placement.version
    others = _idle_copies_beside(placement.id, [version.whole.id], cache.id)
    smaller = [
        each for each in others if each.is_ready and each.version.is_part and each.version.files <= version.files
    ]
    if smaller:
        lock_versions(each.version_id for each in smaller)
        begin(cache, [Victim(each, Safety.CERTAIN, "replaced", "a larger copy has its files") for each in smaller])
    for each in others:
        if each.state == Placement.State.FAILED and each.job and (each.job.error or {}).get("code") == "cache_full":
            Placement.objects.filter(id=each.id).update(state=Placement.State.EVICTED)
            kept_files.discard_all_of(cache, each)


def _with_parts(placement: Placement) -> list[Placement]:
    """Return the placement, and the other copies of its version on its cache."""
    others = Placement.objects.of_versions([placement.version.whole]).present().filter(cache=placement.cache_id)
    return [placement, *others.exclude(id=placement.id)]


def finish_after(job: Job, victims: list[int], result: dict[str, object]) -> None:
    """Save the job's result, and keep the job open until these placements and their kept files are deleted."""
    job.result = result
    job.save(update_fields=["result"])
    if victims:
        queue.add_steps(job, [queue.Step("await_evictions", {"placements": victims})])


def _require_evictable(actor: User, placement: Placement, *, force: bool) -> None:
    """Raise an error if the placement is filling, leased or pinned. `force` overrides leases and pins.

    Only an administrator may override a lease, and only an owner a pin.
    """
    ref, team = placement.version.ref, placement.version.dataset.team
    if placement.state in (Placement.State.QUEUED, Placement.State.FILLING):
        raise Conflict("in_use", f"{ref} is being cached. To stop that: warmset cancel {ref}")
    runs = RunInput.objects.leasing().filter(placement=placement).values("run").distinct().count()
    if runs and placement.is_ready and not (force and actor.is_admin):
        raise Conflict(
            "in_use",
            f"{ref} is leased by {count(runs, 'run')}. Wait, or have an administrator use --force. "
            f"See what holds it: warmset runs --leasing {ref}",
        )
    if pin := placement.pins.in_force().first():
        if not force:
            remedy = "Unpin it first, or use --force."
            if pin.rule:
                remedy = f"To evict it anyway, use --force. {pin.how_to_end(actor)}"
            raise Conflict("pinned", f"{ref} is {pin.summary}. {remedy}")
        actor.require_role(team, Role.OWNER, "evict a pinned version")
