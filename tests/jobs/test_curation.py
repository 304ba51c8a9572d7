"""Outdated bases, protected tags, and mending mistakes."""

import dataclasses
import io
from datetime import timedelta

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from django.db import transaction
from django.db.models import F

from caching.errors import WarmsetError
from hub.actions import deletion, undeletion
from hub.actions.access import people, sharing
from hub.actions.caches import pins
from hub.actions.catalog import cards, datasets, pushes, renaming, reverts, tags
from hub.actions.catalog.source_removal import remove_source
from hub.actions.eviction import evictions
from hub.actions.maintenance import after_restore
from hub.actions.runs import ending, experiments, runs
from hub.errors import Conflict, Forbidden, NotFound
from hub.models import Binding, Dataset, Job, Slice, Version
from hub.reads import dependents, health, rows
from tests.harness.interruptions import state_of
from tests.harness.samples import csv_of
from tests.harness.system import read_tree


def resolve(ref):
    return Dataset.objects.resolve(ref)


def files_of(world, ref):
    placement = world.warm(ref)
    world.work()
    return read_tree(placement.tree)


@pytest.fixture
def member(world):
    return people.add_user(world.admin, "ada", "default", "member")[0]


def test_a_push_on_an_old_base_warns_or_is_refused_also_when_it_loses_a_race(world, member):
    base = world.push({"labels": b"old"})
    slow = world.upload({"b": b"b"}, base=base, if_latest=True)[0]
    world.push({"labels": b"fixed"}, base=base)
    assert Job.objects.latest("id").result["warnings"] == []
    job = pushes.commit_push(world.admin, slow.id, 1)
    world.work()
    job.refresh_from_db()
    assert (job.error["code"], Version.objects.count()) == ("not_latest", 2)
    with pytest.raises(Conflict, match="up to default/data@v2 would be lost"):
        pushes.open_push(member, "default/data", base=base, if_latest=True)
    assert world.push({"labels": b"fixed"}, base=base, if_latest=True) == "default/data@v2", "a retry succeeds"
    assert world.push({"b": b"b"}, base=base) == "default/data@v3"
    assert "lacks the changes up to default/data@v2" in Job.objects.latest("id").result["warning"]
    world.push({"b": b"b"}, "default/other", base=base, if_latest=True)
    assert Job.objects.latest("id").result["warnings"] == []


def test_only_an_owner_moves_or_removes_a_protected_tag(world, member):
    first, second = world.push({"a": b"1"}), world.push({"a": b"2"})
    tags.tag_version(member, first, "gold")
    under_way = pushes.open_push(member, "default/data", base=second, tags=["gold"])
    pushes.add_page(under_way, 0)
    tags.tag_version(world.admin, first, "gold", protected=True)
    for forbidden in (
        lambda: tags.tag_version(member, second, "gold"),
        lambda: tags.tag_version(member, first, "gold", protected=False),
        lambda: tags.tag_version(member, second, "GOLD"),
        lambda: tags.untag(member, "default/data@gold"),
        lambda: pushes.open_push(member, "default/data", tags=["gold"]),
    ):
        with pytest.raises(Forbidden):
            forbidden()
    job = pushes.commit_push(member, under_way.id, 1)
    world.work()
    job.refresh_from_db()
    assert (job.error["code"], resolve("default/data@gold").ref) == ("forbidden", first)
    assert tags.tag_version(world.admin, second, "gold").tags.get().protected
    assert "gold is protected" in str(*dependents.of_deletion(world.admin, Dataset.objects.get(), resolve(second)))
    with pytest.raises(WarmsetError, match="as in default/data@gold"):
        tags.untag(world.admin, second)
    assert tags.untag(world.admin, "default/data@gold").ref == second
    with pytest.raises(NotFound):
        resolve("default/data@gold")


def test_a_revert_is_a_new_version_that_outlives_the_original(world, member, settings, monkeypatch):
    good = world.push({"a": b"good"}, tags=["gold"])
    world.push({"a": b"bad"})
    version, created = reverts.revert(member, good)
    assert (version.ref, created, resolve("default/data@gold").ref) == ("default/data@v3", True, good)
    assert reverts.revert(member, good) == (version, False)
    deletion.delete_version(world.admin, good)
    monkeypatch.setattr(type(settings.WARMSET), "store_grace_seconds", property(lambda _: 0), False)
    world.collect()
    assert files_of(world, "default/data") == {"a": b"good"}


def test_undeleting_a_dataset_brings_back_its_last_deletion_privately(world, member):
    refs = [world.push({"a": b"%d" % n}, tags=[f"t{n}"]) for n in range(3)]
    tags.tag_version(world.admin, refs[1], "t1", protected=True)
    cards.set_card(world.admin, "default/data", "# Birds")
    sharing.share(world.admin, "default/data", "everyone")
    experiments.bind(world.admin, "default/plan", {"old": refs[0], "train": "default/data@t1"}, "local")
    world.work()
    Dataset.objects.update(gid=2001)
    deletion.delete_version(world.admin, refs[0])
    deletion.delete_dataset(world.admin, "default/data")
    world.collect()
    with pytest.raises(Forbidden):
        undeletion.undelete(member, "default/data")
    restored, notes = undeletion.undelete(world.admin, "default/data")
    dataset = Dataset.objects.get()
    assert ([version.ref for version in restored], len(notes)) == (refs[:0:-1], 1)
    assert (dataset.card.text, dataset.public, dataset.gid, dataset.deleted_at) == ("# Birds", False, 2001, None)
    assert resolve("default/data@t1").tags.get().protected
    assert dict(Binding.objects.values_list("alias", "missing")) == {"old": "deleted", "train": ""}
    Dataset.objects.update(gid=None)
    assert files_of(world, refs[1]) == {"a": b"1"}
    for repeated in (refs[1], "default/data"):
        with pytest.raises(Conflict, match="nothing to bring back"):
            undeletion.undelete(world.admin, repeated)
    tags.tag_version(world.admin, refs[2], "t0")
    assert undeletion.undelete(world.admin, "default/data@t0")[1] == [
        f"The tag t0 was on {refs[0]}, and stays on {refs[2]}."
    ]


def test_old_versions_join_a_new_dataset_of_their_name_only_if_no_more_people_can_read_it(world):
    refs = [world.push({"a": b"%d" % n}) for n in range(2)]
    cards.set_card(world.admin, "default/data", "# Birds")
    Dataset.objects.update(gid=2001)
    deletion.delete_version(world.admin, earlier := world.push({"secret": b"1"}))
    deletion.delete_dataset(world.admin, "default/data")
    world.push({"nightly": b"1"})
    sharing.share(world.admin, "default/data", "everyone")
    for ref in (refs[0], earlier):
        with pytest.raises(Conflict, match="the new one is shared"):
            undeletion.undelete(world.admin, ref)
    sharing.unshare(world.admin, "default/data")
    with pytest.raises(Conflict, match="--with default --group 2001"):
        undeletion.undelete(world.admin, "default/data")
    sharing.share(world.admin, "default/data", "default", "2001")
    assert [version.ref for version in undeletion.undelete(world.admin, "default/data")[0]] == refs[::-1]
    assert Dataset.objects.get().card.text == "# Birds"


def test_undeleting_other_data_of_the_same_name_mends_no_binding(world):
    world.push({"a": b"old"})
    experiments.bind(world.admin, "default/plan", {"train": "default/data"}, "local")
    world.work()
    deletion.delete_dataset(world.admin, "default/data")
    world.push({"b": b"1"})
    deletion.delete_version(world.admin, unrelated := world.push({"b": b"2"}))
    undeletion.undelete(world.admin, unrelated)
    assert Binding.objects.get().missing == "deleted"


def test_an_experiment_needs_attention_while_its_tag_is_gone(world):
    digest = resolve(ref := world.push({"a": b"a"}, tags=["gold", "old"])).digest
    names = ["", "@v1", "@latest", "@gold", f"@{digest}"]
    experiments.bind(world.admin, "default/plan", {f"a{n}": f"default/data{at}" for n, at in enumerate(names)}, "local")
    assert list(health.concerns(world.admin, [])) == []
    tags.untag(world.admin, "default/data@gold")
    assert [each.title for each in health.concerns(world.admin, [])] == ["Experiment default/plan cannot run"]
    tags.tag_version(world.admin, ref, "gold")
    assert list(health.concerns(world.admin, [])) == []


def test_a_deletion_names_a_last_copy_and_undeleting_does_not_promise_its_files(world, lake):
    world.add_lake(lake)
    lake.put({"a": b"a"})
    files_of(world, ref := world.imported(lake.url()))
    lake.objects.clear()
    evictions.start_evict(world.admin, ref)
    world.work()
    (listed,) = dependents.of_deletion(world.admin, Dataset.objects.get())
    assert listed.subject == "The last copy of v1 is on local"
    deletion.delete_version(world.admin, ref)
    assert "only if its source still has" in undeletion.undelete(world.admin, ref)[1][-1]


def test_a_version_that_is_still_being_evicted_can_be_undeleted_and_used(world):
    placement = world.ready({"a": b"a"})
    deletion.delete_version(world.admin, ref := placement.version.ref)
    undeletion.undelete(world.admin, ref)
    assert files_of(world, ref) == {"a": b"a"}
    world.assert_accounted()


def test_undeleting_is_refused_once_the_files_may_be_gone(world, settings):
    pushed, imported = world.push({"a": b"a"}), world.version({"b": b"b"}, "default/other")
    for ref in (pushed, imported):
        deletion.delete_version(world.admin, ref)
    remove_source(world.admin, "data")
    with pytest.raises(Conflict, match="its source has been removed"):
        undeletion.undelete(world.admin, imported)
    Version.objects.update(deleted_at=F("deleted_at") - timedelta(seconds=settings.WARMSET.store_grace_seconds))
    with pytest.raises(Conflict, match="it was deleted more than"):
        undeletion.undelete(world.admin, pushed)


def test_a_rename_moves_the_cached_folder_and_the_old_name_keeps_working(world, member):
    placement = world.ready({"a": b"a"})
    pins.pin(world.admin, "default/data", packed=True)
    experiments.bind(world.admin, "default/plan", {"train": "default/data@v1"}, "local")
    world.work()
    under_way = world.upload({"b": b"b"})[0]
    with pytest.raises(Forbidden):
        renaming.rename(member, "default/data", "birds")
    _, job = renaming.rename(world.admin, "default/data", "birds")
    world.work()
    job.refresh_from_db()
    assert (job.state, [path.name for path in (world.root / "export/default").iterdir()]) == ("done", ["birds"])
    assert world.commit(under_way) == "default/birds@v2"
    world.run_maintenance()
    assert (state_of(placement), Job.objects.filter(kind__in=["fill", "pack"]).count()) == ("ready", 2)
    assert (resolve("default/DATA@v1").ref, Binding.objects.get().ref) == ("default/birds@v1",) * 2
    run = runs.start_run(world.admin, data={"a": "default/data@v1"}).run
    assert (run.inputs.get().hit, read_tree(run.inputs.get().placement.tree)) == (True, {"a": b"a"})
    with pytest.raises(Conflict, match="leased by 1 run"):
        renaming.rename(world.admin, "default/birds", "data")
    ending.finish(world.admin, run.id, exit_code=0)
    with pytest.raises(Conflict, match="earlier name of default/birds"):
        datasets.create_dataset(world.admin, "default/data")
    renaming.rename(world.admin, "default/birds", "default/data")
    world.work()
    assert files_of(world, "default/birds@v1") == read_tree(world.root / "export/default/data/v1") == {"a": b"a"}
    world.assert_accounted()


@pytest.mark.parametrize("cached", ["before the backup", "before the rename", "after it"])
def test_a_restore_undoes_a_later_rename_and_reuses_no_number(world, cached):
    ref = world.push({"a": b"a"})
    if cached == "before the backup":
        files_of(world, ref)
    with transaction.atomic():  # Rolling back leaves the disk as it is, as a restore does.
        if cached == "before the rename":
            files_of(world, ref)
        renaming.rename(world.admin, "default/data", "birds")
        files_of(world, ref)
        files_of(world, world.push({"a": b"later"}, "default/birds"))
        transaction.set_rollback(True)
    after_restore.start()
    world.work()
    adopted = int(cached != "before the backup")
    assert Job.objects.get(kind="adopt").result == {"adopted": adopted, "lost": 0, "strays": 1}
    assert read_tree(world.root / "export/default") == {"data/v1/a": b"a"}
    assert world.push({"a": b"new"}) == "default/data@v3"


def test_a_job_that_overtakes_the_move_finds_the_folder(world):
    world.ready({"a": b"a"})
    renaming.rename(world.admin, "default/data", "birds")
    with pytest.raises(Conflict, match="not answering"):
        renaming.rename(world.admin, "default/birds", "fowl")
    Slice.objects.all().delete()
    evictions.start_evict(world.admin, "default/birds")
    world.work()
    assert list(world.root.glob("export/default/*/*")) == []
    world.assert_accounted()


def test_a_rename_is_refused_for_a_name_that_means_other_data_or_during_a_fill(world):
    for name in ("data", "other", "gone"):
        world.push({name: b"a"}, f"default/{name}")
    deletion.delete_dataset(world.admin, "default/gone")
    for new, expected in (("Other", "exists already"), ("gone", "was another dataset"), ("x/y", "stays in its team")):
        with pytest.raises(WarmsetError, match=expected):
            renaming.rename(world.admin, "default/data", new)
    world.warm("default/data")
    with pytest.raises(Conflict, match="filling"):
        renaming.rename(world.admin, "default/data", "birds")


def changed(world, old, new, path="t.csv", key=""):
    found = rows.changed_rows(
        *(resolve(world.push({path: table, "n": b"%d" % n})) for n, table in enumerate((old, new))), path, key
    )
    return found, [dataclasses.astuple(row) for row in found.rows]


def test_the_rows_that_changed(world):
    old = csv_of(
        [("0", "a.jpg", "cat", "x"), ("1", "b.jpg", "dog", "x"), ("2", "c.jpg", "007", "x")], ",file_name,label,old"
    )
    new = "\ufeff;file_name;label;new\r\n0;c.jpg;7;y\r\n1;b.jpg;dog;y\r\n2;d.jpg;cat;y\r\n".encode()
    found, listed = changed(world, old, new)
    assert (found.key, found.added_columns, found.removed_columns) == ("file_name", ["new"], ["old"])
    assert listed == [
        ("changed", ["c.jpg", "007"], ["c.jpg", "7"]),
        ("added", None, ["d.jpg", "cat"]),
        ("removed", ["a.jpg", "cat"], None),
    ]
    found, listed = changed(world, b'{"a": 1}\n{"a": 1}\n{"a": 2}\n', b'{"a": 2}\n{"a": 1}\n', "t.jsonl")
    assert (found.key, listed) == (None, [("removed", ["1"], None)])
    tables = [io.BytesIO(), io.BytesIO()]
    for file, step in zip(tables, (1, 2), strict=True):
        pq.write_table(pa.table({"id": range(500), "value": [n * step for n in range(500)]}), file)
    found, listed = changed(world, *(file.getvalue() for file in tables), "t.parquet")
    assert (found.changed, len(listed)) == (499, 100)


@pytest.mark.parametrize(
    ("old", "new", "path", "counts"),
    [
        ("index,label\n0,cat\n1,dog\n2,dog\n", "index,label\n0,dog\n1,cat\n2,dog\n", "t.csv", (0, 0, 2)),
        ("index,label\n10,cat\n20,dog\n30,dog\n", "index,label\n20,cat\n30,dog\n", "t.csv", (0, 1, 1)),
        (",label\n0,cat\n1,dog\n2,dog\n", ",label\n0,dog\n1,dog\n", "t.csv", (0, 1, 0)),
        ("a.jpg,dog\nb.jpg,cow\nc.jpg,hen\n", "a.jpg,cat\nb.jpg,cow\nc.jpg,ox\n", "t.csv", (0, 0, 2)),
        ("a.jpg,dog\nb.jpg,cow\nc.jpg,hen\n", "b.jpg,cow\nc.jpg,hen\n", "t.csv", (0, 1, 0)),
        ("ann,cat\nbob,dog\ncy,cat\n", "ann,dog\nbob,dog\ncy,cat\n", "t.csv", (0, 0, 1)),
        ('{"a": 1}\n' * 1000 + '{"b": 1}\n', '{"a": 1}\n' * 1000 + '{"b": 2}\n', "t.jsonl", (1, 1, 0)),
    ],
    ids=["an index", "ids", "counted anew", "no header", "first row gone", "only words", "a late column"],
)
def test_no_change_of_a_row_is_missed(world, old, new, path, counts):
    found, _ = changed(world, old.encode(), new.encode(), path)
    assert (found.added, found.removed, found.changed) == counts


def test_rows_that_cannot_be_compared_say_why(world, monkeypatch):
    table = csv_of([("a", "1"), ("a", "2")], "kind,n")
    assert "Several rows have the same kind" in changed(world, table, table + b"b,3\n", key="kind")[0].problem
    assert "never closed" in changed(world, table, table + b'"b,3\n')[0].problem
    monkeypatch.setattr(rows, "LIMIT", 10)
    assert "larger than" in changed(world, table, table)[0].problem
