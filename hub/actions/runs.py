"""Runs and their leases."""

from collections.abc import Mapping
from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from caching.errors import WarmsetError, show
from caching.units import parse_duration
from hub import names
from hub.actions import audit, experiments, leases, placements, usage
from hub.errors import Conflict, Forbidden, NotFound
from hub.jobs import queue
from hub.models import Cache, Cluster, Dataset, Experiment, Node, Placement, Run, RunInput, User

DEFAULT_LEASE = "10m"
_LEASE_SECONDS = range(1, 7 * 86400 + 1)


@transaction.atomic
def start_run(
    actor: User,
    *,
    data: Mapping[str, str],
    experiment: str | None = None,
    cluster: str | None = None,
    default_cluster: str | None = None,
    key: str = "",
    lease: str = DEFAULT_LEASE,
    params: Mapping[str, str] | None = None,
    host: str = "",
) -> Node:
    """Start a run, or join the one with this key. It costs the same for any size of version."""
    seconds = parse_duration(lease)
    if seconds not in _LEASE_SECONDS:
        raise WarmsetError("invalid_duration", f"A lease lasts from 1s to 7d, not {show(lease)}.")
    if key:
        User.objects.select_for_update(no_key=True).get(id=actor.id)  # Nodes that start together take turns.
    found = experiments.find_or_create(actor, experiment) if experiment else None
    site = experiments.cluster_for(actor, found, cluster, default_cluster)
    wanted = _wanted(actor, found, data)
    run = _run_to_join(actor, key, found, site, wanted) if key else None
    if run:
        _renew(run)
    else:
        fields = {"key": key, "joinable": bool(key), "params": dict(params or {}), "lease_seconds": seconds}
        run = actor.runs.create(experiment=found, cluster=site, expires_at=_after(seconds), **fields)
        _add_inputs(run, wanted)
    return run.nodes.create(host=host)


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
    if node is not None and not run.nodes.filter(id=node).exists():
        raise NotFound(f"Run {run.id} has no node {node}. Send the `node` that starting the run returned.")
    unfinished = run.nodes.filter(finished_at=None)
    if mine := (unfinished if node is None else unfinished.filter(id=node)).first():
        unfinished.filter(id=mine.id).update(exit_code=exit_code, finished_at=timezone.now())
        _mark_used(run)
        if not unfinished.exists():
            codes = list(run.nodes.order_by("finished_at").values_list("exit_code", flat=True))
            run.exit_code = next(filter(None, codes), codes[-1])
            run.state = Run.State.FAILED if run.exit_code else Run.State.SUCCEEDED
            run.finished_at = timezone.now()
            run.save(update_fields=["exit_code", "state", "finished_at"])
            team = run.experiment.team if run.experiment else None
            audit.record(actor, "run.finish", f"run {run.id}", team=team, cluster=run.cluster, exit_code=run.exit_code)
    return run


def _wanted(actor: User, experiment: Experiment | None, data: Mapping[str, str]) -> dict[str, str]:
    """The caller's aliases, on top of the experiment's."""
    names.check_aliases(list(data))
    given = {names.variable_of(alias) for alias in data}
    bound = [b for b in (experiment.bindings.all() if experiment else ()) if names.variable_of(b.alias) not in given]
    for binding in bound:
        if not Dataset.objects.visible_to(actor).filter(id=binding.dataset_id).exists():
            raise NotFound(f"Alias {binding.alias} is bound to no dataset of yours. Give it with --data, or bind anew.")
    return {binding.alias: binding.ref for binding in bound} | {alias: ref.strip() for alias, ref in data.items()}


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


def _run_to_join(
    actor: User, key: str, experiment: Experiment | None, cluster: Cluster, wanted: Mapping[str, str]
) -> Run | None:
    """A quick node can finish before a slow one starts, so a key stays with its run for one lease after the end."""
    run = actor.runs.select_for_update().filter(key=key, joinable=True).first()
    if not run:
        return None
    same = (run.experiment, run.cluster) == (experiment, cluster) and _reads(run, wanted)
    if run.state == Run.State.RUNNING and not same:
        raise Conflict(
            "key_in_use",
            f"Run {run.id} has the key {show(key)}, with other data, another experiment or another cluster. "
            "Give every node of a job the same arguments, and each job its own key.",
        )
    failed_fill = run.inputs.filter(placement__state=Placement.State.FAILED).exists()
    recent = run.finished_at and run.finished_at > _after(-run.lease_seconds)
    if run.state == Run.State.RUNNING or (same and recent and not failed_fill):
        return run
    Run.objects.filter(id=run.id).update(joinable=False)
    return None


def _reads(run: Run, wanted: Mapping[str, str]) -> bool:
    inputs = list(run.inputs.all())
    datasets = Dataset.objects.visible_to(run.user)
    return {item.alias for item in inputs} == set(wanted) and all(
        item.asked_for == wanted[item.alias] or datasets.resolve(wanted[item.alias]).id == item.version_id
        for item in inputs
    )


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
