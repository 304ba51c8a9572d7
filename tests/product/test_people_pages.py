"""Removing people and signing in by link, in a real browser and from the command line."""

from playwright.sync_api import expect

from tests.harness.browser import answer, click, told, watched_page
from tests.harness.hub import Hub, unique
from tests.harness.system import http, write_tree

PASSWORD = "correct horse battery"


def team_with_a_leaver(hub, folder):
    """Return a team, its owner, and a member who has a pin and a rule."""
    team = hub.add_team()
    owner, leaver = hub.add_person(team, "owner"), hub.add_person(team)
    leaver.cli("push", f"{team}/data", write_tree(folder, {"a": b"a"}), "--tag", "nightly")
    leaver.api("POST", "rules/", {"ref": f"{team}/data@nightly"})
    leaver.cli("pin", f"{team}/data")
    return team, owner, leaver


def test_the_removal_dialog_lists_what_depends_on_someone_and_hands_it_over(hub, page, tmp_path):
    team, owner, leaver = team_with_a_leaver(hub, tmp_path)
    viewer = hub.add_person(team, "viewer")
    page.goto(hub.link_for(owner.name))
    page.goto(f"/teams/{team}/")
    click(page.get_by_role("row").filter(has_text=leaver.name), "Remove")
    expect(page.locator("#dependents > div")).to_contain_text([f"{team}/data@nightly on local", "The pin ends"])
    dialog = answer(page, "Remove", hand_to=viewer.name)
    expect(dialog.get_by_role("alert")).to_contain_text(f"{viewer.name} does not have the role member")
    expect(dialog.get_by_label("Hand over to")).to_have_value(viewer.name)
    answer(page, "Remove", hand_to=owner.name)
    told(page, f"Handed over to {owner.name}: 2.")
    assert [(rule["user"], rule["problem"]) for rule in owner.api("GET", "rules/")["results"]] == [(owner.name, "")]


def test_a_lower_role_is_confirmed_and_what_it_breaks_needs_attention(hub, page, tmp_path):
    team, owner, leaver = team_with_a_leaver(hub, tmp_path)
    page.goto(hub.link_for(owner.name))
    page.goto(f"/teams/{team}/")
    row = page.get_by_role("row").filter(has_text=leaver.name)
    click(row, "Change role")
    expect(answer(page, "Save", role="viewer")).to_contain_text("The rule stops")
    answer(page, "Change role")
    told(page, "is now viewer")
    click(row, "Remove")
    answer(page, "Remove")
    told(page, f"Removed {leaver.name} from {team}. Left under Needs attention: 1.")

    click(page, "Overview")
    concerns = page.locator(".attention li").filter(has_text=leaver.name)
    click(concerns.filter(has_text="has stopped"), "Take over")
    answer(page, "Take over")
    told(page, f"You have taken over {team}/data@nightly")
    click(concerns.filter(has_text="has ended"), "Dismiss")
    answer(page, "Dismiss")
    told(page, "Dismissed")
    expect(concerns).to_have_count(0)


def test_a_handover_from_the_command_line(hub, tmp_path):
    team, owner, leaver = team_with_a_leaver(hub, tmp_path)
    preview = hub.cli("user", "rm", leaver.name, "--dry-run").stdout
    assert all(words in preview for words in ("Nothing was changed", "The rule stops", "It is revoked", "--hand-to"))
    lower = ("user", "add", leaver.name, "--team", team, "--role", "viewer")
    planned = owner.json(*lower, "--dry-run", "--hand-to", owner.name)
    assert [(row["kind"], row["handed_over"]) for row in planned["dependents"]] == [("rule", True), ("pin", True)]
    assert leaver.api("GET", "me/")["roles"] == {team: "member"}
    assert "warmset user orphans" in owner.cli("user", "rm", leaver.name, "--team", team).stdout
    rule, pin = (row["id"] for row in owner.json("user", "orphans") if row["user"] == leaver.name)
    assert owner.json("user", "take-over", pin)["kind"] == "pin"
    owner.cli("user", "dismiss", rule)
    assert "would have no owner" in owner.fails("user", "rm", owner.name, "--team", team)
    moved = hub.json("user", "rm", owner.name, "--hand-to", hub.add_person(team).name)["dependents"]
    assert [row["kind"] for row in moved if row["handed_over"]] == ["ownership", "pin"]


def test_an_invitation_outlasts_a_preview_and_a_change_of_role(hub, page):
    team, name = hub.add_team(), unique("person")
    link = hub.api("POST", "users/", {"username": name, "team": team, "role": "viewer"})["invitation_url"]
    assert http("GET", link).status == 200
    page.goto(link)
    hub.api("POST", "users/", {"username": name, "team": team, "role": "member"})
    page.reload()
    click(page, "Sign in", "button")
    answer(page, "Save password", new=PASSWORD, again=PASSWORD)
    told(page, "password is saved")


def test_an_administrator_gets_a_password_and_recovers_from_a_lockout(browser, tmp_path):
    def sign_in(password):
        page.get_by_label("Username").fill("admin")
        page.get_by_label("Password").fill(password)
        with page.expect_navigation():
            click(page, "Sign in", "button")

    with Hub(tmp_path / "home", env={"WARMSET_WORKERS": "1"}) as hub, watched_page(browser, hub.url) as page:
        page.goto(hub.settings["WARMSET_LOGIN_URL"])
        answer(page, "Save password", new="soon forgotten", again="soon forgotten")
        told(page, "password is saved")
        click(page, "Sign out", "button")
        for _ in range(6):
            sign_in("a guess")
        expect(page.get_by_role("alert")).to_contain_text("Too many wrong passwords")

        link = hub.server("sign-in-link").stdout.strip()
        assert link.startswith(f"http://127.0.0.1:{hub.port}/sign-in/")
        page.goto(link)
        click(page, "Sign in", "button")
        answer(page, "Save password", new=PASSWORD, again=PASSWORD)
        told(page, "password is saved")
        click(page, "Sign out", "button")
        sign_in(PASSWORD)
        expect(page.get_by_role("heading", name="Overview")).to_be_visible()
