"""Routes that warm versions, and report where they are cached."""

from dataclasses import dataclass
from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from hub import names
from hub.actions.caches import placements
from hub.actions.fills import dry_runs
from hub.api.base import Input, PageQuery, View, operation, optional, page_of
from hub.api.caches import MountSerializer
from hub.api.datasets import RefInput
from hub.api.jobs import FailureSerializer, JobSerializer, ProgressSerializer
from hub.api.paging import snapshot_page
from hub.api.seeds import SeedInput, SeedSerializer
from hub.models import Job, Mount, PackSet, Placement, Scope, Version
from hub.models.placements import PARTIAL
from hub.reads import seeds as seed_reports
from hub.reads.placements import detailed_placement

STATES = [*Placement.State.choices, (PARTIAL, "Partial")]
PACKS_STATES = [("waiting", "Waiting"), *PackSet.State.choices]


@dataclass(frozen=True)
class MountedPlacement:
    """A placement, with the mount through which one cluster reads it.

    `hit` is true if the placement was ready when the caller asked for it.
    """

    placement: Placement
    mount: Mount
    hit: bool = False
    withheld: bool = False  # The path is hidden, because the run is still waiting for another input.
    unread_seed: dict[str, Any] | None = None  # The seed that the caller named, if the placement had no need of it.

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
    def advice(self) -> str:
        if not self.placement.suggests_keep:
            return ""
        ref = self.placement.version.ref
        return (
            f"{ref} has many small files, and its source has now sent them more than once. Later fills are faster if "
            f"a member of its team saves it to the store: warmset keep {ref}"
        )

    @property
    def part(self) -> Version | None:
        return self.placement.version if self.placement.version.is_part else None

    @property
    def packs(self) -> dict[str, Any] | None:
        if not (packs := self.placement.packs):
            waiting = {"state": "waiting", "files": 0, "bytes": 0, "damaged": False}
            return waiting if self.placement.awaits_packs else None
        found = {name: getattr(packs, name) for name in ("state", "files", "bytes", "damaged", "error")}
        is_building = packs.state == PackSet.State.BUILDING
        return found | {"path": packs.path_on(self.mount), "progress": packs.job if is_building else None}

    @property
    def fill(self) -> Job | None:
        over = (Placement.State.READY, Placement.State.EVICTING, Placement.State.EVICTED)
        return None if self.placement.state in over else self.placement.job


class PinSerializer(serializers.Serializer):
    user = serializers.CharField(source="user.username")
    reason = serializers.CharField()
    until = serializers.DateTimeField(allow_null=True)


class CachedPartSerializer(serializers.Serializer):
    files = serializers.IntegerField(help_text="It has the rows below this. It is not settled while it is `queued`.")
    bytes = serializers.IntegerField()


class PacksSerializer(serializers.Serializer):
    state = serializers.ChoiceField(PACKS_STATES, help_text="`waiting` until the fill has ended.")
    path = serializers.CharField(allow_null=True, help_text="Null until they are ready, and if no file is small.")
    files = serializers.IntegerField(help_text="How many of the version's files they hold.")
    bytes = serializers.IntegerField(help_text="The space that they take, beside that of the plain files.")
    damaged = serializers.BooleanField()
    progress = ProgressSerializer(allow_null=True)
    error = FailureSerializer(allow_null=True)


class PlacementSerializer(serializers.Serializer):
    id = serializers.IntegerField(source="placement.id")
    ref = serializers.CharField(source="placement.version.ref")
    digest = serializers.CharField(source="placement.version.whole.digest")
    files = serializers.IntegerField(source="placement.version.whole.files")
    bytes = serializers.IntegerField(source="placement.version.whole.bytes")
    cache = serializers.CharField(source="placement.cache.name")
    cluster = serializers.CharField(source="mount.cluster.name")
    state = serializers.ChoiceField(STATES, source="placement.public_state")
    part = CachedPartSerializer(
        allow_null=True, help_text="Null, unless it is only the first files, for `cache_up_to`."
    )
    path = serializers.CharField(allow_null=True, help_text="On the cluster's nodes. Null until it is ready.")
    partial_path = serializers.CharField(
        allow_null=True,
        help_text="Holds the files that have arrived, each whole. Keep it open: it is renamed at the end.",
    )
    nfs_url = serializers.CharField(allow_null=True, help_text="For nfs-ls. Null also where the cache has no export.")
    fetched_bytes = serializers.IntegerField(help_text="Bytes fetched from sources. 0 if it was already ready.")
    kept_bytes = serializers.IntegerField(
        source="placement.kept_bytes", help_text="Bytes kept from failed fills, which a retry need not fetch."
    )
    cache_down = serializers.BooleanField(source="placement.cache.is_down", help_text="If so, it may not be readable.")
    cache_problem = serializers.CharField(source="placement.cache.why_down", help_text="Why it is down, if it is.")
    available = serializers.BooleanField(source="placement.is_available", help_text="Ready, on a cache that is up.")
    progress = ProgressSerializer(source="fill", allow_null=True)
    error = FailureSerializer(source="fill.error", allow_null=True)
    last_used_at = serializers.DateTimeField(source="placement.last_used_at")
    stale_at = serializers.DateTimeField(source="placement.stale_at", allow_null=True)
    pins = PinSerializer(source="placement.pins_in_force", many=True)
    last_copy = serializers.BooleanField(help_text="It is not evicted, because its source could not restore it.")
    hold = serializers.CharField(source="placement.hold", help_text="Why it is a last copy, and what to do.")
    advice = serializers.CharField(help_text="How to make later fills faster, or an empty text.")
    damaged = serializers.BooleanField(source="placement.damaged")
    packs = PacksSerializer(allow_null=True, help_text="Null unless they were asked for.")
    mount = MountSerializer()
    seed = serializers.SerializerMethodField(help_text="What its fill took from a seed folder. Null if it had none.")

    @extend_schema_field(SeedSerializer(allow_null=True))
    def get_seed(self, seen: MountedPlacement) -> dict[str, Any] | None:
        job, viewer = seen.placement.job, self.context.get("actor")
        is_gone = seen.placement.state in (Placement.State.EVICTING, Placement.State.EVICTED)
        if seen.hit or is_gone or not (job and viewer):
            return seen.unread_seed
        return seed_reports.of_fill(job, viewer)


class ListedPlacementSerializer(PlacementSerializer):
    may_go_early = serializers.CharField(
        source="placement.may_go_early", help_text="Why it may be evicted before `stale_at`, or an empty text."
    )


class WhereInput(Input):
    cluster = optional(help_text="May be left out if there is only one, or with `cache`.")
    cache = optional()


class PlacementInput(RefInput, WhereInput):
    pass


class WarmInput(PlacementInput, SeedInput):
    packed = serializers.BooleanField(required=False, help_text="Also keep its small files as packs.")


class ReplicasInput(RefInput):
    cluster = optional()
    copies = serializers.IntegerField(min_value=1, max_value=100)


class ReplicasSerializer(serializers.Serializer):
    placements = PlacementSerializer(many=True)


class PlacementsQuery(PageQuery, WhereInput):
    pass


class Placements(View):
    @operation("list_placements", query=PlacementsQuery, reply=page_of(ListedPlacementSerializer))
    def get(self, cluster: str = "", cache: str = "", **paging: int) -> Any:
        """List the placements that are not evicted, most recently used first."""
        listed = Placement.objects.visible_to(self.actor).present().on(self.actor, cluster, cache)

        def seen(ids: list[int]) -> dict[int, MountedPlacement]:
            return {
                found.id: MountedPlacement(found, found.mount_for()) for found in listed.filter(id__in=ids).detailed()
            }

        return snapshot_page(listed.values_list("id", flat=True), seen, **paging)

    @operation("warm", body=WarmInput, reply=PlacementSerializer, scope=Scope.RUN)
    def post(self, **fields: Any) -> MountedPlacement:
        """Cache a version for a cluster.

        Poll until its `state` is `ready` or `failed`. The reply is 409 if the version can never fit. With `move`,
        poll on until `seed.done` is true, and with `packed`, until `packs.state` is `ready` or `failed`.
        """
        placement, mount = placements.warm(self.actor, **fields)
        if fields.get("seed") and placement.is_ready:
            folder, job = names.parse_folder(fields["seed"]), placement.job
            if job and job.seed and job.seed["folder"] == folder and not job.finished_at:  # It is still being cleared.
                return MountedPlacement(placement, mount)
            return MountedPlacement(placement, mount, hit=True, unread_seed=seed_reports.unread(folder, "ready"))
        return MountedPlacement(placement, mount, hit=placement.is_ready)


class Replicas(View):
    @operation("replicate", body=ReplicasInput, reply=ReplicasSerializer, scope=Scope.RUN)
    def post(self, **fields: Any) -> Any:
        """Warm a version on several caches of one cluster. New runs are spread over the healthy ones."""
        return {
            "placements": [
                MountedPlacement(p, mount, hit=p.is_ready) for p, mount in placements.replicate(self.actor, **fields)
            ]
        }


class OnePlacement(View):
    @operation("get_placement", reply=PlacementSerializer)
    def get(self, id: int) -> MountedPlacement:
        """Get a placement, with the progress of its fill."""
        placement = detailed_placement(self.actor, id)
        return MountedPlacement(placement, placement.mount_for())


class Paths(View):
    @operation("get_path", body=PlacementInput, reply=PlacementSerializer, repeatable=True, scope=Scope.RUN)
    def post(self, **fields: str) -> MountedPlacement:
        """Get the folder of a ready version. This counts as a use. The reply is 409 if the version is not ready."""
        return MountedPlacement(*placements.touch(self.actor, **fields), hit=True)


class Preview(View):
    @operation("preview_warm", body=WarmInput, reply=JobSerializer, status=202, scope=Scope.RUN)
    def post(self, **fields: Any) -> Job:
        """Start a dry run of a warm.

        The job's result has `to_fetch_bytes`, `verdict`, `obstacle`, `evict`, `keep`, `seed` and `packs_bytes`.
        """
        return dry_runs.start_preview(self.actor, **fields)


class Cancel(View):
    @operation("cancel_fill", body=PlacementInput, reply=PlacementSerializer)
    def post(self, **fields: str) -> MountedPlacement:
        """Cancel a fill.

        When its workers have stopped, the placement becomes `failed` with the code `cancelled`. The files that were
        already fetched are kept.
        """
        placement = placements.cancel(self.actor, **fields)
        return MountedPlacement(placement, placement.mount_for())
