from typing import Any

from rest_framework import serializers

from hub.api.base import Input, View, operation, text
from hub.models import Placement, Scope
from hub.reads import locality


class RefsInput(Input):
    refs = serializers.ListField(child=text(), min_length=1, max_length=100)


class HoldingSerializer(serializers.Serializer):
    ref = serializers.CharField(source="version.ref")
    cache = serializers.CharField(source="cache.name", allow_null=True, help_text="Null if none there could take it.")
    state = serializers.ChoiceField(Placement.State.choices, allow_null=True)
    bytes = serializers.IntegerField(source="version.bytes")
    cached_bytes = serializers.IntegerField()
    estimated = serializers.BooleanField(help_text="From a sample of what it shares with other versions there.")


class StandingSerializer(serializers.Serializer):
    cluster = serializers.CharField(source="cluster.name")
    ready = serializers.BooleanField(help_text="A run there would start at once.")
    usable = serializers.BooleanField(help_text="False if its caches are down, closed to the data, or too small.")
    bytes = serializers.IntegerField()
    cached_bytes = serializers.IntegerField()
    missing_bytes = serializers.IntegerField()
    free_bytes = serializers.IntegerField()
    versions = HoldingSerializer(source="holdings", many=True)


class RankingSerializer(serializers.Serializer):
    clusters = StandingSerializer(many=True)


class Where(View):
    @operation("rank_clusters", body=RefsInput, reply=RankingSerializer, repeatable=True, scope=Scope.READ)
    def post(self, refs: list[str]) -> Any:
        """The caller's clusters, with the one that has most of these versions first. It changes nothing."""
        return {"clusters": locality.ranking(self.actor, refs)}
