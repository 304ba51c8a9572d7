"""The route by which a node reports its reads, and the figures that a run then has."""

import math
from typing import Any

from rest_framework import serializers

from hub.actions.runs import read_figures
from hub.api.base import Input, View, operation
from hub.models import Run, Scope
from hub.reads.read_advice import advice_for


def _count(**options: Any) -> serializers.IntegerField:
    return serializers.IntegerField(min_value=0, max_value=2**62, required=False, **options)


def _finite(value: float) -> None:
    if not math.isfinite(value):
        raise serializers.ValidationError("It must be a number.")


def _seconds(**options: Any) -> serializers.FloatField:
    return serializers.FloatField(min_value=0, max_value=10**9, required=False, validators=[_finite], **options)


class AmountSerializer(serializers.Serializer):
    files = serializers.IntegerField()
    bytes = serializers.IntegerField()


class ReadsSerializer(serializers.Serializer):
    files = serializers.IntegerField(source="read_figures.files")
    bytes = serializers.IntegerField(source="read_figures.bytes")
    node = AmountSerializer(source="read_figures.by_origin.node", help_text="From a node's memory or local copy.")
    cache = AmountSerializer(source="read_figures.by_origin.cache")
    lake = AmountSerializer(source="read_figures.by_origin.lake", help_text="From a source, or the hub's store.")
    packed_files = serializers.IntegerField(source="read_figures.packed_files", help_text="Of those from the cache.")
    blocked_share = serializers.FloatField(
        source="read_figures.blocked_share", allow_null=True, help_text="Of its time, from 0 to 1. Null if not timed."
    )
    whole_node = serializers.BooleanField(
        source="read_figures.whole_node", help_text="They are from NFS mounts, and include other programs' reads."
    )
    advice = serializers.SerializerMethodField(help_text="One line if reads are the bottleneck, or else empty.")

    def get_advice(self, run: Run) -> str:
        return advice_for(run)


class FiguresInput(Input):
    node_files = _count()
    node_bytes = _count()
    cache_files = _count()
    cache_bytes = _count()
    lake_files = _count()
    lake_bytes = _count()
    packed_files = _count()
    seconds = _seconds(help_text="For how long its reads have been timed.")
    blocked_seconds = _seconds(help_text="How much of that a reader has spent waiting for them.")


class ReportInput(Input):
    node = serializers.IntegerField(min_value=0, max_value=2**63 - 1)
    readers = FiguresInput(required=False, help_text="As the caller's own readers have counted them.")
    mounts = FiguresInput(required=False, help_text="From the host's NFS mounts. A run counts each host once.")


class Reads(View):
    @operation("report_reads", body=ReportInput, status=204, repeatable=True, scope=Scope.RUN)
    def post(self, id: int, **fields: Any) -> None:
        """Report one node's reads, as totals since it joined the run. The node may have finished already."""
        read_figures.record(self.actor, id, **fields)
