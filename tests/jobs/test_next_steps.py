"""An error on a page offers a link where its text names a terminal command."""

import ast
import html
import re
from types import SimpleNamespace

import pytest
from django.urls import resolve

from hub.actions.access import sharing, teams
from hub.actions.caches import rules
from hub.actions.catalog import sources
from hub.models import Job, Placement
from hub.web import next_steps
from hub.web.next_steps import with_links
from tests.harness.forms import Form
from tests.harness.scripted import Scripted, file_reply
from tests.harness.system import PROJECT, write_tree
from tests.harness.visitors import Visitor, visitor_in

ADMIN, MEMBER = SimpleNamespace(is_admin=True), SimpleNamespace(is_admin=False)
_COMMAND = re.compile(r"[`(]warmset|: warmset(-server)? (?!never)|\bsudo |warmset-server (worker|up)")
# The errors of these never reach a page: they stop the server's start, or answer an S3 client.
_NOT_ON_PAGES = ("hub/config.py", "hub/s3/", "hub/migrations/", "hub/web/next_steps.py")


def _example(expression):
    code = ast.unparse(expression)
    examples = {r"ref\b|base": "vision/pets@v3", "full_name|^current$": "vision/pets", "^flag$": "", "": "one"}
    return next(example for pattern, example in examples.items() if re.search(pattern, code))


def _texts(node):
    """Yield the string literals in some code, with examples in their gaps, and without docstrings."""
    if isinstance(node, ast.JoinedStr):
        yield "".join(part.value if isinstance(part, ast.Constant) else _example(part.value) for part in node.values)
    elif isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield f"Do this: {node.value}" if node.value.startswith("sudo ") else node.value
    elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
        for child in ast.iter_child_nodes(node):
            yield from _texts(child)


def test_every_command_that_a_message_names_becomes_a_link_to_a_page():
    files = [file for folder in ("hub", "caching") for file in (PROJECT / folder).rglob("*.py")]
    texts = [
        re.sub(r"^warmset (?=cache )", "Do this: warmset ", text.replace("{source}", "one").replace("{ref}", "a/b@v1"))
        for file in files
        if not str(file.relative_to(PROJECT)).startswith(_NOT_ON_PAGES)
        for text in _texts(ast.parse(file.read_text()))
    ]
    shown = [with_links(text, ADMIN) for text in texts if _COMMAND.search(text)]
    assert len(shown) > 50
    assert [text for text in shown if _COMMAND.search(text)] == []
    for address in {found for text in shown for found in re.findall(r'href="([^"?#]*)', text)}:
        assert resolve(address)


def test_no_template_shows_an_error_without_its_links():
    errors = re.compile(r"\{\{ (?:\S*[. ])?(?:detail|last_error|problem|hold|warning|waiting_for|caution)\b.*?}}")
    found = [
        (file.name, shown) for file in PROJECT.glob("templates/**/*.html") for shown in errors.findall(file.read_text())
    ]
    assert len(found) > 15
    assert [(name, shown) for name, shown in found if "with_links" not in shown and name != "busy.html"] == []


@pytest.mark.parametrize(
    ("text", "user", "expected"),
    [
        (
            "It is being cached. To stop that: warmset cancel a/b@v2 --cache dgx",
            MEMBER,
            'It is being cached. To stop that: <a class="step" href="/placements/cancel/?ref=a/b@v2&amp;cache=dgx" '
            "data-dialog>Stop caching</a>",
        ),
        ("See them with `warmset cache ls`.", MEMBER, 'See them under <a class="step" href="/caches/">Caches</a>.'),
        (
            "Raise that: warmset cache set dgx --capacity SIZE",
            MEMBER,
            "Raise that: “Change policy” (for administrators)",
        ),
        ("Unpin it first, or use --force.", MEMBER, "Unpin it first, or tick “Force”."),
        ("Bad:\n  `warmset ls` --extract\n<b>", ADMIN, "Bad:\n  `warmset ls` --extract\n&lt;b&gt;"),
        ('No file `warmset share a/b"><i>`.', ADMIN, "No file `warmset share a/b&quot;&gt;&lt;i&gt;`."),
    ],
)
def test_the_rest_of_a_message_stays_text(text, user, expected):
    assert with_links(text, user) == expected


def test_the_fields_that_stand_for_flags_exist(world, client):
    placement = world.ready({"a": b"a"})
    client.force_login(world.admin)
    dialogs = ["/datasets/import/", "/admin/sources/add/", "/admin/sources/data/change/", "/admin/caches/add/"]
    dialogs.append(f"/placements/evict/?ref={placement.version.ref}&cache=local")
    dialogs.append(f"{placement.version.get_absolute_url()}subset/")
    forms = html.unescape("".join(client.get(address).text for address in dialogs))
    labels = set(re.findall("“(.*?)”", " ".join(next_steps._FIELDS.values())))
    assert {label for label in labels if f">{label}</" not in forms} == set()


def test_the_link_in_a_refusal_opens_the_dialog_that_ends_it(world, client):
    world.ready({"a": b"a"})
    client.force_login(world.admin)
    refused = client.post("/caches/local/remove/")
    assert refused.status_code == 409
    (address,) = re.findall(r'class="step" href="(.*?)"', refused.text)
    assert re.search(r'name="draining"[^>]* checked', client.get(address).text)


def link_in(page, label):
    return html.unescape(re.search(rf'class="step" href="([^"]*)" data-dialog>{label}<', page)[1])


def test_the_test_of_a_web_source_can_be_given_the_file_that_it_asks_for(world):
    admin = Visitor(world.admin)

    def result(address, typed):
        admin.page(address, Form(admin.page(address)).values() | typed)
        world.work()
        return admin.page(Job.objects.filter(kind="probe").latest("id").get_absolute_url())

    with Scripted(lambda request: file_reply(request, b"abc")) as server:
        sources.add_source(world.admin, "web", f"{server.url}/sets")
        first = result("/admin/sources/web/test/", {})
        assert "not tried" in first
        address = link_in(first, "Test source")
        assert "url" in Form(admin.page(address)).fields
        assert "Ranged reads: they work" in result(address, {"url": f"{server.url}/sets/a.bin"})
        assert "not under source web" in admin.page(address, {"url": f"{server.url}/a.bin"}, status=400)


def test_dismiss_has_the_force_box_that_its_refusal_names(world):
    admin, ref = Visitor(world.admin), world.version({"a": b"a"}, tags=["best"])
    (world.folder / "data/0/a").unlink()
    rules.add(world.admin, "default/data@best", ["local"])
    world.work()
    address = f"/placements/evict/?ref={ref}&cache=local"
    refused = admin.page(address, {}, status=409)
    assert ("Dismiss" in refused, "tick “Force”" in refused, "force" in Form(refused).fields) == (True, True, True)
    admin.page(address, {"force": "on"})
    world.work()
    assert Placement.objects.get().state == "evicted"


@pytest.mark.parametrize("label", ["Import again", "import again"], ids=["changed", "gone"])
def test_import_again_offers_the_address_team_and_name_of_the_version(world, label):
    admin, team = Visitor(world.admin), teams.add_team(world.admin, "vision").name
    teams.set_source_grant(world.admin, "data", team, granted=True)
    folder = write_tree(world.folder / "data/first", {"a.txt": b"a", "b.log": b"b"})
    ref = world.imported(str(folder), "vision/pets", exclude=["*.log"])
    world.version({"c": b"c"}, "vision/pets")
    (folder / "a.txt").write_bytes(b"changed") if label == "Import again" else (folder / "a.txt").unlink()
    job = world.warm(ref).job
    world.work()
    address = link_in(admin.page(job.get_absolute_url()), label)
    expected = {"url": str(folder), "team": "vision", "name": "pets"}
    offered = Form(admin.page(address)).values()
    assert (offered.items() >= expected.items(), offered["exclude"].strip()) == (True, "*.log")
    preview = admin.page("/datasets/vision/pets/v1/content/?path=a.txt", status=409)
    assert link_in(preview, label) == address

    Job.objects.filter(kind="import").delete()
    assert Form(admin.page(address)).values().items() >= expected.items()
    sharing.share(world.admin, "vision/pets", "everyone")
    assert str(folder) not in visitor_in(world, "guests").page(address, status=403)


def test_a_page_words_the_option_to_cache_a_part_and_the_api_names_it(world):
    admin, ref = Visitor(world.admin), world.version({"a": b"a" * 50_000})
    world.configure(capacity="20kB")
    detail = admin.api("placements/", {"ref": ref}, status=409)["detail"]
    assert "`cache_up_to` (or --stream --cache-up-to SIZE)" in detail
    assert with_links(detail, ADMIN).endswith("the part that fits, if its run sets a limit on how much is cached.")


def test_no_message_shows_backticks_on_a_page():
    files = [file for folder in ("hub/actions", "hub/reads", "caching") for file in (PROJECT / folder).rglob("*.py")]
    texts = [text for file in files for text in _texts(ast.parse(file.read_text()))]
    texts = [text for text in texts if "`" in text and "[^" not in text]  # The others are regular expressions.
    shown = [with_links(text.replace("{source}", "one").replace("{ref}", "a/b@v1"), ADMIN) for text in texts]
    assert len(shown) > 30
    assert [text for text in shown if "`" in text or "<code>cache_up_to" in text] == []
