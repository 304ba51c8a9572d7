"""A clock for a hub in the test's own process, which the test can move ahead."""

from datetime import datetime, timedelta


class Clock:
    """Each reading is slightly later than the last, so the machine's speed does not change a history."""

    def __init__(self, monkeypatch):
        self.now = datetime.now().astimezone() + timedelta(hours=1)  # So that no real access time looks like a read.
        clock = self

        class Moved(datetime):
            @classmethod
            def now(cls, tz=None):
                clock.now += timedelta(microseconds=10)
                return clock.now.astimezone(tz)

        monkeypatch.setattr("django.utils.timezone.datetime", Moved)

    def advance(self, **period):
        self.now += timedelta(**period)
