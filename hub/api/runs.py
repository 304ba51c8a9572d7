from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from hub.actions import runs
from hub.api.base import Input, PageQuery, TextMap, View, exact, operation, optional, page, page_of, plain, text
from hub.api.experiments import ClusterChoiceInput
from hub.api.placements import PlacementSerializer, Seen
from hub.models import Run, Scope


class InputSerializer(PlacementSerializer):
    hit = serializers.BooleanField(help_text="It was ready when the run started.")


class RunSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    state = serializers.ChoiceField(Run.State.choices)
    experiment = serializers.CharField(source="experiment.full_name", allow_null=True)
    cluster = serializers.CharField(source="cluster.name")
    user = serializers.CharField(source="user.username")
    key = serializers.CharField()
    nodes = serializers.IntegerField(source="nodes.count", help_text="How many callers have joined it.")
    data = serializers.SerializerMethodField(help_text="Its inputs, by alias.")  # type: ignore[assignment]
    params = serializers.DictField(child=serializers.CharField())
    exit_code = serializers.IntegerField(allow_null=True)
    waited_seconds = serializers.FloatField(allow_null=True, help_text="For its data. Null while it is waiting.")
    lease_seconds = serializers.IntegerField()
    expires_at = serializers.DateTimeField()
    started_at = serializers.DateTimeField()
    finished_at = serializers.DateTimeField(allow_null=True)

    @extend_schema_field(serializers.DictField(child=InputSerializer()))
    def get_data(self, run: Run) -> dict[str, Any]:
        return {
            item.alias: InputSerializer(
                Seen(item.placement, item.placement.mount_for(run.cluster_id), item.hit, withheld=not item.ready_at)
            ).data
            for item in run.inputs.all()
        }


class StartedRunSerializer(RunSerializer):
    node = serializers.IntegerField(help_text="This caller, among those with the same key. Send it with `finish`.")


class RunInput(ClusterChoiceInput):
    experiment = optional(help_text="team/name. An unknown one is created.")
    data = TextMap(child=text(), default=dict, help_text="References by alias, on top of the experiment's.")  # type: ignore[assignment]
    key = optional(200, help_text="One user's callers with one key join one run, and get the same versions.")
    lease = text(required=False, help_text=f"How long it may go without a heartbeat. Default: {runs.DEFAULT_LEASE}.")
    params = TextMap(child=exact(allow_blank=True), required=False)
    host = optional(255)


class FinishInput(Input):
    exit_code = serializers.IntegerField(required=False, min_value=-(2**31), max_value=2**31 - 1)
    node = serializers.IntegerField(required=False, help_text="Without it, the first node that has not finished.")


class RunsQuery(PageQuery):
    experiment = plain()
    dataset = plain()
    user = plain()
    state = serializers.ChoiceField(Run.State.choices, required=False)


class RunView(View):
    def detailed(self, run_id: int) -> Run:
        return Run.objects.visible_to(self.actor).detailed().numbered(run_id)


class Runs(RunView):
    @operation("list_runs", query=RunsQuery, reply=page_of(RunSerializer))
    def get(self, limit: int, after: int, **filters: str) -> Any:
        """Newest first."""
        return page(
            Run.objects.visible_to(self.actor).matching(self.actor, **filters).detailed(), limit=limit, after=after
        )

    @operation("start_run", body=RunInput, reply=StartedRunSerializer, status=201, scope=Scope.RUN)
    def post(self, **fields: Any) -> Run:
        """Resolve the inputs, warm them, and lease them. It answers at once, with null paths until all are ready."""
        node = runs.start_run(self.actor, **fields)
        run: Any = self.detailed(node.run_id)
        run.node = node.id
        return run


class OneRun(RunView):
    @operation("get_run", reply=RunSerializer)
    def get(self, id: int) -> Run:
        return self.detailed(id)


class Heartbeat(RunView):
    @operation("renew_run", reply=RunSerializer, repeatable=True, scope=Scope.RUN)
    def post(self, id: int) -> Run:
        """Renew the lease. Send one about three times a lease, also while waiting for data."""
        return self.detailed(runs.heartbeat(self.actor, id).id)


class Finish(RunView):
    @operation("finish_run", body=FinishInput, reply=RunSerializer, scope=Scope.RUN)
    def post(self, id: int, **fields: int) -> Run:
        """End one caller's part. The last to finish ends the run and its lease; the first failure is its exit code."""
        return self.detailed(runs.finish(self.actor, id, **fields).id)
