"""The audit log."""

from datetime import datetime
from typing import Any, Self

from django.db import models

from hub.models.caches import Cluster
from hub.models.datasets import Dataset
from hub.models.people import Role, Team, User


class AuditEntryQuerySet(models.QuerySet["AuditEntry"]):
    def visible_to(self, user: User) -> Self:
        """Return the user's own entries, and those about the teams that they own.

        An entry is left out if it names a dataset or a cluster that the user may not see.
        """
        if user.is_admin:
            return self.all()
        return self.filter(
            models.Q(user=user) | models.Q(team__in=Team.objects.with_role(user, Role.OWNER)),
            models.Q(dataset=None) | models.Q(dataset__in=Dataset.objects.readable_by(user)),
            models.Q(cluster=None) | models.Q(cluster__in=Cluster.objects.visible_to(user)),
        )

    def matching(
        self, *, user: str = "", team: str = "", action: str = "", subject: str = "", since: datetime | None = None
    ) -> Self:
        """Apply the filters that are not empty. `action` is a full name such as `dataset.share`, or its first word."""
        wanted = {"user__username__iexact": user, "subject__icontains": subject, "at__gte": since}
        found = self.filter(**{key: value for key, value in wanted.items() if value})
        if team:  # These match `AuditEntry.team_names`.
            found = found.filter(
                models.Q(team__name__iexact=team)
                | models.Q(details__teams__icontains=f'"{team}"')
                | models.Q(action="cache.quota", details__of__iexact=team)
            )
        return found.filter(models.Q(action=action) | models.Q(action__startswith=f"{action}.")) if action else found


class AuditEntry(models.Model):
    """One change, or one run's use of one version. Entries stay for ever, unless WARMSET_KEEP_AUDIT is set."""

    at = models.DateTimeField(auto_now_add=True, db_index=True)
    user = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")  # Null if warmset itself acted.
    token = models.BigIntegerField(null=True)  # The token's id. It is not a foreign key, so it outlives the token.
    address = models.CharField(max_length=64, blank=True)
    action = models.CharField(max_length=32)
    subject = models.TextField()
    details = models.JSONField(default=dict)
    # These three decide who may see the entry.
    team = models.ForeignKey(Team, models.PROTECT, null=True, related_name="+")
    dataset = models.ForeignKey(Dataset, models.PROTECT, null=True, related_name="+", db_index=False)
    cluster = models.ForeignKey(Cluster, models.PROTECT, null=True, related_name="+", db_index=False)

    objects = AuditEntryQuerySet.as_manager()

    class Meta:
        ordering = ["-id"]

    @property
    def team_names(self) -> list[str]:
        """Return the teams that the entry concerns. Only the owners of `team` may see it because of that."""
        # Earlier releases named a quota's team only in the details.
        own = self.team.name if self.team else self.details.get("of") if self.action == "cache.quota" else None
        return list(dict.fromkeys(filter(None, [own, *self.details.get("teams", ())])))

    @property
    def other_details(self) -> dict[str, Any]:
        return {name: value for name, value in self.details.items() if name != "teams"}
