from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib.auth.views import redirect_to_login
from django.core.paginator import Page, Paginator
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.cache import patch_vary_headers
from django_htmx.http import HttpResponseClientRedirect
from django_htmx.middleware import HtmxDetails

from caching.errors import WarmsetError
from hub.errors import status_of
from hub.models import User

PAGE_ROWS = 50


class Request(HttpRequest):
    user: User
    htmx: HtmxDetails


def signed_in(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    """Every page but the sign-in goes through this. It also shows a refusal as a page."""

    @wraps(view)
    def guarded(request: Request, **parts: Any) -> HttpResponse:
        if not request.user.is_authenticated:
            sign_in = HttpResponseClientRedirect(reverse("sign-in"))
            return sign_in if request.htmx else redirect_to_login(request.get_full_path())
        try:
            if any("\0" in value for value in (*request.GET.values(), *request.POST.values())):
                raise WarmsetError("invalid_request", "The request holds a NUL character.")
            response = view(request, **parts)
        except WarmsetError as error:
            response = render(request, "error.html", {"detail": error.detail}, status=status_of(error))
        patch_vary_headers(response, ["HX-Request"])
        return response

    return guarded


def paged(request: Request, rows: QuerySet) -> Page:
    return Paginator(rows, PAGE_ROWS).get_page(request.GET.get("page"))
