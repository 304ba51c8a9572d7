"""Routes for clusters, caches and quotas."""

from typing import Any

from rest_framework import serializers

from caching.nfs.address import VERSIONS
from hub.actions.caches import caches, markers
from hub.api.base import Input, NameInput, PageQuery, View, exact, operation, optional, page, page_of, text
from hub.api.jobs import JobSerializer
from hub.models import Cache, Cluster, Job, Mount, Scope, Team

_NFS_HELP = "Where ROOT/export is served: HOST:/PATH, or HOST:PORT:/PATH."
_TRUSTED_HELP = "Anybody on the nodes of this external cache may read private datasets that have no group."
_MOUNT_HELP = "The folder on which nodes mount the export. The default is ROOT/export."


class ClusterSerializer(serializers.Serializer):
    name = serializers.CharField()


class MountSerializer(serializers.Serializer):
    cluster = serializers.CharField(source="cluster.name")
    folder = serializers.CharField(help_text="The mount point on the cluster's nodes.")
    nfs = serializers.SerializerMethodField()
    command = serializers.CharField(allow_null=True, help_text="The command that mounts it on a node.")
    fstab = serializers.CharField(allow_null=True)
    server = serializers.CharField(source="address.host", allow_null=True)
    export = serializers.CharField(source="address.path", allow_null=True)
    options = serializers.CharField(source="address.options", allow_null=True, help_text="The NFS mount options.")
    nfs_version = serializers.CharField(help_text="Empty for the newest version of NFS 4 that a node speaks.")
    nfs_options = serializers.CharField(help_text="Those of `options` that an administrator has added.")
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
    reserved_bytes = serializers.IntegerField(help_text="Reserved for running fills.")
    kept_bytes = serializers.IntegerField(
        help_text="The part of `used_bytes` that holds only files kept from failed fills."
    )
    free_bytes = serializers.IntegerField(help_text="What both the capacity and the disk leave for new fills.")
    disk_bytes = serializers.IntegerField(allow_null=True, help_text="The size of its file system. Null if unknown.")
    disk_free_bytes = serializers.IntegerField(allow_null=True)
    disk_inodes = serializers.IntegerField(allow_null=True, help_text="Null if unknown, as on btrfs.")
    disk_free_inodes = serializers.IntegerField(allow_null=True)
    disk_measured_at = serializers.DateTimeField(allow_null=True)
    overcommitted_bytes = serializers.IntegerField(help_text="The part of the capacity that the disk has no room for.")
    capacity_warning = serializers.CharField(help_text="Says so in words, or is empty.")
    stale_after_seconds = serializers.IntegerField()
    grace_seconds = serializers.IntegerField(source="effective_grace_seconds")
    high_watermark = serializers.IntegerField(help_text="In per cent of the capacity.")
    low_watermark = serializers.IntegerField()
    last_copy = serializers.ChoiceField(Cache.LastCopy.choices)
    draining = serializers.BooleanField()
    sees_reads = serializers.BooleanField(help_text="Whether reads that bypass the client count as use.")
    health = serializers.ChoiceField(Cache.Health.choices, source="current_health")
    health_detail = serializers.CharField(source="current_health_detail")
    checked_at = serializers.DateTimeField(allow_null=True)
    mounts = MountSerializer(many=True)


class NewCacheSerializer(serializers.Serializer):
    cache = CacheSerializer()
    job = JobSerializer(help_text="Prepares the root on a worker. If it fails, the cache is removed again.")


class NfsInput(Input):
    nfs_version = optional(8, help_text=f"For the mount commands: {', '.join(VERSIONS)}.")
    nfs_options = optional(500, help_text="More mount options, such as `nconnect=8`.")


class CacheInput(NfsInput):
    name = text()
    cluster = text()
    root = exact(1024, help_text="The cache's folder on its workers.")  # type: ignore[assignment]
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


class CacheChangeInput(PolicyInput, NfsInput):
    nfs = optional(1024, help_text=_NFS_HELP)
    mount = text(1024, required=False, help_text=_MOUNT_HELP)
    trusted = serializers.BooleanField(required=False, help_text=_TRUSTED_HELP)


class RemovalQuery(Input):
    force = serializers.BooleanField(default=False, help_text="Remove it with its contents, if its volume is lost.")


class QuotaInput(Input):
    team = text()
    size = text(help_text="Such as 2TB, or `none`.")


class QuotaSerializer(serializers.Serializer):
    team = serializers.CharField(source="team.name")
    bytes = serializers.IntegerField()


class Clusters(View):
    @operation("list_clusters", query=PageQuery, reply=page_of(ClusterSerializer))
    def get(self, **paging: int) -> Any:
        """List the clusters that you may use."""
        return page(Cluster.objects.visible_to(self.actor), **paging)

    @operation("add_cluster", body=NameInput, reply=ClusterSerializer, status=201, scope=Scope.ADMIN)
    def post(self, name: str) -> Cluster:
        """Add a cluster."""
        return caches.add_cluster(self.actor, name)


class Caches(View):
    @operation("list_caches", query=PageQuery, reply=page_of(CacheSerializer))
    def get(self, **paging: int) -> Any:
        """List the caches that you may use."""
        return page(Cache.objects.visible_to(self.actor).active().prefetch_related("mounts__cluster"), **paging)

    @operation("add_cache", body=CacheInput, reply=NewCacheSerializer, status=201, scope=Scope.ADMIN)
    def post(self, **fields: Any) -> Any:
        """Add a cache to a cluster, and start the job that prepares its root folder."""
        cache, job = caches.add_cache(self.actor, **fields)
        return {"cache": cache, "job": job}


class OneCache(View):
    @operation("get_cache", reply=CacheSerializer)
    def get(self, name: str) -> Cache:
        """Get a cache, with its policy, space, health and mounts."""
        return Cache.objects.visible_to(self.actor).named(name)

    @operation("change_cache", body=CacheChangeInput, reply=CacheSerializer, scope=Scope.ADMIN)
    def patch(self, name: str, **fields: Any) -> Cache:
        """Change a cache's policy or its export."""
        return caches.change_cache(self.actor, name, **fields)

    @operation("remove_cache", query=RemovalQuery, status=204, scope=Scope.ADMIN)
    def delete(self, name: str, force: bool) -> None:
        """Remove a cache. It must be empty, so drain it first."""
        caches.remove_cache(self.actor, name, force=force)


class Quotas(View):
    @operation("list_quotas", query=PageQuery, reply=page_of(QuotaSerializer))
    def get(self, name: str, **paging: int) -> Any:
        """List the teams' quotas on a cache."""
        quotas = (
            Cache.objects.visible_to(self.actor).named(name).quotas.filter(team__in=Team.objects.visible_to(self.actor))
        )
        return page(quotas.select_related("team").order_by("team__name"), **paging)

    @operation("set_quota", body=QuotaInput, status=204, scope=Scope.ADMIN)
    def post(self, name: str, team: str, size: str) -> None:
        """Set or remove a team's quota on a cache."""
        caches.set_quota(self.actor, name, team, size)


class Check(View):
    @operation("check_cache", reply=JobSerializer, status=202, scope=Scope.ADMIN)
    def post(self, name: str) -> Job:
        """Check a cache now, by reading its marker file from the disk and over NFS.

        This updates the cache's `health`.
        """
        return caches.start_check(self.actor, name)


class Marker(View):
    @operation("restore_cache_marker", reply=JobSerializer, status=202, scope=Scope.ADMIN)
    def post(self, name: str) -> Job:
        """Write a lost marker file again. The job fails unless a worker finds the cache's own files on the volume."""
        return markers.start_restore(self.actor, name)
