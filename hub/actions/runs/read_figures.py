"""Recording what a run's nodes have read."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from django.db import transaction
from django.db.models import Q

from hub.actions.runs import runs
from hub.models import ClusterReads, Node, Run, User


@transaction.atomic
def record(actor: User, run_id: int, node: int, **reports: Mapping[str, float]) -> None:
    """Take a node's totals so far, from its `readers` or its `mounts`. A repeated or late report changes nothing."""
    run = Run.objects.select_for_update().get(id=runs.own_run(actor, run_id).id)
    own_node = runs.node_of(run, node)
    stored, before = own_node.reads or {}, _of_host(own_node)
    for kind, figures in reports.items():
        if kind == "mounts" and kind not in stored and _are_mounts_counted(own_node):
            continue
        earlier = stored.get(kind, {})
        stored[kind] = earlier | {name: max(value, earlier.get(name, 0)) for name, value in figures.items()}
    if not stored:
        return
    Node.objects.filter(id=own_node.id).update(reads=stored)
    after = _of_host(own_node)
    added = after.combined - before.combined
    whole_node = {"whole_node": True} if "mounts" in stored else {}
    Run.objects.filter(id=run.id).update(reads=_plus(run.reads or {}, added) | whole_node)
    if after.mounts and _has_earlier_run_with_mounts(own_node):
        added = after.readers - before.readers
    totals, _ = ClusterReads.objects.select_for_update().get_or_create(cluster_id=run.cluster_id)
    ClusterReads.objects.filter(pk=totals.pk).update(totals=_plus(totals.totals, added))


class _HostReads(NamedTuple):
    readers: Counter[str]
    mounts: Counter[str]

    @property
    def combined(self) -> Counter[str]:
        """A mount's counters include what readers took from the cache, so each figure is the larger of the two."""
        return self.readers | self.mounts


def _of_host(node: Node) -> _HostReads:
    """Return what the run's nodes on this node's host have reported."""
    found = _HostReads(Counter(), Counter())
    nodes = Node.objects.filter(run=node.run_id, host=node.host) if node.host else Node.objects.filter(id=node.id)
    for reads in filter(None, nodes.values_list("reads", flat=True)):
        found.readers.update(reads.get("readers", {}))
        found.mounts.update(reads.get("mounts", {}))
    return found


def _has_earlier_run_with_mounts(node: Node) -> bool:
    """Return whether another run at work on the host reports the same counters, which the cluster needs only once."""
    earlier = Run.objects.filter(id__lt=node.run_id, cluster=node.run.cluster_id, state=Run.State.RUNNING)
    others = Node.objects.filter(run__in=earlier, host=node.host, finished_at=None, reads__has_key="mounts")
    return others.exclude(host="").exists()


def _are_mounts_counted(node: Node) -> bool:
    """Return whether another caller of the run, on the same host at the same time, reports the same counters."""
    others = Node.objects.filter(run=node.run_id, host=node.host, reads__has_key="mounts").exclude(host="")
    return others.filter(Q(finished_at=None) | Q(finished_at__gt=node.joined_at or node.run.started_at)).exists()


def _plus(totals: Mapping[str, float], added: Mapping[str, float]) -> dict[str, float]:
    return {**totals, **{name: totals.get(name, 0) + value for name, value in added.items()}}
