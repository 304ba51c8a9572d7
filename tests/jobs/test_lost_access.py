"""What unsharing a dataset or revoking a grant does to the pins, rules and follows that needed it."""

import pytest

from hub.actions.access import people, sharing, teams
from hub.actions.caches import caches, pins, rules
from hub.actions.catalog import follows, imports
from hub.actions.runs import experiments, runs
from hub.errors import NotFound
from hub.models import AuditEntry, Follow, Orphan, Pin, Rule, User
from tests.harness.system import write_tree
from tests.harness.visitors import Visitor, visitor_in


@pytest.fixture
def admin(world):
    return Visitor(world.admin)


@pytest.fixture
def cy(world):
    """A member of another team, with a rule and a pin on a dataset that is shared with it."""
    world.ready({"a": b"a"})
    cy = visitor_in(world, "speech").user
    sharing.share(world.admin, "default/data", "speech")
    rules.add(cy, "default/data", ["local"])
    pins.pin(cy, "default/data@v1")
    pins.pin(world.admin, "default/data@v1")
    world.work()
    return cy


@pytest.mark.parametrize(
    ("dialog", "method", "route", "body"),
    [
        ("/datasets/default/data/unshare/?with=speech", "POST", "datasets/unshare/", {"dataset": "default/data"}),
        ("/admin/clusters/revoke/?team=speech&cluster=local", "DELETE", "clusters/local/grants/speech/", None),
    ],
)
def test_the_pins_and_rules_that_end_are_listed_first_and_then_become_orphans(admin, cy, dialog, method, route, body):
    named = [
        f"{cy.username} has a {kind} of default/data@{ref} on local"
        for kind, ref in [("rule", "latest"), ("pin", "v1")]
    ]
    entries, shown = AuditEntry.objects.count(), admin.page(dialog)
    assert [name for name in named if name in shown] == named
    assert (Pin.objects.count(), Orphan.objects.count(), AuditEntry.objects.count()) == (3, 0, entries)
    assert [line.partition(". ")[0] for line in admin.api(route, body, method=method)["dependents"]] == named
    assert (Pin.objects.get().user, sorted(Orphan.objects.values_list("kind", flat=True))) == (
        admin.user,
        ["pin", "rule"],
    )
    page = admin.page("/datasets/default/data/")
    assert "no longer kept warm" in page
    assert f"/orphans/{Orphan.objects.get(kind='rule').id}/take-over/" in page


def test_unsharing_lists_the_runs_that_it_breaks(world, admin, cy):
    run = runs.start_run(cy, data={"a": "default/data"}, outputs={"model": "speech/model"}).run
    runs.start_run(world.admin, data={"a": "default/data"})
    *_, line = admin.api("datasets/unshare/", {"dataset": "default/data"})["dependents"]
    assert (line.startswith(f"{cy.username} has run {run.id}. "), "cannot be published" in line) == (True, True)
    assert Orphan.objects.get(kind="run").run == run
    with pytest.raises(NotFound, match="you may no longer see a dataset"):
        runs.heartbeat(User.objects.get(id=cy.id), run.id)


def test_a_team_that_can_still_read_loses_nothing(world, admin, cy):
    sharing.share(world.admin, "default/data", "everyone")
    assert admin.api("datasets/unshare/", {"dataset": "default/data", "audience": "speech"})["dependents"] == []
    assert (Pin.objects.count(), Orphan.objects.count(), Rule.objects.get().problem) == (3, 0, "")


def test_a_follow_stops_with_its_grant_and_resumes_with_it(world, admin):
    ada = visitor_in(world, "vision").user
    teams.set_source_grant(world.admin, "data", "vision", granted=True)
    imports.start_import(ada, "vision/x", str(write_tree(world.folder / "data/x", {"a": b"a"})), follow="1d")
    world.work()
    assert "has a follow of vision/x" in admin.page("/admin/sources/revoke/?team=vision&source=data")
    (line,) = admin.api("sources/data/grants/vision/", method="DELETE")["dependents"]
    assert ("The imports stop" in line, Orphan.objects.get().follow) == (True, Follow.objects.get())
    assert "Has stopped following" in admin.page("/datasets/vision/x/")
    teams.set_source_grant(world.admin, "data", "vision", granted=True)
    follows.start_due()
    assert (Orphan.objects.count(), Follow.objects.get().problem) == (0, "")


def test_an_experiment_warns_of_data_that_its_team_cannot_read_and_of_a_cluster_with_no_cache(world, admin):
    ref = world.ready({"a": b"a"}).version.ref
    teams.add_team(world.admin, "speech")
    (warning,) = admin.api("experiments/", {"name": "speech/plan", "data": {"a": ref, "b": ref}})["warnings"]
    assert "Team speech may not read default/data" in warning
    assert "/datasets/default/data/share/" in admin.page("/experiments/speech/plan/")
    sharing.share(world.admin, "default/data", "speech")
    assert admin.api("experiments/")["results"][0]["warnings"] == []
    caches.add_cluster(world.admin, "bare")
    experiments.bind(world.admin, "speech/plan", {}, "bare")
    page = admin.page("/experiments/speech/plan/")
    assert ("Cluster bare has no cache" in page, "the next run waits" in page) == (True, False)


def test_a_rules_pin_leads_to_the_rule_and_blocks_a_deletion(world, admin):
    world.ready({"a": b"a"})
    rules.add(world.admin, "default/data", ["local"])
    refusal = admin.page("/placements/unpin/?ref=default/data@v1&cache=local", {}, 409)
    assert "/datasets/default/data/rule/remove/?tag=latest&amp;cluster=local" in refusal
    dialog = admin.page("/datasets/default/data/delete/")
    assert ("Remove the rule for @latest first" in dialog, "It is removed" in dialog) == (True, False)
    assert "disabled>Delete dataset" in dialog
    rules.remove(world.admin, "default/data", [])
    assert "disabled" not in admin.page("/datasets/default/data/delete/")


def test_someone_with_no_password_is_reminded_until_they_have_one(world, admin):
    assert "Choose a password first" in admin.page("/")
    world.admin.set_password("a long password")
    world.admin.save()
    assert "Choose a password first" not in Visitor(world.admin).page("/")


def test_a_revocation_that_would_be_refused_lists_nothing(world, admin):
    teams.add_team(world.admin, "speech")
    experiments.bind(world.admin, "speech/plan", {"a": world.ready({"a": b"a"}).version.ref}, "local")
    dialog = "/admin/clusters/revoke/?team=speech&cluster=local"
    assert "speech/plan" not in admin.page(dialog)
    teams.grant_cluster(world.admin, "local", "speech")
    assert "Experiment speech/plan runs there" in admin.page(dialog)


def test_a_removed_persons_token_is_logged_with_their_teams(world):
    people.remove_user(world.admin, visitor_in(world, "vision").user.username)
    assert AuditEntry.objects.get(action="token.revoke").team_names == ["vision"]


def test_a_source_in_use_is_not_removed_from_a_dialog_that_was_opened_earlier(world, admin):
    world.version({"a": b"a"})
    assert "still needed" in admin.page("/admin/sources/data/remove/", {}, 409)
