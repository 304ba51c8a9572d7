"""Routes that evict, verify or keep versions, and the history of evictions."""

from typing import Any

from rest_framework import serializers

from hub.actions.eviction import evictions, last_copies
from hub.actions.maintenance import cycle, verification
from hub.api.base import Input, PageQuery, View, operation, page, page_of
from hub.api.caches import PolicyInput, QuotaInput
from hub.api.datasets import RefInput
from hub.api.jobs import JobSerializer
from hub.api.placements import PlacementInput
from hub.models import Cache, Eviction, Job, Scope


class EvictionSerializer(serializers.Serializer):
    ref = serializers.CharField(source="placement.version.ref")
    cause = serializers.CharField(help_text="stale, pressure, room, quota, drain, asked or deleted.")
    reason = serializers.CharField()
    freed_bytes = serializers.IntegerField()
    created_at = serializers.DateTimeField()


class EvictInput(PlacementInput):
    force = serializers.BooleanField(
        required=False, help_text="Evict even a last copy or a pin. Administrators can also override a lease."
    )
    packs = serializers.BooleanField(required=False, help_text="Remove only its packs, and keep the plain folder.")


class VerifyInput(PlacementInput):
    repair = serializers.BooleanField(required=False)


class PruneInput(Input):
    dry_run = serializers.BooleanField(required=False)
    policy = PolicyInput(required=False, help_text="Changes to try out in a dry run.")
    quota = QuotaInput(required=False, help_text="A quota to try out in a dry run.")


class Evict(View):
    @operation("evict", body=EvictInput, reply=JobSerializer, status=202)
    def post(self, packs: bool = False, force: bool = False, **fields: Any) -> Job:
        """Start a job that removes a version from a cache."""
        if packs:
            return evictions.start_evict_packs(self.actor, **fields)
        return evictions.start_evict(self.actor, force=force, **fields)


class Verify(View):
    @operation("verify", body=VerifyInput, reply=JobSerializer, status=202)
    def post(self, **fields: Any) -> Job:
        """Start a job that hashes the cached files.

        Its result lists the paths that are `damaged` and `repaired`, and counts `damaged_packs` and `repaired_packs`.
        """
        return verification.start_verify(self.actor, **fields)


class Keep(View):
    @operation("keep", body=RefInput, reply=JobSerializer, status=202)
    def post(self, ref: str) -> Job:
        """Copy a version into the store, so that it no longer needs its source.

        It is read from a cache if one has it.
        """
        return last_copies.start_keep(self.actor, ref)


class Prune(View):
    @operation("prune_cache", body=PruneInput, reply=JobSerializer, status=202, scope=Scope.ADMIN)
    def post(self, name: str, **fields: Any) -> Job:
        """Apply a cache's eviction policy now.

        The job's result lists placements under `evict` and `keep`, each with a reason. `later` lists those that go
        when their grace ends, each with that time as `at`.
        """
        return cycle.start_prune(self.actor, name, **fields)


class History(View):
    @operation("list_evictions", query=PageQuery, reply=page_of(EvictionSerializer))
    def get(self, name: str, **paging: int) -> Any:
        """List a cache's evictions, newest first."""
        rows = Eviction.objects.visible_to(self.actor).filter(
            placement__cache=Cache.objects.visible_to(self.actor).named(name)
        )
        return page(rows.select_related("placement__version__dataset__team"), **paging)
