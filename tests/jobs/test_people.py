"""Signing in, tokens, and what ends them."""

from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from caching.errors import WarmsetError
from hub.actions.access import people, sign_in, sso, teams, tokens
from hub.models import AuditEntry, SignInTry, Token, User

PASSWORD = "correct horse battery"


@pytest.fixture
def member(world):
    user, _ = people.add_user(world.admin, "member", "default", "member")
    sign_in.set_password(user, PASSWORD)
    return user


def browser(address="192.0.2.1"):
    return Client(SERVER_NAME="localhost", REMOTE_ADDR=address)


def try_password(name, password, client=None, query="", **headers):
    return (client or browser()).post(f"/sign-in/{query}", {"username": name, "password": password}, headers=headers)


def me(secret):
    return browser().get("/api/v1/me/", headers={"Authorization": f"Bearer {secret}"})


@pytest.mark.parametrize("name", ["member", "nobody"])
def test_guessing_is_throttled_alike_for_known_and_unknown_names(member, name):
    guesses = [try_password(name, f"guess {n}", **{"X-Forwarded-For": f"192.0.2.{n}"}) for n in range(6)]
    assert [reply.status_code for reply in guesses] == [400] * 5 + [429]
    refusal = try_password(name.upper(), PASSWORD)
    assert (refusal.status_code, 0 < int(refusal["Retry-After"]) <= 900) == (429, True)
    assert try_password("member", PASSWORD, browser("192.0.2.200")).status_code == 302, "a stranger locks nobody out"
    SignInTry.objects.update(at=timezone.now() - timedelta(minutes=16))
    assert try_password("member", PASSWORD).status_code == 302


def test_guessing_from_many_addresses_is_throttled_too(member):
    assert [try_password("member", "guess", browser(f"192.0.2.{n}")).status_code for n in range(51)][-2:] == [400, 429]


@pytest.mark.parametrize(
    ("wanted", "reached"),
    [("/runs/", "/runs/"), ("//example.com", "/"), ("/%5Cexample.com", "/"), ("overview", "/"), ("/a%0D%0AB:c", "/")],
)
def test_signing_in_leads_only_to_our_own_pages(member, wanted, reached):
    assert try_password("member", PASSWORD, query=f"?next={wanted}")["Location"] == reached


def test_a_new_password_needs_the_old_one_or_a_link_and_ends_other_sessions(world, member):
    here, there, new = browser(), browser(), {"new": "another long one", "again": "another long one"}
    for client in (here, there):
        try_password("member", PASSWORD, client)
    assert here.post("/account/password/", {**new, "current": "wrong"}).status_code == 400
    here.post(f"/sign-in/{people.invite(world.admin, 'member')[1]}/")
    assert b"too short" in here.post("/account/password/", {"new": "short", "again": "short"}).content
    assert here.post("/account/password/", new).status_code == 302
    assert [client.get("/account/").status_code for client in (here, there)] == [200, 302]


def test_removing_a_person_ends_their_access_at_once_and_for_good(world, member):
    try_password("member", PASSWORD, client := browser())
    secret, link = tokens.create_token(member)[1], people.invite(world.admin, "member")[1]
    assert (client.get("/").status_code, me(secret).status_code) == (200, 200)
    people.remove_user(world.admin, "member")
    for _ in range(2):
        tries = [client.get("/"), me(secret), browser().get(f"/sign-in/{link}/"), try_password("member", PASSWORD)]
        assert [reply.status_code for reply in tries] == [302, 401, 403, 400]
        people.add_user(world.admin, "member", "default", "viewer")


def test_an_owner_cannot_become_someone_else(world, member):
    teams.add_team(world.admin, "other")
    owner, _ = people.add_user(world.admin, "owner", "other", "owner")
    people.add_user(world.admin, "invited", "default", "owner")
    people.add_user(world.admin, "robot", "default", "member", service=True)
    assert [people.add_user(owner, name, "other", "viewer")[1] for name in ("invited", "admin")] == [None, None]
    for attempt in (
        lambda: tokens.create_token(owner, user="invited"),
        lambda: people.add_user(owner, "robot", "other", "viewer"),
        lambda: people.add_user(owner, "invited", "other", "viewer", service=True),
        lambda: people.add_user(owner, "owner", "other", "viewer"),  # The team would have no owner.
    ):
        with pytest.raises(WarmsetError):
            attempt()


def test_a_token_expires_and_so_does_one_made_with_it(member):
    token, secret = tokens.create_token(member, expires="1h")
    assert token.last_used_at is None
    assert tokens.create_token(tokens.use_token(secret), expires="never")[0].expires_at == token.expires_at
    assert Token.objects.get(id=token.id).last_used_at
    Token.objects.update(expires_at=timezone.now())
    assert (me(secret).status_code, "expired on" in me(secret).json()["detail"]) == (401, True)


def test_a_token_past_its_rate_is_refused_until_the_next_minute(member, settings, monkeypatch):
    settings.WARMSET, now = settings.WARMSET.model_copy(update={"rate_limit": 3}), timezone.now().replace(second=20)
    monkeypatch.setattr(timezone, "now", lambda: now)
    busy, other = (tokens.create_token(member)[1] for _ in range(2))
    assert [me(secret).status_code for secret in (busy, busy, busy, busy, other)] == [200, 200, 200, 429, 200]
    assert (me(busy)["Retry-After"], me(busy).json()["code"]) == ("40", "rate_limited")
    now += timedelta(seconds=40)
    assert me(busy).status_code == 200


def test_the_audit_log_says_who_how_and_from_where_but_no_secret(world, member):
    token, secret = tokens.create_token(member)
    made = browser().post(
        "/api/v1/tokens/", {"name": "=1+1"}, "application/json", headers={"Authorization": f"Bearer {secret}"}
    )
    try_password(PASSWORD, PASSWORD)
    entry = AuditEntry.objects.visible_to(world.admin).matching(user="MEMBER", action="token").first()
    assert (entry.action, entry.token, entry.address, entry.details["name"]) == (
        "token.create",
        token.id,
        "192.0.2.1",
        "=1+1",
    )
    assert not any(text in str(list(AuditEntry.objects.values())) for text in (secret, made.json()["token"], PASSWORD))


def arrive(subject, groups, name="someone"):
    claims = {"iss": "https://id.example.com", "sub": subject, "preferred_username": name, "groups": groups}
    return User.objects.get(id=sso.user_from_claims(claims, address="").id)


def test_roles_follow_the_providers_groups_but_not_those_given_by_hand(world, settings):
    settings.WARMSET = settings.WARMSET.model_copy(update={"oidc_admin_group": "ops"})
    other, _ = teams.change_team(
        world.admin, teams.add_team(world.admin, "other").name, sso_groups={"a": "viewer", "b": "owner"}
    )
    with pytest.raises(WarmsetError, match="None of your groups"):
        arrive("1", ["c"])
    with pytest.raises(WarmsetError, match="account named admin already"):
        arrive("2", ["a"], "admin")
    user = arrive("1", ["a", "b", "ops"])
    assert (user.roles, user.is_admin) == ({other.id: "owner"}, True)
    assert arrive("1", "a", "renamed").roles == {other.id: "viewer"}
    people.add_user(world.admin, "someone", "default", "member")
    user = arrive("1", [])
    assert (list(user.roles.values()), user.is_admin) == (["member"], False)


@pytest.mark.parametrize("overage", [{"_claim_names": {"groups": "src1"}}, {"hasgroups": True}])
def test_groups_that_the_provider_left_out_remove_no_role(world, settings, overage):
    settings.WARMSET = settings.WARMSET.model_copy(update={"oidc_admin_group": "ops"})
    team, _ = teams.change_team(world.admin, "default", sso_groups={"a": "owner"})
    user = arrive("1", ["a", "ops"])
    with pytest.raises(WarmsetError, match="more than 200 groups"):
        sso.user_from_claims({"iss": "https://id.example.com", "sub": "1", **overage}, address="")
    user = User.objects.get(id=user.id)
    assert (user.roles, user.is_admin) == ({team.id: "owner"}, True)
    assert arrive("1", None).roles == {}
