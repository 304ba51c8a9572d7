"""Each test fails on PostgreSQL without the row lock that it names. SQLite runs one transaction at a time."""

from functools import partial

import pytest

from caching.errors import WarmsetError
from hub.actions import deletion
from hub.actions.access import orphans, people
from hub.actions.access.handovers import Handover
from hub.actions.caches import caches, pins, placements, rules
from hub.actions.catalog import cards, datasets, imports, source_removal
from hub.actions.eviction import evictions, last_copies
from hub.actions.registry import STEPS
from hub.actions.runs import ending, experiments, runs
from hub.jobs import running
from hub.models import Binding, Card, Job, Membership, Orphan, Placement, Rule, Run, Source, Version
from tests.harness.interruptions import state_of
from tests.harness.races import overlapping
from tests.harness.system import read_tree, write_tree

FILES = {"a": b"first", "sub/b": b"second"}


def step(attempt):
    return partial(running.run, STEPS, attempt)


def test_the_cache_lock_makes_two_requests_one_fill(world):
    warm = partial(world.warm, world.version(FILES))
    earlier, later = overlapping(warm, warm)
    assert (later.result().id, Job.objects.filter(kind="fill").count()) == (earlier.result().id, 1)


@pytest.mark.parametrize("hold", ["lease", "pin"])
def test_the_cache_lock_shows_an_eviction_the_hold_that_is_being_taken(world, hold):
    placement = world.ready(FILES)
    last_copies.start_keep(world.admin, ref := placement.version.ref)
    world.work()  # With the files in the store, the eviction writes no row, and so waits for none, before it decides.
    evictions.start_evict(world.admin, ref)
    eviction = world.work_until("evict")
    take = partial(runs.start_run, data={"a": ref}) if hold == "lease" else partial(pins.pin, ref=ref)

    _, later = overlapping(partial(take, world.admin), step(eviction))
    later.result()
    world.work()
    assert Job.objects.get(kind="evict").error["code"] == {"lease": "in_use", "pin": "pinned"}[hold]
    assert (state_of(placement), read_tree(placement.tree)) == ("ready", FILES)


def test_the_version_lock_keeps_two_caches_from_each_relying_on_the_other(world):
    caches.add_cache(world.admin, "spare", cluster="local", root=str(world.folder / "spare"), capacity="1GB")
    world.work()
    placements.replicate(world.admin, ref := world.version(FILES), 2)
    world.work()
    for file in list(world.folder.glob("data/*/a")):
        file.unlink()
    for name in ("local", "spare"):
        evictions.start_evict(world.admin, ref, cache=name)
    one, other = world.work_until("evict"), world.work_until("evict")

    _, later = overlapping(step(one), step(other))
    later.result()
    world.work()
    (left,) = Placement.objects.filter(state="ready")
    assert (Job.objects.get(id=other.job.id).error["code"], read_tree(left.tree)) == ("last_copy", FILES)


def test_the_job_lock_keeps_a_worker_from_ending_a_slice_that_is_being_taken_from_it(world):
    placement = world.warm(world.version(FILES))
    displaced = world.work_until("plan")
    _, later = overlapping(world.give_up_on_workers, step(displaced))
    later.result()
    assert (displaced.finished, list(displaced.job.slices.values_list("step", "state"))) == (
        False,
        [("plan", "pending")],
    )
    world.work()
    assert read_tree(placement.tree) == FILES


def test_the_user_lock_gives_nodes_with_one_key_one_run(world):
    start = partial(runs.start_run, world.admin, data={"a": world.version(FILES)}, key="job-7", nodes=2)
    earlier, later = overlapping(start, start)
    assert (later.result().run_id, Run.objects.get().nodes.count()) == (earlier.result().run_id, 2)


def test_the_run_lock_ends_a_run_whose_last_nodes_finish_together(world):
    ref = world.version(FILES)
    nodes = [runs.start_run(world.admin, data={"a": ref}, key="job-7", nodes=2) for _ in range(2)]
    _, later = overlapping(*(partial(ending.finish, world.admin, n.run_id, exit_code=0, node=n.id) for n in nodes))
    later.result()
    assert Run.objects.get().state == "succeeded"


def test_the_team_lock_gives_two_new_versions_two_numbers(world):
    world.version(FILES)
    for name in ("one", "other"):
        imports.start_import(world.admin, "default/data", str(write_tree(world.folder / "data" / name, {name: b"x"})))
    _, later = overlapping(step(world.work_until("import")), step(world.work_until("import")))
    later.result()
    found = {version.number: [entry.path for entry in version.entries()] for version in Version.objects.all()}
    assert found == {1: ["a", "sub/b"], 2: ["one"], 3: ["other"]}


def test_the_team_lock_keeps_one_edit_of_a_card_from_overwriting_another(world):
    datasets.create_dataset(world.admin, "default/data")
    save = partial(cards.set_card, world.admin, "default/data")
    revision = save("Draft").revision
    _, later = overlapping(partial(save, "Mine", revision), partial(save, "Theirs", revision))
    with pytest.raises(WarmsetError, match="while you were editing"):
        later.result()
    assert Card.objects.get().text == "Mine"


def test_the_team_lock_keeps_its_last_two_owners_from_both_leaving(world):
    owners = [people.add_user(world.admin, name, "default", "owner")[0] for name in ("ada", "bob")]
    Membership.objects.filter(user=world.admin).delete()
    _, later = overlapping(*(partial(people.remove_member, owner, owner.username, "default") for owner in owners))
    with pytest.raises(WarmsetError, match="would have no owner"):
        later.result()
    assert Membership.objects.get().user.username == "bob"


def test_the_team_lock_keeps_an_owner_from_leaving_while_the_other_is_removed_from_the_hub(world):
    _, bob = (people.add_user(world.admin, name, "default", "owner")[0] for name in ("ada", "bob"))
    Membership.objects.filter(user=world.admin).delete()
    leave = partial(people.remove_member, bob, "bob", "default")
    _, later = overlapping(partial(people.remove_user, world.admin, "ada"), leave)
    with pytest.raises(WarmsetError, match="would have no owner"):
        later.result()


def test_the_user_lock_shows_a_removal_what_is_being_handed_to_that_user(world):
    ada = people.add_user(world.admin, "ada", "default", "member")[0]
    pins.pin(ada, world.version(FILES))
    people.add_user(world.admin, "eve", "default", "viewer")
    people.set_admin(world.admin, "eve", True)
    people.remove_member(world.admin, "eve", "default")  # So that no team's lock covers her.
    hand_over = partial(people.remove_member, world.admin, "ada", "default", handover=Handover("eve"))
    _, later = overlapping(hand_over, partial(people.remove_user, world.admin, "eve"))
    later.result()
    assert Orphan.objects.get().user.username == "eve"


def test_the_rule_lock_keeps_a_dismissal_from_removing_what_is_being_taken_over(world):
    ada = people.add_user(world.admin, "ada", "default", "member")[0]
    world.version(FILES)
    rules.add(ada, "default/data", [])
    people.remove_user(world.admin, "ada")
    number = Orphan.objects.get().id
    _, later = overlapping(*(partial(act, world.admin, number) for act in (orphans.take_over, orphans.dismiss)))
    with pytest.raises(WarmsetError, match="dealt with it already"):
        later.result()
    assert Rule.objects.get().user == world.admin


@pytest.mark.parametrize("first", ["import", "removal"])
def test_the_team_lock_keeps_an_import_from_using_a_source_that_is_being_removed(world, first):
    folder = write_tree(world.folder / "data" / "files", FILES)
    start = partial(imports.start_import, world.admin, "default/data", url=str(folder))
    remove = partial(source_removal.remove_source, world.admin, "data")
    earlier, later = overlapping(start, remove) if first == "import" else overlapping(remove, start)
    earlier.result()
    with pytest.raises(WarmsetError):
        later.result()
    assert Job.objects.filter(kind="import").count() == Source.objects.count() == (first == "import")


@pytest.mark.parametrize("cluster", ["local", "no-cache"])
@pytest.mark.parametrize("first", ["bind", "delete"])
def test_the_cache_or_version_lock_leaves_no_usable_binding_to_a_deleted_version(world, cluster, first):
    ref = world.ready(FILES).version.ref
    caches.add_cluster(world.admin, "no-cache")
    bind = partial(experiments.bind, world.admin, "default/plan", {"train": ref}, cluster)
    delete = partial(deletion.delete_version, world.admin, ref)
    _, later = overlapping(bind, delete) if first == "bind" else overlapping(delete, bind)
    assert isinstance(later.exception(), WarmsetError) == (first == "delete")
    assert [binding.missing for binding in Binding.objects.all()] == ["deleted"] * (first == "bind")
