"""Invitations and sign-in links: who gets one, what uses it up, and where it leads."""

import pytest
from django.utils import timezone

from hub.actions import first_start
from hub.actions.access import people, sign_in, teams
from hub.actions.access.handovers import Handover
from hub.models import AuditEntry, SignInLink, Token, User
from tests.jobs.test_people import PASSWORD, browser, try_password
from workers.client_env import ClientEnv

NEW = {"new": "another long one", "again": "another long one"}


def works(secret):
    return browser().get(f"/sign-in/{secret}/").status_code == 200


def test_only_a_post_uses_a_link_up(world):
    address = f"/sign-in/{people.add_user(world.admin, 'ada', 'default', 'member')[1]}/"
    preview, ada = browser(), browser()
    assert [reply.status_code for reply in (preview.head(address), preview.get(address), preview.get("/"))] == [
        200,
        200,
        302,
    ]
    assert not AuditEntry.objects.matching(action="sign_in").exists()
    assert (ada.post(address)["Location"], ada.get("/").status_code) == ("/account/password/", 200)
    assert (preview.get(address).status_code, preview.post(address).status_code) == (403, 403)


@pytest.mark.parametrize(
    ("password", "form", "reached"),
    [
        (False, {}, "/account/password/"),
        (False, {"now": 1}, "/account/password/"),
        (True, {}, "/account/password/"),
        (True, {"now": 1}, "/"),
    ],
)
def test_an_administrators_link_leads_to_a_password(world, password, form, reached):
    if password:
        sign_in.set_password(world.admin, PASSWORD)
    assert browser().post(f"/sign-in/{people.recovery_link('admin')}/", form)["Location"] == reached


def test_a_new_password_lifts_the_lockout_of_that_name_only(world):
    for name in ("admin", "other"):
        assert [try_password(name, "guess").status_code for _ in range(6)][-1] == 429
    (client := browser()).post(f"/sign-in/{people.recovery_link('admin')}/")
    assert client.post("/account/password/", NEW).status_code == 302
    assert [try_password(name, NEW["new"]).status_code for name in ("ADMIN", "other")] == [302, 429]
    assert client.post("/account/password/", NEW).status_code == 400, "a second change needs the current password"


def test_a_change_of_role_or_another_team_cancels_no_invitation(world):
    first = people.add_user(world.admin, "ada", "default", "viewer")[1]
    assert people.add_user(world.admin, "ada", "default", "member")[1] is None
    second = people.add_user(world.admin, "ada", teams.add_team(world.admin, "other").name, "member")[1]
    assert (works(first), works(second)) == (True, True)
    SignInLink.objects.update(expires_at=timezone.now())
    third = people.add_user(world.admin, "ada", "default", "owner")[1]
    fourth = people.add_user(world.admin, "ada", teams.add_team(world.admin, "third").name, "member")[1]
    browser().post(f"/sign-in/{third}/")
    assert not works(fourth), "using one link ends the others"


def test_someone_who_is_added_again_gets_a_link(world):
    (client := browser()).post(f"/sign-in/{people.add_user(world.admin, 'ada', 'default', 'member')[1]}/")
    client.post("/account/password/", NEW)
    people.remove_user(world.admin, "ada")
    assert works(people.add_user(world.admin, "ada", "default", "member")[1])


def test_an_owner_gets_another_link_only_for_an_account_that_was_never_used(world):
    owner = people.add_user(world.admin, "owner", "default", "owner")[0]
    first = people.add_user(owner, "ada", "default", "member")[1]
    people.remove_member(owner, "ada", "default")
    second = people.add_user(owner, "ada", "default", "member")[1]
    assert (works(first), works(second)) == (False, True)
    browser().post(f"/sign-in/{second}/")
    people.remove_member(owner, "ada", "default")
    assert people.add_user(owner, "ada", "default", "member", handover=(handover := Handover()))[1] is None
    assert handover.warnings == ["ada has no password. An administrator can make them a sign-in link."]


def restart(home):
    (env := ClientEnv(home)).withdraw()
    env.write("http://localhost", first_start.ensure_defaults(home))
    return [line.removeprefix("export WARMSET_").partition("=")[0] for line in env.path.read_text().splitlines()]


@pytest.mark.parametrize("removed", [True, False])
def test_a_restart_makes_nothing_in_another_administrators_name(world, removed):
    assert restart(world.folder) == ["URL", "TOKEN", "CLUSTER", "LOGIN_URL"]
    people.add_user(world.admin, "ada", "default", "owner")
    ada = people.set_admin(world.admin, "ada", True)
    invitation = people.invite(ada, "ada")[1]
    people.remove_user(ada, "admin") if removed else people.set_admin(ada, "admin", False)
    assert restart(world.folder) == (["URL", "CLUSTER"] if removed else ["URL", "TOKEN", "CLUSTER"])
    assert (Token.objects.filter(user=ada).count(), ada.sign_in_links.count(), works(invitation)) == (0, 1, True)
    User.objects.update(is_admin=False)  # As single sign-on can.
    assert "LOGIN_URL" not in restart(world.folder)
