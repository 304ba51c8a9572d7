"""Prepared queries give what Django's own would, and keep the requests of a run cheap."""

from contextlib import contextmanager

import pytest
from django.db import connection, transaction
from django.db.models.sql.compiler import SQLCompiler
from django.utils import timezone

from caching.errors import WarmsetError
from hub.actions.access import people
from hub.actions.runs import queries, runs
from hub.api.runs import RunSerializer
from hub.models import Dataset, Pin, Run, Tag, Team, Version
from hub.models.prepared import prepared
from hub.reads import references
from hub.reads.runs import detailed_run
from tests.harness.api import api_as


@pytest.fixture
def member(world):
    user = people.create_user("member")
    user.memberships.create(team=Team.objects.get(name="default"), role="member")
    return user


@contextmanager
def counted(monkeypatch):
    """Count the statements that are run, and the queries that Django has to build."""
    counts = {"run": 0, "built": 0}

    def add(name, function, *arguments, **options):
        counts[name] += 1
        return function(*arguments, **options)

    with monkeypatch.context() as patch, connection.execute_wrapper(lambda *query: add("run", *query)):
        build = SQLCompiler.__init__
        patch.setattr(SQLCompiler, "__init__", lambda *arguments, **options: add("built", build, *arguments, **options))
        yield counts


def test_the_work_of_a_runs_requests(world, member, monkeypatch, stopped_clock):
    ask, ref = api_as(member), world.ready({"a": b"a"}).version.ref

    def post(route, body):
        with counted(monkeypatch) as counts:
            reply = ask("POST", route, body)
        assert reply.status_code < 300, reply.json()
        return reply.json(), counts

    for _ in range(7):  # The first rounds compile and prepare the queries.
        run, start = post("runs/", {"experiment": "default/e", "data": {"train": ref}, "host": "node"})
        _, heartbeat = post(f"runs/{run['id']}/heartbeat/", {"node": run["node"]})
        _, finish = post(f"runs/{run['id']}/finish/", {"node": run["node"], "exit_code": 0})
    assert (heartbeat["built"], finish["built"]) == (0, 1), "only the audit entry is built"
    assert start["built"] <= 15
    assert start["run"] <= 35
    assert heartbeat["run"] <= 15
    assert finish["run"] <= 21
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT count(*) FROM pg_prepared_statements")
            assert cursor.fetchone()[0] >= 10, "the server keeps their plans"


def test_a_run_in_full_is_what_a_list_shows(world, member):
    ready, waiting = world.ready({"a": b"a"}), world.version({"b": b"b"}, "default/other")
    Pin.objects.create(placement=ready, user=world.admin, reason="paper")
    data = {"b": waiting, "a": ready.version.ref, "again": ready.version.ref}
    for request in ({"data": {}}, {"data": data, "experiment": "default/e", "outputs": {"model": "default/model"}}):
        run_id = runs.start_run(member, **request).run_id
        expected = RunSerializer(Run.objects.detailed().get(id=run_id)).data
        assert RunSerializer(detailed_run(member, run_id)).data == expected
    assert [len(item["pins"]) for item in expected["data"].values()] == [1, 1, 0]
    with pytest.raises(WarmsetError, match="There is no run"):
        detailed_run(people.create_user("stranger"), run_id)


def test_a_reference_resolves_as_it_does_everywhere(world, member):
    for content in (b"1", b"2", b"1", b"4"):
        world.version({"a": content}, "default/Data")
    first, second, *_, last = Version.objects.order_by("number")
    Tag.objects.create(dataset=first.dataset, name="best", version=second)
    Version.objects.filter(id=last.id).update(deleted_at=timezone.now())
    ends = ["", "@v1", "@v3", "@v4", "@v999999999", "@best", "@worst", "@latest", f"@{first.digest}"]

    def outcomes(resolve):
        for ref in (name + end for name in ("default/Data", "DEFAULT/data", "default/dat_") for end in ends):
            try:
                yield resolve(ref).number
            except WarmsetError as error:
                yield error.detail

    for user in (world.admin, member, people.create_user("stranger")):
        expected = list(outcomes(Dataset.objects.visible_to(user).resolve))
        assert list(outcomes(lambda ref, user=user: references.resolve(user, ref))) == expected
        assert (expected[:3] == [3, 1, 3]) == (user.username != "stranger")


@pytest.mark.parametrize("others", [0, 1, 20_000])
def test_a_list_may_have_any_length(world, others):
    names = prepared(lambda ids: Team.objects.filter(id__in=ids).values_list("name", flat=True))
    assert names([-1] * others) == []
    assert names([*[-1] * others, Team.objects.get().id]) == ["default"]


def test_a_lock_needs_a_transaction_each_time(world):
    run_id = runs.start_run(world.admin, data={}).run_id
    with transaction.atomic():
        assert queries.locked_run(run_id)[0].id == run_id
    with pytest.raises(transaction.TransactionManagementError):
        queries.locked_run(run_id)


def test_a_node_id_too_large_for_the_database_is_unknown(world):
    run_id = runs.start_run(world.admin, data={}).run_id
    assert api_as(world.admin)("POST", f"runs/{run_id}/finish/", {"node": 2**70}).status_code == 404


def test_polling_a_fill_builds_no_query(world, member, monkeypatch, stopped_clock):
    ask, placement = api_as(member), world.warm(world.version({"a": b"a"}))
    for _ in range(2):  # The first round compiles the queries.
        with counted(monkeypatch) as counts:
            polled = ask("GET", f"placements/{placement.id}/").json()
            assert ask("GET", f"jobs/{placement.job_id}/").json()["kind"] == "fill"
    assert counts["built"] == 0
    assert polled | {"may_go_early": ""} == ask("GET", "placements/").json()["results"][0]
