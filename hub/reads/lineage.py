"""Where a version came from, and what was built on it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from hub.models import Dataset, Descent, Run, RunOutput, User, Version
from hub.reads import recipes

MAX_VERSIONS = 200


@dataclass(frozen=True)
class Edge:
    parent: Version
    child: Version
    how: str
    run: int | None  # None also if the viewer may not see it.
    recipe: dict[str, Any] | None = None

    @property
    def recipe_text(self) -> str:
        return recipes.text_of(self.recipe)


@dataclass
class Lineage:
    """The part of a version's lineage that the viewer may read.

    `levels` holds each version's distance from `version`, which is negative for its ancestors.
    """

    version: Version
    levels: dict[Version, int]
    edges: list[Edge] = field(default_factory=list)
    complete: bool = True

    @property
    def parents(self) -> list[Version]:
        return [edge.parent for edge in self.edges if edge.child == self.version]

    @property
    def edges_from_parents(self) -> list[Edge]:
        return [edge for edge in self.edges if edge.child == self.version]

    @property
    def children(self) -> list[Version]:
        return [edge.child for edge in self.edges if edge.parent == self.version]


def around(user: User, version: Version, depth: int) -> Lineage:
    """Return the version's ancestors and descendants, up to `depth` edges away."""
    found, readable = Lineage(version, {version: 0}), Dataset.objects.readable_by(user)
    rows: dict[int, Descent] = {}
    descents = Descent.objects.select_related("version__dataset__team", "parent__dataset__team")
    for direction, near, far in ((-1, "version", "parent"), (1, "parent", "version")):
        frontier, room = [version], MAX_VERSIONS
        for level in range(1, depth + 2):
            next_ones = descents.filter(**{f"{near}__in": frontier, f"{far}__dataset__in": readable})
            step = list(next_ones[: room + 1]) if frontier else []
            if level > depth or len(step) > room:
                found.complete &= not step
                step = step[: room if level <= depth else 0]
            rows |= {row.id: row for row in step}
            frontier = list({getattr(row, far) for row in step} - found.levels.keys())
            found.levels |= dict.fromkeys(sorted(frontier, key=lambda each: each.id), direction * level)
            room -= len(step)
    run_ids = {row.run_id for row in rows.values() if row.run_id}
    seen = set(Run.objects.visible_to(user).filter(id__in=run_ids).values_list("id", flat=True))
    found.edges = [
        Edge(r.parent, r.version, r.how, r.run_id if r.run_id in seen else None, r.recipe) for r in rows.values()
    ]
    return found


def recipes_of(user: User, versions: Sequence[Version]) -> dict[int, str]:
    """Return, by id, the recipe of each subset among these versions. A recipe names its parent's files and columns."""
    rows = Descent.objects.filter(version__in=versions, parent__dataset__in=Dataset.objects.readable_by(user))
    return {row.version_id: recipes.text_of(row.recipe) for row in rows.filter(recipe__isnull=False)}


def hidden_parents(user: User, version: Version) -> int:
    return (
        Descent.objects.filter(version=version).exclude(parent__dataset__in=Dataset.objects.readable_by(user)).count()
    )


def made_by(user: User, version: Version) -> list[Run]:
    """Return the first runs that published this version. The first made it, and later ones produced the same files."""
    outputs = RunOutput.objects.filter(version=version).values("run")
    return list(Run.objects.visible_to(user).filter(id__in=outputs).detailed().order_by("id")[:10])
