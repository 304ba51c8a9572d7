"""Exploring, splitting, uploading and mending a dataset in a real browser."""

import io
import re
import wave
import zipfile

import pytest
from playwright.sync_api import expect

from tests.harness.browser import answer, click, told
from tests.harness.samples import png, scans
from tests.harness.system import read_tree, write_tree


@pytest.fixture
def page(page, hub):
    page.goto(hub.link_for("admin"))
    page.wait_for_url(lambda url: "/sign-in/" not in url)
    return page


def is_drawn(picture):
    picture.scroll_into_view_if_needed()
    expect(picture).not_to_have_js_property("naturalWidth", 0)


def silence():
    with wave.open(file := io.BytesIO(), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(32_000))
    return file.getvalue()


RECORD_VIDEO = """async () => {
  const canvas = document.createElement("canvas"), recorder = new MediaRecorder(canvas.captureStream());
  const timer = setInterval(() => canvas.getContext("2d").fillRect(0, 0, 9, 9), 50);
  let size = 0;
  const parts = [];
  await new Promise((resolve) => {
    recorder.ondataavailable = ({ data }) => parts.push(data) && (size += data.size) > 400 && resolve();
    recorder.start(200);
  });
  clearInterval(timer);
  return [...new Uint8Array(await new Blob(parts).arrayBuffer())];
}"""


def test_exploring_a_dataset(cluster, page, name):
    media = {"a.wav": silence(), "b.webm": bytes(page.evaluate(RECORD_VIDEO)), "c.mp4": b"no video"}
    files = scans() | media | {"damaged.tif": b"no picture"}
    cluster.push(files | {"README.md": files["README.md"] + b" ![A chart](damaged.tif)"}, name)
    cluster.push({"later": b"1"}, name)
    page.goto(f"/datasets/{name}/?version=1")
    is_drawn(page.get_by_alt_text("One scan"))
    expect(page.get_by_role("link", name="A chart")).to_have_attribute("href", re.compile(r"/file/\?path=damaged.tif$"))
    expect(page.locator("#sample .label").filter(has_text="common").first).to_be_visible()
    click(page, "The table")
    is_drawn(page.locator(".sheet img").first)
    click(page, "Next")
    expect(page.locator("#preview")).to_contain_text("Rows 101 to 200 of 200")
    for tab in ("Usage", "Versions", "Lineage", "Access", "About", "Compare", "Files"):
        click(page.get_by_role("navigation", name="Dataset"), tab)
        expect(page.get_by_text("Showing v1.")).to_be_visible()

    page.get_by_label("Find files").fill("*.PNG")
    click(page, "Find", "button")
    for button, first in (("Next", "060"), ("Next", "120"), ("Previous", "060")):
        click(page, button)
        expect(page.locator(".gallery .name").first).to_have_text(f"scans/{first}.png")
    click(page, "scans/060.png")
    expect(page.locator("#label")).to_contain_text("rare")
    click(page, "Previous")
    expect(page.locator("#label")).to_contain_text("p11")
    click(page.get_by_role("navigation", name="Folders"), "scans")
    with page.expect_download() as download:
        click(page, "Download folder")
    assert zipfile.ZipFile(download.value.path()).read("007.png") == png(7)

    for path, player in (("a.wav", "audio"), ("b.webm", "video")):
        page.goto(f"/datasets/{name}/v1/file/?path={path}")
        # It loops, because `play` fails if so short a clip ends before the browser has reported its start.
        play = "async e => (e.muted = e.loop = true, await e.play(), e.played.length || e.readyState >= 2)"
        assert page.locator(player).evaluate(play)
    page.goto(f"/datasets/{name}/v1/file/?path=c.mp4")
    expect(page.get_by_role("alert")).to_contain_text("cannot play")


def test_one_dialog_makes_a_split_with_a_preview(hub, cluster, page, name):
    cluster.push(scans(), name)
    page.goto(f"/datasets/{name}/")
    click(page, "Split")
    dialog, plan = page.locator("#dialog"), page.locator("#plan")
    expect(plan).to_contain_text(f"{name}-test")
    for column, expected in (("kind", "no column kind"), ("label", "32 (20%)")):
        dialog.get_by_label("Stratify by").fill(column)
        expect(plan).to_contain_text(expected)
        expect(dialog.get_by_role("button", name="Split")).to_be_enabled(enabled=column == "label")
    assert not hub.has_dataset(f"{name}-test")
    answer(page, "Split")
    click(dialog, f"{name}-test@v1")
    expect(page.get_by_text("--stratify-by label (side 2 of a split 80/20)")).to_be_visible()
    assert len(hub.paths(f"{name}-test")) == 42


def test_mending_mistakes(hub, cluster, page, name):
    cluster.push(files := scans(5), name)
    cluster.push(files | {"metadata.csv": files["metadata.csv"].replace(b"rare", b"wrong")}, name)
    page.goto(f"/datasets/{name}/compare/")
    expect(page.get_by_role("insertion")).to_have_text("wrong")
    click(page, "Versions")
    click(first := page.get_by_role("region", name="Version 1"), "Tag")
    answer(page, "Set tag", tag="gold", protection="on")
    expect(first).to_contain_text("gold · protected")
    click(first, "Revert to this")
    answer(page, "Revert")
    told(page, f"{name}@v3 has the files of v1")
    click(page, "Rename")
    answer(page, "Rename", name=f"{name.split('/')[1]}-new")
    told(page, f"named {name}-new")
    click(page, "Delete dataset")
    answer(page, "Delete dataset", confirm=f"{name}-new")
    told(page, "Deleted")
    page.goto(f"/datasets/{name}/v1/")
    expect(page.get_by_role("heading", name="Deleted")).to_be_visible()
    click(page, "Undelete")
    answer(page, "Undelete")
    told(page, "Restored v1")
    click(first, "Untag")
    answer(page, "Untag")
    told(page, "Removed the tag gold")


def test_an_upload_shows_what_it_would_change_and_resumes(hub, cluster, page, name, tmp_path):
    cluster.push({"same": b"1", "edited": b"old", "removed": b"3"}, name)
    files = {"same": b"1", "edited": b"new"} | {f"new/{n:04}": b"%d" % n for n in range(1100)}
    folder = write_tree(tmp_path / "folder", files | {".env": b"KEY=1", ".git/HEAD": b"ref"})
    sent = []

    def choose():
        page.goto(f"/datasets/upload/?team=default&name={name.split('/')[1]}")
        page.get_by_label("Or a folder's contents").set_input_files(folder)
        expect(page.locator("#upload-suspect")).to_contain_text(".env, .git/")
        page.get_by_label("Leave these out").check()

    choose()
    lines = page.locator("#upload-plan li")
    expect(lines).to_contain_text(
        ["Added: 1,100", "Changed: 1 (edited)", "Unchanged: 1 (same)", "not chosen: 1 (removed)"]
    )
    page.route("**/uploads/*/2/", lambda route: route.fulfill(status=502))
    click(page, "Upload", "button")
    expect(page.get_by_role("alert")).to_contain_text("broke off")
    page.unroute("**/uploads/*/2/")

    choose()
    page.get_by_label("Keep the files of the latest version").uncheck()
    expect(lines.last).to_have_text("Removed: 1 (removed)")
    page.on("request", lambda request: request.method == "PUT" and sent.append(request.url[-3:]))
    click(page, "Upload", "button")
    told(page, f"Made {name}@v2")
    assert (sent, read_tree(cluster.warm(name)["path"])) == (["/2/"], files)


def test_a_version_whose_folder_has_changed_says_so(hub, page, name, tmp_path):
    folder = write_tree(tmp_path / "data", {"a.png": png(1), "b.png": png(2)})
    hub.add_folder(folder)
    assert "The files stay in their folder" in hub.cli("import", name, folder).stderr
    (folder / "a.png").write_bytes(png(3, 9))
    page.goto(f"/datasets/{name}/v1/")
    expect(page.get_by_role("alert")).to_contain_text("a.png")
    expect(page.locator(".gallery .unreadable")).to_have_count(1)
    is_drawn(page.locator(".gallery img"))
