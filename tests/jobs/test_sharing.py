import pytest

from caching.errors import WarmsetError
from hub.actions import deletion
from hub.actions.access import people, sharing, teams
from hub.actions.caches import caches, pins, placements
from hub.actions.catalog import tags
from hub.actions.eviction import evictions
from hub.actions.fills import dry_runs
from hub.actions.runs import runs
from hub.models import Dataset, Pin, User


@pytest.fixture
def guest(world):
    """The owner of another team, on the same cluster."""
    teams.grant_cluster(world.admin, "local", teams.add_team(world.admin, "guests").name)
    return people.add_user(world.admin, "guest", "guests", "owner")[0]


def visible(user):
    return [dataset.full_name for dataset in Dataset.objects.visible_to(User.objects.get(id=user.id))]


@pytest.mark.parametrize("audience", ["guests", "everyone"])
def test_a_shared_dataset_can_be_used_but_not_changed_and_unsharing_drops_pins(world, guest, audience):
    ref = world.version({"a": b"a"})
    sharing.share(world.admin, "default/data", audience)
    pins.pin(guest, ref)
    world.work()
    assert runs.start_run(guest, data={"a": ref}).run.inputs.get().hit
    for change, arguments in (
        (tags.tag_version, [ref, "mine"]),
        (deletion.delete_version, [ref]),
        (evictions.start_evict, [ref]),
        (sharing.share, ["default/data", "everyone"]),
    ):
        with pytest.raises(WarmsetError, match="need the role"):
            change(guest, *arguments)
    sharing.unshare(world.admin, "default/data", audience)
    assert (visible(guest), Pin.objects.count()) == ([], 0)


def test_a_name_that_is_used_again_starts_private(world, guest):
    world.version({"a": b"public"})
    sharing.share(world.admin, "default/data", "everyone")
    deletion.delete_dataset(world.admin, "default/data")
    world.version({"a": b"private"})
    assert visible(guest) == []


@pytest.mark.parametrize("held", [False, True])
def test_plans_and_waits_do_not_name_what_one_may_not_see(world, guest, held):
    world.configure(capacity="150kB", grace="0s")
    secret = world.ready({"a": bytes(100_000)}, "default/secret").version.ref
    if held:
        pins.pin(world.admin, secret, reason="secret")
    ref = world.version({"a": b"x" * 100_000}, "guests/data")
    plan = dry_runs.start_preview(guest, ref)
    world.work()
    fill = placements.warm(guest, ref)[0].job
    world.work()
    for job in (plan, fill):
        job.refresh_from_db()
    assert [row["ref"] for row in plan.result["keep" if held else "evict"]] == [None]
    assert ("1 other version" in fill.note) == held
    assert not any(word in f"{plan.result}{fill.note}" for word in ("secret", "default", "admin"))


def test_one_teams_grant_does_not_take_anothers_data_to_its_cluster(world, guest):
    caches.add_cluster(world.admin, "theirs")
    caches.add_cache(world.admin, "theirs", cluster="theirs", root=str(world.folder / "theirs"), capacity="1GB")
    teams.grant_cluster(world.admin, "theirs", "guests")
    people.add_user(world.admin, "guest", "default", "member")
    with pytest.raises(WarmsetError, match="None of your teams that may read default/data"):
        placements.warm(guest, world.version({"a": b"a"}), cluster="theirs")


@pytest.mark.parametrize(
    "nodes", ["*", "10.0.0.1; Access_Type = RW", "10.0.0.5/24", "fe80::1%a;b", "fd00::/112", "node1"]
)
def test_only_plain_networks_can_be_granted(world, nodes):
    with pytest.raises(WarmsetError) as refusal:
        teams.grant_cluster(world.admin, "local", "default", [nodes])
    assert refusal.value.code == "invalid_nodes"
