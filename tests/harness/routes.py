"""Every route and page, with who may use it.

A row is: the method and address, the least role that gets through, and for a change what it sends. An API row also
has the least token scope. Names in braces are the world's, which belong to a team that the outsider is not in.
"""

import hashlib
from typing import Any, NamedTuple

ROLES = ["anonymous", "outsider", "viewer", "member", "owner", "admin"]


class Row(NamedTuple):
    method: str
    address: str
    least: str
    scope: str | None
    body: Any
    logged: bool  # Whether it must leave an entry in the audit log.


def api(request, least, scope, body=None, logged=None):
    method, address = request.split()
    return Row(method, f"/api/v1/{address}", least, scope, body, method != "GET" if logged is None else logged)


def page(address, least):
    return Row("GET", address, least, None, None, False)


def post(address, least, body=None, logged=True):
    return Row("POST", address, least, None, body or {}, logged)


def dialog(address, least, body=None, logged=True, opens_for=None):
    return [page(address, opens_for or least), post(address, least, body, logged)]


_SHA = hashlib.sha256(b"x").hexdigest()
_READY, _PINNED, _QUEUED = ({"ref": f"{{dataset}}@v{n}", "cache": "{cache}"} for n in (1, 2, 3))
_FILE = "ref={dataset}@v1&path=a.png"
_NEW = {"team": "{team}", "name": "new"}
_POLICY = {"capacity": "1GB", "stale_after": "1d", "high_watermark": "90", "low_watermark": "80", "grace": "auto"}

API = [
    api("GET schema/", "anonymous", None),
    api("GET docs/", "anonymous", None),
    api("GET me/", "outsider", "read"),
    api("GET teams/", "outsider", "read"),
    api("POST teams/", "admin", "admin", {"name": "new"}),
    api("PATCH teams/{team}/", "admin", "admin", {"sso_groups": {"staff": "viewer"}}),
    api("DELETE teams/{team}/members/{person}/", "owner", "admin"),
    api("GET users/", "outsider", "read"),
    api("POST users/", "owner", "admin", {"username": "new", "team": "{team}"}),
    api("PATCH users/{person}/", "admin", "admin", {"is_admin": True}),
    api("DELETE users/{person}/", "admin", "admin"),
    api("POST users/{person}/invitation/", "admin", "admin"),
    api("GET tokens/", "outsider", "read"),
    api("POST tokens/", "outsider", "admin", {}),
    api("POST tokens/", "owner", "admin", {"user": "{service}"}),
    api("POST tokens/", "admin", "admin", {"user": "{person}"}),
    api("DELETE tokens/{token}/", "owner", "admin"),
    api("GET audit/", "outsider", "read"),
    api("GET audit/export/", "outsider", "read"),
    api("GET sources/", "outsider", "read"),
    api("POST sources/", "admin", "admin", {"name": "new", "url": "{folder}"}),
    api("PATCH sources/{source}/", "admin", "admin", {}),
    api("POST sources/{source}/test/", "admin", "admin", logged=False),
    api("POST sources/{source}/grants/", "admin", "admin", {"team": "{team}"}),
    api("DELETE sources/{source}/grants/{team}/", "admin", "admin"),
    api("PATCH sources/{bucket}/caches/{cache}/", "admin", "admin", {"credentials": "anonymous"}),
    api("DELETE sources/{bucket}/caches/{cache}/", "admin", "admin"),
    api("GET datasets/", "outsider", "read"),
    api("GET datasets/?cluster={cluster}", "viewer", "read"),
    api("POST datasets/", "member", "write", {"dataset": "{team}/new"}),
    api("GET datasets/card/?dataset={dataset}", "viewer", "read"),
    api("PUT datasets/card/", "member", "write", {"dataset": "{dataset}", "text": "A"}),
    api("GET datasets/users/?dataset={dataset}", "viewer", "read"),
    api("GET datasets/share/?dataset={dataset}", "viewer", "read"),
    api("POST datasets/share/", "owner", "admin", {"dataset": "{dataset}", "audience": "everyone"}),
    api("POST datasets/unshare/", "owner", "admin", {"dataset": "{dataset}"}),
    api("POST datasets/delete/", "owner", "write", {"dataset": "{spare}"}),
    api("GET versions/?dataset={dataset}", "viewer", "read"),
    api("GET versions/resolve/?ref={dataset}", "viewer", "read"),
    api("GET versions/files/?ref={dataset}", "viewer", "read"),
    api(f"GET versions/files/preview/?{_FILE}", "viewer", "read"),
    api(f"GET versions/files/picture/?{_FILE}", "viewer", "read"),
    api(f"GET versions/files/content/?{_FILE}", "viewer", "read"),
    api("POST versions/files/links/", "viewer", "read", {"ref": "{dataset}", "rows": [0]}, logged=False),
    api("POST versions/files/contents/", "viewer", "read", {"ref": "{dataset}@v1", "rows": [0]}, logged=False),
    api("GET versions/reading/?ref={dataset}", "viewer", "read"),
    api("GET versions/index/?ref={dataset}", "viewer", "read"),
    api("GET versions/folder/?ref={dataset}", "viewer", "read"),
    api("GET versions/types/?ref={dataset}", "viewer", "read"),
    api("GET versions/diff/?old={dataset}@v1&new={dataset}", "viewer", "read"),
    api("POST versions/tags/", "member", "write", {"ref": "{dataset}", "tag": "new"}),
    api("POST versions/keep/", "member", "write", {"ref": "{dataset}"}),
    api("POST versions/delete/", "owner", "write", {"ref": "{spare}"}),
    api("POST imports/", "member", "write", {"dataset": "{dataset}", "url": "{folder}"}),
    api("POST pushes/", "member", "write", {"dataset": "{dataset}"}, logged=False),
    api("PUT pushes/{push}/pages/0/", "member", "write", {}, logged=False),
    api("POST pushes/{push}/contents/", "member", "write", f"{_SHA} 1\nx".encode(), logged=False),
    api(f"PUT pushes/{{push}}/contents/{_SHA}/0/", "member", "write", b"x", logged=False),
    api("POST pushes/{push}/commit/", "member", "write", {"pages": 0}),
    api("GET jobs/", "outsider", "read"),
    api("GET jobs/{job}/", "viewer", "read"),
    api("GET clusters/", "outsider", "read"),
    api("POST clusters/", "admin", "admin", {"name": "new"}),
    api("POST clusters/{cluster}/grants/", "admin", "admin", {"team": "{team}", "nodes": ["10.0.0.0/8"]}),
    api("DELETE clusters/{cluster}/grants/{team}/", "admin", "admin"),
    api("GET caches/", "outsider", "read"),
    api(
        "POST caches/", "admin", "admin", {"name": "new", "cluster": "{cluster}", "root": "{folder}", "capacity": "1GB"}
    ),
    api("GET caches/{cache}/", "viewer", "read"),
    api("PATCH caches/{cache}/", "admin", "admin", {"capacity": "2GB"}),
    api("DELETE caches/{cache}/?force=true", "admin", "admin"),
    api("POST caches/{cache}/check/", "admin", "admin", logged=False),
    api("POST caches/{cache}/prune/", "admin", "admin", {}),
    api("GET caches/{cache}/evictions/", "viewer", "read"),
    api("GET caches/local/evictions/", "outsider", "read"),
    api("GET caches/{cache}/quotas/", "viewer", "read"),
    api("GET caches/local/quotas/", "outsider", "read"),
    api("POST caches/{cache}/quotas/", "admin", "admin", {"team": "{team}", "size": "1GB"}),
    api("GET caches/{cache}/space/", "viewer", "read"),
    api("GET caches/local/space/", "outsider", "read"),
    api("GET caches/{cache}/routes/", "admin", "read"),
    api("PUT caches/{cache}/routes/local/", "admin", "admin", {}),
    api("DELETE caches/{cache}/routes/local/", "admin", "admin"),
    api("POST placements/replicas/", "member", "run", {"ref": "{dataset}", "cluster": "{cluster}", "copies": 1}),
    Row("GET", "/metrics", "outsider", "read", None, False),
    api("GET placements/", "outsider", "read"),
    api("GET placements/?cache={cache}", "viewer", "read"),
    api("POST placements/", "member", "run", _READY),
    api("POST placements/path/", "viewer", "run", _READY, logged=False),
    api("POST placements/preview/", "viewer", "run", _READY, logged=False),
    api("POST placements/cancel/", "member", "write", _QUEUED),
    api("POST placements/pin/", "member", "write", _READY),
    api("POST placements/unpin/", "member", "write", _PINNED),
    api("POST placements/evict/", "member", "write", _READY),
    api("POST placements/evict/", "owner", "write", {**_PINNED, "force": True}),
    api("POST placements/verify/", "member", "write", _READY),
    api("GET placements/{placement}/", "viewer", "read"),
    api("GET experiments/", "outsider", "read"),
    api("POST experiments/", "member", "write", {"name": "{experiment}", "data": {"b": "{dataset}"}}),
    api("POST experiments/clone/", "member", "write", {"experiment": "{experiment}", "name": "{team}/new"}),
    api("POST experiments/unbind/", "member", "write", {"name": "{experiment}", "alias": "train"}),
    api("GET runs/", "outsider", "read"),
    api("GET runs/?dataset={dataset}", "viewer", "read"),
    api("POST runs/", "viewer", "run", {"experiment": "{experiment}"}),
    api("GET runs/{run}/", "viewer", "read"),
    api("POST runs/{run}/heartbeat/", "admin", "run", logged=False),
    api("POST runs/{own_run}/heartbeat/", "viewer", "run", logged=False),
    api("POST runs/{run}/wants/", "admin", "run", {"alias": "train", "rows": [0]}, logged=False),
    api("POST runs/{own_run}/wants/", "viewer", "run", {"alias": "train", "rows": [0]}, logged=False),
    api("POST runs/{run}/finish/", "admin", "run", {}),
    api("POST runs/{own_run}/finish/", "viewer", "run", {}),
    api("GET usage/", "outsider", "read"),
    api("GET usage/?team={team}", "viewer", "read"),
    api("GET webhooks/", "admin", "read"),
    api("POST webhooks/", "admin", "admin", {"name": "new", "url": "http://127.0.0.1:1/"}),
    api("DELETE webhooks/{webhook}/", "admin", "admin"),
]

_DATASET, _VERSION = "/datasets/{dataset}/", "/datasets/{dataset}/v1/"
PAGES = [
    page("/healthz", "anonymous"),
    page("/readyz", "anonymous"),
    page("/sign-in/", "anonymous"),
    post("/sign-in/", "anonymous", {"username": "{person}", "password": "correct horse battery"}),
    page("/sign-in/{link}/", "anonymous"),
    page("/sso/", "anonymous"),
    page("/sso/callback/", "anonymous"),
    post("/sign-out/", "anonymous", logged=False),
    page("/", "outsider"),
    page("/datasets/", "outsider"),
    page("/datasets/?cluster={cluster}", "viewer"),
    *dialog("/datasets/new/", "member", _NEW, opens_for="writers"),
    *dialog("/datasets/import/", "member", {**_NEW, "url": "{folder}"}, opens_for="writers"),
    *dialog("/datasets/upload/", "member", _NEW, logged=False, opens_for="writers"),
    Row("PUT", "/uploads/{push}/0/", "member", None, b'[["a", 1]]\nx', False),
    post("/uploads/{push}/?pages=0", "member"),
    *(page(_DATASET + tab, "viewer") for tab in ("", "usage/", "files/?version=1", "versions/", "compare/", "access/")),
    *dialog(_DATASET + "card/", "member", {"text": "A", "revision": "1"}),
    *dialog(_DATASET + "share/", "owner", {"audience": "everyone"}),
    *dialog(_DATASET + "unshare/", "owner"),
    *dialog("/datasets/{spare}/delete/", "owner", {"confirm": "{spare}"}),
    *(page(f"{_VERSION}{view}?path=a.png", "viewer") for view in ("", "file/", "picture/", "content/")),
    *dialog(_VERSION + "tag/", "member", {"tag": "new"}),
    *dialog(_VERSION + "subset/", "member", {**_NEW, "sample": "1%"}),
    *dialog(_VERSION + "keep/", "member"),
    *dialog("/datasets/{spare}/v1/delete/", "owner"),
    page("/placements/", "outsider"),
    page("/placements/?state=all", "outsider"),
    page("/placements/?cluster={cluster}", "viewer"),
    *dialog("/placements/warm/?ref={dataset}", "member", {"cluster": "{cluster}"}),
    post("/placements/preview/?ref={dataset}", "viewer", {"cluster": "{cluster}"}, logged=False),
    *dialog("/placements/pin/?ref={dataset}@v1&cache={cache}", "member"),
    *dialog("/placements/unpin/?ref={dataset}@v2&cache={cache}", "member"),
    *dialog("/placements/cancel/?ref={dataset}@v3&cache={cache}", "member"),
    *dialog("/placements/evict/?ref={dataset}@v1&cache={cache}", "member"),
    *dialog("/placements/verify/?ref={dataset}@v1&cache={cache}", "member"),
    page("/caches/", "outsider"),
    *(page(f"/caches/{{cache}}/{view}", "viewer") for view in ("", "evictions/", "evictions/?csv")),
    *(page(f"/caches/local/{view}", "outsider") for view in ("", "evictions/", "evictions/?csv")),
    *dialog("/caches/{cache}/policy/", "admin", {**_POLICY, "last_copy": "hold"}, logged=False),
    *dialog("/caches/{cache}/export/", "admin", {"trusted": "on"}),
    *dialog("/caches/{cache}/quota/", "admin", {"team": "{team}", "size": "1GB"}),
    *dialog("/caches/{cache}/check/", "admin", logged=False),
    *dialog("/caches/{cache}/remove/", "admin", {"force": "on"}),
    page("/experiments/", "outsider"),
    *dialog(
        "/experiments/new/",
        "member",
        {**_NEW, "ref": "{dataset}", "alias": "a", "cluster": "{cluster}"},
        opens_for="writers",
    ),
    page("/experiments/{experiment}/", "viewer"),
    *dialog("/experiments/{experiment}/bind/", "member", {"ref": "{dataset}", "alias": "a", "cluster": "{cluster}"}),
    *dialog("/experiments/{experiment}/unbind/?alias=train", "member"),
    *dialog("/experiments/{experiment}/clone/", "member", {**_NEW, "ref_train": "{dataset}", "cluster": "{cluster}"}),
    page("/runs/", "outsider"),
    page("/runs/?csv", "outsider"),
    page("/runs/?experiment={experiment}", "viewer"),
    page("/runs/{run}/", "viewer"),
    page("/jobs/", "outsider"),
    page("/jobs/?kind=preview", "outsider"),
    page("/jobs/{job}/", "viewer"),
    page("/jobs/{dry_run}/", "admin"),
    post("/jobs/{dry_run}/apply/", "admin"),
    page("/teams/", "outsider"),
    page("/teams/{team}/", "viewer"),
    *dialog("/teams/{team}/group/", "admin", {"group": "2000"}),
    *dialog("/teams/{team}/sso-group/", "admin", {"group": "staff", "role": "viewer"}),
    *dialog("/teams/{team}/members/", "owner", {"username": "new", "role": "viewer"}),
    *dialog("/teams/{team}/members/{person}/remove/", "owner"),
    page("/audit/", "outsider"),
    page("/audit/?csv", "outsider"),
    *(page(f"/admin/{subject}/", "admin") for subject in ("sources", "clusters", "people", "tokens", "webhooks")),
    *dialog("/admin/sources/add/", "admin", {"name": "new", "url": "{folder}", "credentials": "env"}),
    *dialog("/admin/sources/grant/", "admin", {"team": "{team}", "source": "{source}"}),
    *dialog("/admin/sources/revoke/?team={team}&source={source}", "admin"),
    *dialog("/admin/sources/{source}/change/", "admin", {"credentials": "anonymous"}),
    *dialog("/admin/sources/{source}/test/", "admin", logged=False),
    *dialog("/admin/clusters/add/", "admin", {"name": "new"}),
    *dialog("/admin/clusters/grant/", "admin", {"team": "{team}", "cluster": "{cluster}", "nodes": "10.0.0.1"}),
    *dialog("/admin/clusters/revoke/?team={team}&cluster={cluster}", "admin"),
    *dialog("/admin/caches/add/", "admin", {"name": "new", "cluster": "local", "root": "{folder}", "capacity": "1GB"}),
    *dialog("/admin/teams/add/", "admin", {"name": "new"}),
    *dialog("/admin/people/{person}/invite/", "admin"),
    *dialog("/admin/people/{person}/change/", "admin", {"is_admin": "on"}),
    *dialog("/admin/people/{person}/remove/", "admin"),
    *dialog("/admin/webhooks/add/", "admin", {"name": "new", "url": "http://127.0.0.1:1/", "ready": "on"}),
    *dialog("/admin/webhooks/{webhook}/remove/", "admin"),
    page("/account/", "outsider"),
    *dialog("/account/password/", "outsider", {"new": "another long one", "again": "another long one"}),
    *dialog("/account/sso/", "outsider", logged=False),
    *dialog("/account/tokens/", "outsider", {"scope": "read", "expires": "1d"}),
    *dialog("/account/tokens/?user={service}", "owner", {"scope": "read", "expires": "1d"}, opens_for="outsider"),
    *dialog("/account/tokens/{token}/revoke/", "owner"),
]
TABLE = API + PAGES
