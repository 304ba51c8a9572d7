import pytest

from caching.fill import plan
from caching.manifest import Entry

MIB = 2**20


def files(*sizes):
    return [Entry(f"{n:06}", size, "etag:x", 1, f"{n:06}", None, "x", None) for n, size in enumerate(sizes)]


def mebibytes(groups):
    return [sum(entry.size for entry in group) // MIB for group in groups]


def test_the_slices_of_a_shared_fill_shrink_towards_its_end():
    entries = files(*[8 * MIB] * 1024)
    sizes = mebibytes(plan.groups(entries, 8192 * MIB))
    assert sizes[0] == 128
    assert sizes == sorted(sizes, reverse=True)
    assert max(sizes[-12:]) == 16


def test_one_machine_gets_full_slices():
    assert mebibytes(plan.groups(files(*[8 * MIB] * 256))) == [128] * 16


@pytest.mark.parametrize("shared", [False, True])
def test_each_file_is_in_one_slice_and_a_large_one_stands_alone(shared):
    entries = files(*[0] * 4500, 600 * MIB, 0, 1)
    groups = list(plan.groups(entries, 600 * MIB + 1 if shared else None))
    assert [len(group) for group in groups] == [2000, 2000, 500, 1, 2]
    assert [entry for group in groups for entry in group] == entries
