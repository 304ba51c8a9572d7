"""What kind of work a route is, so that the web server can keep slow kinds from holding up the others."""

import mmap
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, TypeVar

from django.http import HttpRequest
from django.urls import Resolver404, resolve

MOST_BODY_BYTES = 4 * 2**20  # A card of 1 MiB, escaped in a form.
View = TypeVar("View", bound=Callable[..., Any])


class Kind(Enum):
    ORDINARY = auto()  # It waits only for the database.
    LIVENESS = auto()  # It waits for nothing.
    HEARTBEAT = auto()
    BULK = auto()  # It waits for a lake, the store or another service, or computes for long.
    TRANSFER = auto()  # Bulk, with a body or a reply so large that it also waits for its client.


@dataclass(frozen=True)
class Traffic:
    """A decorator for a view or an API handler. A route without one is ordinary.

    `when` picks the requests to which it applies, from their method, query and headers. `public` is for a bulk route
    that serves callers who are not signed in.
    """

    kind: Kind
    when: Callable[[HttpRequest], object] = lambda request: True
    most_body_bytes: int = MOST_BODY_BYTES
    public: bool = False

    def __call__(self, view: View) -> View:
        view.traffic = self  # type: ignore[attr-defined]
        return view


ordinary, liveness, heartbeat = Traffic(Kind.ORDINARY), Traffic(Kind.LIVENESS), Traffic(Kind.HEARTBEAT)
bulk, download = Traffic(Kind.BULK), Traffic(Kind.TRANSFER)
bulk_fragment = Traffic(Kind.BULK, when=lambda request: request.headers.get("HX-Request"))
csv_export = Traffic(Kind.TRANSFER, when=lambda request: "csv" in request.GET)


def upload(most_bytes: int) -> Traffic:
    return Traffic(Kind.TRANSFER, most_body_bytes=most_bytes)


def classify(request: HttpRequest) -> tuple[Traffic, dict[str, Any]]:
    """Also returns the parts of the request's path. It reads neither the body nor the database."""
    try:
        match = resolve(request.path_info)
    except Resolver404:
        return ordinary, {}
    method = "get" if request.method == "HEAD" else str(request.method).lower()
    view = getattr(match.func.cls, method, None) if hasattr(match.func, "cls") else match.func
    traffic: Traffic = getattr(view, "traffic", ordinary)
    return traffic if traffic.when(request) else ordinary, match.kwargs


class Refusal(Enum):
    BULK_FULL = 0
    OVERLOADED = 1
    CLIENT_STALLED = 2


# The web processes are forked after this is made, and so share it. It has no lock, which a killed process could keep:
# two refusals in the same instant may count as one.
_refusals = memoryview(mmap.mmap(-1, 8 * len(Refusal))).cast("Q")


def count_refusal(reason: Refusal) -> None:
    _refusals[reason.value] += 1


def refusals() -> dict[str, int]:
    """By reason, since this web server started."""
    return {reason.name.lower(): _refusals[reason.value] for reason in Refusal}
