"""The retry policy, with its sleeps recorded instead of slept."""

import asyncio
from types import SimpleNamespace

import pytest

from caching import activity
from caching.sources import retries
from caching.sources.retries import Retryable


@pytest.fixture
def slept(monkeypatch):
    async def sleep(seconds):
        waits.append(seconds)

    waits = []
    monkeypatch.setattr(activity, "sleep", sleep)
    monkeypatch.setattr(retries, "time", SimpleNamespace(sleep=waits.append))  # Other threads still sleep.
    return waits


def call(errors, *, asynchronous):
    """Retry an attempt that raises each of `errors` in turn, removing it from the list, and then succeeds."""

    def attempt():
        if errors:
            raise errors.pop(0)
        return "done"

    async def attempt_async():
        return attempt()

    if asynchronous:
        return asyncio.run(retries.call_async(attempt_async, Retryable))
    return retries.call(attempt, Retryable)


@pytest.mark.parametrize("asynchronous", [False, True])
def test_seven_tries_are_made_with_doubling_waits(slept, asynchronous):
    with pytest.raises(Retryable, match="try 7"):
        call([Retryable(f"try {n}") for n in range(1, 10)], asynchronous=asynchronous)
    assert [0.05 <= seconds / 2**n <= 0.15 for n, seconds in enumerate(slept)] == [True] * 6
    assert call([Retryable("busy")] * 6, asynchronous=asynchronous) == "done"


@pytest.mark.parametrize("asynchronous", [False, True])
def test_another_error_is_raised_at_once(slept, asynchronous):
    with pytest.raises(KeyError):
        call([KeyError()], asynchronous=asynchronous)
    assert slept == []


def test_the_wait_that_a_server_asks_for_is_kept(slept):
    assert call([Retryable("busy", 20)], asynchronous=True) == "done"
    assert slept == [20]
