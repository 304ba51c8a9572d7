"""The route that finds an earlier run to reuse."""

from typing import Any

from rest_framework import serializers

from hub import traffic
from hub.actions.runs import reuse
from hub.api.base import Input, TextMap, View, operation, optional, text
from hub.api.runs import fingerprint_field
from hub.models import Scope


class ReuseInput(Input):
    fingerprint = fingerprint_field()
    experiment = optional()
    data = TextMap(child=text(), default=dict)  # type: ignore[assignment]
    outputs = TextMap(child=text(), default=dict)
    like = serializers.IntegerField(required=False, min_value=0, max_value=2**63 - 1)
    nodes = serializers.IntegerField(default=1, min_value=1, help_text="The fewest nodes that the run must have had.")


class ReusedSerializer(serializers.Serializer):
    run = serializers.IntegerField(allow_null=True, help_text="Null if no run fits.")
    outputs = serializers.DictField(child=serializers.CharField(), help_text="The version of each alias.")
    reverted = serializers.ListField(child=serializers.CharField(), help_text="The aliases that got a new version.")


class Reuse(View):
    @traffic.bulk
    @operation("reuse_run", body=ReuseInput, reply=ReusedSerializer, repeatable=True, scope=Scope.RUN)
    def post(self, **fields: Any) -> Any:
        """Find a run that succeeded with this fingerprint and these inputs, got no signal, and whose outputs exist.

        An output that is no longer its dataset's latest version is reverted to. The fields are those of `start_run`.
        """
        run, outputs = reuse.reuse(self.actor, **fields)
        refs = {alias: version.ref for alias, (version, _) in outputs.items()}
        return {"run": run and run.id, "outputs": refs, "reverted": [alias for alias in refs if outputs[alias][1]]}
