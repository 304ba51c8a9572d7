"""Routes that split a version, and that mend mistakes: removing a tag, reverting, undeleting and renaming."""

from typing import Any

from rest_framework import serializers

from caching.samples.rules import MAX_SIDES
from hub import traffic
from hub.actions import undeletion
from hub.actions.catalog import renaming, reverts, splits, tags
from hub.api.base import Input, View, operation, optional, text
from hub.api.datasets import DatasetInput, RefInput, VersionSerializer
from hub.api.jobs import InForceSerializer, JobSerializer
from hub.api.pushes import SampleRulesInput
from hub.models import Job, Version


class SideInput(Input):
    dataset = text(help_text="team/name. It is created with its first version.")
    share = text(32, help_text="Such as `80%`. The shares add up to 100.")


class SplitInput(RefInput, SampleRulesInput):
    sides = serializers.ListField(child=SideInput(), max_length=MAX_SIDES)
    tags = serializers.ListField(child=text(), required=False, max_length=100)
    message = optional(10_000)
    dry_run = serializers.BooleanField(required=False, help_text="Only report the sides.")


class UntaggedSerializer(VersionSerializer):
    warnings = serializers.ListField(child=serializers.CharField(), help_text="The rules that now find no version.")


class RevertInput(RefInput):
    message = optional(10_000)


class RevertedSerializer(VersionSerializer):
    created = serializers.BooleanField(help_text="False if the latest version had these files already.")


class UndeletedSerializer(serializers.Serializer):
    versions = VersionSerializer(many=True)
    notes = serializers.ListField(child=serializers.CharField(), help_text="What has not come back.")


class DatasetRenameInput(DatasetInput):
    new_name = text(help_text="With or without the team, which stays the same.")


class RenamedDatasetSerializer(InForceSerializer):
    dataset = serializers.CharField()
    former_names = serializers.ListField(child=serializers.CharField(), help_text="They keep naming it.")


class Split(View):
    @traffic.bulk
    @operation("split_version", body=SplitInput, reply=JobSerializer, status=202)
    def post(self, **fields: Any) -> Job:
        """Start a job that makes all sides of a split, or none. Its result has `sides` and `warnings`."""
        return splits.start_split(self.actor, **fields)


class Untag(View):
    @operation("untag_version", body=RefInput, reply=UntaggedSerializer)
    def post(self, ref: str) -> Version:
        """Remove the tag that `team/name@TAG` names, and return the version that had it."""
        version: Any = tags.untag(self.actor, ref)
        version.warnings = tags.untag_warnings(self.actor, version, ref)
        return version


class Revert(View):
    @traffic.bulk
    @operation("revert_dataset", body=RevertInput, reply=RevertedSerializer)
    def post(self, **fields: Any) -> Version:
        """Add a version with the files of an earlier one, so that those are the latest again."""
        version: Any
        version, created = reverts.revert(self.actor, **fields)
        version.created = created
        return version


class Undelete(View):
    @traffic.bulk
    @operation("undelete_version", body=RefInput, reply=UndeletedSerializer)
    def post(self, ref: str) -> Any:
        """Bring back a deleted version, or with no `@`, all that a dataset's last deletion took."""
        versions, notes = undeletion.undelete(self.actor, ref)
        return {"versions": versions, "notes": notes}


class Rename(View):
    @operation("rename_dataset", body=DatasetRenameInput, reply=RenamedDatasetSerializer)
    def post(self, dataset: str, new_name: str) -> Any:
        """Rename a dataset within its team. This is refused while it is leased. The job moves its cached folders."""
        renamed, job = renaming.rename(self.actor, dataset, new_name)
        former = [f"{renamed.team.name}/{each.name}" for each in renamed.former_names.all()]
        return {"dataset": renamed.full_name, "former_names": former, "job": job}
