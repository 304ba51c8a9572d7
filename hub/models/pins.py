from typing import Self

from django.db import models
from django.utils import timezone

from hub.models.people import User
from hub.models.placements import Placement
from hub.models.rules import Rule


class PinQuerySet(models.QuerySet["Pin"]):
    def in_force(self) -> Self:
        return self.exclude(until__lte=timezone.now())

    def drop_unseen(self) -> None:
        """After access was taken away: nobody may hold what they cannot see, and so cannot release."""
        for user in User.objects.filter(id__in=self.values("user")):
            self.filter(user=user).exclude(placement__in=Placement.objects.visible_to(user)).delete()


class Pin(models.Model):
    placement = models.ForeignKey(Placement, models.CASCADE, related_name="pins")
    user = models.ForeignKey(User, models.PROTECT, related_name="+")
    rule = models.ForeignKey(Rule, models.CASCADE, null=True, related_name="pins")  # It is the rule's, not the user's.
    reason = models.TextField(blank=True)
    until = models.DateTimeField(null=True)
    created_at = models.DateTimeField(auto_now_add=True)

    objects = PinQuerySet.as_manager()

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(
                fields=["placement", "user"], condition=models.Q(rule=None), name="one_own_pin_per_person"
            )
        ]

    @property
    def summary(self) -> str:
        if self.rule_id:
            return f"pinned by a rule of {self.user.username}"
        return f"pinned by {self.user.username}" + (f" until {self.until:%Y-%m-%d %H:%M} UTC" if self.until else "")
