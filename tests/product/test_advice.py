"""`cache advise` and the cache's page, on a running hub."""

from playwright.sync_api import expect

from tests.harness.browser import answer, click, told
from tests.harness.hub import unique
from tests.harness.system import write_tree

MIB = 2**20


def test_the_command_and_the_page_show_what_other_capacities_would_have_given(hub, cluster, page, lake, tmp_path):
    hub.cli("cache", "set", cluster.name, "--grace", "0s")
    names = [unique("default/advice") for _ in "ab"]
    for n, name in enumerate(names):
        hub.cli("push", name, write_tree(tmp_path / f"files{n}", {"f": name.encode().ljust(MIB)}))
    for name in names * 2:
        hub.cli("run", "--cluster", cluster.name, "--data", f"train={name}", "--", "true")

    advice = hub.json("cache", "advise", cluster.name, "--capacity", "1.5MiB", "--capacity", "1GiB", "--since", "1h")
    assert [(point["capacity_bytes"], point["hit_rate"], point["fetched_bytes"]) for point in advice["curve"]] == [
        (1.5 * MIB, 0, 4 * MIB),
        (1024 * MIB, 0.5, 2 * MIB),
    ]
    printed = hub.cli("cache", "advise", cluster.name, "--stale-after", "30d").stdout
    assert all(text in printed for text in ("(now)", "30d", "50.0%", "too little history"))

    # A fill that does not end keeps the page polling, which must not disturb the card.
    hub.add_lake(lake.endpoint, lake.bucket)
    lake.put({"d/late": b"late"})
    slow = hub.json("import", unique("default/slow"), lake.url("d"))["ref"]
    _, release = lake.hold(lambda read: True)
    hub.cli("warm", slow, "--cluster", cluster.name)
    hub.api("PATCH", f"caches/{cluster.name}/", {"stale_after": "20d"})
    page.goto(hub.link_for("admin"))
    page.goto(f"/caches/{cluster.name}/")
    card = page.locator("#live-advice")
    expect(card.get_by_role("row", name="20 d now")).to_be_visible()
    expect(card.get_by_role("group", name="Hit rate against capacity")).to_be_visible()
    expect(card.get_by_role("group", name="Time that runs waited against capacity")).to_be_visible()
    release.set()

    click(card, "Replay with other values")
    dialog = answer(page, "Replay", capacities="1.5MiB\nlots")
    expect(dialog.get_by_role("alert")).to_contain_text("is not a size")
    answer(page, "Replay", capacities="1.7MiB")
    told(page, "too little history")
    expect(card.get_by_role("row", name="1.7 MiB 0% 4.0 MiB")).to_be_visible()
