from datetime import timedelta
from typing import Any

from django.utils import timezone
from rest_framework import serializers

from caching.units import parse_duration
from hub.api.base import PageQuery, View, operation, optional, page, page_of, text
from hub.models import Cache, Dataset, Team, Usage


class UsageSerializer(serializers.Serializer):
    hour = serializers.DateTimeField()
    cache = serializers.CharField(source="cache.name")
    team = serializers.CharField(source="dataset.team.name")
    dataset = serializers.CharField(source="dataset.full_name")
    space_bytes = serializers.IntegerField(help_text="The most that it held in this hour.")
    hits = serializers.IntegerField(help_text="Inputs of runs that were ready.")
    misses = serializers.IntegerField()
    fetched_bytes = serializers.IntegerField()
    saved_bytes = serializers.IntegerField(
        help_text="Not fetched thanks to the cache: hits, and files reused by fills."
    )


class UsageQuery(PageQuery):
    since = text(default="7d", help_text="A duration.")
    cache = optional()
    team = optional()
    dataset = optional()


class Figures(View):
    @operation("list_usage", query=UsageQuery, reply=page_of(UsageSerializer))
    def get(self, since: str, cache: str = "", team: str = "", dataset: str = "", **paging: int) -> Any:
        """By hour, cache and dataset, newest first."""
        start = timezone.now() - timedelta(seconds=parse_duration(since), hours=1)
        rows = Usage.objects.visible_to(self.actor).filter(hour__gt=start).select_related("cache", "dataset__team")
        if cache:
            rows = rows.filter(cache=Cache.objects.named(cache))
        if team:
            rows = rows.filter(dataset__team=Team.objects.visible_to(self.actor).named(team))
        if dataset:
            rows = rows.filter(dataset=Dataset.objects.visible_to(self.actor).named(dataset))
        return page(rows, **paging)
