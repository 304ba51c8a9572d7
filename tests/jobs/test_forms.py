"""Every form in the table in `harness/routes.py`: a failure keeps what was typed, and the defaults can work."""

from datetime import timedelta

import pytest
from django.db import transaction
from django.test import Client

from caching.errors import WarmsetError
from hub.actions.access import people, teams
from hub.actions.caches import caches
from hub.actions.catalog import sources
from hub.models import AuditEntry, Cache, Job, Push
from tests.harness.forms import Form
from tests.harness.routes import PAGES
from tests.jobs.test_routes import Scene

_NO_INPUT = {"/account/sso/", "/caches/{cache}/advice/", "/sign-in/{link}/"}  # They post, but are not dialogs.
_OPENED = {row.address for row in PAGES if row.method == "GET"} - _NO_INPUT
FORMS = [row for row in PAGES if row.method == "POST" and row.address in _OPENED]
DIALOG = {"HX-Request": "true", "HX-Target": "dialog"}
# Their own scripts or fragments show an error beside the form, which stays in the browser.
IN_PLACE = {
    "/datasets/upload/": {"Accept": "application/json"},
    "/datasets/{dataset}/card/": {"HX-Request": "true", "HX-Target": "card-problem"},
}


@pytest.fixture
def scene(world, monkeypatch):
    monkeypatch.setattr("hub.models.caches.HEALTH_LASTS", timedelta(days=1))
    return Scene(world)


def opened(scene, row, role="admin"):
    with scene.asking(row._replace(method="GET"), role) as response:
        assert response.status_code == 200, row.address
        return Form(response.words)


def answers(scene, row):
    return {name: value.format(**scene.names) for name, value in row.body.items()}


def shown(form):
    """Return the values that a person sees."""
    return {name: f.value for name, f in form.fields.items() if f.kind not in ("password", "hidden")}


def unusual(form):
    """Return a value for each field that differs from the one that it offers."""
    typed = {"checkbox": lambda f: "" if f.value else "on", "select": lambda f: f.options[-1], "number": lambda f: "7"}
    return {
        name: f.value if f.kind == "hidden" else typed.get(f.kind, lambda f: '<b>"é" & more</b>')(f)
        for name, f in form.fields.items()
    }


def refuse(*arguments, **options):
    raise WarmsetError("invalid_request", "Scripted refusal.")


@pytest.mark.slow
def test_a_form_that_is_refused_keeps_what_was_typed(scene, monkeypatch):
    forms = [(row, opened(scene, row)) for row in FORMS]
    for model in (AuditEntry, Job, Push):  # Whatever a form does makes one of these.
        monkeypatch.setattr(model, "save", refuse)
    for row, form in forms:
        for typed in (unusual(form), form.values() | answers(scene, row)):
            for headers in (DIALOG, {}) if row.address not in IN_PLACE else (IN_PLACE[row.address],):
                with scene.asking(row._replace(body=typed), "admin", headers=headers) as response:
                    if response.status_code < 400 and not shown(form):  # It found nothing to do, and has no input.
                        continue
                    assert 400 <= response.status_code < 500, row.address
                    if row.address in IN_PLACE:
                        assert "<form" not in response.words and "HX-Redirect" not in response, row.address
                        continue
                    assert 'role="alert"' in response.words or "errorlist" in response.words, row.address
                    if response.get("HX-Retarget") == "#dialog-problem":  # Only the error is swapped in.
                        break
                    kept = shown(Form(response.words))
                    assert kept == {name: typed.get(name, "") for name in shown(form)}, row.address


@pytest.mark.slow
def test_losing_the_session_or_the_right_leaves_the_dialog_as_it_is(scene):
    for row in (row for row in FORMS if row.least != "anonymous" and row.address not in IN_PLACE):
        for role in ("anonymous", "outsider") if row.least != "outsider" else ("anonymous",):
            with scene.asking(row, role, headers=DIALOG) as response:
                stays = response.get("HX-Retarget") == "#dialog-problem" or "<form" in response.words
                assert (stays, "Warmset-Refusal" in response) == (True, True), (row.address, role)


@pytest.mark.slow
def test_after_a_failed_job_a_button_leads_back_to_the_filled_form(scene):
    tried = []
    for row in (row for row in FORMS if row.address not in IN_PLACE and row.least != "anonymous"):
        form = opened(scene, row)
        typed = form.values() | answers(scene, row)
        with scene.asking(row._replace(body=typed), "admin", headers=DIALOG) as response:
            if 'id="live-job"' not in response.words or not shown(form):
                continue
            tried.append(row.address)
            back = Form(response.words)
            Job.objects.update(error={"code": "no_files", "detail": "Scripted failure."})
            counts = Job.objects.count(), AuditEntry.objects.count()
            with scene.asking(row._replace(address=back.action, body=back.values()), "admin", headers=DIALOG) as again:
                assert "Back to the form" in response.words and "Scripted failure." in again.words, row.address
                assert shown(Form(again.words)).items() >= {n: typed.get(n, "") for n in shown(form)}.items()
                assert counts == (Job.objects.count(), AuditEntry.objects.count()), "nothing is done again"
    assert {"/datasets/import/", "/datasets/{dataset}/v1/subset/", "/admin/sources/add/"} <= set(tried)


def test_secrets_are_not_sent_back(world):
    (browser := Client(SERVER_NAME="localhost")).force_login(world.admin)
    typed = {"url": "s3://bucket", "endpoint": "http://127.0.0.1:1", "access_key_id": "id", "secret_access_key": "hush"}
    for name, sign in (("not a name", "cannot name a source"), ("lake", "live-job")):
        text = browser.post("/admin/sources/add/", typed | {"name": name}, headers=DIALOG).text
        assert (sign in text, "s3://bucket" in text, "hush" in text) == (True, True, False)


@pytest.mark.slow
def test_a_form_works_with_its_defaults(scene):
    """Choices that cannot work are added, with names that sort first. Only empty fields are filled in."""
    admin, owner, team = scene.world.admin, scene.users["owner"], scene.names["team"]
    with transaction.atomic():
        for name, role in (("a-viewer", "viewer"), ("b-no-source", "member")):
            people.add_user(admin, owner.username, teams.add_team(admin, name).name, role)
        sources.add_source(admin, "a-source", "/not-for-members")
        teams.set_source_grant(admin, "a-source", "a-viewer", granted=True)
        for name in ("a-no-cache", "b-draining"):
            teams.grant_cluster(admin, caches.add_cluster(admin, name).name, team)
        caches.add_cache(admin, "draining", cluster="b-draining", root=str(scene.world.folder / "d"), capacity="1GB")
        Cache.objects.filter(name="draining").update(draining=True)
    wrong = []
    for row in FORMS:
        role = {"admin": "admin", "anonymous": "anonymous"}.get(row.least, "owner")
        form = opened(scene, row, role)
        typed = form.values() | {n: v for n, v in answers(scene, row).items() if not form.values().get(n)}
        with scene.asking(row._replace(body=typed), role) as response:
            if response.status_code >= 400 or typed.get("cluster") in ("a-no-cache", "b-draining") * (
                "root" not in typed
            ):
                wrong.append((row.address, typed))
    assert wrong == []
    with scene.asking(next(row for row in PAGES if row.address == "/datasets/import/"), "owner") as response:
        assert (scene.names["folder"] in response.words, "not-for-members" in response.words) == (True, False)
