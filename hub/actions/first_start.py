"""What `warmset-server up` sets up, so that a new install can be used at once."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from django.db import transaction
from django.db.models import Q

from caching.nfs.address import NfsAddress
from hub.actions import caches, gates, people
from hub.models import Cache, Cluster, Role, Team, User

LOCAL = "local"
_LOOPBACK = ("127.0.0.1/32", "::1/128")


@transaction.atomic
def ensure_defaults(home: Path, own_addresses: Sequence[str] = (), *, with_cache: bool = True) -> User:
    """Returns the first administrator. At first, the only node of the cluster is this machine."""
    if admin := User.objects.filter(is_admin=True, deleted_at=None).order_by("id").first():
        return admin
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
    """The cache in the home folder. It follows the folder, if that was moved."""
    cache = Cache.objects.active().filter(Q(managed=True) | Q(root=str(home / "cache")), name=LOCAL).first()
    if cache and not Path(cache.root).exists() and (home / "cache").is_dir():
        old_export, cache.root = cache.on_disk().export, str(home / "cache")
        cache.save(update_fields=["root"])
        cache.mounts.filter(folder=str(old_export)).update(folder=str(cache.on_disk().export))
    if cache:
        caches.prepare(cache)
    return cache


def record_export(cache: Cache, address: NfsAddress, *, by: str) -> None:
    cache.mounts.update(nfs=str(address))
    Cache.objects.filter(id=cache.id).update(managed=True, served_by=by)
    gates.apply_all(cache.id)  # Folders that were shut while it was an external cache.


def forget_own_export(cache: Cache) -> None:
    """For `up` without NFS. An export that something else serves stays."""
    if cache.served_by == "up":
        cache.mounts.update(nfs="")
