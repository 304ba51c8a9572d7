"""The pages, in a real browser."""

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.harness.hub import Client, unique
from tests.harness.system import program, write_tree

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    chromium = program("chromium", "chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])


@pytest.fixture
def page(browser, hub):
    """It fails its test on a script error, a breach of the content policy, or a request to another host."""
    trouble = []
    with browser.new_context(base_url=hub.url) as context:
        context.route(
            lambda url: not url.startswith(hub.url), lambda route: (trouble.append(route.request.url), route.abort())
        )
        page = context.new_page()
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("console", lambda message: "Content Security" in message.text and trouble.append(message.text))
        yield page
    assert trouble == []


def invite(hub, team, role="member"):
    return hub.cli("user", "add", unique("person"), "--team", team, "--role", role).stdout.strip()


def test_caching_a_version_with_live_progress(hub, page, lake):
    team = hub.add_team()
    hub.add_lake(lake.endpoint, lake.bucket)
    lake.put({"d/early": b"e" * 3072, "d/late": b"l" * 1024})
    hub.cli("import", f"{team}/pets", lake.url("d"))
    _, release = lake.hold(lambda read: read.key == "d/late")
    page.goto(invite(hub, team))
    page.get_by_role("link", name="Datasets").click()
    page.get_by_role("link", name=f"{team}/pets").click()
    expect(page.get_by_text("Not cached anywhere")).to_be_visible()

    page.evaluate("window.notReloaded = true")
    page.get_by_label("Cluster").select_option("local")
    page.get_by_role("button", name="Cache on cluster").click()
    expect(page.get_by_text("3.0 KiB of 4.0 KiB")).to_contain_text("left")
    expect(page.get_by_role("progressbar")).to_have_attribute("value", "3072")
    release.set()
    expect(page.locator("#placements-1")).to_contain_text(f"export/{team}/pets/v1")
    assert page.evaluate("window.notReloaded")
    assert page.locator("[hx-trigger]").count() == 0, "polling stops when nothing moves"

    for path in ("/", "/placements/", "/caches/local/"):
        page.goto(path)
        expect(page.get_by_role("row").filter(has_text=f"{team}/pets@v1")).to_contain_text("ready")
        assert page.get_by_role("row").count() == 2, "a heading, and nothing of other teams"


def test_a_failed_fill_says_why(hub, page, lake):
    team = hub.add_team()
    hub.add_lake(lake.endpoint, lake.bucket)
    lake.put({"d/<img src=x>": b"cold"}, archived=True)
    hub.cli("import", f"{team}/cold", lake.url("d"))
    page.goto(invite(hub, team))
    page.goto(f"/datasets/{team}/cold/")
    page.get_by_role("button", name="Cache on cluster").click()
    expect(page.get_by_text("Restore needed")).to_contain_text("<img src=x>")


def test_names_and_messages_stay_text(hub, page, tmp_path):
    team, names = hub.add_team(), ["<script>x()", "a b", "a#1", "a%20b", "a+b", "a?x=1"]
    files = dict.fromkeys([*names, *(f"{folder}.d/{folder}" for folder in names)], b"x")
    hub.cli("push", f"{team}/odd", write_tree(tmp_path, files), "-m", "<b>not bold</b>")
    page.goto(invite(hub, team, "viewer"))
    page.goto(f"/datasets/{team}/odd/")
    expect(page.get_by_text("<b>not bold</b>")).to_be_visible()
    assert page.get_by_role("button", name="Cache on cluster").count() == 0
    page.get_by_role("link", name="12 files").click()
    cells = page.locator("tbody td:first-child")
    expect(cells).to_have_text([text for name in names for text in (name, f"{name}.d/")])
    for name in names:
        page.get_by_role("link", name=f"{name}.d/").click()
        expect(cells).to_have_text([name])
        page.go_back()


def test_an_invitation_a_password_and_a_token(hub, page, tmp_path):
    username = unique("ada")
    link = hub.cli("user", "add", username, "--team", hub.add_team()).stdout.strip()
    page.goto(link)
    page.get_by_label("New password:").fill("correct horse battery")
    page.get_by_label("New password confirmation").fill("correct horse battery")
    page.get_by_role("button", name="Save password").click()
    page.get_by_role("button", name="Create token").click()
    laptop = Client({"WARMSET_URL": hub.url, "WARMSET_TOKEN": page.locator("#new-token").inner_text()})
    assert laptop.api("GET", "me/")["username"] == username
    page.get_by_role("button", name="Sign out").click()

    assert page.goto(link).status == 403, "the link works once"
    page.goto("/experiments/")
    for password in ("wrong", "correct horse battery"):
        expect(page).to_have_url("/sign-in/?next=/experiments/")
        page.get_by_label("Username").fill(username)
        page.get_by_label("Password").fill(password)
        page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_role("heading", name="Experiments")).to_be_visible()


def test_pages_are_private(hub, page, name, tmp_path):
    hub.cli("push", name, write_tree(tmp_path, {"a": b"a"}))
    hub.cli("run", "--experiment", name, "--data", f"train={name}", "--", "true")
    lists, own = ["/", "/datasets/?q=data", "/placements/", "/caches/local/", "/experiments/"], f"/datasets/{name}/"
    for path in [*lists, own, own + "v1/", "/account/"]:
        page.goto(path)
        assert "/sign-in/?next=" in page.url

    page.goto(invite(hub, hub.add_team()))
    for path in lists:
        assert page.goto(path).status == 200
        assert name not in page.content()
    assert [page.goto(path).status for path in (own, own + "v1/")] == [404, 404]

    page.goto(hub.settings["WARMSET_LOGIN_URL"])
    for path in ["/", f"/datasets/?q={name}", *lists[2:], own, own + "v1/"]:
        page.goto(path)
        assert name in page.content()
    assert page.request.post(own + "?version=1", form={"cluster": "local"}).status == 403, "no CSRF token"


def test_the_api_reference_is_served_locally(page):
    page.goto("/api/v1/docs/")
    page.get_by_text("/api/v1/runs/{id}/heartbeat/").click()
    expect(page.get_by_text("Renew the lease")).to_be_visible()
