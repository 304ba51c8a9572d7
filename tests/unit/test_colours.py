"""The colours of charts can be told apart."""

import math
import re
from itertools import combinations

import pytest

from tests.harness.system import PROJECT

_PAINT = re.compile(r"\.([a-z_]{2,}\d?) \{ --paint: light-dark\(#(\w{6}), #(\w{6})\)")
# From linear sRGB to Oklab, in which distance is close to the difference that people see.
_TO_CONES = [(0.4122, 0.5363, 0.0514), (0.2119, 0.6807, 0.1074), (0.0883, 0.2817, 0.63)]
_TO_OKLAB = [(0.2105, 0.7936, -0.0041), (1.978, -2.4286, 0.4506), (0.0259, 0.7828, -0.8087)]


def times(matrix, vector):
    return [sum(a * b for a, b in zip(row, vector, strict=True)) for row in matrix]


def oklab(colour):
    linear = [((byte / 255 + 0.055) / 1.055) ** 2.4 for byte in bytes.fromhex(colour)]
    return times(_TO_OKLAB, [math.cbrt(cone) for cone in times(_TO_CONES, linear)])


@pytest.mark.parametrize("theme", [0, 1], ids=["light", "dark"])
def test_no_team_has_nearly_the_colour_of_something_else(theme):
    found = _PAINT.findall((PROJECT / "static/charts.css").read_text())
    colours = {name: oklab(both[theme]) for name, *both in found}
    assert {"team0", "team5", "hit_rate"} <= set(colours)
    pairs = [(a, b) for a, b in combinations(colours, 2) if "team" in a + b]
    assert [(a, b) for a, b in pairs if math.dist(colours[a], colours[b]) < 0.085] == []
