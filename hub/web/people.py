from typing import Any

from django.contrib import messages
from django.contrib.auth import login, update_session_auth_hash
from django.contrib.auth.forms import PasswordChangeForm, SetPasswordForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_POST

from hub.actions import sign_in, tokens
from hub.web.base import Request, signed_in


@require_GET
@never_cache
def sign_in_by_link(request: HttpRequest, secret: str) -> HttpResponse:
    user = sign_in.use_link(secret)
    if not user:
        if request.user.is_authenticated:
            return redirect("overview")
        detail = (
            "This sign-in link was used already, or has expired. Ask an administrator for another; "
            "each start of warmset-server up writes a new one to client.env."
        )
        return render(request, "error.html", {"detail": detail}, status=403)
    login(request, user)
    if user.is_admin or user.has_usable_password():
        return redirect("overview")
    messages.info(request, "Welcome. Choose a password, so that you can sign in again.")
    return redirect("account")


@signed_in
def account(request: Request) -> HttpResponse:
    form = _password_form(request, request.POST if request.method == "POST" else None)
    if form.is_valid():
        update_session_auth_hash(request, form.save())
        messages.success(request, "Your password is saved.")
        return redirect("account")
    return _account_page(request, form)


@require_POST
@never_cache
@signed_in
def create_token(request: Request) -> HttpResponse:
    _, secret = tokens.create_token(request.user, request.POST.get("name", "").strip()[:100])
    return _account_page(request, _password_form(request, None), secret)


@require_POST
@signed_in
def revoke_token(request: Request, id: int) -> HttpResponse:
    tokens.revoke_token(request.user, id)
    messages.success(request, "The token is revoked.")
    return redirect("account")


def _password_form(request: Request, data: Any) -> SetPasswordForm:
    form = (PasswordChangeForm if request.user.has_usable_password() else SetPasswordForm)(request.user, data)
    for field in form.fields.values():
        field.widget.attrs.pop("autofocus", None)
    return form


def _account_page(request: Request, form: SetPasswordForm, secret: str = "") -> HttpResponse:
    return render(request, "account.html", {"form": form, "tokens": request.user.tokens.all(), "secret": secret})
