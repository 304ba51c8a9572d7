"""The route that ranks clusters by the data that they have cached."""

from typing import Any

from rest_framework import serializers

from hub.api.base import Input, View, operation, text
from hub.api.placements import STATES
from hub.models import Scope
from hub.reads import locality


class RefsInput(Input):
    refs = serializers.ListField(child=text(), min_length=1, max_length=100)


class HoldingSerializer(serializers.Serializer):
    ref = serializers.CharField(source="version.ref")
    cache = serializers.CharField(source="cache.name", allow_null=True, help_text="Null if no cache could take it.")
    state = serializers.ChoiceField(STATES, allow_null=True)
    bytes = serializers.IntegerField(source="version.bytes")
    cached_bytes = serializers.IntegerField()
    estimated = serializers.BooleanField(help_text="True if `cached_bytes` is estimated from a sample of its files.")


class StandingSerializer(serializers.Serializer):
    cluster = serializers.CharField(source="cluster.name")
    ready = serializers.BooleanField(help_text="A run there would start at once.")
    usable = serializers.BooleanField(help_text="False if its caches are down, closed to the data, or too small.")
    bytes = serializers.IntegerField()
    cached_bytes = serializers.IntegerField()
    missing_bytes = serializers.IntegerField()
    free_bytes = serializers.IntegerField()
    caches_down = serializers.ListField(child=serializers.CharField(), help_text="They count as holding nothing.")
    versions = HoldingSerializer(source="cached_versions", many=True)


class RankingSerializer(serializers.Serializer):
    clusters = StandingSerializer(many=True)


class Where(View):
    @operation("rank_clusters", body=RefsInput, reply=RankingSerializer, repeatable=True, scope=Scope.READ)
    def post(self, refs: list[str]) -> Any:
        """Rank your clusters by how much of these versions they have cached. It changes nothing."""
        return {"clusters": locality.ranking(self.actor, refs)}
