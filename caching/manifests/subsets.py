"""Choosing part of a version. A file's score depends only on the seed and its path, so it is stable as data grows."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from hashlib import blake2b
from typing import Any

from caching.errors import WarmsetError, quoted
from caching.io.spill import scratch_db
from caching.manifests.manifest import Entry
from caching.manifests.paths import Selection

SCORES = 2**56
_NUMBER = r"(\d{1,9}(?:\.\d{0,9})?|\.\d{1,9})\s*(%?)"


class SubsetRules:
    """The rules of a subset, applied in this order: globs, split, sample. The constructor validates them."""

    def __init__(
        self,
        include: Sequence[str] = (),
        exclude: Sequence[str] = (),
        split: str = "",
        sample: str = "",
        stratify: bool = False,
        seed: int = 0,
    ) -> None:
        self.selection = Selection(include, exclude)
        self.side = _parse_split(split) if split else None
        self.sample = _parse_sample(sample) if sample else None
        self._stratify, self.seed = stratify, seed
        if stratify and not sample:
            raise WarmsetError("invalid_sample", "Only a sample can be stratified. Give its size, such as 1%.")

    @classmethod
    def among(cls, options: Mapping[str, Any]) -> "SubsetRules":
        names = ("include", "exclude", "split", "sample", "stratify", "seed")
        return cls(**{name: options[name] for name in names if name in options})

    def apply(self, entries: Iterable[Entry]) -> Iterator[Entry]:
        chosen = (entry for entry in entries if self.selection.keeps(entry.path))
        if (side := self.side) is not None:
            chosen = (entry for entry in chosen if score("split", self.seed, entry.path) in side)
        return self._sampled(chosen, self.sample) if self.sample else chosen

    def _sampled(self, entries: Iterable[Entry], size: int | Fraction) -> Iterator[Entry]:
        """Yield the files with the lowest scores in each stratum, and at least one from each."""
        columns = ", ".join(Entry._fields)
        share, number = (float(size), 0) if isinstance(size, Fraction) else (0, size)
        with scratch_db() as db:
            db.execute(f"CREATE TABLE files (stratum, score, {columns})")
            rows = (
                (
                    entry.path.rpartition("/")[0] if self._stratify else "",
                    score("sample", self.seed, entry.path),
                    *entry,
                )
                for entry in entries
            )
            db.executemany(f"INSERT INTO files VALUES (?, ?{', ?' * len(Entry._fields)})", rows)
            ranked = (
                "SELECT rowid AS id, row_number() OVER (PARTITION BY stratum ORDER BY score, rowid) AS place, "
                "count(*) OVER (PARTITION BY stratum) AS total FROM files"
            )
            selected = f"SELECT id FROM ({ranked}) WHERE place <= max(1, ?, round(total * ?))"
            query = f"SELECT {columns} FROM files WHERE rowid IN ({selected}) ORDER BY rowid"
            yield from map(Entry._make, db.execute(query, (number, share)))


def score(purpose: str, seed: int, key: str) -> int:
    """Return the pseudo-random score of a file's path, or of a sample's or a group's key.

    Never change this: a later release must put each file on the same side of a split. See docs/formats.md.
    """
    return int.from_bytes(blake2b(f"{purpose}\0{seed}\0{key}".encode(), digest_size=7).digest())


def _parse_sample(text: str) -> int | Fraction:
    """Return a number of files for a whole number, and a fraction for anything else."""
    if match := re.fullmatch(_NUMBER, text.strip(), re.ASCII):
        if match[0].isdigit() and int(match[0]):
            return int(match[0])
        if 0 < (share := Fraction(match[1]) / (100 if match[2] else 1)) <= 1:
            return share
    raise WarmsetError(
        "invalid_sample", f"{quoted(text)} is not a sample's size. Write it like 1%, 0.01 or 500 (files)."
    )


def _parse_split(text: str) -> range:
    if (match := re.fullmatch(rf"{_NUMBER}\s*[:-]\s*{_NUMBER}", text.strip(), re.ASCII)) and match[4]:
        start, stop = (Fraction(match[group]) / 100 for group in (1, 3))
        if start < stop <= 1:
            return range(int(start * SCORES), int(stop * SCORES))
    raise WarmsetError(
        "invalid_split",
        f"{quoted(text)} is not a side of a split. Write it like 0:80% for one, and 80:100% for the other.",
    )
