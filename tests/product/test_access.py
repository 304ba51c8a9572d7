import stat

import pytest

from tests.harness.hub import Client, unique
from tests.harness.services import ACCESS_KEY, SECRET_KEY
from tests.harness.system import read_tree, write_tree


@pytest.fixture(scope="module")
def world(hub, scratch):
    """A team with a cached dataset, an experiment and a run; and people inside and outside it."""

    class World:
        team, other_team = hub.add_team(), hub.add_team()
        member, viewer = hub.add_person(team), hub.add_person(team, "viewer")
        outsider = hub.add_person(other_team, "owner")
        dataset, folder = f"{team}/secret-name", write_tree(scratch("private"), {"a": b"private"})

    World.member.cli("push", World.dataset, World.folder)
    World.member.cli("bind", f"{World.team}/secret-plan", f"train={World.dataset}")
    World.run = World.member.api("POST", "runs/", {"experiment": f"{World.team}/secret-plan"})
    World.placement = World.member.warm(World.dataset)
    return World


def test_an_outsider_gets_the_answer_for_something_that_does_not_exist(world):
    own = f"{world.other_team}/mine"
    for command in (
        "files {}",
        "versions {}",
        "diff {0} {0}",
        "tag {} x",
        "warm {}",
        "path {}",
        f"bind {own} a={{}}",
        f"push {own} {world.folder} --base {{}}",
    ):
        real, unreal = (
            world.outsider.fails(*command.format(name).split()).replace(name, "NAME")
            for name in (world.dataset, "no-team/no-dataset")
        )
        assert real == unreal
    run = f"runs/{world.run['id']}/"
    for method, route in [("GET", run), ("POST", run + "heartbeat/"), ("POST", run + "finish/")]:
        world.outsider.api(method, route, status=404)
    world.outsider.api("GET", f"placements/{world.placement['id']}/", status=404)
    world.outsider.api("POST", "runs/", {"cluster": "local", "data": {"a": world.dataset}}, 404)
    world.outsider.api("POST", "runs/", {"experiment": f"{world.team}/secret-plan"}, 404)
    world.outsider.api("POST", "pushes/", {"dataset": world.dataset}, 404)


def test_lists_show_only_ones_own_teams(hub, world):
    for route in ("datasets/", "placements/", "experiments/", "runs/", "teams/"):
        assert world.team in world.viewer.request("GET", route).data.decode()
        assert world.team not in world.outsider.request("GET", route).data.decode()
    push = world.member.api("POST", "pushes/", {"dataset": world.dataset})
    job = world.member.api("POST", f"pushes/{push['id']}/commit/", {"pages": 0})
    world.outsider.api("GET", f"jobs/{job['id']}/", status=404)
    world.outsider.api("PUT", f"pushes/{push['id']}/pages/0/", {}, 404)
    assert {row["user"] for row in world.outsider.json("token", "ls")} == {world.outsider.name}


def test_a_dataset_bound_to_another_teams_experiment_stays_unnamed_there(hub, world):
    experiment = f"{world.other_team}/joint"
    hub.cli("bind", experiment, f"train={world.dataset}")
    hub.cli("run", "--experiment", experiment, "--", "true")
    refusal = world.outsider.cli("run", "--experiment", experiment, "--", "true", code=125).stderr
    seen = refusal + str(world.outsider.api("GET", "experiments/")) + str(world.outsider.api("GET", "runs/"))
    assert experiment in seen
    assert "secret-name" not in seen


def test_a_viewer_browses_and_runs_but_changes_nothing(world):
    viewer = world.viewer
    assert viewer.paths(world.dataset) == ["a"]
    viewer.cli("run", "--experiment", f"{world.team}/secret-plan", "--", "true")
    for command in (["push", world.dataset, world.folder], ["tag", world.dataset, "x"], ["warm", world.dataset]):
        assert "need the role member" in viewer.fails(*command)
    viewer.api("POST", f"runs/{world.run['id']}/finish/", status=403)


def test_a_source_is_for_administrators_until_it_is_granted(hub, world, lake):
    source = hub.add_lake(lake.endpoint, lake.bucket)
    lake.put({"d/a": b"a"})
    assert "warmset grant" in world.member.fails("import", f"{world.team}/granted", lake.url("d"))
    assert world.member.json("source", "ls") == []
    hub.cli("grant", world.team, "--source", source)
    assert world.member.json("import", f"{world.team}/granted", lake.url("d"))["files"] == 1
    assert "warmset grant" in world.outsider.fails("import", f"{world.other_team}/granted", lake.url("d"))


def test_keys_and_tokens_are_never_returned_stored_or_logged(hub, minio, name):
    bucket, source = minio.new_bucket(), unique("lake")
    minio.put(bucket, {"a": name.encode()})
    shown = hub.cli("source", "add", source, f"s3://{bucket}", "--endpoint", minio.endpoint, "--json").stdout
    hub.warm(hub.json("import", name, f"s3://{bucket}")["ref"])
    shown += (
        hub.cli("source", "ls", "--json").stdout
        + hub.cli("source", "set", source, "--credentials", "env", "--json").stdout
    )
    shown += hub.fails("source", "add", "x", "s3://b", "--endpoint", f"http://{ACCESS_KEY}:{SECRET_KEY}@127.0.0.1:1")
    token = hub.json("token", "create")["token"]
    shown += hub.cli("token", "ls", "--json", env={"WARMSET_TOKEN": token}).stdout
    stored = [file.read_bytes() for file in hub.home.glob("db.sqlite3*")]
    stored += [hub.log.read_bytes(), *read_tree(hub.home / "store/v1/manifests").values()]
    assert any(source.encode() in data for data in stored), "the search looks in the right place"
    for secret in (ACCESS_KEY, SECRET_KEY, token):
        assert not any(secret.encode() in data for data in [shown.encode(), *stored])


def test_login_saves_a_token_that_can_be_revoked(hub, tmp_path):
    token = hub.json("token", "create", "--name", "laptop")
    laptop = Client({"WARMSET_URL": "", "XDG_CONFIG_HOME": tmp_path})
    assert "warmset login" in laptop.fails("ls")
    assert "unknown or revoked" in laptop.fails("login", hub.url, input="wrong\n")
    laptop.cli("login", hub.url + "/", input=token["token"] + "\n")
    assert stat.S_IMODE((tmp_path / "warmset/login.json").stat().st_mode) == 0o600
    laptop.cli("ls")
    assert "WARMSET_TOKEN is not set" in laptop.fails("ls", env={"WARMSET_URL": f"http://localhost:{hub.port}"})
    hub.cli("token", "revoke", token["id"])
    assert "unknown or revoked" in laptop.fails("ls")


def test_managing_people_from_the_command_line(hub):
    team = hub.add_team()
    owner, robot, newcomer = hub.add_person(team, "owner"), unique("robot"), unique("person")
    assert "/sign-in/" in owner.cli("user", "add", newcomer, "--team", team, "--role", "viewer").stdout
    assert owner.cli("user", "add", robot, "--team", team, "--service").stdout == ""
    token = {
        "WARMSET_TOKEN": owner.json("token", "create", "--user", robot, "--scope", "run", "--expires", "1h")["token"]
    }
    hub.cli("run", "--", "true", env=token)
    assert "scope write" in hub.fails("push", f"{team}/data", hub.home / "store", env=token)
    owner.cli("user", "rm", robot, "--team", team)
    assert "revoked" in hub.fails("ls", env=token)
    assert hub.json("user", "set", newcomer, "--admin")["is_admin"]
    assert {row["username"] for row in owner.json("user", "ls")} == {owner.name, newcomer}
    hub.cli("user", "rm", newcomer)
    log = owner.json("audit", "--action", "user", "--user", owner.name)
    assert [(row["action"], row["subject"]) for row in log] == [
        ("user.leave", robot),
        ("user.add", robot),
        ("user.add", newcomer),
    ]
