"""Single sign-on, in a real browser against a local OpenID Connect provider."""

import json

import pytest
from playwright.sync_api import expect

from tests.harness.browser import answer, click, watched_page
from tests.harness.hub import Hub
from tests.harness.system import clean_environment, free_port, program, serving

PEOPLE = [
    {"sub": "1", "preferred_username": "scientist", "groups": ["cn=ml,ou=groups"]},
    {"sub": "2", "preferred_username": "stranger", "groups": ["sales"]},
    {"sub": "3", "preferred_username": "admin", "groups": ["cn=ml,ou=groups"]},
]


@pytest.fixture(scope="module")
def provider(scratch):
    port, claims = free_port(), [f"--user-claims={json.dumps(person)}" for person in PEOPLE]
    command = [
        program("oidc-provider-mock", "it with `make test`"),
        "--host",
        "127.0.0.1",
        "--port",
        port,
        "--require-nonce",
        "true",
        *claims,
    ]
    with serving(command, scratch("provider") / "log", port=port, env=clean_environment()):
        yield f"http://127.0.0.1:{port}"


@pytest.fixture(scope="module")
def hub(scratch, provider):
    settings = {"OIDC_ISSUER": provider, "OIDC_CLIENT_ID": "warmset", "OIDC_CLIENT_SECRET": "secret", "WORKERS": "1"}
    env = {f"WARMSET_{name}": value for name, value in settings.items()}
    with Hub(scratch("sso") / "home", env=env).shared() as running:
        running.cli("team", "set", "default", "--sso-group", "cn=ml,ou=groups=member")
        yield running


@pytest.fixture
def page(browser, hub, provider):
    style_sheets = "https://cdn.jsdelivr.net/"  # The provider's own page asks for one there, in vain.
    with watched_page(browser, hub.url, provider, style_sheets) as opened:
        opened.route(f"{style_sheets}**", lambda route: route.abort())
        yield opened


def sign_on(page, subject, path="/"):
    page.goto(path)
    click(page, "Use single sign-on")
    click(page, subject, "button")


def test_a_group_gives_a_role(hub, page):
    sign_on(page, "1", "/teams/default/")
    expect(page.get_by_role("row").filter(has_text="scientist")).to_contain_text("member by single sign-on")
    assert page.goto("/account/password/").status == 403
    hub.cli("user", "rm", "scientist")
    sign_on(page, "1")
    expect(page.get_by_role("alert")).to_contain_text("Your account was removed")


def test_with_no_mapped_group_there_is_no_account(hub, page):
    sign_on(page, "2")
    expect(page.get_by_role("alert")).to_contain_text("None of your groups")
    assert "stranger" not in hub.cli("user", "ls").stdout


def test_an_equal_name_opens_no_account_until_its_owner_connects_it(hub, page):
    sign_on(page, "3")
    expect(page.get_by_role("alert")).to_contain_text("account named admin already")
    page.goto(hub.link_for("admin"))
    page.goto("/account/")
    click(page, "Connect single sign-on")
    answer(page, "Continue")
    click(page, "3", "button")
    expect(page.get_by_text("Single sign-on is connected")).to_be_visible()
    click(page, "Sign out", "button")
    sign_on(page, "3", "/admin/people/")
    expect(page.get_by_role("heading", name="People")).to_be_visible()


def test_an_answer_that_this_browser_did_not_ask_for_is_refused(page, provider):
    page.goto("/sso/")
    reply = page.request.post(page.url, form={"sub": "1"}, max_redirects=0)
    page.context.clear_cookies()
    assert page.goto(reply.headers["location"]).status == 400
    expect(page.get_by_role("alert")).to_contain_text("did not succeed")
