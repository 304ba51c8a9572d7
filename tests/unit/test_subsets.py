from collections import Counter

import pytest

from caching.errors import WarmsetError
from caching.manifests.manifest import Entry
from caching.manifests.subsets import SubsetRules


def chosen(paths, **rules):
    return [
        e.path for e in SubsetRules(**rules).apply(Entry(p, 1, "etag:x", 1, p, None, "x", None) for p in sorted(paths))
    ]


PATHS = [f"{folder}/{n}" for folder, count in (("common", 2000), ("rare", 10), ("usual", 990)) for n in range(count)]


@pytest.mark.parametrize(("size", "count"), [("1%", 30), ("0.01", 30), ("7", 7), ("100 %", 3000), ("0.0001%", 1)])
def test_a_sample_has_its_size(size, count):
    sample = chosen(PATHS, sample=size)
    assert (len(sample), sample) == (count, sorted(sample))


def test_a_seed_fixes_a_sample_and_a_larger_one_holds_it():
    assert chosen(PATHS, sample="2") == ["common/1520", "common/865"], "a later release must give the same"
    assert set(chosen(PATHS, sample="1%")) < set(chosen(PATHS, sample="5%"))
    assert chosen(PATHS, sample="1%", seed=1) != chosen(PATHS, sample="1%")


def test_a_stratified_sample_has_some_of_each_folder():
    folders = Counter(path.partition("/")[0] for path in chosen(PATHS, sample="1%", stratify=True))
    assert folders == {"common": 20, "rare": 1, "usual": 10}


def test_a_side_has_the_files_that_the_first_release_drew():
    assert chosen(PATHS, split="0:0.1%") == ["common/22", "usual/797"]
    assert chosen(PATHS, split="80:80.1%") == ["common/130"]
    assert chosen(PATHS, split="99.9:100%", seed=7) == ["common/594", "usual/216", "usual/392", "usual/732"]


def test_sides_are_disjoint_and_a_file_keeps_its_side():
    sides = [chosen(PATHS, split=side) for side in ("0:80%", "80%:90%", "90-100%")]
    assert sorted(path for side in sides for path in side) == sorted(PATHS)
    assert [len(side) for side in sides] == pytest.approx([2400, 300, 300], abs=60)
    grown = chosen([*PATHS, *(f"common/new-{n}" for n in range(999))], split="80:90%")
    assert [path for path in grown if "new" not in path] == sides[1]


@pytest.mark.parametrize(
    "rules",
    [
        *({"sample": size} for size in ("0", "0%", "101%", "1.5", "-1", "1,5%", "half")),
        *({"split": side} for side in ("80%", "0:0.8", "80:20%", "0:101%", "80/20")),
        {"stratify": True},
    ],
)
def test_unclear_rules_are_refused_with_an_example(rules):
    with pytest.raises(WarmsetError, match=r"1%|0:80%"):
        SubsetRules(**rules)
