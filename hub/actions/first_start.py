"""What `warmset-server up` sets up, so that a new install can be used at once."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from django.db import transaction
from django.db.models import Q

from caching.nfs.address import NfsAddress
from hub.actions.access import people
from hub.actions.caches import caches, exports
from hub.models import Cache, Cluster, Role, Team, User

LOCAL = "local"
_LOOPBACK = ("127.0.0.1/32", "::1/128")


@transaction.atomic
def ensure_defaults(home: Path, own_addresses: Sequence[str] = (), *, with_cache: bool = True) -> User | None:
    """On the first start, create the administrator `admin`, a team, a cluster and a cache.

    At first, this machine is the cluster's only node. Returns `admin` for as long as that is an administrator. Any
    other administrator is a real person, in whose name the server must not act.
    """
    if User.objects.exists():
        return User.objects.filter(username="admin", is_admin=True, deleted_at=None).first()
    admin = people.create_user("admin", is_admin=True)
    team, cluster = Team.objects.create(name="default"), Cluster.objects.create(name=LOCAL)
    admin.memberships.create(team=team, role=Role.OWNER)
    team.grants.create(cluster=cluster, nodes=list(dict.fromkeys([*_LOOPBACK, *own_addresses])))
    if with_cache:
        capacity = shutil.disk_usage(home / "cache" if (home / "cache").is_dir() else home).free // 2
        cache = Cache.objects.create(name=LOCAL, root=str(home / "cache"), managed=True, capacity_bytes=capacity)
        cache.mounts.create(cluster=cluster, folder=str(cache.on_disk().export))
    return admin


def open_local_cache(home: Path) -> Cache | None:
    """Prepare and return the cache in the home folder. If that folder was moved, update the cache's paths."""
    cache = Cache.objects.active().filter(Q(managed=True) | Q(root=str(home / "cache")), name=LOCAL).first()
    if cache and not Path(cache.root).exists() and (home / "cache").is_dir():
        old_export, cache.root = cache.on_disk().export, str(home / "cache")
        cache.save(update_fields=["root"])
        cache.mounts.filter(folder=str(old_export)).update(folder=str(cache.on_disk().export))
    if cache:
        caches.prepare(cache)
    return cache


def record_export(cache: Cache, address: NfsAddress, *, by: str, worker_host: str = "") -> None:
    """Record that warmset's own NFS server exports the cache at this address."""
    cache.mounts.update(nfs=str(address), worker_host=worker_host)
    cache.mounts.filter(nfs_version="3").update(nfs_version="")
    Cache.objects.filter(id=cache.id).update(managed=True, served_by=by)
    exports.apply_all(cache.id)  # Reopens the folders that were closed while it was an external cache.


def forget_own_export(cache: Cache) -> None:
    """Clear the NFS address if `up` served it, for when `up` starts without NFS. Any other address stays."""
    if cache.served_by == "up":
        cache.mounts.update(nfs="")
