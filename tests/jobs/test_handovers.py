"""Taking someone's rights away: the preview, the handover, and the orphans that are left."""

import html
import importlib
import re
from datetime import timedelta
from types import SimpleNamespace

import pytest
from django.apps import apps
from django.test import Client
from django.utils import timezone

from caching.errors import WarmsetError
from hub.actions import deletion
from hub.actions.access import orphans, people, s3_keys, sharing, sign_in, teams, tokens
from hub.actions.access.handovers import Handover
from hub.actions.caches import pins, rules
from hub.actions.catalog import follows, imports, tags
from hub.actions.runs import ending, runs
from hub.models import AuditEntry, Dataset, Follow, Membership, Orphan, Pin, Rule, Run, S3Key, Tag, Token, User
from hub.reads import health
from tests.harness.forms import Form
from tests.harness.system import write_tree
from tests.jobs.test_people import arrive

DATA = "vision/data"


def fresh(name):
    return User.objects.get(username=name)


def add(world, name, role, team="vision", **options):
    people.add_user(world.admin, name, team, role, **options)
    return fresh(name)


def add_team(world, name):
    teams.add_team(world.admin, name)
    teams.grant_cluster(world.admin, "local", name)


@pytest.fixture
def team(world):
    """Ada is the only owner of vision, and has one of everything. Bob is a member."""
    add_team(world, "vision")
    teams.set_source_grant(world.admin, "data", "vision", granted=True)
    ada, bob = add(world, "ada", "owner"), add(world, "bob", "member")
    add(world, "robot", "member", service=True)
    folder = write_tree(world.folder / "data/nightly", {"a": b"a"})
    imports.start_import(ada, DATA, str(folder), follow="1d", tags=["nightly"])
    world.work()
    rules.add(ada, f"{DATA}@nightly", ["local"])
    pins.pin(ada, f"{DATA}@v1", reason="paper", until="30d")
    world.work()
    by_token = tokens.use_token(tokens.create_token(ada, "laptop")[1])
    tokens.create_token(by_token, "ci", user="robot")
    s3_keys.create_key(by_token, "reader", user="robot")
    run = runs.start_run(ada, data={"train": DATA}, outputs={"model": "vision/model"}).run
    return SimpleNamespace(ada=ada, bob=bob, folder=folder, run=run)


def tick(world):
    """Do what the scheduler does when everything is due."""
    Follow.objects.update(due_at=timezone.now())
    follows.start_due()
    world.work()
    Rule.objects.update(due_at=timezone.now())
    rules.apply_due()
    world.work()


def everything():
    models = (User, Membership, Pin, Rule, Follow, Orphan, AuditEntry, S3Key, Token)
    return [list(model.objects.order_by("id").values()) for model in models]


def kinds(rows):
    return sorted(row.kind for row in rows)


def attention(name):
    return [concern.title for concern in health.concerns(fresh(name), [])]


def signed_in(name):
    client = Client(SERVER_NAME="localhost")
    client.force_login(fresh(name))
    return client


def text_of(response):
    return " ".join(html.unescape(response.content.decode()).split())


def test_a_dry_run_changes_nothing_and_lists_what_the_removal_then_does(world, team):
    before = everything()
    people.remove_user(world.admin, "ada", handover=(preview := Handover(dry_run=True)))
    people.remove_user(world.admin, "ada", handover=Handover("bob", dry_run=True))
    assert everything() == before
    assert [(each.kind, each.name, each.movable) for each in preview.affected] == [
        ("ownership", "team vision", True),
        ("follow", DATA, True),
        ("rule", f"{DATA}@nightly on local", True),
        ("pin", f"{DATA}@v1 on local", True),
        ("token", "ci of robot", True),
        ("token", "laptop of ada", False),
        ("s3_key", "reader of robot", True),
        ("run", f"run {team.run.id}", False),
    ]
    people.remove_user(world.admin, "ada", handover=(real := Handover()))
    assert real.affected == preview.affected
    assert kinds(Orphan.objects.all()) == kinds(each for each in real.affected if each.orphaned)


def test_the_dialog_lists_what_depends_on_a_person_and_after_its_handover_everything_keeps_working(world, team):
    client, address = signed_in("admin"), "/admin/people/ada/remove/"
    dialog = text_of(client.get(address))
    listed = re.findall(r'<span class="tag">([^<]*)</span> ([^<]*)</p> <p class="soft small"> Without a', dialog)
    assert {("Ownership", "team vision"), ("Token", "ci of robot"), ("S3 key", "reader of robot")} <= set(listed)
    assert Form(dialog).fields["hand_to"].options == ["", "admin", "bob"], "a service account cannot own a team"
    done = text_of(client.post(address, {"hand_to": "bob"}, follow=True))
    assert "Removed ada. Handed over to bob: 6. Left under Needs attention: 1." in done
    assert sorted(Pin.objects.values_list("user__username", "reason")) == [
        ("bob", "Keeps @nightly warm"),
        ("bob", "paper"),
    ]
    assert list(fresh("bob").roles.values()) == ["owner"]
    assert [(row.name, row.created_by) for row in (*Token.objects.all(), *S3Key.objects.all())] == [
        ("ci", team.bob),
        ("reader", team.bob),
    ]
    write_tree(team.folder, {"b": b"b"})
    tick(world)
    newest = Tag.objects.get().version
    assert (newest.number, newest.created_by, Rule.objects.get().pins.get().placement.version) == (2, team.bob, newest)
    assert kinds(Orphan.objects.all()) == ["run"]
    given = AuditEntry.objects.visible_to(fresh("bob")).filter(action="handover.give")
    assert [(entry.details["of"], entry.details["to"]) for entry in given] == [("ada", "bob")] * 6


@pytest.mark.parametrize(
    ("successor", "reason"),
    [
        ("outsider", "outsider is not in team vision"),
        ("robot", "service account, which cannot own"),
        ("ada", "their own successor"),
        ("nobody", "There is no user"),
        ("bob", "No source that team vision is granted"),
    ],
)
def test_a_successor_who_lacks_one_right_gets_nothing_and_nobody_is_removed(world, team, successor, reason):
    add(world, "outsider", "owner", "default")
    teams.set_source_grant(world.admin, "data", "vision", granted=False)
    before = everything()
    with pytest.raises(WarmsetError, match=reason):
        people.remove_user(world.admin, "ada", handover=Handover(successor))
    assert everything() == before


def test_a_caches_page_leaves_what_is_not_about_the_cache_to_the_overview(world, team):
    people.remove_user(world.admin, "ada")
    assert "Nobody owns team vision" in text_of(signed_in("admin").get("/"))
    assert "Needs attention" not in text_of(signed_in("admin").get("/caches/local/"))


def test_what_is_left_needs_attention_with_its_true_cause_until_it_is_taken_over(world, team):
    people.remove_user(world.admin, "ada")
    write_tree(team.folder, {"b": b"b"})
    tick(world)
    cause = "It acts for ada. ada was removed from the hub."
    assert (Follow.objects.get().last_error, Rule.objects.get().problem, Pin.objects.count()) == (cause, cause, 0)
    assert attention("bob") == [
        f"{DATA} no longer follows its source",
        f"The rule for {DATA}@nightly on local has stopped",
        f"The pin of {DATA}@v1 on local has ended",
        f"The user of run {team.run.id} has lost rights that it needs",
    ]
    assert attention("admin")[::5] == ["Nobody owns team vision", "There are more orphans"]
    assert "The S3 key reader of robot was revoked" in text_of(signed_in("admin").get("/orphans/"))
    logged = AuditEntry.objects.filter(action="orphan.create", user=world.admin, team__name="vision")
    assert (logged.count(), AuditEntry.objects.matching(action="orphan").count()) == (7, 7)
    assert AuditEntry.objects.get(action="token.revoke").details["name"] == "laptop"

    for orphan in Orphan.objects.filter(kind__in=["follow", "rule", "pin"]):
        orphans.take_over(team.bob, orphan.id)
        with pytest.raises(WarmsetError, match="dealt with it already"):
            orphans.take_over(team.bob, orphan.id)
    follows.start_due()
    world.work()
    assert (Tag.objects.get().version.number, Follow.objects.get().last_error) == (2, "")
    pin = Pin.objects.get(rule=None)
    assert (pin.user, pin.reason, pin.until > timezone.now() + timedelta(days=29)) == (team.bob, "paper", True)
    assert Rule.objects.get().pins.get().user == team.bob
    for orphan in Orphan.objects.all():
        if not orphan.can_take_over:
            with pytest.raises(WarmsetError, match="cannot be taken over"):
                orphans.take_over(world.admin, orphan.id)
        (orphans.take_over if orphan.can_take_over else orphans.dismiss)(world.admin, orphan.id)
    assert (attention("admin"), Token.objects.get().created_by) == ([], world.admin)
    assert Membership.objects.get(team__name="vision", role="owner").user == world.admin


def test_dismissing_removes_a_stopped_rule_or_follow_for_good(world, team):
    people.remove_member(world.admin, "ada", "vision")
    for orphan in Orphan.objects.all():
        orphans.dismiss(world.admin, orphan.id)
    tick(world)
    assert (attention("admin"), Rule.objects.count(), Follow.objects.count()) == ([], 0, 0)
    assert Token.objects.filter(name="ci").exists()


def test_an_orphan_goes_when_its_cause_or_its_subject_does(world, team):
    people.remove_member(world.admin, "ada", "vision")
    add(world, "ada", "owner")
    follows.start_due()
    rules.apply_due()
    world.work()
    assert (Rule.objects.get().problem, Follow.objects.get().last_error, Pin.objects.count()) == ("", "", 1)
    tokens.revoke_token(world.admin, Token.objects.get(name="laptop").id)
    tokens.revoke_token(world.admin, Token.objects.get(name="ci").id)
    ending.finish(fresh("ada"), team.run.id, exit_code=1)
    assert attention("admin") == [f"The pin of {DATA}@v1 on local has ended"]
    rules.remove(world.admin, f"{DATA}@nightly", [])
    deletion.delete_dataset(world.admin, DATA)
    assert attention("admin") == []


def test_a_lower_role_breaks_only_what_needs_more_and_a_later_removal_the_rest(world, team):
    add(world, "bob", "owner")
    for role, expected in (("member", ["s3_key", "token"]), ("viewer", ["follow", "pin", "rule", "run"])):
        people.add_user(world.admin, "ada", "vision", role, handover=(handover := Handover()))
        assert kinds(handover.affected) == expected
    assert Pin.objects.get().reason == "paper", "a viewer's pin still holds"
    assert "ada does not have the role member in team vision" in Follow.objects.get().last_error
    people.remove_member(world.admin, "ada", "vision", handover=(handover := Handover()))
    assert (kinds(handover.affected), Pin.objects.count()) == (["pin", "run"], 0)
    assert "heartbeats are refused" in Orphan.objects.get(kind="run").detail
    with pytest.raises(WarmsetError):
        runs.heartbeat(fresh("ada"), team.run.id)


def test_the_last_owner_can_leave_only_with_a_handover(world, team):
    people.remove_member(team.ada, "ada", "vision", handover=(preview := Handover(dry_run=True)))
    assert "would have no owner" in preview.warnings[0]
    with pytest.raises(WarmsetError, match="would have no owner"):
        people.remove_member(team.ada, "ada", "vision")
    client, address = signed_in("ada"), "/teams/vision/members/ada/remove/"
    assert "Nobody" not in text_of(client.get(address))
    assert client.post(address, {"hand_to": "bob"})["Location"] == "/teams/"
    assert (fresh("ada").roles, list(fresh("bob").roles.values())) == ({}, ["owner"])
    assert Follow.objects.get().user == team.bob


def test_two_pins_on_one_version_become_one_with_the_later_end(world, team):
    pins.pin(team.bob, f"{DATA}@v1", reason="demo", until="1d")
    end = Pin.objects.get(reason="paper").until
    people.remove_user(world.admin, "ada", handover=Handover("bob"))
    assert list(Pin.objects.filter(rule=None).values_list("user", "reason", "until")) == [
        (team.bob.id, "demo; paper", end)
    ]


def test_an_owner_neither_sees_nor_moves_what_is_not_theirs(world, team):
    add_team(world, "secret")
    add(world, "bob", "member", "secret")
    ref = world.version({"a": b"s"}, "secret/plans")
    pins.pin(fresh("bob"), ref)
    runs.start_run(fresh("bob"), data={"ours": DATA, "theirs": ref})
    page = text_of(signed_in("ada").get("/teams/vision/members/bob/remove/"))
    assert ("one that you cannot see" in page, "secret" in page) == (True, False)
    people.remove_member(team.ada, "bob", "vision", handover=Handover("ada"))
    assert (Pin.objects.get(placement__version__dataset__name="plans").user, attention("ada")) == (team.bob, [])
    assert Run.objects.filter(id=Orphan.objects.get().run_id, user=team.bob).exists()


def test_a_service_accounts_follow_is_not_moved_past_a_revoked_grant(world, team):
    add(world, "admin", "viewer")
    Follow.objects.update(user=fresh("robot"))
    teams.set_source_grant(world.admin, "data", "vision", granted=False)
    people.remove_member(team.ada, "robot", "vision", handover=Handover("admin"))
    assert (Follow.objects.get().user.username, kinds(Orphan.objects.all())) == ("robot", ["follow"])
    with pytest.raises(WarmsetError, match="No source"):
        orphans.take_over(team.ada, Orphan.objects.get().id)


def test_what_rested_on_being_an_administrator_is_handed_over_too(world, team):
    add(world, "eve", "viewer", "default")
    rules.add(people.set_admin(world.admin, "eve", True), DATA, ["local"])
    assert f"{DATA}@latest on local" in text_of(signed_in("admin").get("/admin/people/eve/change/"))
    people.set_admin(world.admin, "eve", False, handover=Handover("bob"))
    assert Rule.objects.get(tag="latest").user == team.bob


def test_the_scheduler_finds_a_rule_whose_dataset_was_unshared(world, team):
    add_team(world, "speech")
    sharing.share(team.ada, DATA, "speech")
    rules.add(add(world, "sam", "member", "speech"), DATA, ["local"])
    Dataset.shared_with.through.objects.all().delete()  # As an earlier release did, which left the rule as it was.
    tick(world)
    tick(world)
    assert (attention("ada"), attention("sam")) == ([f"The rule for {DATA}@latest on local has stopped"], [])
    assert AuditEntry.objects.get(action="orphan.create").user is None


def test_a_token_that_can_only_write_cannot_take_over_a_service_token(world, team):
    people.remove_user(world.admin, "ada")
    address, replies = f"/api/v1/orphans/{Orphan.objects.get(kind='token').id}/take-over/", []
    for scope in ("write", "admin"):
        headers = {"Authorization": f"Bearer {tokens.create_token(world.admin, scope=scope)[1]}"}
        replies.append(Client(SERVER_NAME="localhost").post(address, headers=headers).status_code)
    assert replies == [403, 200]


def test_a_change_of_groups_at_the_provider_leaves_orphans(world, team):
    teams.change_team(world.admin, "vision", sso_groups={"ml": "member"})
    pins.pin(someone := arrive("1", ["ml"]), DATA)
    rules.add(someone, DATA, ["local"])
    arrive("1", [])
    assert kinds(Orphan.objects.filter(user=someone)) == ["pin", "rule"]
    assert len(attention("bob")) == AuditEntry.objects.filter(action="orphan.create").count() == 2


def test_removing_a_single_sign_on_member_warns_and_can_keep_them_out(world, team):
    teams.change_team(world.admin, "vision", sso_groups={"ml": "member"})
    arrive("1", ["ml"])
    people.remove_member(team.ada, "someone", "vision", handover=(handover := Handover()))
    assert "next single sign-on of someone undoes this" in handover.warnings[0]
    assert arrive("1", ["ml"]).roles
    client, address = signed_in("ada"), "/teams/vision/members/someone/remove/"
    assert "next single sign-on of someone undoes this" in text_of(client.get(address))
    client.post(address, {"keep_out": "on"})
    assert arrive("1", ["ml"]).roles == {}
    assert "someone is kept out" in text_of(client.get("/teams/vision/"))
    people.add_user(team.ada, "someone", "vision", "viewer")
    assert (list(arrive("1", ["ml"]).roles.values()), fresh("someone").kept_out_of.count()) == (["viewer"], 0)


def test_dismissing_an_administrator_by_single_sign_on_warns(world, settings):
    settings.WARMSET = settings.WARMSET.model_copy(update={"oidc_admin_group": "ops"})
    arrive("1", ["ops"])
    people.set_admin(world.admin, "someone", False, handover=(handover := Handover()))
    assert ("group ops" in handover.warnings[0], arrive("1", ["ops"]).is_admin) == (True, True)


def test_the_migration_learns_from_the_audit_log_who_made_a_service_token(team):
    Token.objects.update(created_by=None)
    S3Key.objects.update(created_by=None)
    importlib.import_module("hub.migrations.0015_handovers").note_makers(apps, None)
    assert [Token.objects.get(name="ci").created_by, S3Key.objects.get().created_by] == [team.ada] * 2


def test_what_an_administrator_made_to_act_as_another_does_not_outlive_them_unnoticed(world, team):
    people.set_admin(world.admin, "bob", True)
    tokens.create_token(eve := fresh("bob"), "spare", user="admin")
    links = [people.invite(maker, name)[1] for maker, name in ((eve, "admin"), (world.admin, "ada"))]
    people.remove_user(world.admin, "bob", handover=(handover := Handover()))
    assert (Orphan.objects.get().name, "made for admin stop working" in handover.warnings[0]) == ("spare of admin", 1)
    assert [bool(sign_in.find_link(link)) for link in links] == [False, True]


def test_a_follow_of_a_protected_tag_needs_an_owner(world, team):
    add(world, "olga", "owner")
    tags.tag_version(team.ada, DATA, "nightly", protected=True)
    with pytest.raises(WarmsetError, match="protected tag nightly, and bob is no owner"):
        people.remove_user(world.admin, "ada", handover=Handover("bob"))
    add(world, "ada", "member")
    with pytest.raises(WarmsetError, match=r"bob is no owner of team vision.$"):
        orphans.take_over(team.bob, Orphan.objects.get(kind="follow").id)


def test_taking_over_a_short_pin_shortens_none_and_hides_no_longer_one(world, team):
    pins.pin(team.bob, f"{DATA}@v1", reason="demo", until="10d")
    for name, until in (("cy", "1d"), ("dan", "")):
        pins.pin(add(world, name, "member"), f"{DATA}@v1", reason=name, until=until)
    for name in ("cy", "dan"):
        people.remove_user(world.admin, name)
    end = Pin.objects.get(user=team.bob).until
    orphans.take_over(team.bob, Orphan.objects.get(reason="cy").id)
    assert Pin.objects.values_list("reason", "until").get(user=team.bob) == ("demo; cy", end)
    assert Orphan.objects.get().reason == "dan"


def test_an_import_under_way_makes_nothing_once_its_author_has_left(world, team):
    write_tree(team.folder, {"b": b"b"})
    job = imports.start_import(team.ada, DATA, str(team.folder), follow="1d", tags=["nightly"])
    people.remove_user(world.admin, "ada", handover=Handover("bob"))
    world.work()
    job.refresh_from_db()
    assert "ada was removed" in job.error["detail"]
    assert (Tag.objects.get().version.number, Follow.objects.get().user) == (1, team.bob)
