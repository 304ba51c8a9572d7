"""Where a version came from, and what was built on it."""

from dataclasses import dataclass, field

from hub.models import Dataset, Descent, Run, RunOutput, User, Version

MOST_VERSIONS = 200


@dataclass(frozen=True)
class Edge:
    parent: Version
    child: Version
    how: str
    run: int | None  # None also if the viewer may not see it.


@dataclass
class Lineage:
    """Only what the viewer may read. `levels` counts the steps from `version`, negative for what came before it."""

    version: Version
    levels: dict[Version, int]
    edges: list[Edge] = field(default_factory=list)
    complete: bool = True

    @property
    def parents(self) -> list[Version]:
        return [edge.parent for edge in self.edges if edge.child == self.version]

    @property
    def children(self) -> list[Version]:
        return [edge.child for edge in self.edges if edge.parent == self.version]


def around(user: User, version: Version, depth: int) -> Lineage:
    found, readable = Lineage(version, {version: 0}), Dataset.objects.readable_by(user)
    rows: dict[int, Descent] = {}
    descents = Descent.objects.select_related("version__dataset__team", "parent__dataset__team")
    for direction, near, far in ((-1, "version", "parent"), (1, "parent", "version")):
        front, room = [version], MOST_VERSIONS
        for level in range(1, depth + 2):
            next_ones = descents.filter(**{f"{near}__in": front, f"{far}__dataset__in": readable})
            step = list(next_ones[: room + 1]) if front else []
            if level > depth or len(step) > room:
                found.complete &= not step
                step = step[: room if level <= depth else 0]
            rows |= {row.id: row for row in step}
            front = list({getattr(row, far) for row in step} - found.levels.keys())
            found.levels |= dict.fromkeys(sorted(front, key=lambda each: each.id), direction * level)
            room -= len(step)
    run_ids = {row.run_id for row in rows.values() if row.run_id}
    seen = set(Run.objects.visible_to(user).filter(id__in=run_ids).values_list("id", flat=True))
    found.edges = [Edge(r.parent, r.version, r.how, r.run_id if r.run_id in seen else None) for r in rows.values()]
    return found


def hidden_parents(user: User, version: Version) -> int:
    return (
        Descent.objects.filter(version=version).exclude(parent__dataset__in=Dataset.objects.readable_by(user)).count()
    )


def made_by(user: User, version: Version) -> list[Run]:
    """The first is the one that made it. Later ones gave the same files."""
    outputs = RunOutput.objects.filter(version=version).values("run")
    return list(Run.objects.visible_to(user).filter(id__in=outputs).detailed().order_by("id")[:10])
