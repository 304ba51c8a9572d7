import pytest


@pytest.mark.parametrize(
    ("method", "route", "body", "status", "code"),
    [
        ("POST", "runs/", b"{", 400, "parse_error"),
        ("POST", "runs/", b"\xff\xfe\xfd", 400, "parse_error"),
        ("POST", "runs/", [], 400, "invalid_request"),
        ("POST", "runs/", b"null", 400, "invalid_request"),
        ("POST", "runs/", {"datasets": {}}, 400, "invalid_request"),
        ("POST", "runs/", {"data": ["a"]}, 400, "invalid_request"),
        ("POST", "runs/", {"params": {"a\0": "b"}}, 400, "invalid_request"),
        ("POST", "runs/", {"key": "\ud800"}, 400, "invalid_request"),
        ("POST", "runs/", {"cluster": "local", "lease": "99999999999w"}, 400, "invalid_duration"),
        ("POST", "runs/", b"[" * 33 + b"]" * 33, 400, "too_deep"),
        ("POST", "runs/", b"[" * 100_000, 400, "too_deep"),
        ("POST", "runs/", {"key": "x" * 2**21}, 413, "too_large"),
        ("GET", "datasets/?q=" + "x" * 9000, None, 414, "too_large"),
        ("PUT", "datasets/card/", {"dataset": "default/x", "text": "x" * (2**20 + 1)}, 413, "too_large"),
        ("POST", "runs", {}, 404, "not_found"),
        ("GET", "runs/99999999999999999999999/", None, 404, "not_found"),
        ("DELETE", "runs/1/", None, 405, "method_not_allowed"),
        ("GET", "datasets/?limit=1001", None, 400, "invalid_request"),
        ("GET", "versions/files/?ref=a/b%00", None, 400, "invalid_request"),
        ("GET", "versions/files/?ref=a/b@sha256:12", None, 400, "invalid_ref"),
        ("POST", "imports/", {"dataset": "default/x", "url": "ftp://host"}, 400, "invalid_url"),
        ("POST", "sources/", {"name": "../x", "url": "/data"}, 400, "invalid_name"),
        ("POST", "sources/", {"name": "no-keys", "url": "s3://bucket"}, 400, "keys_needed"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_requests_get_problem_documents(any_hub, method, route, body, status, code):
    response = any_hub.request(method, route, body)
    problem = response.json()
    assert (response.status, problem["status"], problem["code"]) == (status, status, code)
    assert response.headers["Content-Type"] == "application/problem+json"
    assert problem["title"]
    assert problem["detail"]


def test_a_body_is_json_whatever_curl_calls_it(hub):
    headers = {"Content-Type": "application/x-www-form-urlencoded", "Accept": "text/html"}
    assert hub.api("POST", "runs/", {"cluster": "local"}, 201, headers)["data"] == {}
