"""The template formatter adds line breaks, which would show inside elements that preserve white space."""

import re

from tests.harness.system import PROJECT

# These classes have `white-space: pre-wrap`, unless the class `wrap` undoes it.
_PRESERVES_SPACE = re.compile(
    r'<(\w+)[^>]*\bclass="(?![^"]*\bwrap\b)(?:[^"]* )?(?:typed|name|note)(?: [^"]*)?"[^>]*>(.*?)</\1>', re.DOTALL
)


def test_no_two_scripts_declare_one_name():
    """They share one scope, so the later one would replace the other's function."""
    texts = (file.read_text() for file in PROJECT.glob("static/*.js"))
    names = [name for text in texts for name in re.findall(r"^(?:async )?(?:function|const|let) (\w+)", text, re.M)]
    assert len(names) == len(set(names)) > 20


def test_no_line_break_is_inside_an_element_that_preserves_white_space():
    found = [
        (template.name, element[2])
        for template in PROJECT.glob("templates/**/*.html")
        for element in _PRESERVES_SPACE.finditer(template.read_text())
    ]
    assert len(found) > 20
    assert [(name, content) for name, content in found if "\n" in content] == []


def test_no_htmx_request_discards_its_reply_which_may_be_a_refusal():
    assert [file.name for file in PROJECT.glob("templates/**/*.html") if 'hx-swap="none"' in file.read_text()] == []
