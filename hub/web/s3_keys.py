"""The dialogs that create and revoke S3 keys."""

import shlex
from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponse

from hub.actions.access import credentials, s3_keys
from hub.models import S3Key
from hub.origins import base_url
from hub.web import fields
from hub.web.base import PAGE_ROWS, Request, action
from hub.web.dialogs import Done, Secret, ask


def shown(keys: QuerySet[S3Key]) -> dict[str, Any]:
    """Return the newest keys, for a page whose links to further pages belong to its tokens."""
    newest = list(keys.select_related("user")[: PAGE_ROWS + 1])
    return {"rows": newest[:PAGE_ROWS], "has_more": len(newest) > PAGE_ROWS}


@action
def create(request: Request) -> HttpResponse:
    def do(**typed: str) -> Secret:
        key, secret = s3_keys.create_key(request.user, **typed)
        values = {"ENDPOINT_URL": base_url(request), "ACCESS_KEY_ID": key.access_key_id, "SECRET_ACCESS_KEY": secret}
        lines = "\n".join(f"export AWS_{name}={shlex.quote(value)}" for name, value in values.items())
        return Secret("Copy these now: the secret is not shown again.", lines)

    form = {
        "name": fields.optional("What it is for", limit=100),
        "expires": fields.duration("Expires after", "Such as 90d, or never.", initial=credentials.DEFAULT_LIFETIME),
    }
    lead = "The key can read every dataset that you can, and can change nothing."
    return ask(request, "New S3 key", do, form, button="Create key", back="/account/", lead=lead)


@action
def revoke(request: Request, key: str) -> HttpResponse:
    found = s3_keys.find_key(request.user, key)

    def do() -> Done:
        s3_keys.revoke_key(request.user, key)
        return Done("The S3 key is revoked.")

    title = f"Revoke {found.name or found.access_key_id} of {found.user.username}"
    lead = "Whatever uses it, or a link that it signed, is refused from now on."
    return ask(request, title, do, button="Revoke", back="/account/", lead=lead, danger=True)
