from django.db import models

from hub.models.caches import Cache


class Route(models.Model):
    """`cache` fills from `peer` where that holds the version, since it is nearer than the lake."""

    cache = models.ForeignKey(Cache, models.CASCADE, related_name="routes")
    peer = models.ForeignKey(Cache, models.CASCADE, related_name="+")
    folder = models.TextField()  # Where the cache's workers see the peer's export.
    nodes = models.JSONField(default=list)  # Their networks, to which a managed peer opens every dataset.

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["cache", "peer"], name="one_route_per_pair")]
