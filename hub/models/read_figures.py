"""What runs have read, where it came from, and how long their readers were blocked."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from django.db import models

from hub.models.caches import Cluster

ORIGINS = ("node", "cache", "lake")


class Amount(NamedTuple):
    files: int
    bytes: int


@dataclass(frozen=True)
class ReadFigures:
    """A view of stored totals, whose keys are the fields of a node's report. A missing key counts as 0."""

    stored: Mapping[str, Any]

    @property
    def by_origin(self) -> dict[str, Amount]:
        return {
            name: Amount(self.stored.get(f"{name}_files", 0), self.stored.get(f"{name}_bytes", 0)) for name in ORIGINS
        }

    @property
    def files(self) -> int:
        return sum(amount.files for amount in self.by_origin.values())

    @property
    def bytes(self) -> int:
        return sum(amount.bytes for amount in self.by_origin.values())

    @property
    def packed_files(self) -> int:
        return int(self.stored.get("packed_files", 0))

    @property
    def whole_node(self) -> bool:
        """Return whether some of it is from the counters of mounts, which include other programs' reads."""
        return bool(self.stored.get("whole_node"))

    @property
    def seconds(self) -> float:
        """Return for how long reads were timed, summed over the nodes."""
        return float(self.stored.get("seconds", 0))

    @property
    def blocked_seconds(self) -> float:
        return float(self.stored.get("blocked_seconds", 0))

    @property
    def blocked_share(self) -> float | None:
        return round(min(self.blocked_seconds / self.seconds, 1), 3) if self.seconds else None


class ClusterReads(models.Model):
    """The totals of all runs that a cluster has had. They outlive the runs, since a metric's counter must not fall."""

    cluster = models.OneToOneField(Cluster, models.CASCADE, primary_key=True, related_name="+")
    totals = models.JSONField(default=dict)
