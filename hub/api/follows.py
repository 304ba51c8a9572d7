from typing import Any

from rest_framework import serializers

from hub.actions import follows
from hub.api.base import PageQuery, View, operation, page, page_of
from hub.api.datasets import DatasetInput
from hub.models import Follow


class FollowSerializer(serializers.Serializer):
    dataset = serializers.CharField(source="dataset.full_name")
    origin = serializers.CharField()
    every_seconds = serializers.IntegerField()
    user = serializers.CharField(source="user.username")
    version = serializers.CharField(source="version.ref", help_text="What the source held at `checked_at`.")
    checked_at = serializers.DateTimeField(help_text="The last look that succeeded.")
    due_at = serializers.DateTimeField()
    problem = serializers.CharField(source="trouble", help_text="Why the last look failed. Otherwise empty.")


class UnfollowedSerializer(serializers.Serializer):
    dataset = serializers.CharField(source="full_name")


class Follows(View):
    @operation("list_follows", query=PageQuery, reply=page_of(FollowSerializer))
    def get(self, **paging: int) -> Any:
        """Datasets that follow their sources. An import with `follow` adds one."""
        return page(Follow.objects.visible_to(self.actor), **paging)


class Unfollow(View):
    @operation("unfollow", body=DatasetInput, reply=UnfollowedSerializer)
    def post(self, dataset: str) -> Any:
        return follows.unfollow(self.actor, dataset)
