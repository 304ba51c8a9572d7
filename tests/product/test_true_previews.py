"""Pages and commands that say what a cache holds, and what a change would do to it."""

import os
import re

import pytest
from playwright.sync_api import expect

from tests.harness.browser import answer, click, told
from tests.harness.system import eventually


@pytest.fixture
def page(page, hub):
    page.goto(hub.link_for("admin"))
    return page


def test_a_capacity_beyond_the_disk_is_warned_of(hub, cluster, page):
    warning = f"Cache {cluster.name} has a capacity of 455 TiB, but its disk has room for only"
    page.goto(f"/caches/{cluster.name}/policy/")
    expect(answer(page, "Preview", capacity="500TB")).to_contain_text(warning)
    assert warning in hub.cli("cache", "set", cluster.name, "--capacity", "500TB").stderr
    listed = hub.cli("cache", "ls").stdout
    assert warning in listed
    found, disk = hub.cache(cluster.name), os.statvfs(cluster.root)
    assert found["free_bytes"] == found["disk_free_bytes"] <= found["disk_bytes"] == disk.f_blocks * disk.f_frsize
    table = {cells[0]: cells for cells in (re.split("  +", line) for line in listed.splitlines())}
    inodes = table[cluster.name][table["CACHE"].index("INODES FREE")]
    # Other tests use this disk too, so the number changes from one measurement to the next.
    assert re.fullmatch(r"\d{1,3}(,\d{3})*" if found["disk_inodes"] else "-", inodes)
    page.goto(f"/caches/{cluster.name}/")
    expect(page.locator(".attention")).to_contain_text(warning)
    expect(page.locator(".amounts").first).not_to_contain_text("455 TiB")
    expect(page.locator(".disk")).to_contain_text("free of")


def test_shrinking_within_the_grace_says_what_goes_later(hub, cluster, page):
    cluster.set(grace="3d")
    first, _ = cluster.cached(100), cluster.cached(100)
    printed = hub.cli("cache", "set", cluster.name, "--capacity", "150kB", "--dry-run").stdout
    assert re.search(rf"later +{first} +104 KiB +from 20", printed)
    assert "Would free 0 B now, and 104 KiB goes later." in printed
    page.goto(f"/caches/{cluster.name}/")
    click(page, "Change policy")
    dialog = answer(page, "Preview", capacity="150kB")
    expect(dialog.locator(".later td")).to_have_text([first, "in 3 d", "104 KiB"])
    expect(dialog.locator(".note.good")).to_have_count(0)
    answer(page, "Apply this policy")
    told(page, "It will evict 1 version later")


def test_pages_ask_for_a_unit(hub, cluster, page, name):
    ref = cluster.cached(1)
    for path, button, fields in [
        (f"/caches/{cluster.name}/quota/", "Preview", ["size"]),
        (f"/caches/{cluster.name}/policy/", "Preview", ["capacity", "stale_after", "grace"]),
        ("/admin/caches/add/", None, ["capacity"]),
        ("/account/tokens/", None, ["expires"]),
        ("/account/s3-keys/", None, ["expires"]),
        (f"/placements/pin/?ref={ref}&cache={cluster.name}", "Pin", ["until"]),
        ("/datasets/import/", None, ["follow"]),
        ("/admin/sources/add/", None, ["bandwidth"]),
    ]:
        page.goto(path)
        page.locator("#dialog form").evaluate("form => form.noValidate = true")
        page.locator("#dialog details").evaluate_all("all => all.forEach(each => each.open = true)")
        button = button or page.locator("#dialog [type=submit]").inner_text()
        dialog = answer(page, button, **dict.fromkeys(fields, "50000"))
        expect(dialog.get_by_text("Add a unit")).to_have_count(len(fields))
        expect(dialog.locator(f"[name={fields[0]}]")).to_have_value("50000")
    assert cluster.set(stale_after="50000")["stale_after_seconds"] == 50000


def test_a_quota_has_a_preview_and_an_outdated_one_is_made_again(hub, cluster, page):
    first, second = cluster.cached(100), cluster.cached(100)
    plan = hub.json("cache", "quota", cluster.name, "default", "150kB", "--dry-run")
    assert [row["ref"] for row in plan["evict"]] == [first]
    page.goto(f"/caches/{cluster.name}/")
    click(page, "Set a quota")
    expect(answer(page, "Preview", team="default", size="150kB").locator(".victims")).to_contain_text(first)
    cluster.warm(first)

    page.goto("/jobs/?kind=prune")
    page.locator("tbody a").first.click()
    click(page, "Apply this quota", "button")
    dialog = page.locator("#dialog")
    expect(dialog.get_by_role("alert")).to_contain_text("Nothing was applied")
    expect(dialog.locator(".victims td:first-child")).to_have_text([second])
    assert (cluster.ready(), hub.json("cache", "quota", cluster.name)) == ({first, second}, [])
    answer(page, "Apply this quota")
    told(page, "The quota of default")
    assert cluster.ready() == {first}


def test_cache_it_shows_watermark_evictions_and_is_disabled_if_it_cannot_fit(cluster, page):
    resident, fits, too_large = cluster.cached(100), cluster.push(100), cluster.push(300)
    cluster.set(capacity="220kB", high_watermark="90%")
    page.goto(f"/placements/warm/?ref={too_large}&cluster={cluster.name}")
    expect(page.locator("#plan")).to_contain_text(f"but cache {cluster.name} holds 215 KiB")
    expect(page.get_by_role("button", name="Cache it")).to_be_disabled()
    page.get_by_label("Cluster").select_option("local")
    expect(page.get_by_role("button", name="Cache it")).to_be_enabled()
    page.goto(f"/placements/warm/?ref={fits}&cluster={cluster.name}")
    expect(page.locator(".victims td:first-child")).to_have_text([resident])


def test_bytes_in_flight_count_and_a_cancelled_fill_is_not_a_failure(hub, cluster, page, lake, name):
    hub.add_lake(lake.endpoint, lake.bucket)
    lake.put({f"{n}": os.urandom(2**20) for n in range(20)})
    ref = hub.json("import", name, lake.url())["ref"]
    release = lake.stall_after(2**19)
    cluster.ask(ref)
    page.goto(f"/placements/?cluster={cluster.name}")
    cell = page.locator("tbody td")
    expect(cell).to_contain_text(re.compile(r"10.0 MiB of 20.0 MiB.*/s.*left", re.DOTALL))
    assert "filling 50%" in hub.cli("status", ref).stdout

    click(cell, "Stop caching")
    answer(page, "Stop caching")
    eventually(lambda: cluster.rows()[ref]["error"], "the cancel")
    release.set()
    eventually(lambda: cluster.rows()[ref]["state"] == "failed")
    expect(cell.locator(".state")).to_have_text("cancelled")
    expect(cell.locator(".bad")).to_have_count(0)
    assert re.search(rf"{cluster.name} +cancelled", hub.cli("status", ref).stdout)
    for path, shown in [
        (f"/caches/{cluster.name}/", "Needs attention"),
        ("/jobs/?state=failed", ref),
        ("/placements/?state=failed", ref),
    ]:
        page.goto(path)
        expect(page.get_by_text(shown)).to_have_count(0)
    page.goto("/jobs/?state=cancelled")
    expect(page.get_by_role("row").filter(has_text=ref).locator(".state")).to_have_text("cancelled")


def test_a_refusal_shows_whether_or_not_a_dialog_is_open(hub, page, tmp_path):
    name = hub.add_cluster(tmp_path / "cache", "1GB")
    page.goto(f"/caches/{name}/policy/")
    apply = answer(page, "Preview", capacity="2GB").locator("form[action$='/apply/']").get_attribute("action")
    hub.api("DELETE", f"caches/{name}/")
    refusal = f"Nothing was applied, because cache {name} has been removed."

    dialog = answer(page, "Apply this policy")
    expect(dialog.get_by_role("alert")).to_have_text(refusal)
    expect(dialog.get_by_role("button", name="Apply this policy")).to_be_visible()

    page.goto(apply.removesuffix("apply/"))
    for _ in range(2):
        click(page, "Apply this policy", "button")
        expect(page.get_by_role("dialog").get_by_role("alert")).to_have_text(refusal)
        click(page.get_by_role("dialog"), "Close")
        expect(page.locator("#dialog")).to_be_empty()
