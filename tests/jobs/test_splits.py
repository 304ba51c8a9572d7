"""Splits and subsets keep samples together, and give each side its own rows."""

import csv
import io
import json
import re
from datetime import datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from caching.errors import WarmsetError
from hub.actions import deletion
from hub.actions.access import people
from hub.actions.catalog import datasets, pushes, splits
from hub.actions.registry import STEPS
from hub.jobs import running
from hub.models import Dataset, Job, Version
from hub.reads import lineage
from hub.reads.files import File
from tests.harness.samples import csv_of, detection, scan_rows, scans
from tests.harness.system import read_tree

ROWS = scan_rows()
IMAGES = {row[0]: row[0].encode() for row in ROWS}


def start(world, ref, shares=("80", "20"), **options):
    sides = [{"dataset": f"default/side{n}", "share": share} for n, share in enumerate(shares)]
    return splits.start_split(world.admin, ref, sides, **options)


def ended(world, job):
    world.work()
    job.refresh_from_db()
    if job.error:
        raise WarmsetError(job.error["code"], job.error["detail"])
    return job.result


def split(world, files, shares=("80", "20"), **options):
    """Return each side's paths, each side's version, and the warnings."""
    result = ended(world, start(world, world.push(files) if isinstance(files, dict) else files, shares, **options))
    versions = [Dataset.objects.resolve(side["ref"]) for side in result["sides"]]
    return [{entry.path for entry in version.entries()} for version in versions], versions, result["warning"]


def subset(world, ref, keep=(), remove=(), **rules):
    result = ended(world, pushes.start_subset(world.admin, ref, "default/part", rules, keep=keep, remove=remove))
    version = Dataset.objects.resolve(result["ref"])
    return {entry.path for entry in version.entries()}, version, result["warning"]


def content(version, path="metadata.csv"):
    return b"".join(File(version, path).chunks())


def rows_of(version):
    return list(csv.DictReader(io.StringIO(content(version).decode())))


def test_pairs_stay_together_and_keep_their_side_as_the_data_grows(world):
    before = None
    for count in (100, 150):
        files = detection(count) | {"README.md": b"about"}
        (train, test), _, warning = split(world, files, pair_by="stem", shared=["README.md"])
        assert (train & test, train | test, warning) == ({"README.md"}, set(files), "")
        assert {path.replace("images", "labels").replace("jpg", "txt") for path in test if "images" in path} <= test
        assert 0.1 < len(test) / len(files) < 0.3
        assert before is None or before == test & set(detection(100) | {"README.md": b""})
        before = test


def test_a_plain_split_draws_as_the_released_subset_does_and_both_warn(world):
    ref = world.push(detection() | {"metadata.csv": b"a\n1\n", "README.md": b"about"})
    (_, test), _, of_split = split(world, ref, seed=3)
    paths, _, of_subset = subset(world, ref, split="80:100%", seed=3)
    assert paths == test
    for warning in (of_split, of_subset, subset(world, ref, sample="10%")[2]):
        assert "use --pair-by stem" in warning
        assert "use --table metadata.csv" in warning
    assert "Only one side has README.md" in of_split
    assert subset(world, ref, include=["images/"], split="0:50%")[2] == ""


def test_a_side_is_split_again_with_a_seed_of_its_own(world):
    def again(ref, name, **options):
        sides = [{"dataset": f"default/{name}{share}", "share": share} for share in ("80", "20")]
        result = ended(world, splits.start_split(world.admin, ref, sides, **options))
        version = Dataset.objects.resolve(result["sides"][1]["ref"])
        (edge,) = lineage.around(world.admin, version, 1).edges_from_parents
        return edge.recipe["seed"], {entry.path for entry in version.entries()}, result["warning"]

    (train, _), _, _ = split(world, IMAGES, ("90", "10"))
    seed, val, warning = again("default/side0", "fit")
    assert (seed, warning, 0.15 < len(val) / len(train) < 0.25) == (1, "", True)
    subset(world, "default/fit80", sample="90%", seed=2)
    assert again("default/part", "inner")[0] == 2, "every ancestor counts, but only if it was split"

    cause = "comes from a split with seed 0.*--seed 1"
    assert re.search(cause, again("default/side0", "skewed", seed=0)[2])
    for rules in ({}, {"shared": ["*.md"]}):  # A subset of files, and one of samples.
        assert re.search(cause, subset(world, "default/side0", split="80:100%", **rules)[2])
        with pytest.raises(WarmsetError, match=cause):
            subset(world, "default/side1", split="0:80%", **rules)
    assert subset(world, "default/side0", split="80:100%", seed=1)[::2] == (val, "")
    with pytest.raises(WarmsetError, match=f"would be empty.*{cause}"):
        again("default/side1", "none", seed=0)

    grown = world.push({path: IMAGES[path] for path in train} | detection(20), "default/side0")
    assert again(grown, "fit")[1] & train == val, "a later version keeps the seed, whatever its lineage"


def test_a_side_from_subset_counts_as_a_split_also_after_a_push_on_it(world):
    subset(world, world.push(IMAGES), split="0:80%")
    _, versions, warning = split(world, world.push({"new": b"1"}, "default/more", base="default/part"))
    assert (lineage.around(world.admin, versions[0], 1).edges[0].recipe["seed"], warning) == (1, "")


def test_a_table_is_excused_only_as_the_label_file_of_a_picture_or_the_like(world):
    for names in (["train.csv", "train_labels.csv"], ["labels.csv", "labels.txt"], ["metadata.csv", "metadata.jsonl"]):
        assert f"use --table {names[0]}" in split(world, IMAGES | dict.fromkeys(names, b"x"))[2]
    own = dict.fromkeys(["scans/000.csv", "a.wav", "a.tsv", "b.nii.gz", "labels/b.csv"], b"x")
    assert split(world, IMAGES | own, pair_by="stem")[2] == ""


def test_pairs_across_unknown_folders_are_pointed_out_and_paired_by_name(world):
    files = {
        f"{folder}/{n}.{ending}": b"%d" % n
        for folder, ending in (("front", "jpg"), ("boxes", "txt"))
        for n in range(40)
    }
    assert "use --pair-by name" in split(world, files, pair_by="stem")[2]
    kitti = {name.format(n): b"x" for name in ("image_2/{}.png", "label_2/{}.txt", "calib/{}.txt") for n in range(40)}
    assert "use --pair-by name" in split(world, kitti, pair_by="stem")[2]
    unrelated = (
        detection(40) | {path.replace("train", "val"): b"x" for path in detection(40)} | {"annotations/a.json": b"{}"}
    )
    assert split(world, unrelated, pair_by="stem")[2].startswith("annotations/a.json may hold labels")
    (_, test), _, warning = split(world, files, pair_by="name")
    assert (warning, len({path.split("/")[1].split(".")[0] for path in test})) == ("", len(test) / 2)


def test_groups_stay_on_one_side_with_their_own_rows_which_can_be_cached(world):
    paths, versions, warning = split(
        world, scans(), ("60", "20", "20"), table="metadata.csv", group_by="Patient", shared=["*.md"]
    )
    tables = list(map(rows_of, versions))
    patients = [{row["patient"] for row in rows} for rows in tables]
    assert (sum(map(len, patients)), len(set.union(*patients)), warning) == (40, 40, "")
    assert [{row["file_name"] for row in rows} | {"metadata.csv", "README.md"} for rows in tables] == paths
    world.collect()
    placement = world.warm(versions[1].ref)
    world.work()
    assert read_tree(placement.tree)["metadata.csv"] == csv_of(row for row in ROWS if row[0] in paths[1])
    (edge,) = lineage.around(world.admin, versions[1], 1).edges
    assert edge.recipe_text == "--table metadata.csv --shared '*.md' --group-by Patient (side 2 of a split 60/20/20)"


def test_groups_and_rows_keep_their_side_as_the_data_grows(world):
    def tested(files, **rules):
        return rows_of(split(world, files, table="metadata.csv", **rules)[1][1])

    early = ROWS[50:150]
    pinned = {f"p{n:02}" for n in (1, 2, 5, 10, 12, 15, 23, 27, 33, 34)}  # A later release must give the same.
    for rows in (early[::2], ROWS):
        files = {row[0]: b"x" for row in rows} | {"metadata.csv": csv_of(rows)}
        assert {row["patient"] for row in tested(files, group_by="patient")} == pinned & {row[1] for row in rows}
    for has_files in (True, False):
        before, after = (
            tested({row[0]: b"x" for row in rows if has_files} | {"metadata.csv": csv_of(rows, "a,b,c,d")})
            for rows in (early, ROWS[::-1])
        )
        assert before == [row for row in after[::-1] if tuple(row.values()) in early]


@pytest.mark.parametrize("group_by", ["", "patient"])
def test_stratifying_balances_the_classes(world, group_by):
    _, versions, _ = split(world, scans(), table="metadata.csv", stratify_by="label", group_by=group_by)
    assert [[row["label"] for row in rows_of(side)].count("rare") for side in versions] == [32, 8]
    assert [len(rows_of(side)) for side in versions] == [160, 40]


def test_many_tiny_classes_still_give_the_shares_and_folders_can_be_classes_or_groups(world):
    files = {f"{n // 2}/{n}.jpg": b"%d" % n for n in range(200)}
    assert abs(len(split(world, files, stratify_by="folder")[0][1]) - 40) <= 2
    (train, test), _, _ = split(world, files, group_by="folder")
    assert not {path.split("/")[0] for path in train} & {path.split("/")[0] for path in test}


def _saved(header, line, *, above="", encoding="utf-8", name="metadata.csv"):
    return pytest.param(
        above + header, [line(*row) for row in ROWS], encoding, name, id=f"{encoding} {above + header!r}"
    )


@pytest.mark.parametrize(
    ("top", "lines", "encoding", "name"),
    [
        _saved(
            "file_name;patient;size\r\n", lambda f, p, _, s: f"{f};{p};{s.replace('.', ',')}\r\n", encoding="utf-8-sig"
        ),
        _saved("Bild\tpatient\tid\r\n", lambda f, p, *_: f"{f}\t{p}\t007\r\n", encoding="utf-16", name="a.txt"),
        _saved("path,patient,note\n", lambda f, p, *_: f'./{f},{p},"café, ""so""\n1.10"\n', encoding="cp1252"),
        _saved("image,patient,label\n", lambda f, p, c, _: f"{f[6:]},{p},{c}\n", above="Export of scans,,\n\n"),
        _saved("image;patient\n", lambda f, p, *_: "C:\\data\\" + f.replace("/", "\\") + f";{p}\n", above="sep=;\n"),
        _saved("id,patient\r", lambda f, p, *_: f"{f[6:9]},{p}\r"),
        _saved(",image,patient\n", lambda f, p, *_: f"{int(f[6:9])},{f},{p}\n", name="tables/all.csv"),
        _saved("", lambda f, p, _, s: f'{{"file_name": "{f}",  "patient":"{p}", "size": {s}}}\n', name="m.jsonl"),
    ],
)
def test_a_table_as_people_save_it_gives_the_same_sides_and_its_rows_as_written(world, top, lines, encoding, name):
    clean = split(world, IMAGES | {"metadata.csv": csv_of(ROWS)}, table="metadata.csv", group_by="patient")[0]
    paths, versions, _ = split(
        world, IMAGES | {name: (top + "".join(lines)).encode(encoding)}, table=name, group_by="patient"
    )
    assert [side - {name} for side in paths] == [side - {"metadata.csv"} for side in clean]
    for side, version in zip(paths, versions, strict=True):
        own = [line for row, line in zip(ROWS, lines, strict=True) if row[0] in side]
        assert content(version, name) == (top + "".join(own)).encode(encoding)


def test_a_first_row_that_names_a_file_is_no_header(world):
    files = IMAGES | {"list.csv": "".join(f"{row[0]},{row[2]}\n" for row in ROWS).encode()}
    paths, versions, warning = split(world, files, table="list.csv", stratify_by="2")
    assert [len(content(side, "list.csv").splitlines()) for side in versions] == [160, 40]
    assert (list(map(len, paths)), warning) == ([161, 41], "")


def test_parquet_keeps_its_schema_and_values(world):
    columns = {
        "file_name": [row[0] for row in ROWS],
        "price": [Decimal(row[3]) for row in ROWS],
        "tags": [[1, None]] * 200,
    }
    table = pa.table(columns | {"at": pa.array(range(200), pa.timestamp("ns", "UTC"))}, metadata={"huggingface": "{}"})
    pq.write_table(table, file := io.BytesIO(), row_group_size=30)
    ref = world.push(IMAGES | {"m.parquet": file.getvalue()})
    paths, versions, _ = split(world, ref, table="m.parquet")
    for side, version in zip(paths, versions, strict=True):
        written = pq.read_table(io.BytesIO(content(version, "m.parquet")))
        assert written.equals(pq.read_table(file).filter([row[0] in side for row in ROWS]), check_metadata=True)
    assert split(world, ref, table="m.parquet")[1] == versions, "a repeat makes no new version"
    assert len(subset(world, ref, table="m.parquet", where=["price < 1.5"])[0]) == 15 + 1


@pytest.mark.parametrize("chunk", [7, 2**18])
def test_a_coco_file_is_filtered(world, monkeypatch, chunk):
    monkeypatch.setattr("caching.samples.coco._CHUNK", chunk)
    notes = [{"id": n, "image_id": n % 180, "category_id": 1 + (n % 180 < 30), "area": 1.1} for n in range(400)]
    images = [{"id": n, "file_name": row[0][6:], "video": row[1]} for n, row in enumerate(ROWS)]
    rest = {"year": 20240, "licenses": [], "categories": [{"id": 1, "name": "cat"}, {"id": 2, "name": "dog"}]}
    text = json.dumps({"annotations": notes, "images": images, **rest}, indent=1).replace("1.1\n", "1.10\n")
    ref = world.push(IMAGES | {"annotations/all.json": text.encode()})
    paths, versions, warning = split(world, ref, table="annotations/all.json", group_by="video", stratify_by="category")
    for side, version in zip(paths, versions, strict=True):
        own = [image for image in images if f"scans/{image['file_name']}" in side]
        theirs = [note for note in notes if note["image_id"] in {image["id"] for image in own}]
        assert json.loads(written := content(version, "annotations/all.json")) == {
            "annotations": theirs,
            "images": own,
            **rest,
        }
        assert written.count(b"1.10") == len(theirs)
    assert (list(map(len, paths)), warning) == ([161, 41], "")
    assert len(subset(world, ref, table="annotations/all.json", where=["category = dog"])[0]) == 30 + 1


def test_rows_with_no_file_and_files_with_no_row_are_reported(world):
    files = IMAGES | {"metadata.csv": csv_of([*ROWS[2:], ("scans/gone.png", "p1", "rare", "1")])}
    paths, versions, warning = split(world, files, table="metadata.csv")
    assert "Left out 1 row of metadata.csv, for naming no file in file_name:\n  line 200: scans/gone.png" in warning
    assert "has no row for 2 files. Each is drawn by its own name" in warning
    assert (set.union(*paths), sum(len(rows_of(side)) for side in versions)) == (set(files), 198)
    paths, _, warning = split(world, files, table="metadata.csv", group_by="patient")
    assert "They are left out" in warning, "nobody knows whose they are"
    assert set(files) - set.union(*paths) == {"scans/000.png", "scans/001.png"}


def test_a_group_is_one_however_it_is_spelt(world):
    spellings = ["{}", "{}.0", "0{}", " {}", "{}"]
    rows = [
        (row[0], spellings[n % 5].format(n // 5) if n < 100 else "pP"[n % 2] + str(n // 5))
        for n, row in enumerate(ROWS)
    ]
    paths, _, _ = split(world, IMAGES | {"t.csv": csv_of(rows, "file_name,patient")}, table="t.csv", group_by="patient")
    train, test = ({int(path[6:9]) // 5 for path in side - {"t.csv"}} for side in paths)
    assert (len(train | test), train & test) == (40, set())


def test_a_name_that_two_folders_have_means_the_tables_folder_or_the_selected_one(world):
    files = {f"{folder}/{n}.jpg": b"%d" % n for folder in ("train_images", "test_images") for n in range(20)}
    table = csv_of([(f"{n}.jpg", "ab"[n % 2]) for n in range(20)], "image,label")
    ref = world.push(files | {"train.csv": table, "all.csv": table})
    expected = {f"train_images/{n}.jpg" for n in range(0, 20, 2)}
    paths, _, warning = subset(world, ref, table="train.csv", where=["label in (a, c)"])
    assert (paths - {"train.csv"}, "No row has c in label." in warning) == (expected, True)
    assert subset(world, ref, table="all.csv", where=["label = a"], exclude=["test*/"])[0] - {"all.csv"} == expected
    with pytest.raises(WarmsetError, match="could be several files"):
        subset(world, ref, table="all.csv")


def test_files_that_rows_join_stay_together(world):
    rows = [(ROWS[n][0], ROWS[n + 1][0]) for n in range(199) if n % 4 != 3]
    files = IMAGES | {"metadata.csv": csv_of(rows, "before_file_name,after_file_name")}
    paths, versions, _ = split(world, files, table="metadata.csv")
    for side, version in zip(paths, versions, strict=True):
        assert {path for row in rows_of(version) for path in row.values()} | {"metadata.csv"} == side
    assert paths[0] & paths[1] == {"metadata.csv"}


def test_a_table_that_is_the_data_is_split_by_rows(world):
    lines = [(f"text {n % 150}", str(n % 150 % 2)) for n in range(200)]
    _, versions, _ = split(world, {"metadata.csv": csv_of(lines, "text,label")}, table="metadata.csv")
    train, test = ([row["text"] for row in rows_of(side)] for side in versions)
    assert (len(train) + len(test), set(train) & set(test)) == (200, set())
    odd = subset(world, "default/data", table="metadata.csv", split="80:100%", where=["label = 1"])[1]
    assert rows_of(odd) == [row for row in rows_of(versions[1]) if row["label"] == "1"]


def test_a_subset_selects_samples_by_rows_globs_and_lists(world):
    masks = {f"masks/{path}": b"mask" for path in IMAGES}
    ref = world.version(scans() | masks)
    rules = {"table": "metadata.csv", "pair_by": "stem", "shared": ["README.md"]}
    paths, version, warning = subset(world, ref, where=["label = rare", "size < 1"], **rules)
    chosen = {"scans/000.png", "scans/005.png"}
    assert (paths, warning) == ({"metadata.csv", "README.md", *chosen, *(f"masks/{path}" for path in chosen)}, "")
    assert content(version) == csv_of([ROWS[0], ROWS[5]])
    paths, version, _ = subset(
        world, ref, keep=sorted(chosen), remove=["masks/scans/000.png"], exclude=["masks/"], **rules
    )
    assert (paths, content(version)) == ({"metadata.csv", "README.md", "scans/005.png"}, csv_of([ROWS[5]]))
    assert lineage.recipes_of(world.admin, [version])[version.id].endswith(
        "(only 2 listed paths, without 1 listed path)"
    )
    _, version, _ = subset(world, ref, sample="10%", stratify_by="label", **rules)
    assert [row["label"] for row in rows_of(version)].count("rare") == 4
    assert (
        subset(world, ref, split="80:100%", group_by="patient", **rules)[0]
        == split(world, ref, group_by="patient", **rules)[0][1]
    )


@pytest.mark.parametrize(
    ("table", "options", "expected"),
    [
        (csv_of(ROWS), {"group_by": "who"}, "no column who. Choose one of: file_name, patient, label, size"),
        (csv_of(ROWS), {"group_by": "label", "shares": ("98", "1", "1")}, "would be empty: there are only 2 groups"),
        (csv_of(ROWS) + b'a.png,"p1\nb.png,p2\n', {}, "A quote on line 202 is never closed"),
        (csv_of([*ROWS, ("scans/001.png", "Doe", " J", "rare", "1")]), {}, "Line 202 has 5 cells"),
        (csv_of([("a", "b")] * 9, "x,y"), {}, "None of its columns names the version's files"),
        (csv_of([("a.png", "b")] * 9, "file_name,y"), {}, "No row names a file"),
        (csv_of(ROWS, "file_name,x,x,size"), {"group_by": "x"}, "several columns named x"),
        (b"", {}, "It has no rows"),
        (b"PK\x03\x04" + bytes(range(256)), {}, "It is not text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_table_that_cannot_be_used_makes_no_version(world, table, options, expected):
    with pytest.raises(WarmsetError, match=expected):
        split(world, IMAGES | {"metadata.csv": table}, table="metadata.csv", **options)
    assert Dataset.objects.count() == 1


def test_what_can_be_told_at_once_is_refused_before_any_job(world):
    ref = world.push(scans(10))
    for names, expected in ((["a", "A"], "is also another side"), (["data", "b"], "is also the dataset that is split")):
        with pytest.raises(WarmsetError, match=expected):
            splits.start_split(world.admin, ref, [{"dataset": f"default/{name}", "share": "50"} for name in names])
    for options, expected in (
        ({"table": "x.csv"}, "has no file x.csv"),
        ({"group_by": "patient"}, "Name it with --table"),
    ):
        with pytest.raises(WarmsetError, match=expected):
            start(world, ref, **options)


def test_all_sides_are_made_or_none(world, monkeypatch):
    ref, add = world.push(scans()), datasets.add_version

    def fail_on_the_last(dataset, version):
        if dataset.name == "side1":
            raise WarmsetError("forbidden", "No.")
        add(dataset, version)

    with monkeypatch.context() as patch, pytest.raises(WarmsetError, match="No"):
        patch.setattr(datasets, "add_version", fail_on_the_last)
        split(world, ref, table="metadata.csv")
    assert (Dataset.objects.count(), Version.objects.count()) == (1, 1)

    job = start(world, ref, table="metadata.csv")
    lost = running.claim()
    world.give_up_on_workers()
    assert [side["ref"] for side in ended(world, job)["sides"]] == ["default/side0@v1", "default/side1@v1"]
    running.run(STEPS, lost)
    assert Version.objects.count() == 3


def test_a_dry_run_reports_the_sides_and_a_deleted_parent_fails_the_split(world):
    ref = world.push(scans())
    planned = ended(world, start(world, ref, table="metadata.csv", dry_run=True))["sides"]
    assert Dataset.objects.count() == 1
    made = ended(world, start(world, ref, table="metadata.csv"))["sides"]
    assert [{name: side[name] for name in plan} for side, plan in zip(made, planned, strict=True)] == planned
    assert sum(side["classes"]["rare"] for side in planned) == 40
    job = start(world, ref, seed=1)
    deletion.delete_version(world.admin, ref)
    with pytest.raises(WarmsetError, match="There is no"):
        ended(world, job)


def parquet_of(columns, **options):
    pq.write_table(pa.table(columns), file := io.BytesIO(), **options)
    return file.getvalue()


def read_parquet(version, **options):
    return pq.read_table(io.BytesIO(content(version, "m.parquet")), **options)


def test_embedded_pictures_that_begin_alike_are_separate_samples(world):
    table = parquet_of({"image": [bytes(300) + b"%d" % n for n in range(200)], "label": [n % 4 for n in range(200)]})
    _, versions, _ = split(world, {"m.parquet": table}, table="m.parquet")
    assert [set(read_parquet(side)["label"].to_pylist()) for side in versions] == [{0, 1, 2, 3}] * 2


def test_a_parquet_subset_has_its_own_values_and_none_of_other_rows(world):
    columns = {
        "patient": pa.array(["ann", "bob", None, "cy"]).dictionary_encode(),
        "grade": pa.DictionaryArray.from_arrays([1, 0, 1, 1], ["low", "high"], ordered=True),
        "note": pa.array(list("abcd"), pa.string_view()),
        "until": pa.array([datetime(9999, 12, 31)] * 4, pa.timestamp("us")),
        "consent": ["yes", "no", "yes", "yes"],
    }
    ref = world.push({"m.parquet": parquet_of(columns, use_deprecated_int96_timestamps=True)})
    written = read_parquet(subset(world, ref, table="m.parquet", where=["consent = yes"])[1])
    assert written.to_pylist() == [row for row in pa.table(columns).to_pylist() if row["consent"] == "yes"]
    assert [written[name].chunk(0).dictionary.to_pylist() for name in ("patient", "grade")] == [
        ["ann", "cy"],
        ["low", "high"],
    ]


@pytest.mark.parametrize("columns", [{}, {"note": pa.array(list("abcd"), pa.string_view())}], ids=["plain", "views"])
def test_a_nested_categorical_has_no_values_of_other_rows(world, columns):
    name = pa.dictionary(pa.int32(), pa.string())
    columns = columns | {
        "list": pa.array([["withheld"], ["ann", None], None, ["cy"]], pa.list_(name)),
        "struct": pa.array([{"a": "withheld"}, {"a": "ann"}, None, {"a": None}], pa.struct({"a": name})),
        "map": pa.array([{1: "withheld"}, {2: "ann"}, None, {}], pa.map_(pa.int8(), name)),
        "deep": pa.array(
            [[{"a": ["withheld"]}], [None], [], [{"a": ["cy"]}]], pa.list_(pa.struct({"a": pa.list_(name)}))
        ),
        "consent": ["no", "yes", "yes", "yes"],
    }
    ref = world.push({"m.parquet": parquet_of(columns)})
    written = read_parquet(subset(world, ref, table="m.parquet", where=["consent = yes"])[1])
    assert written.to_pylist() == pa.table(columns).to_pylist()[1:]
    assert "withheld" not in "".join(map(str, written.columns)), "a column prints all values of its dictionaries"


def test_a_list_of_groups_joins_them(world):
    speakers = [[f"s{n % 40}", f"s{n % 40 + 40}"][n % 3 :] or [f"s{n % 40}"] for n in range(200)]
    lines = [json.dumps({"file_name": row[0], "who": who}) for row, who in zip(ROWS, speakers, strict=True)]
    _, versions, _ = split(world, IMAGES | {"m.jsonl": "\n".join(lines).encode()}, table="m.jsonl", group_by="who")
    train, test = (
        {who for line in content(side, "m.jsonl").splitlines() for who in json.loads(line)["who"]} for side in versions
    )
    assert (len(train | test), train & test) == (80, set())


def test_a_row_that_loses_one_of_its_files_is_reported(world):
    table = csv_of([("a.png", "masks/a.png"), ("b.png", "")], "file_name,mask_file_name")
    ref = world.push({"a.png": b"a", "b.png": b"b", "masks/a.png": b"m", "metadata.csv": table})
    paths, _, warning = subset(world, ref, table="metadata.csv", exclude=["masks/"])
    assert (paths, "Left out 1 row" in warning, "line 2: masks/a.png" in warning) == ({"b.png", "metadata.csv"}, 1, 1)
    paths, _, warning = subset(world, ref, table="metadata.csv", exclude=["masks/"], file_columns=["file_name"])
    assert (paths, warning) == ({"a.png", "b.png", "metadata.csv"}, "")


@pytest.mark.parametrize("option", ["group_by", "stratify_by"])
def test_files_that_are_paired_by_name_have_no_folder(world, option):
    with pytest.raises(WarmsetError, match="a sample has no folder"):
        split(world, detection(), pair_by="name", **{option: "folder"})


def test_a_dialogs_preview_ends_the_one_before_and_only_its_author_sees_it(world):
    ref, colleague = world.push(detection()), people.add_user(world.admin, "ada", "default", "member")[0]
    jobs = [start(world, ref, dry_run=True, in_dialog=in_dialog) for in_dialog in (False, True, True)]
    world.work()
    assert [Job.objects.get(id=job.id).shown_state for job in jobs] == ["done", "cancelled", "done"]
    assert not Job.objects.visible_to(colleague).filter(subject=ref, id__gte=jobs[0].id).exists()
    assert Job.objects.matching().latest("id").kind == "push"
