"""Starting a run and keeping it alive: nodes start or join it, and send heartbeats. `ending.py` ends it."""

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
from hub.actions.runs import attempts, experiments, joining, queries
from hub.actions.runs import outputs as publishing
from hub.errors import Conflict, Forbidden, NotFound
from hub.jobs import queue
from hub.models import Cache, Mount, Node, Placement, Run, RunInput, User, Version, prepared
from hub.models.runs import no_such_run
from hub.reads import references
from hub.reads.placements import mounts_of

DEFAULT_LEASE = "10m"
_LEASE_SECONDS = range(1, 7 * 86400 + 1)
_OPEN = (Run.State.RUNNING, Run.State.LOST)
_MAX_HOSTS = 100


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
def heartbeat(actor: User, run_id: int, node: int | None = None, *, at: datetime | None = None) -> Run:
    """Renew the run's lease. This also revives a run that was marked lost while its node was only unreachable.

    `at` is the time before any wait for a lock. A node that died during that wait must not seem to outlive its retry.
    """
    run = lock_run(own_run(actor, run_id))
    if not queries.first_unfinished_node(run.id):
        cause = run.error["detail"] if run.was_stopped else f"Run {run.id} has finished, and holds no lease."
        raise Conflict("run_finished", f"{cause} Start another.")
    if node is None:
        run.unnamed_beats += 1
        prepared.save(run, "unnamed_beats")
    else:
        prepared.update(Node, [node_of(run, node).id], seen_at=at or timezone.now())
    _renew(run)
    return run


def note_streaming(run: Run) -> None:
    """Record that the run reads files as they arrive, so that it is not shown as waiting."""
    if not run.streams:
        Run.objects.filter(id=run.id).update(streams=True)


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
    count_nodes(run)
    return node


def count_nodes(run: Run) -> None:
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


def lock_run(run: Run) -> Run:
    """Lock the run's row, and return it as it is now."""
    if not (found := queries.locked_run(run.id)):
        raise no_such_run(run.id)
    return found[0]


def _renew(run: Run) -> None:
    if run.state != Run.State.RUNNING:
        _lease_again(run)
    run.state, run.exit_code, run.finished_at = Run.State.RUNNING, None, None
    run.expires_at = _from_now(run.lease_seconds)
    prepared.save(run, "state", "exit_code", "finished_at", "expires_at")
    mark_used(run, wait=False)  # A run that is starting may hold these rows. The lease protects them anyway.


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


def mark_used(run: Run, *, wait: bool = True) -> None:
    """Update the last use of the run's leased placements. Without `wait`, locked rows are skipped."""
    held = queries.lock_leased(run.id) if wait else queries.lock_leased_if_free(run.id)
    prepared.update(Placement, held, last_used_at=timezone.now())


def _from_now(seconds: int) -> datetime:
    return timezone.now() + timedelta(seconds=seconds)
