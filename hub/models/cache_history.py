"""What a replay of a cache's history needs, beyond its runs and evictions."""

from typing import Any

from django.db import models
from django.db.models.signals import post_delete
from django.dispatch import receiver
from django.utils import timezone

from hub.models.caches import Cache
from hub.models.datasets import Version
from hub.models.pins import Pin
from hub.models.placements import Placement


class PlacementEvent(models.Model):
    """Something that happened to a placement, from `start` to `end`."""

    class Kind(models.TextChoices):
        USE = "use"  # A warm, a request for its path, or direct reads.
        PIN = "pin"  # It is recorded when the pin is deleted.
        HOLD = "hold"  # It was held as the last copy.
        FILL = "fill"
        FAILED_FILL = "failed_fill"

    placement = models.ForeignKey(Placement, models.CASCADE, related_name="events")
    kind = models.CharField(max_length=16, choices=Kind)
    start = models.DateTimeField()
    end = models.DateTimeField(db_index=True)
    # The rest is for fills.
    got_room_at = models.DateTimeField(null=True)  # Null if it did not have to wait for room.
    fetched_bytes = models.BigIntegerField(default=0)
    unhashed = models.BooleanField(default=False)  # Some of the version's hashes were not known yet.


class PolicyRecord(models.Model):
    """A cache's eviction policy from this moment on. See docs/formats.md."""

    cache = models.ForeignKey(Cache, models.CASCADE, related_name="policy_records")
    at = models.DateTimeField()
    policy = models.JSONField()

    class Meta:
        ordering = ["id"]


class VersionFootprint(models.Model):
    """A version's packed `Footprint`. It outlives the manifest of a deleted version."""

    version = models.OneToOneField(Version, models.CASCADE, primary_key=True, related_name="footprint")
    unhashed = models.BigIntegerField()  # The version's count when this was made. It is outdated if that has changed.
    packed = models.BinaryField()


@receiver(post_delete, sender=Pin)
def _record_pin(instance: Pin, **_: Any) -> None:
    """Keep the pin's period. This is a signal because pins also go with their rule, their user or a right of access."""
    end = min(timezone.now(), instance.until or timezone.now())
    PlacementEvent.objects.create(
        placement_id=instance.placement_id, kind=PlacementEvent.Kind.PIN, start=instance.created_at, end=end
    )
