"""Pages and commands tell the truth about caches that are down, runs, bindings and sharing."""

import re

import pytest
from playwright.sync_api import expect

from tests.harness.browser import answer, click, told
from tests.harness.hub import finish, unique
from tests.harness.system import eventually


@pytest.fixture
def page(page, hub):
    """Signed in as the administrator."""
    page.goto(hub.link_for("admin"))
    page.get_by_role("link", name="Overview").wait_for()
    return page


def bind(hub, cluster, ref, name=None):
    name = name or unique("default/plan")
    hub.api("POST", "experiments/", {"name": name, "data": {"train": ref}, "cluster": cluster.name})
    return name


def newest_run(hub, experiment):
    return eventually(lambda: hub.api("GET", f"runs/?experiment={experiment}")["results"])[0]


def test_a_cache_that_is_down_is_unavailable_everywhere_and_its_failed_run_is_no_hit(hub, cluster, page):
    ref = cluster.cached(1)
    dataset, experiment = ref.partition("@")[0], bind(hub, cluster, ref)
    cluster.await_maintenance()
    away = cluster.root.rename(cluster.folder / "away")
    hub.cli("run", "--experiment", experiment, "--", "true", code=125)  # Most likely before the hub has noticed.
    hub.fails("cache", "check", cluster.name)
    for address in (
        f"/placements/?q={dataset}",
        f"/datasets/?q={dataset}",
        f"/datasets/{dataset}/",
        f"/datasets/{dataset}/versions/",
        f"/caches/{cluster.name}/",
        f"/experiments/?q={experiment}",
        f"/experiments/{experiment}/",
    ):
        page.goto(address)
        expect(page.locator(".state.unavailable").first).to_contain_text("unavailable")
        expect(page.locator(".state.ready")).to_have_count(0)
    expect(page.get_by_role("row").filter(has_text="exit 125")).to_contain_text(f"{ref} miss")
    assert newest_run(hub, experiment)["error"]["code"] in ("not_mounted", "cache_down")
    for command in (["status", ref], ["where", ref], ["warm", ref, "--cache", cluster.name]):
        assert "unavailable" in hub.cli(*command).stdout
    away.rename(cluster.root)
    hub.cli("cache", "check", cluster.name)
    page.reload()
    expect(page.locator("#live .state").first).to_have_text("ready")


def test_a_run_waits_for_room_and_gets_it_when_a_stuck_run_is_ended(hub, cluster, page):
    held, wanted = cluster.cached(600), cluster.push(600)
    cluster.set(capacity="1MB")
    stuck, waiting = cluster.start_run(held)["id"], cluster.start_run(wanted)["id"]
    assert "waiting for data" in hub.cli("runs", waiting).stdout
    page.goto(f"/runs/{waiting}/")
    expect(page.locator(".state").first).to_have_text("waiting for data")
    expect(page.locator("#live")).to_contain_text(held)

    page.goto(f"/placements/?q={held.partition('@')[0]}")
    click(page, "1 lease")
    expect(page.locator("tbody tr")).to_have_count(1)
    click(page, f"Run {stuck}")
    click(page, "End run")
    answer(page, "End run")
    told(page, "its leases are released")
    expect(page.locator(".note.bad:visible")).to_have_text(f"admin ended run {stuck}.")
    page.goto(f"/runs/{waiting}/")
    expect(page.locator(".state").first).to_have_text("running")
    assert hub.json("end", waiting)["state"] == "failed"


def test_a_run_whose_fill_fails_shows_the_cause_and_links_to_the_job(hub, cluster, page, lake, name):
    hub.add_lake(lake.endpoint, lake.bucket)
    lake.put({"d/file": b"first"})
    ref, experiment = hub.json("import", name, lake.url("d"))["ref"], unique("default/plan")
    lake.put({"d/file": b"second"})
    hub.cli("run", "--experiment", experiment, "--cluster", cluster.name, "--data", f"a={ref}", "--", "true", code=125)
    run = newest_run(hub, experiment)
    job, cause = run["error"]["job"], "changed"
    assert run["error"]["code"] == "source_changed"
    assert re.search(f"Run {run['id']}: Its fill, job {job}, failed.*{cause}", hub.cli("runs").stdout)
    for address in (f"/runs/?experiment={experiment}", f"/runs/{run['id']}/"):
        page.goto(address)
        expect(page.locator("main")).to_contain_text(cause)
        click(page, f"See job {job}")
        page.wait_for_url(f"**/jobs/{job}/")


def test_a_command_that_waits_for_data_gives_up_when_its_run_is_ended(hub, cluster, lake, name):
    hub.add_lake(lake.endpoint, lake.bucket)
    lake.put({"d/file": b"slow"})
    ref, experiment = hub.json("import", name, lake.url("d"))["ref"], unique("default/plan")
    _, release = lake.hold(lambda read: True)
    process = hub.fork("run", "--experiment", bind(hub, cluster, ref, experiment), "--", "true")
    hub.cli("end", newest_run(hub, experiment)["id"])
    result = finish(process, timeout=60)
    release.set()
    assert (result.returncode, "admin ended run" in result.stderr) == (125, True)


def test_a_binding_to_a_deleted_dataset_is_missing_until_it_is_bound_again(hub, cluster, page):
    dataset = cluster.cached(1).partition("@")[0]
    experiment = bind(hub, cluster, dataset)
    assert f"Experiment {experiment} has train" in hub.cli("delete", dataset, "--dataset", "--dry-run").stdout
    page.goto(f"/datasets/{dataset}/access/")
    click(page, "Delete dataset")
    expect(page.locator("#dialog li")).to_contain_text([f"Experiment {experiment} has train={dataset}"])
    answer(page, "Delete dataset", confirm=dataset)
    told(page, "Deleted")
    cluster.cached(2, dataset)

    page.goto(f"/experiments/{experiment}/")
    expect(page.locator("#live .state")).to_have_text(["missing", "missing"])
    assert "was then deleted" in hub.cli("run", "--experiment", experiment, "--", "true", code=125).stderr
    click(page, "Clone")
    expect(page.get_by_label("Version for train")).to_have_value("")
    page.keyboard.press("Escape")
    click(page, "Bind again")
    answer(page, "Bind", ref=dataset)
    expect(page.locator("#live .state").first).to_have_text("ready")


def test_a_second_version_gets_an_unused_alias_and_replacing_one_is_a_question(hub, cluster, page):
    first, second = cluster.push(1), cluster.push(1)
    experiment = bind(hub, cluster, first)
    page.goto(f"/experiments/{experiment}/")
    click(page, "Bind a version")
    answer(page, "Bind", ref=second)
    told(page, "Bound val")
    click(page, "Bind a version")
    dialog = answer(page, "Bind", ref=second, alias="train")
    expect(dialog.get_by_role("alert")).to_contain_text("train is bound already")
    expect(page.locator("#live")).to_contain_text(f"train = {first}")
    dialog.get_by_label("Replace train").check()
    answer(page, "Bind")
    told(page, "Bound train")
    expect(page.locator("#live")).to_contain_text(f"train = {second}")


def test_unsharing_says_who_can_still_read_and_leaves_the_others_bindings_missing(hub, cluster, page):
    dataset, team = cluster.cached(1).partition("@")[0], hub.add_team(cluster.name)
    for audience in (team, "everyone"):
        hub.api("POST", "datasets/share/", {"dataset": dataset, "audience": audience})
    experiment = bind(hub, cluster, dataset, f"{team}/plan")
    page.goto(f"/datasets/{dataset}/access/")
    click(page.locator("p", has_text=f"Team {team}"), "Stop sharing")
    still = f"Team {team} can still read {dataset}, because it is shared with everyone"
    expect(page.locator("#dialog")).to_contain_text(still)
    expect(page.locator("#dialog")).not_to_contain_text("at once")
    answer(page, "Stop sharing")
    expect(page.get_by_role("status").first).to_contain_text(still)

    hub.api("POST", "datasets/share/", {"dataset": dataset, "audience": team})
    assert f"can still read {dataset}: default, {team}." in hub.cli("unshare", dataset, "--with", "everyone").stdout
    page.goto(f"/datasets/{dataset}/unshare/?with={team}")
    expect(page.locator("#dialog li")).to_contain_text([f"Experiment {experiment}"])
    answer(page, "Stop sharing")
    expect(page.get_by_role("status").first).to_contain_text("Only team default can still read")
    page.goto(f"/experiments/{experiment}/")
    expect(page.locator("#live .state").first).to_have_text("missing")


def test_an_experiment_is_renamed_and_archived_on_its_page_and_by_command(hub, cluster, page):
    old, new = bind(hub, cluster, cluster.cached(1)), unique("renamed")
    page.goto(f"/experiments/{old}/")
    click(page, "Rename")
    answer(page, "Rename", new_name=new)
    told(page, f"It is now called default/{new}")
    hub.cli("run", "--experiment", old, "--", "true")
    click(page, "Archive")
    answer(page, "Archive")
    told(page, "Archived")
    assert f"default/{new}" in hub.cli("experiment", "ls", "--archived").stdout
    assert "is archived" in hub.cli("run", "--experiment", old, "--", "true", code=125).stderr
    click(page, "Unarchive")
    answer(page, "Unarchive")
    told(page, "Unarchived")
    assert hub.json("experiment", "rename", f"default/{new}", old)["name"] == old
    assert hub.json("experiment", "archive", old)["archived_at"]
    assert not hub.json("experiment", "unarchive", old)["archived_at"]
