"""One action has one name on every page."""

import re
from collections import defaultdict
from urllib.parse import urljoin, urlsplit

import pytest
from django.urls import resolve

from tests.harness.routes import TABLE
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
