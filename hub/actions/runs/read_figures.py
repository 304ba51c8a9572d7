"""Recording what a run's nodes have read."""

from collections import Counter
from collections.abc import Mapping

from django.db import transaction
from django.db.models import Q

from hub.actions.runs import runs
from hub.models import ClusterReads, Node, Run, User


@transaction.atomic
def record(actor: User, run_id: int, node: int, **reports: Mapping[str, float]) -> None:
    """Take a node's totals so far, from its `readers` or its `mounts`. A repeated or late report changes nothing."""
    run = Run.objects.select_for_update().get(id=runs.own_run(actor, run_id).id)
    own_node, added = runs.node_of(run, node), Counter[str]()
    stored = own_node.reads or {}
    for kind, figures in reports.items():
        if kind == "mounts" and kind not in stored and _are_mounts_counted(own_node):
            continue
        before = stored.get(kind, {})
        stored[kind] = before | {name: max(value, before.get(name, 0)) for name, value in figures.items()}
        added.update({name: value - before.get(name, 0) for name, value in stored[kind].items()})
    if not stored:
        return
    Node.objects.filter(id=own_node.id).update(reads=stored)
    whole_node = {"whole_node": True} if "mounts" in stored else {}
    Run.objects.filter(id=run.id).update(reads=_plus(run.reads or {}, added) | whole_node)
    totals, _ = ClusterReads.objects.select_for_update().get_or_create(cluster_id=run.cluster_id)
    ClusterReads.objects.filter(pk=totals.pk).update(totals=_plus(totals.totals, added))


def _are_mounts_counted(node: Node) -> bool:
    """Return whether another caller of the run, on the same host at the same time, reports the same counters."""
    others = Node.objects.filter(run=node.run_id, host=node.host, reads__has_key="mounts").exclude(host="")
    return others.filter(Q(finished_at=None) | Q(finished_at__gt=node.joined_at or node.run.started_at)).exists()


def _plus(totals: Mapping[str, float], added: Mapping[str, float]) -> dict[str, float]:
    return {**totals, **{name: totals.get(name, 0) + value for name, value in added.items()}}
