"""The files that a source could not give as their version recorded them, and what to tell the user."""

from dataclasses import asdict
from typing import Any

from caching.errors import Findings, WarmsetError, show
from caching.units import count

_WORDING = {
    "changed": (
        "source_changed",
        "Source changed: {files} no longer as imported",
        "Import again for a version of what is there now. Bucket versioning or import --copy keeps old versions whole.",
    ),
    "missing": (
        "source_changed",
        "Source changed: {files} gone from it",
        "Put them back, or import again for a version of what is there now.",
    ),
    "archived": (
        "restore_needed",
        "Restore needed: {files} archived",
        "Restore them from the archive storage class, then try again.",
    ),
    "denied": (
        "source_denied",
        "Access denied: {files} refused by the source",
        "Check that the source's keys are current and may read them.",
    ),
}


class Faults:
    def __init__(self, saved: dict[str, Any] | None = None) -> None:
        self._by_kind = {kind: Findings(**findings) for kind, findings in (saved or {}).items()}

    def __bool__(self) -> bool:
        return bool(self._by_kind)

    def add(self, kind: str, path: str) -> None:
        self._by_kind.setdefault(kind, Findings()).add(show(path))

    def merge(self, other: "Faults") -> None:
        for kind, findings in other._by_kind.items():
            self._by_kind.setdefault(kind, Findings()).merge(findings)

    def saved(self) -> dict[str, Any]:
        return {kind: asdict(findings) for kind, findings in self._by_kind.items()}

    def error(self, opening: str, *, complete: bool = True) -> WarmsetError:
        lines, codes = [opening], []
        for kind, (code, heading, advice) in _WORDING.items():
            if findings := self._by_kind.get(kind):
                files = f"{count(findings.count, 'file')} {'is' if findings.count == 1 else 'are'}"
                lines += [heading.format(files=files) + ":", findings.lines(), advice]
                codes.append(code)
        if not complete:
            lines.append("There may be more: the search for them was cut short.")
        return WarmsetError(codes[0], "\n".join(lines), **{kind: f.count for kind, f in self._by_kind.items()})
