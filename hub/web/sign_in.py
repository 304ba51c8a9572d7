"""Signing in with a password or a one-time link."""

import time

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import login
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from caching.errors import WarmsetError
from hub.actions import audit
from hub.actions.access import sign_in
from hub.errors import Forbidden, status_of
from hub.models import User
from hub.origins import address_of
from hub.web.base import refuse_nul

_RESET_SECONDS = 900


@require_http_methods(["GET", "HEAD", "POST"])
@never_cache
def by_password(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        return form(request)
    try:
        refuse_nul(request)
        name, password = request.POST.get("username", "").strip()[:250], request.POST.get("password", "")
        begin_session(request, sign_in.check_password(name, password, address_of(request)), "password")
    except WarmsetError as error:
        return form(request, error)
    return redirect(destination(request))


@require_http_methods(["GET", "HEAD", "POST"])
@never_cache
def by_link(request: HttpRequest, secret: str) -> HttpResponse:
    """Ask for a click before using the link up, because chat programs and mail scanners fetch the links they see."""
    if request.method != "POST":
        link = sign_in.find_link(secret)
        return render(request, "sign_in_link.html", {"person": link.user}) if link else _spent_link(request)
    if not (user := sign_in.use_link(secret)):
        return _spent_link(request)
    begin_session(request, user, "link")
    request.session["link_at"] = time.time()
    if not user.has_usable_password():
        if user.sso_identity and not user.is_admin:
            return redirect("overview")
        messages.info(request, "Welcome. Choose a password, so that you can sign in again.")
    elif request.POST.get("now"):  # The link from client.env, which is not for a lost password.
        return redirect("overview")
    else:
        messages.info(request, "You are signed in. If you have lost your password, choose a new one.")
    return redirect("password")


def _spent_link(request: HttpRequest) -> HttpResponse:
    if request.user.is_authenticated:
        return redirect("overview")
    detail = (
        "This sign-in link was used already, or has expired. Use your password, or ask an administrator for another."
    )
    return form(request, Forbidden(detail))


def form(request: HttpRequest, error: WarmsetError | None = None) -> HttpResponse:
    context = {"refusal": error, "next": destination(request), "has_sso": bool(settings.WARMSET.oidc_issuer)}
    response = render(request, "sign_in.html", context, status=status_of(error) if error else 200)
    if error and "retry_after" in error.facts:
        response["Retry-After"] = error.facts["retry_after"]
    return response


def begin_session(request: HttpRequest, user: User, by: str) -> None:
    login(request, user)
    user.address = address_of(request)
    audit.record(user, "sign_in.accept", user, by=by)


def came_by_link(request: HttpRequest) -> bool:
    """Return whether the user signed in by link just now. If so, they may set a password without giving the old one."""
    return bool(time.time() - request.session.get("link_at", 0) < _RESET_SECONDS)


def destination(request: HttpRequest) -> str:
    """Return `?next=` if it is a path on this hub, and otherwise the first page."""
    wanted = request.GET.get("next", "")
    return (
        wanted
        if wanted.startswith("/") and wanted.isprintable() and url_has_allowed_host_and_scheme(wanted, None)
        else "/"
    )
