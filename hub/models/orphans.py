"""What was left broken when someone lost their rights, until another person takes it over or dismisses it."""

from typing import Self

from django.db import models
from django.db.models import Q
from django.utils import timezone

from hub.errors import NotFound
from hub.models.caches import Cache, Cluster
from hub.models.datasets import Dataset
from hub.models.follows import Follow
from hub.models.people import Membership, Role, S3Key, Team, Token, User
from hub.models.placements import Placement
from hub.models.rules import Rule
from hub.models.runs import Run


class OrphanQuerySet(models.QuerySet["Orphan"]):
    def visible_to(self, user: User) -> Self:
        """Return those that the user has the role to deal with."""
        if user.is_admin:
            return self.all()
        working, owned = Team.objects.with_role(user, Role.MEMBER), Team.objects.with_role(user, Role.OWNER)
        cacheable = Dataset.objects.open_to(working) if user.is_a_member else Dataset.objects.none()
        return self.filter(
            Q(dataset__in=cacheable, placement__cache__in=Cache.objects.visible_to(user))
            | Q(dataset__in=cacheable, rule__cluster__in=Cluster.objects.visible_to(user))
            | Q(kind=Orphan.Kind.FOLLOW, team__in=working)
            | Q(kind__in=[Orphan.Kind.TOKEN, Orphan.Kind.S3_KEY], team__in=owned)
            | Q(run__in=Run.objects.visible_to(user), team__in=working)
        )

    def unresolved(self) -> Self:
        """Leave out those that no longer matter, such as a pin that would have ended by now."""
        owned = Membership.objects.filter(role=Role.OWNER).values("team")
        return self.exclude(
            Q(until__lte=timezone.now())
            | Q(placement__version__deleted_at__isnull=False)
            | Q(placement__cache__removed_at__isnull=False)
            | Q(kind=Orphan.Kind.OWNERSHIP, team__in=owned)
            | Q(run__state__in=[Run.State.SUCCEEDED, Run.State.FAILED])
        )

    def numbered(self, orphan_id: int) -> "Orphan":
        if orphan := self.filter(id=orphan_id).first():
            return orphan
        raise NotFound(f"There is no orphan {orphan_id}. Someone may have dealt with it already.")


class Orphan(models.Model):
    class Kind(models.TextChoices):
        OWNERSHIP = "ownership", "Ownership"
        FOLLOW = "follow", "Follow"
        RULE = "rule", "Rule"
        PIN = "pin", "Pin"
        TOKEN = "token", "Token"
        S3_KEY = "s3_key", "S3 key"
        RUN = "run", "Run"

    kind = models.CharField(max_length=16, choices=Kind)
    name = models.TextField()
    user = models.ForeignKey(User, models.PROTECT, related_name="+")  # Whom it depended on.
    detail = models.TextField()  # What happened to it, and why.
    created_at = models.DateTimeField(auto_now_add=True)
    # These three decide who may see it, and its entries in the audit log.
    team = models.ForeignKey(Team, models.CASCADE, null=True, related_name="+")
    dataset = models.ForeignKey(Dataset, models.CASCADE, null=True, related_name="+")
    cluster = models.ForeignKey(Cluster, models.CASCADE, null=True, related_name="+")
    # The thing itself. Deleting that deletes this row too.
    follow = models.OneToOneField(Follow, models.CASCADE, null=True, related_name="+")
    rule = models.OneToOneField(Rule, models.CASCADE, null=True, related_name="+")
    token = models.OneToOneField(Token, models.CASCADE, null=True, related_name="+")
    s3_key = models.OneToOneField(S3Key, models.CASCADE, null=True, related_name="+")  # Null if it was revoked.
    run = models.OneToOneField(Run, models.CASCADE, null=True, related_name="+")
    # A pin ends with its user's access. These are what it takes to make it again.
    placement = models.ForeignKey(Placement, models.CASCADE, null=True, related_name="+")
    reason = models.TextField(blank=True)
    until = models.DateTimeField(null=True)  # When the pin, token or key would have ended anyway.

    objects = OrphanQuerySet.as_manager()

    class Meta:
        ordering = ["id"]

    def get_absolute_url(self) -> str:
        if self.run_id:
            return f"/runs/{self.run_id}/"
        if self.dataset:
            return f"/placements/?q={self.dataset.full_name}" if self.placement_id else self.dataset.get_absolute_url()
        return f"/teams/{self.team.name}/" if self.team else "/admin/tokens/"

    @property
    def title(self) -> str:
        if self.kind == self.Kind.S3_KEY and not self.s3_key_id:
            return f"The S3 key {self.name} was revoked"
        return _TITLES[self.kind].format(self.name)

    @property
    def can_take_over(self) -> bool:
        return self.kind != self.Kind.RUN and (self.kind != self.Kind.S3_KEY or self.s3_key_id is not None)


_TITLES = {
    "ownership": "Nobody owns {}",
    "follow": "{} no longer follows its source",
    "rule": "The rule for {} has stopped",
    "pin": "The pin of {} has ended",
    "token": "Nobody looks after the token {}",
    "s3_key": "Nobody looks after the S3 key {}",
    "run": "The user of {} has lost rights that it needs",
}
