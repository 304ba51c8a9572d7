"""Working out from their footprints what a team's versions share, whether or not they were ever cached together."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from caching import activity
from caching.eviction.replay.footprints import Footprint, Sample
from caching.volume.space import on_disk

_ENOUGH_SAMPLES = 32


class Part(NamedTuple):
    """The contents that exactly these versions have. Bit n of a mask stands for the team's version of nth lowest id."""

    holders: int
    space: int  # In whole blocks.
    bytes: int


class UnhashedPart(NamedTuple):
    """Contents as a version's first fill sees them. It links them if one of `provers` is cached, or else fetches."""

    holders: int
    provers: int
    space: int
    fetched_space: int  # This and `fetched_bytes` count equal files again, as the fill cannot know that they are.
    fetched_bytes: int


@dataclass
class Shape:
    """One version's space, divided by who else has it."""

    bit: int
    folder_space: int
    parts: list[Part] = field(default_factory=list)
    unhashed_parts: list[UnhashedPart] = field(default_factory=list)


def shapes_of(footprints: Mapping[int, Footprint], unhashed: Collection[int], block: int) -> dict[int, Shape]:
    """Return the shapes of one team's versions, by id. Those in `unhashed` get `unhashed_parts` too."""
    shapes = {n: Shape(1 << bit, footprints[n].folders * block) for bit, n in enumerate(sorted(footprints))}
    for family in _comparable(footprints):
        _divide({n: footprints[n] for n in family}, shapes, unhashed, block)
    for shape in shapes.values():
        shape.parts.append(Part(shape.bit, shape.folder_space, 0))
    return shapes


def _comparable(footprints: Mapping[int, Footprint]) -> Iterator[list[int]]:
    """Yield groups of versions that share contents, and that can be compared at the group's highest threshold.

    A small version beside a huge one has too few samples above that. It is then compared only with other small ones.
    """
    for family in _families(footprints):
        threshold = max(footprints[n].threshold for n in family)
        small = {n: footprints[n] for n in family if not _is_well_sampled(footprints[n], threshold)}
        yield [n for n in family if n not in small]
        yield from _comparable(small)


def _families(footprints: Mapping[int, Footprint]) -> list[list[int]]:
    """Return the groups of versions that are connected by common samples."""
    first_holder: dict[int, int] = {}
    families = {n: [n] for n in footprints}
    for n, footprint in footprints.items():
        activity.report()
        for other in {first_holder.setdefault(sample.content, n) for sample in footprint.samples()}:
            if families[other] is not families[n]:
                smaller, larger = sorted((families[other], families[n]), key=len)
                larger += smaller
                families.update(dict.fromkeys(smaller, larger))
    return [family for n, family in families.items() if family[0] == n]


def _is_well_sampled(footprint: Footprint, threshold: float) -> bool:
    if footprint.threshold == threshold:
        return True
    size = 0
    for number, sample in enumerate(_above(footprint, threshold), 1):
        size += sample.size
        if number == _ENOUGH_SAMPLES:
            return True
    return 2 * size >= footprint.bytes


def _above(footprint: Footprint, threshold: float) -> Iterator[Sample]:
    for sample in footprint.samples():
        if threshold and sample.priority <= threshold:
            return
        yield sample


def _divide(family: Mapping[int, Footprint], shapes: dict[int, Shape], unhashed: Collection[int], block: int) -> None:
    """Fill in the parts of the family's shapes.

    The samples give only proportions. The smallest version's parts are scaled to its true size first, and each larger
    one's remaining parts then make up the rest of its own. So a version that only adds files costs exactly those.
    """
    threshold = max(footprint.threshold for footprint in family.values())
    holders: dict[int, int] = defaultdict(int)
    provers: dict[tuple[int, int], int] = defaultdict(int)
    any_unhashed = any(n in unhashed for n in family)
    for n, footprint in family.items():
        activity.report()
        bit = shapes[n].bit
        for content, _, origin, _ in _above(footprint, threshold):
            holders[content] |= bit
            if any_unhashed:
                provers[content, origin] |= bit
    parts: dict[int, Part] = {}
    scales: dict[int, float] = {}
    for n in sorted(family, key=lambda n: family[n].bytes):
        activity.report()
        shape, samples = shapes[n], list(_above(family[n], threshold))
        fresh: dict[int, list[float]] = defaultdict(lambda: [0, 0])
        for sample in samples:
            if (mask := holders[sample.content]) not in parts:
                stands_for = max(1, threshold / sample.weight)
                fresh[mask][0] += stands_for * on_disk(sample.size, block)
                fresh[mask][1] += stands_for * sample.size
        shape.parts = [parts[mask] for mask in {holders[sample.content] for sample in samples} if mask in parts]
        rest = max(family[n].bytes - sum(part.bytes for part in shape.parts), 0)
        scale = rest / (sum(size for _, size in fresh.values()) or 1)
        for mask, (space, size) in fresh.items():
            parts[mask], scales[mask] = Part(mask, round(space * scale), round(size * scale)), scale
            shape.parts.append(parts[mask])
        if n in unhashed:
            shape.unhashed_parts = _unhashed_parts(samples, holders, provers, scales, threshold, block)
        if rest and not fresh:
            space = on_disk(rest, block)
            shape.parts.append(Part(shape.bit, space, rest))
            shape.unhashed_parts.append(UnhashedPart(shape.bit, shape.bit, space, space, rest))


def _unhashed_parts(
    samples: list[Sample],
    holders: Mapping[int, int],
    provers: Mapping[tuple[int, int], int],
    scales: Mapping[int, float],
    threshold: float,
    block: int,
) -> list[UnhashedPart]:
    sums: dict[tuple[int, int], list[float]] = defaultdict(lambda: [0, 0, 0])
    for sample in samples:
        mask = holders[sample.content]
        stands_for = max(1, threshold / sample.weight) * scales[mask]
        proving, copies = (provers[sample.content, sample.origin], sample.copies) if sample.origin else (mask, 1)
        space, total = stands_for * on_disk(sample.size, block), sums[mask, proving]
        total[0] += space
        total[1] += space * copies
        total[2] += stands_for * sample.size * copies
    return [UnhashedPart(*masks, *map(round, total)) for masks, total in sums.items()]
