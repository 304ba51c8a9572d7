"""The route for a version's lineage."""

from typing import Any

from rest_framework import serializers

from hub.api.base import View, operation
from hub.api.datasets import RefInput
from hub.api.runs import RunSerializer
from hub.models import Descent
from hub.reads import lineage, references


class AncestryInput(RefInput):
    depth = serializers.IntegerField(default=10, min_value=1, max_value=50, help_text="Steps in each direction.")


class RelativeSerializer(serializers.Serializer):
    ref = serializers.CharField()
    digest = serializers.CharField()
    level = serializers.IntegerField(help_text="Steps from the version. Negative for what came before it.")
    origin = serializers.CharField(help_text="The same as a version's `origin`.")
    deleted = serializers.BooleanField()


class EdgeSerializer(serializers.Serializer):
    parent = serializers.CharField(source="parent.ref")  # type: ignore[assignment]
    child = serializers.CharField(source="child.ref")
    how = serializers.ChoiceField(Descent.How.choices)
    run = serializers.IntegerField(allow_null=True)
    recipe = serializers.JSONField(allow_null=True, help_text="A subset's options, by their names in the API.")
    recipe_text = serializers.CharField(help_text="The same, as on the command line.")


class LineageSerializer(serializers.Serializer):
    ref = serializers.CharField()
    parents = serializers.ListField(child=serializers.CharField(), help_text="What it was made from.")
    children = serializers.ListField(child=serializers.CharField(), help_text="What was made from it.")
    hidden_parents = serializers.IntegerField(help_text="How many parents the caller may not read.")
    runs = RunSerializer(many=True, help_text="The run that made it, and later runs that made the same files.")
    versions = RelativeSerializer(many=True)
    edges = EdgeSerializer(many=True)
    complete = serializers.BooleanField(help_text=f"False past `depth`, or {lineage.MAX_VERSIONS} edges each way.")


class Lineage(View):
    @operation("get_lineage", query=AncestryInput, reply=LineageSerializer)
    def get(self, ref: str, depth: int) -> Any:
        """Get the versions that this one was made from, and those that were made from it."""
        version = references.resolve(self.actor, ref)
        found = lineage.around(self.actor, version, depth)
        return {
            "ref": version.ref,
            "parents": [parent.ref for parent in found.parents],
            "children": [child.ref for child in found.children],
            "hidden_parents": lineage.hidden_parents(self.actor, version),
            "runs": lineage.made_by(self.actor, version),
            "versions": [
                {"ref": v.ref, "digest": v.digest, "level": level}
                | {"origin": v.origin_for(self.actor), "deleted": bool(v.deleted_at)}
                for v, level in found.levels.items()
            ],
            "edges": found.edges,
            "complete": found.complete,
        }
