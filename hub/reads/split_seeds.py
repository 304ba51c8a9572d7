"""Choosing the seed of a split.

A side holds the samples whose scores lie in one range. Splitting it again with the same seed gives them the same
scores, so the new sides miss their shares.
"""

from itertools import count

from caching.io.batches import batched
from hub.models import Descent, Version

_SPLIT_KEYS = ["shares", "split"]  # A recipe has one of them if `split` or `subset --split` made the version.


def default_for(version: Version) -> int:
    """Return the lowest seed that no ancestor's split used.

    Once a dataset has been split, that version's ancestors decide for all its versions. Otherwise a later version with
    another lineage would get another seed, and its samples would change sides.
    """
    sides = Descent.objects.filter(parent__dataset=version.dataset_id, recipe__has_any_keys=_SPLIT_KEYS)
    first = sides.order_by("id").first()
    return _lowest_except(_used_by_ancestors(first.parent_id if first else version.id))


def reuse_warnings(version: Version, seed: int) -> list[str]:
    """Return a warning if an ancestor's split used this seed. It names no ancestor, since that may be private."""
    if seed not in (used := _used_by_ancestors(version.id)):
        return []
    return [
        f"{version.ref} comes from a split with seed {seed}. The same seed can repeat that draw, and leave a side "
        f"far from its share. For a new draw, use --seed {_lowest_except(used)}."
    ]


def _used_by_ancestors(version_id: int) -> set[int]:
    seeds: set[int] = set()
    seen, frontier = {version_id}, {version_id}
    while frontier:
        parents = set()
        for batch in batched(frontier, 500):
            for parent, recipe in Descent.objects.filter(version__in=batch).values_list("parent", "recipe"):
                parents.add(parent)
                if recipe and not recipe.keys().isdisjoint(_SPLIT_KEYS):
                    seeds.add(recipe.get("seed", 0))
        frontier = parents - seen
        seen |= parents
    return seeds


def _lowest_except(used: set[int]) -> int:
    return next(seed for seed in count() if seed not in used)
