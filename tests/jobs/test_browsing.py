"""Finding files, paging both ways, labels, READMEs, downloads and deleted versions, as the pages give them."""

import html
import io
import re
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from django.utils.html import strip_tags

from caching.previews import Options
from hub.actions import deletion
from hub.actions.access import people, teams
from hub.actions.catalog import cards, pushes, renaming
from hub.models import Dataset, Descent, Job
from hub.reads import browsing, rows, zips
from hub.reads.files import File
from tests.harness.forms import Form
from tests.harness.samples import csv_of, png, scans


@pytest.fixture
def client(client, world):
    client.force_login(world.admin)
    return client


def pushed(world, files):
    return Dataset.objects.resolve(world.push(files))


@pytest.mark.parametrize(("folder", "query"), [("", ""), ("a/", ""), ("", "*.JPG"), ("a/", "1 jpg"), ("", "a/*/")])
def test_paging_back_gives_the_pages_that_paging_on_gave(world, monkeypatch, folder, query):
    monkeypatch.setattr("caching.manifests.manifest.ROW_GROUP", 7)
    monkeypatch.setattr("caching.manifests.folder_index.ROW_GROUP", 7)
    paths = [f"{top}{n}{rest}" for top in ("", "a/", "é/") for n in range(13) for rest in (".jpg", ".txt", "/x.jpg")]
    version, afters, names = pushed(world, dict.fromkeys(paths, b"x")), [""], []
    while afters[-1] is not None:
        page = browsing.listing(version, folder, query, afters[-1], 4)
        assert page.previous == (afters[-2] if len(afters) > 1 else None)
        afters.append(page.next)
        names += [folder + child.name for child in page.children]
    expected = {"*.JPG": r".*\.jpg", "1 jpg": r"a/.*1.*jpg", "a/*/": "a/.*/.*"}
    assert len(afters) > 2
    assert not query or names == sorted(path for path in paths if re.fullmatch(expected[query], path))


def test_a_name_with_brackets_is_found_and_a_pictures_neighbours_skip_other_files(world, client):
    version = pushed(
        world, dict.fromkeys(["a/0.png", "a/1 [copy].png", "a/1.txt", "a/1/x.png", "a/2.png", "b.png"], b"x")
    )
    assert "a/1 [copy].png" in [child.name for child in browsing.listing(version, "", "1 [copy]", "", 9).children]
    assert [child.name for child in browsing.listing(version, "a/", "[", "", 9).children] == ["1 [copy].png"]
    assert browsing.neighbours(version, "a/1 [copy].png") == ("a/0.png", "a/2.png")
    assert browsing.neighbours(version, "a/2.png") == ("a/1 [copy].png", None)
    assert browsing.neighbours(version, "a/2.png", "", "png") == ("a/1/x.png", "b.png")
    page = client.get(f"{version.get_absolute_url()}file/", {"path": "a/1 [copy].png"}).text
    assert re.findall(r'rel="(prev|next)"\s+href="(.*?)"', page) == [
        ("prev", "?path=a%2F0.png"),
        ("next", "?path=a%2F2.png"),
    ]


def test_labels_come_from_the_nearest_table(world):
    files = scans(10) | {"test/7.jpg": b"x", "test/answers.csv": csv_of([("7", "dog")], "id,breed")}
    version = pushed(world, files)
    assert rows.labels_of(version, ["scans/005.png"]) == {
        "scans/005.png": {"label": "rare", "patient": "p01", "size": "0.50"}
    }
    assert rows.labels_of(version, ["test/7.jpg"]) == {"test/7.jpg": {"breed": "dog"}}
    assert rows.labels_of(version, ["README.md"]) == {}


def test_a_picture_never_gets_another_pictures_label(world):
    def table(*lines, header="file_name,label"):
        return csv_of([line.split(",") for line in lines], header)

    files = {
        "ids/metadata.csv": table("1,0.jpg,cat", "2,1.jpg,dog", header="id,file_name,label"),
        "own/a/metadata.csv": table("7.jpg,ant"),
        "own/b/metadata.csv": table("7.jpg,bee"),
        "sides/test.csv": table("7.jpg,tern"),
        "sides/train.csv": table("7.jpg,trout"),
    }
    expected = {"ids/1.jpg": "dog", "own/a/7.jpg": "ant", "own/b/7.jpg": "bee", "sides/train/7.jpg": "trout"}
    version = pushed(world, files | dict.fromkeys(expected, b"x"))
    for paths in (list(expected)[:3], list(expected)[3:]):
        found = rows.labels_of(version, paths)
        assert {path: row["label"] for path, row in found.items()} == {path: expected[path] for path in paths}


def test_tables_page_past_their_first_mebibyte_and_show_embedded_images(world, client):
    values = [f"{n}" + "x" * 200 for n in range(6050)]
    images = [{"bytes": png(n, 300 if n == 5901 else 8), "path": None} if n > 5900 else None for n in range(6050)]
    pq.write_table(pa.table({"text": values, "image": images}), parquet := io.BytesIO(), row_group_size=1000)
    files = {"t.csv": csv_of(zip(values), "text"), "t.parquet": parquet.getvalue()}
    version = pushed(world, files | {"t.jsonl": "".join(f'{{"text": "{value}"}}\n' for value in values).encode()})
    for path in ("t.csv", "t.jsonl", "t.parquet"):
        for offset, more in ((0, True), (100, True), (5900, True), (6000, False), (7000, False)):
            page = File(version, path).preview(Options(offset=offset))
            assert ([row[0] for row in page.rows], page.has_more) == (values[offset : offset + 100], more), (
                path,
                offset,
            )
    pictures = File(version, "t.parquet").preview(Options(offset=5900)).pictures
    assert (sorted(pictures), pictures[1, 1][:23]) == ([(n, 1) for n in range(1, 100)], "data:image/jpeg;base64,")
    page = client.get(f"{version.get_absolute_url()}file/?path=t.parquet&offset=5900", headers={"HX-Request": "true"})
    assert re.findall(r'<img src="(.*?)"', page.text) == list(pictures.values())


def test_a_readme_stands_in_for_the_card_and_leads_only_to_the_versions_files(world, client):
    lines = [
        "---\n: [\n---\n# The top!\n<h2 id='dialog'></h2>\n",
        "![a](docs/a%20b.png) [b](./docs/) [c](../x) [d](#The-top) [h](/h.csv) ![e](https://example.org/e.png)",
        "<img src='//h/f.png'> <img src='g.png?x=1' onerror='x()'>",
    ]
    version = pushed(world, {"README.md": "\n".join(lines).encode("utf-16")})
    url = version.get_absolute_url()
    assert f'hx-get="{url}readme/"' in client.get("/datasets/default/data/").text
    shown = html.unescape(client.get(f"{url}readme/").text)
    assert re.findall(r'(?:src|href)="(.*?)"', shown) == [
        f"{url}picture/?large=1&path=docs/a%20b.png",
        f"{url}?folder=docs/",
        "../x",
        "#card-the-top",
        f"{url}file/?path=h.csv",
        "https://example.org/e.png",
        "//h/f.png",
        f"{url}picture/?large=1&path=g.png",
    ]
    assert ("onerror" in shown, 'src="https' in shown) == (False, False)
    assert re.findall(r'id="(.*?)"', shown) == ["card-the-top"]
    cards.set_card(world.admin, "default/data", "A card")
    assert "readme/" not in client.get("/datasets/default/data/").text


def test_a_picture_that_cannot_be_shown_becomes_a_link(world, client):
    text = "![A & B](a.svg) <IMG alt='<c>' width=9\nsrc=c.SVG?raw> ![](d.pdf) "
    text += "<img src=//h/e.png> ![f](f.JPG) `<img src=g>`"
    url = pushed(world, {"README.md": text.encode()}).get_absolute_url()
    shown = client.get(f"{url}readme/").text
    assert re.findall(r'<a href="(.*?)".*?>(.*?)</a>', shown) == [
        (f"{url}file/?path=a.svg", "A &amp; B"),
        (f"{url}file/?path=c.SVG", "&lt;c&gt;"),
        (f"{url}file/?path=d.pdf", "Picture"),
        ("//h/e.png", "Picture"),
    ]
    assert re.findall(r'<img src="(.*?)"', shown) == [f"{url}picture/?large=1&amp;path=f.JPG"]
    assert "<code>&lt;img src=g&gt;</code>" in shown


def test_a_folder_or_a_version_is_downloaded_as_a_zip(world, client, monkeypatch):
    files = {"a/é.txt": b"1", "a/b/empty": b"", "a.b/c": b"2", "a-b/c": b"3", "large": bytes(9 * 2**20)}
    url = Dataset.objects.resolve(world.version(files)).get_absolute_url()
    for folder, expected in (("", files), ("a", {"é.txt": b"1", "b/empty": b""})):
        with zipfile.ZipFile(io.BytesIO(client.get(f"{url}zip/?folder={folder}").getvalue())) as archive:
            assert {name: archive.read(name) for name in archive.namelist()} == expected
    assert client.get(f"{url}file/?path=a/b").url == f"{url}?folder=a%2Fb"
    assert client.get(f"{url}zip/?folder=b").status_code == 404
    monkeypatch.setattr(zips, "MAX_FILES", 4)
    assert "Download from a terminal" in client.get(f"{url}zip/").text


def test_search_finds_tags_and_card_text_in_any_case(world):
    world.push({"a": b"a"}, tags=["Gold-2024"])
    world.push({"a": b"a"}, "default/other")
    cards.set_card(world.admin, "default/other", "Vögel an der Straße")
    found = {words: [each.name for each in Dataset.objects.matching(words)] for words in ("gOLD", "VÖGEL strasse", "%")}
    assert found == {"gOLD": ["data"], "VÖGEL strasse": ["other"], "%": []}
    assert Dataset.objects.tagged("gold-2024").count() == 1


def test_a_deleted_version_says_so_but_only_to_those_who_could_read_it(world, client):
    first, second = (pushed(world, {"a": b"%d" % n}) for n in range(2))
    deletion.delete_version(world.admin, first.ref)
    for address in (first.get_absolute_url(), "/datasets/default/data/lineage/?version=1"):
        page = client.get(address)
        assert (page.status_code, "default/data@v1 was deleted" in page.text, "undelete/?version=1" in page.text) == (
            410,
            True,
            True,
        )
    assert client.get("/datasets/default/data/v3/").status_code == 404
    deletion.delete_version(world.admin, second.ref)
    assert client.get("/datasets/default/data/").status_code == 410
    assert "/datasets/default/data/undelete/" in client.get("/datasets/").text
    client.force_login(people.add_user(world.admin, "eve", teams.add_team(world.admin, "others").name, "owner")[0])
    assert {client.get(address).status_code for address in (first.get_absolute_url(), "/datasets/default/data/")} == {
        404
    }


def test_dialogs_remember_the_last_import_and_offer_an_unused_name(world, client):
    ref = world.version({"a.jpg": b"a", "b.txt": b"b"}, include=["*.jpg"])
    job = Job.objects.get(kind="import")
    assert "The files stay in their folder" in job.result["warning"]
    values = Form(client.get("/datasets/import/?team=default&name=data").text).values()
    assert (values["url"], values["include"].strip()) == (job.args["request"]["parts"][0]["url"], "*.jpg")
    pushes.start_subset(world.admin, ref, "default/data-subset", {}, keep=[], remove=[])
    world.work()
    assert Form(client.get("/datasets/default/data/v1/subset/").text).values()["name"] == "data-subset-2"
    renaming.rename(world.admin, "default/data-subset", "kept")
    deletion.delete_version(world.admin, world.push({"a": b"a"}, "default/Data-Subset-2"))
    assert Form(client.get("/datasets/default/data/v1/subset/").text).values()["name"] == "data-subset-3"


def split_in_dialog(world, client, ref, *, preview=False, **typed):
    """Submit the dialog with its defaults and `typed`, and return the finished job."""
    url = f"{Dataset.objects.resolve(ref).get_absolute_url()}split/"
    client.post(url + "preview/" * preview, Form(client.get(url).text).values() | typed)
    world.work()
    return Job.objects.filter(kind__startswith="split").latest("id")


def test_the_split_dialog_says_which_sides_exist_and_offers_no_former_name(world, client):
    split_in_dialog(world, client, ref := world.push(scans(50)))
    preview = split_in_dialog(world, client, ref, preview=True)
    assert client.get(preview.get_absolute_url()).text.count("after v1") == 2
    renaming.rename(world.admin, "default/data-test", "benchmark")
    sides = split_in_dialog(world, client, ref).result["sides"]
    assert [side["ref"] for side in sides] == ["default/data-train-2@v1", "default/data-test-2@v1"]


def test_the_split_dialog_chooses_a_seed_and_the_tabs_show_the_recipe(world, client):
    split_in_dialog(world, client, world.push(scans(50)), shares="90/10")
    split_in_dialog(world, client, "default/data-train")
    assert Descent.objects.latest("id").recipe["seed"] == 1
    for tab in ("lineage", "versions"):
        assert "--seed 1 (side 2 of a split 80/20)" in client.get(f"/datasets/default/data-train-test/{tab}/").text
    assert "seed 0" in split_in_dialog(world, client, "default/data-train", seed="0").result["warning"]


def test_about_shows_the_top_of_a_table_and_its_links_keep_the_version(world, client):
    url = pushed(world, {"t.csv": csv_of(zip(f"row{n}" for n in range(20)), "text")}).get_absolute_url()
    assert re.findall(r"<td>(.*?)</td>", client.get(f"{url}sample/").text) == [f"row{n}" for n in range(8)]
    world.push({"a": b"a"})
    assert '<a href="versions/?version=1">All versions' in client.get("/datasets/default/data/?version=1").text


def test_the_compare_page_shows_added_and_removed_rows(world, client):
    for rows_of_table in (["a.jpg,cat", "b.jpg,dog"], ["b.jpg,dog", "c.jpg,hen"]):
        world.push({"t.csv": csv_of(zip(rows_of_table), "file_name,label")})
    shown = strip_tags(client.get("/datasets/default/data/compare/rows/?old=1&new=2&path=t.csv").text)
    words = " ".join(shown.lower().split())
    assert words.startswith("1 row added, 1 removed, 0 changed")
    assert words.endswith("added c.jpg hen removed a.jpg cat")
