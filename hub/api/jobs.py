"""Routes for background jobs."""

from typing import Any

from rest_framework import serializers

from hub.api.base import PageQuery, View, filter_field, operation, page, page_of
from hub.models import Job


class FailureSerializer(serializers.Serializer):
    code = serializers.CharField()
    detail = serializers.CharField()


class ProgressSerializer(serializers.Serializer):
    done_files = serializers.IntegerField()
    total_files = serializers.IntegerField(allow_null=True)
    done_bytes = serializers.IntegerField(help_text="This includes the part of a file that has arrived so far.")
    total_bytes = serializers.IntegerField(allow_null=True)
    fetched_bytes = serializers.IntegerField(help_text="Bytes from sources. The rest was already cached.")
    bytes_per_second = serializers.FloatField(allow_null=True)
    seconds_left = serializers.FloatField(allow_null=True)
    waiting_for = serializers.CharField(help_text="What the job is waiting for, if anything.")


class JobSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    kind = serializers.CharField()
    subject = serializers.CharField()
    state = serializers.ChoiceField(Job.State.choices)
    progress = ProgressSerializer(source="*")
    result = serializers.JSONField(
        allow_null=True,
        help_text="For an import or a push: `ref`, `digest`, `files`, `bytes`, `created`, `warnings`, `skipped` and "
        "`skipped_paths`.",
    )
    error = FailureSerializer(allow_null=True)
    created_at = serializers.DateTimeField()
    finished_at = serializers.DateTimeField(allow_null=True)


class InForceSerializer(serializers.Serializer):
    job = JobSerializer(allow_null=True, help_text="Ends when caches enforce the change. Null if no cache is affected.")


class JobsQuery(PageQuery):
    kind = filter_field()
    state = serializers.ChoiceField(Job.State.choices, required=False)


class Jobs(View):
    @operation("list_jobs", query=JobsQuery, reply=page_of(JobSerializer))
    def get(self, limit: int, after: int, **filters: str) -> Any:
        """List jobs, newest first. Routine jobs, such as health checks, appear only if `kind` asks for them."""
        return page(Job.objects.visible_to(self.actor).matching(**filters), limit=limit, after=after)


class OneJob(View):
    @operation("get_job", reply=JobSerializer)
    def get(self, id: int) -> Job:
        """Get a job. Poll until its `state` is `done` or `failed`."""
        return Job.objects.numbered_for(self.actor, id)
