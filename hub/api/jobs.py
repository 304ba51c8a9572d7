from typing import Any

from rest_framework import serializers

from hub.api.base import PageQuery, View, operation, page, page_of, plain
from hub.models import Job


class FailureSerializer(serializers.Serializer):
    code = serializers.CharField()
    detail = serializers.CharField()


class ProgressSerializer(serializers.Serializer):
    done_files = serializers.IntegerField()
    total_files = serializers.IntegerField(allow_null=True)
    done_bytes = serializers.IntegerField()
    total_bytes = serializers.IntegerField(allow_null=True)
    fetched_bytes = serializers.IntegerField(help_text="What sources have sent. The rest was in the cache.")
    bytes_per_second = serializers.FloatField(allow_null=True)
    seconds_left = serializers.FloatField(allow_null=True)
    waiting_for = serializers.CharField(help_text="Empty unless it is held up.")


class JobSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    kind = serializers.CharField()
    subject = serializers.CharField()
    state = serializers.ChoiceField(Job.State.choices)
    progress = ProgressSerializer(source="*")
    result = serializers.JSONField(
        allow_null=True,
        help_text="For an import or a push: `ref`, `digest`, `files`, `bytes`, `created`, `skipped`, `skipped_paths`.",
    )
    error = FailureSerializer(allow_null=True)
    created_at = serializers.DateTimeField()
    finished_at = serializers.DateTimeField(allow_null=True)


class InForceSerializer(serializers.Serializer):
    job = JobSerializer(allow_null=True, help_text="Ends when caches enforce the change. Null if none is concerned.")


class JobsQuery(PageQuery):
    kind = plain()
    state = serializers.ChoiceField(Job.State.choices, required=False)


class Jobs(View):
    @operation("list_jobs", query=JobsQuery, reply=page_of(JobSerializer))
    def get(self, limit: int, after: int, **filters: str) -> Any:
        """Newest first. Routine ones, such as health checks, are left out unless `kind` names them."""
        return page(Job.objects.visible_to(self.actor).matching(**filters), limit=limit, after=after)


class OneJob(View):
    @operation("get_job", reply=JobSerializer)
    def get(self, id: int) -> Job:
        """Ask again until `state` is `done` or `failed`."""
        return Job.objects.visible_to(self.actor).numbered(id)
