"""Listing and exporting the audit log."""

import json
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from caching.units import parse_duration
from hub.models import AuditEntry, User
from hub.reads.history import in_batches

HEADINGS = ("id", "at", "user", "token", "address", "action", "subject", "team", "details")


def entries(viewer: User, *, since: str = "", **filters: str) -> QuerySet[AuditEntry]:
    """Return the matching entries that the viewer may see, newest first. `since` is a duration such as `7d`."""
    start = timezone.now() - timedelta(seconds=parse_duration(since)) if since else None
    return AuditEntry.objects.visible_to(viewer).matching(since=start, **filters).prefetch_related("user", "team")


def exported(found: QuerySet[AuditEntry]) -> Iterator[list[Any]]:
    for entry in in_batches(found):
        user, team = entry.user.username if entry.user else "", " ".join(entry.team_names)
        details = json.dumps(entry.details, ensure_ascii=False)
        yield [entry.id, entry.at, user, entry.token, entry.address, entry.action, entry.subject, team, details]
