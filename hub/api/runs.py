"""Routes that start, renew and finish runs."""

from datetime import timedelta
from typing import Any

from django.utils import timezone
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from hub import traffic
from hub.actions.runs import attempts, ending, runs
from hub.api.base import Input, PageQuery, TextMap, View, exact, filter_field, operation, optional, page, page_of, text
from hub.api.caches import MountSerializer
from hub.api.experiments import ClusterChoiceInput
from hub.api.jobs import FailureSerializer
from hub.api.placements import MountedPlacement, PlacementSerializer
from hub.api.read_figures import ReadsSerializer
from hub.api.reuse import reused
from hub.errors import Conflict
from hub.models import Placement, Run, RunOutput, Scope
from hub.reads.runs import detailed_run


class InputSerializer(PlacementSerializer):
    hit = serializers.BooleanField(help_text="It was ready when the run started, on a cache that could serve it.")


class RunFailureSerializer(FailureSerializer):
    job = serializers.IntegerField(allow_null=True, help_text="The fill that failed.")


class OutputSerializer(serializers.Serializer):
    dataset = serializers.CharField()
    state = serializers.ChoiceField(RunOutput.State.choices)
    ref = serializers.CharField(source="version.ref", allow_null=True)
    digest = serializers.CharField(source="version.digest", allow_null=True)
    placement = serializers.IntegerField(source="placement_id", allow_null=True, help_text="On the run's cluster.")
    error = FailureSerializer(source="job.error", allow_null=True, help_text="With a `ref`: why it is not cached.")


class RunSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    state = serializers.ChoiceField(Run.State.choices)
    waiting = serializers.BooleanField(source="is_waiting", help_text="It is `running`, but waits for its data.")
    error = RunFailureSerializer(source="failure", allow_null=True, help_text="Why it failed, if the hub knows.")
    experiment = serializers.CharField(source="experiment.full_name", allow_null=True)
    cluster = serializers.CharField(source="cluster.name")
    user = serializers.CharField(source="user.username")
    key = serializers.CharField()
    nodes = serializers.IntegerField(source="node_count", help_text="Callers that joined, less those retried since.")
    data = serializers.SerializerMethodField(help_text="Its inputs, by alias.")  # type: ignore[assignment]
    outputs = serializers.SerializerMethodField(help_text="By alias.")
    expected_nodes = serializers.IntegerField(allow_null=True)
    unfinished_nodes = serializers.IntegerField()
    hosts = serializers.ListField(child=serializers.CharField(), help_text="Up to 100.")
    command = serializers.ListField(child=serializers.CharField())
    git_commit = serializers.CharField()
    git_dirty = serializers.BooleanField()
    params = serializers.DictField(child=serializers.CharField())
    exit_code = serializers.IntegerField(allow_null=True)
    signals = serializers.ListField(child=serializers.CharField(), help_text="Those that its nodes were sent.")
    waited_seconds = serializers.FloatField(allow_null=True, help_text="Time spent waiting for data. Null until then.")
    gave_up_after_seconds = serializers.FloatField(
        allow_null=True, help_text="How long it waited, if it ended without its data."
    )
    reads = serializers.SerializerMethodField(help_text="Null until a node has reported some.")
    lease_seconds = serializers.IntegerField()
    expires_at = serializers.DateTimeField()
    started_at = serializers.DateTimeField()
    finished_at = serializers.DateTimeField(allow_null=True)

    @extend_schema_field(serializers.DictField(child=InputSerializer()))
    def get_data(self, run: Run) -> dict[str, Any]:
        shape = reused(InputSerializer)
        inputs = {
            item.alias: shape.to_representation(
                MountedPlacement(
                    item.placement, item.placement.mount_for(run.cluster_id), item.hit, withheld=not item.ready_at
                )
            )
            for item in run.inputs.all()
        }
        if run.was_stopped and run.waited_seconds is None:  # A client waits until each input has a path, or one fails.
            for each in inputs.values():
                each.update(state=Placement.State.FAILED, error=FailureSerializer(run.error).data, kept_bytes=0)
        return inputs

    @extend_schema_field(ReadsSerializer(allow_null=True))
    def get_reads(self, run: Run) -> dict[str, Any] | None:
        return reused(ReadsSerializer).to_representation(run) if run.reads else None

    @extend_schema_field(serializers.DictField(child=OutputSerializer()))
    def get_outputs(self, run: Run) -> dict[str, Any]:
        shape = reused(OutputSerializer)
        return {item.alias: shape.to_representation(item) for item in run.outputs.all()}


class StartedRunSerializer(RunSerializer):
    node = serializers.IntegerField(help_text="This caller's node id in the run. Send it with `finish`.")
    aliases = serializers.DictField(child=serializers.CharField(), help_text="Maps the caller's aliases to the run's.")
    heartbeat_seconds = serializers.FloatField(help_text="How often to send heartbeats, if they name the node.")


def _id(**options: Any) -> serializers.IntegerField:
    return serializers.IntegerField(min_value=0, max_value=2**63 - 1, **options)


class RunInput(ClusterChoiceInput):
    experiment = optional(help_text="team/name. An unknown one is created.")
    data = TextMap(child=text(), default=dict, help_text="References by alias, on top of the experiment's.")  # type: ignore[assignment]
    key = optional(200, help_text="One user's callers with one key join one run, and get the same versions.")
    lease = text(required=False, help_text=f"How long it may go without a heartbeat. Default: {runs.DEFAULT_LEASE}.")
    params = TextMap(child=exact(allow_blank=True), required=False, max_length=1000)
    host = optional(255)
    mounted = serializers.ListField(
        child=text(),
        required=False,
        max_length=1000,
        help_text="The caches on which a fill may start. If another is needed, nothing starts, and the error "
        "`mount_unconfirmed` has `inputs`, each with `ref`, `digest`, `cache`, `mount`, `cache_down` and "
        "`cache_problem`.",
    )
    cache_up_to = optional(
        64,
        help_text="A size, for a caller that streams. Of an input that is larger, only the first files are cached. Its "
        "state then ends at `partial`, and it never gets a `path`.",
    )
    outputs = TextMap(child=text(), required=False, help_text="Datasets by alias. It needs the scope `write`.")
    like = _id(required=False, help_text="An earlier run, whose exact inputs take the place of the experiment's.")
    nodes = serializers.IntegerField(required=False, min_value=1, max_value=10**6, help_text="How many will join.")
    rank = optional(64, help_text="This caller's rank. Its outputs replace those of an earlier caller with that rank.")
    launch = optional(
        64, help_text="With `rank`: the same for callers that were started together. Another launch replaces them all."
    )
    late = serializers.BooleanField(required=False, help_text="False: a key joins only a run that has not ended.")
    within = _id(required=False, help_text="Your enclosing run. It is joined if it has every requested input.")
    restarts = serializers.IntegerField(
        required=False, min_value=0, max_value=2**31 - 1, help_text="With `within`: how often its job was requeued."
    )
    command = serializers.ListField(child=exact(2**17, allow_blank=True), required=False, max_length=10_000)
    git_commit = serializers.RegexField(r"^[0-9a-f]{40,64}$", required=False, max_length=64)
    git_dirty = serializers.BooleanField(required=False)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        """Redact the secrets here, because that can be slow and the request's transaction has not begun yet."""
        given = {name: attrs.pop(name) for name in ("params", "command", "git_commit", "git_dirty") if name in attrs}
        return attrs | {"record": runs.provenance_of(**given)}


class HeartbeatInput(Input):
    node = _id(required=False, help_text="It lets the hub tell a retry from a node that is still at work.")


class UploadInput(Input):
    push = _id()
    pages = serializers.IntegerField(min_value=0, max_value=2**31)


def fingerprint_field(**options: Any) -> serializers.RegexField:
    help_text = "A SHA-256 of all that the command's work depends on, other than its inputs. `reuse_run` compares it."
    return serializers.RegexField(r"^[0-9a-f]{64}$", max_length=64, help_text=help_text, **options)


class NodeEndInput(Input):
    fingerprint = fingerprint_field(required=False)
    signals = serializers.ListField(
        child=serializers.RegexField(r"^SIG[A-Z0-9]{2,8}$"),
        required=False,
        max_length=32,
        help_text="The signals that the node's command was sent, such as SIGTERM.",
    )


class HandInInput(NodeEndInput):
    node = _id()
    uploads = TextMap(child=UploadInput(), default=dict, help_text="For each alias, an uncommitted push.")


class FinishInput(NodeEndInput):
    exit_code = serializers.IntegerField(required=False, min_value=-(2**31), max_value=2**31 - 1)
    node = serializers.IntegerField(required=False, help_text="Without it, the first node that has not finished.")
    error_code = optional(64, help_text="The client's error, such as `not_mounted`, if the command did not start.")
    seconds_ago = serializers.FloatField(
        required=False, min_value=0, max_value=3600, help_text="How long ago it ended."
    )

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        """Work out the time of the finish here, before any wait for a lock could delay it."""
        if (seconds := attrs.pop("seconds_ago", 0)) > 0:
            attrs["at"] = timezone.now() - timedelta(seconds=seconds)
        return attrs


class RunsQuery(PageQuery):
    experiment = filter_field()
    dataset = filter_field()
    user = filter_field()
    state = serializers.ChoiceField(Run.State.choices, required=False)
    leasing = optional(help_text="Only the runs that hold a lease on this version.")
    cache = optional(help_text="Only the runs that hold a lease on this cache.")


class RunView(View):
    def detailed(self, run_id: int) -> Run:
        return detailed_run(self.actor, run_id)


class Runs(RunView):
    @operation("list_runs", query=RunsQuery, reply=page_of(RunSerializer))
    def get(self, limit: int, after: int, **filters: str) -> Any:
        """List runs, newest first."""
        return page(
            Run.objects.visible_to(self.actor).matching(self.actor, **filters).detailed(), limit=limit, after=after
        )

    @operation("start_run", body=RunInput, reply=StartedRunSerializer, status=201, scope=Scope.RUN)
    def post(self, **fields: Any) -> Run:
        """Start a run: resolve its inputs, warm them and lease them.

        The reply comes at once, and its paths are null until every input is ready.
        """
        try:
            node = runs.start_run(self.actor, **fields)
        except runs.MountUnconfirmed as refusal:
            inputs = [
                {"ref": v.ref, "digest": v.digest, "cache": mount.cache.name, "mount": MountSerializer(mount).data}
                | {"cache_down": mount.cache.is_down, "cache_problem": mount.cache.why_down}
                for v, mount in refusal.inputs
            ]
            detail = "The run needs a fill on a cache that is not in `mounted`. Check its mount, and add it."
            raise Conflict("mount_unconfirmed", detail, inputs=inputs) from None
        run: Any = self.detailed(node.run_id)
        run.node, run.aliases = node.id, node.aliases
        run.heartbeat_seconds = attempts.heartbeat_seconds(run)
        return run


class OneRun(RunView):
    @operation("get_run", reply=RunSerializer)
    def get(self, id: int) -> Run:
        """Get a run, with the state and path of each input."""
        return self.detailed(id)


class Heartbeat(RunView):
    @traffic.heartbeat
    @operation("renew_run", body=HeartbeatInput, reply=RunSerializer, repeatable=True, scope=Scope.RUN)
    def post(self, id: int, node: int | None = None) -> Run:
        """Renew a run's lease. Send about three heartbeats in each lease period, also while waiting for data."""
        return self.detailed(runs.heartbeat(self.actor, id, node, at=timezone.now()).id)


class Finish(RunView):
    @operation("finish_run", body=FinishInput, reply=RunSerializer, scope=Scope.RUN)
    def post(self, id: int, **fields: Any) -> Run:
        """Report that one node has finished.

        The run and its lease end with the last node. The run's exit code is that of the first node that failed.
        """
        return self.detailed(ending.finish(self.actor, id, **fields).id)


class End(RunView):
    @operation("end_run", reply=RunSerializer, scope=Scope.RUN)
    def post(self, id: int) -> Run:
        """End a run for all its nodes, and release its leases. This stops no process.

        The run becomes `failed`, with the error `run_ended`. So do its inputs, if it was still waiting for them.
        """
        return self.detailed(ending.end(self.actor, id).id)


class HandIn(RunView):
    @operation("hand_in_outputs", body=HandInInput, reply=RunSerializer)
    def post(self, id: int, **fields: Any) -> Run:
        """Report that one node has succeeded, and submit its output files.

        They are published when every node has done so.
        """
        return self.detailed(ending.submit_outputs(self.actor, id, **fields).id)
