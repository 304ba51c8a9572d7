"""Pinning a placement, which protects it from eviction, and unpinning it."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from django.db import transaction
from django.utils import timezone

from caching.errors import WarmsetError, quoted
from caching.units import parse_duration
from hub.actions import audit
from hub.actions.caches import placements
from hub.errors import Conflict
from hub.models import Mount, Orphan, Placement, Role, User


@transaction.atomic
def pin(actor: User, ref: str, *, reason: str = "", until: str = "", **where: Any) -> tuple[Placement, Mount]:
    """Warm the version and pin it. Warming takes the cache's lock, which then covers the pin too."""
    end = _parse_end(until) if until else None
    placement, mount = placements.warm(actor, ref, **where)
    placement.pins.update_or_create(user=actor, rule=None, defaults={"reason": reason, "until": end})
    orphans = Orphan.objects.filter(placement=placement)
    (orphans.filter(until__lte=end) if end else orphans).delete()  # Only those whose work this pin does.
    audit.record(actor, "placement.pin", placement, reason=reason, until=end and end.isoformat())
    return placement, mount


@transaction.atomic
def unpin(actor: User, ref: str, **where: str) -> Placement:
    """Remove the actor's own pin. If the actor has none and owns the team, remove other people's pins."""
    placement = placements.find_shared(actor, ref, "unpin a version", **where)
    pins = placement.pins.in_force().filter(rule=None)
    if not pins.filter(user=actor).delete()[0]:
        if not (other := pins.first()):
            if by_rule := placement.pins.exclude(rule=None).first():
                detail = f"A rule keeps {placement.version.ref} warm. {by_rule.how_to_end(actor)}"
                raise Conflict("pinned_by_rule", detail)
            raise Conflict("not_pinned", f"{placement.version.ref} is not pinned on cache {placement.cache.name}.")
        actor.require_role(placement.version.dataset.team, Role.OWNER, f"unpin what is {other.summary}")
        pins.delete()
    audit.record(actor, "placement.unpin", placement)
    return placement


def _parse_end(text: str) -> datetime:
    """Parse a future date, time or duration. A date means the end of that day, in UTC.

    Dates like 01/02 are refused, since countries read them differently.
    """
    moment = None
    with suppress(ValueError, OverflowError, WarmsetError):
        if re.fullmatch(r"\d{4}-\d\d-\d\d", text):
            moment = datetime.combine(date.fromisoformat(text), time(23, 59, 59), UTC)
        elif re.match(r"\d{4}-", text):
            typed = datetime.fromisoformat(text)
            moment = typed.astimezone(UTC) if typed.tzinfo else typed.replace(tzinfo=UTC)
        elif not text.isdigit():
            moment = timezone.now() + timedelta(seconds=parse_duration(text))
    if not moment or moment <= timezone.now():
        raise WarmsetError("invalid_date", f"{quoted(text)} is not a time to come. Write it like 2031-03-03, or 7d.")
    return moment
