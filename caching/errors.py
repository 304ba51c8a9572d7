from dataclasses import dataclass, field
from typing import Any


class WarmsetError(Exception):
    """A failure that a person can act on. `code` is stable; `detail` gives the cause and the next step."""

    def __init__(self, code: str, detail: str, **facts: Any) -> None:
        super().__init__(detail)
        self.code = code
        self.detail = detail
        self.facts = facts


class Transient(WarmsetError):
    """A failure that may pass by itself, so the work is worth trying again."""


def show(text: str) -> str:
    """Quote a name for a message, so that no character in it can pass for something else."""
    return text if text.isprintable() and text == text.strip() and text else ascii(text)


@dataclass
class Findings:
    """A count of files with something wrong, and the first few by name."""

    KEPT = 50

    count: int = 0
    named: list[str] = field(default_factory=list)

    def add(self, line: str) -> None:
        self.count += 1
        if len(self.named) < self.KEPT:
            self.named.append(line)

    def merge(self, other: "Findings") -> None:
        self.count += other.count
        self.named = (self.named + other.named)[: self.KEPT]

    def lines(self) -> str:
        more = [f"... and {self.count - len(self.named):,} more"] if self.count > len(self.named) else []
        return "\n".join(f"  {line}" for line in sorted(self.named) + more)
