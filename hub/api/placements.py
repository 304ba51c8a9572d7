from dataclasses import dataclass
from typing import Any

from rest_framework import serializers

from hub.actions import dry_runs, placements
from hub.api.base import Input, PageQuery, View, operation, optional, page_of
from hub.api.caches import MountSerializer
from hub.api.datasets import RefInput
from hub.api.jobs import FailureSerializer, JobSerializer, ProgressSerializer
from hub.api.paging import moving_page
from hub.errors import NotFound
from hub.models import Job, Mount, Placement, Scope


@dataclass(frozen=True)
class Seen:
    """A placement as one cluster sees it. `hit` says that it was ready when the caller asked for it."""

    placement: Placement
    mount: Mount
    hit: bool = False
    withheld: bool = False  # Its run still waits for another input.

    @property
    def path(self) -> str | None:
        return None if self.withheld else self.placement.path_on(self.mount)

    @property
    def partial_path(self) -> str | None:
        return self.placement.partial_path_on(self.mount)

    @property
    def nfs_url(self) -> str | None:
        return None if self.withheld else self.placement.nfs_url_on(self.mount)

    @property
    def fetched_bytes(self) -> int:
        return self.placement.job.fetched_bytes if self.placement.job and not self.hit else 0

    @property
    def last_copy(self) -> bool:
        return bool(self.placement.hold)

    @property
    def fill(self) -> Job | None:
        over = (Placement.State.READY, Placement.State.EVICTING, Placement.State.EVICTED)
        return None if self.placement.state in over else self.placement.job


class PinSerializer(serializers.Serializer):
    user = serializers.CharField(source="user.username")
    reason = serializers.CharField()
    until = serializers.DateTimeField(allow_null=True)


class PlacementSerializer(serializers.Serializer):
    id = serializers.IntegerField(source="placement.id")
    ref = serializers.CharField(source="placement.version.ref")
    digest = serializers.CharField(source="placement.version.digest")
    files = serializers.IntegerField(source="placement.version.files")
    bytes = serializers.IntegerField(source="placement.version.bytes")
    cache = serializers.CharField(source="placement.cache.name")
    cluster = serializers.CharField(source="mount.cluster.name")
    state = serializers.ChoiceField(Placement.State.choices, source="placement.state")
    path = serializers.CharField(allow_null=True, help_text="On the cluster's nodes. Null until it is ready.")
    partial_path = serializers.CharField(
        allow_null=True,
        help_text="Holds the files that have arrived, each whole. Keep it open: it is renamed at the end.",
    )
    nfs_url = serializers.CharField(allow_null=True, help_text="For nfs-ls. Null also where the cache has no export.")
    fetched_bytes = serializers.IntegerField(help_text="What sources sent for it. 0 if it was ready when asked for.")
    kept_bytes = serializers.IntegerField(
        source="placement.kept_bytes", help_text="What failed fills have kept of it, which a new one does not fetch."
    )
    cache_down = serializers.BooleanField(source="placement.cache.is_down", help_text="If so, it may not be readable.")
    progress = ProgressSerializer(source="fill", allow_null=True)
    error = FailureSerializer(source="fill.error", allow_null=True)
    last_used_at = serializers.DateTimeField(source="placement.last_used_at")
    stale_at = serializers.DateTimeField(source="placement.stale_at", allow_null=True)
    pins = PinSerializer(source="placement.pins_in_force", many=True)
    last_copy = serializers.BooleanField(help_text="It is held, since its source cannot rebuild it.")
    hold = serializers.CharField(source="placement.hold", help_text="Why, and what to do.")
    damaged = serializers.BooleanField(source="placement.damaged")
    mount = MountSerializer()


class WhereInput(Input):
    cluster = optional(help_text="May be left out if there is only one, or with `cache`.")
    cache = optional()


class PlacementInput(RefInput, WhereInput):
    pass


class ReplicasInput(RefInput):
    cluster = optional()
    copies = serializers.IntegerField(min_value=1, max_value=100)


class ReplicasSerializer(serializers.Serializer):
    placements = PlacementSerializer(many=True)


class PlacementsQuery(PageQuery, WhereInput):
    pass


class Placements(View):
    @operation("list_placements", query=PlacementsQuery, reply=page_of(PlacementSerializer))
    def get(self, cluster: str = "", cache: str = "", **paging: int) -> Any:
        """Those that are not evicted, last used first."""
        listed = Placement.objects.visible_to(self.actor).present().on(self.actor, cluster, cache)

        def seen(ids: list[int]) -> dict[int, Seen]:
            return {found.id: Seen(found, found.mount_for()) for found in listed.filter(id__in=ids).detailed()}

        return moving_page(listed.values_list("id", flat=True), seen, **paging)

    @operation("warm", body=PlacementInput, reply=PlacementSerializer, scope=Scope.RUN)
    def post(self, **fields: str) -> Seen:
        """Cache a version near a cluster. Ask again until it is ready or failed. 409 if it can never fit."""
        placement, mount = placements.warm(self.actor, **fields)
        return Seen(placement, mount, hit=placement.is_ready)


class Replicas(View):
    @operation("replicate", body=ReplicasInput, reply=ReplicasSerializer, scope=Scope.RUN)
    def post(self, **fields: Any) -> Any:
        """Warm a version on several caches of one cluster. New runs are spread over the healthy ones."""
        return {
            "placements": [Seen(p, mount, hit=p.is_ready) for p, mount in placements.replicate(self.actor, **fields)]
        }


class OnePlacement(View):
    @operation("get_placement", reply=PlacementSerializer)
    def get(self, id: int) -> Seen:
        if placement := Placement.objects.visible_to(self.actor).detailed().filter(id=id).first():
            return Seen(placement, placement.mount_for())
        raise NotFound(f"There is no placement {id}. See them with `warmset status`.")


class Paths(View):
    @operation("get_path", body=PlacementInput, reply=PlacementSerializer, repeatable=True, scope=Scope.RUN)
    def post(self, **fields: str) -> Seen:
        """The folder of a ready version. It counts as use, and answers 409 if the version is not ready."""
        return Seen(*placements.touch(self.actor, **fields), hit=True)


class Preview(View):
    @operation("preview_warm", body=PlacementInput, reply=JobSerializer, status=202, scope=Scope.RUN)
    def post(self, **fields: str) -> Job:
        """What a warm would do. The job's result has `to_fetch_bytes`, `verdict`, `obstacle`, `evict` and `keep`."""
        return dry_runs.start_preview(self.actor, **fields)


class Cancel(View):
    @operation("cancel_fill", body=PlacementInput, reply=PlacementSerializer)
    def post(self, **fields: str) -> Seen:
        """It becomes `failed`, with the code `cancelled`, once its workers stop. What it has fetched is kept."""
        placement = placements.cancel(self.actor, **fields)
        return Seen(placement, placement.mount_for())
