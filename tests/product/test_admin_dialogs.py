"""Sources, webhooks and the audit log in a real browser and on the command line, and forms that fail."""

from playwright.sync_api import expect

from tests.harness.browser import answer, click, told
from tests.harness.hub import unique
from tests.harness.scripted import Scripted
from tests.harness.services import ACCESS_KEY, SECRET_KEY
from tests.harness.system import write_tree


def sign_in(hub, page):
    page.goto(hub.link_for("admin"))
    page.wait_for_url(lambda url: "/sign-in/" not in url)


def test_a_mistyped_source_is_corrected_given_keys_and_removed(hub, page, minio, name):
    typo, source, bucket = unique("0-lkae"), unique("0-lake"), minio.new_bucket()  # These are on the list's first page.
    minio.put(bucket, {"a": b"a"})
    keys, dialog = {"access_key_id": ACCESS_KEY, "secret_access_key": SECRET_KEY}, page.locator("#dialog")
    sign_in(hub, page)
    page.goto("/admin/sources/")
    click(page, "Add a source")
    answer(page, "Add and test", name=typo, url=f"s3://{bucket}x", endpoint=minio.endpoint, **keys)
    click(dialog, "Back to the form", "button")
    expect(dialog.get_by_label("Address")).to_have_value(f"s3://{bucket}x")
    expect(dialog.get_by_role("alert")).to_contain_text("NoSuchBucket")
    answer(page, "Save", name=source, url=f"s3://{bucket}", **keys)
    told(page, f"Changed source {source}. It works")

    click(row := page.get_by_role("row").filter(has_text=source), "Change")
    answer(page, "Save", endpoint=minio.endpoint.replace("127.0.0.1", "localhost"))
    expect(dialog.get_by_role("alert")).to_contain_text("not sent to another server. Fill in “Access key ID”")
    answer(page, "Save", endpoint=minio.endpoint, **keys | {"secret_access_key": "wrong"})
    expect(dialog.get_by_role("alert")).to_contain_text("Nothing was changed")
    hub.cli("import", name, f"s3://{bucket}")

    page.reload()
    click(row, "Remove")
    expect(dialog.get_by_role("button", name="Remove")).to_be_disabled()
    expect(dialog.get_by_role("link", name=f"{name}@v1")).to_be_visible()
    hub.cli("delete", name, "--dataset")
    page.reload()
    click(row, "Remove")
    answer(page, "Remove")
    told(page, f"Removed source {source}")
    expect(row).to_have_count(0)


def test_the_command_tests_a_change_before_or_after_it_saves_it(hub, tmp_path):
    typo, source, folder = unique("nsa"), unique("nas"), write_tree(tmp_path / "data", {"a": b"a"})
    hub.cli("source", "add", typo, tmp_path / "dtaa")
    wrong = ["source", "set", typo, "--url", tmp_path / "wrong"]
    assert "Nothing was changed" in hub.fails(*wrong, "--name", source, "--test-first")
    assert "Warning: The change is saved, but it failed its test" in hub.cli(*wrong).stderr
    changed = hub.json("source", "set", typo, "--name", source, "--url", folder, "--test-first")
    assert (changed["name"], changed["url"], changed["warnings"]) == (source, str(folder), [])
    assert hub.json("source", "set", source, "--url", tmp_path / "down", "--no-test")["url"] == str(tmp_path / "down")
    hub.cli("grant", team := hub.add_team(), "--source", source)
    hub.cli("source", "rm", source)
    assert ["source.remove", source, team] == hub.cli("audit", "--team", team).stdout.splitlines()[1].split()[-4:-1]


def test_a_webhook_is_tested_and_lists_its_deliveries(hub, page):
    webhook, status = unique("0-chat"), [500]
    with Scripted(lambda request: (status[0], {}, b"")) as receiver:
        hub.cli("webhook", "add", webhook, f"{receiver.url}/hush-hush", "--event", "last_copy")
        try:
            sign_in(hub, page)
            page.goto("/admin/webhooks/")
            click(page.get_by_role("row").filter(has_text=webhook), "Test")
            expect(answer(page, "Test").get_by_role("alert")).to_contain_text("It answered 500")
            assert "It answered 500" in hub.fails("webhook", "test", webhook)
            status[0] = 200
            page.goto(f"/admin/webhooks/{webhook}/deliveries/")
            click(page, "Test")
            answer(page, "Test")
            told(page, "it answered 200")
            tests = page.get_by_role("row").filter(has_text="This is a test")
            expect(tests.locator(".state")).to_have_text(["delivered", "failed", "failed"])
            assert "hush-hush" not in page.content()
            assert hub.json("webhook", "test", webhook)["http_status"] == 200
            assert hub.cli("webhook", "deliveries", webhook).stdout.count("delivered") >= 2
        finally:
            hub.cli("webhook", "rm", webhook)


def test_an_import_and_an_upload_whose_jobs_fail_lose_nothing(hub, page, name, tmp_path):
    team, dataset = name.split("/")
    hub.add_folder(folder := write_tree(tmp_path / "data", {"a.txt": b"a"}))
    sign_in(hub, page)
    page.goto("/datasets/")
    click(page, "Import")
    page.get_by_text("More options").click()
    dialog = answer(page, "Import", url=str(folder), team=team, name=dataset, message="First", include="*.jpg\n*.png")
    click(dialog, "Back to the form", "button")
    expect(dialog.get_by_label("Only these")).to_have_value("*.jpg\n*.png")
    expect(dialog.get_by_role("alert")).to_contain_text("No files were found")
    answer(page, "Import", include="")
    told(page, f"Made {name}@v1")

    page.goto(f"/datasets/upload/?team={team}&name={dataset}")
    page.get_by_label("What is new").fill("Second")
    page.get_by_label("Or a folder's contents").set_input_files(write_tree(tmp_path / "up", {"a.txt/b": b"b"}))
    click(page, "Upload", "button")
    expect(page.get_by_role("alert")).to_contain_text("a.txt")
    page.get_by_label("Keep the files of the latest version").uncheck()
    click(page, "Upload", "button")
    told(page, f"Made {name}@v2")
    assert hub.json("versions", name)[0]["message"] == "Second"


def test_a_card_survives_a_conflict_and_the_end_of_the_session(hub, page, name):
    hub.api("POST", "datasets/", {"dataset": name})
    sign_in(hub, page)
    page.goto(f"/datasets/{name}/card/")
    page.context.clear_cookies(name="warmset_session")
    page.get_by_label("Markdown").fill("An hour of writing")
    click(page, "Save card", "button")
    expect(page.locator("#card-problem").get_by_role("link", name="Sign in in a new tab")).to_be_visible()
    sign_in(hub, page.context.new_page())
    hub.api("PUT", "datasets/card/", {"dataset": name, "text": "Theirs"})
    click(page, "Save card", "button")
    expect(page.get_by_role("link", name="Open theirs")).to_be_visible()
    click(page, "Save card", "button")
    told(page, "The card is saved")
    expect(page.get_by_text("An hour of writing")).to_be_visible()


def test_an_outage_and_a_lost_object_show_inside_the_dialog_and_keep_what_was_typed(hub, page, tmp_path):
    cache, dialog = hub.add_cluster(tmp_path / "cache"), page.locator("#dialog")
    sign_in(hub, page)
    page.goto(f"/caches/{cache}/")
    click(page, "Set a quota")
    expect(dialog.get_by_label("Quota")).to_be_visible()
    page.route("**/quota/", lambda route: route.abort())
    expect(answer(page, "Preview", size="5GB").get_by_role("alert")).to_contain_text("The hub did not answer")
    page.unroute("**/quota/")
    hub.api("DELETE", f"caches/{cache}/")
    expect(answer(page, "Preview").get_by_role("alert")).to_contain_text(f"There is no cache {cache}")
    expect(dialog.get_by_label("Quota")).to_have_value("5GB")


def test_a_refusal_links_to_the_dialog_that_ends_it(hub, page, tmp_path, name):
    cache, dialog = hub.add_cluster(tmp_path / "cache"), page.locator("#dialog")
    hub.warm(hub.json("push", name, write_tree(tmp_path / "data", {"a": b"a"}))["ref"], "--cache", cache)
    sign_in(hub, page)
    page.goto(f"/caches/{cache}/")
    click(page, "Remove cache")
    expect(answer(page, "Remove cache").get_by_role("alert")).to_have_text(
        f"Cache {cache} still holds 1 version. First: Change policy"
    )
    click(dialog, "Change policy")
    expect(dialog.get_by_label("Drain")).to_be_checked()
