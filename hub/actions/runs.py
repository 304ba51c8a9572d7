"""Runs and their leases."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.utils import timezone

from caching.errors import WarmsetError, show
from caching.units import parse_duration
from hub import redaction
from hub.actions import audit, experiments, joining, leases, placements, usage
from hub.actions import outputs as publishing
from hub.errors import Conflict, Forbidden, NotFound
from hub.jobs import queue
from hub.models import Cache, Dataset, Node, Placement, Run, RunInput, User

DEFAULT_LEASE = "10m"
_LEASE_SECONDS = range(1, 7 * 86400 + 1)
_OPEN = (Run.State.RUNNING, Run.State.LOST)


@transaction.atomic
def start_run(
    actor: User,
    *,
    data: Mapping[str, str],
    outputs: Mapping[str, str] | None = None,
    like: int | None = None,
    experiment: str | None = None,
    cluster: str | None = None,
    default_cluster: str | None = None,
    key: str = "",
    late: bool = True,
    nodes: int | None = None,
    within: int | None = None,
    lease: str = DEFAULT_LEASE,
    host: str = "",
    **record: Any,
) -> Node:
    """Start a run, or join one. It costs the same for any size of version. `record` is as for `_recorded`."""
    seconds = parse_duration(lease)
    if seconds not in _LEASE_SECONDS:
        raise WarmsetError("invalid_duration", f"A lease lasts from 1s to 7d, not {show(lease)}.")
    if (nodes or 1) > 1 and not key:
        raise WarmsetError("key_needed", "Several nodes find their run by a key. Give them all the same --key.")
    if key:
        User.objects.select_for_update(no_key=True).get(id=actor.id)  # Nodes that start together take turns.
    found = experiments.find_or_create(actor, experiment) if experiment else None
    outer = actor.runs.select_for_update().filter(id=within, state__in=_OPEN).first() if within else None
    site = experiments.cluster_for(actor, found, cluster, outer.cluster.name if outer else default_cluster)
    wanted, made = joining.wanted(actor, found, data, like), publishing.check(actor, outputs or {})
    if outer:
        wanted = wanted or joining.wanted(actor, None, {}, outer.id)
        held = joining.held_by(outer, wanted)
        adds_nothing = len(held) == len(wanted) and not made and not record.get("params")
        if adds_nothing and site == outer.cluster and found in (None, outer.experiment):
            _renew(outer)
            return _node(outer, host, {alias: item.alias for alias, item in held.items()})
        wanted |= {alias: item.version.ref for alias, item in held.items()}
    run = joining.by_key(actor, key, joining.Asked(found, site, wanted, outputs or {}), late=late) if key else None
    if run:
        _renew(run)
    else:
        fields = {"key": key, "joinable": bool(key), "expected_nodes": nodes, "lease_seconds": seconds}
        run = actor.runs.create(
            experiment=found, cluster=site, expires_at=_after(seconds), **fields, **_recorded(**record)
        )
        for output in made:
            run.outputs.add(output, bulk=False)
        _add_inputs(run, wanted)
    return _node(run, host, {alias: alias for alias in wanted})


@transaction.atomic
def heartbeat(actor: User, run_id: int) -> Run:
    """Also brings back a run that was taken for lost: its node was only out of reach."""
    run = _locked(own_run(actor, run_id))
    if not run.nodes.filter(finished_at=None).exists():
        raise Conflict("run_finished", f"Run {run.id} has finished, and holds no lease. Start another.")
    _renew(run)
    return run


@transaction.atomic
def finish(actor: User, run_id: int, *, exit_code: int | None = None, node: int | None = None) -> Run:
    """Without `node`, it stands for the first that has not finished. The last node ends the run."""
    run = _locked(own_run(actor, run_id))
    unfinished = run.nodes.filter(finished_at=None)
    if mine := (unfinished if node is None else unfinished.filter(id=_node_of(run, node).id)).first():
        unfinished.filter(id=mine.id).update(exit_code=exit_code, finished_at=timezone.now())
        _mark_used(run)
        if not unfinished.exists():
            _end(actor, run)
    return run


@transaction.atomic
def hand_in(actor: User, run_id: int, node: int, uploads: Mapping[str, Mapping[str, int]]) -> Run:
    """A node has succeeded, and these pushes are its part of the outputs. A repeat tries a failed publishing again."""
    run = _locked(own_run(actor, run_id))
    publishing.attach(actor, run, mine := _node_of(run, node), uploads)
    if not mine.finished_at:
        return finish(actor, run_id, exit_code=0, node=node)
    publishing.publish_if_complete(run)
    return run


def _end(actor: User, run: Run) -> None:
    codes = list(run.nodes.order_by("finished_at").values_list("exit_code", flat=True))
    if len(codes) < (run.expected_nodes or 0) and not any(codes):
        return  # Others are still to come.
    run.exit_code = next(filter(None, codes), codes[-1])
    run.state = Run.State.FAILED if run.exit_code else Run.State.SUCCEEDED
    run.finished_at = timezone.now()
    run.save(update_fields=["exit_code", "state", "finished_at"])
    team = run.experiment.team if run.experiment else None
    audit.record(actor, "run.finish", f"run {run.id}", team=team, cluster=run.cluster, exit_code=run.exit_code)
    publishing.publish_if_complete(run)


def _recorded(
    params: Mapping[str, str] | None = None, command: Sequence[str] = (), git_commit: str = "", git_dirty: bool = False
) -> dict[str, Any]:
    fields = {"params": redaction.params(params or {}), "command": redaction.command(command)}
    return fields | {"git_commit": git_commit, "git_dirty": git_dirty}


def _node(run: Run, host: str, aliases: dict[str, str]) -> Node:
    node = run.nodes.create(host=host)
    node.aliases = aliases
    return node


def _node_of(run: Run, node: int) -> Node:
    if found := run.nodes.filter(id=node).first():
        return found
    raise NotFound(f"Run {run.id} has no node {node}. Send the `node` that starting the run returned.")


def _add_inputs(run: Run, wanted: Mapping[str, str]) -> None:
    versions = {alias: Dataset.objects.visible_to(run.user).resolve(ref) for alias, ref in wanted.items()}
    placed = placements.place_all(run.user, versions, run.cluster, queue.AWAITED)
    RunInput.objects.bulk_create(
        RunInput(
            run=run,
            alias=alias,
            asked_for=wanted[alias],
            dataset=p.version.dataset,
            version=p.version,
            placement=p,
            hit=p.is_ready,
        )
        for alias, p in placed.items()
    )
    team = run.experiment.team if run.experiment else None
    audit.record(run.user, "run.start", f"run {run.id}", team=team, cluster=run.cluster, on=run.cluster.name)
    for alias, p in placed.items():
        audit.record(run.user, "run.read", p, run=run.id, alias=alias)
        usage.count(
            p, hits=int(p.is_ready), misses=int(not p.is_ready), saved_bytes=p.version.bytes if p.is_ready else 0
        )
    leases.grant([run.id])


def own_run(actor: User, run_id: int) -> Run:
    run = Run.objects.visible_to(actor).numbered(run_id)
    if run.user_id != actor.id and not actor.is_admin:
        raise Forbidden(f"Run {run.id} is someone else's. Only they or an administrator can act for it.")
    return run


def _locked(run: Run) -> Run:
    return Run.objects.select_for_update().get(id=run.id)


def _renew(run: Run) -> None:
    if run.state != Run.State.RUNNING:
        _lease_again(run)
    run.state, run.exit_code, run.finished_at = Run.State.RUNNING, None, None
    run.expires_at = _after(run.lease_seconds)
    run.save(update_fields=["state", "exit_code", "finished_at", "expires_at"])
    _mark_used(run)


def _lease_again(run: Run) -> None:
    """It held no lease for a while, so its data may have gone."""
    run.outputs.update(job=None)  # Any publishing that is queued must wait for this node too.
    inputs = list(run.inputs.select_related("placement", "version"))
    caches = Cache.objects.lock_all(item.placement.cache_id for item in inputs)
    placed = [
        placements.place(run.user, item.version, caches[item.placement.cache_id], queue.AWAITED) for item in inputs
    ]
    if not all(placement.is_ready for placement in placed):
        run.inputs.update(ready_at=None)
    leases.grant([run.id])


def _mark_used(run: Run) -> None:
    held = Placement.objects.lock(id__in=run.inputs.exclude(ready_at=None).values("placement"))
    Placement.objects.filter(id__in=held).update(last_used_at=timezone.now())


def _after(seconds: int) -> datetime:
    return timezone.now() + timedelta(seconds=seconds)
