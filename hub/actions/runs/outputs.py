"""Publishing a run's outputs. Each node uploads its files as a push, and these become one version once all succeed."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from django.db import transaction
from django.utils import timezone

from caching.errors import TransientError, WarmsetError
from caching.manifests.builder import new_builder
from hub import names, storage
from hub.actions.caches import placements
from hub.actions.catalog import datasets, pushes, store_gc
from hub.actions.runs import attempts, experiments
from hub.errors import Conflict, NotFound
from hub.jobs import queue
from hub.jobs.attempt import Attempt, Postponed
from hub.models import Descent, Job, Node, Role, Run, RunOutput, Scope, User, Version
from hub.models.jobs import HUB_QUEUE

# If the number of nodes is not given, a quick node must not publish before the others have joined.
WAIT_FOR_NODES = timedelta(seconds=10)


def check(actor: User, outputs: Mapping[str, str]) -> list[RunOutput]:
    """Validate a run's outputs before its work starts, and return them as unsaved rows."""
    experiments.require_within_limit(len(outputs), "outputs")
    names.check_aliases(list(outputs))
    if outputs and actor.token:
        actor.token.require_scope(Scope.WRITE)
    places = {alias: datasets.writable_team(actor, dataset, ()) for alias, dataset in outputs.items()}
    if len(places) > 1 and len({datasets.identity_of(*place) for place in places.values()}) < len(places):
        raise WarmsetError("invalid_request", "Two outputs name one dataset. Give each its own.")
    return [RunOutput(alias=alias, team=team, dataset_name=name) for alias, (team, name) in places.items()]


def attach(actor: User, run: Run, node: Node, uploads: Mapping[str, Mapping[str, int]]) -> None:
    """Attach a node's pushes to the run's outputs, replacing its earlier ones. The caller holds the run's lock.

    A push that can no longer be published is refused, never accepted and then ignored.
    """
    outputs = {output.alias: output for output in run.outputs.select_related("team", "job")}
    begun = (RunOutput.State.PUBLISHING, RunOutput.State.PUBLISHED)
    if node.replaced:
        raise Conflict(
            "node_replaced",
            f"A retry has taken this node's place in run {run.id}, so its files are not published. "
            "If both were meant to count, give each its own RANK.",
        )
    if node.handed_in is False and any(output.state in begun for output in outputs.values()):
        raise _already_published(run)
    if node.exit_code:
        raise Conflict("run_failed", f"This node of run {run.id} has failed, so it publishes nothing.")
    if gone := next((each.version for each in outputs.values() if each.version and each.version.deleted_at), None):
        raise Conflict("version_deleted", f"Run {run.id} published {gone.ref}, which has since been deleted.")
    for alias, upload in uploads.items():
        if not (output := outputs.get(alias)):
            raise NotFound(f"Run {run.id} has no such output. It has: {', '.join(outputs) or 'none'}.")
        push = pushes.find_push(actor, upload["push"])
        if (push.team, push.dataset_name.lower()) != (output.team, output.dataset_name.lower()) or push.base_id:
            raise WarmsetError("invalid_request", f"Open the push for {alias} on {output.dataset}, with no base.")
        if push.job_id or push.node_id not in (None, node.id):
            raise Conflict("push_committed", f"Push {push.id} was committed already. Start another.")
        if output.state not in begun:
            output.pushes.filter(node=node).update(output=None, node=None)
            push.output, push.node, push.pages = output, node, upload["pages"]
            push.save(update_fields=["output", "node", "pages"])
        elif push.output_id != output.id:
            raise _already_published(run)
    if uploads:
        run.nodes.filter(id=node.id).update(handed_in=True)


def require_publishable(run: Run, node: Node) -> None:
    """Raise an error if the outputs can no longer be published, which rolls back the node's submission.

    This matters because a node may delete its files once they are accepted. With ranks, another node's failure is not
    final, since that node can be retried alone.
    """
    if not node.rank and run.nodes.failed().exists() and any(other.exit_code for other in attempts.latest(run)):
        raise Conflict(
            "run_failed", f"Another node of run {run.id} has failed, so nothing is published. Run all its nodes again."
        )
    if not node.rank and run.state == Run.State.FAILED:
        raise _too_few_nodes(run, len(attempts.latest(run)))
    if run.node_count < run.least_nodes:
        if _seconds_left_to_join(run.started_at) > 0:
            raise TransientError(
                "gathering", f"Run {run.id} waits a moment for its other nodes. Try again.", retry_after=1
            )
        raise _too_few_nodes(run, run.node_count)


def publish_if_complete(run: Run) -> None:
    """If the run has succeeded, queue a job for each output that is waiting or has failed.

    The caller holds the run's lock.
    """
    for output in run.outputs.select_related("team", "job") if run.state == Run.State.SUCCEEDED else ():
        if output.state in (RunOutput.State.WAITING, RunOutput.State.FAILED):
            fields: dict[str, Any] = {"subject": output.dataset, "user": run.user, "team": output.team}
            output.job = queue.enqueue("output", queue=HUB_QUEUE, priority=queue.AWAITED, **fields)
            output.save(update_fields=["job"])


def run_output(attempt: Attempt) -> None:
    """Merge the nodes' pushes into one version, record its lineage, and queue `place_output`."""
    output = RunOutput.objects.select_related("run__user", "team").filter(job=attempt.job).first()
    if not output or not _seal(output):
        return
    output.run.user.require_role(output.team, Role.MEMBER, "publish a version")
    store_gc.begin_writing(attempt.job, output.team_id)

    def record(job: Job, version: Version) -> None:
        RunOutput.objects.filter(id=output.id).update(version=version)
        parents = output.run.inputs.values_list("version", flat=True)
        datasets.record_lineage(version, parents, Descent.How.RUN, output.run)
        queue.add_steps(job, [queue.Step("place_output")])

    message = f"Output {output.alias} of run {output.run_id}"
    message += f", which was sent {', '.join(output.run.signals)}" if output.run.signals else ""
    new = datasets.NewVersion(output.team, output.dataset_name, [], message, then=record)
    with new_builder() as builder:
        for push in output.pushes.order_by("node"):
            pushes.add_uploads(attempt, push, push.pages or 0, builder)
        entries = builder.finish(skip_invalid=False, advice="Rename or remove them in the output's folder.")
        with storage.temporary_manifest(attempt.ticking(entries)) as (listed, summary):
            if not summary.files:
                advice = f"Have the command write into ${names.variable_of(output.alias, 'OUTPUT')}."
                raise datasets.no_files(f"Output {output.alias} holds no files", builder.rejected, advice)
            datasets.commit_version(attempt, new, listed, summary, builder.rejected)


def place_output(attempt: Attempt) -> None:
    """Start caching the new version on the run's cluster, and delete the pushes.

    This is a separate step because a cache's lock must not be taken while the team's is held.
    """
    output = RunOutput.objects.select_related("run__user", "run__cluster").get(job=attempt.job)
    assert output.version
    for push in output.pushes.all():
        with suppress(WarmsetError):  # On failure, the push is deleted when it expires.
            pushes.discard(push)
    with transaction.atomic():
        placed = placements.place_all(output.run.user, {"": output.version}, output.run.cluster, queue.AWAITED)
        RunOutput.objects.filter(id=output.id).update(placement=placed[""])


@transaction.atomic
def _seal(output: RunOutput) -> bool:
    """Close the run to further nodes. Returns False if a node has joined since this job was queued.

    The end of that node queues another job.
    """
    run = Run.objects.select_for_update().get(id=output.run_id)
    if not run.outputs.filter(job=output.job_id).exists():
        return False
    if run.retried_at and (left := _seconds_left_to_join(run.retried_at)) >= 0:
        raise Postponed("Waiting a moment, in case the other nodes are retried too.", left)
    if run.key and run.expected_nodes is None and (left := _seconds_left_to_join(run.started_at)) >= 0:
        raise Postponed("Waiting a moment for further nodes, since --nodes is not given.", left)
    Run.objects.filter(id=run.id).update(sealed=True)
    return True


def _seconds_left_to_join(since: datetime) -> float:
    return (since + WAIT_FOR_NODES - timezone.now()).total_seconds()


def _already_published(run: Run) -> Conflict:
    return Conflict("already_published", f"Run {run.id} has published without these files. Push them by themselves.")


def _too_few_nodes(run: Run, nodes: int) -> Conflict:
    return Conflict(
        "nodes_missing",
        f"Run {run.id} is a retry with fewer nodes than the attempt before it ({nodes}), so nothing is published. "
        "Start all nodes again together, or give another job its own key. "
        "To retry one node alone, set RANK for each, from the first attempt on.",
    )
