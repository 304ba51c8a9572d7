"""Correcting a source. Working settings stay until new ones pass a test, and stored keys never move."""

import re
import shutil
from datetime import timedelta
from functools import partial

import pytest
from django.utils import timezone

from caching.errors import WarmsetError
from hub.actions import deletion
from hub.actions.access import people
from hub.actions.catalog import imports, source_changes, source_removal, sources
from hub.actions.registry import STEPS
from hub.jobs import running
from hub.models import AuditEntry, Job, Source, Team
from tests.harness.api import api_as
from tests.harness.interruptions import before
from tests.harness.lake import Lake
from tests.harness.races import overlapping
from tests.harness.scripted import Scripted, file_reply
from tests.harness.system import write_tree


def keys(key):
    return {"access_key_id": key, "secret_access_key": f"secret-of-{key}"}


@pytest.fixture
def api(world, lake):
    world.add_lake(lake)
    lake.put({"d/a": b"alpha"})
    return api_as(world.admin)


def change(world, api, source="lake", **changes):
    job = api("POST", f"sources/{source}/changes/", changes).json()
    world.work()
    return api("GET", f"jobs/{job['id']}/").json()


def key_in_use(world, lake):
    sources.start_probe(world.admin, "lake")
    world.work()
    return re.findall(r"Credential=([^/]+)/", str(lake.headers))[-1]


def test_new_keys_replace_the_old_only_after_they_have_worked(world, lake, api):
    lake.expired_keys.add("bad-key")
    error = change(world, api, keys=keys("bad-key"), new_name="other")["error"]
    assert (error["code"], error["detail"][:19]) == ("source_credentials", "Nothing was changed")
    assert "give it new keys" not in error["detail"]
    assert key_in_use(world, lake) == "first-key"
    assert not AuditEntry.objects.filter(action="source.change")
    assert "secret-of" not in str(list(Job.objects.values()))

    assert change(world, api, keys=keys("good-key"))["result"]["detail"].startswith("Changed source lake. It works")
    assert key_in_use(world, lake) == "good-key"
    entry = AuditEntry.objects.get(action="source.change")
    assert (entry.user, entry.address, entry.token) == (world.admin, "127.0.0.1", world.admin.tokens.latest("id").id)


def test_the_released_route_still_saves_keys_at_once(world, lake, api):
    assert api("PATCH", "sources/lake/", {"keys": keys("untested")}).status_code == 200
    assert lake.headers == []
    assert key_in_use(world, lake) == "untested"


def test_the_test_runs_on_the_workers_that_will_use_the_settings(world, api):
    far = world.add_cache("far")
    for changes in ({"via": "far"}, {"cache": "far", "keys": keys("far-key")}):
        job = change(world, api, **changes)
        assert (job["state"], Job.objects.get(id=job["id"]).queue) == ("done", far.queue)
    assert [own["cache"] for own in api("GET", "sources/").json()["results"][1]["caches"]] == ["far"]
    assert api("POST", "sources/lake/changes/", {"cache": "far", "new_name": "x"}).status_code == 400


def test_stored_keys_never_go_to_another_server(world, lake, api):
    sources.set_cache_access(world.admin, "lake", "local", keys=keys("own-key"))
    with Lake(bucket=lake.bucket) as other:
        moved = {"endpoint": other.endpoint}
        assert api("POST", "sources/lake/changes/", moved).json()["code"] == "keys_needed"
        assert api("POST", "sources/lake/changes/", moved | {"cache": "local"}).json()["code"] == "keys_needed"
        refusal = api("POST", "sources/lake/changes/", moved | {"keys": keys("typed-again")}).json()
        assert "Cache local has its own credentials" in refusal["detail"]
        sources.drop_cache_access(world.admin, "lake", "local")
        assert change(world, api, **moved, keys=keys("typed-again"))["state"] == "done"
        assert ("typed-again" in str(other.headers), "first-key" in str(other.headers)) == (True, False)
    sources.add_source(world.admin, "web", "http://127.0.0.1:1/a", keys={"token": "stored"})
    for url in ("http://127.0.0.1:2/a", "s3://bucket"):
        assert api("PATCH", "sources/web/", {"url": url}).json()["code"] == "keys_needed"
    assert api("PATCH", "sources/web/", {"url": "http://127.0.0.1:1/b"}).json()["credentials"] == "env"


@pytest.mark.parametrize("route", ["sources/lake/", "sources/lake/caches/local/"])
def test_the_released_routes_still_keep_the_keys_for_a_new_endpoint(world, lake, api, route):
    sources.set_cache_access(world.admin, "lake", "local", keys=keys("its-own"))
    assert api("PATCH", route, {"endpoint": "http://127.0.0.1:1"}).status_code == 200


def test_an_endpoint_that_lacks_the_imported_files_is_refused(world, lake, api):
    world.imported(lake.url("d"))
    with Lake(bucket=lake.bucket) as empty:
        error = change(world, api, endpoint=empty.endpoint, keys=keys("k"))["error"]
    assert "cannot read d/a, which a version needs: missing" in error["detail"]
    lake.objects.clear()
    assert change(world, api, keys=keys("k"))["state"] == "done", "new keys are not blamed for a deleted file"


def test_a_token_is_tried_on_an_imported_file(world):
    def answer(request):
        return file_reply(request, b"a") if request.headers["Authorization"] == "Bearer good" else (403, {}, b"")

    with Scripted(answer) as server:
        sources.add_source(world.admin, "web", f"{server.url}/sets", keys={"token": "good"})
        world.imported(f"{server.url}/sets/a.bin")
        assert change(world, api_as(world.admin), "web", keys={"token": "bad"})["state"] == "failed"


def test_a_mistyped_name_address_and_region_are_corrected(world, lake, api):
    sources.add_source(world.admin, "lkae", "/s3:/bucket").teams.add(Team.objects.get())
    right = {"new_name": "second", "url": lake.url("d"), "endpoint": lake.endpoint, "region": "us-east-1"}
    assert api("POST", "sources/lkae/changes/", right | {"new_name": "LAKE", "keys": keys("k")}).status_code == 409
    assert change(world, api, "lkae", **right, keys=keys("k"))["result"]["source"] == "second"
    source = Source.objects.named("second")
    assert (source.url, source.region, source.teams.count()) == (lake.url("d"), "us-east-1", 1)
    details = AuditEntry.objects.get(action="source.change").details
    assert (details["old_name"], details["old_url"]) == ("lkae", "/s3:/bucket")


def test_once_imported_from_an_address_can_only_widen(world, lake, api):
    api("PATCH", "sources/lake/", {"url": lake.url("d")})
    ref = world.imported(lake.url("d"))
    for url in ("s3://another", lake.url("d/deeper")):
        assert f"because {ref} relies on it" in api("PATCH", "sources/lake/", {"url": url}).json()["detail"]
    assert api("PATCH", "sources/lake/", {"url": lake.url(), "new_name": "wide"}).status_code == 200
    placement = world.warm(ref)
    world.work()
    placement.refresh_from_db()
    assert placement.is_ready
    deletion.delete_version(world.admin, ref)
    assert "an earlier import" in api("PATCH", "sources/wide/", {"url": "s3://another"}).json()["detail"]


@pytest.mark.parametrize("event", ["changed", "removed", "imported", "dismissed", "late"])
def test_what_happens_during_the_test_is_respected(world, monkeypatch, event):
    folder = write_tree(world.folder / "data", {"a": b"a"})
    other = shutil.copytree(folder, world.folder / "other")
    people.add_user(world.admin, "second", "default", "member")
    job = source_changes.start_change(people.set_admin(world.admin, "second", True), "data", url=str(other))
    if event == "late":
        Job.objects.filter(id=job.id).update(created_at=timezone.now() - timedelta(hours=1))
    attempt = world.work_until("change_source")
    events = {
        "changed": lambda: sources.change_source(world.admin, "data", bandwidth="1MB/s"),
        "removed": lambda: source_removal.remove_source(world.admin, "data"),
        "imported": lambda: world.imported(str(folder)),
        "dismissed": lambda: people.set_admin(world.admin, "second", False),
    }
    before(monkeypatch, sources, "probe", events.get(event, lambda: None))
    running.run(STEPS, attempt)
    job.refresh_from_db()
    codes = {"changed": "source_changed", "removed": "not_found", "imported": "in_use", "dismissed": "forbidden"}
    assert job.error["code"] == codes.get(event, "timed_out")
    assert not Source.objects.filter(url=str(other))


def test_a_worker_that_lost_its_slice_saves_nothing(world, lake, api):
    source_changes.start_change(world.admin, "lake", new_name="renamed")
    attempt = world.work_until("change_source")
    world.give_up_on_workers()
    running.run(STEPS, attempt)
    assert not Source.objects.filter(name="renamed")
    world.work()
    assert AuditEntry.objects.filter(action="source.change", subject="renamed").count() == 1


def test_the_source_lock_keeps_a_change_from_bringing_a_removed_source_back(world):
    rename = partial(sources.change_source, world.admin, "data", new_name="other")
    _, later = overlapping(partial(source_removal.remove_source, world.admin, "data"), rename)
    with pytest.raises(WarmsetError):
        later.result()
    assert not Source.objects.exists()


def test_the_team_lock_keeps_an_address_from_changing_under_an_import(world):
    start = partial(imports.start_import, world.admin, "default/data", str(world.folder / "data"))
    _, later = overlapping(start, partial(sources.change_source, world.admin, "data", url="/elsewhere"))
    with pytest.raises(WarmsetError, match="relies on it"):
        later.result()
