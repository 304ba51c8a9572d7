import hashlib
import random

import pytest

from caching.errors import WarmsetError
from caching.eviction.replay import footprints
from caching.eviction.replay.footprints import Footprint, footprint_of
from caching.eviction.replay.sharing import shapes_of
from caching.manifests.manifest import STORE, Entry


def size_of(content):
    return 1000 + content * 7919 % 90_000


def footprint(contents):
    hashes = [hashlib.sha256(b"%d" % content).hexdigest() for content in contents]
    return footprint_of(
        Entry(f"folder/{n:07}", size_of(content), f"sha256:{sha256}", STORE, "", None, None, sha256)
        for n, (content, sha256) in enumerate(zip(contents, hashes, strict=True))
    )


def new_bytes(shapes, version, *cached):
    others = sum(shapes[other].bit for other in cached)
    return sum(part.bytes for part in shapes[version].parts if not part.holders & others)


def test_what_small_versions_share_is_exact_and_equal_files_count_once():
    rng = random.Random(0)
    versions = {n: rng.choices(range(60), k=40) for n in range(6)}
    shapes = shapes_of({n: footprint(contents) for n, contents in versions.items()}, (), 4096)

    for n, cached in ((0, []), (1, [0]), (2, [0, 1]), (5, [0, 1, 2, 3, 4])):
        new = set(versions[n]).difference(*(versions[other] for other in cached))
        assert new_bytes(shapes, n, *cached) == sum(map(size_of, new))
    blocks = 2 + sum(-(-size_of(content) // 4096) for content in set(versions[0]))
    assert sum(part.space for part in shapes[0].parts) == blocks * 4096


def test_large_versions_keep_their_true_sizes_and_nearly_their_true_overlap():
    versions = {"base": range(12_000), "more": range(12_050), "half": range(6000, 18_000), "few": range(40, 45)}
    versions["few again"] = range(41, 46)
    names = {name: n for n, name in enumerate(versions)}
    found = {names[name]: footprint(contents) for name, contents in versions.items()}
    shapes = shapes_of(found, (), 4096)

    assert len(found[0].packed()) < 50_000
    for name, contents in versions.items():
        assert new_bytes(shapes, names[name]) == pytest.approx(sum(map(size_of, contents)), abs=5)
    assert new_bytes(shapes, 1, 0) == pytest.approx(sum(map(size_of, range(12_000, 12_050))), rel=0.01)
    assert new_bytes(shapes, 2, 0) == pytest.approx(sum(map(size_of, range(12_000, 18_000))), rel=0.1)
    assert new_bytes(shapes, 4, 3) == size_of(45)


def test_thinning_gives_the_footprint_that_a_smaller_sample_would(monkeypatch):
    thinned = Footprint.unpacked(footprint(range(500)).packed()).thinned(20)
    monkeypatch.setattr(footprints, "MAX_SAMPLES", 20)
    assert thinned == footprint(range(500))


def test_a_footprint_of_a_later_format_is_refused():
    with pytest.raises(WarmsetError, match="Upgrade warmset-server"):
        Footprint.unpacked(b"\2" + footprint([1]).packed()[1:])
