"""Savings, space, waiting and cost, from real fills and runs under a clock that the tests move."""

import csv
import io
from datetime import UTC, datetime, timedelta
from functools import partial
from importlib import import_module
from types import SimpleNamespace

import pytest
from django.apps import apps
from django.db import connection
from django.db.models import Sum
from django.test import Client
from django.utils import timezone

from caching.errors import WarmsetError
from hub.actions import deletion, prices
from hub.actions.access import people, teams
from hub.actions.caches import caches, peers, waits
from hub.actions.eviction import evictions
from hub.actions.registry import STEPS
from hub.actions.runs import ending, runs
from hub.jobs import running
from hub.models import Balance, Cache, Dataset, Holding, Price, Run, Traffic, Usage, Wait
from hub.reads import periods, reports, space
from hub.reads.metrics import HubCollector
from tests.harness.visitors import Visitor

SIZE = 9000
FILES = {"a": b"a" * SIZE}


@pytest.fixture
def clock(world, monkeypatch):
    """Stop the time at the next full hour. `clock.skip` moves it on, and no scheduler runs meanwhile."""
    monkeypatch.setattr("hub.models.caches.HEALTH_LASTS", timedelta(days=1000))
    start = periods.hour_of(timezone.now()) + periods.HOUR
    clock = SimpleNamespace(start=start, now=start, at=lambda hours: (start + timedelta(hours=hours)).isoformat())
    clock.skip = lambda **time: setattr(clock, "now", clock.now + timedelta(**time))
    monkeypatch.setattr(timezone, "now", lambda: clock.now)
    return clock


def start(world, *refs, **options):
    return runs.start_run(world.admin, data={f"in{n}": ref for n, ref in enumerate(refs)}, **options).run


def run(world, *refs, **options):
    started = start(world, *refs, **options)
    world.work()
    ending.finish(world.admin, started.id, exit_code=0)


def warm(world, ref, **where):
    world.warm(ref, **where)
    world.work()


def evict(world, ref, **where):
    evictions.start_evict(world.admin, ref, force=True, **where)
    world.work()


def report(world, by="team", since="100d", until="", user=None):
    return reports.report(user or world.admin, by, periods.parse_period(since, until))


def signed_in(user):
    client = Client()
    client.force_login(user)
    return client


def counter(world):
    (metric,) = (each for each in HubCollector(world.admin).collect() if each.name == "warmset_saved_bytes")
    return sum(sample.value for sample in metric.samples)


def saved(world):
    """Return the traffic avoided, after checking that the hourly rows and the report agree on it."""
    ever = periods.Period(periods.EPOCH, timezone.now() + periods.HOUR)
    sums = {model.objects.aggregate(n=Sum("saved_bytes", default=0))["n"] for model in (Usage, Traffic)}
    (only,) = sums | {reports.report(world.admin, "team", ever).total.saved_bytes}
    return only


@pytest.mark.parametrize("warmed", [False, True])
def test_one_download_and_one_run_save_nothing_in_any_period(world, clock, warmed):
    ref = world.version(FILES)
    if warmed:
        warm(world, ref)
    assert saved(world) == 0
    clock.skip(days=2)
    run(world, ref)
    assert (set(Usage.objects.values_list("saved_bytes", flat=True)), counter(world)) == ({0}, 0)
    run(world, ref), run(world, ref)
    assert (saved(world), counter(world)) == (2 * SIZE, 2 * SIZE)


def test_nodes_retries_and_aliases_of_one_run_count_once(world):
    ref = world.version(FILES)
    first, _ = (start(world, ref, ref, key="job", nodes=2) for _ in range(2))
    world.work()
    for _ in range(2):
        ending.finish(world.admin, first.id, exit_code=0)
    assert saved(world) == 0
    lost = start(world, ref, ref)
    Run.objects.filter(id=lost.id).update(state="lost")
    runs.heartbeat(world.admin, lost.id)
    waits.count_ended()
    assert (Run.objects.count(), saved(world)) == (2, SIZE)


def test_reuse_saves_only_once_a_run_reads_it_and_the_counter_never_falls(world, clock):
    first = world.push(FILES)
    run(world, first), run(world, first)
    second = world.push({"b": b"b" * 1000}, base=first)
    clock.skip(hours=1)
    warm(world, second)
    assert (saved(world), counter(world)) == (SIZE - 1000, SIZE)
    run(world, second)
    assert (saved(world), counter(world)) == (2 * SIZE, 2 * SIZE)


def test_a_failed_fill_saves_nothing_and_its_run_waited(world, lake, clock):
    world.add_lake(lake)
    lake.put(FILES, "data/")
    ref, objects = world.imported(lake.url("data")), dict(lake.objects)
    lake.objects.clear()
    failed = start(world, ref, key="job")
    clock.skip(seconds=30)
    world.work()
    ending.finish(world.admin, failed.id, exit_code=125)
    clock.skip(hours=1)
    waits.count_ended(), waits.count_ended()
    assert (saved(world), report(world).total.waited_seconds) == (0, 30)
    lake.objects.update(objects)
    run(world, ref, key="job"), run(world, ref)
    assert (saved(world), report(world).total.waited_seconds) == (SIZE, 30)


def test_a_run_waits_once_however_many_versions_it_lacks(world, clock):
    refs = [world.version({"a": name.encode()}, f"default/{name}") for name in ("cached", "one", "two")]
    warm(world, refs[0])
    start(world, *refs)
    clock.skip(seconds=60)
    world.work()
    found = report(world, "dataset")
    assert {line.name: line.waited_seconds for line in found.rows} == {
        "default/cached": 0,
        "default/one": 30,
        "default/two": 30,
    }
    assert (found.total.waited_seconds, Wait.objects.count()) == (60, 0)


def test_a_run_that_streamed_and_ended_before_its_fill_did_not_wait(world, clock):
    ref = world.version(FILES)
    streaming = start(world, ref)
    publish = world.work_until("publish")
    clock.skip(seconds=60)
    ending.finish(world.admin, streaming.id, exit_code=0)
    waits.count_ended()
    assert counter(world) == 0
    running.run(STEPS, publish)
    world.work()
    run(world, ref)
    assert (saved(world), report(world).total.waited_seconds) == (SIZE, 0)


def test_a_run_that_streams_through_its_fill_did_not_wait(world, clock):
    runs.note_streaming(start(world, world.version(FILES)))
    clock.skip(seconds=60)
    world.work()
    assert (Wait.objects.count(), report(world).total.waited_seconds) == (0, 0)


def test_a_run_on_a_cache_that_is_down_saves_nothing(world):
    ref = world.version(FILES)
    run(world, ref)
    Cache.objects.update(health="down")
    ending.finish(world.admin, start(world, ref).id, exit_code=125)
    waits.count_ended()
    assert (saved(world), report(world).total.misses) == (0, 2)


def test_space_is_exact_through_quiet_hours_sharing_and_eviction(world, clock):
    def sizes():
        return {part.dataset: part.total for part in space.by_dataset(world.cache, world.admin)}

    first = world.ready(FILES, "default/first").version.ref
    alone = sizes()["default/first"]
    clock.skip(hours=10)
    world.ready(FILES | {"b": b"b"}, "default/second")
    shared = sizes()
    clock.skip(hours=4, minutes=30)
    evict(world, first)
    left = sizes()["default/second"]
    clock.skip(hours=5, minutes=30)
    assert {line.name: line.byte_hours for line in report(world, "dataset").rows} == {
        "default/first": 10 * alone + 4.5 * shared["default/first"],
        "default/second": 4.5 * shared["default/second"] + 5.5 * left,
    }
    assert shared["default/first"] < alone
    quiet = report(world, since=clock.at(2), until=clock.at(5)).total
    assert (quiet.byte_hours, quiet.average_bytes) == (3 * alone, alone)
    edges = [clock.start + n * periods.HOUR for n in (-1, 1, 10)]
    assert list(reports.space_by_team(Holding.objects.all(), edges).values()) == [[alone / 2, alone]]
    recorded = Holding.objects.count()
    world.run_maintenance()
    assert Holding.objects.count() == recorded
    Holding.objects.filter(end=None).update(bytes=1)
    world.run_maintenance()
    assert Holding.objects.get(end=None).bytes == left


def test_removing_a_cache_or_a_dataset_leaves_the_past_as_it_was(world, clock):
    world.add_cache("old", "far")
    ref = world.version(FILES)
    run(world, ref, cluster="far"), run(world, ref, cluster="far")
    clock.skip(hours=2)
    before = report(world).total
    caches.remove_cache(world.admin, "old", force=True)
    deletion.delete_dataset(world.admin, "default/data")
    clock.skip(hours=5)
    after = report(world).total
    assert (
        before.saved_bytes == after.saved_bytes == signed_in(world.admin).get("/").context["total"].saved_bytes == SIZE
    )
    assert before.byte_hours == after.byte_hours > 0
    rows = [line for by in ("cache", "dataset") for line in report(world, by).rows]
    assert [(line.name, line.removed) for line in rows] == [("old", True), ("default/data", True)]


def test_only_bytes_from_a_remote_source_are_egress(world, lake):
    run_here = partial(run, world, cluster="local")
    world.add_lake(lake)
    world.add_cache("near", "near")
    peers.set_route(world.admin, "near", "local", folder=str(world.root / "export"))
    lake.put(FILES, "data/")
    remote = world.imported(lake.url("data"), "default/remote")
    run_here(remote), run_here(remote)
    warm(world, remote, cache="near")
    warm(world, world.push({"b": b"b" * 500}, "default/remote", base=remote), cache="local")
    for ref in (world.version({"c": b"c" * 70}, "default/folder"), world.push({"d": b"d" * 80}, "default/pushed")):
        run_here(ref), run_here(ref)
    prices.set_prices(world.admin, egress="1000")
    lines = {
        line.name: (line.fetched_bytes, line.egress_bytes, bool(line.saved_cost))
        for line in report(world, "dataset").rows
    }
    assert lines == {
        "default/remote": (SIZE + 500, SIZE, True),
        "default/folder": (70, 0, False),
        "default/pushed": (80, 0, False),
    }


def test_each_hour_keeps_its_price_until_it_is_corrected(world, lake, clock):
    world.add_lake(lake)
    lake.put(FILES, "data/")
    ref = world.imported(lake.url("data"))
    run(world, ref), run(world, ref)
    held = Holding.objects.get().bytes
    clock.skip(hours=10)

    def costs():
        total = report(world).total
        return total.egress_cost, total.saved_cost, total.storage_cost

    assert costs() == (None, None, None)
    prices.set_prices(world.admin, egress="1000", storage="730", currency="eur")
    assert costs() == pytest.approx((0.009, 0.009, held * 10 / 1e9))
    clock.skip(hours=2)
    prices.set_prices(world.admin, egress="2000", storage="1460")
    run(world, ref)
    clock.skip(hours=3)
    assert costs() == pytest.approx((0.009, 0.027, held * (12 + 2 * 3) / 1e9))
    with pytest.raises(WarmsetError, match="earlier prices are in EUR"):
        prices.set_prices(world.admin, currency="USD")
    prices.set_prices(world.admin, storage="0", currency="USD", since="2000-01-01")
    assert (costs(), report(world).currency) == (pytest.approx((0.009, 0.027, 0)), "USD"), "egress is as it was"
    prices.set_prices(world.admin, egress="2000", since="2000-01-01")
    assert (costs(), Price.objects.count()) == (pytest.approx((0.018, 0.036, 0)), 1)


def test_bad_prices_and_periods_are_refused(world):
    bad = [{"egress": text} for text in ("-1", "0,09", "1e3", "NaN", "$1", "0.0000001", "1234567", "")]
    for fields in [*bad, {"currency": "=A1"}, {"egress": "1", "since": "2999-01-01"}]:
        with pytest.raises(WarmsetError):
            prices.set_prices(world.admin, **fields)
    assert not Price.objects.exists()
    for ends in [
        ("2020",),
        ("01/02/2020",),
        ("2020-02-30",),
        ("0001-01-01",),
        ("2999-01-01",),
        ("1d", "2d"),
        ("1d", "9999-12-31"),
    ]:
        with pytest.raises(WarmsetError) as refusal:
            periods.parse_period(*ends)
        assert refusal.value.code == "invalid_date"
    assert periods.parse_period("2020-03-01T01:30+01:00", "2020-03-31") == periods.Period(
        datetime(2020, 3, 1, tzinfo=UTC), datetime(2020, 4, 1, tzinfo=UTC)
    )
    page = signed_in(world.admin).get("/reports/?since=2020-03-02&until=2020-02-01")
    assert (page.status_code, 'value="2020-03-02"' in page.text, "Choose an earlier start" in page.text) == (
        400,
        True,
        True,
    )


def test_people_see_only_their_teams_figures(world, clock):
    for team in ("ours", "secret"):
        teams.add_team(world.admin, team)
        teams.grant_cluster(world.admin, "local", team)
        ref = world.push({"a": team.encode()}, f"{team}/data")
        run(world, ref), run(world, ref)
    clock.skip(hours=1)
    user = people.add_user(world.admin, "ann", "ours", "viewer")[0]
    for by, name in (("team", "ours"), ("dataset", "ours/data"), ("cache", "local")):
        export = signed_in(user).get(f"/reports/?by={by}&csv")
        rows = csv.DictReader(io.StringIO(b"".join(export.streaming_content).decode("utf-8-sig")))
        assert [(row[by], row["saved_bytes"], row["cost"]) for row in rows] == [(name, "4", "")]
    page = signed_in(user).get("/caches/local/")
    assert [each.label for each in page.context["team_levels"].series] == ["ours", "Other teams"]
    assert "secret" not in page.text + signed_in(user).get("/reports/").text
    Dataset.objects.update(public=True)
    tabs = [signed_in(user).get(f"/datasets/{team}/data/usage/") for team in ("ours", "secret")]
    assert [(tab.status_code, "Lake traffic avoided" in tab.text) for tab in tabs] == [(200, True), (200, False)]


@pytest.mark.parametrize("runs_are_kept", [True, False])
def test_the_migration_corrects_what_an_earlier_release_stored(world, clock, runs_are_kept):
    ref, other = world.version(FILES), world.version({"b": b"b"}, "default/other")
    warm(world, ref)
    for _ in range(3):
        clock.skip(hours=5)
        run(world, ref)
        world.run_maintenance()
    waiting, before = start(world, other), report(world).total
    if not runs_are_kept:
        Run.objects.exclude(id=waiting.id).delete()
    for model in (Balance, Holding, Wait):
        model.objects.all().delete()
    for model in (Usage, Traffic):
        model.objects.filter(hits=1).update(saved_bytes=SIZE)
    with connection.schema_editor() as editor:
        import_module("hub.migrations.0012_reports").derive_history(apps, editor)
    assert (saved(world), counter(world), report(world).total) == (2 * SIZE, 3 * SIZE, before)
    clock.skip(seconds=7)
    world.work()
    run(world, ref)
    assert (saved(world), counter(world), report(world).total.waited_seconds) == (3 * SIZE, 4 * SIZE, 7)


def test_streams_that_read_the_source_save_nothing_when_the_version_is_cached_later(world, lake, clock):
    world.add_lake(lake)
    lake.put(FILES, "data/")
    ref = world.imported(lake.url("data"))
    world.configure(capacity="5kB")
    run(world, ref), run(world, ref)
    waits.count_ended()
    world.configure(capacity="1GB")
    warm(world, ref)
    waits.count_ended()
    assert (saved(world), Wait.objects.count()) == (0, 0)


def test_a_cached_input_saves_only_once_its_run_has_the_others(world, lake, clock):
    world.add_lake(lake)
    lake.put({"b": b"b"}, "data/")
    cached, other = world.version(FILES), world.imported(lake.url("data"), "default/other")
    run(world, cached)
    objects = dict(lake.objects)
    lake.objects.clear()
    failed = start(world, cached, other, key="job")
    world.work()
    ending.finish(world.admin, failed.id, exit_code=125)
    waits.count_ended()
    assert saved(world) == 0
    lake.objects.update(objects)
    run(world, cached, other, key="job")
    assert saved(world) == SIZE


def test_correcting_one_price_on_the_page_keeps_the_history_of_the_other(world, client):
    prices.set_prices(world.admin, egress="0.09", storage="0.02", since="2026-01-01")
    prices.set_prices(world.admin, storage="0.04", since="2026-06-01")
    client.force_login(world.admin)
    url = "/reports/prices/"
    offered = {name: field.initial or "" for name, field in client.get(url).context["form"].fields.items()}
    client.post(url, offered | {"egress": "0.05", "since": "2026-03-01"})
    assert [(float(p.egress_per_gb), float(p.storage_per_gb_month)) for p in Price.objects.all()] == [
        (0.09, 0.02),
        (0.05, 0.02),
        (0.05, 0.04),
    ]


def test_a_run_that_is_ended_on_a_cache_that_is_down_is_no_hit(world, clock):
    run(world, ref := world.version(FILES))
    hung = start(world, ref)
    Cache.objects.update(health=Cache.Health.DOWN)
    ending.end(world.admin, hung.id)
    assert (saved(world), hung.inputs.get().hit) == (0, False)


def test_a_period_with_only_an_end_has_30_days(world, clock):
    admin, expected = Visitor(world.admin), ("2020-01-02T00:00:00Z", "2020-02-01T00:00:00Z")
    found = admin.api("report/?until=2020-01-31")
    assert (found["since"], found["until"]) == expected
    for query in ("until=2020-01-31", "since=&until=2020-01-31"):
        assert 'name="since" value="2020-01-02"' in admin.page(f"/reports/?{query}")
    assert periods.parse_period("", "2999-01-01") == periods.parse_period("") == periods.parse_period("30d")
    admin.page("/reports/?until=soon", status=400)
