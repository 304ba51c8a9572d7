"""Pins, which protect placements from eviction."""

from typing import Self

from django.db import models
from django.utils import timezone

from hub.models.people import User
from hub.models.placements import Placement
from hub.models.rules import Rule


class PinQuerySet(models.QuerySet["Pin"]):
    def in_force(self) -> Self:
        return self.exclude(until__lte=timezone.now())

    def delete_invisible(self) -> None:
        """Delete the pins whose users can no longer see the placement, and so could never unpin it.

        Call this after taking access away.
        """
        for user in User.objects.filter(id__in=self.values("user")):
            self.filter(user=user).exclude(placement__in=Placement.objects.visible_to(user)).delete()


class Pin(models.Model):
    placement = models.ForeignKey(Placement, models.CASCADE, related_name="pins")
    user = models.ForeignKey(User, models.PROTECT, related_name="+")
    # If set, the pin belongs to the rule and not to the user.
    rule = models.ForeignKey(Rule, models.CASCADE, null=True, related_name="pins")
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

    def how_to_end(self, viewer: User) -> str:
        if not self.rule:
            return "Unpin it first."
        if not Rule.objects.visible_to(viewer).filter(id=self.rule.id).exists():
            return "Move the tag, or have the rule removed."
        return f"Move the tag, or remove the rule: warmset rule rm {self.rule.ref} --cluster {self.rule.cluster.name}"
