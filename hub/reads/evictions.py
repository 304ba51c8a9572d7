"""A cache's rows as the planner's input, and its plan in words."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from caching import planner
from caching.planner import Decision, Need, Plan, Policy, Resident
from caching.units import count, format_size
from hub.models import Cache, Dataset, Pin, Placement, RunInput

_NAMED = 8


@dataclass(frozen=True)
class Outlook:
    cache: Cache
    placements: dict[int, Placement]
    plan: Plan

    def described(self, nameable: QuerySet[Dataset] | None = None) -> dict[str, Any]:
        """Placements of other datasets are listed without a name, and without who holds them."""
        there = self.cache.placements.holding().values("version__dataset")
        named = None if nameable is None else set(nameable.filter(id__in=there).values_list("id", flat=True))

        def row(decision: Decision) -> dict[str, Any]:
            version = self.placements[decision.id].version
            visible = named is None or version.dataset_id in named
            return {
                "ref": version.ref if visible else None,
                "cause": decision.cause,
                "reason": decision.reason if visible else "another team's",
                "frees_bytes": decision.frees,
            }

        evict, keep = list(map(row, self.plan.evict)), list(map(row, self.plan.keep))
        return {
            "cache": self.cache.name,
            "evict": evict,
            "keep": keep,
            "frees_bytes": sum(r["frees_bytes"] for r in evict),
        }

    def obstacle(self, placement: Placement, need: Need) -> str:
        """Why a fill must wait, or can never start."""
        plan, cache, team = self.plan, self.cache.name, placement.version.dataset.team
        if plan.limit == "quota":
            limit = f"the quota of team {team.name} on cache {cache} is {format_size(quotas_of(self.cache)[team.id])}"
            remedy = f"warmset cache quota {cache} {team.name} SIZE"
        else:
            limit = f"cache {cache} holds {format_size(self.cache.capacity_bytes)}"
            remedy = f"warmset cache set {cache} --capacity SIZE"
        if plan.verdict == "never":
            alone = plan.least <= need.unknown + sum(share.bytes for share in need.split.values())
            needs = f"needs {format_size(plan.least)}" + ("" if alone else " together with its run's other inputs")
            return f"{placement.version.ref} {needs}, but {limit}. Cache less, or raise that: {remedy}"
        held = [
            row for row in self.described(placement.version.dataset.may_name())["keep"] if row["cause"] != "not_needed"
        ]
        names = [f"{row['ref']} ({row['reason']})" for row in held if row["ref"]][:_NAMED]
        names += (
            [f"{len(held) - len(names)} more" if names else count(len(held), "other version")]
            if len(held) > len(names)
            else []
        )
        return (
            f"Waiting for room: {placement.version.ref} lacks {format_size(plan.short)}, since {limit}.\n"
            f"In use: {', '.join(names)}.\nIt starts by itself when room appears. To raise the limit: {remedy}"
        )


def outlook(cache: Cache, need: Need | None = None) -> Outlook:
    now = timezone.now()
    placements = {p.id: p for p in cache.placements.holding().select_related("version__dataset__team", "job")}
    pins = Pin.objects.in_force().filter(placement__cache=cache).select_related("user")
    pinned = {pin.placement_id: pin.summary for pin in pins}
    started: dict[int, set[int]] = {}
    waiting: dict[int, set[int]] = {}
    for placement_id, run_id, ready_at in leases_on(cache).values_list("placement", "run", "ready_at"):
        (started if ready_at else waiting).setdefault(placement_id, set()).add(run_id)
    residents = [
        Resident(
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
            last_copy=bool(p.held_until and p.held_until > now),
        )
        for p in placements.values()
    ]
    return Outlook(cache, placements, planner.plan(cache.ledger(), residents, policy_of(cache), now, need))


def leases_on(cache: Cache) -> QuerySet[RunInput]:
    return RunInput.objects.leasing().filter(placement__cache=cache)


def quotas_of(cache: Cache) -> dict[int, int]:
    return dict(cache.quotas.values_list("team", "bytes"))


def policy_of(cache: Cache) -> Policy:
    return Policy(
        capacity=cache.capacity_bytes,
        stale_after=timedelta(seconds=cache.stale_after_seconds),
        grace=timedelta(seconds=cache.grace_in_force),
        high=cache.high_watermark / 100,
        low=cache.low_watermark / 100,
        quotas=quotas_of(cache),
        draining=cache.draining,
    )
