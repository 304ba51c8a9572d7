"""Ending a run: its nodes finish or submit their outputs, or someone ends it for them."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from hub.actions import audit
from hub.actions.runs import attempts, failures, queries, reuse
from hub.actions.runs import outputs as publishing
from hub.actions.runs.runs import count_nodes, lock_run, mark_used, node_of, own_run
from hub.errors import Conflict, Forbidden
from hub.models import Node, Role, Run, User, prepared
from hub.models.runs import Failure

_TAKEOVER_MARGIN = timedelta(seconds=30)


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
    run = lock_run(own_run(actor, run_id))
    own_node = next(iter(queries.first_unfinished_node(run.id)), None) if node is None else node_of(run, node)
    if own_node and not own_node.finished_at:
        at = max(at, own_node.seen_at or own_node.joined_at or at) if at else timezone.now()
        reported = {"exit_code": exit_code, "signals": list(signals), "fingerprint": reuse.sealed(fingerprint)}
        prepared.update(Node, [own_node.id], finished_at=at, **reported)
        failures.note_unreadable(run, error_code if exit_code else "")
        _after_node_ended(actor, run)
        mark_used(run)  # Last, since explaining a failure locks caches, which come before placements.
    return run


@transaction.atomic
def end(actor: User, run_id: int) -> Run:
    """End a run for all its nodes, and release its leases for good. This stops no process."""
    run = lock_run(Run.objects.visible_to(actor).numbered(run_id))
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
    run = lock_run(own_run(actor, run_id))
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
            if (run := lock_run(found)).takeover_at:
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
    count_nodes(run)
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
