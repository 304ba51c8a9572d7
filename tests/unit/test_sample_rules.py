"""Pairing by name, conditions and shares."""

from fractions import Fraction

import pytest

from caching.errors import WarmsetError
from caching.samples import pairs
from caching.samples.conditions import Incomparable, parse_conditions
from caching.samples.rules import parse_shares
from tests.harness.system import PROJECT

# A key decides a sample's side, so these must never change.
KEYS = {
    "train/0001": [
        "images/train/0001.jpg",
        "labels/train/0001.txt",
        "train/masks/0001_mask.png",
        "train_images/0001.JPG",
    ],
    "2007_000027": ["JPEGImages/2007_000027.jpg", "Annotations/2007_000027.xml", "SegmentationClass/2007_000027.png"],
    "Tr/liver_3": ["imagesTr/liver_3.nii.gz", "labelsTr/liver_3.nii.gz"],
    "val/ulm/ulm_01": ["leftImg8bit/val/ulm/ulm_01_leftImg8bit.png", "gtFine/val/ulm/ulm_01_gtFine_labelIds.png"],
    "a": ["a.jpg", "a.jpg.json", "a.seg.png", "a-caption.txt", "a"],
    "cat.1": ["cat.1.jpg"],
    "cat.2": ["cat.2.jpg"],
    "1.2.840.7": ["1.2.840.7", "1.2.840.7.dcm"],
    "p1/image": ["p1/image.png"],
    "cats/1": ["cats/1.jpg"],
    ".hidden": [".hidden"],
}


@pytest.mark.parametrize(("key", "paths"), KEYS.items())
def test_the_files_of_a_sample_have_its_key(key, paths):
    assert {pairs.stem_key(path) for path in paths} == {key}


def test_the_client_pairs_files_as_the_hub_does():
    hub, client = (
        (PROJECT / folder / "pairs.py").read_text() for folder in ("caching/samples", "client/warmset/_reading")
    )
    assert hub[hub.index("\nimport") :] == client[client.index("\nimport") :]


@pytest.mark.parametrize(
    ("text", "passing", "failing"),
    [
        ("x=cat", ["cat", " cat "], ["Cat", "cats", ""]),
        ("x == 'St Mary and Paul'", ["St Mary and Paul"], ["St Mary"]),
        ("x = golden retriever", ["golden retriever"], ["golden"]),
        ("x != cat", ["dog", ""], ["cat"]),
        ("x >= 9", ["9", "10", "1e2"], ["8.99", "", "NaN", "n/a"]),
        ("x > 1 AND x <= 2.5", ["2", "2.50"], ["1", "3"]),
        ("x = 1", ["1", "1.0"], ["01", "one"]),
        ("x = 007", ["007"], ["7"]),
        ("x = '1'", ["1"], ["1.0"]),
        ("x = 9007199254740993", ["9007199254740993"], ["9007199254740992"]),
        ("x = true", ["True", "TRUE"], ["false"]),
        ("x in (a, 'b, c')", ["a", "b, c"], ["b"]),
        ("x not in [a, b]", ["c"], ["a"]),
        ("x < 2024-02-01", ["2024-01-31T10:00"], ["2024-02-01"]),
        ("x < '2023-11-15T01:00'", ["2023-11-15", "2023-11-15 02:00+02:00"], ["2023-11-15 22:13:20.000000000Z"]),
        ("x = ''", [""], ["a"]),
    ],
)
def test_conditions(text, passing, failing):
    conditions = parse_conditions([text])
    assert {condition.column for condition in conditions} == {"x"}
    assert [cell for cell in passing + failing if all(each.holds_for([cell]) for each in conditions)] == passing


@pytest.mark.parametrize(
    "text", ["", "cat", "x =", "= 1", "x = a or x = b", "x = a and", "x => 1", "x < 0,5", "x in ()", "x = 'a"]
)
def test_an_unclear_condition_is_refused_with_examples(text):
    with pytest.raises(WarmsetError, match="Write it like"):
        parse_conditions([text])


@pytest.mark.parametrize(
    ("text", "cell"), [("x > 1O", "12"), ("x > 1", "0,5"), ("x = 0.5", "0,5"), ("x < 2024-01-01", "31/01/2024")]
)
def test_a_cell_that_could_be_misread_is_not_compared(text, cell):
    with pytest.raises(Incomparable):
        parse_conditions([text])[0].holds_for([cell])


def test_shares():
    for texts in (["80", "20"], ["80%", "20 %"], ["0.8", ".2"]):
        assert parse_shares(texts) == [Fraction(4, 5), Fraction(1, 5)]
    for texts in (["80", "10"], ["100"], ["100", "0"], ["0.8%", "0.2%"], ["80", "rest"], ["120", "-20"]):
        with pytest.raises(WarmsetError):
            parse_shares(texts)
