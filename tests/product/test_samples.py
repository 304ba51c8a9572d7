"""Splits, curation and paired streams, through the command and the SDK."""

import csv
import sys
from pathlib import Path

import pytest

import warmset
from tests.harness.manual import Manual
from tests.harness.samples import detection, scans
from tests.harness.system import read_tree, write_tree

LOAD = """
import sys, datasets
for folder in sys.argv[1:]:
    side = datasets.load_dataset("imagefolder", data_dir=folder, split="train")
    assert all(row["image"].getpixel((0, 0))[0] == round(10 * row["size"]) for row in side)
    print(len(side), *sorted(set(side["patient"])))
"""


@pytest.mark.slow
def test_each_side_loads_with_hugging_face_datasets(hub, cluster, name, minio, torch, tmp_path):
    minio.put(bucket := minio.new_bucket(), scans())
    hub.add_lake(minio.endpoint, bucket)
    hub.cli("import", name, f"s3://{bucket}")
    flags = ["--table", "metadata.csv", "--group-by", "patient", "--stratify-by", "label", "--shared", "README.md"]
    planned = hub.cli("split", name, f"{name}-train=80%", f"{name}-test=20%", *flags, "--dry-run").stdout
    assert f"{name}-test: 40 samples (20.0%), 42 files" in planned
    assert not hub.has_dataset(f"{name}-test")
    sides = hub.json("split", name, f"{name}-train=80", f"{name}-test=20", *flags)
    sides.append(hub.json("subset", name, f"{name}-rare", "--table", "metadata.csv", "--where", "label = rare"))
    manual = Manual(hub, tmp_path)
    manual.variables |= {"HF_HOME": tmp_path / "hf", "HF_HUB_OFFLINE": 1}
    loaded = manual.run(sys.executable, "-c", LOAD, *(cluster.warm(side["ref"])["path"] for side in sides))
    train, test, rare = (line.split() for line in loaded.splitlines())
    assert (train[0], test[0], rare[0], set(train[1:]) & set(test[1:])) == ("160", "40", "40", set())
    assert "--table metadata.csv --where 'label = rare'" in hub.cli("lineage", f"{name}-rare").stdout


def test_mending_mistakes_with_a_working_copy_that_follows_a_rename(hub, cluster, name, tmp_path):
    cluster.cached(scans(5), name)
    hub.cli("get", name, copy := tmp_path / "copy")
    table = copy / "metadata.csv"
    table.write_text(table.read_text().replace("p00,rare", "p00,common"))
    new = f"{name}-new"
    assert f"also answers to {name}" in hub.cli("rename", name, new).stdout
    assert Path(cluster.json("path", name)["path"]) == cluster.tree(f"{new}@v1")
    hub.cli("push", name, write_tree(tmp_path / "more", {"more": b"1"}), "--base", name, "--if-latest")
    made = hub.json("push", name, copy, "--tag", "gold")
    assert (made["ref"], made["merged"], made["warnings"]) == (f"{new}@v3", f"{new}@v2", [])
    assert hub.json("get", name, copy)["written"] == 1
    assert "    ~ scans/000.png: label 'rare' -> 'common'\n" in hub.cli("diff", f"{name}@v1", name).stdout
    assert "is not the latest" in hub.fails("push", name, tmp_path / "more", "--base", f"{name}@v1", "--if-latest")

    assert hub.json("tag", new, "gold", "--protect")["protected_tags"] == ["gold"]
    assert hub.json("revert", f"{name}@v1")["ref"] == f"{new}@v4"
    hub.cli("delete", f"{new}@gold")
    assert hub.cli("undelete", f"{new}@gold").stdout == f"Restored {new}@v3.\n"
    assert hub.cli("untag", f"{new}@gold").stdout == f"Removed the tag gold from {new}@v3.\n"
    assert read_tree(cluster.warm(new)["path"]) == scans(5)
    with Path(cluster.warm(f"{new}@v3")["path"], "metadata.csv").open() as file:
        assert next(csv.DictReader(file))["label"] == "common"


def test_split_push_and_diff_pass_their_options_and_print_what_the_hub_says(hub, cluster, name, tmp_path):
    cluster.push(detection(20) | {"t.csv": b"id,code\n1,a\n2,b\n3,c\n"}, name)
    split = hub.cli("split", name, f"{name}-a=50", f"{name}-b=50", "--pair-by", "stem", "--seed", "7")
    assert "Warning: t.csv may hold labels" in split.stderr
    assert "--pair-by stem --seed 7 (side 1" in hub.cli("lineage", f"{name}-a").stdout

    cluster.push({"other": b"1"}, name)
    edited = write_tree(tmp_path / "edited", {"t.csv": b"id,code\n1,a\n2,x\n4,c\n"})
    assert (
        f"Warning: The base {name}@v1 is not the latest" in hub.cli("push", name, edited, "--base", f"{name}@v1").stderr
    )
    for flags, key, lines in (
        ([], "id", {"~ 2: code 'b' -> 'x'", "+ 4, c", "- 3, c"}),
        (["--key", "code"], "code", {"~ c: id '3' -> '4'", "+ 2, x", "- 2, b"}),
    ):
        printed = hub.cli("diff", f"{name}@v1", name, *flags).stdout.splitlines()
        assert {line[4:] for line in printed[1:-1]} == {f"Rows: 1 added, 1 removed, 1 changed, by {key}", *lines}


def test_a_stream_yields_chosen_files_or_whole_samples(hub, cluster, name, as_client):
    ref = cluster.push(
        detection(50) | {"README.md": b"about", "masks/train/7_mask.png": b"mask", "train/7.png": b"raw"}, name
    )
    as_client(hub, cluster.name)
    options = {"pair_by": "stem", "include": "*.jpg", "shuffle": True, "world_size": 2}
    ranks = [list(warmset.stream(ref, rank=rank, **options)) for rank in range(2)]
    samples = {sample.key: sample for rank in ranks for sample in rank}
    assert (list(map(len, ranks)), len(samples)) == ([25, 25], 50)
    assert all(each["jpg"].read()[6:] == each["labels"].read()[6:] == key[6:].encode() for key, each in samples.items())
    assert (samples["train/7"]["mask.png"].read(), "png" in samples["train/8"]) == (b"mask", False)
    assert samples["train/7"]["png"].read() == b"raw"
    assert [sample.key for sample in warmset.stream(ref, start=20, **options)] == [each.key for each in ranks[0][20:]]
    assert [file.path for file in warmset.stream(ref, include="7*.*g", exclude="*.png")] == ["images/train/7.jpg"]
    with pytest.raises(warmset.WarmsetError, match="select no file"):
        warmset.stream(ref, include="*.gif")
    assert hub.json("runs", "--leasing", ref) == []


@pytest.mark.slow
@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_pytorch_datasets_yield_samples(hub, cluster, name, as_client, torch, start):
    import warmset.torch

    ref = cluster.cached(detection(20) | {"images/train/7.md": b"about", "notes.txt": b"no sample"}, name)
    as_client(hub, cluster.name)
    options = {"pair_by": "stem", "include": "images/", "exclude": "*.md"}
    for data in (warmset.torch.Dataset(ref, **options), warmset.torch.IterableDataset(ref, shuffle=True, **options)):
        loader = torch.utils.data.DataLoader(data, batch_size=4, num_workers=1, multiprocessing_context=start)
        pairs = [pair for batch in loader for pair in zip(*batch["data"], strict=True)]
        assert (len(data), sorted(pairs)) == (20, sorted((b"image %d" % n, b"label %d" % n) for n in range(20)))
        data.close()
