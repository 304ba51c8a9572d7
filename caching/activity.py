"""Signs that this process is getting somewhere. A worker that gives none for long is taken for hung, and replaced.

Any loop that can run for minutes calls `report`, directly or through the helpers that read and batch.
"""

import asyncio
import time

_reports = 0


def report() -> None:
    global _reports
    _reports += 1


def reports() -> int:
    """Only a change in it means anything."""
    return _reports


async def sleep(seconds: float) -> None:
    """A wait that is meant, and so is no hang."""
    until = time.monotonic() + seconds
    while (left := until - time.monotonic()) > 0:
        await asyncio.sleep(min(left, 1))
        report()
