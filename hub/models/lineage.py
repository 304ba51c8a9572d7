"""The record of which versions were made from which."""

from django.db import models

from hub.models.datasets import Version
from hub.models.runs import Run


class Descent(models.Model):
    """A lineage edge: `version` was made from `parent`."""

    class How(models.TextChoices):
        RUN = "run"
        SUBSET = "subset"
        BASE = "base"  # A push that used the parent as its base.
        REVERT = "revert"  # It has the same files as the parent.

    version = models.ForeignKey(Version, models.PROTECT, related_name="+", db_index=False)
    parent = models.ForeignKey(Version, models.PROTECT, related_name="+")
    how = models.CharField(max_length=8, choices=How)
    run = models.ForeignKey(Run, models.SET_NULL, null=True, related_name="+")
    recipe = models.JSONField(null=True)  # A subset's options. See docs/formats.md.

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["version", "parent"], name="one_descent_per_pair")]
