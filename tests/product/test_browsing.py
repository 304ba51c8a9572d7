"""Files in the browser."""

import io

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.harness.browser import click
from tests.harness.system import write_tree

SCRIPT = b"<svg xmlns='http://www.w3.org/2000/svg'><script>localStorage.ran = 1</script></svg>"


@pytest.fixture
def signed_in(hub, page):
    page.goto(hub.link_for("admin"))
    return page


def test_names_and_messages_stay_text(hub, signed_in, name, tmp_path):
    page, names = signed_in, ["<script>x()", 'a "b"', "a#1", "a%20b", "a+b", "a?x=1"]
    files = {path: path.encode() for path in [*names, *(f"{folder}.d/{folder}" for folder in names)]}
    hub.cli("push", name, write_tree(tmp_path, files), "-m", "<b>not bold</b>")
    page.goto(f"/datasets/{name}/")
    expect(page.get_by_text("<b>not bold</b>")).to_be_visible()
    click(page, "Files")
    cells = page.locator("tbody td:first-child")
    expect(cells).to_have_text([*(f"{each}.d/" for each in names), *names])
    for each in names:
        click(page, f"{each}.d/")
        click(cells, each)
        expect(page.locator("pre")).to_have_text(f"{each}.d/{each}")
        click(page, "Files")


def test_a_page_or_a_drawing_in_a_dataset_never_runs(hub, signed_in, name, tmp_path):
    page, paths = signed_in, ["a.html", "a.svg", "a.png", "a\r\nSet-Cookie: b.csv"]
    hub.cli("push", name, write_tree(tmp_path, dict.fromkeys(paths, SCRIPT)))
    for path in paths:
        page.goto(f"/datasets/{name}/v1/?view=list")
        page.locator("tbody a").nth(sorted(paths).index(path)).click()
        expect(page.locator("#preview")).to_contain_text("cannot be read as one" if path == "a.png" else "<script>")
        with page.expect_download() as download:
            page.get_by_role("link", name="Download").click()
        assert download.value.path().read_bytes() == SCRIPT
        headers = page.request.get(download.value.url).headers
        assert (headers["content-type"], headers["x-content-type-options"]) == ("application/octet-stream", "nosniff")
        assert "sandbox" in headers["content-security-policy"]
        assert page.goto(download.value.url.replace("/content/", "/picture/")).status == 400
    assert page.evaluate("localStorage.ran") is None
    assert "unsafe" not in page.goto("/").headers["content-security-policy"]


def test_previews_of_an_uncached_version_read_a_bounded_amount(hub, signed_in, name, lake):
    page, table = (
        signed_in,
        "Bestand\r\n\r\nOrt;Preis\r\n".encode("cp1252") + "Köln;1,5\r\n".encode("cp1252") * 2_000_000,
    )
    Image.new("RGB", (600, 300), "red").save(picture := io.BytesIO(), "JPEG")
    lake.put({"t.csv": table, "gone.txt": b"x", **{f"img/{n:02}.jpg": picture.getvalue() for n in range(61)}})
    hub.add_lake(lake.endpoint, lake.bucket)
    hub.cli("import", name, lake.url())
    page.goto(f"/datasets/{name}/v1/file/?path=t.csv")
    expect(page.locator("thead th")).to_have_text(["Ort", "Preis"])
    expect(page.locator("tbody tr").first.locator("td")).to_have_text(["Köln", "1,5"])
    assert lake.sent_bytes <= 2**20 < 16 * 2**20 < len(table)

    page.goto(f"/datasets/{name}/v1/?folder=img")
    expect(page.locator(".gallery img")).to_have_count(60)
    click(page, "Next")
    expect(page.locator(".gallery img")).to_have_js_property("naturalWidth", 256)

    lake.put({"gone.txt": b"y"})
    page.goto(f"/datasets/{name}/v1/file/?path=gone.txt")
    expect(page.get_by_role("alert")).to_contain_text("Source changed")


def test_a_form_from_another_site_is_refused(signed_in):
    assert signed_in.request.post("/admin/teams/add/", form={"name": "forged"}).status == 403
    assert signed_in.request.post("/api/v1/teams/", data={"name": "forged"}).status == 401


def test_the_api_reference_is_served_locally(page):
    page.goto("/api/v1/docs/")
    page.get_by_placeholder("Filter by tag").fill("runs")
    page.get_by_role("link", name="runs", exact=True).click()
    page.get_by_text("/api/v1/runs/{id}/heartbeat/").click()
    expect(page.get_by_text("Renew a run's lease")).to_be_visible()
