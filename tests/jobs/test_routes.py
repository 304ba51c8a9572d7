"""Requests every route in the table in `harness/routes.py`, as each role."""

import io
import json
import re
from contextlib import contextmanager
from datetime import timedelta

import pytest
from django.db import connection, transaction
from django.test import Client
from django.test.client import ClientHandler
from django.urls import URLResolver, get_resolver, resolve
from PIL import Image

from hub.actions import deletion, webhooks
from hub.actions.access import people, s3_keys, sign_in, teams, tokens
from hub.actions.caches import caches, peers, pins, placements, rules
from hub.actions.catalog import cards, pushes, sources, tags
from hub.actions.eviction import evictions
from hub.actions.fills import dry_runs
from hub.actions.maintenance import cycle
from hub.actions.runs import experiments, runs
from hub.models import AuditEntry, Job, Orphan, Scope, User
from tests.harness.routes import ROLES, TABLE

NAMES = {
    "team": "secret-team",
    "dataset": "secret-team/secret-data",
    "spare": "secret-team/secret-spare",
    "gone": "secret-team/secret-gone",
    "experiment": "secret-team/secret-plan",
    "cluster": "secret-cluster",
    "cache": "secret-cache",
    "source": "secret-source",
    "bucket": "secret-bucket",
    "person": "secret-person",
    "service": "secret-service",
    "webhook": "secret-hook",
    "s3_key": "secret-key",
}
IDS = ("token", "push", "job", "dry_run", "placement", "run", "own_run", "node", "orphan")
UNREAL = {key: name.replace("secret", "unreal") for key, name in NAMES.items()} | dict.fromkeys(IDS, 987654)
# These routes answer 404, since this hub has no single sign-on provider. `test_sso.py` tests them with one.
NO_PROVIDER = ("/sso/", "/sso/callback/")


class Scene:
    """A team with one of everything. The outsider owns another team, and shares the cluster `local` with it."""

    def __init__(self, world):
        self.world, self.names, admin, team = (
            world,
            {**NAMES, "folder": str(world.folder / "data")},
            world.admin,
            NAMES["team"],
        )
        caches.add_cluster(admin, NAMES["cluster"])
        caches.add_cache(
            admin, NAMES["cache"], cluster=NAMES["cluster"], root=str(world.folder / "own"), capacity="1GB"
        )
        sources.add_source(admin, NAMES["source"], self.names["folder"])
        for name, cluster in (
            (teams.add_team(admin, team).name, NAMES["cluster"]),
            (team, "local"),
            ("default", "local"),
        ):
            teams.grant_cluster(admin, cluster, name)
        teams.set_source_grant(admin, NAMES["source"], team, granted=True)
        sources.add_source(
            admin, NAMES["bucket"], "s3://bucket", endpoint="http://127.0.0.1:1", credentials="anonymous"
        )
        sources.set_cache_access(admin, NAMES["bucket"], NAMES["cache"], credentials="anonymous")
        teams.set_source_grant(admin, NAMES["bucket"], team, granted=True)
        peers.set_route(admin, NAMES["cache"], "local")
        caches.set_quota(admin, "local", team, "1GB")
        self.users = {role: people.add_user(admin, f"secret-{role}", team, role)[0] for role in ROLES[2:5]}
        self.users |= {"outsider": people.add_user(admin, "outsider", "default", "owner")[0], "admin": admin}
        person, self.names["link"] = people.add_user(admin, NAMES["person"], team, "member")
        sign_in.set_password(person, "correct horse battery")
        people.add_user(admin, NAMES["service"], team, "member", service=True)
        self.names["token"] = tokens.create_token(admin, "secret-token", user=NAMES["service"])[0].id
        key, _ = s3_keys.create_key(admin, "secret-label", user=NAMES["service"])
        key.access_key_id = NAMES["s3_key"]
        key.save()
        self._fill(person)
        self._handler = ClientHandler(enforce_csrf_checks=False)  # A new one would index the static files again.
        self.secrets = {role: tokens.create_token(user)[1] for role, user in self.users.items()}
        self.secrets |= {scope: tokens.create_token(admin, scope=scope)[1] for scope in Scope.values[:-1]}
        self.own = {role: self._things_of(self.users[role]) for role in ROLES[2:]}
        webhooks.add_webhook(admin, NAMES["webhook"], "http://127.0.0.1:1/")
        self._cookies = {role: _session_cookies(user) for role, user in self.users.items()}

    def _fill(self, person):
        world, dataset, cache = self.world, NAMES["dataset"], NAMES["cache"]
        Image.new("L", (2, 2)).save(png := io.BytesIO(), "PNG")
        refs = [world.version({"a.png": png.getvalue(), "secret-file": bytes(n)}, dataset) for n in range(3)]
        world.version({"a.csv": b"a\n1\n"}, NAMES["spare"], follow="1d")
        deletion.delete_version(world.admin, world.version({"a": b"a"}, NAMES["gone"]))
        pushes.start_subset(person, refs[1], f"{NAMES['team']}/secret-part", {}, keep=["a.png"], remove=[])
        rules.add(person, tags.tag_version(person, refs[1], "kept").dataset.full_name + "@kept", ["local"])
        cards.set_card(person, dataset, "---\npretty_name: secret-title\ntags: [secret-tag]\n---\n")
        for ref in refs[:2]:
            placements.warm(person, ref, cluster="local")
            self.names["placement"] = placements.warm(person, ref, cache=cache)[0].id
        pins.pin(self.users["member"], refs[1], cache=cache, reason="secret-reason", packed=True)
        leaver = people.add_user(world.admin, "secret-leaver", NAMES["team"], "member")[0]
        pins.pin(leaver, refs[1], cluster="local", reason="secret-reason")
        people.remove_user(world.admin, leaver.username)
        self.names["orphan"] = Orphan.objects.get().id
        world.work()
        evictions.start_evict(person, refs[0], cluster="local")
        dry_runs.start_preview(person, refs[2], cluster="local")
        experiments.bind(person, NAMES["experiment"], {"train": refs[1]}, "local")
        node = runs.start_run(person, data={}, experiment=NAMES["experiment"])
        self.names |= {"run": node.run_id, "node": node.id}
        self.names["dry_run"] = cycle.start_prune(world.admin, "local", dry_run=True).id
        world.work()
        self.names["job"] = placements.warm(person, refs[2], cache=cache)[0].job_id

    def _things_of(self, user):
        push = pushes.open_push(self.world.admin, NAMES["dataset"])
        push.user = user  # As if the viewer had been a member then.
        push.save()
        return {"push": push.id, "own_run": runs.start_run(user, data={}, experiment=NAMES["experiment"]).run_id}

    def names_for(self, role):
        return self.names | self.own.get(role, self.own["member"])

    @contextmanager
    def asking(self, row, role, *, names=None, secret=None, headers=None):
        """Make the row's request and yield the response, with its text in `words`. Then roll back what it changed."""
        names, client = self.names_for(role) | (names or {}), Client(SERVER_NAME="localhost")
        client.handler = self._handler
        with transaction.atomic():
            headers = dict(headers or {})
            if row.scope and role != "anonymous":
                headers["Authorization"] = f"Bearer {secret or self.secrets[role]}"
            elif role != "anonymous":
                client.cookies.load(self._cookies[role])
            address, body = row.address.format(**names), _filled(row.body, names)
            queries = []
            with connection.execute_wrapper(lambda run, *query: (queries.append(query), run(*query))[1]):
                if row.method == "POST" and not row.address.startswith("/api/") and not isinstance(body, bytes):
                    response = client.post(address, body, headers=headers)
                else:
                    data = body if isinstance(body, bytes) else "" if body is None else json.dumps(body)
                    response = client.generic(row.method, address, data, headers=headers)
                response.words = response.getvalue().decode(errors="replace")
            response.queries = len(queries)
            yield response
            transaction.set_rollback(True)


def _session_cookies(user):
    client = Client()
    client.force_login(User.objects.get(id=user.id))
    return {name: cookie.value for name, cookie in client.cookies.items()}


def _filled(value, names):
    if isinstance(value, dict):
        return {key: _filled(inner, names) for key, inner in value.items()}
    if isinstance(value, list):
        return [_filled(inner, names) for inner in value]
    return value.format(**names) if isinstance(value, str) else value


def gets_through(row, role):
    if row.least == "writers":  # A form that offers one's own teams.
        return role not in ("anonymous", "viewer")
    return ROLES.index(role) >= ROLES.index(row.least)


def is_refusal(response):
    return response.status_code >= 400 or response.get("Location", "").startswith("/sign-in/?next=")


def patterns_of(patterns, prefix=""):
    for pattern in patterns:
        route = prefix + str(pattern.pattern)
        if isinstance(pattern, URLResolver):
            yield from patterns_of(pattern.url_patterns, route)
        elif route.startswith("api/"):
            yield from (
                (m.upper(), route)
                for m in ("get", "post", "put", "patch", "delete")
                if hasattr(pattern.callback.cls, m)
            )
        else:
            yield from ((method, route) for method in getattr(pattern.callback, "methods", [None]))


@pytest.fixture
def scene(world, monkeypatch):
    # No worker checks the caches here, and going through the table can take longer than a health check is trusted.
    monkeypatch.setattr("hub.models.caches.HEALTH_LASTS", timedelta(days=1))
    return Scene(world)


def test_every_route_has_a_row():
    names = NAMES | dict.fromkeys(IDS, 1) | {"link": "x"}
    covered = {(row.method, resolve(row.address.format(**names).partition("?")[0]).route) for row in TABLE}
    assert set(patterns_of(get_resolver().url_patterns)) - covered - {(None, route) for _, route in covered} == set()


@pytest.mark.slow
def test_each_role_gets_what_the_table_says_and_each_change_is_logged(scene):
    wrong, entries, jobs = [], AuditEntry.objects.count(), Job.objects.count()
    for row in TABLE:
        for role in ROLES:
            with scene.asking(row, role) as response:
                logged, status = AuditEntry.objects.count() > entries, response.status_code
                if gets_through(row, role):
                    sound = (
                        status == 404
                        if row.address in NO_PROVIDER
                        else not is_refusal(response) and logged >= row.logged
                    )
                else:
                    not_offered = status == 400 and "Select a valid choice" in response.words
                    refused = status in ((302, 401) if role == "anonymous" else (403, 404)) or not_offered
                    sound = refused and is_refusal(response) and not logged and Job.objects.count() == jobs
                wrong += [] if sound else [(row.method, row.address, role, status, logged, response.words[-300:])]
    assert wrong == []


@pytest.mark.slow
def test_to_an_outsider_what_is_private_answers_as_what_does_not_exist(scene):
    wrong = []
    for row in TABLE:
        for headers in [{}] if row.scope or row.least == "anonymous" else [{}, {"HX-Request": "true"}]:
            answers = []
            for names in ({}, UNREAL):
                with scene.asking(row, "outsider", names=names, headers=headers) as response:
                    answers.append((response.status_code, _without_noise(response.words)))
            (status, real), (unreal_status, unreal) = answers
            if status >= 400 and row.least != "anonymous":
                wrong += (
                    [] if (status, real.replace("secret-", "unreal-")) == (unreal_status, unreal) else [(row, answers)]
                )
            if "{link}" in row.address:  # Whoever holds a sign-in link may know whose it is.
                continue
            if "secret-" not in row.address.format(**scene.names_for("outsider")) + str(_filled(row.body, scene.names)):
                wrong += [(row.address, found) for found in re.findall(r"secret-\w+", real)]
    assert wrong == []


def _without_noise(text):
    return re.sub(r'value="\w{64}"|\d+', "", text)  # CSRF tokens, and the ids that were asked for.


@pytest.mark.slow
def test_a_token_needs_its_routes_scope(scene):
    wrong = []
    for row in filter(lambda row: row.scope, TABLE):
        for scope in Scope.values[:-1]:
            with scene.asking(row, "admin", secret=scene.secrets[scope]) as response:
                enough = Scope.values.index(scope) >= Scope.values.index(row.scope)
                refused = response.status_code == 403 and f"scope {row.scope}" in response.words
                wrong += [] if (not is_refusal(response) if enough else refused) else [(row.method, row.address, scope)]
    assert wrong == []


@pytest.mark.slow
def test_query_counts_do_not_grow_with_rows(scene):
    world, admin, owner, counts = scene.world, scene.world.admin, scene.users["owner"], []
    webhooks.remove_webhook(admin, NAMES["webhook"])
    for n in range(3):
        team, cluster = teams.add_team(admin, f"team-{n}").name, caches.add_cluster(admin, f"cluster-{n}").name
        caches.add_cache(admin, cluster, cluster=cluster, root=str(world.folder / cluster), capacity="1GB")
        sources.add_source(admin, f"source-{n}", f"{world.folder}/{n}", via=cluster)
        tokens.create_token(
            admin, user=people.add_user(admin, f"service-{n}", NAMES["team"], "viewer", service=True)[0].username
        )
        s3_keys.create_key(admin, user=f"service-{n}")
        for name in (team, NAMES["team"]):
            people.add_user(admin, owner.username, name, "owner")
            teams.grant_cluster(admin, cluster, name)
            teams.set_source_grant(admin, f"source-{n}", name, granted=True)
        for dataset, experiment in ((NAMES["dataset"], NAMES["experiment"]), (f"{team}/data", f"{team}/plan")):
            ref = world.version({"a": b"%d" % n}, dataset, follow="1d")
            rules.add(admin, dataset, [cluster])
            cards.set_card(admin, dataset, "A card")
            experiments.bind(admin, experiment, {f"alias{n}": ref}, cluster)
            runs.start_run(admin, data={}, experiment=experiment, outputs={"a": dataset})
            for where in ("local", NAMES["cluster"]):
                pins.pin(admin, ref, cluster=where)
            world.work()
            evictions.start_evict(admin, ref, cluster="local", force=True)
            world.work()
        if n:
            counts.append(dict(_query_counts(scene)))
    assert min(counts[0].values()) > 0
    assert {key: (counts[0][key], count) for key, count in counts[1].items() if count > counts[0][key]} == {}


def _query_counts(scene):
    for row in TABLE:
        for role in ("owner", "admin") if row.method == "GET" and row.least != "anonymous" else ():
            with scene.asking(row, role) as response:
                yield (row.address, role), response.queries
