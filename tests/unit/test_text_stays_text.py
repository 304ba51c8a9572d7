import csv
import io
import re
import shlex
from html.parser import HTMLParser
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from caching.errors import WarmsetError
from caching.nfs.address import NfsAddress
from caching.nfs.ganesha import ExportRule, Ganesha
from caching.volume.layout import CacheRoot
from hub import downloads
from hub.reads import cards

PRINTABLE = st.text(st.sampled_from("\"'\\$`;#{}%&|<> a=é"), min_size=1)


def elements(html):
    found = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, dict(attributes)))
    parser.feed(html)
    return found


@pytest.mark.parametrize(
    "text",
    [
        "<script>x()</script><style>*{}</style><iframe src=/></iframe>",
        "<img onerror=x()><img src=javascript:x() alt='<b>'><img src='https://example.com/a.png'>",
        "![a](https://example.com/a.png) ![b](data:image/svg+xml;base64,AAAA)",
        "[a](javascript:x()) <a href=' data:text/html,x'>b</a> <a href='java&#9;script:x()'>c</a>",
        "<svg><script>x()</script></svg><form action=/sign-out/><input name=a></form>",
        "<a id=modal hx-post=/ data-hx-get=/ data-dialog style='color:red' class=primary>a</a>",
    ],
)
def test_a_card_can_neither_run_nor_load_anything(text):
    for tag, attributes in elements(cards.html_of(text)):
        assert tag in ("p", "a", "img")
        assert attributes.keys() <= {"href", "rel", "alt"}
        assert attributes.get("href", "https:").startswith("https:")


def test_a_card_keeps_markdown_and_front_matter():
    text = cards.cleaned(
        "\ufeff---\r\npretty_name: Pets\r\nlanguage: [no]\r\ntags: cats\r\n---\r\n# A\r\n\r\n|a|\n|-|\n|b|"
    )
    assert cards.front_matter(text) == cards.FrontMatter("Pets", ["cats"], {"language": ["no"]})
    assert [tag for tag, _ in elements(cards.html_of(text))][:2] == ["h2", "table"]
    with pytest.raises(WarmsetError, match="not YAML, at line 3"):
        cards.front_matter("---\na: b\nc: d: e\n---\n")


@given(st.text('=+-@;\t\r\n", a1', max_size=8))
def test_no_exported_cell_begins_a_formula_whatever_the_list_separator(text):
    saved = b"".join(downloads.table("a.csv", ["a", "b"], [["first", text]])).decode("utf-8-sig")
    for separator in ",;\t":
        cells = [cell for row in csv.reader(io.StringIO(saved, newline=""), delimiter=separator) for cell in row]
        assert not any(cell.lstrip(' "').startswith(tuple("=+-@")) for cell in cells)
    assert list(csv.reader(io.StringIO(saved, newline="")))[1][1].replace("'", "") == text


def test_exported_numbers_stay_numbers():
    assert b"".join(downloads.table("a.csv", ["code"], [[-9]])) == b"\xef\xbb\xbfcode\r\n-9\r\n"


@given(PRINTABLE)
def test_a_folder_is_one_string_in_the_ganesha_config(name):
    def skeleton(folder):
        server = Ganesha(Path("/state", folder), CacheRoot("c", Path("/root", folder), "id"), "127.0.0.1", 2049)
        return re.sub(r'"(?:[^"\\]|\\.)*"', "STRING", server.config([ExportRule(2, "team/data", ["10.0.0.0/8"])]))

    assert skeleton(name) == skeleton("plain")


@given(PRINTABLE, PRINTABLE)
def test_a_mount_command_has_the_same_words_whatever_the_folders(exported, folder):
    address = NfsAddress("filer", 2049, f"/{exported}")
    words = shlex.split(address.mount_command(f"/{folder}"))
    assert (len(words), words[3], words[-2:]) == (13, f"/{folder}", [f"filer:/{exported}", f"/{folder}"])
    assert len(address.fstab_line(f"/{folder}").split()) == 6


@pytest.mark.slow
@pytest.mark.parametrize(
    "bomb",
    [f"[a]: https://example.com/{'x' * 400_000}\n\n{'[a] ' * 20_000}", "<div>" * 200_000],
    ids=["one long link, often", "nested tags"],
)
def test_a_card_that_is_too_costly_to_format_is_shown_as_text(bomb, monkeypatch):
    monkeypatch.setattr("caching.previews.isolation.CPU_SECONDS", 2)
    html = cards.html_of(cards.cleaned(f"<script>x()</script>\n\n{bomb}"))
    assert html.startswith("<p>This card is shown as plain text, since formatting it takes too much")
    assert [tag for tag, _ in elements(html)] == ["p", "pre"]


@pytest.mark.slow
def test_front_matter_may_not_nest_deeply():
    assert cards.front_matter(f"---\na: {'[' * 32}{']' * 32}\ntags: [b]\n---\n").tags == ["b"]
    with pytest.raises(WarmsetError, match="nests too deeply"):
        cards.front_matter(f"---\na: {'[' * 33}{']' * 33}\n---\n")
