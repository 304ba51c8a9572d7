"""Giving each unit of a version's samples its side."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import accumulate, chain, groupby
from operator import itemgetter

from caching.errors import WarmsetError, quoted
from caching.manifests.subsets import SCORES, score
from caching.samples.samples import Samples

MAX_CLASSES = 100_000
MAX_REPORTED_CLASSES = 50


class Sides:
    """Units that share a file or a row stay together. The first by name is their root, and is drawn for all."""

    def __init__(self, samples: Samples, seed: int) -> None:
        self._db, self._samples = samples.db, samples
        self._db.create_function("score", 2, lambda purpose, key: score(purpose, seed, key), deterministic=True)
        self._db.executescript("""
            CREATE TABLE units (unit PRIMARY KEY, root, side) WITHOUT ROWID;
            INSERT INTO units SELECT DISTINCT unit, unit, NULL FROM classes ORDER BY unit;
        """)
        self._db.executemany("UPDATE units SET root = ? WHERE unit = ?", self._joined())

    def split(self, shares: Sequence[Fraction]) -> None:
        if self._samples.rules.stratify_by:
            self._db.execute("CREATE TABLE drawn (root PRIMARY KEY, side)")
            self._db.executemany("INSERT INTO drawn VALUES (?, ?)", self._balanced(shares))
            self._db.execute("UPDATE units SET side = (SELECT side FROM drawn WHERE root = units.root)")
            return
        ends = [int(total * SCORES) for total in accumulate(shares)]
        self._db.create_function("side_of", 1, lambda drawn: bisect_right(ends, drawn), deterministic=True)
        self._db.execute("UPDATE units SET side = side_of(score('split', root))")

    def choose(self, scores: range | None, size: int | Fraction | None) -> None:
        """Put the units of a subset on side 0: those with one of these `scores`, and of those a sample of `size`."""
        scores = range(SCORES) if scores is None else scores
        self._db.execute(
            "UPDATE units SET side = 0 WHERE score('split', root) BETWEEN ? AND ?", (scores.start, scores.stop - 1)
        )
        if not size:
            return
        share, number = (float(size), 0) if isinstance(size, Fraction) else (0, size)
        stratum = "min(value)" if self._samples.rules.stratify_by else "''"
        roots = f"SELECT root, {stratum} AS stratum FROM classes JOIN units USING (unit) WHERE side = 0 GROUP BY root"
        ranked = (
            "SELECT root, row_number() OVER (PARTITION BY stratum ORDER BY score('sample', root), root) AS place, "
            f"count(*) OVER (PARTITION BY stratum) AS total FROM ({roots})"
        )
        self._db.execute(
            f"CREATE TABLE drawn AS SELECT root FROM ({ranked}) WHERE place <= max(1, ?, round(total * ?))",
            (number, share),
        )
        self._db.execute("UPDATE units SET side = NULL WHERE root NOT IN drawn")

    def draws(self) -> int:
        """Return how many things were drawn independently."""
        return int(self._db.execute("SELECT count(DISTINCT root) FROM units").fetchone()[0])

    def is_empty(self, side: int) -> bool:
        return not self._db.execute("SELECT 1 FROM units WHERE side = ? LIMIT 1", (side,)).fetchone()

    def counts(self, side: int) -> tuple[int, int]:
        """Return a side's number of rows, and of samples."""
        on_side = "JOIN units USING (unit) WHERE side = ?"
        rows = self._db.execute(f"SELECT count(*) FROM rows {on_side}", (side,)).fetchone()[0]
        samples = self._db.execute(f"SELECT count(DISTINCT sample) FROM links {on_side}", (side,)).fetchone()[0]
        return rows, samples or rows

    def classes(self, side: int) -> dict[str, int]:
        """Return a side's count of each class, or nothing if there is only one class, or too many to show."""
        query = f"SELECT DISTINCT value FROM classes LIMIT {MAX_REPORTED_CLASSES + 1}"
        names = sorted(value for (value,) in self._db.execute(query))
        if not 1 < len(names) <= MAX_REPORTED_CLASSES:
            return {}
        query = "SELECT value, count(*) FROM classes JOIN units USING (unit) WHERE side = ? GROUP BY value"
        return dict.fromkeys(names, 0) | dict(self._db.execute(query, (side,)))

    def _joined(self) -> list[tuple[str, str]]:
        """Return the root of each unit that shares a sample or a row with another. Only those are held in memory."""
        parents: dict[str, str] = {}

        def root_of(unit: str) -> str:
            while (parent := parents.setdefault(unit, unit)) != unit:
                parents[unit] = unit = parents[parent]
            return unit

        several = "SELECT sample FROM links GROUP BY sample HAVING count(*) > 1"
        links = self._db.execute(f"SELECT sample, unit FROM links WHERE sample IN ({several}) ORDER BY sample")
        by_sample = ([unit for _, unit in rows] for _, rows in groupby(links, itemgetter(0)))
        for units in chain(by_sample, self._db.execute("SELECT unit, other FROM joins")):
            roots = set(map(root_of, units))
            parents |= dict.fromkeys(roots, min(roots))
        return [(root_of(unit), unit) for unit in list(parents)]

    def _balanced(self, shares: Sequence[Fraction]) -> Iterator[tuple[str, int]]:
        """Yield each root's side: the one where it leaves the classes, and the totals, closest to the shares.

        The largest go first, so that the small ones can even out what is left.
        """
        query = f"SELECT value, count(*) FROM classes GROUP BY value LIMIT {MAX_CLASSES + 1}"
        totals: dict[str, int] = dict(self._db.execute(query))
        if len(totals) > MAX_CLASSES:
            column = quoted(self._samples.rules.stratify_by)
            detail = f"{column} has more than {MAX_CLASSES:,} values, so it holds no classes. Stratify by another."
            raise WarmsetError("invalid_split", detail)
        # Without this weight on the sides' totals, many tiny classes would all go to the largest side.
        weight, parts = len(totals) / max(sum(totals.values()), 1), list(map(float, shares))
        held: list[Counter[str]] = [Counter() for _ in shares]
        sizes = [0] * len(shares)
        counted = "SELECT root, value, count(*) AS n FROM classes JOIN units USING (unit) GROUP BY root, value"
        order = "sum(n) OVER (PARTITION BY root) DESC, score('split', root), root"
        for root, rows in groupby(self._db.execute(f"SELECT * FROM ({counted}) ORDER BY {order}"), itemgetter(0)):
            counts = {value: n for _, value, n in rows}
            size = sum(counts.values())
            costs = [  # How much the sum of squared errors would grow.
                (
                    sum(n * (2 * has[value] + n) / totals[value] for value, n in counts.items())
                    + weight * size * (2 * total + size)
                )
                / part
                for has, total, part in zip(held, sizes, parts, strict=True)
            ]
            side = costs.index(min(costs))
            held[side].update(counts)
            sizes[side] += size
            yield root, side
