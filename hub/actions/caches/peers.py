"""Routes between caches, which let a fill read from another cache (a peer) instead of from the source."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from django.db import transaction

from caching.errors import WarmsetError
from caching.fill.peers import PeerReader
from caching.sources import Reader
from caching.volume.layout import MARKER
from hub import names
from hub.actions import audit
from hub.actions.caches import exports
from hub.errors import NotFound
from hub.jobs.attempt import Attempt
from hub.models import Cache, Job, Placement, Route, User
from hub.models.job_memos import PeerCopy


@transaction.atomic
def set_route(actor: User, name: str, peer: str, *, folder: str = "", nodes: Sequence[str] = ()) -> Job | None:
    """Let cache `name` fill from `peer`, whose export its workers mount at `folder`."""
    cache, peer_cache = _locked(actor, name, peer)
    fields = {
        "folder": names.parse_folder(folder or peer_cache.mounts.all()[0].folder),
        "nodes": names.parse_networks(nodes),
    }
    route, _ = cache.routes.update_or_create(peer=peer_cache, defaults=fields)
    audit.record(actor, "cache.route", cache.name, peer=peer_cache.name, folder=route.folder, nodes=route.nodes)
    return exports.start_update(actor, [peer_cache])


@transaction.atomic
def remove_route(actor: User, name: str, peer: str) -> Job | None:
    cache, peer_cache = _locked(actor, name, peer)
    if not cache.routes.filter(peer=peer_cache).delete()[0]:
        raise NotFound(
            f"Cache {cache.name} has no route from {peer_cache.name}. See them with `warmset cache route {cache.name}`."
        )
    audit.record(actor, "cache.unroute", cache.name, peer=peer_cache.name)
    return exports.start_update(actor, [peer_cache])


def find_peer_copy(placement: Placement) -> PeerCopy | None:
    """Return the version's copy on the first peer that has it and is really mounted, or None.

    This must run on a worker of the placement's cache.
    """
    copies = placement.version.placements.filter(state=Placement.State.READY, damaged=False)
    healthy = copies.filter(cache__in=Cache.objects.up()).values("cache")
    for route in placement.cache.routes.filter(peer__in=healthy).select_related("peer"):
        if is_mounted(route):
            return {"cache": route.peer.name, "tree": f"{route.folder}/{placement.version.folder}"}
    return None


def is_mounted(route: Route) -> bool:
    """Return whether this machine sees the peer's marker in the route's folder."""
    try:
        return Path(route.folder, MARKER).read_bytes() == route.peer.on_disk().marker_text()
    except OSError:
        return False


def prefer_peer(attempt: Attempt, readers: Mapping[int, Reader], *, counted: bool = True) -> dict[int, Reader]:
    """Wrap the readers so that they try the fill's peer first, if it has one.

    `counted` says that the caller adds what it reads to the attempt's progress. A peer's bytes are then taken off
    again.
    """

    def discount(size: int) -> None:
        attempt.progress.fetched -= size if counted else 0  # `fetched` counts only traffic from the lake.

    peer = attempt.job.fill_memo.peer
    return {n: PeerReader(Path(peer["tree"]), reader, discount) if peer else reader for n, reader in readers.items()}


def _locked(actor: User, name: str, peer: str) -> tuple[Cache, Cache]:
    actor.require_admin("change a cache's routes")
    ids = [Cache.objects.named(each).id for each in (name, peer)]
    if ids[0] == ids[1]:
        raise WarmsetError("invalid_route", "A cache cannot fill from itself. Name another.")
    locked = Cache.objects.lock_all(ids)
    return locked[ids[0]], locked[ids[1]]
