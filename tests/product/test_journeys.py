"""What people come to the dashboard for, in a real browser."""

import os

from playwright.sync_api import expect

from tests.harness.browser import answer, click, told, watched_page
from tests.harness.hub import unique
from tests.harness.services import ACCESS_KEY, SECRET_KEY
from tests.harness.system import read_tree, write_tree


def test_a_scientist_imports_caches_and_binds_and_a_teammate_finds_it_cached(hub, cluster, browser, page, lake):
    team = hub.add_team(cluster.name)
    hub.cli("grant", team, "--source", hub.add_lake(lake.endpoint, lake.bucket))
    lake.put({"d/early": b"e" * 3072, "d/late": b"l" * 1024})
    _, release = lake.hold(lambda read: read.key == "d/late")
    scientist, teammate = hub.add_person(team), hub.add_person(team)
    page.goto(hub.link_for(scientist.name))
    click(page, "Overview")
    expect(page.get_by_role("heading", name="Three steps")).to_be_visible()

    click(page, "Import")
    dialog = answer(page, "Import", url="s3://not-ours/d", name="pets", message="First")
    expect(dialog.get_by_role("alert")).to_contain_text("No source that you may use covers")
    expect(dialog.get_by_label("What is new")).to_have_value("First")
    answer(page, "Import", url=lake.url("d"))
    told(page, f"Made {team}/pets@v1: 2 files")

    click(page, "Cache on cluster")
    expect(dialog.locator("dd")).to_have_text(["4.0 KiB", "0 B", "0 B"])
    assert lake.reads == [], "nothing is fetched before the click"
    answer(page, "Cache it")
    expect(page.get_by_text("3.0 KiB of 4.0 KiB")).to_contain_text("left")
    click(page, "New experiment")
    dialog.get_by_label("Name").fill("baseline")
    release.set()
    expect(page.locator("#live")).to_contain_text(f"export/{team}/pets/v1")
    assert page.locator("[hx-trigger^=every]").count() == 0, "polling stops when nothing moves"
    expect(dialog.get_by_label("Name")).to_have_value("baseline")
    answer(page, "Create and bind")
    expect(page.locator("#live .state").first).to_have_text("ready")
    scientist.cli("run", "--experiment", f"{team}/baseline", "--", "true")

    with watched_page(browser, hub.url) as theirs:
        theirs.goto(hub.link_for(teammate.name))
        click(theirs, "Datasets")
        theirs.get_by_label("Search").fill("nothing like it")
        expect(theirs.get_by_text("No dataset matches")).to_be_visible()
        theirs.get_by_label("Search").fill("pets")
        theirs.get_by_label("Cached on").select_option(cluster.name)
        theirs.wait_for_url(f"**/datasets/?q=pets&*cluster={cluster.name}*")
        click(theirs, f"{team}/pets")
        click(theirs, "Cache on cluster")
        expect(theirs.locator("#dialog")).to_contain_text("already cached")
        theirs.keyboard.press("Escape")
        expect(theirs.get_by_role("link", name="Cache on cluster")).to_be_focused()
        click(theirs, "Usage")
        expect(theirs.get_by_role("row").filter(has_text=f"{team}/pets@v1 hit")).to_contain_text(scientist.name)

        lake.put({"d/more": b"m" * 2048})
        teammate.cli("import", f"{team}/pets", lake.url("d"))
        theirs.goto(f"/datasets/{team}/pets/compare/")
        expect(theirs.locator("tbody td")).to_have_text(["added", "more", "", "2.0 KiB"])
        click(theirs, "Cache on cluster")
        expect(theirs.locator("#dialog dd")).to_have_text(["2.0 KiB", "4.0 KiB", "0 B"])
        theirs.goto(f"/experiments/{team}/baseline/")
        click(theirs, "Clone")
        answer(theirs, "Clone", name="next", ref_train=f"{team}/pets@v2")
        told(theirs, f"Created {team}/next")
        expect(theirs.locator("#live .state").first).to_have_text("ready")
    assert lake.sent_bytes == 6144


def test_an_administrator_shrinks_a_cache_and_the_preview_comes_true(hub, cluster, page):
    pinned, oldest, older, newest = (cluster.cached(100) for _ in range(4))
    page.goto(hub.link_for("admin"))
    page.goto(f"/placements/?cluster={cluster.name}")
    click(page.get_by_role("row").filter(has_text=pinned), "Pin")
    answer(page, "Pin", reason="<b>Paper</b>")
    expect(page.get_by_text("Pinned by admin: <b>Paper</b>")).to_be_visible()
    cluster.warm(newest)

    page.goto(f"/caches/{cluster.name}/")
    expect(page.locator(".amounts dd").nth(1)).to_have_text("104 KiB")
    click(page, "Change policy")
    dialog = answer(page, "Preview", capacity="a lot")
    expect(dialog.get_by_role("alert")).to_contain_text("is not a size")
    answer(page, "Preview", capacity="250kB")
    expect(dialog.locator(".victims td:first-child")).to_have_text([oldest, older])
    assert (len(cluster.ready()), hub.cache(cluster.name)["capacity_bytes"]) == (4, 10**9)
    answer(page, "Apply this policy")
    expect(page.get_by_role("heading", name="208 KiB of 244 KiB used")).to_be_visible()
    expect(page.get_by_role("row").filter(has_text="least recently used")).to_contain_text([older, oldest])
    assert cluster.ready() == {pinned, newest}

    click(page, "Whole history")
    with page.expect_download() as download:
        click(page, "Export as CSV")
    assert [line.split(",")[1] for line in download.value.path().read_text().splitlines()] == ["ref", older, oldest]


def test_cancelling_retrying_and_evicting_from_a_cell(hub, cluster, page, lake, name):
    hub.add_lake(lake.endpoint, lake.bucket)
    lake.put({"d/<img src=x>": b"cold"}, archived=True)
    hub.cli("import", name, lake.url("d"))
    _, release = lake.hold(lambda read: True)
    page.goto(hub.link_for("admin"))
    page.goto(f"/placements/?cluster={cluster.name}&q={name}&state=all")
    cell = page.locator("tbody td")
    click(cell, "Cache on cluster")
    answer(page, "Cache it")
    click(cell, "Stop caching")
    answer(page, "Stop caching")
    expect(cell).to_contain_text("admin stopped caching")
    release.set()
    click(cell, "Cache on cluster")
    answer(page, "Cache it")
    expect(cell.get_by_text("Restore needed")).to_contain_text("<img src=x>")
    lake.put({"d/<img src=x>": b"cold"})
    click(cell, "Cache on cluster")
    answer(page, "Cache it")

    click(cell, "Evict")
    expect(page.get_by_role("dialog")).to_contain_text("stays in the catalog")
    click(page, "Go back")
    assert cluster.ready() == {f"{name}@v1"}
    click(cell, "Evict")
    answer(page, "Evict")
    told(page, "Evicted")
    assert cluster.rows() == {}


def test_creating_a_dataset_writing_its_card_and_uploading(hub, page, tmp_path):
    team = hub.add_team()
    owner, dataset = hub.add_person(team, "owner"), f"{team}/notes"
    files = {"a b/ü.txt": b"text", "empty": b"", "large": os.urandom(17 * 2**20)}
    page.goto(hub.link_for(owner.name))
    click(page, "Datasets")
    click(page, "New dataset")
    answer(page, "Create", name="notes")
    click(page, "Write a card")
    page.get_by_label("Markdown").fill("---\ntags: [Birds]\n---\n# Mine <script>x()</script>")
    expect(page.get_by_label("Preview").get_by_role("heading")).to_have_text("Mine")
    owner.api("PUT", "datasets/card/", {"dataset": dataset, "text": "Saved meanwhile"})
    click(page, "Save card", "button")
    expect(page.get_by_role("alert")).to_contain_text("saved this card while you were editing")
    click(page, "Save card", "button")
    told(page, "The card is saved")
    assert [row["name"] for row in owner.api("GET", "datasets/?tag=birds")["results"]] == [dataset]

    click(page, "Upload files")
    page.get_by_label("Or a folder's contents").set_input_files(write_tree(tmp_path / "folder", files))
    click(page, "Upload", "button")
    told(page, f"Made {dataset}@v1: 3 files")
    click(page, "Versions")
    click(page, "Upload files")
    page.get_by_label("Files", exact=True).set_input_files({"name": "one", "mimeType": "text/plain", "buffer": b"1"})
    page.get_by_label("Tag").fill("v9")
    click(page, "Upload", "button")
    expect(page.get_by_role("alert")).to_contain_text("cannot be a tag")
    page.get_by_label("Tag").fill("gold")
    click(page, "Upload", "button")
    told(page, f"Made {dataset}@v2: 4 files")
    assert read_tree(owner.warm(f"{dataset}@gold")["path"]) == files | {"one": b"1"}

    click(page, "Access")
    click(page, "Share")
    answer(page, "Share", audience="default")
    told(page, "in force")
    assert owner.json("share", dataset)["teams"] == ["default"]


def test_an_administrator_sets_up_a_source_a_team_and_a_person(hub, browser, page, minio):
    source, team, username, bucket = unique("lake"), unique("team"), unique("person"), minio.new_bucket()
    minio.put(bucket, {"a": b"a"})
    page.goto(hub.link_for("admin"))
    click(page, "Sources")
    click(page, "Add a source")
    access = {"endpoint": minio.endpoint, "access_key_id": ACCESS_KEY}
    dialog = answer(page, "Add and test", name=source, url=f"s3://{bucket}", secret_access_key="wrong-secret", **access)
    expect(dialog.get_by_role("alert")).to_contain_text(f"Source {source} has keys that were refused")
    page.goto(f"/admin/sources/{source}/change/")
    answer(page, "Save", secret_access_key=SECRET_KEY, **access)
    told(page, "Changed source")
    page.goto(f"/admin/sources/{source}/test/")
    expect(answer(page, "Test")).to_contain_text("it can be listed and read")

    click(page, "Teams")
    click(page, "Add a team")
    answer(page, "Add team", name=team)
    click(page, "Grant a source")
    answer(page, "Grant", source=source)
    told(page, "may import")
    click(page, "Add someone")
    link = answer(page, "Save", username=username).locator("#secret").inner_text()

    with watched_page(browser, hub.url) as theirs:
        theirs.goto(link)
        click(theirs, "Sign in", "button")
        answer(theirs, "Save password", new="correct horse battery", again="correct horse battery")
        told(theirs, "password is saved")
        click(theirs, "Sign out", "button")
        assert theirs.goto(link).status == 403, "the link works once"
        theirs.goto("/account/")
        for password in ("wrong", "correct horse battery"):
            theirs.get_by_label("Username").fill(username)
            theirs.get_by_label("Password").fill(password)
            click(theirs, "Sign in", "button")
        click(theirs, "New token")
        token = {"WARMSET_TOKEN": answer(theirs, "Create token").locator("#secret").inner_text()}
        assert hub.json("import", f"{team}/data", f"s3://{bucket}", env=token)["files"] == 1
        click(theirs, "Done")
        click(theirs, "Revoke")
        answer(theirs, "Revoke")
        told(theirs, "revoked")
        assert "revoked" in hub.fails("ls", env=token)
