"""The life cycle of a run: nodes start or join it, send heartbeats, submit outputs and finish."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from caching.errors import WarmsetError, quoted
from caching.units import parse_duration
from hub import redaction
from hub.actions import audit
from hub.actions.caches import leases, parts, placements, waits
from hub.actions.runs import attempts, experiments, failures, joining, queries, reuse
from hub.actions.runs import outputs as publishing
from hub.errors import Conflict, Forbidden, NotFound
from hub.jobs import queue
from hub.models import Cache, Mount, Node, Placement, Role, Run, RunInput, User, Version, prepared
from hub.models.runs import Failure, no_such_run
from hub.reads import references
from hub.reads.placements import mounts_of

DEFAULT_LEASE = "10m"
_LEASE_SECONDS = range(1, 7 * 86400 + 1)
_OPEN = (Run.State.RUNNING, Run.State.LOST)
_MAX_HOSTS = 100
_TAKEOVER_MARGIN = timedelta(seconds=30)


class MountUnconfirmed(Exception):
    """The run would start fills on caches that its caller has not yet confirmed as mounted, so it was not started."""

    def __init__(self, inputs: Sequence[tuple[Version, Mount]]) -> None:
        self.inputs = inputs


@dataclass(frozen=True)
class Provenance:
    """What a run records about the program that it ran."""

    params: dict[str, str] = field(default_factory=dict)
    command: list[str] = field(default_factory=list)
    git_commit: str = ""
    git_dirty: bool = False


def provenance_of(
    params: Mapping[str, str] | None = None, command: Sequence[str] = (), git_commit: str = "", git_dirty: bool = False
) -> Provenance:
    """Return the provenance with secrets redacted.

    Redacting a long command takes a while, so call this outside any transaction.
    """
    return Provenance(redaction.params(params or {}), redaction.command(command), git_commit, git_dirty)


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
    rank: str = "",
    launch: str = "",
    within: int | None = None,
    restarts: int = 0,
    lease: str = DEFAULT_LEASE,
    host: str = "",
    mounted: Sequence[str] | None = None,
    cache_up_to: str = "",
    record: Provenance | None = None,
) -> Node:
    """Start a run or join one, and return the caller's node. The cost does not depend on the versions' sizes.

    Nodes with the same `key` join one run. `within` is the id of an enclosing run, which the caller joins if it asks
    for nothing new. `like` is the id of an earlier run, whose inputs are used again. If `mounted` is given, a fill may
    start only on the caches that it names. With `cache_up_to`, a part of each input is enough.
    """
    seconds, record = parse_duration(lease), record or Provenance()
    limit = parts.parse_limit(cache_up_to) if cache_up_to else None
    # A rank matters only for outputs: one process may lease the same data many times over.
    rank = rank if outputs and key else ""
    if seconds not in _LEASE_SECONDS:
        raise WarmsetError("invalid_duration", f"A lease lasts from 1s to 7d, not {quoted(lease)}.")
    if (nodes or 1) > 1 and not key:
        raise WarmsetError("key_needed", "Several nodes find their run by a key. Give them all the same --key.")
    if key:
        User.objects.select_for_update(no_key=True).get(id=actor.id)  # Nodes that start together take turns.
    found = experiments.find_or_create(actor, experiment) if experiment else None
    outer = actor.runs.select_for_update().filter(id=within, state__in=_OPEN).first() if within else None
    target_cluster = experiments.cluster_for(actor, found, cluster, outer.cluster.name if outer else default_cluster)
    refs, new_outputs = joining.resolve_inputs(actor, found, data, like), publishing.check(actor, outputs or {})
    if outer:
        refs = refs or joining.resolve_inputs(actor, None, {}, outer.id)
        held = joining.held_by(outer, refs, parts=bool(limit))
        adds_nothing = len(held) == len(refs) and not new_outputs and not record.params
        if adds_nothing and target_cluster == outer.cluster and found in (None, outer.experiment):
            _restart(outer, restarts)
            return _join(outer, host, {alias: item.alias for alias, item in held.items()})
        refs |= {alias: item.version.ref for alias, item in held.items()}
    asked = joining.RunRequest(
        found, target_cluster, refs, outputs or {}, nodes, rank, late, host, record.command, bool(limit)
    )
    run, least_nodes = joining.find_by_key(actor, key, asked) if key else joining.Match()
    if run:
        _replace_retried_nodes(run, rank, launch, record)
        return _join(run, host, {alias: alias for alias in refs}, rank, launch)
    if found and not (outer and outer.experiment_id == found.id):  # A job that was submitted earlier may go on.
        experiments.require_active(found)
    run = actor.runs.create(
        experiment=found,
        cluster=target_cluster,
        key=key,
        joinable=bool(key),
        expected_nodes=nodes,
        least_nodes=least_nodes,
        ranked=bool(rank),
        streams=bool(limit),
        lease_seconds=seconds,
        expires_at=_from_now(seconds),
        **asdict(record),
    )
    for output in new_outputs:
        run.outputs.add(output, bulk=False)
    _add_inputs(run, refs, mounted, limit)
    return _add_node(run, host, {alias: alias for alias in refs}, rank, launch)


@transaction.atomic
def heartbeat(actor: User, run_id: int, node: int | None = None) -> Run:
    """Renew the run's lease. This also revives a run that was marked lost while its node was only unreachable."""
    run = _locked(own_run(actor, run_id))
    if not queries.first_unfinished_node(run.id):
        cause = run.error["detail"] if run.was_stopped else f"Run {run.id} has finished, and holds no lease."
        raise Conflict("run_finished", f"{cause} Start another.")
    if node is None:
        run.unnamed_beats += 1
        prepared.save(run, "unnamed_beats")
    else:
        prepared.update(Node, [node_of(run, node).id], seen_at=timezone.now())
    _renew(run)
    return run


@transaction.atomic
def finish(
    actor: User,
    run_id: int,
    *,
    exit_code: int | None = None,
    node: int | None = None,
    at: datetime | None = None,
    signals: Sequence[str] = (),
    error_code: str = "",
    fingerprint: str = "",
) -> Run:
    """Record that a node has ended. The run ends with its last node.

    Without `node`, this applies to the first node that has not finished. `error_code` is that of the client's error,
    if the node could not start its command.
    """
    run = _locked(own_run(actor, run_id))
    own_node = next(iter(queries.first_unfinished_node(run.id)), None) if node is None else node_of(run, node)
    if own_node and not own_node.finished_at:
        at = max(at, own_node.seen_at or own_node.joined_at or at) if at else timezone.now()
        ending = {"exit_code": exit_code, "signals": list(signals), "fingerprint": reuse.sealed(fingerprint)}
        prepared.update(Node, [own_node.id], finished_at=at, **ending)
        failures.note_unreadable(run, error_code if exit_code else "")
        _after_node_ended(actor, run)
        _mark_used(run)  # Last, since explaining a failure locks caches, which come before placements.
    return run


@transaction.atomic
def end(actor: User, run_id: int) -> Run:
    """End a run for all its nodes, and release its leases for good. This stops no process."""
    run = _locked(Run.objects.visible_to(actor).numbered(run_id))
    require_may_end(actor, run)
    if run.was_stopped:
        return run
    if not run.is_open:
        raise Conflict("run_finished", f"Run {run.id} has finished already, and holds no lease.")
    was, now = run.outcome, timezone.now()
    run.nodes.filter(finished_at=None).update(finished_at=now)
    run.state, run.finished_at, run.takeover_at, run.joinable = Run.State.FAILED, run.finished_at or now, None, False
    run.error = Failure(code="run_ended", detail=f"{actor.username} ended run {run.id}.", job=None)
    run.unfinished_nodes = 0
    run.save(update_fields=["state", "finished_at", "takeover_at", "joinable", "error", "unfinished_nodes"])
    failures.note_ended(run)
    team = run.experiment.team if run.experiment else None
    audit.record(actor, "run.end", f"run {run.id}", team=team, cluster=run.cluster, was=was, of=run.user.username)
    return run


def may_end(actor: User, run: Run) -> bool:
    """An owner of the experiment's team may too, because whoever started the run may have left."""
    owns_experiment = run.experiment is not None and actor.has_role(run.experiment.team, Role.OWNER)
    return run.user_id == actor.id or actor.is_admin or owns_experiment


def require_may_end(actor: User, run: Run) -> None:
    if not may_end(actor, run):
        raise Forbidden(
            f"Run {run.id} is someone else's. Ask them, an owner of its experiment's team, or an administrator."
        )


def note_streaming(run: Run) -> None:
    """Record that the run reads files as they arrive, so that it is not shown as waiting."""
    if not run.streams:
        Run.objects.filter(id=run.id).update(streams=True)


@transaction.atomic
def submit_outputs(
    actor: User,
    run_id: int,
    node: int,
    uploads: Mapping[str, Mapping[str, int]],
    signals: Sequence[str] = (),
    fingerprint: str = "",
) -> Run:
    """Record that a node has succeeded, with these pushes as its share of the outputs.

    If publishing has failed, a repeated call tries it again.
    """
    run = _locked(own_run(actor, run_id))
    if run.was_stopped:
        raise Conflict("run_ended", f"{run.error['detail']} It publishes nothing. Push its files by themselves.")
    publishing.attach(actor, run, own_node := node_of(run, node), uploads)
    if own_node.finished_at:
        publishing.publish_if_complete(run)
    else:
        run = finish(actor, run_id, exit_code=0, node=node, signals=signals, fingerprint=fingerprint)
    publishing.require_publishable(run, own_node)
    return run


def finish_taken_over() -> None:
    """End the runs whose retry has finished, and whose earlier nodes have stayed silent since."""
    for found in list(Run.objects.filter(takeover_at__lte=timezone.now()).select_related("user")):
        with transaction.atomic():
            if (run := _locked(found)).takeover_at:
                _after_node_ended(found.user, run)


def _after_node_ended(actor: User, run: Run) -> None:
    """Apply or schedule a retry's takeover, and end the run if no node is left. The caller holds the run's lock."""
    takeover, run.takeover_at = attempts.takeover(run), None
    if takeover and takeover.due <= timezone.now():
        attempts.replace(run.nodes.filter(id__lte=takeover.earlier[-1].id))
    elif takeover:
        run.takeover_at = takeover.due
        # Keep the run alive until then, since its nodes treat the state `lost` as final.
        run.expires_at = max(run.expires_at, takeover.due + _TAKEOVER_MARGIN)
    prepared.save(run, "takeover_at", "expires_at")
    _count_nodes(run)
    if not run.unfinished_nodes:
        _end(actor, run)


def _end(actor: User, run: Run) -> None:
    codes = queries.exit_codes(run.id)
    if len(codes) < max(run.expected_nodes or 0, run.least_nodes) and not any(codes):
        return  # Others are still to come.
    run.exit_code = next(filter(None, codes), codes[-1])
    run.state = Run.State.FAILED if run.exit_code else Run.State.SUCCEEDED
    run.finished_at = timezone.now()
    prepared.save(run, "exit_code", "state", "finished_at")
    if run.exit_code:
        failures.explain(run)
    elif run.error:  # A retry has replaced the node that reported it.
        Run.objects.filter(id=run.id).update(error=None)
    team = run.experiment.team if run.experiment else None
    audit.record(actor, "run.finish", f"run {run.id}", team=team, cluster=run.cluster, exit_code=run.exit_code)
    if queries.output_ids(run.id):
        publishing.publish_if_complete(run)


def _replace_retried_nodes(run: Run, rank: str, launch: str, record: Provenance) -> None:
    """Replace the earlier node of this rank, if the caller is a retry of it.

    The code may have been fixed in between, so the run records the retry's provenance.
    """
    if rank and (earlier := run.nodes.current().filter(rank=rank)).exists():
        if launch and (other := earlier.exclude(launch__in=["", launch]).first()):
            # The rest of that launch is being retried too, however long it takes them to come.
            earlier, run.expected_nodes = run.nodes.filter(launch=other.launch), run.expected_nodes or run.node_count
            prepared.save(run, "expected_nodes")
        attempts.replace(earlier)
        Run.objects.filter(id=run.id).update(retried_at=timezone.now(), sealed=False, **asdict(record))


def _restart(run: Run, restarts: int) -> None:
    """If Slurm has requeued the run's job, replace every node but the first, which is the submission."""
    if restarts > run.restarts:
        attempts.replace(run.nodes.exclude(id=run.nodes.all()[0].id))
        Run.objects.filter(id=run.id).update(restarts=restarts)


def _join(run: Run, host: str, aliases: dict[str, str], rank: str = "", launch: str = "") -> Node:
    _renew(run)
    return _add_node(run, host, aliases, rank, launch)


def _add_node(run: Run, host: str, aliases: dict[str, str], rank: str, launch: str) -> Node:
    node = run.nodes.create(
        host=host,
        rank=rank,
        launch=launch,
        joined_at=timezone.now(),
        unnamed_beats_before=run.unnamed_beats,
        handed_in=False,
    )
    node.aliases = aliases
    if host and host not in run.hosts and len(run.hosts) < _MAX_HOSTS:
        run.hosts.append(host)
        prepared.save(run, "hosts")
    _count_nodes(run)
    return node


def _count_nodes(run: Run) -> None:
    run.node_count, run.unfinished_nodes = next(iter(queries.node_counts(run.id)), (0, 0))
    run.signals = sorted({name for names in queries.signals(run.id) for name in names})
    prepared.save(run, "node_count", "unfinished_nodes", "signals")


def node_of(run: Run, node: int) -> Node:
    if 0 <= node < 2**63 and (found := queries.node(run.id, node)):
        return found[0]
    raise NotFound(f"Run {run.id} has no node {node}. Send the `node` that starting the run returned.")


def _add_inputs(run: Run, refs: Mapping[str, str], mounted: Sequence[str] | None, cache_up_to: int | None) -> None:
    """Place the run's versions on its cluster, record them as its inputs, and grant the lease if all are ready."""
    versions = {alias: references.resolve(run.user, ref) for alias, ref in refs.items()}
    placed = placements.place_all(run.user, versions, run.cluster, queue.AWAITED, cache_up_to)
    if mounted is not None:
        _require_confirmed_mounts(run, placed.values(), mounted)
    hits = {alias: p.is_available for alias, p in placed.items()}
    inputs = RunInput.objects.bulk_create(
        RunInput(
            run=run,
            alias=alias,
            asked_for=refs[alias],
            dataset=p.version.dataset,
            version=versions[alias],
            placement=p,
            hit=hits[alias],
        )
        for alias, p in placed.items()
    )
    team = run.experiment.team if run.experiment else None
    audit.record(run.user, "run.start", f"run {run.id}", team=team, cluster=run.cluster, on=run.cluster.name)
    for alias, p in placed.items():
        prepared.set_prefetched(p.cache, "mounts", mounts_of([p.cache_id]))  # For the audit log.
        audit.record(run.user, "run.read", p, run=run.id, alias=alias)
    waits.count_inputs(inputs)
    leases.grant([run.id])


def _require_confirmed_mounts(run: Run, placed: Iterable[Placement], mounted: Sequence[str]) -> None:
    """Raise if a fill is due on another cache than these. That rolls back the transaction, and the fill with it."""
    due = [p for p in placed if p.state in (Placement.State.QUEUED, Placement.State.EVICTING)]
    if unconfirmed := [(p.version.whole, p.mount_for(run.cluster_id)) for p in due if p.cache.name not in mounted]:
        raise MountUnconfirmed(unconfirmed)


def own_run(actor: User, run_id: int) -> Run:
    """Return the run, which must be the actor's unless the actor is an administrator."""
    if not (run := next(iter(queries.visible_run(actor, run_id)), None)):
        if actor.runs.filter(id=run_id).exists():
            raise NotFound(
                f"Run {run_id} is closed to you, since you may no longer see a dataset or a team that it needs. Ask "
                "an owner to give you access again."
            )
        raise no_such_run(run_id)
    if run.user_id != actor.id and not actor.is_admin:
        raise Forbidden(f"Run {run.id} is someone else's. Only they or an administrator can act for it.")
    return run


def _locked(run: Run) -> Run:
    if not (found := queries.locked_run(run.id)):
        raise no_such_run(run.id)
    return found[0]


def _renew(run: Run) -> None:
    if run.state != Run.State.RUNNING:
        _lease_again(run)
    run.state, run.exit_code, run.finished_at = Run.State.RUNNING, None, None
    run.expires_at = _from_now(run.lease_seconds)
    prepared.save(run, "state", "exit_code", "finished_at", "expires_at")
    _mark_used(run, wait=False)  # A run that is starting may hold these rows. The lease protects them anyway.


def _lease_again(run: Run) -> None:
    """Place the run's inputs again. It held no lease for a while, so they may have been evicted."""
    if run.error:
        Run.objects.filter(id=run.id).update(error=None)
    run.outputs.update(job=None)  # Any publishing that is queued must wait for this node too.
    inputs = list(run.inputs.select_related("placement__version"))
    caches = Cache.objects.lock_all(item.placement.cache_id for item in inputs)
    placed = [
        placements.place(run.user, item.placement.version, caches[item.placement.cache_id], queue.AWAITED)
        for item in inputs
    ]
    if not all(placement.is_ready for placement in placed):
        run.inputs.update(ready_at=None)
    leases.grant([run.id])


def _mark_used(run: Run, *, wait: bool = True) -> None:
    """Update the last use of the run's leased placements. Without `wait`, locked rows are skipped."""
    held = queries.lock_leased(run.id) if wait else queries.lock_leased_if_free(run.id)
    prepared.update(Placement, held, last_used_at=timezone.now())


def _from_now(seconds: int) -> datetime:
    return timezone.now() + timedelta(seconds=seconds)
