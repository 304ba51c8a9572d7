"""The teams that audit entries name, and how long entries are kept."""

import ast
import csv
import io
import re
from datetime import timedelta

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.test import Client
from django.utils import timezone

from caching.volume.layout import MARKER
from hub import config
from hub.actions import audit, naming, periodic
from hub.actions.access import people, s3_keys, sharing, teams, tokens
from hub.actions.caches import caches, markers
from hub.actions.catalog import datasets, source_removal
from hub.models import AuditEntry
from tests.harness.api import api_as
from tests.harness.system import PROJECT
from tests.harness.visitors import Visitor


def test_entries_name_their_teams_on_the_page_in_the_csv_and_in_the_api(world):
    admin, team = world.admin, teams.add_team(world.admin, "vision").name
    teams.add_team(admin, "speech")
    people.add_user(admin, "ann", team, "member")
    people.add_user(admin, "ann", "speech", "member")
    people.add_user(admin, "robot", team, "member", service=True)
    for user in ("ann", "robot"):
        tokens.revoke_token(admin, tokens.create_token(admin, user=user)[0].id)
        s3_keys.revoke_key(admin, s3_keys.create_key(admin, user=user)[0].access_key_id)
    teams.grant_cluster(admin, "local", team)
    caches.set_quota(admin, "local", team, "1GB")
    teams.revoke_cluster(admin, "local", team)
    teams.set_source_grant(admin, "data", team, granted=True)
    source_removal.remove_source(admin, "data")
    datasets.create_dataset(admin, "vision/pets")
    sharing.share(admin, "vision/pets", "speech")
    sharing.unshare(admin, "vision/pets")
    people.remove_member(admin, "robot", team)
    people.remove_user(admin, "ann")
    audit.record(admin, "cache.quota", "local", of=team, size="2GB")  # As earlier releases wrote it.

    both, expected = ["speech", "vision"], [("team.add", ["vision"]), *[("user.add", ["vision"])] * 2]
    credentials = ["token.create", "token.revoke", "s3_key.create", "s3_key.revoke"]
    expected += [(action, names) for names in (both, ["vision"]) for action in credentials]
    own = "cluster.grant cache.quota cluster.revoke source.grant source.remove dataset.create"
    expected += [(action, ["vision"]) for action in own.split()]
    expected += [("dataset.share", both[::-1]), ("dataset.unshare", both[::-1]), ("user.leave", ["vision"])]
    expected = [*expected, ("user.remove", both), ("cache.quota", ["vision"])][::-1]
    (browser := Client(SERVER_NAME="localhost")).force_login(admin)
    table = csv.DictReader(io.StringIO(browser.get("/audit/?team=VISION&csv").getvalue().decode("utf-8-sig")))
    assert [(row["action"], row["team"].split()) for row in table] == expected
    cells = re.findall(
        r'(?s)<code>(.+?)</code></td>.+?</td>\s*<td class="wrap">(.*?)</td>', browser.get("/audit/?team=vision").text
    )
    assert [(action, names.split(", ")) for action, names in cells] == expected
    people.add_user(admin, "root", "default", "member")
    rows = api_as(people.set_admin(admin, "root", True))("GET", "audit/?team=vision").json()["results"]
    assert [(row["action"], row["teams"]) for row in rows] == expected
    assert not AuditEntry.objects.matching(team="vis")


def test_naming_a_team_shows_its_owners_nothing_private(world):
    owner = people.add_user(world.admin, "owner", teams.add_team(world.admin, "vision").name, "owner")[0]
    tokens.create_token(people.add_user(world.admin, "ann", "vision", "member")[0])
    caches.set_quota(world.admin, "local", "vision", "1GB")
    seen = AuditEntry.objects.visible_to(owner).values_list("action", flat=True)
    assert set(seen.all()) == {"team.add", "user.add"}
    teams.grant_cluster(world.admin, "local", "vision")
    assert "cache.quota" in AuditEntry.objects.visible_to(owner).values_list("action", flat=True)


def add_entries(count, days):
    made = AuditEntry.objects.bulk_create(AuditEntry(action="run.read", subject=str(days)) for _ in range(count))
    AuditEntry.objects.filter(id__in=[entry.id for entry in made]).update(at=timezone.now() - timedelta(days=days))


def left():
    return sorted(AuditEntry.objects.filter(action="run.read").values_list("subject", flat=True))


def receipts():
    return [entry.details["entries"] for entry in AuditEntry.objects.filter(action="audit.expire")]


def test_by_default_nothing_expires(world):
    add_entries(1, 10_000)
    audit.expire()
    assert (left(), receipts()) == (["10000"], [])


def test_the_scheduler_deletes_old_entries_in_batches_and_records_that(world, settings, monkeypatch):
    settings.WARMSET = settings.WARMSET.model_copy(update={"audit_seconds": 30 * 86400})
    monkeypatch.setattr(audit, "_BATCH", 2)
    monkeypatch.setattr(audit, "_MAX_BATCHES", 2)
    for count, days in ((1, 31), (4, 40), (1, 29)):
        add_entries(count, days)
    periodic.tick()
    assert (left(), receipts()) == (["29", "31"], [4])
    audit.expire()
    AuditEntry.objects.filter(action="audit.expire").update(at=timezone.now() - timedelta(days=40))
    audit.expire()
    assert (left(), receipts()) == (["29"], [1, 4]), "a record of a deletion causes no other"


def test_no_entry_is_deleted_without_a_record(world, settings, monkeypatch):
    settings.WARMSET = settings.WARMSET.model_copy(update={"audit_seconds": 86400})
    add_entries(1, 2)
    monkeypatch.setattr(AuditEntry, "save", lambda entry: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        audit.expire()
    assert left() == ["2"]


def test_the_setting_refuses_what_would_erase_the_log(monkeypatch):
    for text, seconds in (("", 0), ("Forever", 0), ("730d", 730 * 86400)):
        monkeypatch.setenv("WARMSET_KEEP_AUDIT", text)
        assert config.load().audit_seconds == seconds
    for text in ("90", "0", "6m", "never"):
        monkeypatch.setenv("WARMSET_KEEP_AUDIT", text)
        with pytest.raises(ImproperlyConfigured, match="WARMSET_KEEP_AUDIT must be forever"):
            config.load()


def actions_in(node):
    """Return the expressions in which this piece of code names an action for the log."""
    if isinstance(node, ast.Call) and ast.unparse(node.func) in ("audit.record", "orphaning.log", "log"):
        return node.args[1:2]
    if isinstance(node, ast.Call) and ast.unparse(node.func) == "AuditEntry":
        return [keyword.value for keyword in node.keywords if keyword.arg == "action"]
    return [node.value] if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "action" else []


def test_the_filter_offers_the_first_word_of_every_action(world):
    words = {model.__name__.lower() for model in naming.Named.__constraints__} | {"audit"}
    for file in (file for folder in ("hub", "workers") for file in (PROJECT / folder).rglob("*.py")):
        for action in (action for node in ast.walk(ast.parse(file.read_text())) for action in actions_in(node)):
            words.update(re.findall(r"'(\w+)\.", ast.unparse(action)) or re.findall(r"^'(\w+)'$", ast.unparse(action)))
    assert len(words) > 15
    (options,) = re.findall(r'<select[^>]* name="action".*?</select>', Visitor(world.admin).page("/audit/"))
    assert words - set(re.findall(r">(\w+)</option>", options)) == set()


def test_restoring_a_marker_is_logged_only_if_it_worked(world):
    world.ready({"a": b"a"})
    admin, logged = Visitor(world.admin), AuditEntry.objects.filter(action="cache.restore_marker")
    (world.root / "export" / MARKER).unlink()
    blobs = world.cache.on_disk().blobs
    away = blobs.rename(world.folder / "away")
    refused = markers.start_restore(world.admin, "local")
    world.work()
    refused.refresh_from_db()
    assert (refused.error["code"], logged.count()) == ("wrong_volume", 0)

    away.rename(blobs)
    admin.api("caches/local/marker/", {})
    world.work()
    entry = logged.get()
    assert (entry.user, entry.subject, entry.address) == (world.admin, "local", "127.0.0.1")
    assert entry.token == world.admin.tokens.latest("id").id
