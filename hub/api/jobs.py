from rest_framework import serializers

from hub.api.base import View, operation
from hub.errors import NotFound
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
    state = serializers.ChoiceField(Job.State.choices)
    progress = ProgressSerializer(source="*")
    result = serializers.JSONField(
        allow_null=True,
        help_text="For an import or a push: `ref`, `digest`, `files`, `bytes`, `created`, `skipped`, `skipped_paths`.",
    )
    error = FailureSerializer(allow_null=True)
    created_at = serializers.DateTimeField()
    finished_at = serializers.DateTimeField(allow_null=True)


class OneJob(View):
    @operation("get_job", reply=JobSerializer)
    def get(self, id: int) -> Job:
        """Ask again until `state` is `done` or `failed`."""
        if job := Job.objects.visible_to(self.actor).filter(id=id).first():
            return job
        raise NotFound(f"There is no job {id}.")
