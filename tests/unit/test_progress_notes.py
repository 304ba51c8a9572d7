"""A long wait must not flood a job's log with its reason."""

from types import SimpleNamespace

import pytest

from warmset import _progress

ROOM = "Waiting for room: a/b@v1 lacks {} MiB, since cache c holds 57.2 MiB.\nIn use: a/c@v1 (used {} ago)."


@pytest.fixture
def printed(monkeypatch, capsys):
    """Return a function that shows a note at a given second, and returns whether it was printed."""
    clock = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr(_progress, "time", clock)
    display = _progress.ProgressDisplay()

    def show(second, note):
        clock.monotonic = lambda: second
        display.update("Caching", 0, 100, 0, note)
        return bool(note) and note in capsys.readouterr().err

    return show


def test_a_note_whose_details_change_is_repeated_only_rarely(printed):
    assert [n for n in range(0, 700, 3) if printed(n, ROOM.format(9.8 + n % 2, f"{n} s"))] == [0, 300, 600]


def test_a_note_is_not_repeated_after_each_try(printed):
    note = ROOM.format(9.8, "2 min")
    assert [printed(*each) for each in [(0, note), (1, ""), (2, note), (900, note)]] == [True, False, False, False]


def test_a_new_reason_is_printed_at_once(printed):
    notes = [ROOM.format(9.8, "1 s"), "Waiting for the fill of a/b@v1.", "Waiting for the fill of a/b@v2."]
    assert all(printed(*each) for each in enumerate(notes))
