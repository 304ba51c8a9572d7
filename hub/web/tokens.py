"""The administrator's page of tokens and S3 keys, and the dialogs that create and revoke tokens."""

from django.http import HttpResponse
from django.shortcuts import render

from hub.actions.access import tokens
from hub.models import S3Key, Token
from hub.web import fields, s3_keys
from hub.web.base import Request, action, admin_page, filters, paged
from hub.web.dialogs import Done, Secret, ask

_SCOPES = {
    "read": "Read: browse and download",
    "run": "Run: also warm, and start runs",
    "write": "Write: also publish, pin, evict and delete",
    "admin": "Admin: all that its user may do",
}


@admin_page
def token_list(request: Request) -> HttpResponse:
    chosen = filters(request, "q")
    rows = paged(request, Token.objects.filter(user__username__icontains=chosen["q"]).select_related("user"))
    keys = s3_keys.shown(S3Key.objects.filter(user__username__icontains=chosen["q"]))
    return render(request, "admin/tokens.html", {"page": rows, "s3_keys": keys, "chosen": chosen})


@action
def create(request: Request) -> HttpResponse:
    """Create a token for the signed-in user, or for the one that `?user=` names."""
    user = filters(request, "user")["user"]

    def do(**typed: str) -> Secret:
        _, secret = tokens.create_token(request.user, user=user, **typed)
        return Secret(
            "Copy this token now: it is not shown again. Give it to warmset login, or set WARMSET_TOKEN.", secret
        )

    form = {
        "name": fields.optional("What it is for", limit=100),
        "scope": fields.choice("Scope", _SCOPES, initial="write"),
        "expires": fields.duration("Expires after", "Such as 90d, or never.", initial=tokens.DEFAULT_LIFETIME),
    }
    return ask(
        request, f"New token for {user or request.user.username}", do, form, button="Create token", back="/account/"
    )


@action
def revoke(request: Request, id: int) -> HttpResponse:
    token = tokens.find_token(request.user, id)

    def do() -> Done:
        tokens.revoke_token(request.user, token.id)
        return Done("The token is revoked.")

    title, lead = (
        f"Revoke {token.name or 'a token'} of {token.user.username}",
        "Whatever uses it, or an S3 key that it created, is refused from now on.",
    )
    return ask(request, title, do, button="Revoke", back="/account/", lead=lead, danger=True)
