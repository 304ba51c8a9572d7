"""Building the eviction planner's input from a cache's rows, and describing its plan in words."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db.models import F, QuerySet, Sum
from django.utils import timezone

from caching.eviction import forecast, planner
from caching.eviction.forecast import Forecast
from caching.eviction.planner import CachedItem, Decision, Plan, Policy, SpaceRequest
from caching.units import count, format_size
from caching.volume.space import DEFAULT_BLOCK_SIZE, Space
from hub.models import Cache, Dataset, KeptFiles, PackSet, Pin, Placement, RunInput, Team, Version

ONLY_ITS_PART = "only its cached part; "
_MAX_NAMED = 8


@dataclass(frozen=True)
class EvictionPlan:
    cache: Cache
    placements: dict[int, Placement]
    kept: dict[int, KeptFiles]  # By `KeptFiles.holder`.
    plan: Plan
    need: SpaceRequest | None = None
    inputs: object = None  # What the plan was made from, other than the time.
    following: Forecast = field(default_factory=Forecast)  # Only if it was asked for.

    def victims(self) -> Iterator[tuple[Placement, Decision]]:
        """Yield each ready placement that the plan evicts, with the planner's decision."""
        return ((self.placements[d.id], d) for d in self.plan.evict if d.id in self.placements)

    def described(self, nameable: QuerySet[Dataset] | None = None) -> dict[str, Any]:
        """Return the plan as JSON. If `nameable` is given, hide the names and reasons of all other datasets."""
        there = self.cache.placements.present().values("version__dataset")
        named = None if nameable is None else set(nameable.filter(id__in=there).values_list("id", flat=True))

        def row(decision: Decision) -> dict[str, Any]:
            kept = self.kept.get(decision.id)
            version = (kept.placement if kept else self.placements[decision.id]).version
            reason = f"only the files kept from a failed fill; {decision.reason}" if kept else decision.reason
            reason = ONLY_ITS_PART * (version.is_part and not kept) + reason
            visible = named is None or version.dataset_id in named
            return {
                "ref": version.ref if visible else None,
                "cause": decision.cause,
                "reason": reason if visible else "another team's",
                "frees_bytes": decision.frees,
                "kept_files": bool(kept),
            }

        evict, times = list(map(row, self.plan.evict)), {d.id: at.isoformat() for at, d in self.following.later}
        present = self.placements.keys() | self.kept.keys()
        later = [row(d) | {"at": times[d.id]} for _, d in self.following.later if d.id in present]
        keep = [row(d) | {"until": times.get(d.id)} for d in self.plan.keep if d.id in self.placements]
        return {
            "cache": self.cache.name,
            "evict": evict,
            "keep": keep,
            "frees_bytes": sum(r["frees_bytes"] for r in evict),
            "later": later,
            "later_frees_bytes": sum(r["frees_bytes"] for r in later),
            "over_bytes": self.following.over_bytes,
        }

    def obstacle(self, placement: Placement, need: SpaceRequest) -> str:
        """Explain why a fill must wait, or can never start."""
        plan = self.plan
        limit, remedy = describe_limit(self.cache, placement.version.dataset.team, plan.limit)
        if plan.verdict == "never":
            alone = plan.needed_bytes <= need.unknown + need.split.total.bytes
            needs = format_size(plan.needed_bytes) + ("" if alone else " together with its run's other inputs")
            return _too_large(placement.version, needs, limit, remedy)
        held = [
            row
            for row in self.described(placement.version.dataset.nameable_datasets())["keep"]
            if row["cause"] != "not_needed"
        ]
        names = [f"{row['ref']} ({row['reason']})" for row in held if row["ref"]][:_MAX_NAMED]
        names += (
            [f"{len(held) - len(names)} more" if names else count(len(held), "other version")]
            if len(held) > len(names)
            else []
        )
        why = " `warmset status` says why a last copy is held." * any(row["cause"] == "last_copy" for row in held)
        packs = PackSet.objects.filter(placement__cache=self.cache, placement__state=Placement.State.READY)
        if size := packs.aggregate(total=Sum("bytes", default=0))["total"]:
            why += f" Packs take {format_size(size)}. They make way for a run, or go with `warmset evict REF --packs`."
        return (
            f"Waiting for room: {placement.version.ref} lacks {format_size(plan.missing_bytes)}, since {limit}.\n"
            f"In use: {', '.join(names)}.{why}\nIt starts by itself when room appears. To raise the limit: {remedy}"
        )


def why_it_never_fits(version: Version, cache: Cache) -> str:
    """Explain why the version cannot fit even on an empty cache, judging by the database alone.

    The text is empty if it may fit. The fill's admission then decides.
    """
    team, least = version.dataset.team, version.least_space if cache.block_bytes >= DEFAULT_BLOCK_SIZE else None
    limits = {"quota": quotas_of(cache).get(team.id), "capacity": cache.capacity_bytes}
    exceeded = {
        name: size for name, size in limits.items() if size is not None and size < max(least or 0, version.bytes)
    }
    if exceeded and version.unhashed:
        # Count unhashed files as distinct, unless another placement on the cache could show that some are equal.
        others = cache.placements.present().filter(version__dataset__team=team).exclude(version=version, kept_bytes=0)
        if others.filter(version__least_space__lt=F("version__bytes")).exists():
            return ""
        if version.unhashed == version.files and not others.exists():
            least = max(least or 0, version.bytes)
    name = next((name for name, size in exceeded.items() if least and size < least), None)
    return _too_large(version, format_size(least), *describe_limit(cache, team, name)) if name and least else ""


def plan_without_evictions(cache: Cache, need: SpaceRequest) -> EvictionPlan | None:
    """Return an empty plan if the totals show that the fill fits. That spares reading every placement of the cache."""
    more = need.split.unshared.bytes + need.unknown
    if cache.used_bytes - cache.releasing_bytes + cache.reserved_bytes + more > cache.capacity_bytes:
        return None
    if (quota := quotas_of(cache).get(need.team)) is not None:
        fills = cache.placements.filter(state=Placement.State.FILLING, version__dataset__team=need.team)
        held = cache.shares.filter(team=need.team).aggregate(total=Sum("bytes", default=0))["total"]
        if held + fills.aggregate(total=Sum("reserved_bytes", default=0))["total"] + more > quota:
            return None
    return EvictionPlan(cache, {}, {}, Plan([], []), need)


def eviction_plan(
    cache: Cache,
    need: SpaceRequest | None = None,
    unheld: Collection[int] = (),
    earlier: EvictionPlan | None = None,
    *,
    quotas: Mapping[int, int] | None = None,
    look_ahead: bool = False,
    without_packs: Collection[PackSet] = (),
) -> EvictionPlan:
    """Plan the cache's evictions, making room for `need` if given. Ignore last-copy holds on the ids in `unheld`.

    The decisions of an `earlier` plan are reused if only the time has changed, since time protects nothing new.
    `quotas` stand in for the cache's own. `look_ahead` adds the evictions that will follow. A fill's plan then also has
    those that the watermarks cause at once, so it is for a dry run only. `without_packs` plans as if those were gone.
    """
    now = timezone.now()
    placements = {p.id: p for p in cache.placements.holding().select_related("version__dataset__team")}
    pins = Pin.objects.in_force().filter(placement__cache=cache).select_related("user")
    pinned = {pin.placement_id: pin.summary for pin in pins}
    started: dict[int, set[int]] = {}
    waiting: dict[int, set[int]] = {}
    for placement_id, run_id, ready_at in leases_on(cache).values_list("placement", "run", "ready_at"):
        (started if ready_at else waiting).setdefault(placement_id, set()).add(run_id)
    items = [
        CachedItem(
            id=p.id,
            team=p.version.dataset.team_id,
            last_used=p.last_used_at,
            quiet_since=p.idle_since,
            filling=not p.is_ready,
            reserved=p.reserved_bytes,
            runs=len(started.get(p.id, ())),
            waiting_runs=frozenset(waiting.get(p.id, ())),
            unused=p.last_used_at == p.ready_at,
            pin=pinned.get(p.id, ""),
            last_copy=bool(p.held_until and p.held_until > now) and p.id not in unheld,
        )
        for p in placements.values()
    ]
    kept_rows = cache.kept_files.filter(discarded=False).select_related("placement__version__dataset__team")
    kept = {each.holder: each for each in kept_rows}
    items += [CachedItem(name, k.team_id, k.created_at, k.created_at, kept_files=True) for name, k in kept.items()]
    policy = policy_of(cache) if quotas is None else replace(policy_of(cache), quotas=dict(quotas))
    inputs = cache.ledger_revision, items, policy, need
    if earlier and earlier.inputs == inputs:
        return EvictionPlan(cache, placements, kept, earlier.plan, need, inputs)
    ledger = [row.ledger for row in cache.shares.all()]
    for packs in without_packs:
        holder, freed = packs.placement_id, Space() - packs.space
        ledger = [group.plus([holder], freed) if holder in group.holders else group for group in ledger]
    plan = planner.plan(ledger, items, policy, now, need)
    following = forecast.after(plan, ledger, items, policy, now, need) if look_ahead else Forecast()
    if look_ahead and Cache.objects.filter(id=cache.id, stale_after_seconds__gt=cache.stale_after_seconds).exists():
        following = forecast.with_stale(following, plan, ledger, items, policy, now)
    if soon := {decision.id for decision in following.soon}:
        plan = replace(plan, evict=plan.evict + following.soon, keep=[d for d in plan.keep if d.id not in soon])
    return EvictionPlan(cache, placements, kept, plan, need, inputs, following)


def packs_in_the_way(cache: Cache, need: SpaceRequest) -> list[PackSet]:
    """Return packs without which a fill that finds no room would fit, or none if dropping them all would not help."""
    rows = PackSet.objects.filter(placement__cache=cache, placement__state=Placement.State.READY, bytes__gt=0)

    def fits_without(packs: list[PackSet]) -> bool:
        return eviction_plan(cache, need, without_packs=packs).plan.verdict == "fits"

    needed = list(rows.select_related("placement__version__dataset__team", "placement__cache").order_by("bytes"))
    if not needed or not fits_without(needed):
        return []
    for packs in list(needed):
        if fits_without(others := [each for each in needed if each != packs]):
            needed = others
    return needed


def leases_on(cache: Cache) -> QuerySet[RunInput]:
    return RunInput.objects.leasing().filter(placement__cache=cache)


def quotas_of(cache: Cache) -> dict[int, int]:
    return dict(cache.quotas.values_list("team", "bytes"))


def policy_of(cache: Cache) -> Policy:
    return Policy(
        capacity=cache.capacity_bytes,
        stale_after=timedelta(seconds=cache.stale_after_seconds),
        grace=timedelta(seconds=cache.effective_grace_seconds),
        high=cache.high_watermark / 100,
        low=cache.low_watermark / 100,
        quotas=quotas_of(cache),
        draining=cache.draining,
        kept_files_ttl=kept_files_lifetime(cache),
    )


def kept_files_lifetime(cache: Cache) -> timedelta:
    return timedelta(seconds=min(settings.WARMSET.kept_files_seconds, cache.stale_after_seconds))


def describe_limit(cache: Cache, team: Team, name: str | None) -> tuple[str, str]:
    """Return a description of the quota or the capacity, and the command that raises it."""
    if name == "quota":
        limit = f"the quota of team {team.name} on cache {cache.name} is {format_size(quotas_of(cache)[team.id])}"
        return limit, f"warmset cache quota {cache.name} {team.name} SIZE"
    limit = f"cache {cache.name} holds {format_size(cache.capacity_bytes)}"
    return limit, f"warmset cache set {cache.name} --capacity SIZE"


def _too_large(version: Version, needs: str, limit: str, remedy: str) -> str:
    if version.is_part:
        return f"The part of {version.ref} needs {needs}, but {limit}. Lower `cache_up_to`, or raise that: {remedy}"
    return (
        f"{version.ref} needs {needs}, but {limit}. Cache less, or raise that: {remedy}\n"
        "A streaming reader can cache the part that fits, with `cache_up_to` (or --stream --cache-up-to SIZE)."
    )
