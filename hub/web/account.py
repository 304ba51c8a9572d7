"""The account page, and changing one's password."""

from django.conf import settings
from django.contrib.auth import password_validation, update_session_auth_hash
from django.core.exceptions import ValidationError
from django.http import HttpResponse
from django.shortcuts import render

from caching.errors import WarmsetError
from hub.actions.access import sign_in
from hub.errors import Forbidden
from hub.origins import base_url
from hub.web import fields, s3_keys
from hub.web.base import Request, action, page, paged
from hub.web.dialogs import Done, ask
from hub.web.sign_in import came_by_link


@page
def account(request: Request) -> HttpResponse:
    context = {
        "page": paged(request, request.user.tokens.all()),
        "s3_keys": s3_keys.shown(request.user.s3_keys.all()),
        "memberships": request.user.memberships.select_related("team"),
        "has_sso": bool(settings.WARMSET.oidc_issuer),
        "hub_url": base_url(request),
    }
    return render(request, "account.html", context)


@action
def password(request: Request) -> HttpResponse:
    user = request.user
    if user.sso_identity and not user.has_usable_password() and not came_by_link(request):
        # A password would keep working after the provider has closed the account.
        raise Forbidden("You sign in through your organisation, so you have no password here.")
    needs_current = user.has_usable_password() and not came_by_link(request)

    def do(new: str, again: str, current: str = "") -> Done:
        if needs_current:
            sign_in.check_password(user.username, current, user.address)
        if new != again:
            raise WarmsetError("invalid_password", "The two new passwords differ. Type them again.")
        try:
            password_validation.validate_password(new, user)
        except ValidationError as error:
            raise WarmsetError("invalid_password", " ".join(error.messages)) from None
        sign_in.set_password(user, new)
        update_session_auth_hash(request, user)
        request.session.pop("link_at", None)  # A link is good for one password.
        return Done("Your password is saved, and your other sessions have ended.")

    form = {"current": fields.secret("Current password", kind="current-password", strip=False)} if needs_current else {}
    form["new"] = fields.secret("New password", "At least 10 characters.", strip=False)
    form["again"] = fields.secret("Once more", strip=False)
    return ask(request, "Choose a password", do, form, button="Save password", back="/")
