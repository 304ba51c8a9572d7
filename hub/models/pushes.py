"""Uploads that have not yet become versions."""

from django.db import models

from hub.models.datasets import Version
from hub.models.jobs import Job
from hub.models.people import Team, User
from hub.models.runs import Node, RunOutput


class Push(models.Model):
    """An upload in progress. Its list of files is in the store, in pages. Its dataset may not exist yet."""

    user = models.ForeignKey(User, models.CASCADE, related_name="pushes")
    team = models.ForeignKey(Team, models.CASCADE, related_name="+")
    dataset_name = models.CharField(max_length=64)
    base = models.ForeignKey(Version, models.PROTECT, null=True, related_name="+")
    tags = models.JSONField(default=list)
    message = models.TextField(blank=True)
    skip_invalid = models.BooleanField(default=False)
    if_latest = models.BooleanField(default=False, db_default=False)  # It fails unless its base is the latest.
    job = models.OneToOneField(Job, models.CASCADE, null=True, related_name="push")  # Set by the commit.
    # Set instead of `job` when a node submits the push as its part of a run's output.
    output = models.ForeignKey(RunOutput, models.SET_NULL, null=True, related_name="pushes")
    node = models.ForeignKey(Node, models.SET_NULL, null=True, related_name="+")
    pages = models.BigIntegerField(null=True)
    created_at = models.DateTimeField(auto_now_add=True)
    touched_at = models.DateTimeField(auto_now_add=True)

    @property
    def folder(self) -> str:
        return f"pushes/{self.id}"
