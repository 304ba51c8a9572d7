"""Routes for usage figures and a cache's space."""

from datetime import timedelta
from typing import Any

from django.utils import timezone
from rest_framework import serializers

from caching.units import parse_duration
from hub.api.base import Input, PageQuery, View, operation, optional, page, page_of, text
from hub.models import Cache, Dataset, Team, Usage
from hub.reads import space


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
        help_text="What a copy for each run would have fetched, beyond what fills fetched. It is negative in an hour "
        "whose fills took back earlier savings."
    )


class PartSerializer(serializers.Serializer):
    dataset = serializers.CharField(help_text="Empty for the sum of those that the caller may not see.")
    own_bytes = serializers.IntegerField(source="own", help_text="Held by one version alone.")
    shared_bytes = serializers.IntegerField(source="shared")


class LevelSerializer(serializers.Serializer):
    at = serializers.DateTimeField()
    used_bytes = serializers.IntegerField()
    capacity_bytes = serializers.IntegerField()


class SpaceSerializer(serializers.Serializer):
    in_use_bytes = serializers.IntegerField(source="split.in_use", help_text="Leased, or used within the grace.")
    pinned_bytes = serializers.IntegerField(source="split.pinned", help_text="Pinned, or held as a last copy.")
    evictable_bytes = serializers.IntegerField(source="split.evictable_or_kept")
    kept_bytes = serializers.IntegerField(source="split.kept", help_text="Of those, held by failed fills alone.")
    reserved_bytes = serializers.IntegerField(source="split.reserved")
    free_bytes = serializers.IntegerField(source="split.free")
    datasets = PartSerializer(many=True, help_text="Largest first.")
    levels = LevelSerializer(many=True, help_text="How full it was from each moment on.")


class SinceQuery(Input):
    since = text(default="7d", help_text="A duration.")


class UsageQuery(PageQuery, SinceQuery):
    cache = optional()
    team = optional()
    dataset = optional()


class Figures(View):
    @operation("list_usage", query=UsageQuery, reply=page_of(UsageSerializer))
    def get(self, since: str, cache: str = "", team: str = "", dataset: str = "", **paging: int) -> Any:
        """List usage figures by hour, cache and dataset, newest first."""
        start = timezone.now() - timedelta(seconds=parse_duration(since), hours=1)
        rows = Usage.objects.visible_to(self.actor).filter(hour__gt=start).select_related("cache", "dataset__team")
        if cache:
            rows = rows.filter(cache=Cache.objects.visible_to(self.actor).named(cache))
        if team:
            rows = rows.filter(dataset__team=Team.objects.visible_to(self.actor).named(team))
        if dataset:
            rows = rows.filter(dataset=Dataset.objects.visible_to(self.actor).named(dataset))
        return page(rows, **paging)


class Space(View):
    @operation("get_space", query=SinceQuery, reply=SpaceSerializer)
    def get(self, name: str, since: str) -> Any:
        """Get what takes up a cache's space now, and how full the cache has been."""
        cache = Cache.objects.visible_to(self.actor).named(name)
        levels = space.levels(cache, timezone.now() - timedelta(seconds=parse_duration(since)))
        return {
            "split": space.by_state([cache])[cache.id],
            "datasets": space.by_dataset(cache, self.actor),
            "levels": [{"at": at, "used_bytes": used, "capacity_bytes": capacity} for at, used, capacity in levels],
        }
