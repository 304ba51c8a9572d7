"""Progress output: bars on a terminal or in a notebook, and plain lines on stderr elsewhere."""

import os
import re
import sys
import threading
import time
from collections import deque
from dataclasses import dataclass, field
from typing import Any

from warmset import _notebook, _text

_RATE_WINDOW = 10.0
_REPEAT_NOTE_SECONDS = 300
_SIZE_OR_DURATION = re.compile(r"\b\d[\d.]* (?:B|[KMGTP]iB|s|min|h|d)\b")


@dataclass
class _Task:
    next_line_at: float
    samples: deque[tuple[float, int]] = field(default_factory=deque)
    note: str = ""  # The last one that was printed.
    noted_at: float = 0
    bar: Any = None

    def rate(self, now: float, done: int) -> float:
        """Record a sample, and return the bytes per second over the last `_RATE_WINDOW` seconds."""
        if self.samples and done < self.samples[-1][1]:
            self.samples.clear()
        self.samples.append((now, done))
        while len(self.samples) > 2 and now - self.samples[0][0] > _RATE_WINDOW:
            self.samples.popleft()
        since, before = self.samples[0]
        return (done - before) / (now - since) if now > since else 0

    def is_news(self, note: str, now: float) -> bool:
        """Return whether to print a note: at once if it gives a new reason, and rarely if only its details differ."""
        if not note or note == self.note:
            return False
        return _reason(note) != _reason(self.note) or now - self.noted_at >= _REPEAT_NOTE_SECONDS


class ProgressDisplay:
    """Shows one bar or line per label. It prints and imports nothing until the first update, and is thread-safe."""

    def __init__(self, *, enabled: bool = True) -> None:
        self._enabled = enabled
        self._on_terminal = enabled and sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._in_notebook = enabled and _notebook.is_active()
        self._tasks: dict[str, _Task] = {}
        self._bars: Any = None
        self._lock = threading.Lock()
        self._started = time.monotonic()

    def __enter__(self) -> "ProgressDisplay":
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        for task in self._tasks.values() if self._in_notebook else ():
            task.bar.end(done=not failure)
        if self._bars:
            self._bars.stop()

    def show(self, label: str, progress: dict[str, Any]) -> None:
        """Update from the `progress` field of a job or a placement."""
        counts = progress["done_bytes"], progress["total_bytes"], progress["done_files"]
        self.update(label, *counts, progress["waiting_for"], rate=progress.get("bytes_per_second"))

    def update(
        self, label: str, done: int, total: int | None, files: int, note: str = "", *, rate: float | None = None
    ) -> None:
        """Show the progress of some work. Without a `rate`, it is worked out from the earlier updates."""
        if not self._enabled:
            return
        with self._lock:
            now = time.monotonic()
            task = self._tasks.setdefault(label, _Task(next_line_at=now))
            figures = _figures(done, total, files, rate or task.rate(now, done))
            if self._in_notebook:
                if now >= task.next_line_at:
                    task.bar, task.next_line_at = task.bar or _notebook.Bar(label), now + 0.2
                    task.bar.draw(done, total, figures)
            elif self._on_terminal:
                self._draw(task, label, done, total, figures)
            elif now >= task.next_line_at:
                print(f"{label}: {figures}" if done or files else f"{label} ...", file=sys.stderr, flush=True)
                # Print often at first, then rarely, so that a wait of hours does not flood a job's log.
                task.next_line_at = now + min(max(2, (now - self._started) / 4), 60)
            if task.is_news(note, now):
                task.note, task.noted_at = note, now
                self._print(_text.escape_lines(note))

    def conclude(self, label: str, text: str) -> None:
        """Print a last remark on the work with this label, once, if its progress was shown."""
        with self._lock:
            if (task := self._tasks.get(label)) and task.note != text:
                task.note = text
                self._print(_text.escape_lines(text))

    def _print(self, text: str) -> None:
        if self._bars:
            self._bars.console.print(text, markup=False, highlight=False, emoji=False)
        else:
            print(text, file=sys.stderr, flush=True)

    def _draw(self, task: _Task, label: str, done: int, total: int | None, figures: str) -> None:
        if not self._bars:
            from rich.console import Console
            from rich.progress import BarColumn, Progress, TextColumn
            from rich.table import Column

            self._bars = Progress(
                TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True, max_width=32)),
                BarColumn(bar_width=None, table_column=Column(min_width=8, ratio=1)),
                TextColumn("{task.fields[figures]}", markup=False),
                console=Console(stderr=True),
                expand=True,
                transient=True,
                redirect_stdout=False,
            )
            self._bars.start()
        if task.bar is None:
            task.bar = self._bars.add_task(label, total=total, figures=figures)
        self._bars.update(task.bar, completed=done, total=total, figures=figures)


def _reason(note: str) -> str:
    """Return a note's first line, without the figures that change as time passes."""
    return _SIZE_OR_DURATION.sub("", note.partition("\n")[0])


def _figures(done: int, total: int | None, files: int, rate: float) -> str:
    figures = (
        [f"{_text.size(done)} of {_text.size(total)}"] if total else [_text.count(files, "file"), _text.size(done)]
    )
    if rate:
        figures.append(f"{_text.size(rate)}/s")
        if total:
            figures.append(f"{_text.duration(max(0, total - done) / rate)} left")
    return ", ".join(figures)
