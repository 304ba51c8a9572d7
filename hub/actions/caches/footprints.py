"""Recording the footprints of versions that have been cached. This reads each one's manifest once."""

import logging

import pyarrow as pa
from django.db.models import F, QuerySet

from caching.errors import TransientError, WarmsetError
from caching.eviction.replay.footprints import Footprint, footprint_of
from caching.io.batches import batched
from hub.jobs.attempt import Attempt
from hub.models import Placement, Version, VersionFootprint

log = logging.getLogger(__name__)


def record_missing(attempt: Attempt, placements: QuerySet[Placement]) -> None:
    """Record the footprint of each of these placements' versions, unless it has a current one."""
    versions = Version.with_parts.filter(id__in=placements.values("version")).exclude(footprint__unhashed=F("unhashed"))
    for ids in batched(list(versions.exclude(manifest="").values_list("id", flat=True)), 50):
        rows = [
            VersionFootprint(version=version, unhashed=version.unhashed, packed=footprint.packed())
            for version in attempt.ticking(Version.with_parts.filter(id__in=ids).defer("sketch"))
            if (footprint := _read(attempt, version))
        ]
        VersionFootprint.objects.bulk_create(
            rows, update_conflicts=True, unique_fields=["version"], update_fields=["unhashed", "packed"]
        )


def _read(attempt: Attempt, version: Version) -> Footprint | None:
    """Return None if the manifest is gone or damaged. One such version must not stop advice or garbage collection."""
    try:
        return footprint_of(attempt.ticking(version.entries_as_imported()))
    except TransientError:
        raise
    except (WarmsetError, OSError, pa.ArrowException) as error:
        if not (version.deleted_at or version.is_part):
            log.warning("Version %s has no footprint, since its manifest cannot be read: %s", version.id, error)
        return None
