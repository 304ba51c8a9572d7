"""Reports and charts, through the command line, the client and Chromium."""

import csv
import os
from datetime import date, timedelta

import pytest
from playwright.sync_api import expect

import warmset
from tests.harness.browser import answer, click, told, watched_page


@pytest.fixture
def used(hub, cluster, lake):
    """A team whose 100 KiB were fetched once, and read by three runs. Returns the team and one of its members."""
    team = hub.add_team(cluster.name)
    hub.cli("grant", team, "--source", hub.add_lake(lake.endpoint, lake.bucket))
    lake.put({"d/a": os.urandom(102_400)})
    ref = hub.json("import", f"{team}/pets", lake.url("d"))["ref"]
    for _ in range(3):
        hub.cli("run", "--cluster", cluster.name, "--data", f"a={ref}", "--", "true")
    return team, hub.add_person(team)


def test_the_command_the_client_and_the_export_agree_on_costs(hub, cluster, page, used, as_client):
    team, member = used
    page.goto(hub.link_for("admin"))
    click(page, "Reports")
    click(page, "Set prices")
    dialog = answer(page, "Set prices", egress="10,000", storage="5", currency="EUR")
    expect(dialog.get_by_role("alert")).to_contain_text("is not a price")
    answer(page, "Set prices", egress="10000")
    told(page, "The prices apply")
    click(page, "By dataset")
    expect(page.get_by_role("row").filter(has_text=f"{team}/pets").locator("td").last).to_have_text("2.05")
    with page.expect_download() as download:
        click(page, "Export as CSV")
    rows = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
    exported = next(row for row in rows if row["dataset"] == f"{team}/pets")
    assert (exported["egress_cost"], exported["saved_cost"], exported["currency"]) == ("1.024", "2.048", "EUR")

    (row,) = member.json("report", "--by", "cache", "--since", "1d")["rows"]
    assert (row["name"], row["fetched_bytes"], row["saved_bytes"], row["hits"]) == (cluster.name, 102_400, 204_800, 2)
    assert min(row["byte_hours"], row["waited_seconds"], row["storage_cost"]) > 0
    assert member.cli("report").stdout.splitlines()[1].split()[-2:] == ["1.02", "2.05"]
    assert "administrator" in member.fails("price", "set", "--egress", "0")
    assert "storage 0.023 EUR" in hub.cli("price", "set", "--storage", "0.023").stdout
    assert member.cli("price", "ls").stdout.split()[-3:] == ["10000", "0.023", "EUR"]
    as_client(hub, cluster.name)
    lines = warmset.Client().report(since=timedelta(days=1)).rows
    assert next(line.saved_cost for line in lines if line.name == team) == pytest.approx(2.048)
    assert warmset.Client().report(since=date(2020, 1, 1), until=date(2020, 1, 31)).until == "2020-02-01T00:00:00Z"
    assert warmset.Client().report(until=date(2020, 1, 31)).since == "2020-01-02T00:00:00Z"
    assert member.json("report", "--until", "2020-01-31")["since"] == "2020-01-02T00:00:00Z"
    assert "Choose an earlier start" in member.fails("report", "--since", "30d", "--until", "2020-01-31")


def test_charts_have_a_range_tooltips_for_every_device_and_one_colour_for_a_thing(hub, cluster, browser, used):
    team, member = used
    with watched_page(browser, hub.url, has_touch=True, viewport={"width": 390, "height": 800}) as page:
        page.goto(hub.link_for(member.name))
        page.goto("/")
        click(page, "30d")
        expect(page.locator(".tiles > div").nth(1)).to_have_text("Lake traffic avoided 200 KiB in the last 30 days")
        days, tooltip = page.locator("#traffic .spot"), page.locator("#tooltip")
        expect(days).to_have_count(30)

        days.last.tap()
        expect(tooltip.locator("b")).to_have_text(["100 KiB", "200 KiB"])
        box = tooltip.bounding_box()
        assert 0 <= box["x"] <= 390 - box["width"]
        page.keyboard.press("ArrowLeft")
        expect(tooltip.locator("b")).to_have_text(["0 B", "0 B"])
        page.keyboard.press("Tab")
        expect(tooltip).to_contain_text("Hit rate66%")
        page.keyboard.press("Escape")
        expect(tooltip).to_be_hidden()
        page.locator(".bar .free").hover()
        expect(tooltip).to_contain_text("Free")

        pairs = set()
        for address in ("/", f"/caches/{cluster.name}/", "/reports/", f"/datasets/{team}/pets/"):
            page.goto(address)
            look = "keys => keys.map(key => [key.textContent, getComputedStyle(key, '::before').backgroundColor])"
            pairs |= set(map(tuple, page.locator(".key:not(.any, .capacity)").evaluate_all(look)))
        assert {team, "Fetched", "In use", "Most used", "Hit rate"} <= dict(pairs).keys()
        assert len(pairs) == len(dict(pairs)) == len(set(dict(pairs).values()))
