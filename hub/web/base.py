"""What all pages share: the sign-in check, error responses, query parameters and pagination."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import wraps
from typing import Any
from urllib.parse import urlsplit

from django.contrib.auth.views import redirect_to_login
from django.core import signing
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.shortcuts import render
from django.utils.cache import patch_cache_control, patch_vary_headers
from django.views.decorators.http import require_http_methods
from django_htmx.http import HttpResponseClientRedirect, HttpResponseClientRefresh, retarget
from django_htmx.middleware import HtmxDetails

from caching.errors import WarmsetError
from hub.errors import headers_for, status_of
from hub.models import User
from hub.origins import address_of
from hub.reads.paging import KeysetPaginator, Rows
from hub.web.next_steps import SIGN_IN_AGAIN, with_links

PAGE_ROWS = 25
View = Callable[..., HttpResponseBase]


class Request(HttpRequest):
    user: User
    htmx: HtmxDetails


def signed_in(*methods: str, admin: bool = False) -> Callable[[View], View]:
    """Return a decorator that requires a signed-in user, and shows a `WarmsetError` to them.

    Every view except those for signing in uses it.
    """

    def decorate(view: View) -> View:
        @wraps(view)
        def guarded(request: Request, **url_parameters: Any) -> HttpResponseBase:
            if not request.user.is_authenticated:
                return _to_sign_in(request)
            request.user.address = address_of(request)
            try:
                refuse_nul(request)
                if admin:
                    request.user.require_admin("open this page")
                response = view(request, **url_parameters)
            except WarmsetError as error:
                response = error_response(request, error.detail, status_of(error))
                for name, value in headers_for(response.status_code, error.facts).items():
                    response[name] = value
            patch_vary_headers(response, ["HX-Request", "HX-Target"])
            if not response.has_header("Cache-Control"):
                patch_cache_control(response, private=True, no_store=True)
            return response

        guarded.methods = methods  # type: ignore[attr-defined]
        return require_http_methods([*methods, *["HEAD"] * ("GET" in methods)])(guarded)

    return decorate


page, admin_page = signed_in("GET"), signed_in("GET", admin=True)
action, admin_action = signed_in("GET", "POST"), signed_in("GET", "POST", admin=True)


def error_response(request: Any, detail: str, status: int) -> HttpResponse:
    """Return an error as JSON, as a whole page or as an htmx fragment, to suit the request."""
    if request.headers.get("Accept") == "application/json":
        return JsonResponse({"detail": detail, "html": with_links(detail, request.user)}, status=status)
    if not request.htmx:
        return render(request, "error.html", {"detail": detail, "status": status}, status=status)
    if (request.htmx.target or "").startswith("live"):  # The object that htmx was polling no longer exists.
        return HttpResponseClientRefresh()
    from_dialog = request.htmx.target == "dialog" and request.headers.get("Warmset-Dialog") != "none"
    if request.method == "POST" and from_dialog:  # The form stays, with what was typed.
        return retarget(render_error(request, "fragments/problem.html", {"detail": detail}, status), "#dialog-problem")
    return render_error(request, "fragments/refusal.html", {"detail": detail}, status)


def render_error(request: HttpRequest, template: str, context: dict[str, Any], status: int) -> HttpResponse:
    """Render a template with an error status, and a header that tells warmset.js to show it."""
    response = render(request, template, context, status=status)
    response["Warmset-Refusal"] = "1"
    return response


def refuse_nul(request: HttpRequest) -> None:
    if any("\0" in value for data in (request.GET, request.POST) for _, values in data.lists() for value in values):
        raise WarmsetError("invalid_request", "The request holds a NUL character. Remove it, and try again.")


def filters(request: Request, *names: str) -> dict[str, str]:
    return {name: request.GET.get(name, "").strip()[:250] for name in names}


def number(request: Request, name: str, default: int = 0) -> int:
    text = request.GET.get(name, "")
    return int(text) if text.isascii() and text.isdigit() and len(text) < 10 else default


@dataclass(frozen=True)
class Page:
    """One page of a list. It has no total, because counting the rows gets slower as the list grows."""

    rows: list[Any]
    number: int
    previous: str | None  # Values for `?page=`. The first page needs none.
    next: str | None

    def __iter__(self) -> Iterator[Any]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)


def paged(request: Request, rows: Rows, *, history: bool = False) -> Page:
    """Return the page that `?page=` asks for. Set `history` for a long list that is sorted by falling id."""
    paginator, number, key, backwards = KeysetPaginator.of(rows), 1, None, False
    signer = signing.Signer(salt=f"page of {paginator.name}")
    if (cursor := request.GET.get("page")) and not cursor.isdigit():  # A bare number leads to the first page.
        try:
            number, began, key, backwards = signer.unsign_object(cursor)
        except signing.BadSignature:
            raise WarmsetError(
                "invalid_cursor", "This link is not to a page of this list. Open the list again."
            ) from None
        paginator = KeysetPaginator.of(rows, began)
    if key and backwards:
        found = paginator.before(key, PAGE_ROWS + 1)
        shown, has_next, number = found[:PAGE_ROWS][::-1], True, max(number, 2) if len(found) > PAGE_ROWS else 1
    else:
        found = paginator.after(key, PAGE_ROWS + 1, history=history)
        shown, has_next = found[:PAGE_ROWS], len(found) > PAGE_ROWS

    def link(step: int, row: Any) -> str:
        return signer.sign_object([number + step, paginator.began, paginator.key_of(row), step < 0])

    previous = link(-1, shown[0]) if shown and number > 1 else None
    return Page(shown, number, previous, link(1, shown[-1]) if shown and has_next else None)


def _to_sign_in(request: Request) -> HttpResponse:
    if request.headers.get("Accept") == "application/json" or (request.htmx and request.method == "POST"):
        # Leaving the page would lose what was typed.
        return error_response(request, f"You are signed out. {SIGN_IN_AGAIN}, and then try again here.", 401)
    if not request.htmx:
        return redirect_to_login(request.get_full_path())
    shown = urlsplit(request.htmx.current_url_abs_path or "/").path
    return HttpResponseClientRedirect(redirect_to_login(shown).url)
