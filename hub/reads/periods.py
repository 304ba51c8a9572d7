"""Periods of time as people write them, and their division into the columns of a chart. All times are in UTC."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from django.utils import timezone

from caching.errors import WarmsetError, quoted
from caching.units import parse_duration

HOUR, DAY = timedelta(hours=1), timedelta(days=1)
EPOCH = datetime(1970, 1, 5, tzinfo=UTC)  # A Monday, so that weeks begin on one.
_DATE = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
_DAYS = [timedelta(days=n) for n in (1, 7, 28, 364, 3640)]
TRAFFIC_STEPS = [HOUR, *_DAYS]
SPACE_STEPS = [*(timedelta(seconds=n) for n in (1, 5, 15, 60, 300, 900, 3600, 3 * 3600, 12 * 3600)), *_DAYS]


@dataclass(frozen=True)
class Period:
    start: datetime
    end: datetime  # The first moment that is not in it.

    def from_no_earlier_than(self, moment: datetime) -> "Period":
        return Period(moment, self.end) if self.start < moment < self.end else self

    def edges(self, steps: list[timedelta], most: int = 60) -> list[datetime]:
        """Divide it into about `most` columns or fewer. All edges but the outer two fall on round times."""
        step = next((step for step in steps if self.end - self.start <= most * step), steps[-1])
        edges, at = [self.start], self.start - (self.start - EPOCH) % step
        while (at := at + step) < self.end:
            edges.append(at)
        return [*edges, self.end]


def hour_of(moment: datetime) -> datetime:
    return moment.replace(minute=0, second=0, microsecond=0)


def last_days(days: int) -> Period:
    """Return the last `days` days, including today."""
    now = timezone.now()
    return Period(hour_of(now).replace(hour=0) - (days - 1) * DAY, now)


def parse_period(since: str, until: str = "") -> Period:
    """Return the period from the full hour of `since` to that of `until`, or to now.

    A date in `until` is included. If `since` is empty, the period begins 30 days before its end.
    """
    now = timezone.now()
    end = parse_moment(until) + DAY * bool(re.fullmatch(_DATE, until.strip())) if until else now
    end = hour_of(end) if end < now else now
    start = hour_of(parse_moment(since) if since else end - 30 * DAY)
    if start >= end:
        raise WarmsetError(
            "invalid_date",
            f"The period would begin at {start:%Y-%m-%d %H:%M} UTC and end at {end:%Y-%m-%d %H:%M} UTC. "
            "Choose an earlier start. Reports count whole hours, up to now.",
        )
    return Period(start, end)


def parse_moment(text: str) -> datetime:
    """Read a date, an ISO 8601 time, or a duration back from now. A bare number is refused: it could be a year."""
    typed = text.strip()
    with suppress(ValueError, OverflowError, WarmsetError):
        if re.match(_DATE, typed):
            moment = datetime.fromisoformat(typed)
            if 1970 <= moment.year < 3000:
                return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
        elif not typed.isdigit():
            return timezone.now() - timedelta(seconds=parse_duration(typed))
    raise WarmsetError(
        "invalid_date",
        f"{quoted(text)} is not a date or a duration. Write it like 2026-03-01, 2026-03-01T12:00 or 30d.",
    )
