"""One action has one name on every page."""

import re
from collections import defaultdict
from urllib.parse import urljoin, urlsplit

import pytest
from django.urls import resolve

from hub.actions import webhooks
from tests.harness.routes import TABLE
from tests.harness.visitors import Visitor
from tests.jobs.test_routes import Scene

_OPENS_A_DIALOG = re.compile(r'<a\b[^>]*?href="([^"]*)"[^>]*\bdata-dialog[^>]*>\s*(\w+)')


@pytest.mark.slow
def test_all_links_to_one_dialog_start_with_the_same_word(world):
    scene, words = Scene(world), defaultdict(set)
    for row in (row for row in TABLE if row.method == "GET" and not row.scope and row.least != "anonymous"):
        with scene.asking(row, "admin") as response:
            for address, word in _OPENS_A_DIALOG.findall(response.words):
                path = urlsplit(urljoin(response.wsgi_request.path, address)).path
                words[resolve(path).route].add(word)
    assert len(words) > 40
    # "Change" opens a form with the values of something that exists.
    assert {route: found for route, found in words.items() if len(found - {"Change"}) > 1} == {}


def test_a_stopped_fill_is_described_in_the_words_of_its_buttons(world):
    admin, ref = Visitor(world.admin), world.version({"a": b"a"})
    world.warm(ref)
    assert f"Stopped caching {ref}." in admin.page(f"/placements/cancel/?ref={ref}&cache=local", {})
    world.work()
    text = re.sub("<.*?>", "", admin.page("/placements/?state=cancelled"))
    assert f"admin stopped caching {ref}. Cache it again to resume." in text
    assert text.count("Cache on cluster") == 1


def test_the_dialogs_that_test_opens_have_a_button_of_that_name(world):
    webhooks.add_webhook(world.admin, "chat", "http://127.0.0.1:1/", [])
    for address in ("/admin/sources/data/test/", "/admin/webhooks/chat/test/"):
        assert re.search(r'<button type="submit" class="primary" ?>Test</button>', Visitor(world.admin).page(address))
