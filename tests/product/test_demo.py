"""Every kind of page, on the data of `make demo`."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.harness.browser import answer, click, watched_page
from tests.harness.hub import Hub

PAGES = [
    *(
        "/",
        "/datasets/",
        "/datasets/upload/",
        "/placements/",
        "/caches/",
        "/reports/",
        "/caches/cloud-a/",
        "/caches/dgx-a/",
    ),
    *(f"/datasets/vision/patches/{tab}" for tab in ("", "card/", "versions/", "compare/", "usage/", "access/", "v1/")),
    *("/datasets/vision/digits/v2/?folder=3", "/datasets/vision/digits/v2/file/?path=3/0003.png"),
    *(f"/datasets/tabular/wine/v1/file/?path={path}" for path in ("wine-excel.csv", "wine.parquet", "README.txt")),
    *("/datasets/vision/digit-shards/v1/file/?path=digits-000.tar", "/caches/cloud-a/evictions/"),
    *("/experiments/", "/experiments/vision/baseline/", "/runs/", "/runs/11/", "/jobs/", "/teams/", "/teams/vision/"),
    *(f"/admin/{subject}/" for subject in ("sources", "clusters", "people", "tokens", "webhooks", "sources/add")),
    *("/datasets/vision/digits/", "/datasets/vision/digit-counts/lineage/"),
    *("/audit/", "/account/", "/sign-in/", "/nothing/"),
]
LOOKS = {
    "light and wide": {"color_scheme": "light", "viewport": {"width": 1440, "height": 900}},
    "dark on a phone": {"color_scheme": "dark", "viewport": {"width": 390, "height": 800}},
}
RUN_AXE = """async () => {
  const mild = axe._audit.rules.filter((rule) => ["minor", "moderate"].includes(rule.impact));
  const rules = Object.fromEntries(mild.map((rule) => [rule.id, {enabled: false}]));
  return (await axe.run({resultTypes: ["violations"], rules})).violations;
}"""


@pytest.fixture(scope="module")
def hub(scratch):
    with Hub(scratch("demo") / "home").shared() as running:
        running.populate_demo()
        yield running


def await_all_parts(page):
    expect(page.locator(".htmx-request, [aria-busy], [hx-trigger=load] > .empty")).to_have_count(0)


def flaws(page):
    """Return the page's serious flaws, in each look."""
    await_all_parts(page)
    found = []
    for name, look in LOOKS.items():
        page.emulate_media(color_scheme=look["color_scheme"])
        page.set_viewport_size(look["viewport"])
        serious = [v for v in page.evaluate(RUN_AXE) if v["impact"] in ("serious", "critical")]
        found += [(page.url, name, v["id"], v["nodes"][0]["html"][:200]) for v in serious]
        found += [(page.url, name, "too wide")] * page.evaluate("document.documentElement.scrollWidth > innerWidth")
    return found


@pytest.mark.slow
def test_pages_and_dialogs_are_accessible_and_fit(hub, browser):
    found = []
    with watched_page(browser, hub.url) as page:
        page.add_init_script(Axe().axe_script)
        page.goto(hub.link_for("admin"))
        for path in PAGES:
            assert page.goto(path).status == (404 if path == "/nothing/" else 200)
            found += flaws(page)
        page.goto("/datasets/vision/patches/")
        await_all_parts(page)
        click(page, "Cache on cluster")
        expect(page.get_by_text("Would be evicted")).to_be_visible()
        found += flaws(page)
        page.goto("/caches/cloud-a/")
        click(page, "Change policy")
        expect(answer(page, "Preview", capacity="8MiB")).to_contain_text("This would evict")
        found += flaws(page)
    assert found == []


def test_the_overview_shows_what_the_api_counts(hub, page):
    hours = hub.json("usage")
    hits, misses = (sum(hour[name] for hour in hours) for name in ("hits", "misses"))
    page.goto(hub.link_for("admin"))
    page.goto("/")
    expect(page.locator(".tiles > div").first).to_contain_text(
        f"{100 * hits // (hits + misses)}% {hits} of {hits + misses}"
    )
    expect(page.locator(".attention")).to_contain_text("The fill of tabular/iris@v1 on cloud-a failed")
    expect(page.get_by_role("row").nth(1)).to_contain_text("cloud-a")
    for cache in hub.json("cache", "ls"):
        space = hub.api("GET", f"caches/{cache['name']}/space/")
        held = space["in_use_bytes"] + space["pinned_bytes"] + space["evictable_bytes"]
        assert (
            held == sum(part["own_bytes"] + part["shared_bytes"] for part in space["datasets"]) == cache["used_bytes"]
        )
        assert (space["pinned_bytes"] > 0) == (cache["name"] == "dgx-a")


def test_a_keyboard_is_enough(hub, page):
    page.goto(hub.link_for("admin"))
    page.goto("/datasets/")
    for key in ("Tab", "Enter", "Tab", "Enter"):  # Skip the menu, and open the first action.
        page.keyboard.press(key)
    expect(page.get_by_role("dialog").get_by_label("Team")).to_be_focused()
    page.keyboard.press("Tab")
    page.keyboard.type("typed\n")
    expect(page).to_have_url("/datasets/default/typed/")
