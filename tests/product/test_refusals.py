"""When a service is the reason for a failure, the error says so: in an import, in a fill and in a test."""

import json
import time

import pytest

from caching.sources.congestion import RANGE_BYTES
from tests.harness import places
from tests.harness.clouds import ACCOUNT, rsa_key
from tests.harness.hub import unique
from tests.harness.scripted import Scripted, file_reply
from tests.harness.system import eventually, read_tree

PAGE = b"<!DOCTYPE html>\n<html><body>Sign in</body></html>"


@pytest.fixture
def models(request):
    with places.hugging_face(request) as place:
        yield place


def everywhere(hub, cluster, source, name, url):
    """Return the errors of an import, a fill and a test, each on one line."""
    errors = [
        hub.fails("import", name, url),
        cluster.fails("warm", name, "--wait"),
        hub.fails("source", "test", source),
    ]
    return [" ".join(error.split()) for error in errors]


@pytest.mark.parametrize(
    ("refusal", "cause"),
    [
        ((403, "RequestTimeTooSkewed"), "This worker's clock is"),
        ((403, "AccessDenied", "Not authorized to perform: kms:Decrypt"), "Not authorized to perform: kms:Decrypt"),
        ((403, "AllAccessDisabled"), "account is disabled"),
        ((403, "AccessDenied", "Access Denied"), "--requester-pays"),
    ],
)
def test_a_buckets_reason_is_passed_on(hub, cluster, lake, name, refusal, cause):
    source = hub.add_lake(lake.endpoint, lake.bucket)
    lake.put({"a": name.encode()})
    hub.cli("import", name, lake.url())
    lake.on_list, lake.on_read = lambda page: refusal, lambda read: setattr(read, "refuse", refusal)
    for error in everywhere(hub, cluster, source, name, lake.url()):
        assert (cause in error, "--credentials" in error, "its keys" in error) == (True, False, False), error


def test_a_requester_pays_bucket(hub, cluster, lake, name):
    source, lake.requester_pays = hub.add_lake(lake.endpoint, lake.bucket), True
    lake.put(files := {"a": name.encode(), "odd\tkey": b"read with boto3"})
    hub.cli(*hub.fails("import", name, lake.url()).split("accept the charges: warmset ")[1].split())
    hub.cli("source", "set", source, "--bandwidth", "none")
    assert read_tree(cluster.warm(hub.json("import", name, lake.url())["ref"])["path"]) == files
    assert [len(lake.reads_of(key)) for key in files] == [1, 1]
    assert hub.api("POST", "versions/files/links/", {"ref": name, "rows": [0]})["links"][0]["url"] is None
    assert "with keys can pay" in hub.fails("source", "set", source, "--credentials", "anonymous")


def test_a_test_of_a_bucket_says_what_to_change(hub, lake):
    def through_a_careless_proxy(read):
        read.ignore_range = read.ignore_if_match = True

    source, lake.on_read = hub.add_lake(lake.endpoint, lake.bucket), through_a_careless_proxy
    assert "holds no files" in hub.cli("source", "test", source).stdout
    lake.put({"empty": b"", "full": b"alpha"})
    found = {
        check["subject"]: check["detail"] for check in hub.json("source", "test", source)["checks"] if not check["ok"]
    }
    assert "Range header" in found["ranged reads"]
    assert "If-Match is ignored" in found["conditional reads"]
    assert "allow s3:ListBucketVersions" in found["object versions"]
    assert "not under source" in hub.fails("source", "test", source, "s3://another")


@pytest.mark.parametrize(
    ("code", "skew", "cause"),
    [
        ("AuthenticationFailed", 3 * 3600, "clock is 3 h behind the service's"),
        ("AuthenticationFailed", 0, "has keys that were refused"),
        ("AuthorizationFailure", 0, "firewall"),
        ("AuthorizationPermissionMismatch", 0, "Storage Blob Data Reader"),
    ],
)
def test_azures_reason_is_passed_on(request, hub, cluster, name, code, skew, cause):
    with places.azure(request) as place:
        place.put({"a": name.encode()})
    source = place.register(hub)
    hub.cli("import", name, place.url)
    with Scripted(lambda request: (403, {"x-ms-error-code": code}, b"")) as server:
        server.clock = lambda: time.time() + skew + 30
        hub.cli("source", "set", source, "--endpoint", f"{server.url}/account")
        assert all(cause in error for error in everywhere(hub, cluster, source, name, place.url))


def test_an_abfss_address_means_one_account(request, hub, cluster, name):
    with places.azure(request) as place:
        place.put({"d/a": name.encode()})
    url = f"abfss://{place.url[5:]}@{ACCOUNT}.dfs.core.windows.net"
    hub.cli("source", "add", unique("lake"), url, env=place.keys)
    assert read_tree(cluster.warm(hub.json("import", name, f"{url}/d")["ref"])["path"]) == {"a": name.encode()}
    assert "in account other" in hub.fails("import", name, f"{url.replace(ACCOUNT, 'other')}/d")


def test_googles_compressed_objects_and_charges(hub, cluster, name, tmp_path):
    def answer(request):
        if request.path == "/token":
            return 200, {}, b'{"access_token": "granted", "expires_in": 3600}'
        if request.query.get("userProject") != "payer":
            return 400, {}, b'{"error": {"message": "Bucket is a requester pays bucket but no user project provided."}}'
        item = {"name": "train.csv", "size": "4", "generation": "1", "contentEncoding": "gzip"}
        if request.path.endswith("/o"):
            return 200, {}, json.dumps({"items": [item]}).encode()
        return file_reply(request, b"\x1f\x8b..", {"x-goog-generation": "1", "Content-Encoding": "gzip"})

    with Scripted(answer) as server:
        key = {"type": "service_account", "client_email": "reader@example.com", "project_id": "payer"}
        key |= {"private_key": rsa_key(), "token_uri": f"{server.url}/token"}
        (tmp_path / "application_default_credentials.json").write_text(json.dumps(key))
        env, url = {"CLOUDSDK_CONFIG": tmp_path, "STORAGE_EMULATOR_HOST": server.url}, f"gs://{unique('bucket')}"
        assert "Using the login in" in hub.cli("source", "add", unique("google"), url, env=env).stderr
        hub.cli(*hub.fails("import", name, url).split("run: warmset ")[1].split())
        assert "Content-Encoding. Decompress on reading:\n  train.csv" in hub.cli("import", name, url).stderr
        assert read_tree(cluster.warm(name)["path"]) == {"train.csv": b"\x1f\x8b.."}


@pytest.mark.parametrize("status", [401, 403])
def test_a_gated_repository(hub, cluster, models, name, status):
    models.put({"weights": name.encode() * 100})
    source, plain = models.register(hub), models.server.answer
    hub.cli("import", name, models.url)
    models.server.answer = lambda request: (
        (status, {"X-Error-Code": "GatedRepo"}, b"") if "/resolve/" in request.path else plain(request)
    )
    for error in (
        cluster.fails("warm", name, "--wait"),
        hub.fails("import", name, models.url, "--copy"),
        hub.fails("source", "test", source),
    ):
        assert f"Accept its terms at {models.server.url}/{models.url[5:]} " in error


def test_a_large_file_is_resolved_once_with_no_range_and_again_when_its_link_ends(hub, cluster, models, name):
    models.put(files := {"large": (name.encode() * RANGE_BYTES)[: 12 * RANGE_BYTES]})
    models.register(hub)
    hub.cli("import", name, models.url)

    def resolves():
        return [request.headers.get("Range") for request in models.server.requests if "/resolve/" in request.path]

    assert (read_tree(cluster.warm(name)["path"]), resolves()) == (files, [None])
    cluster.json("evict", name, "--force")
    models.server.requests.clear()
    models.server.signature = "newer"
    assert (read_tree(cluster.warm(name)["path"]), resolves()) == (files, [None])


def test_a_wait_for_a_rate_limit_shows_in_the_progress(hub, cluster, models, name):
    models.put({"a": name.encode()})
    source, plain = models.register(hub), models.server.answer
    ref = hub.json("import", name, models.url)["ref"]
    models.server.answer = lambda request: (429, {"RateLimit": '"resolvers";r=0;t=5'}, b"")
    cluster.ask(ref)
    note = eventually(lambda: cluster.rows()[ref]["progress"]["waiting_for"])
    models.server.answer = plain
    assert note == f"Source {source} limits the rate of requests. Waiting 5 s, as it asks."
    assert cluster.warm(ref)["state"] == "ready"


def test_addresses_that_give_pages_or_errors_are_named_and_can_be_skipped(hub, cluster, name, tmp_path):
    def answer(request):
        html = {"Content-Type": "text/html; charset=utf-8", "ETag": '"1"'}
        return {
            "/d/moved.jpg": (302, {"Location": "/login?next=hush"}, b""),
            "/d/moved.html": (302, {"Location": "/login"}, b""),
            "/login": (200, html, PAGE),
            "/d/soft.jpg": (200, html, PAGE),
            "/d/about.html": (200, html, PAGE),
            "/d/mistyped.jpg": (200, html, b"\xff\xd8"),
            "/d/broken.jpg": (500, {}, b""),
        }[request.path]

    good = {"about.html": PAGE, "mistyped.jpg": b"\xff\xd8"}
    (listed := tmp_path / "list").write_text("\n".join(["broken.jpg", "moved.jpg", "moved.html", "soft.jpg", *good]))
    with Scripted(answer) as server:
        hub.cli("source", "add", source := unique("web"), server.url)
        made = hub.json("import", name, f"{server.url}/d", "--list", listed, "--skip-invalid")
        assert read_tree(cluster.warm(name)["path"]) == good
        assert "redirects to a web page" in hub.fails("import", name, f"{server.url}/d/moved.jpg")
        assert "redirects to a web page" in hub.fails("source", "test", source, f"{server.url}/d/moved.jpg")
        # If nothing answers, the server is down, and skipping would make a version of nothing.
        assert "broken.jpg: Source" in hub.fails("import", name, f"{server.url}/d/broken.jpg", "--skip-invalid")
    assert [line.partition(". ")[0] for line in made["skipped_paths"]] == [
        "broken.jpg: it answers 500 Internal Server Error",
        f"moved.html: it redirects to a web page, {server.url}/login",
        f"moved.jpg: it redirects to a web page, {server.url}/login",
        "soft.jpg: the server sends a web page in its place",
    ]


def test_a_table_of_addresses_with_names(hub, cluster, name, tmp_path):
    with Scripted(lambda request: file_reply(request, request.query["id"].encode(), {"ETag": '"1"'})) as server:
        hub.cli("source", "add", unique("web"), server.url)
        rows = f'caption,image_url,key\n"A cat,\nasleep",{server.url}/get?id=1,cats/a.jpg\n'
        rows += f"A dog,{server.url}/get?id=2,b.jpg\n"
        (tmp_path / "list.csv").write_text(rows)
        command = ["import", name, server.url, "--list", tmp_path / "list.csv"]
        assert "--name-column" in hub.fails(*command)
        assert "column image_url" in hub.cli(*command, "--name-column", "key").stderr
        assert read_tree(cluster.warm(name)["path"]) == {"cats/a.jpg": b"1", "b.jpg": b"2"}
