"""Routes for sharing a dataset outside its team."""

from typing import Any

from rest_framework import serializers

from hub.actions.access import sharing
from hub.actions.access.lost_access import Effects
from hub.api.base import View, operation, optional, text
from hub.api.datasets import DatasetInput, DependentsSerializer
from hub.api.jobs import InForceSerializer
from hub.models import Dataset, Job, Role, Scope
from hub.reads.sharing import access_warnings, who_can_still_read


class SharingSerializer(InForceSerializer):
    dataset = serializers.CharField()
    public = serializers.BooleanField()
    teams = serializers.ListField(child=serializers.CharField())
    group = serializers.IntegerField(allow_null=True, help_text="The POSIX group that its readers must be in.")
    cautions = serializers.ListField(child=serializers.CharField(), help_text="Where access on nodes differs.")


class UnsharedSerializer(SharingSerializer, DependentsSerializer):
    readers = serializers.CharField(help_text="Who can still read it, in a sentence.")


class ShareInput(DatasetInput):
    audience = text(help_text="A team, or `everyone`.")
    group = text(required=False, help_text="A POSIX group's number, in place of its team's; or `none`.")


class UnshareInput(DatasetInput):
    audience = optional(help_text="A team, or `everyone`. Without it, the dataset becomes private to its team.")


class SharingView(View):
    def described(self, dataset: Dataset, job: Job | None = None) -> dict[str, Any]:
        return {
            "dataset": dataset.full_name,
            "public": dataset.public,
            "teams": [team.name for team in dataset.shared_with.all()],
            "group": dataset.group,
            "cautions": access_warnings(dataset, self.actor),
            "job": job,
        }


class Share(SharingView):
    @operation("get_sharing", query=DatasetInput, reply=SharingSerializer)
    def get(self, dataset: str) -> Any:
        """Get who may read a dataset besides its team."""
        found = Dataset.objects.visible_to(self.actor).named(dataset)
        self.actor.require_role(found.team, Role.VIEWER, "see who may read a dataset")
        return self.described(found)

    @operation("share", body=ShareInput, reply=SharingSerializer, scope=Scope.ADMIN)
    def post(self, dataset: str, **fields: str) -> Any:
        """Let another team, or everyone, read a dataset."""
        return self.described(*sharing.share(self.actor, dataset, **fields))


class Unshare(SharingView):
    @operation("unshare", body=UnshareInput, reply=UnsharedSerializer, scope=Scope.ADMIN)
    def post(self, dataset: str, audience: str = "") -> Any:
        """Stop sharing a dataset with a team, or with everyone."""
        found, job = sharing.unshare(self.actor, dataset, audience, effects := Effects())
        return self.described(found, job) | {
            "readers": who_can_still_read(found, audience),
            "dependents": list(map(str, effects)),
        }
