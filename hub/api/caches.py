from typing import Any

from rest_framework import serializers

from hub.actions import caches, markers
from hub.api.base import Input, NameInput, PageQuery, View, exact, operation, optional, page, page_of, text
from hub.api.jobs import JobSerializer
from hub.models import Cache, Cluster, Job, Mount, Scope, Team

_NFS_HELP = "Where ROOT/export is served: HOST:/PATH, or HOST:PORT:/PATH."
_TRUSTED_HELP = "Anybody on the nodes of this external cache may read private datasets that have no group."
_MOUNT_HELP = "Where nodes mount that. The default is ROOT/export."


class ClusterSerializer(serializers.Serializer):
    name = serializers.CharField()


class MountSerializer(serializers.Serializer):
    cluster = serializers.CharField(source="cluster.name")
    folder = serializers.CharField(help_text="On the cluster's nodes.")
    nfs = serializers.SerializerMethodField()
    command = serializers.CharField(allow_null=True, help_text="Mounts it on a node.")
    fstab = serializers.CharField(allow_null=True)
    server = serializers.CharField(source="address.host", allow_null=True)
    export = serializers.CharField(source="address.path", allow_null=True)
    options = serializers.CharField(source="address.options", allow_null=True, help_text="For mounting it.")
    cache_id = serializers.SerializerMethodField(help_text="The `id` in FOLDER/.warmset-cache, once that is written.")

    def get_nfs(self, mount: Mount) -> str | None:
        return mount.nfs or None

    def get_cache_id(self, mount: Mount) -> str | None:
        return str(mount.cache.uid) if mount.cache.prepared else None


class CacheSerializer(serializers.Serializer):
    name = serializers.CharField()
    managed = serializers.BooleanField()
    external = serializers.BooleanField(source="is_external", help_text="Something other than warmset exports it.")
    trusted = serializers.BooleanField(help_text=_TRUSTED_HELP)
    capacity_bytes = serializers.IntegerField()
    used_bytes = serializers.IntegerField(help_text="In whole blocks, with shared files counted once.")
    reserved_bytes = serializers.IntegerField(help_text="Promised to fills under way.")
    kept_bytes = serializers.IntegerField(help_text="The part of `used_bytes` that only failed fills have kept.")
    stale_after_seconds = serializers.IntegerField()
    grace_seconds = serializers.IntegerField(source="grace_in_force")
    high_watermark = serializers.IntegerField(help_text="In per cent of the capacity.")
    low_watermark = serializers.IntegerField()
    last_copy = serializers.ChoiceField(Cache.LastCopy.choices)
    draining = serializers.BooleanField()
    sees_reads = serializers.BooleanField(help_text="Whether reads with no client count as use here.")
    health = serializers.ChoiceField(Cache.Health.choices, source="current_health")
    health_detail = serializers.CharField(source="current_health_detail")
    checked_at = serializers.DateTimeField(allow_null=True)
    mounts = MountSerializer(many=True)


class NewCacheSerializer(serializers.Serializer):
    cache = CacheSerializer()
    job = JobSerializer(help_text="Prepares the root on a worker. If it fails, the cache is removed again.")


class CacheInput(Input):
    name = text()
    cluster = text()
    root = exact(1024, help_text="On the cache's workers.")  # type: ignore[assignment]
    capacity = text(help_text="Such as 500GB or 1.5 TiB.")
    nfs = optional(1024, help_text=_NFS_HELP)
    mount = optional(1024, help_text=_MOUNT_HELP)
    trusted = serializers.BooleanField(required=False, help_text=_TRUSTED_HELP)


class PolicyInput(Input):
    capacity = text(required=False)
    stale_after = text(required=False, help_text="A duration.")
    grace = text(required=False, help_text="A duration, or `auto`.")
    high_watermark = text(required=False, help_text="Such as 90%.")
    low_watermark = text(required=False)
    last_copy = serializers.ChoiceField(Cache.LastCopy.choices, required=False)
    draining = serializers.BooleanField(required=False, help_text="Take no new versions, and evict all that can go.")


class CacheChangeInput(PolicyInput):
    nfs = optional(1024, help_text=_NFS_HELP)
    mount = text(1024, required=False, help_text=_MOUNT_HELP)
    trusted = serializers.BooleanField(required=False, help_text=_TRUSTED_HELP)


class RemovalQuery(Input):
    force = serializers.BooleanField(default=False, help_text="Forget what it holds: its volume is lost for good.")


class QuotaInput(Input):
    team = text()
    size = text(help_text="Such as 2TB, or `none`.")


class QuotaSerializer(serializers.Serializer):
    team = serializers.CharField(source="team.name")
    bytes = serializers.IntegerField()


class Clusters(View):
    @operation("list_clusters", query=PageQuery, reply=page_of(ClusterSerializer))
    def get(self, **paging: int) -> Any:
        return page(Cluster.objects.visible_to(self.actor), **paging)

    @operation("add_cluster", body=NameInput, reply=ClusterSerializer, status=201, scope=Scope.ADMIN)
    def post(self, name: str) -> Cluster:
        return caches.add_cluster(self.actor, name)


class Caches(View):
    @operation("list_caches", query=PageQuery, reply=page_of(CacheSerializer))
    def get(self, **paging: int) -> Any:
        return page(Cache.objects.visible_to(self.actor).active().prefetch_related("mounts__cluster"), **paging)

    @operation("add_cache", body=CacheInput, reply=NewCacheSerializer, status=201, scope=Scope.ADMIN)
    def post(self, **fields: Any) -> Any:
        cache, job = caches.add_cache(self.actor, **fields)
        return {"cache": cache, "job": job}


class OneCache(View):
    @operation("get_cache", reply=CacheSerializer)
    def get(self, name: str) -> Cache:
        return Cache.objects.visible_to(self.actor).named(name)

    @operation("change_cache", body=CacheChangeInput, reply=CacheSerializer, scope=Scope.ADMIN)
    def patch(self, name: str, **fields: Any) -> Cache:
        return caches.change_cache(self.actor, name, **fields)

    @operation("remove_cache", query=RemovalQuery, status=204, scope=Scope.ADMIN)
    def delete(self, name: str, force: bool) -> None:
        """It must be empty: drain it first."""
        caches.remove_cache(self.actor, name, force=force)


class Quotas(View):
    @operation("list_quotas", query=PageQuery, reply=page_of(QuotaSerializer))
    def get(self, name: str, **paging: int) -> Any:
        quotas = (
            Cache.objects.visible_to(self.actor).named(name).quotas.filter(team__in=Team.objects.visible_to(self.actor))
        )
        return page(quotas.select_related("team").order_by("team__name"), **paging)

    @operation("set_quota", body=QuotaInput, status=204, scope=Scope.ADMIN)
    def post(self, name: str, team: str, size: str) -> None:
        caches.set_quota(self.actor, name, team, size)


class Check(View):
    @operation("check_cache", reply=JobSerializer, status=202, scope=Scope.ADMIN)
    def post(self, name: str) -> Job:
        """Read the cache's marker file now, from its disk and over NFS. The outcome is the cache's `health`."""
        return caches.start_check(self.actor, name)


class Marker(View):
    @operation("restore_cache_marker", reply=JobSerializer, status=202, scope=Scope.ADMIN)
    def post(self, name: str) -> Job:
        """Write a lost marker file again. The job fails unless a worker finds the cache's own files on the volume."""
        return markers.start_restore(self.actor, name)
