"""Nobody can stall the hub: slow clients and slow lakes delay no heartbeat, run start or health check."""

import random
import re
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.harness.browser import click, watched_page
from tests.harness.hub import Client, Hub, unique
from tests.harness.slow_clients import SlowClients, answered, is_closed, problem_of, status_of
from tests.harness.system import descendants, eventually, http, write_tree

LARGE = random.Random(1).randbytes(20 * 2**20)
DOWNLOAD = "/api/v1/versions/files/content/?ref=default/large&path=large"


def with_data(hub):
    hub.cli("push", "default/large", write_tree(hub.home.parent / "large", {"large": LARGE, "a.txt": b"some words"}))
    hub.api("PUT", "datasets/card/", {"dataset": "default/large", "text": "\x01" * 300_000})
    return hub


@pytest.fixture(scope="module")
def database(new_migrated_database):
    return new_migrated_database()


@pytest.fixture(scope="module")
def hub(scratch, database):
    """Its time-out is so long that only a test frees what a slow client holds."""
    env = {"WARMSET_DATABASE_URL": database, "WARMSET_WORKERS": "1", "WARMSET_CLIENT_TIMEOUT": "1h"}
    with Hub(scratch("bulk") / "home", env=env).shared() as running:
        yield with_data(running)


@pytest.fixture
def slow(hub):
    with SlowClients(hub.port) as clients:
        yield clients


def assert_serves_runs(hub):
    """Each request has a new connection, so that every web process gets some."""
    headers = {"Authorization": f"Bearer {hub.settings['WARMSET_TOKEN']}", "Connection": "close"}

    def ask(method, route, **options):
        reply = http(method, hub.url + route, headers=headers, timeout=30, retries=False, **options)
        assert reply.status < 300, reply.data
        return reply.json()

    for _ in range(6):
        run = ask("POST", "/api/v1/runs/", json={})["id"]
        assert ask("POST", f"/api/v1/runs/{run}/heartbeat/")["state"] == "running"
        assert ask("GET", "/healthz") == ask("GET", "/readyz") == {"status": "ok"}
        ask("POST", f"/api/v1/runs/{run}/finish/", json={})


def refusals(hub, reason):
    text = http("GET", f"{hub.url}/metrics", headers={"Authorization": f"Bearer {hub.settings['WARMSET_TOKEN']}"}).data
    return float(re.search(rf'^warmset_refused_requests_total{{reason="{reason}".*}} (.*)$', text.decode(), re.M)[1])


def state_of(hub, run):
    return hub.api("GET", f"runs/{run}/")["state"]


def in_lake(hub, lake, files):
    lake.put(files, "d/")
    hub.add_lake(lake.endpoint, lake.bucket)
    return hub.json("import", unique("default/far"), lake.url("d"))["ref"]


def test_slow_downloads_are_bounded_and_leave_room_for_runs_and_other_users(hub, slow):
    other, before = hub.add_person("default"), refusals(hub, "bulk_full")
    tokens = [hub.api("POST", "tokens/", {})["token"] for _ in range(6)]
    downloads = []
    for token in tokens * 10:  # A user's share does not grow with their tokens.
        downloads.append(slow.request("GET", DOWNLOAD, Client({**hub.settings, "WARMSET_TOKEN": token})))
    assert_serves_runs(hub)
    eventually(lambda: len(answered(downloads)) == len(downloads))
    refused = [connection for connection in downloads if status_of(connection) != 200]
    assert 8 <= len(downloads) - len(refused) <= 32
    for problem in map(problem_of, refused):
        assert (problem["status"], problem["code"]) == (503, "busy")
        assert int(problem["headers"]["Retry-After"]) > 0
    assert refusals(hub, "bulk_full") - before == pytest.approx(len(refused), abs=1)
    for _ in range(6):
        assert other.request("GET", DOWNLOAD.removeprefix("/api/v1/")).data == LARGE
    assert hub.api("GET", "versions/files/preview/?ref=default/large&path=a.txt")["text"] == "some words"
    slow.close()
    assert hub.request("GET", DOWNLOAD.removeprefix("/api/v1/")).data == LARGE


def stalled_clients(hub, slow):
    push = hub.api("POST", "pushes/", {"dataset": "default/pushed"})["id"]
    upload = f"/api/v1/pushes/{push}/contents/"
    return {
        "idle": slow.connect,
        "head": lambda: slow.connect(b"GET /healthz HTTP/1.1\r\nHost: loc"),
        "body": lambda: slow.request("POST", "/api/v1/runs/", hub, body=b"{", length=1000),
        "heartbeat": lambda: slow.request("POST", "/api/v1/runs/1/heartbeat/", hub, length=1000),
        "stranger's form": lambda: slow.request("POST", "/sign-in/", body=b"a=", length=1000),
        "stranger's upload": lambda: slow.request("POST", upload, length=2**24),
        "upload": lambda: slow.request("POST", upload, hub, body=b"0", length=2**24),
        "reply": lambda: slow.request("GET", "/api/v1/datasets/card/?dataset=default/large", hub),
        "static file": lambda: slow.request(
            "GET", "/static/drf_spectacular_sidecar/swagger-ui-dist/swagger-ui-bundle.js"
        ),
        "download": lambda: slow.request("GET", DOWNLOAD, hub),
    }


@pytest.mark.parametrize(
    "kind",
    ["idle", "head", "body", "heartbeat", "stranger's form", "stranger's upload", "upload", "reply", "static file"],
)
def test_hundreds_of_stalled_clients_hold_up_no_run(hub, slow, kind):
    connect = stalled_clients(hub, slow)[kind]
    for _ in range(300):
        connect()
    assert_serves_runs(hub)


def test_unread_replies_are_dropped_before_they_fill_the_memory(hub, slow):
    before, connect = refusals(hub, "overloaded"), stalled_clients(hub, slow)["reply"]
    connections = [connect() for _ in range(400)]  # 1.8 MB each
    eventually(lambda: len(answered(connections)) == len(connections))
    eventually(lambda: sum(map(is_closed, connections)) >= 100)
    assert refusals(hub, "overloaded") > before


def test_a_slow_lake_holds_up_no_run_and_takes_few_database_connections(hub, slow, lake, database):
    ref, other = in_lake(hub, lake, {"a.txt": b"far"}), hub.add_person("default")
    arrived, release = lake.hold(lambda read: True)
    try:
        for route in ("content", "preview", "picture") * 30:
            slow.request("GET", f"/api/v1/versions/files/{route}/?ref={ref}&path=a.txt", hub)
        assert arrived.wait(60)
        assert_serves_runs(hub)
        assert other.paths(ref) == ["a.txt"]
        with psycopg.connect(database) as connection:
            query = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"
            assert connection.execute(query).fetchone()[0] <= 17 * len(web_processes(hub))
    finally:
        release.set()


def test_every_kind_of_stalled_client_times_out(tmp_path):
    env = {"WARMSET_CLIENT_TIMEOUT": "2s", "WARMSET_WORKERS": "1"}
    with Hub(tmp_path / "home", env=env) as hub, SlowClients(hub.port) as slow:
        connections = {kind: connect() for kind, connect in stalled_clients(with_data(hub), slow).items()}

        def trickle():
            for kind in ("head", "upload"):
                if not is_closed(connections[kind]):
                    connections[kind].send(b"a", socket.MSG_NOSIGNAL)
            return all(map(is_closed, connections.values()))

        eventually(trickle, "the hub to hang up")
        assert refusals(hub, "client_stalled") >= 6
    assert "Traceback" not in hub.log.read_text()


def test_a_body_past_its_routes_limit_is_refused_before_it_is_sent(hub, slow):
    for route, length in (("/sign-in/", 5 * 2**20), ("/api/v1/pushes/1/contents/", 2**30)):
        problem = problem_of(slow.request("POST", route, hub, length=length))
        assert (problem["status"], problem["code"]) == (413, "too_large")
    assert problem_of(slow.request("POST", "/api/v1/pushes/1/contents/", length=2**24))["status"] == 401


def test_what_never_reaches_a_view_gets_a_problem_document(slow):
    start = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n"
    for head, status in (
        (b"not HTTP", 400),
        (start + b"Content-Type: a/b; charset*=unknown''%ff", 400),
        (start + b"Long: " + b"a" * 9000, 431),
    ):
        assert problem_of(slow.connect(head + b"\r\n\r\n"))["status"] == status


def test_one_users_many_parallel_transfers_take_turns_without_a_refusal(hub):
    def read(start):
        request = {"ref": "default/large", "rows": [1], "start": start, "stop": start + 2**20}
        return hub.request("POST", "versions/files/contents/", request).data == LARGE[start : start + 2**20]

    with ThreadPoolExecutor(64) as pool:
        assert all(pool.map(read, range(0, 256_000, 1000)))


def fill_share(hub, slow):
    """Takes all of the administrator's transfers, in every web process."""
    downloads, share = [], 8 * len(web_processes(hub))
    for _ in range(20):
        downloads.extend(slow.request("GET", DOWNLOAD, hub) for _ in range(40))
        eventually(lambda: len(answered(downloads)) == len(downloads))
        if sum(status_of(connection) == 200 for connection in downloads) == share:
            return
    pytest.fail(f"the hub does not take exactly {share} downloads")


def test_a_push_waits_until_there_is_room(hub, slow, tmp_path):
    fill_share(hub, slow)
    before = refusals(hub, "bulk_full")
    push = hub.fork("push", "default/patient", write_tree(tmp_path, {"a": LARGE[::-1]}))
    eventually(lambda: refusals(hub, "bulk_full") > before)
    slow.close()
    assert (push.wait(120), hub.paths("default/patient")) == (0, ["a"])


def test_a_push_that_waits_for_room_can_be_interrupted(hub, slow, tmp_path):
    fill_share(hub, slow)
    folder = write_tree(tmp_path, {"a": b"never sent"})
    # A test run that a script started in the background ignores SIGINT, and so would its children.
    push = hub.spawn(
        "push", "default/impatient", folder, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )
    assert "the hub is busy" in push.stderr.readline()
    push.send_signal(signal.SIGINT)
    assert push.wait(60) != 0


def test_pages_previews_pictures_and_uploads_ask_again_when_refused(hub, browser, tmp_path):
    (picture := tmp_path / "a").mkdir()
    Image.new("L", (2, 2)).save(picture / "a.png")
    hub.cli("push", "default/pictures", picture)
    refused = []

    def refuse_twice(route):
        if refused.count(route.request.url) == 2 or route.request.is_navigation_request():
            return route.continue_()
        refused.append(route.request.url)
        return route.fulfill(status=503, headers={"Retry-After": "1"}, json={"code": "busy", "detail": "Busy."})

    with watched_page(browser, hub.url) as page:
        page.goto(hub.link_for("admin"))
        # Not the new dataset's picture: its page opens after the upload, and may ask for it before the test ends.
        page.route(re.compile(r"/pictures/v1/(file|picture)/\?|/uploads/\d+/\d+/"), refuse_twice)
        page.goto("/datasets/default/pictures/v1/file/?path=a.png")
        expect(page.locator("img.picture")).to_have_js_property("naturalWidth", 2)
        expect(page.locator("#offline")).to_be_hidden()
        page.goto("/datasets/upload/?team=default&name=uploaded")
        page.locator("[type=file]").first.set_input_files(picture / "a.png")
        click(page, "Upload", "button")
        page.wait_for_url("**/datasets/default/uploaded/**")
    assert (len(refused), hub.paths("default/uploaded")) == (6, ["a.png"])


def test_a_refused_page_says_so_and_loads_itself_again(hub, browser, slow):
    with watched_page(browser, hub.url) as page:
        page.goto(hub.link_for("admin"))
        fill_share(hub, slow)
        assert page.goto("/datasets/default/large/v1/content/?path=a.txt").status == 503
        expect(page.get_by_role("heading")).to_have_text("The hub is busy")
        with page.expect_download() as download:
            slow.close()
        assert download.value.path().read_bytes() == b"some words"


def web_processes(hub):
    web = hub.pids("workers web")
    return [pid for pid in web if not descendants(pid).keys() & web]


def start_runs(hub, database, count):
    """Their leases of 4 s begin once all have started, however long that takes."""
    hub.warm("default/large")
    runs = [hub.api("POST", "runs/", {"data": {"a": "default/large"}})["id"] for _ in range(count)]
    with psycopg.connect(database) as connection:
        shorten = "UPDATE hub_run SET lease_seconds = 4, expires_at = now() + interval '4 s' WHERE id = ANY(%s)"
        connection.execute(shorten, [runs])
    return runs


def outlast_a_lease(hub):
    """Returns after 9 s on the hub's own clock."""
    clock = hub.api("POST", "tokens/", {"expires": "9s"})["token"]
    eventually(lambda: hub.request("GET", "me/", headers={"Authorization": f"Bearer {clock}"}).status == 401)


def test_no_lease_runs_out_while_heartbeats_wait_for_the_database(hub, slow, database):
    """Some wait for the locked table, and the rest for the threads that those hold."""
    runs = start_runs(hub, database, 16)
    with psycopg.connect(database) as connection:
        connection.execute("LOCK TABLE hub_placement IN EXCLUSIVE MODE")
        beats = [slow.request("POST", f"/api/v1/runs/{run}/heartbeat/", hub) for run in runs]
        outlast_a_lease(hub)
        assert answered(beats) == []
        assert http("GET", f"{hub.url}/healthz").status == 200
        assert {state_of(hub, run) for run in runs} == {"running"}
    assert {status_of(beat) for beat in beats} == {200}
    assert {state_of(hub, run) for run in runs} == {"running"}
    eventually(lambda: {state_of(hub, run) for run in runs} == {"lost"}, "silent runs to lose their leases")


def test_no_lease_runs_out_while_a_web_process_hangs(hub, database):
    """Its clients' heartbeats lie unread, while the other processes see nothing wrong."""
    (run,), frozen = start_runs(hub, database, 1), web_processes(hub)[:1]
    with psycopg.connect(database, autocommit=True) as connection:
        noted = "SELECT 1 FROM hub_schedule WHERE name LIKE %s AND ran_at > now() - interval '1 minute'"
        eventually(lambda: connection.execute(noted, [f"web:%:{frozen[0]}"]).fetchone(), "it to note its progress")
    hub.api("POST", f"runs/{run}/heartbeat/")
    hub.signal(frozen, signal.SIGSTOP)
    try:
        outlast_a_lease(hub)
        assert state_of(hub, run) == "running"
    finally:
        hub.signal(frozen, signal.SIGKILL)
    eventually(lambda: state_of(hub, run) == "lost", "a silent run to lose its lease")
